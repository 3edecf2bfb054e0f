"""The keys for the proxy, country, timezone and language of a locale's requests."""

import re
from typing import Annotated, Literal

from babel.core import get_global
from pydantic import AfterValidator, BeforeValidator, Field

from vernacorpus_core.plan.locales import get_codes_by_name, parse_locale
from vernacorpus_core.plan.proxies import split_city_name, validate_template
from vernacorpus_core.plan.sections.base import AnyCase, PlanPath, Section
from vernacorpus_core.plan.timezones import parse_timezone

ANY_COUNTRY = "any"
_LANGUAGE_RANGE = r"(\*|[A-Za-z]{1,8}(-[A-Za-z\d]{1,8})*)(;q=(0(\.\d{1,3})?|1(\.0{1,3})?))?"


def _parse_country(raw_value: str) -> str:
    if raw_value.lower() == ANY_COUNTRY:
        return ANY_COUNTRY
    codes_by_name = get_codes_by_name("territories") | {"uk": "GB"}
    code = codes_by_name.get(raw_value.casefold(), raw_value.upper())
    if not code.isalpha() or code == "ZZ" or code not in get_global("territory_languages"):
        raise ValueError(f"'{raw_value}' is not a country. Use its two letters, such as PL, or `any`.")
    return code


def _validate_city(raw_value: str) -> str:
    if not re.fullmatch(r"[a-z\d]+", "".join(split_city_name(raw_value))):
        raise ValueError("proxy providers name cities in Latin letters. Write it like Seoul.")
    return raw_value


def _parse_accept_language(raw_value: str) -> str:
    value = re.sub(r"\s*([,;=])\s*", r"\1", raw_value).replace("_", "-")
    if not re.fullmatch(rf"{_LANGUAGE_RANGE}(,{_LANGUAGE_RANGE})*", value):
        raise ValueError('write it as a browser sends it, in quotes: "pl-PL,pl;q=0.9".')
    return value


def _parse_exit_check_url(raw_value: str) -> str | None:
    if raw_value.lower() in ("off", "none", "false", "no", "never"):
        return None
    if not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", raw_value):
        raise ValueError("give the URL of a service that names the caller's country, or `off`.")
    return raw_value if raw_value.count("/") > 2 else f"{raw_value}/"


ProxyTemplate = Annotated[str, AfterValidator(validate_template)]
CommaJoined = BeforeValidator(lambda value: ",".join(map(str, value)) if isinstance(value, list) else value)


class PlanIdentity(Section):
    """Keys at the top of the plan."""

    proxy: ProxyTemplate | None = Field(default=None, repr=False, exclude=True)
    # The scope of one {session} value, and therefore of one exit address.
    proxy_session: Annotated[Literal["locale", "site"], AnyCase] = "locale"
    exit_check: Annotated[str, AfterValidator(_parse_exit_check_url)] | None = (
        "https://www.cloudflare.com/cdn-cgi/trace"
    )
    browser: PlanPath | None = None


class LocaleIdentity(Section):
    """Keys of one locale."""

    proxy: ProxyTemplate | None = Field(default=None, repr=False, exclude=True)
    country: Annotated[str, AfterValidator(_parse_country)] | None = None
    city: Annotated[str, AfterValidator(_validate_city)] | None = None
    timezone: Annotated[str, AfterValidator(parse_timezone)] | None = None
    accept_language: Annotated[str, AfterValidator(_parse_accept_language), CommaJoined] | None = None
    browser_locale: Annotated[str, AfterValidator(lambda raw_value: str(parse_locale(raw_value)))] | None = None
