"""The frontier's operations, on SQLite and on PostgreSQL."""

import asyncio
import functools
import random
import threading
import time
import uuid
from collections import Counter

import pytest
from sqlalchemy import select, text

from vernacorpus_core.errors import UserError
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_crawler.frontier import schema, worker_registry
from vernacorpus_crawler.frontier.database import Database, DisconnectedError, parse_address
from vernacorpus_crawler.frontier.entry import (
    DROPPED_SCORE,
    UNFINISHED_STATES,
    Deferral,
    FrontierEntry,
    Queue,
    RefreshTarget,
    SkipRequest,
    UrlResult,
)
from vernacorpus_crawler.frontier.section import SiteSection
from vernacorpus_crawler.frontier.status import StatusWriter
from vernacorpus_crawler.frontier.store import Frontier, WarcCheckpoint
from vernacorpus_crawler.priority.scoring import CAPPED_SCORE, SURPLUS_GENRE_SCORE
from vernacorpus_crawler.warc.uploader import WarcUploader, create_open_directory

MIN_SCORES = {"pl": 0.0, "de": 0.0}
QUEUE = Queue("a.test", "pl", SiteSection())


def run_in_event_loop(test):
    @functools.wraps(test)
    def run_test(**fixtures):
        asyncio.run(test(**fixtures))

    return run_test


@pytest.fixture
def open_frontier(frontier_address, tmp_path):
    """Each call registers a new worker with the same frontier."""
    plan_name = uuid.uuid4().hex
    frontiers = []

    def register_worker(machine="local"):
        workspace = Workspace(str(tmp_path), tmp_path / machine)
        database = Database.open(workspace, plan_name, parse_address(frontier_address))
        frontiers.append(Frontier(database, MIN_SCORES, delay=1.0))
        return frontiers[-1]

    yield register_worker
    for frontier in frontiers:
        frontier.close()


def make_entries(prefix, count, locale="pl"):
    return [FrontierEntry(url=f"http://{prefix}/{index}", locale=locale) for index in range(count)]


def write_status(frontier):
    return StatusWriter(frontier.database).write_status()


async def commit_results(frontier, checkpoint=None, next_request_time=0.0):
    await frontier.commit(checkpoint, lambda domain: next_request_time)


async def take_best_urls(frontier, domain):
    queues = await frontier.find_best_queues(domain, MIN_SCORES)
    return [entry.url[-1] for queue in queues for entry in await frontier.take_entries(queue, 9)]


def test_every_field_of_an_entry_has_a_column():
    entry_columns = schema.serialize_entry(FrontierEntry(url="http://a.test/", locale="pl")).keys()
    assert entry_columns <= set(schema.urls.c.keys())
    assert all(any(column.startswith(field) for column in entry_columns) for field in FrontierEntry._fields)


@run_in_event_loop
async def test_an_entry_keeps_its_typed_fields(open_frontier):
    frontier = open_frontier()
    entry = FrontierEntry(
        url="http://a.test/new",
        locale="pl",
        section=SiteSection(site="a.test", host="a.test", directories=("news", "sport")),
        redirects=("http://a.test/old", "http://b.test/older"),
        refresh_target=RefreshTarget(locale="de", url="http://a.test/old"),
    )
    frontier.add_entries([entry])
    await frontier.lease_sites(MIN_SCORES, 1)
    assert await frontier.take_entries(entry.queue, 9) == [entry]


@run_in_event_loop
async def test_scores_order_sites_and_queues_and_priorities_order_urls(open_frontier):
    frontier = open_frontier()
    section = SiteSection(site="b.test")
    frontier.add_entries([*make_entries("a.test", 3), *make_entries("b.test", 3), *make_entries("c.test", 3)])
    frontier.add_entries(
        [
            FrontierEntry(url="http://b.test/x", locale="pl", section=section),
            FrontierEntry(url="http://b.test/y", locale="pl", section=section, priority=1),
        ]
    )
    frontier.set_scores({Queue("b.test", "pl", section): 0.9, Queue("c.test", "pl", SiteSection()): DROPPED_SCORE})
    assert [lease.politeness_domain for lease in await frontier.lease_sites(MIN_SCORES, 9)] == ["b.test", "a.test"]
    assert await take_best_urls(frontier, "b.test") == ["y", "x"]
    assert await take_best_urls(frontier, "b.test") == ["0", "1", "2"]
    assert await take_best_urls(frontier, "b.test") == []
    assert write_status(frontier).locales["pl"].waiting == {"barren": 3, "queued": 8}


