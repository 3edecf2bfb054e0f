"""The `publish` stage: apply the decisions and the masks, and write the corpus, the rejects and their tally."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.plan.sections.pii import PiiSettings
from vernacorpus_core.text.tokens import count_tokens
from vernacorpus_core.workspace.reasons import IMAGE_RECORD, MACHINE_MADE_REASONS
from vernacorpus_curation.filters.columns import BUILTIN_SCORE_COLUMNS, select_score_columns
from vernacorpus_curation.stages.audit_times import CHECK_TIME_COLUMN, add_check_times, compute_check_states
from vernacorpus_curation.stages.removed_paragraphs import list_removed_paragraphs
from vernacorpus_curation.stages.runner import StageFile, StageOutput
from vernacorpus_curation.stages.seed_genres import apply_seed_genres
from vernacorpus_curation.stages.source_columns import add_source_columns
from vernacorpus_curation.stages.text_format import MARKDOWN_COLUMNS, render_markdown
from vernacorpus_curation.stages.white_space import has_white_space, restore_white_space
from vernacorpus_curation.tables import merge_columns, take_list_items

CORPUS_COLUMNS = (
    *("id", "url", "date", "locale", "language", "language_script", "language_score", "text", "tokens", "genre"),
    *("minhash_cluster_size", "translation_of", "translation_group", "title", "published", "site"),
    *("paragraph_scores", "variety_evidence", "variety_signals", "file_path", "provenance", "source_urls"),
    *("page_type", "license", "page_opt_outs_checked"),
    *("source_id", "source_metadata", CHECK_TIME_COLUMN),
)
REJECTED_COLUMNS = (
    *("url", "stage", "reason", "detail", "text", "id", "locale", "language", "language_script", "language_score"),
    *("tokens", "site", "file_path", "position", "source_urls", "source_id", "variety_signals"),
)
# No tagger may have one of these names. The last four are the columns of an interleaved locale.
RESERVED_COLUMNS = (*CORPUS_COLUMNS, *BUILTIN_SCORE_COLUMNS, "texts", "images", "metadata", "image_bytes")
_TEXT_COLUMNS = ("blocks", "block_scores", "kept", "captions", "leading_space", "trailing_space")
_INPUT_COLUMNS = sorted({*CORPUS_COLUMNS, *REJECTED_COLUMNS, *_TEXT_COLUMNS, "first_of_page", "curated"})
# The tally holds counts for each combination of its keys. Reports read it in place of the corpus.
_STRING_KEYS = (
    "locale",
    "asked_locale",
    "language",
    "language_script",
    "genre",
    "site",
    "stage",
    "reason",
    "lost_to",
    "check_state",
)
TALLY_KEYS = (*_STRING_KEYS, "translated", "score_band")
TALLY_COUNTS = ("documents", "tokens", "records")
TALLY_SCHEMA = pa.schema(
    dict.fromkeys(_STRING_KEYS, pa.string())
    | {"translated": pa.bool_(), "score_band": pa.float64()}
    | dict.fromkeys(TALLY_COUNTS, pa.int64())
)
_SCORE_BAND_COUNT = 20


def publish_part(
    output: StageOutput,
    documents: StageFile,
    decisions: StageFile,
    masks: StageFile,
    image_files: list[StageFile],
    pii: PiiSettings,
    tokenizer: str,
    is_markdown: bool,
    seed_genres: dict[str, dict[str, str]],
) -> None:
    """The last two files are the removed paragraphs and the tally.

    `image_files` is empty, or the selected images followed by the decoded ones.
    """
    input_columns = [*_INPUT_COLUMNS, *(MARKDOWN_COLUMNS if is_markdown else ())]
    table = reduce(merge_columns, [output.read(documents, input_columns), output.read(decisions), output.read(masks)])
    removed_paragraphs = list_removed_paragraphs(table)
    table = table.append_column("extracted_blocks", table["blocks"])
    table = add_source_columns(_add_final_text(table, tokenizer, is_markdown=is_markdown), pii)
    table = add_check_times(table)
    table = apply_seed_genres(table, seed_genres)
    is_kept = pc.is_null(table["stage"])
    corpus_columns = merge_columns(table.select(CORPUS_COLUMNS), select_score_columns(table))
    for locale in sorted(pc.unique(table["locale"].filter(is_kept)).to_pylist()):
        is_in_locale = pc.and_kleene(is_kept, pc.equal(table["locale"], locale))
        corpus_rows = corpus_columns.filter(is_in_locale)
        corpus_tables: Iterable[pa.Table] = [corpus_rows]
        if image_files and (images := output.read(image_files[0]).filter(is_in_locale))["pictures"].null_count == 0:
            from vernacorpus_curation.interleaved.interleave import interleave_documents

            layouts = merge_columns(table.select(["blocks", "extracted_blocks", "kept"]).filter(is_in_locale), images)
            corpus_tables = interleave_documents(output.workspace, corpus_rows, layouts, image_files[1:], pii)
        for corpus_table in corpus_tables:
            output.write(corpus_table, f"corpus/{locale}")
    is_rejected = pc.invert(is_kept)
    if image_files:
        # The `images` stage has recorded the outcome of each image record.
        is_rejected = pc.and_kleene(is_rejected, pc.not_equal(table["reason"], IMAGE_RECORD))
    if pc.any(is_rejected).as_py():
        output.write(table.select(REJECTED_COLUMNS).filter(is_rejected), "rejected")
    output.write(removed_paragraphs)
    output.write(_compute_tally(table, is_kept))


def _add_final_text(table: pa.Table, tokenizer: str, *, is_markdown: bool) -> pa.Table:
    """Add each row's text, title, token count and line scores after masking and boilerplate removal."""
    blocks = restore_white_space(pc.coalesce(table["masked_blocks"], table["blocks"]), table)
    kept = pc.coalesce(table["trimmed"], table["kept"])
    if is_markdown:
        blocks = render_markdown(table, blocks, kept)
    paragraphs = take_list_items(blocks, kept)
    has_no_text = pc.or_kleene(pc.equal(table["stage"], "opt_out"), pc.equal(pc.list_value_length(kept), 0))
    text = pc.if_else(has_no_text.fill_null(False), pa.scalar(None, pa.string()), pc.binary_join(paragraphs, "\n"))

    # Each of the two stages counted only its own change, so a row that both changed is counted again.
    tokens = pc.coalesce(table["trimmed_tokens"], table["masked_tokens"], table["tokens"]).to_numpy().copy()
    is_trimmed_and_masked = pc.and_(pc.is_valid(table["trimmed"]), pc.is_valid(table["masked_blocks"]))
    needs_recount = is_trimmed_and_masked.to_numpy()
    if tokenizer != "words":
        # White space and markup have tokens too.
        needs_recount = needs_recount | ((has_white_space(table) | is_markdown) & pc.is_null(table["stage"]).to_numpy())
    for row in np.flatnonzero(needs_recount):
        tokens[row] = count_tokens(text[row].as_py() or "", tokenizer)

    # Repeat each block's score for each of its lines, on the flat values of all rows at once.
    line_counts = pc.count_substring(paragraphs.values, "\n").to_numpy() + 1
    line_scores = np.repeat(
        take_list_items(table["block_scores"], kept).values.to_numpy().astype(np.float32), line_counts
    )
    row_offsets = np.concatenate([[0], np.cumsum(line_counts)])[paragraphs.offsets.to_numpy()]

    final_columns = {
        "blocks": blocks,
        "kept": kept,
        "text": text,
        "title": pc.coalesce(table["masked_title"], table["title"]),
        "tokens": tokens,
        "paragraph_scores": pa.ListArray.from_arrays(pa.array(row_offsets, pa.int32()), line_scores),
    }
    return merge_columns(table, pa.table(final_columns))


