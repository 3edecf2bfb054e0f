"""Hashes of runs of text that ignore case, punctuation and spacing.

The word splitter chooses the runs of an evaluation text, but a run is compared as its letters and digits only. Changed
punctuation therefore has no effect, although it moves word boundaries, as in "don't", "1,000" or Chinese.
"""

import sys
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import regex

from vernacorpus_core.text.words import split_words
from vernacorpus_curation.dedup.arrays import Array, concat_ranges

# A window starts at every third word, so each run of 13 words contains a whole one.
_WINDOW_WORDS = 11
_STRIDE_WORDS = 3
# A size is a count of letters, in which a Chinese, Japanese, Korean or Ethiopic syllable counts as three.
_MIN_WINDOW_SIZE = 48
_SYLLABLE_SIZE = 3
# A text that is shorter than a window is matched as a whole, unless it is too short to be distinctive.
_MIN_TEXT_WORDS = 5
_MIN_TEXT_SIZE = 36
# A window is cut to one of these character counts, so that a document needs only one pass for each.
WINDOW_LENGTHS = np.array([*range(12, 48, 3), *range(48, 72, 6), 72, 84, 96])
_BASE = 0x9E3779B97F4A7C15
_SEPARATOR = "\n"


class Windows(NamedTuple):
    """Parallel arrays with one entry for each window."""

    hashes: Array
    # The index of the window's text.
    text_indexes: Array


class LetterSequence:
    """The folded letters, marks and digits of several texts, with a polynomial hash for any range of them."""

    def __init__(self, texts: Sequence[str]) -> None:
        folded_texts = list(map(_fold_text, texts))
        self.folded_text = _SEPARATOR.join(folded_texts) + _SEPARATOR
        code_points = np.frombuffer(self.folded_text.encode("utf-32-le", "replace"), np.uint32)
        sizes = _load_size_table()[code_points]
        is_kept = sizes >= 0
        self.sizes = sizes[is_kept]
        # For each offset in `folded_text`, the number of kept characters before it.
        self.kept_counts = np.append(0, np.cumsum(is_kept))
        self.text_offsets = np.cumsum([0, *(len(text) + len(_SEPARATOR) for text in folded_texts)])
        self.text_bounds = self.kept_counts[self.text_offsets]
        powers = np.cumprod(np.full(len(self.sizes), _BASE, np.uint64))
        self._inverse_powers = np.cumprod(np.full(len(self.sizes), pow(_BASE, -1, 1 << 64), np.uint64))
        self._prefix_sums = np.append(np.uint64(0), np.cumsum(powers * code_points[is_kept] * np.uint64(_BASE)))

    def hash_ranges(self, starts: Array, ends: Array) -> Array:
        return np.asarray((self._prefix_sums[ends] - self._prefix_sums[starts]) * self._inverse_powers[starts])

    def hash_all_ranges(self, length: int) -> Array:
        """Return the hash of the `length` characters at each offset."""
        sums = self._prefix_sums[length:] - self._prefix_sums[:-length]
        sums *= self._inverse_powers[: len(sums)]
        return sums


def select_windows(texts: Sequence[str]) -> tuple[Windows, Array]:
    """Return the windows that represent the evaluation `texts`, and a hash of each whole text."""
    letters = LetterSequence(texts)
    word_offsets = split_words(letters.folded_text).starts
    word_starts = letters.kept_counts[np.append(word_offsets, len(letters.folded_text))]
    cumulative_sizes = np.append(0, np.cumsum(letters.sizes))[word_starts]
    word_bounds = np.searchsorted(word_offsets, letters.text_offsets)
    first_words = word_bounds[:-1]
    end_words = word_bounds[1:]
    text_sizes = cumulative_sizes[end_words] - cumulative_sizes[first_words]
    is_distinctive = (end_words - first_words >= _MIN_TEXT_WORDS) & (text_sizes >= _MIN_TEXT_SIZE)

    # The last window of a text ends with the text, and the others start at multiples of the stride.
    last_by_size = np.searchsorted(cumulative_sizes, cumulative_sizes[end_words] - _MIN_WINDOW_SIZE, "right") - 1
    last_starts = np.maximum(first_words, np.minimum(end_words - _WINDOW_WORDS, last_by_size))
    window_counts = (-((first_words - last_starts) // _STRIDE_WORDS) + 1) * is_distinctive
    text_indexes = np.repeat(np.arange(len(texts)), window_counts)
    start_words = first_words[text_indexes] + concat_ranges(window_counts) * _STRIDE_WORDS
    start_words = np.minimum(start_words, last_starts[text_indexes])
    ends_by_size = np.searchsorted(cumulative_sizes, cumulative_sizes[start_words] + _MIN_WINDOW_SIZE)
    stop_words = np.minimum(np.maximum(start_words + _WINDOW_WORDS, ends_by_size), end_words[text_indexes])

    starts = word_starts[start_words]
    lengths = WINDOW_LENGTHS[np.searchsorted(WINDOW_LENGTHS, word_starts[stop_words] - starts, "right") - 1]
    windows = Windows(hashes=letters.hash_ranges(starts, starts + lengths), text_indexes=text_indexes)
    text_hashes = np.zeros(len(texts), np.uint64)
    text_starts = letters.text_bounds[:-1][is_distinctive]
    text_hashes[is_distinctive] = letters.hash_ranges(text_starts, letters.text_bounds[1:][is_distinctive])
    return windows, text_hashes


def _fold_text(text: str) -> str:
    # Case conversion without a locale confuses the Turkish dotted and dotless i.
    folded_text = unicodedata.normalize("NFKC", text).casefold().replace("ı", "i").replace("\u0307", "")
    return unicodedata.normalize("NFC", folded_text)


@cache
def _load_size_table() -> Array:
    """Return the size of each code point, which is 0 for a digit, and -1 for a character that is ignored."""
    sizes = np.full(sys.maxunicode + 1, -1, np.int8)
    characters = np.arange(len(sizes), dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    syllables = r"[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}\p{Ethiopic}&&\p{L}]"
    for pattern, size in ((r"[\p{L}\p{M}]", 1), (r"\p{N}", 0), (syllables, _SYLLABLE_SIZE)):
        for match in regex.finditer(f"{pattern}+", characters, regex.VERSION1):
            sizes[match.start() : match.end()] = size
    return sizes
