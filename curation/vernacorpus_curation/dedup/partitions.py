"""A map-reduce layer over the stage runner, which repartitions rows so that each task's input fits in memory.

The column `doc` identifies a document by its row index in the whole corpus. That index depends on the input order, so
steps may join and group on it, but must not use it to break ties.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from vernacorpus_curation.dedup.arrays import Array
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner
from vernacorpus_curation.tables import merge_columns

PARTITION_BYTES = 64 << 20
BATCH_ROWS = 25_000
# A shuffle into more partitions takes several passes, which keeps the file count proportional to the task count.
MAX_FAN_OUT = 64

type Step = Callable[..., None]
# One list of files for each batch or hash partition.
type Partitions = list[list[StageFile]]


@dataclass(frozen=True, slots=True)
class DocumentBatch:
    """Consecutive parts of the corpus. A layer is one stage's output: a file for each part, with aligned rows."""

    first_doc: int
    row_count: int
    layers: Mapping[str, tuple[StageFile, ...]]

    @property
    def docs(self) -> Array:
        return np.arange(self.first_doc, self.first_doc + self.row_count)

    def iter_parts(self) -> Iterator[DocumentBatch]:
        first_doc = self.first_doc
        for files in zip(*self.layers.values(), strict=True):
            layers = {name: (file,) for name, file in zip(self.layers, files, strict=True)}
            yield DocumentBatch(first_doc=first_doc, row_count=files[0].rows, layers=layers)
            first_doc += files[0].rows

    def read_columns(self, output: StageOutput, **columns_by_layer: Sequence[str] | None) -> pa.Table:
        """Read `doc` and the given columns of each layer into one table. None selects all of a layer's columns."""
        table = pa.table({"doc": self.docs})
        for layer, columns in columns_by_layer.items():
            table = merge_columns(table, read_files(output, self.layers[layer], columns))
        return table

    def read_rows(self, output: StageOutput, files: Sequence[StageFile]) -> Iterator[dict[str, Any]]:
        """Read this batch's `files` from `partition_by_batch`, with `doc` relative to `first_doc`."""
        for row in read_files(output, files).to_pylist() if files else ():
            row["doc"] -= self.first_doc
            yield row

    def write_parts(self, output: StageOutput, table: pa.Table) -> None:
        """Write `table`, which has this batch's rows, as one file for each part."""
        for part in self.iter_parts():
            output.write(table.slice(part.first_doc - self.first_doc, part.row_count).drop_columns("doc"))


