"""Records the result of each page request under its URL pattern, and skips the URLs of dropped patterns."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from weakref import WeakValueDictionary

from vernacorpus_core.text.url_patterns import get_url_pattern
from vernacorpus_crawler.discovery.enqueuer import Enqueuer
from vernacorpus_crawler.discovery.link_follower import FollowedLinks
from vernacorpus_crawler.downloader.fetcher import RedirectRequest
from vernacorpus_crawler.frontier.entry import FrontierEntry, SkipRequest
from vernacorpus_crawler.frontier.section import SectionKind
from vernacorpus_crawler.priority import Prioritizer
from vernacorpus_crawler.priority.page_inspector import PageInspection
from vernacorpus_crawler.priority.pattern_stats import UrlPattern
from vernacorpus_crawler.priority.pattern_variants import VariantComparison, VariantMatcher
from vernacorpus_crawler.priority.yield_estimator import PageYieldEstimate

# The reasons for which a URL is skipped after a response that says something about that URL.
_WASTED_REASON_PREFIXES = ("http_4", "type:")
# This many of a dropped pattern's last skipped URLs are fetched after all if a probe finds content.
_MAX_REQUEUED_URLS = 16
_MAX_TRACKED_PATTERNS = 10_000


class PatternLearner:
    def __init__(self, prioritizer: Prioritizer, enqueuer: Enqueuer) -> None:
        self._prioritizer = prioritizer
        self._enqueuer = enqueuer
        self._variant_matcher = VariantMatcher()
        self._trial_locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        # By locale tag and pattern.
        self._skipped_urls: dict[tuple[str, str], deque[str]] = {}

    @asynccontextmanager
    async def serialize_trials(self, entry: FrontierEntry) -> AsyncIterator[UrlPattern]:
        """Yield the pattern of `entry`. A pattern on trial has one request at a time, so that each informs the next."""
        pattern = self._prioritizer.patterns.get_pattern(entry.url, entry.locale)
        if pattern.is_on_trial:
            async with self._trial_locks.setdefault((entry.locale, pattern.text), asyncio.Lock()):
                if pattern.is_on_trial:
                    yield pattern
                    return
        yield pattern

    @contextmanager
    def track_request(self, entry: FrontierEntry, pattern: UrlPattern) -> Iterator[None]:
        """Raise `SkipRequest` if `pattern` is dropped. Record an error or a redirect of the block."""
        # Seeds, frames and the later pages of stored articles are always fetched.
        if entry.depth and entry.section.kind not in (SectionKind.RELATED_PAGES, SectionKind.MISSING_RESOURCES):
            self._check_request(entry, pattern)
        try:
            yield
        except RedirectRequest as redirect:
            # A redirect from http to https, for example, says nothing about the pattern.
            is_same_pattern = get_url_pattern(redirect.target) == pattern.text
            is_useful = None if is_same_pattern else self._enqueuer.is_new_page(entry, redirect.target)
            pattern.record_redirect(is_useful=is_useful)
            raise
        except SkipRequest as skip:
            if skip.reason.startswith(_WASTED_REASON_PREFIXES):
                pattern.record_request(is_useful=False)
            else:
                pattern.record_skip()
            if skip.reason == "robots" and pattern.is_variant():
                self._prioritizer.increment_counter(entry, "disallowed_variants")
            raise

    def record_page(
        self,
        entry: FrontierEntry,
        pattern: UrlPattern,
        *,
        byte_count: int,
        estimate: PageYieldEstimate,
        inspection: PageInspection,
        links: FollowedLinks,
        canonical_url: str | None,
    ) -> None:
        """A page that is not content is useful if it leads on. A copy does not by linking to more of its pattern."""
        comparisons = self._compare_with_variants(entry, estimate)
        is_useful = inspection.is_content
        if not is_useful and (
            links.has_frames
            or any(
                link.pattern.is_promising and not (inspection.is_stale and link.pattern.text == pattern.text)
                for link in links.new_links
            )
        ):
            is_useful = True
        elif not is_useful and any(is_repeat and variant.base_url == entry.url for variant, is_repeat in comparisons):
            # The page is a copy only because its variant was fetched first.
            is_useful = None
        is_content = bool(inspection.is_content)
        if canonical_url and pattern.is_permalink_to(canonical_url):
            # It counts as a redirect. A thread's later pages are linked from its first, so only that one is a gain.
            new_links = self._enqueuer.enqueue_pages(entry, [canonical_url])
            pattern.record_redirect(byte_count, is_useful=any(not link.pattern.is_pagination for link in new_links))
            return
        pattern.record_request(byte_count, is_useful=is_useful, is_content=is_content)
        if is_content and (skipped_urls := self._skipped_urls.pop((entry.locale, pattern.text), None)):
            pattern.revoke_skips(len(skipped_urls))
            self._enqueuer.requeue_skipped_urls(skipped_urls, entry.locale)

    def _compare_with_variants(self, entry: FrontierEntry, estimate: PageYieldEstimate) -> list[VariantComparison]:
        if estimate.text_hash is None:
            return []
        comparisons = self._variant_matcher.compare_page(
            entry.url, entry.locale, estimate.text_hash, is_copy=estimate.is_copy
        )
        for comparison in comparisons:
            self._prioritizer.patterns.get_pattern(comparison.variant.url, entry.locale).record_comparison(comparison)
        return comparisons

    def _check_request(self, entry: FrontierEntry, pattern: UrlPattern) -> None:
        if variant := pattern.find_redundant_variant(entry.url):
            # The site may link to this page only through its variants.
            self._enqueuer.enqueue_pages(entry, [variant.base_url])
            pattern.skip_variant(variant)
            return
        try:
            pattern.check_request(entry.url)
        except SkipRequest:
            if len(self._skipped_urls) >= _MAX_TRACKED_PATTERNS:
                self._skipped_urls.clear()
            key = (entry.locale, pattern.text)
            self._skipped_urls.setdefault(key, deque(maxlen=_MAX_REQUEUED_URLS)).append(entry.url)
            raise
