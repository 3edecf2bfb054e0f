"""Pools `machine_generated_score` by site: if half of a site's pages in a locale exceed the bound, all are rejected."""

import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_curation.filters.verdicts import SCORES_COLUMN, unpack_struct
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner
from vernacorpus_curation.tables import merge_columns
from vernacorpus_curation.translations.machine import load_built_in_human_sites

_STAGE = "machine_generated"
_SCORE_NAME = "machine_generated_score"
_MIN_DETECTED_PAGES = 5
_MIN_DETECTED_SHARE = 0.5
_SITE_KEYS = ["site", "locale"]


def reject_machine_sites(runner: StageRunner, documents: list[StageFile], verdicts: list[StageFile]) -> list[StageFile]:
    """`verdicts` must have the scores, and the verdicts of the rule on them."""
    parts = list(zip(documents, verdicts, strict=True))
    count_files = runner.run_single_file_stage("judge/site_counts", _count_site_pages, parts)
    (site_file,) = runner.run_single_file_stage("judge/sites", _select_sites, [(count_files,)])
    if not site_file.rows:
        return verdicts
    return runner.run_single_file_stage("judge/site_pages", _reject_pages, [(*part, site_file) for part in parts])


def _select_scored_pages(output: StageOutput, documents: StageFile, verdict_table: pa.Table) -> pa.Table:
    """Return the pages that have a site and a score, and that the score's rule has judged."""
    table = merge_columns(output.read(documents, ["url", "site"]), verdict_table.select(["locale", "stage"]))
    table = table.append_column("row", pa.arange(0, len(table)))
    table = table.filter(pc.is_valid(unpack_struct(verdict_table, SCORES_COLUMN)[_SCORE_NAME]))
    return table.filter(pc.field("site").is_valid() & (pc.field("stage").is_null() | (pc.field("stage") == _STAGE)))


def _count_site_pages(output: StageOutput, documents: StageFile, verdicts: StageFile) -> None:
    pages = _select_scored_pages(output, documents, output.read(verdicts, ["locale", "stage", SCORES_COLUMN]))
    counts = pages.group_by(_SITE_KEYS, use_threads=False).aggregate([([], "count_all"), ("stage", "count")])
    output.write(counts.rename_columns({"count_all": "pages", "stage_count": "detected"}))


def _select_sites(output: StageOutput, count_files: list[StageFile]) -> None:
    counts = pa.concat_tables(map(output.read, count_files))
    totals = counts.group_by(_SITE_KEYS, use_threads=False).aggregate([("pages", "sum"), ("detected", "sum")])
    detected_counts = pc.field("detected_sum")
    is_machine = detected_counts >= pc.field("pages_sum") * _MIN_DETECTED_SHARE
    sites = totals.filter(is_machine & (detected_counts >= _MIN_DETECTED_PAGES))
    output.write(sites.sort_by([(key, "ascending") for key in _SITE_KEYS]))


def _reject_pages(output: StageOutput, documents: StageFile, verdicts: StageFile, site_file: StageFile) -> None:
    table = output.read(verdicts)
    kept_pages = _select_scored_pages(output, documents, table).filter(pc.field("stage").is_null())
    columns = {name: table[name].to_pylist() for name in ("stage", "reason", "detail")}
    for page in kept_pages.join(output.read(site_file), _SITE_KEYS, join_type="inner", use_threads=False).to_pylist():
        if page["url"] not in load_built_in_human_sites():
            columns["stage"][page["row"]] = _STAGE
            columns["reason"][page["row"]] = "machine_generated_site"
            columns["detail"][page["row"]] = (
                f"{page['detected_sum']:,} of the site's {page['pages_sum']:,} pages in {page['locale']} read as "
                "machine-made; if people write them, add it to translations.human_sites"
            )
    output.write(merge_columns(table, pa.table(columns, pa.schema(dict.fromkeys(columns, pa.string())))))
