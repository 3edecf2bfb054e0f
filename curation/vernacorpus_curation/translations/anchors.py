"""Extracts anchors: the features that translation preserves, such as numbers, names and sentence lengths.

For speed, a batch of documents is processed as one array of code points, with a lookup table of character properties.
"""

import re
import unicodedata
from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np

from vernacorpus_curation.dedup.arrays import Array, concat_ranges, mark_run_starts, sort_unique


class AnchorKind(IntEnum):
    """Stored in the low three bits of an anchor's key."""

    NUMBER = 0
    SMALL_NUMBER = 1
    WORD_PREFIX = 2
    PHONETIC = 3
    LONG_PHONETIC = 4
    PUNCTUATION = 5


class _CharacterClass(IntEnum):
    OTHER = 0
    DIGIT = 1
    LATIN = 2
    CASED = 3
    UNCASED = 4


class AnchorBatch(NamedTuple):
    # One element for each sentence. See `_compute_sentence_forms` for the forms.
    sentence_documents: Array
    sentence_lengths: Array
    sentence_forms: Array
    # One element for each anchor.
    keys: Array
    key_sentences: Array
    is_name: Array


class _CharacterProperties(NamedTuple):
    character_class: int
    is_upper: bool
    # A digit's value, or a Latin letter's position in the alphabet.
    code: int
    # Phonetic classes. A syllabic character can have two consonants.
    first_consonant: int
    second_consonant: int
    punctuation: int
    terminator: int
    # In tenths of a Latin letter.
    width: int


KIND_MASK = 7
MAX_SENTENCES = 80
_MAX_WORD_CHARACTERS = 10
_PREFIX_LENGTH = 4
# Newlines appended to the batch, so that an index past the end of the last word is in bounds.
_PADDING = _MAX_WORD_CHARACTERS + 1
# Consonants that transliteration substitutes for each other share a phonetic class. Vowels, h, w and y have none.
_PHONETIC_CLASSES = {
    letter: index
    for index, letters in enumerate(["bpfv", "dt", "ckgq", "szjx", "lr", "m", "n"], 1)
    for letter in letters
}
# A Latin letter, the following letters that change its class, and the new class. An r before a consonant is silent.
_CONTEXT_RULES = (("c", "eiyhz", _PHONETIC_CLASSES["s"]), ("r", " bcdfghjklmnpqstvwxz", 0))
_ALWAYS_TERMINATES = 1
_TERMINATES_BEFORE_SPACE = 2
_TERMINATORS = dict.fromkeys("\n。！？។॥।။።۔", _ALWAYS_TERMINATES) | dict.fromkeys(".!?؟", _TERMINATES_BEFORE_SPACE)
_PUNCTUATION_CLASSES = {
    character: index
    for index, characters in enumerate(["?？؟", "(（", "%％٪", '"“”„«»「」『』', "!！", "=", "/", "_"], 1)
    for character in characters
}
# These two match Unicode character names. Ideographs and hiragana do not spell foreign names phonetically.
_NON_PHONETIC_PATTERN = re.compile("CJK|HIRAGANA|IDEOGRAPHIC")
_LETTER_NAME_PATTERN = re.compile(r"\b(LETTER|CHARACTER|SYLLABLE) (?:(?:SMALL|FINAL|SHORT|SHARP|DOTLESS) )?([A-Z]+)")
# The approximate number of Latin letters that one character of a script corresponds to.
_SCRIPT_WIDTHS = {"CJK": 3.0, "HANGUL": 2.4, "HIRAGANA": 1.4, "KATAKANA": 1.4, "ETHIOPIC": 1.7}
_PROPERTIES_DTYPE = np.dtype([(name, "u1") for name in _CharacterProperties._fields])


