"""The filter stages: the cheap rules on stored measurements, and then the rules on the taggers' scores."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import RootModel

from vernacorpus_core.plan.rule_table import RULES, Rule, make_tagger_rules
from vernacorpus_core.text.words import Words
from vernacorpus_curation.filters.blocklists import apply_blocklists
from vernacorpus_curation.filters.machine.sites import reject_machine_sites
from vernacorpus_curation.filters.machine.stage import build_machine_tagger
from vernacorpus_curation.filters.measurements import measure_document
from vernacorpus_curation.filters.percentiles import resolve_percentiles
from vernacorpus_curation.filters.rules import LocaleBounds, select_rows
from vernacorpus_curation.filters.scorer import Scorer
from vernacorpus_curation.filters.settings import DigestedScorer, FilterSettings
from vernacorpus_curation.filters.taggers.base import BuiltinTagger, Tagger
from vernacorpus_curation.filters.taggers.stage import run_tagger
from vernacorpus_curation.filters.verdicts import (
    LANGUAGE_SCORE_COLUMNS,
    SCORES_COLUMN,
    Verdict,
    compute_verdict,
    compute_verdicts,
    find_unrejected_rows,
    get_measurement_columns,
)
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner
from vernacorpus_curation.tables import merge_columns

# The columns that the rules read, in addition to those of a `Placement`.
FILTER_INPUT_COLUMNS = ("language_script", *LANGUAGE_SCORE_COLUMNS, "measurements")
_ScorersByLocale = RootModel[dict[str, DigestedScorer]]


class FilterResult(NamedTuple):
    verdicts: list[StageFile]
    # With a numeric bound for each percentile that has been resolved.
    settings: FilterSettings


def filter_documents(
    runner: StageRunner, settings: FilterSettings, documents: list[StageFile], placements: list[StageFile]
) -> FilterResult:
    """Add `quality_score`, and the verdicts of the blocklists and the cheap rules, to `placements`."""
    if settings.scorers:
        scorers = _ScorersByLocale(settings.scorers)
        tasks = [(*files, scorers) for files in zip(documents, placements, strict=True)]
        placements = runner.run_single_file_stage("score", _score_shard, tasks)
    placements = apply_blocklists(runner, settings.blocklists, documents, placements)
    return _apply_rules(runner, "judge", settings, RULES, documents, placements)


def filter_by_taggers(
    runner: StageRunner,
    settings: FilterSettings,
    taggers: Sequence[Tagger],
    documents: list[StageFile],
    verdicts: list[StageFile],
) -> FilterResult:
    """Add each tagger's score of the documents that `verdicts` keep, and the verdicts of the rules on those scores."""
    machine_tagger, notes = build_machine_tagger(runner, settings, documents, verdicts)
    settings = settings.model_copy(update={"notes": settings.notes + notes})
    if machine_tagger:
        taggers = [machine_tagger, *(tagger for tagger in taggers if tagger.name != machine_tagger.name)]
    if not taggers:
        return FilterResult(verdicts=verdicts, settings=settings)
    score_files = [run_tagger(runner, tagger, documents, verdicts) for tagger in taggers]
    tasks = list(zip(verdicts, *score_files, strict=True))
    scored_verdicts = runner.run_single_file_stage("judge/merge", _merge_scores, tasks)
    rules = [rule for rule in RULES if rule.measurement in {tagger.name for tagger in taggers}]
    for tagger in taggers:
        if not isinstance(tagger, BuiltinTagger):
            rules += make_tagger_rules(tagger.name)
    result = _apply_rules(runner, "judge/scores", settings, rules, documents, scored_verdicts)
    if not machine_tagger:
        return result
    return FilterResult(verdicts=reject_machine_sites(runner, documents, result.verdicts), settings=result.settings)


def _apply_rules(
    runner: StageRunner,
    stage: str,
    settings: FilterSettings,
    rules: Sequence[Rule],
    documents: list[StageFile],
    verdicts: list[StageFile],
) -> FilterResult:
    settings = resolve_percentiles(runner, settings, rules, documents, verdicts)
    tasks = [(*files, settings.bounds, rules) for files in zip(documents, verdicts, strict=True)]
    return FilterResult(verdicts=runner.run_single_file_stage(stage, _filter_shard, tasks), settings=settings)


def refilter_document(
    row: dict[str, Any], blocks: Sequence[str], kinds: Sequence[int], words: Words, settings: FilterSettings
) -> Verdict:
    """Measure and filter a document's remaining `blocks`. `row` has its locale, language, script and scores."""
    language = row["language"]
    script = row["language_script"]
    values = measure_document(blocks, kinds, words, language, script)._asdict()
    values |= {name: row[name] for name in LANGUAGE_SCORE_COLUMNS if row.get(name) is not None}
    if scorer := settings.scorers.get(row["locale"]):
        columns = {name: np.array([value], np.float64) for name, value in values.items()}
        values["quality_score"] = scorer.score_texts(["\n".join(blocks)], columns)[0]
    return compute_verdict(values, settings.bounds[row["locale"]][f"{language}_{script}"])


def compute_quality_scores(table: pa.Table, scorers: Mapping[str, Scorer], index_column: str) -> NDArray[np.float64]:
    """Return each row's quality score, or NaN if it has none. `index_column` lists the blocks to score."""
    columns = get_measurement_columns(table)
    scores = np.full(len(table), np.nan)
    for locale, scorer in scorers.items():
        rows = find_unrejected_rows(table, locale=locale)
        documents = table.select(["blocks", index_column]).take(rows).to_pylist()
        texts = ["\n".join(document["blocks"][index] for index in document[index_column]) for document in documents]
        scores[rows] = scorer.score_texts(texts, select_rows(columns, rows))
    return scores


def _score_shard(output: StageOutput, documents: StageFile, placements: StageFile, scorers: _ScorersByLocale) -> None:
    """Scoring reads the text, so it is a separate stage that a changed bound does not rerun."""
    placement_table = output.read(placements)
    table = merge_columns(output.read(documents, [*FILTER_INPUT_COLUMNS, "blocks", "kept"]), placement_table)
    output.write(
        merge_columns(placement_table, pa.table({"quality_score": compute_quality_scores(table, scorers.root, "kept")}))
    )


def _merge_scores(output: StageOutput, verdicts: StageFile, *score_files: StageFile) -> None:
    scores = reduce(merge_columns, map(output.read, score_files))
    output.write(output.read(verdicts).append_column(SCORES_COLUMN, scores.to_struct_array()))


def _filter_shard(
    output: StageOutput,
    documents: StageFile,
    placements: StageFile,
    bounds_by_locale: LocaleBounds,
    rules: Sequence[Rule],
) -> None:
    placement_table = output.read(placements)
    table = merge_columns(output.read(documents, FILTER_INPUT_COLUMNS), placement_table)
    output.write(merge_columns(placement_table, compute_verdicts(table, bounds_by_locale, rules)))
