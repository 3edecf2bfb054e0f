"""The `refresh` stage: of the versions that refreshes stored of a URL, one stays, unless the page is gone."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from vernacorpus_core.workspace.crawl_status import CrawlStatus, GonePage
from vernacorpus_curation.queries import connect_database
from vernacorpus_curation.stages.patches import patch_parts
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner, read_file
from vernacorpus_curation.summary import RefreshSummary
from vernacorpus_curation.tables import to_table

if TYPE_CHECKING:
    import duckdb

# One text that replaces at least this many texts, and most of a site's, is a placeholder whatever its page type.
_MIN_PLACEHOLDER_REPLACEMENTS = 3
_CREATE_VERSIONS = f"""
    CREATE TEMP TABLE versions AS WITH records AS (
        SELECT part, row, url, provenance.locale AS locale, date, stage, hash(blocks) AS text_hash,
               site || ' ' || split_part(url, '/', 3) AS site_key,
               stage IS NULL AND page_type NOT IN ('listing', 'utility') AS is_content,
               (stage IS NULL OR len(frames) > 0) AND page_type != 'utility' AS is_readable,
               row_number() OVER (PARTITION BY url, provenance.locale ORDER BY date, file_path, part, row) AS version
        FROM pages WHERE provenance.locale IS NOT NULL AND provenance.purpose IN ('page', 'frame')
    ), site_sizes AS (
        SELECT site_key, count(DISTINCT text_hash) AS text_count FROM records
        WHERE version = 1 AND is_content GROUP BY ALL
    ), placeholders AS (
        SELECT later.site_key, later.text_hash FROM records later JOIN records original USING (url, locale)
        JOIN site_sizes ON site_sizes.site_key = later.site_key
        WHERE original.version = 1 AND original.is_content AND later.stage IS NULL
            AND later.text_hash != original.text_hash
        GROUP BY ALL HAVING count(DISTINCT original.text_hash) >= {_MIN_PLACEHOLDER_REPLACEMENTS}
            AND 2 * count(DISTINCT original.text_hash) > max(text_count)
    ), marked AS (
        SELECT records.*, version = 1 OR (is_readable AND placeholders.text_hash IS NULL) AS is_usable
        FROM records LEFT JOIN placeholders USING (site_key, text_hash)
    )
    SELECT *, version = max(version) FILTER (is_usable) OVER page AS is_current, min(date) OVER page AS first_date,
           arg_max(text_hash, version) FILTER (is_usable AND date < $started_at) OVER page AS previous_text_hash
    FROM marked WINDOW page AS (PARTITION BY url, locale)
"""
# A page that has moved stays until its target is stored. It is no loss if that is a content page of its own.
_CREATE_MISSING = """
    CREATE TEMP TABLE missing AS SELECT page.*, gone.reason, gone.since, gone.moved_to,
        coalesce(target.is_content AND count(*) OVER (PARTITION BY gone.moved_to, gone.locale) = 1, false) AS is_renamed
    FROM gone JOIN versions page USING (url, locale)
    LEFT JOIN versions target ON target.url = gone.moved_to AND target.locale = gone.locale AND target.is_current
    WHERE page.is_current AND (gone.moved_to IS NULL OR target.url IS NOT NULL)
"""
# For each site and refresh, in order of time: the content pages that went missing, and those stored before it.
_SELECT_LOSSES = """
    SELECT losses.site_key, since, missing_count, count(*) FROM (
        SELECT site_key, since, count(*) AS missing_count FROM missing WHERE is_content AND NOT is_renamed GROUP BY ALL
    ) losses JOIN versions page ON page.site_key = losses.site_key
    WHERE is_current AND is_content AND first_date < since
        AND NOT EXISTS (
            SELECT 1 FROM missing WHERE is_renamed AND missing.since < losses.since
            AND missing.part = page.part AND missing.row = page.row
        )
    GROUP BY ALL ORDER BY since
"""
_CREATE_GONE = """
    CREATE TEMP TABLE gone_pages AS SELECT * FROM missing
    WHERE is_renamed OR (site_key, since) NOT IN (SELECT (site_key, since) FROM mass_losses)