def extract_anchors(documents: Sequence[str], names_only: bool = False) -> AnchorBatch:
    """Process the first MAX_SENTENCES of each document. `names_only` omits punctuation and lowercase Latin words."""
    text = "\n".join(documents) + "\n" * (1 + _PADDING)
    code_points = np.minimum(np.frombuffer(text.encode("utf-32-le"), np.uint32), 0xFFFF).astype(np.intp)
    properties = _build_property_table(code_points)
    character_classes = properties["character_class"].take(code_points)
    document_starts = np.cumsum([0, *(len(document) + 1 for document in documents[:-1])])
    sentence_starts = _find_sentence_starts(code_points, properties, document_starts)
    sentence_documents = np.searchsorted(document_starts, sentence_starts, "right") - 1
    widths = properties["width"].take(code_points[:-_PADDING])
    sentence_lengths = np.add.reduceat(widths, sentence_starts, dtype=np.int32) // 10

    # A word is a run of characters of one class.
    boundaries = np.flatnonzero(mark_run_starts(character_classes))
    is_word = character_classes[boundaries[:-1]] > 0
    word_starts = boundaries[:-1][is_word]
    word_lengths = np.diff(boundaries)[is_word]
    word_classes = character_classes[word_starts]
    word_sentences = np.searchsorted(sentence_starts, word_starts, "right") - 1
    word_documents = sentence_documents[word_sentences]
    is_latin = word_classes == _CharacterClass.LATIN
    latin_counts = np.bincount(word_documents, is_latin, len(documents))
    non_latin_counts = np.bincount(word_documents, word_classes > _CharacterClass.LATIN, len(documents))
    is_foreign = is_latin & (latin_counts < non_latin_counts)[word_documents]
    is_capitalized = properties["is_upper"][code_points[word_starts]] > 0
    is_name = is_foreign | (is_capitalized & ~mark_run_starts(word_sentences))

    # Pairs of arrays: keys, and the index of each key's word.
    anchors = []
    number_words = np.flatnonzero(word_classes == _CharacterClass.DIGIT)
    digit_counts = np.minimum(word_lengths[number_words], 8)
    numbers = _pack_codes(properties, code_points, word_starts[number_words], digit_counts, base=10)
    # Zero is usually a digit group, as in 1,000. Small numbers are often spelled out, so they have a separate kind.
    words = number_words[numbers > 0]
    numbers = numbers[numbers > 0]
    anchors.append((numbers << 3 | np.where(numbers < 11, AnchorKind.SMALL_NUMBER, AnchorKind.NUMBER), words))
    is_name[words] = True

    min_lengths = np.where(is_capitalized | is_foreign, 2, _PREFIX_LENGTH)
    words = np.flatnonzero(is_latin & (word_lengths >= min_lengths) & (is_name | is_capitalized | (not names_only)))
    prefix_lengths = np.minimum(word_lengths[words], _PREFIX_LENGTH)
    prefixes = _pack_codes(properties, code_points, word_starts[words], prefix_lengths, base=32)
    anchors.append((prefixes << 3 | AnchorKind.WORD_PREFIX, words))

    is_uncased = word_classes == _CharacterClass.UNCASED
    words = np.flatnonzero((is_capitalized & (word_lengths >= 4)) | (is_uncased & (word_lengths >= 2)))
    phonetic_codes, code_lengths = _encode_phonetics(properties, code_points, word_starts[words], word_lengths[words])
    for length, kind in ((3, AnchorKind.PHONETIC), (4, AnchorKind.LONG_PHONETIC), (5, AnchorKind.LONG_PHONETIC)):
        is_long_enough = code_lengths >= length
        prefixes = phonetic_codes[is_long_enough] >> 3 * (code_lengths[is_long_enough] - length)
        anchors.append((prefixes << 3 | kind, words[is_long_enough]))

    keys, words = (np.concatenate(column) for column in zip(*anchors, strict=True))
    key_sentences = word_sentences[words]
    is_name = is_name[words]
    punctuation_offsets = np.flatnonzero((properties["punctuation"] > 0).take(code_points))
    forms = _compute_sentence_forms(
        code_points, properties, sentence_starts, punctuation_offsets, word_starts[number_words]
    )
    if not names_only:
        punctuation = properties["punctuation"][code_points[punctuation_offsets]].astype(np.int64)
        keys = np.append(keys, punctuation << 3 | AnchorKind.PUNCTUATION)
        key_sentences = np.append(key_sentences, np.searchsorted(sentence_starts, punctuation_offsets, "right") - 1)
        is_name = np.append(is_name, np.zeros(len(punctuation_offsets), np.bool_))

    first_sentences = np.searchsorted(sentence_documents, sentence_documents)
    is_kept_sentence = np.arange(len(sentence_starts)) - first_sentences < MAX_SENTENCES
    is_kept_key = is_kept_sentence[key_sentences]
    return AnchorBatch(
        sentence_documents=sentence_documents[is_kept_sentence],
        sentence_lengths=sentence_lengths[is_kept_sentence],
        sentence_forms=forms[is_kept_sentence],
        keys=keys[is_kept_key],
        key_sentences=(np.cumsum(is_kept_sentence) - 1)[key_sentences[is_kept_key]],
        is_name=is_name[is_kept_key],
    )


