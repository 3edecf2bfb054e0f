"""Confirms that paragraphs are in the language that is expected of them, at a fraction of the cost of a search.

For most paragraphs the vote leaves one candidate, and everything that the score needs is a sum over their words. So the
terms of those sums are cached for each pair of a model and a token, which is a run of characters between white space.
A confirmed paragraph gets the evidence that a search with one candidate gives, whatever the cache holds.
"""

import threading
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vernacorpus_core.text.langid.ngram.confidence import FIT_COLUMN_COUNT, sum_word_fits
from vernacorpus_core.text.langid.ngram.features import extract_features
from vernacorpus_core.text.langid.ngram.ranking import Ranker, compute_vote_thresholds
from vernacorpus_core.text.langid.ngram.table import VOTE_BITS, VOTE_MASK

# The cache is emptied when it is full. A token takes about 250 bytes.
_MAX_TOKENS = 300_000
# The columns of a token's counters. The votes for all other models are added up in `_RIVAL_COLUMN_COUNT` columns. A
# text's largest such column, less their mean, estimates the votes for the strongest rival.
_RIVAL_COLUMN_COUNT = 29
_OWN_VOTES = 29
_OWN_SCRIPT_SIZE = 30
_OTHER_SCRIPT_SIZE = 31
_COUNTER_COUNT = 32
# A search splits a token that mixes scripts. This size outweighs the rest of any sample, so that it is not confirmed.
_MIXED_TOKEN_SIZE = 500


class Confirmation(NamedTuple):
    # For each sample: whether the expected model is the only candidate, and the row of `sum_word_fits` under it.
    is_confirmed: NDArray[np.bool_]
    fits: NDArray[np.float64]


class LanguageConfirmer:
    def __init__(self, ranker: Ranker) -> None:
        self._ranker = ranker
        self._max_initial_votes = ranker.initial_votes.max(axis=1).take(ranker.script_indexes)
        self._own_initial_votes = ranker.initial_votes.max(axis=0)
        self._counters = np.empty((_MAX_TOKENS, _COUNTER_COUNT), np.uint16)
        self._fits = np.empty((_MAX_TOKENS, FIT_COLUMN_COUNT))
        # A Dask worker may run several tasks in threads.
        self._lock = threading.Lock()
        self._clear_cache()

    def confirm_models(self, samples: Sequence[str], models: NDArray[np.intp], vote_ratio: float) -> Confirmation:
        """Check `samples[i]` against `models[i]`. Pass at most 4,000 samples, of at most 120 characters each."""
        token_lists = [sample.split() or [""] for sample in samples]
        token_counts = np.fromiter(map(len, token_lists), np.intp, len(samples))
        starts = token_counts.cumsum() - token_counts
        with self._lock:
            rows = self._find_rows(token_lists, models.tolist(), int(token_counts.sum()))
            # Four counters are added as one 64-bit integer. A sample is too short for a counter to overflow.
            counters = np.add.reduceat(self._counters.view(np.uint64).take(rows, axis=0), starts).view(np.uint16)
            fits = np.add.reduceat(self._fits.take(rows, axis=0), starts)
        own_votes = counters[:, _OWN_VOTES] + self._own_initial_votes.take(models)
        rival_votes = counters[:, :_RIVAL_COLUMN_COUNT].T.astype(np.float32, order="C")
        max_rival_votes = rival_votes.max(axis=0) - rival_votes.mean(axis=0) + self._max_initial_votes.take(models)
        is_confirmed = max_rival_votes <= compute_vote_thresholds(own_votes, vote_ratio)
        is_confirmed &= counters[:, _OWN_SCRIPT_SIZE] > counters[:, _OTHER_SCRIPT_SIZE]
        return Confirmation(is_confirmed=is_confirmed, fits=fits)

    def _clear_cache(self) -> None:
        next_row = count().__next__
        # A lookup gives a new token the next row, with no call of Python code.
        self._rows_by_model: dict[int, dict[str, int]] = defaultdict(lambda: defaultdict(next_row))
        self._row_count = 0

    def _find_rows(self, token_lists: list[list[str]], models: list[int], token_count: int) -> NDArray[np.intp]:
        """Return the row of each token, and fill the rows of new tokens. `models` must be sorted."""
        if self._row_count + token_count > _MAX_TOKENS:
            self._clear_cache()
        old_sizes = {model: len(self._rows_by_model[model]) for model in dict.fromkeys(models)}
        first_row = self._row_count
        # If an error leaves rows unfilled, the next call clears the cache.
        self._row_count = _MAX_TOKENS
        lookups = {model: self._rows_by_model[model].__getitem__ for model in old_sizes}
        row_iterators = map(map, map(lookups.__getitem__, models), token_lists, strict=True)
        rows = np.fromiter(chain.from_iterable(row_iterators), np.intp, token_count)
        new_tokens: list[str] = []
        new_counts = []
        for model, old_size in old_sizes.items():
            row_by_token = self._rows_by_model[model]
            new_counts.append(len(row_by_token) - old_size)
            new_tokens += list(islice(reversed(row_by_token), new_counts[-1]))[::-1]
        if new_tokens:
            self._fill_rows(first_row, new_tokens, np.array(list(old_sizes)).repeat(new_counts))
        self._row_count = first_row + len(new_tokens)
        return rows

    def _fill_rows(self, first_row: int, tokens: list[str], models: NDArray[np.intp]) -> None:
        features = extract_features(tokens)
        is_in_script = features.script_indexes == self._ranker.script_indexes.take(models)
        word_tokens = np.arange(len(tokens)).repeat(features.word_counts)
        entries = self._ranker.look_up_votes(features)
        voted_models = entries >> VOTE_BITS
        is_own = voted_models == models.astype(np.uint16).take(word_tokens)[:, None]
        columns = np.where(is_own, _OWN_VOTES, voted_models % _RIVAL_COLUMN_COUNT)
        cells = columns + word_tokens[:, None] * _COUNTER_COUNT
        counters = self._counters[first_row : first_row + len(tokens)]
        counters.fill(0)
        np.add.at(counters.ravel(), cells.ravel(), entries.ravel() & VOTE_MASK)
        counters[~is_in_script] = 0
        counters[:, _OWN_SCRIPT_SIZE] = features.script_sizes * is_in_script
        counters[:, _OTHER_SCRIPT_SIZE] = features.script_sizes * ~is_in_script
        counters[features.has_mixed_scripts, _OTHER_SCRIPT_SIZE] = _MIXED_TOKEN_SIZE

        scored = (is_in_script & (features.word_counts > 0)).nonzero()[0]
        fits = self._fits[first_row : first_row + len(tokens)]
        fits.fill(0)
        fits[scored] = sum_word_fits(features, self._ranker.models.score_words(features, scored, models.take(scored)))
