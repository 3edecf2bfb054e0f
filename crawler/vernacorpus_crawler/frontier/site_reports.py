"""Reads the requests and bytes of each locale's largest sites by URL pattern, for the status file."""

import json

from sqlalchemy import func, select

from vernacorpus_core.workspace.crawl_status import PatternTraffic, SiteTraffic
from vernacorpus_crawler.frontier.database import Database
from vernacorpus_crawler.frontier.entry import UNFINISHED_STATES
from vernacorpus_crawler.frontier.schema import counts, sites, urls

# The key in a site's state whose value maps each locale tag and URL pattern to that pattern's statistics.
PATTERNS_STATE_KEY = "patterns"

_MIN_RESPONSE_COUNT = 30
_MAX_SITES_PER_LOCALE = 10


def list_largest_sites(database: Database, locale: str) -> dict[str, SiteTraffic]:
    """Return the sites with the most responses, by politeness domain."""
    response_count = func.sum(counts.c.amount)
    query = (
        select(counts.c.politeness_domain)
        .filter_by(locale=locale, name="pages")
        .group_by(counts.c.politeness_domain)
        .having(response_count >= _MIN_RESPONSE_COUNT)
        .order_by(response_count.desc(), counts.c.politeness_domain)
        .limit(_MAX_SITES_PER_LOCALE)
    )
    return {domain: _read_site_traffic(database, domain, locale) for (domain,) in database.fetch_rows(query)}


def _read_site_traffic(database: Database, domain: str, locale: str) -> SiteTraffic:
    state_rows = database.fetch_rows(select(sites.c.site_state).filter_by(politeness_domain=domain))
    site_state = json.loads(state_rows[0].site_state or "{}") if state_rows else {}
    stats_by_pattern = site_state.get(PATTERNS_STATE_KEY, {}).get(locale, {})
    unfinished_urls = (
        select(urls.c.key).filter_by(politeness_domain=domain, locale=locale).where(urls.c.state.in_(UNFINISHED_STATES))
    )
    return SiteTraffic(
        is_exhausted=not database.fetch_rows(unfinished_urls.limit(1)),
        patterns={
            pattern: PatternTraffic(requests=stats["requests"], bytes=stats["bytes"], skipped=stats["skipped"])
            for pattern, stats in stats_by_pattern.items()
            if stats["requests"]
        },
    )
