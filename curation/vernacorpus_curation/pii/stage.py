"""The `mask` stage. It stores only what masking changes, and reads no verdict, so a new threshold does not rerun it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from vernacorpus_core.plan.sections.pii import PiiSettings
from vernacorpus_core.text.tokens import count_tokens
from vernacorpus_curation.pii.masker import ARROW_TRIGGER_PATTERN, mask_text
from vernacorpus_curation.stages.runner import StageFile, StageOutput
from vernacorpus_curation.tables import take_list_items, to_table


@dataclass(slots=True)
class MaskedColumns:
    """A field is null if masking did not change it."""

    masked_title: str | None = None
    masked_blocks: list[str] | None = None
    masked_tokens: int | None = None


def mask_part(
    output: StageOutput, documents_file: StageFile, placements_file: StageFile, pii: PiiSettings, tokenizer: str
) -> None:
    documents = output.read(documents_file, ["blocks", "kept", "title"])
    placements = output.read(placements_file, ["locale", "language"]).to_pylist()
    # A document that has no locale is masked by the conventions of its language.
    locales = [row["locale"] or (None if row["language"] == "und" else row["language"]) for row in placements]
    rows = [MaskedColumns() for _ in locales]
    for row_index, title in _mask_texts(documents["title"], np.arange(len(documents)), locales, pii):
        rows[row_index].masked_title = title
    kept_blocks = take_list_items(documents["blocks"], documents["kept"]).values
    block_indexes = pc.list_flatten(documents["kept"]).to_numpy()
    row_indexes = pc.list_parent_indices(documents["kept"]).to_numpy()
    for index, block in _mask_texts(kept_blocks, row_indexes, locales, pii):
        row = rows[row_indexes[index]]
        row.masked_blocks = row.masked_blocks or documents["blocks"][row_indexes[index]].as_py()
        row.masked_blocks[block_indexes[index]] = block
    for row_index, row in enumerate(rows):
        if row.masked_blocks and placements[row_index]["locale"]:
            text = "\n".join(row.masked_blocks[index] for index in documents["kept"][row_index].as_py())
            row.masked_tokens = count_tokens(text, tokenizer)
    output.write(to_table(rows, MaskedColumns))


def _mask_texts(
    texts: pa.Array | pa.ChunkedArray, row_indexes: NDArray[np.int64], locales: list[str | None], pii: PiiSettings
) -> Iterator[tuple[int, str]]:
    """Yield the index and the masked form of each text that changes. `row_indexes` maps a text to its document."""
    # Arrow rules out most texts, several times faster than `re` does.
    indexes = np.flatnonzero(pc.match_substring_regex(texts, "" if pii.patterns else ARROW_TRIGGER_PATTERN))
    for index, text in zip(indexes.tolist(), texts.take(indexes).to_pylist(), strict=True):
        has_previous_block = index > 0 and row_indexes[index - 1] == row_indexes[index]
        previous_line = texts[index - 1].as_py() if has_previous_block and not text[:1].isalpha() else ""
        masked_text = mask_text(text, locales[row_indexes[index]], pii, previous_line)
        if masked_text != text:
            yield index, masked_text
