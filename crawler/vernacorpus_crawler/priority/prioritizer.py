"""The interface between prioritization and the rest of the crawl."""

import asyncio
import math
from collections import Counter
from collections.abc import Collection, Mapping

from vernacorpus_core.text.urls import get_politeness_domain
from vernacorpus_core.workspace.needs import NEEDS_FILE, CorpusYields, LocaleYield
from vernacorpus_crawler.discovery.scope import get_site_key
from vernacorpus_crawler.frontier.entry import FrontierEntry, Queue
from vernacorpus_crawler.frontier.section import SectionKind, SiteSection
from vernacorpus_crawler.frontier.store import Frontier
from vernacorpus_crawler.job import CrawlJob
from vernacorpus_crawler.priority import scoring
from vernacorpus_crawler.priority.budgets import CrawlBudget
from vernacorpus_crawler.priority.locale_state import LocaleState
from vernacorpus_crawler.priority.pattern_stats import PatternRegistry
from vernacorpus_crawler.priority.site_stats import SectionStats, SiteStats
from vernacorpus_crawler.priority.targets import TargetTracker
from vernacorpus_crawler.priority.yield_estimator import PageYieldEstimate

_MAX_BATCH_SIZE = 32
# Near a target, few pages are in flight at once. A slow response delays the other requests for at most this long.
_ADMISSION_TIMEOUT_SECONDS = 2.0


