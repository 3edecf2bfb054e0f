"""One worker's main loop. It leases sites, runs a task for each, and commits about once a second."""

import asyncio
import gc
import logging
import math
import shutil
import time
from collections import Counter
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any

from vernacorpus_core.errors import UserError
from vernacorpus_core.progress import Progress
from vernacorpus_core.workspace.crawl_status import INTERRUPTED
from vernacorpus_crawler.discovery.enqueuer import Enqueuer
from vernacorpus_crawler.discovery.missing_resources import read_missing_resources
from vernacorpus_crawler.downloader.exit_check import find_exit_faults
from vernacorpus_crawler.downloader.fetcher import Fetcher
from vernacorpus_crawler.downloader.page_loader import PageLoader
from vernacorpus_crawler.frontier.leases import Lease
from vernacorpus_crawler.frontier.purging import requeue_purged_urls
from vernacorpus_crawler.frontier.status import StatusWriter, reset_outcomes, save_outcome
from vernacorpus_crawler.frontier.store import Frontier
from vernacorpus_crawler.host_worker import HostWorker
from vernacorpus_crawler.job import CrawlJob
from vernacorpus_crawler.priority import Prioritizer
from vernacorpus_crawler.seeds import SeedCollector
from vernacorpus_crawler.warc.uploader import WarcUploader
from vernacorpus_crawler.warc.writer import WarcWriter

logger = logging.getLogger(__name__)

# A leased site is active unless it is waiting for its request delay. Further sites are leased while fewer than this
# many are active, so the number of leases grows until the CPU or the network is the bottleneck.
_MAX_ACTIVE_SITES = 256
_MAX_LEASES = 4096
_MAX_COMMIT_INTERVAL_SECONDS = 1.0
_MIN_COMMIT_INTERVAL_SECONDS = 0.2
# In a busy worker, the minimum interval grows to this multiple of the last commit's duration.
_COMMIT_INTERVAL_FACTOR = 10
_IDLE_POLL_SECONDS = 0.1
_STATUS_INTERVAL_SECONDS = 5.0
# A site is released after this long if a better site, or a worker for another locale, may be waiting.
_LEASE_TIME_SLICE_SECONDS = 10.0
# How long a worker avoids a site that it has released early, so that another worker can lease it.
_RELEASED_SITE_COOLDOWN_SECONDS = 0.7
# When all leases are in use, a site whose visit takes this many request delays (or seconds) is paused.
_SLOW_VISIT_FACTOR = 5.0
_SLOW_DELAY_FACTOR = 2.0
_MAX_SLOW_SITE_PAUSE_SECONDS = 60.0
_MIN_FREE_DISK_BYTES = 256 << 20
_DISK_FULL = "disk_full"


