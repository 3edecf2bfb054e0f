"""Sources of evidence for a document's region. Each returns the regions that it supports, possibly none."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from vernacorpus_core.plan.locales import Locale, get_likeliest_region, list_countries, read_locale
from vernacorpus_core.text.countries import get_tld_country
from vernacorpus_core.text.hreflang import parse_hreflang
from vernacorpus_core.text.langid.homelands import get_official_languages
from vernacorpus_core.text.urls import get_site
from vernacorpus_curation.readers.source_metadata import get_source_value
from vernacorpus_curation.stages.place.local_signals import get_currency_countries, get_phone_countries, parse_country
from vernacorpus_curation.stages.place.url_regions import UrlRegions, find_url_regions

# A row of the `measure` stage, with the columns of the `regions` and `sites` stages.
type DocumentRow = dict[str, Any]
type Regions = Iterable[str | None]
type EvidenceSource = tuple[str, Callable[[DocumentRow], Regions]]

# The columns of the `measure` stage that the sources read.
EVIDENCE_COLUMNS = (
    *("url", "site", "provenance", "declared_language", "content_language", "vary", "alternates"),
    *("region_markup", "source_metadata", "language"),
)
_INPUT_LOCALE_COLUMNS = ("locale", "language", "lang")
_URL_PREFIX_PATTERN = re.compile(r"\Ahttps?://(?:www\.)?")
# A seed's origin ends in the country of its host list, as in crux:MX.
_HOST_LIST_COUNTRY_PATTERN = re.compile(r":([A-Z]{2})$")


class Evidence(NamedTuple):
    source_name: str
    countries: frozenset[str]


def _get_regions_of_language(row: DocumentRow, locales: Iterable[Locale | None]) -> list[str]:
    return [locale.region for locale in locales if locale and locale.region and row["language"] in locale.languages]


def _normalize_url(url: str) -> str:
    return _URL_PREFIX_PATTERN.sub("", url).rstrip("/")


def _get_hreflang_regions(row: DocumentRow) -> Regions:
    """Use the page's hreflang entries for itself, or else the entry through which the crawl found it."""
    url = row["url"] or ""
    normalized_url = _normalize_url(url)
    provenance = row["provenance"]
    values = {link["hreflang"] for link in row["alternates"] if _normalize_url(link["url"]) == normalized_url}
    if not values and provenance["hreflang"] and not provenance["redirects"]:
        values = {provenance["hreflang"]}
    return _get_regions_of_language(row, (parse_hreflang(value, url) for value in values))


def _find_url_regions(row: DocumentRow) -> UrlRegions:
    return find_url_regions(row["url"] or "", row["language"], row["declared_language"])


def _get_input_regions(row: DocumentRow) -> Regions:
    if not row["source_metadata"]:
        return []
    values = (get_source_value(row["source_metadata"], [name]) for name in _INPUT_LOCALE_COLUMNS)
    return _get_regions_of_language(row, (read_locale(value) for value in values if isinstance(value, str)))


def _get_markup_value(row: DocumentRow, name: str) -> Any:
    return row["region_markup"][name] if row["region_markup"] else None


def _get_lang_regions(row: DocumentRow) -> list[str]:
    """Use the root's `lang` attribute, or else the Content-Language header."""
    if regions := _get_regions_of_language(row, [read_locale(row["declared_language"])]):
        return regions
    return _get_regions_of_language(row, map(read_locale, (row["content_language"] or "").split(",")))


def _get_content_lang_regions(row: DocumentRow) -> list[str]:
    return _get_regions_of_language(row, [read_locale(_get_markup_value(row, "content_lang"))])


def _get_open_graph_regions(row: DocumentRow) -> list[str]:
    return _get_regions_of_language(row, [read_locale(_get_markup_value(row, "og_locale"))])


def _get_structured_data_regions(row: DocumentRow) -> list[str]:
    return _get_regions_of_language(row, map(read_locale, _get_markup_value(row, "languages") or ()))


def _is_template_default(row: DocumentRow, region: str) -> bool:
    """Templates declare a language's likeliest region, as in en-US, or its own code, as in pt-PT, in any country."""
    if region == get_likeliest_region(row["language"]):
        return True
    return bool(_get_regions_of_language(row, [read_locale(f"{region}-{region}")]))


def _select_specific_regions(get_regions: Callable[[DocumentRow], list[str]], row: DocumentRow) -> Regions:
    regions = get_regions(row)
    return [] if any(_is_template_default(row, region) for region in regions) else regions


def _select_default_regions(get_regions: Callable[[DocumentRow], list[str]], row: DocumentRow) -> Regions:
    return _drop_unlikely_regions(row, get_regions(row))


def get_unlikely_regions(row: DocumentRow) -> set[str]:
    """Return the regions that the text of the document, or of most of its neighbours, points away from."""
    return {*(row["unlikely_regions"] or ()), *(row.get("pool_unlikely_regions") or ())}


def _drop_unlikely_regions(row: DocumentRow, regions: Regions) -> list[str]:
    unlikely_regions = get_unlikely_regions(row)
    return [region for region in regions if region and region not in unlikely_regions]


def _get_address_regions(row: DocumentRow) -> Regions:
    countries = {parse_country(value, row["language"]) for value in _get_markup_value(row, "countries") or ()}
    return _drop_unlikely_regions(row, countries) if len(countries) == 1 else []