def _find_sentence_starts(code_points: Array, properties: Array, document_starts: Array) -> Array:
    ends = np.flatnonzero((properties["terminator"] > 0).take(code_points[: -_PADDING - 1]))
    next_word = properties[code_points[ends + 2]]
    cased_classes = (_CharacterClass.LATIN, _CharacterClass.CASED, _CharacterClass.DIGIT)
    is_continued = np.isin(next_word["character_class"], cased_classes) & (next_word["is_upper"] == 0)
    # The period in "J. Smith" or "Mr. Smith" does not end a sentence.
    is_abbreviation = (
        properties["is_upper"][code_points[ends - 1]] | properties["is_upper"][code_points[ends - 2]]
    ) > 0
    is_boundary = properties["terminator"][code_points[ends]] == _ALWAYS_TERMINATES
    is_boundary |= (code_points[ends + 1] == ord(" ")) & ~is_continued & ~is_abbreviation
    starts = ends[is_boundary] + 1
    # Up to three characters after a terminator, such as a closing quote, belong to the previous sentence.
    starts = starts[np.diff(starts, append=len(code_points) - _PADDING) > 3]
    return sort_unique(np.append(starts, document_starts))


def _compute_sentence_forms(
    code_points: Array, properties: Array, sentence_starts: Array, punctuation_offsets: Array, number_offsets: Array
) -> Array:
    """Return four bits for each sentence.

    The low two give its ending: 0 inside a paragraph; at a paragraph's end, 1 for a colon, 2 for a terminator and 3
    otherwise. The value 4 is set if it has a parenthesis, and 8 if it has a number.
    """
    ends = np.append(sentence_starts[1:], len(code_points) - _PADDING)
    last_characters = code_points[ends - 2]
    is_inside_paragraph = code_points[ends - 1] != ord("\n")
    has_colon = (last_characters == ord(":")) | (last_characters == ord("："))
    forms = np.select([is_inside_paragraph, has_colon, properties["terminator"][last_characters] > 0], [0, 1, 2], 3)
    is_parenthesis = properties["punctuation"][code_points[punctuation_offsets]] == _PUNCTUATION_CLASSES["("]
    for bit, offsets in ((4, punctuation_offsets[is_parenthesis]), (8, number_offsets)):
        forms[np.searchsorted(sentence_starts, offsets, "right") - 1] |= bit
    return forms


def _pack_codes(properties: Array, code_points: Array, starts: Array, lengths: Array, base: int) -> Array:
    """Read the character codes of each span as the digits of one integer in `base`."""
    codes = properties["code"]
    values = np.zeros(len(starts), np.int64)
    for offset in range(lengths.max(initial=0)):
        values = np.where(offset < lengths, values * base + codes[code_points[starts + offset]], values)
    return values


