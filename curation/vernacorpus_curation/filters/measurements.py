"""The measurements that the rules compare with bounds. They are stored, so a changed bound needs no text."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from vernacorpus_core.text.content import BlockKind
from vernacorpus_core.text.words import CAPITAL, DAMAGED, HASH, Words
from vernacorpus_curation.filters.profiles import Profile, get_profile
from vernacorpus_curation.filters.prose import match_stop_words, measure_sentences
from vernacorpus_curation.filters.repetition import (
    measure_distinct_words,
    measure_duplicate_segments,
    measure_ngram_repetition,
)
from vernacorpus_curation.filters.spam import measure_spam_terms

# Lengths in English characters, which a profile's character_ratio scales.
_MAX_SHORT_LINE_LENGTH = 30
_MAX_LABEL_LENGTH = 20
_MAX_LIST_ITEM_LENGTH = 160
# A page with tables is an article if its paragraphs have this many English words.
_MIN_ARTICLE_WORDS = 60
# A share that is based on fewer lines than this is reported as 0.
_MIN_MATCHING_LINES = 3
# A word and the separators after it form a long run if they exceed this many characters.
_MAX_RUN_LENGTH = 200

_BULLET_PATTERN = re.compile(r"[•‣⁃◦▪▫●○■□◆◇▶►▷✓✔★☆・·ㆍ※]|[-–*+]\s")
_CLAUSE_ENDS = (",", ";", ".", "!", "?", "،")
_ELLIPSES = ("...", "…", "[...]", "[…]", "(...)", "(…)")
_TITLE_KINDS = frozenset({BlockKind.HEADING, BlockKind.CAPTION})
_IS_BODY_KIND = np.array([kind not in _TITLE_KINDS for kind in BlockKind])


class Measurements(NamedTuple):
    """docs/filters.md defines each field. NaN means that a measurement does not apply, and satisfies any bound."""

    words: float = 0
    duplicate_paragraphs: float = 0
    duplicate_paragraph_characters: float = 0
    duplicate_lines: float = 0
    duplicate_line_characters: float = 0
    top_2gram: float = 0
    top_3gram: float = 0
    top_4gram: float = 0
    duplicate_5grams: float = 0
    duplicate_6grams: float = 0
    duplicate_7grams: float = 0
    duplicate_8grams: float = 0
    duplicate_9grams: float = 0
    duplicate_10grams: float = 0
    distinct_words: float = 1
    mean_word_length: float = 0
    letter_words: float = 0
    capitalised_words: float = 0
    hashes: float = 0
    ellipses: float = 0
    damaged_words: float = 0
    stop_words: float = math.nan
    sentences: float = 0
    punctuated: float = 0
    fragments: float = 0
    short_lines: float = 0
    bullet_lines: float = 0
    ellipsis_lines: float = 0
    adult_terms: float = 0
    gambling_terms: float = 0
    long_run_characters: float = 0


def measure_document(
    blocks: Sequence[str], kinds: Sequence[int], words: Words, language: str, script: str
) -> Measurements:
    """`words` must be the words of `blocks` joined by newlines, and `kinds` the kind of each block."""
    return measure_with_profile(get_profile(language, script), blocks, kinds, words, language)


def measure_with_profile(
    profile: Profile, blocks: Sequence[str], kinds: Sequence[int], words: Words, language: str
) -> Measurements:
    text = "\n".join(blocks)
    total_word_count = len(words)
    long_run_share = _measure_long_runs(words, len(text))
    present_kinds = set(kinds)
    word_kinds = _get_word_kinds(blocks, kinds, words)
    prose_blocks = list(zip(blocks, kinds, strict=True))
    prose_text = text
    if present_kinds & {BlockKind.CODE, BlockKind.ROW}:
        ignored_kinds = _get_ignored_kinds(word_kinds, profile)
        is_prose = (word_kinds != ignored_kinds[0]) & (word_kinds != ignored_kinds[-1])
        words = words.select_words(is_prose)
        word_kinds = word_kinds[is_prose]
        prose_blocks = [(block, kind) for block, kind in prose_blocks if kind not in ignored_kinds]
        prose_text = "\n".join(block for block, _ in prose_blocks)
    word_count = len(words)
    if not word_count:
        return Measurements(words=total_word_count, long_run_characters=long_run_share)

    # Replies quote earlier posts, so quotations are not repetition unless they are two thirds of the text.
    unquoted_words = words
    paragraphs = [block for block, _ in prose_blocks]
    if (
        BlockKind.QUOTE in present_kinds
        and 3 * np.count_nonzero(is_unquoted := word_kinds != BlockKind.QUOTE) > word_count
    ):
        unquoted_words = words.select_words(is_unquoted)
        paragraphs = [block for block, kind in prose_blocks if kind != BlockKind.QUOTE]
    label_length = _MAX_LABEL_LENGTH * profile.character_ratio
    paragraph_shares = measure_duplicate_segments(paragraphs, label_length)
    line_shares = paragraph_shares
    if text.count("\n") >= len(blocks):
        line_shares = measure_duplicate_segments("\n".join(paragraphs).split("\n"), label_length)

    letter_word_count = max(1, int(np.count_nonzero(words.has_letter)))
    stop_word_share = math.nan
    if profile.stop_words:
        # Add-one smoothing, since a short text may have no stop word by chance.
        stop_word_share = min(1, (int(np.count_nonzero(match_stop_words(words, profile))) + 1) / letter_word_count)
    is_body = _IS_BODY_KIND.take(word_kinds) if present_kinds & _TITLE_KINDS else None
    sentence_stats = measure_sentences(text, words, is_body, profile)
    body_blocks = [(block, kind) for block, kind in prose_blocks if kind not in _TITLE_KINDS] or prose_blocks
    short_share, bullet_share, ellipsis_share = _measure_lines(body_blocks, profile.character_ratio)
    ngram_shares = measure_ngram_repetition(unquoted_words)
    adult_share, gambling_share = measure_spam_terms(words, language)
    return Measurements(
        words=total_word_count,
        duplicate_paragraphs=paragraph_shares[0],
        duplicate_paragraph_characters=paragraph_shares[1],
        duplicate_lines=line_shares[0],
        duplicate_line_characters=line_shares[1],
        top_2gram=ngram_shares[0],
        top_3gram=ngram_shares[1],
        top_4gram=ngram_shares[2],
        duplicate_5grams=ngram_shares[3],
        duplicate_6grams=ngram_shares[4],
        duplicate_7grams=ngram_shares[5],
        duplicate_8grams=ngram_shares[6],
        duplicate_9grams=ngram_shares[7],
        duplicate_10grams=ngram_shares[8],
        distinct_words=measure_distinct_words(unquoted_words.hashes[unquoted_words.has_letter]),
        mean_word_length=int(words.lengths.dot(words.has_letter)) / letter_word_count,
        letter_words=letter_word_count / word_count,
        capitalised_words=int(np.count_nonzero(words.flags & CAPITAL)) / letter_word_count,
        hashes=int(np.count_nonzero(words.gap_flags & HASH)) / word_count,
        ellipses=_count_ellipses(prose_text) / word_count,
        damaged_words=int(np.count_nonzero(words.gap_flags & DAMAGED)) / word_count,
        stop_words=stop_word_share,
        sentences=sentence_stats.sentence_count,
        punctuated=sentence_stats.punctuated_share,
        fragments=sentence_stats.fragment_share,
        short_lines=short_share,
        bullet_lines=bullet_share,
        ellipsis_lines=ellipsis_share,
        adult_terms=adult_share,
        gambling_terms=gambling_share,
        long_run_characters=long_run_share,
    )


def _measure_long_runs(words: Words, text_length: int) -> float:
    """Return the share of characters in long runs. Word counts miss a run of digits or symbols, however long."""
    boundaries = np.concatenate(([0], words.starts, [text_length]))
    run_lengths = boundaries[1:] - boundaries[:-1]
    long_run_lengths = run_lengths[run_lengths > _MAX_RUN_LENGTH]
    return int(long_run_lengths.sum()) / text_length if len(long_run_lengths) else 0.0


def _count_ellipses(text: str) -> int:
    # Chinese writes one ellipsis as two characters.
    return text.count("...") + (text.count("…") - text.count("……") if "…" in text else 0)


def _get_ignored_kinds(word_kinds: NDArray[np.int8], profile: Profile) -> tuple[BlockKind, ...]:
    """Return the block kinds that only add to the word count: code, and table rows if the page is an article."""
    word_counts = np.bincount(word_kinds, minlength=len(BlockKind)).tolist()
    is_article = word_counts[BlockKind.PARAGRAPH] >= max(
        _MIN_ARTICLE_WORDS * profile.word_ratio, word_counts[BlockKind.ROW] / 4
    )
    return (BlockKind.CODE, BlockKind.ROW) if is_article else (BlockKind.CODE,)


def _get_word_kinds(blocks: Sequence[str], kinds: Sequence[int], words: Words) -> NDArray[np.int8]:
    block_ends = np.array([len(block) + 1 for block in blocks], np.int64).cumsum()
    word_counts = words.starts.searchsorted(block_ends)
    word_counts[1:] -= word_counts[:-1].copy()
    return np.array(kinds, np.int8).repeat(word_counts)


def _measure_lines(blocks: Sequence[tuple[str, int]], character_ratio: float) -> tuple[float, float, float]:
    """Return the shares of characters in short lines and in bullet lines, and of lines that end in an ellipsis."""
    max_short_length = _MAX_SHORT_LINE_LENGTH * character_ratio
    max_item_length = _MAX_LIST_ITEM_LENGTH * character_ratio
    item_kind = int(BlockKind.ITEM)
    line_count = 0
    bullet_line_count = 0
    ellipsis_line_count = 0
    total_characters = 0
    short_characters = 0
    bullet_characters = 0
    for block, kind in blocks:
        # Forums mark up whole posts as list items, so a long item is not a bullet line.
        is_list_item = kind == item_kind and len(block) <= max_item_length
        for line in block.split("\n"):
            length = len(line)
            line_count += length > 0
            total_characters += length
            # A line of verse is a punctuated clause, unlike the entry of a menu.
            if length <= max_short_length and not (line.endswith(_CLAUSE_ENDS) and line.count(" ") >= 2):
                short_characters += length
            if is_list_item or _BULLET_PATTERN.match(line):
                bullet_line_count += 1
                bullet_characters += length
            ellipsis_line_count += line.endswith(_ELLIPSES)
    total_characters = max(1, total_characters)
    return (
        short_characters / total_characters,
        bullet_characters / total_characters if bullet_line_count >= _MIN_MATCHING_LINES else 0,
        ellipsis_line_count / line_count if ellipsis_line_count >= _MIN_MATCHING_LINES else 0,
    )


def build_measurements_table(rows: Sequence[Measurements | None]) -> pa.Table:
    """Return a table with one struct column, `measurements`, which is null for each row that is None."""
    defaults = Measurements()
    columns = np.array([row or defaults for row in rows], np.float64).reshape(-1, len(defaults)).T
    is_null = pa.array([row is None for row in rows], pa.bool_())
    struct = pa.StructArray.from_arrays([pa.array(column) for column in columns], Measurements._fields, mask=is_null)
    return pa.table({"measurements": struct})
