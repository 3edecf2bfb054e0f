"""Measures the signals of junk that `fluency_score` combines, with the models of the built-in language identifier."""

from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from vernacorpus_core.text.excerpts import sample_excerpts
from vernacorpus_core.text.langid.ngram.features import SCRIPTS, extract_features
from vernacorpus_core.text.langid.ngram.identifier import load_model
from vernacorpus_core.text.langid.ngram.model_set import ModelSet
from vernacorpus_core.text.langid.ngram.table import look_up_weights
from vernacorpus_core.text.words import CAPITAL, LETTER, NEWLINE, SEPARATOR, get_character_flags

_EXCERPT_COUNT = 4
_EXCERPT_LENGTH = 300
_FORMULA_PATTERN = regex.compile(r"\$[^$\n]{1,300}+\$")
# Menus, templates and machine translation leave untranslated words, which are mostly in this language.
_FOREIGN_LABEL = "eng_Latn"
# Log-probabilities in nats. A frequent word is at least one in 665, and a rare word at most one in 8,100.
_MIN_FREQUENT_LOG_PROBABILITY = -6.5
_MAX_RARE_LOG_PROBABILITY = -9.0


class Signal(IntEnum):
    """COST is a mean over characters, and the others are means over words. A higher value suggests junk."""

    # Cross-entropy, in multiples of the model's entropy.
    COST = 0
    INFREQUENT_WORDS = 1
    FOREIGN_WORDS = 2
    REPEATED_RARE_WORDS = 3
    # Commas, bars and bullets, except at the end of a line, where verse has them.
    SEPARATORS = 4
    # Capital letters that follow a letter.
    INNER_CAPITALS = 5


class TextSignals(NamedTuple):
    """Arrays have a row for each text and a column for each `Signal`. A text without a model has a row of zeros."""

    # The value of a signal is its sum divided by its count of characters or words.
    sums: NDArray[np.float64]
    counts: NDArray[np.float64]
    # The language and the text's main script, such as pol_Latn.
    labels: list[str]


def measure_signals(texts: Sequence[str], languages: Sequence[str]) -> TextSignals:
    samples = [sample_excerpts(_remove_formulas(text), _EXCERPT_COUNT, _EXCERPT_LENGTH) for text in texts]
    features = extract_features(samples)
    scripts = [SCRIPTS[index] for index in features.script_indexes.tolist()]
    labels = [f"{language}_{script}" for language, script in zip(languages, scripts, strict=True)]
    shape = (len(texts), len(Signal))
    signals = TextSignals(sums=np.zeros(shape), counts=np.zeros(shape), labels=labels)
    pairs = [
        (text_index, model_index)
        for text_index in features.word_counts.nonzero()[0].tolist()
        for model_index in _index_models().get(labels[text_index], ())
    ]
    if not pairs:
        return signals
    text_indexes, model_indexes = np.array(pairs, np.intp).T
    models = load_model()[0].models
    words = models.score_words(features, text_indexes, model_indexes)
    rare_words = (words.log_probabilities < _MAX_RARE_LOG_PROBABILITY).nonzero()[0]
    rare_hashes = features.word_hashes.take(words.word_indexes.take(rare_words))
    rare_pairs = np.arange(len(pairs)).repeat(words.counts).take(rare_words)
    entropies = models.columns["entropy"].take(model_indexes)
    is_infrequent = words.log_probabilities < _MIN_FREQUENT_LOG_PROBABILITY
    separator_counts, inner_capital_counts = _count_characters(samples)

    sums = np.empty((len(pairs), len(Signal)))
    sums[:, Signal.COST] = -np.add.reduceat(words.log_probabilities, words.starts) / entropies
    sums[:, Signal.INFREQUENT_WORDS] = np.add.reduceat(is_infrequent, words.starts)
    sums[:, Signal.FOREIGN_WORDS] = np.bincount(rare_pairs, _match_foreign_words(models, rare_hashes), len(pairs))
    sums[:, Signal.REPEATED_RARE_WORDS] = _count_repeats(rare_hashes, rare_pairs, len(pairs))
    sums[:, Signal.SEPARATORS] = separator_counts.take(text_indexes)
    sums[:, Signal.INNER_CAPITALS] = inner_capital_counts.take(text_indexes)

    # A label may have several models, such as those for simplified and traditional Chinese. The best one counts.
    order = np.lexsort((sums[:, Signal.COST], text_indexes))
    rows, first_positions = np.unique(text_indexes.take(order), return_index=True)
    best_pairs = order.take(first_positions)
    character_counts = np.add.reduceat(features.word_sizes.take(words.word_indexes), words.starts)
    signals.sums[rows] = sums[best_pairs]
    signals.counts[rows] = words.counts.take(best_pairs).reshape(-1, 1)
    signals.counts[rows, Signal.COST] = character_counts.take(best_pairs)
    return signals


def _remove_formulas(text: str) -> str:
    return _FORMULA_PATTERN.sub(" ", text) if "$" in text else text


def _match_foreign_words(models: ModelSet, word_hashes: NDArray[np.uint32]) -> NDArray[np.bool_]:
    model_indexes = _index_models()[_FOREIGN_LABEL][:1]
    offsets = models.columns["offset"].take(model_indexes)
    bucket_counts = models.columns["bucket_count"].take(model_indexes)
    return look_up_weights(models.buckets, word_hashes, offsets, bucket_counts) > 0


def _count_repeats(hashes: NDArray[np.uint32], groups: NDArray[np.intp], group_count: int) -> NDArray[np.intp]:
    """Count, for each group, the hashes that equal an earlier one of that group."""
    keys = np.sort(groups << 32 | hashes)
    return np.bincount(keys[1:].compress(keys[1:] == keys[:-1]) >> 32, minlength=group_count)


def _count_characters(samples: Sequence[str]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return each sample's number of separators, and its number of inner capitals."""
    text = "\n".join(samples) + "\n"
    flags = get_character_flags(np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32).astype(np.intp))
    boundaries = np.cumsum([0, *(len(sample) + 1 for sample in samples)])
    separators = ((flags[:-1] & SEPARATOR > 0) & (flags[1:] & NEWLINE == 0)).nonzero()[0]
    inner_capitals = ((flags[:-1] & LETTER > 0) & (flags[1:] & CAPITAL > 0)).nonzero()[0]
    return np.diff(separators.searchsorted(boundaries)), np.diff(inner_capitals.searchsorted(boundaries))


@cache
def _index_models() -> dict[str, list[int]]:
    columns = load_model()[0].models.columns
    indexes_by_label = defaultdict(list)
    for index, (language, script) in enumerate(zip(columns["language"], columns["script"], strict=True)):
        indexes_by_label[f"{language}_{script}"].append(index)
    return dict(indexes_by_label)