@pytest.mark.parametrize("score", [CAPPED_SCORE, SURPLUS_GENRE_SCORE])
@run_in_event_loop
async def test_a_deferred_queue_is_not_reported_as_barren(open_frontier, score):
    frontier = open_frontier()
    frontier.add_entries(make_entries("a.test", 3))
    frontier.set_scores({Queue("a.test", "pl", SiteSection()): score})
    assert await frontier.lease_sites(MIN_SCORES, 9) == []
    assert write_status(frontier).locales["pl"].waiting == {"queued": 3}


@run_in_event_loop
async def test_a_site_has_one_lease_and_keeps_its_state_and_next_request_time(open_frontier):
    first = open_frontier()
    second = open_frontier()
    first.add_entries([*make_entries("a.test", 1), *make_entries("a.test", 1, "de")])
    (lease,) = await first.lease_sites({"pl": 0}, 9)
    assert await second.lease_sites({"de": 0}, 9) == []
    assert await second.has_pending_urls({"de": 0})
    first.get_site_state("a.test")["render"] = True
    lease.is_finished = True
    next_request_time = time.time() + 100
    await commit_results(first, next_request_time=next_request_time)
    (next_lease,) = await second.lease_sites({"de": 0}, 9)
    assert next_lease.site_state == {"render": True}
    assert next_lease.first_request_time == pytest.approx(next_request_time, abs=2)


@run_in_event_loop
async def test_a_dead_worker_loses_its_leases_and_its_uncommitted_results(open_frontier):
    dead = open_frontier()
    dead.add_entries(make_entries("a.test", 3))
    (lease,) = await dead.lease_sites(MIN_SCORES, 1)
    lease.delay = 50
    committed_entry, uncommitted_entry, _ = await dead.take_entries(QUEUE, 3)
    dead.finish_entry(UrlResult(entry=committed_entry, state="stored"))
    dead.increment_counter(QUEUE, "tokens", 5)
    await commit_results(dead)
    dead.finish_entry(UrlResult(entry=uncommitted_entry, state="stored"))
    dead.increment_counter(QUEUE, "tokens", 7)
    assert dead.get_totals() == {"pl": {"tokens": 12}}
    dead.close()

    successor = open_frontier()
    await commit_results(successor)
    (lease,) = await successor.lease_sites(MIN_SCORES, 1)
    assert lease.first_request_time > time.time() + 40
    assert await successor.take_entries(QUEUE, 9) == make_entries("a.test", 3)[1:]
    assert list(successor.list_counters(["a.test"])) == [(QUEUE, "tokens", 5)]


@run_in_event_loop
async def test_a_remote_worker_without_heartbeats_loses_its_leases_and_its_open_file(
    open_frontier, frontier_address, monkeypatch
):
    if not frontier_address:
        pytest.skip("SQLite serves one machine")
    remote = open_frontier("remote")
    successor = open_frontier()
    remote.add_entries(make_entries("a.test", 2))
    await remote.lease_sites(MIN_SCORES, 1)
    (entry,) = await remote.take_entries(QUEUE, 1)
    remote.finish_entry(UrlResult(entry=entry, state="stored"))
    remote.increment_counter(QUEUE, "tokens", 5)
    (create_open_directory(remote.database.workspace) / "file").write_bytes(b"record")
    await commit_results(remote, WarcCheckpoint(file_name="file", size=6, sync_file=lambda: None))
    await commit_results(successor)
    assert await successor.lease_sites(MIN_SCORES, 1) == []

    monkeypatch.setattr(worker_registry, "HEARTBEAT_TIMEOUT_SECONDS", 0)
    await commit_results(successor)
    assert WarcUploader(successor.store, successor.registry).adopt_orphaned_files() == []
    assert await successor.lease_sites(MIN_SCORES, 1)
    assert await successor.take_entries(QUEUE, 9) == make_entries("a.test", 2)
    assert list(successor.list_counters()) == [(QUEUE, "tokens", 0)]
    with pytest.raises(DisconnectedError):
        await commit_results(remote)