def _get_local_regions(row: DocumentRow) -> Regions:
    """Use phone prefixes and currencies, if they all belong to one country."""
    countries = get_phone_countries(_get_markup_value(row, "phone_prefixes") or ())
    countries |= get_currency_countries(_get_markup_value(row, "currencies") or ())
    countries.update(row["text_countries"] or ())
    return _drop_unlikely_regions(row, countries) if len(countries) == 1 else []


def _get_domain_regions(row: DocumentRow) -> Regions:
    return [get_tld_country(row["url"] or "")]


def _get_requested_regions(row: DocumentRow) -> list[str]:
    return _get_regions_of_language(row, [read_locale(row["provenance"]["locale"])])


def _get_observed_negotiation_regions(row: DocumentRow) -> Regions:
    """Use the requesting locale if other locales received different text in the same language."""
    if row["url_varies"] is None:
        return _get_requested_regions(row) if row["site_varies"] else []
    regions_with_same_text = set(_get_regions_of_language(row, map(read_locale, row["locales_with_same_text"] or ())))
    return _get_requested_regions(row) if row["url_varies"] and len(regions_with_same_text) <= 1 else []


def _get_presumed_negotiation_regions(row: DocumentRow) -> Regions:
    """Use the requesting locale if the site negotiates content, but its regional variants were never compared."""
    if row["site_varies"] is not None:
        return []
    # With `Content-Language: es`, the server states that it negotiated only the language.
    has_vary_header = "accept-language" in (row["vary"] or "").lower() and not row["content_language"]
    if has_vary_header or row["site_negotiates_language"]:
        return _filter_by_site_spelling(row, _get_requested_regions(row))
    return []


def _get_host_list_regions(row: DocumentRow) -> Regions:
    seed_url = row["provenance"]["seed"]
    match = _HOST_LIST_COUNTRY_PATTERN.search(row["provenance"]["seed_origin"] or "")
    if match and seed_url and get_site(seed_url) == row["site"]:
        return _filter_by_site_spelling(row, [match[1]])
    return []


def _filter_by_site_spelling(row: DocumentRow, regions: list[str]) -> Regions:
    """Discard `regions` if the site's spelling contradicts them. A country's host list also has foreign sites."""
    return _drop_unlikely_regions(row, regions) if row["site_spelling"] in (None, *regions) else []


# Each list is in descending order of strength. A source has the name that the `variety_evidence` column stores.
_DECLARATIONS = (
    ("content_lang", _get_content_lang_regions),
    ("lang", _get_lang_regions),
    ("og_locale", _get_open_graph_regions),
    ("structured_data", _get_structured_data_regions),
)
_MARKUP_SOURCES: tuple[EvidenceSource, ...] = (
    ("hreflang", _get_hreflang_regions),
    ("input", _get_input_regions),
    ("url", lambda row: _find_url_regions(row).locale_regions),
    *((name, partial(_select_specific_regions, get_regions)) for name, get_regions in _DECLARATIONS),
    ("ccTLD", _get_domain_regions),
    ("url", lambda row: _drop_unlikely_regions(row, _find_url_regions(row).countries)),
)
_TEXT_SOURCE: EvidenceSource = ("spelling", lambda row: [row["spelt_region"]])
_LOCAL_SOURCES: tuple[EvidenceSource, ...] = (("address", _get_address_regions), ("local", _get_local_regions))
# The sources that need no site statistics, and with which a page votes.
PAGE_SOURCES = (*_MARKUP_SOURCES, _TEXT_SOURCE, *_LOCAL_SOURCES)
ALL_SOURCES: tuple[EvidenceSource, ...] = (
    *_MARKUP_SOURCES,
    ("asked", _get_observed_negotiation_regions),
    _TEXT_SOURCE,
    ("section", lambda row: _drop_unlikely_regions(row, [row["section_region"]])),
    ("site", lambda row: _drop_unlikely_regions(row, [row["site_region"]])),
    *_LOCAL_SOURCES,
    ("host_list", _get_host_list_regions),
    *((name, partial(_select_default_regions, get_regions)) for name, get_regions in _DECLARATIONS),
    ("asked", _get_presumed_negotiation_regions),
)


def collect_evidence(row: DocumentRow, locales: list[Locale], sources: Iterable[EvidenceSource]) -> list[Evidence]:
    """Return the countries that each of `sources` supports, omitting the sources that support none."""
    planned_regions = {locale.region for locale in locales if row["language"] in locale.languages}
    evidence = []
    for source_name, get_regions in sources:
        # A .de domain is no evidence about a Polish page, unless the plan has pl-DE.
        countries = frozenset(
            country
            for region in filter(None, get_regions(row))
            for country in list_countries(region)
            if country in planned_regions or row["language"] in get_official_languages(country)
        )
        if countries:
            evidence.append(Evidence(source_name=source_name, countries=countries))
    return evidence


def combine_evidence(evidence: list[Evidence]) -> tuple[frozenset[str], list[str]]:
    """Return the countries of the strongest source, narrowed by weaker sources, and the names of the sources used."""
    countries: frozenset[str] = frozenset()
    source_names = []
    for source_name, supported_countries in evidence:
        narrowed_countries = supported_countries & countries if countries else supported_countries
        if narrowed_countries and narrowed_countries != countries:
            countries = narrowed_countries
            source_names.append(source_name)
    return countries, source_names
