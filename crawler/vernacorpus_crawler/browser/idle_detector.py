"""Decides when a page has finished loading its text."""

import asyncio
import time
from typing import NamedTuple

from playwright.async_api import Error

from vernacorpus_crawler.browser.context_pool import PAGE_FUNCTIONS, PooledContext

# How long the text and the network must have been idle while a timer is pending, or while any other work may be.
_TIMER_IDLE_SECONDS = 1.2
_OTHER_WORK_IDLE_SECONDS = 0.4
_NAVIGATION_POLL_SECONDS = 0.05
# A smaller change in the text length, such as that of a running clock, counts as idle.
_MAX_IDLE_LENGTH_CHANGE = 3


class _Observation(NamedTuple):
    initial_text_length: int
    final_text_length: int
    has_timer: bool
    has_other_work: bool


class IdleDetector:
    def __init__(self, pooled_context: PooledContext) -> None:
        self._pooled_context = pooled_context
        self._text_length: int | None = None
        self._last_activity_time = time.monotonic()

    def record_activity(self) -> None:
        self._last_activity_time = time.monotonic()

    async def check_idle(self, min_idle_seconds: float) -> bool:
        """Observe the page for a moment, and return whether it has been idle for as long as its pending work needs."""
        pooled_context = self._pooled_context
        initial_event_count = pooled_context.network_event_count
        observation = await self._observe_page()
        if observation is None:
            self.record_activity()
            await asyncio.sleep(_NAVIGATION_POLL_SECONDS)
            return False
        is_changing = _has_length_changed(observation.initial_text_length, observation.final_text_length)
        if is_changing or _has_length_changed(self._text_length, observation.initial_text_length):
            self.record_activity()
        self._text_length = observation.final_text_length
        has_used_network = pooled_context.open_request_ids or pooled_context.network_event_count != initial_event_count
        if observation.has_timer:
            min_idle_seconds = max(min_idle_seconds, _TIMER_IDLE_SECONDS)
        elif observation.has_other_work or has_used_network or is_changing:
            min_idle_seconds = max(min_idle_seconds, _OTHER_WORK_IDLE_SECONDS)
        return time.monotonic() - self._last_activity_time >= min_idle_seconds

    async def _observe_page(self) -> _Observation | None:
        """Return None while the page is loading."""
        try:
            result = await self._pooled_context.page.evaluate(f"{PAGE_FUNCTIONS}.observeActivity()")
        except Error as error:
            # Playwright has no exception type for an evaluation that a navigation interrupted.
            if "navigat" not in error.message:
                raise
            return None
        if not isinstance(result, dict):
            return None
        return _Observation(
            initial_text_length=_parse_length(result.get("initialTextLength")),
            final_text_length=_parse_length(result.get("finalTextLength")),
            has_timer=bool(result.get("hasTimer")),
            has_other_work=bool(result.get("hasOtherWork")),
        )


def _parse_length(value: object) -> int:
    """The page's scripts can make the observation return anything."""
    return value if isinstance(value, int) else 0


def _has_length_changed(old_length: int | None, new_length: int) -> bool:
    return old_length is None or abs(new_length - old_length) > _MAX_IDLE_LENGTH_CHANGE
