"""The steps that convert a stored frontier to the present format.

A step uses literal SQL and literal values, because schema.py describes only the latest format. All pending steps run
in one transaction under the write lock, so a frontier is converted once, and either completely or not at all.
"""

from collections.abc import Callable

from sqlalchemy import Connection, text

from vernacorpus_crawler.frontier.entry import hash_url


def _execute_script(connection: Connection, script: str) -> None:
    for statement in script.split(";"):
        connection.execute(text(statement))


def _rename_columns(connection: Connection) -> None:
    for table in ("urls", "queues", "sites", "offers", "counts"):
        _execute_script(connection, f"ALTER TABLE {table} RENAME COLUMN operator TO politeness_domain")
    _execute_script(
        connection,
        """
        ALTER TABLE sites RENAME COLUMN gap TO delay;
        ALTER TABLE sites RENAME COLUMN rest_until TO paused_until;
        ALTER TABLE sites RENAME COLUMN memory TO site_state;
        ALTER TABLE workers RENAME COLUMN beat TO heartbeat_count
        """,
    )


def _add_removal_columns(connection: Connection) -> None:
    """Until this step, a withdrawal was kept in the `reason`, `detail` and `ended_at` of a stored URL."""
    _execute_script(
        connection,
        """
        ALTER TABLE urls ADD COLUMN withdrawal_reason TEXT;
        ALTER TABLE urls ADD COLUMN withdrawal_source TEXT;
        ALTER TABLE urls ADD COLUMN withdrawn_at DOUBLE PRECISION;
        ALTER TABLE urls ADD COLUMN purged_via TEXT;
        UPDATE urls
            SET withdrawal_reason = reason, withdrawal_source = detail, withdrawn_at = ended_at,
                reason = NULL, detail = NULL
            WHERE state = 'stored' AND reason IS NOT NULL;
        DROP INDEX urls_withdrawn;
        CREATE INDEX urls_withdrawn ON urls (politeness_domain) WHERE withdrawal_reason IS NOT NULL;
        CREATE INDEX urls_purged ON urls (politeness_domain) WHERE state = 'purged'
        """,
    )


def _add_exit_fault_column(connection: Connection) -> None:
    _execute_script(connection, "ALTER TABLE outcomes ADD COLUMN exit_fault TEXT")


def _convert_refresh_entries(connection: Connection) -> None:
    """Until this step, a refresh queued its visits under the locale "<tag> refresh", with `recheck` set."""
    _execute_script(
        connection,
        """
        ALTER TABLE urls ADD COLUMN refresh_target_locale TEXT;
        ALTER TABLE urls ADD COLUMN refresh_target_url TEXT;
        DELETE FROM urls WHERE recheck AND state NOT IN ('pending', 'waiting', 'parked');
        ALTER TABLE urls DROP COLUMN recheck
        """,
    )
    old_queues = text("SELECT DISTINCT politeness_domain, locale FROM queues WHERE locale LIKE '% refresh'")
    for domain, old_locale in connection.execute(old_queues).all():
        _convert_refresh_queue(connection, domain, old_locale)
    _execute_script(
        connection,
        """
        INSERT INTO offers (politeness_domain, locale, score)
            SELECT politeness_domain, replace(locale, ' refresh', ''), 1000 FROM offers WHERE locale LIKE '% refresh'
            ON CONFLICT (politeness_domain, locale) DO UPDATE SET score = excluded.score;
        INSERT INTO tallies (locale, kind, name, reason, amount)
            SELECT replace(locale, ' refresh', ''), 'refresh', name, reason, sum(amount) FROM tallies
            WHERE locale LIKE '% refresh' AND name IN ('pending', 'waiting', 'parked')
            GROUP BY locale, name, reason;
        DELETE FROM queues WHERE locale LIKE '% refresh';
        DELETE FROM offers WHERE locale LIKE '% refresh';
        DELETE FROM tallies WHERE locale LIKE '% refresh'
        """,
    )


def _convert_refresh_queue(connection: Connection, domain: str, old_locale: str) -> None:
    locale = old_locale.removesuffix(" refresh")
    queue = {"domain": domain, "locale": locale, "queue": hash_url(f"{domain} refresh #", locale)}
    select_rows = text("SELECT key, url, state FROM urls WHERE politeness_domain = :domain AND locale = :locale")
    select_state = text("SELECT state FROM urls WHERE politeness_domain = :domain AND key = :key")
    update_row = text(
        """
        UPDATE urls SET key = :key, queue = :queue, locale = :locale, section = 'refresh #',
            refresh_target_locale = :locale, refresh_target_url = :target_url
        WHERE politeness_domain = :domain AND key = :old_key
        """
    )
    insert_queue = text(
        """
        INSERT INTO queues (politeness_domain, id, locale, section, score, pending)
        VALUES (:domain, :queue, :locale, 'refresh #', 1000, :pending)
        """
    )
    rows = connection.execute(select_rows, {"domain": domain, "locale": old_locale}).all()
    for old_key, url, _ in rows:
        target_state = connection.scalar(select_state, {"domain": domain, "key": hash_url(url, locale)})
        target_url = url if target_state == "stored" else None
        key = hash_url(f"refresh {locale} {target_url or ''} {url}", locale)
        connection.execute(update_row, {**queue, "old_key": old_key, "key": key, "target_url": target_url})
    connection.execute(insert_queue, {**queue, "pending": sum(row.state == "pending" for row in rows)})


def _add_version_columns(connection: Connection) -> None:
    _execute_script(
        connection,
        """
        ALTER TABLE urls ADD COLUMN content_hash BIGINT;
        ALTER TABLE urls ADD COLUMN gone_reason TEXT;
        ALTER TABLE urls ADD COLUMN moved_to TEXT;
        ALTER TABLE urls ADD COLUMN gone_since BIGINT;
        CREATE INDEX urls_gone ON urls (politeness_domain) WHERE gone_reason IS NOT NULL
        """,
    )


# The step at index i converts format i + 1 to format i + 2. Append new steps, and never edit a released one.
MIGRATIONS: list[Callable[[Connection], None]] = [
    _rename_columns,
    _add_removal_columns,
    _add_exit_fault_column,
    _convert_refresh_entries,
    _add_version_columns,
]
FORMAT_VERSION = len(MIGRATIONS) + 1
