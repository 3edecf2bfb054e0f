"""Assigns documents to the training and the validation split, so that none moves when the corpus changes.

Documents that share a page or a translation link form a group. A document that has been assigned before, by its id or
its URL, keeps that split. A new one follows its group, and a new group is assigned by a hash.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.sections.mix import MixSettings
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.dedup.arrays import Array, get_arrays, hash_strings
from vernacorpus_curation.dedup.components import find_roots
from vernacorpus_curation.dedup.urls import make_url_key, strip_language_marker
from vernacorpus_curation.mix.sampling import CorpusScanner, KeySet, rehash_keys
from vernacorpus_curation.releases.store import ReleaseHistory, hash_ids, list_page_keys, list_source_keys
from vernacorpus_curation.stages.runner import read_file
from vernacorpus_curation.tables import open_parquet

_SPLITS_FILE = "splits.parquet"
# A language with this many documents gets a validation document even if the hash selects none.
_MIN_DOCUMENTS_FOR_VALIDATION = 20
_COLUMNS = ("id", "url", "source_urls", "language", "language_script", "translation_group", "translation_of")
# Documents that have an equal value in any of these columns are in one group.
_LINK_COLUMNS = ("page", "template", "group", "original")


class _Assignments(NamedTuple):
    """The hashes of the ids and URLs that have a split."""

    keys: Array
    is_validation: Array


def assign_splits(scanner: CorpusScanner, history: ReleaseHistory, settings: MixSettings) -> KeySet:
    """Return the id hashes of the validation documents, and store the assignments for the next export."""
    if not scanner.files or not (
        settings.validation or any(release.validation_documents for release in history.releases)
    ):
        return KeySet()
    workspace = scanner.workspace
    known = _merge_assignments([*_read_released(workspace, history), *_read_stored(workspace, settings)])
    known_keys = KeySet(known.keys)
    table = pa.concat_tables(
        _add_deciding_keys(_compute_keys(rows, scanner), rows, known_keys)
        for rows in scanner.scan_columns("splitting", _COLUMNS)
    )
    ids, pages, deciding_keys, draws, languages = get_arrays(table, "id", "page", "deciding_key", "draw", "language")
    validation_keys = KeySet(known.keys[known.is_validation])
    is_known = known_keys.contains(deciding_keys)
    was_validation = validation_keys.contains(deciding_keys)

    groups = _find_groups(table)
    min_draws = np.full(len(table), np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(min_draws, groups, draws)
    # Without the second hash, the minimum would favour large groups.
    group_draws = rehash_keys(min_draws[groups], salt=0)
    is_new_group = ~np.isin(groups, groups[is_known])
    has_training_member = np.isin(groups, groups[is_known & ~was_validation])
    is_validation = np.where(is_new_group, group_draws < np.uint64(settings.validation * 2**64), ~has_training_member)
    is_validation = np.where(is_known, was_validation, is_validation)
    if settings.validation:
        _cover_languages(is_validation, languages, groups, group_draws, is_new_group)
        current = _Assignments(keys=np.append(ids, pages), is_validation=np.tile(is_validation, 2))
        _write_stored(workspace, settings, _merge_assignments([known, current]))
    return KeySet(ids[is_validation])


def _add_deciding_keys(keys: pa.Table, rows: pa.Table, known_keys: KeySet) -> pa.Table:
    """A document takes the split of its id, else of its URL, else of another of its pages or of a redirect to it."""
    ids, pages = get_arrays(keys, "id", "page")
    deciding_keys = np.where(known_keys.contains(ids), ids, pages)
    sources = list_source_keys(rows)
    source_rows = np.array([row for row, _ in sources], np.intp)
    source_keys = hash_strings(key for _, key in sources)
    is_deciding = known_keys.contains(source_keys) & ~known_keys.contains(deciding_keys)[source_rows]
    deciding_keys[source_rows[is_deciding]] = source_keys[is_deciding]
    return keys.append_column("deciding_key", pa.array(deciding_keys))


def _compute_keys(table: pa.Table, scanner: CorpusScanner) -> pa.Table:
    page_keys = list_page_keys(table)
    languages = table["language"].to_pylist()
    groups = zip(table["translation_group"].to_pylist(), page_keys, strict=True)
    originals = zip(table["translation_of"].to_pylist(), page_keys, strict=True)
    columns = {
        "id": hash_ids(table),
        "page": hash_strings(page_keys),
        "template": hash_strings(map(strip_language_marker, page_keys, languages, strict=True)),
        "group": hash_strings(group or page_key for group, page_key in groups),
        "original": hash_strings(make_url_key(url) if url else page_key for url, page_key in originals),
        "draw": scanner.hash_column(pc.coalesce(table["translation_group"], table["url"], table["id"])),
        "language": hash_strings(map(str.__add__, languages, table["language_script"].to_pylist(), strict=True)),
    }
    return pa.table(columns)


def _find_groups(table: pa.Table) -> Array:
    """Return, for each row, the index of the first row of its group."""
    keys = np.concatenate(get_arrays(table, *_LINK_COLUMNS))
    rows = np.tile(np.arange(len(table)), len(_LINK_COLUMNS))
    order = np.argsort(keys)
    keys = keys[order]
    rows = rows[order]
    has_same_key = keys[1:] == keys[:-1]
    return find_roots(len(table), rows[1:][has_same_key], rows[:-1][has_same_key])


def _cover_languages(is_validation: Array, languages: Array, groups: Array, draws: Array, is_new_group: Array) -> None:
    """Update `is_validation`: hold out the smallest new group of each large enough language that has none."""
    group_sizes = np.bincount(groups, minlength=len(groups))[groups]
    for language, document_count in zip(*np.unique(languages, return_counts=True), strict=True):
        is_in_language = languages == language
        if document_count < _MIN_DOCUMENTS_FOR_VALIDATION or is_validation[is_in_language].any():
            continue
        if len(rows := np.flatnonzero(is_in_language & is_new_group)):
            first_row = rows[np.lexsort((draws[rows], group_sizes[rows]))[0]]
            is_in_group = groups == groups[first_row]
            if 2 * np.count_nonzero(is_in_group & is_in_language) <= document_count:
                is_validation |= is_in_group


def _merge_assignments(assignments: list[_Assignments]) -> _Assignments:
    """Keep the first assignment of each key."""
    keys = np.concatenate([np.zeros(0, np.uint64), *(part.keys for part in assignments)])
    is_validation = np.concatenate([np.zeros(0, np.bool_), *(part.is_validation for part in assignments)])
    unique_keys, first_indexes = np.unique(keys, return_index=True)
    return _Assignments(keys=unique_keys, is_validation=is_validation[first_indexes])


def _read_released(workspace: Workspace, history: ReleaseHistory) -> list[_Assignments]:
    tables = (read_file(workspace, file, ["id", "url", "split"]) for file in history.signature_files)
    return [
        _Assignments(
            keys=np.append(hash_ids(table), hash_strings(list_page_keys(table))),
            is_validation=np.tile(np.array(pc.equal(table["split"], "validation")), 2),
        )
        for table in tables
    ]


def _format_settings(settings: MixSettings) -> dict[bytes, bytes]:
    return {b"seed": str(settings.seed).encode(), b"validation": str(settings.validation).encode()}


def _read_stored(workspace: Workspace, settings: MixSettings) -> list[_Assignments]:
    """Return the assignments of earlier exports, unless they had another seed or validation share."""
    try:
        data = workspace.fs.cat_file(workspace.path(_SPLITS_FILE))
    except FileNotFoundError:
        return []
    try:
        table = open_parquet(pa.BufferReader(data)).read(use_threads=False)
    except pa.ArrowException, OSError:
        raise UserError(
            f"{workspace.path(_SPLITS_FILE)} is damaged. Restore it, or delete it to split unreleased documents again."
        ) from None
    if table.schema.metadata != _format_settings(settings):
        return []
    return [_Assignments(keys=table["keys"].to_numpy(), is_validation=table["is_validation"].to_numpy())]


def _write_stored(workspace: Workspace, settings: MixSettings, assignments: _Assignments) -> None:
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(assignments._asdict(), metadata=_format_settings(settings)), sink, write_page_checksum=True)
    workspace.put(_SPLITS_FILE, sink.getvalue().to_pybytes())
