"""Scores the candidate pairs, and links those in which each document is the other's best match in its language."""

import numpy as np
import pyarrow as pa

from vernacorpus_curation.dedup.arrays import (
    Array,
    find_runs,
    flatten_lists,
    get_arrays,
    hash_columns,
    make_lists,
    mark_run_starts,
    sort_unique,
)
from vernacorpus_curation.dedup.components import make_edge_table
from vernacorpus_curation.dedup.partitions import DocumentBatch, PartitionedCorpus, read_files
from vernacorpus_curation.stages.runner import StageFile, StageOutput
from vernacorpus_curation.tables import merge_columns
from vernacorpus_curation.translations.alignment import AlignmentProfile, compute_log_odds
from vernacorpus_curation.translations.anchors import extract_anchors
from vernacorpus_curation.translations.index import find_candidate_pairs
from vernacorpus_curation.translations.keys import (
    LANGUAGE_COLUMNS,
    PAGE_CHUNK_SIZE,
    IndexKeyKind,
    compute_language_ids,
    join_blocks,
)

_MAX_COMPARED_CHARACTERS = 12_000
# Scores are log odds. hreflang is trusted without alignment.
_HREFLANG_SCORE = 100.0
# Matching URLs are strong evidence but not proof: /pl/7 and /en/7 can be different articles.
_URL_TEMPLATE_BONUS = 7.0
_MIN_LINK_SCORE = 2.0
# Duplicates of a page have nearly equal scores, and all of them are linked.
_TIE_MARGIN = 0.5


def link_translations(
    corpus: PartitionedCorpus, batches: list[DocumentBatch]
) -> tuple[list[StageFile], list[StageFile]]:
    """Return the links as graph edges, and as rows of `doc` and `right`. Layers: documents, features, index_keys."""
    candidates = corpus.partition_by_batch(find_candidate_pairs(corpus, batches))
    profiles = corpus.run_step(
        _attach_profiles, [(batch, files) for batch, files in zip(batches, candidates, strict=True) if files]
    )
    scores = corpus.run_step(_score_pairs, [(files,) for files in corpus.partition_by_key(profiles, row_bytes=16_000)])
    return corpus.run_two_output_step(_select_links, [(files,) for files in corpus.partition_by_key(scores)])


def build_profile_table(blocks: pa.ChunkedArray) -> pa.Table:
    """Return a row with the fields of `AlignmentProfile` for each page's `blocks`."""
    anchors = extract_anchors([text[:_MAX_COMPARED_CHARACTERS] for text in join_blocks(blocks)])
    key_pages = anchors.sentence_documents[anchors.key_sentences]
    positions = anchors.key_sentences - np.searchsorted(anchors.sentence_documents, key_pages)
    # Sort by page, key (40 bits) and sentence position (7 bits). Of equal entries, keep the one that is a name.
    packed = np.sort(key_pages << 48 | anchors.keys << 8 | positions << 1 | ~anchors.is_name)
    packed = packed[mark_run_starts(packed >> 1)]
    key_counts = np.bincount(packed >> 48, minlength=len(blocks))
    sentence_counts = np.bincount(anchors.sentence_documents)
    columns = {
        "sentence_lengths": make_lists(anchors.sentence_lengths, sentence_counts),
        "sentence_forms": make_lists(anchors.sentence_forms.astype(np.uint8), sentence_counts),
        "keys": make_lists((packed >> 8 & (1 << 40) - 1).astype(np.int32), key_counts),
        "key_sentences": make_lists((packed >> 1 & 127).astype(np.uint8), key_counts),
        "is_name": make_lists(packed & 1 == 0, key_counts),
    }
    return pa.table(columns)


def read_profiles(table: pa.Table) -> list[AlignmentProfile]:
    flat_columns = [flatten_lists(table[name]) for name in AlignmentProfile._fields]
    columns = [np.split(values, np.cumsum(lengths)[:-1]) for values, lengths in flat_columns]
    return [AlignmentProfile(*row) for row in zip(*columns, strict=True)]


