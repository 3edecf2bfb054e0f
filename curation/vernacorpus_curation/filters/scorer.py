"""The learned quality score: logistic regression on a text's measurements and on a linear n-gram model's output."""

import base64
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from vernacorpus_core.text.langid.ngram.confidence import compute_sigmoid
from vernacorpus_core.text.words import split_words
from vernacorpus_curation.filters.repetition import HASH_MULTIPLIER
from vernacorpus_curation.filters.rules import MeasurementColumns

_BUCKET_BITS = 18
BUCKET_COUNT = 1 << _BUCKET_BITS
# The stored name of the feature that holds the n-gram model's output.
NGRAM_FEATURE = "wording"

_MAX_TEXT_LENGTH = 4000
_MAX_CHARACTER_NGRAM_SIZE = 5
_COUNT_FEATURES = ("words", "sentences")
_MAX_Z_SCORE = 4
_WEIGHTS_BASE64_LENGTH = len(base64.b64encode(bytes(2 * BUCKET_COUNT)))


class RegressionTerm(NamedTuple):
    mean: float
    standard_deviation: float
    weight: float


class Scorer(BaseModel, frozen=True):
    # By feature name: each measurement, and NGRAM_FEATURE.
    terms: dict[str, RegressionTerm]
    intercept: float
    # The n-gram model: one little-endian float16 for each bucket, in base64.
    sequence_weights: Annotated[
        str, Field(min_length=_WEIGHTS_BASE64_LENGTH, max_length=_WEIGHTS_BASE64_LENGTH, repr=False)
    ]

    @cached_property
    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(self.model_dump_json().encode())

    @cached_property
    def _ngram_weights(self) -> NDArray[np.float32]:
        return np.frombuffer(base64.b64decode(self.sequence_weights), "<f2").astype(np.float32)

    def score_texts(self, texts: Sequence[str], columns: MeasurementColumns) -> NDArray[np.float64]:
        """Return the probability that the reviewer would label each text as good."""
        ngram_scores = [
            self._ngram_weights.take(buckets).sum() / len(buckets) ** 0.5 for buckets in map(hash_ngrams, texts)
        ]
        features = {**columns, NGRAM_FEATURE: np.array(ngram_scores, np.float64)}
        return predict_probabilities(self.terms, self.intercept, features)


def hash_ngrams(text: str) -> NDArray[np.int32]:
    """Return the distinct buckets of the text's character 1- to 5-grams, words and word bigrams. Digits count as 0."""
    text = text[:_MAX_TEXT_LENGTH] + "\n"
    words = split_words(text)
    word_hashes = [words.hashes * HASH_MULTIPLIER, words.hash_ngrams(2) * HASH_MULTIPLIER]
    return get_distinct_buckets([*word_hashes, *hash_character_ngrams(text)])


def hash_character_ngrams(text: str) -> list[NDArray[np.uint64]]:
    """Return the hashes of the text's character n-grams, for each n from 1 to 5. Digits count as 0."""
    characters = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32).astype(np.uint64)
    characters[characters - np.uint64(ord("0")) < 10] = ord("0")
    hashes = [characters * HASH_MULTIPLIER]
    for offset in range(1, _MAX_CHARACTER_NGRAM_SIZE):
        hashes.append((hashes[-1][:-1] + characters[offset:]) * HASH_MULTIPLIER)
    return hashes


def get_distinct_buckets(hashes: Sequence[NDArray[np.uint64]]) -> NDArray[np.int32]:
    buckets = np.sort((np.concatenate(hashes) >> np.uint64(64 - _BUCKET_BITS)).astype(np.int32))
    return buckets.compress(np.concatenate([[True], buckets[1:] != buckets[:-1]]))


def reduce_skew(feature: str, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Take the logarithm of counts and the square root of shares."""
    if feature == NGRAM_FEATURE:
        return values
    return np.log1p(values) if feature in _COUNT_FEATURES else np.sqrt(values)


def compute_z_scores(feature: str, values: NDArray[np.float64], term: RegressionTerm) -> NDArray[np.float64]:
    z_scores = np.nan_to_num((reduce_skew(feature, values) - term.mean) / term.standard_deviation)
    return z_scores.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)


def predict_probabilities(
    terms: dict[str, RegressionTerm], intercept: float, features: MeasurementColumns
) -> NDArray[np.float64]:
    weighted_sum = sum(term.weight * compute_z_scores(name, features[name], term) for name, term in terms.items())
    return compute_sigmoid(np.asarray(weighted_sum + intercept))
