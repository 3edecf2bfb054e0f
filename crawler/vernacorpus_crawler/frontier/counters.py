"""Totals over all runs and workers, and this worker's share of the page budget."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Self

from sqlalchemy import select

from vernacorpus_crawler.frontier.database import Database
from vernacorpus_crawler.frontier.entry import UNFINISHED_STATES
from vernacorpus_crawler.frontier.schema import COUNTER_KIND, REFRESH_KIND, tallies
from vernacorpus_crawler.frontier.url_state_store import PRIORITIZER_COUNTER


@dataclass(slots=True)
class FrontierTotals:
    """The committed totals, loaded once per commit so that reading them needs no query. Keys are locales."""

    stored_pages: Counter[str] = field(default_factory=Counter)
    pending_urls: Counter[str] = field(default_factory=Counter)
    waiting_urls: Counter[str] = field(default_factory=Counter)
    waiting_refresh_entries: Counter[str] = field(default_factory=Counter)
    unfinished_refresh_entries: Counter[str] = field(default_factory=Counter)
    # The prioritizer's counters and "traffic", by locale and name.
    counters: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    crawl_milliseconds: int = 0
    # Increases whenever a URL is withdrawn, marked as gone or restored.
    withdrawal_version: int = 0
    # The Unix time at which the last refresh started, the pages stored before it, and those that it stored again.
    refresh_started_at: int = 0
    pages_before_refresh: int = 0
    changed_pages: int = 0

    @classmethod
    def load(cls, database: Database) -> Self:
        totals = cls()
        for locale, kind, name, reason, amount in database.fetch_rows(select(tallies)):
            if kind == COUNTER_KIND:
                if reason == PRIORITIZER_COUNTER or name == "traffic":
                    totals.counters[locale][name] += amount
                elif name == "milliseconds":
                    totals.crawl_milliseconds = amount
                elif name == "withdrawals":
                    totals.withdrawal_version = amount
                elif name in ("refresh_started_at", "pages_before_refresh", "changed_pages"):
                    setattr(totals, name, amount)
            elif kind == REFRESH_KIND:
                if name in UNFINISHED_STATES:
                    totals.unfinished_refresh_entries[locale] += amount
                if name == "waiting":
                    totals.waiting_refresh_entries[locale] += amount
            elif name == "pending":
                totals.pending_urls[locale] += amount
            elif name == "waiting":
                totals.waiting_urls[locale] += amount
            elif kind == "page" and name == "stored":
                totals.stored_pages[locale] += amount
        return totals


@dataclass(slots=True)
class PageAllowance:
    """The pages of `max_pages` that this worker has reserved in the database, by what has become of them."""

    available_count: int = 0
    in_flight_count: int = 0
    stored_count: int = 0

    def acquire_page(self) -> bool:
        if not self.available_count:
            return False
        self.available_count -= 1
        self.in_flight_count += 1
        return True

    def release_page(self, *, was_stored: bool) -> None:
        self.in_flight_count -= 1
        if was_stored:
            self.stored_count += 1
        else:
            self.available_count += 1

    def pop_idle_count(self) -> int:
        """Give up the reservations that are not in flight, for the commit that counts the stored pages."""
        idle_count = self.available_count + self.stored_count
        self.available_count = 0
        self.stored_count = 0
        return idle_count
