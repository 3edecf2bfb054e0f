"""The built-in identifier: the shipped language models, and those that are trained on a plan's language samples."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import accumulate, batched, chain, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vernacorpus_core.text.langid.labels import UNKNOWN, LanguagePrediction, get_close_group, get_script_language
from vernacorpus_core.text.langid.ngram.confidence import (
    MIN_FIT_LOG_SIZE,
    compute_confidence,
    compute_evidence,
    compute_sigmoid,
    sum_word_fits,
)
from vernacorpus_core.text.langid.ngram.confirmation import LanguageConfirmer
from vernacorpus_core.text.langid.ngram.features import SCRIPTS, TextFeatures, extract_features
from vernacorpus_core.text.langid.ngram.model_set import ModelSet, TrainingLanguage
from vernacorpus_core.text.langid.ngram.ranking import MAX_MARGIN, Ranker, Ranking, get_hint_bonuses, get_word_weights
from vernacorpus_core.text.langid.ngram.vocabulary import build_vocabulary, count_words, detect_main_script
from vernacorpus_core.text.langid.scripts import NO_SCRIPT, detect_script

MODEL_DIRECTORY = Path(__file__).with_name("model")
# A text is searched again, thoroughly, if the fast search gives it a lower score.
_MIN_FAST_SCORE = 0.85
# This lower score is enough for the language that most paragraphs of the page get with `_MIN_FAST_SCORE`.
_MIN_FAST_SCORE_IN_PAGE_LANGUAGE = 0.5
# The thorough search needs this score to change the language that the fast search gave.
_MIN_OVERRIDING_SCORE = 0.15
_MAX_CUT_WORD_LENGTH = 15
# This bounds the memory of the vote matrix.
_BATCH_SIZE = 128
_CONFIRMATION_BATCH_SIZE = 1024
# Below this score the best model fits so badly that naming its language would mislead.
_MIN_LABEL_SCORE = 0.03
# The score of the main language of a script that has no model, such as Cherokee, or only one that is too small to
# judge how well a text fits, such as Thaana.
_SCRIPT_ONLY_SCORE = 0.9
# Web text that is labelled with one close language holds the others too, so the models only break ties of marker words.
_GROUP_LOG_ODDS_SCALE = 0.3
_MAX_GROUP_LOG_ODDS = 1.5
_MAX_SAMPLE_FEATURES = 100_000
# In nats: the most that one word can count for a language sample, since it may be a name or a topic of the sample.
_MAX_SAMPLE_WORD_GAIN = 4.0
_MIN_SAMPLE_GAIN_PER_WORD = 0.1
# New text in a sample's language has up to three times the entropy of the sample itself. Noise has more.
_MAX_SAMPLE_ENTROPY_RATIO = 3.8


class Search(NamedTuple):
    excerpt_count: int
    excerpt_length: int
    # A model is a candidate if it has this share of the most votes.
    vote_ratio: float

    def sample(self, text: str) -> str:
        """Return evenly spaced excerpts of `text`, without the words that their ends cut."""
        excerpt_count, excerpt_length, _ = self
        step = len(text) // excerpt_count
        if step <= excerpt_length:
            return text
        excerpts = []
        for start in range(0, step * excerpt_count, step):
            end = start + excerpt_length
            # If there is no space near an end, as in unspaced scripts, the excerpt is cut there.
            first = text.find(" ", start, start + _MAX_CUT_WORD_LENGTH) if start else 0
            last = text.rfind(" ", end - _MAX_CUT_WORD_LENGTH, end)
            excerpts.append(text[first if first > 0 else start : last if last > 0 else end])
        return " ".join(excerpts)


FAST_SEARCH = Search(excerpt_count=2, excerpt_length=55, vote_ratio=0.6)
_PAGE_SEARCH = Search(excerpt_count=4, excerpt_length=60, vote_ratio=0.35)
THOROUGH_SEARCH = Search(excerpt_count=6, excerpt_length=200, vote_ratio=0.15)


def save_model(ranker: Ranker, network: NDArray[np.float64]) -> None:
    MODEL_DIRECTORY.mkdir(exist_ok=True)
    arrays = {
        "records": ranker.models.records,
        "buckets": ranker.models.buckets,
        "index": ranker.index,
        "network": network,
    }
    for name, array in arrays.items():
        np.save(MODEL_DIRECTORY / f"{name}.npy", array)


@cache
def load_model() -> tuple[Ranker, NDArray[np.float64]]:
    """The files are memory-mapped, so loading is fast and all processes of a machine share one copy."""
    records, buckets, index, network = (
        np.asarray(np.load(MODEL_DIRECTORY / f"{name}.npy", mmap_mode="r"))
        for name in ("records", "buckets", "index", "network")
    )
    return Ranker(ModelSet(records, buckets), index), network


@cache
def list_model_labels() -> frozenset[tuple[str, str]]:
    """Return the language and the script of each shipped model."""
    return frozenset(load_model()[0].models.records[["language", "script"]].tolist())


class NgramIdentifier:
    def __init__(self, samples: Mapping[str, str] | None = None) -> None:
        """`samples` maps a language to some text in it. Such a language needs no shipped model."""
        self.ranker, self._network = load_model()
        columns = self.ranker.models.columns
        self._languages = columns["language"].tolist()
        self._scripts = columns["script"].tolist()
        has_own_script = np.bincount(self.ranker.script_indexes).take(self.ranker.script_indexes) == 1
        self._script_only_languages = set(
            columns["language"][has_own_script & (columns["log_size"] < MIN_FIT_LOG_SIZE)].tolist()
        )
        self._hint_masks = cache(lambda hint: self.ranker.find_models(get_close_group(hint)))
        self.sample_models = ModelSet.train([_prepare_sample(*sample) for sample in (samples or {}).items()])

    def predict_language(self, text: str) -> LanguagePrediction:
        return self.search([text], THOROUGH_SEARCH)[0]

    def predict_languages(self, texts: Sequence[str], hint: str | None = None) -> list[LanguagePrediction]:
        # A language sample is compared with the best shipped model, which the fast search may miss.
        is_thorough = hint or len(self.sample_models.records)
        return self._search_batches(texts, THOROUGH_SEARCH if is_thorough else FAST_SEARCH, hint)

    def predict_paragraphs(self, pages: Sequence[Sequence[str]]) -> list[LanguagePrediction]:
        """Each paragraph passes through up to three steps of increasing cost, until one gives it a high score."""
        texts = list(chain.from_iterable(pages))
        if len(self.sample_models.records):
            return self.predict_languages(texts)
        pages = [page for page in pages if page]
        page_sizes = [len(page) for page in pages]
        page_models, are_votes_misleading = self._guess_models(pages)
        confirmed = self._confirm_languages(texts, page_models.repeat(page_sizes))
        searched = iter(self.predict_languages([text for index, text in enumerate(texts) if index not in confirmed]))
        predictions = [confirmed.get(index) or next(searched) for index in range(len(texts))]
        is_doubtful = are_votes_misleading.repeat(page_sizes)
        is_doubtful[list(_find_doubtful_paragraphs(predictions, page_sizes))] = True
        is_doubtful[list(_find_script_outliers(predictions, page_sizes))] = True
        doubtful = is_doubtful.nonzero()[0].tolist()
        revised = self._search_batches([texts[index] for index in doubtful], THOROUGH_SEARCH)
        for index, prediction in zip(doubtful, revised, strict=True):
            predictions[index] = _merge_searches(predictions[index], prediction)
        return predictions

    def compute_group_log_odds(self, text: str, group: tuple[str, ...]) -> list[float]:
        features = extract_features([THOROUGH_SEARCH.sample(text)])
        is_in_script = np.isfinite(self.ranker.initial_votes[features.script_indexes])
        ranking = self.ranker.rank(features, is_in_script & self._hint_masks(group[0]) & (features.word_counts[0] > 0))
        scores = {
            self._languages[model]: score for model, score in zip(ranking.models, ranking.scores.tolist(), strict=True)
        }
        best_score = max(scores.values(), default=0.0)
        return [
            max(_GROUP_LOG_ODDS_SCALE * (scores.get(language, -np.inf) - best_score), -_MAX_GROUP_LOG_ODDS)
            for language in group
        ]

    def score_mixed_text(self, text: str, language: str) -> None:
        return None

    def search(self, texts: Sequence[str], search: Search, hint: str | None = None) -> list[LanguagePrediction]:
        samples = [search.sample(text) for text in texts]
        features = extract_features(samples)
        is_hinted = self._hint_masks(hint) if hint else None
        is_candidate = self.ranker.select_candidates(
            features, self.ranker.count_votes(features), search.vote_ratio, is_hinted
        )
        ranking = self.ranker.rank(features, is_candidate, is_hinted)
        models = ranking.models.take(ranking.winners)
        margins = self.ranker.measure_margins(ranking)
        fits = sum_word_fits(features, ranking.words).take(ranking.winners, axis=0)
        scores = self._compute_scores(fits, models, margins)
        ranked_texts = ranking.texts.take(ranking.winners).tolist()
        results = {
            text: (self._languages[model], score)
            for text, model, score in zip(ranked_texts, models.tolist(), scores.tolist(), strict=True)
        }
        if len(self.sample_models.records):
            results |= self._match_samples(features, ranking, hint)

        predictions = []
        word_counts = features.word_counts.tolist()
        for index, script_index in enumerate(features.script_indexes.tolist()):
            script = SCRIPTS[script_index]
            if index in results:
                language, score = results[index]
                if language in self._script_only_languages:
                    score = max(score, _SCRIPT_ONLY_SCORE)
            elif word_counts[index]:
                language = get_script_language(script)
                score = 0.0 if language == UNKNOWN else _SCRIPT_ONLY_SCORE
            else:
                predictions.append(LanguagePrediction(language=UNKNOWN, script=NO_SCRIPT, score=0.0))
                continue
            if script == "Hani" and (language == "jpn" or detect_script(samples[index]) == "Jpan"):
                script = "Jpan"
            if score < _MIN_LABEL_SCORE:
                language = UNKNOWN
            predictions.append(LanguagePrediction(language, script, score))
        return predictions

    @cached_property
    def _confirmer(self) -> LanguageConfirmer:
        return LanguageConfirmer(self.ranker)

    def _search_batches(
        self, texts: Sequence[str], search: Search, hint: str | None = None
    ) -> list[LanguagePrediction]:
        # Tables and menus repeat their cells.
        distinct_texts = dict.fromkeys(texts)
        prediction_by_text: dict[str, LanguagePrediction] = {}
        for batch in batched(distinct_texts, _BATCH_SIZE, strict=False):
            prediction_by_text.update(zip(batch, self.search(batch, search, hint), strict=True))
        return [prediction_by_text[text] for text in texts]

    def _guess_models(self, pages: Sequence[Sequence[str]]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """Return the model with the most votes for each page, and whether another model scores higher.

        A small language gets fewer votes than a large relative, so the fast search may miss it in every paragraph.
        """
        features = extract_features([_PAGE_SEARCH.sample(" ".join(page)) for page in pages])
        votes = self.ranker.count_votes(features)
        models = votes.argmax(axis=1)
        is_candidate = self.ranker.select_candidates(features, votes, _PAGE_SEARCH.vote_ratio)
        is_candidate[(is_candidate.sum(axis=1) == 1) | self.ranker.skips_voting.take(features.script_indexes)] = False
        ranking = self.ranker.rank(features, is_candidate)
        ranked_pages = ranking.texts.take(ranking.winners)
        is_misleading = np.zeros(len(pages), np.bool_)
        is_misleading[ranked_pages] = self.ranker.is_rival[
            models.take(ranked_pages), ranking.models.take(ranking.winners)
        ]
        return models, is_misleading

    def _confirm_languages(self, texts: Sequence[str], models: NDArray[np.intp]) -> dict[int, LanguagePrediction]:
        """Return the result of the fast search, by index, for the `texts` whose only candidate is that in `models`."""
        order = models.argsort(kind="stable")
        skips_voting = self.ranker.skips_voting.take(self.ranker.script_indexes)
        order = order[~skips_voting.take(models.take(order))]
        predictions: dict[int, LanguagePrediction] = {}
        for start in range(0, len(order), _CONFIRMATION_BATCH_SIZE):
            indexes = order[start : start + _CONFIRMATION_BATCH_SIZE]
            samples = [FAST_SEARCH.sample(texts[index]) for index in indexes.tolist()]
            is_confirmed, fits = self._confirmer.confirm_models(samples, models.take(indexes), FAST_SEARCH.vote_ratio)
            indexes = indexes[is_confirmed]
            confirmed_models = models.take(indexes)
            scores = self._compute_scores(fits[is_confirmed], confirmed_models, np.full(len(indexes), MAX_MARGIN))
            for index, model, score in zip(indexes.tolist(), confirmed_models.tolist(), scores.tolist(), strict=True):
                predictions[index] = LanguagePrediction(self._languages[model], self._scripts[model], score)
        return predictions

    def _compute_scores(
        self, fits: NDArray[np.float64], models: NDArray[np.intp], margins: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        # Rounding hides the differences in the last bits that the size of a batch causes.
        return compute_confidence(self._network, compute_evidence(fits, self.ranker.models, models, margins)).round(4)

    def _match_samples(
        self, features: TextFeatures, ranking: Ranking, hint: str | None
    ) -> dict[int, tuple[str, float]]:
        """Return the language and score of each text that a language sample explains better than any shipped model.

        A model from a few pages would lose to a well-trained relative even on its own language. So it is mixed half and
        half with the best shipped model, word by word, and wins if the mixture beats that model alone.
        """
        shipped_scores = np.full(len(features.word_sizes), -np.inf)
        is_winner = np.isin(np.arange(len(ranking.texts)), ranking.winners).repeat(ranking.words.counts)
        shipped_scores[ranking.words.word_indexes[is_winner]] = ranking.words.log_probabilities[is_winner]

        is_in_script = np.array(SCRIPTS)[features.script_indexes, None] == self.sample_models.columns["script"]
        texts, models = (is_in_script & (features.word_counts > 0)[:, None]).nonzero()
        words = self.sample_models.score_words(features, texts, models)
        gains = np.logaddexp(0, words.log_probabilities - shipped_scores[words.word_indexes]) - np.log(2)
        gains = np.minimum(gains, _MAX_SAMPLE_WORD_GAIN) * get_word_weights(features)[words.word_indexes]
        languages = self.sample_models.columns["language"][models]
        margins = np.add.reduceat(gains, words.starts) - _MIN_SAMPLE_GAIN_PER_WORD * words.counts
        if hint:
            margins += get_hint_bonuses(words.counts) * np.where(languages == hint, 0.5, -1)
        # The confidence network has seen no model this small, so the margin and the fit are combined directly.
        entropies = words.compute_entropies(features)
        fit_margins = _MAX_SAMPLE_ENTROPY_RATIO - entropies / self.sample_models.columns["entropy"][models]
        scores = (compute_sigmoid(margins) * compute_sigmoid(4 * fit_margins)).round(4)
        pairs = np.argsort(margins)[np.sort(margins) > 0]
        return {int(texts[pair]): (str(languages[pair]), float(scores[pair])) for pair in pairs}


def _find_doubtful_paragraphs(predictions: list[LanguagePrediction], page_sizes: Iterable[int]) -> Iterator[int]:
    """Yield the indexes of the fast search's `predictions` that need the thorough search."""
    for start, end in pairwise(accumulate(page_sizes, initial=0)):
        if indexes := [index for index in range(start, end) if predictions[index].score < _MIN_FAST_SCORE]:
            counts = Counter(language for language, _, score in predictions[start:end] if score >= _MIN_FAST_SCORE)
            for index in indexes:
                language, _, score = predictions[index]
                if score < _MIN_FAST_SCORE_IN_PAGE_LANGUAGE or 2 * counts[language] <= end - start:
                    yield index


def _find_script_outliers(predictions: list[LanguagePrediction], page_sizes: Iterable[int]) -> Iterator[int]:
    """Yield the paragraphs in a minor script of their page. The fast search may have sampled only foreign names."""
    for start, end in pairwise(accumulate(page_sizes, initial=0)):
        counts = Counter(prediction.script for prediction in predictions[start:end])
        if len(counts) > 1:
            yield from (index for index in range(start, end) if 3 * counts[predictions[index].script] < end - start)


def _merge_searches(fast: LanguagePrediction, thorough: LanguagePrediction) -> LanguagePrediction:
    """If the thorough search has almost no confidence in its label, the model with more votes is usually right."""
    if _MIN_LABEL_SCORE <= thorough.score < min(fast.score, _MIN_OVERRIDING_SCORE):
        return fast._replace(score=round((fast.score + thorough.score) / 2, 4))
    return thorough


def _prepare_sample(language: str, text: str) -> TrainingLanguage:
    vocabulary = build_vocabulary([count_words([text])], detect_main_script([text]))
    return TrainingLanguage(language=language, vocabulary=vocabulary, prior=0.0, max_features=_MAX_SAMPLE_FEATURES)
