"""Split a page into one portion per language."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, Self

import xxhash

from vernacorpus_core.plan.model import Plan
from vernacorpus_core.text.content import BlockKind
from vernacorpus_core.text.langid.close_languages import MAX_CONTEXT_LOG_ODDS, compute_softmax
from vernacorpus_core.text.langid.identification import refine_prediction, rescore_document
from vernacorpus_core.text.langid.labels import (
    UNKNOWN,
    LanguageIdentifier,
    LanguageKey,
    get_close_group,
    get_language_key,
)
from vernacorpus_core.text.langid.model_selection import LanguageModelSpec, require_model
from vernacorpus_core.text.langid.paragraphs import BlockLabels, label_pages
from vernacorpus_core.text.langid.scripts import get_script_family

# A second language with less prose than this is taken for a misclassification, and gives no document.
_MIN_SECOND_LANGUAGE_BYTES = 80
# The crawl fetches English versions of pages as evidence for translation links.
_EVIDENCE_LANGUAGE = "eng"


@dataclass(frozen=True, slots=True)
class LanguageSettings:
    """The plan's settings that language identification depends on."""

    model: LanguageModelSpec
    min_paragraph_score: float
    min_paragraph_bytes: int
    # With `locales: all`, every identified language is a target.
    has_all_locales: bool = False

    @classmethod
    def from_plan(cls, plan: Plan) -> Self:
        return cls(
            model=require_model(plan),
            min_paragraph_score=plan.min_paragraph_score,
            min_paragraph_bytes=plan.min_paragraph_bytes,
            has_all_locales=plan.has_all_locales,
        )


@dataclass(slots=True)
class LanguagePortion:
    """The blocks of a page that are in one language. Its fields are columns of the `measure` stage."""

    language: str
    language_script: str
    language_score: float
    # Indexes into the page's blocks.
    kept: list[int]
    # One score for every block of the page, kept or not. A block in a close language has the score of its group.
    block_scores: list[float]
    # Whether the language may be a target language of the plan.
    is_target_language: bool = False
    # The probability of the language for the whole page, without its code and quotations.
    whole_page_score: float = 0.0
    # Log-odds for each language of a close group. The `place` stage combines them with the site's.
    close_evidence: list[float] = field(default_factory=list)
    # Equal for two fetches whose prose differs only in digits.
    prose_hash: str | None = None


def split_pages_by_language(pages: Sequence[dict[str, Any]], settings: LanguageSettings) -> list[list[LanguagePortion]]:
    """Return the portions of each page. A page has the columns blocks, kinds and provenance."""
    model = settings.model.load_identifier()
    page_labels = label_pages([(page["blocks"], page["kinds"]) for page in pages], model, settings.min_paragraph_bytes)
    return [list(_split_page(page, labels, settings)) for page, labels in zip(pages, page_labels, strict=True)]


def split_by_language(page: dict[str, Any], settings: LanguageSettings) -> list[LanguagePortion]:
    return split_pages_by_language([page], settings)[0]


