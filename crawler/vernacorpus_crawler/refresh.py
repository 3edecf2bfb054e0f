"""`crawl --refresh`: checks all stored content for opt-outs and changes, and reads seeds, sitemaps and feeds again.

A refresh queues one audit per site and stored locale. The audit applies the site's files to every URL, and then queues
an entry for each URL to fetch again. Both kinds of entry are leased, retried and resumed like any other.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass, field
from itertools import batched
from typing import TYPE_CHECKING, Any

from sqlalchemy import delete, select

from vernacorpus_core.text.opt_outs import SEARCH_ENGINE_DIRECTIVES
from vernacorpus_core.text.urls import get_politeness_domain, split_origin
from vernacorpus_core.workspace.reasons import is_opt_out
from vernacorpus_crawler.frontier.entry import (
    REFRESH_SECTION,
    UNFINISHED_STATES,
    FrontierEntry,
    RefreshTarget,
    RetryRequest,
    SkipRequest,
)
from vernacorpus_crawler.frontier.gone_pages import start_refresh
from vernacorpus_crawler.frontier.schema import REFRESH_KIND, parse_entry, queues, tallies, urls
from vernacorpus_crawler.frontier.section import SiteSection, serialize_section
from vernacorpus_crawler.frontier.store import Frontier
from vernacorpus_crawler.frontier.url_state_store import SQL_BATCH_SIZE, UrlStateStore
from vernacorpus_crawler.frontier.withdrawals import is_content_redirect, was_stored, withdraws_text
from vernacorpus_crawler.page_versions import ResponseKind, VersionTracker
from vernacorpus_crawler.site_notices import SiteNoticeDetector

if TYPE_CHECKING:
    from vernacorpus_crawler.downloader.fetcher import Fetcher
    from vernacorpus_crawler.page_processor import PageProcessor, RecheckResult

# If a sample of this many stored pages of an origin all opt out, its other pages are withdrawn without a request.
_SAMPLE_SIZE = 20
# A page that was skipped for one of these reasons may have been published or repaired since.
_ABSENCE_REASON_PREFIXES = ("http_401", "http_403", "http_404", "http_410", "http_5")
_SEARCH_ENGINE_OPT_OUTS = tuple(f"opt_out:{name}" for name in SEARCH_ENGINE_DIRECTIVES)
_REFRESH_SECTION_NAME = serialize_section(REFRESH_SECTION)
_SELECT_INTERRUPTED_ENTRIES = select(tallies).filter_by(kind=REFRESH_KIND, name="pending").where(tallies.c.amount > 0)


def queue_refresh(
    store: UrlStateStore, job_locales: Collection[str], plan_locales: Collection[str], *, is_requested: bool
) -> None:
    """Replace the earlier refresh entries with an audit of each site.

    A requested refresh covers `job_locales`, and every stored locale that is not among `plan_locales`. Without
    `is_requested`, only a refresh is restarted that was interrupted under a locale which the plan no longer has.
    """
    database = store.database
    with store.transaction():
        tally_rows = database.fetch_rows(select(tallies).where(tallies.c.locale.not_in(["", *plan_locales])))
        has_stranded_entries = any(
            row.kind == REFRESH_KIND and row.name in UNFINISHED_STATES and row.amount for row in tally_rows
        )
        if not is_requested and not has_stranded_entries:
            return
        locales = {row.locale for row in tally_rows} | set(job_locales if is_requested else ())
        # A restarted refresh keeps its start time, so that curation judges the losses of both attempts together.
        if not database.fetch_rows(_SELECT_INTERRUPTED_ENTRIES):
            start_refresh(store)
        _delete_refresh_entries(store, locales)
        crawled_sites = select(queues.c.politeness_domain, queues.c.locale).where(queues.c.locale.in_(locales))
        audits = [
            FrontierEntry(
                # The scheme keeps a failing audit from deferring the URLs of a real origin.
                url=f"audit://[{domain}]/" if ":" in domain else f"audit://{domain}/",
                locale=_select_request_locale(stored_locale, job_locales),
                purpose="audit",
                section=REFRESH_SECTION,
                refresh_target=RefreshTarget(locale=stored_locale),
            )
            for domain, stored_locale in database.fetch_rows(crawled_sites.distinct())
        ]
        store.insert_entries({audit.key: audit for audit in audits})


def _delete_refresh_entries(store: UrlStateStore, locales: Collection[str]) -> None:
    database = store.database
    deletion = delete(queues).where(queues.c.section == _REFRESH_SECTION_NAME, queues.c.locale.in_(locales))
    domains = {domain for (domain,) in database.fetch_rows(deletion.returning(queues.c.politeness_domain))}
    for batch in batched(domains, SQL_BATCH_SIZE, strict=False):
        database.execute(
            delete(urls).where(
                urls.c.politeness_domain.in_(batch), urls.c.section == _REFRESH_SECTION_NAME, urls.c.locale.in_(locales)
            )
        )
    database.execute(delete(tallies).where(tallies.c.kind == REFRESH_KIND, tallies.c.locale.in_(locales)))
    store.invalidate_offers(domains)


def _select_request_locale(stored_locale: str, job_locales: Collection[str]) -> str:
    """Return the locale whose headers and proxy check the pages of `stored_locale`: itself, or else the closest."""
    if stored_locale in job_locales:
        return stored_locale
    language = stored_locale.partition("-")[0]
    return next((tag for tag in job_locales if tag.partition("-")[0] == language), next(iter(job_locales)))


@dataclass(slots=True)
class _Audit:
    """The state of one attempt to audit a site's URLs of `stored_locale`."""

    domain: str
    stored_locale: str
    request_locale: str
    # The origins that earlier attempts have completed.
    completed_origins: set[str]
    failures_by_origin: dict[str, RetryRequest] = field(default_factory=dict)
    samples_by_origin: defaultdict[str, list[FrontierEntry]] = field(default_factory=lambda: defaultdict(list))
    opt_outs_by_origin: dict[str, SkipRequest] = field(default_factory=dict)
    # The URLs that need no further check.
    checked_urls: set[str] = field(default_factory=set)


