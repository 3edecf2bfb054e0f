"""Records an export as a release, and lists the documents that have left the corpus since a release."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.dedup.arrays import hash_strings
from vernacorpus_curation.mix.sampling import CorpusScanner, KeySet
from vernacorpus_curation.releases.matching import REFERENCE_COLUMNS, compute_signatures
from vernacorpus_curation.releases.store import (
    RELEASES_DIRECTORY,
    Release,
    ReleaseHistory,
    hash_ids,
    list_page_keys,
    list_source_keys,
)
from vernacorpus_curation.stages.remove import SOURCE_URL_COLUMNS, find_row_removals
from vernacorpus_curation.stages.runner import StageOutput, read_file
from vernacorpus_curation.summary import PublishedFile, Summary
from vernacorpus_curation.tables import merge_columns

_DOCUMENT_COLUMNS = ("id", "split", "locale", *SOURCE_URL_COLUMNS)
_REMOVED_SCHEMA = pa.schema(dict.fromkeys(("id", "split", "locale", "reason"), pa.string()))


def read_release_ids(workspace: Workspace, release: Release) -> KeySet:
    return KeySet(*(hash_ids(read_file(workspace, file, ["id"])) for file in release.documents))


def write_release(
    scanner: CorpusScanner, history: ReleaseHistory, name: str, checksum: str, exported_ids: KeySet
) -> Release:
    """Write the files of a release. They have no effect until the result is added to the stored history."""
    workspace = scanner.workspace
    directory = f"{RELEASES_DIRECTORY}/{name}"
    workspace.remove(list(workspace.list_file_sizes(directory)))
    previous_ids = read_release_ids(workspace, history.releases[-1]) if history.releases else KeySet()
    documents = StageOutput(workspace=workspace, stage="release", key="documents", code_version="")
    signatures = StageOutput(workspace=workspace, stage="release", key="signatures", code_version="")
    validation_count = 0
    for table in scanner.scan_columns("recording the release", [*REFERENCE_COLUMNS, *SOURCE_URL_COLUMNS, "text"]):
        ids = hash_ids(table)
        is_validation = scanner.validation_ids.contains(ids)
        was_released = previous_ids.contains(ids)
        is_released = was_released | exported_ids.contains(ids) | scanner.skipped_ids.contains(ids)
        validation_count += int(np.count_nonzero(is_released & is_validation))
        table = table.append_column("split", pa.array(np.where(is_validation, "validation", "train"), pa.string()))
        if is_released.any():
            columns = [column for column in _DOCUMENT_COLUMNS if column in table.column_names]
            documents.write(table.select(columns).filter(is_released), directory)
        if len(new_rows := table.filter(is_released & ~was_released)):
            labels = pc.binary_join_element_wise(f"release {name}", pc.coalesce(new_rows["url"], new_rows["id"]), ", ")
            references = new_rows.select([*REFERENCE_COLUMNS, "split"]).append_column("label", labels)
            signatures.write(merge_columns(references, compute_signatures(new_rows["text"].to_pylist())), directory)
    return Release(
        name=name,
        created_at=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        checksum=checksum,
        documents=[PublishedFile(**dict(file)) for file in documents.files],
        signatures=[PublishedFile(**dict(file)) for file in signatures.files],
        validation_documents=validation_count,
    )


def list_removed_documents(scanner: CorpusScanner, summary: Summary, release: Release) -> pa.Table:
    """Return the documents of `release` that the corpus no longer has. URLs are omitted, because the list is shared."""
    id_chunks = []
    page_chunks = []
    for table in scanner.scan_columns("finding removals", ["id", *SOURCE_URL_COLUMNS]):
        id_chunks.append(hash_ids(table))
        page_chunks.append(hash_strings(list_page_keys(table)))
        page_chunks.append(hash_strings(key for _, key in list_source_keys(table)))
    current_ids = KeySet(*id_chunks)
    current_pages = KeySet(*page_chunks)
    tables = (read_file(scanner.workspace, file) for file in release.documents)
    missing_tables = [table.filter(~current_ids.contains(hash_ids(table))) for table in tables]
    if not any(missing_tables):
        return _REMOVED_SCHEMA.empty_table()
    missing = pa.concat_tables(missing_tables, promote_options="default")
    rejection_reasons = _read_rejection_reasons(scanner.workspace, summary, missing)
    rows = missing.to_pylist()
    removals = find_row_removals(missing, scanner.removal_policy)
    has_new_version = current_pages.contains(hash_strings(list_page_keys(missing)))
    for row, removal, is_replaced in zip(rows, removals, has_new_version, strict=True):
        if removal:
            row["reason"] = removal.reason
        elif row["locale"] not in scanner.locales:
            row["reason"] = "locale_removed"
        else:
            default_reason = "replaced" if is_replaced else "input_removed"
            row["reason"] = rejection_reasons.get(row["id"]) or rejection_reasons.get(row["url"], default_reason)
    return pa.Table.from_pylist(rows, _REMOVED_SCHEMA).sort_by("id")


def _read_rejection_reasons(workspace: Workspace, summary: Summary, missing: pa.Table) -> dict[str, str]:
    """Return the reasons by id, and by URL for a page that opted out or is gone, whose reject has another id."""
    reasons: dict[str, str] = {}
    missing_values = {column: set(missing[column].drop_null().to_pylist()) for column in ("id", "url")}
    for file in summary.rejected:
        table = read_file(workspace, file, ["id", "url", "stage", "reason"])
        unread_pages = table.filter(pc.or_(pc.equal(table["stage"], "opt_out"), pc.equal(table["reason"], "gone")))
        for column, rows in (("id", table), ("url", unread_pages)):
            pairs = zip(rows[column].to_pylist(), rows["reason"].to_pylist(), strict=True)
            reasons.update((value, reason) for value, reason in pairs if value in missing_values[column])
    return reasons
