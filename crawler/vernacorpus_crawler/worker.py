"""The life cycle of a crawl worker: it stops on a signal, reconnects to its database, and cleans up after a crash."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING

from vernacorpus_core.errors import UserError
from vernacorpus_core.text.langid.model_selection import require_model
from vernacorpus_core.workspace.crawl_status import STATUS_FILE, CrawlStatus
from vernacorpus_crawler.frontier.database import Database, DisconnectedError, parse_address
from vernacorpus_crawler.frontier.url_state_store import UrlStateStore
from vernacorpus_crawler.job import CrawlJob
from vernacorpus_crawler.recovery import recover_warc_files
from vernacorpus_crawler.refresh import queue_refresh

if TYPE_CHECKING:
    from scrapy.crawler import Crawler

logger = logging.getLogger(__name__)

_RECONNECT_TIMEOUT_SECONDS = 3600
_RECONNECT_INTERVAL_SECONDS = 1
# One Ctrl-C can arrive twice within this time, from the terminal and from the parent process.
_DUPLICATE_SIGNAL_SECONDS = 1


class CrawlInterrupted(Exception):
    """The crawl has stopped cleanly because of a signal."""


def prepare_crawl(job: CrawlJob, *, refresh: bool) -> None:
    """Do what is needed once per crawl, however many workers it has."""
    require_model(job.plan)
    with closing(_open_database(job)) as database:
        queue_refresh(UrlStateStore(database), job.identities, job.plan.locales, is_requested=refresh)


async def run_worker(job: CrawlJob, crawler: Crawler) -> None:
    """Crawl until no work is left. On SIGINT, SIGTERM or cancellation, make a final commit before raising."""
    stop_event = asyncio.Event()
    crawl_task = asyncio.create_task(_crawl_with_reconnects(job, crawler, stop_event))
    with _handle_stop_signals(stop_event):
        try:
            await asyncio.shield(crawl_task)
        except asyncio.CancelledError:
            stop_event.set()
            await crawl_task
            raise
    if stop_event.is_set():
        raise CrawlInterrupted


def read_crawl_result(job: CrawlJob, *, require_exits: bool) -> CrawlStatus:
    """With `require_exits`, raise `UserError` if the exit check has stopped one of the job's locales."""
    status = job.workspace.read(STATUS_FILE, CrawlStatus) or CrawlStatus()
    if require_exits and (exit_faults := status.get_exit_faults(job.identities)):
        raise UserError("\n".join(exit_faults.values()))
    return status


def recover_after_failure(job: CrawlJob) -> None:
    """Publish what failed workers had committed. An error here is suppressed, since the next run repeats the step."""
    with suppress(UserError, OSError):
        if database := Database.open_existing(job.workspace, job.plan.name, job.frontier):
            with closing(database):
                recover_warc_files(database, job.plan.crawl.delay)


def _open_database(job: CrawlJob) -> Database:
    """Open the frontier, and hold the crawl lock until it is closed."""
    address = parse_address(job.frontier)
    job.workspace.create()
    database = Database.open(job.workspace, job.plan.name, address)
    if not database.acquire_crawl_lock(exclusive=False):
        database.close()
        raise UserError(f"`purge` is running in {job.workspace.root}. Wait for it to end.")
    return database


async def _crawl_with_reconnects(job: CrawlJob, crawler: Crawler, stop_event: asyncio.Event) -> None:
    """A lost database connection is handled like a crash: a new engine continues from the last commit."""
    from vernacorpus_crawler.builder import build_engine

    database: Database | None = _open_database(job)
    while database:
        try:
            with closing(database):
                async with build_engine(job, database, crawler, stop_event) as engine:
                    await engine.run_crawl()
        except DisconnectedError as error:
            logger.warning("%s The crawl is paused until it can reconnect.", error)
            database = await _reconnect_database(job, stop_event)
        except Exception:
            recover_after_failure(job)
            raise
        else:
            return


async def _reconnect_database(job: CrawlJob, stop_event: asyncio.Event) -> Database | None:
    """Return None if `stop_event` is set first."""
    deadline = time.monotonic() + _RECONNECT_TIMEOUT_SECONDS
    while not stop_event.is_set():
        await asyncio.sleep(_RECONNECT_INTERVAL_SECONDS)
        try:
            return await asyncio.to_thread(_open_database, job)
        except DisconnectedError:
            if time.monotonic() > deadline:
                raise
    return None


@contextmanager
def _handle_stop_signals(stop_event: asyncio.Event) -> Iterator[None]:
    """The first signal sets `stop_event`. A later one exits at once, which is as safe as any kill."""
    loop = asyncio.get_running_loop()
    first_signal_at: float | None = None

    def handle_signal(signal_number: int, _frame: object) -> None:
        nonlocal first_signal_at
        if first_signal_at is None:
            first_signal_at = time.monotonic()
            loop.call_soon_threadsafe(stop_event.set)
        elif time.monotonic() - first_signal_at > _DUPLICATE_SIGNAL_SECONDS:
            os._exit(128 + signal_number)

    previous_handlers = {number: signal.signal(number, handle_signal) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        # After a signal, the handler stays installed so that its duplicate does not interrupt the shutdown.
        if first_signal_at is None:
            for number, handler in previous_handlers.items():
                signal.signal(number, handler)
