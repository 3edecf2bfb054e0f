"""Trains the scorer: ridge regression on n-grams, then logistic regression on its output and the measurements."""

import base64
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vernacorpus_core.text.langid.ngram.confidence import compute_sigmoid
from vernacorpus_curation.filters.ridge import build_feature_matrix, compute_gram_matrix
from vernacorpus_curation.filters.rules import MeasurementColumns, select_rows
from vernacorpus_curation.filters.scorer import (
    NGRAM_FEATURE,
    RegressionTerm,
    Scorer,
    compute_z_scores,
    hash_ngrams,
    predict_probabilities,
    reduce_skew,
)

# The ridge regression inverts a matrix with a row for each text. Further texts train only the logistic regression.
_MAX_RIDGE_TEXTS = 1200
_RIDGE_PENALTY = 0.1
_LOGISTIC_PENALTY = 1.0
_INTERCEPT_PENALTY = 0.01
_NEWTON_STEPS = 15
_MIN_STANDARD_DEVIATION = 0.02


class ScorerTrainer:
    """Computes the n-gram features and their Gram matrix once, for training on many subsets of `texts`."""

    def __init__(self, texts: Sequence[str], columns: MeasurementColumns, is_good: NDArray[np.bool_]) -> None:
        self._columns = columns
        self._is_good = is_good
        self._features = build_feature_matrix([hash_ngrams(text) for text in texts])
        self._ridge_features = self._features[:_MAX_RIDGE_TEXTS]
        self._gram_matrix = compute_gram_matrix(self._ridge_features)

    def train_scorer(self, rows: NDArray[np.int64]) -> tuple[Scorer, NDArray[np.float64]]:
        """Return the scorer that is trained on `rows`, and its scores for all texts."""
        ngram_weights, ngram_scores = self._fit_ngram_model(rows[rows < _MAX_RIDGE_TEXTS])
        features = {**self._columns, NGRAM_FEATURE: ngram_scores}
        terms, intercept = _fit_logistic_regression(select_rows(features, rows), self._is_good[rows])
        encoded_weights = base64.b64encode(ngram_weights.data).decode()
        scorer = Scorer(terms=terms, intercept=intercept, sequence_weights=encoded_weights)
        return scorer, predict_probabilities(terms, intercept, features)

    def _fit_ngram_model(self, rows: NDArray[np.int64]) -> tuple[NDArray[np.float16], NDArray[np.float64]]:
        """Solve ridge regression in its dual form, since there are far fewer texts than features."""
        targets = np.where(self._is_good[rows], 1.0, -1.0)
        targets -= targets.mean()
        inverse = np.linalg.inv(self._gram_matrix[np.ix_(rows, rows)] + _RIDGE_PENALTY * np.eye(len(rows)))
        dual_weights = np.zeros(len(self._gram_matrix))
        dual_weights[rows] = inverse @ targets
        weights = (self._ridge_features.T @ dual_weights).astype("<f2")
        scores = (self._features @ weights.astype(np.float32)).astype(np.float64)
        # Training texts get their leave-one-out scores, or the logistic regression would overweight this model.
        scores[rows] = targets - dual_weights[rows] / inverse.diagonal()
        return weights, scores


def _fit_logistic_regression(
    features: MeasurementColumns, is_good: NDArray[np.bool_]
) -> tuple[dict[str, RegressionTerm], float]:
    """Return the terms and the intercept, by Newton's method with an L2 penalty. Constant features are omitted."""
    terms = {}
    for name, column in features.items():
        values = reduce_skew(name, column[~np.isnan(column)])
        if len(values) and np.ptp(values):
            standard_deviation = max(float(values.std()), _MIN_STANDARD_DEVIATION)
            terms[name] = RegressionTerm(mean=float(values.mean()), standard_deviation=standard_deviation, weight=0)
    z_scores = [compute_z_scores(name, features[name], term) for name, term in terms.items()]
    design_matrix = np.column_stack([*z_scores, np.ones(len(is_good))])
    penalty = np.diag([_LOGISTIC_PENALTY] * len(terms) + [_INTERCEPT_PENALTY])
    weights = np.zeros(len(penalty))
    for _ in range(_NEWTON_STEPS):
        probabilities = compute_sigmoid(design_matrix @ weights)
        gradient = design_matrix.T @ (probabilities - is_good) + penalty @ weights
        hessian = (design_matrix.T * (probabilities * (1 - probabilities))) @ design_matrix + penalty
        weights -= np.linalg.solve(hessian, gradient)
    *term_weights, intercept = weights.tolist()
    fitted_terms = {name: terms[name]._replace(weight=weight) for name, weight in zip(terms, term_weights, strict=True)}
    return fitted_terms, intercept
