"""Reads curation's list of the images and frames that its pages still lack."""

from collections.abc import Collection, Iterator
from typing import Any

from vernacorpus_core.workspace.needs import MISSING_RESOURCES_DIRECTORY
from vernacorpus_core.workspace.reasons import ReasonCategory, get_reason
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_crawler.discovery.enqueuer import MAX_REDIRECTS
from vernacorpus_crawler.discovery.scope import get_directory_url
from vernacorpus_crawler.frontier.entry import UNFINISHED_STATES, FrontierEntry
from vernacorpus_crawler.frontier.url_state_store import LocalizedUrl, UrlStateStore

_BATCH_SIZE = 10_000
# These concern the image itself, whichever file holds it.
_FINAL_CATEGORIES = (ReasonCategory.OPT_OUT, ReasonCategory.IMAGE_OPT_OUT, ReasonCategory.EXCLUDED)


def read_missing_resources(
    workspace: Workspace, tags: Collection[str], store: UrlStateStore
) -> Iterator[list[FrontierEntry]]:
    """Yield batches of entries for the locales in `tags`. An entry's parent is the page that lacks the resource.

    If `store` shows that an image's largest rendition cannot be fetched, the entry is for the next one.
    """
    for file_name in sorted(workspace.list_file_sizes(MISSING_RESOURCES_DIRECTORY)):
        if not file_name.endswith(".parquet"):
            continue
        import pyarrow.parquet as pq

        with workspace.open(file_name) as file:
            for batch in pq.ParquetFile(file).iter_batches(_BATCH_SIZE):
                rows = [
                    row
                    for row in batch.to_pylist()
                    if row["locale"] in tags and row["url"].startswith(("http://", "https://"))
                ]
                _replace_failed_urls(rows, store)
                yield [
                    FrontierEntry(
                        url=row["url"],
                        locale=row["locale"],
                        purpose=row["purpose"],
                        scope=get_directory_url(row["page"] or row["url"]),
                        depth=1,
                        parent=row["page"],
                    )
                    for row in rows
                ]


def _replace_failed_urls(rows: list[dict[str, Any]], store: UrlStateStore) -> None:
    """Set the `url` of each row to the first of its `fallback_urls` that is needed. Older files lack that column."""
    while rows := [row for row in rows if row.get("fallback_urls")]:
        states = store.find_rows({LocalizedUrl(row["url"], row["locale"]) for row in rows})
        failed_urls = {(state.url, state.locale) for state in list(states) if _has_failed(state, store)}
        rows = [row for row in rows if (row["url"], row["locale"]) in failed_urls]
        for row in rows:
            row["url"] = row["fallback_urls"].pop(0)


def _has_failed(state: Any, store: UrlStateStore) -> bool:
    """Return whether the URL of the frontier's row `state` has given no file, for a cause other than an opt-out."""
    for _ in range(MAX_REDIRECTS):
        if state.reason != "redirect":
            break
        if not (state := next(store.find_rows([LocalizedUrl(state.detail, state.locale)]), None)):
            return False
    if state.state in UNFINISHED_STATES:
        return bool(state.state == "parked" or state.attempts)
    # A robots.txt rule is about a path, and the fallback's path is checked in its turn.
    is_final = state.reason != "robots" and get_reason(state.reason or "").category in _FINAL_CATEGORIES
    return state.state == "skipped" and not is_final
