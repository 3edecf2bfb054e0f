"""Merges the results of the corpus-wide steps into each part's verdicts."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from vernacorpus_curation.dedup.arrays import get_arrays, group_by_row
from vernacorpus_curation.dedup.boilerplate import flatten_kept_blocks, pack_block_ids
from vernacorpus_curation.dedup.partitions import DocumentBatch, read_files
from vernacorpus_curation.stages.runner import StageFile, StageOutput
from vernacorpus_curation.tables import get_arrow_schema, merge_columns


@dataclass(slots=True)
class DedupDecision:
    """The columns that dedup adds to, or overwrites in, a document's verdict."""

    stage: str | None
    reason: str | None
    detail: str | None
    # The indexes of the remaining blocks and their token count. Null if no block was removed.
    trimmed: list[int] | None = None
    trimmed_tokens: int | None = None
    minhash_cluster_size: int = 1
    translation_of: str | None = None
    translation_group: str | None = None
    # The locale of the surviving duplicate, if it differs from this document's.
    lost_to: str | None = None
    # The evidence of machine translation, also set if the plan keeps such pages.
    machine_translation: str | None = None


def make_group_id(member_identifier: str) -> str:
    return xxhash.xxh3_64_hexdigest(member_identifier.encode())


def update_rows(table: pa.Table, updates: Mapping[int, dict[str, Any]]) -> pa.Table:
    """Return `table` with `updates`, which maps a row index to new values by column name."""
    for name in {name for update in updates.values() for name in update}:
        values = table[name].to_pylist()
        for row, update in updates.items():
            values[row] = update.get(name, values[row])
        table = merge_columns(table, pa.table({name: pa.array(values, table[name].type)}))
    return table


def write_decisions(
    output: StageOutput,
    batch: DocumentBatch,
    machine_translations: list[StageFile],
    rejections: list[StageFile],
    cluster_sizes: list[StageFile],
    boilerplate_marks: list[StageFile],
    link_translations: bool,
) -> None:
    """Write each part's verdicts with `DedupDecision` and `has_boilerplate`. Layers: documents, verdicts, features."""
    defaults = {field.name: pa.nulls(batch.row_count, field.type) for field in get_arrow_schema(DedupDecision)}
    defaults["minhash_cluster_size"] = np.ones(batch.row_count, np.int64)
    table = merge_columns(pa.table(defaults), batch.read_columns(output, verdicts=None))
    has_passed = np.array(pc.is_null(table["stage"]))
    updates = _read_updates(output, batch, table, rejections, cluster_sizes)
    if link_translations:
        features = batch.read_columns(output, features=["original_url", "english_url"])
        for index, url in enumerate(pc.coalesce(features["original_url"], features["english_url"]).to_pylist()):
            if url:
                updates[index].update(translation_of=url, translation_group=make_group_id(url))
    for row in batch.read_rows(output, machine_translations):
        updates[row["doc"]]["machine_translation"] = row["detail"]
    table = update_rows(table, updates)

    has_boilerplate = np.zeros(batch.row_count, np.bool_)
    if boilerplate_marks:
        marks = read_files(output, boilerplate_marks)
        marked_docs, marked_blocks, is_boilerplate = get_arrays(marks, "doc", "block", "is_boilerplate")
        marked_rows = marked_docs - batch.first_doc
        is_removed = is_boilerplate & has_passed[marked_rows]
        has_boilerplate[marked_rows[is_removed]] = True
        rows, blocks, _ = flatten_kept_blocks(merge_columns(batch.read_columns(output, documents=["kept"]), table))
        is_kept = ~np.isin(pack_block_ids(rows, blocks), pack_block_ids(marked_rows, marked_blocks)[is_removed])
        kept_blocks = group_by_row(blocks[is_kept], rows[is_kept], batch.row_count)
        table = merge_columns(table, pa.table({"trimmed": pc.if_else(has_boilerplate, kept_blocks, table["trimmed"])}))
    batch.write_parts(output, merge_columns(table, pa.table({"has_boilerplate": has_boilerplate})))


def reject_final_duplicates(
    output: StageOutput, batch: DocumentBatch, rejections: list[StageFile], cluster_sizes: list[StageFile]
) -> None:
    """Write each part's decisions with the results of the second deduplication pass. Layer: verdicts."""
    table = batch.read_columns(output, verdicts=None)
    batch.write_parts(output, update_rows(table, _read_updates(output, batch, table, rejections, cluster_sizes)))


def _read_updates(
    output: StageOutput,
    batch: DocumentBatch,
    verdicts: pa.Table,
    rejections: list[StageFile],
    cluster_sizes: list[StageFile],
) -> defaultdict[int, dict[str, Any]]:
    """Return the argument for `update_rows`. A document that `verdicts` already rejects keeps its first reason."""
    has_passed = np.array(pc.is_null(verdicts["stage"]))
    updates: defaultdict[int, dict[str, Any]] = defaultdict(dict)
    for row in batch.read_rows(output, rejections):
        if has_passed[index := row.pop("doc")]:
            updates[index].update(row)
    for row in batch.read_rows(output, cluster_sizes):
        updates[row["doc"]]["minhash_cluster_size"] = row["size"]
    return updates