def sort_by_pair(table: pa.Table) -> pa.Table:
    """Sort candidate rows so that each pair's left document is at an even index and its right document follows."""
    docs, left_docs, right_docs = get_arrays(table, "doc", "left", "right")
    return table.take(np.lexsort((docs != left_docs, right_docs, left_docs)))


def _attach_profiles(output: StageOutput, batch: DocumentBatch, files: list[StageFile]) -> None:
    candidates = read_files(output, files)
    docs = sort_unique(candidates["doc"].to_numpy())
    profile_tables = []
    for part in batch.iter_parts():
        rows = docs[(docs >= part.first_doc) & (docs < part.first_doc + part.row_count)] - part.first_doc
        if not len(rows):
            continue
        table = part.read_columns(output, documents=["url", "blocks", *LANGUAGE_COLUMNS]).take(rows)
        for start in range(0, len(table), PAGE_CHUNK_SIZE):
            pages = table.slice(start, PAGE_CHUNK_SIZE)
            metadata = pa.table({"url": pages["url"], "language_id": compute_language_ids(pages)})
            profile_tables.append(merge_columns(metadata, build_profile_table(pages["blocks"])))
    profiles = pa.concat_tables(profile_tables).take(np.searchsorted(docs, candidates["doc"].to_numpy()))
    partition_keys = pa.table({"key": hash_columns(candidates["left"].to_numpy())})
    output.write(merge_columns(merge_columns(candidates, profiles), partition_keys))


def _score_pairs(output: StageOutput, files: list[StageFile]) -> None:
    table = sort_by_pair(read_files(output, files))
    profiles = read_profiles(table)
    docs, language_ids, hints = get_arrays(table, "doc", "language_id", "hint")
    urls = table["url"].to_pylist()
    scores = np.array(
        [
            _score_pair(profiles[row], profiles[row + 1], int(hints[row]), has_same_url=urls[row] == urls[row + 1])
            for row in range(0, len(table), 2)
        ]
    )
    columns = {
        "key": hash_columns(docs[1::2]),
        "doc": docs[::2],
        "right": docs[1::2],
        "language_id": language_ids[::2],
        "score": scores,
        "is_best_for_left": _mark_best_matches(docs[::2], language_ids[1::2], scores),
    }
    output.write(pa.table(columns).filter(scores >= _MIN_LINK_SCORE))


def _score_pair(left: AlignmentProfile, right: AlignmentProfile, hint: int, has_same_url: bool) -> float:
    # The two documents of a bilingual page both have the profile of the whole page.
    if has_same_url and all(map(np.array_equal, left, right, strict=True)):
        return -np.inf
    if hint == IndexKeyKind.HREFLANG:
        return _HREFLANG_SCORE
    # One URL can also serve different articles to different countries.
    log_odds = compute_log_odds(left, right, text_evidence_only=has_same_url or not hint)
    return log_odds + _URL_TEMPLATE_BONUS * (hint == IndexKeyKind.URL_TEMPLATE)


def _select_links(output: StageOutput, files: list[StageFile]) -> None:
    table = read_files(output, files)
    is_best_for_right = _mark_best_matches(*get_arrays(table, "right", "language_id", "score"))
    table = table.filter(is_best_for_right & np.array(table["is_best_for_left"]))
    output.write(make_edge_table(*get_arrays(table, "doc", "right")))
    output.write(table.select(["doc", "right"]))


def _mark_best_matches(docs: Array, match_languages: Array, scores: Array) -> Array:
    """Return a mask of the rows within _TIE_MARGIN of the best score for their document and match language."""
    order = np.lexsort((match_languages, docs))
    starts, group_sizes = find_runs(docs[order], match_languages[order])
    best_scores = np.empty(len(docs))
    best_scores[order] = np.repeat(np.maximum.reduceat(scores[order], starts), group_sizes)
    return np.asarray(scores >= best_scores - _TIE_MARGIN)
