"""The keys for language identification."""

import re
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo

from vernacorpus_core.plan.sections.base import Amount, Section, Share, resolve_plan_path

MODEL_NAMES = ("auto", "builtin", "glotlid", "lid176")


def _parse_model(raw_value: str, info: ValidationInfo) -> str:
    """Return a model name in any spelling, such as GlotLID or lid.176, or else a path."""
    name = re.sub(r"[-_. ]", "", raw_value.lower()) or "auto"
    return name if name in MODEL_NAMES and raw_value[:1] != "." else resolve_plan_path(raw_value, info)


class PlanLanguage(Section):
    """Keys at the top of the plan."""

    langid: Annotated[str, AfterValidator(_parse_model)] = "auto"
    min_paragraph_score: Share = 0.1
    min_paragraph_bytes: Amount = 50
    language_prefilter: bool = True
