"""Maps languages to countries, and countries to their official languages."""

from functools import cache
from importlib.resources import files

import yaml
from babel.core import get_global

from vernacorpus_core.plan.locales import get_iso3_code, get_likeliest_region


@cache
def get_primary_country(language: str, script: str) -> str | None:
    """Return the country in which most text in `language` and `script` is written, if there is such a country."""
    table = yaml.safe_load(files(__package__).joinpath("data/homelands.yaml").read_bytes())
    return None if language in table["widespread"].split() else get_likeliest_region(f"{language}-{script}")


@cache
def get_official_languages(country: str | None) -> frozenset[str]:
    """Return the languages that are official in `country`, including de facto and regional ones."""
    languages = get_global("territory_languages").get(country or "", {})
    return frozenset(
        get_iso3_code(name.partition("_")[0]) for name, usage in languages.items() if usage["official_status"]
    )
