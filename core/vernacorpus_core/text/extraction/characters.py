"""Counts the characters of each block by class, in any script."""

import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# The values are column indexes in the model's input, so a change of order requires retraining.
LETTER = 0
WIDE = 1
UPPER = 2
DIGIT = 3
SPACE = 4
STOP = 5
COMMA = 6
COLON = 7
QUOTE = 8
BRACKET = 9
SEPARATOR = 10
ELLIPSIS = 11
COPYRIGHT = 12
CURRENCY = 13
OTHER = 14
CLASS_COUNT = 15
_CHARACTERS_BY_CLASS = {
    STOP: ".!?。！？｡।॥۔؟։።፧။។៕།᠃\u037e",
    COMMA: ",;，、；،؛၊፣",
    COLON: ":：៖",
    QUOTE: "\"'“”„‘’«»「」『』",
    SEPARATOR: "|/•·›>→｜",
    ELLIPSIS: "…",
    COPYRIGHT: "©ⓒ®",
}
_CLASS_BY_CATEGORY = {"Lu": UPPER, "Ll": LETTER, "Lo": LETTER, "Lm": LETTER, "Mn": LETTER, "Mc": LETTER, "Cf": LETTER}
_CLASS_BY_CATEGORY |= {"Nd": DIGIT, "Zs": SPACE, "Cc": SPACE, "Ps": BRACKET, "Pe": BRACKET, "Sc": CURRENCY}
# Kana, ideographs and Hangul syllables. Each carries the information of about WIDE_WEIGHT letters.
_WIDE_RANGES = ((0x3041, 0x3100), (0x3400, 0xA000), (0xAC00, 0xD7A4), (0xF900, 0xFB00))
WIDE_WEIGHT = 2.5


class CharacterStats(NamedTuple):
    """Arrays with one row per text."""

    lengths: NDArray[np.float64]
    # One column per character class.
    class_counts: NDArray[np.float64]
    first_classes: NDArray[np.uint8]
    last_classes: NDArray[np.uint8]


def count_character_classes(texts: list[str]) -> CharacterStats:
    """Count the classes of all `texts`, which must not be empty, with one `bincount` over (text, class) pairs."""
    lengths = np.fromiter(map(len, texts), np.intp, len(texts))
    code_points = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
    classes = _build_class_table().take(code_points, mode="clip")
    bins = np.arange(0, len(texts) * CLASS_COUNT, CLASS_COUNT).repeat(lengths)
    bins += classes
    class_counts = np.bincount(bins, minlength=len(texts) * CLASS_COUNT).reshape(-1, CLASS_COUNT)
    ends = lengths.cumsum()
    last_classes = classes[ends - 1]
    last_classes[(last_classes == STOP) & (classes[ends - 2] == STOP) & (lengths > 1)] = ELLIPSIS
    return CharacterStats(
        lengths=lengths.astype(float),
        class_counts=class_counts.astype(float),
        first_classes=classes[ends - lengths],
        last_classes=last_classes,
    )


@cache
def _build_class_table() -> NDArray[np.uint8]:
    """Return the class of each code point. The last entry stands for all code points from U+20000."""
    table = np.full(0x20001, LETTER, np.uint8)
    for start, end in ((0, 0x3041), (0xFE00, 0x10000)):
        categories = map(unicodedata.category, map(chr, range(start, end)))
        table[start:end] = [_CLASS_BY_CATEGORY.get(category, OTHER) for category in categories]
    for start, end in (*_WIDE_RANGES, (0x20000, 0x20001)):
        table[start:end] = WIDE
    table[0xE000:0xF900] = table[0x1F000:0x20000] = OTHER
    for character_class, characters in _CHARACTERS_BY_CLASS.items():
        table[[ord(character) for character in characters]] = character_class
    return table
