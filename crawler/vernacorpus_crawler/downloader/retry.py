"""Decides when a failed URL is retried, and when its origin is given up for this run."""

import time
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from vernacorpus_core.text.urls import get_politeness_domain, split_origin
from vernacorpus_core.workspace.reasons import ReasonCategory, get_reason
from vernacorpus_crawler.frontier.entry import Deferral, FrontierEntry, RetryRequest, UrlResult, UrlState

# Only an error that the server sends for the URL itself counts as an attempt. A network failure never does.
MAX_ATTEMPTS = 3
# The longest delay that a crawl waits for. A URL that is due later stays pending for the next run.
MAX_RETRY_DELAY_SECONDS = 300.0
_RETRY_DELAYS_SECONDS = (0.5, 1.5, 4.0)
# An origin whose failures take this long, as timeouts do, gets only two tries.
_SLOW_FAILURE_SECONDS = 25.0
# After this many consecutive URL errors, the origin itself counts as failing.
_MAX_CONSECUTIVE_URL_ERRORS = 20
_PARK_SECONDS = 1800.0
_NEXT_RUN_DUE_TIME = 1e18
# Moves a failed URL behind the others in its queue, so that one bad URL is not mistaken for a failing origin.
_RETRY_PRIORITY_PENALTY = 1e6

_OUTAGE_RETRY_SECONDS = 5.0
# How long after the last response a crawl keeps waiting for our own connection, by the strength of the evidence.
_CONFIRMED_OUTAGE_TIMEOUT_SECONDS = 3600.0
_SUSPECTED_OUTAGE_TIMEOUT_SECONDS = 90.0
# These errors occur when our network is down, but also for one host with a broken name server or without a route.
_NETWORK_DOWN_REASONS = ("offline", "dns_failure")
_NO_RESPONSE_REASONS = ("unreachable", "no_such_host", "timeout")
# How many sites that had responded must fail, with no response in between, to indicate an outage.
_MIN_NETWORK_DOWN_SITES = 2
_MIN_NO_RESPONSE_SITES = 8


class _OriginKey(NamedTuple):
    origin: str
    # Each locale may use another proxy.
    locale: str


class _Schedule(NamedTuple):
    due_time: float
    state: UrlState


@dataclass(slots=True)
class _OriginFailures:
    """An origin's failures since its last success. Times are monotonic."""

    first_failed_at: float
    last_counted_at: float = 0.0
    origin_failure_count: int = 0
    error_count: int = 0
    deferral: Deferral | None = None


