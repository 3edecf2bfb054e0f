"""Finds candidate translation pairs through an inverted index. Each key that two documents share adds to their vote."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_curation.dedup.arrays import (
    Array,
    concat_ranges,
    find_runs,
    flatten_lists,
    get_arrays,
    hash_columns,
    hash_strings,
    mark_run_starts,
    sort_unique,
)
from vernacorpus_curation.dedup.features import ENGLISH
from vernacorpus_curation.dedup.partitions import DocumentBatch, PartitionedCorpus, read_files
from vernacorpus_curation.stages.runner import StageFile, StageOutput
from vernacorpus_curation.tables import merge_columns
from vernacorpus_curation.translations.anchors import KIND_MASK, AnchorKind
from vernacorpus_curation.translations.keys import (
    ELIGIBILITY_COLUMNS,
    IndexKeyKind,
    compute_language_ids,
    mark_indexed_rows,
)


class _KindSettings(NamedTuple):
    vote_weight: float
    # A key that more documents of one language have is ignored in that language.
    max_document_count: int


_SETTINGS_BY_KIND = {
    AnchorKind.NUMBER: _KindSettings(vote_weight=3.0, max_document_count=64),
    AnchorKind.SMALL_NUMBER: _KindSettings(vote_weight=0.5, max_document_count=32),
    AnchorKind.WORD_PREFIX: _KindSettings(vote_weight=2.0, max_document_count=64),
    AnchorKind.PHONETIC: _KindSettings(vote_weight=0.4, max_document_count=32),
    AnchorKind.LONG_PHONETIC: _KindSettings(vote_weight=1.0, max_document_count=32),
    AnchorKind.PUNCTUATION: _KindSettings(vote_weight=0.0, max_document_count=0),
    IndexKeyKind.SHAPE: _KindSettings(vote_weight=1.0, max_document_count=32),
    IndexKeyKind.IMAGE: _KindSettings(vote_weight=8.0, max_document_count=8),
    IndexKeyKind.URL_TEMPLATE: _KindSettings(vote_weight=0.0, max_document_count=4),
    IndexKeyKind.HREFLANG: _KindSettings(vote_weight=0.0, max_document_count=4),
}
_VOTE_WEIGHTS, _MAX_DOCUMENT_COUNTS = np.array([_SETTINGS_BY_KIND[kind] for kind in sorted(_SETTINGS_BY_KIND)]).T
# A key pairs each language with at most this many others, English first, so the work is linear in the language count.
_PIVOT_COUNT = 2
# Votes are integer multiples of this unit, so their sum does not depend on the order of addition.
_VOTE_UNIT = 1e-6
# For each document and language.
_MAX_CANDIDATES = 3
_MIN_SHARE_OF_BEST_VOTE = 0.6
# Alignment is expensive. Two non-English versions are usually linked through English, so they need a higher vote.
MIN_ENGLISH_VOTE = 0.09
MIN_NON_ENGLISH_VOTE = 0.2
_PAIR_CHUNK_SIZE = 1_000_000
_LANGUAGE_BITS = np.uint64(12)


def find_candidate_pairs(corpus: PartitionedCorpus, batches: list[DocumentBatch]) -> list[StageFile]:
    """Return two rows for each pair of `left` and `right` documents, with `doc` set to either one.

    `hint` is the highest of the kinds IMAGE, URL_TEMPLATE and HREFLANG that the pair shares, or 0.
    Layers: documents, features, index_keys.
    """
    postings = corpus.run_step(_write_postings, [(batch,) for batch in batches])
    votes = corpus.run_step(_count_votes, [(files,) for files in corpus.partition_by_key(postings)])
    return corpus.run_step(_select_candidates, [(files,) for files in corpus.partition_by_key(votes)])


def _write_postings(output: StageOutput, batch: DocumentBatch) -> None:
    table = batch.read_columns(
        output, documents=ELIGIBILITY_COLUMNS, features=["hreflang_keys", "url_template"], index_keys=None
    )
    keys, key_counts = flatten_lists(table["keys"])
    positions, _ = flatten_lists(table["positions"])
    hreflang_keys, hreflang_counts = flatten_lists(table["hreflang_keys"])
    url_templates = table["url_template"].drop_null().to_pylist()
    url_kinds = np.repeat([IndexKeyKind.HREFLANG, IndexKeyKind.URL_TEMPLATE], [len(hreflang_keys), len(url_templates)])
    rows = np.arange(len(table))
    posting_rows = np.concatenate(
        [np.repeat(rows, key_counts), np.repeat(rows, hreflang_counts), rows[table["url_template"].is_valid()]]
    )
    postings = {
        "key": np.concatenate([hash_columns(keys), hash_strings(hreflang_keys), hash_strings(url_templates)]),
        "kind": np.append(keys & KIND_MASK, url_kinds).astype(np.uint8),
        "position": np.append(positions, np.zeros(len(url_kinds), np.uint8)),
    }
    document_columns = {
        "doc": batch.docs,
        "language_id": compute_language_ids(table),
        "key_count": key_counts.astype(np.int32),
        **{name: table[name].to_numpy() for name in ("is_target_language", "log_length", "log_sentence_count")},
    }
    postings |= {name: values[posting_rows] for name, values in document_columns.items()}
    is_english = np.array(pc.equal(table["language"], ENGLISH))
    is_posted = np.array(pc.not_equal(table["language"], "und")) & (mark_indexed_rows(table) | ~is_english)
    output.write(pa.table(postings).filter(is_posted[posting_rows]))


def _count_votes(output: StageOutput, files: list[StageFile]) -> None:
    """Join each posting list (the documents of one key and language) with the same key's pivot lists."""
    table = read_files(output, files)
    keys, language_ids, kinds = get_arrays(table, "key", "language_id", "kind")
    # Packed into one integer, key and language sort several times faster than with `np.lexsort`.
    language_ranks = np.searchsorted(sort_unique(language_ids), language_ids).astype(np.uint64)
    list_ids = keys >> _LANGUAGE_BITS << _LANGUAGE_BITS | language_ranks
    order = np.argsort(list_ids)
    list_starts, list_sizes = find_runs(list_ids[order])
    is_rare = list_sizes <= _MAX_DOCUMENT_COUNTS[kinds[order[list_starts]]]
    list_starts = list_starts[is_rare]
    list_sizes = list_sizes[is_rare]
    # Most keys occur in only one language and produce no pair.
    _, language_counts = find_runs(list_ids[order[list_starts]] >> _LANGUAGE_BITS)
    is_shared = np.repeat(language_counts > 1, language_counts)
    list_sizes = list_sizes[is_shared]
    order = order[np.repeat(list_starts[is_shared], list_sizes) + concat_ranges(list_sizes)]
    postings = {name: table[name].to_numpy()[order] for name in table.column_names}
    list_starts = np.cumsum(list_sizes) - list_sizes

    # The pivots of a list are the first lists of its key that precede it.
    list_ranks = concat_ranges(language_counts[language_counts > 1])
    pivot_counts = np.minimum(list_ranks, _PIVOT_COUNT)
    lists = np.repeat(np.arange(len(list_starts)), pivot_counts)
    pivots = lists - list_ranks[lists] + concat_ranges(pivot_counts)
    pair_counts = list_sizes[lists] * list_sizes[pivots]
    chunk_starts = np.flatnonzero(mark_run_starts(np.cumsum(pair_counts) // _PAIR_CHUNK_SIZE))
    vote_tables = []
    for chunk in np.split(np.arange(len(lists)), chunk_starts[1:]):
        left_lists = np.repeat(lists[chunk], pair_counts[chunk])
        right_lists = np.repeat(pivots[chunk], pair_counts[chunk])
        left_offsets, right_offsets = np.divmod(concat_ranges(pair_counts[chunk]), list_sizes[right_lists])
        vote_tables.append(
            _compute_votes(
                postings,
                left=list_starts[left_lists] + left_offsets,
                right=list_starts[right_lists] + right_offsets,
                document_counts=np.maximum(list_sizes[left_lists], list_sizes[right_lists]),
            )
        )
    votes = _sum_votes(pa.concat_tables(vote_tables)) if len(vote_tables) > 1 else vote_tables[0]
    output.write(merge_columns(votes, pa.table({"key": hash_columns(votes["left"].to_numpy())})))


def _compute_votes(postings: dict[str, Array], left: Array, right: Array, document_counts: Array) -> pa.Table:
    """Sum the votes of the pairs of `postings` at the indexes `left` and `right`.

    A text key counts only at about the same sentence position in both pages. Its vote decreases with the number of
    documents that have it, with the pages' key counts, and with the difference in their sizes.
    """
    kinds = postings["kind"][left]
    positions = postings["position"].astype(np.int16)
    size_distances = np.asarray(
        sum((postings[name][left] - postings[name][right]) ** 2 for name in ("log_length", "log_sentence_count"))
    )
    is_aligned = np.abs(positions[left] - positions[right]) <= 3 + (positions[left] + positions[right]) // 8
    is_counted = postings["is_target_language"][left] | postings["is_target_language"][right]
    is_counted &= (is_aligned & (size_distances < 1)) | (kinds >= IndexKeyKind.IMAGE)
    left = left[is_counted]
    right = right[is_counted]
    kinds = kinds[is_counted]
    key_count_products = (postings["key_count"][left] + 8.0) * (postings["key_count"][right] + 8.0)
    votes = _VOTE_WEIGHTS[kinds] / np.sqrt(document_counts[is_counted] * np.sqrt(key_count_products))
    votes /= np.where(kinds == IndexKeyKind.IMAGE, 1, 1 + 5 * size_distances[is_counted])
    columns = {
        "left": postings["doc"][left],
        "right": postings["doc"][right],
        "right_language_id": postings["language_id"][right],
        "vote": (votes / _VOTE_UNIT).astype(np.int64),
        "hint": kinds * (kinds >= IndexKeyKind.IMAGE),
    }
    return _sum_votes(pa.table(columns))


def _sum_votes(votes: pa.Table) -> pa.Table:
    pairs = votes.group_by(["left", "right", "right_language_id"], use_threads=False)
    return pairs.aggregate([("vote", "sum"), ("hint", "max")]).rename_columns({"vote_sum": "vote", "hint_max": "hint"})


def _select_candidates(output: StageOutput, files: list[StageFile]) -> None:
    table = read_files(output, files)
    table = _sum_votes(table) if len(files) > 1 else table
    language_ids, votes, hints = get_arrays(table, "right_language_id", "vote", "hint")
    min_votes = np.where(language_ids == 0, MIN_ENGLISH_VOTE, MIN_NON_ENGLISH_VOTE)
    table = table.filter((votes * _VOTE_UNIT >= min_votes) | (hints >= IndexKeyKind.URL_TEMPLATE))
    table = table.sort_by([("left", "ascending"), ("right_language_id", "ascending"), ("vote", "descending")])
    left_docs, language_ids, votes, hints = get_arrays(table, "left", "right_language_id", "vote", "hint")
    starts, group_sizes = find_runs(left_docs, language_ids)
    last_votes = votes[starts + np.minimum(group_sizes, _MAX_CANDIDATES) - 1]
    cutoffs = np.maximum(last_votes, votes[starts] * _MIN_SHARE_OF_BEST_VOTE)
    has_hreflang = np.maximum.reduceat(hints, starts) == IndexKeyKind.HREFLANG
    is_selected = (votes >= np.repeat(cutoffs, group_sizes)) & ~np.repeat(has_hreflang, group_sizes)
    pairs = table.select(["left", "right", "hint"]).filter(is_selected | (hints >= IndexKeyKind.URL_TEMPLATE))
    output.write(pa.concat_tables(pairs.append_column("doc", pairs[side]) for side in ("left", "right")))
