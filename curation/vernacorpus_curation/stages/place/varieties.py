"""Selects a document's locale among the plan's locales that accept its language and script."""

from typing import NamedTuple

import orjson

from vernacorpus_core.plan.locales import Locale, list_countries
from vernacorpus_core.text.langid.homelands import get_primary_country
from vernacorpus_core.text.langid.varieties import has_variety_data
from vernacorpus_curation.stages.place.evidence import (
    ALL_SOURCES,
    DocumentRow,
    Evidence,
    collect_evidence,
    combine_evidence,
    get_unlikely_regions,
)

_MAX_LISTED_COUNTRIES = 3


class VarietyMatch(NamedTuple):
    locale: Locale | None = None
    evidence: str | None = None
    # All evidence, as a JSON object.
    signals: str | None = None
    # Set if `locale` is None.
    reason: str | None = None
    detail: str | None = None


def select_variety(row: DocumentRow, candidates: list[Locale]) -> VarietyMatch:
    # The more specific locale comes first: sr-Cyrl before sr, and nb before no.
    candidates = sorted(candidates, key=lambda locale: (len(locale.scripts), len(locale.languages), str(locale)))
    regional_locales = [locale for locale in candidates if locale.region]
    if not regional_locales:
        return VarietyMatch(locale=candidates[0])
    curated = row.get("curated")
    for locale in regional_locales:
        if curated and str(locale) == curated["locale"]:
            return VarietyMatch(locale=locale, evidence=curated["variety_evidence"], signals=curated["variety_signals"])
    evidence = collect_evidence(row, regional_locales, ALL_SOURCES)
    match = _match_evidence(row, evidence, candidates)
    if curated and str(match.locale) == curated["locale"]:
        return match._replace(signals=curated["variety_signals"])
    return match._replace(signals=_serialize_signals(row, evidence))


def _match_evidence(row: DocumentRow, evidence: list[Evidence], candidates: list[Locale]) -> VarietyMatch:
    regional_locales = [locale for locale in candidates if locale.region]
    bare_locale = next((locale for locale in candidates if not locale.region), None)
    countries, source_names = combine_evidence(evidence)
    if not countries and _is_region_implied(row["language"], row["language_script"], candidates):
        return VarietyMatch(locale=regional_locales[0], evidence="language")
    if locale := _match_countries(countries, regional_locales, row["provenance"]["locale"]):
        return VarietyMatch(locale=locale, evidence="+".join(source_names))
    if bare_locale:
        return VarietyMatch(locale=bare_locale)

    locale_list = " or ".join(map(str, regional_locales))
    bare_tag = Locale(language=regional_locales[0].language, script=regional_locales[0].script)
    remedy = f"add `{bare_tag}` to the plan to keep it"
    if not countries:
        return VarietyMatch(reason="no_variety_evidence", detail=f"nothing ties it to {locale_list}; {remedy}")
    country_list = " or ".join(sorted(countries)) if len(countries) <= _MAX_LISTED_COUNTRIES else "several countries"
    detail = f"{' and '.join(source_names)} place it in {country_list}, which does not single out {locale_list}"
    return VarietyMatch(reason="other_variety", detail=f"{detail}; {remedy}")


def list_ambiguous_locales(locales: list[Locale]) -> list[Locale]:
    """Return the regional locales whose documents cannot be recognized by their language alone."""
    return [
        locale
        for locale in locales
        if locale.region
        and any(
            has_variety_data(language)
            or not _is_region_implied(language, script, [other for other in locales if other.accepts(language, script)])
            for language in locale.languages
            for script in locale.scripts
        )
    ]


def _is_region_implied(language: str, script: str, candidates: list[Locale]) -> bool:
    """Whether `language` is written mostly in one country, and all `candidates` are for that country."""
    main_country = get_primary_country(language, script)
    return main_country is not None and all(locale.region == main_country for locale in candidates)


def _serialize_signals(row: DocumentRow, evidence: list[Evidence]) -> str | None:
    signals: dict[str, list[str]] = {}
    for source_name, countries in evidence:
        signals[source_name] = sorted(countries.union(signals.get(source_name, ())))
    if unlikely_regions := get_unlikely_regions(row):
        signals["unlikely"] = sorted(unlikely_regions)
    return orjson.dumps(signals).decode() if signals else None


def _match_countries(countries: frozenset[str], locales: list[Locale], request_locale: str | None) -> Locale | None:
    """Prefer the smallest region that contains `countries`, then the only overlapping one, then `request_locale`."""
    locale_countries = {locale: list_countries(locale.region) for locale in locales}
    if countries and (containing := [locale for locale in locales if countries <= locale_countries[locale]]):
        return min(containing, key=lambda locale: len(locale_countries[locale]))
    overlapping = [locale for locale in locales if countries & locale_countries[locale]]
    if len(overlapping) == 1:
        return overlapping[0]
    return next((locale for locale in overlapping if str(locale) == request_locale), None)
