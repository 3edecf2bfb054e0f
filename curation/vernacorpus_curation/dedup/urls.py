"""URL normalization for comparing pages, and the language markers that sites put in URLs."""

import re
from functools import lru_cache
from urllib.parse import unquote

from vernacorpus_core.plan.locales import get_likeliest_region, read_locale
from vernacorpus_core.text.urls import get_route

_URL_PATTERN = re.compile(
    r"(?:[a-z]+://)?(?:www\d?\.|m\.)?([^/?#]*?)(?::80|:443)?(/[^?#]*)?(?:\?([^#]*))?(?:#.*)?", re.I | re.S
)
_INDEX_FILE_PATTERN = re.compile(r"/(?:(?:index|default)\.(?:html?|php|aspx?))?$", re.I)
_TRACKING_PARAMETER_PATTERN = re.compile(
    r"(?:utm_\w+|fbclid|gclid|msclkid|yclid|igshid|mc_[ce]id|_ga|phpsessid|jsessionid)=", re.I
)
_LANGUAGE_TAG = r"(?P<tag>[a-z]{2,3}(?:[-_](?:[a-z]{2}|[a-z]{4}|\d{3})){0,2})"
_PARAMETER_MARKER = re.compile(rf"[?&](?:hl|l|lang|lng|language|locale)={_LANGUAGE_TAG}(?=&|$)", re.I)
_SUBDOMAIN_MARKER = re.compile(rf"^{_LANGUAGE_TAG}\.(?=[^/]+\.)", re.I)
_DIRECTORY_MARKER = re.compile(rf"/{_LANGUAGE_TAG}(?=[/?]|$)", re.I)
_FILE_NAME_MARKER = re.compile(rf"(?<=\w)[._]{_LANGUAGE_TAG}(?=(?:\.[a-z]{{3,4}})?(?:\?|$))(?![^?]*/)", re.I)


def make_url_key(url: str) -> str:
    """Normalize `url`: drop the scheme, `www`, index file, trailing slash, tracking parameters and anchor."""
    match = _URL_PATTERN.fullmatch(url.strip())
    if not match:
        return url.lower()
    host, path, query = match.groups("")
    parameters = sorted(pair for pair in query.split("&") if pair and not _TRACKING_PARAMETER_PATTERN.match(pair))
    query = "?" + "&".join(parameters) if parameters else ""
    return host.lower() + _INDEX_FILE_PATTERN.sub("", unquote(path)) + query + get_route(url)


def strip_language_marker(url_key: str, language: str) -> str:
    """Remove the first marker of `language` from a result of `make_url_key`. Markers of other languages are kept."""
    for marker in (_PARAMETER_MARKER, _SUBDOMAIN_MARKER, _DIRECTORY_MARKER, _FILE_NAME_MARKER):
        # Skip the host, or a country-code TLD would match as a file name suffix.
        start = len(url_key.partition("/")[0]) if marker is _FILE_NAME_MARKER else 0
        for match in marker.finditer(url_key, start):
            if is_tag_of_language(match["tag"], language) or match["tag"].upper() == _get_default_region(language):
                stripped = url_key[: match.start()] + url_key[match.end() :]
                return _INDEX_FILE_PATTERN.sub("", stripped if "?" in stripped else stripped.replace("&", "?", 1))
    return url_key


@lru_cache(maxsize=8192)
def is_tag_of_language(tag: str, language: str) -> bool:
    locale = read_locale(tag)
    return locale is not None and language in locale.languages


@lru_cache(maxsize=8192)
def _get_default_region(language: str) -> str | None:
    """Sites often use a country code, such as /jp/ or /vn/, as the language marker."""
    return None if language == "und" else get_likeliest_region(language)
