"""Trains a model of machine-made text from examples, and discards it unless it works on held-out ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vernacorpus_curation.filters.machine.model import MachineModel
from vernacorpus_curation.filters.ridge import build_feature_matrix, compute_gram_matrix

FOLD_COUNT = 4
RIDGE_PENALTY = 0.3
# The threshold is this many standard deviations above the median of the other texts.
_MIN_Z_SCORE = 4
_MIN_RECALL = 0.25
# The median of the other texts gets the negative of this logit.
_MEDIAN_LOGIT = 4.0


class TrainingResult(NamedTuple):
    # None if it detects too few of the held-out machine-made texts.
    model: MachineModel | None
    # The held-out texts that score above 0.5: the machine-made ones, and the others.
    detected_count: int
    false_positive_count: int


def train_model(
    buckets: Sequence[NDArray[np.int32]], is_machine: NDArray[np.bool_], folds: NDArray[np.int64]
) -> TrainingResult:
    """Fit a ridge regression for each fold on the other folds. `buckets` has each text's `hash_features`."""
    features = build_feature_matrix(buckets)
    # The added 1 is a constant feature.
    gram_matrix = compute_gram_matrix(features) + 1
    dual_weights = np.zeros((FOLD_COUNT, len(buckets)))
    scores = np.zeros(len(buckets))
    for fold in range(FOLD_COUNT):
        rows = (folds != fold).nonzero()[0]
        system = gram_matrix[np.ix_(rows, rows)] + RIDGE_PENALTY * np.eye(len(rows))
        # Centred targets leave almost no intercept, so that all folds can share one threshold.
        targets = is_machine[rows] - is_machine[rows].sum() / max(1, len(rows))
        dual_weights[fold, rows] = np.linalg.solve(system, targets)
    weights = (features.T @ dual_weights.T).T
    for fold in range(FOLD_COUNT):
        scores[folds == fold] = features[folds == fold] @ weights[fold]

    # The other texts include unmarked machine-made ones, so only the lower half of their scores gives the spread.
    low, median = np.quantile(scores[~is_machine], [0.16, 0.5]).tolist()
    margin = max(_MIN_Z_SCORE * (median - low), (float(np.median(scores[is_machine])) - median) / 2)
    is_detected = scores > median + margin
    detected_count = int(np.count_nonzero(is_detected & is_machine))
    model = None
    if margin > 0 and detected_count >= _MIN_RECALL * np.count_nonzero(is_machine):
        logit_scale = _MEDIAN_LOGIT / margin
        model = MachineModel.from_weights(logit_scale * weights, intercept=-logit_scale * (median + margin))
    false_positive_count = int(np.count_nonzero(is_detected & ~is_machine))
    return TrainingResult(model=model, detected_count=detected_count, false_positive_count=false_positive_count)


def average_folds(model: MachineModel) -> MachineModel:
    """Return a model with one row, for examples whose sites are unknown."""
    return MachineModel.from_weights(model.scale * model.weights.mean(axis=0, keepdims=True), model.intercept)
