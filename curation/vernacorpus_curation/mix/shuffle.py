"""An external shuffle: sorts rows into shards by a random key, with at most one shard in memory."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from vernacorpus_curation.mix.sampling import HashArray

SHARD_BYTES = 128 << 20
_BUFFER_BYTES = 128 << 20
_KEY_COLUMN = "shuffle_key"


class Shuffler:
    def __init__(self, spill_directory: Path, schema: pa.Schema, expected_bytes: float) -> None:
        spill_directory.mkdir(parents=True)
        self.shard_count = int(expected_bytes // SHARD_BYTES) + 1
        self._spill_directory = spill_directory
        self._schema = schema
        self._spill_files: list[Path] = []
        self._buffer: list[pa.Table] = []
        self._buffered_bytes = 0

    def add_rows(self, table: pa.Table, keys: HashArray) -> None:
        """Add the rows of `table`, with nulls for any column of the schema that it lacks."""
        columns = [
            table[field.name] if field.name in table.column_names else pa.nulls(len(table), field.type)
            for field in self._schema
        ]
        self._buffer.append(pa.table(columns, self._schema).append_column(_KEY_COLUMN, pa.array(keys)))
        self._buffered_bytes += self._buffer[-1].nbytes
        if self._buffered_bytes >= _BUFFER_BYTES:
            self._spill_buffer()

    def iter_shards(self) -> Iterator[pa.Table]:
        self._spill_buffer()
        for shard_index in range(self.shard_count if self._spill_files else 0):
            batches = []
            for path in self._spill_files:
                with pa.OSFile(str(path)) as file:
                    batches.append(pa.ipc.open_file(file).get_batch(shard_index))
            table = pa.Table.from_batches(batches).combine_chunks()
            del batches
            if len(table):
                yield table.take(np.argsort(table[_KEY_COLUMN].to_numpy())).drop_columns(_KEY_COLUMN)

    def _spill_buffer(self) -> None:
        """Write the buffer to an Arrow IPC file that has one record batch for each shard."""
        batches = [batch for table in self._buffer for batch in table.to_batches()]
        self._buffer = []
        self._buffered_bytes = 0
        if not any(batches):
            return
        batch = pa.concat_batches(batches)
        del batches
        shard_indexes = batch[_KEY_COLUMN].to_numpy() % np.uint64(self.shard_count)
        order = np.argsort(shard_indexes, kind="stable")
        split_points = np.searchsorted(shard_indexes[order], np.arange(1, self.shard_count, dtype=np.uint64))
        path = self._spill_directory / str(len(self._spill_files))
        self._spill_files.append(path)
        with pa.ipc.new_file(str(path), batch.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
            for rows in np.split(order, split_points):
                writer.write_batch(batch.take(rows))
