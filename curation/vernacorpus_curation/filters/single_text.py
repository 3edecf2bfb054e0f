"""Measures and filters one text outside the pipeline, for `apply_filters` and `calibrate`."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.locales import parse_locale
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.text.content import Content
from vernacorpus_core.text.parsing import PageTooLargeError
from vernacorpus_core.text.words import split_words
from vernacorpus_core.workspace.provenance import Provenance
from vernacorpus_curation.filters.measurements import measure_document
from vernacorpus_curation.filters.rules import Bounds
from vernacorpus_curation.filters.settings import resolve_bounds
from vernacorpus_curation.filters.taggers.base import NON_PROSE_KINDS, Document
from vernacorpus_curation.filters.taggers.builtin import BUILTIN_TAGGERS
from vernacorpus_curation.filters.verdicts import compute_verdict
from vernacorpus_curation.stages.language_split import LanguageSettings, split_by_language


@dataclass(frozen=True, slots=True)
class FilterOutcome:
    """The result of `apply_filters`. `reason` and `detail` are as in the rejects, and None if the text passed."""

    passed: bool
    reason: str | None
    detail: str | None
    # By name, such as "words". NaN if one does not apply. Empty if the text has no part in the locale's language.
    measurements: dict[str, float]


class MeasuredText(NamedTuple):
    # The paragraphs that are in the language.
    text: str
    language_label: str
    values: dict[str, float]


def measure_content(
    content: Content, language_settings: LanguageSettings, language_labels: Collection[str]
) -> MeasuredText | None:
    """Measure the part of `content` that has one of `language_labels`, such as pol_Latn, as `curate` would."""
    page = {"blocks": content.blocks, "kinds": content.kinds, "provenance": Provenance()._asdict()}
    for portion in split_by_language(page, language_settings):
        label = f"{portion.language}_{portion.language_script}"
        if portion.is_target_language and label in language_labels:
            blocks = [content.blocks[index] for index in portion.kept]
            kinds = [content.kinds[index] for index in portion.kept]
            text = "\n".join(blocks)
            measurements = measure_document(blocks, kinds, split_words(text), portion.language, portion.language_script)
            values = measurements._asdict()
            values |= {"language_score": portion.language_score, "whole_page_score": portion.whole_page_score}
            prose = "\n".join(block for block, kind in zip(blocks, kinds, strict=True) if kind not in NON_PROSE_KINDS)
            document = Document(text=prose, url=None, language=portion.language, locale=label)
            for tagger in BUILTIN_TAGGERS:
                (values[tagger.name],) = tagger.score_documents([document])
            return MeasuredText(text=text, language_label=label, values=values)
    return None


def apply_filters(text: str, locale: str) -> FilterOutcome:
    """Apply the default filters of `locale` to `text`, in which each line is a paragraph."""
    if not isinstance(text, str):
        raise UserError(f"apply_filters takes a str as its text, not {type(text).__name__}.")
    language_settings, bounds_by_label = _load_defaults(locale)
    try:
        content = Content.from_text(text)
    except PageTooLargeError as error:
        return FilterOutcome(passed=False, reason="too_large", detail=str(error), measurements={})
    if not content.blocks:
        return FilterOutcome(passed=False, reason="no_text", detail=None, measurements={})
    measured = measure_content(content, language_settings, bounds_by_label)
    if measured is None:
        detail = f"no paragraph is clearly in {locale}"
        return FilterOutcome(passed=False, reason="other_language", detail=detail, measurements={})
    verdict = compute_verdict(measured.values, bounds_by_label[measured.language_label])
    return FilterOutcome(
        passed=verdict.reason is None,
        reason=verdict.reason,
        detail=verdict.detail,
        measurements={name: float(value) for name, value in measured.values.items()},
    )


@lru_cache(maxsize=256)
def _load_defaults(locale: str) -> tuple[LanguageSettings, dict[str, Bounds]]:
    try:
        tag = str(parse_locale(locale))
    except ValueError as error:
        raise UserError(str(error)) from None
    plan = Plan.model_validate({"name": "apply_filters", "locales": [tag], "langid": "builtin"})
    return LanguageSettings.from_plan(plan), resolve_bounds(plan, tag, {})
