"""Run the tasks of a stage in this process, in a pool of processes, or on Dask."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any, Protocol

from vernacorpus_core.console import enable_console_logging, is_console_logging_enabled
from vernacorpus_core.errors import UserError, require_extra
from vernacorpus_core.tuning import tune_process
from vernacorpus_core.workspace.storage import Workspace


@dataclass(frozen=True, slots=True)
class WorkerFailure:
    """The result of a task whose worker died or ran out of memory."""

    cause: str


class TaskExecutor(Protocol):
    def run_tasks[Result](
        self, tasks: Sequence[Callable[[], Result]], *, isolate: bool
    ) -> Iterator[tuple[int, Result | WorkerFailure]]:
        """Yield the index and result of each task as it ends. With `isolate`, a crash must not end this process."""


def can_fork() -> bool:
    """A forked worker starts at once and shares the loaded models. Forking is unsafe on macOS."""
    return sys.platform == "linux" and not multiprocessing.current_process().daemon


@contextmanager
def open_executor(
    workspace: Workspace, workers: int | None, scheduler: str | None, model_bytes: int
) -> Iterator[TaskExecutor]:
    """`model_bytes` is the size of the model that each worker process loads, unless it is forked."""
    if not scheduler:
        yield ProcessExecutor(max_workers=workers or count_default_workers(0 if can_fork() else model_bytes))
        return
    with require_extra("cluster", "`--scheduler`"):
        from vernacorpus_curation.stages.dask_executor import connect_to_cluster
    with connect_to_cluster(workspace, scheduler, model_bytes) as executor:
        yield executor


def count_default_workers(model_bytes: int) -> int:
    """Use every core, unless the workers' copies of a model of `model_bytes` would take over half of the memory."""
    core_count = os.process_cpu_count() or 1
    if not model_bytes:
        return core_count
    memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(1, min(core_count, memory_bytes // 2 // model_bytes))


def call_task[Result](task: Callable[[], Result]) -> Result | WorkerFailure:
    try:
        return task()
    except MemoryError:
        return WorkerFailure(cause="it ran out of memory")


@dataclass(frozen=True, slots=True)
class ProcessExecutor:
    """Unlike `ProcessPoolExecutor`, it knows which task a dead worker had, and the other workers continue."""

    max_workers: int

    def run_tasks[Result](
        self, tasks: Sequence[Callable[[], Result]], *, isolate: bool
    ) -> Iterator[tuple[int, Result | WorkerFailure]]:
        worker_count = min(self.max_workers, len(tasks))
        if worker_count <= 1 and not isolate:
            yield from enumerate(map(call_task, tasks))
            return
        pending_indexes = deque(range(len(tasks)))
        workers: list[_Worker] = []
        running: dict[_Worker, int] = {}
        try:
            while pending_indexes or running:
                while pending_indexes and len(running) < worker_count:
                    worker = next((worker for worker in workers if worker not in running), None)
                    if worker is None:
                        worker = _Worker()
                        workers.append(worker)
                    running[worker] = pending_indexes.popleft()
                    worker.submit_task(tasks[running[worker]])
                ready_connections = wait([worker.connection for worker in running])
                for worker in [worker for worker in running if worker.connection in ready_connections]:
                    result = worker.receive_result()
                    if isinstance(result, WorkerFailure):
                        workers.remove(worker)
                        worker.close()
                    yield running.pop(worker), result
        finally:
            for worker in workers:
                worker.close()


class _Worker:
    def __init__(self) -> None:
        context: Any = multiprocessing.get_context("fork" if can_fork() else "spawn")
        self.connection, child_connection = context.Pipe()
        self._process = context.Process(target=_serve_tasks, args=(child_connection, is_console_logging_enabled()))
        self._process.start()
        child_connection.close()

    def submit_task(self, task: Callable[[], object]) -> None:
        # If the worker has died, `receive_result` reports it.
        with suppress(ConnectionError):
            self.connection.send(task)

    def receive_result(self) -> Any:
        try:
            result = self.connection.recv()
        except EOFError, OSError:
            self._process.join()
            exit_code = self._process.exitcode
            cause = f"signal {-exit_code} ({signal.strsignal(-exit_code)})" if exit_code < 0 else f"code {exit_code}"
            return WorkerFailure(cause=f"it exited with {cause}")
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self.connection.close()


def _serve_tasks(connection: Connection, has_console: bool) -> None:
    # The parent handles Ctrl-C, and ends its workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if has_console:
        enable_console_logging()
    with nullcontext() if can_fork() else tune_process(), suppress(EOFError):
        while True:
            task = connection.recv()
            try:
                connection.send(call_task(task))
            except Exception as error:
                connection.send(_make_picklable(error))


def _make_picklable(error: Exception) -> Exception:
    """Keep the worker's traceback as a note, since pickling drops it."""
    worker_traceback = "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(repr(error))
    if not isinstance(error, UserError):
        error.add_note(f"In a worker process:\n{worker_traceback}")
    return error


def _exit_with_parent() -> None:
    """A worker whose parent was killed would otherwise finish its task, and hold the workspace's lock meanwhile."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
