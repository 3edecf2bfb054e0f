"""Compares documents with references: the signatures of released documents, or of a reference corpus.

Documents and references are joined on hashed keys, in partitions, so neither has to fit in memory.
"""

from collections.abc import Sequence
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.sections.dedup import DedupSettings
from vernacorpus_core.progress import Progress
from vernacorpus_core.text.words import split_texts
from vernacorpus_core.workspace.crawl_status import CRAWLED_FILE_PREFIX
from vernacorpus_curation.dedup.arrays import Array, concat_ranges, get_arrays, hash_strings
from vernacorpus_curation.dedup.duplicates import compute_band_keys, decode_minhashes
from vernacorpus_curation.dedup.minhash import Signature, compute_signature
from vernacorpus_curation.dedup.partitions import DocumentBatch, PartitionedCorpus, Partitions, read_files
from vernacorpus_curation.dedup.rejections import Rejection, mark_survivors
from vernacorpus_curation.local_files import get_record_text, list_local_files, make_local_span
from vernacorpus_curation.readers.shards import InputSpan, read_span
from vernacorpus_curation.releases.store import ReleaseHistory, hash_ids, list_page_keys
from vernacorpus_curation.stages.remove import get_source_urls
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner
from vernacorpus_curation.tables import merge_columns, to_table

_SIGNATURE_COLUMNS = ("minhash", "template_hash", "numbers_hash")
# A reference also has a `label`, which becomes the detail of a rejection, and the signature.
REFERENCE_COLUMNS = ("id", "url", "date", "file_path", "locale")
# Pages of one template can fill a bucket. True duplicates also share other buckets.
_MAX_REFERENCES_PER_KEY = 16
_RECORDS_PER_FILE = 5000
# A released document outranks another extraction of its record, which outranks all other copies.
_SAME_ID_RANK = 2
_SAME_RECORD_RANK = 1


class References(NamedTuple):
    """Files of signatures."""

    released: list[StageFile]
    # From the plan's `dedup.reference_corpora`.
    external: list[StageFile]


def load_references(runner: StageRunner, settings: DedupSettings) -> References:
    released = ReleaseHistory.load(runner.workspace).signature_files if settings.enabled else []
    return References(released=list(released), external=_index_reference_corpora(runner, settings.reference_corpora))


def compute_signatures(texts: Sequence[str]) -> pa.Table:
    signatures = [compute_signature([text], words) for text, words in zip(texts, split_texts(texts), strict=True)]
    return to_table(signatures, Signature).select(_SIGNATURE_COLUMNS)


def _index_reference_corpora(runner: StageRunner, paths: Sequence[str]) -> list[StageFile]:
    plan_key = "dedup.reference_corpora"
    references = []
    for path in paths:
        tasks = [(make_local_span(file, plan_key),) for file in list_local_files(path, plan_key)]
        results = runner.run_stage("dedup/index_reference", _index_reference_file, tasks)
        if not any(results):
            raise UserError(f"{plan_key}: {path} has no record with a `text`.")
        references += [file for files in results for file in files]
    return references


def _index_reference_file(output: StageOutput, span: InputSpan) -> None:
    records = ((record, get_record_text(record)) for record in read_span(output.workspace, span))
    rows = ((f"{Path(span.name).name}, {record.position}", text) for record, text in records if text.strip())
    progress = Progress()
    for batch in batched(rows, _RECORDS_PER_FILE, strict=False):
        labels, texts = zip(*batch, strict=True)
        progress.show(f"dedup: indexing the reference corpus {labels[0]}")
        columns = dict.fromkeys(REFERENCE_COLUMNS, pa.nulls(len(batch), pa.string()))
        table = pa.table(columns | {"id": pa.array(labels), "label": pa.array(labels)})
        output.write(merge_columns(table, compute_signatures(texts)))


