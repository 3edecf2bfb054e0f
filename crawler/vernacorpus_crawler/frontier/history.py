"""What the frontier knows about a URL, for the `explain` and `seeds` commands."""

from collections.abc import Iterable
from contextlib import closing
from typing import Any, NamedTuple

from sqlalchemy import select

from vernacorpus_core.plan.model import Plan
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_crawler.frontier.database import Database
from vernacorpus_crawler.frontier.entry import DROPPED_SCORE, UNFINISHED_STATES
from vernacorpus_crawler.frontier.schema import outcomes, queues, tallies
from vernacorpus_crawler.frontier.url_state_store import LocalizedUrl, UrlStateStore
from vernacorpus_crawler.frontier.withdrawals import format_timestamp, withdraws_text

_MAX_PARENTS = 100


class UrlHistory(NamedTuple):
    locale: str
    # pending, stored, withdrawn (it opted out after it was fetched), read (a sitemap or a hub) or skipped.
    state: str
    # Why the URL was skipped or withdrawn, or is still pending. For an opt-out, `detail` is its source.
    reason: str | None
    detail: str | None
    time: str | None
    purpose: str
    seed: str | None
    seed_origin: str | None
    # The chain of links from the page that linked to the URL back to the seed.
    parents: list[str]
    redirects: list[str]
    # The URL was stored, and `purge` has deleted its record.
    is_purged: bool = False


def read_url_history(plan: Plan, workspace: Workspace, url: str, frontier: str | None = None) -> list[UrlHistory]:
    """Return one history for each locale that has queued `url`, including locales that the plan no longer has."""
    database = Database.open_existing(workspace, plan.name, frontier)
    if not database:
        return []
    with closing(database):
        store = UrlStateStore(database)
        crawled_locales = [locale for (locale,) in database.fetch_rows(select(tallies.c.locale).distinct())]
        locales = dict.fromkeys([*plan.locales, *sorted(crawled_locales)])
        return [
            _build_history(store, row) for locale in locales for row in store.find_rows([LocalizedUrl(url, locale)])
        ]


def read_url_states(plan: Plan, workspace: Workspace, locale: str, urls: Iterable[str]) -> dict[str, str]:
    """For each of `urls` that the frontier has, return why it was skipped or withdrawn, or else its state."""
    database = Database.open_existing(workspace, plan.name)
    if not database:
        return {}
    with closing(database):
        return {
            row.url: "pending" if row.state in UNFINISHED_STATES else row.withdrawal_reason or row.reason or row.state
            for row in UrlStateStore(database).find_rows(LocalizedUrl(url, locale) for url in urls)
        }


def _build_history(store: UrlStateStore, row: Any) -> UrlHistory:
    state = row.state
    reason = row.withdrawal_reason or row.reason
    if withdraws_text(row.withdrawal_reason):
        state = "withdrawn"
    elif state == "purged":
        state = "stored"
    elif state == "pending":
        reason = _find_pending_reason(store.database, row)
    changed_at = row.withdrawn_at or row.ended_at
    return UrlHistory(
        locale=row.locale,
        state="pending" if state in UNFINISHED_STATES else state,
        reason=reason,
        detail=row.withdrawal_source or row.detail,
        time=format_timestamp(changed_at) if changed_at else None,
        purpose=row.purpose,
        seed=row.seed,
        seed_origin=row.seed_origin,
        parents=_list_parents(store, row),
        redirects=row.redirects.split(),
        is_purged=row.state == "purged",
    )


def _find_pending_reason(database: Database, row: Any) -> str | None:
    queue_score = select(queues.c.score).filter_by(politeness_domain=row.politeness_domain, id=row.queue)
    if database.fetch_rows(queue_score)[0].score == DROPPED_SCORE:
        return "barren"
    outcome_rows = database.fetch_rows(select(outcomes.c.stopped).filter_by(locale=row.locale))
    return outcome_rows[0].stopped if outcome_rows else None


def _list_parents(store: UrlStateStore, row: Any) -> list[str]:
    parents: list[str] = []
    while row and row.parent and row.parent not in parents and len(parents) < _MAX_PARENTS:
        parents.append(row.parent)
        row = next(store.find_rows([LocalizedUrl(row.parent, row.locale)]), None)
    return parents
