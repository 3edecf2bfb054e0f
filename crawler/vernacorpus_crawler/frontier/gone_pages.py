"""The stored pages that a refresh found deleted, moved or behind a login, and the counts of the last refresh.

The frontier records every such page. Curation, which knows the page types, decides whether it leaves the corpus.
"""

import math
import time
from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from vernacorpus_core.text.urls import get_politeness_domain
from vernacorpus_core.workspace.crawl_status import GonePage, RefreshStatus
from vernacorpus_crawler.frontier.counters import FrontierTotals
from vernacorpus_crawler.frontier.entry import hash_url
from vernacorpus_crawler.frontier.schema import IS_GONE, urls
from vernacorpus_crawler.frontier.url_state_store import UPDATE_URL, LocalizedUrl, UrlStateStore, sanitize_text
from vernacorpus_crawler.frontier.withdrawals import format_timestamp

# A page keeps the time of the refresh that first missed it, since curation judges each refresh's losses together.
_MARK_GONE = UPDATE_URL.values(gone_since=func.coalesce(urls.c.gone_since, bindparam("refresh_time")))


class GoneCause(NamedTuple):
    # http_404, http_410, login or moved.
    reason: str
    moved_to: str | None = None


def start_refresh(store: UrlStateStore) -> None:
    """Record the start of a refresh, and reset its counts. Call it within a transaction."""
    totals = FrontierTotals.load(store.database)
    # WARC dates have whole seconds. Starting on the next one separates this refresh's records from all earlier ones.
    started_at = math.floor(time.time()) + 1
    time.sleep(max(0, started_at - time.time()))
    store.increment_total("", "refresh_started_at", started_at - totals.refresh_started_at)
    store.increment_total("", "pages_before_refresh", totals.stored_pages.total() - totals.pages_before_refresh)
    store.increment_total("", "changed_pages", -totals.changed_pages)


def save_gone_causes(store: UrlStateStore, causes: Mapping[LocalizedUrl, GoneCause | None], refresh_time: int) -> None:
    """Mark each URL that has a cause as gone, and unmark each that has None. Call it within a transaction."""
    for (url, locale), cause in causes.items():
        row = {
            "domain": get_politeness_domain(url),
            "url_key": hash_url(url, locale),
            "gone_reason": cause.reason if cause else None,
            "moved_to": sanitize_text(cause.moved_to) if cause else None,
        }
        if cause:
            store.database.execute(_MARK_GONE, row | {"refresh_time": refresh_time})
        else:
            store.database.execute(UPDATE_URL, row | {"gone_since": None})
        store.increment_total("", "withdrawals", 1)


def list_gone_pages(store: UrlStateStore) -> list[GonePage]:
    columns = (urls.c.url, urls.c.locale, urls.c.gone_reason, urls.c.moved_to, urls.c.gone_since)
    pages = [
        GonePage(url=url, locale=locale, reason=reason, moved_to=moved_to, since=format_timestamp(since))
        for url, locale, reason, moved_to, since in store.database.fetch_rows(select(*columns).where(IS_GONE))
    ]
    return sorted(pages, key=lambda page: (page.url, page.locale))


def build_refresh_status(totals: FrontierTotals, gone_pages: list[GonePage]) -> RefreshStatus | None:
    # A refresh that an earlier release started has no start time.
    if not (totals.refresh_started_at or totals.changed_pages or gone_pages):
        return None
    started_at = format_timestamp(totals.refresh_started_at)
    return RefreshStatus(
        started_at=started_at,
        new=max(0, totals.stored_pages.total() - totals.pages_before_refresh),
        changed=totals.changed_pages,
        gone=sum(page.since == started_at for page in gone_pages),
    )
