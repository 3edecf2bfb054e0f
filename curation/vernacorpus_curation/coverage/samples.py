"""Selects a few kept and rejected documents for the report."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from vernacorpus_core.plan.model import Plan
from vernacorpus_core.workspace.removal import RemovalPolicy
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.pii import mask_text
from vernacorpus_curation.stages.remove import SOURCE_URL_COLUMNS, drop_removed_rows
from vernacorpus_curation.stages.runner import StageFile
from vernacorpus_curation.summary import Summary, require_intact_files
from vernacorpus_curation.tables import open_parquet

if TYPE_CHECKING:
    from vernacorpus_curation.interleaved.previews import SamplePart

_MAX_KEPT_SAMPLES = 3
_MAX_REJECTED_SAMPLES = 6
_MAX_SAMPLES_PER_REASON = 2
_MAX_TEXT_LENGTH = 420
_MAX_SAMPLE_IMAGES = 4
_MAX_PART_LENGTH = 240
# Only the first rows of a few files are read, so that the cost does not grow with the corpus.
_MAX_REJECT_FILES = 24
_MAX_ROWS_PER_FILE = 400
_COLUMNS = ("id", "locale", "title", "text", "stage", "reason", "detail", *SOURCE_URL_COLUMNS)


@dataclass(frozen=True, slots=True)
class ReportSample:
    locale: str | None
    url: str
    title: str
    text: str
    stage: str | None
    reason: str | None
    detail: str
    # For an interleaved document, its first images with excerpts of the text around them.
    parts: list[SamplePart] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class LocaleSamples:
    kept: list[ReportSample] = field(default_factory=list)
    rejected: list[ReportSample] = field(default_factory=list)


def select_report_samples(plan: Plan, workspace: Workspace, summary: Summary) -> dict[str | None, LocaleSamples]:
    """Return each locale's samples. The key None holds rejects that were assigned no locale."""
    require_intact_files(workspace, [*summary.corpus, *summary.rejected])
    policy = RemovalPolicy.load(plan, workspace)
    samples = {tag: LocaleSamples() for tag in [*plan.locales, None]}
    for tag in plan.locales:
        files = [file for file in summary.corpus if file.name.startswith(f"corpus/{tag}/")]
        rows = _read_sample_rows(workspace, files, _MAX_KEPT_SAMPLES, policy)
        for row in rows[:_MAX_KEPT_SAMPLES]:
            sample = _build_sample(row, plan, policy)
            if tag in plan.interleaved_locales and summary.has_current_images(policy):
                sample = replace(sample, parts=_read_parts(workspace, row, plan))
            samples[tag].kept.append(sample)
    reason_counts: Counter[tuple[str | None, str]] = Counter()
    for row in _read_sample_rows(workspace, summary.rejected, _MAX_REJECT_FILES, policy):
        locale_samples = samples.get(row["locale"])
        if row["text"] and locale_samples and len(locale_samples.rejected) < _MAX_REJECTED_SAMPLES:
            reason_counts[row["locale"], row["reason"]] += 1
            if reason_counts[row["locale"], row["reason"]] <= _MAX_SAMPLES_PER_REASON:
                locale_samples.rejected.append(_build_sample(row, plan, policy))
    return samples


def _read_sample_rows(
    workspace: Workspace, files: Sequence[StageFile], max_file_count: int, policy: RemovalPolicy
) -> list[dict[str, Any]]:
    """Return the first rows of evenly spaced files. They are sorted by id, which is a hash, so the order is random."""
    rows = []
    for index in np.unique(np.linspace(0, len(files) - 1, min(max_file_count, len(files))).astype(int)):
        with workspace.open(files[index].name) as source:
            parquet_file = open_parquet(source)
            columns = [name for name in _COLUMNS if name in parquet_file.schema_arrow.names]
            batch = next(parquet_file.iter_batches(_MAX_ROWS_PER_FILE, columns=columns, use_threads=False))
        table = drop_removed_rows(pa.Table.from_batches([batch]), policy)
        rows += [row | {"file": files[index]} for row in table.to_pylist()]
    return sorted(rows, key=lambda row: row["id"])


def _read_parts(workspace: Workspace, row: dict[str, Any], plan: Plan) -> list[SamplePart]:
    from vernacorpus_curation.interleaved.previews import read_previews, split_sample

    previews = read_previews(workspace, row["file"], [row["id"]], _MAX_SAMPLE_IMAGES).get(row["id"])
    mask = partial(mask_text, locale=row["locale"], settings=plan.pii)
    parts = split_sample(mask(row["text"]), previews, mask) if previews else []
    return [part._replace(text=_shorten_part(part.text.strip(), precedes_image=bool(part.image))) for part in parts]


def _shorten_part(text: str, *, precedes_image: bool) -> str:
    """Keep the text on both sides of each image."""
    if len(text) <= _MAX_PART_LENGTH:
        return text
    half_length = _MAX_PART_LENGTH // 2
    return f"{text[:half_length]} … {text[-half_length:]}" if precedes_image else f"{text[:half_length]}…"


def _build_sample(row: dict[str, Any], plan: Plan, policy: RemovalPolicy) -> ReportSample:
    """Mask every field again, since URLs are stored unmasked and `plan.pii` may have changed since `curate`."""
    masked = {
        name: mask_text(row.get(name) or "", row["locale"], plan.pii) for name in ("url", "title", "text", "detail")
    }
    text = masked["text"]
    # The detail of a duplicate is the URL of the copy that was kept.
    is_detail_removed = masked["detail"].startswith(("http://", "https://")) and policy.find_removal([row["detail"]])
    return ReportSample(
        locale=row["locale"],
        url=masked["url"],
        title=masked["title"],
        text=text if len(text) <= _MAX_TEXT_LENGTH else f"{text[:_MAX_TEXT_LENGTH]}…",
        stage=row.get("stage"),
        reason=row.get("reason"),
        detail="" if is_detail_removed else masked["detail"],
    )
