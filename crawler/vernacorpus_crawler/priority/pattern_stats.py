"""What the requests for each URL pattern of a site have yielded, and which patterns are deferred or dropped.

A request is *useful* if it gives new content, or new links that may lead to content. Otherwise it is *wasted*.
"""

import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

from vernacorpus_core.text.url_patterns import NUMBER, WILDCARD, get_url_pattern
from vernacorpus_core.text.urls import get_politeness_domain
from vernacorpus_crawler.frontier.entry import SkipRequest
from vernacorpus_crawler.frontier.site_reports import PATTERNS_STATE_KEY
from vernacorpus_crawler.priority.pattern_variants import UrlVariant, VariantComparison, list_url_variants

DROPPED_PATTERN_REASON = "trap:pattern"

_MAX_PATTERNS = 96
_MAX_PARAMETER_SETS = 6
# Numbers of consecutive wasted requests. The first defers a pattern, and the others drop it.
_DEFERRAL_STREAK = 2
# For variants of other pages, such as /topic/*?post={n}.
_VARIANT_DROP_STREAK = 5
_DEFAULT_DROP_STREAK = 12
# For /*, which mixes templates, and for pagination, whose later pages may list what no other page does.
_BROAD_DROP_STREAK = 30
_DROP_STREAK_PER_USEFUL_REQUEST = 4
_MAX_DROP_STREAK_BONUS = 100
# One in this many URLs of a dropped pattern is still fetched, and a useful one restores the pattern.
_PROBE_INTERVAL = 16
_VARIANT_PROBE_INTERVAL = 128
# A pattern that gave only errors is also probed at these skip counts, since live links may follow a run of dead ones.
_EARLY_PROBE_COUNTS = (2, 4, 8)
# A parameter is redundant if it repeated the base page with this many values. One value is no evidence: ?strona=1 is
# the first page. Nor is one base URL: /index.php?id=7 may serve the front page because that id is unknown.
_MIN_REPEATING_VALUES = 4
_MIN_REPEATED_BASE_URLS = 2
# The repeats must also exceed the variants with new text by this factor.
_MIN_REPEATS_PER_DIFFERENCE = 3
# A site marks its actions with rel=nofollow if this many such links were wasted, and none was useful.
_NOFOLLOW_SAMPLE_SIZE = 4
# Inspecting a page costs as much as crawling it, so a series of content pages is only sampled.
_INSPECTED_CONTENT_STREAKS = frozenset((0, 1, 2, 12))
_INSPECTION_INTERVAL = 64
# Added to a URL's priority, which is otherwise minus its depth.
_CONTENT_PRIORITY_BONUS = 2.0
_DEFERRED_PRIORITY_PENALTY = 1000.0
_PAGE_PARAMETERS = frozenset(("page", "paged", "pg", "start", "offset"))
_PAGINATION = re.compile(rf"(?:[/?&](?:{'|'.join(sorted(_PAGE_PARAMETERS))})[-_/=]?|/p)\{{n\}}|\*/\{{n\}}/?$")
# Beside a thread's or an article's id, `p` would be a page number.
_POST_QUERY = re.compile(r"(?:f=\{n\}&)?(?:p|pid|post|postid)=\{n\}")
_THREAD_PARAMETER = re.compile(r"[?&](?:t|tid|topic|threadid)=\{n\}")
_ROOT_PATTERN = re.compile(r"[^/]*/(?:#!?/?)?\*(?:\.\w+|/)?")


class ParameterStats(TypedDict):
    """How the URLs of a pattern compared with the same URLs without some of their parameters."""

    repeats: int
    differences: int
    # Checksums of the first distinct values and base URLs among the repeats.
    values: list[int]
    base_urls: list[int]


class PatternStats(TypedDict):
    """The frontier stores this as JSON."""

    requests: int
    bytes: int
    useful: int
    # The numbers of consecutive wasted requests and of consecutive content pages.
    waste_streak: int
    content_streak: int
    # URLs that were not requested, because the pattern is dropped or for another reason, such as robots.txt.
    skipped: int
    # Every link to the pattern so far had rel=nofollow.
    is_nofollow: bool
    # By `UrlVariant.parameter_names`.
    parameters: NotRequired[dict[str, ParameterStats]]


