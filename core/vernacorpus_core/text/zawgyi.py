"""Detects Burmese in the Zawgyi font encoding, and converts it to Unicode.

Zawgyi uses the code points of Unicode's Myanmar block with other meanings. It has a code point for each glyph variant,
and stores a syllable in visual order, so conversion maps each code point and then sorts each syllable.
"""

import re

_KINZI = "\u1004\u103a\u1039"
_VIRAMA = "\u1039"
# The Zawgyi code points of each subjoined consonant.
_SUBJOINED = {
    "က": "\u1060",
    "ခ": "\u1061",
    "ဂ": "\u1062",
    "ဃ": "\u1063",
    "စ": "\u1065",
    "ဆ": "\u1066\u1067",
    "ဇ": "\u1068",
    "ဈ": "\u1069",
    "ဋ": "\u106c",
    "ဌ": "\u106d",
    "ဏ": "\u1070",
    "တ": "\u1071\u1072",
    "ထ": "\u1073\u1074",
    "ဒ": "\u1075",
    "ဓ": "\u1076",
    "န": "\u1077",
    "ပ": "\u1078",
    "ဖ": "\u1079",
    "ဗ": "\u107a",
    "ဘ": "\u107b\u1093",
    "မ": "\u107c",
    "လ": "\u1085",
    "တွ": "\u1096",
}
# The Zawgyi code points of each Unicode sequence. U+1064 stands for the kinzi until its syllable is sorted.
_GLYPHS = {
    **{_VIRAMA + consonant: glyphs for consonant, glyphs in _SUBJOINED.items()},
    "\u103a": "\u1039",
    "\u103b": "\u103a\u107d",
    "\u103c": "\u103b\u107e\u107f\u1080\u1081\u1082\u1083\u1084",
    "\u103d": "\u103c",
    "\u103e": "\u103d\u1087",
    "\u102f": "\u1033",
    "\u1030": "\u1034",
    "\u1037": "\u1094\u1095",
    "\u103e\u102f": "\u1088",
    "\u103e\u1030": "\u1089",
    "\u103d\u103e": "\u108a",
    "\u102b\u103a": "\u105a",
    "\u1064\u102d": "\u108b",
    "\u1064\u102e": "\u108c",
    "\u1064\u1036": "\u108d",
    "\u102d\u1036": "\u108e",
    "န": "\u108f",
    "ရ": "\u1090",
    "ဉ": "\u106a",
    "ည": "\u106b",
    "ဿ": "\u1086",
    "ဍ္ဍ": "\u106e",
    "ဍ္ဎ": "\u106f",
    "ဏ္ဍ": "\u1091",
    "ဋ္ဌ": "\u1092",
    "ဋ္ဋ": "\u1097",
}
_GLYPH_TABLE = {ord(glyph): sequence for sequence, glyphs in _GLYPHS.items() for glyph in glyphs}
# The storage order of the marks of a syllable.
_MARK_ORDER = "\u103b\u103c\u103d\u103e\u1031\u102d\u102e\u1032\u102f\u1030\u102b\u102c\u1036\u1037\u103a\u1038"
_SYLLABLE = re.compile(
    "(?P<prefix>[\u1031\u103c]{0,4})(?P<base>[\u1000-\u102a\u103f\u1040\u1047])"
    "(?P<marks>(?:\u1039[\u1000-\u1021]|[\u102b-\u1030\u1032\u1036-\u1038\u103a\u103b\u103d\u103e\u1064]){0,12})"
)
_SUBJOINED_CONSONANT = re.compile("\u1039.")
# Typists substitute characters that look the same, such as the digit zero for the letter wa.
_LOOKALIKES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        ("(?<![၀-၉.,])၀(?![၀-၉])(?=[\u1000-\u103f])|၀(?=[\u102b-\u103e])", "ဝ"),
        ("(?<=[\u1000-\u103f])၀(?![၀-၉.,])", "ဝ"),
        ("၇(?=[\u102b-\u103e])", "ရ"),
        ("(?<![၀-၉])၄(?=င်း)", "၎"),
        ("၎(?!င်း)", "၎င်း"),
        ("ဥ(?=\u1037?[\u102c\u1039\u103a])", "ဉ"),
        ("စ\u103b", "ဈ"),
    )
]
# Sequences that are invalid in Unicode, in Burmese and in the other languages of the script.
_ZAWGYI_EVIDENCE = re.compile(
    # A vowel sign E or a medial RA before its consonant, and an asat at the end of a syllable.
    "(?<![\u1000-\u102a\u103a-\u103f\u104e-\u1082\u108e\ua9e0-\ua9ff\uaa60-\uaa7f\u200c\u200d\ufe00])"
    "[\u1031\u103b][\u1000-\u1021\u103b\u107e-\u1084\u108f\u1090]|\u1039(?![\u1000-\u102a\u103f\u1050-\u105d])"
    # A medial YA before a vowel sign, and a wide medial RA before a Burmese consonant.
    "|[ကခဂပဖဗမလ]\u103a[\u102c-\u102e\u1032-\u1034\u1036]|(?<![\u1000-\u1021\u1075-\u1081])\u107e[ကဃဆတထဘယလသဟအ]"
)
# The medial HA, which Zawgyi lacks, and an asat or a medial YA in a position where Zawgyi's meaning is impossible.
_UNICODE_EVIDENCE = re.compile(
    "\u103e|[ငစညဉတနယဒ\u102c\u1037\u1062\u1075\u107c]\u103a|[\u1000-\u1021][\u103b\u103c]?\u1031[\u102b\u102c\u1038]"
)


