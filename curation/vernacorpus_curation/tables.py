"""Convert between typed records and Arrow tables, so that a record's fields are declared once."""

import types
from collections.abc import Sequence
from functools import cache
from typing import IO, Any, get_args, get_origin, get_type_hints

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

_SCALAR_TYPES = {str: pa.string(), bytes: pa.binary(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


@cache
def get_arrow_schema(record_type: type) -> pa.Schema:
    return pa.schema([(name, _get_arrow_type(hint)) for name, hint in get_type_hints(record_type).items()])


def to_table(rows: Sequence[Any], record_type: type) -> pa.Table:
    schema = get_arrow_schema(record_type)
    return pa.table([pa.array([getattr(row, field.name) for row in rows], field.type) for field in schema], schema)


def open_parquet(source: IO[bytes], metadata: pq.FileMetaData | None = None) -> pq.ParquetFile:
    """Disable read-ahead, which would start threads and buffer whole columns."""
    return pq.ParquetFile(source, metadata=metadata, pre_buffer=False, page_checksum_verification=True)


def is_parquet_corruption(error: Exception) -> bool:
    """Distinguish invalid Parquet data from a failure of the machine. Arrow's parse errors have no errno."""
    if isinstance(error, MemoryError):
        return False
    return isinstance(error, pa.ArrowException | UnicodeDecodeError) or (type(error) is OSError and not error.errno)


def merge_columns(left: pa.Table, right: pa.Table) -> pa.Table:
    """Join two tables row by row. A column of `right` replaces a column of `left` with the same name."""
    return pa.table({name: table[name] for table in (left, right) for name in table.column_names})


def take_list_items(lists: pa.ChunkedArray, indexes: pa.ChunkedArray) -> pa.ListArray:
    """Return `[lists[row][index] for index in indexes[row]]` for each row, with one `take` on the flat values."""
    list_array = lists.combine_chunks()
    index_array = indexes.combine_chunks()
    offsets = index_array.offsets.to_numpy()
    list_starts = np.repeat(list_array.offsets.to_numpy()[:-1], np.diff(offsets))
    values = list_array.values.take(list_starts + index_array.flatten().to_numpy())
    return pa.ListArray.from_arrays(offsets - offsets[0], values)


def _get_arrow_type(hint: Any) -> pa.DataType:
    origin = get_origin(hint)
    if origin is types.UnionType:
        return _get_arrow_type(get_args(hint)[0])
    if origin in (list, tuple):
        return pa.list_(_get_arrow_type(get_args(hint)[0]))
    return _SCALAR_TYPES.get(hint) or pa.struct(get_arrow_schema(hint))
