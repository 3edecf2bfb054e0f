"""Fits the block classifier of vernacorpus_core.text.extraction.network."""

from collections import Counter

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from tools.extraction.autodiff import AdamW, Variable, backpropagate, get_value
from tools.extraction.examples import TrainingExample
from vernacorpus_core.text.extraction.characters import CLASS_COUNT, COMMA, LETTER, STOP, UPPER
from vernacorpus_core.text.extraction.features import SCRIPT_COLUMNS, BatchFeatures, compute_features
from vernacorpus_core.text.extraction.labels import (
    START_TOKEN,
    SYNONYMS,
    UNKNOWN_WORD_ID,
    EncodedLabels,
    Vocabulary,
    get_canonical_word,
    split_label_words,
)
from vernacorpus_core.text.extraction.network import (
    BLOCK_WIDTH,
    build_network_input,
    compute_logits,
    compute_word_weights,
)
from vernacorpus_core.text.page_types import PageType

_GROUP_WIDTH = 24
# Only training uses this layer.
_AUXILIARY_LAYER = "auxiliary"
_LAYER_WIDTHS = {
    "block": BLOCK_WIDTH,
    "group": _GROUP_WIDTH,
    "hidden": 48,
    "first": 1,
    "judged": 16,
    "page": _GROUP_WIDTH,
    "page_context": 32,
    "context": 32,
    "second": 1,
    _AUXILIARY_LAYER: len(PageType),
}
_BATCH_SIZE = 16
_MIN_SITES_PER_WORD = 8
_LEARNING_RATE = 6e-3
_WEIGHT_DECAY = 0.4
_DROPOUT = 0.15
_WORD_DROPOUT = 0.2
# The weights of the other losses, relative to the cross-entropy of the second pass.
_FIRST_PASS_WEIGHT = 0.5
_F1_WEIGHT = 45
_PAGE_TYPE_WEIGHT = 2


def build_vocabulary(examples_by_site: dict[str, list[TrainingExample]]) -> list[str]:
    """Return the label words that many sites use, so that the model cannot memorise a single site."""
    site_counts: Counter[str] = Counter()
    for examples in examples_by_site.values():
        pages = [example.page for example in examples]
        labels = {
            label for page in pages for label in (*page.outline.labels, *page.outline.group_labels, page.signals.label)
        }
        words = set(split_label_words(list(labels)))
        site_counts.update(set(map(get_canonical_word, words)))
    common_words = {word for word, count in site_counts.items() if count >= _MIN_SITES_PER_WORD}
    return [START_TOKEN, "?", *sorted((common_words | set(SYNONYMS)) - {START_TOKEN})]


def fit_network(
    variants_by_page: list[list[TrainingExample]], words: list[str], epoch_count: int, seed: int
) -> dict[str, np.ndarray]:
    """Train on one random variant of each page per epoch, and return the block classifier's arrays."""
    rng = np.random.default_rng(seed)
    network = _TrainableNetwork(Vocabulary(words), rng)
    batch_starts = range(0, len(variants_by_page), _BATCH_SIZE)
    optimizer = AdamW(network.parameters, _LEARNING_RATE, _WEIGHT_DECAY, epoch_count * len(batch_starts))
    for _ in range(epoch_count):
        pages = [variants_by_page[index] for index in rng.permutation(len(variants_by_page))]
        examples = [variants[rng.integers(len(variants))] for variants in pages]
        for start in batch_starts:
            network.compute_gradients(examples[start : start + _BATCH_SIZE])
            optimizer.update_parameters()
    arrays = {
        name: parameter.value.astype(np.float16)
        for name, parameter in network.parameters.items()
        if not name.startswith(_AUXILIARY_LAYER)
    }
    return arrays | {"words": np.frombuffer("\n".join(words).encode(), np.uint8)}


def encode_page_types(examples: list[TrainingExample]) -> np.ndarray:
    """Return whether each page type is right for each of `examples`."""
    return np.array([[page_type in example.page_types for page_type in PageType] for example in examples])


def compute_type_gradient(logits: np.ndarray, is_right_type: np.ndarray) -> np.ndarray:
    """Return the gradient of the negative log-probability that each page has one of its right types."""
    return softmax(logits, 1) - softmax(np.where(is_right_type, logits, -np.inf), 1)


