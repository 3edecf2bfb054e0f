"""The headers, timezone and proxy with which a locale's requests are sent."""

import hashlib
from dataclasses import dataclass, field
from importlib.metadata import version

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.locales import Locale, get_likeliest_region, parse_locale
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.plan.proxies import DIRECT, Proxy
from vernacorpus_core.plan.sections.identity import ANY_COUNTRY
from vernacorpus_core.plan.timezones import get_timezone
from vernacorpus_core.text.opt_outs import PRODUCT_TOKEN
from vernacorpus_core.text.urls import get_politeness_domain
from vernacorpus_core.workspace.storage import Workspace

_ACCEPT_HEADER = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
# For a UN M.49 region code, the country with the largest population.
_LARGEST_COUNTRY_BY_REGION = {"419": "MX"}


@dataclass(frozen=True, slots=True)
class Identity:
    locale: str
    user_agent: str
    accept_language: str
    timezone: str | None = None
    browser_locale: str | None = None
    # The exit country that is requested from the proxy, and whether the exit check has confirmed it.
    country: str | None = None
    country_verified: bool = False
    # The proxy's URL, with its credentials. It must not appear in any log, file or message.
    proxy: str | None = field(default=None, repr=False)
    # With `proxy_session: site`, the session id in `proxy`, which is replaced for each site.
    site_session: str | None = field(default=None, repr=False)

    @classmethod
    def from_plan(cls, plan: Plan, workspace: Workspace, tag: str) -> Identity:
        locale = plan.parsed_locales[tag]
        locale_plan = plan.locales[tag]
        region = locale.region if locale.region and locale.region.isalpha() else None
        country = None if locale_plan.country == ANY_COUNTRY else locale_plan.country or region
        proxy = _parse_proxy(locale_plan.proxy or plan.proxy, tag, country)
        # The id is the same in every process and round, so that the proxy keeps the same exit address.
        session_id = _hash_session_id(f"{workspace.root} {tag}")
        accept_language = locale_plan.accept_language or build_accept_language(
            parse_locale(locale_plan.browser_locale or tag)
        )
        return cls(
            locale=tag,
            user_agent=f"Mozilla/5.0 (compatible; {PRODUCT_TOKEN}/{version('vernacorpus')}; +{plan.contact})",
            accept_language=accept_language,
            timezone=locale_plan.timezone
            or get_timezone(country or region or _guess_country(locale), locale_plan.city),
            browser_locale=locale_plan.browser_locale or next(iter(_parse_language_tags(accept_language)), tag),
            country=country if proxy else None,
            proxy=proxy.format_url(country, locale_plan.city, session_id) if proxy else None,
            site_session=session_id if plan.proxy_session == "site" else None,
        )

    @property
    def request_headers(self) -> dict[str, str]:
        return {"User-Agent": self.user_agent, "Accept": _ACCEPT_HEADER, "Accept-Language": self.accept_language}

    @property
    def languages(self) -> list[str]:
        """The value of `navigator.languages`."""
        return list(dict.fromkeys([self.browser_locale or self.locale, *_parse_language_tags(self.accept_language)]))

    def get_proxy_url(self, url: str) -> str | None:
        """Return scheme://user:password@host:port, with the credentials percent-encoded."""
        if self.proxy and self.site_session:
            return self.proxy.replace(
                self.site_session, _hash_session_id(f"{self.site_session} {get_politeness_domain(url)}")
            )
        return self.proxy


def _parse_proxy(template: str | None, tag: str, country: str | None) -> Proxy | None:
    if not template or template == DIRECT:
        return None
    try:
        proxy = Proxy.from_template(template)
    except ValueError as error:
        raise UserError(f"The proxy of {tag}: {error}") from None
    if proxy.has_placeholder("country") and not country:
        example_country = _guess_country(parse_locale(tag)) or "DE"
        raise UserError(
            f"The proxy takes a country, but {tag} names none. Add its exit, such as `country: {example_country}`."
        )
    return proxy


def _guess_country(locale: Locale) -> str | None:
    """Return the country with the most speakers, for a `locale` that names none."""
    likeliest_country = get_likeliest_region(str(Locale(locale.language, locale.script)))
    if locale.region and not (likeliest_country and locale.covers_region(likeliest_country)):
        return _LARGEST_COUNTRY_BY_REGION.get(locale.region, likeliest_country)
    return likeliest_country


def build_accept_language(locale: Locale) -> str:
    """List tags from the most specific to the bare language, since servers match complete tags."""
    language = locale.language
    tags = (locale, Locale(language, locale.script), Locale(language, None, locale.region), Locale(language))
    ordered_tags = dict.fromkeys([*(str(tag) for tag in tags if str(tag) != language), *locale.language_tags])
    return ",".join(f"{tag};q={1 - rank / 10:.1f}" if rank else tag for rank, tag in enumerate(ordered_tags))


def _parse_language_tags(accept_language: str) -> list[str]:
    return [tag for item in accept_language.split(",") if (tag := item.partition(";")[0]) != "*"]


def _hash_session_id(name: str) -> str:
    # Every known provider accepts eight alphanumeric characters.
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
