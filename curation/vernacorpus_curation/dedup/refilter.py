"""Processes the documents whose exported text differs from the text that the `measure` stage saw.

A document that lost boilerplate is measured and filtered again. Every changed document gets the signature of its final,
masked text, for the second deduplication pass.
"""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from vernacorpus_core.text.tokens import count_tokens
from vernacorpus_core.text.words import split_words
from vernacorpus_curation.dedup.arrays import hash_strings
from vernacorpus_curation.dedup.duplicates import SIGNATURE_COLUMNS
from vernacorpus_curation.dedup.minhash import Signature, compute_signature
from vernacorpus_curation.filters.measurements import build_measurements_table, measure_document
from vernacorpus_curation.filters.settings import FilterSettings
from vernacorpus_curation.filters.stage import compute_quality_scores
from vernacorpus_curation.filters.verdicts import compute_verdicts
from vernacorpus_curation.stages.runner import StageFile, StageOutput, is_intact
from vernacorpus_curation.tables import merge_columns, to_table

_CACHE_KEY_COLUMNS = ("locale", "language", "trimmed", "has_boilerplate")


def refilter_part(
    output: StageOutput,
    documents: StageFile,
    decisions: StageFile,
    masks: StageFile,
    filter_settings: FilterSettings,
    tokenizer: str,
) -> None:
    """Write the part's updated decisions and its final signatures, then, if any text changed, a measurement cache.

    A new filter threshold changes which documents pass, but rarely which of their blocks remain. The next run
    therefore reuses the cached measurements of each document whose remaining blocks are the same.
    """
    table = output.read(decisions)
    signatures = output.read(documents, SIGNATURE_COLUMNS)
    masked_blocks = output.read(masks, ["masked_blocks"])
    is_changed = np.array(table["trimmed"].is_valid()) | np.array(masked_blocks["masked_blocks"].is_valid())
    is_changed &= np.array(table["stage"].is_null())
    if not is_changed.any():
        output.write(table)
        output.write(signatures)
        return

    rows = np.flatnonzero(is_changed)
    changed = merge_columns(output.read(documents, ["language_script"]), table).take(rows)
    key_columns = (changed[name].to_pylist() for name in _CACHE_KEY_COLUMNS)
    cache_keys = hash_strings(map(str, zip(rows.tolist(), *key_columns, strict=True)))
    scorer_digests = {locale: scorer.digest for locale, scorer in sorted(filter_settings.scorers.items())}
    cache_inputs = (documents.digest, masks.digest, output.code_version, tokenizer, scorer_digests)
    cache_directory = f"stages/{output.stage}/{xxhash.xxh3_64_hexdigest(str(cache_inputs).encode())}"

    cached_tables = _read_cache(output, cache_directory)
    cached_keys = np.concatenate([cache_keys[:0], *(cached["cache_key"].to_numpy() for cached in cached_tables)])
    is_missing = ~np.isin(cache_keys, cached_keys)
    if is_missing.any():
        texts = merge_columns(output.read(documents, ["blocks", "kinds", "kept"]), masked_blocks).take(rows[is_missing])
        computed = _measure_final_texts(merge_columns(texts, changed.filter(is_missing)), filter_settings, tokenizer)
        cached_tables.append(merge_columns(pa.table({"cache_key": cache_keys[is_missing]}), computed))
    results = pa.concat_tables(cached_tables)
    results = results.take(pc.index_in(cache_keys, results["cache_key"].combine_chunks())).combine_chunks()

    if pc.any(changed["has_boilerplate"]).as_py():
        trimmed = merge_columns(changed, results).filter(changed["has_boilerplate"])
        verdicts = compute_verdicts(trimmed, filter_settings.bounds)
        updates = {
            "trimmed_tokens": trimmed["trimmed_tokens"],
            "stage": pc.if_else(pc.is_valid(verdicts["stage"]), "boilerplate", trimmed["stage"]),
            "reason": verdicts["reason"],
            "detail": pc.binary_join_element_wise("without its boilerplate,", verdicts["detail"], " "),
        }
        if filter_settings.scorers:
            updates["quality_score"] = trimmed["quality_score"]
        is_refiltered = is_changed & table["has_boilerplate"].to_numpy()
        table = _replace_rows(table, pa.array(is_refiltered), pa.table(updates))
    output.write(table)
    output.write(_replace_rows(signatures, pa.array(is_changed), results.select(SIGNATURE_COLUMNS)))
    output.write(results, cache_directory)


def _replace_rows(table: pa.Table, mask: pa.Array, replacements: pa.Table) -> pa.Table:
    columns = {
        name: pc.replace_with_mask(table[name].combine_chunks(), mask, replacements[name].combine_chunks())
        for name in replacements.column_names
    }
    return merge_columns(table, pa.table(columns))


def _read_cache(output: StageOutput, directory: str) -> list[pa.Table]:
    """Read the files in `directory` that match the digest in the manifest of the task that wrote them."""
    tables = []
    for name in output.workspace.list_file_sizes(directory):
        task_key = PurePosixPath(name).name.partition("-")[0]
        manifest_name = replace(output, key=task_key).manifest_name
        # An interrupted task leaves a missing or truncated manifest.
        with suppress(FileNotFoundError, ValueError), output.workspace.open(manifest_name) as manifest:
            file = StageFile(**json.load(manifest)[-1])
            if file.name == name and is_intact(output.workspace, file):
                tables.append(output.read(file))
    return tables


def _measure_final_texts(pages: pa.Table, filter_settings: FilterSettings, tokenizer: str) -> pa.Table:
    """Return each page's SIGNATURE_COLUMNS after masking, and the filters' inputs, unmasked, if it had boilerplate."""
    pages = merge_columns(pages, pa.table({"kept": pc.coalesce(pages["trimmed"], pages["kept"])}))
    measurements = []
    trimmed_token_counts = []
    final_token_counts = []
    signatures = []
    columns = ["blocks", "masked_blocks", "kinds", "kept", "language", "language_script", "has_boilerplate"]
    for page in pages.select(columns).to_pylist():
        final_blocks = [(page["masked_blocks"] or page["blocks"])[index] for index in page["kept"]]
        text = "\n".join(final_blocks)
        words = split_words(text)
        token_count = count_tokens(text, tokenizer, words)
        signatures.append(compute_signature(final_blocks, words))
        final_token_counts.append(token_count)
        page_measurements = None
        if page["has_boilerplate"]:
            blocks = [page["blocks"][index] for index in page["kept"]]
            kinds = [page["kinds"][index] for index in page["kept"]]
            if blocks != final_blocks:
                text = "\n".join(blocks)
                words = split_words(text)
                token_count = count_tokens(text, tokenizer, words)
            page_measurements = measure_document(blocks, kinds, words, page["language"], page["language_script"])
        measurements.append(page_measurements)
        trimmed_token_counts.append(token_count)
    table = merge_columns(build_measurements_table(measurements), to_table(signatures, Signature))
    has_boilerplate = pages["has_boilerplate"].to_numpy()
    scores = np.full(len(pages), np.nan)
    if has_boilerplate.any():
        trimmed_pages = merge_columns(pages, table).filter(has_boilerplate)
        scores[has_boilerplate] = compute_quality_scores(trimmed_pages, filter_settings.scorers, "kept")
    counts = {"tokens": final_token_counts, "trimmed_tokens": trimmed_token_counts, "quality_score": scores}
    return merge_columns(table, pa.table(counts))
