"""Starts a crawl's workers, each of which runs the `locale` spider. Run as a module, it is one worker process.

The crawler's heavy modules are imported inside the functions, so that the parent and its workers import in parallel.
"""

import atexit
import gc
import json
import logging
import math
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from typing import IO, TYPE_CHECKING, NamedTuple

from vernacorpus_core.console import enable_console_logging, is_console_logging_enabled
from vernacorpus_core.errors import UserError

if TYPE_CHECKING:
    from vernacorpus_core.workspace.crawl_status import CrawlStatus
    from vernacorpus_crawler.job import CrawlJob

# `__name__` is "__main__" in a worker process.
_MODULE_NAME = "vernacorpus_crawler.launcher"
logger = logging.getLogger(_MODULE_NAME)

INTERRUPTED_EXIT_CODE = 130
_USER_ERROR_EXIT_CODE = 2
# The command line makes the same settings for its own process. Libraries read them when they are imported.
_WORKER_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "PYDANTIC_DISABLE_PLUGINS": "__all__"}
_IMPORT_GC_THRESHOLDS = (400_000, 20, 20)


class _WorkerArguments(NamedTuple):
    """Sent to a worker's stdin as JSON, because a command line would expose the frontier's password."""

    plan_path: str
    workspace_location: str | None
    locales: Sequence[str]
    round_pages: int | None
    frontier: str | None
    forward_logs: bool


def launch_crawl(
    plan_path: str,
    workspace_location: str | None = None,
    locales: Sequence[str] = (),
    round_pages: int | None = None,
    *,
    refresh: bool = False,
    frontier: str | None = None,
    workers: int = 1,
    in_this_process: bool = False,
    require_exits: bool = False,
) -> CrawlStatus:
    """Run a crawl to its end. Scrapy takes over signals and logging, so only our own command sets `in_this_process`."""
    if workers < 1:
        raise UserError(f"`workers` must be at least 1, and is {workers}.")
    arguments = _WorkerArguments(
        plan_path=plan_path,
        workspace_location=workspace_location,
        locales=list(locales),
        round_pages=math.ceil(round_pages / workers) if round_pages else None,
        frontier=frontier,
        forward_logs=not is_console_logging_enabled(),
    )
    with ExitStack() as cleanup:
        process_count = 0 if in_this_process and workers == 1 else workers
        processes = [_start_worker_process(cleanup) for _ in range(process_count)]
        from vernacorpus_crawler.worker import prepare_crawl, read_crawl_result

        job = _load_job(arguments)
        prepare_crawl(job, refresh=refresh)
        if processes:
            _run_worker_processes(processes, job, arguments)
        else:
            _run_spider(job)
    return read_crawl_result(job, require_exits=require_exits)


def _load_job(arguments: _WorkerArguments) -> CrawlJob:
    from vernacorpus_crawler.job import CrawlJob

    return CrawlJob.from_arguments(
        arguments.plan_path, arguments.workspace_location, arguments.locales, arguments.round_pages, arguments.frontier
    )


def _run_spider(job: CrawlJob, log_handler: logging.Handler | None = None) -> None:
    """`log_handler` replaces Scrapy's own, unless the settings name a LOG_FILE."""
    from scrapy.crawler import AsyncCrawlerProcess

    from vernacorpus_crawler.settings_loader import load_scrapy_settings

    settings = load_scrapy_settings()
    if log_handler:
        settings.set("LOG_INSTALL_ROOT_HANDLER", bool(settings["LOG_FILE"]))
        # Scrapy sets the levels of its loggers to DEBUG, and leaves the filtering to the handler.
        scrapy_level = logging.getLevelNamesMapping().get(settings["LOG_LEVEL"], settings["LOG_LEVEL"])
        log_handler.addFilter(lambda record: record.name.startswith("vernacorpus") or record.levelno >= scrapy_level)
    process = AsyncCrawlerProcess(settings)
    process.crawl("locale", job=job)
    process.start(install_signal_handlers=False)
    if process.bootstrap_failed:
        raise UserError("Scrapy could not start the crawl. Correct the setting or component that its error names.")


def _start_worker_process(cleanup: ExitStack) -> subprocess.Popen[str]:
    """Start a worker, which waits for its arguments. `cleanup` stops it, and waits for its final commit."""
    # -P keeps the working directory off the import path, where a module of the user's could shadow one of ours.
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", _MODULE_NAME],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        env=_WORKER_ENVIRONMENT | dict(os.environ),
    )
    log_reader = threading.Thread(target=_emit_forwarded_logs, args=(process.stdout,), daemon=True)
    log_reader.start()
    cleanup.enter_context(process)
    cleanup.callback(log_reader.join)
    cleanup.callback(process.terminate)
    return process


def _run_worker_processes(processes: list[subprocess.Popen[str]], job: CrawlJob, arguments: _WorkerArguments) -> None:
    from vernacorpus_crawler.worker import recover_after_failure

    for process in processes:
        assert process.stdin is not None
        # A worker that has already died is reported through its exit code.
        with suppress(BrokenPipeError):
            os.write(process.stdin.fileno(), f"{json.dumps(arguments._asdict())}\n".encode())
    exit_codes = [process.wait() for process in processes]
    if any(exit_codes):
        recover_after_failure(job)
    # A negative code is a kill, after which the other workers have finished that worker's share.
    if max(exit_codes) == 0:
        return
    if INTERRUPTED_EXIT_CODE in exit_codes:
        raise KeyboardInterrupt
    raise UserError(f"Crawl workers exited with codes {exit_codes}. Rerun the command to resume from the last commit.")


def _emit_forwarded_logs(lines: Iterable[str]) -> None:
    """Log a worker's records in this process, until the worker ends."""
    for line in lines:
        # A worker that is killed can leave an incomplete line.
        with suppress(ValueError):
            logger_name, level, message = json.loads(line)
            logging.getLogger(logger_name).log(level, "%s", message)


class _LogForwarder(logging.Handler):
    """Writes each record to the parent process as one line of JSON."""

    def __init__(self, pipe: IO[bytes]) -> None:
        super().__init__()
        self._pipe = pipe

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(BrokenPipeError):
            self._pipe.write(f"{json.dumps([record.name, record.levelno, self.format(record)])}\n".encode())


def _terminate_when_parent_exits() -> None:
    # The parent keeps stdin open and writes nothing more, so this returns only when the parent is gone.
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _run_worker_process() -> None:
    gc.set_threshold(*_IMPORT_GC_THRESHOLDS)
    atexit.register(gc.freeze)
    # The pipe on stdout is reserved for log records, so anything that a plug-in prints goes to stderr.
    log_pipe = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    import vernacorpus_crawler.builder  # noqa: F401

    if not (line := sys.stdin.readline()):
        return
    arguments = _WorkerArguments(**json.loads(line))
    threading.Thread(target=_terminate_when_parent_exits, daemon=True).start()
    log_handler = _LogForwarder(log_pipe) if arguments.forward_logs else None
    if log_handler:
        logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[log_handler], force=True)
    else:
        enable_console_logging()
    try:
        _run_spider(_load_job(arguments), log_handler)
    except UserError as error:
        logger.error("Error: %s", error)
        sys.exit(_USER_ERROR_EXIT_CODE)


if __name__ == "__main__":
    try:
        _run_worker_process()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED_EXIT_CODE)
