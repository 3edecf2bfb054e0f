"""Finds the most likely language of each text of a batch, with the evidence from which its confidence is computed.

Scoring a text under a thousand models would be slow. So its words first vote for models through an index, and only the
models with the most votes are scored.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vernacorpus_core.plan.language_facts import list_member_languages
from vernacorpus_core.text.langid.labels import get_close_group
from vernacorpus_core.text.langid.ngram.features import SCRIPTS, TextFeatures
from vernacorpus_core.text.langid.ngram.model_set import ModelSet, WordScores
from vernacorpus_core.text.langid.ngram.table import (
    INDEX_BITS,
    INDEX_WIDTH,
    KEYS_PER_WORD,
    VOTE_BITS,
    VOTE_MASK,
    get_index_keys,
)

_MAX_CANDIDATES = 16
# A short text casts few votes, so models within this many votes of the threshold are candidates too.
_VOTE_TOLERANCE = 15
# All models of a script are candidates if it has no more than this. Unspaced scripts give too few words for voting.
_MAX_MODELS_WITHOUT_VOTING = 8
# Names say little about the language of the text around them.
_CAPITALISED_WORD_WEIGHT = 0.5
# In nats: the most that one word of up to 10 positions can count against a model, since it may be a loanword.
_MAX_WORD_PENALTY = 12.0
# A model from little text gives lower probabilities to any text. It gains this many nats a position for each factor
# of e by which its training data falls short of `_FULL_LOG_SIZE`.
_SMALL_MODEL_BONUS = 0.05
_FULL_LOG_SIZE = 11.5
# In nats. They outweigh the margins between close relatives on one paragraph, and not those between other languages.
_HINT_BONUS = 6.0
_HINT_BONUS_PER_WORD = 0.5
MAX_MARGIN = 100.0


class Ranking(NamedTuple):
    # For each pair of a text and a candidate model, ordered by text.
    texts: NDArray[np.intp]
    models: NDArray[np.intp]
    scores: NDArray[np.float64]
    words: WordScores
    # For each text that has a candidate: the index of its best pair.
    winners: NDArray[np.intp]


class Ranker:
    def __init__(self, models: ModelSet, index: NDArray[np.uint16]) -> None:
        self.models = models
        self.index = index
        self.is_rival = _find_rivals(models.columns["language"].tolist())
        self._bonuses = _SMALL_MODEL_BONUS * np.maximum(0, _FULL_LOG_SIZE - models.columns["log_size"])
        is_in_script = np.array(SCRIPTS)[:, None] == models.columns["script"]
        self.script_indexes = is_in_script.argmax(axis=0)
        # By script.
        self.skips_voting = is_in_script.sum(axis=1) <= _MAX_MODELS_WITHOUT_VOTING
        # By script and model. The prior breaks ties, and a model of another script can never be a candidate.
        self.initial_votes = np.where(is_in_script, 10 + models.columns["prior"], -np.inf).astype(np.float32)

    def find_models(self, languages: Collection[str]) -> NDArray[np.bool_]:
        return np.isin(self.models.columns["language"], list(languages))

    def look_up_votes(self, features: TextFeatures) -> NDArray[np.uint16]:
        """Return a row of index entries for each word."""
        entries = self.index.take(get_index_keys(features) >> (32 - INDEX_BITS), axis=0)
        return entries.reshape(-1, KEYS_PER_WORD * INDEX_WIDTH)

    def count_votes(self, features: TextFeatures) -> NDArray[np.float32]:
        """Return a matrix with a row for each text and a column for each model."""
        votes = self.initial_votes.take(features.script_indexes, axis=0)
        entries = self.look_up_votes(features)
        row_offsets = np.arange(0, votes.size, votes.shape[1]).repeat(features.word_counts)
        cells = (entries >> VOTE_BITS) + row_offsets[:, None]
        np.add.at(votes.ravel(), cells.ravel(), (entries.ravel() & VOTE_MASK).astype(np.float32))
        return votes

    def select_candidates(
        self,
        features: TextFeatures,
        votes: NDArray[np.float32],
        vote_ratio: float,
        is_required: NDArray[np.bool_] | None = None,
    ) -> NDArray[np.bool_]:
        """Select the models of the text's script that have `vote_ratio` of the most votes, or are in `is_required`."""
        thresholds = compute_vote_thresholds(votes.max(axis=1), vote_ratio)
        thresholds[self.skips_voting.take(features.script_indexes)] = 0
        thresholds[features.word_counts == 0] = np.inf
        is_candidate: NDArray[np.bool_] = votes > thresholds[:, None]
        crowded = (is_candidate.view(np.uint8).sum(axis=1, dtype=np.uint16) > _MAX_CANDIDATES).nonzero()[0]
        if len(crowded):
            crowded_votes = votes.take(crowded, axis=0)
            min_votes = np.partition(crowded_votes, -_MAX_CANDIDATES, axis=1)[:, -_MAX_CANDIDATES]
            is_candidate[crowded] = crowded_votes >= min_votes[:, None]
        if is_required is not None:
            is_candidate |= is_required & np.isfinite(votes) & (features.word_counts > 0)[:, None]
        return is_candidate

    def rank(
        self, features: TextFeatures, is_candidate: NDArray[np.bool_], is_hinted: NDArray[np.bool_] | None = None
    ) -> Ranking:
        """Score the candidates. The models in `is_hinted` get a bonus."""
        texts, models = np.divmod(np.flatnonzero(is_candidate), is_candidate.shape[1])
        words = self.models.score_words(features, texts, models)
        bonuses = self._bonuses.take(models).repeat(words.counts) * features.word_sizes.take(words.word_indexes)
        word_scores = words.log_probabilities + bonuses
        best_word_scores = np.full(len(features.word_sizes), -np.inf)
        np.maximum.at(best_word_scores, words.word_indexes, word_scores)
        min_word_scores = best_word_scores - _MAX_WORD_PENALTY * np.maximum(1, features.word_sizes / 10)
        np.maximum(word_scores, min_word_scores.take(words.word_indexes), out=word_scores)
        word_scores *= get_word_weights(features).take(words.word_indexes)
        scores = np.add.reduceat(word_scores, words.starts)
        scores += self.models.columns["prior"].take(models)
        if is_hinted is not None:
            scores += is_hinted.take(models) * get_hint_bonuses(words.counts)
        return Ranking(texts=texts, models=models, scores=scores, words=words, winners=_find_maxima(texts, scores))

    def measure_margins(self, ranking: Ranking) -> NDArray[np.float64]:
        """Return each winner's lead in nats over its best rival."""
        first_pairs = ranking.texts.searchsorted(ranking.texts.take(ranking.winners))
        winner_of_pair = ranking.winners.take(first_pairs.searchsorted(np.arange(len(ranking.texts)), side="right") - 1)
        is_rival = self.is_rival[ranking.models.take(winner_of_pair), ranking.models]
        leads = np.where(is_rival, ranking.scores.take(winner_of_pair) - ranking.scores, MAX_MARGIN)
        margins: NDArray[np.float64] = np.minimum(np.minimum.reduceat(leads, first_pairs), MAX_MARGIN)
        return margins