class PartitionedCorpus:
    """Groups the parts of a corpus into batches, runs steps, and shuffles their output."""

    def __init__(self, runner: StageRunner, documents: list[StageFile], stage: str = "dedup") -> None:
        self.runner = runner
        self._stage = stage
        self._parts_by_batch = _pack_items(
            range(len(documents)),
            lambda part: max(documents[part].rows / BATCH_ROWS, documents[part].size / (4 * PARTITION_BYTES)),
        )
        row_counts = [sum(documents[part].rows for part in parts) for parts in self._parts_by_batch]
        self._batch_offsets: list[int] = np.cumsum([0, *row_counts]).tolist()

    def make_batches(self, **layers: list[StageFile]) -> list[DocumentBatch]:
        return [
            DocumentBatch(
                first_doc=start,
                row_count=end - start,
                layers={name: tuple(files[part] for part in parts) for name, files in layers.items()},
            )
            for parts, (start, end) in zip(self._parts_by_batch, pairwise(self._batch_offsets), strict=True)
        ]

    def run_tasks(self, step: Step, tasks: Sequence[tuple[Any, ...]]) -> list[list[StageFile]]:
        """Run `step` as `<stage>/<function name>`, and return all files of each task."""
        return self.runner.run_stage(f"{self._stage}/{step.__name__.strip('_')}", step, tasks)

    def map_step(self, step: Step, tasks: Sequence[tuple[Any, ...]]) -> Partitions:
        """Return the non-empty files of each task."""
        return [[file for file in files if file.rows] for files in self.run_tasks(step, tasks)]

    def run_step(self, step: Step, tasks: Sequence[tuple[Any, ...]]) -> list[StageFile]:
        """Return the non-empty files of all tasks as one list."""
        return [file for files in self.map_step(step, tasks) for file in files]

    def run_two_output_step(
        self, step: Step, tasks: Sequence[tuple[Any, ...]]
    ) -> tuple[list[StageFile], list[StageFile]]:
        """Like `run_step`, for a step that writes two tables."""
        results = self.run_tasks(step, tasks)
        return [first for first, _ in results if first.rows], [second for _, second in results if second.rows]

    def partition_by_batch(self, files: list[StageFile], column: str = "doc") -> Partitions:
        """Route each row to the batch that contains the document in its `column`."""
        return self._partition_by_range(files, column, self._batch_offsets[1:-1], row_bytes=64)

    def partition_by_key(self, files: list[StageFile], row_bytes: int = 64) -> Partitions:
        """Partition rows by `key`, a uniform 64-bit hash. `row_bytes` estimates the memory needed for one row."""
        partition_count = -(-sum(_estimate_bytes(file, row_bytes) for file in files) // PARTITION_BYTES)
        boundaries = [(index << 64) // partition_count for index in range(1, partition_count)]
        return [partition for partition in self._partition_by_range(files, "key", boundaries, row_bytes) if partition]

    def _partition_by_range(
        self, files: list[StageFile], column: str, boundaries: list[int], row_bytes: int
    ) -> Partitions:
        """Split at `boundaries` of `column`. Each pass splits every range into at most MAX_FAN_OUT subranges."""
        ranges = [(files, boundaries)]
        while any(remaining for _, remaining in ranges):
            tasks = []
            splits = []
            for range_files, remaining in ranges:
                stride = -(-(len(remaining) + 1) // MAX_FAN_OUT)
                split_points = remaining[stride - 1 :: stride]
                task_inputs = []
                if split_points:
                    task_inputs = _pack_items(
                        range_files, lambda file: _estimate_bytes(file, row_bytes) / PARTITION_BYTES
                    )
                tasks += [(task_files, column, split_points) for task_files in task_inputs]
                subranges = [remaining[start : start + stride - 1] for start in range(0, len(remaining) + 1, stride)]
                splits.append((range_files, len(task_inputs), subranges))
            results = iter(self.run_tasks(_shuffle_rows, tasks))
            ranges = []
            for range_files, task_count, subranges in splits:
                outputs = [next(results) for _ in range(task_count)] or [[file] for file in range_files]
                for index, remaining in enumerate(subranges):
                    ranges.append(([written[index] for written in outputs if written[index].rows], remaining))
        return [range_files for range_files, _ in ranges]


def read_files(output: StageOutput, files: Sequence[StageFile], columns: Sequence[str] | None = None) -> pa.Table:
    return pa.concat_tables([output.read(file, columns) for file in files], promote_options="default")


def _shuffle_rows(output: StageOutput, files: list[StageFile], column: str, split_points: list[int]) -> None:
    table = read_files(output, files)
    values = table[column].to_numpy()
    partition_indexes = np.searchsorted(np.array(split_points, values.dtype), values, "right").astype(np.uint16)
    table = table.take(np.argsort(partition_indexes, kind="stable"))
    row_counts = np.bincount(partition_indexes, minlength=len(split_points) + 1)
    for start, end in pairwise([0, *np.cumsum(row_counts)]):
        output.write(table.slice(start, end - start))


def _estimate_bytes(file: StageFile, row_bytes: int) -> int:
    """Estimate the size in memory. Duplicate rows compress well, so `file.size` alone can be far too low."""
    return max(file.size, file.rows * row_bytes)


def _pack_items[Item](items: Sequence[Item], get_weight: Callable[[Item], float]) -> list[list[Item]]:
    """Group consecutive `items` so that each group's total weight is at most 1, unless it has a single item."""
    groups: list[list[Item]] = []
    total_weight = 0.0
    for item in items:
        total_weight += get_weight(item)
        if not groups or total_weight > 1:
            groups.append([])
            total_weight = get_weight(item)
        groups[-1].append(item)
    return groups
