"""Makes every change to a URL's state, and updates the totals and offers that depend on it in the same transaction."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import batched
from typing import Any, NamedTuple

from sqlalchemy import Table, bindparam, delete, func, insert, select, update

from vernacorpus_core.text.urls import get_politeness_domain
from vernacorpus_crawler.frontier.database import Database
from vernacorpus_crawler.frontier.entry import REFRESH_SCORE, FrontierEntry, Queue, UrlResult, UrlState, hash_url
from vernacorpus_crawler.frontier.schema import (
    COUNTER_KIND,
    HAS_PENDING_URLS,
    REFRESH_KIND,
    counts,
    offers,
    queues,
    serialize_entry,
    sites,
    tallies,
    urls,
)
from vernacorpus_crawler.frontier.section import parse_section, serialize_section

# The most values in one IN clause.
SQL_BATCH_SIZE = 500
_INSERT_BATCH_SIZE = 1000
_ROWS_PER_PAGE = 500
_MAX_TEXT_LENGTH = 2000
# The score of a queue that the prioritizer has not scored yet.
_DEFAULT_QUEUE_SCORE = 0.5
# The stored `tallies.reason` that distinguishes the prioritizer's counters from the frontier's.
PRIORITIZER_COUNTER = "steering"

_DOMAINS: Any = bindparam("domains", expanding=True)
SELECT_URLS_BY_KEYS = select(urls).where(
    urls.c.politeness_domain == bindparam("domain"), urls.c.key.in_(bindparam("keys", expanding=True))
)
UPDATE_URL = update(urls).where(urls.c.politeness_domain == bindparam("domain"), urls.c.key == bindparam("url_key"))
_DELETE_OFFERS = delete(offers).where(offers.c.politeness_domain.in_(_DOMAINS))
_INSERT_OFFERS = insert(offers).from_select(
    ["politeness_domain", "locale", "score"],
    select(queues.c.politeness_domain, queues.c.locale, func.max(queues.c.score))
    .join(sites, sites.c.politeness_domain == queues.c.politeness_domain)
    .where(queues.c.politeness_domain.in_(_DOMAINS), HAS_PENDING_URLS, sites.c.paused_until.is_(None))
    # COALESCE keeps the planner off the index on `worker`, which is NULL for nearly every site.
    .where(func.coalesce(sites.c.worker, "") == "")
    .group_by(queues.c.politeness_domain, queues.c.locale),
)


class LocalizedUrl(NamedTuple):
    """Identifies a row of `urls`."""

    url: str
    locale: str


class _TallyKey(NamedTuple):
    locale: str
    kind: str
    name: str
    reason: str


class UrlStateStore:
    """All methods that write must be called within `transaction`."""

    def __init__(self, database: Database) -> None:
        self.database = database
        # The sites that this worker has leased. They have no offers, so none need to be rebuilt.
        self.leased_domains: Collection[str] = ()
        self._pending_deltas: Counter[Queue] = Counter()
        self._tally_deltas: Counter[_TallyKey] = Counter()
        self._stale_offer_domains: set[str] = set()
        self._insert_sites = database.build_insert(sites).on_conflict_do_nothing()
        self._increment_pending = _build_upsert(database, queues, "pending", is_increment=True)
        self._increment_tallies = _build_upsert(database, tallies, "amount", is_increment=True)
        self._increment_counts = _build_upsert(database, counts, "amount", is_increment=True)
        self._set_scores = _build_upsert(database, queues, "score", is_increment=False)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.database.transaction():
            try:
                yield
                self._write_derived_rows()
            finally:
                self._pending_deltas.clear()
                self._tally_deltas.clear()
                self._stale_offer_domains.clear()

    def find_rows(self, localized_urls: Iterable[LocalizedUrl | FrontierEntry]) -> Iterator[Any]:
        """Yield the rows of those `localized_urls` that the frontier has."""
        for domain, keys in _batch_keys_by_domain(localized_urls):
            yield from self.database.fetch_rows(SELECT_URLS_BY_KEYS, {"domain": domain, "keys": keys})

    def iterate_site_rows(self, domain: str, *conditions: Any) -> Iterator[list[Any]]:
        """Yield a site's rows in pages. They are ordered by key, which is effectively random."""
        query = select(urls).where(urls.c.politeness_domain == domain, *conditions)
        query = query.order_by(urls.c.key).limit(_ROWS_PER_PAGE)
        rows = self.database.fetch_rows(query)
        while rows:
            yield rows
            is_last_page = len(rows) < _ROWS_PER_PAGE
            rows = [] if is_last_page else self.database.fetch_rows(query.where(urls.c.key > rows[-1].key))

    def insert_entries(self, entries: Mapping[int, FrontierEntry]) -> None:
        """Queue the `entries`, given by key, that the frontier does not have yet."""
        serial = time.time_ns()
        for batch in batched(entries.items(), _INSERT_BATCH_SIZE, strict=False):
            queues_by_key = {key: entry.queue for key, entry in batch}
            queue_keys = {queue: queue.key for queue in set(queues_by_key.values())}
            rows = []
            for key, entry in batch:
                queue = queues_by_key[key]
                serial += 1
                row = serialize_entry(entry)
                row.update(
                    politeness_domain=queue.politeness_domain,
                    key=key,
                    queue=queue_keys[queue],
                    serial=serial,
                    state="pending",
                )
                rows.append(row)
            for key in self.database.insert_new_rows(urls.c.key, rows):
                entry = entries[key]
                self._count_urls(queues_by_key[key], entry.purpose, "pending", None, 1)
                if entry.url == entry.seed and not entry.refresh_target:
                    self.increment_total(entry.locale, "seeds", 1)

    def save_results(self, results: Mapping[int, UrlResult]) -> None:
        """Move pending URLs, given by key, to the state in which their visits ended."""
        now = time.time()
        rows = []
        for key, result in results.items():
            entry = result.entry
            queue = entry.queue
            reason = sanitize_text(result.reason)
            self._count_urls(queue, entry.purpose, "pending", None, -1)
            self._count_urls(queue, entry.purpose, result.state, reason, 1)
            rows.append(
                {
                    "domain": queue.politeness_domain,
                    "url_key": key,
                    "state": result.state,
                    "reason": reason,
                    "detail": sanitize_text(result.detail),
                    "due": result.due_time and result.due_time + self.database.clock_offset,
                    "ended_at": now,
                    "attempts": entry.attempts,
                    "priority": entry.priority,
                    "content_hash": result.content_hash,
                }
            )
        self.database.execute(UPDATE_URL, rows)

    def save_content_hashes(self, hashes: Mapping[LocalizedUrl, int]) -> None:
        """Record that a refresh has stored a new version of each URL."""
        rows = [
            {"domain": get_politeness_domain(url), "url_key": hash_url(url, locale), "content_hash": content_hash}
            for (url, locale), content_hash in hashes.items()
        ]
        self.database.execute(UPDATE_URL, rows)
        self.increment_total("", "changed_pages", len(rows))

    def set_state_where(
        self, conditions: Collection[Any], state: UrlState, reason: str | None = None, **column_values: Any
    ) -> None:
        """Change the state of all URLs that meet `conditions`, and set their other `column_values`."""
        group = (urls.c.politeness_domain, urls.c.locale, urls.c.section, urls.c.purpose, urls.c.state, urls.c.reason)
        query = select(*group, func.count().label("url_count")).where(*conditions).group_by(*group)
        rows = self.database.fetch_rows(query)
        for row in rows:
            queue = parse_queue(row)
            self._count_urls(queue, row.purpose, row.state, row.reason, -row.url_count)
            self._count_urls(queue, row.purpose, state, reason, row.url_count)
        if rows:
            values = {"state": state, "reason": reason, "detail": None, "due": None, **column_values}
            self.database.execute(update(urls).where(*conditions).values(values))

    def set_state(
        self, localized_urls: Iterable[LocalizedUrl], state: UrlState, *conditions: Any, **column_values: Any
    ) -> None:
        """Change the state of those `localized_urls` that meet `conditions`."""
        for domain, keys in _batch_keys_by_domain(localized_urls):
            key_conditions = (urls.c.politeness_domain == domain, urls.c.key.in_(keys))
            self.set_state_where((*key_conditions, *conditions), state, **column_values)

    def replace_entry(self, old: FrontierEntry, new: FrontierEntry, state: UrlState, reason: str | None) -> None:
        """Give an unfinished URL, which is in `state` for `reason`, another queue or purpose."""
        queue = new.queue
        self._count_urls(old.queue, old.purpose, state, reason, -1)
        self._count_urls(queue, new.purpose, state, reason, 1)
        self.increment_total(new.locale, "seeds", (new.url == new.seed) - (old.url == old.seed))
        row = {"domain": queue.politeness_domain, "url_key": new.key, "queue": queue.key, **serialize_entry(new)}
        self.database.execute(UPDATE_URL, row)

    def set_scores(self, scores: Mapping[Queue, float]) -> None:
        rows = [{**_serialize_queue(queue), "score": score, "pending": 0} for queue, score in scores.items()]
        self.database.execute(self._set_scores, rows)
        self.invalidate_offers(queue.politeness_domain for queue in scores)

    def increment_counters(self, amounts: Mapping[tuple[Queue, str], int]) -> None:
        """Add to the prioritizer's counters, given by queue and name."""
        rows = []
        for (queue, name), amount in amounts.items():
            rows.append({**_serialize_queue(queue), "name": name, "amount": amount})
            self._tally_deltas[_TallyKey(queue.locale, COUNTER_KIND, name, PRIORITIZER_COUNTER)] += amount
        self.database.execute(self._increment_counts, rows)

    def increment_total(self, locale: str, name: str, amount: int) -> None:
        """Add to one of the frontier's own counters. An empty `locale` stands for the whole crawl."""
        self._tally_deltas[_TallyKey(locale, COUNTER_KIND, name, "")] += amount

    def invalidate_offers(self, domains: Iterable[str]) -> None:
        """Have the offers of these sites rebuilt at the end of the transaction."""
        self._stale_offer_domains.update(domains)

    def _count_urls(self, queue: Queue, purpose: str, state: UrlState, reason: str | None, amount: int) -> None:
        kind = REFRESH_KIND if queue.is_refresh else purpose
        self._tally_deltas[_TallyKey(queue.locale, kind, state, reason or "")] += amount
        self._pending_deltas[queue] += amount if state == "pending" else 0

    def _write_derived_rows(self) -> None:
        queue_rows = [
            {
                **_serialize_queue(queue),
                "score": REFRESH_SCORE if queue.is_refresh else _DEFAULT_QUEUE_SCORE,
                "pending": delta,
            }
            for queue, delta in self._pending_deltas.items()
        ]
        self.database.execute(self._increment_pending, queue_rows)
        tally_rows = [{**key._asdict(), "amount": delta} for key, delta in self._tally_deltas.items() if delta]
        self.database.execute(self._increment_tallies, tally_rows)
        changed_domains = {queue.politeness_domain for queue in self._pending_deltas}
        site_rows = [
            {"politeness_domain": domain, "next_at": 0, "delay": 0}
            for domain in changed_domains
            if domain not in self.leased_domains
        ]
        self.database.execute(self._insert_sites, site_rows)
        stale_domains = [
            domain for domain in self._stale_offer_domains | changed_domains if domain not in self.leased_domains
        ]
        for domains in batched(stale_domains, SQL_BATCH_SIZE, strict=False):
            self.database.execute(_DELETE_OFFERS, {"domains": domains})
            self.database.execute(_INSERT_OFFERS, {"domains": domains})


