"""Detects the crawl traps that a URL itself reveals."""

import re
import time
from collections import Counter

from vernacorpus_core.text.urls import split_origin
from vernacorpus_crawler.discovery.actions import is_action_url

# The limit is high because a Thai or Korean letter takes nine characters once it is percent-encoded.
_MAX_URL_LENGTH = 8000
_MAX_PATH_SEGMENTS = 20
_MAX_SEGMENT_REPEATS = 3
_MAX_QUERY_PARAMETERS = 12
# The start of a character, such as ":" or "=", that has been percent-encoded three times.
_TRIPLE_ENCODING = "%25253"
_MAX_YEARS_AHEAD = 2
# A year with a month, or a `year` parameter. Numbers from 2100 on may be ids, or years of the Buddhist calendar.
_DATE = re.compile(r"[/=](20\d\d)[-/](?:0?[1-9]|1[0-2])(?:[-/]\d\d?)?/?(?:&|\?|$)|[?&]year=(20\d\d)(?:&|$)")
_CALENDAR_KEYWORD = re.compile(r"[ck]alend|event|agenda|month|date=|day=|year=", re.IGNORECASE)


def detect_url_trap(url: str) -> str | None:
    """Return the kind of trap that `url` itself reveals, if any."""
    if len(url) > _MAX_URL_LENGTH:
        return "long_address"
    if is_action_url(url):
        return "action"
    path_and_query = split_origin(url)[1]
    path, _, query = path_and_query.partition("?")
    if path.count("/") > _MAX_SEGMENT_REPEATS:
        segments = path.split("/")[1:]
        # Numbers repeat legitimately, in dates and in sharded directories.
        repeat_counts = Counter(segment for segment in segments if segment and not segment.isdigit())
        if len(segments) > _MAX_PATH_SEGMENTS or max(repeat_counts.values(), default=0) > _MAX_SEGMENT_REPEATS:
            return "nesting"
    if query.count("&") >= _MAX_QUERY_PARAMETERS or query.count(_TRIPLE_ENCODING) > 1:
        return "facets"
    date_match = _DATE.search(path_and_query)
    if date_match and _CALENDAR_KEYWORD.search(path_and_query):
        year = int(date_match[1] or date_match[2])
        if year > time.gmtime().tm_year + _MAX_YEARS_AHEAD:
            return "calendar"
    return None