@dataclass(frozen=True, slots=True)
class UrlPattern:
    text: str
    stats: PatternStats
    # All patterns of the site, for the same locale.
    site_patterns: dict[str, PatternStats]

    @property
    def has_content(self) -> bool:
        """Whether the last response was a content page."""
        return self.stats["content_streak"] > 0

    @property
    def is_pagination(self) -> bool:
        return _PAGINATION.search(self.text) is not None

    @property
    def is_deferred(self) -> bool:
        stats = self.stats
        is_unproven_nofollow = stats["is_nofollow"] and not stats["useful"]
        return is_unproven_nofollow or stats["waste_streak"] >= _DEFERRAL_STREAK + min(stats["useful"], 10)

    @property
    def is_on_trial(self) -> bool:
        """Whether the last requests were wasted. For a variant, one is enough, and so is having had no request."""
        waste_streak = self.stats["waste_streak"]
        return waste_streak >= _DEFERRAL_STREAK or (
            (waste_streak > 0 or not self.stats["requests"]) and self.is_variant()
        )

    @property
    def is_inspection_due(self) -> bool:
        stats = self.stats
        return stats["content_streak"] in _INSPECTED_CONTENT_STREAKS or stats["requests"] % _INSPECTION_INTERVAL == 0

    @property
    def is_promising(self) -> bool:
        """Whether a new link to the pattern may lead to content."""
        stats = self.stats
        return not self.is_deferred and bool(stats["requests"] or not stats["skipped"])

    def get_priority_adjustment(self) -> float:
        if self.is_deferred:
            return -_DEFERRED_PRIORITY_PENALTY
        # A variant must not precede the page without its parameter, since only that page shows it to be redundant.
        return _CONTENT_PRIORITY_BONUS if self.has_content and not ("?" in self.text and self.is_variant()) else 0.0

    def check_request(self, url: str) -> None:
        """Raise `SkipRequest` if the pattern is dropped, unless this request is due as a probe."""
        stats = self.stats
        if stats["is_nofollow"] and not stats["useful"] and self._is_nofollow_action():
            detail = "this site's links with rel=nofollow gave nothing new"
            probe_interval = _VARIANT_PROBE_INTERVAL
        elif stats["waste_streak"] >= _VARIANT_DROP_STREAK and stats["waste_streak"] >= self._get_drop_streak(url):
            detail = f"{stats['waste_streak']} consecutive requests like {self.text} gave nothing new"
            probe_interval = _VARIANT_PROBE_INTERVAL if self.is_variant() else _PROBE_INTERVAL
        else:
            return
        self._skip_unless_probe(detail, probe_interval)

    def find_redundant_variant(self, url: str) -> UrlVariant | None:
        """Return `url` as a variant of a base URL, if other URLs of the pattern have repeated their base pages."""
        parameter_stats = self.stats.get("parameters")
        if not parameter_stats:
            return None
        for variant in list_url_variants(url):
            stats = parameter_stats.get(variant.parameter_names)
            if stats and _is_redundant(stats) and _PAGE_PARAMETERS.isdisjoint(variant.parameter_names.split("&")):
                return variant
        return None

    def skip_variant(self, variant: UrlVariant) -> None:
        """Raise `SkipRequest`, unless this request is due as a probe."""
        detail = f"on this site, the page is the same without the parameter {variant.parameter_names}"
        self._skip_unless_probe(detail, _VARIANT_PROBE_INTERVAL)

    def record_comparison(self, comparison: VariantComparison) -> None:
        variant = comparison.variant
        parameter_stats = self.stats.setdefault("parameters", {})
        if variant.parameter_names not in parameter_stats and len(parameter_stats) >= _MAX_PARAMETER_SETS:
            return
        empty_stats = ParameterStats(repeats=0, differences=0, values=[], base_urls=[])
        stats = parameter_stats.setdefault(variant.parameter_names, empty_stats)
        if comparison.is_repeat:
            stats["repeats"] += 1
            _add_checksum(stats["values"], variant.parameters, max_count=_MIN_REPEATING_VALUES)
            _add_checksum(stats["base_urls"], variant.base_url, max_count=_MIN_REPEATED_BASE_URLS)
        else:
            stats["differences"] += 1

    def record_skip(self) -> None:
        self.stats["skipped"] += 1

    def revoke_skips(self, url_count: int) -> None:
        self.stats["skipped"] = max(0, self.stats["skipped"] - url_count)

    def record_request(self, byte_count: int = 0, *, is_useful: bool | None, is_content: bool = False) -> None:
        """`is_useful` is None for a response that says nothing about the pattern."""
        stats = self.stats
        stats["requests"] += 1
        stats["bytes"] += byte_count
        if is_useful is not None:
            stats["useful"] += is_useful
            stats["waste_streak"] = 0 if is_useful else stats["waste_streak"] + 1
            stats["content_streak"] = stats["content_streak"] + 1 if is_content else 0

    def record_redirect(self, byte_count: int = 0, *, is_useful: bool | None) -> None:
        """A redirect to a new URL raises the pattern's limit only once, since other links usually lead there too."""
        useful_count = self.stats["useful"]
        self.record_request(byte_count, is_useful=is_useful)
        self.stats["useful"] = useful_count or self.stats["useful"]

    def _skip_unless_probe(self, detail: str, probe_interval: int) -> None:
        self.record_skip()
        skip_count = self.stats["skipped"]
        is_early_probe = (
            probe_interval == _PROBE_INTERVAL and not self.stats["bytes"] and skip_count in _EARLY_PROBE_COUNTS
        )
        if skip_count % probe_interval and not is_early_probe:
            raise SkipRequest(DROPPED_PATTERN_REASON, detail)

    def _is_nofollow_action(self) -> bool:
        if self.is_pagination:
            return False
        sample = [stats for stats in self.site_patterns.values() if stats["is_nofollow"]]
        wasted_count = sum(stats["waste_streak"] for stats in sample)
        return wasted_count >= _NOFOLLOW_SAMPLE_SIZE and not any(stats["useful"] for stats in sample)

    def is_permalink_to(self, canonical_url: str) -> bool:
        """Return whether the pattern names a forum's post, and `canonical_url` is the same script's URL of a thread."""
        script, _, query = self.text.partition("?")
        if not _POST_QUERY.fullmatch(query):
            return False
        canonical_pattern = get_url_pattern(canonical_url)
        return canonical_pattern.startswith(f"{script}?") and _THREAD_PARAMETER.search(canonical_pattern) is not None

    def is_variant(self) -> bool:
        """Return whether the pattern adds a parameter or a route to what already names a page."""
        path, separator, suffix = self.text.replace("#", "?").partition("?")
        return bool(separator) and ("&" in suffix or WILDCARD in path or NUMBER in path)

    def _has_untried_value(self, url: str) -> bool:
        """Return whether only a few other values repeated their base pages, as ?strona=1 does and ?strona=2 may not."""
        parameter_stats = self.stats.get("parameters", {})
        for variant in list_url_variants(url) if parameter_stats else ():
            stats = parameter_stats.get(variant.parameter_names)
            values = stats["values"] if stats else []
            if 0 < len(values) < _MIN_REPEATING_VALUES and _compute_checksum(variant.parameters) not in values:
                return True
        return False

    def _get_drop_streak(self, url: str) -> int:
        if self.is_pagination or _ROOT_PATTERN.fullmatch(self.text):
            base_streak = _BROAD_DROP_STREAK
        else:
            base_streak = _VARIANT_DROP_STREAK if self.is_variant() else _DEFAULT_DROP_STREAK
        if self._has_untried_value(url):
            base_streak += _MIN_REPEATING_VALUES
        return base_streak + min(_MAX_DROP_STREAK_BONUS, _DROP_STREAK_PER_USEFUL_REQUEST * self.stats["useful"])


