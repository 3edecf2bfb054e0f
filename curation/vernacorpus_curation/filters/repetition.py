"""Measures repetition of lines, paragraphs, word n-grams and single words."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vernacorpus_core.plan.rule_table import DUPLICATE_NGRAM_SIZES, TOP_NGRAM_SIZES
from vernacorpus_core.text.words import Words

HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

_MAX_NGRAM_SIZE = DUPLICATE_NGRAM_SIZES[-1]
_NGRAM_SIZE_COUNT = _MAX_NGRAM_SIZE - 1
# Distinct hashes after the last word, so that an n-gram that extends past the end never repeats.
_PADDING_HASHES = np.arange(1, _MAX_NGRAM_SIZE + 1, dtype=np.uint64) * HASH_MULTIPLIER
_POSITION_BITS = np.uint64(24)
_POSITION_MASK = (1 << int(_POSITION_BITS)) - 1
# Horner's rule needs a loop. Modulo 2 ** 64, it equals a cumulative sum of the words' hashes, each divided by a power
# of the multiplier, which is then multiplied by the last power.
_NGRAM_OFFSETS = np.arange(_MAX_NGRAM_SIZE).reshape(-1, 1)
_POWERS = HASH_MULTIPLIER ** _NGRAM_OFFSETS.astype(np.uint64)
_INVERSE_POWERS = np.array([[pow(power, -1, 1 << 64)] for power in _POWERS.ravel().tolist()], np.uint64)
_SHIFTED_POWERS = _POWERS[1:] << _POSITION_BITS
# N-grams are counted in at most this many words, which bounds memory. It is above every profile's `max_words`.
_MAX_WORD_COUNT = 1 << 20
_DISTINCT_WORD_WINDOW = 100


def measure_duplicate_segments(segments: Sequence[str], min_length: float) -> tuple[float, float]:
    """Return the share of lines or paragraphs that repeat an earlier one, by count and by characters.

    Labels such as "Reply" repeat in any forum thread, so segments under `min_length` count only by characters.
    """
    distinct_segments = set(segments)
    if len(distinct_segments) == len(segments):
        return 0.0, 0.0
    long_count = sum(len(segment) >= min_length for segment in segments)
    distinct_long_count = sum(len(segment) >= min_length for segment in distinct_segments)
    distinct_character_share = sum(map(len, distinct_segments)) / max(1, sum(map(len, segments)))
    return (long_count - distinct_long_count) / len(segments), 1 - distinct_character_share


def measure_ngram_repetition(words: Words) -> list[float]:
    """Return a share of the words' characters for each n-gram size from 2 to 10.

    For `TOP_NGRAM_SIZES` it is the share in repeats of the most frequent n-gram. For `DUPLICATE_NGRAM_SIZES` it is the
    share in any n-gram that occurred earlier.
    """
    hashes = np.concatenate([words.hashes[:_MAX_WORD_COUNT], _PADDING_HASHES])
    word_count = len(hashes) - _MAX_NGRAM_SIZE
    starts = _find_repeated_bigrams(hashes[: word_count + 1])
    if not len(starts):
        return [0.0] * _NGRAM_SIZE_COUNT

    # Row r of `keys` holds the polynomial hash of the (r + 2)-gram at each of `starts`, with that position in its low
    # bits. One sort then makes equal n-grams adjacent and leaves them in text order, so no argsort is needed.
    keys = hashes.take(starts + _NGRAM_OFFSETS)
    keys *= _INVERSE_POWERS
    keys = keys.cumsum(axis=0)[1:]
    keys *= _SHIFTED_POWERS
    keys |= starts.view(np.uint64)
    keys.sort()
    flat_keys = keys.ravel()
    repeat_indexes = ((flat_keys[1:] ^ flat_keys[:-1]) <= _POSITION_MASK).nonzero()[0] + 1
    positions = (flat_keys[repeat_indexes] & np.uint64(_POSITION_MASK)).astype(np.int64)
    # offsets[i] is the number of characters in the words before word i.
    offsets = np.concatenate([[0], words.lengths[:word_count].cumsum()])
    row_starts = repeat_indexes.searchsorted(np.arange(len(TOP_NGRAM_SIZES) + 1) * len(starts)).tolist()
    character_counts: list[float] = [
        _count_top_ngram_characters(repeat_indexes[start:end], positions[start:end], size, offsets)
        for size, start, end in zip(TOP_NGRAM_SIZES, row_starts, row_starts[1:], strict=False)
    ]
    start = row_starts[-1]
    character_counts += _count_covered_characters(repeat_indexes[start:] // len(starts), positions[start:], offsets)
    total_characters = int(offsets[-1])
    return [min(1.0, count / total_characters) for count in character_counts]


def _find_repeated_bigrams(hashes: NDArray[np.uint64]) -> NDArray[np.int64]:
    """Return the position of each bigram that occurs more than once. Only there can a longer n-gram repeat."""
    keys = hashes[:-1] * HASH_MULTIPLIER + hashes[1:]
    keys <<= _POSITION_BITS
    keys |= np.arange(len(keys), dtype=np.uint64)
    keys.sort()
    equals_previous = np.zeros(len(keys) + 1, np.bool_)
    np.less_equal(keys[1:] ^ keys[:-1], _POSITION_MASK, out=equals_previous[1:-1])
    return keys.compress(equals_previous[:-1] | equals_previous[1:]).view(np.int64) & _POSITION_MASK


def _count_top_ngram_characters(
    repeat_indexes: NDArray[np.intp], positions: NDArray[np.int64], ngram_size: int, offsets: NDArray[np.int64]
) -> int:
    """Count the characters in repeats of the most frequent n-gram, if it repeats at least twice."""
    if len(repeat_indexes) < 2:
        return 0
    # Repeats of one n-gram have consecutive indexes, so this difference identifies the n-gram.
    ngram_ids = repeat_indexes - np.arange(len(repeat_indexes))
    repeat_counts = np.bincount(ngram_ids - ngram_ids[0])
    top_ngram = repeat_counts.argmax()
    repeat_count = int(repeat_counts[top_ngram])
    if repeat_count < 2:
        return 0
    position = positions[ngram_ids.searchsorted(top_ngram + ngram_ids[0])]
    return repeat_count * int(offsets[min(position + ngram_size, len(offsets) - 1)] - offsets[position])


def _count_covered_characters(
    rows: NDArray[np.intp], positions: NDArray[np.int64], offsets: NDArray[np.int64]
) -> list[float]:
    """Count, for each of `DUPLICATE_NGRAM_SIZES`, the characters that at least one repeated n-gram covers."""
    if not len(rows):
        return [0] * len(DUPLICATE_NGRAM_SIZES)
    # Rows are laid end to end, `stride` apart. Clipping each interval at the next one's start removes overlaps.
    stride = len(offsets) + _MAX_NGRAM_SIZE
    starts = np.sort(rows * stride + positions)
    ends = starts + rows + 2
    np.minimum(ends[:-1], starts[1:], out=ends[:-1])
    lengths = offsets.take(ends % stride, mode="clip") - offsets[starts % stride]
    return np.bincount(rows, lengths, _NGRAM_SIZE_COUNT)[len(TOP_NGRAM_SIZES) :].tolist()


def measure_distinct_words(hashes: NDArray[np.uint64]) -> float:
    """Return the mean type-token ratio of windows of 100 words, which does not depend on the text's length."""
    window_size = min(_DISTINCT_WORD_WINDOW, len(hashes))
    if not window_size:
        return 1.0
    windows = np.sort(hashes[: len(hashes) // window_size * window_size].reshape(-1, window_size))
    return 1 - int(np.count_nonzero(windows[:, 1:] == windows[:, :-1])) / windows.size
