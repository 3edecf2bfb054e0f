"""Detects payment card numbers and IBANs."""

import re
from collections.abc import Iterator
from functools import cache
from string import ascii_uppercase, digits

from vernacorpus_curation.pii.labels import TextRange

# An issuer's prefix, then the digit groups that cards are printed in.
_CARD = re.compile(
    r"(?<![\dA-Za-z/=_])(?<!\d[.,-])(?=[3-6]|2[2-7]|9792)"
    r"(?:\d{4}([ -])\d{4}\1\d{4}\1\d{4}(?:\1\d{3}(?!\d))?|3\d{3}([ -])\d{6}\2\d{4,5}|\d{16}(?:\d{3})?|3\d{13,14})(?!\d)"
)
# A lookahead, so that candidates may overlap. The domestic form omits the country code. It needs a group of three
# digits at its start or after its check digits, which rules out rows of small numbers.
_IBAN = re.compile(
    r"(?<!\d)(?:(?<![A-Za-z])|(?=[A-Z]{2}\d\d))"
    r"(?=((?:[A-Za-z]{2} ?|(?=\d\d(?:\d|[ -][\dA-Za-z]{3})))\d\d(?:[ -]?[\dA-Za-z]){11,30}))"
)
_IBAN_GROUP = re.compile(r"\d+|[A-Za-z]+")
# ISO 13616 replaces A to Z with 10 to 35 before it computes the checksum.
_LETTER_VALUES = {ord(letter): str(value) for value, letter in enumerate(ascii_uppercase, 10)}
_MIN_CARD_DIGITS = 14
_MIN_IBAN_DIGITS = 10
_MIN_DOMESTIC_IBAN_DIGITS = 20


def find_cards(text: str, region: str | None) -> Iterator[TextRange]:
    # Counting digits is much faster than the search.
    if _count_digits(text) < _MIN_CARD_DIGITS:
        return
    for match in _CARD.finditer(text):
        from stdnum import luhn

        # Three digits after four groups are either part of the number or its security code.
        for number in dict.fromkeys([match[0], match[0][:19] if match[1] else match[0]]):
            if luhn.is_valid(_strip_separators(number)):
                yield match.start(), match.start() + len(number)
                break


def find_ibans(text: str, region: str | None) -> Iterator[TextRange]:
    if _count_digits(text) < _MIN_IBAN_DIGITS:
        return
    for match in _IBAN.finditer(text):
        candidate = match[1]
        is_domestic = candidate[0].isdigit()
        country_prefix = (region or "") if is_domestic else ""
        characters = country_prefix + _strip_separators(candidate).upper()
        iban_length = _get_iban_length(characters[:2])
        if not iban_length or len(characters) < iban_length or not _is_valid_iban(characters[:iban_length]):
            continue
        if _count_digits(candidate) < (_MIN_DOMESTIC_IBAN_DIGITS if is_domestic else _MIN_IBAN_DIGITS):
            continue
        # The IBAN must end where a run of digits or of letters ends.
        length = len(country_prefix)
        for group in _IBAN_GROUP.finditer(candidate):
            length += len(group[0])
            if length == iban_length:
                yield match.start(), match.start() + group.end()


def _count_digits(text: str) -> int:
    return sum(map(text.count, digits))


def _strip_separators(number: str) -> str:
    return number.replace(" ", "").replace("-", "")


@cache
def _get_iban_length(country_code: str) -> int | None:
    from stdnum import numdb

    # The registry gives the fields after the check digits in the form `8!n16!n`.
    structure = numdb.get("iban").info(country_code)[0][1].get("bban")
    return 4 + sum(map(int, re.findall(r"\d+", structure))) if structure else None


def _is_valid_iban(account: str) -> bool:
    # The checksum rules out 96 of 97 candidates at a fraction of the cost of the library's full validation.
    if int((account[4:] + account[:4]).translate(_LETTER_VALUES)) % 97 != 1:
        return False
    from stdnum import iban

    return bool(iban.is_valid(account, check_country=False))
