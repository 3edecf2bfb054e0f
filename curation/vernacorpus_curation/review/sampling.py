"""Selects the kept, rejected and borderline documents that the review page shows."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.plan.model import Plan
from vernacorpus_core.plan.rule_table import RULES
from vernacorpus_core.plan.sections.pii import PII_TYPES, PiiSettings
from vernacorpus_core.text.content import BlockKind
from vernacorpus_core.workspace.removal import RemovalPolicy
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.filters.rules import MeasurementColumns, select_rows
from vernacorpus_curation.filters.settings import FilterSettings
from vernacorpus_curation.filters.stage import FILTER_INPUT_COLUMNS
from vernacorpus_curation.filters.verdicts import get_measurement_columns
from vernacorpus_curation.pii import mask_text
from vernacorpus_curation.stages.remove import SOURCE_URL_COLUMNS, drop_removed_rows
from vernacorpus_curation.stages.runner import StageFile, read_file
from vernacorpus_curation.summary import Summary, require_intact_files
from vernacorpus_curation.tables import open_parquet

if TYPE_CHECKING:
    from vernacorpus_curation.interleaved.previews import SamplePart

# Borderline samples are the closest to a bound among this many candidates for each requested sample.
_CANDIDATES_PER_SAMPLE = 5
_MIN_SAMPLED_FILES = 20
_MAX_TEXT_LENGTH = 20_000
_MAX_SAMPLE_IMAGES = 12
_SAMPLE_COLUMNS = ("id", "url", "text", "locale", "language", "language_script")
_RULE_NAMES = pa.array([rule.name for rule in RULES])


class SampleGroup(StrEnum):
    KEPT = auto()
    BORDERLINE = auto()
    REJECTED = auto()


@dataclass(slots=True)
class ReviewSample:
    id: str
    url: str | None
    text: str
    locale: str
    language: str
    language_script: str
    group: SampleGroup
    file: StageFile
    # Set if a filter rejected the document.
    reason: str | None = None
    detail: str | None = None
    # The rule that the document violates most or comes closest to violating, and its distance relative to the bound.
    closest_rule_detail: str = ""
    bound_distance: float = math.inf
    line_kinds: list[int] = field(default_factory=list)
    # For a kept interleaved document, `text` split at its first images.
    parts: list[SamplePart] = field(default_factory=list)


def select_review_samples(plan: Plan, workspace: Workspace, locale: str, sample_count: int) -> list[ReviewSample]:
    """Return a third from each group where possible, shuffled. The same corpus always gives the same samples."""
    summary = Summary.load(workspace)
    policy = RemovalPolicy.load(plan, workspace)
    rng = random.Random(0)
    corpus_files = [file for file in summary.corpus if file.name.startswith(f"corpus/{locale}/")]
    # The tally is in stages/, so its presence shows that the measurements there were not deleted.
    require_intact_files(workspace, [*corpus_files, *summary.rejected, summary.tally])
    candidate_count = _CANDIDATES_PER_SAMPLE * sample_count // 2 + 1
    candidates = [
        *_read_candidates(workspace, corpus_files, SampleGroup.KEPT, locale, policy, candidate_count, rng),
        *_read_candidates(workspace, summary.rejected, SampleGroup.REJECTED, locale, policy, candidate_count, rng),
    ]
    _annotate_samples(workspace, candidates, FilterSettings.from_plan(plan, workspace))
    borderline_count = math.ceil(min(sample_count, max(0, len(candidates) - 2)) / 3)
    for sample in sorted(candidates, key=lambda sample: sample.bound_distance)[:borderline_count]:
        sample.group = SampleGroup.BORDERLINE
    groups = [[sample for sample in candidates if sample.group is group] for group in SampleGroup]
    samples = [sample for triple in zip_longest(*groups) for sample in triple if sample][:sample_count]
    # The page is sent to an outside reader, so every type of personal data is masked, whatever the plan says.
    pii_settings = plan.pii.model_copy(update={"types": PII_TYPES})
    for sample in samples:
        sample.text = mask_text(sample.text, locale, pii_settings)[:_MAX_TEXT_LENGTH]
        sample.line_kinds = sample.line_kinds[: sample.text.count("\n") + 1]
        sample.url = sample.url and mask_text(sample.url.partition("?")[0], locale, pii_settings)
    if locale in plan.interleaved_locales and summary.has_current_images(policy):
        _add_images(workspace, [sample for sample in samples if not sample.reason], pii_settings)
    rng.shuffle(samples)
    return samples


def _add_images(workspace: Workspace, kept_samples: list[ReviewSample], pii_settings: PiiSettings) -> None:
    from vernacorpus_curation.interleaved.previews import read_previews, split_sample

    for file in {sample.file for sample in kept_samples}:
        samples_by_id = {sample.id: sample for sample in kept_samples if sample.file == file}
        for sample_id, previews in read_previews(workspace, file, samples_by_id, _MAX_SAMPLE_IMAGES).items():
            sample = samples_by_id[sample_id]
            mask = partial(mask_text, locale=sample.locale, settings=pii_settings)
            sample.parts = split_sample(sample.text, previews, mask)


def _read_candidates(
    workspace: Workspace,
    files: Sequence[StageFile],
    group: SampleGroup,
    locale: str,
    policy: RemovalPolicy,
    count: int,
    rng: random.Random,
) -> list[ReviewSample]:
    """Return up to `count` random documents of `locale` with distinct texts."""
    columns = list(_SAMPLE_COLUMNS)
    condition = (pc.field("locale") == locale) & pc.field("text").is_valid()
    if group is SampleGroup.REJECTED:
        columns += ["reason", "detail"]
        condition &= pc.field("reason").isin(_RULE_NAMES)
    candidates: list[ReviewSample] = []
    sampled_file_count = 0
    for file in rng.sample(files, len(files)):
        table = read_file(workspace, file, list(dict.fromkeys([*columns, *SOURCE_URL_COLUMNS])))
        table = drop_removed_rows(table.filter(condition), policy).select(columns)
        if len(table):
            rows = table.take(rng.sample(range(len(table)), min(count, len(table)))).to_pylist()
            candidates += [ReviewSample(**row, group=group, file=file) for row in rows]
            sampled_file_count += 1
        if len(candidates) >= count and sampled_file_count >= _MIN_SAMPLED_FILES:
            break
    distinct_candidates = list({sample.text: sample for sample in candidates}.values())
    return rng.sample(distinct_candidates, min(count, len(distinct_candidates)))


def _annotate_samples(workspace: Workspace, samples: list[ReviewSample], settings: FilterSettings) -> None:
    """Set each sample's line kinds and closest rule from the files of the `measure` stage."""
    samples_by_id = {sample.id: sample for sample in samples}
    sample_ids = pa.array(samples_by_id, pa.string())
    for file_name in sorted(workspace.list_file_sizes("stages/measure")):
        if not file_name.endswith(".parquet"):
            continue
        with workspace.open(file_name) as source:
            try:
                parquet_file = open_parquet(source)
            except pa.ArrowInvalid:  # An interrupted `curate` left an incomplete file.
                continue
            is_sample = pc.is_in(parquet_file.read(["id"], use_threads=False)["id"], sample_ids)
            if not pc.any(is_sample).as_py():
                continue
            table = parquet_file.read(["id", "blocks", "kinds", *FILTER_INPUT_COLUMNS], use_threads=False).filter(
                is_sample
            )
        columns = get_measurement_columns(table)
        for index, row in enumerate(table.select(["id", "blocks", "kinds"]).to_pylist()):
            sample = samples_by_id[row["id"]]
            blocks = zip(row["blocks"], row["kinds"], strict=True)
            kinds_by_line = {line: kind for block, kind in blocks for line in block.split("\n")}
            sample.line_kinds = [int(kinds_by_line.get(line, BlockKind.PARAGRAPH)) for line in sample.text.split("\n")]
            _set_closest_rule(sample, select_rows(columns, np.array([index])), settings)


def _set_closest_rule(sample: ReviewSample, columns: MeasurementColumns, settings: FilterSettings) -> None:
    if scorer := settings.scorers.get(sample.locale):
        columns = {**columns, "quality_score": scorer.score_texts([sample.text], columns)}
    bounds = settings.bounds[sample.locale].get(f"{sample.language}_{sample.language_script}", {})
    excesses = [
        (rule.sign * (value - bound) / bound, rule.format_detail(value, bound))
        for rule in RULES
        if (bound := bounds.get(rule.name))
        and rule.measurement in columns
        and not math.isnan(value := float(columns[rule.measurement][0]))
    ]
    if excesses:
        excess, sample.closest_rule_detail = max(excesses)
        sample.bound_distance = abs(excess)
