"""The `dedup` and `translations` sections."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from vernacorpus_core.plan.sections.base import AnyCase, OneOrMore, Section, Share
from vernacorpus_core.plan.sections.seeds import HttpUrl
from vernacorpus_core.plan.sections.selection import LocalPaths


class DedupSettings(Section):
    enabled: bool = True
    threshold: Annotated[Share, Field(ge=0.3)] = 0.7
    url_threshold: Share = 0.3
    boilerplate: bool = True
    boilerplate_pages: Annotated[int, Field(ge=2)] = 3
    boilerplate_sites: Annotated[int, Field(ge=2)] = 8
    reference_corpora: LocalPaths = ()


class TranslationSettings(Section):
    link: bool = True
    versions: Annotated[Literal["all", "one"], AnyCase] = "all"
    machine: Annotated[Literal["reject", "keep"], AnyCase] = "reject"
    many_languages: Annotated[int, Field(ge=2)] = 30
    human_sites: Annotated[tuple[HttpUrl, ...], OneOrMore] = ()


def _expand_switch(value: Any) -> Any:
    """`dedup: off` is short for `dedup: {enabled: off}`."""
    return {"enabled": value} if isinstance(value, str | bool) else value


class PlanDedup(Section):
    """Keys at the top of the plan."""

    dedup: Annotated[DedupSettings, BeforeValidator(_expand_switch)] = DedupSettings()
    translations: TranslationSettings = TranslationSettings()