def _is_redundant(stats: ParameterStats) -> bool:
    return (
        len(stats["values"]) >= _MIN_REPEATING_VALUES
        and len(stats["base_urls"]) >= _MIN_REPEATED_BASE_URLS
        and stats["repeats"] > _MIN_REPEATS_PER_DIFFERENCE * stats["differences"]
    )


def _compute_checksum(text: str) -> int:
    return zlib.crc32(text.encode())


def _add_checksum(checksums: list[int], text: str, *, max_count: int) -> None:
    checksum = _compute_checksum(text)
    if len(checksums) < max_count and checksum not in checksums:
        checksums.append(checksum)


class PatternRegistry:
    """Keeps the statistics in each site's state, so that they pass to the next worker that leases the site."""

    def __init__(self, get_site_state: Callable[[str], dict[str, Any]]) -> None:
        self._get_site_state = get_site_state

    def get_pattern(self, url: str, tag: str, *, is_nofollow: bool | None = None) -> UrlPattern:
        """Return the pattern of `url`, whose site must be leased. For a link, `is_nofollow` gives its rel attribute."""
        site_patterns = self._get_site_patterns(url, tag)
        text = get_url_pattern(url)
        stats = site_patterns.get(text)
        if stats is None:
            if len(site_patterns) >= _MAX_PATTERNS:
                del site_patterns[min(site_patterns, key=lambda key: site_patterns[key]["requests"])]
            stats = PatternStats(
                requests=0,
                bytes=0,
                useful=0,
                waste_streak=0,
                content_streak=0,
                skipped=0,
                is_nofollow=bool(is_nofollow),
            )
            site_patterns[text] = stats
        elif is_nofollow is False:
            stats["is_nofollow"] = False
        return UrlPattern(text=text, stats=stats, site_patterns=site_patterns)

    def restore_patterns(self, url: str, tag: str) -> None:
        """Give the dropped patterns of the site of `url` another trial, since the site may have changed."""
        for stats in self._get_site_patterns(url, tag).values():
            stats["waste_streak"] = 0
            stats.pop("parameters", None)

    def _get_site_patterns(self, url: str, tag: str) -> dict[str, PatternStats]:
        patterns_by_locale = self._get_site_state(get_politeness_domain(url)).setdefault(PATTERNS_STATE_KEY, {})
        site_patterns: dict[str, PatternStats] = patterns_by_locale.setdefault(tag, {})
        return site_patterns
