"""The coverage plan: what a user needs, by locale."""

import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.locales import Locale, names_main_member, parse_locale
from vernacorpus_core.plan.sections.base import (
    Amount,
    AnyCase,
    Genre,
    OneOrMore,
    PlanPath,
    Section,
    Share,
    make_key_error,
)
from vernacorpus_core.plan.sections.crawl import CrawlSettings
from vernacorpus_core.plan.sections.dedup import PlanDedup
from vernacorpus_core.plan.sections.filters import Filters, LocaleFilters, PlanFilters
from vernacorpus_core.plan.sections.identity import LocaleIdentity, PlanIdentity
from vernacorpus_core.plan.sections.language import PlanLanguage
from vernacorpus_core.plan.sections.mix import PlanMix
from vernacorpus_core.plan.sections.pii import PiiSettings
from vernacorpus_core.plan.sections.seeds import LocaleSeeds, PlanSeeds, parse_http_url
from vernacorpus_core.plan.sections.selection import PlanSelection
from vernacorpus_core.plan.sections.taggers import PlanTaggers, validate_bound_names
from vernacorpus_core.text.exclude_list import is_exclude_pattern
from vernacorpus_core.text.page_types import DEFAULT_PAGE_TYPES, PageType


class Target(Section):
    tokens: Amount | None = None
    documents: Amount | None = None

    def __bool__(self) -> bool:
        return bool(self.tokens or self.documents)


class LocalePlan(LocaleSeeds, LocaleIdentity, LocaleFilters):
    target: Target = Target()
    genres: dict[Genre, Share] = Field(default_factory=dict)
    recipe: Annotated[Literal["text", "interleaved"], AnyCase] = "text"
    language_sample: PlanPath | None = None
    members: bool = True

    @model_validator(mode="after")
    def _validate_genre_shares(self) -> Self:
        if (total := sum(self.genres.values())) > 1 + 1e-9:
            raise make_key_error(
                "genres", f"the shares add up to {total:g}. They are parts of one target: keep them to 1."
            )
        return self


def _validate_name(name: str) -> str:
    if not name.strip(". ") or re.search(r"[/\\\x00-\x1f]", name):
        raise ValueError("the name becomes a directory under runs/. Use letters, digits and dashes.")
    return name


def _validate_contact(contact: str) -> str:
    if not (contact.isascii() and contact.isprintable() and re.search(r"\w[.@]\w|://", contact)):
        raise ValueError("site owners use this to reach you. Give a URL or an email address, in ASCII.")
    return contact


def _parse_exclude_entry(raw_value: str) -> str:
    if not is_exclude_pattern(raw_value):
        return parse_http_url(raw_value)
    if not raw_value.strip("*/?"):
        raise ValueError(f"the pattern '{raw_value}' matches every address. Write it like */tag/*.")
    return raw_value


def _normalise_locale_keys(locales: Any) -> Any:
    """`all` gives an empty mapping, which `curate` fills."""
    if str(locales).strip("[]' ").lower() == "all":
        return {}
    if not locales:
        raise ValueError("this is empty. Name some locales, or write `all`.")
    if isinstance(locales, str):
        locales = re.split(r"\s*[,;]\s*", locales)
    if isinstance(locales, list) and all(isinstance(name, str) for name in locales):
        locales = dict.fromkeys(locales)
    if not isinstance(locales, dict):
        return locales
    settings_by_tag: dict[str, Any] = {}
    for raw_value, settings in locales.items():
        try:
            tag = str(parse_locale(str(raw_value)))
        except ValueError as error:
            raise make_key_error(raw_value, str(error)) from None
        if tag in settings_by_tag:
            raise make_key_error(raw_value, f"'{raw_value}' names {tag} a second time. Merge the two entries.")
        if names_main_member(str(raw_value)) and isinstance(settings, dict | None):
            settings = {"members": False, **(settings or {})}
        settings_by_tag[tag] = settings
    return settings_by_tag


class Plan(PlanIdentity, PlanSeeds, PlanLanguage, PlanFilters, PlanTaggers, PlanSelection, PlanDedup, PlanMix):
    name: Annotated[str, AfterValidator(_validate_name)]
    locales: Annotated[dict[str, LocalePlan], BeforeValidator(_normalise_locale_keys)]
    contact: Annotated[str, AfterValidator(_validate_contact)] | None = None
    exclude: Annotated[tuple[Annotated[str, AfterValidator(_parse_exclude_entry)], ...], OneOrMore] = ()
    page_types: Annotated[tuple[Annotated[PageType, AnyCase], ...], OneOrMore, Field(min_length=1)] = DEFAULT_PAGE_TYPES
    text_format: Annotated[Literal["plain", "markdown"], AnyCase] = "plain"
    crawl: CrawlSettings = CrawlSettings()
    pii: PiiSettings = PiiSettings()
    _has_all_locales: bool = False

    @model_validator(mode="after")
    def _validate_bound_names(self) -> Self:
        filters_by_location: dict[tuple[str, ...], Filters] = {("filters",): self.filters}
        filters_by_location |= {("locales", tag, "filters"): locale.filters for tag, locale in self.locales.items()}
        validate_bound_names(filters_by_location, self.taggers)
        return self

    def model_post_init(self, context: Any) -> None:
        self._has_all_locales = not self.locales

    @property
    def has_all_locales(self) -> bool:
        """Whether the plan says `locales: all`. This stays true after `replace_locales`."""
        return self._has_all_locales

    def replace_locales(self, tags: list[str]) -> Self:
        plan = self.model_copy(update={"locales": dict.fromkeys(tags, LocalePlan())})
        vars(plan).pop("parsed_locales", None)
        return plan

    @cached_property
    def seed_genres(self) -> dict[str, dict[str, str]]:
        """The genres of the labelled seeds, by locale tag and seed URL."""
        genres_by_locale: dict[str, dict[str, str]] = {}
        for tag, locale in self.locales.items():
            for seed in locale.seeds:
                if seed.genre:
                    genres_by_locale.setdefault(tag, {})[seed.url] = seed.genre
        return genres_by_locale

    @cached_property
    def parsed_locales(self) -> dict[str, Locale]:
        return {tag: replace(parse_locale(tag), takes_members=locale.members) for tag, locale in self.locales.items()}

    @property
    def interleaved_locales(self) -> list[str]:
        """The locales whose documents keep their images."""
        return [tag for tag, locale in self.locales.items() if locale.recipe == "interleaved"]

    def find_locale(self, raw_value: str) -> str:
        """Return the plan's tag for a locale that was given on the command line."""
        try:
            tag = str(parse_locale(raw_value))
        except ValueError as error:
            raise UserError(str(error)) from None
        if tag not in self.locales:
            raise UserError(f"The plan has no locale {tag}. It has: {', '.join(self.locales)}.")
        return tag

    def dump_portable_settings(self, keys: dict[str, Any]) -> dict[str, Any]:
        """Return the non-default values of `keys`, with paths cut to file names so that a moved plan compares equal."""
        values: dict[str, Any] = _strip_directories(self.model_dump(mode="json", include=keys, exclude_defaults=True))
        return values


def _strip_directories(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strip_directories(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_strip_directories(item) for item in value]
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
