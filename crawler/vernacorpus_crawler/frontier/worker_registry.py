"""The workers of one frontier: which are alive, and how they share the sites and the page budget."""

import json
import math
import time
import uuid
from collections.abc import Collection
from typing import NamedTuple

from filelock import FileLock, Timeout
from sqlalchemy import delete, func, insert, select, update

from vernacorpus_crawler.frontier.database import DisconnectedError
from vernacorpus_crawler.frontier.schema import offers, sites, tallies, workers
from vernacorpus_crawler.frontier.url_state_store import UrlStateStore

# A worker on another machine counts as dead when its heartbeat count has not changed for this long.
HEARTBEAT_TIMEOUT_SECONDS = 30.0
_MAX_PAGES_PER_RESERVATION = 512


class _Heartbeat(NamedTuple):
    heartbeat_count: int
    # By our monotonic clock, so that no other machine's clock is trusted.
    first_seen_at: float


class WorkerRegistry:
    """A worker on this machine is alive while it holds its lock file, so a killed one is replaced at once."""

    def __init__(self, store: UrlStateStore, locales: Collection[str], delay: float) -> None:
        """Register a new worker. `delay` is the plan's delay between requests to one site."""
        self._store = store
        self._database = store.database
        self._delay = delay
        self._locales = sorted(locales)
        self.worker_id = uuid.uuid4().hex[:12]
        # The locales of each other live worker, as of the last heartbeat.
        self.other_workers: dict[str, list[str]] = {}
        self._last_heartbeats: dict[str, _Heartbeat] = {}
        self._directory = self._database.workspace.local / "workers"
        self._directory.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self._directory / f"{self.worker_id}.lock", thread_local=False)
        self._lock.acquire()
        # Marks the worker as local. The lock file cannot, since it may be deleted when its lock is released.
        (self._directory / self.worker_id).touch()
        row = {"worker": self.worker_id, "locales": json.dumps(self._locales), "heartbeat_count": 0, "allowance": 0}
        with self._database.transaction():
            self._database.execute(insert(workers), row)

    @property
    def is_leader(self) -> bool:
        """True for exactly one live worker, which counts the crawl's elapsed time."""
        return all(self.worker_id < worker_id for worker_id in self.other_workers)

    @property
    def has_workers_for_other_locales(self) -> bool:
        return any(locales and locales != self._locales for locales in self.other_workers.values())

    def send_heartbeat(self, released_page_count: int = 0) -> None:
        """Renew this worker's leases, and release those of dead workers. Call it within a transaction."""
        renewal = update(workers).filter_by(worker=self.worker_id)
        renewal = renewal.values(
            heartbeat_count=workers.c.heartbeat_count + 1, allowance=workers.c.allowance - released_page_count
        )
        if not self._database.execute(renewal):
            raise DisconnectedError("This worker missed its heartbeats, so other workers have taken over its sites.")
        live_workers = {}
        for row in self._database.fetch_rows(select(workers).where(workers.c.worker != self.worker_id)):
            if self._is_alive(row.worker, row.heartbeat_count):
                live_workers[row.worker] = json.loads(row.locales)
            else:
                self._release_worker(row.worker)
        self.other_workers = live_workers

    def release_other_workers(self) -> None:
        """Treat all other workers as dead. Call it within a transaction, with the exclusive crawl lock."""
        for row in self._database.fetch_rows(select(workers).where(workers.c.worker != self.worker_id)):
            self._release_worker(row.worker)

    def compute_lease_limit(self, max_leases: int) -> int:
        """Return how many sites this worker may hold, so that the workers with the same locales get equal shares."""
        peers = [worker_id for worker_id, locales in self.other_workers.items() if locales == self._locales]
        if not peers:
            return max_leases
        peers.append(self.worker_id)
        offered = select(offers.c.politeness_domain).where(offers.c.locale.in_(self._locales), offers.c.score >= 0)
        offered_count = len(set(self._database.fetch_rows(offered.limit(max_leases * len(peers)))))
        leased_count = self._database.fetch_rows(select(func.count()).where(sites.c.worker.in_(peers)))[0][0]
        return max(1, min(max_leases, math.ceil((leased_count + offered_count) / len(peers))))

    def reserve_pages(self, max_pages: int) -> int:
        """Reserve a share of the `max_pages` that no worker has stored or reserved, and return its size."""
        stored = select(func.sum(tallies.c.amount)).filter_by(kind="page", name="stored")
        reserved = select(func.sum(workers.c.allowance))
        with self._database.transaction():
            spent_count = sum(int(self._database.fetch_rows(query)[0][0] or 0) for query in (stored, reserved))
            share = math.ceil((max_pages - spent_count) / (len(self.other_workers) + 1))
            page_count = max(0, min(_MAX_PAGES_PER_RESERVATION, share))
            reservation = update(workers).filter_by(worker=self.worker_id)
            self._database.execute(reservation.values(allowance=workers.c.allowance + page_count))
        return page_count

    def unregister_worker(self) -> None:
        """Release this worker's leases, and delete the files of all workers that have ended."""
        with self._store.transaction():
            self._release_worker(self.worker_id)
        self.close()
        marker_paths = [path for path in self._directory.iterdir() if not path.suffix]
        registered_ids = {row.worker for row in self._database.fetch_rows(select(workers.c.worker))}
        for path in marker_paths:
            if path.name not in registered_ids and not self.is_running_locally(path.name):
                path.with_suffix(".lock").unlink(missing_ok=True)
                path.unlink(missing_ok=True)

    def close(self) -> None:
        self._lock.release()

    def is_running_locally(self, worker_id: str) -> bool:
        if not (self._directory / worker_id).exists():
            return False
        try:
            with FileLock(self._directory / f"{worker_id}.lock", blocking=False):
                return False
        except Timeout:
            return True

    def _is_alive(self, worker_id: str, heartbeat_count: int) -> bool:
        if (self._directory / worker_id).exists() or not self._database.is_postgres:
            return self.is_running_locally(worker_id)
        last = self._last_heartbeats.get(worker_id)
        if not last or last.heartbeat_count != heartbeat_count:
            last = _Heartbeat(heartbeat_count=heartbeat_count, first_seen_at=time.monotonic())
            self._last_heartbeats[worker_id] = last
        return time.monotonic() - last.first_seen_at < HEARTBEAT_TIMEOUT_SECONDS

    def _release_worker(self, worker_id: str) -> None:
        """The worker may have sent a request just now, so each of its sites gets a full delay."""
        for site in self._database.fetch_rows(select(sites).filter_by(worker=worker_id)):
            next_at = max(site.next_at, self._database.get_time() + max(self._delay, site.delay))
            release = update(sites).filter_by(politeness_domain=site.politeness_domain)
            self._database.execute(release.values(worker=None, next_at=next_at))
            self._store.invalidate_offers([site.politeness_domain])
        self._database.execute(delete(workers).filter_by(worker=worker_id))
