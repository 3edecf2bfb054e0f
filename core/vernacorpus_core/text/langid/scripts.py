"""Detects the script of a text."""

import re
from functools import cache
from typing import Any

NO_SCRIPT = "Zyyy"
SCRIPT_CODES = (
    "Latn Cyrl Grek Arab Hebr Deva Beng Guru Gujr Orya Taml Telu Knda Mlym Sinh Thai Laoo Khmr Mymr Tibt Ethi Geor "
    "Armn Hang Hani Hira Kana Thaa Tfng Mong Cans Cher Syrc Nkoo Olck Mtei Adlm Vaii Yiii Bali Java Sund Bugi Limb "
    "Lisu Cakm Copt Goth Lana Tavt Talu Tale Kali Rohg Osge Sylo Wara Lepc Newa Bopo"
).split()
# One character of these scripts carries the information of several letters.
_CHARACTER_WEIGHTS = {"Hani": 3, "Hang": 3, "Hira": 2, "Kana": 2}
_SAMPLE_LENGTH = 64
_HAN_SAMPLE_LENGTH = 2000
_LATIN_HOMOGLYPHS = "aeojcpxyAEOJCPXKMTHB"
_TO_CYRILLIC = str.maketrans(_LATIN_HOMOGLYPHS, "аеојсрхуАЕОЈСРХКМТНВ")
_HOMOGLYPH_AFTER_CYRILLIC = re.compile(f"[Ѐ-ӿ][{_LATIN_HOMOGLYPHS}]")
_CYRILLIC_OR_HOMOGLYPH_WORD = re.compile(rf"\b[Ѐ-ӿ{_LATIN_HOMOGLYPHS}]+\b")


@cache
def _compile_letter_pattern() -> Any:
    import regex

    return regex.compile(r"(?=[\p{L}\p{M}])(?:" + "|".join(rf"(\p{{Script={code}}})" for code in SCRIPT_CODES) + ")")


class _ScriptTable(dict[int, str | None]):
    """A lazily filled table for `str.translate`. It maps a letter to its script's index, repeated by its weight."""

    def __missing__(self, code_point: int) -> str | None:
        if code_point < 128:
            script_id = "\0" if chr(code_point).isalpha() else None
        elif match := _compile_letter_pattern().match(chr(code_point)):
            script_id = chr(match.lastindex - 1) * _CHARACTER_WEIGHTS.get(SCRIPT_CODES[match.lastindex - 1], 1)
        else:
            script_id = None
        self[code_point] = script_id
        return script_id


_SCRIPT_TABLE = _ScriptTable()


def count_scripts(text: str) -> dict[str, int]:
    """Return weighted letter counts by script, from an evenly spaced sample. Han with kana counts as Jpan."""
    script_ids = text[:: len(text) // _SAMPLE_LENGTH + 1].translate(_SCRIPT_TABLE) or text[
        : _SAMPLE_LENGTH * 16
    ].translate(_SCRIPT_TABLE)
    counts = {SCRIPT_CODES[ord(script_id)]: script_ids.count(script_id) for script_id in sorted(set(script_ids))}
    if kana_count := counts.pop("Hira", 0) + counts.pop("Kana", 0):
        counts["Jpan"] = kana_count + counts.pop("Hani", 0)
    return counts


def detect_script(text: str) -> str:
    """Return the ISO 15924 code of the most frequent script, or Zyyy if `text` has no letters."""
    counts = count_scripts(text)
    return max(counts, key=counts.__getitem__, default=NO_SCRIPT)


def get_script_family(script: str) -> str:
    """Map Hans and Hant to Hani, because only a whole document can distinguish them."""
    return "Hani" if script in ("Hans", "Hant") else script


def detect_han_variant(text: str, default: str) -> str:
    """Return Hans if GB2312 encodes more of `text`, and Hant if Big5 does. In a tie, `default` decides."""
    han_text = "".join(character for character in text[:_HAN_SAMPLE_LENGTH] if "\u4e00" <= character <= "\u9fff")
    byte_difference = len(han_text.encode("gb2312", "ignore")) - len(han_text.encode("big5", "ignore"))
    return "Hans" if byte_difference > 0 else "Hant" if byte_difference < 0 or default == "Hant" else "Hans"


def fix_homoglyphs(text: str) -> str:
    """Replace the Latin homoglyphs that converters and typists leave in Cyrillic words."""
    if ("и" not in text and "н" not in text) or not _HOMOGLYPH_AFTER_CYRILLIC.search(text):
        return text
    return _CYRILLIC_OR_HOMOGLYPH_WORD.sub(lambda word: word[0].translate(_TO_CYRILLIC), text)


def sample_text(text: str, length: int) -> str:
    """Return `text`, or ten evenly spaced excerpts of about `length` characters in total if it is longer."""
    if len(text) <= length:
        return text
    return " ".join(text[start : start + length // 10] for start in range(0, len(text), len(text) // 10))
