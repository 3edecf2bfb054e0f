"""The plan's taggers: functions, fastText models and word lists that give each document a score."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError, ValidationInfo, model_validator
from pydantic_core import InitErrorDetails

from vernacorpus_core.errors import suggest_choice
from vernacorpus_core.plan.rule_table import RULES, make_tagger_rules
from vernacorpus_core.plan.sections.base import PlanPath, Section, make_key_error, normalise_key, resolve_plan_path
from vernacorpus_core.plan.sections.filters import Filters
from vernacorpus_core.workspace.reasons import REASONS

_NAME_PATTERN = re.compile(r"[a-z][a-z0-9_]{0,63}")
_FORMS = "`module:function`, `{fasttext: FILE, label: LABEL}` or `{words: FILE}`"


class TaggerSpec(Section):
    """Exactly one of `function`, `fasttext` and `words` is set."""

    function: str | None = None
    fasttext: PlanPath | None = None
    label: str | None = None
    words: PlanPath | None = None
    _plan_directory: str = "."

    @property
    def plan_directory(self) -> Path:
        """The first directory that is searched for the module of `function`."""
        return Path(self._plan_directory)

    @model_validator(mode="before")
    @classmethod
    def _expand_function(cls, data: Any) -> Any:
        return {"function": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _validate_form(self, info: ValidationInfo) -> Self:
        source_count = sum(source is not None for source in (self.function, self.fasttext, self.words))
        if source_count != 1 or (self.fasttext is None) != (self.label is None):
            raise ValueError(f"a tagger is {_FORMS}.")
        if self.function is not None:
            module_name, _, function_name = self.function.partition(":")
            if not all(part.isidentifier() for part in (*module_name.split("."), function_name)):
                raise ValueError(f"'{self.function}' is not a tagger. Write {_FORMS}.")
        self._plan_directory = resolve_plan_path(".", info)
        return self


def _normalise_tagger_names(taggers: Any) -> Any:
    if not isinstance(taggers, dict):
        return taggers
    specs_by_name = {}
    for raw_name, spec in taggers.items():
        name = normalise_key(raw_name)
        rule_names = {rule.name for rule in make_tagger_rules(name)}
        if not _NAME_PATTERN.fullmatch(name):
            message = f"'{raw_name}' becomes a column name. Use up to 64 ASCII letters, digits and underscores."
            raise make_key_error(raw_name, message)
        if name in specs_by_name:
            raise make_key_error(raw_name, f"'{name}' is given twice. Keep one.")
        if conflicts := sorted(rule_names & {*Filters.model_fields, *REASONS}):
            raise make_key_error(raw_name, f"'{name}' conflicts with the built-in {conflicts[0]}. Rename the tagger.")
        specs_by_name[name] = spec
    return specs_by_name


class PlanTaggers(Section):
    """Keys at the top of the plan."""

    taggers: Annotated[dict[str, TaggerSpec], BeforeValidator(_normalise_tagger_names)] = Field(default_factory=dict)


def validate_bound_names(filters_by_location: Mapping[tuple[str, ...], Filters], tagger_names: Collection[str]) -> None:
    """Raise a `ValidationError` at the location of each bound that names neither a built-in rule nor a tagger."""
    rule_names = {rule.name for rule in RULES}
    rule_names.update(rule.name for name in tagger_names for rule in make_tagger_rules(name))
    errors = []
    for location, filters in filters_by_location.items():
        for name in sorted(filters.bounds.keys() - rule_names):
            remedy = f"{suggest_choice(name, rule_names)} A score of your own needs an entry under `taggers`."
            error = make_key_error(name, f"unknown key '{name}'. {remedy}")
            errors.append(InitErrorDetails(type=error, loc=location, input=name))
    if errors:
        raise ValidationError.from_exception_data("Plan", errors)
