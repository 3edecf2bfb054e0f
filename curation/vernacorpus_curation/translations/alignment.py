"""Scores a pair of texts as translations by aligning their sentences. The score is independent of the corpus."""

import json
from functools import cache
from importlib.resources import files
from math import asinh, exp, log, log1p
from typing import NamedTuple

import numpy as np

from vernacorpus_curation.dedup.arrays import Array, concat_ranges, find_runs
from vernacorpus_curation.translations.anchors import KIND_MASK, AnchorKind

# The weight of one shared key, indexed by AnchorKind.
_KEY_WEIGHTS = np.array([1.3, 0.6, 1.0, 0.35, 0.6, 0.4])
# The scale of the log ratio of two sentences' lengths, for translations and for unrelated sentences.
_TRANSLATION_SCALE = 0.16
_UNRELATED_SCALE = 0.75
_LENGTH_SMOOTHING = 12
_SKIP_COST = 0.7
_MERGE_COST = 1.3
_UNMATCHED_NUMBER_COST = 0.5
_FORM_MISMATCH_COST = 0.4
# The number of left and right sentences that one step of an alignment pairs.
_STEPS = ((1, 1), (1, 2), (2, 1))
# A pair that has only text evidence is penalized below these values.
_MIN_SENTENCE_COUNT = 12
_MIN_ANCHOR_WEIGHT = 6
# Indexes into the result of `compute_pair_features`.
_LOG_SENTENCE_COUNT_FEATURE = 0
_ANCHOR_WEIGHT_PER_SENTENCE_FEATURE = 9


class AlignmentProfile(NamedTuple):
    """The part of an `AnchorBatch` that describes one text, with its keys sorted."""

    sentence_lengths: Array
    sentence_forms: Array
    keys: Array
    key_sentences: Array
    is_name: Array


def compute_log_odds(left: AlignmentProfile, right: AlignmentProfile, text_evidence_only: bool) -> float:
    """Return the log odds that the texts are translations of each other.

    In a large corpus, some unrelated texts align by coincidence. With `text_evidence_only`, a pair is therefore
    penalized for having few sentences, and for sharing few numbers and names.
    """
    hidden_weights, hidden_biases, output_weights, output_bias = _load_model()
    features = compute_pair_features(left, right)
    sentence_count = exp(features[_LOG_SENTENCE_COUNT_FEATURE])
    penalty = 2 * log(max(1, _MIN_SENTENCE_COUNT / sentence_count))
    penalty += max(0, _MIN_ANCHOR_WEIGHT - features[_ANCHOR_WEIGHT_PER_SENTENCE_FEATURE] * sentence_count)
    activations = np.tanh(features @ hidden_weights + hidden_biases)
    return float(activations @ output_weights + output_bias - penalty * text_evidence_only)


