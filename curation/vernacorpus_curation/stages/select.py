"""The `select` stage: applies the plan's `licenses` and `decontaminate`.

It runs before deduplication, so that a document that it rejects displaces no other copy.
"""

import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.text.license_names import is_license_allowed
from vernacorpus_curation.filters.verdicts import Verdict
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner
from vernacorpus_curation.tables import merge_columns, to_table

CONTAMINATED = "contaminated"


def select_documents(
    runner: StageRunner,
    licenses: tuple[str, ...],
    documents: list[StageFile],
    verdicts: list[StageFile],
    contamination: list[StageFile],
) -> list[StageFile]:
    """Return the updated `verdicts`. `contamination` is empty, or the result of `find_contamination`."""
    if not licenses and not contamination:
        return verdicts
    match_files: list[StageFile | None] = [*contamination] or [None] * len(documents)
    parts = zip(documents, verdicts, match_files, strict=True)
    return runner.run_single_file_stage("select", _select_in_part, [(*files, licenses) for files in parts])


def _select_in_part(
    output: StageOutput,
    documents: StageFile,
    verdicts: StageFile,
    contamination: StageFile | None,
    licenses: tuple[str, ...],
) -> None:
    table = output.read(verdicts)
    identifiers = output.read(documents, ["license"])["license"].to_pylist()
    matches = output.read(contamination)["detail"].to_pylist() if contamination else [None] * len(table)
    rows = [
        _judge_document(identifier, match, licenses) for identifier, match in zip(identifiers, matches, strict=True)
    ]
    new_verdicts = to_table(rows, Verdict)
    has_passed = pc.is_null(table["stage"])
    columns = {name: pc.if_else(has_passed, new_verdicts[name], table[name]) for name in new_verdicts.column_names}
    output.write(merge_columns(table, pa.table(columns)))


def _judge_document(identifier: str | None, evaluation_row: str | None, licenses: tuple[str, ...]) -> Verdict:
    if licenses and not identifier:
        return Verdict(stage="license", reason="no_license", detail="no licence was found")
    if licenses and not is_license_allowed(identifier, licenses):
        return Verdict(stage="license", reason="other_license", detail=identifier)
    if evaluation_row:
        return Verdict(stage="decontaminate", reason=CONTAMINATED, detail=evaluation_row)
    return Verdict()
