"""A byte n-gram language model with interpolated Kneser-Ney smoothing, which trains in a fraction of a second."""

import numpy as np

NGRAM_ORDER = 6
DISCOUNT = 0.8
BYTE_BITS = np.uint64(8)


def pack_ngrams(data):
    """Return the n-gram that ends at each byte as one integer, with that byte in the lowest bits."""
    padded = np.frombuffer(b"\n" * (NGRAM_ORDER - 1) + data, np.uint8)
    ngrams = np.zeros(len(data), np.uint64)
    for offset in range(NGRAM_ORDER):
        ngrams = ngrams << BYTE_BITS | padded[offset : offset + len(data)]
    return ngrams


def get_suffixes(ngrams, order):
    return ngrams & np.uint64((1 << 8 * order) - 1)


def look_up_values(sorted_keys, values, queries):
    """Return the value of each query, or 0 if it is not a key."""
    indexes = sorted_keys.searchsorted(queries).clip(max=len(sorted_keys) - 1)
    return values[indexes] * (sorted_keys[indexes] == queries)


def compute_bits_per_byte(training_data, test_data):
    # Below the highest order, an n-gram's count is the number of distinct bytes that precede it.
    tables = {}
    ngrams = pack_ngrams(training_data)
    for order in range(NGRAM_ORDER, 0, -1):
        ngrams, counts = np.unique(get_suffixes(ngrams, order), return_counts=True)
        tables[order] = ngrams, counts
    test_ngrams, test_counts = np.unique(pack_ngrams(test_data), return_counts=True)
    probabilities = np.full(len(test_ngrams), 1 / 256)
    for order, (ngrams, counts) in sorted(tables.items()):
        queries = get_suffixes(test_ngrams, order)
        contexts, starts, successor_counts = np.unique(ngrams >> BYTE_BITS, return_index=True, return_counts=True)
        totals = look_up_values(contexts, np.add.reduceat(counts, starts), queries >> BYTE_BITS)
        backoff_masses = DISCOUNT * look_up_values(contexts, successor_counts, queries >> BYTE_BITS)
        masses = np.maximum(look_up_values(ngrams, counts, queries) - DISCOUNT, 0) + backoff_masses * probabilities
        np.divide(masses, totals, out=probabilities, where=totals > 0)
    return float(-np.log2(probabilities) @ test_counts / len(test_data))
