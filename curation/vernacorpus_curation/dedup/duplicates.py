"""Finds URL, exact and near duplicates.

LSH buckets join documents into connected components. Within a component, documents are processed in order of rank, and
each either matches a survivor or becomes one. A document is therefore only rejected for a survivor that is similar to
it, never through a chain of similar documents.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.plan.sections.dedup import DedupSettings
from vernacorpus_curation.dedup.arrays import Array, find_runs, get_arrays, hash_columns, hash_strings
from vernacorpus_curation.dedup.components import find_components, make_edge_table
from vernacorpus_curation.dedup.minhash import PERMUTATION_COUNT, Signature
from vernacorpus_curation.dedup.partitions import DocumentBatch, PartitionedCorpus, Partitions, read_files
from vernacorpus_curation.dedup.rejections import Rejection, mark_survivors
from vernacorpus_curation.stages.runner import StageFile, StageOutput
from vernacorpus_curation.tables import get_arrow_schema, merge_columns, to_table

SIGNATURE_COLUMNS = ("tokens", *get_arrow_schema(Signature).names)
_RANK_ORDER = [
    ("release_rank", "descending"),
    ("image_count", "descending"),
    ("tokens", "descending"),
    *((name, "ascending") for name in ("date", "url", "id", "locale", "file_path", "position")),
]
# A line break that splits a word adds tokens. The penalty exceeds that gain, so the intact text ranks first.
_HARD_WRAP_PENALTY_TOKENS = 3
# Pages of one template can fill a bucket without being duplicates. A document is compared only with a bucket's oldest
# and newest survivors, which keeps the work linear. True duplicates also share other buckets.
_OLDEST_SURVIVOR_COUNT = 8
_NEWEST_SURVIVOR_COUNT = 24
# Column indexes in the result of `_compute_bucket_keys`.
_TEXT_KEY = -2
_URL_KEY = -1


def find_duplicates(
    corpus: PartitionedCorpus,
    batches: list[DocumentBatch],
    rejections: Partitions,
    released: Partitions,
    settings: DedupSettings,
) -> tuple[Partitions, Partitions]:
    """Return, by batch, a `Rejection` for each duplicate, and the cluster `size` of each survivor that has duplicates.

    Documents in `rejections` are ignored, and those in `released` rank first.
    Layers: documents, verdicts, features, signatures.
    """
    tasks = [(batch, files, settings.threshold) for batch, files in zip(batches, rejections, strict=True)]
    buckets = corpus.run_step(_fill_buckets, tasks)
    edges = corpus.run_step(_join_buckets, [(files,) for files in corpus.partition_by_key(buckets, row_bytes=24)])
    components = corpus.partition_by_batch(find_components(corpus, edges))
    candidates = corpus.run_step(
        _gather_candidates,
        [(batch, files, ranks) for batch, files, ranks in zip(batches, components, released, strict=True) if files],
    )
    duplicates, cluster_sizes = corpus.run_two_output_step(
        _select_survivors, [(files, settings) for files in corpus.partition_by_key(candidates, row_bytes=700)]
    )
    return corpus.partition_by_batch(duplicates), corpus.partition_by_batch(cluster_sizes)


def choose_band_size(threshold: float) -> int:
    """Return the largest LSH band size that finds 99.5% of the pairs whose similarity is 0.1 above `threshold`."""
    similarity = min(threshold + 0.1, (1 + threshold) / 2)
    for band_size in range(16, 2, -1):
        miss_probability = (1 - similarity**band_size) ** (PERMUTATION_COUNT // band_size)
        if miss_probability < 0.005:
            return band_size
    return 2


def decode_minhashes(table: pa.Table) -> Array:
    return np.frombuffer(b"".join(table["minhash"].to_pylist()), "<u2").reshape(-1, PERMUTATION_COUNT)


def compute_band_keys(minhashes: Array, threshold: float, salts: Array) -> Array:
    """Return a key for each document and LSH band. Documents with different `salts` share no key."""
    band_size = choose_band_size(threshold)
    band_count = PERMUTATION_COUNT // band_size
    bands = minhashes[:, : band_count * band_size].reshape(len(minhashes), band_count, band_size)
    return hash_columns(salts[:, None] + np.arange(band_count, dtype=np.uint64), *bands.transpose(2, 0, 1))


def _compute_bucket_keys(table: pa.Table, minhashes: Array, threshold: float) -> Array:
    """Return a row of keys for each document: one for each LSH band, one for its text and one for its URL."""
    languages = hash_columns(*(hash_strings(table[name].to_pylist()) for name in ("language", "language_script")))
    band_keys = compute_band_keys(minhashes, threshold, languages)
    # The text key has no language, because two sites can give identical texts the labels of two close languages.
    text_keys = hash_strings(table["text_hash"].to_pylist())
    # The URL key has the locale, because one URL can serve a different page to each country.
    url_keys = hash_columns(languages, hash_strings(table["locale"].to_pylist()), table["url_hash"].to_numpy())
    return np.column_stack([band_keys, text_keys, url_keys])


def _fill_buckets(output: StageOutput, batch: DocumentBatch, rejections: list[StageFile], threshold: float) -> None:
    table = batch.read_columns(
        output,
        documents=["language_script"],
        verdicts=["language", "locale", "stage"],
        features=["url_hash"],
        signatures=["text_hash", "minhash"],
    )
    table = table.filter(mark_survivors(output, table, rejections))
    keys = _compute_bucket_keys(table, decode_minhashes(table), threshold)
    output.write(pa.table({"key": keys.ravel(), "doc": np.repeat(table["doc"].to_numpy(), keys.shape[1])}))


def _join_buckets(output: StageOutput, files: list[StageFile]) -> None:
    """Connect each document to the smallest `doc` in its bucket."""
    keys, docs = get_arrays(read_files(output, files), "key", "doc")
    order = np.argsort(keys)
    docs = docs[order]
    starts, bucket_sizes = find_runs(keys[order])
    min_docs = np.repeat(np.minimum.reduceat(docs, starts), bucket_sizes)
    output.write(make_edge_table(docs[docs != min_docs], min_docs[docs != min_docs]))


def _gather_candidates(
    output: StageOutput, batch: DocumentBatch, components: list[StageFile], released: list[StageFile]
) -> None:
    docs, keys = get_arrays(read_files(output, components), "doc", "component")
    # The reader ignores absent columns: `minhash_cluster_size` in the first pass, `image_count` in a text-only plan.
    table = batch.read_columns(
        output,
        documents=["id", "url", "date", "language_script", "file_path", "position"],
        verdicts=["language", "locale", "minhash_cluster_size", "image_count"],
        features=["url_hash"],
        signatures=SIGNATURE_COLUMNS,
    )
    release_ranks = np.zeros(batch.row_count, np.int64)
    if released:
        released_docs, ranks = get_arrays(read_files(output, released), "doc", "release_rank")
        np.maximum.at(release_ranks, released_docs - batch.first_doc, ranks)
    table = table.append_column("release_rank", pa.array(release_ranks)).take(docs - batch.first_doc)
    tokens, wrap_counts = get_arrays(table, "tokens", "hard_wrap_count")
    columns = {"key": keys, "tokens": tokens - _HARD_WRAP_PENALTY_TOKENS * wrap_counts}
    if "image_count" not in table.column_names:
        columns["image_count"] = np.zeros(len(table), np.int64)
    output.write(merge_columns(table, pa.table(columns)))


def _select_survivors(output: StageOutput, files: list[StageFile], settings: DedupSettings) -> None:
    table = read_files(output, files).sort_by([("key", "ascending"), *_RANK_ORDER])
    minhashes = decode_minhashes(table)
    keys = _compute_bucket_keys(table, minhashes, settings.threshold)
    templates = table["template_hash"].to_pylist()
    numbers = table["numbers_hash"].to_pylist()
    survivor_rows = np.arange(len(table))
    for start, component_size in zip(*find_runs(table["key"].to_numpy()), strict=True):
        buckets: dict[int, list[int]] = {}
        for row in range(start, start + component_size):
            row_keys = keys[row].tolist()
            candidates = {survivor for key in row_keys for survivor in buckets.get(key, ())}
            if templates[row]:
                # Short pages with the same words and different numbers are not duplicates.
                candidates = {
                    survivor
                    for survivor in candidates
                    if templates[survivor] != templates[row] or numbers[survivor] == numbers[row]
                }
            if candidates:
                candidate_rows = np.array(sorted(candidates))
                similarities = (minhashes[candidate_rows] == minhashes[row]).sum(axis=1) / PERMUTATION_COUNT
                has_same_url = keys[candidate_rows, _URL_KEY] == row_keys[_URL_KEY]
                is_match = has_same_url & (similarities >= settings.url_threshold)
                is_match |= similarities >= settings.threshold
                if is_match.any():
                    survivor_rows[row] = candidate_rows[np.where(is_match, similarities, -1).argmax()]
                    continue
            for key in row_keys:
                bucket = buckets.setdefault(key, [])
                bucket.append(row)
                del bucket[_OLDEST_SURVIVOR_COUNT:-_NEWEST_SURVIVOR_COUNT]
    output.write(to_table(_make_rejections(table, keys, survivor_rows), Rejection))
    # Only the second pass has this column. It carries the first pass's clusters over.
    weights = table["minhash_cluster_size"].to_numpy() if "minhash_cluster_size" in table.column_names else None
    cluster_sizes = np.bincount(survivor_rows, weights).astype(np.int64)
    cluster_rows = np.flatnonzero(cluster_sizes > 1)
    output.write(pa.table({"doc": table["doc"].take(cluster_rows), "size": cluster_sizes[cluster_rows]}))


def _make_rejections(table: pa.Table, keys: Array, survivor_rows: Array) -> list[Rejection]:
    rows = np.flatnonzero(survivor_rows != np.arange(len(table)))
    survivors = survivor_rows[rows]
    has_same_text = keys[rows, _TEXT_KEY] == keys[survivors, _TEXT_KEY]
    has_same_url = (keys[rows, _URL_KEY] == keys[survivors, _URL_KEY]) & table["url"].is_valid().to_numpy()[rows]
    reasons = np.select([has_same_url, has_same_text], ["url_duplicate", "exact_duplicate"], "near_duplicate")
    identifiers = pc.coalesce(table["url"], table["id"]).to_pylist()
    locales = table["locale"].to_pylist()
    docs = table["doc"].to_pylist()
    return [
        Rejection(
            doc=docs[row],
            stage="dedup",
            reason=reason,
            detail=identifiers[survivor],
            lost_to=locales[survivor] if locales[survivor] != locales[row] else None,
        )
        for row, survivor, reason in zip(rows.tolist(), survivors.tolist(), reasons.tolist(), strict=True)
    ]
