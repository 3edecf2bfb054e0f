"""Per-document features for the corpus-wide steps. They depend on no verdict or setting, so they are computed once."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from vernacorpus_core.plan.locales import read_locale
from vernacorpus_core.text.hreflang import parse_hreflang
from vernacorpus_core.text.translation_markup import TranslationMarker
from vernacorpus_curation.dedup.arrays import concat_ranges, hash_strings, make_lists
from vernacorpus_curation.dedup.urls import is_tag_of_language, make_url_key, strip_language_marker
from vernacorpus_curation.stages.runner import StageFile, StageOutput
from vernacorpus_curation.tables import merge_columns, to_table

ENGLISH = "eng"
_COLUMNS = ("id", "url", "site", "language", "alternates", "translation_markup")
_NUMBER_PATTERN = re.compile("[0-9][0-9]+")
_MAX_NOTICE_CHARACTERS = 1000
# Fewer digits, such as a single year, can match by coincidence.
_MIN_NOTICE_DIGITS = 5


@dataclass(slots=True)
class TranslationFeatures:
    """What a page's URL and markup declare about its versions in other languages."""

    # "<language> <URL key>" of the page and its hreflang alternates. Pages that share one are versions of each other.
    hreflang_keys: list[str] = field(default_factory=list)
    # The URL key without its language marker.
    url_template: str | None = None
    alternate_languages: list[str] = field(default_factory=list)
    has_language_marker: bool = False
    is_likely_original: bool = False
    # The machine translation tool that produced the page.
    translation_tool: str | None = None
    source_language: str | None = None
    original_url: str | None = None
    english_url: str | None = None


def compute_features(output: StageOutput, documents: StageFile) -> None:
    table = output.read(documents, [*_COLUMNS, "blocks"])
    rows = table.select(_COLUMNS).to_pylist()
    url_keys = [make_url_key(row["url"]) if row["url"] else row["id"] for row in rows]
    blocks = pc.list_flatten(table["blocks"])
    block_counts = pc.list_value_length(table["blocks"]).to_numpy()
    block_texts = blocks.to_pylist()
    block_indexes = concat_ranges(block_counts)
    # Only the first two and last two blocks of a page are candidates for a translated notice.
    edge_blocks = np.flatnonzero((block_indexes < 2) | (block_indexes >= np.repeat(block_counts, block_counts) - 2))
    number_hashes = np.zeros(len(block_texts), np.uint64)
    number_hashes[edge_blocks] = [_hash_numbers(block_texts[index]) for index in edge_blocks.tolist()]
    is_quoted = np.array(pc.match_substring_regex(blocks, '^["“„«»‘「『]'), np.bool_)
    columns = {
        "url_hash": hash_strings(url_keys),
        # A document without a URL counts as a separate site.
        "site_hash": hash_strings(row["site"] or row["id"] for row in rows),
        "block_hashes": make_lists(hash_strings(block_texts), block_counts),
        "block_number_hashes": make_lists(number_hashes, block_counts),
        "block_bytes": make_lists(pc.binary_length(blocks).to_numpy(), block_counts),
        "block_is_quoted": make_lists(is_quoted, block_counts),
    }
    translation_features = [
        extract_translation_features(row, url_key) if row["url"] else TranslationFeatures()
        for row, url_key in zip(rows, url_keys, strict=True)
    ]
    output.write(merge_columns(pa.table(columns), to_table(translation_features, TranslationFeatures)))


def _hash_numbers(block: str) -> int:
    """Hash the set of numbers in `block`, which a translation preserves. Return 0 if they have too few digits."""
    numbers = sorted(set(_NUMBER_PATTERN.findall(block, 0, _MAX_NOTICE_CHARACTERS)))
    return xxhash.xxh3_64_intdigest(" ".join(numbers).encode()) if sum(map(len, numbers)) >= _MIN_NOTICE_DIGITS else 0


def extract_translation_features(row: dict[str, Any], url_key: str) -> TranslationFeatures:
    language = row["language"]
    url_template = strip_language_marker(url_key, language)
    features = TranslationFeatures(
        hreflang_keys=[f"{language} {url_key}"], url_template=url_template, has_language_marker=url_template != url_key
    )
    default_key = None
    is_english_unmarked = False
    for alternate in row["alternates"]:
        target_key = make_url_key(alternate["url"])
        if alternate["hreflang"].lower() == "x-default":
            default_key = target_key
        elif locale := parse_hreflang(alternate["hreflang"], alternate["url"]):
            target_language = locale.languages[0]
            features.alternate_languages.append(target_language)
            # Many sites link every page to the home pages of their other languages. Those links are ignored.
            if (
                target_key.count("/") > 1
                or "/" not in url_template
                or "/" in strip_language_marker(target_key, target_language)
            ):
                features.hreflang_keys += [f"{code} {target_key}" for code in locale.languages]
                if target_language == ENGLISH != language and target_key != url_key and not features.english_url:
                    features.english_url = alternate["url"]
                    is_english_unmarked = strip_language_marker(target_key, ENGLISH) == target_key
    is_default = default_key == url_key
    features.is_likely_original = (
        is_default if default_key else not (features.has_language_marker or is_english_unmarked)
    )
    if row["translation_markup"]:
        _apply_markup(
            features,
            [TranslationMarker.from_json(stored) for stored in row["translation_markup"]],
            language,
            is_default,
        )
    return features


def _apply_markup(
    features: TranslationFeatures, markers: list[TranslationMarker], language: str, is_default: bool
) -> None:
    """Update `features` from the markup of translation tools. `is_default` is true for the hreflang x-default page."""
    source_tag = next((marker.source_language for marker in markers if marker.source_language), None)
    if source_tag and is_tag_of_language(source_tag, language):
        features.is_likely_original = True
        features.source_language = language
        return
    # A language switcher often keeps its default settings, so the URL or hreflang must confirm its source language.
    has_english_source = bool(source_tag and features.english_url and is_tag_of_language(source_tag, ENGLISH))
    is_secondary_version = (features.has_language_marker or has_english_source) and not is_default
    evidence = [marker for marker in markers if marker.is_conclusive] or (markers if is_secondary_version else [])
    if evidence:
        source_locale = read_locale(source_tag)
        features.translation_tool = evidence[0].tool
        features.is_likely_original = False
        features.source_language = source_locale.languages[0] if source_locale else None
        features.original_url = next((marker.original_url for marker in markers if marker.original_url), None)
        if features.original_url:
            features.hreflang_keys.append(
                f"{features.source_language or ENGLISH} {make_url_key(features.original_url)}"
            )
    elif not features.has_language_marker and not source_tag:
        features.source_language = language
