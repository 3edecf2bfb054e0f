"""Run stages over shards, and skip each task whose output already exists.

A stage is a function `(output, *arguments)`, and a task is one call of it. A task's key is a hash of its arguments and
of the stage's code version, so the function must use no other input. The output is valid once its manifest, which is
written last, lists it.
"""

import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import zip_longest
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash
from pydantic import BaseModel, Field
from pydantic_core import to_json

from vernacorpus_core.errors import UserError
from vernacorpus_core.progress import Progress
from vernacorpus_core.workspace.storage import Workspace, get_filesystem
from vernacorpus_curation.stages.executors import ProcessExecutor, TaskExecutor, WorkerFailure, can_fork
from vernacorpus_curation.stages.read_cache import ReadCache
from vernacorpus_curation.stages.versions import compute_code_version
from vernacorpus_curation.tables import is_parquet_corruption

logger = logging.getLogger(__name__)

_OUTPUT_DIRECTORIES = ("stages", "corpus", "rejected")
_KEY_LENGTH = 24
_OUTPUT_FILE_NAME = re.compile(rf"^stages/|/[0-9a-f]{{{_KEY_LENGTH}}}-\d+\.parquet$")
_HASH_CHUNK_BYTES = 1 << 20
# Each record that crashes a worker costs two more runs of its task.
_MAX_FATAL_RECORDS_PER_TASK = 50

_read_cache = ReadCache()


class StageFile(BaseModel, frozen=True):
    """A Parquet file of a stage. Task keys depend only on its content, so an unchanged file redoes no later stage."""

    name: str = Field(exclude=True)
    size: int
    rows: int
    digest: str


def read_file(workspace: Workspace, file: StageFile, columns: Sequence[str] | None = None) -> pa.Table:
    """Raise `UserError` if the file is missing or corrupt."""
    open_file = partial(workspace.open, file.name)
    try:
        # A published file is always read, so that a later command of this process notices damage to it.
        if not file.name.startswith("stages/"):
            return _read_cache.read_from_file(open_file, file.digest, columns)
        return _read_cache.read_columns(open_file, file.digest, file.size, columns)
    except Exception as error:
        if isinstance(error, FileNotFoundError) or (is_parquet_corruption(error) and not is_intact(workspace, file)):
            raise make_damaged_file_error(workspace, file) from None
        raise


def is_intact(workspace: Workspace, file: StageFile) -> bool:
    """Return whether the file's content has the recorded digest."""
    hasher = xxhash.xxh3_128()
    with workspace.open(file.name) as source:
        while chunk := source.read(_HASH_CHUNK_BYTES):
            hasher.update(chunk)
    return hasher.hexdigest() == file.digest


def make_damaged_file_error(workspace: Workspace, file: StageFile) -> UserError:
    # `curate` verifies every local file, but not every remote one.
    remedy = "Delete it. " if workspace.is_remote else ""
    return UserError(
        f"{workspace.path(file.name)} is missing or damaged. {remedy}Run `vernacorpus curate` to write it again."
    )


@dataclass(slots=True)
class StageOutput:
    """A task's access to the workspace."""

    workspace: Workspace
    stage: str
    key: str
    code_version: str
    files: list[StageFile] = field(default_factory=list)
    # True when the task runs again after its worker failed. `RecordGuard` then processes one record at a time.
    is_recovering: bool = False
    # The cause of the failure, by the name of each record that the task must reject without processing it.
    fatal_records: dict[str, str] = field(default_factory=dict)
    # A task sets this if its result would be the same without the stage's `shortcut`.
    ignores_shortcut: bool = False

    @property
    def manifest_name(self) -> str:
        return _get_manifest_name(self.stage, self.key)

    @property
    def marker_name(self) -> str:
        return f"stages/{self.stage}/{self.key}.current"

    def read(self, file: StageFile, columns: Sequence[str] | None = None) -> pa.Table:
        return read_file(self.workspace, file, columns)

    def write(self, table: pa.Table, directory: str | None = None, row_group_size: int | None = None) -> None:
        """Write the task's next file, by default into the stage's directory."""
        name = f"{directory or f'stages/{self.stage}'}/{self.key}-{len(self.files)}.parquet"
        sink = pa.BufferOutputStream()
        pq.write_table(
            table,
            sink,
            row_group_size,
            use_dictionary=False,
            write_statistics=False,
            # Published files are kept for long, and intermediate files must be fast.
            compression="zstd" if directory else "lz4",
            write_page_checksum=bool(directory),
        )
        data = sink.getvalue()
        with self.workspace.open(name, "wb") as target:
            target.write(data)
        self.files.append(StageFile(name=name, size=data.size, rows=len(table), digest=xxhash.xxh3_128_hexdigest(data)))

    def mark_current_record(self, name: str) -> None:
        """During recovery, store the name of the record being processed, which outlives a crash of the worker."""
        if self.is_recovering:
            with self.workspace.open(self.marker_name, "wb") as marker:
                marker.write(name.encode())