"""
_SELECT_PATCHES = """
    SELECT part, row, reason, detail FROM (
        SELECT part, row, 'gone' AS reason,
               reason || coalesce(' to ' || moved_to, '') || ', since the refresh of ' || since AS detail
        FROM gone_pages WHERE stage IS DISTINCT FROM 'opt_out'
        UNION ALL SELECT other.part, other.row, if(other.is_usable, 'old_version', 'unusable_version'),
               'the version of ' || latest.date || ' is used'
        FROM versions other JOIN versions latest USING (url, locale) WHERE latest.is_current AND NOT other.is_current
    ) ORDER BY part, row
"""
# Texts are counted, and not URLs, since a site can serve one page at many.
_SELECT_COUNTS = """
    SELECT count(DISTINCT text_hash) FILTER (first_date >= $started_at) AS new,
           count(DISTINCT text_hash) FILTER (text_hash != previous_text_hash) AS changed,
           (SELECT count(DISTINCT text_hash) FROM gone_pages WHERE is_content AND since = $started_at) AS gone
    FROM versions WHERE is_current AND is_content
"""


class _MassLoss(NamedTuple):
    site_key: str
    since: str
    page_count: int


@dataclass(slots=True)
class _VersionPatch:
    row: int
    reason: str
    detail: str
    # The frames stage ignores the rows that are rejected at this stage.
    stage: str = "read"


def select_page_versions(
    runner: StageRunner, parts: list[StageFile], status: CrawlStatus | None
) -> tuple[list[StageFile], RefreshSummary | None]:
    """Return `parts` with the same rows, of which the replaced versions and the gone pages are rejected."""
    if not status or not status.refresh:
        return parts, None
    (files,) = runner.run_stage("refresh/plan", _write_patches, [(parts, status.gone, status.refresh.started_at)])
    *patches, summary_file = files
    summary = RefreshSummary.model_validate_json(read_file(runner.workspace, summary_file)["summary"][0].as_py())
    return patch_parts(runner, "refresh/apply", parts, patches), summary


def _write_patches(output: StageOutput, parts: list[StageFile], gone_pages: list[GonePage], started_at: str) -> None:
    """Write a file of patches for each part, and then the summary."""
    with connect_database(output.workspace, pages=parts) as connection:
        connection.register(
            "gone",
            pa.table(
                {
                    name: pa.array([getattr(page, name) for page in gone_pages], pa.string())
                    for name in GonePage.model_fields
                }
            ),
        )
        connection.execute(_CREATE_VERSIONS, {"started_at": started_at})
        connection.execute(_CREATE_MISSING)
        mass_losses = _find_mass_losses(connection)
        connection.register("mass_losses", to_table(mass_losses, _MassLoss))
        connection.execute(_CREATE_GONE)
        ((new_count, changed_count, gone_count),) = connection.execute(
            _SELECT_COUNTS, {"started_at": started_at}
        ).fetchall()
        cursor = connection.execute(_SELECT_PATCHES)
        result = cursor.fetchone()
        for part_index in range(len(parts)):
            patches = []
            while result and result[0] == part_index:
                _, row, reason, detail = result
                patches.append(_VersionPatch(row=row, reason=reason, detail=detail))
                result = cursor.fetchone()
            output.write(to_table(patches, _VersionPatch))
    kept_counts: Counter[str] = Counter()
    for loss in sorted(mass_losses):
        kept_counts[loss.site_key.rpartition(" ")[2]] += loss.page_count
    summary = RefreshSummary(new=new_count, changed=changed_count, gone=gone_count, kept_missing=kept_counts)
    output.write(pa.table({"summary": [summary.model_dump_json()]}))


def _find_mass_losses(connection: duckdb.DuckDBPyConnection) -> list[_MassLoss]:
    """Return each refresh in which a site lost more than half of the content pages that it still had."""
    mass_losses = []
    earlier_missing_counts: defaultdict[str, int] = defaultdict(int)
    for site_key, since, missing_count, stored_count in connection.execute(_SELECT_LOSSES).fetchall():
        if 2 * missing_count > stored_count - earlier_missing_counts[site_key]:
            mass_losses.append(_MassLoss(site_key=site_key, since=since, page_count=missing_count))
        earlier_missing_counts[site_key] += missing_count
    return mass_losses
