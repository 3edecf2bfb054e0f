"""The base class and the value types of the plan's sections."""

from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator
from pydantic_core import PydanticCustomError

from vernacorpus_core.errors import suggest_choice
from vernacorpus_core.plan.amounts import parse_amount, parse_decimal


def normalise_key(key: object) -> str:
    return str(key).strip().lower().replace("-", "_").replace(" ", "_")


def make_key_error(key: str, message: str) -> PydanticCustomError:
    """Return an error that the loader reports on the line of `key`."""
    return PydanticCustomError("key", "{message}", {"key": key, "message": message})


def resolve_plan_path(path: str, info: ValidationInfo) -> str:
    """Files that a plan names are relative to the plan, wherever the command runs."""
    return str(Path((info.context or {}).get("directory", ".")) / Path(path).expanduser())


Amount = Annotated[int, BeforeValidator(parse_amount)]
Number = Annotated[float, BeforeValidator(parse_decimal)]
Share = Annotated[Number, Field(ge=0, le=1)]
PlanPath = Annotated[str, AfterValidator(resolve_plan_path)]
AnyCase = BeforeValidator(normalise_key)
OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])

_Genre = Literal["news", "forum", "government", "commerce", "reference", "technical", "blog", "other"]
Genre = Annotated[_Genre, AnyCase]
GENRES: tuple[str, ...] = get_args(_Genre)


class Section(BaseModel):
    """Keys match in any letter case, an empty value means the default, and an unknown key is an error."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, defer_build=True)

    @classmethod
    def accepts_key(cls, name: str) -> bool:
        return name in cls.model_fields

    @model_validator(mode="before")
    @classmethod
    def _normalise_keys(cls, data: Any) -> Any:
        if data is None:
            return {}
        if not isinstance(data, dict):
            return data
        values: dict[str, Any] = {}
        for key, value in data.items():
            name = normalise_key(key)
            if not cls.accepts_key(name):
                # With no space after its colon, a key includes its value, which may be a proxy's password.
                key_prefix, colon, _ = str(key).partition(":")
                remedy = "Put a space after the colon." if colon else suggest_choice(name, cls.model_fields)
                raise make_key_error(key, f"unknown key '{key_prefix}{colon}'. {remedy}")
            if name in values:
                raise make_key_error(key, f"'{name}' is given twice. Keep one.")
            values[name] = value
        return {name: value for name, value in values.items() if value is not None}