def _encode_phonetics(properties: Array, code_points: Array, starts: Array, lengths: Array) -> tuple[Array, Array]:
    """Return a Soundex-like code for each word, with three bits for each consonant class, and its consonant count.

    The codes agree across scripts: Trump, トランプ and 트럼프 start with the same classes.
    """
    lengths = np.minimum(lengths, _MAX_WORD_CHARACTERS)
    offsets = np.repeat(starts, lengths) + concat_ranges(lengths)
    characters = code_points[offsets]
    slots = np.stack([properties[name].take(characters) for name in ("first_consonant", "second_consonant")], axis=1)
    latin_codes = properties["code"] * (properties["character_class"] == _CharacterClass.LATIN)
    for letter, followers, phonetic_class in _CONTEXT_RULES:
        matches = np.flatnonzero((latin_codes == _encode_letter(letter)).take(characters))
        has_follower = _precedes_letter(properties, code_points, offsets[matches], followers)
        slots[matches[has_follower], 0] = phonetic_class
    filled_slots = np.flatnonzero(slots.ravel() > 0)
    words = np.repeat(np.arange(len(starts), dtype=np.int32), lengths)[filled_slots >> 1]
    consonants = slots.ravel()[filled_slots]
    # A g after n is silent, unless a vowel, r or l follows it.
    after_n = np.flatnonzero((consonants[:-1] == _PHONETIC_CLASSES["n"]) & (words[:-1] == words[1:])) + 1
    after_n_offsets = offsets[filled_slots[after_n] >> 1]
    is_silent = latin_codes[code_points[after_n_offsets]] == _encode_letter("g")
    is_silent &= ~_precedes_letter(properties, code_points, after_n_offsets, "aeiouyrl")
    consonants[after_n[is_silent]] = _PHONETIC_CLASSES["n"]
    # Scripts write the nasal before p or b as either n or m.
    consonants[after_n[consonants[after_n] == _PHONETIC_CLASSES["p"]] - 1] = _PHONETIC_CLASSES["m"]
    is_distinct = mark_run_starts(words, consonants)
    words = words[is_distinct]
    consonants = consonants[is_distinct].astype(np.int64)
    consonant_counts = np.bincount(words, minlength=len(starts))
    ends = np.cumsum(consonant_counts)
    shifts = 3 * (ends[words] - 1 - np.arange(len(words)))
    codes = np.zeros(len(starts), np.int64)
    codes[consonant_counts > 0] = np.add.reduceat(consonants << shifts, (ends - consonant_counts)[consonant_counts > 0])
    return codes, consonant_counts


def _precedes_letter(properties: Array, code_points: Array, offsets: Array, letters: str) -> Array:
    """Return a mask of the `offsets` whose next character is one of `letters`."""
    next_characters = code_points[offsets + 1]
    next_codes = properties["code"][next_characters]
    return np.asarray(_make_letter_mask(letters)[next_codes])


def _encode_letter(letter: str) -> int:
    return ord(letter) & 31


@cache
def _make_letter_mask(letters: str) -> Array:
    return np.isin(np.arange(32), [_encode_letter(letter) for letter in letters])


def _build_property_table(code_points: Array) -> Array:
    """Return `_CharacterProperties` indexed by code point, filled in for those in `code_points`."""
    properties = np.zeros(0x10000, _PROPERTIES_DTYPE)
    present = np.flatnonzero(np.bincount(code_points))
    properties[present] = list(map(_describe_character, present.tolist()))
    return properties


@cache
def _describe_character(code_point: int) -> _CharacterProperties:
    character = chr(code_point)
    name = unicodedata.name(character, "")
    category = unicodedata.category(character)
    character_class = _CharacterClass.OTHER
    code = 0
    consonants = [0, 0]
    if category == "Nd":
        character_class = _CharacterClass.DIGIT
        code = unicodedata.decimal(character)
    elif (category[0] in "LM" and not _NON_PHONETIC_PATTERN.match(name)) or character == "ー":
        romanized = _romanize_character(name)
        if "LATIN" in name:
            character_class = _CharacterClass.LATIN
            code = _encode_letter(romanized[0]) if romanized else 0
        else:
            character_class = _CharacterClass.CASED if category in ("Lu", "Ll") else _CharacterClass.UNCASED
        simplified = romanized.replace("ng", "n").replace("ch", "s").replace("ts", "s")
        consonants = [_PHONETIC_CLASSES[letter] for letter in simplified if letter in _PHONETIC_CLASSES] + consonants
    return _CharacterProperties(
        character_class=character_class,
        is_upper=category == "Lu",
        code=code,
        first_consonant=consonants[0],
        second_consonant=consonants[1],
        punctuation=_PUNCTUATION_CLASSES.get(character, 0),
        terminator=_TERMINATORS.get(character, 0),
        width=round(10 * _SCRIPT_WIDTHS.get(name.partition(" ")[0], 1.0)),
    )


def _romanize_character(unicode_name: str) -> str:
    """Derive Latin letters from `unicode_name`: the whole name of a syllable, or the start of a letter's name."""
    if not (match := _LETTER_NAME_PATTERN.search(unicode_name)):
        return ""
    letter_name = match[2].lower()
    if match[1] == "SYLLABLE" or len(letter_name) <= 2:
        return letter_name
    return letter_name[:2] if letter_name.startswith(("ch", "ts")) else letter_name[0]
