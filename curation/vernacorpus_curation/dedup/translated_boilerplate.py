"""Finds translations of a site's boilerplate in languages where too few pages have it to reach a threshold."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from math import log
from operator import attrgetter
from statistics import median
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from vernacorpus_curation.dedup.arrays import get_arrays, group_by_row
from vernacorpus_curation.dedup.boilerplate import (
    MIN_NOTICE_BYTES,
    filter_counted_pages,
    flatten_kept_blocks,
    pack_block_ids,
)
from vernacorpus_curation.dedup.partitions import DocumentBatch, PartitionedCorpus, Partitions, read_files
from vernacorpus_curation.stages.runner import StageFile, StageOutput
from vernacorpus_curation.tables import merge_columns

# Block states, stored as integers. A block that does not repeat has state 0.
_REPEATED = 1
_ON_EVERY_PAGE = 2
_BOILERPLATE = 3
# Limits on the log ratio of a paragraph's size to its translation's: after scaling by the page sizes, and unscaled.
_MAX_SCALED_LOG_RATIO = log(1.6)
_MAX_UNSCALED_LOG_RATIO = log(4)


class _PageOutline(NamedTuple):
    # The site's hash.
    key: int
    doc: int
    language: str
    # The page's translation group, or 0.
    component: int
    # One element for each kept block.
    blocks: list[int]
    sizes: list[int]
    states: list[int]
    number_hashes: list[int]

    def iter_edge_indexes(self) -> Iterator[int]:
        """Yield the indexes at which a notice can occur: the first two blocks and the last two."""
        return (index for index in (0, 1, -2, -1) if len(self.blocks) > max(2, 2 * abs(index) - 1))


def find_translated_boilerplate(
    corpus: PartitionedCorpus,
    batches: list[DocumentBatch],
    rejections: Partitions,
    marks: Partitions,
    translation_groups: Partitions,
) -> Partitions:
    """Return, by batch, rows to add to the `marks` from `find_boilerplate`. Layers: documents, verdicts, features."""
    outlines = corpus.run_step(_outline_pages, list(zip(batches, rejections, marks, translation_groups, strict=True)))
    tasks = [(files,) for files in corpus.partition_by_key(outlines, row_bytes=1500)]
    return corpus.partition_by_batch(corpus.run_step(_match_notices, tasks))


def _outline_pages(
    output: StageOutput,
    batch: DocumentBatch,
    rejections: list[StageFile],
    marks: list[StageFile],
    translation_groups: list[StageFile],
) -> None:
    """Write a `_PageOutline` for each page that has boilerplate, or is a candidate for having its translation."""
    table = batch.read_columns(
        output,
        documents=["kept", "is_target_language", "site"],
        verdicts=None,
        features=["site_hash", "block_bytes", "block_number_hashes"],
    )
    components = np.zeros(batch.row_count, np.uint64)
    if translation_groups:
        group_docs, group_keys = get_arrays(read_files(output, translation_groups), "doc", "component")
        components[group_docs - batch.first_doc] = group_keys
    table = merge_columns(table, pa.table({"component": components}))
    table = filter_counted_pages(output, table, rejections, include_other_languages=True)
    table = table.filter(table["site"].is_valid())
    rows, blocks, (sizes, number_hashes) = flatten_kept_blocks(table, "block_bytes", "block_number_hashes")
    states = np.zeros(len(rows), np.uint8)
    if marks:
        marked_docs, marked_blocks, is_boilerplate, is_on_every_page = get_arrays(
            read_files(output, marks), "doc", "block", "is_boilerplate", "is_on_every_page"
        )
        docs = table["doc"].to_numpy()
        has_site = np.isin(marked_docs, docs)
        marked_ids = pack_block_ids(marked_docs, marked_blocks)[has_site]
        marked_states = np.select([is_boilerplate, is_on_every_page], [_BOILERPLATE, _ON_EVERY_PAGE], _REPEATED)
        states[np.searchsorted(pack_block_ids(docs[rows], blocks), marked_ids)] = marked_states[has_site]
    block_values = {"blocks": blocks, "sizes": sizes, "states": states, "number_hashes": number_hashes}
    columns = {name: group_by_row(values, rows, len(table)) for name, values in block_values.items()}
    is_candidate_block = (states == _ON_EVERY_PAGE) | ((number_hashes > 0) & (states != _BOILERPLATE))
    is_candidate = np.isin(np.arange(len(table)), rows[is_candidate_block]) | (table["component"].to_numpy() > 0)
    is_candidate &= table["is_target_language"].to_numpy()
    has_boilerplate = np.bincount(rows[states == _BOILERPLATE], minlength=len(table)) > 0
    columns |= {"key": table["site_hash"], "has_boilerplate": has_boilerplate, "is_candidate": is_candidate}
    outlines = merge_columns(table.select(["doc", "language", "component"]), pa.table(columns))
    output.write(outlines.filter(is_candidate | has_boilerplate))


def _match_notices(output: StageOutput, files: list[StageFile]) -> None:
    table = read_files(output, files).sort_by("key")
    keys, has_boilerplate, is_candidate = get_arrays(table, "key", "has_boilerplate", "is_candidate")
    sites = table.group_by("key", use_threads=False).aggregate([("language", "count_distinct")])
    multilingual_keys = sites["key"].to_numpy()[sites["language_count_distinct"].to_numpy() > 1]
    is_selected = np.isin(keys, multilingual_keys)
    is_selected &= np.isin(keys, keys[has_boilerplate]) & np.isin(keys, keys[is_candidate])
    references_by_site = _group_by_site(table.filter(is_selected & has_boilerplate))
    candidates_by_site = _group_by_site(table.filter(is_selected & is_candidate))
    matches: set[tuple[int, int]] = set()
    for references, candidates in zip(references_by_site, candidates_by_site, strict=True):
        matches.update(_match_site_notices(references, candidates))
    docs, blocks = np.array(sorted(matches), np.int64).reshape(-1, 2).T
    output.write(pa.table({"doc": docs, "block": blocks, "is_boilerplate": np.ones(len(docs), np.bool_)}))


def _group_by_site(table: pa.Table) -> Iterator[Iterator[_PageOutline]]:
    """Stream the rows, because one site can have most of the corpus."""
    chunks = table.select(_PageOutline._fields).to_batches(1024)
    outlines = (_PageOutline(*row) for chunk in chunks for row in zip(*chunk.to_pydict().values(), strict=True))
    return (pages for _, pages in groupby(outlines, attrgetter("key")))


def _match_site_notices(
    references: Iterator[_PageOutline], candidates: Iterator[_PageOutline]
) -> Iterator[tuple[int, int]]:
    """Yield the `doc` and `block` of each block in `candidates` that translates boilerplate in `references`."""
    # Maps a block index and a number hash (0 for any) to the languages and rounded sizes of the notices there.
    notices: dict[tuple[int, int], set[tuple[str, int]]] = defaultdict(set)
    references_by_group: dict[int, list[_PageOutline]] = defaultdict(list)
    for page in references:
        if page.component:
            references_by_group[page.component].append(page)
        for index in page.iter_edge_indexes():
            if page.states[index] == _BOILERPLATE and page.sizes[index] >= MIN_NOTICE_BYTES:
                for number_hash in (0, page.number_hashes[index]):
                    notices[index, number_hash].add((page.language, page.sizes[index] // 16 * 16))
    for page in candidates:
        translations = references_by_group.get(page.component, ())
        indexes = {index for translation in translations for index in _find_aligned_notices(page, translation)}
        for index in page.iter_edge_indexes():
            # The block must be at a notice's index, and either be on every page of its language or have its numbers.
            is_on_every_page = page.states[index] == _ON_EVERY_PAGE
            number_hash = 0 if is_on_every_page else page.number_hashes[index]
            if (number_hash or is_on_every_page) and any(
                language != page.language and abs(log(page.sizes[index] / size)) < _MAX_UNSCALED_LOG_RATIO
                for language, size in notices.get((index, number_hash), ())
            ):
                indexes.add(index % len(page.blocks))
        new_indexes = [index for index in indexes if page.states[index] != _BOILERPLATE]
        if len(new_indexes) + page.states.count(_BOILERPLATE) < len(page.blocks):
            yield from ((page.doc, page.blocks[index]) for index in new_indexes)


def _find_aligned_notices(page: _PageOutline, translation: _PageOutline) -> list[int]:
    """Return the indexes in `page` at which `translation` has a boilerplate block of proportional size."""
    if page.language == translation.language:
        return []
    if page.states.count(_BOILERPLATE) >= translation.states.count(_BOILERPLATE):
        return []
    page_log_ratio = log(sum(page.sizes) / sum(translation.sizes))

    def compute_deviation(index: int) -> float:
        return abs(log(page.sizes[index] / translation.sizes[index]) - page_log_ratio)

    block_count = len(page.blocks)
    indexes = list(range(block_count))
    if block_count != len(translation.blocks) or median(map(compute_deviation, indexes)) >= _MAX_SCALED_LOG_RATIO / 2:
        # The pages do not align block by block, so only repeated blocks at their edges are compared.
        shared_edges = set(page.iter_edge_indexes()) & set(translation.iter_edge_indexes())
        indexes = [index for index in shared_edges if page.states[index]]
    return [
        index % block_count
        for index in indexes
        if translation.states[index] == _BOILERPLATE and compute_deviation(index) < _MAX_SCALED_LOG_RATIO
    ]
