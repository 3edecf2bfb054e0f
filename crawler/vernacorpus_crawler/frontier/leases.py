"""The sites that one worker has leased. Only a lease's holder sends requests to the site, which ensures politeness."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from sqlalchemy import bindparam, delete, select, update

from vernacorpus_crawler.frontier.entry import Deferral
from vernacorpus_crawler.frontier.schema import IS_PAUSED, IS_PENDING, offers, sites, urls
from vernacorpus_crawler.frontier.url_state_store import UrlStateStore

_SELECT_BEST_OFFERS = (
    select(offers.c.politeness_domain)
    .where(offers.c.locale == bindparam("locale"), offers.c.score >= bindparam("min_score"))
    .order_by(offers.c.score.desc())
    .limit(bindparam("limit"))
)
_UPDATE_SITE = update(sites).where(sites.c.politeness_domain == bindparam("domain"))


@dataclass(slots=True)
class Lease:
    """Times are Unix times by this machine's clock."""

    politeness_domain: str
    # The earliest request time that the previous holder left. While the lease lasts, the throttle owns that value.
    first_request_time: float
    # The last delay between requests, which a successor observes if this worker dies.
    delay: float
    site_state: dict[str, Any]
    # Once set, the next commit releases the site, and applies the two fields below.
    is_finished: bool = False
    paused_until: float | None = None
    deferral: Deferral | None = None


class LeaseSnapshot(NamedTuple):
    """A lease as it was when a commit began."""

    lease: Lease
    is_finished: bool
    site_row: dict[str, Any]


class LeaseManager:
    def __init__(self, store: UrlStateStore, worker_id: str) -> None:
        self._store = store
        self._database = store.database
        self._worker_id = worker_id
        self._leases: dict[str, Lease] = {}
        self._saved_site_rows: dict[str, dict[str, Any]] = {}
        # The JSON of each site state that has not been accessed since it was serialized.
        self._serialized_states: dict[str, str] = {}
        store.leased_domains = self._leases

    def find_best_offers(self, min_scores: Mapping[str, float], limit: int, avoided: Collection[str]) -> list[str]:
        """Return up to `limit` domains, taking one from each locale of `min_scores` in turn."""
        offers_by_locale = [
            self._database.fetch_rows(
                _SELECT_BEST_OFFERS, {"locale": locale, "min_score": min_score, "limit": limit + len(avoided)}
            )
            for locale, min_score in min_scores.items()
        ]
        domains = dict.fromkeys(row.politeness_domain for row in chain(*zip_longest(*offers_by_locale)) if row)
        return [domain for domain in domains if domain not in avoided][:limit]

    def acquire_leases(self, domains: list[str]) -> list[Lease]:
        """Lease those `domains` that no other worker has taken meanwhile."""
        with self._store.transaction():
            take_offers = delete(offers).where(offers.c.politeness_domain.in_(domains))
            offered = {
                domain for (domain,) in self._database.fetch_rows(take_offers.returning(offers.c.politeness_domain))
            }
            claim_sites = update(sites).where(sites.c.politeness_domain.in_(offered)).values(worker=self._worker_id)
            for row in self._database.fetch_rows(claim_sites.returning(sites)):
                self._leases[row.politeness_domain] = Lease(
                    politeness_domain=row.politeness_domain,
                    first_request_time=row.next_at - self._database.clock_offset,
                    delay=row.delay,
                    site_state=json.loads(row.site_state or "{}"),
                )
        return [self._leases[domain] for domain in domains if domain in offered]

    def get_site_state(self, domain: str) -> dict[str, Any]:
        """Return what the downloader keeps about a site. Changes are saved only while the site is leased."""
        if lease := self._leases.get(domain):
            self.mark_state_changed(domain)
            return lease.site_state
        rows = self._database.fetch_rows(select(sites.c.site_state).filter_by(politeness_domain=domain))
        return dict(json.loads(rows[0].site_state or "{}")) if rows else {}

    def mark_state_changed(self, domain: str) -> None:
        self._serialized_states.pop(domain, None)

    def create_snapshots(self, get_next_request_time: Callable[[str], float]) -> list[LeaseSnapshot]:
        offset = self._database.clock_offset
        return [
            LeaseSnapshot(
                lease=lease,
                is_finished=lease.is_finished,
                site_row={
                    "domain": domain,
                    "worker": None if lease.is_finished else self._worker_id,
                    "next_at": max(lease.first_request_time, get_next_request_time(domain)) + offset,
                    "delay": lease.delay,
                    "paused_until": lease.paused_until + offset if lease.is_finished and lease.paused_until else None,
                    "site_state": self._serialize_state(lease),
                },
            )
            for domain, lease in self._leases.items()
        ]

    def save_snapshots(self, snapshots: list[LeaseSnapshot]) -> None:
        """Release finished leases and end expired pauses. Call it in a transaction, after the URLs' results."""
        changed_rows = []
        for lease, is_finished, site_row in snapshots:
            if site_row != self._saved_site_rows.get(lease.politeness_domain):
                changed_rows.append(site_row)
                self._saved_site_rows[lease.politeness_domain] = site_row
            if is_finished:
                self._release_lease(lease)
        self._database.execute(_UPDATE_SITE, changed_rows)
        unpause = update(sites).where(IS_PAUSED, sites.c.paused_until <= self._database.get_time())
        rows = self._database.fetch_rows(unpause.values(paused_until=None).returning(sites.c.politeness_domain))
        self._store.invalidate_offers(row.politeness_domain for row in rows)

    def _serialize_state(self, lease: Lease) -> str:
        """Most of a worker's leases are idle between two commits, so their JSON is reused."""
        serialized_state = self._serialized_states.pop(lease.politeness_domain, None)
        if lease.is_finished:
            return json.dumps(lease.site_state)
        serialized_state = serialized_state or json.dumps(lease.site_state)
        self._serialized_states[lease.politeness_domain] = serialized_state
        return serialized_state

    def _release_lease(self, lease: Lease) -> None:
        domain = lease.politeness_domain
        if deferral := lease.deferral:
            has_prefix = urls.c.url.startswith(deferral.url_prefix, autoescape=True)
            conditions = [urls.c.politeness_domain == domain, IS_PENDING, has_prefix]
            if deferral.locale:
                conditions.append(urls.c.locale == deferral.locale)
            due_time = deferral.due_time + self._database.clock_offset
            self._store.set_state_where(conditions, deferral.state, deferral.reason, due=due_time)
        del self._leases[domain]
        del self._saved_site_rows[domain]
        self._store.invalidate_offers([domain])