@dataclass(frozen=True, slots=True)
class _Task:
    function: Callable[..., None]
    output: StageOutput
    arguments: tuple[Any, ...]
    # The key that the task would have without the stage's `shortcut`.
    base_key: str

    def __call__(self) -> list[StageFile]:
        output = replace(self.output, files=[])
        self.function(output, *self.arguments)
        # Without a manifest the next run tries a fatal record again, since the machine may have been at fault.
        if not output.fatal_records:
            key = self.base_key if output.ignores_shortcut else output.key
            with output.workspace.open(_get_manifest_name(output.stage, key), "wb") as manifest:
                manifest.write(json.dumps([dict(file) for file in output.files]).encode())
        return output.files


class StageRunner:
    """One pass of stages over a workspace. Without an `executor`, it runs one task at a time."""

    def __init__(self, workspace: Workspace, executor: TaskExecutor | None = None) -> None:
        self.workspace = workspace
        # The number of tasks of each stage that were not cached.
        self.executed_task_counts: Counter[str] = Counter()
        self._executor = executor or ProcessExecutor(max_workers=1)
        self._existing_files = {
            name: info for directory in _OUTPUT_DIRECTORIES for name, info in _list_files(workspace, directory).items()
        }
        self._used_names: set[str] = set()
        # By task key, for the stages that run twice in one pass.
        self._outputs: dict[str, list[StageFile]] = {}

    @property
    def has_several_workers(self) -> bool:
        return not isinstance(self._executor, ProcessExecutor) or self._executor.max_workers > 1

    def run_stage(
        self,
        stage: str,
        function: Callable[..., None],
        task_arguments: Sequence[tuple[Any, ...]],
        prepare: Callable[[], object] | None = None,
        *,
        isolate: bool = False,
        shortcuts: Sequence[object] = (),
    ) -> list[list[StageFile]]:
        """Return the files of each task.

        `prepare` runs before workers start, so that they share what it loads. With `isolate`, even a single task runs
        in a worker process where one can be forked, so that the run survives a crash in native code.

        `shortcuts` has a last argument for each task, which only lets it omit work, or None. An output that omits
        nothing is reused whatever the shortcut is.
        """
        code_version = compute_code_version(function.__module__)
        keys = []
        tasks: dict[str, _Task] = {}
        for arguments, shortcut in zip_longest(task_arguments, shortcuts):
            base_key = key = _hash_arguments(stage, code_version, arguments)
            if shortcut is not None:
                key = _hash_arguments(base_key, shortcut)
                arguments = (*arguments, shortcut)
            output = StageOutput(workspace=self.workspace, stage=stage, key=key, code_version=code_version)
            keys.append(key)
            tasks[key] = _Task(function=function, output=output, arguments=arguments, base_key=base_key)
        results: dict[str, list[StageFile]] = {}
        pending_tasks: list[_Task] = []
        for key, task in tasks.items():
            if (files := self._find_output(task)) is not None:
                results[key] = files
            else:
                pending_tasks.append(task)
        if pending_tasks:
            self._announce_stage(stage, len(pending_tasks))
            if prepare:
                prepare()
            results |= self._run_tasks(stage, pending_tasks, isolate)
        self._used_names.update(file.name for files in results.values() for file in files)
        self._outputs |= results
        return [results[key] for key in keys]

    def run_single_file_stage(
        self,
        stage: str,
        function: Callable[..., None],
        task_arguments: Sequence[tuple[Any, ...]],
        prepare: Callable[[], object] | None = None,
        *,
        isolate: bool = False,
    ) -> list[StageFile]:
        """Run a stage whose tasks write exactly one file each, and return those files."""
        return [file for (file,) in self.run_stage(stage, function, task_arguments, prepare, isolate=isolate)]

    def delete_unused_files(self) -> None:
        """Delete each stage, corpus and rejects file that this pass did not use."""
        self.workspace.remove(sorted(filter(_OUTPUT_FILE_NAME.search, self._existing_files.keys() - self._used_names)))

    def _announce_stage(self, stage: str, task_count: int) -> None:
        """The steps of one stage are named stage/step, and share one message."""
        name = stage.partition("/")[0]
        if not any(earlier_stage.partition("/")[0] == name for earlier_stage in self.executed_task_counts):
            logger.info("curate: %s%s", name, f" ({task_count:,} shards to do)" if task_count > 1 else "")
        self.executed_task_counts[stage] += task_count

    def _find_output(self, task: _Task) -> list[StageFile] | None:
        if task.output.key in self._outputs:
            return self._outputs[task.output.key]
        for key in dict.fromkeys((task.output.key, task.base_key)):
            manifest_name = _get_manifest_name(task.output.stage, key)
            self._used_names.add(manifest_name)
            if (files := self._load_cached_files(manifest_name)) is not None:
                return files
        return None

    def _load_cached_files(self, manifest_name: str) -> list[StageFile] | None:
        if manifest_name not in self._existing_files:
            return None
        try:
            with self.workspace.open(manifest_name) as manifest:
                files = [StageFile(**entry) for entry in json.load(manifest)]
        except ValueError, TypeError:
            return None
        return files if all(self._is_reusable(file, manifest_name) for file in files) else None

    def _is_reusable(self, file: StageFile, manifest_name: str) -> bool:
        info = self._existing_files.get(file.name)
        if not info or info["size"] != file.size:
            return False
        # An object store verifies its own data, so only an object that was replaced later is downloaded and hashed.
        modified_at = info.get("LastModified")
        if modified_at and modified_at <= self._existing_files[manifest_name]["LastModified"]:
            return True
        return is_intact(self.workspace, file)

    def _run_tasks(self, stage: str, tasks: list[_Task], isolate: bool) -> dict[str, list[StageFile]]:
        results = {}
        failed_tasks = []
        progress = Progress()
        for index, result in self._executor.run_tasks(tasks, isolate=isolate and can_fork()):
            if isinstance(result, WorkerFailure):
                logger.warning("A worker of the %s stage failed: %s. Its shard will run again.", stage, result.cause)
                failed_tasks.append(tasks[index])
            else:
                results[tasks[index].output.key] = result
                progress.show(f"{stage}: {len(results):,} of {len(tasks):,} shards")
        return results | {task.output.key: self._recover_task(task) for task in failed_tasks}

    def _recover_task(self, task: _Task) -> list[StageFile]:
        """Run a failed task alone, and reject each record at which its worker fails twice in a row."""
        output = task.output
        output.is_recovering = True
        previous_record = None
        failure_count = 0
        try:
            while True:
                output.mark_current_record("")
                ((_, result),) = self._executor.run_tasks([task], isolate=True)
                if not isinstance(result, WorkerFailure):
                    return result
                self.workspace.fs.invalidate_cache()
                record = self.workspace.fs.cat_file(self.workspace.path(output.marker_name)).decode()
                failure_count += 1
                if not record or failure_count > 2 * _MAX_FATAL_RECORDS_PER_TASK:
                    raise UserError(
                        f"A worker of the {output.stage} stage failed again: {result.cause}. Finished shards are "
                        "kept. Check the machine's free memory and the installation, and run the command again."
                    )
                if record == previous_record:
                    logger.warning("A worker failed twice at %s: %s.", record, result.cause)
                    output.fatal_records[record] = result.cause
                previous_record = record
        finally:
            self._existing_files.pop(output.marker_name, None)
            with suppress(FileNotFoundError):
                self.workspace.fs.rm_file(self.workspace.path(output.marker_name))


def _hash_arguments(*arguments: object) -> str:
    return xxhash.xxh3_128_hexdigest(to_json(arguments))[:_KEY_LENGTH]


def _get_manifest_name(stage: str, key: str) -> str:
    return f"stages/{stage}/{key}.json"


def _list_files(workspace: Workspace, directory: str) -> dict[str, dict[str, Any]]:
    """Return fsspec's details of each file below `directory`, by its name in the workspace."""
    filesystem, root = get_filesystem(workspace.root)
    filesystem.invalidate_cache()
    entries = filesystem.find(workspace.path(directory), detail=True)
    return {path[len(root) + 1 :]: info for path, info in entries.items()}
