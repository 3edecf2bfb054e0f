"""Finds paragraphs that repeat within a site or across many sites, counted over the survivors of deduplication."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.plan.sections.dedup import DedupSettings
from vernacorpus_core.text.content import BlockKind
from vernacorpus_curation.dedup.arrays import (
    Array,
    find_runs,
    flatten_lists,
    get_arrays,
    hash_columns,
    hash_strings,
    mark_run_starts,
)
from vernacorpus_curation.dedup.partitions import DocumentBatch, PartitionedCorpus, Partitions, read_files
from vernacorpus_curation.dedup.rejections import mark_survivors
from vernacorpus_curation.stages.runner import StageFile, StageOutput


class _RepeatThreshold(NamedTuple):
    """Met by a paragraph on `page_factor * boilerplate_pages` pages that are at least `min_share` of its site."""

    page_factor: float
    min_share: float


# Shorter blocks repeat by coincidence: "Ingredients", "Yes.", "1 tsp salt".
MIN_NOTICE_BYTES = 40
# For a paragraph before or after the body text.
_EDGE_THRESHOLDS = (
    _RepeatThreshold(page_factor=1, min_share=0.3),
    _RepeatThreshold(page_factor=1.6, min_share=0.1),
    _RepeatThreshold(page_factor=7, min_share=0.0),
)
_SITE_WIDE_THRESHOLD = _RepeatThreshold(page_factor=1.6, min_share=0.5)
# For a paragraph inside the body text.
_BODY_THRESHOLDS = (_SITE_WIDE_THRESHOLD, _RepeatThreshold(page_factor=7, min_share=0.05))
_BODY_SITE_FACTOR = 3
# A page with a larger share of repeated text is the source of that text, such as an article that other pages excerpt.
_MAX_REPEATED_SHARE = 0.8
_MAX_CROSS_SITE_SHARE = 0.5
# The block index of the pseudo-paragraph that counts the pages of a site and language.
_PAGE_COUNTER_BLOCK = -1


def find_boilerplate(
    corpus: PartitionedCorpus,
    batches: list[DocumentBatch],
    rejections: Partitions,
    settings: DedupSettings,
    include_other_languages: bool,
) -> Partitions:
    """Return, by batch, rows of `doc`, `block`, `is_boilerplate` and `is_on_every_page` for each repeated block.

    `include_other_languages` also counts pages in languages outside the plan, which reveal their site's notices.
    Layers: documents, verdicts, features.
    """
    tasks = [(batch, files, include_other_languages) for batch, files in zip(batches, rejections, strict=True)]
    paragraphs = corpus.partition_by_key(corpus.run_step(_list_paragraphs, tasks))
    repeats = corpus.run_step(_count_repeats, [(files, settings.boilerplate_sites) for files in paragraphs])
    repeats_by_batch = zip(batches, corpus.partition_by_batch(repeats), strict=True)
    return corpus.map_step(_mark_boilerplate, [(batch, files, settings) for batch, files in repeats_by_batch])


def flatten_kept_blocks(table: pa.Table, *list_columns: str) -> tuple[Array, Array, list[Array]]:
    """Return, for each kept block of `table`, its row, its block index and its value in each of `list_columns`."""
    kept = pc.coalesce(table["trimmed"], table["kept"]) if "trimmed" in table.column_names else table["kept"]
    blocks, block_counts = flatten_lists(kept)
    rows = np.repeat(np.arange(len(table)), block_counts)
    columns = [flatten_lists(table[name]) for name in list_columns]
    return rows, blocks, [values[(np.cumsum(lengths) - lengths)[rows] + blocks] for values, lengths in columns]


def pack_block_ids(docs: Array, blocks: Array) -> Array:
    """Return one integer for each block, which sorts by document and then by block index."""
    return np.asarray(docs << 24 | blocks)


def filter_counted_pages(
    output: StageOutput, table: pa.Table, rejections: list[StageFile], include_other_languages: bool
) -> pa.Table:
    is_other_language = np.array(pc.and_(pc.invert(table["is_target_language"]), pc.is_valid(table["site"])))
    return table.filter(mark_survivors(output, table, rejections) | (is_other_language & include_other_languages))


def _list_paragraphs(
    output: StageOutput, batch: DocumentBatch, rejections: list[StageFile], include_other_languages: bool
) -> None:
    table = batch.read_columns(
        output, documents=["kept", "is_target_language", "site"], verdicts=None, features=["site_hash", "block_hashes"]
    )
    table = filter_counted_pages(output, table, rejections, include_other_languages)
    rows, blocks, (block_hashes,) = flatten_kept_blocks(table, "block_hashes")
    docs, sites, is_target_language = get_arrays(table, "doc", "site_hash", "is_target_language")
    # Pages in other languages were not deduplicated, so their paragraphs get separate keys for each site.
    keys = np.where(is_target_language[rows], block_hashes, hash_columns(block_hashes, sites[rows]))
    page_counter_keys = hash_columns(sites, hash_strings(table["language"].to_pylist()))
    columns = {
        "key": np.append(keys, page_counter_keys),
        "site": np.append(sites[rows], sites),
        "doc": np.append(docs[rows], docs),
        "block": np.append(blocks, np.full(len(docs), _PAGE_COUNTER_BLOCK)).astype(np.int32),
    }
    output.write(pa.table(columns))


def _count_repeats(output: StageOutput, files: list[StageFile], min_sites: int) -> None:
    table = read_files(output, files)
    keys = table["key"].to_numpy()
    # Most paragraphs occur once. Dropping them first makes the sort on four columns cheap.
    order = np.argsort(keys)
    _, occurrences = find_runs(keys[order])
    table = table.take(order[np.repeat(occurrences > 1, occurrences)])
    table = table.take(np.lexsort(get_arrays(table, "block", "doc", "site", "key")))
    keys, sites, docs = get_arrays(table, "key", "site", "doc")
    page_counts = _count_distinct(docs, group_columns=(keys, sites))
    site_counts = _count_distinct(sites, group_columns=(keys,))
    repeats = pa.table({"doc": docs, "block": table["block"], "page_count": page_counts, "site_count": site_counts})
    output.write(repeats.filter((page_counts > 1) | (site_counts >= min_sites)))


def _count_distinct(values: Array, group_columns: tuple[Array, ...]) -> Array:
    """Return, for each sorted row, the number of distinct `values` in its group."""
    starts, group_sizes = find_runs(*group_columns)
    return np.repeat(np.add.reduceat(mark_run_starts(*group_columns, values), starts, dtype=np.int32), group_sizes)


def _mark_boilerplate(
    output: StageOutput, batch: DocumentBatch, files: list[StageFile], settings: DedupSettings
) -> None:
    if not files:
        return
    repeat_docs, repeat_blocks, repeat_page_counts, repeat_site_counts = get_arrays(
        read_files(output, files), "doc", "block", "page_count", "site_count"
    )
    repeat_rows = repeat_docs - batch.first_doc
    is_paragraph = repeat_blocks != _PAGE_COUNTER_BLOCK
    site_sizes = np.ones(batch.row_count)
    site_sizes[repeat_rows[~is_paragraph]] = repeat_page_counts[~is_paragraph]
    table = batch.read_columns(
        output, documents=["kept", "kinds"], verdicts=None, features=["block_bytes", "block_is_quoted"]
    )
    rows, blocks, (kinds, sizes, is_quoted) = flatten_kept_blocks(table, "kinds", "block_bytes", "block_is_quoted")
    indexes = np.searchsorted(
        pack_block_ids(rows, blocks), pack_block_ids(repeat_rows[is_paragraph], repeat_blocks[is_paragraph])
    )
    page_counts = np.zeros(len(rows), np.int32)
    page_counts[indexes] = repeat_page_counts[is_paragraph]
    site_counts = np.zeros(len(rows), np.int32)
    site_counts[indexes] = repeat_site_counts[is_paragraph]
    site_counts[is_quoted | (kinds == BlockKind.QUOTE)] = 0
    is_boilerplate = _classify_blocks(rows, kinds, sizes, page_counts, site_sizes[rows], site_counts, settings)
    marks = {
        "doc": rows + batch.first_doc,
        "block": blocks,
        "is_boilerplate": is_boilerplate,
        "is_on_every_page": page_counts == site_sizes[rows],
    }
    output.write(pa.table(marks).filter(is_boilerplate | ((page_counts > 1) & (sizes >= MIN_NOTICE_BYTES))))


def _classify_blocks(
    rows: Array,
    kinds: Array,
    sizes: Array,
    page_counts: Array,
    site_sizes: Array,
    site_counts: Array,
    settings: DedupSettings,
) -> Array:
    """Return a mask of the boilerplate blocks. Each array has one element for each block, in document order.

    Notices usually precede or follow the body text, so the thresholds are lower there than inside it.
    """
    starts, block_counts = find_runs(rows)
    site_shares = page_counts / site_sizes

    def compute_byte_share(mask: Array) -> Array:
        shares = np.add.reduceat(sizes * mask, starts) / np.add.reduceat(sizes, starts)
        return np.asarray(np.repeat(shares, block_counts))

    def meets_any(*thresholds: _RepeatThreshold) -> Array:
        masks = [
            (page_counts >= page_factor * settings.boilerplate_pages) & (site_shares >= min_share)
            for page_factor, min_share in thresholds
        ]
        return np.asarray(np.any(masks, axis=0))

    is_long = sizes >= MIN_NOTICE_BYTES
    is_heading = kinds == BlockKind.HEADING
    is_site_wide = meets_any(_SITE_WIDE_THRESHOLD)
    is_cross_site = (site_counts >= settings.boilerplate_sites) & is_long & ~is_heading
    is_cross_site &= compute_byte_share(is_cross_site) <= _MAX_CROSS_SITE_SHARE
    is_repeated = (meets_any(*_EDGE_THRESHOLDS) | is_cross_site) & (kinds != BlockKind.CODE)
    is_repeated &= (compute_byte_share(is_repeated) <= _MAX_REPEATED_SHARE) | is_site_wide

    # The body extends from the first to the last block that is neither repeated nor the title.
    is_title = mark_run_starts(rows) & (is_heading | (sizes < 2 * MIN_NOTICE_BYTES)) & (kinds != BlockKind.CODE)
    body_totals = np.cumsum(~is_repeated & ~is_title)
    is_before_body = body_totals == np.repeat(np.append(0, body_totals)[starts], block_counts)
    is_after_body = is_repeated & (body_totals == np.repeat(body_totals[starts + block_counts - 1], block_counts))

    is_prose = is_long & (kinds == BlockKind.PARAGRAPH)
    is_on_many_sites = is_cross_site & (site_counts >= _BODY_SITE_FACTOR * settings.boilerplate_sites)
    is_inline_notice = is_prose & (meets_any(*_BODY_THRESHOLDS) | is_on_many_sites)
    # A leading heading or table header belongs to the content that follows it.
    is_header = is_before_body & (is_prose | (is_site_wide & ~is_heading & (kinds != BlockKind.ROW)))
    # A table or a list that has entries of its own stays whole.
    run_starts, run_lengths = find_runs(np.cumsum(mark_run_starts(rows, kinds)))
    has_own_entry = np.repeat(np.logical_or.reduceat(~is_repeated, run_starts), run_lengths)
    is_shared_entry = has_own_entry & ((kinds == BlockKind.ROW) | (kinds == BlockKind.ITEM))
    is_footer = is_after_body & (is_long | is_site_wide | is_heading) & ~is_shared_entry
    is_boilerplate = is_repeated & (is_header | is_footer | is_inline_notice)
    # A page is never reduced to its title.
    return np.asarray(is_boilerplate & (compute_byte_share(~is_boilerplate & ~is_title) > 0))