def _compute_tally(table: pa.Table, is_kept: pa.ChunkedArray) -> pa.Table:
    scaled_scores = pc.multiply(pc.cast(table["language_score"], pa.float64()), _SCORE_BAND_COUNT)
    band_indexes = pc.min_element_wise(pc.floor(scaled_scores), _SCORE_BAND_COUNT - 1)
    # Images and English originals are fetched for a locale, but not for its text.
    is_for_text = pc.is_in(pc.struct_field(table["provenance"], "purpose"), pa.array(["page", "frame"]))
    is_machine_made = pc.is_in(table["reason"], pa.array(MACHINE_MADE_REASONS))
    key_columns = {
        "asked_locale": _set_null_unless(is_for_text, pc.struct_field(table["provenance"], "locale")),
        "translated": pc.is_valid(table["translation_of"]),
        # Few rejects have these keys, so that the tally stays small. The report lists machine-made sites.
        "site": _set_null_unless(pc.or_(is_kept, is_machine_made), table["site"]),
        "genre": _set_null_unless(is_kept, table["genre"]),
        "check_state": _set_null_unless(is_kept, compute_check_states(table)),
        "score_band": _set_null_unless(is_kept, pc.divide(band_indexes, _SCORE_BAND_COUNT)),
    }
    groups = merge_columns(table, pa.table(key_columns)).group_by(TALLY_KEYS, use_threads=False)
    counts = groups.aggregate([([], "count_all"), ("tokens", "sum"), ("first_of_page", "sum")])
    return counts.rename_columns(TALLY_SCHEMA.names).cast(TALLY_SCHEMA)


def _set_null_unless(condition: pa.ChunkedArray, column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(condition, column, pa.scalar(None, column.type))
