"""The column `opt_outs_checked_at`: when the crawl or an audit last applied a site's opt-out files to a row."""

from enum import StrEnum, auto

import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.workspace.audit import AuditState
from vernacorpus_curation.stages.remove import SOURCE_URL_COLUMNS, get_source_urls
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner
from vernacorpus_curation.tables import merge_columns

CHECK_TIME_COLUMN = "opt_outs_checked_at"
_AUDIT_TIME_COLUMN = "audited_at"


class CheckState(StrEnum):
    CHECKED = auto()
    UNCHECKED = auto()
    NO_URL = auto()


def add_audit_times(runner: StageRunner, documents: list[StageFile], decisions: list[StageFile]) -> list[StageFile]:
    """Return `decisions` with the time at which an audit checked each row's source URLs, if there has been one."""
    state = AuditState.load(runner.workspace)
    if not state.origins:
        return decisions
    (files,) = runner.run_stage("audit", _write_audit_times, [(state, documents, decisions)])
    return files


def _write_audit_times(
    output: StageOutput, state: AuditState, documents: list[StageFile], decisions: list[StageFile]
) -> None:
    for document_file, decision_file in zip(documents, decisions, strict=True):
        rows = output.read(document_file, SOURCE_URL_COLUMNS).to_pylist()
        times = pa.array([state.get_check_time(get_source_urls(row)) for row in rows], pa.string())
        output.write(merge_columns(output.read(decision_file), pa.table({_AUDIT_TIME_COLUMN: times})))


def add_check_times(table: pa.Table) -> pa.Table:
    """Add the later of each row's audit time and, if the crawl checked its site's files, its fetch time."""
    was_checked = pc.greater(pc.list_value_length(pc.struct_field(table["provenance"], "opt_out_checks")), 0)
    times = pc.if_else(was_checked, table["date"], pa.scalar(None, pa.string()))
    if _AUDIT_TIME_COLUMN in table.column_names:
        times = pc.max_element_wise(times, table[_AUDIT_TIME_COLUMN])
    return merge_columns(table, pa.table({CHECK_TIME_COLUMN: times}))


def compute_check_states(table: pa.Table) -> pa.ChunkedArray:
    unchecked_states = pc.if_else(pc.is_valid(table["url"]), CheckState.UNCHECKED, CheckState.NO_URL)
    return pc.if_else(pc.is_valid(table[CHECK_TIME_COLUMN]), CheckState.CHECKED, unchecked_states)
