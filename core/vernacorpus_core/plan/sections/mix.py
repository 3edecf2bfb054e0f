"""The `tokenizer` key and the `mix` section."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo

from vernacorpus_core.plan.locales import parse_locale
from vernacorpus_core.plan.sections.base import Amount, Number, OneOrMore, Section, Share, resolve_plan_path


def _parse_tokenizer(name: str, info: ValidationInfo) -> str:
    if name.lower() == "words":
        return "words"
    path = Path(resolve_plan_path(name, info))
    file = path / "tokenizer.json" if path.is_dir() else path
    if file.is_file():
        return str(file)
    if name.lower().endswith(".json") or name.startswith((".", "/", "~")):
        raise ValueError(f"there is no file {file}. Give words, a Hugging Face name, or the path of a tokenizer.json.")
    return name


def _parse_weighted_language(raw_value: str) -> str:
    locale = parse_locale(raw_value)
    if locale.script or locale.region:
        raise ValueError(
            f"a weight applies to a whole language: write '{locale.language}'. The locales' targets divide its share."
        )
    return locale.language


_WeightedLanguage = Annotated[str, AfterValidator(_parse_weighted_language)]
_Weight = Annotated[Number, Field(ge=0.001, le=1000)]


class MixSettings(Section):
    alpha: Share = 0.3
    seed: Annotated[int, Field(ge=0, lt=1 << 63)] = 0
    max_epochs: Annotated[int, Field(ge=1, le=1000)] = 4
    tokens: Amount | None = None
    # The share of documents that is held out.
    validation: Annotated[Number, Field(ge=0, le=0.5)] = 0
    # A factor for each language's share.
    weights: dict[_WeightedLanguage, _Weight] = Field(default_factory=dict)
    # The columns of an input row that the export's `source_metadata` keeps.
    source_columns: Annotated[tuple[str, ...], OneOrMore] = ()


class PlanMix(Section):
    """Keys at the top of the plan."""

    tokenizer: Annotated[str, AfterValidator(_parse_tokenizer)] = "words"
    mix: MixSettings = MixSettings()
