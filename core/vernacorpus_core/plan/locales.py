"""Parses locale names, and looks up their languages, scripts and regions in CLDR."""

import difflib
import re
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Literal

import babel
import langcodes
from babel.core import get_global

from vernacorpus_core.plan.language_facts import MEMBER_SCRIPTS, get_language_facts, list_member_languages

# Individual languages that models predict and that CLDR does not map to their macrolanguage.
_CANONICAL_CODES = {"zlm": "msa", "pbt": "pus", "quy": "que", "fuv": "ful", "gom": "kok", "mww": "hmn"}
# Built-in languages whose codes are newer than the registry of langcodes.
_NEWER_CODES = ("isv", "rsk", "tok")
# langcodes replaces these by sr-Latn, which would leave out Croatian, Bosnian and Cyrillic text.
_SERBO_CROATIAN_CODES = ("sh", "hbs")
# ISO 15924 codes that a locale may name, with the script labels that such text gets.
_SCRIPT_LABELS = {"Kore": ("Hang",), "Hani": ("Hans", "Hant"), "Aran": ("Arab",)}
_MIN_COMMON_SCRIPT_PERCENT = 10
# Low enough for a name with a prefix, as Kirundi is for Rundi.
_MIN_NAME_SIMILARITY = 0.75
# The areas of UN M49 that language tags use.
_AREAS = {
    "005": "AR BO BR CL CO EC FK GF GY PE PY SR UY VE",
    "013": "BZ CR GT HN MX NI PA SV",
    "029": "AG AI AW BB BL BQ BS CU CW DM DO GD GP HT JM KN KY LC MF MQ MS PR SX TC TT VC VG VI",
}
_AREAS["419"] = " ".join(_AREAS.values())


@dataclass(frozen=True, slots=True)
class Locale:
    """A BCP 47 language, with a script and a region where they were named."""

    language: str
    script: str | None = None
    region: str | None = None
    # If false, a macrolanguage accepts only its main member.
    takes_members: bool = True

    def __str__(self) -> str:
        return "-".join(filter(None, (self.language, self.script, self.region)))

    @property
    def languages(self) -> tuple[str, ...]:
        """The ISO 639-3 labels of the text that this locale accepts."""
        code = "hbs" if self.language in _SERBO_CROATIAN_CODES else get_iso3_code(self.language)
        languages = list_member_languages(code)
        return languages if self.takes_members else languages[:1]

    @property
    def scripts(self) -> tuple[str, ...]:
        """The named script, or else every script in common use, the default one first."""
        scripts = (self.script,) if self.script else _list_common_scripts(self.language, self.region)
        return tuple(label for script in scripts for label in _SCRIPT_LABELS.get(script, (script,)))

    @property
    def language_tags(self) -> tuple[str, ...]:
        """The codes under which sites and CLDR list the language. They know Serbo-Croatian by its members."""
        return ("sh", "sr", "hr", "bs") if self.language in _SERBO_CROATIAN_CODES else (self.language,)

    def accepts(self, language: str, script: str) -> bool:
        return language in self.languages and script in self.scripts

    def covers_region(self, region: str) -> bool:
        """Whether this locale's region is that country or, like 419, contains it."""
        return self.region == region or region in list_countries(self.region)


@cache
def get_iso3_code(code: str) -> str:
    """Return the canonical ISO 639-3 code of a language: ms, msa and zsm all give msa."""
    standard = langcodes.Language.get(code).prefer_macrolanguage().to_alpha3()
    return _CANONICAL_CODES.get(standard, standard)


def parse_locale(raw_value: str) -> Locale:
    """Parse a name such as pl-PL, pl_PL, PL-pl, pol, pl_PL.UTF-8, pol_Latn or Polish."""
    if raw_value.strip().casefold() == "all":
        raise ValueError("`all` stands for every language, and cannot be combined with locales or have a target.")
    try:
        return _parse_locale_tag(raw_value)
    except LookupError as error:
        raise ValueError(f"'{raw_value}' is not a locale. {_suggest_locale(error.args[0])}") from None


