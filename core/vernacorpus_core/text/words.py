"""Splits text in any script into words, and returns them as NumPy arrays."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import regex
from icu4py.breakers import WordBreaker
from numpy.typing import NDArray

from vernacorpus_core.text.folding import MULTI_CHARACTER_VARIANT, fold_character, fold_spelling

# Character flags. `_CHARACTER_CLASSES` defines each of them.
LETTER = 1 << 0
DIGIT = 1 << 1
CAPITAL = 1 << 2
UNSPACED = 1 << 3
SPACE = 1 << 4
NEWLINE = 1 << 5
FULL_STOP = 1 << 6
SEPARATOR = 1 << 7
HASH = 1 << 8
DAMAGED = 1 << 9
_SIMPLE_LETTER = 1 << 10
_SIMPLE_SPACE = 1 << 11
_SIMPLE_PUNCTUATION = 1 << 12
_CLASSIFIED = 1 << 13
_VARIANT = 1 << 14
_CHARACTER_CLASSES = {
    LETTER: r"\p{L}",
    DIGIT: r"\p{Nd}",
    CAPITAL: r"\p{Lu}",
    UNSPACED: r"[\p{Line_Break=Complex_Context}\p{Han}\p{Hiragana}\p{Katakana}ー]",
    SPACE: r"\s",
    NEWLINE: r"\n",
    FULL_STOP: r"[\p{Sentence_Terminal}…།༎។៕]",
    SEPARATOR: r"[,;|\t•·・･/>»#、，；｜／،؛፣፤│¦●■◆★☆]",
    HASH: r"[#＃]",
    DAMAGED: r"[\ufffd\p{Private_Use}]",
    _SIMPLE_LETTER: r"(?=\p{Word_Break=ALetter})[\p{Ll}\p{Lu}](?<![^\0-\u1fff])",
    _SIMPLE_SPACE: r"[ \n]",
    _SIMPLE_PUNCTUATION: r"[,.;:!?)]",
    _CLASSIFIED: r"(?s).",
    _VARIANT: MULTI_CHARACTER_VARIANT,
}
# Lookup tables by code point. They are filled on demand, which keeps the import fast.
_FLAG_TABLE = np.zeros(sys.maxunicode + 1, np.uint16)
_FOLD_TABLE = np.zeros(sys.maxunicode + 1, np.uint32)

_OFFSET_MULTIPLIERS = np.random.RandomState(0).randint(1 << 62, size=64, dtype=np.uint64) * np.uint64(2) + np.uint64(1)
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# Terminates the last line, and lets callers index a few characters past any word.
_PADDING = "\n" * 4
# A word between the texts of a batch, so that one text's leading punctuation is not in the previous text's last gap.
_BATCH_SEPARATOR = "a\n"
_BATCH_CHARACTERS = 30_000


@dataclass(frozen=True, slots=True)
class Words:
    """Parallel arrays with one entry per word. Hashes ignore what `folding` folds, but not diacritics."""

    hashes: NDArray[np.uint64]
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]
    has_letter: NDArray[np.bool_]
    # The union of the flags of the word's characters.
    flags: NDArray[np.uint16]
    # The union of the flags of the characters between the word and the next one.
    gap_flags: NDArray[np.uint16]
    # One entry per character, not per word: the code points of the whole text, folded as for the hashes.
    characters: NDArray[np.uint32]

    def __len__(self) -> int:
        return len(self.hashes)

    def select_words(self, selection: NDArray[np.bool_] | slice) -> Words:
        """Return the words that a mask or a slice selects."""
        return Words(
            hashes=self.hashes[selection],
            starts=self.starts[selection],
            lengths=self.lengths[selection],
            has_letter=self.has_letter[selection],
            flags=self.flags[selection],
            gap_flags=self.gap_flags[selection],
            characters=self.characters,
        )

    def hash_ngrams(self, size: int) -> NDArray[np.uint64]:
        """Return a hash for each run of `size` consecutive words."""
        ngram_count = max(0, len(self) - size + 1)
        hashes = self.hashes[:ngram_count]
        for offset in range(1, size):
            hashes = hashes * _HASH_MULTIPLIER + self.hashes[offset : offset + ngram_count]
        return hashes


def split_texts(texts: Iterable[str]) -> Iterator[Words]:
    """Split each of `texts`. Short texts are batched, because a NumPy call costs as much as 1,000 characters."""
    batch: list[str] = []
    character_count = 0
    for text in texts:
        batch.append(text)
        character_count += len(text)
        if character_count >= _BATCH_CHARACTERS:
            yield from _split_batch(batch)
            batch = []
            character_count = 0
    yield from _split_batch(batch)


def _split_batch(texts: list[str]) -> Iterator[Words]:
    batch_words = split_words((_PADDING + _BATCH_SEPARATOR).join(texts))
    start = 0
    for text in texts:
        end = start + len(text) + len(_PADDING)
        words = batch_words.select_words(slice(*batch_words.starts.searchsorted((start, end)).tolist()))
        yield replace(words, starts=words.starts - start, characters=batch_words.characters[start:end])
        start = end + len(_BATCH_SEPARATOR)


def split_words(text: str) -> Words:
    """Split `text` at ICU's word boundaries, and keep the segments that contain a letter or a digit."""
    text += _PADDING
    code_points = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32).astype(np.intp)
    flags = get_character_flags(code_points)
    boundaries = _find_boundaries(code_points, flags)
    word_segments = (np.bitwise_or.reduceat(flags, boundaries[:-1]) & (LETTER | DIGIT)).nonzero()[0]
    starts = boundaries.take(word_segments)
    ends = boundaries[1:].take(word_segments)
    lengths = ends - starts
    # The ranges alternate between a word and the gap after it.
    range_flags = np.bitwise_or.reduceat(flags, np.stack([starts, ends], axis=1).ravel())
    word_flags = range_flags[::2]
    gap_flags = range_flags[1::2]
    # For an empty gap, `reduceat` returns the flags of the next character instead of 0.
    gap_flags[:-1] *= ends[:-1] != starts[1:]
    characters = _FOLD_TABLE.take(code_points)
    hashes = _hash_words(characters, starts, lengths)
    if len(variants := (word_flags & _VARIANT).nonzero()[0]):
        hashes[variants] = _hash_variant_words(text, starts[variants], ends[variants])
    return Words(
        hashes=hashes,
        starts=starts,
        lengths=lengths,
        has_letter=word_flags & LETTER > 0,
        flags=word_flags,
        gap_flags=gap_flags,
        characters=characters,
    )


