"""Withdrawals: the opt-outs that a refresh found after content had been stored."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import chain
from typing import Any

from sqlalchemy import bindparam, select

from vernacorpus_core.text.urls import get_politeness_domain
from vernacorpus_core.workspace.crawl_status import OptOut, iterate_url_prefixes
from vernacorpus_core.workspace.reasons import ReasonCategory, get_reason
from vernacorpus_crawler.frontier.entry import SkipRequest, hash_url
from vernacorpus_crawler.frontier.schema import IS_WITHDRAWN, urls
from vernacorpus_crawler.frontier.url_state_store import UPDATE_URL, LocalizedUrl, UrlStateStore, sanitize_text

# A site with more withdrawn URLs than this has them listed by directory where possible.
_MAX_INDIVIDUALLY_LISTED_URLS = 100
# An unchanged withdrawal keeps its time, so that a second refresh invalidates no curation stage.
_UPDATE_CHANGED_WITHDRAWAL = UPDATE_URL.where(urls.c.withdrawal_reason.is_distinct_from(bindparam("new_reason")))


def withdraws_text(reason: str | None) -> bool:
    """Return whether a withdrawal for `reason` covers the page's text, and not only its images."""
    return reason is not None and get_reason(reason).category is not ReasonCategory.IMAGE_OPT_OUT


def was_stored(row: Any) -> bool:
    return row.state in ("stored", "purged")


def is_content_redirect(row: Any) -> bool:
    """Return whether stored content may have been reached through a redirect from this row's URL."""
    return row.reason == "redirect" and row.purpose not in ("sitemap", "hub") and not row.refresh_target_locale


def format_timestamp(unix_time: float) -> str:
    return f"{datetime.fromtimestamp(unix_time, UTC):%Y-%m-%dT%H:%M:%SZ}"


def save_withdrawals(store: UrlStateStore, verdicts: Mapping[LocalizedUrl, SkipRequest | None]) -> None:
    """Withdraw each URL that has an opt-out, and restore each that has None. Call it within a transaction."""
    for (url, locale), opt_out in verdicts.items():
        reason = opt_out.reason if opt_out else None
        row = {
            "domain": get_politeness_domain(url),
            "url_key": hash_url(url, locale),
            "new_reason": reason,
            "withdrawal_reason": reason,
            "withdrawal_source": sanitize_text(opt_out.detail) if opt_out else None,
            "withdrawn_at": time.time() if opt_out else None,
        }
        store.increment_total("", "withdrawals", store.database.execute(_UPDATE_CHANGED_WITHDRAWAL, row))


def list_withdrawn(store: UrlStateStore) -> list[OptOut]:
    """Return the withdrawals of all locales, sorted by URL."""
    rows = store.database.fetch_rows(select(urls.c.politeness_domain).where(IS_WITHDRAWN).distinct())
    opt_outs = [opt_out for (domain,) in rows for opt_out in _list_site_withdrawals(store, domain)]
    return sorted(opt_outs, key=lambda opt_out: opt_out.url)


def _list_site_withdrawals(store: UrlStateStore, domain: str) -> list[OptOut]:
    """For a site with many withdrawals, list a directory in place of its URLs if none of them is still usable."""
    withdrawn_keys = select(urls.c.key).where(IS_WITHDRAWN, urls.c.politeness_domain == domain)
    sample = store.database.fetch_rows(withdrawn_keys.limit(_MAX_INDIVIDUALLY_LISTED_URLS + 1))
    uses_prefixes = len(sample) > _MAX_INDIVIDUALLY_LISTED_URLS
    prefixes_with_text: set[str] = set()
    prefixes_with_images: set[str] = set()
    if uses_prefixes:
        for row in chain.from_iterable(store.iterate_site_rows(domain, urls.c.state != "pending")):
            if (was_stored(row) or is_content_redirect(row)) and not withdraws_text(row.withdrawal_reason):
                prefixes = list(iterate_url_prefixes(row.url))
                prefixes_with_text.update(prefixes)
                if not row.withdrawal_reason:
                    prefixes_with_images.update(prefixes)
    opt_outs: dict[tuple[str, bool, bool], OptOut] = {}
    for row in chain.from_iterable(store.iterate_site_rows(domain, IS_WITHDRAWN)):
        is_images_only = not withdraws_text(row.withdrawal_reason)
        usable_prefixes = prefixes_with_images if is_images_only else prefixes_with_text
        unusable_prefixes = (prefix for prefix in iterate_url_prefixes(row.url) if prefix not in usable_prefixes)
        prefix = next(unusable_prefixes, None) if uses_prefixes else None
        if (key := (prefix or row.url, bool(prefix), is_images_only)) not in opt_outs:
            opt_outs[key] = OptOut(
                url=prefix or row.url,
                signal=row.withdrawal_reason.split(":", 1)[-1],
                source=row.withdrawal_source or row.url,
                time=format_timestamp(row.withdrawn_at),
                is_prefix=bool(prefix),
                pictures_only=is_images_only,
            )
    return list(opt_outs.values())
