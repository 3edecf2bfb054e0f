"""Finds the region that a URL names in its subdomain, path or query."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from vernacorpus_core.plan.locales import read_locale
from vernacorpus_core.text.urls import get_host, split_origin

_MAX_PATH_LENGTH = 2000
# As in es-MX, mx_es, es-419 or zh-Hant-TW.
_CODE_PAIR = re.compile(r"([a-z]{2,3})[-_](?:[a-z]{4}[-_])?([a-z]{2}|\d{3})")
_LOCALE_PARAMETER = re.compile(r"(?:^|&)(?:hl|lang|language|locale|lng|loc|culture|mkt|idioma)=([\w-]+)")
_COUNTRY_PARAMETER = re.compile(r"(?:^|&)(?:gl|country|country_?code|region|market|pais)=([a-z]{2})(?=&|$)")
# Country codes that are more often words or abbreviations in a URL.
_AMBIGUOUS_CODES = frozenset("ai as cc fm gg im io ms pr sh tk to tv vc vi".split())
_REGION_ALIASES = {"uk": "GB"}


class UrlRegions(NamedTuple):
    # From a language together with a region, as in /es-mx/ or /mx/es/.
    locale_regions: list[str]
    # From a code without a language, as in /mx/. It can also be a topic, such as a newspaper's /us/ section.
    countries: list[str]


def find_url_regions(url: str, language: str, declared_language: str | None) -> UrlRegions:
    """A lone code that names `language` or `declared_language`, as in /es/, is not a country."""
    path, _, query = split_origin(url)[1][:_MAX_PATH_LENGTH].lower().partition("?")
    subdomains = get_host(url).removeprefix("www.").split(".")[:-2]
    directories = path.split("/")[1:]
    names = [*subdomains, *re.split(r"[/.]", path), *_LOCALE_PARAMETER.findall(query), "-".join(directories[:2])]
    locale_regions = [region for name in names for region in _parse_code_pair(name, language)]
    declared_code = (declared_language or "")[:2].lower()
    lone_codes = [
        code
        for code in (*subdomains[:1], *directories[:1])
        if len(code) == 2
        and code not in _AMBIGUOUS_CODES
        and code != declared_code
        and not _is_language(code, language)
    ]
    countries = [_get_region(code) for code in (*lone_codes, *_COUNTRY_PARAMETER.findall(query))]
    return UrlRegions(locale_regions=locale_regions, countries=countries)


def get_section(url: str) -> str:
    """Return the host and the first directory of `url`."""
    path = split_origin(url)[1].partition("?")[0]
    directory, separator, _ = path.lstrip("/").partition("/")
    return f"{get_host(url).removeprefix('www.')}/{directory if separator else ''}"


def _parse_code_pair(name: str, language: str) -> Iterator[str]:
    if match := _CODE_PAIR.fullmatch(name):
        if _is_language(match[1], language):
            yield _get_region(match[2])
        elif _is_language(match[2], language):
            yield _get_region(match[1])


def _is_language(code: str, language: str) -> bool:
    locale = read_locale(code)
    return locale is not None and language in locale.languages


def _get_region(code: str) -> str:
    return _REGION_ALIASES.get(code) or code.upper()