def _split_page(page: dict[str, Any], labels: BlockLabels, settings: LanguageSettings) -> Iterator[LanguagePortion]:
    """Yield a portion for each target language of the page, largest first, or else one for its main language."""
    model = settings.model.load_identifier()
    block_indexes: dict[LanguageKey, list[int]] = {}
    for index, prediction in enumerate(labels.predictions):
        block_indexes.setdefault(get_language_key(prediction), []).append(index)
    prose_bytes = {key: _sum_prose_bytes(labels, indexes) for key, indexes in block_indexes.items()}
    main_key, *other_keys = sorted(prose_bytes, key=prose_bytes.__getitem__, reverse=True)
    target_keys = {
        (get_close_group(language)[0], get_script_family(script)) for language, script in settings.model.targets
    }
    candidate_keys = [main_key, *(key for key in other_keys if prose_bytes[key] >= _MIN_SECOND_LANGUAGE_BYTES)]
    if page["provenance"]["purpose"] == "evidence":
        candidate_keys = [main_key] if main_key[0] == _EVIDENCE_LANGUAGE else []
    if settings.has_all_locales:
        target_keys = {key for key in candidate_keys if key[0] != UNKNOWN}
    has_target_portion = False
    kept_keys = [key for key in candidate_keys if key in target_keys]
    for key in kept_keys:
        kept = [
            index for index in block_indexes[key] if labels.predictions[index].score >= settings.min_paragraph_score
        ]
        if kept and key == main_key and other_keys:
            kept = _add_orphaned_code(page["kinds"], labels, kept, kept_keys)
        if kept and _may_be_target(portion := _make_portion(page["blocks"], labels, kept, model), settings):
            portion.is_target_language = True
            has_target_portion = True
            _add_evidence(portion, page, labels, settings)
            yield portion
    if not has_target_portion:
        yield _make_portion(page["blocks"], labels, block_indexes[main_key], model)


def _sum_prose_bytes(labels: BlockLabels, indexes: list[int]) -> int:
    return sum(map(labels.prose_bytes.__getitem__, indexes))


def _add_orphaned_code(
    kinds: Sequence[int], labels: BlockLabels, kept: list[int], kept_keys: list[LanguageKey]
) -> list[int]:
    """Add to `kept` the code blocks that took the label of a paragraph which no document keeps, and relabel them."""
    orphans = [
        index
        for index, kind in enumerate(kinds)
        if kind == BlockKind.CODE and get_language_key(labels.predictions[index]) not in kept_keys
    ]
    for index in orphans:
        labels.predictions[index] = labels.predictions[kept[0]]
    return sorted(kept + orphans)


def _make_portion(
    blocks: Sequence[str], labels: BlockLabels, kept: list[int], model: LanguageIdentifier
) -> LanguagePortion:
    predictions = labels.predictions
    weights = [labels.prose_bytes[index] or 1 for index in kept]
    block_scores = [prediction.score for prediction in predictions]
    score = math.sumprod(map(block_scores.__getitem__, kept), weights) / sum(weights)
    text = "\n".join([blocks[index] for index in kept if labels.prose_bytes[index]]) or blocks[kept[0]]
    combined_prediction = rescore_document(predictions[kept[0]]._replace(score=score), text, model)
    (language, script, language_score), log_odds = refine_prediction(combined_prediction, text, model)
    return LanguagePortion(
        language=language,
        language_script=script,
        language_score=language_score,
        kept=kept,
        block_scores=block_scores,
        close_evidence=log_odds,
    )


def _may_be_target(portion: LanguagePortion, settings: LanguageSettings) -> bool:
    """A close language remains a candidate while the page's site and markup could outweigh its text."""
    return settings.has_all_locales or any(
        (language, portion.language_script) in settings.model.targets and log_odds > -MAX_CONTEXT_LOG_ODDS
        for language, log_odds in zip(get_close_group(portion.language), portion.close_evidence or [0.0], strict=True)
    )


def _add_evidence(
    portion: LanguagePortion, page: dict[str, Any], labels: BlockLabels, settings: LanguageSettings
) -> None:
    """Set the fields that the `place` stage reads."""
    page_prose = "\n".join(compress(page["blocks"], labels.prose_bytes))
    if (page_score := settings.model.load_identifier().score_mixed_text(page_prose, portion.language)) is None:
        share = _sum_prose_bytes(labels, portion.kept) / (sum(labels.prose_bytes) or 1)
        portion.whole_page_score = share * portion.language_score
    else:
        portion.whole_page_score = page_score * max(compute_softmax(portion.close_evidence or [0.0]))
    if page["provenance"]["locale"]:
        portion.prose_hash = xxhash.xxh3_64_hexdigest(page_prose.encode().translate(None, b"0123456789"))
