"""A set of language models in shared arrays, which gives the log-probability of words under any of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from vernacorpus_core.text.langid.ngram.estimation import UNSEEN_CHARACTER_LOG_PROBABILITY, estimate_model
from vernacorpus_core.text.langid.ngram.features import TextFeatures, expand_ranges
from vernacorpus_core.text.langid.ngram.table import look_up_weights
from vernacorpus_core.text.langid.ngram.vocabulary import Vocabulary

# `prior` is in nats, and `log_size` is the logarithm of the number of training words. See `LanguageModel` for the rest.
_RECORD_TYPE = np.dtype(
    [
        *[("language", "U3"), ("script", "U4"), ("offset", "<i8"), ("bucket_count", "<i8")],
        *[(name, "<f8") for name in ("word_bias", "entropy", "coverage", "prior", "log_size")],
    ]
)


class TrainingLanguage(NamedTuple):
    language: str
    vocabulary: Vocabulary
    prior: float
    max_features: int


class WordScores(NamedTuple):
    """The words of each pair of a text and a model, one pair after another."""

    # For each pair, the number of its words and the index of its first word.
    counts: NDArray[np.intp]
    starts: NDArray[np.intp]
    # For each word of each pair, its index in the `TextFeatures`.
    word_indexes: NDArray[np.intp]
    log_probabilities: NDArray[np.float64]
    is_in_vocabulary: NDArray[np.bool_]

    def compute_entropies(self, features: TextFeatures) -> NDArray[np.float64]:
        """Return each pair's cross-entropy, in nats for each character position."""
        position_counts = np.add.reduceat(features.word_sizes.take(self.word_indexes), self.starts)
        entropies: NDArray[np.float64] = -np.add.reduceat(self.log_probabilities, self.starts) / position_counts
        return entropies


class ModelSet:
    def __init__(self, records: NDArray[Any], buckets: NDArray[np.uint32]) -> None:
        self.records = records
        self.buckets = buckets
        # NumPy copies a strided field on each `take`.
        self.columns = {name: np.ascontiguousarray(records[name]) for name in _RECORD_TYPE.names or ()}

    @classmethod
    def train(cls, languages: Sequence[TrainingLanguage]) -> Self:
        records = []
        tables = [np.zeros(0, np.uint32)]
        offset = 0
        for language, vocabulary, prior, max_features in languages:
            model = estimate_model(vocabulary, max_features)
            statistics = (model.word_bias, model.entropy, model.coverage, prior, np.log(vocabulary.size))
            records.append((language, vocabulary.script, offset, len(model.buckets), *statistics))
            tables.append(model.buckets)
            offset += len(model.buckets)
        return cls(np.array(records, _RECORD_TYPE), np.concatenate(tables))

    def score_words(self, features: TextFeatures, texts: NDArray[np.intp], models: NDArray[np.intp]) -> WordScores:
        """Score the words of text `texts[i]` under model `models[i]`, for each i. Each text must have a word."""
        counts = features.word_counts.take(texts)
        word_indexes = expand_ranges(features.text_offsets.take(texts), counts)
        sizes = features.word_sizes.take(word_indexes)
        offsets = self.columns["offset"].take(models).repeat(counts)
        bucket_counts = self.columns["bucket_count"].take(models).repeat(counts)

        positions = expand_ranges(features.word_starts.take(word_indexes), sizes)
        ngram_hashes = features.ngram_hashes.take(positions, axis=1)
        ngram_weights = look_up_weights(self.buckets, ngram_hashes, offsets.repeat(sizes), bucket_counts.repeat(sizes))
        spelling_weights = np.add.reduceat(ngram_weights.sum(axis=0), sizes.cumsum() - sizes)

        word_weights = look_up_weights(self.buckets, features.word_hashes.take(word_indexes), offsets, bucket_counts)

        log_probabilities = sizes * UNSEEN_CHARACTER_LOG_PROBABILITY
        log_probabilities += self.columns["word_bias"].take(models).repeat(counts)
        log_probabilities += spelling_weights + word_weights
        return WordScores(
            counts=counts,
            starts=counts.cumsum() - counts,
            word_indexes=word_indexes,
            log_probabilities=log_probabilities,
            is_in_vocabulary=word_weights > 0,
        )
