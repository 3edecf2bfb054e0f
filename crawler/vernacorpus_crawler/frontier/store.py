"""A running worker's view of the frontier. Changes are buffered in memory, and a thread writes them."""

import asyncio
import concurrent.futures
import json
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import batched
from typing import Any, NamedTuple

from sqlalchemy import bindparam, select

from vernacorpus_core.text.urls import get_politeness_domain
from vernacorpus_crawler.frontier.counters import FrontierTotals, PageAllowance
from vernacorpus_crawler.frontier.database import Database
from vernacorpus_crawler.frontier.entry import (
    REFRESH_SCORE,
    UNFINISHED_STATES,
    FrontierEntry,
    Queue,
    SkipRequest,
    UrlResult,
    hash_url,
)
from vernacorpus_crawler.frontier.gone_pages import GoneCause, save_gone_causes
from vernacorpus_crawler.frontier.leases import Lease, LeaseManager, LeaseSnapshot
from vernacorpus_crawler.frontier.schema import (
    HAS_PENDING_URLS,
    IS_DEFERRED,
    IS_PENDING,
    counts,
    parse_entry,
    queues,
    sites,
    unpublished,
    urls,
)
from vernacorpus_crawler.frontier.section import serialize_section
from vernacorpus_crawler.frontier.url_state_store import (
    SELECT_URLS_BY_KEYS,
    SQL_BATCH_SIZE,
    LocalizedUrl,
    UrlStateStore,
    parse_queue,
)
from vernacorpus_crawler.frontier.withdrawals import save_withdrawals
from vernacorpus_crawler.frontier.worker_registry import WorkerRegistry

_MAX_SEEN_KEYS = 500_000
# Beyond this many unsaved entries, `add_entries` blocks and writes them, which bounds memory.
_MAX_UNSAVED_ENTRIES = 100_000
_MAX_COMPARED_QUEUES = 64
_RESERVATION_RETRY_SECONDS = 0.05
# The sqlite3 module releases the GIL for each row, and a busy event loop returns it slowly, so a transaction would
# hold the write lock many times longer. The loop therefore leaves the GIL to the writer thread for up to this long.
_GIL_HANDOVER_SECONDS = 0.02

_SELECT_QUEUES = select(queues).where(HAS_PENDING_URLS)
_SELECT_SITE_QUEUES = (
    _SELECT_QUEUES.where(queues.c.politeness_domain == bindparam("domain"))
    # The concatenation keeps the planner off the index on `locale`, where it would read every site's queues.
    .where((queues.c.locale + "").in_(bindparam("locales", expanding=True)))
    .order_by(queues.c.score.desc())
    .limit(bindparam("limit"))
)
_SELECT_ANY_QUEUE = _SELECT_QUEUES.where(
    queues.c.locale == bindparam("locale"), queues.c.score >= bindparam("min_score")
).limit(1)
_SELECT_NEXT_KEYS = (
    select(urls.c.key)
    .where(IS_PENDING, urls.c.queue == bindparam("queue"))
    .order_by(urls.c.priority.desc(), urls.c.serial)
    .limit(bindparam("limit"))
)


class WarcCheckpoint(NamedTuple):
    """The prefix of an open WARC file that holds the records of all URLs finished so far."""

    file_name: str
    size: int
    # Makes that prefix durable. It blocks.
    sync_file: Callable[[], None]
    # No more records will be written to this file.
    is_final: bool = False


@dataclass(slots=True)
class _Discoveries:
    """Changes that are harmless to repeat after a crash, so they can be written before the WARC file is durable."""

    added: dict[int, FrontierEntry] = field(default_factory=dict)
    promoted: dict[int, FrontierEntry] = field(default_factory=dict)
    scores: dict[Queue, float] = field(default_factory=dict)
    verdicts: dict[LocalizedUrl, SkipRequest | None] = field(default_factory=dict)
    gone_causes: dict[LocalizedUrl, GoneCause | None] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.added or self.promoted or self.scores or self.verdicts or self.gone_causes)


