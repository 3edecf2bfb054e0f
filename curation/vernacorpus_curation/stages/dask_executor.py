"""Run the tasks of a stage on a Dask cluster."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, as_completed
from contextlib import contextmanager
from dataclasses import dataclass

from distributed import Client, KilledWorker, Worker
from distributed.system import MEMORY_LIMIT

from vernacorpus_core.errors import UserError
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.stages.executors import WorkerFailure, call_task
from vernacorpus_curation.stages.versions import compute_code_version

logger = logging.getLogger(__name__)

_CONNECT_TIMEOUT_SECONDS = 10
# For transient failures of the network or the object store.
_TASK_RETRIES = 2
# Dask pauses a worker at this fraction of its memory limit. A model is never released, so it would not resume.
_PAUSE_FRACTION = 0.8
_MIN_TASK_BYTES = 500_000_000
_PIPELINE_MODULE = "vernacorpus_curation.pipeline"


@dataclass(frozen=True, slots=True)
class DaskExecutor:
    client: Client

    def run_tasks[Result](
        self, tasks: Sequence[Callable[[], Result]], *, isolate: bool
    ) -> Iterator[tuple[int, Result | WorkerFailure]]:
        with self.client.get_executor(pure=False, retries=_TASK_RETRIES) as executor:
            indexes = {executor.submit(call_task, task): index for index, task in enumerate(tasks)}
            for future in as_completed(indexes):
                try:
                    yield indexes[future], future.result()
                except KilledWorker:
                    yield indexes[future], WorkerFailure(cause="it killed several Dask workers")
                except CancelledError:
                    raise UserError("The Dask scheduler disconnected. Run again: finished shards are kept.") from None


@contextmanager
def connect_to_cluster(workspace: Workspace, address: str, model_bytes: int) -> Iterator[DaskExecutor]:
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot reach a Dask scheduler at {address}: {error}. Start one: dask scheduler") from None
    with client:
        if not client.nthreads():
            logger.info("Waiting for a worker. Start one: dask worker %s --nthreads 1 --nworkers auto", address)
            client.wait_for_workers(1)
        version = compute_code_version(_PIPELINE_MODULE)
        errors = client.run(_check_worker, workspace, version, model_bytes, on_error="return")
        for worker, error_message in errors.items():
            if error_message:
                raise UserError(f"The Dask worker {worker} cannot run this job: {error_message}")
        yield DaskExecutor(client)


def _check_worker(workspace: Workspace, expected_version: str, model_bytes: int, dask_worker: Worker) -> str | None:
    if compute_code_version(_PIPELINE_MODULE) != expected_version:
        return "it has another version of vernacorpus, Python or a library. Install the same ones everywhere."
    if not workspace.fs.exists(workspace.path("workspace.json")):
        return f"it cannot access {workspace.root}. Put the workspace on S3, or on a disk that all workers share."
    memory_limit = dask_worker.memory_manager.memory_limit
    required_bytes = math.ceil((model_bytes + _MIN_TASK_BYTES) / _PAUSE_FRACTION)
    if model_bytes and memory_limit and memory_limit < required_bytes:
        worker_count = max(1, MEMORY_LIMIT // required_bytes)
        return (
            f"its memory limit is {memory_limit / 1e9:.1f} GB, and with its copy of the language model it needs"
            f" {required_bytes / 1e9:.1f} GB. Start the workers of that machine with --nworkers {worker_count}"
            f" --memory-limit {math.ceil(required_bytes / 1e6)}MB."
        )
    return None
