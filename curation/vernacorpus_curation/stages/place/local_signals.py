"""Maps phone prefixes, currencies and postal addresses to countries."""

import re
from collections.abc import Iterable
from functools import cache

from babel.core import get_global

from vernacorpus_core.plan.locales import get_codes_by_name

_SAMPLE_LENGTH = 5000
_PHONE_NUMBER = re.compile(r"\+\d{1,3}\)?[ .-]?\(?\d[\d ().-]{6,14}\d")
_CURRENCY_CODE = re.compile(r"(?<=\d )[A-Z]{3}\b|\b[A-Z]{3}(?= ?\$ ?\d)")
# Prices are given in these currencies worldwide.
_INTERNATIONAL_CURRENCIES = frozenset(("USD", "EUR"))
# An ISO 3166 code, or a subdivision such as MX-JAL.
_COUNTRY_CODE = re.compile(r"([A-Za-z]{2})(?:-\w{1,3})?")


def find_text_countries(text: str) -> list[str]:
    """Return the countries of the international phone numbers in `text`, and of its prices with a currency code."""
    sample = text[:_SAMPLE_LENGTH]
    countries = get_phone_countries(_PHONE_NUMBER.findall(sample))
    return sorted(countries | get_currency_countries(_CURRENCY_CODE.findall(sample)))


def get_phone_countries(numbers: Iterable[str]) -> set[str]:
    """Each of `numbers` starts with a plus sign. A prefix that several countries share, such as +1, gives none."""
    countries: set[str] = set()
    for number in numbers:
        from phonenumbers import COUNTRY_CODE_TO_REGION_CODE

        digits = re.sub(r"\D", "", number)
        for length in range(2, min(len(digits), 3) + 1):
            # The first region is the main one: +44 also serves Guernsey.
            countries.update(COUNTRY_CODE_TO_REGION_CODE.get(int(digits[:length]), ())[:1])
    return countries


def get_currency_countries(codes: Iterable[str]) -> set[str]:
    return {country for code in codes if (country := _load_countries_by_currency().get(code.upper()))}


def parse_country(value: str, language: str) -> str | None:
    """Parse a country's code, or its name in English or in `language`."""
    if match := _COUNTRY_CODE.fullmatch(value.strip()):
        return match[1].upper()
    name = value.strip().casefold()
    return get_codes_by_name("territories", language).get(name) or get_codes_by_name("territories").get(name)


@cache
def _load_countries_by_currency() -> dict[str, str]:
    """A national currency's code starts with its country's, which tells GB from Jersey for GBP."""
    return {
        code: country
        for country, currencies in get_global("territory_currencies").items()
        for code, _, end_date, is_tender in currencies
        if is_tender and not end_date and code.startswith(country) and code not in _INTERNATIONAL_CURRENCIES
    }
