"""Fits a profile's bounds to a reviewer's labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vernacorpus_core.plan.rule_table import Rule
from vernacorpus_curation.filters.rules import Bounds, MeasurementColumns, is_violated

type Mask = NDArray[np.bool_]

# The net number of labels that a new bound must correct. Tightening searches all rules, so it overfits more easily.
_MIN_LOOSENING_GAIN = 2
_MIN_TIGHTENING_GAIN = 3
_MIN_TIGHTENING_GAIN_SHARE = 0.015
_MAX_TIGHTENED_RULES = 6
# A loosened bound is placed within this relative margin beyond the last good text.
_MAX_LOOSENING_MARGIN = 0.4


class _Split(NamedTuple):
    # Among the values up to `lower_value`, the number of positives minus the number of negatives.
    gain: int
    lower_value: float
    # The next higher value, or infinity if there is none.
    upper_value: float


def loosen_bounds(
    rules: Sequence[Rule], columns: MeasurementColumns, is_good: Mask, violations: dict[Rule, Mask]
) -> Bounds:
    """Return new bounds for the rules that reject more good texts than bad ones. Each rule is fitted independently."""
    bounds = {}
    for rule in rules:
        is_rejected = violations[rule]
        split = _find_best_split(rule.sign * columns[rule.measurement][is_rejected], is_good[is_rejected])
        if split.gain >= _MIN_LOOSENING_GAIN:
            upper_value = min(split.upper_value, split.lower_value + _MAX_LOOSENING_MARGIN * abs(split.lower_value))
            bounds[rule.name] = rule.sign * _round_midpoint(split.lower_value, upper_value)
    return bounds


def tighten_bounds(rules: Sequence[Rule], columns: MeasurementColumns, is_good: Mask, is_kept: Mask) -> Bounds:
    """Greedily select the bounds that best separate the bad texts from the good ones among those in `is_kept`."""
    bounds: Bounds = {}
    min_gain = max(_MIN_TIGHTENING_GAIN, _MIN_TIGHTENING_GAIN_SHARE * len(is_good))
    for _ in range(_MAX_TIGHTENED_RULES):
        splits = {
            rule: _find_best_split(-rule.sign * columns[rule.measurement][is_kept], ~is_good[is_kept]) for rule in rules
        }
        # A split without an upper value would reject every text.
        gains = {
            rule: split.gain for rule, split in splits.items() if split.gain >= min_gain and split.upper_value < np.inf
        }
        if not gains:
            break
        rule = max(gains, key=gains.__getitem__)
        bounds[rule.name] = -rule.sign * _round_midpoint(splits[rule].lower_value, splits[rule].upper_value)
        is_kept = is_kept & ~is_violated(rule, columns[rule.measurement], bounds[rule.name])
    return bounds


def _find_best_split(values: NDArray[np.float64], is_positive: Mask) -> _Split:
    is_defined = ~np.isnan(values)
    distinct_values, value_indexes = np.unique(values[is_defined], return_inverse=True)
    if not len(distinct_values):
        return _Split(gain=0, lower_value=0, upper_value=0)
    gains = np.bincount(value_indexes, np.where(is_positive[is_defined], 1, -1)).cumsum()
    best_index = int(gains.argmax())
    return _Split(
        gain=int(gains[best_index]),
        lower_value=float(distinct_values[best_index]),
        upper_value=float(distinct_values[best_index + 1]) if best_index + 1 < len(distinct_values) else np.inf,
    )


def _round_midpoint(low: float, high: float) -> float:
    """Return the midpoint, with as few significant digits as keep it strictly between `low` and `high`."""
    midpoint = (low + high) / 2
    rounded_values = (float(f"{midpoint:.{digits}g}") for digits in range(2, 9))
    return next((value for value in rounded_values if low < value < high), midpoint)
