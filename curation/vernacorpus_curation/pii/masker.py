"""Finds the windows of a text that may hold personal data, and runs the detector of each PII type on them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from operator import attrgetter
from typing import NamedTuple

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.locales import get_likeliest_region, parse_locale, read_locale
from vernacorpus_core.plan.sections.pii import PiiSettings
from vernacorpus_curation.pii.accounts import find_cards, find_ibans
from vernacorpus_curation.pii.addresses import find_emails, find_ip_addresses
from vernacorpus_curation.pii.labels import TextRange
from vernacorpus_curation.pii.national_ids import find_national_ids
from vernacorpus_curation.pii.phones import find_phone_numbers

# A detector takes normalised text and the document's region. Where two matches overlap, the earlier detector wins.
_DETECTORS: dict[str, Callable[[str, str | None], Iterable[TextRange]]] = {
    "email": find_emails,
    "iban": find_ibans,
    "national_id": find_national_ids,
    "card": find_cards,
    "ip": find_ip_addresses,
    "phone": find_phone_numbers,
}
# Every match of a detector contains a trigger. Each maps its first character to the pattern of the rest.
_TRIGGERS = {
    r"\d": r"(?:(?:[^\d\n]{0,3}\d){5,64}|\.\d{1,3}\.\d{1,3}\.\d)",
    r"@＠": "",
    r"%": "40",
    r"\[(": r"(?:at|AT|email.protected)[\])]",
    r":": r"[0-9a-fA-F]{0,4}:[0-9a-fA-F:]",
}
# The pattern starts with one character set, for which `re` has a fast scan.
_TRIGGER = re.compile(
    f"[{''.join(_TRIGGERS)}](?:{'|'.join(f'(?<=[{first}]){rest}' for first, rest in _TRIGGERS.items())})"
)
# The same test for Arrow, whose \d matches only ASCII digits. RE2 unrolls a counted repetition, so the upper count,
# which cannot change whether a text matches, would make its automaton too large to cache.
ARROW_TRIGGER_PATTERN = (
    "|".join(f"[{first}]{rest}" for first, rest in _TRIGGERS.items()).replace(r"\d", r"\p{Nd}").replace(",64}", "}")
)
# How many characters an address or a label can extend on either side of a trigger.
_WINDOW_MARGIN = 100
_INVISIBLE_CHARACTER = re.compile(r"[\u200b\u200e\u200f\u2060]")
# A label ends at a line break, unless its line is one word, or is short and ends in a colon or in "number".
_LABEL_LINE = re.compile(r"[^\d\s@＠\[(]{1,20}|[^\d\n@＠\[(]{1,30}(?:[:：]| [Nn]umber)")
_LABEL_LINE_END = re.compile(rf"^({_LABEL_LINE.pattern})\n(?=[\d(+])", re.MULTILINE)
# Digits, spaces, dashes and full-width forms outside ASCII.
_NON_ASCII_VARIANT = re.compile(
    r"[^\D0-9]|[\xa0\u2007-\u2015\u202a-\u202f\u2066-\u2069\u2212\u3000\uff01-\uff5e]|(?<=\d)ー"
)


class _Replacement(NamedTuple):
    start: int
    end: int
    token: str


def mask_text(text: str, locale: str | None, settings: PiiSettings, previous_line: str = "") -> str:
    """Replace the personal data that `settings` selects. A `locale` without a region uses its likeliest region.

    `previous_line` can hold the label of a number at the start of `text`.
    """
    replacements = [
        _Replacement(start=match.start(), end=match.end(), token=settings.get_token(name))
        for name, pattern in settings.patterns.items()
        for match in re.finditer(pattern, text)
        if match[0]
    ]
    for window_start, window_end in _find_windows(text):
        label_line = previous_line if window_start == 0 and _LABEL_LINE.fullmatch(previous_line) else ""
        for window, offsets in _iter_readings(text[window_start:window_end], window_start):
            replacements += _run_detectors(window, offsets, _get_region(locale), settings)
            # A line above a number can add a mask. It cannot prevent one, since a heading such as "Order" is no label.
            prefix = f"{label_line}\n" if label_line else ""
            joined_window, label_count = _LABEL_LINE_END.subn(r"\1 ", prefix + window)
            if label_count:
                joined_offsets = [0] * len(prefix) + list(offsets)
                replacements += _run_detectors(joined_window, joined_offsets, _get_region(locale), settings)
    return _apply_replacements(text, replacements)


def _run_detectors(
    window: str, offsets: Sequence[int], region: str | None, settings: PiiSettings
) -> Iterator[_Replacement]:
    """`offsets` maps each character of `window` to the text."""
    window = _normalise_to_ascii(window)
    for pii_type, detector in _DETECTORS.items():
        if pii_type in settings.types and (ranges := list(detector(window, region))):
            token = settings.get_token(pii_type)
            yield from (
                _Replacement(start=offsets[start], end=offsets[end - 1] + 1, token=token) for start, end in ranges
            )
            window = _blank_ranges(window, ranges)


def mask_pii(text: str, locale: str) -> str:
    """Return `text` with personal data replaced by tokens such as <EMAIL>."""
    try:
        tag = str(parse_locale(locale))
    except ValueError as error:
        raise UserError(str(error)) from None
    return mask_text(text, tag, PiiSettings())


def _find_windows(text: str) -> Iterator[TextRange]:
    """Yield the range around each trigger. Overlapping ranges are merged, so no character is examined twice."""
    start = 0
    end = 0
    for match in _TRIGGER.finditer(text):
        if match.start() - _WINDOW_MARGIN > end:
            if end:
                yield start, end
            start = match.start() - _WINDOW_MARGIN
        end = match.end() + _WINDOW_MARGIN
    if end:
        yield start, end


def _iter_readings(window: str, start: int) -> Iterator[tuple[str, Sequence[int]]]:
    """Yield `window`, which begins at offset `start`, with each character's offset.

    An invisible character can separate two numbers or be inside one, so the window is also read without them.
    """
    yield window, range(start, start + len(window))
    if not window.isascii() and _INVISIBLE_CHARACTER.search(window):
        offsets = [start + index for index, character in enumerate(window) if not _INVISIBLE_CHARACTER.match(character)]
        yield _INVISIBLE_CHARACTER.sub("", window), offsets


def _normalise_to_ascii(text: str) -> str:
    """Convert digits, dashes, spaces and full-width forms to ASCII. Every character keeps its offset."""
    if text.isascii():
        return text
    return _NON_ASCII_VARIANT.sub(lambda match: _get_ascii_equivalent(match[0]), text)


@cache
def _get_ascii_equivalent(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    if character in "−ー" or unicodedata.category(character) == "Pd":
        return "-"
    return unicodedata.normalize("NFKC", character) if character > "\uff00" else " "


def _blank_ranges(text: str, ranges: list[TextRange]) -> str:
    """Overwrite `ranges` with NUL characters, so that no later detector matches there."""
    characters = list(text)
    for start, end in ranges:
        characters[start:end] = "\0" * (end - start)
    return "".join(characters)


def _apply_replacements(text: str, replacements: list[_Replacement]) -> str:
    """Overlapping replacements are merged, and get the token of the first."""
    pieces = []
    offset = 0
    for replacement in sorted(replacements, key=attrgetter("start")):
        if replacement.start >= offset:
            pieces += [text[offset : replacement.start], replacement.token]
        offset = max(offset, replacement.end)
    return "".join([*pieces, text[offset:]])


@cache
def _get_region(tag: str | None) -> str | None:
    locale = read_locale(tag)
    if not locale:
        return None
    return locale.region if locale.region and locale.region.isalpha() else get_likeliest_region(locale.language)
