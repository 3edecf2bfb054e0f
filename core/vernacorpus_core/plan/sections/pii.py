"""The `pii` section."""

import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from vernacorpus_core.errors import suggest_choice
from vernacorpus_core.plan.sections.base import AnyCase, Section, make_key_error

_PiiType = Literal["email", "iban", "national_id", "card", "ip", "phone"]
PII_TYPES: tuple[_PiiType, ...] = get_args(_PiiType)
_Name = Annotated[str, AnyCase]


def _split_types(types: Any) -> Any:
    if isinstance(types, str):
        return [] if types.lower() == "none" else re.split(r"\s*[,;]\s*", types)
    return types


def _validate_pattern(pattern: str) -> str:
    try:
        if re.compile(pattern).fullmatch(""):
            raise ValueError("this pattern matches empty text. Make it match at least one character.")
    except re.error as error:
        raise ValueError(f"this is not a regular expression: {error}. Put it in single quotes.") from None
    return pattern


class PiiSettings(Section):
    types: Annotated[tuple[Annotated[_PiiType, AnyCase], ...], BeforeValidator(_split_types)] = PII_TYPES
    patterns: dict[_Name, Annotated[str, AfterValidator(_validate_pattern)]] = Field(default_factory=dict)
    tokens: dict[_Name, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _validate_token_names(self) -> Self:
        valid_names = [*PII_TYPES, *self.patterns]
        if unknown_names := [name for name in self.tokens if name not in valid_names]:
            suggestion = suggest_choice(unknown_names[0], valid_names)
            raise make_key_error(
                "tokens",
                f"'{unknown_names[0]}' is neither a type nor a pattern. {suggestion}",
            )
        return self

    def get_token(self, kind: str) -> str:
        return self.tokens.get(kind, f"<{kind.upper()}>")