def parse_queue(row: Any) -> Queue:
    return Queue(politeness_domain=row.politeness_domain, locale=row.locale, section=parse_section(row.section))


def sanitize_text(text: str | None) -> str | None:
    """Truncate text that comes from a site, and remove the characters that a database rejects."""
    return text[:_MAX_TEXT_LENGTH].replace("\0", "").encode(errors="replace").decode() if text else None


def _serialize_queue(queue: Queue) -> dict[str, Any]:
    return {
        "politeness_domain": queue.politeness_domain,
        "id": queue.key,
        "locale": queue.locale,
        "section": serialize_section(queue.section),
    }


def _batch_keys_by_domain(
    localized_urls: Iterable[LocalizedUrl | FrontierEntry],
) -> Iterator[tuple[str, tuple[int, ...]]]:
    keys_by_domain: defaultdict[str, set[int]] = defaultdict(set)
    for item in localized_urls:
        keys_by_domain[get_politeness_domain(item.url)].add(hash_url(item.url, item.locale))
    for domain, keys in keys_by_domain.items():
        for batch in batched(keys, SQL_BATCH_SIZE, strict=False):
            yield domain, batch


def _build_upsert(database: Database, table: Table, column_name: str, *, is_increment: bool) -> Any:
    """Return an INSERT that, for an existing row, sets or increments only the column `column_name`."""
    statement = database.build_insert(table)
    value = statement.excluded[column_name]
    if is_increment:
        value = table.c[column_name] + value
    return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_={column_name: value})
