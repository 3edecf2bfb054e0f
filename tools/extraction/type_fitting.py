"""Fits the page type classifier of vernacorpus_core.text.extraction.page_classifier."""

from itertools import batched
from typing import NamedTuple

import numpy as np

from tools.extraction.autodiff import AdamW, Variable, backpropagate
from tools.extraction.examples import TrainingExample
from tools.extraction.fitting import compute_type_gradient, encode_page_types
from vernacorpus_core.text.extraction.features import compute_features
from vernacorpus_core.text.extraction.network import BlockClassifier
from vernacorpus_core.text.extraction.page_classifier import PageInput, build_page_input, compute_type_logits
from vernacorpus_core.text.page_types import PageType

_HIDDEN_WIDTH = 64
_BATCH_SIZE = 128
_STEP_COUNT = 400
_LEARNING_RATE = 0.012
_WEIGHT_DECAY = 0.5
_VALUE_DROPOUT = 0.45
# The probability that one section of a page's words is removed, so that the model also works without known words.
_SECTION_DROPOUT = 0.25


class TypeDataset(NamedTuple):
    page_input: PageInput
    is_right_type: np.ndarray


def build_type_dataset(examples: list[TrainingExample], classifier: BlockClassifier) -> TypeDataset:
    inputs = []
    for pages in batched((example.page for example in examples), 16, strict=False):
        features = compute_features(pages)
        labels = classifier.vocabulary.encode_pages(pages)
        scores = classifier.score_blocks(features, labels)
        inputs.append(build_page_input(pages, features, labels, scores, classifier.vocabulary.word_count))
    page_input = PageInput(*map(np.concatenate, zip(*inputs, strict=True)))
    return TypeDataset(page_input=page_input, is_right_type=encode_page_types(examples))


def fit_type_classifier(dataset: TypeDataset, sample_weights: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    """Return the classifier's arrays. Pages are sampled in proportion to `sample_weights`."""
    rng = np.random.default_rng(seed)
    values = dataset.page_input.values
    words = dataset.page_input.words
    means = values.mean(0)
    deviations = values.std(0) + 0.02
    values = (values - means) / deviations
    initial_arrays = {
        "type_values": rng.normal(0, values.shape[1] ** -0.5, (values.shape[1], _HIDDEN_WIDTH)),
        "type_values_bias": np.zeros(_HIDDEN_WIDTH),
        "type_output": rng.normal(0, 0.05, (_HIDDEN_WIDTH, len(PageType))),
        "type_output_bias": np.zeros(len(PageType)),
        "type_words": np.zeros((words.shape[1], len(PageType))),
    }
    parameters = {name: Variable(array.astype(np.float32)) for name, array in initial_arrays.items()}
    optimizer = AdamW(parameters, _LEARNING_RATE, _WEIGHT_DECAY, _STEP_COUNT)
    for rows in rng.choice(len(values), (_STEP_COUNT, _BATCH_SIZE), p=sample_weights / sample_weights.sum()):
        is_value_kept = rng.random((_BATCH_SIZE, values.shape[1])) > _VALUE_DROPOUT
        batch_values = values[rows] * is_value_kept / (1 - _VALUE_DROPOUT)
        batch_words = words[rows]
        batch_words.reshape(_BATCH_SIZE, 3, -1)[rng.random((_BATCH_SIZE, 3)) < _SECTION_DROPOUT] = 0
        logits = compute_type_logits(parameters, batch_values, batch_words)
        backpropagate((logits, compute_type_gradient(logits.value, dataset.is_right_type[rows]) / _BATCH_SIZE))
        optimizer.update_parameters()
    arrays = {name: parameter.value for name, parameter in parameters.items()}
    # Fold the standardisation into the first layer.
    arrays["type_values"] = arrays["type_values"] / deviations[:, None]
    arrays["type_values_bias"] = arrays["type_values_bias"] - means @ arrays["type_values"]
    return {name: array.astype(np.float16) for name, array in arrays.items()}
