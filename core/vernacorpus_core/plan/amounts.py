"""Parses and formats amounts, sizes and durations, such as 50M, 20GB and 1h30m."""

import re
import unicodedata
from contextlib import suppress
from decimal import Decimal

_UNIT_EXPONENTS = {"": 0, "k": 3, "thousand": 3, "m": 6, "million": 6, "b": 9, "bn": 9, "g": 9, "billion": 9, "t": 12}
_AMOUNT = re.compile(r"\+?(?P<digits>\d[\d.,]*|[.,]\d+)(?:e(?P<exponent>[+-]?\d{1,2}))?(?P<unit>[a-z]*)")
_SPACING = re.compile(r"[\s_'’]")
_COMMA_GROUPS = re.compile(r"[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d+)?")
_DOT_GROUPS = re.compile(r"[1-9]\d{0,2}((\.\d{3}){2,}|(\.\d{3})+,\d+)")
_BYTE_UNITS = {"": 1, "b": 1, "byte": 1, "bytes": 1}
for _power, _prefix in enumerate("kmgt", 1):
    _BYTE_UNITS |= {_prefix: 1000**_power, f"{_prefix}b": 1000**_power, f"{_prefix}ib": 1024**_power}
_TIME_NAMES = {1: "s sec second", 60: "m min minute", 3600: "h hr hour", 86400: "d day", 604800: "w week"}
_TIME_UNITS = {
    name + suffix: size for size, names in _TIME_NAMES.items() for name in names.split() for suffix in ("", "s")
}
del _TIME_UNITS["ms"]
_TIME_PART = re.compile(r"(\d+(?:[.,]\d+)?)([a-z]+)")
_AMBIGUOUS_SEPARATOR = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_AMBIGUOUS_MESSAGE = "'{value}' is ambiguous: the separator may group thousands or start decimals. Omit it."


def _normalise_number(value: object) -> str:
    return _SPACING.sub("", unicodedata.normalize("NFKC", str(value))).lower()


def _parse_digits(digits: str) -> Decimal:
    if _COMMA_GROUPS.fullmatch(digits):
        return Decimal(digits.replace(",", ""))
    if _DOT_GROUPS.fullmatch(digits):
        digits = digits.replace(".", "")
    return Decimal(digits.replace(",", "."))


def parse_amount(value: object) -> int:
    """Parse a positive count, such as 50M, 20k, 1_000_000, 1e6 or 50,000,000."""
    invalid_amount_error = ValueError(f"'{value}' is not an amount. Write a positive number such as 5000, 20k or 50M.")
    match = _AMOUNT.fullmatch(_normalise_number(value))
    if not match or match["unit"] not in _UNIT_EXPONENTS:
        raise invalid_amount_error
    digits = match["digits"]
    power = _UNIT_EXPONENTS[match["unit"]] + int(match["exponent"] or 0)
    # A count has no decimals, so 20,000 has one meaning, but 20.000 and 1,500k have two.
    if _AMBIGUOUS_SEPARATOR.fullmatch(digits) and ("." in digits) != bool(power):
        raise ValueError(_AMBIGUOUS_MESSAGE.format(value=value))
    try:
        amount = _parse_digits(digits).scaleb(power)
    except ArithmeticError:
        raise invalid_amount_error from None
    if amount <= 0 or amount != amount.to_integral_value():
        raise invalid_amount_error
    return int(amount)


def parse_decimal(value: object) -> float:
    """Parse a number such as 0.4, 0,4 or 40%."""
    text = _normalise_number(value).replace(",", ".").replace("−", "-")
    try:
        number = Decimal(text.removesuffix("%"))
    except ArithmeticError:
        number = Decimal("nan")
    if not number.is_finite():
        raise ValueError(f"'{value}' is not a number. Write one such as 0.4.")
    return float(number / 100 if text.endswith("%") else number)


def parse_size(value: object) -> int:
    """Parse a number of bytes, such as 20GB, 1.5 GiB, 500M or 1000000."""
    match = _AMOUNT.fullmatch(_normalise_number(value))
    if match and match["unit"] in _BYTE_UNITS:
        unit = _BYTE_UNITS[match["unit"]]
        digits = match["digits"]
        if unit == 1:
            return parse_amount(_normalise_number(value).removesuffix(match["unit"]))
        if _AMBIGUOUS_SEPARATOR.fullmatch(digits) and "," in digits:
            raise ValueError(_AMBIGUOUS_MESSAGE.format(value=value))
        with suppress(ArithmeticError):
            if size := int(_parse_digits(digits).scaleb(int(match["exponent"] or 0)) * unit):
                return size
    raise ValueError(f"'{value}' is not a size. Write one such as 500MB or 20GB.")


def parse_duration(value: object) -> float:
    """Parse a duration into seconds, such as 90, 45m, 1h30m, 2 days or 1:30:00."""
    text = _normalise_number(value)
    if clock_match := re.fullmatch(r"(\d+):(\d\d):(\d\d)", text):
        text = "{}h{}m{}s".format(*clock_match.groups())
    elif re.fullmatch(r"[\d.,]+", text):
        text = f"{parse_amount(text)}s" if _AMBIGUOUS_SEPARATOR.fullmatch(text) else f"{text}s"
    parts = _TIME_PART.findall(text)
    if not _TIME_PART.sub("", text).strip(",") and all(unit in _TIME_UNITS for _, unit in parts):
        seconds = sum(parse_decimal(number) * _TIME_UNITS[unit] for number, unit in parts)
        if seconds > 0:
            return seconds
    raise ValueError(f"'{value}' is not a duration. Write one such as 90s, 45m, 1h30m or 2d.")


def format_size(size: float) -> str:
    power = sum(size >= 1000**step for step in range(1, 5))
    return f"{size / 1000**power:.{1 if power > 1 else 0}f} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


def format_duration(seconds: float) -> str:
    for name, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {name}"
    return f"{seconds:.0f} s"
