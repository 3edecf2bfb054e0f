"""The hash tables of the built-in model: the weights of each language model, and the index that proposes candidates."""

import numpy as np
from numpy.typing import NDArray

from vernacorpus_core.text.langid.ngram.features import NGRAM_ORDER, TextFeatures

# A bucket has two 16-bit slots. A slot holds a fingerprint of the feature's hash above the code of its weight.
SLOTS_PER_BUCKET = 2
CODE_BITS = 6
_FINGERPRINT_MASK = 0xFFFF & -(1 << CODE_BITS)
# The weight of each code, in nats. Steps are small near zero. Code 0 marks an empty slot.
WEIGHTS = np.concatenate([[0], 2.5 * np.sinh(np.linspace(-1.6, 3.2, (1 << CODE_BITS) - 1))]).astype(np.float32)
# Indexed by a code minus 1. The last entry is for a feature that is not stored.
_WEIGHTS_BY_MATCH = np.roll(WEIGHTS, -1)

# A row of the candidate index lists language models, each above its number of votes.
INDEX_BITS = 19
INDEX_WIDTH = 8
KEYS_PER_WORD = 3
VOTE_BITS = 5
VOTE_MASK = (1 << VOTE_BITS) - 1


def get_bucket_indexes(hashes: NDArray[np.uint32], bucket_counts: NDArray[np.int64] | int) -> NDArray[np.int64]:
    indexes = hashes.astype(np.int64)
    indexes *= bucket_counts
    indexes >>= 32
    return indexes


def get_fingerprints(hashes: NDArray[np.uint32]) -> NDArray[np.uint32]:
    return hashes & _FINGERPRINT_MASK


def look_up_weights(
    buckets: NDArray[np.uint32],
    hashes: NDArray[np.uint32],
    offsets: NDArray[np.int64],
    bucket_counts: NDArray[np.int64],
) -> NDArray[np.float32]:
    """Return the weight of each hash, or 0 if it is not stored. `offsets` locate each hash's table.

    XOR with the fingerprint leaves only the code in a slot that matches, and a larger value in any other. Subtracting 1
    makes an empty slot large too. The smaller of a bucket's two slots is then the match, if there is one.
    """
    indexes = get_bucket_indexes(hashes, bucket_counts)
    indexes += offsets
    slot_pairs = buckets.take(indexes, mode="clip")
    fingerprints = get_fingerprints(hashes)
    first_slots = slot_pairs & 0xFFFF
    first_slots ^= fingerprints
    first_slots -= 1
    slot_pairs >>= 16
    slot_pairs ^= fingerprints
    slot_pairs -= 1
    np.minimum(first_slots, slot_pairs, out=first_slots)
    np.minimum(first_slots, len(WEIGHTS) - 1, out=first_slots)
    return _WEIGHTS_BY_MATCH.take(first_slots, mode="clip")


def get_index_keys(features: TextFeatures) -> NDArray[np.uint32]:
    """Return three hashes for each word: of the whole word, of its first letters and of its last letters."""
    longest = features.ngram_hashes[-1]
    prefixes = longest.take(features.word_starts + np.minimum(features.word_sizes, NGRAM_ORDER) - 1)
    suffixes = longest.take(features.word_starts + features.word_sizes - 1)
    return np.stack([features.word_hashes, prefixes, suffixes], axis=1)
