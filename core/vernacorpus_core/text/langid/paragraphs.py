"""Assigns a language to each block of a page."""

import re
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from vernacorpus_core.plan.language_facts import list_member_languages
from vernacorpus_core.text.content import BlockKind
from vernacorpus_core.text.langid.labels import (
    UNKNOWN,
    LanguageIdentifier,
    LanguageKey,
    LanguagePrediction,
    get_language_key,
)
from vernacorpus_core.text.langid.scripts import NO_SCRIPT, count_scripts

# Below this score, a label that differs from the page's languages is treated as a model error.
_MIN_OUTLIER_SCORE = 0.5
# From this score, a short block keeps its own label if that language also occurs elsewhere on the page.
_MIN_CONFIDENCE = 0.8
# A block that fits no language gets this fraction of the best score of the page's language.
_INHERITED_SCORE_RATIO = 0.25
_MIN_POOL_BYTES = 100
# A block with a lower score fits no language, so it is not predicted again with the page's only language as a hint.
_MIN_HINTED_SCORE = 0.15
# A language is one of the page's languages if it has this fraction of the main language's weight.
_MIN_PAGE_LANGUAGE_RATIO = 0.15
# Foreign quotations inherit the surrounding label if each is short, and if together they are a minor part of the page.
_MAX_QUOTATION_BYTES = 600
_MAX_QUOTATION_RATIO = 0.35
_QUOTATION = re.compile(r"""(?s)\s*(?:>|["“„«»‘「『].*["”“»«’」』][.,]?(?:\s*[-–—―(].{0,80})?\s*$)""")
# A symbol, a call, a statement end, a scope operator, an option or a path. The leading set makes the search fast.
_CODE_SYMBOL = re.compile(
    r"[{}<>=_\\|$#@(;:/-](?:(?<![(;:/-])|(?<=\w\()|(?<=;)$|(?<=:):|(?<=-)-\w|(?<=/)(?<![^ ~.]/)\w)", re.MULTILINE
)
_MAX_CHARACTERS_PER_CODE_SYMBOL = 16
_UNKNOWN_PREDICTION = LanguagePrediction(UNKNOWN, NO_SCRIPT, 0.0)

type _Predictions = dict[int, LanguagePrediction]


class BlockLabels(NamedTuple):
    """Parallel lists with one entry per block."""

    predictions: list[LanguagePrediction]
    # The block's size in bytes, or 0 for code and foreign quotations.
    prose_bytes: list[int]


def label_pages(
    pages: Sequence[tuple[Sequence[str], Sequence[int]]], identifier: LanguageIdentifier, min_bytes: int
) -> list[BlockLabels]:
    """Label each block of `pages`, which are pairs of blocks and their kinds.

    Code, short quotations and blocks under `min_bytes` inherit a neighbour's label and score.
    """
    code_kind = BlockKind.CODE
    min_bytes = max(min_bytes, 1)
    page_sizes = [
        [0 if kind == code_kind else len(block.encode()) for block, kind in zip(blocks, kinds, strict=True)]
        for blocks, kinds in pages
    ]
    page_indexes = [[index for index, size in enumerate(sizes) if size >= min_bytes] for sizes in page_sizes]
    # One call for all pages, because a call costs as much as several paragraphs.
    paragraphs = [
        [blocks[index] for index in indexes] for (blocks, _), indexes in zip(pages, page_indexes, strict=True)
    ]
    predictions = iter(identifier.predict_paragraphs(paragraphs))
    return [
        _label_page(blocks, kinds, sizes, {index: next(predictions) for index in indexes}, identifier)
        for (blocks, kinds), sizes, indexes in zip(pages, page_sizes, page_indexes, strict=True)
    ]


def _label_page(
    blocks: Sequence[str],
    kinds: Sequence[int],
    prose_bytes: list[int],
    predictions: _Predictions,
    identifier: LanguageIdentifier,
) -> BlockLabels:
    """`predictions` are those of the long blocks."""
    short_indexes = [index for index, size in enumerate(prose_bytes) if size and index not in predictions]
    short_predictions: _Predictions = {}
    if not predictions or 2 * sum(prose_bytes[index] for index in short_indexes) > sum(prose_bytes):
        short_predictions = _predict_blocks(blocks, short_indexes or range(len(blocks)), identifier)
        predictions |= _pool_predictions(blocks, short_predictions, identifier)
    if _has_several_languages(predictions):
        _resolve_outliers(predictions, blocks, kinds, prose_bytes, identifier)
    _raise_low_scores(predictions)
    if _has_several_languages(predictions):
        unlabelled = [index for index, size in enumerate(prose_bytes) if size and index not in predictions]
        unpredicted = [index for index in unlabelled if index not in short_predictions]
        short_predictions |= _predict_blocks(blocks, unpredicted, identifier)
        short_predictions = {index: short_predictions[index] for index in unlabelled}
    else:
        short_predictions = {}
    labels = _propagate_labels(predictions, short_predictions, blocks, kinds)
    return BlockLabels(predictions=labels, prose_bytes=prose_bytes)


