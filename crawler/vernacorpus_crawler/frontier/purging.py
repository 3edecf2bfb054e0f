"""The frontier's part of `purge`: locking out crawls, marking purged URLs, and requeueing them when that is allowed."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import batched
from typing import Any

from sqlalchemy import select

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.workspace.crawl_status import FRONTIER_MARKER_FILE, OptOut
from vernacorpus_core.workspace.removal import RemovalPolicy
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_crawler.frontier.database import Database
from vernacorpus_crawler.frontier.entry import FrontierEntry, Queue
from vernacorpus_crawler.frontier.schema import IS_PURGED, urls
from vernacorpus_crawler.frontier.url_state_store import SQL_BATCH_SIZE, LocalizedUrl, UrlStateStore, parse_queue
from vernacorpus_crawler.frontier.withdrawals import list_withdrawn
from vernacorpus_crawler.recovery import recover_warc_files


class PurgeSession:
    """Exclusive access to the frontier. If the workspace has none, every method does nothing."""

    def __init__(self, database: Database | None, delay: float) -> None:
        self._store = UrlStateStore(database) if database else None
        self._delay = delay

    def list_withdrawn(self) -> list[OptOut]:
        return list_withdrawn(self._store) if self._store else []

    def get_parent_urls(self, url: str, locale: str) -> list[str]:
        """For an image or a frame, return the URLs through which the page that embeds it was reached."""
        row = self._find_row(url, locale)
        if not row or row.purpose not in ("image", "frame"):
            return []
        parent_row = self._find_row(row.parent, locale) if row.parent else None
        parent_redirects = parent_row.redirects.split() if parent_row else []
        return [parent_url for parent_url in (row.parent, *parent_redirects, row.purged_via) if parent_url]

    def recover_warc_files(self) -> None:
        """Publish the WARC files that killed workers left open, and rewrite the status file."""
        if self._store:
            recover_warc_files(self._store.database, self._delay, is_exclusive=True)

    def mark_purged(self, records: Iterable[tuple[str, str, str]]) -> None:
        """Mark each (URL, locale, removed URL) as purged. Call it before the records are deleted. It is idempotent."""
        if not (store := self._store):
            return
        for batch in batched(records, SQL_BATCH_SIZE, strict=False):
            urls_by_cause: defaultdict[str, list[LocalizedUrl]] = defaultdict(list)
            for url, locale, removed_url in batch:
                urls_by_cause[removed_url].append(LocalizedUrl(url, locale))
            with store.transaction():
                rows = store.find_rows(LocalizedUrl(url, locale) for url, locale, _ in batch)
                store.increment_counters(_compute_counter_deltas(row for row in rows if row.state == "stored"))
                for removed_url, localized_urls in urls_by_cause.items():
                    store.set_state(localized_urls, "purged", urls.c.state == "stored", purged_via=removed_url)
        store.database.sync_to_disk()

    def _find_row(self, url: str, locale: str) -> Any:
        return next(self._store.find_rows([LocalizedUrl(url, locale)]), None) if self._store else None


@contextmanager
def open_for_purge(plan: Plan, workspace: Workspace, frontier: str | None = None) -> Iterator[PurgeSession]:
    """Raise `UserError` if a crawl is running on any machine. No crawl can start until the block ends."""
    database = Database.open_existing(workspace, plan.name, frontier)
    if not database:
        if workspace.fs.exists(workspace.path(FRONTIER_MARKER_FILE)):
            raise UserError(
                f"The frontier of {workspace.root} is not in {workspace.local}. "
                "Run `purge` on the machine and in the directory where the crawl ran."
            )
        yield PurgeSession(None, plan.crawl.delay)
        return
    with closing(database):
        if not database.acquire_crawl_lock(exclusive=True):
            raise UserError(f"A crawl or another purge is running in {workspace.root}. Stop it, or wait for it to end.")
        yield PurgeSession(database, plan.crawl.delay)


def requeue_purged_urls(
    store: UrlStateStore, exclude: tuple[str, ...], requested_entries: Collection[FrontierEntry] = ()
) -> int:
    """Make the purged URLs pending whose exclusion or opt-out has been lifted, and return their number.

    `requested_entries` are the images and frames that curation lacks. One that was purged only because of the page
    that embedded it is requeued if a page that is not removed requests it.
    """
    domains = store.database.fetch_rows(select(urls.c.politeness_domain).where(IS_PURGED).distinct())
    if not domains:
        return 0
    policy = RemovalPolicy(exclude=exclude, withdrawn=list_withdrawn(store))
    requesting_pages: defaultdict[int, list[str]] = defaultdict(list)
    for entry in requested_entries:
        if entry.parent:
            requesting_pages[entry.key].append(entry.parent)
    requeued_count = 0
    for (domain,) in domains:
        for rows in store.iterate_site_rows(domain, IS_PURGED):
            urls_by_parent: defaultdict[str | None, list[LocalizedUrl]] = defaultdict(list)
            for row in rows:
                new_parents = [page for page in requesting_pages.get(row.key, ()) if page != row.parent]
                for parent, cause in [(row.parent, row.purged_via), *((page, page) for page in new_parents)]:
                    source_urls = [row.url, *row.redirects.split(), cause]
                    if not policy.find_removal(source_urls, is_image=row.purpose == "image"):
                        urls_by_parent[parent].append(LocalizedUrl(row.url, row.locale))
                        requeued_count += 1
                        break
            for parent, localized_urls in urls_by_parent.items():
                with store.transaction():
                    store.set_state(localized_urls, "pending", IS_PURGED, parent=parent, purged_via=None, attempts=0)
    return requeued_count


def _compute_counter_deltas(purged_rows: Iterable[Any]) -> Counter[tuple[Queue, str]]:
    """Return the changes that take the purged records out of the prioritizer's counts, and so out of `max_pages`."""
    deltas: Counter[tuple[Queue, str]] = Counter()
    for row in purged_rows:
        deltas[parse_queue(row), "pictures" if row.purpose == "image" else "stored"] -= 1
    return deltas
