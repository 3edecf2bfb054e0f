"""The loop of `run`: crawl, curate and check, in rounds of increasing size."""

import logging
from dataclasses import dataclass, field
from itertools import count

from vernacorpus.checks import check_before_crawl, check_samples
from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.text.langid.model_selection import require_model
from vernacorpus_core.text.tokens import count_tokens
from vernacorpus_core.workspace.crawl_status import CrawlStatus, LocaleStatus
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_crawler.job import CrawlJob
from vernacorpus_crawler.launcher import launch_crawl
from vernacorpus_curation import pipeline
from vernacorpus_curation.coverage.html import REPORT_FILE, render_report
from vernacorpus_curation.coverage.model import Coverage, LocaleCoverage
from vernacorpus_curation.coverage.report import measure_coverage
from vernacorpus_curation.summary import SUMMARY_FILE, Summary

logger = logging.getLogger(__name__)

_SAMPLE_PAGES = 100
_FIRST_ROUND_PAGES = 1000
_ROUND_GROWTH_FACTOR = 4
# Causes for which a URL is pending and another round would fetch it.
_FETCHABLE_CAUSES = {"round", "target", "queued"}
# Stop reasons after which another round would fetch nothing.
_FINAL_STOP_PREFIXES = ("max_", "disk")


@dataclass(slots=True)
class RoundRunner:
    plan_path: str
    plan: Plan
    workspace: Workspace
    workers: int | None
    frontier: str | None = None
    scheduler: str | None = None
    # The locales that a check has stopped, each with its message.
    stop_messages: dict[str, str] = field(default_factory=dict)

    def run_rounds(self, *, refresh: bool) -> Summary:
        active_locales = self._check_setup()
        previous_done_count = -1
        previous_summary = self.workspace.read(SUMMARY_FILE, Summary)
        status = self._crawl_round(active_locales, _SAMPLE_PAGES, refresh)
        active_locales = [tag for tag in active_locales if tag not in self.stop_messages]
        if unfinished_locales := [
            tag for tag in active_locales if tag in status.locales and status.locales[tag].stopped == "round"
        ]:
            status = self._crawl_round(unfinished_locales, _FIRST_ROUND_PAGES)
        for round_number in count(1):
            summary, _ = pipeline.curate(
                self.plan,
                self.workspace,
                workers=self.workers,
                scheduler=self.scheduler,
                previous=previous_summary.locales if previous_summary else {},
            )
            results = measure_coverage(self.plan, self.workspace).locales
            active_locales = [
                tag
                for tag, result in results.items()
                if tag not in self.stop_messages and self._can_fetch_more(tag, result)
            ]
            done_count = sum(locale.found - locale.pending for locale in status.locales.values())
            if not active_locales or done_count == previous_done_count:
                break
            previous_done_count = done_count
            status = self._crawl_round(active_locales, _FIRST_ROUND_PAGES * _ROUND_GROWTH_FACTOR**round_number)
        return summary

    def write_report(self) -> Coverage:
        coverage = measure_coverage(self.plan, self.workspace)
        self.workspace.put(REPORT_FILE, render_report(self.plan, self.workspace, coverage).encode())
        return coverage

    def require_no_stopped_locale(self) -> None:
        if self.stop_messages:
            raise UserError("\n".join(self.stop_messages.values()))

    def _check_setup(self) -> list[str]:
        """Raise configuration errors before any page is fetched. Return the locales that can be crawled."""
        CrawlJob.from_arguments(self.plan_path, self.workspace.root, (), None, self.frontier)
        require_model(self.plan)
        count_tokens("", self.plan.tokenizer)
        self.workspace.create()
        self.stop_messages |= check_before_crawl(self.plan, self.workspace, list(self.plan.locales))
        if ready_locales := [tag for tag in self.plan.locales if tag not in self.stop_messages]:
            return ready_locales
        raise UserError("\n".join(self.stop_messages.values()))

    def _crawl_round(self, tags: list[str], page_count: int, refresh: bool = False) -> CrawlStatus:
        logger.info("Crawling up to %s pages each for %s", f"{page_count:,}", ", ".join(tags))
        status = launch_crawl(
            self.plan_path, self.workspace.root, tags, page_count, refresh=refresh, frontier=self.frontier
        )
        self.stop_messages |= check_samples(self.plan, self.workspace, tags) | status.get_exit_faults(tags)
        return status

    def _can_fetch_more(self, tag: str, result: LocaleCoverage) -> bool:
        """Whether another crawl has something to fetch for this locale."""
        crawl_status = result.crawl or LocaleStatus()
        # A search for words of the kept text can find new sites.
        has_more_urls = (
            self.plan.locales[tag].searxng
            or self.plan.searxng
            or not _FETCHABLE_CAUSES.isdisjoint(crawl_status.waiting)
        )
        can_continue = has_more_urls and not (crawl_status.stopped or "").startswith(_FINAL_STOP_PREFIXES)
        return bool(result.images.get("absent") or (can_continue and not result.met))