def find_released_documents(
    corpus: PartitionedCorpus, documents: list[StageFile], references: list[StageFile]
) -> Partitions:
    """Return, by batch, the `doc` and `release_rank` of each document that is itself one of `references`."""
    reference_batches = PartitionedCorpus(corpus.runner, references).make_batches(documents=references)
    keys = corpus.run_step(_list_identity_keys, [(batch, True) for batch in reference_batches])
    keys += corpus.run_step(_list_identity_keys, [(batch, False) for batch in corpus.make_batches(documents=documents)])
    return corpus.partition_by_batch(corpus.run_step(_join_keys, [(files,) for files in corpus.partition_by_key(keys)]))


def _list_identity_keys(output: StageOutput, batch: DocumentBatch, is_reference: bool) -> None:
    """The key of the record finds a released page whose id changed, as it does when extraction changes."""
    table = batch.read_columns(output, documents=["id", "url", "date", "file_path", "source_urls"])
    pages = table.filter(table["url"].is_valid()).to_pylist()
    record_keys = [(page["doc"], key) for page in pages for key in _list_record_keys(page)]
    columns = {
        "key": np.append(hash_ids(table), hash_strings(key for _, key in record_keys)),
        "doc": np.append(batch.docs, np.array([doc for doc, _ in record_keys], batch.docs.dtype)),
        "release_rank": np.repeat([_SAME_ID_RANK, _SAME_RECORD_RANK], [len(table), len(record_keys)]),
        "is_reference": np.full(len(table) + len(record_keys), is_reference),
    }
    output.write(pa.table(columns))


def _list_record_keys(page: dict[str, Any]) -> list[str]:
    """A refresh discards the old version of an edited or moved page, so each crawled version counts as one record."""
    if page["file_path"].startswith(CRAWLED_FILE_PREFIX):
        return get_source_urls(page)
    return [f"{page['url']} {page['date']} {page['file_path'].rpartition('/')[2]}"]


def _join_keys(output: StageOutput, files: list[StageFile]) -> None:
    """Write each document row once for each reference with its key, with that reference's index as `reference`."""
    table = read_files(output, files)
    references = table.filter(table["is_reference"]).sort_by([("key", "ascending"), ("doc", "ascending")])
    documents = table.filter(pc.invert(table["is_reference"]))
    reference_keys, reference_indexes = get_arrays(references, "key", "doc")
    starts = np.searchsorted(reference_keys, documents["key"].to_numpy())
    ends = np.searchsorted(reference_keys, documents["key"].to_numpy(), "right")
    counts = np.minimum(ends - starts, _MAX_REFERENCES_PER_KEY)
    matches = reference_indexes[np.repeat(starts, counts) + concat_ranges(counts)]
    pairs = documents.drop_columns(["key", "is_reference"]).take(np.repeat(np.arange(len(documents)), counts))
    output.write(_drop_repeated_rows(pairs.append_column("reference", pa.array(matches))))


def _drop_repeated_rows(table: pa.Table) -> pa.Table:
    return table.group_by(table.column_names, use_threads=False).aggregate([])


def find_reference_copies(
    corpus: PartitionedCorpus,
    batches: list[DocumentBatch],
    references: list[StageFile],
    exempt_documents: Partitions,
    settings: DedupSettings,
    reason: str,
) -> Partitions:
    """Return a `Rejection` for each surviving copy of a reference. Layers: documents, verdicts, signatures."""
    reference_corpus = PartitionedCorpus(corpus.runner, references)
    reference_batches = reference_corpus.make_batches(documents=references)
    keys = corpus.run_step(_list_reference_keys, [(batch, settings.threshold) for batch in reference_batches])
    tasks = [(batch, files, settings.threshold) for batch, files in zip(batches, exempt_documents, strict=True)]
    keys += corpus.run_step(_list_document_keys, tasks)
    pairs = corpus.run_step(_join_keys, [(files,) for files in corpus.partition_by_key(keys, row_bytes=100)])
    pairs_by_reference = zip(reference_batches, reference_corpus.partition_by_batch(pairs, "reference"), strict=True)
    candidates = corpus.run_step(_attach_references, [task for task in pairs_by_reference if task[1]])
    candidates_by_batch = zip(batches, corpus.partition_by_batch(candidates), strict=True)
    return corpus.map_step(_verify_copies, [(*task, settings, reason) for task in candidates_by_batch])


