"""Bounds on measurements and on taggers' scores, and host blocklists."""

import math
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    ValidatorFunctionWrapHandler,
    WrapSerializer,
    WrapValidator,
    create_model,
    model_validator,
)

from vernacorpus_core.plan.amounts import parse_amount, parse_decimal
from vernacorpus_core.plan.rule_table import RULES, BoundType
from vernacorpus_core.plan.sections.base import Amount, Number, OneOrMore, PlanPath, Section, Share

_PERCENTILE_PATTERN = re.compile(r"p(\d+(?:[.,]\d+)?)")


@dataclass(frozen=True, slots=True)
class Percentile:
    """A bound that `curate` computes from each language's values."""

    # From 0 to 100.
    rank: float


class ImageBounds(NamedTuple):
    """The bounds of an interleaved locale on a document's kept images, and on an image's shorter side in pixels."""

    min_images: int
    max_images: int | None
    min_image_side: int


# None turns the rule off.
type PlanBound = float | Percentile | None


def _is_off(value: Any) -> bool:
    return str(value).strip().lower() in ("off", "none", "no", "false")


def _parse_bound(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
    if _is_off(value):
        return None
    if match := _PERCENTILE_PATTERN.fullmatch(str(value).strip().lower()):
        rank = float(parse_decimal(match[1]))
        if rank > 100:
            raise ValueError(f"{value} is not a percentile. Use p0 to p100.")
        return Percentile(rank=rank)
    bound = handler(value)
    if math.isnan(bound):
        raise ValueError("a bound is a number, a percentile such as p90, or `off`.")
    return bound


def _serialize_bound(bound: PlanBound, handler: SerializerFunctionWrapHandler) -> Any:
    return f"p{bound.rank:g}" if isinstance(bound, Percentile) else handler(bound)


def _parse_minimum(value: Any) -> int:
    return 0 if _is_off(value) or str(value).strip() == "0" else parse_amount(value)


def _parse_maximum(value: Any) -> int | None:
    return None if _is_off(value) else parse_amount(value)


_NumberBound = Annotated[Number | None, WrapValidator(_parse_bound), WrapSerializer(_serialize_bound)]
_FIELD_TYPES = {
    BoundType.SHARE: Annotated[Share | None, WrapValidator(_parse_bound), WrapSerializer(_serialize_bound)],
    BoundType.NUMBER: _NumberBound,
    BoundType.AMOUNT: Annotated[Amount | None, WrapValidator(_parse_bound), WrapSerializer(_serialize_bound)],
}


class _FiltersBase(Section):
    """`Filters` adds a field for each built-in rule. Extra keys are bounds on taggers, which `Plan` validates."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, _NumberBound] = Field(init=False)

    blocklist: Annotated[tuple[PlanPath, ...], OneOrMore] = ()
    min_images: Annotated[int | None, BeforeValidator(_parse_minimum)] = None
    max_images: Annotated[int | None, BeforeValidator(_parse_maximum)] = None
    min_image_side: Annotated[int | None, BeforeValidator(_parse_minimum)] = None

    @model_validator(mode="before")
    @classmethod
    def _expand_off(cls, data: Any) -> Any:
        return {rule.name: "off" for rule in RULES} if isinstance(data, str | bool) and _is_off(data) else data

    @classmethod
    def accepts_key(cls, name: str) -> bool:
        return name in cls.model_fields or re.fullmatch(r"(?:min|max)_\w+", name) is not None

    @property
    def bounds(self) -> dict[str, PlanBound]:
        """The bounds that the plan sets. A rule that is absent keeps the profile's bound."""
        builtin_bounds = {rule.name: getattr(self, rule.name) for rule in RULES if rule.name in self.model_fields_set}
        return dict(sorted({**builtin_bounds, **self.__pydantic_extra__}.items()))

    @property
    def image_bounds(self) -> dict[str, Any]:
        """The fields of `ImageBounds` that the plan sets."""
        return {name: getattr(self, name) for name in ImageBounds._fields if name in self.model_fields_set}

    @property
    def is_off(self) -> bool:
        return self.bounds == {rule.name: None for rule in RULES}


if TYPE_CHECKING:
    Filters = _FiltersBase
else:
    Filters = create_model(
        "Filters",
        __base__=_FiltersBase,
        __module__=__name__,
        **{rule.name: (_FIELD_TYPES[rule.bound_type], None) for rule in RULES},
    )


class PlanFilters(Section):
    """Keys at the top of the plan."""

    filters: Filters = Filters()


class LocaleFilters(Section):
    """Keys of one locale."""

    filters: Filters = Filters()
