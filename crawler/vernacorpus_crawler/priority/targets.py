"""A locale's progress towards its target: what curation kept, plus an estimate for the pages stored since."""

import math
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from vernacorpus_core.plan.model import LocalePlan
from vernacorpus_core.workspace.needs import CorpusSize, LocaleYield
from vernacorpus_crawler.priority.site_stats import CrawlCounters, SiteStats

# The share of a target that one site may supply while other sites have pages left.
_MAX_SITE_SHARE = 0.1
_SITE_CAP_GROWTH = 1.2
# The kept rate assumed before the first curation, and its weight in curated documents.
_PRIOR_KEPT_RATE = 0.8
_PRIOR_WEIGHT = 5
_MIN_KEPT_RATE = 0.02
# A rate can exceed 1 because the crawl's estimate may be too low.
_MAX_KEPT_RATES = {"documents": 1.3, "tokens": 2.5}
# Overshoot the remainder of a target by this factor, so that a further round is seldom needed.
_SAFETY_MARGIN = 1.08
_DEFAULT_TOKENS_PER_PAGE = 500


class _YieldMetric(NamedTuple):
    """Documents or tokens, of one genre or of all."""

    unit: str
    genre: str | None = None

    @property
    def counter_name(self) -> str:
        return f"{self.unit}:{self.genre}" if self.genre else self.unit