class Prioritizer:
    """Assigns entries to sections, scores the sections from the responses, and enforces targets and limits."""

    def __init__(self, job: CrawlJob, frontier: Frontier) -> None:
        self._job = job
        self._frontier = frontier
        self._budget = CrawlBudget(job.plan.crawl)
        self._locale_states: dict[str, LocaleState] = {}
        self.patterns = PatternRegistry(frontier.get_site_state)
        self._in_flight_count = 0
        self._slot_released = asyncio.Event()
        # Messages for the user, by locale.
        self.notes: dict[str, set[str]] = {tag: set() for tag in job.identities}
        # The locales that may send no request in this run, each with the reason.
        self.halt_reasons: dict[str, str] = {}

    def halt_locale(self, tag: str, reason: str, message: str) -> None:
        self.halt_reasons[tag] = reason
        self.notes[tag].add(message)

    def load_state(self, incomplete_page_counts: Mapping[str, int]) -> None:
        """Load the counters and rescore the queues, since the plan or the corpus may have changed.

        `incomplete_page_counts` has, for each locale, the number of pages that await images or frames.
        """
        needs = self._job.workspace.read(NEEDS_FILE, CorpusYields) or CorpusYields()
        totals = self._frontier.get_totals()
        self._budget.set_usage(totals, self._frontier.get_crawl_seconds())
        for tag in self._job.identities:
            curated = needs.locales.get(tag, LocaleYield())
            target = TargetTracker(
                self._job.plan.locales[tag],
                curated,
                Counter(totals.get(tag, {})),
                curated_share=min(1.0, curated.stored / max(1, self._frontier.get_stored_page_count(tag))),
                incomplete_page_count=incomplete_page_counts.get(tag, 0),
            )
            self._locale_states[tag] = LocaleState(tag, self._frontier, target, self._job.round_pages)
        self._load_sites(None)

    def reload_leased_sites(self, politeness_domains: Collection[str]) -> None:
        """Reload newly leased sites, which another worker may have crawled in the meantime."""
        if politeness_domains:
            self._load_sites(politeness_domains)

    def get_site_stats(self, url: str, tag: str) -> SiteStats:
        locale_state = self._locale_states[tag]
        site_key = get_site_key(url)
        return locale_state.sites.get(site_key) or locale_state.get_site_stats(site_key, get_politeness_domain(url))

    def assign_section(self, entry: FrontierEntry, kind: SectionKind | None = None) -> SiteSection:
        """Return the section for a new entry. A new section is scored here, before its first URL is enqueued."""
        locale_state = self._locale_states[entry.locale]
        site = self.get_site_stats(entry.url, entry.locale)
        section = site.select_section(entry.url, entry.scope, self._job.plan.parsed_locales[entry.locale], kind)
        stats = site.get_section_stats(section)
        if not site.counters["named"] and (entry.seed_origin == "plan" or entry.purpose == "hub"):
            locale_state.increment_counters(site, stats, {"named": 1})
            locale_state.rescore_sections(site)
        elif stats.score is None:
            locale_state.rescore_sections(site, [stats])
        return section

    def get_min_scores(self) -> dict[str, float]:
        """Return the minimum score that is crawled, for each locale that may still send requests."""
        min_scores = {tag: self._get_min_score(locale_state) for tag, locale_state in self._locale_states.items()}
        return {tag: min_score for tag, min_score in min_scores.items() if min_score < math.inf}

    def get_stop_reason(self, tag: str) -> str | None:
        reason = self._locale_states[tag].get_stop_reason()
        return reason if reason == "target" else self._budget.get_exhausted_limit() or reason

    def get_idle_reason(self, tag: str) -> str:
        """Return why a locale without a stop reason leaves URLs pending."""
        return "target" if self._locale_states[tag].target.may_be_met() else "barren"

    def get_batch_size(self, queue: Queue) -> int:
        """Return how many URLs of `queue` to fetch before selecting a queue again. It grows with the section's hits."""
        site, stats = self._get_queue_stats(queue)
        if stats.section.kind in (SectionKind.RELATED_PAGES, SectionKind.MISSING_RESOURCES):
            return _MAX_BATCH_SIZE
        pages_to_cap = self._locale_states[queue.locale].target.estimate_pages_to_cap(site)
        hit_count = stats.counters["hits"]
        earned_size = max(hit_count, 2 * hit_count - stats.counters["misses"])
        return max(1, min(_MAX_BATCH_SIZE, earned_size, pages_to_cap))

    async def acquire_slot(self, entry: FrontierEntry) -> bool:
        """Acquire an in-flight slot for `entry`, or return False if its score is too low to fetch it now.

        Waits while the pages in flight may complete a target or reach a limit. The caller must release the slot.
        """
        locale_state = self._locale_states[entry.locale]
        _, stats = self._get_entry_stats(entry)
        score = stats.score
        has_timed_out = False
        while score is None or score >= self._get_min_score(locale_state):
            if self._has_free_slot(entry, ignore_target=has_timed_out):
                self._in_flight_count += 1
                locale_state.in_flight_count += 1
                return True
            self._slot_released.clear()
            try:
                await asyncio.wait_for(self._slot_released.wait(), _ADMISSION_TIMEOUT_SECONDS)
            except TimeoutError:
                has_timed_out = True
        return False

    def release_slot(self, entry: FrontierEntry) -> None:
        self._in_flight_count -= 1
        self._locale_states[entry.locale].in_flight_count -= 1
        self._slot_released.set()

    def record_response(
        self, entry: FrontierEntry, byte_count: int, estimate: PageYieldEstimate | None = None, genre: str | None = None
    ) -> None:
        """Count a response. `estimate` is None for one that says nothing about the site's language, like a sitemap."""
        self._budget.add_traffic(byte_count)
        amounts = {"pages": 1, "bytes": byte_count}
        if estimate:
            amounts |= _get_yield_amounts(estimate, byte_count, genre)
        site, stats = self._get_entry_stats(entry)
        self._locale_states[entry.locale].record_response(site, stats, amounts)

    def record_stored_response(self, entry: FrontierEntry, disk_bytes: int) -> None:
        """Count a record that was written to a WARC file."""
        locale_state = self._locale_states[entry.locale]
        amounts = {"disk": disk_bytes}
        if entry.purpose == "image":
            amounts["pictures"] = 1
        else:
            amounts["stored"] = 1
            self._budget.count_page()
        if entry.purpose == "evidence":
            amounts["evidence"] = 1
        elif entry.purpose == "page":
            locale_state.count_round_page()
        site, stats = self._get_entry_stats(entry)
        locale_state.increment_counters(site, stats, amounts)

    def increment_counter(self, entry: FrontierEntry, counter_name: str) -> None:
        """Add one to a counter of the entry's section and site."""
        site, stats = self._get_entry_stats(entry)
        self._locale_states[entry.locale].increment_counters(site, stats, {counter_name: 1})

    async def sync_with_frontier(self) -> None:
        """Load the totals of all workers, and relax the constraints of each locale that has run out of URLs."""
        totals = self._frontier.get_totals()
        self._budget.set_usage(totals, self._frontier.get_crawl_seconds())
        for tag, locale_state in self._locale_states.items():
            locale_state.target.counters = Counter(totals.get(tag, {}))
            locale_state.update_target()
        exhaustion_by_tag = {
            tag: not await locale_state.relax_constraints()
            for tag, locale_state in self._locale_states.items()
            if not locale_state.get_stop_reason() and tag not in self.halt_reasons
        }
        are_all_exhausted = all(exhaustion_by_tag.values())
        for tag, is_exhausted in exhaustion_by_tag.items():
            locale_state = self._locale_states[tag]
            locale_state.update_low_yield_mode(is_exhausted=is_exhausted, are_all_exhausted=are_all_exhausted)

    def format_progress(self) -> str:
        completion_by_locale = {tag: state.target.get_completion() for tag, state in self._locale_states.items()}
        totals = self._frontier.totals
        pending_count = sum(
            totals.pending_urls[tag] + totals.unfinished_refresh_entries[tag] for tag in completion_by_locale
        )
        return self._budget.format_progress(completion_by_locale, pending_count)

    def _get_min_score(self, locale_state: LocaleState) -> float:
        exhausted_limit = self._budget.get_exhausted_limit()
        if exhausted_limit == "max_pages":
            # Images do not count as pages, and an interleaved page is rejected without its images.
            return scoring.MISSING_RESOURCE_SCORE
        return math.inf if exhausted_limit else locale_state.get_min_score()

    def _has_free_slot(self, entry: FrontierEntry, *, ignore_target: bool) -> bool:
        if not self._in_flight_count:
            return True
        if self._in_flight_count >= self._budget.get_max_in_flight():
            return entry.purpose == "image" and self._budget.get_exhausted_limit() is not None
        return ignore_target or entry.purpose != "page" or not self._locale_states[entry.locale].has_enough_in_flight()

    def _get_entry_stats(self, entry: FrontierEntry) -> tuple[SiteStats, SectionStats]:
        return self._get_queue_stats(Queue(get_politeness_domain(entry.url), entry.locale, entry.section))

    def _get_queue_stats(self, queue: Queue) -> tuple[SiteStats, SectionStats]:
        politeness_domain, tag, section = queue
        site = self._locale_states[tag].get_site_stats(section.site or politeness_domain, politeness_domain)
        return site, site.get_section_stats(section)

    def _load_sites(self, politeness_domains: Collection[str] | None) -> None:
        """Load counters and scores from the frontier, and rescore the loaded sites.

        With None, load every site that has counters. The score of a site without counters cannot have changed.
        """
        loaded_sites: dict[tuple[str, str], SiteStats] = {}
        for queue, counter_name, amount in self._frontier.list_counters(politeness_domains):
            if queue.locale in self._locale_states:
                site, stats = self._get_queue_stats(queue)
                site.increment_counter(stats, counter_name, amount - stats.counters[counter_name])
                loaded_sites[queue.locale, site.name] = site
        loaded_domains = politeness_domains or {site.politeness_domain for site in loaded_sites.values()}
        for queue, score in self._frontier.list_queue_scores(loaded_domains):
            if queue.locale in self._locale_states:
                site, stats = self._get_queue_stats(queue)
                stats.score = score
                loaded_sites[queue.locale, site.name] = site
        if politeness_domains is None:
            for locale_state in self._locale_states.values():
                locale_state.target.correct_site_yields(locale_state.sites.values())
        for (tag, _), site in loaded_sites.items():
            self._locale_states[tag].rescore_sections(site)


def _get_yield_amounts(estimate: PageYieldEstimate, byte_count: int, genre: str | None) -> dict[str, int]:
    """Return the counter increments for a page with this yield estimate."""
    if estimate.language_share is None:
        return {"blanks": 1}
    if estimate.is_other_language:
        return {"misses": 1, "wasted": byte_count}
    amounts = {
        "hits": 1,
        "fit": round(100 * estimate.language_share),
        "documents": estimate.documents,
        "tokens": estimate.tokens,
    }
    if genre:
        amounts[f"documents:{genre}"] = estimate.documents
        amounts[f"tokens:{genre}"] = estimate.tokens
    return amounts
