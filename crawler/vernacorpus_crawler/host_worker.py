"""Fetches the queued URLs of a leased site. `HostWorker._visit_entry` is the one place where a URL is finished."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from scrapy.http import Response

from vernacorpus_core.errors import UserError
from vernacorpus_crawler.downloader.retry import MAX_RETRY_DELAY_SECONDS, RetryPolicy
from vernacorpus_crawler.downloader.throttle import MAX_DELAY_SECONDS, Throttle
from vernacorpus_crawler.frontier.entry import (
    REFRESH_SCORE,
    Deferral,
    FrontierEntry,
    Queue,
    RetryRequest,
    SkipRequest,
    UrlResult,
    hash_content,
)
from vernacorpus_crawler.frontier.leases import Lease
from vernacorpus_crawler.frontier.store import Frontier
from vernacorpus_crawler.job import CrawlJob
from vernacorpus_crawler.page_processor import PageProcessor
from vernacorpus_crawler.priority import Prioritizer
from vernacorpus_crawler.refresh import Refresher
from vernacorpus_crawler.warc.writer import WarcWriter

logger = logging.getLogger(__name__)

# These limits apply with `delay: 0`. With a delay, each site gets one request at a time.
_MAX_CONCURRENT_VISITS_PER_SITE = 16
_MAX_CONCURRENT_VISITS = 256
_BATCH_TIMEOUT_SECONDS = 1.0
_REFRESH_BATCH_SIZE = 32
_MIN_POLL_SECONDS = 0.05
_MAX_POLL_SECONDS = 0.5
# The size of HTML in a WARC file relative to its raw size, for the disk forecast.
_HTML_COMPRESSION_RATIO = 0.25

# Receives a lease, its age, and the duration of its last visit in seconds. Returns whether to release the site.
type ReleasePolicy = Callable[[Lease, float, float], bool]


@dataclass(kw_only=True)
class HostWorker:
    """One instance serves all of a worker's leases, each in its own `crawl_site` task."""

    job: CrawlJob
    frontier: Frontier
    prioritizer: Prioritizer
    throttle: Throttle
    retry_policy: RetryPolicy
    page_processor: PageProcessor
    refresher: Refresher
    warc_writer: WarcWriter
    _visit_slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_MAX_CONCURRENT_VISITS))

    def get_min_scores(self) -> dict[str, float]:
        """Return the lowest queue score that is crawled for each locale. No target or budget stops a refresh."""
        unfinished_counts = self.frontier.totals.unfinished_refresh_entries
        min_scores = {tag: REFRESH_SCORE for tag in self.job.identities if unfinished_counts[tag]}
        if not self.has_reached_max_pages():
            min_scores |= self.prioritizer.get_min_scores()
        return {tag: min_score for tag, min_score in min_scores.items() if tag not in self.prioritizer.halt_reasons}

    def has_reached_max_pages(self) -> bool:
        max_pages = self.job.plan.crawl.max_pages
        return bool(max_pages and self.frontier.get_stored_page_count() >= max_pages)

    async def crawl_site(self, lease: Lease, should_release: ReleasePolicy) -> None:
        """Visit the site's URLs until none is left, the site must wait, or `should_release` returns True."""
        leased_at = time.monotonic()
        queues: deque[Queue] = deque()
        entries: deque[FrontierEntry] = deque()
        visits: set[asyncio.Task[bool]] = set()
        can_continue = True
        try:
            while can_continue and not lease.deferral:
                if not entries:
                    await self._take_entries(lease, queues, entries)
                if not entries and not visits:
                    break
                step_started_at = time.monotonic()
                if self.job.plan.crawl.delay:
                    can_continue = await self._try_entry(lease, entries.popleft())
                else:
                    can_continue = await self._run_concurrent_visits(lease, entries, visits)
                now = time.monotonic()
                can_continue = can_continue and not should_release(lease, now - leased_at, now - step_started_at)
            await asyncio.gather(*visits)
        finally:
            for visit in visits:
                visit.cancel()
            await asyncio.gather(*visits, return_exceptions=True)
            for entry in entries:
                self.frontier.return_entry(entry)

    async def _take_entries(self, lease: Lease, queues: deque[Queue], entries: deque[FrontierEntry]) -> None:
        """Append a batch to `entries`. `queues` holds each locale's best queue, so that the locales take turns."""
        if not queues:
            queues.extend(await self.frontier.find_best_queues(lease.politeness_domain, self.get_min_scores()))
        min_entry_count = 1 if self.job.plan.crawl.delay else _MAX_CONCURRENT_VISITS_PER_SITE
        while queues and len(entries) < min_entry_count:
            queue = queues.popleft()
            batch_size = _REFRESH_BATCH_SIZE if queue.is_refresh else self.prioritizer.get_batch_size(queue)
            entries.extend(await self.frontier.take_entries(queue, batch_size))

    async def _run_concurrent_visits(
        self, lease: Lease, entries: deque[FrontierEntry], visits: set[asyncio.Task[bool]]
    ) -> bool:
        """Start visits for `entries`, wait for some of `visits`, and return whether the site can continue."""
        while entries and len(visits) < _MAX_CONCURRENT_VISITS_PER_SITE:
            visits.add(asyncio.create_task(self._try_entry_in_slot(lease, entries.popleft())))
        # The prioritizer should see a batch's results before it selects the next, unless a slow URL delays them.
        has_backlog = len(entries) > _MAX_CONCURRENT_VISITS_PER_SITE
        condition = asyncio.FIRST_COMPLETED if has_backlog else asyncio.ALL_COMPLETED
        completed_visits, _ = await asyncio.wait(visits, timeout=_BATCH_TIMEOUT_SECONDS, return_when=condition)
        # Every result is read, since any visit may have raised an exception.
        results = [visit.result() for visit in completed_visits]
        visits -= completed_visits
        return all(results)

    async def _try_entry_in_slot(self, lease: Lease, entry: FrontierEntry) -> bool:
        async with self._visit_slots:
            return await self._try_entry(lease, entry)

    async def _try_entry(self, lease: Lease, entry: FrontierEntry) -> bool:
        """Return whether the site can continue. An entry that is not finished here goes back to its queue."""
        try:
            lease.deferral = lease.deferral or self.retry_policy.get_deferral(entry) or self._get_site_deferral(lease)
            if lease.deferral:
                return False
            if entry.refresh_target:
                await self._visit_entry(lease, entry)
                return True
            max_pages = self.job.plan.crawl.max_pages if entry.purpose == "page" else None
            if max_pages and not await self._wait_for_page_reservation(lease, max_pages):
                return False
            response = None
            try:
                response = await self._visit_if_admitted(lease, entry)
            finally:
                if max_pages:
                    self.frontier.page_allowance.release_page(was_stored=response is not None)
            if response is not None:
                await self.page_processor.emit_item(entry, response)
            return True
        finally:
            self.frontier.return_entry(entry)

    def _get_site_deferral(self, lease: Lease) -> Deferral | None:
        """Return a deferral of the whole site if it has asked for a longer pause than a crawl waits for."""
        next_request_time = self.throttle.get_next_request_time(lease.politeness_domain)
        if next_request_time - time.time() <= max(MAX_RETRY_DELAY_SECONDS, 2 * self.job.plan.crawl.delay):
            return None
        return Deferral(url_prefix="", locale=None, state="parked", reason="retry_after", due_time=next_request_time)

    async def _wait_for_page_reservation(self, lease: Lease, max_pages: int) -> bool:
        """Return True once one page of `max_pages` is reserved, or False if all have been stored."""
        while True:
            wait_seconds = self.throttle.get_next_request_time(lease.politeness_domain) - time.time()
            # A throttled site reserves nothing, or it would keep the last pages of the budget from the other sites.
            if not 0 < wait_seconds <= MAX_DELAY_SECONDS and await self.frontier.reserve_page(max_pages):
                return True
            if self.has_reached_max_pages():
                return False
            await asyncio.sleep(min(wait_seconds, _MAX_POLL_SECONDS) if wait_seconds > 0 else _MIN_POLL_SECONDS)

    async def _visit_if_admitted(self, lease: Lease, entry: FrontierEntry) -> Response | None:
        if not await self.prioritizer.acquire_slot(entry):
            # Yields to the other tasks, since the caller may take the same entry again at once.
            await asyncio.sleep(0.01)
            return None
        try:
            return await self._visit_entry(lease, entry)
        finally:
            self.prioritizer.release_slot(entry)

    async def _visit_entry(self, lease: Lease, entry: FrontierEntry) -> Response | None:
        """Process and finish `entry`, and return its response if that was stored."""
        domain = lease.politeness_domain
        started_at = time.monotonic()
        previous_request_time = self.throttle.get_next_request_time(domain)
        response = None
        has_failed = False
        try:
            response = await self._process_entry(entry)
            if response is None:
                result = UrlResult(entry=entry, state="read")
            else:
                result = UrlResult(entry=entry, state="stored", content_hash=hash_content(response.body))
        except SkipRequest as skip:
            result = UrlResult(entry=entry, state="skipped", reason=skip.reason, detail=skip.detail)
        except RetryRequest as error:
            has_failed = True
            self.throttle.defer_until(domain, error.until)
            result = self.retry_policy.record_failure(entry, error, started_at)

        # No await may separate these steps, or a commit could cover the record without the URL's new state.
        if response is not None:
            self.warc_writer.write_response(entry, response)
            compression_ratio = 1 if entry.purpose == "image" else _HTML_COMPRESSION_RATIO
            self.prioritizer.record_stored_response(entry, round(len(response.body) * compression_ratio))
        self.frontier.finish_entry(result)

        if not has_failed:
            next_request_time = self.throttle.get_next_request_time(domain)
            # A URL can be skipped without a request, which says nothing about its origin.
            was_requested = next_request_time != previous_request_time
            if was_requested:
                lease.delay = max(0.0, next_request_time - time.time())
            if was_requested or response is not None:
                self.retry_policy.record_success(entry)
        return response

    async def _process_entry(self, entry: FrontierEntry) -> Response | None:
        """Return the response to store, if any. Raises `SkipRequest` or `RetryRequest`, unless the crawl must stop."""
        try:
            if entry.refresh_target:
                await self.refresher.process_entry(entry, entry.refresh_target)
                return None
            return await self.page_processor.process_entry(entry)
        except SkipRequest, RetryRequest, UserError, OSError, ImportError:
            # The last three are faults of this machine or installation, which must not become a URL's result.
            raise
        except MemoryError:
            raise RetryRequest("out_of_resources", "later") from None
        except Exception as error:
            # One page that triggers a bug must not stop this run and every later one.
            logger.exception("Skipped %s", entry.url)
            raise SkipRequest("error", type(error).__name__) from None
