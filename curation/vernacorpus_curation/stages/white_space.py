"""Restores the white space of plain texts. The stages before `publish` see blocks without it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def has_white_space(table: pa.Table) -> NDArray[np.bool_]:
    """Return whether each row is a plain text that has white space around some block."""
    lengths = [pc.binary_length(pc.binary_join(table[name], "")) for name in ("leading_space", "trailing_space")]
    return np.asarray(pc.add(*lengths)) > 0


def restore_white_space(blocks: pa.ChunkedArray, table: pa.Table) -> pa.ChunkedArray:
    """Put the indentation and the blank lines of each plain text back around its `blocks`."""
    is_plain_text = pc.greater(pc.list_value_length(table["leading_space"]), 0).combine_chunks()
    if not is_plain_text.true_count:
        return blocks
    lengths = pc.list_value_length(blocks).to_numpy()
    values = pc.list_flatten(blocks).combine_chunks()
    is_padded = pa.array(np.repeat(np.asarray(is_plain_text), lengths))
    leading_space = pc.list_flatten(table["leading_space"]).combine_chunks()
    trailing_space = pc.list_flatten(table["trailing_space"]).combine_chunks()
    padded_values = pc.binary_join_element_wise(leading_space, values.filter(is_padded), trailing_space, "")
    offsets = pa.array(np.concatenate([[0], np.cumsum(lengths)]), pa.int32())
    return pa.chunked_array([pa.ListArray.from_arrays(offsets, pc.replace_with_mask(values, is_padded, padded_values))])
