"""Converting a stored frontier to the present format, on SQLite and on PostgreSQL."""

import json
import tarfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from crawling import read_crawl_status, run_crawl
from sqlalchemy import create_engine, inspect, select, text
from support import write_plan

from vernacorpus_core.errors import UserError
from vernacorpus_core.workspace.crawl_status import CrawlStatus
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_crawler.frontier import migrations, schema
from vernacorpus_crawler.frontier.database import Database, parse_address
from vernacorpus_crawler.frontier.status import StatusWriter

STORED_WORKSPACES = Path(__file__).parents[1] / "stored_workspaces"
PLAN_NAME = "stored"
POSTGRES_SCHEMA = "stored_87b04e58"
# Returns the stored refresh, which has ended, to the moment after it had queued the pages of pisarka.example.
REWIND_REFRESH = """
    UPDATE urls SET reason = NULL, detail = NULL WHERE state = 'stored';
    UPDATE urls SET state = 'pending' WHERE locale = 'pl-PL refresh' AND purpose = 'page';
    UPDATE queues SET pending = 4 WHERE locale = 'pl-PL refresh' AND section LIKE 'pisarka.example =%';
    UPDATE tallies SET amount = 4 - amount WHERE locale = 'pl-PL refresh' AND kind = 'page';
    INSERT INTO offers VALUES ('pisarka.example', 'pl-PL refresh', 0.5)
"""


@pytest.fixture
def stored_workspace(frontier_address, tmp_path):
    """A workspace whose frontier has format 1."""
    with tarfile.open(
        STORED_WORKSPACES / f"format-1-{'postgresql' if frontier_address else 'sqlite'}.tar.xz"
    ) as archive:
        archive.extractall(tmp_path)
    if frontier_address:
        with psycopg.connect(frontier_address) as connection:
            connection.execute(f"DROP SCHEMA IF EXISTS {POSTGRES_SCHEMA} CASCADE")
            connection.execute((tmp_path / "frontier.sql").read_bytes())
    return Workspace(str(tmp_path / "workspace"), tmp_path / "workspace/crawl")


@pytest.fixture
def open_database(stored_workspace, frontier_address):
    return lambda: closing(Database.open(stored_workspace, PLAN_NAME, parse_address(frontier_address)))


@pytest.fixture
def execute_sql(stored_workspace, frontier_address):
    """Runs statements on the stored frontier without migrating it, and returns the rows of a final SELECT."""

    def execute_script(script):
        database = Database(stored_workspace, PLAN_NAME, parse_address(frontier_address))
        with closing(database), database.transaction():
            if script.startswith("SELECT"):
                return database.fetch_rows(text(script))
            for statement in script.split(";"):
                database.execute(text(statement))
        return []

    return execute_script


def describe_tables(workspace, plan_name, frontier_address):
    with closing(Database.open(workspace, plan_name, parse_address(frontier_address))) as database:
        schema_name = database.fetch_rows(text("SELECT current_schema()"))[0][0] if frontier_address else None
    url = frontier_address.replace("://", "+psycopg://") if frontier_address else f"sqlite:///{database.name}"
    engine = create_engine(url)
    inspector = inspect(engine)
    descriptions = {
        table: (
            {column["name"]: column["type"].python_type for column in inspector.get_columns(table, schema_name)},
            inspector.get_pk_constraint(table, schema_name)["constrained_columns"],
            {
                index["name"]: (index["column_names"], list(map(str, index.get("dialect_options", {}).values())))
                for index in inspector.get_indexes(table, schema_name)
            },
        )
        for table in inspector.get_table_names(schema_name)
    }
    engine.dispose()
    return descriptions


def test_a_migrated_frontier_has_the_tables_of_a_new_one(stored_workspace, frontier_address, tmp_path):
    new_workspace = Workspace(str(tmp_path / "new"), tmp_path / "new/crawl")
    expected = describe_tables(new_workspace, uuid.uuid4().hex, frontier_address)
    assert expected.keys() == schema.metadata.tables.keys()
    assert describe_tables(stored_workspace, PLAN_NAME, frontier_address) == expected


def test_simultaneous_workers_migrate_once_and_keep_the_withdrawals(stored_workspace, open_database):
    expected = stored_workspace.read("crawl/status.json", CrawlStatus).withdrawn

    def list_withdrawals(_):
        with open_database() as database:
            assert database.fetch_rows(select(schema.about.c.format)) == [(migrations.FORMAT_VERSION,)]
            return StatusWriter(database).write_status().withdrawn

    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(list_withdrawals, range(4))) == [expected] * 4
    assert len(expected) == 4


def test_a_failed_migration_changes_nothing(open_database, execute_sql):
    def fail_step(connection):
        raise KeyboardInterrupt

    migrations.MIGRATIONS.append(fail_step)
    try:
        with pytest.raises(KeyboardInterrupt):
            open_database()
    finally:
        migrations.MIGRATIONS.remove(fail_step)
    assert execute_sql("SELECT format FROM about") == [(1,)]
    assert execute_sql("SELECT operator, recheck FROM urls")


def test_a_later_format_is_refused(open_database, execute_sql):
    execute_sql("UPDATE about SET format = 99")
    with pytest.raises(UserError, match=r"has format 99.* Upgrade"):
        open_database()


def test_a_schema_error_is_not_blamed_on_the_disk(open_database, execute_sql):
    execute_sql("ALTER TABLE sites DROP COLUMN gap")
    with pytest.raises(UserError, match="do not match frontier format") as error:
        open_database()
    assert "space" not in str(error.value).rpartition(": ")[2]


def test_an_interrupted_refresh_continues_after_the_migration(
    stored_workspace, execute_sql, frontier_address, serve_site, tmp_path
):
    execute_sql(REWIND_REFRESH)
    proxy = serve_site(json.loads((tmp_path / "pages.json").read_bytes()))
    locales = {"pl-PL": {"target": {"documents": 1000}, "seeds": ["http://pisarka.example/"]}}
    crawl_settings = {"delay": 0, "render": "never", "max_pages": 1}
    plan = write_plan(tmp_path, locales, name=PLAN_NAME, proxy=proxy.url, exit_check="off", crawl=crawl_settings)
    run_crawl(plan, stored_workspace.root, *(["--frontier", frontier_address] if frontier_address else []))
    status = read_crawl_status(stored_workspace.root, None)
    expected_urls = [f"http://pisarka.example/{path}" for path in ("", "b.html", "c.html", "d.html")]
    assert [opt_out["url"] for opt_out in status["withdrawn"]] == expected_urls
    assert list(status["locales"]) == ["pl-PL"]
    assert not [note for note in status["locales"]["pl-PL"]["notes"] if "checks left" in note]


@pytest.mark.parametrize(("stop_reason", "has_workers"), [("interrupted", True), ("target", False)])
def test_a_status_file_of_format_1_is_distrusted_after_an_interruption(stop_reason, has_workers):
    stored_json = json.dumps({"locales": {"pl": {"stopped": stop_reason}}, "withdrawn": []})
    assert CrawlStatus.parse_stored(stored_json.encode(), "status.json").has_workers == has_workers
