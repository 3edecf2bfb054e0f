"""Applies today's site files to the URLs of a corpus. It requests no page, and needs no frontier."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from vernacorpus_core.progress import Progress
from vernacorpus_core.text.urls import get_politeness_domain, resolve_url
from vernacorpus_core.workspace.audit import AUDIT_FILE, AuditState, OriginAudit, hash_urls
from vernacorpus_core.workspace.crawl_status import OptOut
from vernacorpus_core.workspace.reasons import is_opt_out
from vernacorpus_crawler.downloader.fetcher import Fetcher
from vernacorpus_crawler.frontier.entry import FrontierEntry, RetryRequest, SkipRequest
from vernacorpus_crawler.frontier.withdrawals import format_timestamp
from vernacorpus_crawler.job import CrawlJob

_MAX_CONCURRENT_DOMAINS = 32
# Saving rewrites the whole file, so the interval grows with the time that a save takes.
_MIN_SAVE_INTERVAL_SECONDS = 2.0
_SAVE_INTERVAL_FACTOR = 10
_URLS_PER_YIELD = 1000


class SiteAuditor:
    """Requests are sent with the identity of the first locale of `job`."""

    def __init__(self, job: CrawlJob, state: AuditState, urls_by_origin: Mapping[str, Collection[str]]) -> None:
        self._job = job
        self._state = state
        self._urls_by_origin = urls_by_origin
        self._locale = next(iter(job.identities))
        self._progress = Progress()
        self._done_count = 0
        self._next_save_at = 0.0
        self._failures_by_origin: dict[str, str] = {}

    async def audit_origins(self) -> dict[str, str]:
        """Update and save the state. Return the reason for each origin whose files could not be read."""
        state = self._state
        if state.is_finished:
            state.audit_number += 1
            state.is_finished = False
        origins_by_domain: defaultdict[str, list[str]] = defaultdict(list)
        for origin in self._urls_by_origin:
            origins_by_domain[get_politeness_domain(origin)].append(origin)
        origin_groups = iter(sorted(origins_by_domain.values(), key=len, reverse=True))
        fetcher = Fetcher(self._job)
        tasks = [
            asyncio.create_task(self._audit_groups(fetcher, origin_groups)) for _ in range(_MAX_CONCURRENT_DOMAINS)
        ]
        try:
            await asyncio.gather(*tasks)
            state.is_finished = True
        finally:
            for task in tasks:
                task.cancel()
            self._save_state()
            await fetcher.close()
        return self._failures_by_origin

    async def _audit_groups(self, fetcher: Fetcher, origin_groups: Iterator[list[str]]) -> None:
        """The origins of one group share a request rate, so one task checks them in sequence."""
        for origins in origin_groups:
            for origin in origins:
                await self._audit_origin(fetcher, origin)
                self._done_count += 1
                self._progress.show(f"audit: {self._done_count:,} of {len(self._urls_by_origin):,} sites")
                if time.monotonic() >= self._next_save_at:
                    self._save_state()

    async def _audit_origin(self, fetcher: Fetcher, origin: str) -> None:
        previous = self._state.origins.get(origin, OriginAudit())
        # The URLs of earlier opt-outs are checked even if a purge has deleted their records.
        urls = {*self._urls_by_origin[origin], *(opt_out.url for opt_out in previous.opt_outs)}
        if previous.audit_number == self._state.audit_number and all(map(previous.covers_url, urls)):
            return
        opt_outs: list[OptOut] = []
        try:
            for index, url in enumerate(sorted(urls), 1):
                if opt_out := await self._check_url(fetcher, url):
                    opt_outs.append(opt_out)
                if index % _URLS_PER_YIELD == 0:
                    await asyncio.sleep(0)
            if len(opt_outs) == len(urls) and (root_opt_out := await self._check_url(fetcher, f"{origin}/")):
                opt_outs = _merge_under_root(root_opt_out, opt_outs)
        except (SkipRequest, RetryRequest) as error:
            self._failures_by_origin[origin] = error.reason
            # A failure lifts no opt-out, and a file that was read before it still counts.
            if opt_outs:
                merged = {opt_out.url: opt_out for opt_out in [*opt_outs, *previous.opt_outs]}
                self._state.origins[origin] = previous.model_copy(update={"opt_outs": list(merged.values())})
            return
        # An unchanged opt-out keeps its time, so that the removal policy stays the same.
        earlier_opt_outs = {(opt_out.url, opt_out.signal, opt_out.is_prefix): opt_out for opt_out in previous.opt_outs}
        self._state.origins[origin] = OriginAudit(
            checked_at=format_timestamp(time.time()),
            url_hashes=hash_urls(urls),
            opt_outs=[earlier_opt_outs.get((new.url, new.signal, new.is_prefix), new) for new in opt_outs],
            audit_number=self._state.audit_number,
        )

    async def _check_url(self, fetcher: Fetcher, url: str) -> OptOut | None:
        try:
            await fetcher.check_entry(FrontierEntry(url=resolve_url(url, url) or url, locale=self._locale))
        except SkipRequest as refusal:
            if refusal.reason == "excluded":
                return None
            if not is_opt_out(refusal.reason):
                raise
            signal = refusal.reason.split(":", 1)[-1]
            return OptOut(url=url, signal=signal, source=refusal.detail or url, time=format_timestamp(time.time()))
        return None

    def _save_state(self) -> None:
        started_at = time.monotonic()
        self._job.workspace.write(AUDIT_FILE, self._state)
        now = time.monotonic()
        self._next_save_at = now + max(_MIN_SAVE_INTERVAL_SECONDS, _SAVE_INTERVAL_FACTOR * (now - started_at))


def _merge_under_root(root: OptOut, opt_outs: list[OptOut]) -> list[OptOut]:
    """Replace `opt_outs` with one for the whole origin, except for URLs that spell the origin differently."""
    other_spellings = [opt_out for opt_out in opt_outs if not opt_out.url.startswith(root.url)]
    return [root.model_copy(update={"is_prefix": True}), *other_spellings]
