"""Measures whether a text consists of sentences or of keyword lists."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vernacorpus_core.text.words import FULL_STOP, NEWLINE, SEPARATOR, SPACE, UNSPACED, Words, split_words
from vernacorpus_curation.filters.profiles import Profile

# Lengths in English words, which a profile's word_ratio scales.
_MAX_SENTENCE_WORDS = 150
_MAX_FRAGMENT_WORDS = 3.4
_MIN_UNPUNCTUATED_SENTENCE_WORDS = 4

_BUCKET_BITS = 18
_BUCKET_SHIFT = np.uint64(64 - _BUCKET_BITS)
_CODE_POINT_BITS = 21


class SentenceStats(NamedTuple):
    sentence_count: int
    # Shares of the words: in sentences that end in a full stop, and in phrases too short to be a clause.
    punctuated_share: float
    fragment_share: float


def measure_sentences(text: str, words: Words, is_body: NDArray[np.bool_] | None, profile: Profile) -> SentenceStats:
    """`is_body` is false for the words of headings and captions, which are excluded from the sentence count."""
    ends_line = words.gap_flags & NEWLINE > 0
    ends_line[-1] = True
    has_full_stop = words.gap_flags & FULL_STOP > 0
    if profile.full_stops:
        pattern = "|".join(map(re.escape, profile.full_stops.split()))
        stop_offsets = [match.start() for match in re.finditer(pattern, text)]
        has_full_stop[words.starts.searchsorted(stop_offsets) - 1] = True
    # In scripts without word spacing, such as Thai, a space separates phrases or sentences.
    is_unspaced = words.flags & UNSPACED > 0
    has_phrase_space = (words.gap_flags & SPACE > 0) & is_unspaced
    has_phrase_space[:-1] &= is_unspaced[1:]
    has_sentence_suffix = _match_suffixes(words, profile.sentence_endings) if profile.sentence_endings else None
    if has_sentence_suffix is not None:
        has_full_stop |= has_sentence_suffix & ends_line

    is_boundary = has_full_stop | ends_line
    last_words, lengths = _split_at_boundaries(is_boundary)
    is_punctuated = has_full_stop[last_words] & (lengths >= 2) & (lengths <= _MAX_SENTENCE_WORDS * profile.word_ratio)
    punctuated_count = lengths[is_punctuated].sum()

    _, phrase_lengths = _split_at_boundaries(is_boundary | has_phrase_space | (words.gap_flags & SEPARATOR > 0))
    fragment_count = phrase_lengths[phrase_lengths <= max(2, round(_MAX_FRAGMENT_WORDS * profile.word_ratio))].sum()

    # The sentence count also accepts a sentence suffix inside a line, and a space where there is no punctuation.
    if has_sentence_suffix is not None:
        has_full_stop |= has_sentence_suffix
        is_boundary |= has_sentence_suffix
    if not profile.punctuated:
        is_boundary |= has_phrase_space
    if has_sentence_suffix is not None or not profile.punctuated:
        last_words, lengths = _split_at_boundaries(is_boundary)
    min_unpunctuated_length = round(_MIN_UNPUNCTUATED_SENTENCE_WORDS * profile.word_ratio)
    is_sentence = lengths >= np.where(has_full_stop[last_words], 2, min_unpunctuated_length)
    if is_body is not None:
        is_sentence &= is_body[last_words]
    return SentenceStats(
        sentence_count=int(np.count_nonzero(is_sentence)),
        punctuated_share=punctuated_count / len(words),
        fragment_share=fragment_count / len(words),
    )


def match_stop_words(words: Words, profile: Profile) -> NDArray[np.bool_]:
    """Return which words are function words, or end in a grammatical particle."""
    is_stop_word = _build_bucket_table(profile.stop_words).take((words.hashes >> _BUCKET_SHIFT).view(np.int64))
    return is_stop_word | _match_suffixes(words, profile.stop_endings) if profile.stop_endings else is_stop_word


def _split_at_boundaries(is_boundary: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the index of each segment's last word, and each segment's length in words."""
    last_words = is_boundary.nonzero()[0]
    lengths = last_words + 1
    lengths[1:] -= last_words[:-1] + 1
    return last_words, lengths


def _match_suffixes(words: Words, suffix_list: str) -> NDArray[np.bool_]:
    # Each word's last code points are packed into one integer, so that one binary search tests all suffixes.
    suffix_length, suffix_keys = _pack_suffixes(suffix_list)
    ends = words.starts + words.lengths
    keys = words.characters.take(ends - 1).astype(np.int64)
    for distance in range(2, suffix_length + 1):
        keys = keys << _CODE_POINT_BITS | words.characters.take(ends - distance)
    is_match: NDArray[np.bool_] = suffix_keys.take(suffix_keys.searchsorted(keys), mode="clip") == keys
    return is_match


@cache
def _pack_suffixes(suffix_list: str) -> tuple[int, NDArray[np.int64]]:
    """Return the suffixes' common length, which must be at most 3, and their sorted integer keys."""
    suffixes = suffix_list.split()
    keys = [sum(ord(letter) << _CODE_POINT_BITS * index for index, letter in enumerate(suffix)) for suffix in suffixes]
    return len(suffixes[0]), np.sort(keys)


@cache
def _build_bucket_table(word_list: str) -> NDArray[np.bool_]:
    """Return a hash set of the words as a lookup table. Its false positive rate is under 0.1%."""
    table = np.zeros(1 << _BUCKET_BITS, np.bool_)
    table[split_words(word_list).hashes >> _BUCKET_SHIFT] = True
    return table
