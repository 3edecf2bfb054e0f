"""Selects one locale's seeds from the entries of a list."""

import math
from collections.abc import Iterable

from babel.core import get_global

from vernacorpus_core.plan.locales import Locale, get_likeliest_region, read_locale
from vernacorpus_core.plan.sections.seeds import parse_http_url
from vernacorpus_core.text.countries import get_tld_country
from vernacorpus_core.text.hreflang import score_locale_match
from vernacorpus_crawler.seeds.lists import ListEntry
from vernacorpus_crawler.seeds.store import FoundSeed, SeedSourceResult

_MIN_SPEAKER_PERCENT = 50


def list_locale_countries(locale: Locale) -> list[str]:
    """Return the locale's country or, if it has none, the countries where its language is official and common."""
    if locale.region and not locale.region.isdigit():
        return [locale.region]
    speaker_percents = {
        country: usage["population_percent"]
        for country, languages in get_global("territory_languages").items()
        for language_tag in locale.language_tags
        if (usage := languages.get(language_tag))
        and usage["official_status"] in ("official", "de_facto_official")
        and usage["population_percent"] >= _MIN_SPEAKER_PERCENT
    }
    ranked_countries = sorted(speaker_percents, key=speaker_percents.__getitem__, reverse=True)
    countries = dict.fromkeys(filter(None, [get_likeliest_region(locale.language), *ranked_countries]))
    return [code for code in countries if code.isalpha() and (not locale.region or locale.covers_region(code))]


def select_seeds(
    entries: Iterable[ListEntry],
    locale: Locale,
    origin: str,
    max_seeds: int,
    *,
    allow_foreign_domains: bool = False,
    is_country_list: bool = False,
) -> SeedSourceResult:
    """Return the seeds of `locale` among `entries`, in order of rank.

    With `is_country_list`, the country is appended to the origin, as in crux:KE. Curation takes that as evidence of a
    site's language variety.
    """
    countries = list_locale_countries(locale)
    country_origin = f"{origin}:{locale.region}" if is_country_list and countries == [locale.region] else origin
    seeds: dict[str, FoundSeed] = {}
    sort_keys: dict[str, tuple[float, bool]] = {}
    invalid_line_numbers = []
    address_count = 0
    is_global_ranking = False
    for entry in entries:
        address_count += bool(entry.address)
        is_global_ranking |= entry.is_global_ranking
        if entry.locale and not score_locale_match(read_locale(entry.locale), locale):
            continue
        # This rejects most of a global ranking without the cost of parsing each URL.
        if (
            entry.is_global_ranking
            and entry.address.isascii()
            and get_tld_country(f"//{entry.address}") not in countries
        ):
            continue
        url = _parse_seed_url(entry.address)
        if not url:
            invalid_line_numbers.append(entry.line_number)
            continue
        country = get_tld_country(url)
        if entry.is_global_ranking:
            is_selected = country in countries
        else:
            is_foreign = country and locale.region and not locale.covers_region(country)
            is_selected = not is_foreign or (allow_foreign_domains and not entry.locale)
        if not is_selected or url in seeds:
            continue
        seed_origin = origin if entry.is_global_ranking or entry.locale else country_origin
        seeds[url] = FoundSeed(url=url, origin=seed_origin, genre=entry.genre)
        # A list without ranks keeps its order. Within one rank, such as a CrUX bucket, the country's domains lead.
        sort_keys[url] = (entry.rank, 0 < entry.rank < math.inf and country not in countries)
        if entry.is_global_ranking and not entry.rank and len(seeds) >= max_seeds:
            break
    notes = []
    if len(seeds) > max_seeds:
        notes.append(f"{origin} has {len(seeds):,} sites; the first {max_seeds:,} are used. Raise `max_seeds`.")
    if is_global_ranking and origin.startswith("list:") and len(seeds) < min(max_seeds, address_count):
        notes.append(
            f"{origin} ranks domains, so only the {len(seeds):,} under the top-level domains of {', '.join(countries)} "
            "are used. To use them all, remove the ranks."
        )
    if invalid_line_numbers:
        notes.append(
            f"{origin}, line {invalid_line_numbers[0]}: not a web address. "
            f"Lines skipped for this reason: {len(invalid_line_numbers):,}."
        )
    selected_urls = sorted(seeds, key=sort_keys.__getitem__)[:max_seeds]
    return SeedSourceResult(seeds=[seeds[url] for url in selected_urls], address_count=address_count, notes=notes)


def _parse_seed_url(address: str) -> str | None:
    try:
        url = parse_http_url(address)
    except ValueError:
        return None
    # A single word would otherwise pass as a host name.
    return url if "." in url or "[" in url or "//localhost" in url else None
