"""NumPy and Arrow primitives for hashing, grouping sorted rows and converting list columns."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from numpy.typing import NDArray

type Array = NDArray[Any]


def hash_columns(*columns: Array) -> Array:
    """Return a uniformly distributed 64-bit hash of each row of the integer `columns`."""
    state: Any = np.uint64(0x243F6A8885A308D3)
    for column in columns:
        state = (state ^ column.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> np.uint64(32)
    return np.asarray(state * np.uint64(0xD6E8FEB86659FD93))


def hash_strings(strings: Iterable[str]) -> Array:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, map(str.encode, strings)), np.uint64)


def mark_run_starts(*columns: Array) -> Array:
    """Return a mask of the rows that differ from the previous row in any of `columns`."""
    is_start = np.zeros(len(columns[0]), np.bool_)
    is_start[:1] = True
    for column in columns:
        is_start[1:] |= column[1:] != column[:-1]
    return is_start


def find_runs(*columns: Array) -> tuple[Array, Array]:
    """Return the start index and the length of each run of equal consecutive rows."""
    boundaries = np.concatenate([mark_run_starts(*columns).nonzero()[0], [len(columns[0])]])
    return boundaries[:-1], boundaries[1:] - boundaries[:-1]


def concat_ranges(lengths: Array) -> Array:
    """Concatenate `range(length)` for each of `lengths`: [2, 3] gives [0, 1, 0, 1, 2]."""
    return np.asarray(np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths))


def sort_unique(values: Array) -> Array:
    """Like `np.unique`, which hashes before it sorts and is several times slower on large arrays."""
    values = np.sort(values)
    return np.asarray(values[mark_run_starts(values)])


def flatten_lists(lists: pa.ChunkedArray) -> tuple[Array, Array]:
    """Return the concatenated values of a list column, and the length of each list."""
    return pc.list_flatten(lists).to_numpy(), pc.list_value_length(lists).to_numpy().astype(np.int64)


def make_lists(values: Array, lengths: Array) -> pa.Array:
    """Split `values` into a list column; the inverse of `flatten_lists`."""
    return pa.ListArray.from_arrays(np.append(0, np.cumsum(lengths)).astype(np.int32), values)


def group_by_row(values: Array, rows: Array, row_count: int) -> pa.Array:
    """Return one list for each of `row_count` rows. `rows` is sorted and gives the row of each of `values`."""
    return make_lists(values, np.bincount(rows, minlength=row_count))


def get_arrays(table: pa.Table, *column_names: str) -> list[Array]:
    return [table[name].to_numpy() for name in column_names]
