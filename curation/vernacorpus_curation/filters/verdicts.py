"""Compares measurements and scores with each locale's bounds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from vernacorpus_core.plan.rule_table import RULES, Rule
from vernacorpus_curation.filters.rules import NO_FAILURE, Bounds, LocaleBounds, find_first_failures, select_rows

LANGUAGE_SCORE_COLUMNS = ("language_score", "whole_page_score")
# The struct column that holds each tagger's score. A tagger's name therefore never conflicts with a stage's column.
SCORES_COLUMN = "tagger_scores"


@dataclass(slots=True)
class Verdict:
    """Why a document is rejected. All fields are None if it is kept."""

    stage: str | None = None
    reason: str | None = None
    detail: str | None = None


def unpack_struct(table: pa.Table, column_name: str) -> dict[str, pa.Array]:
    """Return the fields of a struct column, or nothing if `table` lacks it."""
    if column_name not in table.column_names:
        return {}
    struct = table[column_name].combine_chunks()
    return dict(zip(struct.type.names, struct.flatten(), strict=True))


def get_measurement_columns(table: pa.Table) -> dict[str, NDArray[np.float64]]:
    """Return each measurement and score of `table` as an array, with NaN for null."""
    columns = unpack_struct(table, "measurements") | unpack_struct(table, SCORES_COLUMN)
    columns |= {name: table[name] for name in (*LANGUAGE_SCORE_COLUMNS, "quality_score") if name in table.column_names}
    return {name: np.asarray(column, np.float64) for name, column in columns.items()}


def compute_verdict(values: Mapping[str, float], bounds: Bounds) -> Verdict:
    """Return the first built-in rule that one document's `values` violate."""
    columns = {name: np.array([value], np.float64) for name, value in values.items()}
    rule_index = find_first_failures(columns, bounds, RULES)[0]
    if rule_index == NO_FAILURE:
        return Verdict()
    rule = RULES[rule_index]
    detail = rule.format_detail(float(values[rule.measurement]), bounds[rule.name])
    return Verdict(stage=rule.stage, reason=rule.name, detail=detail)


def compute_verdicts(table: pa.Table, bounds_by_locale: LocaleBounds, rules: Sequence[Rule] = RULES) -> pa.Table:
    """Return a `Verdict` for each row: its earlier rejection, or else the first of `rules` that it violates."""
    columns = get_measurement_columns(table)
    rule_indexes = np.full(len(table), NO_FAILURE)
    details = np.full(len(table), None)
    group_keys = ["locale", "language", "language_script"]
    unrejected = table.select(group_keys).filter(pc.is_null(table["stage"]))
    for group in unrejected.group_by(group_keys, use_threads=False).aggregate([]).to_pylist():
        rows = find_unrejected_rows(table, **group)
        bounds = bounds_by_locale[group["locale"]][f"{group['language']}_{group['language_script']}"]
        rule_indexes[rows] = find_first_failures(select_rows(columns, rows), bounds, rules)
        for row in rows[rule_indexes[rows] != NO_FAILURE].tolist():
            rule = rules[rule_indexes[row]]
            details[row] = rule.format_detail(float(columns[rule.measurement][row]), bounds[rule.name])
    nullable_indexes = pa.array(rule_indexes, mask=rule_indexes == NO_FAILURE)
    verdicts = {
        "stage": pa.array([rule.stage for rule in rules], pa.string()).take(nullable_indexes),
        "reason": pa.array([rule.name for rule in rules], pa.string()).take(nullable_indexes),
        "detail": pa.array(details, pa.string()),
    }
    return pa.table({name: pc.coalesce(table[name], column) for name, column in verdicts.items()})


def find_unrejected_rows(table: pa.Table, **column_values: str) -> NDArray[np.int64]:
    is_selected = pc.is_null(table["stage"])
    for name, value in column_values.items():
        is_selected = pc.and_(is_selected, pc.equal(table[name], value))
    return np.asarray(pc.fill_null(is_selected, False)).nonzero()[0]
