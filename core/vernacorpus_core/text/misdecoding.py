"""Detects Latin-script text that was decoded with the wrong single-byte encoding, from the letters of its language."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from itertools import product
from typing import NamedTuple

# The encodings that servers declare by mistake. Browsers decode ISO-8859-1 as windows-1252.
_DECLARED_ENCODINGS = ("cp1252", "cp1250", "iso8859-2", "cp1251", "cp1257")
_MIN_GARBLED_WORDS = 3
# The fraction of a text's words that must be garbled. Quotations from another language stay below it.
_MIN_GARBLED_RATIO = 0.005
_SAMPLE_LENGTH = 5000
_CYRILLIC_LETTER = re.compile("[\u0430-\u045f]")
# The letters that have no Cyrillic homoglyph.
_LATIN_ONLY_LETTER = re.compile("[bdfghlmnqrtuvwz]")


class _Substitution(NamedTuple):
    """What one pair of a true and a declared encoding does to an alphabet."""

    lost_letters: frozenset[str]
    # What they become, except for letters of the same alphabet and for punctuation that is common inside words.
    foreign_characters: frozenset[str]


def is_misdecoded(text: str, language: str) -> bool:
    """Return whether `text` in `language` has words such as the Polish "cz³onków".

    A text is garbled if it lacks the letters that a wrong encoding replaces, and has their replacements in its words.
    """
    substitutions, foreign_pattern = _load_substitutions(language)
    sample = text[:_SAMPLE_LENGTH]
    if not foreign_pattern or not foreign_pattern.search(sample):
        return False
    # Serbian is also written in Cyrillic, where Latin homoglyphs inside words are common and are not a wrong decoding.
    if len(_CYRILLIC_LETTER.findall(sample)) > len(_LATIN_ONLY_LETTER.findall(sample)):
        return False
    words = sample.split()
    # A foreign name keeps its own letters, and starts with a capital.
    candidates = {word for word in words if not word[0].isupper() and foreign_pattern.search(word)}
    for substitution in substitutions:
        garbled_words = [word for word in candidates if not substitution.foreign_characters.isdisjoint(word)]
        if len(garbled_words) >= max(_MIN_GARBLED_WORDS, _MIN_GARBLED_RATIO * len(words)):
            intact_count = sum(map(sample.count, substitution.lost_letters))
            if 2 * intact_count < len(garbled_words):
                return True
    return False


@cache
def _load_substitutions(language: str) -> tuple[list[_Substitution], re.Pattern[str] | None]:
    """Also return the pattern of a foreign character next to an ASCII letter, or None for an unlisted language."""
    substitutions = [
        _compute_substitution(group["letters"][language], *encodings)
        for group in tomllib.loads(files(__package__).joinpath("alphabets.toml").read_text("utf-8"))["alphabets"]
        if language in group["letters"]
        for encodings in product(group["encodings"], _DECLARED_ENCODINGS)
    ]
    characters = "".join(sorted({character for item in substitutions for character in item.foreign_characters}))
    return substitutions, re.compile(f"[{characters}](?:(?=[a-z])|(?<=[a-z]{{2}}.))") if characters else None


def _compute_substitution(alphabet: str, true_encoding: str, declared_encoding: str) -> _Substitution:
    replacements = {
        letter: letter.encode(true_encoding, "ignore").decode(declared_encoding, "ignore") for letter in alphabet
    }
    return _Substitution(
        lost_letters=frozenset(replacements).difference(replacements.values()),
        foreign_characters=frozenset("".join(replacements.values())).difference(alphabet, "‘’‚“”„–—…«»•\xa0\xad"),
    )