def _write_bucket_keys(output: StageOutput, table: pa.Table, threshold: float, is_reference: bool) -> None:
    band_keys = compute_band_keys(decode_minhashes(table), threshold, np.zeros(len(table), np.uint64))
    keys = np.column_stack([band_keys, hash_strings(list_page_keys(table))])
    docs = np.repeat(table["doc"].to_numpy(), keys.shape[1])
    output.write(pa.table({"key": keys.ravel(), "doc": docs, "is_reference": np.full(keys.size, is_reference)}))


def _list_reference_keys(output: StageOutput, batch: DocumentBatch, threshold: float) -> None:
    table = batch.read_columns(output, documents=["id", "url", "minhash"])
    _write_bucket_keys(output, table, threshold, is_reference=True)


def _read_versions(output: StageOutput, batch: DocumentBatch) -> list[pa.Table]:
    """Return the batch with its extracted signatures, and with those after masking and boilerplate removal."""
    table = batch.read_columns(output, documents=["id", "url", *_SIGNATURE_COLUMNS], verdicts=["stage", "locale"])
    return [table, merge_columns(table, batch.read_columns(output, signatures=_SIGNATURE_COLUMNS))]


def _list_document_keys(output: StageOutput, batch: DocumentBatch, exempt: list[StageFile], threshold: float) -> None:
    extracted, final = _read_versions(output, batch)
    is_candidate = mark_survivors(output, extracted, exempt)
    is_changed = np.array(pc.not_equal(extracted["minhash"], final["minhash"]).fill_null(False))
    table = pa.concat_tables([extracted.filter(is_candidate), final.filter(is_candidate & is_changed)])
    _write_bucket_keys(output, table, threshold, is_reference=False)


def _attach_references(output: StageOutput, batch: DocumentBatch, pairs: list[StageFile]) -> None:
    table = _drop_repeated_rows(read_files(output, pairs))
    references = batch.read_columns(output, documents=["id", "url", "locale", "label", *_SIGNATURE_COLUMNS])
    output.write(merge_columns(references.take(table["reference"].to_numpy() - batch.first_doc), table))


def _verify_copies(
    output: StageOutput, batch: DocumentBatch, candidates: list[StageFile], settings: DedupSettings, reason: str
) -> None:
    if not candidates:
        return
    references = read_files(output, candidates).sort_by([("doc", "ascending"), ("label", "descending")])
    rows = references["doc"].to_numpy() - batch.first_doc
    is_copy = np.zeros(len(references), np.bool_)
    for documents in _read_versions(output, batch):
        is_copy |= _compare_rows(documents.take(rows), references, settings)
    labels = {row["doc"]: row["label"] for row in references.select(["doc", "label"]).filter(is_copy).to_pylist()}
    rejections = [Rejection(doc=doc, stage="dedup", reason=reason, detail=label) for doc, label in labels.items()]
    output.write(to_table(rejections, Rejection))


def _compare_rows(documents: pa.Table, references: pa.Table, settings: DedupSettings) -> Array:
    """Apply the rules of `find_duplicates` to each pair of aligned rows."""

    def compare_column(name: str) -> Array:
        return np.array(pc.equal(documents[name], references[name]).fill_null(False))

    similarities = (decode_minhashes(documents) == decode_minhashes(references)).mean(axis=1)
    has_same_url = hash_strings(list_page_keys(documents)) == hash_strings(list_page_keys(references))
    is_similar = has_same_url & compare_column("locale") & (similarities >= settings.url_threshold)
    is_similar |= similarities >= settings.threshold
    return np.asarray(is_similar & (compare_column("numbers_hash") | ~compare_column("template_hash")))
