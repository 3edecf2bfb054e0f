"""Estimates the probability that the best model names a text's language.

The margin over other models is not enough, because text in a language with no model, or noise, may have one clear best
model too. So a small network also sees how well the text fits that model. tools/langid/train.py fits its weights.
"""

import numpy as np
from numpy.typing import NDArray

from vernacorpus_core.text.langid.ngram.features import TextFeatures
from vernacorpus_core.text.langid.ngram.model_set import ModelSet, WordScores
from vernacorpus_core.text.langid.ngram.ranking import get_word_weights

_MAX_POSITIONS = 1500
FIT_COLUMN_COUNT = 5
# The network was fitted on no text in the language of a smaller model, so such a model counts as having this size.
MIN_FIT_LOG_SIZE = 9.0


def sum_word_fits(features: TextFeatures, words: WordScores) -> NDArray[np.float64]:
    """Return a row for each pair of `words`: its word count, then its weighted sums that `compute_evidence` unpacks."""
    terms = np.ones((FIT_COLUMN_COUNT, len(words.word_indexes)))
    terms[2] = features.word_sizes.take(words.word_indexes)
    terms[3] = words.log_probabilities
    terms[4] = words.is_in_vocabulary
    terms[1:] *= get_word_weights(features).take(words.word_indexes)
    return np.add.reduceat(terms, words.starts, axis=1).T


def compute_evidence(
    fits: NDArray[np.float64], model_set: ModelSet, models: NDArray[np.intp], margins: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return a row of inputs for the network for each row of `fits`, whose models are `models`."""
    word_counts, word_weight, positions, log_probability, known_weight = fits.T
    entropy = model_set.columns["entropy"].take(models)
    evidence = [
        np.ones(len(models)),
        np.log(np.minimum(positions, _MAX_POSITIONS)) - 4,
        np.log(np.minimum(positions / word_weight, 30)) - 2,
        np.log1p(margins) - 2,
        np.minimum(margins / positions, 1),
        np.minimum(-log_probability / positions / entropy, 3) - 1,
        known_weight / word_weight,
        word_weight / word_counts,
        np.log(entropy),
        model_set.columns["coverage"].take(models),
        np.maximum(model_set.columns["log_size"].take(models), MIN_FIT_LOG_SIZE) / 2 - 5,
    ]
    return np.array(evidence).T


def compute_confidence(network: NDArray[np.float64], evidence: NDArray[np.float64]) -> NDArray[np.float64]:
    """`network` has a column for each hidden unit: its input weights, then its output weight."""
    return compute_sigmoid(np.tanh(evidence @ network[:-1]) @ network[-1])


def compute_sigmoid(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    return (1 + np.tanh(log_odds / 2)) / 2
