"""The crawl's progress line."""

from collections import Counter

from vernacorpus_core.plan.amounts import format_duration
from vernacorpus_core.plan.model import LocalePlan
from vernacorpus_core.plan.sections.crawl import CrawlSettings
from vernacorpus_core.workspace.needs import CorpusSize, LocaleYield
from vernacorpus_crawler.priority.budgets import CrawlBudget
from vernacorpus_crawler.priority.targets import TargetTracker


def test_missing_genre_reduces_completion_only_by_its_share():
    locale_plan = LocalePlan.model_validate({"target": {"documents": 100}, "genres": {"government": 0.25}})
    curated = LocaleYield(kept=CorpusSize(documents=120))
    target = TargetTracker(locale_plan, curated, Counter(), curated_share=1.0, incomplete_page_count=0)
    assert target.get_completion() == 0.75


def test_progress_line_counts_pages_and_pictures():
    budget = CrawlBudget(CrawlSettings())
    budget.set_usage({"yo": {"stored": 130, "pictures": 7}}, elapsed_seconds=1.0)
    assert budget.format_progress({"yo": 0.75}, 10).startswith("crawl: yo 75% | 130 pages, 7 pictures, ")


def test_forecast_ends_when_the_pending_urls_run_out():
    forecasts = []
    for final_pending_count in (6, 5000):
        budget = CrawlBudget(CrawlSettings())
        budget.format_progress({"yo": 0.01}, 66)
        budget.set_usage({"yo": {"stored": 60}}, elapsed_seconds=60.0)
        forecasts.append(budget.format_progress({"yo": 0.0111}, final_pending_count).partition("forecast: ")[2])
    assert forecasts[0].startswith(format_duration(6))
    assert forecasts[1].startswith("15")
