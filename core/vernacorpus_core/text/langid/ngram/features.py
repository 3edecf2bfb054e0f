"""Converts a batch of texts to the hashed words and character n-grams that the built-in model scores."""

import sys
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import regex
from numpy.typing import NDArray

from vernacorpus_core.text.langid.scripts import NO_SCRIPT, SCRIPT_CODES, detect_script

# Hani stands for kana too, since Japanese mixes them within a word.
SCRIPTS = [script for script in SCRIPT_CODES if script not in ("Hira", "Kana")]
NGRAM_ORDER = 4
# One character of these scripts carries as much information as several letters.
_SCRIPT_WEIGHTS = np.array([3 if script in ("Hani", "Hang") else 1 for script in SCRIPTS])
# Optional vowel marks of Hebrew and Arabic, the tatweel, and format characters other than the zero-width space.
_IGNORED_PATTERN = regex.compile(
    r"[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u0652\u0670\u0640\ufe00-\ufe0f]|(?!\u200b)\p{Cf}"
)
_APOSTROPHES = "'’‘ʼʻ`´ꞌꞋʽ"
# Characters that writers of one language use interchangeably, and Cyrillic letters that are typed as Latin ones.
_EQUIVALENT_CHARACTERS = str.maketrans("ςşţيكεаеіјорсух", "σșțیکɛaeijopcyx")

# Each entry packs a character's folded code point, its script index, and flags.
_CODE_MASK = (1 << 21) - 1
_SCRIPT_SHIFT = 24
_IS_UPPER = 1 << 21
_IS_IGNORED = 1 << 22
_IS_LOADED = 1 << 23
_APOSTROPHE = ord("'")
# Entries are computed on first use, so that importing this module is fast.
_CHARACTER_TABLE = np.zeros(sys.maxunicode + 1, np.uint32)
# Han ideographs and Hangul syllables are many, and each is its own folded form.
for _script, _start, _end in (("Hani", 0x4E00, 0xA000), ("Hang", 0xAC00, 0xD7A4)):
    _CHARACTER_TABLE[_start:_end] = np.arange(_start, _end) | SCRIPTS.index(_script) << _SCRIPT_SHIFT | _IS_LOADED

_MULTIPLIER = np.uint32(0x9E3779B1)
_WORD_MULTIPLIER = np.uint32(0x85EBCA6B)


@dataclass(frozen=True, slots=True)
class TextFeatures:
    """A word is a run of letters. It has one position for each letter, and one for its end."""

    # Row n - 1 has the hash of the n-gram that ends at each position. N-grams are padded at the start of a word.
    ngram_hashes: NDArray[np.uint32]
    word_hashes: NDArray[np.uint32]
    word_starts: NDArray[np.intp]
    word_sizes: NDArray[np.intp]
    is_capitalised: NDArray[np.bool_]
    # The words of text i are those from text_offsets[i] to text_offsets[i + 1]. All are in the text's main script.
    text_offsets: NDArray[np.intp]
    # For each text: an index into SCRIPTS, its weighted number of letters in that script, and whether it has others.
    script_indexes: NDArray[np.intp]
    script_sizes: NDArray[np.float64]
    has_mixed_scripts: NDArray[np.bool_]

    @property
    def word_counts(self) -> NDArray[np.intp]:
        return self.text_offsets[1:] - self.text_offsets[:-1]


def extract_features(texts: Sequence[str]) -> TextFeatures:
    code_points = np.frombuffer(f" {' '.join(texts)} ".encode("utf-32-le", "replace"), np.uint32)
    text_starts = np.arange(1, len(texts) + 2)
    text_starts[1:] += np.fromiter(map(len, texts), np.intp, len(texts)).cumsum()
    entries = _look_up_characters(code_points)
    if (is_ignored := entries & _IS_IGNORED > 0).any():
        text_starts -= is_ignored.nonzero()[0].searchsorted(text_starts)
        entries = entries[~is_ignored]
    characters = entries & _CODE_MASK
    is_letter = characters > _APOSTROPHE
    # An apostrophe after a letter belongs to the word, since many languages spell a consonant with it.
    is_letter[1:] |= (characters[1:] == _APOSTROPHE) & is_letter[:-1]
    characters *= is_letter
    boundaries = (is_letter[1:] != is_letter[:-1]).nonzero()[0] + 1
    starts = boundaries[::2]
    sizes = boundaries[1::2] - starts + 1

    first_entries = entries.take(starts)
    word_scripts = (first_entries >> _SCRIPT_SHIFT).astype(np.intp)
    word_texts = text_starts.searchsorted(starts, side="right") - 1
    letter_counts = (sizes - 1) * _SCRIPT_WEIGHTS.take(word_scripts)
    script_count = int(word_scripts.max(initial=0)) + 1
    cells = word_texts * script_count + word_scripts
    script_sizes = np.bincount(cells, letter_counts, len(texts) * script_count)
    script_indexes = script_sizes.reshape(len(texts), script_count).argmax(axis=1)
    is_kept = word_scripts == script_indexes.take(word_texts)
    has_mixed_scripts = np.zeros(len(texts), np.bool_)
    has_mixed_scripts[word_texts[~is_kept]] = True
    kept = is_kept.nonzero()[0]
    sizes = sizes.take(kept)
    characters = characters.take(expand_ranges(starts.take(kept), sizes))
    starts = sizes.cumsum() - sizes

    ngram_hashes = _hash_ngrams(characters, starts)
    longest = ngram_hashes[-1]
    word_hashes = np.add.reduceat(longest ^ (longest >> 15), starts, dtype=np.uint32) if len(starts) else longest
    return TextFeatures(
        ngram_hashes=ngram_hashes,
        word_hashes=word_hashes * _WORD_MULTIPLIER,
        word_starts=starts,
        word_sizes=sizes,
        is_capitalised=first_entries.take(kept) & _IS_UPPER > 0,
        text_offsets=word_texts.take(kept).searchsorted(np.arange(len(texts) + 1)),
        script_indexes=script_indexes,
        script_sizes=script_sizes.take(np.arange(0, len(script_sizes), script_count) + script_indexes),
        has_mixed_scripts=has_mixed_scripts,
    )


