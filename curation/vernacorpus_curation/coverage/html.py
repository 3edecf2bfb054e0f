"""Renders the coverage as one HTML file that loads nothing and runs no script."""

from collections import Counter
from dataclasses import dataclass, field

import babel

from vernacorpus_core.plan.locales import Locale
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.workspace.crawl_status import LocaleStatus
from vernacorpus_core.workspace.reasons import ReasonCategory, get_reason, is_opt_out
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.coverage.model import Coverage
from vernacorpus_curation.coverage.samples import select_report_samples
from vernacorpus_curation.coverage.terminal import format_amounts, format_progress
from vernacorpus_curation.filters.rules import FILTER_STAGES
from vernacorpus_curation.summary import Summary
from vernacorpus_curation.templating import create_environment

REPORT_FILE = "report.html"
_STAGE_ORDER = (
    *("read", "opt_out", "extract", "language", "variety", "page_type"),
    *FILTER_STAGES,
    *("images", "translation", "dedup", "boilerplate"),
)


@dataclass(frozen=True, slots=True)
class _FunnelStep:
    name: str
    remaining_count: int
    losses_by_reason: dict[str, int] = field(default_factory=dict)


def render_report(plan: Plan, workspace: Workspace, coverage: Coverage) -> str:
    environment = create_environment(__package__)
    environment.filters |= {"format_amounts": format_amounts, "format_progress": format_progress}
    summary = Summary.load(workspace)
    crawls = [locale.crawl for locale in coverage.locales.values() if locale.crawl]
    return environment.get_template("report.html").render(
        plan_name=plan.name,
        coverage=coverage,
        display_names={tag: _get_display_name(locale) for tag, locale in plan.parsed_locales.items()},
        overall_funnel=_build_crawl_funnel(crawls) + _build_curation_funnel(summary.kept, coverage.rejected),
        locale_funnels={
            tag: _build_curation_funnel(locale.documents, locale.rejected) for tag, locale in coverage.locales.items()
        },
        opt_out_counts=_count_opt_outs(coverage.rejected, crawls),
        samples=select_report_samples(plan, workspace, summary),
    )


def _get_display_name(locale: Locale) -> str:
    english = babel.Locale("en")
    names = (
        english.languages.get(locale.language),
        english.scripts.get(locale.script),
        english.territories.get(locale.region),
    )
    return ", ".join(filter(None, names))


def _build_curation_funnel(kept_count: int, rejects: dict[str, int]) -> list[_FunnelStep]:
    losses_by_stage: dict[str, dict[str, int]] = {stage: {} for stage in _STAGE_ORDER}
    for key, count in rejects.items():
        stage, _, reason = key.partition("/")
        losses_by_stage.setdefault(stage, {})[reason] = count
    steps = [_FunnelStep(name="documents", remaining_count=kept_count + sum(rejects.values()))]
    return [*_append_loss_steps(steps, losses_by_stage), _FunnelStep(name="kept", remaining_count=kept_count)]


def _build_crawl_funnel(crawls: list[LocaleStatus]) -> list[_FunnelStep]:
    if not crawls:
        return []
    losses_by_step = {
        "not fetched": dict(sum((Counter(crawl.waiting) for crawl in crawls), Counter()).most_common()),
        "skipped": dict(sum((Counter(crawl.skipped) for crawl in crawls), Counter()).most_common()),
    }
    steps = [_FunnelStep(name="URLs found", remaining_count=sum(crawl.found for crawl in crawls))]
    stored_step = _FunnelStep(name="stored", remaining_count=sum(crawl.stored for crawl in crawls))
    return [*_append_loss_steps(steps, losses_by_step), stored_step]


def _append_loss_steps(steps: list[_FunnelStep], losses_by_step: dict[str, dict[str, int]]) -> list[_FunnelStep]:
    for name, losses in losses_by_step.items():
        if losses:
            remaining_count = steps[-1].remaining_count - sum(losses.values())
            steps.append(_FunnelStep(name=name, remaining_count=remaining_count, losses_by_reason=losses))
    return steps


def _count_opt_outs(rejects: dict[str, int], crawls: list[LocaleStatus]) -> dict[str, int]:
    """Count opt-outs and exclusions by signal, over the crawl and curation."""
    losses = [(key.partition("/")[2], count) for key, count in rejects.items()]
    losses += [loss for crawl in crawls for loss in crawl.skipped.items()]
    counts: Counter[str] = Counter()
    for reason, count in losses:
        if is_opt_out(reason) or get_reason(reason).category is ReasonCategory.EXCLUDED:
            counts[reason.removeprefix("opt_out:")] += count
    return dict(counts.most_common())
