"""Finds listings by their text: pages that consist of other pages' headlines, each followed by that page's paragraphs.

Shared paragraphs alone cannot tell a thread from a list of one member's posts, because each repeats the other. Only the
list has the other's headline. Headlines are matched first, so that few documents have their text read.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import xxhash

from vernacorpus_core.text.content import BlockKind
from vernacorpus_curation.dedup.arrays import Array, find_runs, get_arrays, hash_columns, mark_run_starts
from vernacorpus_curation.dedup.boilerplate import flatten_kept_blocks
from vernacorpus_curation.dedup.partitions import DocumentBatch, PartitionedCorpus, Partitions, read_files
from vernacorpus_curation.dedup.rejections import Rejection, mark_survivors
from vernacorpus_curation.stages.runner import StageFile, StageOutput
from vernacorpus_curation.tables import to_table

_MIN_HEADLINE_BYTES = 6
_MAX_HEADLINE_BYTES = 400
# Shorter blocks are dates, authors and labels.
_MIN_PARAGRAPH_BYTES = 80
# Paragraphs are compared by their first characters, because an excerpt breaks off.
_PREFIX_LENGTH = 40
_MIN_QUOTED_PAGES = 2
_MIN_QUOTED_SHARE = 0.7


@dataclass(slots=True)
class _Paragraph:
    doc: int
    # Whether the headline is the document's own. Otherwise the paragraph follows another document's headline.
    is_source: bool
    # The hash of the site and the headline, without its last bit so that it fits a signed column.
    headline_id: int
    # The paragraph's share of the bytes in the document's paragraphs.
    share: float


def find_quoting_listings(corpus: PartitionedCorpus, batches: list[DocumentBatch]) -> Partitions:
    """Return, by batch, a `Rejection` for each such listing. Layers: documents, verdicts, features."""
    short_blocks = corpus.run_step(_list_short_blocks, [(batch,) for batch in batches])
    headlines = _match_with_sources(corpus, short_blocks)
    tasks = [(batch, files) for batch, files in zip(batches, headlines, strict=True) if files]
    paragraphs = _match_with_sources(corpus, corpus.run_step(_list_quoted_paragraphs, tasks))
    return corpus.partition_by_batch(corpus.run_step(_reject_listings, [(files,) for files in paragraphs if files]))


def _match_with_sources(corpus: PartitionedCorpus, files: list[StageFile]) -> Partitions:
    tasks = [(partition,) for partition in corpus.partition_by_key(files)]
    return corpus.partition_by_batch(corpus.run_step(_join_quotations, tasks))


def _join_quotations(output: StageOutput, files: list[StageFile]) -> None:
    """Keep the rows whose `key` occurs both with and without `is_source`."""
    table = read_files(output, files)
    keys, is_source = get_arrays(table, "key", "is_source")
    order = np.argsort(keys)
    starts, row_counts = find_runs(keys[order])
    source_counts = np.add.reduceat(is_source[order], starts, dtype=np.int64)
    is_matched = (source_counts > 0) & (source_counts < row_counts)
    output.write(table.take(np.sort(order[np.repeat(is_matched, row_counts)])))


def _list_short_blocks(output: StageOutput, batch: DocumentBatch) -> None:
    """A document's first block and its first heading are its headlines. Other short blocks may quote a headline."""
    table = batch.read_columns(
        output, documents=["kept", "kinds"], verdicts=None, features=["site_hash", "block_hashes", "block_bytes"]
    )
    table = table.filter(mark_survivors(output, table, []))
    rows, blocks, (hashes, sizes, kinds) = flatten_kept_blocks(table, "block_hashes", "block_bytes", "kinds")
    is_headline = mark_run_starts(rows)
    heading_indexes = np.flatnonzero(kinds == BlockKind.HEADING)
    is_headline[heading_indexes[mark_run_starts(rows[heading_indexes])]] = True
    docs, sites = get_arrays(table, "doc", "site_hash")
    columns = {"key": hash_columns(hashes, sites[rows]), "doc": docs[rows], "block": blocks, "is_source": is_headline}
    output.write(pa.table(columns).filter((sizes >= _MIN_HEADLINE_BYTES) & (sizes <= _MAX_HEADLINE_BYTES)))


def _list_quoted_paragraphs(output: StageOutput, batch: DocumentBatch, files: list[StageFile]) -> None:
    """Write each paragraph under a `key` that combines its prefix with the headline that it belongs to."""
    own_keys: defaultdict[int, set[int]] = defaultdict(set)
    keys_by_block: defaultdict[int, dict[int, int]] = defaultdict(dict)
    for match in read_files(output, files).to_pylist():
        if match["is_source"]:
            own_keys[match["doc"]].add(match["key"])
        else:
            keys_by_block[match["doc"]][match["block"]] = match["key"]
    quoting_docs = {doc for doc, keys in keys_by_block.items() if len(set(keys.values())) >= _MIN_QUOTED_PAGES}
    prefix_hashes = []
    paragraphs = []
    for doc, texts in _iter_kept_texts(output, batch, np.array(sorted({*own_keys, *quoting_docs}), np.int64)):
        headline_keys = keys_by_block[doc] if doc in quoting_docs else {}
        sizes = {block: len(text.encode()) for block, text in texts.items() if block not in headline_keys}
        total_size = sum(size for size in sizes.values() if size >= _MIN_PARAGRAPH_BYTES)
        quoted_keys: set[int] = set()
        for block, text in texts.items():
            if block in headline_keys:
                quoted_keys = {headline_keys[block]} - own_keys[doc]
            elif sizes[block] >= _MIN_PARAGRAPH_BYTES:
                for key in sorted(own_keys[doc] | quoted_keys):
                    prefix_hashes.append(xxhash.xxh3_64_intdigest(text[:_PREFIX_LENGTH].encode(), seed=key))
                    share = sizes[block] / total_size
                    paragraphs.append(
                        _Paragraph(doc=doc, is_source=key in own_keys[doc], headline_id=key >> 1, share=share)
                    )
    output.write(to_table(paragraphs, _Paragraph).append_column("key", pa.array(prefix_hashes, pa.uint64())))


def _iter_kept_texts(output: StageOutput, batch: DocumentBatch, docs: Array) -> Iterator[tuple[int, dict[int, str]]]:
    """Yield each of the sorted `docs` with the texts of its kept blocks, by block index."""
    for part in batch.iter_parts():
        start, end = np.searchsorted(docs, [part.first_doc, part.first_doc + part.row_count])
        if start < end:
            table = part.read_columns(output, documents=["blocks", "kept"]).take(docs[start:end] - part.first_doc)
            for row in table.to_pylist():
                yield row["doc"], {block: row["blocks"][block] for block in row["kept"]}


def _reject_listings(output: StageOutput, files: list[StageFile]) -> None:
    shares_by_doc: defaultdict[int, defaultdict[int, float]] = defaultdict(lambda: defaultdict(float))
    for paragraph in read_files(output, files).to_pylist():
        if not paragraph["is_source"]:
            shares_by_doc[paragraph["doc"]][paragraph["headline_id"]] += paragraph["share"]
    rejections = [
        Rejection(
            doc=doc,
            stage="page_type",
            reason="page_type",
            detail=f"it is a listing: {sum(shares.values()):.0%} of its text is from {len(shares)} pages of its site",
        )
        for doc, shares in sorted(shares_by_doc.items())
        if len(shares) >= _MIN_QUOTED_PAGES and sum(shares.values()) >= _MIN_QUOTED_SHARE
    ]
    output.write(to_table(rejections, Rejection))
