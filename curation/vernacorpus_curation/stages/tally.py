"""Sum the tallies of the `publish` stage, for the summary and for the next crawl."""

from collections import Counter
from dataclasses import dataclass
from itertools import batched, islice

import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.workspace.crawl_status import CrawlStatus
from vernacorpus_core.workspace.needs import CorpusSize, CorpusYields, LocaleYield
from vernacorpus_core.workspace.reasons import IMAGE_RECORD
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.readers.record import BROKEN_RECORD
from vernacorpus_curation.stages.audit_times import CheckState
from vernacorpus_curation.stages.publish import TALLY_COUNTS, TALLY_KEYS, TALLY_SCHEMA
from vernacorpus_curation.stages.record_guard import WORKER_CRASH
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner, read_file
from vernacorpus_curation.summary import PublishedFile, SettingsDigests, Summary
from vernacorpus_curation.tables import to_table

_MAX_LISTED_BROKEN_RECORDS = 10
_BROKEN_REASONS = (BROKEN_RECORD, WORKER_CRASH)
_TALLIES_PER_BATCH = 256


@dataclass(slots=True)
class _ParagraphCount:
    locale: str
    reason: str
    count: int


def sum_tally(tally: pa.Table, *keys: str) -> pa.Table:
    """Return the documents, tokens and records for each combination of `keys`."""
    table = tally.group_by(keys, use_threads=False).aggregate([(name, "sum") for name in TALLY_COUNTS])
    return table.rename_columns({f"{name}_sum": name for name in TALLY_COUNTS})


def build_summary(
    runner: StageRunner,
    settings: SettingsDigests,
    published_files: list[list[StageFile]],
    image_outcomes: list[list[StageFile]],
) -> Summary:
    """`image_outcomes` has the files of `record_outcomes` for each part, if the plan has an interleaved locale."""
    workspace = runner.workspace
    tally_files = [files[-1] for files in published_files]
    paragraph_files = [files[-2] for files in published_files if files[-2].rows]
    ((tally_file, paragraph_counts),) = runner.run_stage("tally", _merge_tallies, [(tally_files, paragraph_files)])
    files = [PublishedFile(**dict(file)) for part_files in published_files for file in part_files]
    summary = Summary(
        settings=settings,
        corpus=[file for file in files if file.name.startswith("corpus/")],
        rejected=[file for file in files if file.name.startswith("rejected/")],
        removed_paragraph_files=[PublishedFile(**dict(file)) for file in paragraph_files],
        image_trace_files=[PublishedFile(**dict(traces)) for traces, _ in image_outcomes if traces.rows],
        tally=PublishedFile(**dict(tally_file)),
    )
    reject_counts: Counter[str] = Counter()
    language_counts: Counter[str] = Counter()
    tally = summary.read_tally(workspace)
    for row in sum_tally(tally, "stage", "reason", "language", "language_script").to_pylist():
        summary.records += row["records"]
        if image_outcomes and row["reason"] == IMAGE_RECORD:
            summary.image_records += row["records"]
        elif row["stage"]:
            reject_counts[f"{row['stage']}/{row['reason']}"] += row["documents"]
        else:
            summary.kept += row["documents"]
        if row["language"] != "und":
            language_counts[f"{row['language']}_{row['language_script']}"] += row["documents"]
    check_counts = {row["check_state"]: row["documents"] for row in sum_tally(tally, "check_state").to_pylist()}
    summary.unchecked = check_counts.get(CheckState.UNCHECKED, 0)
    summary.without_url = check_counts.get(CheckState.NO_URL, 0)
    summary.rejects = dict(reject_counts.most_common())
    summary.languages = dict(language_counts.most_common())
    locale_counts = sum_tally(tally.filter(pc.is_null(tally["stage"])), "locale").sort_by("locale")
    summary.locales = {row["locale"]: CorpusSize(**row) for row in locale_counts.to_pylist()}
    for row in read_file(workspace, paragraph_counts).to_pylist():
        summary.removed_paragraphs.setdefault(row["locale"], {})[row["reason"]] = row["count"]
    for _, file in image_outcomes:
        for row in read_file(workspace, file).to_pylist():
            outcomes = summary.images.setdefault(row["locale"], {})
            outcomes[row["outcome"]] = outcomes.get(row["outcome"], 0) + row["images"]
    summary.images = {locale: _sort_outcomes(outcomes) for locale, outcomes in summary.images.items()}
    broken_count = sum(reject_counts[f"read/{reason}"] for reason in _BROKEN_REASONS)
    summary.broken = _list_broken_records(workspace, summary.rejected, min(broken_count, _MAX_LISTED_BROKEN_RECORDS))
    return summary


def _sort_outcomes(counts: dict[str, int]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (item[0] != "kept", -item[1], item[0])))


def _list_broken_records(workspace: Workspace, rejected_files: list[PublishedFile], limit: int) -> list[str]:
    tables = (read_file(workspace, file, ["reason", "detail"]) for file in rejected_files)
    details = (
        detail.as_py()
        for table in tables
        for detail in table["detail"].filter(pc.is_in(table["reason"], pa.array(_BROKEN_REASONS)))
    )
    return list(islice(details, limit))


def compute_needs(tally: pa.Table, status: CrawlStatus) -> CorpusYields:
    kept_rows = tally.filter(pc.is_null(tally["stage"]))
    yields = {tag: LocaleYield(stored=locale_status.stored) for tag, locale_status in status.locales.items()}
    for row in sum_tally(kept_rows, "locale").to_pylist():
        yields.setdefault(row["locale"], LocaleYield()).kept = CorpusSize(**row)
    for row in sum_tally(kept_rows, "locale", "genre").to_pylist():
        yields[row["locale"]].genres[row["genre"]] = CorpusSize(**row)
    for row in sum_tally(kept_rows, "locale", "site").drop_null().to_pylist():
        yields[row["locale"]].sites[row["site"]] = CorpusSize(**row)
    return CorpusYields(locales=yields)


def _merge_tallies(output: StageOutput, tally_files: list[StageFile], paragraph_files: list[StageFile]) -> None:
    """Write the sum of the tallies, and then the number of removed paragraphs by locale and reason."""
    total = TALLY_SCHEMA.empty_table()
    for batch in batched(tally_files, _TALLIES_PER_BATCH, strict=False):
        total = sum_tally(pa.concat_tables([total, *map(output.read, batch)]), *TALLY_KEYS)
    output.write(total)
    counts: Counter[tuple[str, str]] = Counter()
    for file in paragraph_files:
        table = output.read(file, ["locale", "reason"])
        counts.update(zip(table["locale"].to_pylist(), table["reason"].to_pylist(), strict=True))
    rows = [_ParagraphCount(locale=key[0], reason=key[1], count=count) for key, count in sorted(counts.items())]
    output.write(to_table(rows, _ParagraphCount))
