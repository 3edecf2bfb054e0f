"""Fits a locale's filters to labels, and evaluates the fit by cross-validation."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.plan.rule_table import RULES
from vernacorpus_core.plan.sections.filters import Percentile, PlanBound
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.filters.calibration import Calibration, get_calibration_file
from vernacorpus_curation.filters.machine.model import StoredMachineModel, hash_features
from vernacorpus_curation.filters.machine.training import FOLD_COUNT as MACHINE_FOLD_COUNT
from vernacorpus_curation.filters.machine.training import TrainingResult, average_folds, train_model
from vernacorpus_curation.filters.rules import Bounds, is_violated, select_rows
from vernacorpus_curation.filters.scorer import Scorer
from vernacorpus_curation.filters.settings import get_plan_bounds, resolve_bounds
from vernacorpus_curation.filters.single_text import measure_content
from vernacorpus_curation.filters.taggers.builtin import BUILTIN_TAGGERS
from vernacorpus_curation.review.bounds import Mask, loosen_bounds, tighten_bounds
from vernacorpus_curation.review.labels import MIN_LABEL_COUNT, ReviewLabel, read_labels
from vernacorpus_curation.review.training import ScorerTrainer
from vernacorpus_curation.stages.language_split import LanguageSettings

type RowIndexes = NDArray[np.int64]

_FOLD_COUNT = 5
# A scorer needs this many labels of each class, and must get this many more labels right than bounds alone.
_MIN_SCORER_LABELS = 10
_MIN_SCORER_GAIN = 2
_DEFAULT_MIN_QUALITY_SCORE = 0.5
# A model of machine-made text needs this many machine-made labels, and as many good ones.
_MIN_MACHINE_LABELS = 20


@dataclass(frozen=True, slots=True)
class CalibrationResult:
    """The integers count labels. "Before" is the shipped profile, and "after" is the cross-validated fit."""

    labels: int
    good: int
    accuracy_before: float
    accuracy_after: float
    good_lost_before: int
    good_lost_after: int
    bad_kept_before: int
    bad_kept_after: int
    # Good texts that never reach the filters, because they were identified as another language.
    good_in_other_languages: int
    bounds: dict[str, float]
    has_scorer: bool
    # The texts that are labelled machine-made, and the cross-validated results of the model that is trained on them.
    machine: int
    machine_detected: int
    good_detected_as_machine: int
    has_machine_model: bool
    # None if the fit was no better than the shipped profile, so that nothing was stored.
    file: str | None


class _MeasuredLabel(NamedTuple):
    text: str
    is_good: bool
    is_machine: bool
    values: dict[str, float]
    default_bounds: Bounds


class _FittedProfile(NamedTuple):
    bounds: Bounds
    scorer: Scorer | None
    # For all documents, including those outside the training rows.
    is_kept: Mask


def calibrate_locale(plan: Plan, workspace: Workspace, locale: str, label_paths: Sequence[Path]) -> CalibrationResult:
    labels = read_labels(label_paths, locale)
    random.Random(0).shuffle(labels)
    documents = _measure_labels(plan, locale, labels)
    if len(documents) < MIN_LABEL_COUNT // 2:
        raise UserError(f"Only {len(documents)} of the {len(labels):,} labelled texts are in {locale}. Check --locale.")
    fitter = _ProfileFitter(documents, get_plan_bounds(plan, locale))
    all_rows = np.arange(len(documents))
    is_kept_before = fitter.apply_bounds({})
    is_kept_after = fitter.cross_validate(fitter.fit_profile, all_rows)
    profile = fitter.fit_profile(all_rows)

    good_count = sum(label.is_good for label in labels)
    good_lost_before = good_count - int(np.sum(fitter.is_good & is_kept_before))
    good_lost_after = good_count - int(np.sum(fitter.is_good & is_kept_after))
    bad_kept_before = int(np.sum(~fitter.is_good & is_kept_before))
    bad_kept_after = int(np.sum(~fitter.is_good & is_kept_after))
    accuracy_before = 1 - (good_lost_before + bad_kept_before) / len(labels)
    accuracy_after = 1 - (good_lost_after + bad_kept_after) / len(labels)
    is_improved = accuracy_after >= accuracy_before and bool(profile.bounds)
    machine_result = _train_machine_model(documents)
    stored_path = None
    if is_improved or machine_result.model:
        calibration = Calibration(
            labels=len(labels),
            accuracy_before=accuracy_before,
            accuracy_after=accuracy_after if is_improved else accuracy_before,
            bounds=profile.bounds if is_improved else {},
            scorer=profile.scorer if is_improved else None,
            machine_model=machine_result.model and StoredMachineModel.from_model(average_folds(machine_result.model)),
        )
        workspace.create()
        workspace.write(get_calibration_file(locale), calibration)
        stored_path = workspace.path(get_calibration_file(locale))
    return CalibrationResult(
        labels=len(labels),
        good=good_count,
        accuracy_before=accuracy_before,
        accuracy_after=accuracy_after,
        good_lost_before=good_lost_before,
        good_lost_after=good_lost_after,
        bad_kept_before=bad_kept_before,
        bad_kept_after=bad_kept_after,
        good_in_other_languages=good_count - int(fitter.is_good.sum()),
        bounds=profile.bounds if is_improved else {},
        has_scorer=is_improved and profile.scorer is not None,
        machine=sum(document.is_machine for document in documents),
        machine_detected=machine_result.detected_count,
        good_detected_as_machine=machine_result.false_positive_count,
        has_machine_model=machine_result.model is not None,
        file=stored_path,
    )


def _train_machine_model(documents: list[_MeasuredLabel]) -> TrainingResult:
    """Contrast the machine-made texts with the good ones. Other bad texts may be either, so they are left out."""
    examples = [document for document in documents if document.is_machine or document.is_good]
    is_machine = np.array([example.is_machine for example in examples], np.bool_)
    if min(is_machine.sum(), (~is_machine).sum()) < _MIN_MACHINE_LABELS:
        return TrainingResult(model=None, detected_count=0, false_positive_count=0)
    folds = is_machine.argsort(kind="stable").argsort() % MACHINE_FOLD_COUNT
    return train_model([hash_features(example.text) for example in examples], is_machine, folds)


def _measure_labels(plan: Plan, locale: str, labels: list[ReviewLabel]) -> list[_MeasuredLabel]:
    """Measure the labelled texts as `curate` would, omitting those that are not in the language of `locale`."""
    language_settings = LanguageSettings.from_plan(plan)
    bounds_by_label = resolve_bounds(plan, locale, {})
    documents = []
    for label in labels:
        if measured := measure_content(label.content, language_settings, bounds_by_label):
            bounds = bounds_by_label[measured.language_label]
            documents.append(
                _MeasuredLabel(
                    text=measured.text,
                    is_good=label.is_good,
                    is_machine=label.is_machine,
                    values=measured.values,
                    default_bounds=bounds,
                )
            )
    return documents


class _ProfileFitter:
    """Fits bounds and a scorer on subsets of `documents`. Rules in `plan_bounds` override a fit, so they are fixed."""

    def __init__(self, documents: list[_MeasuredLabel], plan_bounds: dict[str, PlanBound]) -> None:
        self.is_good = np.array([document.is_good for document in documents])
        self._texts = [document.text for document in documents]
        self._columns = {
            name: np.array([document.values[name] for document in documents], np.float64)
            for name in documents[0].values
        }
        score_bound = plan_bounds.get("min_quality_score", _DEFAULT_MIN_QUALITY_SCORE)
        # A percentile depends on the corpus, so the labels are evaluated at the default bound.
        self._min_quality_score = _DEFAULT_MIN_QUALITY_SCORE if isinstance(score_bound, Percentile) else score_bound
        self._default_violations = {
            rule: is_violated(
                rule,
                self._columns[rule.measurement],
                np.array([document.default_bounds.get(rule.name, np.nan) for document in documents], np.float64),
            )
            for rule in RULES
            if rule.measurement in self._columns
        }
        self._adjustable_rules = [rule for rule in self._default_violations if rule.name not in plan_bounds]

    def apply_bounds(self, bounds: Bounds) -> Mask:
        """Return which documents are kept if `bounds` override the defaults."""
        violations = [
            is_violated(rule, self._columns[rule.measurement], bounds[rule.name]) if rule.name in bounds else default
            for rule, default in self._default_violations.items()
        ]
        return np.asarray(~np.any(violations, axis=0))

    def cross_validate(self, fit: Callable[[RowIndexes], _FittedProfile], rows: RowIndexes) -> Mask:
        """Return whether each of `rows` is kept by a fit on the other folds. The folds are stratified by label."""
        folds = self.is_good[rows].argsort(kind="stable").argsort() % _FOLD_COUNT
        is_kept = np.zeros(len(rows), np.bool_)
        for fold in range(_FOLD_COUNT):
            is_kept[folds == fold] = fit(rows[folds != fold]).is_kept[rows[folds == fold]]
        return is_kept

    def fit_profile(self, rows: RowIndexes) -> _FittedProfile:
        """Include a scorer only if it beats bounds alone in a nested cross-validation on `rows`."""
        is_good = self.is_good[rows]
        if min(is_good.sum(), (~is_good).sum()) >= _MIN_SCORER_LABELS and self._min_quality_score is not None:
            correct_with_bounds = np.sum(self.cross_validate(self._fit_bounds, rows) == is_good)
            correct_with_scorer = np.sum(self.cross_validate(self._fit_scorer, rows) == is_good)
            if correct_with_scorer >= correct_with_bounds + _MIN_SCORER_GAIN:
                return self._fit_scorer(rows)
        return self._fit_bounds(rows)

    def _loosen_bounds(self, rows: RowIndexes) -> Bounds:
        violations = {rule: mask[rows] for rule, mask in self._default_violations.items()}
        return loosen_bounds(self._adjustable_rules, select_rows(self._columns, rows), self.is_good[rows], violations)

    def _fit_bounds(self, rows: RowIndexes) -> _FittedProfile:
        bounds = self._loosen_bounds(rows)
        is_kept = self.apply_bounds(bounds)[rows]
        bounds |= tighten_bounds(self._adjustable_rules, select_rows(self._columns, rows), self.is_good[rows], is_kept)
        return _FittedProfile(bounds=bounds, scorer=None, is_kept=self.apply_bounds(bounds))

    def _fit_scorer(self, rows: RowIndexes) -> _FittedProfile:
        assert self._min_quality_score is not None
        bounds = self._loosen_bounds(rows)
        scorer, scores = self._trainer.train_scorer(rows)
        return _FittedProfile(
            bounds=bounds | {"min_quality_score": _DEFAULT_MIN_QUALITY_SCORE},
            scorer=scorer,
            is_kept=self.apply_bounds(bounds) & (scores >= self._min_quality_score),
        )

    @cached_property
    def _trainer(self) -> ScorerTrainer:
        # The scorer runs before the taggers, so their scores cannot be its features.
        tagger_names = {tagger.name for tagger in BUILTIN_TAGGERS}
        columns = {name: column for name, column in self._columns.items() if name not in tagger_names}
        return ScorerTrainer(self._texts, columns, self.is_good)