class TargetTracker:
    def __init__(
        self,
        locale_plan: LocalePlan,
        curated: LocaleYield,
        counters: CrawlCounters,
        *,
        curated_share: float,
        incomplete_page_count: int,
    ) -> None:
        """`curated_share` of the stored pages are curated; `incomplete_page_count` of those await images or frames."""
        self.counters = counters
        self._curated = curated
        self._curated_share = curated_share
        self._incomplete_page_count = incomplete_page_count
        self._targets = {unit: amount for unit, amount in dict(locale_plan.target).items() if amount}
        self._genre_shares = {genre: share for genre, share in locale_plan.genres.items() if share}
        self._unit = "tokens" if "tokens" in self._targets else "documents"
        # The crawl's estimates for the pages that have been curated.
        self._curated_estimates = {name: amount * curated_share for name, amount in counters.items()}
        self._kept_amounts = self._compute_kept_amounts()
        self._kept_rates = {metric: self._compute_kept_rate(metric) for metric in self._kept_amounts}
        self.site_cap: float = _MAX_SITE_SHARE * self._targets[self._unit]
        # Set once no site offers the missing genres. Text of any genre then fills the target.
        self.accepts_any_genre = False
        self.missing_genres: frozenset[str] = frozenset()
        self.is_total_met = False
        self.is_met = False
        # Whether the remainder of the target is reserved for the missing genres.
        self.needs_only_missing_genres = False
        self.update_status()

    def update_status(self) -> None:
        """Recompute the public flags after `counters` changed."""
        missing_genres: set[str] = set()
        has_unreserved_remainder = False
        self.is_total_met = True
        for unit, target in self._targets.items():
            total = self._estimate_yield(_YieldMetric(unit))
            shortfalls = self._get_genre_shortfalls(unit)
            missing_genres.update(genre for genre, shortfall in shortfalls.items() if shortfall > 1e-6)
            self.is_total_met &= total >= target
            has_unreserved_remainder |= total + sum(shortfalls.values()) < target
        self.missing_genres = frozenset(missing_genres)
        self.is_met = self.is_total_met and not missing_genres
        self.needs_only_missing_genres = (
            bool(missing_genres) and not has_unreserved_remainder and (self.is_total_met or not self.accepts_any_genre)
        )

    def may_be_met(self) -> bool:
        """Return whether the target is met if curation keeps every page stored since it last ran."""
        return all(
            self._estimate_yield(_YieldMetric(unit), min_kept_rate=1.0) >= target
            for unit, target in self._targets.items()
        )

    def get_completion(self) -> float:
        """Return the filled share of the target. Other genres do not fill the share of a missing genre."""
        missing_shares = []
        for unit, target in self._targets.items():
            total_shortfall = target - self._estimate_yield(_YieldMetric(unit))
            genre_shortfall = sum(self._get_genre_shortfalls(unit).values())
            missing_shares.append(max(total_shortfall, genre_shortfall) / target)
        return 1 - float(max(missing_shares))

    def estimate_pages_to_target(self) -> int:
        return self._estimate_page_count((1 - self.get_completion()) * self._targets[self._unit])

    def estimate_pages_to_cap(self, site: SiteStats) -> int:
        return self._estimate_page_count(self.site_cap - self.get_site_yield(site))

    def get_site_yield(self, site: SiteStats) -> float:
        return site.counters[self._unit] + site.yield_correction

    def is_site_capped(self, site: SiteStats) -> bool:
        return self.get_site_yield(site) >= self.site_cap

    def raise_site_cap(self, capped_sites: Collection[SiteStats]) -> None:
        """Raise the cap far enough to release at least one of `capped_sites`."""
        lowest_yield = min(map(self.get_site_yield, capped_sites))
        self.site_cap = max(self.site_cap, lowest_yield) * _SITE_CAP_GROWTH

    def correct_site_yields(self, sites: Collection[SiteStats]) -> None:
        """Set each site's `kept_rate` and `yield_correction` from what curation kept."""
        if self._incomplete_page_count:
            return
        # Curation's site names have no port.
        estimates: Counter[str] = Counter()
        for site in sites:
            estimates[_strip_port(site.name)] += site.counters[self._unit]
        for site in sites:
            site_name = _strip_port(site.name)
            if curated_estimate := estimates[site_name] * self._curated_share:
                kept_rate = getattr(self._curated.sites.get(site_name, CorpusSize()), self._unit) / curated_estimate
                site.yield_correction = (kept_rate - 1) * site.counters[self._unit] * self._curated_share
                document_count = site.counters["documents"] * self._curated_share
                site.kept_rate = (min(1.0, kept_rate) * document_count + 1) / (document_count + 1)

    def _estimate_yield(self, metric: _YieldMetric, min_kept_rate: float = 0.0) -> float:
        name = metric.counter_name
        uncurated_estimate = max(0.0, self.counters[name] - self._curated_estimates.get(name, 0))
        return self._kept_amounts[metric] + uncurated_estimate * max(min_kept_rate, self._kept_rates[metric])

    def _estimate_page_count(self, amount: float) -> int:
        """Estimate how many pages in the target language yield `amount`, in the target's unit."""
        document_count = self.counters["documents"]
        amount_per_page = self.counters[self._unit] / document_count if document_count else 0
        default_per_page = 1 if self._unit == "documents" else _DEFAULT_TOKENS_PER_PAGE
        return math.ceil(amount / (amount_per_page or default_per_page))

    def _get_genre_shortfalls(self, unit: str) -> dict[str, float]:
        return {
            genre: max(0.0, share * self._targets[unit] - self._estimate_yield(_YieldMetric(unit, genre)))
            for genre, share in self._genre_shares.items()
        }

    def _compute_kept_amounts(self) -> dict[_YieldMetric, float]:
        """Return what curation kept, plus what it is expected to keep once the incomplete pages are complete."""
        document_count = self._curated_estimates.get("documents", 0)
        incomplete_share = min(1.0, self._incomplete_page_count / document_count) if document_count else 0.0
        kept_amounts = {}
        for genre in (None, *self._genre_shares):
            kept_count = self._curated.genres.get(genre, CorpusSize()) if genre else self._curated.kept
            for unit, amount in dict(kept_count).items():
                metric = _YieldMetric(unit, genre)
                estimate = self._curated_estimates.get(metric.counter_name, 0)
                kept_amounts[metric] = amount + _PRIOR_KEPT_RATE * incomplete_share * estimate
        return kept_amounts

    def _compute_kept_rate(self, metric: _YieldMetric) -> float:
        """Return the ratio of kept to estimated yield, smoothed towards the prior while few documents are curated."""
        estimate = self._curated_estimates.get(metric.counter_name)
        if not estimate:
            return self._compute_kept_rate(_YieldMetric(metric.unit)) if metric.genre else _PRIOR_KEPT_RATE
        document_count = self._curated_estimates.get("documents", 0)
        weight = document_count / (document_count + _PRIOR_WEIGHT)
        observed_rate = self._kept_amounts[metric] / estimate / _SAFETY_MARGIN
        kept_rate = weight * observed_rate + (1 - weight) * _PRIOR_KEPT_RATE
        return min(_MAX_KEPT_RATES[metric.unit], max(_MIN_KEPT_RATE, kept_rate))


def _strip_port(site_name: str) -> str:
    host, _, port = site_name.rpartition(":")
    return host if host and port.isdigit() else site_name
