"""The frontier's connection and locks, and everything that differs between SQLite and PostgreSQL."""

import hashlib
import json
import os
import re
import sqlite3
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Self

import filelock
from sqlalchemy import URL, Column, Connection, Table, create_engine, exc, inspect, make_url, select, text
from sqlalchemy.pool import NullPool

from vernacorpus_core.errors import UserError, require_extra
from vernacorpus_core.workspace.crawl_status import FRONTIER_MARKER_FILE, SQLITE_FILE_NAME, has_crawl_output
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_core.workspace.stored_model import DamagedFileError, StoredModel
from vernacorpus_crawler.frontier.migrations import FORMAT_VERSION, MIGRATIONS
from vernacorpus_crawler.frontier.schema import about, metadata, urls

# An alternative to --frontier that keeps a password out of the process list.
_ADDRESS_VARIABLE = "VERNACORPUS_FRONTIER"
_SQLITE_SETUP = ("PRAGMA journal_mode = WAL", "PRAGMA synchronous = NORMAL", "PRAGMA cache_size = -65536")
_SQLITE_OPTIONS = {"timeout": 600, "check_same_thread": False}
_POSTGRES_SETUP = (
    # Every frequent query has an index, which the planner would ignore until a new table has been analysed.
    "SET enable_seqscan = off",
    "SET enable_bitmapscan = off",
    "SET jit = off",
    # A suspended worker must not keep the write lock.
    "SET idle_in_transaction_session_timeout = '60s'",
)
_POSTGRES_OPTIONS = {"connect_timeout": 10, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
# Added to the 32-bit key of the write lock to derive the keys of the other advisory locks.
_STATUS_LOCK_OFFSET = 1 << 32
_CRAWL_LOCK_OFFSET = 2 << 32
_POSTGRES_INSUFFICIENT_PRIVILEGE = "42501"
_SCHEMA_REMEDY = f"Its tables do not match frontier format {FORMAT_VERSION}. Restore it from a backup."
_SQLITE_REMEDIES = {
    sqlite3.SQLITE_FULL: "Free some disk space.",
    sqlite3.SQLITE_IOERR: "Check the disk and its free space.",
    sqlite3.SQLITE_READONLY: "Check the file's permissions.",
    sqlite3.SQLITE_PERM: "Check the file's permissions.",
    sqlite3.SQLITE_CANTOPEN: "Check the file's permissions and the limit on open files (ulimit -n).",
    sqlite3.SQLITE_BUSY: "Another process holds its write lock. End that process.",
    sqlite3.SQLITE_CORRUPT: "Restore it from a backup.",
    sqlite3.SQLITE_NOTADB: "Restore it from a backup.",
    sqlite3.SQLITE_ERROR: _SCHEMA_REMEDY,
}


class DisconnectedError(UserError):
    """The server is unreachable, or this worker's leases have expired. Uncommitted changes are discarded."""


class _FrontierMarker(StoredModel):
    """Identifies the frontier that belongs to a workspace's WARC files."""

    id: str
    address: str | None = None


def parse_address(raw_address: str | None) -> URL | None:
    """Return the PostgreSQL URL that the user gave, if any. Errors never quote it, since it may hold a password."""
    raw_address = (raw_address or os.environ.get(_ADDRESS_VARIABLE, "")).strip()
    if not raw_address:
        return None
    try:
        address = make_url(raw_address)
    except exc.ArgumentError, ValueError:
        address = None
    # An unescaped @ or / in the password moves part of it into the host or the database name.
    if not address or not address.drivername.startswith("postgres") or "@" in f"{address.host}{address.database}":
        raise UserError(
            "--frontier takes an address such as postgresql://user:password@db.example:5432/crawl. "
            "In the password, write @ as %40 and / as %2F, or leave it out and set PGPASSWORD."
        )
    return address.set(drivername="postgresql")


class Database:
    """One connection, which threads may share. All writers are serialised by one lock, so none can deadlock."""

    def __init__(self, workspace: Workspace, plan_name: str, address: URL | None) -> None:
        """Only connects. Use `open` or `open_existing`, which also check and migrate the frontier."""
        self.workspace = workspace
        self.is_postgres = address is not None
        self._plan_name = plan_name
        self._address = address
        self._sqlite_path = workspace.local / SQLITE_FILE_NAME
        self.name = str(self._sqlite_path)
        if address:
            self.name = address._replace(password=None).set(query={}).render_as_string()
        # On a server, each plan has its own schema and its own advisory locks.
        digest = hashlib.sha256(plan_name.encode()).hexdigest()[:8]
        self._schema_name = f"{re.sub('[^a-z0-9]+', '_', plan_name.lower())[:40]}_{digest}"
        self._write_lock_key = int(digest, 16)
        # The database's clock minus ours. Stored times use the database's clock, so that machines agree on them.
        self.clock_offset = 0.0
        self._thread_lock = threading.RLock()
        self._file_locks = ExitStack()
        with self._translate_errors():
            self._connection = self._connect_to_postgres(address) if address else self._connect_to_sqlite()

    @classmethod
    def open(cls, workspace: Workspace, plan_name: str, address: URL | None = None) -> Self:
        """Open the workspace's frontier, creating or migrating it as needed."""
        marker = _read_marker(workspace)
        if marker and bool(marker.address) != bool(address):
            remedy = f"Pass --frontier {marker.address}" if marker.address else "Leave --frontier out"
            raise UserError(f"{workspace.root} was crawled with another frontier. {remedy}, or use a new --workspace.")
        sqlite_path = workspace.local / SQLITE_FILE_NAME
        if not address and not sqlite_path.exists() and (marker or has_crawl_output(workspace)):
            raise _create_lost_frontier_error(f"{sqlite_path} is missing", workspace)
        with ExitStack() as cleanup:
            database = cls(workspace, plan_name, address)
            cleanup.callback(database.close)
            database._verify_identity(database._create_or_migrate(), marker)
            cleanup.pop_all()
        return database

    @classmethod
    def open_existing(cls, workspace: Workspace, plan_name: str, raw_address: str | None = None) -> Self | None:
        """Return None if the workspace has no frontier, or has a SQLite frontier on another machine."""
        marker = _read_marker(workspace)
        if marker and marker.address:
            return cls.open(workspace, plan_name, parse_address(raw_address) or make_url(marker.address))
        if (workspace.local / SQLITE_FILE_NAME).exists():
            return cls.open(workspace, plan_name)
        if not marker and (address := parse_address(raw_address)) and has_crawl_output(workspace):
            return cls.open(workspace, plan_name, address)
        return None

    def open_second_connection(self) -> Database:
        return Database(self.workspace, self._plan_name, self._address)

    def fetch_rows(self, query: Any, parameters: Any = None) -> list[Any]:
        with self._thread_lock, self._translate_errors():
            return list(self._connection.execute(query, parameters).all())

    def execute(self, statement: Any, parameters: Any = None) -> int:
        """Return the number of changed rows. Call it within a transaction. An empty `parameters` list does nothing."""
        return 0 if parameters == [] else self._connection.execute(statement, parameters).rowcount

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Run a transaction that holds the frontier's write lock."""
        with self._lock_transaction(self._write_lock_key):
            yield

    @contextmanager
    def lock_status_file(self) -> Iterator[None]:
        """Serialise the writers of the status file, without blocking the frontier's writers."""
        if self.is_postgres:
            with self._lock_transaction(self._write_lock_key + _STATUS_LOCK_OFFSET):
                yield
        else:
            with filelock.FileLock(self.workspace.local / "status.lock"):
                yield

    def acquire_crawl_lock(self, *, exclusive: bool) -> bool:
        """Try to take the lock that crawl workers share and that `purge` takes exclusively. `close` releases it."""
        if self.is_postgres:
            function = "pg_try_advisory_lock" if exclusive else "pg_try_advisory_lock_shared"
            return bool(self.fetch_rows(text(f"SELECT {function}({self._write_lock_key + _CRAWL_LOCK_OFFSET})"))[0][0])
        lock = filelock.ReadWriteLock(self.workspace.local / "crawl.rwlock", blocking=False, is_singleton=False)
        self._file_locks.callback(lock.close)
        try:
            self._file_locks.enter_context(lock.write_lock() if exclusive else lock.read_lock())
        except filelock.Timeout:
            return False
        return True

    def build_insert(self, table: Table) -> Any:
        """Return the dialect's INSERT, which supports ON CONFLICT."""
        if self.is_postgres:
            from sqlalchemy.dialects import postgresql

            return postgresql.insert(table)
        from sqlalchemy.dialects import sqlite

        return sqlite.insert(table)

    def insert_new_rows(self, key_column: Column[Any], rows: list[dict[str, Any]]) -> list[Any]:
        """Insert the `rows` that the table of `key_column` does not have yet, and return their keys."""
        table = key_column.table
        statement = self.build_insert(table).on_conflict_do_nothing().returning(key_column)
        if not self.is_postgres:
            return [key for (key,) in self.fetch_rows(statement, rows)]
        # One JSON parameter, because the driver needs far longer for thousands of parameters than the server does.
        column_names = ", ".join(table.c.keys())
        records = text(f"SELECT {column_names} FROM json_populate_recordset(NULL::{table.name}, CAST(:rows AS json))")
        statement = statement.from_select(list(table.c), records.columns(*table.c))
        return [key for (key,) in self.fetch_rows(statement, {"rows": json.dumps(rows)})]

    def sync_to_disk(self) -> None:
        """Make all commits survive a power failure. PostgreSQL does so itself, and SQLite only at a checkpoint."""
        if not self.is_postgres:
            self.fetch_rows(text("PRAGMA wal_checkpoint(FULL)"))

    def get_time(self) -> float:
        return time.time() + self.clock_offset

    def close(self) -> None:
        with self._thread_lock, suppress(exc.SQLAlchemyError):
            self._connection.close()
        self._file_locks.close()

    def _connect_to_sqlite(self) -> Connection:
        self._sqlite_path.parent.mkdir(parents=True, exist_ok=True)
        connection = _create_connection(URL.create("sqlite", database=str(self._sqlite_path)), _SQLITE_OPTIONS)
        # SQLite does not wait for its own lock when it changes the journal mode.
        with filelock.FileLock(self._sqlite_path.with_suffix(".lock")):
            for statement in _SQLITE_SETUP:
                connection.exec_driver_sql(statement)
        return connection

    def _connect_to_postgres(self, address: URL) -> Connection:
        with require_extra("postgres", "A PostgreSQL frontier"):
            connection = _create_connection(address.set(drivername="postgresql+psycopg"), _POSTGRES_OPTIONS)
        for statement in (*_POSTGRES_SETUP, f'SET search_path = "{self._schema_name}"'):
            connection.exec_driver_sql(statement)
        server_time = connection.exec_driver_sql("SELECT extract(epoch FROM clock_timestamp())").scalar_one()
        self.clock_offset = float(server_time) - time.time()
        return connection

    def _create_or_migrate(self) -> str:
        """Bring the tables to FORMAT_VERSION, and return the frontier's id."""
        with self.transaction():
            if not inspect(self._connection).has_table(urls.name):
                if self.is_postgres:
                    self._connection.exec_driver_sql(f'CREATE SCHEMA IF NOT EXISTS "{self._schema_name}"')
                metadata.create_all(self._connection, checkfirst=False)
                self.execute(about.insert().values(format=FORMAT_VERSION, id=uuid.uuid4().hex))
            rows = self.fetch_rows(select(about).where(about.c.format >= 1))
            if not rows:
                raise UserError(f"{self.name} has no format version. {_SCHEMA_REMEDY}")
            version, frontier_id = rows[0]
            if version > FORMAT_VERSION:
                raise UserError(
                    f"{self.name} has format {version}, and this vernacorpus reads formats up to {FORMAT_VERSION}. "
                    "Upgrade vernacorpus to open it."
                )
            if version < FORMAT_VERSION:
                for migrate in MIGRATIONS[version - 1 :]:
                    migrate(self._connection)
                self.execute(about.update().values(format=FORMAT_VERSION))
        return str(frontier_id)

    def _verify_identity(self, frontier_id: str, marker: _FrontierMarker | None) -> None:
        """Refuse a frontier that does not know the workspace's pages, since it would not know their withdrawals."""
        if marker:
            is_foreign = marker.id != frontier_id
        else:
            is_foreign = has_crawl_output(self.workspace) and not self.fetch_rows(select(urls.c.key).limit(1))
        if is_foreign:
            raise _create_lost_frontier_error(f"{self.name} is another frontier", self.workspace)
        if not marker:
            address = self.name if self.is_postgres else None
            self.workspace.write(FRONTIER_MARKER_FILE, _FrontierMarker(id=frontier_id, address=address))

    @contextmanager
    def _lock_transaction(self, lock_key: int) -> Iterator[None]:
        begin = f"BEGIN; SELECT pg_advisory_xact_lock({lock_key})" if self.is_postgres else "BEGIN IMMEDIATE"
        with self._thread_lock, self._translate_errors():
            self._connection.exec_driver_sql(begin)
            try:
                yield
            except BaseException:
                with suppress(exc.SQLAlchemyError):
                    self._connection.exec_driver_sql("ROLLBACK")
                raise
            self._connection.exec_driver_sql("COMMIT")

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Convert a driver error to a `UserError` with the remedy that fits its cause."""
        try:
            yield
        except exc.PendingRollbackError:
            raise DisconnectedError(f"The connection to {self.name} was lost.") from None
        except exc.DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]
            if self._address:
                for password in filter(None, (self._address.password, self._address.query.get("password"))):
                    cause = cause.replace(str(password), "***")
            message = f"Cannot use {self.name}: {cause}."
            if not self.is_postgres:
                # The low byte of an extended result code is the primary code.
                remedy = _SQLITE_REMEDIES.get(getattr(error.orig, "sqlite_errorcode", 0) & 0xFF, "")
            elif error.connection_invalidated or isinstance(error, exc.OperationalError):
                raise DisconnectedError(f"{message} Check the server, the address and the password.") from None
            elif getattr(error.orig, "sqlstate", None) == _POSTGRES_INSUFFICIENT_PRIVILEGE:
                remedy = "Check the privileges of the database user."
            else:
                remedy = _SCHEMA_REMEDY if isinstance(error, exc.ProgrammingError) else "Check the server's log."
            raise UserError(f"{message} {remedy}".rstrip()) from None


def _create_connection(address: URL, options: dict[str, Any]) -> Connection:
    return create_engine(address, connect_args=options, isolation_level="AUTOCOMMIT", poolclass=NullPool).connect()


def _read_marker(workspace: Workspace) -> _FrontierMarker | None:
    """A damaged marker counts as missing, so `Database.open` writes it again."""
    try:
        return workspace.read(FRONTIER_MARKER_FILE, _FrontierMarker)
    except DamagedFileError:
        return None


def _create_lost_frontier_error(cause: str, workspace: Workspace) -> UserError:
    return UserError(
        f"Cannot find the frontier that {workspace.root} was crawled with: {cause}. Only that frontier knows which "
        "stored pages have opted out. Restore it or name it with --frontier, or crawl into a new --workspace."
    )
