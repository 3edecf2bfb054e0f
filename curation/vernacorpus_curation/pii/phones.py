"""Detects phone numbers in international format, and in the national format of the document's region."""

import re
from collections.abc import Iterator
from functools import lru_cache

from vernacorpus_curation.pii.labels import TextRange, has_label, is_amount

_DIGIT_RUN = re.compile(r"(?<![\d_=#])(?<!\d[.,:])(?:\(?\+ ?|\()?\d(?:(?:\) ?-?| ?\(| ?[-/] ?|[ .])?\d){6,}+")
_DIGIT_GROUP = re.compile(r"(?:\(?\+ ?|\()?\d+")
_YEAR = r"(?:1[5-9]|20)\d\d"
_DAY = r"(?:[0-2]?\d|3[01])"
_DATE = re.compile(
    rf"\(?(?:{_YEAR}([-./]){_DAY}\1{_DAY}|{_DAY}([-./]){_DAY}\2(?:{_YEAR}|\d\d(?![-./]))|{_YEAR} ?[-/ ] ?{_YEAR}"
    r"|(?:19|20)\d\d[01]\d[0-3]\d|\d\d?\.[0-5]\d ?- ?\d\d?\.[0-5]\d)(?!\d)"
)
# Decimals, ranges of amounts, round amounts, rows of small numbers, and file numbers such as 0711/2021.
_QUANTITY = re.compile(
    r"\(?(?:\d+\.\d+|[1-9]\d*00 ?- ?\d+00|[1-9][\d .]*(?:-[\d .]*)?000|(?:\d+[ .-]+)*\d[ .-]+\d[ .-].*"
    r"|\d{1,5}/(?:19|20)\d\d)"
)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:[ .]\d{3})+")
# Notation that no amount uses: a leading zero, a bracketed area code, two dashes, or a plus sign and uneven groups.
_PHONE_NOTATION = re.compile(r"\(?0\d|.*?(?:\)|-\d+-)|\(?\+.*?\d (?:\d\d|\d{4,})(?!\d)")
_MIN_DIGITS = 7
_MAX_DIGITS = 15
_MAX_GROUPS = 8


def find_phone_numbers(text: str, region: str | None) -> Iterator[TextRange]:
    for digit_run in _DIGIT_RUN.finditer(text):
        start, end = digit_run.span()
        if _is_part_of_identifier(text, start, end):
            continue
        # After phone notation, a word may only resemble a unit, as 원장 (director) resembles 원 (won).
        is_price = is_amount(text, start, end) and not _has_phone_notation(digit_run[0])
        if (is_price and not has_label("phone", text, start)) or has_label("catalogue", text, start):
            continue
        for number_start, number_end in _split_digit_run(text, start, end, region):
            # In a classified ad, the price may directly follow the number.
            if not is_price or number_end < end:
                yield number_start, number_end


def _has_phone_notation(digit_run: str) -> bool:
    return bool(_PHONE_NOTATION.match(digit_run)) and not _DATE.match(digit_run)


def _is_part_of_identifier(text: str, start: int, end: int) -> bool:
    """Whether `text[start:end]` belongs to a URL, a file name or a product code."""
    prefix = text[max(0, start - 100) : start].rpartition(" ")[2]
    suffix = text[end : end + 5]
    is_attached = "://" in prefix or re.search(r"[A-Za-z][-/]?\Z", prefix) or re.match(r"[A-Z_]|\.html?", suffix)
    return bool(is_attached) and text[start] != "+" and not has_label("phone", text, start)


def _split_digit_run(text: str, start: int, end: int, region: str | None) -> Iterator[TextRange]:
    """Yield the phone numbers in `text[start:end]`, which may also begin with a date or end with an hour."""
    if date := _DATE.match(text, start, end):
        start = date.end()
    if text[end : end + 1] == ":" and text[end + 1 : end + 2].isdigit():
        end -= 2
    groups = [group.span() for group in _DIGIT_GROUP.finditer(text, start, end)]
    is_labelled = has_label("phone", text, start)
    # Some slice of a long row of numbers is always a valid phone number, so a run is split only on evidence.
    may_split = is_labelled or text[start : start + 1] in "+(0" or re.search(r"\d-\d", text[start:end]) is not None
    first_index = 0
    while first_index < len(groups):
        number_start = groups[first_index][0]
        last_indexes = range(len(groups))[first_index : first_index + _MAX_GROUPS] if may_split else [len(groups) - 1]
        for last_index in reversed(last_indexes):
            number_end = groups[last_index][1]
            is_at_boundary = number_end >= end or text[number_end] in " /"
            if is_at_boundary and _is_phone_number(text[number_start:number_end], region, is_labelled):
                yield _trim_open_bracket(text, number_start, number_end)
                first_index = last_index + 1
                break
        else:
            # After a label, a number of plausible length is masked even if it is not valid in the region.
            if is_labelled and first_index == 0 and _MIN_DIGITS <= len(_get_digits(text[start:end])) <= _MAX_DIGITS:
                yield _trim_open_bracket(text, number_start, end)
            return


def _trim_open_bracket(text: str, start: int, end: int) -> TextRange:
    is_unclosed = text[start] == "(" and ")" not in text[start:end]
    return start + is_unclosed, end


def _get_digits(number: str) -> str:
    return re.sub(r"\D", "", number)


def _is_phone_number(candidate: str, region: str | None, is_labelled: bool) -> bool:
    # Two more digits allow for an international call prefix.
    if not _MIN_DIGITS <= len(_get_digits(candidate)) <= _MAX_DIGITS + 2:
        return False
    if not ("+" in candidate or is_labelled) and _QUANTITY.fullmatch(candidate):
        return False
    return _matches_numbering_plan(candidate, region, is_labelled)


@lru_cache(maxsize=4096)
def _matches_numbering_plan(candidate: str, region: str | None, is_labelled: bool) -> bool:
    import phonenumbers

    try:
        number = phonenumbers.parse(candidate, region)
    except phonenumbers.NumberParseException:
        return False
    is_international = "+" in candidate
    if not phonenumbers.is_valid_number(number):
        is_possible = phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE
        return is_international and is_possible and not candidate.endswith("000")
    digits = _get_digits(candidate)
    if is_international or is_labelled or digits.startswith("0"):
        return True
    # An unlabelled number needs the trunk prefix of a region that has one, and must not be grouped like an amount.
    national_format = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)
    national_digits = _get_digits(national_format)
    if _THOUSANDS.fullmatch(candidate):
        return candidate == national_format or len(digits) == len(national_digits) == 9
    is_mobile = len(digits) >= 10 and phonenumbers.number_type(number) == phonenumbers.PhoneNumberType.MOBILE
    return (is_mobile or digits.endswith(national_digits)) and len(digits) >= 8