class RetryPolicy:
    def __init__(self) -> None:
        self._failures_by_origin: dict[_OriginKey, _OriginFailures] = {}
        self._try_counts: Counter[int] = Counter()
        self._last_response_at: float | None = None
        self._responsive_origins: set[str] = set()
        # The sites of those responsive origins that have failed since the last response from any site.
        self._network_down_domains: set[str] = set()
        self._no_response_domains: set[str] = set()
        self.is_offline = False

    def get_deferral(self, entry: FrontierEntry) -> Deferral | None:
        """Return the deferral that holds while the entry's origin is paused or given up."""
        failures = self._failures_by_origin.get(_get_origin_key(entry)) if self._failures_by_origin else None
        deferral = failures.deferral if failures else None
        return deferral if deferral and deferral.due_time > time.time() else None

    def record_success(self, entry: FrontierEntry) -> None:
        origin_key = _get_origin_key(entry)
        self._last_response_at = time.monotonic()
        self.is_offline = False
        self._responsive_origins.add(origin_key.origin)
        self._network_down_domains.clear()
        self._no_response_domains.clear()
        self._failures_by_origin.pop(origin_key, None)

    def record_failure(self, entry: FrontierEntry, error: RetryRequest, started_at: float) -> UrlResult:
        """Return the result of a visit that began at the monotonic time `started_at` and failed with `error`."""
        if error.kind == "later":
            return UrlResult(entry=entry, state="parked", reason=error.reason, due_time=_NEXT_RUN_DUE_TIME)
        failures = self._failures_by_origin.setdefault(_get_origin_key(entry), _OriginFailures(started_at))
        if self._detect_outage(entry, error, failures):
            self.is_offline = True
            schedule = _Schedule(due_time=time.time() + _OUTAGE_RETRY_SECONDS, state="waiting")
            failures.first_failed_at = time.monotonic()
            failures.deferral = _create_deferral(entry, error, schedule)
            return UrlResult(entry=entry, state=schedule.state, reason=error.reason, due_time=schedule.due_time)
        failures.error_count += 1
        is_our_fault = get_reason(error.reason).category in (ReasonCategory.PROXY, ReasonCategory.LOCAL_FAULT)
        if error.kind == "url" and not is_our_fault and failures.error_count < _MAX_CONSECUTIVE_URL_ERRORS:
            entry = entry._replace(attempts=entry.attempts + 1)
        # Requests that were in flight together fail together, and count as one failure.
        elif started_at >= failures.last_counted_at:
            failures.deferral = _create_deferral(entry, error, _count_origin_failure(failures, error))
        return self._schedule_url(entry, error, failures.deferral)

    def _schedule_url(self, entry: FrontierEntry, error: RetryRequest, deferral: Deferral | None) -> UrlResult:
        key = entry.key
        if entry.attempts >= MAX_ATTEMPTS:
            del self._try_counts[key]
            return UrlResult(entry=entry, state="skipped", reason=error.reason, detail=f"{entry.attempts} attempts")
        self._try_counts[key] += 1
        schedule = _schedule_retry(self._try_counts[key], error)
        if deferral and deferral.due_time > schedule.due_time:
            schedule = _Schedule(due_time=deferral.due_time, state=deferral.state)
        if schedule.state == "parked":
            del self._try_counts[key]
        return UrlResult(
            entry=entry._replace(priority=entry.priority - _RETRY_PRIORITY_PENALTY),
            state=schedule.state,
            reason=error.reason,
            due_time=schedule.due_time,
        )

    def _detect_outage(self, entry: FrontierEntry, error: RetryRequest, failures: _OriginFailures) -> bool:
        """Return whether our own connection, which has worked in this run, is probably down now."""
        if self._last_response_at is None:
            return False
        had_responded = split_origin(entry.url)[0] in self._responsive_origins
        timeout = 0.0
        if error.reason == "proxy_unreachable":
            timeout = _SUSPECTED_OUTAGE_TIMEOUT_SECONDS
        elif error.reason in _NO_RESPONSE_REASONS:
            if had_responded:
                self._no_response_domains.add(get_politeness_domain(entry.url))
            if len(self._no_response_domains) >= _MIN_NO_RESPONSE_SITES:
                timeout = _SUSPECTED_OUTAGE_TIMEOUT_SECONDS
        elif error.reason in _NETWORK_DOWN_REASONS:
            # A response from another site after this origin began to fail shows that the origin is at fault.
            if failures.deferral and self._last_response_at > failures.first_failed_at:
                self._responsive_origins.discard(split_origin(entry.url)[0])
            elif had_responded:
                self._network_down_domains.add(get_politeness_domain(entry.url))
            if len(self._network_down_domains) >= _MIN_NETWORK_DOWN_SITES:
                timeout = _CONFIRMED_OUTAGE_TIMEOUT_SECONDS
            elif self._network_down_domains:
                timeout = _SUSPECTED_OUTAGE_TIMEOUT_SECONDS
        return time.monotonic() - self._last_response_at < timeout


def _count_origin_failure(failures: _OriginFailures, error: RetryRequest) -> _Schedule:
    """Count one failure of the origin, and return when the origin is tried again."""
    failures.origin_failure_count += 1
    failures.last_counted_at = time.monotonic()
    is_slow = failures.last_counted_at - failures.first_failed_at > _SLOW_FAILURE_SECONDS
    if is_slow and failures.origin_failure_count > 1 and not error.until:
        return _schedule_retry(len(_RETRY_DELAYS_SECONDS) + 1, error)
    return _schedule_retry(failures.origin_failure_count, error)


def _schedule_retry(failure_count: int, error: RetryRequest) -> _Schedule:
    now = time.time()
    if failure_count > len(_RETRY_DELAYS_SECONDS) or error.until > now + MAX_RETRY_DELAY_SECONDS:
        return _Schedule(due_time=max(error.until, now + _PARK_SECONDS), state="parked")
    return _Schedule(due_time=max(error.until, now + _RETRY_DELAYS_SECONDS[failure_count - 1]), state="waiting")


def _get_origin_key(entry: FrontierEntry) -> _OriginKey:
    return _OriginKey(origin=split_origin(entry.url)[0], locale=entry.locale)


def _create_deferral(entry: FrontierEntry, error: RetryRequest, schedule: _Schedule) -> Deferral:
    return Deferral(
        url_prefix=f"{split_origin(entry.url)[0]}/",
        locale=entry.locale,
        state=schedule.state,
        reason=error.reason,
        due_time=schedule.due_time,
    )
