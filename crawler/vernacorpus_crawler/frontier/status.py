"""Derives crawl/status.json from the frontier alone, so that it is correct whichever worker writes it last."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection

from sqlalchemy import delete, func, insert, select

from vernacorpus_core.workspace.crawl_status import (
    INTERRUPTED,
    STATUS_FILE,
    CrawlStatus,
    GonePage,
    LocaleStatus,
    OptOut,
)
from vernacorpus_crawler.frontier.counters import FrontierTotals
from vernacorpus_crawler.frontier.database import Database
from vernacorpus_crawler.frontier.entry import DROPPED_SCORE
from vernacorpus_crawler.frontier.gone_pages import build_refresh_status, list_gone_pages
from vernacorpus_crawler.frontier.schema import (
    COUNTER_KIND,
    HAS_PENDING_URLS,
    REFRESH_KIND,
    outcomes,
    queues,
    tallies,
    workers,
)
from vernacorpus_crawler.frontier.site_reports import list_largest_sites
from vernacorpus_crawler.frontier.url_state_store import UrlStateStore
from vernacorpus_crawler.frontier.withdrawals import list_withdrawn


def reset_outcomes(database: Database, locales: Collection[str]) -> None:
    """Mark `locales` as interrupted, which holds until `save_outcome` is called."""
    rows = [{"locale": locale, "stopped": INTERRUPTED, "notes": "[]"} for locale in locales]
    with database.transaction():
        database.execute(delete(outcomes).where(outcomes.c.locale.in_(locales)))
        database.execute(insert(outcomes), rows)


def save_outcome(
    database: Database,
    locale: str,
    *,
    stop_reason: str | None,
    idle_reason: str | None,
    notes: Collection[str],
    exit_fault: str | None,
) -> None:
    """Without a `stop_reason`, store the most frequent reason among parked URLs, or else `idle_reason`."""
    parked_reasons = (
        select(tallies.c.reason)
        .filter_by(locale=locale, name="parked")
        .where(tallies.c.amount > 0, tallies.c.kind.not_in(("sitemap", REFRESH_KIND)))
        .order_by(tallies.c.amount.desc())
    )
    with database.transaction():
        if not stop_reason:
            rows = database.fetch_rows(parked_reasons)
            stop_reason = rows[0].reason.partition(":")[0] if rows else idle_reason
        all_notes = set(notes)
        # Another worker of this crawl may have saved its outcome already.
        for row in database.fetch_rows(delete(outcomes).filter_by(locale=locale).returning(outcomes)):
            all_notes.update(json.loads(row.notes))
            exit_fault = exit_fault or row.exit_fault
        notes_json = json.dumps(sorted(all_notes))
        outcome = {"locale": locale, "stopped": stop_reason, "notes": notes_json, "exit_fault": exit_fault}
        database.execute(insert(outcomes), outcome)


class StatusWriter:
    """A running crawl gives it a connection of its own, so that a slow upload delays no commit."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._store = UrlStateStore(database)
        self._withdrawn: list[OptOut] = []
        self._gone_pages: list[GonePage] = []
        self._withdrawal_version: int | None = None

    def write_status(self, *, count_barren: bool = True) -> CrawlStatus:
        """`count_barren` scans the queues and the largest sites, which is too slow for the periodic writes."""
        # The lock covers both the reads and the upload, so an older status cannot replace a newer one.
        with self._database.lock_status_file():
            has_workers = bool(self._database.fetch_rows(select(workers.c.worker).limit(1)))
            totals = FrontierTotals.load(self._database)
            if totals.withdrawal_version != self._withdrawal_version:
                self._withdrawn = list_withdrawn(self._store)
                self._gone_pages = list_gone_pages(self._store)
                self._withdrawal_version = totals.withdrawal_version
            locales = self._build_locale_statuses(totals, self._count_barren_urls() if count_barren else {})
            for locale, locale_status in locales.items() if count_barren else ():
                locale_status.sites = list_largest_sites(self._database, locale)
            status = CrawlStatus(
                locales=locales,
                withdrawn=self._withdrawn,
                gone=self._gone_pages,
                refresh=build_refresh_status(totals, self._gone_pages),
                has_workers=has_workers,
            )
            self._database.workspace.write(STATUS_FILE, status)
        return status

    def close(self) -> None:
        self._database.close()

    def _count_barren_urls(self) -> dict[str, int]:
        is_dropped = queues.c.score == DROPPED_SCORE
        query = select(queues.c.locale, func.sum(queues.c.pending)).where(HAS_PENDING_URLS, is_dropped)
        return {locale: int(count) for locale, count in self._database.fetch_rows(query.group_by(queues.c.locale))}

    def _build_locale_statuses(self, totals: FrontierTotals, barren_counts: dict[str, int]) -> dict[str, LocaleStatus]:
        statuses: defaultdict[str, LocaleStatus] = defaultdict(LocaleStatus)
        for locale, kind, name, reason, amount in self._database.fetch_rows(select(tallies)):
            if locale and amount > 0 and kind != REFRESH_KIND:
                _add_tally(statuses[locale], kind=kind, name=name, reason=reason, amount=amount)
        for outcome in self._database.fetch_rows(select(outcomes)):
            status = statuses[outcome.locale]
            status.stopped = outcome.stopped if status.pending else None
            status.exit_fault = outcome.exit_fault
            status.notes = json.loads(outcome.notes)
            if check_count := totals.unfinished_refresh_entries[outcome.locale]:
                status.notes.append(f"The refresh has {check_count:,} checks left. The next crawl continues with them.")
        for locale, status in statuses.items():
            _explain_queued_urls(status, barren_counts.get(locale, 0))
        return dict(sorted(statuses.items()))


def _add_tally(status: LocaleStatus, *, kind: str, name: str, reason: str, amount: int) -> None:
    if kind == COUNTER_KIND:
        if name == "seeds" and not reason:
            status.seeds += amount
        elif name == "traffic" and not reason:
            status.bytes += amount
        elif name == "disallowed_variants":
            status.disallowed_variants += amount
        return
    # A sitemap is reported only if it exceeded a limit.
    if kind == "sitemap" and not (name == "skipped" and reason.startswith("too_")):
        return
    status.found += amount
    if name == "stored":
        status.stored += amount
    elif name in ("skipped", "read", "purged"):
        label = "purged" if name == "purged" else reason or kind
        status.skipped[label] = status.skipped.get(label, 0) + amount
    else:
        status.pending += amount
        if reason:
            status.waiting[reason] = status.waiting.get(reason, 0) + amount


def _explain_queued_urls(status: LocaleStatus, barren_count: int) -> None:
    """Add to `status.waiting` the pending URLs that no failure has deferred."""
    queued_count = status.pending - sum(status.waiting.values())
    barren_count = min(queued_count, barren_count)
    # One site's failure does not explain the URLs that are still in their queues.
    stopped_by_failure = any(reason.partition(":")[0] == status.stopped for reason in status.waiting)
    cause = status.stopped if status.stopped and not stopped_by_failure else "queued"
    causes = Counter(status.waiting)
    causes["barren"] += barren_count
    causes[cause] += queued_count - barren_count
    status.waiting = dict(+causes)