@run_in_event_loop
async def test_a_commit_waits_for_the_sync_and_leaves_later_results_to_the_next_one(open_frontier):
    frontier = open_frontier()
    frontier.add_entries(make_entries("a.test", 2))
    await frontier.lease_sites(MIN_SCORES, 1)
    early_entry, late_entry = await frontier.take_entries(QUEUE, 2)
    frontier.finish_entry(UrlResult(entry=early_entry, state="stored"))
    sync_may_end = threading.Event()
    checkpoint = WarcCheckpoint(file_name="file", size=6, sync_file=lambda: sync_may_end.wait(60))
    commit_task = asyncio.create_task(commit_results(frontier, checkpoint))
    await asyncio.sleep(0)

    frontier.finish_entry(UrlResult(entry=late_entry, state="stored"))
    assert write_status(frontier).locales["pl"].stored == 0
    sync_may_end.set()
    await commit_task
    assert write_status(frontier).locales["pl"].stored == 1
    assert frontier.get_stored_page_count("pl") == 2
    assert await frontier.take_entries(QUEUE, 9) == []


@run_in_event_loop
async def test_the_event_loop_runs_while_a_commit_waits_for_the_write_lock(open_frontier):
    frontier = open_frontier()
    with open_frontier().database.transaction():
        commit_task = asyncio.create_task(commit_results(frontier))
        await asyncio.sleep(0.1)
        assert not commit_task.done()
    await commit_task


@run_in_event_loop
async def test_a_commit_does_not_wait_for_a_status_upload(open_frontier, monkeypatch):
    frontier = open_frontier()
    status_writer = StatusWriter(open_frontier().database)
    upload_started = threading.Event()
    upload_may_end = threading.Event()

    def block_upload(*arguments):
        upload_started.set()
        upload_may_end.wait(60)

    monkeypatch.setattr(Workspace, "put", block_upload)
    upload_task = asyncio.create_task(asyncio.to_thread(status_writer.write_status))
    await asyncio.to_thread(upload_started.wait, 60)
    await commit_results(frontier)
    assert not upload_task.done()
    upload_may_end.set()
    await upload_task


@run_in_event_loop
async def test_no_result_is_committed_after_a_failed_write(open_frontier):
    frontier = open_frontier()
    frontier.add_entries(make_entries("a.test", 1))
    await frontier.lease_sites(MIN_SCORES, 1)
    (entry,) = await frontier.take_entries(QUEUE, 1)
    frontier.finish_entry(UrlResult(entry=entry, state="stored"))
    with pytest.raises(UserError):
        await frontier.run_in_writer(frontier.database.fetch_rows, text("SELECT missing FROM urls"))
    with pytest.raises(UserError):
        await commit_results(frontier)
    assert write_status(frontier).locales["pl"].stored == 0


@run_in_event_loop
async def test_workers_share_the_page_budget(open_frontier):
    frontiers = [open_frontier(), open_frontier()]
    for frontier in frontiers:
        await commit_results(frontier)
    assert sum([await frontier.reserve_page(25) for _ in range(40) for frontier in frontiers]) == 25