def _find_boundaries(code_points: NDArray[np.intp], flags: NDArray[np.uint16]) -> NDArray[np.int64]:
    """Return the offsets of ICU's word boundaries.

    ICU is slow, so the trivial boundaries are found with masks: those around a space between two simple letters, and
    around one punctuation mark before such a space. ICU only receives the two end characters of each run of such words.
    """
    is_simple = flags & _SIMPLE_LETTER > 0
    space_before_letter = (flags[2:-1] & _SIMPLE_SPACE > 0) & is_simple[3:]
    punctuation_before_space = space_before_letter & (flags[1:-2] & _SIMPLE_PUNCTUATION > 0) & is_simple[:-3]
    is_delimiter = np.zeros(len(code_points), np.bool_)
    is_delimiter[2:-1] = punctuation_before_space | space_before_letter & is_simple[1:-2]
    is_delimiter[1:-2] |= punctuation_before_space
    is_simple |= is_delimiter
    needs_icu = np.ones(len(code_points) + 1, np.bool_)
    needs_icu[1:-2] = ~(is_simple[:-2] & is_simple[1:-1] & is_simple[2:])
    icu_offsets = needs_icu.nonzero()[0]
    icu_text = str(code_points.take(icu_offsets[:-1]).astype(np.uint32).data, "utf-32-le")
    segment_lengths = np.fromiter(map(len, WordBreaker(icu_text, "und")), np.intp)
    is_boundary = np.zeros(len(code_points) + 1, np.bool_)
    is_boundary[:-1] = is_delimiter
    is_boundary[1:] |= is_delimiter
    is_boundary[0] = True
    is_boundary[icu_offsets.take(segment_lengths.cumsum())] = True
    return is_boundary.nonzero()[0]


def _hash_words(
    characters: NDArray[np.uint32], starts: NDArray[np.int64], lengths: NDArray[np.int64]
) -> NDArray[np.uint64]:
    """Hash each word as the sum of its code points, each times a multiplier for its offset in the word.

    `steps` has one entry per word character. Its cumulative sum gives first each character's offset in its word, and
    after an update its offset in the text. This is faster than building those offsets with `np.repeat`.
    """
    packed_ends = lengths.cumsum()
    packed_starts = packed_ends - lengths
    steps = np.ones(lengths.sum(), np.intp)
    steps[packed_starts[:1]] = 0
    steps[packed_starts[1:]] = 1 - lengths[:-1]
    products = _OFFSET_MULTIPLIERS.take(steps.cumsum() & 63)
    steps[packed_starts] += np.diff(starts, prepend=0)
    products *= characters.take(steps.cumsum())
    sums = np.diff(products.cumsum().take(packed_ends - 1), prepend=np.uint64(0))
    hashes: NDArray[np.uint64] = (sums ^ (sums >> np.uint64(31))) * _HASH_MULTIPLIER
    return hashes


def _hash_variant_words(text: str, starts: NDArray[np.int64], ends: NDArray[np.int64]) -> NDArray[np.uint64]:
    """Hash the words whose folded form has another length, which the table of single characters cannot give."""
    words = [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    words = [fold_spelling(word) or word for word in words]
    code_points = np.frombuffer("".join(words).encode("utf-32-le", "replace"), np.uint32).astype(np.intp)
    get_character_flags(code_points)
    lengths = np.fromiter(map(len, words), np.int64, len(words))
    return _hash_words(_FOLD_TABLE.take(code_points), lengths.cumsum() - lengths, lengths)


def get_character_flags(code_points: NDArray[np.intp]) -> NDArray[np.uint16]:
    """Return the flags of `code_points`, and add any new code points to both lookup tables."""
    flags = _FLAG_TABLE.take(code_points)
    if flags.min():
        return flags
    new_code_points = np.unique(code_points[flags == 0])
    characters = "".join(map(chr, new_code_points.tolist()))
    new_flags = np.zeros(len(new_code_points), np.uint16)
    for flag, pattern in _CHARACTER_CLASSES.items():
        new_flags[[match.start() for match in regex.finditer(pattern, characters)]] |= flag
    _FOLD_TABLE[new_code_points] = [ord(fold_character(character)) for character in characters]
    _FLAG_TABLE[new_code_points] = new_flags
    return _FLAG_TABLE.take(code_points)
