"""Fast language estimates with which the crawler prioritises URLs. Curation makes the final decision."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import batched, islice
from typing import NamedTuple

import numpy as np

from vernacorpus_core.plan.locales import Locale
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.text.langid.labels import LanguagePrediction, get_close_group
from vernacorpus_core.text.langid.language_samples import read_language_samples
from vernacorpus_core.text.langid.model_selection import is_known_to_builtin_model
from vernacorpus_core.text.langid.ngram.features import extract_features
from vernacorpus_core.text.langid.ngram.identifier import FAST_SEARCH, NgramIdentifier
from vernacorpus_core.text.langid.scripts import NO_SCRIPT, get_script_family

# A text is judged in up to three parts, since many pages are only partly translated.
_PART_COUNT = 3
_PART_LENGTH = 150
_PART_SEARCH = FAST_SEARCH._replace(excerpt_length=_PART_LENGTH)
# This bounds the memory of the vote matrix.
_BATCH_SIZE = 64
# The weight of a part that may or may not be in the target language.
_UNCERTAIN_WEIGHT = 0.5
_MIN_MATCH_RATIO = 0.05
_MIN_CONFIDENCE = 0.5
# Votes alone decide a part if one side has this many, and this multiple of the other side's.
_MIN_DECISIVE_VOTES = 100
_DECISIVE_VOTE_RATIO = 1.8
# A language that has no model is taken for some small language, and rarely for one of these.
_HIGH_PRECISION_LANGUAGES = frozenset("eng fra spa por deu ita nld rus".split())


class _ProbeTarget(NamedTuple):
    # The locale's languages and those in their close groups, which only a whole document tells apart.
    languages: frozenset[str]
    scripts: frozenset[str]
    # The indexes of the shipped models of `languages`. It is empty if votes cannot decide for this locale.
    models: list[int]
    is_known: bool


class LanguageProbe:
    """In each method, `locale` is a `Locale` or the tag of one of `locales`."""

    def __init__(self, locales: Iterable[Locale], samples: Mapping[str, str] | None = None) -> None:
        self._locale_by_tag = {str(locale): locale for locale in locales}
        self._sample_languages = frozenset(samples or ())
        self._identifier = NgramIdentifier(samples)
        self._targets: dict[str | Locale, _ProbeTarget] = {}

    def predict_language(self, text: str) -> LanguagePrediction:
        return self._identifier.predict_language(text)

    def could_match_locale(self, text: str, locale: str | Locale) -> bool:
        """Return False only if `text` is clearly in another language."""
        return self.estimate_language_ratio(text, locale) >= _MIN_MATCH_RATIO

    def estimate_language_ratio(self, text: str, locale: str | Locale) -> float:
        """Estimate the fraction of `text` that is in the language of `locale`. Uncertain text counts half."""
        return self.estimate_language_ratios([text], [locale])[0]

    def estimate_language_ratios(self, texts: Sequence[str], locales: Sequence[str | Locale]) -> list[float]:
        """Estimate the ratio of each text for the locale at its index. A call costs as much as several texts."""
        pairs = zip(texts, map(self._get_target, locales), strict=True)
        return [ratio for batch in batched(pairs, _BATCH_SIZE, strict=False) for ratio in self._estimate_batch(batch)]

    def _estimate_batch(self, batch: Sequence[tuple[str, _ProbeTarget]]) -> list[float]:
        part_lists = [_split_into_parts(text) for text, _ in batch]
        parts = [part for text_parts in part_lists for part in text_parts]
        targets = [target for (_, target), text_parts in zip(batch, part_lists, strict=True) for _ in text_parts]
        weights = self._weigh_by_votes(parts, targets)
        if undecided := [index for index in range(len(parts)) if index not in weights]:
            predictions = self._identifier.search([parts[index] for index in undecided], _PART_SEARCH)
            for index, prediction in zip(undecided, predictions, strict=True):
                weights[index] = _weigh_prediction(prediction, targets[index])
        ordered_weights = map(weights.__getitem__, range(len(parts)))
        return [sum(islice(ordered_weights, len(text_parts))) / len(text_parts) for text_parts in part_lists]

    def _get_target(self, locale: str | Locale) -> _ProbeTarget:
        if (target := self._targets.get(locale)) is None:
            target = self._create_target(self._locale_by_tag[locale] if isinstance(locale, str) else locale)
            self._targets[locale] = target
        return target

    def _create_target(self, locale: Locale) -> _ProbeTarget:
        languages = frozenset(member for language in locale.languages for member in get_close_group(language))
        has_sample = not self._sample_languages.isdisjoint(languages)
        is_shipped = is_known_to_builtin_model(locale)
        is_target_model = self._identifier.ranker.find_models(languages if is_shipped and not has_sample else ())
        return _ProbeTarget(
            languages=languages,
            scripts=frozenset(map(get_script_family, locale.scripts)),
            models=is_target_model.nonzero()[0].tolist(),
            is_known=is_shipped or has_sample,
        )

    def _weigh_by_votes(self, parts: list[str], targets: list[_ProbeTarget]) -> dict[int, float]:
        """Return 1 or 0, by index, for each part that the votes decide, which is much faster than scoring it."""
        votes = self._identifier.ranker.count_votes(extract_features(parts))
        rows = np.arange(len(parts)).repeat([len(target.models) for target in targets])
        columns = np.array([model for target in targets for model in target.models], np.intp)
        target_votes = np.zeros(len(parts), np.float32)
        np.maximum.at(target_votes, rows, votes[rows, columns])
        votes[rows, columns] = 0
        weights = {}
        vote_pairs = zip(target_votes.tolist(), votes.max(axis=1).tolist(), strict=True)
        for index, (for_target, for_other) in enumerate(vote_pairs):
            if for_target >= max(_MIN_DECISIVE_VOTES, _DECISIVE_VOTE_RATIO * for_other):
                weights[index] = 1.0
            elif targets[index].models and for_other >= max(_MIN_DECISIVE_VOTES, _DECISIVE_VOTE_RATIO * for_target):
                weights[index] = 0.0
        return weights


def _split_into_parts(text: str) -> list[str]:
    step = len(text) // _PART_COUNT
    if step < _PART_LENGTH // 2:
        return [text]
    length = min(step, _PART_LENGTH)
    return [text[start : start + length] for start in range(0, step * _PART_COUNT, step)]


def _weigh_prediction(prediction: LanguagePrediction, target: _ProbeTarget) -> float:
    is_confident = prediction.score >= _MIN_CONFIDENCE
    if prediction.language in target.languages:
        return 1.0 if is_confident and prediction.script in target.scripts else _UNCERTAIN_WEIGHT
    if prediction.script not in target.scripts and prediction.script != NO_SCRIPT:
        return 0.0
    if is_confident and (target.is_known or prediction.language in _HIGH_PRECISION_LANGUAGES):
        return 0.0
    return _UNCERTAIN_WEIGHT


def create_language_probe(plan: Plan) -> LanguageProbe:
    return LanguageProbe(plan.parsed_locales.values(), dict(read_language_samples(plan)))