def _parse_locale_tag(raw_value: str) -> Locale:
    """Raise `LookupError` with the normalized text for an unknown language, and `ValueError` for any other fault."""
    text = re.sub(r"(?i)\.utf-?8$", "", raw_value.strip())
    if name_match := re.fullmatch(r"([^\W\d_][^()_-]{3,}?)\s*(?:\((.+)\))?", text):
        language, region = name_match.groups()
        text = get_codes_by_name("languages").get(language.casefold(), language)
        if region:
            text += "-" + get_codes_by_name("territories").get(region.strip().casefold(), region.strip())
    language_subtag, *other_subtags = re.split(r"[-_\s]+", text)
    if language_subtag.lower() in _SERBO_CROATIAN_CODES:
        return replace(_parse_locale_tag("-".join(["sr", *other_subtags])), language="sh")
    try:
        tag = langcodes.Language.get(re.sub(r"\s+", "-", text)).prefer_macrolanguage()
    except ValueError:
        tag = langcodes.Language.make()
    if not tag.language or not (tag.language in _NEWER_CODES or langcodes.Language.make(tag.language).is_valid()):
        raise LookupError(text)
    has_valid_subtags = langcodes.Language.make(script=tag.script, territory=tag.territory).is_valid()
    if not has_valid_subtags or tag.variants or tag.extlangs or tag.extensions or tag.private:
        raise ValueError(f"'{raw_value}' has an unknown script or region. Write it like pl-PL or sr-Cyrl-RS.")
    return Locale(language=tag.language, script=tag.script, region=tag.territory)


def names_main_member(raw_value: str) -> bool:
    """Return whether `raw_value` is a locale such as kmr or cmn, whose tag is that of a macrolanguage with members."""
    subtag = re.split(r"[-_\s]", raw_value.strip())[0].lower()
    locale = read_locale(subtag)
    if not locale or len(locale.languages) == 1 or len(subtag) != 3:
        return False
    return langcodes.Language.get(subtag).language != locale.language and subtag not in _SERBO_CROATIAN_CODES


def read_locale(raw_value: str | None) -> Locale | None:
    """Parse the locale that a page declares. Return None if the value is not a locale."""
    return _parse_locale_or_none(raw_value.strip()[:35]) if raw_value else None


@lru_cache(maxsize=4096)
def _parse_locale_or_none(raw_value: str) -> Locale | None:
    try:
        return _parse_locale_tag(raw_value)
    except LookupError, ValueError:
        return None


def get_likeliest_region(language: str) -> str | None:
    return next(iter(get_language_facts(language).countries), None)


def _suggest_locale(text: str) -> str:
    name = re.split(r"[-_]", text)[0]
    country = name.upper()
    if country in get_global("territory_languages"):
        language = langcodes.Language.make(territory=country).maximize().language
        return f"{country} is a country: did you mean '{language}-{country}'?"
    codes_by_name = get_codes_by_name("languages")
    for close_name in difflib.get_close_matches(name.casefold(), codes_by_name, n=1, cutoff=_MIN_NAME_SIMILARITY):
        return f"Did you mean '{codes_by_name[close_name]}' ({close_name.title()})?"
    return "Write an ISO 639 language code with an optional script and region, such as pl-PL or sr-Cyrl-RS."


@cache
def get_codes_by_name(kind: Literal["languages", "territories"], language: str = "en") -> dict[str, str]:
    """Return CLDR's codes by their case-folded names in `language`. It is empty if CLDR lacks that language."""
    try:
        names_by_code = getattr(babel.Locale.parse(language), kind)
    except babel.UnknownLocaleError, ValueError:
        return {}
    return {name.casefold(): code for code, name in names_by_code.items()}


@cache
def list_countries(region: str | None) -> frozenset[str]:
    """Return the countries of an area such as 419, or else the country itself."""
    return frozenset(_AREAS.get(region, region).split()) if region else frozenset()


@cache
def _list_common_scripts(language: str, region: str | None) -> tuple[str, ...]:
    default_scripts = get_language_facts(str(Locale(language=language, region=region))).scripts or ("Latn",)
    scripts = dict.fromkeys(default_scripts + MEMBER_SCRIPTS.get(language, ()))
    by_territory = get_global("territory_languages")
    for territory_languages in [by_territory[region]] if region and region in by_territory else by_territory.values():
        for name, usage in territory_languages.items():
            code, _, script = name.partition("_")
            is_common = (
                usage["official_status"] == "official" or usage["population_percent"] >= _MIN_COMMON_SCRIPT_PERCENT
            )
            if code == language and script and is_common:
                scripts[script] = None
    return tuple(scripts)
