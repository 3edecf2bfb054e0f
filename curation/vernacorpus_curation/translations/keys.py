"""Computes a page's keys for the inverted index, from the whole page, including its paragraphs in other languages."""

from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_curation.dedup.arrays import Array, hash_columns, hash_strings, make_lists, mark_run_starts
from vernacorpus_curation.dedup.features import ENGLISH
from vernacorpus_curation.dedup.urls import make_url_key, strip_language_marker
from vernacorpus_curation.stages.runner import StageFile, StageOutput
from vernacorpus_curation.translations.anchors import AnchorBatch, AnchorKind, extract_anchors


class IndexKeyKind(IntEnum):
    """Continues the numbering of `AnchorKind`. One shared URL_TEMPLATE or HREFLANG key makes a candidate pair."""

    SHAPE = len(AnchorKind)
    IMAGE = SHAPE + 1
    URL_TEMPLATE = SHAPE + 2
    HREFLANG = SHAPE + 3


LANGUAGE_COLUMNS = ("language", "language_script")
ELIGIBILITY_COLUMNS = (*LANGUAGE_COLUMNS, "is_target_language", "first_of_page")
PAGE_CHUNK_SIZE = 256
_MAX_INDEXED_CHARACTERS = 3000
_MAX_IMAGES = 8
_KEY_BITS = 40
_POSITION_BITS = 7
# A shape key hashes the forms of consecutive sentences and the quantized log ratios of their lengths.
_SHAPE_SENTENCE_COUNT = 4
_SHAPE_QUANTIZATION_STEP = 0.6


def mark_indexed_rows(table: pa.Table) -> Array:
    """Return a mask of the rows in the plan's languages or English, except the English part of a bilingual page."""
    is_english = np.array(pc.equal(table["language"], ENGLISH))
    is_first = np.array(table["first_of_page"])
    is_whole_page = is_first & np.append(is_first[1:], True)
    return np.asarray(np.where(is_english, is_whole_page, np.array(table["is_target_language"])))


def compute_language_ids(table: pa.Table) -> Array:
    """Return a 32-bit hash of each row's language and script. English is 0, so it sorts first."""
    hashes = hash_columns(*(hash_strings(table[name].to_pylist()) for name in LANGUAGE_COLUMNS))
    return np.where(pc.equal(table["language"], ENGLISH), 0, hashes >> np.uint64(32) | np.uint64(1)).astype(np.uint32)


def join_blocks(blocks: pa.ChunkedArray) -> list[str]:
    return list(pc.binary_join(blocks, "\n").to_pylist())


def compute_index_keys(output: StageOutput, documents: StageFile) -> None:
    """Write each row's `keys`, the first sentence that has each key, and the page's estimated size."""
    table = output.read(documents, [*ELIGIBILITY_COLUMNS, "blocks", "images"])
    indexed_rows = np.flatnonzero(mark_indexed_rows(table))
    chunks = [np.zeros((3, 0), np.int64)]
    log_lengths = np.zeros(len(table), np.float32)
    log_sentence_counts = np.zeros(len(table), np.float32)
    for start in range(0, len(indexed_rows), PAGE_CHUNK_SIZE):
        rows = indexed_rows[start : start + PAGE_CHUNK_SIZE]
        pages = table.take(rows)
        texts = join_blocks(pages["blocks"])
        anchors = extract_anchors([text[:_MAX_INDEXED_CHARACTERS] for text in texts], names_only=True)
        # Extrapolate from the indexed prefix to the whole page.
        scales = np.maximum(1, np.array(list(map(len, texts))) / _MAX_INDEXED_CHARACTERS)
        log_lengths[rows] = np.log(np.bincount(anchors.sentence_documents, anchors.sentence_lengths + 1) * scales)
        log_sentence_counts[rows] = np.log(np.bincount(anchors.sentence_documents) * scales)
        key_pages, keys, positions = _collect_page_keys(anchors, pages)
        chunks.append(np.stack([rows[key_pages], keys, positions]))
    key_rows, keys, positions = np.concatenate(chunks, axis=1)
    key_counts = np.bincount(key_rows, minlength=len(table))
    columns = {
        "keys": make_lists(keys, key_counts),
        "positions": make_lists(positions.astype(np.uint8), key_counts),
        "log_length": log_lengths,
        "log_sentence_count": log_sentence_counts,
    }
    output.write(pa.table(columns))


def _collect_page_keys(anchors: AnchorBatch, pages: pa.Table) -> tuple[Array, Array, Array]:
    """Return the page index, key and first sentence position of each page's distinct keys."""
    shape_keys, shape_sentences = _compute_shape_keys(anchors)
    sentences = np.append(anchors.key_sentences, shape_sentences)
    key_pages = anchors.sentence_documents[sentences]
    positions = sentences - np.searchsorted(anchors.sentence_documents, key_pages)
    image_keys, image_pages = _compute_image_keys(pages)
    # Packed into one integer, the three fields sort several times faster than with `np.lexsort`.
    packed = np.append(key_pages, image_pages) << _KEY_BITS | np.concatenate([anchors.keys, shape_keys, image_keys])
    packed = np.sort(packed << _POSITION_BITS | np.append(positions, np.zeros_like(image_pages)))
    packed = packed[mark_run_starts(packed >> _POSITION_BITS)]
    page_keys, positions = np.divmod(packed, 1 << _POSITION_BITS)
    key_pages, keys = np.divmod(page_keys, 1 << _KEY_BITS)
    return key_pages, keys, positions


def _compute_shape_keys(anchors: AnchorBatch) -> tuple[Array, Array]:
    """Return shape keys and their first sentences. Two offset grids keep ratios near a bin boundary matchable."""
    span = _SHAPE_SENTENCE_COUNT - 1
    starts = np.flatnonzero(anchors.sentence_documents[:-span] == anchors.sentence_documents[span:])
    log_ratios = np.diff(np.log(anchors.sentence_lengths + 12.0)) / _SHAPE_QUANTIZATION_STEP
    forms = [anchors.sentence_forms[starts + offset] for offset in range(span + 1)]
    hashes = []
    for grid in (0, 1):
        bins = np.clip(np.floor(log_ratios + grid / 2), -4, 4).astype(np.int64) * 2 + grid
        hashes.append(hash_columns(*forms, *(bins[starts + offset] for offset in range(span))))
    return _make_keys(np.concatenate(hashes), IndexKeyKind.SHAPE), np.tile(starts, 2)


def _compute_image_keys(pages: pa.Table) -> tuple[Array, Array]:
    images = pc.list_slice(pages["images"], 0, _MAX_IMAGES)
    languages = pages["language"].to_pylist()
    image_pages = pc.list_parent_indices(images).to_numpy()
    urls = pc.struct_field(pc.list_flatten(images), "url").to_pylist()
    # A mirror in another language keeps the image paths but changes the host.
    paths = (
        strip_language_marker(make_url_key(url), languages[page]).partition("/")[2]
        for url, page in zip(urls, image_pages, strict=True)
    )
    return _make_keys(hash_strings(paths), IndexKeyKind.IMAGE), image_pages


def _make_keys(hashes: Array, kind: IndexKeyKind) -> Array:
    return (hashes >> np.uint64(64 - _KEY_BITS + 3)).astype(np.int64) << 3 | kind