class _TrainableNetwork:
    def __init__(self, vocabulary: Vocabulary, rng: np.random.Generator) -> None:
        self._vocabulary = vocabulary
        self._rng = rng
        embeddings = np.zeros((vocabulary.word_count, BLOCK_WIDTH + _GROUP_WIDTH), np.float32)
        self.parameters = {"embeddings": Variable(embeddings)}

    def compute_gradients(self, examples: list[TrainingExample]) -> None:
        pages = [example.page for example in examples]
        features = compute_features(pages)
        for start, end in features.layout.blocks.ranges:
            if self._rng.random() < 0.15:
                columns = features.blocks[start:end, SCRIPT_COLUMNS]
                columns[:] = _simulate_caseless_script(columns, self._rng)
        embeddings = self._embed_labels(self._vocabulary.encode_pages(pages))
        output = compute_logits(self._apply_layer, build_network_input(features), embeddings)
        type_logits = self._apply_layer(_AUXILIARY_LAYER, output.page_states)

        targets = np.concatenate([example.targets for example in examples])
        weights = np.concatenate([example.weights for example in examples])
        first_gradient = _FIRST_PASS_WEIGHT * weights * (expit(output.first_logits.value) - targets)
        probabilities = expit(output.second_logits.value)
        relative_sizes = np.concatenate([example.relative_sizes for example in examples])
        f1_gradient = _compute_f1_gradient(features, probabilities, targets, relative_sizes)
        second_gradient = weights * (probabilities - targets) - _F1_WEIGHT * f1_gradient
        type_gradient = _PAGE_TYPE_WEIGHT * compute_type_gradient(type_logits.value, encode_page_types(examples))
        backpropagate(
            (output.first_logits, first_gradient / len(examples)),
            (output.second_logits, second_gradient / len(examples)),
            (type_logits, type_gradient / len(examples)),
        )

    def _embed_labels(self, labels: EncodedLabels) -> Variable:
        # Random words are replaced by the unknown word, because new sites use words that are not in the vocabulary.
        is_dropped = (self._rng.random(len(labels.word_ids)) < _WORD_DROPOUT) & (labels.word_ids > 0)
        word_ids = np.where(is_dropped, UNKNOWN_WORD_ID, labels.word_ids)
        word_weights = compute_word_weights(labels.word_counts)[:, 0].repeat(labels.word_counts)
        shape = (len(labels.word_starts), self._vocabulary.word_count)
        matrix = sparse.csr_array((word_weights, word_ids, np.append(labels.word_starts, len(word_ids))), shape=shape)
        table = self.parameters["embeddings"]
        return Variable(matrix @ table.value, (table, matrix.T.dot)).take(labels.label_indexes, 0)

    def _apply_layer(self, name: str, values: Variable | np.ndarray) -> Variable:
        if name not in self.parameters:
            shape = (get_value(values).shape[1], _LAYER_WIDTHS[name])
            self.parameters[name] = Variable((self._rng.uniform(-1, 1, shape) / shape[0] ** 0.5).astype(np.float32))
            self.parameters[f"{name}_bias"] = Variable(np.zeros(shape[1], np.float32))
        result = values @ self.parameters[name] + self.parameters[f"{name}_bias"]
        if name in ("block", "group", "page"):
            is_kept = self._rng.random(result.value.shape, np.float32) > _DROPOUT
            return result * (is_kept * np.float32(1 / (1 - _DROPOUT)))
        return result


def _compute_f1_gradient(
    features: BatchFeatures, probabilities: np.ndarray, targets: np.ndarray, relative_sizes: np.ndarray
) -> np.ndarray:
    """Return the gradient of each page's expected F1 with respect to the logits of its blocks."""
    blocks = features.layout.blocks
    denominators = blocks.get_page_sums(probabilities * relative_sizes) + 1
    f1_scores = 2 * blocks.get_page_sums(probabilities * relative_sizes * targets) / denominators
    return relative_sizes * (2 * targets - f1_scores) / denominators * probabilities * (1 - probabilities)


def _simulate_caseless_script(columns: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Count capitals as plain letters, as in Arabic. In half of the calls, count punctuation so too, as in Thai."""
    class_ratios = columns[:, :CLASS_COUNT] ** 2
    last_classes = columns[:, CLASS_COUNT:].copy()
    for character_class in (UPPER, STOP, COMMA) if rng.random() < 0.5 else (UPPER,):
        for matrix in (class_ratios, last_classes):
            matrix[:, LETTER] += matrix[:, character_class]
            matrix[:, character_class] = 0
    return np.concatenate([np.sqrt(class_ratios), last_classes], axis=1)