class Refresher:
    def __init__(
        self,
        frontier: Frontier,
        fetcher: Fetcher,
        page_processor: PageProcessor,
        version_tracker: VersionTracker,
        max_redirects: int,
    ) -> None:
        self._frontier = frontier
        self._fetcher = fetcher
        self._page_processor = page_processor
        self._version_tracker = version_tracker
        self._notice_detector = SiteNoticeDetector(page_processor)
        self._max_redirects = max_redirects
        # For each audit that will be retried, by its key.
        self._completed_origins: dict[int, set[str]] = {}

    async def process_entry(self, entry: FrontierEntry, target: RefreshTarget) -> None:
        """Process a refresh entry. Raises `RetryRequest` while an origin does not respond."""
        if entry.purpose == "audit":
            await self._audit_site(entry, target.locale)
        else:
            await self._recheck_url(entry, target)

    async def _audit_site(self, entry: FrontierEntry, stored_locale: str) -> None:
        audit = _Audit(
            domain=get_politeness_domain(entry.url),
            stored_locale=stored_locale,
            request_locale=entry.locale,
            completed_origins=self._completed_origins.setdefault(entry.key, set()),
        )
        await self._apply_site_files(audit)
        for origin, sample in audit.samples_by_origin.items():
            try:
                await self._check_sample(audit, origin, sample)
            except RetryRequest as failure:
                audit.failures_by_origin[origin] = failure
        await self._queue_rechecks(audit)
        audit.completed_origins.update(audit.samples_by_origin.keys() - audit.failures_by_origin.keys())
        if first_failure := next(iter(audit.failures_by_origin.values()), None):
            raise RetryRequest(first_failure.reason, "site", first_failure.until)
        del self._completed_origins[entry.key]

    async def _apply_site_files(self, audit: _Audit) -> None:
        """Check every URL against robots.txt and the other site files, and sample each origin's allowed pages."""
        async for origin, row in self._iterate_rows(audit):
            carries_content = was_stored(row) or is_content_redirect(row)
            was_refused = is_opt_out(row.reason) or row.reason in ("excluded", "trap:pattern")
            was_absent = row.purpose == "page" and (row.reason or "").startswith(_ABSENCE_REASON_PREFIXES)
            # A seed that was skipped for any reason gets another try.
            may_requeue = (
                row.state == "skipped"
                and (was_refused or was_absent or row.url == row.seed)
                and row.reason != "redirect"
            )
            if not carries_content and not (may_requeue and audit.stored_locale == audit.request_locale):
                continue
            entry = _create_recheck_entry(audit, row)
            try:
                await self._fetcher.check_entry(entry)
            except RetryRequest as failure:
                audit.failures_by_origin[origin] = failure
            except SkipRequest as refusal:
                if carries_content and is_opt_out(refusal.reason):
                    self._frontier.set_verdict(row.url, row.locale, refusal)
                if is_content_redirect(row):
                    audit.checked_urls.add(row.url)
            else:
                if may_requeue:
                    self._frontier.requeue_skipped(row.url, row.locale)
                elif was_stored(row) and row.purpose == "page" and len(audit.samples_by_origin[origin]) < _SAMPLE_SIZE:
                    audit.samples_by_origin[origin].append(entry)

    async def _check_sample(self, audit: _Audit, origin: str, sample: list[FrontierEntry]) -> None:
        """Recheck the `sample`, and note the opt-out in `audit` if it appears to cover the whole `origin`."""
        verdicts: list[SkipRequest | None] = []
        for entry in sample:
            try:
                verdicts += await self._recheck_url(entry, RefreshTarget(locale=audit.stored_locale, url=entry.url))
                audit.checked_urls.add(entry.url)
            except RetryRequest as failure:
                if failure.kind == "site":
                    raise
        opt_outs = [verdict for verdict in verdicts if verdict and withdraws_text(verdict.reason)]
        if len(sample) == _SAMPLE_SIZE and len(opt_outs) == len(verdicts) >= _SAMPLE_SIZE // 2:
            audit.opt_outs_by_origin[origin] = opt_outs[0]

    async def _queue_rechecks(self, audit: _Audit) -> None:
        """Withdraw the origins whose whole sample has opted out, and queue the URLs of the others."""
        async for origin, row in self._iterate_rows(audit):
            if row.url in audit.checked_urls:
                continue
            if opt_out := audit.opt_outs_by_origin.get(origin):
                if (was_stored(row) or is_content_redirect(row)) and not withdraws_text(row.withdrawal_reason):
                    self._frontier.set_verdict(row.url, row.locale, opt_out)
                continue
            # As in a crawl, only the site files apply to a URL that redirects, and they allow this one.
            if is_content_redirect(row) and row.withdrawal_reason:
                self._frontier.set_verdict(row.url, row.locale, None)
            lists_urls = row.purpose in ("sitemap", "hub") or row.depth == 0
            if was_stored(row) or (lists_urls and audit.stored_locale == audit.request_locale):
                self._frontier.add_entries([_create_recheck_entry(audit, row)])

    async def _recheck_url(self, entry: FrontierEntry, target: RefreshTarget) -> list[SkipRequest | None]:
        """Fetch `entry`, and set the verdict on `target`: an opt-out, or None if it is allowed.

        Returns a list of that one verdict, or an empty list if the response, such as a 404, permits no verdict.
        """
        outcome = await self._fetch_through_redirects(entry, target)
        if not outcome or not target.url:
            return []
        final_entry, result = outcome
        verdict: SkipRequest | None
        if isinstance(result, SkipRequest):
            verdict = result
            if not is_opt_out(verdict.reason):
                self._version_tracker.record_error(final_entry, target, verdict)
                return []
        else:
            verdict = result.opt_out
            if result.page:
                may_store = not (verdict and withdraws_text(verdict.reason))
                summary = await self._version_tracker.record_page(final_entry, target, result.page, may_store=may_store)
                # Login and parked pages keep themselves out of search engines, which says nothing of the stored page.
                is_unindexed = verdict is not None and verdict.reason in _SEARCH_ENGINE_OPT_OUTS
                if summary.kind is not ResponseKind.CONTENT and (is_unindexed or not verdict):
                    return []
                if is_unindexed and await self._notice_detector.is_site_notice(final_entry, summary.text):
                    return []
        # Another site cannot lift an opt-out of the site from which the content was stored.
        is_other_site = get_politeness_domain(entry.url) != get_politeness_domain(target.url)
        if not is_other_site or (verdict and withdraws_text(verdict.reason)):
            self._frontier.set_verdict(target.url, target.locale, verdict)
        return [verdict]

    async def _fetch_through_redirects(
        self, entry: FrontierEntry, target: RefreshTarget
    ) -> tuple[FrontierEntry, RecheckResult | SkipRequest] | None:
        """Return the last request and its result, or None if the redirects were not followed to their end."""
        # Links that were found for one locale must not be queued for another, nor those of another site.
        follow_links = target.locale == entry.locale and not entry.redirects
        while True:
            try:
                crawl_entry = entry._replace(section=SiteSection(), refresh_target=None)
                return entry, await self._page_processor.recheck_entry(crawl_entry, follow_links=follow_links)
            except SkipRequest as skip:
                if skip.reason != "redirect":
                    return entry, skip
                next_url = skip.detail
            if not target.url or len(entry.redirects) >= self._max_redirects:
                return None
            is_same_site = get_politeness_domain(next_url) == get_politeness_domain(entry.url)
            entry = entry._replace(url=next_url, redirects=(*entry.redirects, entry.url), attempts=0)
            if not is_same_site:
                # Only the worker that leases the other site may send it a request.
                self._frontier.add_entries([entry])
                return None

    async def _iterate_rows(self, audit: _Audit) -> AsyncIterator[tuple[str, Any]]:
        """Yield the site's finished URLs with their origins, except for origins that are complete or have failed."""
        conditions = (
            urls.c.locale == audit.stored_locale,
            urls.c.state.not_in(UNFINISHED_STATES),
            urls.c.refresh_target_locale.is_(None),
        )
        async for rows in self._frontier.iterate_site_rows(audit.domain, *conditions):
            for row in rows:
                origin = split_origin(row.url)[0]
                if origin not in audit.completed_origins and origin not in audit.failures_by_origin:
                    yield origin, row


def _create_recheck_entry(audit: _Audit, row: Any) -> FrontierEntry:
    return parse_entry(row)._replace(
        locale=audit.request_locale,
        section=REFRESH_SECTION,
        redirects=(),
        attempts=0,
        refresh_target=RefreshTarget(locale=audit.stored_locale, url=row.url if was_stored(row) else None),
    )
