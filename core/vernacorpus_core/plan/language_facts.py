"""The scripts, countries and member languages of a language. CLDR is the first source, and LinguaMeta the second."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import langcodes
from langcodes.data_dicts import LIKELY_SUBTAGS

# The labels of the text that a locale accepts when it names a macrolanguage, the main one first. This is narrower than
# ISO 639-3, which would give Indonesian to `ms` and Võro to `et`: a member is listed if readers of the macrolanguage
# regard it as theirs.
_MEMBERS = {
    "ara": "ara arz apc ajp acm acq aeb ars ary arq",
    "din": "din dip",
    "ful": "ful fue fuf fuq",
    "hbs": "srp hrv bos",
    "kur": "kur ckb sdh",
    "nor": "nob nno",
    "orm": "orm hae",
    "que": "que quz qub quf quh qul qup quw qvc qve qvi qvm qvn qvo qvs qvw qvz qwh qxh qxl qxn qxo qxr",
    "rom": "rom rmc rmo",
    "sqi": "sqi aln",
    "tmh": "tmh taq",
    "zap": "zap zaa zad zae zas zaw zca zpc zpi zpq zpt zpz",
    "zgh": "zgh tzm",
    "zho": "zho yue",
}
# Scripts of members that CLDR does not list for their macrolanguage.
MEMBER_SCRIPTS = {"ku": ("Arab",), "sh": ("Cyrl",)}
# Scripts of built-in languages for which neither source has one.
_MISSING_SCRIPTS = {"ajp": ("Arab",), "nit": ("Telu",)}


class LanguageFacts(NamedTuple):
    """The default script and the main country come first. A tuple is empty if no source knows."""

    scripts: tuple[str, ...]
    countries: tuple[str, ...]


def list_member_languages(code: str) -> tuple[str, ...]:
    return tuple(_MEMBERS.get(code, code).split())


@cache
def get_language_facts(tag: str) -> LanguageFacts:
    """`tag` is a language with an optional script and region, which CLDR takes into account."""
    parsed = langcodes.Language.get(tag).prefer_macrolanguage()
    # For a language that it lacks, CLDR's fallback is the Latin script and the United States.
    cldr_tag = parsed.maximize() if parsed.language in LIKELY_SUBTAGS else parsed
    scripts = (cldr_tag.script,) if cldr_tag.script else ()
    if cldr_tag.territory not in (None, "ZZ") and scripts:
        return LanguageFacts(scripts=scripts, countries=(str(cldr_tag.territory),))
    facts = _load_linguameta().get(str(parsed.language), LanguageFacts(scripts=(), countries=()))
    countries = (parsed.territory,) if parsed.territory else facts.countries
    return LanguageFacts(
        scripts=scripts or facts.scripts or _MISSING_SCRIPTS.get(str(parsed.language), ()), countries=countries
    )


@cache
def _load_linguameta() -> dict[str, LanguageFacts]:
    _, *lines = files(__package__).joinpath("languages.tsv").read_text("utf-8").splitlines()
    rows = (line.split("\t") for line in lines)
    return {
        language: LanguageFacts(scripts=tuple(scripts.split()), countries=tuple(countries.split()))
        for language, scripts, countries in rows
    }