def expand_ranges(starts: NDArray[np.intp], sizes: NDArray[np.intp]) -> NDArray[np.intp]:
    """Concatenate range(start, start + size) for each pair."""
    ends = sizes.cumsum()
    return (starts - ends + sizes).repeat(sizes) + np.arange(ends[-1] if len(ends) else 0)


def _hash_ngrams(characters: NDArray[np.uint32], word_starts: NDArray[np.intp]) -> NDArray[np.uint32]:
    """An n-gram's hash mixes its last character with the hash of the shorter n-gram that ends just before it."""
    hashes = np.empty((NGRAM_ORDER, len(characters)), np.uint32)
    hashes[0] = (characters + 1) * _MULTIPLIER
    for order in range(1, NGRAM_ORDER):
        row = hashes[order]
        row[1:] = hashes[order - 1, :-1] ^ (hashes[order - 1, :-1] >> 15)
        row[word_starts] = order << 24
        row += characters
        row *= _MULTIPLIER
    return hashes


def _look_up_characters(code_points: NDArray[np.uint32]) -> NDArray[np.uint32]:
    entries = _CHARACTER_TABLE.take(code_points)
    if entries.min():
        return entries
    for code_point in set(code_points[entries == 0].tolist()):
        _CHARACTER_TABLE[code_point] = _make_table_entry(chr(code_point)) | _IS_LOADED
    return _CHARACTER_TABLE.take(code_points)


def _make_table_entry(character: str) -> int:
    if character in _APOSTROPHES:
        return _APOSTROPHE
    if _IGNORED_PATTERN.match(character):
        return _IS_IGNORED
    if unicodedata.category(character)[0] not in "LM":
        return 0
    folded = unicodedata.normalize("NFKC", character).lower()[0]
    script = "Jpan" if folded == "ー" else detect_script(folded)
    script_index = SCRIPTS.index({"Jpan": "Hani", NO_SCRIPT: "Latn"}.get(script, script))
    return (
        ord(folded.translate(_EQUIVALENT_CHARACTERS)) | script_index << _SCRIPT_SHIFT | _IS_UPPER * character.isupper()
    )


class WordAffixes:
    """The words of one long text. Unlike `extract_features`, it does little work for each character."""

    def __init__(self, code_points: NDArray[np.uint32]) -> None:
        """`code_points` must start with two white space characters and end with one."""
        entries = _look_up_characters(code_points)
        self._characters = entries & _CODE_MASK
        # An apostrophe or an ignored character that follows a letter does not end the word.
        is_letter = self._characters > _APOSTROPHE
        is_letter[1:] |= (entries[1:] & (_CODE_MASK | _IS_IGNORED) > 0) & is_letter[:-1]
        boundaries = (is_letter[1:] != is_letter[:-1]).nonzero()[0] + 1
        # For each word, its range in `code_points` and an index into SCRIPTS.
        self.starts = boundaries[::2].copy()
        self.ends = boundaries[1::2].copy()
        self.script_indexes = (entries.take(self.starts) >> _SCRIPT_SHIFT).astype(np.intp)

    def hash_affixes(self) -> Iterator[NDArray[np.uint32]]:
        """Yield the hashes of the words' first and last n-grams, which `extract_features` has in its last row."""
        for last_indexes in (np.minimum(self.starts + NGRAM_ORDER - 1, self.ends), self.ends):
            first_indexes = last_indexes - (NGRAM_ORDER - 1)
            start_orders = self.starts - first_indexes
            hashes = (self._characters.take(first_indexes) + 1) * _MULTIPLIER
            for order in range(1, NGRAM_ORDER):
                hashes ^= hashes >> 15
                hashes[(start_orders == order).nonzero()] = order << 24
                hashes += self._characters[order:].take(first_indexes)
                hashes *= _MULTIPLIER
            yield hashes
