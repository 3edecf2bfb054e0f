"""Runs the `regions`, `sites` and `place` stages."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Self

from vernacorpus_core.plan.locales import Locale
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.text.langid.labels import get_close_group
from vernacorpus_curation.stages.place.close_languages import resolve_close_language
from vernacorpus_curation.stages.place.evidence import EVIDENCE_COLUMNS, DocumentRow
from vernacorpus_curation.stages.place.page_regions import PageRegions, find_page_regions
from vernacorpus_curation.stages.place.site_stats import SiteStats, compute_site_stats
from vernacorpus_curation.stages.place.varieties import list_ambiguous_locales, select_variety
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner
from vernacorpus_curation.tables import get_arrow_schema, merge_columns, to_table

_INPUT_COLUMNS = (
    *EVIDENCE_COLUMNS,
    *("language_script", "language_score", "whole_page_score", "close_evidence"),
    *("stage", "reason", "detail", "curated"),
)
_NULL_CONTEXT = dict.fromkeys((*get_arrow_schema(SiteStats).names, *get_arrow_schema(PageRegions).names))


@dataclass(slots=True)
class Placement:
    """Later stages read the language and its scores from here, because site statistics can change them."""

    language: str
    language_score: float
    whole_page_score: float
    locale: str | None = None
    variety_evidence: str | None = None
    variety_signals: str | None = None
    stage: str | None = None
    reason: str | None = None
    detail: str | None = None

    def set_rejection(self, *, stage: str, reason: str | None, detail: str | None) -> Self:
        self.stage = stage
        self.reason = reason
        self.detail = detail
        return self


def assign_locales(runner: StageRunner, plan: Plan, documents: list[StageFile]) -> list[StageFile]:
    """Return one file for each file of `documents`, with a `Placement` for each of its rows."""
    locales = sorted(plan.parsed_locales.values(), key=str)
    has_close_language = any(len(get_close_group(language)) > 1 for locale in locales for language in locale.languages)
    ambiguous_locales = list_ambiguous_locales(locales)
    context_files: list[tuple[StageFile, ...]] = [() for _ in documents]
    if has_close_language or ambiguous_locales:
        region_tasks = [(part, ambiguous_locales) for part in documents]
        regions = runner.run_single_file_stage("regions", find_page_regions, region_tasks)
        site_stats = compute_site_stats(runner, documents, regions)
        context_files = list(zip(regions, site_stats, strict=True))
    tasks = [(*files, locales) for files in zip(documents, context_files, strict=True)]
    return runner.run_single_file_stage("place", _assign_shard_locales, tasks)


def _assign_shard_locales(
    output: StageOutput, documents: StageFile, context_files: tuple[StageFile, ...], locales: list[Locale]
) -> None:
    table = output.read(documents, _INPUT_COLUMNS)
    for file in context_files:
        table = merge_columns(table, output.read(file))

    @cache
    def get_candidates(language: str, script: str) -> list[Locale]:
        return [locale for locale in locales if locale.accepts(language, script)]

    placements = [_assign_locale(_NULL_CONTEXT | row, get_candidates) for row in table.to_pylist()]
    output.write(to_table(placements, Placement))


def _assign_locale(row: DocumentRow, get_candidates: Callable[[str, str], list[Locale]]) -> Placement:
    score_factor = 1.0
    if row["close_evidence"] and not row["stage"]:
        row["language"], score_factor = resolve_close_language(row)
    placement = Placement(
        language=row["language"],
        language_score=min(1.0, row["language_score"] * score_factor),
        whole_page_score=min(1.0, row["whole_page_score"] * score_factor),
    )
    candidates = get_candidates(row["language"], row["language_script"])
    if row["reason"] == "other_language" and candidates:
        if row["provenance"]["purpose"] == "evidence":
            detail = "it was fetched only to link translations"
            return placement.set_rejection(stage="language", reason="evidence_only", detail=detail)
        detail = "no paragraph in the language reaches the bound"
        return placement.set_rejection(stage="language", reason="min_paragraph_score", detail=detail)
    if row["stage"]:
        return placement.set_rejection(stage=row["stage"], reason=row["reason"], detail=row["detail"])
    if not candidates:
        detail = f"{row['language']}_{row['language_script']}"
        return placement.set_rejection(stage="language", reason="other_language", detail=detail)
    variety = select_variety(row, candidates)
    placement.variety_signals = variety.signals
    if variety.locale is None:
        return placement.set_rejection(stage="variety", reason=variety.reason, detail=variety.detail)
    placement.locale = str(variety.locale)
    placement.variety_evidence = variety.evidence
    return placement
