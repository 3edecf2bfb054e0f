"""Detects a text layer that does not say what the page shows."""

import re
from typing import NamedTuple

import regex

from vernacorpus_core.text.unicode import is_damaged

# Glyphs without a Unicode value, and glyphs that a font maps to private-use characters.
_UNMAPPED_CHARACTER = re.compile("[\ufffd\ue000-\uf8ff]")
# Formulas and ornaments have unmapped glyphs too, so only those inside words have a low limit.
_UNMAPPED_IN_WORD = regex.compile(
    r"[\ufffd\ue000-\uf8ff](?:(?<=[\p{L}\p{M}]{2}.)(?=[\p{L}\p{M}])|(?<=[\u0590-\u17ff].))"
)
_MAX_UNMAPPED_RATIO = 0.05
_MIN_ERROR_COUNT = 3
# One wrong character in 400 is about one wrong word in 60.
_MAX_ERROR_RATIO = 0.0025


class _SpellingRule(NamedTuple):
    """A sequence that correct text does not have, and the characters that its count is compared with."""

    description: str
    characters: re.Pattern[str]
    violation: regex.Pattern[str]


_DEPENDENT_VOWEL = r"\p{InSC=Vowel_Dependent}"
_RULES = (
    _SpellingRule(
        description="vowel signs and other marks are detached from their letters",
        characters=re.compile("[\u0900-\u109f\u1780-\u17ff]"),
        violation=regex.compile(
            # A mark that follows no letter of these scripts, or the same mark twice.
            r"(?V1)(?<![[\u0900-\u109f\u1780-\u17ff]&&[\p{L}\p{M}]]|[\u200c\u200d])[\p{M}&&[\u0900-\u109f\u1780-\u17ff]]"
            r"|([\p{M}&&[\u0900-\u109f\u1780-\u17ff]])\1"
            # In Indic scripts, a vowel sign or a virama after a vowel sign or a virama.
            rf"|(?<=[[{_DEPENDENT_VOWEL}\p{{InSC=Virama}}]&&[\u0900-\u0d7f]])[{_DEPENDENT_VOWEL}\p{{InSC=Virama}}]"
            # In Khmer, a subscript sign without its consonant, or two vowels.
            r"|\u17d2(?![\u1780-\u17b3])|[\u17b6-\u17c5]{2}"
            # In Thai and Lao, a mark on a vowel letter, two upper vowels, or a trailing vowel that starts a word.
            r"|[\u0e30\u0e32\u0e40-\u0e44\u0eb0\u0eb2\u0ec0-\u0ec4]\p{Mn}|[\u0e31\u0e34-\u0e39]{2}"
            r"|(?<![\u0e01-\u0eff])[\u0e30\u0e32\u0e33\u0eb0\u0eb2\u0eb3]"
        ),
    ),
    _SpellingRule(
        description="Arabic letters are in the wrong order",
        characters=re.compile("[\u0620-\u064a]"),
        # A final letter that starts a word, and a reversed lam-alef ligature after the article.
        violation=regex.compile(r"(?<![\p{L}\p{M}])(?:ة|ى\p{L}|[وبف]?ا[اأإآ]ل)"),
    ),
    _SpellingRule(
        description="Hebrew letters are in the wrong order",
        characters=re.compile("[\u05d0-\u05ea]"),
        violation=regex.compile("[ךםןףץ][\u05d0-\u05ea]"),
    ),
)


def describe_damage(text: str) -> str | None:
    """Return what is wrong with `text`, the whole text of a PDF in NFC, or None if it seems intact."""
    unmapped_count = len(_UNMAPPED_CHARACTER.findall(text))
    if unmapped_count > _MAX_UNMAPPED_RATIO * len(text) or (
        unmapped_count and _exceeds_limit(len(_UNMAPPED_IN_WORD.findall(text)), len(text))
    ):
        return f"{unmapped_count:,} of its {len(text):,} characters have no Unicode value"
    for rule in _RULES:
        character_count = len(rule.characters.findall(text))
        # A few quoted words in another script do not decide about the document.
        if 20 * character_count > len(text) and _exceeds_limit(len(rule.violation.findall(text)), character_count):
            return rule.description
    return "its encoding is broken" if is_damaged(text.replace("\ufffd", "")) else None


def _exceeds_limit(error_count: int, character_count: int) -> bool:
    return error_count >= max(_MIN_ERROR_COUNT, _MAX_ERROR_RATIO * character_count)
