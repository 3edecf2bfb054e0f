"""Fits the models of `machine_generated_score`.

    python tools/fit_machine_generated.py DATA_DIRECTORY

It reads the Finnish, French and Swedish documents of quality/registers.jsonl.xz (TurkuNLP; labelled by Laippala and
colleagues; Creative Commons). benchmarks/quality.py cross-validates the same procedure.
"""

import json
import lzma
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vernacorpus_core.text.content import Content
from vernacorpus_curation.filters.machine.model import hash_features
from vernacorpus_curation.filters.machine.training import RIDGE_PENALTY
from vernacorpus_curation.filters.ridge import build_feature_matrix, compute_gram_matrix
from vernacorpus_curation.filters.taggers.machine_generated import MODEL_PATH

LANGUAGES_BY_CODE = {"fi": "fin", "fr": "fra", "sv": "swe"}
# The share of human documents that score above 0.5.
FALSE_POSITIVE_RATE = 0.01
# Converts the regression's output, whose targets are 0 and 1, to a logit.
LOGIT_SCALE = 15


class LinearModel(NamedTuple):
    weights: np.ndarray
    intercept: float


def build_features(texts):
    """Return a matrix with a row of unit length for each text."""
    return build_feature_matrix([hash_features(Content.from_text(text).text) for text in texts])


def fit_model(features, gram_matrix, is_machine):
    """Solve ridge regression in its dual form, and set the intercept from the leave-one-out predictions."""
    targets = is_machine.astype(np.float64)
    # The added 1 is a constant feature.
    inverse = np.linalg.inv(gram_matrix + 1 + RIDGE_PENALTY * np.eye(len(targets)))
    dual_weights = inverse @ targets
    held_out_predictions = targets - dual_weights / inverse.diagonal()
    threshold = np.quantile(held_out_predictions[~is_machine], 1 - FALSE_POSITIVE_RATE)
    return LinearModel(
        weights=LOGIT_SCALE * (features.T @ dual_weights), intercept=LOGIT_SCALE * (dual_weights.sum() - threshold)
    )


def main(data_directory):
    with lzma.open(data_directory / "quality/registers.jsonl.xz") as lines:
        rows = [json.loads(line) for line in lines]
    models = []
    for code in LANGUAGES_BY_CODE:
        language_rows = [row for row in rows if row["language"] == code]
        features = build_features([row["text"] for row in language_rows])
        is_machine = np.array([row["machine"] for row in language_rows])
        models.append(fit_model(features, compute_gram_matrix(features), is_machine))
    weights = np.array([model.weights for model in models])
    scales = np.abs(weights).max(axis=1) / 127
    np.savez_compressed(
        MODEL_PATH,
        languages=list(LANGUAGES_BY_CODE.values()),
        weights=np.rint(weights / scales[:, None]).astype(np.int8),
        scales=scales,
        intercepts=[model.intercept for model in models],
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
