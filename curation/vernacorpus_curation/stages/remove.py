"""The `remove` stage, and the removal rule applied to the rows of a table."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pyarrow as pa

from vernacorpus_core.workspace.removal import Removal, RemovalPolicy
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.filters.verdicts import Verdict
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner
from vernacorpus_curation.stages.shared_values import SharedValue
from vernacorpus_curation.tables import merge_columns, to_table

SOURCE_URL_COLUMNS = ("url", "source_urls")
_SHARED_POLICY = SharedValue[RemovalPolicy]()


def get_source_urls(row: Mapping[str, Any]) -> list[str]:
    """Return every URL that the content of `row` came through, starting with the one that it was fetched from."""
    # Files that version 0.1 wrote have no source_urls column.
    return [url for url in dict.fromkeys([*(row.get("source_urls") or ()), row["url"]]) if url]


def find_row_removals(table: pa.Table, policy: RemovalPolicy) -> list[Removal | None]:
    """Return the removal of each row of `table`, which must have been read with `SOURCE_URL_COLUMNS`."""
    if not policy:
        return [None] * len(table)
    rows = table.select([name for name in SOURCE_URL_COLUMNS if name in table.column_names]).to_pylist()
    return [policy.find_removal(get_source_urls(row)) for row in rows]


def drop_removed_rows(table: pa.Table, policy: RemovalPolicy) -> pa.Table:
    """Return the rows of a corpus or rejects table that `policy` allows."""
    if not policy:
        return table
    return table.filter(pa.array([removal is None for removal in find_row_removals(table, policy)], pa.bool_()))


def clear_removed_originals(table: pa.Table, policy: RemovalPolicy) -> pa.Table:
    """Set `translation_of` to null where it names a removed page."""
    originals = [None if policy.find_removal([url]) else url for url in table["translation_of"].to_pylist()]
    return merge_columns(table, pa.table({"translation_of": pa.array(originals, pa.string())}))


def list_excerpt_files(workspace: Workspace) -> list[str]:
    """Return the files that quote stored pages for people to read: samples, review pages and the report."""
    names = [name for name in workspace.list_file_sizes("samples") if name.endswith(".txt")]
    names += [name for name in workspace.list_file_sizes("review") if name.endswith(".html")]
    if workspace.fs.exists(workspace.path("report.html")):
        names.append("report.html")
    return names


def delete_stale_excerpts(workspace: Workspace) -> None:
    """Call this when the removal policy has changed: the excerpts may quote pages that it now removes."""
    workspace.remove(list_excerpt_files(workspace))


def reject_removed_documents(
    runner: StageRunner, policy: RemovalPolicy, documents: list[StageFile], verdicts: list[StageFile]
) -> list[StageFile]:
    """Return `verdicts` with removed documents rejected. It runs before dedup, so that they displace no other copy."""
    if not policy:
        return verdicts
    # After an audit the policy grows with the corpus, so tasks get its file and not a copy each.
    (policy_file,) = runner.run_single_file_stage("remove/policy", _write_policy, [(policy,)])
    tasks = [(*files, policy_file) for files in zip(documents, verdicts, strict=True)]
    with _SHARED_POLICY.clear_on_exit():
        return runner.run_single_file_stage("remove", _reject_in_part, tasks)


def _write_policy(output: StageOutput, policy: RemovalPolicy) -> None:
    output.write(pa.table({"policy": pa.array([policy.model_dump_json()], pa.large_string())}))


def _read_policy(output: StageOutput, file: StageFile) -> RemovalPolicy:
    return RemovalPolicy.model_validate_json(output.read(file)["policy"][0].as_py())


def _reject_in_part(output: StageOutput, documents: StageFile, verdicts: StageFile, policy_file: StageFile) -> None:
    policy = _SHARED_POLICY.get_or_load(policy_file, partial(_read_policy, output, policy_file))
    table = output.read(verdicts)
    removals = find_row_removals(output.read(documents, SOURCE_URL_COLUMNS), policy)
    rows = [
        Verdict(stage="opt_out", reason=removal.reason, detail=removal.detail) if removal else Verdict(**row)
        for removal, row in zip(removals, table.select(["stage", "reason", "detail"]).to_pylist(), strict=True)
    ]
    output.write(merge_columns(table, to_table(rows, Verdict)))
