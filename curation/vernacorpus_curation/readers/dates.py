"""Parse the `date` of an input record. The column is exported unmasked, so it must never hold free text."""

import re
from datetime import UTC, date, datetime, timedelta

_ISO_TIMESTAMP = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?", re.A
)
_ISO_YEAR_OR_MONTH = re.compile(r"(?:19|20)\d\d(?:-0[1-9]|-1[0-2])?", re.A)
_MONTH_NAMES = "january february march april may june july august september october november december".split()
_MONTH_NUMBERS = {name[:length]: number for number, name in enumerate(_MONTH_NAMES, 1) for length in (3, 4, None)}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = r"(?:(?:,? |t| at )\d\d?:\d\d[\d:.]*(?: ?[ap]m)?(?: ?[a-z]{1,4})?(?: ?[+-][\d:]{1,5})?)?"
_DAY_PATTERNS = [
    re.compile(_WEEKDAY + pattern + _CLOCK, re.A)
    for pattern in (
        r"(?P<year>\d{4})[-/.年] ?(?P<month>\d\d?)[-/.月] ?(?P<day>\d\d?)[.日]?",
        # 20231114, and the 14-digit timestamp of web archives.
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)(?:t?\d{6}z?)?",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<first>\d\d?)[-/](?P<second>\d\d?)[-/](?P<year>\d{4})",
        r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[ -](?P<month>[a-z]+)\.?,?[ -](?P<year>\d{4})",
        r"(?P<month>[a-z]+)\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?:[\d:]{8} (?:\S{3,5} )?)?(?P<year>\d{4})",
    )
]
_UNIX_TIME = re.compile(r"\d{9,19}(?:\.\d*)?(?:e\+\d\d)?|\d\.\d+e\+\d\d", re.A)
_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# From 1990 to 2100. The ranges of seconds, milliseconds, microseconds and nanoseconds do not overlap.
_MIN_UNIX_SECONDS = 631_152_000
_MAX_UNIX_SECONDS = 4_102_444_800
_MAX_DATE_CHARACTERS = 64


def parse_date(raw_value: object) -> str | None:
    """Return an ISO 8601 value unchanged, another usual form as YYYY-MM-DD, and None if ambiguous or invalid."""
    if isinstance(raw_value, date):
        return raw_value.isoformat()
    if not isinstance(raw_value, str | int | float) or len(text := str(raw_value).strip()) > _MAX_DATE_CHARACTERS:
        return None
    try:
        if _ISO_TIMESTAMP.fullmatch(text):
            datetime.fromisoformat(text)
            return text
        if _ISO_YEAR_OR_MONTH.fullmatch(text):
            return text
        day = _parse_day(" ".join(text.lower().split())) or _parse_unix_time(text)
    except ValueError:
        return None
    return day.isoformat() if day else None


def _parse_day(text: str) -> date | None:
    match = next(filter(None, (pattern.fullmatch(text) for pattern in _DAY_PATTERNS)), None)
    if not match:
        return None
    year = int(match["year"])
    if "first" not in match.groupdict():
        return date(year, _MONTH_NUMBERS.get(match["month"]) or int(match["month"]), int(match["day"]))
    # 01/02/2024 is ambiguous, and 14/11/2023 and 11/14/2023 are not.
    month, day = sorted(map(int, match.group("first", "second")))
    return date(year, month, day) if day > len(_MONTH_NAMES) or day == month else None


def _parse_unix_time(text: str) -> date | None:
    for units_per_second in (1, 1e3, 1e6, 1e9) if _UNIX_TIME.fullmatch(text) else ():
        if _MIN_UNIX_SECONDS <= (seconds := float(text) / units_per_second) < _MAX_UNIX_SECONDS:
            return (_UNIX_EPOCH + timedelta(seconds=seconds)).date()
    return None
