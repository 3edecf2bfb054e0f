"""The frontier's tables, which are the same on SQLite and PostgreSQL. Any change needs a step in migrations.py."""

from typing import Any

from sqlalchemy import BigInteger, Column, Double, Index, MetaData, Table, Text, TextClause, text

from vernacorpus_crawler.frontier.entry import FrontierEntry, RefreshTarget
from vernacorpus_crawler.frontier.section import parse_section, serialize_section

# A query must repeat the condition of a partial index literally, or the index is not used.
IS_PENDING = text("state = 'pending'")
IS_DEFERRED = text("due IS NOT NULL")
IS_WITHDRAWN = text("withdrawal_reason IS NOT NULL")
IS_GONE = text("gone_reason IS NOT NULL")
IS_PURGED = text("state = 'purged'")
HAS_PENDING_URLS = text("pending > 0")
IS_PAUSED = text("paused_until IS NOT NULL")

# Values of `tallies.kind` other than a URL's purpose.
COUNTER_KIND = "#"
REFRESH_KIND = "refresh"

metadata = MetaData()


def _create_key_column(name: str, column_type: Any = Text) -> Column[Any]:
    return Column(name, column_type, primary_key=True, autoincrement=False)


def _create_partial_index(name: str, condition: TextClause, *columns: Any) -> None:
    Index(name, *columns, sqlite_where=condition, postgresql_where=condition)


about = Table("about", metadata, Column("format", BigInteger), Column("id", Text))

urls = Table(
    "urls",
    metadata,
    # The domain comes first in the key, so a site's URLs share index pages however large the table is.
    _create_key_column("politeness_domain"),
    _create_key_column("key", BigInteger),
    Column("queue", BigInteger),
    # Orders URLs of equal priority by the time of their discovery.
    Column("serial", BigInteger),
    Column("url", Text),
    Column("locale", Text),
    Column("purpose", Text),
    Column("section", Text),
    Column("priority", Double),
    Column("scope", Text),
    Column("depth", BigInteger),
    Column("parent", Text),
    Column("seed", Text),
    Column("seed_origin", Text),
    Column("seed_genre", Text),
    Column("hreflang", Text),
    # Space-separated, since a normalised URL has no spaces.
    Column("redirects", Text),
    Column("attempts", BigInteger),
    Column("refresh_target_locale", Text),
    Column("refresh_target_url", Text),
    Column("state", Text),
    Column("due", Double),
    # Why the URL was skipped or deferred.
    Column("reason", Text),
    Column("detail", Text),
    Column("ended_at", Double),
    # The opt-out that a refresh found after content had been stored from, or through, this URL.
    Column("withdrawal_reason", Text),
    Column("withdrawal_source", Text),
    Column("withdrawn_at", Double),
    # The excluded or withdrawn URL because of which this URL's record was purged.
    Column("purged_via", Text),
    # The hash of the body that was stored last.
    Column("content_hash", BigInteger),
    # Why a refresh no longer got the stored page, where it has moved, and the Unix time at which that refresh started.
    Column("gone_reason", Text),
    Column("moved_to", Text),
    Column("gone_since", BigInteger),
)
_create_partial_index("urls_pending", IS_PENDING, urls.c.queue, urls.c.priority.desc(), urls.c.serial)
_create_partial_index("urls_deferred", IS_DEFERRED, urls.c.due)
_create_partial_index("urls_withdrawn", IS_WITHDRAWN, urls.c.politeness_domain)
_create_partial_index("urls_gone", IS_GONE, urls.c.politeness_domain)
_create_partial_index("urls_purged", IS_PURGED, urls.c.politeness_domain)

queues = Table(
    "queues",
    metadata,
    _create_key_column("politeness_domain"),
    _create_key_column("id", BigInteger),
    Column("locale", Text),
    Column("section", Text),
    Column("score", Double),
    Column("pending", BigInteger),
)
_create_partial_index("queues_of_site", HAS_PENDING_URLS, queues.c.politeness_domain, queues.c.score)
_create_partial_index("queues_of_locale", HAS_PENDING_URLS, queues.c.locale, queues.c.score)