def has_myanmar_marks(text: str) -> bool:
    """Nearly all Burmese text has one of these five marks, and `in` is much faster than a pattern."""
    return "\u1031" in text or "\u1039" in text or "\u103a" in text or "\u103b" in text or "\u102c" in text


def count_zawgyi_evidence(text: str) -> int:
    """Return a positive number if `text` is in Zawgyi, a negative one if it is in Unicode, and 0 if either fits."""
    if not has_myanmar_marks(text):
        return 0
    return len(_ZAWGYI_EVIDENCE.findall(text)) - len(_UNICODE_EVIDENCE.findall(text))


def convert_zawgyi(text: str, *, is_zawgyi_page: bool = False) -> str:
    """Convert the lines of `text` that are in Zawgyi. A line that fits either encoding follows the whole text."""
    evidence = count_zawgyi_evidence(text)
    if not (evidence or is_zawgyi_page):
        return text
    min_evidence = 0 if evidence > 0 or is_zawgyi_page else 2
    lines = text.split("\n")
    return "\n".join(_convert_line(line) if count_zawgyi_evidence(line) >= min_evidence else line for line in lines)


def _convert_line(line: str) -> str:
    line = _SYLLABLE.sub(_sort_syllable, line.translate(_GLYPH_TABLE))
    for pattern, replacement in _LOOKALIKES:
        line = pattern.sub(replacement, line)
    return line


def _sort_syllable(match: re.Match[str]) -> str:
    """A mark that was typed twice, which Zawgyi fonts draw as one, is kept once."""
    marks = match["prefix"] + match["marks"]
    kinzi = _KINZI if "\u1064" in marks else ""
    subjoined = "".join(_SUBJOINED_CONSONANT.findall(marks))
    sorted_marks = "".join(mark for mark in _MARK_ORDER if mark in marks)
    # In a contraction or a loanword, the asat belongs to the consonant and precedes the other marks.
    if "\u103a" in marks and sorted_marks[0] in "\u103b\u102f" and "\u1031" not in marks:
        sorted_marks = "\u103a" + sorted_marks.replace("\u103a", "")
    return kinzi + match["base"] + subjoined + sorted_marks
