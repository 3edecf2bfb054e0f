"""Parses hreflang values, including common mistakes, and matches them to a locale."""

import re
from collections.abc import Iterable
from functools import lru_cache

import langcodes
from babel.core import get_global

from vernacorpus_core.plan.locales import Locale, read_locale
from vernacorpus_core.text.countries import get_tld_country
from vernacorpus_core.text.links import Alternate

_MAX_HREFLANG_LENGTH = 35
_REGION_ALIASES = {"uk": "gb"}
# Subtags that sites write in the position of a region, but that name no region.
_NON_REGION_SUBTAGS = frozenset(("eu", "int", "intl", "global", "ww", "en", "xx", "001"))


def parse_hreflang(value: str, url: str = "") -> Locale | None:
    """Parse a value such as pl_PL, jp, en-UK or us-en. The TLD of the alternate's `url` disambiguates kr or se."""
    return _parse_hreflang_value(value[:_MAX_HREFLANG_LENGTH], get_tld_country(url) if url else None)


def score_locale_match(offered: Locale | None, target: Locale) -> int:
    """Score how well `offered` serves `target`.

    0 is no match, 1 a match by language, 2 a match by enclosing area (es-419 for es-MX), and 3 an exact match.
    """
    if not offered or set(offered.languages).isdisjoint(target.languages):
        return 0
    if set(offered.scripts).isdisjoint(target.scripts) and (offered.script or offered.region):
        return 0
    if not target.region or offered.region == target.region:
        return 3
    if not offered.region:
        return 1
    if offered.covers_region(target.region):
        return 2
    return 3 if target.covers_region(offered.region) else 0


def select_best_alternates(alternates: Iterable[Alternate], target: Locale) -> list[Alternate]:
    """Return the alternates that match `target` best. A locale with several scripts or regions can have several."""
    scores = {
        alternate: score_locale_match(parse_hreflang(alternate.hreflang, alternate.url), target)
        for alternate in alternates
    }
    best_score = max(scores.values(), default=0)
    return [alternate for alternate, score in scores.items() if score and score == best_score]


@lru_cache(maxsize=4096)
def _parse_hreflang_value(value: str, tld_country: str | None) -> Locale | None:
    primary, *subtags = re.split(r"[-_\s]+", value.strip().lower())
    if not (primary.isalpha() and 2 <= len(primary) <= 3):
        return None
    # The primary subtag may be a country code that was written in error.
    country = _REGION_ALIASES.get(primary, primary).upper()
    languages_by_country = get_global("territory_languages")
    country_languages = {name.partition("_")[0] for name in languages_by_country.get(country, ())}
    may_be_country = bool(country_languages) and primary not in country_languages
    if may_be_country and len(subtags) == 1 and subtags[0] in country_languages:
        literal_locale = read_locale(f"{primary}-{subtags[0]}")
        if not literal_locale or primary not in languages_by_country.get(literal_locale.region or "", ()):
            return read_locale(f"{subtags[0]}-{country}")
    valid_subtags = [_REGION_ALIASES.get(subtag, subtag) for subtag in subtags if subtag not in _NON_REGION_SUBTAGS]
    locale = read_locale("-".join([primary, *valid_subtags])) or read_locale(primary)
    if may_be_country and (not locale or (country == tld_country and subtags in ([], [primary]))):
        language = langcodes.Language.make(territory=country).maximize().language
        return read_locale("-".join([str(language), *valid_subtags]))
    return locale
