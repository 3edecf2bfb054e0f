"""Detects and repairs UTF-8 text that was decoded with a single-byte encoding."""

import re
from contextlib import suppress
from functools import cache

_CONTINUATION = "\x80-\xbfŒœŠšŸŽžƒˆ˜–—‘-„†-•…‰‹›€™"
# In windows-1252, a lead byte followed by the continuation bytes that it requires is evidence enough.
_WINDOWS_1252_BRANCHES = (
    f"(?<=[\xc2-\xdf])[{_CONTINUATION}]|(?<=[\xe0-\xf4])[{_CONTINUATION}\ufffd][{_CONTINUATION}\ufffd ]|(?<=Ã) "
)
# In these encodings, correct text has such sequences too, so only the forms of common characters count.
_ENCODINGS = ("cp1250", "cp1251", "cp1253", "cp1256", "cp1257", "iso8859-2", "mac-roman", "cp437")
_COMMON_PUNCTUATION = "‘’“”„–—…•€™、。，"
_COMMON_LATIN_LETTERS = "àáâãäåæçèéêíîñóôõöøúüýßąćčęěğıłńőřśşšżž"
# The lead bytes of Greek, Cyrillic, Hebrew and Arabic letters.
_ALPHABET_LEAD_BYTES = b"\xce\xcf\xd0\xd1\xd7\xd8\xd9"
# Characters that can follow a capital letter in correct text.
_WORD_FINAL_CHARACTERS = "\xa0\xad«»‘’“”…–—®™"
# Correct text does not have this many valid UTF-8 continuation bytes by chance.
_MIN_CONCLUSIVE_BYTES = 6


def _decode_bytes(data: bytes, encoding: str) -> str:
    """Decode as browsers do, with a C1 control character for each unassigned byte."""
    return "".join(bytes([byte]).decode(encoding, "ignore") or chr(byte) for byte in data)


def _is_distinctive(pair: str) -> bool:
    """Return whether the two characters of a misdecoded letter are unlikely in correct text."""
    if pair[0] in "ĂĹ" and pair[1] in "Ľľ™":
        return True
    return (
        pair[1] not in _WORD_FINAL_CHARACTERS and not pair.isalpha() and not (pair[0] in "√├─┼" and pair[1] in "π─│┤")
    )


def _compile_pattern() -> re.Pattern[str]:
    """The pattern starts with a character set and a lookahead, which reject nearly every position of correct text."""
    sequences = set()
    branches = []
    leads: set[str] = set()
    continuations: set[str] = set()
    for encoding in _ENCODINGS:
        sequences |= {_decode_bytes(character.encode(), encoding) for character in _COMMON_PUNCTUATION}
        pairs = (_decode_bytes(letter.encode(), encoding) for letter in _COMMON_LATIN_LETTERS)
        sequences |= {pair for pair in pairs if _is_distinctive(pair) and encoding not in ("cp1256", "cp437")}
        if encoding != "cp437":
            lead = _decode_bytes(_ALPHABET_LEAD_BYTES, encoding)
            continuation = _decode_bytes(bytes(range(0x80, 0xC0)), encoding).replace("\xa0", "")
            branches.append(f"(?<=[{lead}])[{continuation}](?:[{lead}][{continuation}]){{2}}")
            leads.update(lead)
            continuations.update(continuation)
    for lead in sorted({sequence[0] for sequence in sequences}):
        branches.append(f"(?<={lead})(?:{'|'.join(sorted(text[1:] for text in sequences if text[0] == lead))})")
        leads.add(lead)
    continuations.update(sequence[1] for sequence in sequences)
    return re.compile(
        f"[\xc2-\xf4{''.join(sorted(leads))}](?=[{_CONTINUATION}{''.join(sorted(continuations))}\ufffd]|(?<=Ã) )"
        f"(?:(?P<distinctive>{'|'.join(branches)})|{_WINDOWS_1252_BRANCHES})"
    )


MOJIBAKE = _compile_pattern()


def repair_line(line: str) -> str:
    # ftfy is slow, and a line with this many misdecoded sequences needs none of its heuristics.
    with suppress(UnicodeError):
        decoded_line = line.encode("cp1252").decode()
        if len(line) - len(decoded_line) >= _MIN_CONCLUSIVE_BYTES and not MOJIBAKE.search(decoded_line):
            return decoded_line
    import ftfy

    line = ftfy.fix_encoding(line)
    # ftfy leaves a short line alone unless it has several signs of damage, and does not know windows-1256.
    if any(match["distinctive"] for match in MOJIBAKE.finditer(line)):
        for encoding in _ENCODINGS:
            with suppress(KeyError, UnicodeDecodeError):
                return bytes(map(_get_bytes_by_character(encoding).__getitem__, line)).decode()
    return line


@cache
def _get_bytes_by_character(encoding: str) -> dict[str, int]:
    return {character: byte for byte, character in enumerate(_decode_bytes(bytes(range(256)), encoding))}
