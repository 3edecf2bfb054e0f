"""Evaluates the rules of core's `plan/rule_table.py` on columns of measurements."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from vernacorpus_core.plan.rule_table import RULES, TAGGER_STAGE, Rule

# Each measurement's values by name, with one value for each document.
type MeasurementColumns = Mapping[str, NDArray[np.float64]]
type Bounds = dict[str, float]
# By locale, and then by language label, such as pol_Latn.
type LocaleBounds = dict[str, dict[str, Bounds]]

NO_FAILURE = -1
FILTER_STAGES = ("blocklist", *dict.fromkeys(rule.stage for rule in RULES), TAGGER_STAGE)


def is_violated(rule: Rule, values: NDArray[np.float64], bound: float | NDArray[np.float64]) -> NDArray[np.bool_]:
    """A NaN value or bound never violates the rule."""
    return values > bound if rule.sign > 0 else values < bound


def select_rows(columns: MeasurementColumns, rows: NDArray[np.int64]) -> MeasurementColumns:
    return {name: column[rows] for name, column in columns.items()}


def find_first_failures(columns: MeasurementColumns, bounds: Bounds, rules: Sequence[Rule]) -> NDArray[np.int64]:
    """Return, for each document, the index in `rules` of the first rule that it violates, or `NO_FAILURE`."""
    rule_indexes = np.full(len(next(iter(columns.values()))), NO_FAILURE)
    for index, rule in reversed(list(enumerate(rules))):
        if rule.name in bounds and rule.measurement in columns:
            rule_indexes[is_violated(rule, columns[rule.measurement], bounds[rule.name])] = index
    return rule_indexes