@dataclass(slots=True)
class _Results:
    """Changes that may be committed only after the WARC records of the same visits are durable."""

    by_key: dict[int, UrlResult] = field(default_factory=dict)
    # For each stored URL of which a refresh has written a new version.
    content_hashes: dict[LocalizedUrl, int] = field(default_factory=dict)
    requeued_redirects: list[LocalizedUrl] = field(default_factory=list)
    requeued_skips: list[LocalizedUrl] = field(default_factory=list)
    counters: Counter[tuple[Queue, str]] = field(default_factory=Counter)
    traffic: Counter[str] = field(default_factory=Counter)
    stored_pages: Counter[str] = field(default_factory=Counter)


class Frontier:
    """Use it from one event loop. `min_scores` maps each locale to crawl to the lowest queue score that is crawled."""

    def __init__(self, database: Database, locales: Collection[str], delay: float) -> None:
        self.database = database
        self.store = UrlStateStore(database)
        self.registry = WorkerRegistry(self.store, locales, delay)
        self.totals = FrontierTotals.load(database)
        self.page_allowance = PageAllowance()
        self._leases = LeaseManager(self.store, self.registry.worker_id)
        self._seen_keys: set[int] = set()
        self._discoveries = _Discoveries()
        self._results = _Results()
        self._committing_results = _Results()
        # The keys that are in flight, or finished and not committed. Their rows are pending, so a crash loses none.
        self._taken_keys: dict[Queue, set[int]] = {}
        # The number of queues in `_taken_keys`, by politeness domain.
        self._taken_queue_counts: Counter[str] = Counter()
        self._in_flight_keys: set[int] = set()
        self._time_counted_at = time.monotonic()
        self._next_reservation_at = 0.0
        # Held while the writer thread runs, so that a read neither blocks the loop nor sees a half-applied commit.
        self._lock = asyncio.Lock()
        # Visits queue here for `_lock`, so that a commit waits for one of them and not for every leased site.
        self._visit_lock = asyncio.Lock()
        self._writer = concurrent.futures.ThreadPoolExecutor(max_workers=1, thread_name_prefix="frontier")
        self._write_error: Exception | None = None

    def has_seen(self, url: str, locale: str) -> bool:
        """A cheap test before an entry is built. It can return False for a URL that the database has."""
        return hash_url(url, locale) in self._seen_keys

    def add_entries(self, entries: Iterable[FrontierEntry]) -> None:
        """Queue the `entries` that are new."""
        for entry in entries:
            if (key := entry.key) not in self._seen_keys:
                self._seen_keys.add(key)
                self._discoveries.added[key] = entry
                if len(self._discoveries.added) >= _MAX_UNSAVED_ENTRIES:
                    self._submit_write(self._save_discoveries, self._pop_discoveries()).result()

    def promote_entries(self, entries: Iterable[FrontierEntry]) -> None:
        """Like `add_entries`, but a pending URL takes the entry's purpose, section, priority, scope and hreflang."""
        for entry in entries:
            self.add_entries([entry])
            self._discoveries.promoted[entry.key] = entry

    def requeue_redirect(self, url: str, locale: str) -> None:
        """Make a URL that ended in a redirect pending again with the next commit."""
        self._results.requeued_redirects.append(LocalizedUrl(url, locale))

    def requeue_skipped(self, url: str, locale: str) -> None:
        """Make a skipped URL pending again with the next commit, which may also be the one that saves the skip."""
        self._results.requeued_skips.append(LocalizedUrl(url, locale))

    def set_verdict(self, url: str, locale: str, opt_out: SkipRequest | None) -> None:
        """Withdraw the content that came through `url`, or restore it if `opt_out` is None."""
        self._discoveries.verdicts[LocalizedUrl(url, locale)] = opt_out

    def set_gone_cause(self, url: str, locale: str, cause: GoneCause | None) -> None:
        """Mark a stored page as gone, or as served again if `cause` is None."""
        self._discoveries.gone_causes[LocalizedUrl(url, locale)] = cause

    def set_content_hash(self, url: str, locale: str, content_hash: int) -> None:
        """Record, for the next commit, that a new version of a stored page has been written."""
        self._results.content_hashes[LocalizedUrl(url, locale)] = content_hash

    async def find_row(self, url: str, locale: str) -> Any:
        """Return the committed row of `url`, or None."""
        async with self._visit_lock, self._lock:
            return next(self.store.find_rows([LocalizedUrl(url, locale)]), None)

    def set_scores(self, scores: Mapping[Queue, float]) -> None:
        """Queues are crawled in descending order of score. A queue may be scored before it has URLs."""
        self._discoveries.scores.update(scores)

    def increment_counter(self, queue: Queue, name: str, amount: int) -> None:
        self._results.counters[queue, name] += amount

    def add_traffic(self, bytes_by_locale: Mapping[str, int]) -> None:
        self._results.traffic.update(bytes_by_locale)

    def filter_unfinished(self, entries: Iterable[FrontierEntry]) -> list[FrontierEntry]:
        """Return the `entries` that are unknown or pending."""
        entries_by_key = {entry.key: entry for entry in entries}
        rows = self.store.find_rows(entries_by_key.values())
        finished_keys = {row.key for row in rows if row.state not in UNFINISHED_STATES}
        return [entry for key, entry in entries_by_key.items() if key not in finished_keys]

    def list_queue_scores(self, domains: Collection[str]) -> Iterator[tuple[Queue, float]]:
        """Yield the score of each queue of these sites that has pending URLs, except for refresh queues."""
        for batch in batched(domains, SQL_BATCH_SIZE, strict=False):
            for row in self.database.fetch_rows(_SELECT_QUEUES.where(queues.c.politeness_domain.in_(batch))):
                if not (queue := parse_queue(row)).is_refresh:
                    yield queue, self._discoveries.scores.get(queue, row.score)

    def list_counters(self, domains: Collection[str] | None = None) -> Iterator[tuple[Queue, str, int]]:
        """Yield (queue, name, amount) for the counters of `domains`, or of all sites. Not valid during a commit."""
        queries = [select(counts)]
        unsaved = dict(self._results.counters)
        if domains is not None:
            batches = batched(domains, SQL_BATCH_SIZE, strict=False)
            queries = [select(counts).where(counts.c.politeness_domain.in_(batch)) for batch in batches]
            unsaved = {key: amount for key, amount in unsaved.items() if key[0].politeness_domain in domains}
        for query in queries:
            for row in self.database.fetch_rows(query):
                queue = parse_queue(row)
                yield queue, row.name, row.amount + unsaved.pop((queue, row.name), 0)
        for (queue, name), amount in unsaved.items():
            yield queue, name, amount

    def get_totals(self) -> dict[str, dict[str, int]]:
        """Return the counters of all workers by locale and name, including this worker's uncommitted ones."""
        totals = defaultdict(Counter, {locale: amounts.copy() for locale, amounts in self.totals.counters.items()})
        for results in (self._committing_results, self._results):
            for (queue, name), amount in results.counters.items():
                totals[queue.locale][name] += amount
            for locale, byte_count in results.traffic.items():
                totals[locale]["traffic"] += byte_count
        return {locale: dict(amounts) for locale, amounts in totals.items()}

    def get_stored_page_count(self, locale: str | None = None) -> int:
        """Return the number of pages stored for `locale`, or for all locales."""
        parts = (self.totals.stored_pages, self._committing_results.stored_pages, self._results.stored_pages)
        return sum(pages[locale] if locale else pages.total() for pages in parts)

    def get_crawl_seconds(self) -> float:
        return self.totals.crawl_milliseconds / 1000 + time.monotonic() - self._time_counted_at

    def get_site_state(self, domain: str) -> dict[str, Any]:
        return self._leases.get_site_state(domain)

    async def unpark_urls(self, locales: Collection[str]) -> None:
        """Make the URLs pending that an earlier run has given up."""

        def save_states() -> None:
            with self.store.transaction():
                self.store.set_state_where(
                    [IS_DEFERRED, urls.c.state == "parked", urls.c.locale.in_(locales)], "pending"
                )

        await self.run_in_writer(save_states)

    async def lease_sites(
        self, min_scores: Mapping[str, float], limit: int, avoided_domains: Collection[str] = ()
    ) -> list[Lease]:
        """Lease up to `limit` free sites with the best queues. The locale with the fewest pages chooses first."""
        ordered_scores = {locale: min_scores[locale] for locale in sorted(min_scores, key=self.get_stored_page_count)}
        async with self._lock:
            await self._flush_discoveries()
            domains = self._leases.find_best_offers(ordered_scores, limit, avoided_domains) if limit > 0 else []
            return await self._await_write(self._leases.acquire_leases, domains) if domains else []

    async def compute_lease_limit(self, max_leases: int) -> int:
        async with self._lock:
            return self.registry.compute_lease_limit(max_leases)

    async def has_pending_urls(self, min_scores: Mapping[str, float]) -> bool:
        """Return whether any URL is pending, whichever worker has leased its site, or will be retried soon."""
        async with self._lock:
            await self._flush_discoveries()
            return any(
                self.totals.waiting_refresh_entries[locale]
                or (min_score < REFRESH_SCORE and self.totals.waiting_urls[locale])
                or self.database.fetch_rows(_SELECT_ANY_QUEUE, {"locale": locale, "min_score": min_score})
                for locale, min_score in min_scores.items()
            )

    async def find_best_queues(self, domain: str, min_scores: Mapping[str, float]) -> list[Queue]:
        """Return the site's best queue for each locale, starting with the locale that has the fewest pages."""
        async with self._visit_lock, self._lock:
            await self._flush_discoveries()
            limit = _MAX_COMPARED_QUEUES + len(min_scores) + self._taken_queue_counts[domain]
            parameters = {"domain": domain, "locales": list(min_scores), "limit": limit}
            rows = self.database.fetch_rows(_SELECT_SITE_QUEUES, parameters)
        best_queues: dict[str, Queue] = {}
        for row in rows:
            if row.locale not in best_queues and row.score >= min_scores[row.locale]:
                queue = parse_queue(row)
                if row.pending > len(self._taken_keys.get(queue, ())):
                    best_queues[row.locale] = queue
        return [best_queues[locale] for locale in sorted(best_queues, key=self.get_stored_page_count)]

    async def take_entries(self, queue: Queue, limit: int) -> list[FrontierEntry]:
        """Return the next entries of a leased site. Pass each to `finish_entry` or `return_entry`."""
        async with self._visit_lock, self._lock:
            self._taken_queue_counts[queue.politeness_domain] += queue not in self._taken_keys
            taken_keys = self._taken_keys.setdefault(queue, set())
            rows = self.database.fetch_rows(_SELECT_NEXT_KEYS, {"queue": queue.key, "limit": limit + len(taken_keys)})
            keys = [key for (key,) in rows if key not in taken_keys][:limit]
            taken_keys.update(keys)
            self._in_flight_keys.update(keys)
            rows = self.database.fetch_rows(SELECT_URLS_BY_KEYS, {"domain": queue.politeness_domain, "keys": keys})
        rows_by_key = {row.key: row for row in rows}
        return [parse_entry(rows_by_key[key]) for key in keys]

    def return_entry(self, entry: FrontierEntry) -> None:
        """Put a taken entry back in its queue, unless it has been finished."""
        if (key := entry.key) in self._in_flight_keys:
            self._in_flight_keys.remove(key)
            self._taken_keys[entry.queue].discard(key)

    def finish_entry(self, result: UrlResult) -> None:
        """Record the result of a taken entry for the next commit."""
        entry = result.entry
        key = entry.key
        self._in_flight_keys.remove(key)
        self._results.by_key[key] = result
        # The visit may have changed a part of the site's state that it had read before the last commit.
        self._leases.mark_state_changed(get_politeness_domain(entry.url))
        if result.state == "stored" and entry.purpose == "page":
            self._results.stored_pages[entry.locale] += 1

    async def reserve_page(self, max_pages: int) -> bool:
        """Return whether one more page may be fetched now. If so, `page_allowance.release_page` must follow."""
        allowance = self.page_allowance
        if not allowance.available_count and time.monotonic() >= self._next_reservation_at:
            async with self._visit_lock, self._lock:
                # Another task may have made the reservation while this one waited for the lock.
                if not allowance.available_count and time.monotonic() >= self._next_reservation_at:
                    page_count = await self._await_write(self.registry.reserve_pages, max_pages)
                    allowance.available_count += page_count
                    if not page_count:
                        self._next_reservation_at = time.monotonic() + _RESERVATION_RETRY_SECONDS
        return allowance.acquire_page()

    async def iterate_site_rows(self, domain: str, *conditions: Any) -> AsyncIterator[list[Any]]:
        """Yield a site's rows in pages, each of which reflects the verdicts set so far."""
        pages = self.store.iterate_site_rows(domain, *conditions)
        while True:
            async with self._visit_lock, self._lock:
                await self._flush_discoveries()
                rows = next(pages, None)
            if not rows:
                return
            yield rows
            await asyncio.sleep(0)

    async def commit(self, checkpoint: WarcCheckpoint | None, get_next_request_time: Callable[[str], float]) -> None:
        """Make the WARC file durable up to `checkpoint`, and then commit the results that it covers.

        Visits continue meanwhile, and their results belong to the next commit. Commits must not overlap, and the
        caller must not await anything between creating `checkpoint` and this call.
        """
        results = self._results
        self._committing_results = results
        self._results = _Results()
        lease_snapshots = self._leases.create_snapshots(get_next_request_time)
        released_page_count = self.page_allowance.pop_idle_count()
        if checkpoint:
            await asyncio.to_thread(checkpoint.sync_file)
        async with self._lock:
            now = time.monotonic()
            self.totals = await self._await_write(
                self._save_commit,
                self._pop_discoveries(),
                results,
                checkpoint,
                lease_snapshots,
                released_page_count,
                now - self._time_counted_at,
            )
            self._time_counted_at = now
            self._committing_results = _Results()
            uncommitted_keys = self._in_flight_keys | self._results.by_key.keys()
            self._taken_keys = {
                queue: remaining for queue, keys in self._taken_keys.items() if (remaining := keys & uncommitted_keys)
            }
            self._taken_queue_counts = Counter(queue.politeness_domain for queue in self._taken_keys)

    async def run_in_writer[**P, T](self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a blocking `function` that uses `store` or `database` in the writer thread."""
        async with self._lock:
            return await self._await_write(lambda: function(*args, **kwargs))

    def close(self) -> None:
        self._writer.shutdown()
        self.registry.close()
        self.database.close()

    def _submit_write[T](self, function: Callable[..., T], *args: Any) -> concurrent.futures.Future[T]:
        def run_unless_failed() -> T:
            # A failed write has lost buffered links, so the pages that had them must never be committed as finished.
            if self._write_error:
                raise self._write_error
            try:
                return function(*args)
            except Exception as error:
                self._write_error = error
                raise

        return self._writer.submit(run_unless_failed)

    async def _await_write[T](self, function: Callable[..., T], *args: Any) -> T:
        future = self._submit_write(function, *args)
        if not self.database.is_postgres and concurrent.futures.wait([future], _GIL_HANDOVER_SECONDS).done:
            return future.result()
        # The write must run even if the waiting task is cancelled, since its changes have left the buffer.
        return await asyncio.shield(asyncio.wrap_future(future))

    def _pop_discoveries(self) -> _Discoveries:
        discoveries = self._discoveries
        self._discoveries = _Discoveries()
        if len(self._seen_keys) > _MAX_SEEN_KEYS:
            self._seen_keys.clear()
        return discoveries

    async def _flush_discoveries(self) -> None:
        if self._discoveries:
            await self._await_write(self._save_discoveries, self._pop_discoveries())

    # The methods below run in the writer thread.

    def _save_discoveries(self, discoveries: _Discoveries) -> None:
        with self.store.transaction():
            self._apply_discoveries(discoveries)

    def _save_commit(
        self,
        discoveries: _Discoveries,
        results: _Results,
        checkpoint: WarcCheckpoint | None,
        lease_snapshots: list[LeaseSnapshot],
        released_page_count: int,
        elapsed_seconds: float,
    ) -> FrontierTotals:
        with self.store.transaction():
            self.registry.send_heartbeat(released_page_count)
            self._apply_discoveries(discoveries)
            self.store.save_results(results.by_key)
            self.store.save_content_hashes(results.content_hashes)
            self.store.set_state(results.requeued_redirects, "pending", urls.c.reason == "redirect")
            self.store.set_state(results.requeued_skips, "pending", urls.c.state == "skipped")
            if checkpoint:
                self._save_checkpoint(checkpoint, results)
            self.store.increment_counters(results.counters)
            for locale, byte_count in results.traffic.items():
                self.store.increment_total(locale, "traffic", byte_count)
            if self.registry.is_leader:
                self.store.increment_total("", "milliseconds", round(elapsed_seconds * 1000))
            self._leases.save_snapshots(lease_snapshots)
            self.store.set_state_where([IS_DEFERRED, urls.c.due <= self.database.get_time()], "pending")
        return FrontierTotals.load(self.database)

    def _save_checkpoint(self, checkpoint: WarcCheckpoint, results: _Results) -> None:
        """Record the file's durable size, and what `WarcUploader` must revert if the file is lost."""
        stored_urls = [
            (result.entry.url, result.entry.locale) for result in results.by_key.values() if result.state == "stored"
        ]
        counters = [
            (queue.politeness_domain, queue.locale, serialize_section(queue.section), name, amount)
            for (queue, name), amount in results.counters.items()
        ]
        row = {
            "name": checkpoint.file_name,
            "size": checkpoint.size,
            "worker": self.registry.worker_id,
            "undo": json.dumps([[*stored_urls, *results.content_hashes], counters]),
        }
        # A final checkpoint can repeat the size of the one before it.
        self.database.execute(self.database.build_insert(unpublished).on_conflict_do_nothing(), row)

    def _apply_discoveries(self, discoveries: _Discoveries) -> None:
        self.store.insert_entries(discoveries.added)
        self.store.set_scores(discoveries.scores)
        for row in self.store.find_rows(discoveries.promoted.values()):
            old_entry = parse_entry(row)
            new_entry = _merge_promotion(old_entry, discoveries.promoted[row.key])
            if row.state in UNFINISHED_STATES and new_entry != old_entry and not self._may_be_in_flight(old_entry):
                self.store.replace_entry(old_entry, new_entry, row.state, row.reason)
        save_withdrawals(self.store, discoveries.verdicts)
        save_gone_causes(self.store, discoveries.gone_causes, self.totals.refresh_started_at)

    def _may_be_in_flight(self, entry: FrontierEntry) -> bool:
        queue = entry.queue
        if queue.politeness_domain in self.store.leased_domains:
            return entry.key in self._taken_keys.get(queue, ())
        rows = self.database.fetch_rows(select(sites.c.worker).filter_by(politeness_domain=queue.politeness_domain))
        return bool(rows and rows[0].worker)


def _merge_promotion(old: FrontierEntry, new: FrontierEntry) -> FrontierEntry:
    merged = old._replace(
        purpose=new.purpose, section=new.section, priority=new.priority, scope=new.scope, hreflang=new.hreflang
    )
    if new.url != new.seed:
        return merged
    return merged._replace(
        seed=new.seed, seed_origin=new.seed_origin, seed_genre=new.seed_genre, depth=new.depth, parent=new.parent
    )
