"""The keys for seeds, seed lists and search."""

from pathlib import Path
from typing import Annotated, Any

from ada_url import URL
from pydantic import AfterValidator, BeforeValidator, ValidationInfo

from vernacorpus_core.plan.sections.base import Amount, Genre, OneOrMore, Section, normalise_key

PUBLISHERS = ("crux", "tranco", "common-crawl", "web-languages")


def parse_http_url(raw_value: str) -> str:
    """Parse an http(s) URL as a browser does; a bare host name means https."""
    try:
        url = URL(raw_value if "://" in raw_value else f"https://{raw_value}")
    except ValueError:
        url = None
    if url is None or url.protocol not in ("http:", "https:"):
        raise ValueError(f"'{raw_value}' is not a web address. Write it like https://gazeta.example/.")
    if url.username or url.password:
        raise ValueError("a web address may not hold a user name or a password. Remove them.")
    url.hash = ""
    return url.href


HttpUrl = Annotated[str, AfterValidator(parse_http_url)]


class Seed(Section):
    url: HttpUrl
    genre: Genre | None = None


def _expand_seed_shorthand(seed: Any) -> Any:
    return {"url": seed} if isinstance(seed, str) else seed


def resolve_list_source(raw_value: str, directory: str | Path = ".") -> str:
    """Return a publisher's name, a URL, or the absolute path of a file or directory."""
    name = normalise_key(raw_value).replace("_", "-")
    if name in PUBLISHERS:
        return name
    if "://" in raw_value:
        parse_http_url(raw_value)
        return raw_value
    return str((Path(directory) / Path(raw_value).expanduser()).resolve())


def _resolve_list_in_plan(raw_value: str, info: ValidationInfo) -> str:
    return resolve_list_source(raw_value, (info.context or {}).get("directory", "."))


def _parse_service_url(raw_value: str) -> str:
    if "://" not in raw_value:
        raise ValueError(f"'{raw_value}' needs http:// or https:// in front, as in http://localhost:8888.")
    return parse_http_url(raw_value)


_ServiceUrl = Annotated[str, AfterValidator(_parse_service_url)]
_SeedLists = Annotated[tuple[Annotated[str, AfterValidator(_resolve_list_in_plan)], ...], OneOrMore]


class PlanSeeds(Section):
    """Keys at the top of the plan."""

    # For the locales that name no seeds, hubs or lists of their own.
    seed_lists: _SeedLists = ("web-languages", "crux", "tranco")
    # The maximum number of seeds that one list gives one locale.
    max_seeds: Amount = 20_000
    searxng: _ServiceUrl | None = None


class LocaleSeeds(Section):
    """Keys of one locale."""

    seeds: Annotated[tuple[Annotated[Seed, BeforeValidator(_expand_seed_shorthand)], ...], OneOrMore] = ()
    seed_lists: _SeedLists = ()
    # Directories and portals: the sites that they link to become seeds.
    hubs: Annotated[tuple[HttpUrl, ...], OneOrMore] = ()
    queries: Annotated[tuple[str, ...], OneOrMore] = ()
    # An instance that searches from this locale's country, in place of the plan's.
    searxng: _ServiceUrl | None = None