def _has_several_languages(predictions: _Predictions) -> bool:
    distinct_predictions = {prediction[:2]: prediction for prediction in predictions.values()}
    return len(set(map(get_language_key, distinct_predictions.values()))) > 1


def _predict_blocks(
    blocks: Sequence[str], indexes: Sequence[int], identifier: LanguageIdentifier, hint: str | None = None
) -> _Predictions:
    return dict(zip(indexes, identifier.predict_languages([blocks[index] for index in indexes], hint), strict=True))


def _raise_low_scores(predictions: _Predictions) -> None:
    """A table row or a list of names fits no language well, and still belongs to the prose around it."""
    if min(map(attrgetter("score"), predictions.values()), default=1.0) >= _INHERITED_SCORE_RATIO:
        return
    best_scores: dict[str, float] = {}
    for prediction in predictions.values():
        best_scores[prediction.language] = max(best_scores.get(prediction.language, 0.0), prediction.score)
    for index, prediction in predictions.items():
        if prediction.score < (min_score := _INHERITED_SCORE_RATIO * best_scores[prediction.language]):
            predictions[index] = prediction._replace(score=min_score)


def _pool_predictions(blocks: Sequence[str], predictions: _Predictions, identifier: LanguageIdentifier) -> _Predictions:
    """Classify the short blocks of `predictions` together, for verse, lists and chat, which have few long blocks."""
    pools: dict[LanguageKey, list[int]] = {}
    for index, prediction in predictions.items():
        if prediction.script != NO_SCRIPT:
            pools.setdefault(get_language_key(prediction), []).append(index)
    # A table of contents can be half translated. Blocks with the same label keep it if their joined text confirms it.
    confirmed: _Predictions = {}
    for key, pool in pools.items():
        text = " ".join(blocks[index] for index in pool)
        members = [index for index in pool if predictions[index].score >= _MIN_OUTLIER_SCORE]
        if members and len(text.encode()) >= _MIN_POOL_BYTES:
            prediction = identifier.predict_language(text)
            if get_language_key(prediction) == key and prediction.score >= _MIN_CONFIDENCE:
                confirmed |= dict.fromkeys(members, prediction)
    if confirmed:
        return confirmed
    return dict.fromkeys(predictions, identifier.predict_language(" ".join(blocks[index] for index in predictions)))


def _resolve_outliers(
    predictions: _Predictions,
    blocks: Sequence[str],
    kinds: Sequence[int],
    prose_bytes: list[int],
    identifier: LanguageIdentifier,
) -> None:
    """Correct or delete the `predictions` that differ from the page's language but are not foreign prose."""
    quotation_indexes = {
        index
        for index in predictions
        if prose_bytes[index] <= _MAX_QUOTATION_BYTES
        and (kinds[index] == BlockKind.QUOTE or _QUOTATION.match(blocks[index]))
    }
    code_indexes = {index for index in predictions if _looks_like_code(blocks[index])}
    weights: dict[LanguageKey, float] = {}
    for index in sorted(predictions.keys() - quotation_indexes - code_indexes or predictions):
        key = get_language_key(predictions[index])
        weights[key] = weights.get(key, 0.0) + prose_bytes[index] * predictions[index].score
    main_key = max(weights, key=weights.__getitem__)
    # The page's languages by descending weight, each with its most confident prediction.
    page_languages = {
        key: max(
            (prediction for prediction in predictions.values() if get_language_key(prediction) == key),
            key=lambda prediction: prediction.score,
        )
        for key in sorted(weights, key=weights.__getitem__, reverse=True)
        if weights[key] >= _MIN_PAGE_LANGUAGE_RATIO * weights[main_key]
    }
    outlier_indexes = [index for index, prediction in predictions.items() if get_language_key(prediction) != main_key]
    quotation_bytes = sum(prose_bytes[index] for index in outlier_indexes if index in quotation_indexes)
    has_few_quotations = quotation_bytes <= _MAX_QUOTATION_RATIO * sum(prose_bytes)
    for index in outlier_indexes:
        if index in code_indexes or (index in quotation_indexes and has_few_quotations):
            del predictions[index]
            prose_bytes[index] = 0

    # A paragraph may lean towards a close relative of the page's language, so it is predicted again with a hint.
    open_indexes = [index for index in outlier_indexes if index in predictions]
    hinted_languages = _order_hints(list(page_languages.values()), [blocks[index] for index in predictions], identifier)
    min_score = _MIN_HINTED_SCORE if len(hinted_languages) == 1 else 0.0
    for language in hinted_languages:
        same_script = [
            index
            for index in open_indexes
            if predictions[index].script == language.script and predictions[index].score >= min_score
        ]
        for index, prediction in _predict_blocks(blocks, same_script, identifier, language.language).items():
            if get_language_key(prediction) == get_language_key(language):
                predictions[index] = prediction
        open_indexes = [
            index for index in open_indexes if get_language_key(predictions[index]) != get_language_key(language)
        ]
    for index in open_indexes:
        if revised := _relabel_outlier(blocks[index], predictions[index], hinted_languages):
            predictions[index] = revised
        else:
            del predictions[index]