def compute_vote_thresholds(max_votes: NDArray[np.float32], vote_ratio: float) -> NDArray[np.float32]:
    """Return the votes that a candidate must exceed, for each text's `max_votes`."""
    thresholds: NDArray[np.float32] = np.maximum(vote_ratio * max_votes - _VOTE_TOLERANCE, 0)
    return thresholds


def _find_rivals(languages: list[str]) -> NDArray[np.bool_]:
    """Return, for each winning model, which other models would make its label wrong.

    Those of its close group do not, since a later step decides among them. Nor do the members of a macrolanguage.
    """
    models_by_language: dict[str, list[int]] = {}
    for model, language in enumerate(languages):
        models_by_language.setdefault(language, []).append(model)
    is_rival = np.ones((len(languages), len(languages)), np.bool_)
    for model, language in enumerate(languages):
        for compatible_language in {*get_close_group(language), *list_member_languages(language)}:
            for other_model in models_by_language.get(compatible_language, ()):
                is_rival[model, other_model] = False
    return is_rival


def get_hint_bonuses(word_counts: NDArray[np.intp]) -> NDArray[np.float64]:
    return _HINT_BONUS + _HINT_BONUS_PER_WORD * word_counts


def get_word_weights(features: TextFeatures) -> NDArray[np.float64]:
    return np.where(features.is_capitalised, _CAPITALISED_WORD_WEIGHT, 1.0)


def _find_maxima(groups: NDArray[np.intp], scores: NDArray[np.float64]) -> NDArray[np.intp]:
    """Return the index of the highest score in each run of the sorted `groups`."""
    is_last = np.ones(len(groups), np.bool_)
    is_last[:-1] = groups[1:] != groups[:-1]
    return np.lexsort((scores, groups))[is_last]
