"""One locale's sites, their scores, and the minimum score that is crawled."""

import time
from collections.abc import Iterable

from vernacorpus_crawler.frontier.entry import Queue
from vernacorpus_crawler.frontier.section import SiteSection
from vernacorpus_crawler.frontier.store import Frontier
from vernacorpus_crawler.priority import scoring
from vernacorpus_crawler.priority.site_stats import SectionStats, SiteStats
from vernacorpus_crawler.priority.targets import TargetTracker

# While better sections are pending, pages in other languages get at most this share of the traffic.
_MAX_WASTED_TRAFFIC_SHARE = 0.1
# How long a locale with only low-yield sections left waits for the other locales to finish their better ones.
_LOW_YIELD_DELAY_SECONDS = 30.0
_SITE_RESCORE_INTERVAL = 64


class LocaleState:
    def __init__(self, tag: str, frontier: Frontier, target: TargetTracker, round_page_limit: int | None) -> None:
        self.tag = tag
        self.target = target
        self.sites: dict[str, SiteStats] = {}
        self.in_flight_count = 0
        self._frontier = frontier
        self._remaining_round_pages = round_page_limit
        self._crawls_low_yield = False
        # The monotonic time since which no section at or above NEW_SITE_SCORE has been pending.
        self._exhausted_since: float | None = None
        self._capped_sites: dict[str, SiteStats] = {}
        self._has_surplus_genre_sections = False
        self._scored_genre_demand = self._get_genre_demand()

    def get_site_stats(self, name: str, politeness_domain: str) -> SiteStats:
        if name not in self.sites:
            self.sites[name] = SiteStats(name=name, politeness_domain=politeness_domain)
        return self.sites[name]

    def get_stop_reason(self) -> str | None:
        if self.target.is_met:
            return "target"
        if self._remaining_round_pages is not None and self._remaining_round_pages <= 0:
            return "round"
        return None

    def get_min_score(self) -> float:
        if self.get_stop_reason():
            return scoring.RELATED_PAGE_SCORE
        counters = self.target.counters
        if self._crawls_low_yield or counters["wasted"] < _MAX_WASTED_TRAFFIC_SHARE * counters["bytes"]:
            return scoring.LOW_YIELD_SCORE
        return scoring.NEW_SITE_SCORE

    def has_enough_in_flight(self) -> bool:
        """Return whether the pages in flight are expected to complete the target or the round."""
        if self.in_flight_count < 2:
            return False
        if self._remaining_round_pages and self.in_flight_count >= self._remaining_round_pages:
            return True
        return self.in_flight_count >= self.target.estimate_pages_to_target()

    def count_round_page(self) -> None:
        if self._remaining_round_pages is not None:
            self._remaining_round_pages -= 1

    def increment_counters(self, site: SiteStats, stats: SectionStats, amounts: dict[str, int]) -> None:
        """Add `amounts` to the counters of the section, its site and the locale, and to the frontier's copy."""
        queue = self._get_queue(site, stats.section)
        for name, amount in amounts.items():
            if amount:
                site.increment_counter(stats, name, amount)
                self.target.counters[name] += amount
                self._frontier.increment_counter(queue, name, int(amount))

    def record_response(self, site: SiteStats, stats: SectionStats, amounts: dict[str, int]) -> None:
        """Add one response's `amounts` to the counters, and rescore the sections that they can affect."""
        was_capped = self.target.is_site_capped(site)
        had_hits = site.counters["hits"] > 0
        self.increment_counters(site, stats, amounts)
        if "hits" in amounts:
            self.update_target()
            self._crawls_low_yield = False
        page_count = site.counters["pages"]
        is_periodic_rescore = page_count.bit_count() == 1 or page_count % _SITE_RESCORE_INTERVAL == 0
        if is_periodic_rescore or not had_hits or was_capped != self.target.is_site_capped(site):
            self.rescore_sections(site)
        elif stats.group_counters["hits"] > 1:
            self.rescore_sections(site, [stats])
        else:
            group = (other for other in site.sections.values() if other.group_counters is stats.group_counters)
            self.rescore_sections(site, group)

    def rescore_sections(self, site: SiteStats, sections: Iterable[SectionStats] | None = None) -> None:
        """Score `sections`, or all sections of `site`, and send the changed scores to the frontier."""
        changed_scores = {}
        for stats in site.sections.values() if sections is None else sections:
            score = round(scoring.score_section(site, stats, self.target), 2)
            if score != stats.score:
                stats.score = score
                changed_scores[self._get_queue(site, stats.section)] = score
            if score == scoring.CAPPED_SCORE:
                self._capped_sites[site.name] = site
            elif score == scoring.SURPLUS_GENRE_SCORE:
                self._has_surplus_genre_sections = True
        if changed_scores:
            self._frontier.set_scores(changed_scores)

    def update_target(self) -> None:
        """Update the target's status, and rescore the sites if the demand for genres has changed."""
        self.target.update_status()
        genre_demand = self._get_genre_demand()
        if genre_demand != self._scored_genre_demand:
            self._scored_genre_demand = genre_demand
            for site in self.sites.values():
                if site.counters["documents"]:
                    self.rescore_sections(site)

    async def relax_constraints(self) -> bool:
        """Raise the site cap, then accept any genre, until a section at or above NEW_SITE_SCORE is pending.

        Return False if there is no such section even then.
        """
        while not await self._frontier.has_pending_urls({self.tag: scoring.NEW_SITE_SCORE}):
            if self._capped_sites:
                capped_sites = list(self._capped_sites.values())
                self._capped_sites.clear()
                self.target.raise_site_cap(capped_sites)
                for site in capped_sites:
                    self.rescore_sections(site)
            elif self._has_surplus_genre_sections and not self.target.accepts_any_genre:
                self.target.accepts_any_genre = True
                self.update_target()
            else:
                return False
        return True

    def update_low_yield_mode(self, *, is_exhausted: bool, are_all_exhausted: bool) -> None:
        """Crawl low-yield sections without a traffic limit if only they are left and the target needs them."""
        if not is_exhausted:
            self._exhausted_since = None
            self._crawls_low_yield = False
            return
        if self._exhausted_since is None:
            self._exhausted_since = time.monotonic()
        has_waited = time.monotonic() - self._exhausted_since > _LOW_YIELD_DELAY_SECONDS
        lacks_only_genres = self.target.is_total_met and bool(self.target.missing_genres)
        needs_more_pages = lacks_only_genres or not self.target.may_be_met()
        self._crawls_low_yield = needs_more_pages and (are_all_exhausted or has_waited)

    def _get_genre_demand(self) -> tuple[frozenset[str], bool]:
        return self.target.missing_genres, self.target.needs_only_missing_genres

    def _get_queue(self, site: SiteStats, section: SiteSection) -> Queue:
        return Queue(site.politeness_domain, self.tag, section)