sites = Table(
    "sites",
    metadata,
    _create_key_column("politeness_domain"),
    # The worker that holds the lease.
    Column("worker", Text, index=True),
    # The earliest time of the next request, by the database's clock.
    Column("next_at", Double),
    # The last delay between requests, in seconds.
    Column("delay", Double),
    # No worker leases the site before this time.
    Column("paused_until", Double),
    # JSON that the downloader keeps about the site.
    Column("site_state", Text),
)
_create_partial_index("sites_resting", IS_PAUSED, sites.c.paused_until)

# The sites that can be leased now, each with its best score, so that leasing reads no row that it cannot take.
offers = Table(
    "offers", metadata, _create_key_column("politeness_domain"), _create_key_column("locale"), Column("score", Double)
)
Index("offers_by_score", offers.c.locale, offers.c.score)

workers = Table(
    "workers",
    metadata,
    _create_key_column("worker"),
    Column("locales", Text),
    Column("heartbeat_count", BigInteger),
    # The pages of `max_pages` that the worker has reserved and not yet committed.
    Column("allowance", BigInteger),
)

# One row for each commit to a WARC file that is not yet in warc/. `undo` is the JSON needed to revert that commit.
unpublished = Table(
    "unpublished",
    metadata,
    _create_key_column("name"),
    _create_key_column("size", BigInteger),
    Column("worker", Text),
    Column("undo", Text),
)

# The prioritizer's counters, by queue.
counts = Table(
    "counts",
    metadata,
    _create_key_column("politeness_domain"),
    _create_key_column("id", BigInteger),
    _create_key_column("name"),
    Column("locale", Text),
    Column("section", Text),
    Column("amount", BigInteger),
)

# Running totals, so that no report scans `urls`. A row counts the URLs with the purpose `kind` (or REFRESH_KIND) that
# are in the state `name`. If `kind` is COUNTER_KIND, the row holds the counter `name`.
tallies = Table(
    "tallies",
    metadata,
    _create_key_column("locale"),
    _create_key_column("kind"),
    _create_key_column("name"),
    _create_key_column("reason"),
    Column("amount", BigInteger),
)

# Why each locale's last crawl stopped, and its messages for the user.
outcomes = Table(
    "outcomes",
    metadata,
    _create_key_column("locale"),
    Column("stopped", Text),
    Column("notes", Text),
    Column("exit_fault", Text),
)


def serialize_entry(entry: FrontierEntry) -> dict[str, Any]:
    """Return the values of the `urls` columns that hold `entry`."""
    target = entry.refresh_target
    return {
        "url": entry.url,
        "locale": entry.locale,
        "purpose": entry.purpose,
        "section": serialize_section(entry.section),
        "priority": entry.priority,
        "scope": entry.scope,
        "depth": entry.depth,
        "parent": entry.parent,
        "seed": entry.seed,
        "seed_origin": entry.seed_origin,
        "seed_genre": entry.seed_genre,
        "hreflang": entry.hreflang,
        "redirects": " ".join(entry.redirects),
        "attempts": entry.attempts,
        "refresh_target_locale": target.locale if target else None,
        "refresh_target_url": target.url if target else None,
    }


def parse_entry(row: Any) -> FrontierEntry:
    """Return the entry that a row of `urls` holds."""
    target_locale = row.refresh_target_locale
    return FrontierEntry(
        url=row.url,
        locale=row.locale,
        purpose=row.purpose,
        section=parse_section(row.section),
        priority=row.priority,
        scope=row.scope,
        depth=row.depth,
        parent=row.parent,
        seed=row.seed,
        seed_origin=row.seed_origin,
        seed_genre=row.seed_genre,
        hreflang=row.hreflang,
        redirects=tuple(row.redirects.split()),
        attempts=row.attempts,
        refresh_target=RefreshTarget(locale=target_locale, url=row.refresh_target_url) if target_locale else None,
    )
