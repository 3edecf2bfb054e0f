"""Repairs mojibake and legacy encodings of a script, removes control characters and normalises text to NFC."""

import re
import unicodedata

from vernacorpus_core.text.mojibake import MOJIBAKE, repair_line
from vernacorpus_core.text.zawgyi import convert_zawgyi

# ftfy is slow, so it only sees the start of a longer text. `is_damaged` detects the mojibake that remains.
_MAX_REPAIRED_CHARACTERS = 1_000_000
# ZWJ and ZWNJ affect spelling, and U+200B separates Khmer words, so these three are not removed.
_CONTROL_CHARACTER = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\ud800-\udfff\ufdd0-\ufdef\ufeff\ufffe\uffff]+"
)
_WHITESPACE_CONTROL = re.compile("[\x0b\x0c\x85]")
# A C1 control usually means windows-1252 decoded as Latin-1. U+0085 is also a line ending.
_C1_CONTROL = re.compile("[\x80-\x84\x86-\x9f]")
# Normalisation can take quadratic time on a run of combining marks. 30 is the limit of stream-safe text in UAX #15.
_LONG_MARK_SEQUENCE = r"(\p{M}{30})\p{M}+"
# Glyph variants of Hebrew and Arabic letters. The ligatures of whole words, from U+FDF0, are symbols and stay.
_PRESENTATION_FORM = re.compile("[\ufb20-\ufb28\ufb4f-\ufd3d\ufd50-\ufdc7\ufe70-\ufefc]")

# U+FFFD, and its UTF-8 bytes decoded as GBK and as Latin-1.
_REPLACEMENT_SEQUENCES = ("\ufffd", "锟斤拷", "ï¿½")
# A word that a lossy encoder replaced. The lookbehind restricts matching to the start of a run, for linear time.
_QUESTION_MARK_WORD = re.compile(r"\?(?<!\?\?)\?\?++(?= \?\?)")
# A non-Latin code page decoded as Latin-1. No Latin-script language has words made only of accented letters.
_MISDECODED_WORD = re.compile("[\xa1-\xff][\xa1-\xff]{3,}")
_MIN_DAMAGED_CHARACTERS = 3
_MAX_DAMAGED_RATIO = 0.005
_MAX_MISDECODED_RATIO = 0.2


def clean_text(text: str, *, is_zawgyi_page: bool = False) -> str:
    """Return `text` in NFC, without mojibake, control characters, Zawgyi or presentation forms.

    With `is_zawgyi_page`, Burmese that is valid in both encodings is taken for Zawgyi.
    """
    has_controls = not text.isprintable() and _CONTROL_CHARACTER.search(text)
    if not text.isascii() and (MOJIBAKE.search(text) or (has_controls and _C1_CONTROL.search(text))):
        text = _remove_controls(_repair_mojibake(text))
    elif has_controls:
        text = _remove_controls(text)
    if text.isascii():
        return text
    text = convert_zawgyi(text, is_zawgyi_page=is_zawgyi_page)
    if unicodedata.is_normalized("NFKC", text):
        return text
    text = _PRESENTATION_FORM.sub(_get_base_letters, text)
    if unicodedata.is_normalized("NFC", text):
        return text
    import regex

    return unicodedata.normalize("NFC", regex.sub(_LONG_MARK_SEQUENCE, r"\1", text))


def is_damaged(text: str) -> bool:
    """Return whether wrong decoding has corrupted too much of the cleaned `text`. One U+FFFD in an article has not."""
    if text.isascii() and "???" not in text:
        return False
    lost_count = sum(len(sequence) * text.count(sequence) for sequence in _REPLACEMENT_SEQUENCES if sequence[0] in text)
    lost_count += sum(map(len, _QUESTION_MARK_WORD.findall(text)))
    if lost_count >= max(min(_MIN_DAMAGED_CHARACTERS, len(text)), _MAX_DAMAGED_RATIO * len(text)):
        return True
    # The patterns below match only outside ASCII, so this count rules out most texts without a search.
    non_ascii_count = len(text) - len(text.encode("ascii", "ignore"))
    min_mojibake_count = max(_MIN_DAMAGED_CHARACTERS, 2 * _MAX_DAMAGED_RATIO * len(text))
    if non_ascii_count >= min_mojibake_count and len(MOJIBAKE.findall(text)) >= min_mojibake_count:
        return True
    max_misdecoded_count = max(4 * _MIN_DAMAGED_CHARACTERS, _MAX_MISDECODED_RATIO * len(text))
    if non_ascii_count <= max_misdecoded_count:
        return False
    # A run of one repeated symbol is a separator line.
    return sum(len(word) for word in _MISDECODED_WORD.findall(text) if word.strip(word[0])) > max_misdecoded_count


def _get_base_letters(match: re.Match[str]) -> str:
    # The isolated form of a vowel mark decomposes to a space and the mark.
    return unicodedata.normalize("NFKC", match[0]).lstrip(" ")


def _repair_mojibake(text: str) -> str:
    # Lines are repaired separately, because a correctly decoded page can quote a corrupted passage.
    lines = text[:_MAX_REPAIRED_CHARACTERS].split("\n")
    repaired_lines = (line if line.isascii() else repair_line(line) for line in lines)
    return "\n".join(repaired_lines) + text[_MAX_REPAIRED_CHARACTERS:]


def _remove_controls(text: str) -> str:
    return _CONTROL_CHARACTER.sub("", _WHITESPACE_CONTROL.sub(" ", text))
