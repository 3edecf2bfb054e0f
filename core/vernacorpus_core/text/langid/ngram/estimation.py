"""Estimates one language model from word frequencies, and packs it into a hash table.

The probability of a word is a mixture of its frequency in the vocabulary and of a character n-gram model with
absolute discounting. Its logarithm is rewritten as a sum of one weight for each stored n-gram and word, so that scoring
needs no backoff logic: a feature that is not stored adds 0.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vernacorpus_core.text.langid.ngram.features import NGRAM_ORDER
from vernacorpus_core.text.langid.ngram.table import SLOTS_PER_BUCKET, WEIGHTS, get_bucket_indexes, get_fingerprints
from vernacorpus_core.text.langid.ngram.vocabulary import Vocabulary

# The log-probability of a character that the language never uses.
UNSEEN_CHARACTER_LOG_PROBABILITY = -12.0
# The weight of the vocabulary in the mixture.
_VOCABULARY_SHARE = 0.6
_DISCOUNT = 0.85
# Stored features per slot. Features that find both slots of their bucket taken are left out, the rarest first.
_LOAD_FACTOR = 0.85
# The n-gram model serves for unseen words, so a word counts in it only as this power of its frequency.
_COUNT_EXPONENT = 0.2
# A stored word has at least this weight, so that scoring can count the words that are in the vocabulary.
_MIN_WORD_WEIGHT = 0.2


@dataclass(frozen=True, slots=True)
class LanguageModel:
    buckets: NDArray[np.uint32]
    # Added once for each word: the backoff weights of the contexts at the start of a word.
    word_bias: float
    # On the training words: the mean negative log-probability of a position, and the share that is in the vocabulary.
    entropy: float
    coverage: float


def estimate_model(vocabulary: Vocabulary, max_features: int) -> LanguageModel:
    words = vocabulary.words
    frequencies = vocabulary.frequencies
    counts = np.maximum(frequencies / np.quantile(frequencies, 0.3), 1) ** _COUNT_EXPONENT
    position_counts = counts.repeat(words.word_sizes)
    ngrams = [np.unique(hashes, return_index=True, return_inverse=True) for hashes in words.ngram_hashes]
    ngram_counts = [np.bincount(inverse, position_counts) for _, _, inverse in ngrams]

    hashes = np.concatenate([*(unique for unique, _, _ in ngrams), words.word_hashes])
    # Shorter n-grams rank higher, because the longer ones need them as contexts.
    importance = [(count - 0.5) * 4.0 ** (NGRAM_ORDER - 1 - order) for order, count in enumerate(ngram_counts)]
    importance.append(frequencies * 10 * min(counts.sum(), 2e5))
    slots, bucket_count = _assign_slots(hashes, np.concatenate(importance), max_features)
    is_stored = np.split(slots >= 0, np.cumsum([len(count) for count in ngram_counts]))

    weights: list[NDArray[np.float64]] = []
    word_bias = 0.0
    probabilities = np.full(len(position_counts), np.exp(UNSEEN_CHARACTER_LOG_PROBABILITY))
    is_word_start = np.zeros(len(position_counts), np.bool_)
    is_word_start[words.word_starts] = True
    for order, (_, first_positions, inverse) in enumerate(ngrams):
        # Context 0 is the empty context or the start of a word. Context i + 1 is n-gram i of the previous order.
        contexts = np.zeros(len(first_positions), np.intp)
        is_usable = is_stored[order]
        if order:
            contexts = np.where(is_word_start[first_positions], 0, ngrams[order - 1][2][first_positions - 1] + 1)
            is_usable = is_usable & np.append(True, is_stored[order - 1])[contexts]
        context_count = len(ngram_counts[order - 1]) + 1 if order else 1
        context_totals = np.bincount(contexts, ngram_counts[order], context_count)
        direct = np.maximum(ngram_counts[order] - _DISCOUNT, 0) * is_usable / (context_totals[contexts] + 1)
        backoff = 1 - np.bincount(contexts, direct, context_count)
        if order:
            lower = backoff[contexts] * probabilities[first_positions]
            weights[-1] += np.log(backoff[1:])
            word_bias += float(np.log(backoff[0]))
        else:
            lower = probabilities[first_positions]
        weights.append(np.log1p(direct / lower))
        probabilities = (direct + lower)[inverse]

    spelling_scores = np.add.reduceat(np.log(probabilities), words.word_starts) + np.log(1 - _VOCABULARY_SHARE)
    word_weights = np.logaddexp(0, np.log(_VOCABULARY_SHARE * frequencies) - spelling_scores) * is_stored[-1]
    weights.append(np.maximum(word_weights, _MIN_WORD_WEIGHT))
    return LanguageModel(
        buckets=_pack_buckets(hashes, np.concatenate(weights), slots, bucket_count),
        word_bias=word_bias + float(np.log(1 - _VOCABULARY_SHARE)),
        entropy=float(-frequencies @ (spelling_scores + word_weights) / (frequencies @ words.word_sizes)),
        coverage=float(frequencies @ is_stored[-1]),
    )


def _assign_slots(
    hashes: NDArray[np.uint32], importance: NDArray[np.float64], max_features: int
) -> tuple[NDArray[np.intp], int]:
    """Return each feature's slot index, or -1 for a feature that is left out, and the number of buckets."""
    ranked = np.argsort(-importance, kind="stable")[:max_features]
    bucket_count = int(len(ranked) / SLOTS_PER_BUCKET / _LOAD_FACTOR) + 1
    buckets = get_bucket_indexes(hashes[ranked], bucket_count)
    # Features with the same bucket and fingerprint would add up each other's weights, so only the first is stored.
    distinct = np.sort(np.unique(buckets << 16 | get_fingerprints(hashes[ranked]), return_index=True)[1])
    ranked = ranked[distinct]
    buckets = buckets[distinct]
    order = np.argsort(buckets, kind="stable")
    buckets = buckets[order]
    ranks = np.arange(len(buckets)) - buckets.searchsorted(buckets)
    slots = np.full(len(hashes), -1)
    slots[ranked[order]] = np.where(ranks < SLOTS_PER_BUCKET, buckets * SLOTS_PER_BUCKET + ranks, -1)
    return slots, bucket_count


def _pack_buckets(
    hashes: NDArray[np.uint32], weights: NDArray[np.float64], slots: NDArray[np.intp], bucket_count: int
) -> NDArray[np.uint32]:
    codes = ((WEIGHTS[1:-1] + WEIGHTS[2:]) / 2).searchsorted(weights) + 1
    table = np.zeros(bucket_count * SLOTS_PER_BUCKET, np.uint16)
    is_stored = slots >= 0
    table[slots[is_stored]] = (get_fingerprints(hashes) | codes)[is_stored]
    return table.view(np.uint32)
