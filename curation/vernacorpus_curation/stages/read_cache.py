"""Avoids parsing a stage's Parquet file again for each later stage. Entries are keyed by the file's digest."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from vernacorpus_curation.tables import open_parquet

# Opening a file costs more than decoding all columns of one this small.
_MAX_WHOLE_FILE_BYTES = 256 << 10
_MAX_CACHED_TABLE_BYTES = 32 << 20
_MIN_CACHED_FOOTER_COLUMNS = 50
_MAX_CACHED_FOOTERS = 128

type _FileOpener = Callable[[], AbstractContextManager[IO[bytes]]]


class ReadCache:
    """Holds small files as tables, and the footers of large files with many columns."""

    def __init__(self) -> None:
        self._tables: dict[str, pa.Table] = {}
        self._table_bytes = 0
        self._footers: dict[str, pq.FileMetaData] = {}

    def read_columns(self, open_file: _FileOpener, digest: str, size: int, columns: Sequence[str] | None) -> pa.Table:
        """Like Parquet's reader, it ignores the `columns` that the file lacks."""
        if size > _MAX_WHOLE_FILE_BYTES:
            return self.read_from_file(open_file, digest, columns)
        table = self._tables.get(digest)
        if table is None:
            table = self.read_from_file(open_file, digest, None)
            self._add_table(digest, table)
        if columns is None:
            return table
        return table.select([name for name in dict.fromkeys(columns) if table.schema.get_field_index(name) >= 0])

    def read_from_file(self, open_file: _FileOpener, digest: str, columns: Sequence[str] | None) -> pa.Table:
        with open_file() as source:
            parquet_file = open_parquet(source, self._footers.get(digest))
            table = parquet_file.read(columns, use_threads=False)
        if parquet_file.metadata.num_columns >= _MIN_CACHED_FOOTER_COLUMNS:
            if len(self._footers) >= _MAX_CACHED_FOOTERS:
                self._footers.clear()
            self._footers[digest] = parquet_file.metadata
        return table

    def _add_table(self, digest: str, table: pa.Table) -> None:
        byte_count = table.get_total_buffer_size()
        if self._table_bytes + byte_count > _MAX_CACHED_TABLE_BYTES:
            self._tables.clear()
            self._table_bytes = 0
        self._tables[digest] = table
        self._table_bytes += byte_count