@run_in_event_loop
async def test_many_withdrawals_are_listed_by_directory(open_frontier):
    frontier = open_frontier()
    blog_entries = make_entries("a.test/blog/x", 300)
    kept_entry, withdrawn_entry = make_entries("a.test/news", 2)
    frontier.add_entries([*blog_entries, kept_entry, withdrawn_entry])
    await frontier.lease_sites(MIN_SCORES, 1)
    for entry in await frontier.take_entries(QUEUE, 999):
        frontier.finish_entry(UrlResult(entry=entry, state="stored"))
    for entry in [*blog_entries, withdrawn_entry]:
        frontier.set_verdict(entry.url, "pl", SkipRequest("opt_out:noai", "meta"))
    await commit_results(frontier)
    listed = [(opt_out.url, opt_out.is_prefix, opt_out.signal) for opt_out in write_status(frontier).withdrawn]
    assert listed == [("http://a.test/blog/", True, "noai"), (withdrawn_entry.url, False, "noai")]

    frontier.set_verdict(kept_entry.url, "pl", SkipRequest("opt_out_pictures:noimageai", "meta"))
    await commit_results(frontier)
    assert {(opt_out.url, opt_out.pictures_only, opt_out.signal) for opt_out in write_status(frontier).withdrawn} == {
        ("http://a.test/blog/", False, "noai"),
        (withdrawn_entry.url, False, "noai"),
        ("http://a.test/", True, "noimageai"),
    }


async def visit_leased_sites(frontier, leases, rng):
    """Finish or return a few entries of each lease, and finish some of the leases."""
    for lease in leases:
        for queue in (await frontier.find_best_queues(lease.politeness_domain, MIN_SCORES))[:1]:
            for entry in await frontier.take_entries(queue, 2):
                if state := rng.choice(["stored", "skipped", "waiting", "parked", None, None]):
                    due_time = {"waiting": 1, "parked": 1e18}.get(state)
                    reason = None if state == "stored" else "timeout"
                    frontier.finish_entry(UrlResult(entry=entry, state=state, reason=reason, due_time=due_time))
                frontier.return_entry(entry)
        lease.is_finished = rng.random() < 0.3
        if rng.random() < 0.1:
            lease.deferral = Deferral(url_prefix="", locale="de", state="parked", reason="unreachable", due_time=1e18)


@run_in_event_loop
async def test_totals_match_the_rows_after_random_operations(open_frontier):
    rng = random.Random(1)
    leases_by_frontier = {open_frontier(): [], open_frontier(): []}

    def make_random_entry():
        return FrontierEntry(
            url=f"http://{rng.choice('abcdef')}.test/{rng.randrange(60)}",
            locale=rng.choice(list(MIN_SCORES)),
            purpose=rng.choice(["page", "image"]),
            section=SiteSection(site=rng.choice("xy")),
        )

    for step in range(400):
        frontier = rng.choice(list(leases_by_frontier))
        enqueue = frontier.add_entries if rng.random() < 0.7 else frontier.promote_entries
        enqueue([make_random_entry(), make_random_entry()])
        leases = [lease for lease in leases_by_frontier[frontier] if not lease.is_finished]
        leases += await frontier.lease_sites(MIN_SCORES, 2 - len(frontier.store.leased_domains))
        leases_by_frontier[frontier] = leases
        await visit_leased_sites(frontier, leases, rng)
        if rng.random() < 0.01:
            await frontier.unpark_urls(MIN_SCORES)
        if rng.random() < 0.4:
            await commit_results(frontier)
        if step % 97 == 96:
            frontier.close()
            del leases_by_frontier[frontier]
            leases_by_frontier[open_frontier()] = []
    for frontier in leases_by_frontier:
        await commit_results(frontier)

    rows = frontier.database.fetch_rows(select(schema.urls))
    pending_counts = Counter({row.id: row.pending for row in frontier.database.fetch_rows(select(schema.queues))})
    assert pending_counts == Counter(row.queue for row in rows if row.state == "pending")
    for locale, status in write_status(frontier).locales.items():
        state_counts = Counter(row.state for row in rows if row.locale == locale)
        assert status.stored == state_counts["stored"] > 0
        assert sum(status.skipped.values()) == state_counts["skipped"]
        assert status.pending == sum(status.waiting.values()) == sum(map(state_counts.__getitem__, UNFINISHED_STATES))