def compute_pair_features(left: AlignmentProfile, right: AlignmentProfile) -> Array:
    """Return the model's input: statistics of the best sentence alignment, and of the shared keys on and off its path.

    `right` is the English text, if either is English. model.json depends on the order of the features.
    """
    shape = (len(left.sentence_lengths), len(right.sentence_lengths))
    left_starts, left_counts = find_runs(left.keys)
    right_starts, right_counts = find_runs(right.keys)
    shared_keys, left_shared, right_shared = np.intersect1d(
        left.keys[left_starts], right.keys[right_starts], assume_unique=True, return_indices=True
    )
    left_counts = left_counts[left_shared]
    right_counts = right_counts[right_shared]
    kinds = shared_keys & KIND_MASK
    max_counts = np.maximum(left_counts, right_counts)
    key_weights = _KEY_WEIGHTS[kinds] * np.log1p(max(shape) / max_counts) / np.log1p(max(shape)) * 2
    # For each shared key, enumerate the cells (left sentence, right sentence) in which both sentences have it.
    cell_keys = np.repeat(np.arange(len(shared_keys)), left_counts * right_counts)
    left_offsets, right_offsets = np.divmod(concat_ranges(left_counts * right_counts), right_counts[cell_keys])
    cell_rows = left.key_sentences[left_starts[left_shared][cell_keys] + left_offsets].astype(np.intp)
    cells = cell_rows * shape[1] + right.key_sentences[right_starts[right_shared][cell_keys] + right_offsets]
    # tanh caps each cell, so that one shared passage cannot dominate the score.
    anchor_scores = 6 * np.tanh(np.bincount(cells, key_weights[cell_keys], shape[0] * shape[1]).reshape(shape) / 6)
    left_length = int(left.sentence_lengths.sum()) + _LENGTH_SMOOTHING
    right_length = int(right.sentence_lengths.sum()) + _LENGTH_SMOOTHING
    length_ratio = left_length / right_length
    mean_count = sum(shape) / 2
    expected_ratio = min(max(length_ratio, 0.75), 1.33) ** 0.5
    path_score, is_on_path, length_scores = _align_sentences(left, right, anchor_scores, expected_ratio)

    form_differences = (left.sentence_forms[:, None] ^ right.sentence_forms)[is_on_path]
    features = [
        log(mean_count),
        log((left_length + right_length) / mean_count),
        log(length_ratio),
        abs(log(length_ratio)),
        log(shape[0] / shape[1]),
        path_score / mean_count,
        asinh(path_score / 4),
        length_scores.sum() / mean_count,
        np.minimum(length_scores, 0).sum() / mean_count,
        anchor_scores[is_on_path].sum() / mean_count,
        anchor_scores.mean(),
        length_scores[-1] if is_on_path[0, 0] else -3,
        is_on_path[-1, -1],
        *(np.count_nonzero(form_differences & bits) / mean_count for bits in (3, 4, 8)),
    ]
    is_anchored = is_on_path & (anchor_scores > 0.8)
    for profile, length, axis, key_starts, shared_indexes in (
        (left, left_length, 1, left_starts, left_shared),
        (right, right_length, 0, right_starts, right_shared),
    ):
        is_paired = np.asarray(is_on_path.any(axis))
        # The longest run of unpaired sentences, plus one.
        max_gap = max(map(len, is_paired.tobytes().split(b"\1"))) + 1
        is_name = profile.is_name[key_starts] & (profile.keys[key_starts] & KIND_MASK == AnchorKind.WORD_PREFIX)
        name_count = np.count_nonzero(is_name)
        shared_name_count = np.count_nonzero(is_name[shared_indexes])
        features += [
            profile.sentence_lengths @ is_paired / length,
            profile.sentence_lengths @ is_anchored.any(axis) / length,
            log(max_gap),
            max_gap / mean_count,
            (shared_name_count + 0.5) / (name_count + 1),
            log1p(name_count - shared_name_count),
        ]

    # The remaining features have one value for each AnchorKind.
    path_counts = np.bincount(cell_keys, is_on_path.ravel()[cells], len(shared_keys))
    path_counts = np.minimum(path_counts, np.minimum(left_counts, right_counts))
    aligned_counts = np.bincount(kinds, path_counts, len(AnchorKind))
    shared_counts = np.bincount(kinds, max_counts, len(AnchorKind))
    distinct_shared_counts = np.bincount(kinds, minlength=len(AnchorKind))
    kind_features = [np.log1p(aligned_counts), aligned_counts / (shared_counts + 2)]
    for profile, key_starts in ((left, left_starts), (right, right_starts)):
        total_counts = np.bincount(profile.keys & KIND_MASK, minlength=len(AnchorKind))
        distinct_counts = np.bincount(profile.keys[key_starts] & KIND_MASK, minlength=len(AnchorKind))
        kind_features += [
            aligned_counts / (total_counts + 2),
            np.log1p(total_counts - aligned_counts),
            (distinct_shared_counts + 0.5) / (distinct_counts + 1),
        ]
    return np.concatenate([features, *kind_features])


