"""The plan's limits on pages, traffic and time, and the progress line with its forecast."""

import math
import sys
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from vernacorpus_core.plan.amounts import format_duration, format_size
from vernacorpus_core.plan.sections.crawl import CrawlSettings

_MAX_LISTED_LOCALES = 3
# A smaller gain in a locale's completion is too noisy to extrapolate from.
_MIN_COMPLETION_GAIN = 0.001


@dataclass(frozen=True, slots=True)
class _UsageSnapshot:
    elapsed_seconds: float
    page_count: int
    traffic_bytes: int
    disk_bytes: int
    completion_by_locale: Mapping[str, float]


class CrawlBudget:
    """Tracks usage against the limits, summed over all locales, workers and runs."""

    def __init__(self, limits: CrawlSettings) -> None:
        self._limits = limits
        self._page_count = 0
        self._image_count = 0
        self._traffic_bytes = 0
        self._disk_bytes = 0
        self._start_time = time.monotonic()
        self._first_snapshot: _UsageSnapshot | None = None
        self._peak_pending_count = 0
        self._peak_pending_seconds = 0.0

    def set_usage(self, counters_by_locale: Mapping[str, Mapping[str, int]], elapsed_seconds: float) -> None:
        """Replace this worker's running totals with the frontier's, which include other workers."""
        totals: Counter[str] = sum(map(Counter, counters_by_locale.values()), Counter())
        self._page_count = totals["stored"]
        self._image_count = totals["pictures"]
        # The frontier lacks the responses that have arrived since the last commit began.
        self._traffic_bytes = max(self._traffic_bytes, totals["traffic"])
        self._disk_bytes = totals["disk"]
        self._start_time = time.monotonic() - elapsed_seconds

    def count_page(self) -> None:
        self._page_count += 1

    def add_traffic(self, byte_count: int) -> None:
        self._traffic_bytes += byte_count

    def get_exhausted_limit(self) -> str | None:
        """Return the plan key of a limit that has been reached, if any."""
        limits = self._limits
        if limits.max_bytes and self._traffic_bytes >= limits.max_bytes:
            return "max_bytes"
        if limits.max_time and time.monotonic() - self._start_time >= limits.max_time:
            return "max_time"
        if limits.max_pages and self._page_count >= limits.max_pages:
            return "max_pages"
        return None

    def get_max_in_flight(self) -> int:
        """Return how many pages may be in flight at once without exceeding a limit."""
        limits = self._limits
        max_in_flight = sys.maxsize
        if limits.max_bytes:
            remaining_bytes = limits.max_bytes - self._traffic_bytes
            max_in_flight = max(1, remaining_bytes * self._page_count // max(1, self._traffic_bytes))
        if limits.max_pages:
            max_in_flight = min(max_in_flight, limits.max_pages - self._page_count)
        return max_in_flight

    def format_progress(self, completion_by_locale: Mapping[str, float], pending_count: int) -> str:
        """Format the least complete locales, the usage so far and the forecast as one line."""
        listed_tags = sorted(completion_by_locale, key=completion_by_locale.__getitem__)[:_MAX_LISTED_LOCALES]
        locales_text = ", ".join(f"{tag} {int(100 * completion_by_locale[tag])}%" for tag in listed_tags)
        if unlisted_count := len(completion_by_locale) - len(listed_tags):
            locales_text += f" +{unlisted_count}"
        stored_text = f"{self._page_count:,} pages"
        if self._image_count:
            stored_text += f", {self._image_count:,} pictures"
        forecast_text = self._format_forecast(completion_by_locale, pending_count)
        return f"crawl: {locales_text} | {stored_text}, {format_size(self._traffic_bytes)}{forecast_text}"

    def _estimate_drain_seconds(self, pending_count: int, elapsed_seconds: float) -> float:
        """Extrapolate the decline of `pending_count` since its peak. Return infinity while it has not declined."""
        if pending_count >= self._peak_pending_count:
            self._peak_pending_count = pending_count
            self._peak_pending_seconds = elapsed_seconds
            return math.inf if pending_count else 0.0
        seconds_since_peak = elapsed_seconds - self._peak_pending_seconds
        return seconds_since_peak * pending_count / (self._peak_pending_count - pending_count)

    def _format_forecast(self, completion_by_locale: Mapping[str, float], pending_count: int) -> str:
        """Extrapolate linearly from the usage since the first progress line of this run."""
        current = _UsageSnapshot(
            elapsed_seconds=time.monotonic() - self._start_time,
            page_count=self._page_count,
            traffic_bytes=self._traffic_bytes,
            disk_bytes=self._disk_bytes,
            completion_by_locale=completion_by_locale,
        )
        if self._first_snapshot is None:
            self._first_snapshot = current
        first = self._first_snapshot
        drain_seconds = self._estimate_drain_seconds(pending_count, current.elapsed_seconds)
        gains = {
            tag: gain
            for tag, completion in completion_by_locale.items()
            if (gain := completion - first.completion_by_locale[tag]) >= _MIN_COMPLETION_GAIN
        }
        if not gains:
            return ""
        # The remaining work as a multiple of this run's: time follows the slowest locale, volume all of them.
        time_factor = max((1 - completion_by_locale[tag]) / gain for tag, gain in gains.items())
        volume_factor = sum(1 - completion for completion in completion_by_locale.values()) / sum(gains.values())
        for limit, current_usage, first_usage in (
            (self._limits.max_time, current.elapsed_seconds, first.elapsed_seconds),
            (self._limits.max_pages, current.page_count, first.page_count),
            (self._limits.max_bytes, current.traffic_bytes, first.traffic_bytes),
        ):
            if limit and current_usage > first_usage:
                max_factor = max(0, limit - current_usage) / (current_usage - first_usage)
                time_factor = min(time_factor, max_factor)
                volume_factor = min(volume_factor, max_factor)
        # The URLs may run out before a target is met.
        if current.elapsed_seconds > first.elapsed_seconds:
            drain_factor = drain_seconds / (current.elapsed_seconds - first.elapsed_seconds)
            time_factor = min(time_factor, drain_factor)
            volume_factor = min(volume_factor, drain_factor)
        remaining_seconds = time_factor * (current.elapsed_seconds - first.elapsed_seconds)
        final_traffic_bytes = current.traffic_bytes + volume_factor * (current.traffic_bytes - first.traffic_bytes)
        final_disk_bytes = current.disk_bytes + volume_factor * (current.disk_bytes - first.disk_bytes)
        return (
            f" | forecast: {format_duration(remaining_seconds)} more,"
            f" {format_size(final_traffic_bytes)} traffic, {format_size(final_disk_bytes)} disk"
        )