@dataclass(kw_only=True)
class Engine:
    """Runs once. `builder.build_engine` creates it with its parts."""

    job: CrawlJob
    frontier: Frontier
    prioritizer: Prioritizer
    enqueuer: Enqueuer
    fetcher: Fetcher
    page_loader: PageLoader
    host_worker: HostWorker
    warc_writer: WarcWriter
    warc_uploader: WarcUploader
    status_writer: StatusWriter
    # Set it to stop the crawl cleanly. Do not cancel `run_crawl`, which could interrupt a commit.
    stop_event: asyncio.Event

    def __post_init__(self) -> None:
        self._leases_by_task: dict[asyncio.Task[None], Lease] = {}
        self._finished_site_tasks: list[asyncio.Task[None]] = []
        # Set when a site task ends, or the crawl must stop.
        self._wake_event = asyncio.Event()
        self._lease_limit = _MAX_LEASES
        # Whether a site with pending URLs may be waiting for this worker to release another.
        self._is_at_capacity = False
        self._cooldown_ends: dict[str, float] = {}
        # WARC uploads and status writes.
        self._background_tasks: set[asyncio.Task[Any]] = set()
        self._status_task: asyncio.Task[Any] | None = None
        self._exit_faults: dict[str, str] = {}
        self._is_finishing = False
        self._committed_at = 0.0
        self._commit_seconds = 0.0
        self._status_written_at = -math.inf
        self._requeued_withdrawal_version = 0

    async def run_crawl(self) -> None:
        """Crawl until no work is left or `stop_event` is set. After an exception, uncommitted work is discarded."""
        stop_task = asyncio.create_task(self.stop_event.wait())
        stop_task.add_done_callback(lambda _: self._wake_event.set())
        try:
            await self._restore_state()
            await self._run_with_heartbeats(self._queue_initial_urls(), stop_task)
            stop_reason = await self._run_main_loop(stop_task)
            await self._finish_crawl(stop_reason)
        finally:
            stop_task.cancel()
            await self._cancel_site_tasks()
            await asyncio.gather(*self._background_tasks, return_exceptions=True)
        if stop_reason == _DISK_FULL:
            raise UserError(
                f"The disk of {self.job.workspace.local} is nearly full. Free some space, and rerun the command."
            )

    async def _restore_state(self) -> None:
        locales = list(self.job.identities)
        await self.frontier.unpark_urls(locales)
        await self.frontier.run_in_writer(reset_outcomes, self.frontier.database, locales)
        await self._commit_results()
        await self.frontier.run_in_writer(self.warc_uploader.delete_uncommitted_files)
        # The status file must show a running crawl before anything is withdrawn, or `curate` would trust an old one.
        if self._status_task:
            await self._run_with_heartbeats(asyncio.wait([self._status_task]))

    async def _queue_initial_urls(self) -> None:
        """Check the proxies' exits, and queue the seeds, the resources that curation lacks, and purged URLs."""
        job = self.job
        for tag, fault in (await find_exit_faults(job)).items():
            self.prioritizer.halt_locale(tag, fault.reason, fault.message)
            self._exit_faults[tag] = fault.message

        requested = [
            entry
            for batch in read_missing_resources(job.workspace, job.identities, self.frontier.store)
            for entry in batch
        ]
        self._requeued_withdrawal_version = self.frontier.totals.withdrawal_version
        await self.frontier.run_in_writer(requeue_purged_urls, self.frontier.store, job.plan.exclude, requested)
        missing = self.frontier.filter_unfinished(requested)
        missing_keys = {entry.key for entry in missing}
        incomplete_pages = {(entry.locale, entry.parent) for entry in requested if entry.key in missing_keys}
        self.prioritizer.load_state(Counter(tag for tag, _ in incomplete_pages))
        self.enqueuer.enqueue_missing_resources(missing)

        for tag in job.identities:
            collector = SeedCollector(job.plan, job.workspace, tag)
            seeds = await asyncio.to_thread(
                collector.collect_required_seeds, from_corpus=not self.prioritizer.get_stop_reason(tag)
            )
            self.enqueuer.enqueue_seeds(tag, seeds)
            self.prioritizer.notes[tag].update(collector.notes)
            for note in collector.notes:
                logger.info("%s: %s", tag, note)
        # The objects that exist now stay alive, so the garbage collector need not scan them again.
        gc.freeze()

    async def _run_main_loop(self, stop_task: asyncio.Task[Any]) -> str | None:
        """Return the reason for stopping early, or None if no work is left."""
        progress = Progress()
        while not stop_task.done():
            if self._is_disk_nearly_full():
                return _DISK_FULL
            can_lease_more = await self._lease_sites()
            if not self._leases_by_task and not await self._find_more_work():
                return None
            await self._wait_for_commit_time(stop_task, can_lease_more=can_lease_more)
            await self._commit_results()
            await self.prioritizer.sync_with_frontier()
            progress.show(self._format_progress())
        return INTERRUPTED

    def _is_disk_nearly_full(self) -> bool:
        usage = shutil.disk_usage(self.job.workspace.local)
        return usage.free < min(_MIN_FREE_DISK_BYTES, usage.total // 10)

    async def _lease_sites(self) -> bool:
        """Return whether sites were leased, and further ones may be available."""
        lease_count = len(self._leases_by_task)
        capacity = min(_MAX_LEASES, _MAX_ACTIVE_SITES + self._count_delayed_sites())
        self._lease_limit = await self.frontier.compute_lease_limit(max(capacity, lease_count))
        now = time.monotonic()
        self._cooldown_ends = {domain: end for domain, end in self._cooldown_ends.items() if end > now}
        free_lease_count = self._lease_limit - lease_count
        min_scores = self.host_worker.get_min_scores()
        leases = await self.frontier.lease_sites(min_scores, free_lease_count, self._cooldown_ends)
        self.prioritizer.reload_leased_sites([lease.politeness_domain for lease in leases])
        for lease in leases:
            self.fetcher.throttle.defer_until(lease.politeness_domain, lease.first_request_time)
            task = asyncio.create_task(self.host_worker.crawl_site(lease, self._should_release_site))
            task.add_done_callback(self._record_finished_site)
            self._leases_by_task[task] = lease
        self._is_at_capacity = len(self._leases_by_task) >= capacity
        return bool(leases) and self._is_at_capacity

    def _count_delayed_sites(self) -> int:
        now = time.time()
        get_next_request_time = self.fetcher.throttle.get_next_request_time
        return sum(get_next_request_time(lease.politeness_domain) > now for lease in self._leases_by_task.values())

    def _record_finished_site(self, task: asyncio.Task[None]) -> None:
        self._finished_site_tasks.append(task)
        self._wake_event.set()

    async def _find_more_work(self) -> bool:
        """Return whether any URL is pending, if need be after requeueing purged URLs and relaxing the priorities."""
        if await self.frontier.has_pending_urls(self.host_worker.get_min_scores()):
            return True
        # A refresh may have lifted the opt-outs of purged pages.
        if self._requeued_withdrawal_version != self.frontier.totals.withdrawal_version:
            self._requeued_withdrawal_version = self.frontier.totals.withdrawal_version
            await self.frontier.run_in_writer(requeue_purged_urls, self.frontier.store, self.job.plan.exclude)
        await self.prioritizer.sync_with_frontier()
        return await self.frontier.has_pending_urls(self.host_worker.get_min_scores())

    async def _wait_for_commit_time(self, stop_task: asyncio.Task[Any], *, can_lease_more: bool) -> None:
        """Wait for the maximum commit interval, or not at all if every site has finished.

        The minimum interval applies if a site has finished, or if `can_lease_more` is set.
        """
        if not self._leases_by_task:
            await asyncio.wait([stop_task], timeout=_IDLE_POLL_SECONDS)
            return
        max_deadline = time.monotonic() + _MAX_COMMIT_INTERVAL_SECONDS
        min_interval = max(_MIN_COMMIT_INTERVAL_SECONDS, _COMMIT_INTERVAL_FACTOR * self._commit_seconds)
        min_deadline = min(self._committed_at + min_interval, max_deadline)
        while len(self._finished_site_tasks) < len(self._leases_by_task):
            is_due_early = can_lease_more or self._finished_site_tasks or stop_task.done()
            deadline = min_deadline if is_due_early else max_deadline
            self._wake_event.clear()
            try:
                await asyncio.wait_for(self._wake_event.wait(), deadline - time.monotonic())
            except TimeoutError:
                break
        while self._finished_site_tasks:
            task = self._finished_site_tasks.pop()
            self._leases_by_task.pop(task).is_finished = True
            task.result()

    def _should_release_site(self, lease: Lease, lease_seconds: float, visit_seconds: float) -> bool:
        registry = self.frontier.registry
        lease_count = len(self._leases_by_task)
        is_at_capacity = self._is_at_capacity
        if lease_count > self._lease_limit:
            # `lease_count` includes this site until the next commit, so the limit is raised to release no more sites.
            self._lease_limit += 1
        elif is_at_capacity and self._is_site_slow(lease, visit_seconds):
            lease.paused_until = time.time() + min(visit_seconds, _MAX_SLOW_SITE_PAUSE_SECONDS)
        elif lease_seconds < _LEASE_TIME_SLICE_SECONDS or not (
            is_at_capacity or registry.has_workers_for_other_locales
        ):
            return False
        if registry.other_workers:
            self._cooldown_ends[lease.politeness_domain] = time.monotonic() + _RELEASED_SITE_COOLDOWN_SECONDS
        return True

    def _is_site_slow(self, lease: Lease, visit_seconds: float) -> bool:
        """Every visit takes long in a busy worker. A slow site also has a long delay, which follows its latency."""
        base_delay = max(1, self.job.plan.crawl.delay)
        site_delay = self.fetcher.throttle.get_next_request_time(lease.politeness_domain) - time.time()
        return visit_seconds > _SLOW_VISIT_FACTOR * base_delay and site_delay > _SLOW_DELAY_FACTOR * base_delay

    async def _commit_results(self) -> None:
        """Commit the finished URLs, and start the uploads and the status write that are due."""
        self._check_background_tasks()
        previous_workers = self.frontier.registry.other_workers
        self.frontier.add_traffic(self.fetcher.pop_traffic())
        checkpoint = self.warc_writer.create_checkpoint(is_final=self._is_finishing)
        started_at = time.monotonic()
        await self.frontier.commit(checkpoint, self.fetcher.throttle.get_next_request_time)
        self._committed_at = time.monotonic()
        self._commit_seconds = self._committed_at - started_at

        file_names = [checkpoint.file_name] if checkpoint and checkpoint.is_final else []
        status_age = self._committed_at - self._status_written_at
        is_status_due = status_age >= _STATUS_INTERVAL_SECONDS and not self._is_finishing
        has_worker_left = bool(previous_workers.keys() - self.frontier.registry.other_workers.keys())
        if is_status_due or has_worker_left or self._is_finishing:
            file_names += await self.frontier.run_in_writer(self.warc_uploader.adopt_orphaned_files)
        # The budget is reloaded from the frontier next, and must include what arrived during the commit.
        self.frontier.add_traffic(self.fetcher.pop_traffic())
        self._background_tasks.update(asyncio.create_task(self._publish_file(name)) for name in file_names)
        is_status_idle = not self._status_task or self._status_task.done()
        if is_status_due and is_status_idle:
            self._status_written_at = self._committed_at
            self._status_task = asyncio.create_task(
                asyncio.to_thread(self.status_writer.write_status, count_barren=False)
            )
            self._background_tasks.add(self._status_task)

    async def _publish_file(self, name: str) -> None:
        await asyncio.to_thread(self.warc_uploader.upload_file, name)
        await self.frontier.run_in_writer(self.warc_uploader.mark_published, name)

    async def _run_with_heartbeats(self, coroutine: Coroutine[Any, Any, Any], *stop_tasks: asyncio.Task[Any]) -> None:
        """Run `coroutine` until it or one of `stop_tasks` ends. Commits meanwhile show that this worker is alive."""
        task = asyncio.create_task(coroutine)
        try:
            while True:
                finished_tasks, _ = await asyncio.wait(
                    [task, *stop_tasks], timeout=_MAX_COMMIT_INTERVAL_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                if finished_tasks:
                    break
                await self._commit_results()
            if task.done():
                task.result()
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    async def _cancel_site_tasks(self) -> None:
        for task in self._leases_by_task:
            task.cancel()
        await asyncio.gather(*self._leases_by_task, return_exceptions=True)
        for lease in self._leases_by_task.values():
            lease.is_finished = True
            # A request may have been aborted just now.
            delay = max(lease.delay, self.job.plan.crawl.delay)
            self.fetcher.throttle.defer_until(lease.politeness_domain, time.time() + delay)
        self._leases_by_task.clear()

    async def _finish_crawl(self, stop_reason: str | None) -> None:
        await self._cancel_site_tasks()
        self._is_finishing = True
        await self._commit_results()
        while self._background_tasks:
            await self._run_with_heartbeats(asyncio.wait(set(self._background_tasks)))
            self._check_background_tasks()
        for tag in self.job.identities:
            locale_stop_reason = (
                self.prioritizer.halt_reasons.get(tag)
                or stop_reason
                or self.prioritizer.get_stop_reason(tag)
                or ("max_pages" if self.host_worker.has_reached_max_pages() else None)
            )
            await self.frontier.run_in_writer(
                save_outcome,
                self.frontier.database,
                tag,
                stop_reason=locale_stop_reason,
                idle_reason=None if locale_stop_reason else self.prioritizer.get_idle_reason(tag),
                notes={*self.page_loader.notes[tag], *self.prioritizer.notes[tag]},
                exit_fault=self._exit_faults.get(tag),
            )
        await self.frontier.run_in_writer(self.frontier.registry.unregister_worker)
        await asyncio.to_thread(self.status_writer.write_status)

    def _check_background_tasks(self) -> None:
        """Forget the background tasks that have ended, and raise the exception of one that has failed."""
        for task in [task for task in self._background_tasks if task.done()]:
            self._background_tasks.remove(task)
            task.result()

    def _format_progress(self) -> str:
        if self.host_worker.retry_policy.is_offline:
            return "crawl: paused until the network is back"
        check_count = sum(self.frontier.totals.unfinished_refresh_entries[tag] for tag in self.job.identities)
        return self.prioritizer.format_progress() + (f" | refresh: {check_count:,} to check" if check_count else "")
