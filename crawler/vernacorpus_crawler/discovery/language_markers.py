"""Finds the language that a URL or a link label names, as in /sw/, sw.site.example, ?lang=sw or "Kiswahili"."""

import re
import unicodedata
from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple
from urllib.parse import unquote

import babel

from vernacorpus_core.plan.locales import Locale, read_locale
from vernacorpus_core.text.hreflang import parse_hreflang, score_locale_match
from vernacorpus_crawler.frontier.section import SectionKind

ENGLISH = Locale("en")

_LANGUAGE_CODE = "[a-z]{2}(?:[-_](?:[a-z]{2}|419|latn|cyrl|arab|han[st])){0,2}"
# In each position, {0} stands for a language code or name.
_MARKER_POSITIONS = (
    # A subdomain, but not the name in a domain such as fr.co.ke.
    r"(?<=//)({0})(?=\.(?!(?:com?|org?|net?|go[vb]?|ac|edu)\.[a-z]{{2}}[/:])[^/.]+\.)",
    # A path segment.
    r"(?<=[^/]/)({0})(?=[/?]|$)",
    # A query parameter.
    r"[?&](?:lang|language|locale|lng|hl)=({0})(?=&|$)",
    # The suffix of a file name, as in index.sw.html.
    r"(?<=[._])({0})(?=\.html?$)",
)
_LABEL_SEPARATORS = re.compile(r"[\s()\[\]|/,:]+")
_MAX_LABEL_LENGTH = 39
# Shorter words are language codes, which also occur as ordinary words.
_MIN_NAME_LENGTH = 4


class LanguageMarker(NamedTuple):
    """A language code or name at `url[start:end]`."""

    kind: SectionKind
    start: int
    end: int


class MarkerMatcher:
    """Interprets language markers for one target locale."""

    def __init__(self, locale: Locale) -> None:
        self._locale = locale
        self._names = _get_language_names(locale)
        ascii_names = sorted(re.escape(name) for name in self._names | _get_language_names(ENGLISH) if name.isascii())
        alternatives = "|".join([_LANGUAGE_CODE, *ascii_names])
        self._pattern = re.compile("|".join(_MARKER_POSITIONS).format(alternatives), re.IGNORECASE)
        # URLs abbreviate "Nigerian Pidgin" to its last word, and spell "Türkçe" without diacritics.
        last_words = (_strip_diacritics(name.split()[-1]) for name in self._names)
        self._name_suffixes = tuple(word for word in last_words if len(word) >= _MIN_NAME_LENGTH)
        self._compact_names = {_strip_diacritics(name).replace(" ", "").replace("-", "") for name in self._names}

    def find_marker(self, url: str, start: int = 0) -> LanguageMarker | None:
        """Return the first language marker in `url` at or after index `start`."""
        for match in self._pattern.finditer(url, start):
            group_index = match.lastindex or 0
            kind = _classify_marker(match[group_index].lower(), self._locale)
            if kind != SectionKind.UNMARKED:
                return LanguageMarker(kind=kind, start=match.start(group_index), end=match.end(group_index))
        return None

    def find_target_marker(self, url: str, start: int = 0) -> LanguageMarker | None:
        """Return the first language marker at or after index `start`, if it names the target language."""
        marker = self.find_marker(url, start)
        return marker if marker and marker.kind == SectionKind.TARGET_LANGUAGE else None

    def is_language_segment(self, segment: str) -> bool:
        """Return whether a path segment or a host label is the target language's code or name.

        A name may have a prefix, as in isizulu or afaanoromoo.
        """
        text = _strip_diacritics(unquote(segment).casefold())
        if re.fullmatch(_LANGUAGE_CODE, text):
            return _classify_marker(text, self._locale) == SectionKind.TARGET_LANGUAGE
        if re.sub(r"[-_ ]", "", text) in self._compact_names:
            return True
        return text.isalpha() and text.endswith(self._name_suffixes)

    def is_language_label(self, label: str) -> bool:
        """Return whether a link's label names the target language, as in a language switcher."""
        if len(label) > _MAX_LABEL_LENGTH:
            return False
        words = _LABEL_SEPARATORS.split(label.casefold().strip())
        if " ".join(words) in self._names:
            return True
        return any(len(word) >= _MIN_NAME_LENGTH and word in self._names for word in words)


@cache
def get_marker_matcher(locale: Locale) -> MarkerMatcher:
    return MarkerMatcher(locale)


@cache
def _get_language_names(locale: Locale) -> frozenset[str]:
    """Return the language's codes, its English name and its native name, in lower case."""
    names = {locale.language, *locale.languages}
    for display_language in ("en", locale.language):
        with suppress(babel.UnknownLocaleError, KeyError):
            names.add(babel.Locale.parse(display_language).languages[locale.language].casefold())
    return frozenset(names)


def _strip_diacritics(text: str) -> str:
    # Decomposing each character by itself avoids the quadratic reordering of a long run of combining marks.
    decomposed = "".join(unicodedata.normalize("NFKD", character) for character in text)
    return "".join(character for character in decomposed if not unicodedata.combining(character))


@lru_cache(maxsize=4096)
def _classify_marker(code: str, locale: Locale) -> SectionKind:
    if code in _get_language_names(locale):
        return SectionKind.TARGET_LANGUAGE
    marker_locale = ENGLISH if code in _get_language_names(ENGLISH) else parse_hreflang(code)
    if not marker_locale or code.upper() == locale.region:
        return SectionKind.UNMARKED
    if score_locale_match(marker_locale, locale):
        return SectionKind.TARGET_LANGUAGE
    # A country code, as in /tv/, counts only if the country's language is the target language.
    if len(code) == 2 and not read_locale(code):
        return SectionKind.UNMARKED
    # /my-id/ also parses as a language and a region, so a variety is certain only for the target language.
    if marker_locale.language == locale.language and marker_locale.region:
        return SectionKind.OTHER_VARIETY
    return SectionKind.OTHER_LANGUAGE