def _order_hints(
    page_languages: list[LanguagePrediction], blocks: list[str], identifier: LanguageIdentifier
) -> list[LanguagePrediction]:
    """Put first the language of the page as a whole, which is a better judge between relatives than paragraphs are."""
    if len({language.script for language in page_languages}) == len(page_languages):
        return page_languages
    page_key = get_language_key(identifier.predict_language(" ".join(blocks)))
    return sorted(page_languages, key=lambda language: get_language_key(language) != page_key)


def _looks_like_code(block: str) -> bool:
    return len(_CODE_SYMBOL.findall(block)) * _MAX_CHARACTERS_PER_CODE_SYMBOL >= len(block)


def _is_same_macrolanguage(language: str, other_language: str) -> bool:
    """Writers mix a standard language with its varieties, so such paragraphs belong in one document."""
    return language in list_member_languages(other_language) or other_language in list_member_languages(language)


def _relabel_outlier(
    block: str, prediction: LanguagePrediction, page_languages: list[LanguagePrediction]
) -> LanguagePrediction | None:
    """Label a `block` whose `prediction` is not in `page_languages`, or return None to use a neighbour's label."""
    same_script = [candidate for candidate in page_languages if candidate.script == prediction.script]
    # Japanese names and addresses can consist only of Han characters.
    is_han_in_japanese = prediction.script == "Hani" and page_languages[0].script == "Jpan"
    if same_script and _is_same_macrolanguage(prediction.language, same_script[0].language):
        return same_script[0]._replace(score=prediction.score)
    if prediction.score >= (_MIN_CONFIDENCE if is_han_in_japanese else _MIN_OUTLIER_SCORE):
        return prediction
    if len(same_script) == 1:
        # There is no evidence for the page's language either, so the score is reduced.
        return same_script[0]._replace(score=_INHERITED_SCORE_RATIO * same_script[0].score)
    page_scripts = (NO_SCRIPT, *(candidate.script for candidate in page_languages))
    return None if is_han_in_japanese or _detect_distinctive_script(block) in page_scripts else prediction


def _propagate_labels(
    predictions: _Predictions, short_predictions: _Predictions, blocks: Sequence[str], kinds: Sequence[int]
) -> list[LanguagePrediction]:
    """Return a label for every block. One that is not in `predictions` may keep its entry in `short_predictions`."""
    if len(predictions) == len(blocks):
        return [predictions[index] for index in range(len(blocks))]
    next_predictions: list[LanguagePrediction | None] = [None] * (len(blocks) + 1)
    for index in reversed(range(len(blocks))):
        next_predictions[index] = predictions.get(index) or next_predictions[index + 1]
    page_languages = {}
    if short_predictions:
        page_languages = {get_language_key(prediction): prediction for prediction in predictions.values()}
    labels = []
    previous = None
    for index, block in enumerate(blocks):
        if index in predictions:
            previous = predictions[index]
            labels.append(previous)
            continue
        # A heading belongs to the text after it, and any other block to the text before it.
        following = next_predictions[index]
        first, second = (following, previous) if kinds[index] == BlockKind.HEADING else (previous, following)
        if index in short_predictions:
            neighbours = [candidate for candidate in (first, second) if candidate]
            labels.append(_label_short_block(block, short_predictions[index], neighbours, page_languages))
        else:
            labels.append(first or second or _UNKNOWN_PREDICTION)
    return labels


def _label_short_block(
    block: str,
    prediction: LanguagePrediction,
    neighbours: list[LanguagePrediction],
    page_languages: dict[LanguageKey, LanguagePrediction],
) -> LanguagePrediction:
    """Label a short `block` on a multilingual page."""
    if get_language_key(prediction) in page_languages and prediction.score >= _MIN_CONFIDENCE:
        return prediction
    for neighbour in neighbours:
        if get_language_key(neighbour) == get_language_key(prediction):
            return neighbour
    script = _detect_distinctive_script(block)
    same_script = (candidate for candidate in (*neighbours, *page_languages.values()) if candidate.script == script)
    return neighbours[0] if script == "Latn" else next(same_script, neighbours[0])


def _detect_distinctive_script(block: str) -> str:
    """Prefer any other script to Latin, because Latin letters occur in text of every script."""
    counts = count_scripts(block)
    return max(counts, key=lambda script: (script != "Latn", counts[script]), default=NO_SCRIPT)
