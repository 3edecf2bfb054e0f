"""Spaces the requests to each politeness domain. Only this module writes the time of a domain's next request."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC
from email.utils import parsedate_to_datetime

from scrapy.http import Response

from vernacorpus_crawler.downloader.messages import get_header
from vernacorpus_crawler.frontier.entry import RetryRequest

# The longest delay that a request waits for. After a longer one, the frontier reschedules the URL.
MAX_DELAY_SECONDS = 60.0
_MAX_BACKOFF_SECONDS = MAX_DELAY_SECONDS / 2
_MAX_RETRY_AFTER_SECONDS = 30 * 86400.0
_MIN_SLOTS_BEFORE_EVICTION = 10_000


@dataclass(slots=True)
class _DomainSlot:
    """Times are wall-clock times, because the frontier passes them between processes."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    last_response_time: float = 0.0
    next_request_time: float = 0.0
    backoff_seconds: float = 0.0


@dataclass(slots=True)
class _SharedSlot:
    """Any number of requests may hold a slot that has no delay."""

    slot: _DomainSlot

    async def __aenter__(self) -> None:
        await _wait_for_slot(self.slot, delay=0)

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            # If this request was for robots.txt, its Crawl-delay applies to the next one.
            self.slot.last_response_time = time.time()


class Throttle:
    def __init__(self, min_delay: float) -> None:
        self._min_delay = min_delay
        self._slots: dict[str, _DomainSlot] = {}
        self._eviction_threshold = _MIN_SLOTS_BEFORE_EVICTION

    def get_next_request_time(self, domain: str) -> float:
        slot = self._slots.get(domain)
        return slot.next_request_time if slot else 0.0

    def defer_until(self, domain: str, timestamp: float) -> None:
        """Allow no request to `domain` before `timestamp`. The time never moves backward."""
        slot = self._get_slot(domain)
        slot.next_request_time = max(slot.next_request_time, timestamp)

    def acquire_slot(self, domain: str, crawl_delay: float = 0.0) -> AbstractAsyncContextManager[None]:
        """Wait until `domain` may be requested. Unless the delay is 0, only one request holds the slot at a time."""
        delay = max(self._min_delay, crawl_delay)
        return self._hold_slot(domain, delay) if delay else _SharedSlot(self._get_slot(domain))

    @asynccontextmanager
    async def _hold_slot(self, domain: str, delay: float) -> AsyncIterator[None]:
        slot = self._get_slot(domain)
        async with slot.lock:
            await _wait_for_slot(slot, delay)
            start_time = time.monotonic()
            try:
                yield
            finally:
                # The delay before the next request is at least the latency of this response.
                latency = min(time.monotonic() - start_time, _MAX_BACKOFF_SECONDS)
                slot.last_response_time = time.time()
                self.defer_until(domain, slot.last_response_time + max(delay, slot.backoff_seconds, latency))

    def restart_delay(self, domain: str, crawl_delay: float) -> None:
        """Delay the next request after one that was sent without `acquire_slot`."""
        if delay := max(self._min_delay, crawl_delay):
            self.defer_until(domain, time.time() + delay)

    def update_backoff(self, domain: str, *, is_overloaded: bool) -> None:
        """Double the domain's backoff after a failure, and halve it after a success."""
        if not self._min_delay:
            return
        slot = self._get_slot(domain)
        if is_overloaded:
            slot.backoff_seconds = min(2 * max(slot.backoff_seconds, self._min_delay), _MAX_BACKOFF_SECONDS)
        else:
            slot.backoff_seconds /= 2

    def _get_slot(self, domain: str) -> _DomainSlot:
        if domain not in self._slots:
            if len(self._slots) >= self._eviction_threshold:
                self._evict_idle_slots()
            self._slots[domain] = _DomainSlot()
        return self._slots[domain]

    def _evict_idle_slots(self) -> None:
        cutoff_time = time.time() - 2 * MAX_DELAY_SECONDS
        self._slots = {
            domain: slot
            for domain, slot in self._slots.items()
            if slot.lock.locked() or max(slot.next_request_time, slot.last_response_time) >= cutoff_time
        }
        self._eviction_threshold = max(_MIN_SLOTS_BEFORE_EVICTION, 2 * len(self._slots))


async def _wait_for_slot(slot: _DomainSlot, delay: float) -> None:
    earliest_time = slot.last_response_time + delay if delay else 0
    while (wait_seconds := max(slot.next_request_time, earliest_time) - time.time()) > 0:
        if wait_seconds > max(MAX_DELAY_SECONDS, delay) + 1:
            raise RetryRequest("retry_after", until=time.time() + wait_seconds)
        await asyncio.sleep(wait_seconds)


def parse_retry_after(response: Response) -> float:
    """Return the local wall-clock time that Retry-After specifies, or 0."""
    value = (get_header(response, "retry-after") or "").strip()
    now = time.time()
    try:
        seconds = float(value)
    except ValueError:
        # A date is relative to the server's clock, which may differ from ours.
        server_time = _parse_http_date(get_header(response, "date") or "") or now
        seconds = _parse_http_date(value) - server_time
    return now + min(seconds, _MAX_RETRY_AFTER_SECONDS) if seconds > 0 else 0.0


def _parse_http_date(value: str) -> float:
    try:
        date = parsedate_to_datetime(value)
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    except ValueError, OverflowError:
        return 0.0
