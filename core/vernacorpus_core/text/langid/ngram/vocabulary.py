"""Counts the words of a language's training data."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vernacorpus_core.text.langid.ngram.features import SCRIPTS, TextFeatures, expand_ranges, extract_features

# This only shortens the input of `extract_features`, which decides what a word is.
_SEPARATORS = re.compile(r"[\s\d.,;:!?()\[\]\"“”«»/|،。，、।\u200b-]+")
_MAX_WORDS = 40_000
# A text overstates the frequency of its rarest words, and of its names.
_COUNT_DISCOUNT = 0.5
_CAPITALISED_WORD_WEIGHT = 0.4
_CHARACTERS_PER_WORD = 6
_MAX_SOURCE_SIZE = 100_000


class WordSource(NamedTuple):
    weights: Mapping[str, float]
    # The number of running words that the source is worth.
    size: float


@dataclass(frozen=True, slots=True)
class Vocabulary:
    # Each distinct word, once.
    words: TextFeatures
    # These sum to 1.
    frequencies: NDArray[np.float64]
    script: str
    size: float


def count_words(texts: Iterable[str]) -> WordSource:
    counts = Counter(_SEPARATORS.split(" ".join(texts)))
    weights = {
        word: (count - _COUNT_DISCOUNT) * (_CAPITALISED_WORD_WEIGHT if word[:1].isupper() else 1)
        for word, count in counts.most_common(_MAX_WORDS)
    }
    character_count = sum(len(word) * count for word, count in counts.items())
    return WordSource(weights=weights, size=min(character_count / _CHARACTERS_PER_WORD, _MAX_SOURCE_SIZE))


def detect_main_script(words: Iterable[str]) -> str:
    return SCRIPTS[int(extract_features([" ".join(words)]).script_indexes[0])]


def build_vocabulary(sources: Sequence[WordSource], script: str) -> Vocabulary:
    """Mix the frequencies of the words in `script`. Each source weighs as the square root of its size."""
    raw_words = [word for source in sources for word in source.weights]
    source_weights = [np.fromiter(source.weights.values(), np.float64) for source in sources]
    weights = np.concatenate(
        [weights / weights.sum() * source.size**0.5 for weights, source in zip(source_weights, sources, strict=True)]
    )
    features = extract_features(raw_words)
    raw_indexes = np.arange(len(raw_words)).repeat(features.word_counts)
    in_script = (features.script_indexes[raw_indexes] == SCRIPTS.index(script)).nonzero()[0]
    _, first_indexes, inverse = np.unique(features.word_hashes[in_script], return_index=True, return_inverse=True)
    frequencies = np.bincount(inverse, weights[raw_indexes[in_script]])

    distinct = in_script[first_indexes]
    sizes = features.word_sizes[distinct]
    words = replace(
        features,
        ngram_hashes=features.ngram_hashes[:, expand_ranges(features.word_starts[distinct], sizes)],
        word_hashes=features.word_hashes[distinct],
        word_starts=sizes.cumsum() - sizes,
        word_sizes=sizes,
    )
    total_size = sum(source.size for source in sources)
    return Vocabulary(words=words, frequencies=frequencies / frequencies.sum(), script=script, size=total_size)