def _align_sentences(
    left: AlignmentProfile, right: AlignmentProfile, anchor_scores: Array, expected_ratio: float
) -> tuple[float, Array, Array]:
    """Find the best monotonic alignment by dynamic programming.

    Return its score, a mask of its sentence pairs, and the length score of each step, from the last to the first.
    """
    mismatch_costs = np.abs(_compute_number_costs(left)[:, None] - _compute_number_costs(right))
    mismatch_costs += _FORM_MISMATCH_COST * (left.sentence_forms[:, None] != right.sentence_forms)
    length_scores = []
    step_scores = []
    for left_step, right_step in _STEPS:
        left_logs = np.log(_sum_windows(left.sentence_lengths, left_step) + _LENGTH_SMOOTHING)
        right_logs = np.log(_sum_windows(right.sentence_lengths, right_step) * expected_ratio + _LENGTH_SMOOTHING)
        squared_errors = (left_logs[:, None] - right_logs) ** 2
        # A log-likelihood ratio: Student's t with 5 degrees of freedom for translations, a capped Gaussian otherwise.
        unrelated_term = np.minimum(squared_errors / (2 * _UNRELATED_SCALE**2), 1)
        translation_term = 3 * np.log1p(squared_errors / (5 * _TRANSLATION_SCALE**2))
        length_scores.append(np.log(_UNRELATED_SCALE / _TRANSLATION_SCALE) + unrelated_term - translation_term)
        window_scores = _sum_windows(_sum_windows(anchor_scores, left_step).T, right_step).T
        step_cost = mismatch_costs if left_step == right_step else _MERGE_COST
        # A step is credited with the cost of skipping its sentences, so that a skip is free in `_fill_score_matrix`.
        step_scores.append(length_scores[-1] + window_scores + _SKIP_COST * (left_step + right_step) - step_cost)
    score_matrix = _fill_score_matrix(step_scores)

    is_on_path = np.zeros(anchor_scores.shape, np.bool_)
    path_length_scores = []
    steps = list(zip(_STEPS, step_scores, length_scores, strict=True))
    get_score = score_matrix.item
    row, column = anchor_scores.shape
    while row and column:
        score = get_score(row, column)
        for (left_step, right_step), step_score, length_score in steps:
            start_row = row - left_step
            start_column = column - right_step
            if (
                start_row >= 0
                and start_column >= 0
                and score == get_score(start_row, start_column) + step_score.item(start_row, start_column)
            ):
                is_on_path[start_row:row, start_column:column] = True
                merge_cost = _MERGE_COST * (left_step != right_step)
                path_length_scores.append(length_score.item(start_row, start_column) - merge_cost)
                row = start_row
                column = start_column
                break
        else:
            if score == get_score(row - 1, column):
                row -= 1
            else:
                column -= 1
    return score_matrix[-1, -1] - _SKIP_COST * sum(anchor_scores.shape), is_on_path, np.array(path_length_scores)


def _compute_number_costs(profile: AlignmentProfile) -> Array:
    number_sentences = profile.key_sentences[profile.keys & KIND_MASK == AnchorKind.NUMBER]
    number_counts = np.bincount(number_sentences, minlength=len(profile.sentence_lengths))
    return np.asarray(_UNMATCHED_NUMBER_COST * np.minimum(number_counts, 3))


def _fill_score_matrix(step_scores: list[Array]) -> Array:
    """Return the matrix whose cell (i, j) is the best score of the first i left and j right sentences.

    A cell's predecessors are in a window of the two previous rows and three columns. A strided view exposes those
    windows, so each row takes three NumPy calls. The running maximum along a row implements skipping right sentences.
    """
    row_count, column_count = step_scores[0].shape
    scores = np.zeros((row_count + 2, column_count + 2))
    strides = (scores.strides[0], *scores.strides, scores.itemsize)
    windows = np.ndarray((row_count, 2, 3, column_count), float, scores, strides=strides)
    candidates = np.full(windows.shape, -np.inf)
    # The transition from the cell above skips a left sentence.
    candidates[:, 1, 2] = 0
    for (left_step, right_step), step_score in zip(_STEPS, step_scores, strict=True):
        candidates[left_step - 1 :, 2 - left_step, 2 - right_step, right_step - 1 :] = step_score
    for window, row_candidates, flat_candidates, row_scores in zip(
        windows, candidates, candidates.reshape(row_count, 6, -1), scores[2:, 2:], strict=True
    ):
        row_candidates += window
        np.maximum.accumulate(np.maximum.reduce(flat_candidates), out=row_scores)
    return scores[1:, 1:]


def _sum_windows(values: Array, window_size: int) -> Array:
    """Sum every run of `window_size` consecutive rows. `window_size` is 1 or 2."""
    return values if window_size == 1 else values[:-1] + values[1:]


@cache
def _load_model() -> list[Array]:
    """Load the parameters that tools/fit_translations.py wrote."""
    return [np.array(layer) for layer in json.loads(files(__package__).joinpath("model.json").read_bytes())]
