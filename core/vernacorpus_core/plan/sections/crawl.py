"""The `crawl` section."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from vernacorpus_core.plan.amounts import parse_duration, parse_size
from vernacorpus_core.plan.sections.base import Amount, AnyCase, Number, Section


class CrawlSettings(Section):
    delay: Annotated[Number, Field(ge=0)] = 1.0
    render: Annotated[Literal["auto", "never", "always"], AnyCase] = "auto"
    # Budgets, for all locales together and counted across runs: pages stored, bytes on the wire, seconds of crawling.
    max_pages: Amount | None = None
    max_bytes: Annotated[int, BeforeValidator(parse_size)] | None = None
    max_time: Annotated[float, BeforeValidator(parse_duration)] | None = None
