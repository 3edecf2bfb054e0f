"""Resolves each locale's bounds. The plan overrides the calibration, which overrides the recipe and the profile."""

from typing import Annotated, Self

from pydantic import BaseModel, Field, PlainSerializer

from vernacorpus_core.plan.model import Plan
from vernacorpus_core.plan.rule_table import DEFAULT_BOUNDS, RULES
from vernacorpus_core.plan.sections.filters import Percentile, PlanBound
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.filters.blocklists import Blocklist, open_blocklists
from vernacorpus_curation.filters.calibration import get_calibration_file, read_calibration
from vernacorpus_curation.filters.machine.model import StoredMachineModel
from vernacorpus_curation.filters.profiles import ANY_SCRIPT, get_profile
from vernacorpus_curation.filters.rules import Bounds, LocaleBounds
from vernacorpus_curation.filters.scorer import Scorer
from vernacorpus_curation.filters.taggers.builtin import BUILTIN_TAGGERS, select_builtin_taggers

# A stage key contains a scorer's digest instead of its weights.
DigestedScorer = Annotated[Scorer, PlainSerializer(lambda scorer: scorer.digest)]


def get_plan_bounds(plan: Plan, locale: str) -> dict[str, PlanBound]:
    """Return the bounds that the plan sets for `locale`. None disables a rule."""
    locale_filters = plan.locales[locale].filters
    return locale_filters.bounds if locale_filters.is_off else plan.filters.bounds | locale_filters.bounds


def resolve_bounds(plan: Plan, locale: str, calibrated_bounds: Bounds) -> dict[str, Bounds]:
    """Return the numeric bounds for each language label of `locale`, such as pol_Latn."""
    parsed_locale = plan.parsed_locales[locale]
    default_bounds = dict(DEFAULT_BOUNDS)
    if plan.translations.machine == "keep":
        del default_bounds["max_machine_generated_score"]
    bounds_by_label = {}
    for language in parsed_locale.languages:
        for script in parsed_locale.scripts:
            profile = get_profile(language, script)
            recipe_bounds = profile.interleaved if plan.locales[locale].recipe == "interleaved" else {}
            merged = {
                **default_bounds,
                **profile.bounds,
                **recipe_bounds,
                **calibrated_bounds,
                **get_plan_bounds(plan, locale),
            }
            enabled = {name: bound for name, bound in merged.items() if isinstance(bound, int | float)}
            bounds_by_label[f"{language}_{script}"] = enabled
    return bounds_by_label


class FilterSettings(BaseModel, frozen=True):
    """Everything that the filter stages need. Each dictionary is keyed by locale."""

    bounds: LocaleBounds
    # The rank of each rule whose bound is a percentile. `resolve_percentiles` adds those rules to `bounds`.
    percentiles: dict[str, dict[str, float]] = Field(exclude=True)
    scorers: dict[str, DigestedScorer]
    # Excluded from the stage key, because the `block` stage has a separate one.
    blocklists: dict[str, list[Blocklist]] = Field(exclude=True)
    # For the tagger of machine-made text, whose stage has a separate key too.
    machine_models: dict[str, StoredMachineModel] = Field(exclude=True)
    human_sites: tuple[str, ...] = Field(exclude=True)
    # For the report: which languages use a fallback profile, and which locales are calibrated.
    notes: list[str] = Field(exclude=True)

    @classmethod
    def from_plan(cls, plan: Plan, workspace: Workspace) -> Self:
        bounds = {}
        percentiles = {}
        scorers = {}
        machine_models = {}
        notes = []
        for locale in plan.locales:
            calibration = read_calibration(workspace, locale)
            bounds[locale] = resolve_bounds(plan, locale, calibration.bounds if calibration else {})
            plan_bounds = get_plan_bounds(plan, locale)
            percentiles[locale] = {
                name: bound.rank for name, bound in plan_bounds.items() if isinstance(bound, Percentile)
            }
            # The other members of a macrolanguage are rare in its locale, and do not merit a note on every run.
            main_labels = [
                label for label in bounds[locale] if label.startswith(plan.parsed_locales[locale].languages[0])
            ]
            notes += [f"{locale}: {note}" for label in main_labels if (note := _describe_fallback_profile(label))]
            notes += _describe_ineffective_bounds(plan, locale)
            if calibration:
                file_name = get_calibration_file(locale)
                notes.append(
                    f"{locale}: filters are calibrated on {calibration.labels:,} labels ({file_name}),"
                    f" and agree with {calibration.accuracy_after:.0%} of those held out."
                )
            if calibration and calibration.machine_model:
                machine_models[locale] = calibration.machine_model
            if calibration and calibration.scorer:
                scorers[locale] = calibration.scorer
            elif plan_bounds.get("min_quality_score") is not None:
                notes.append(
                    f"{locale}: min_quality_score has no effect, because the locale has no calibrated scorer."
                    " `review` and `calibrate` fit one."
                )
        return cls(
            bounds=bounds,
            percentiles=percentiles,
            scorers=scorers,
            machine_models=machine_models,
            human_sites=plan.translations.human_sites,
            blocklists=open_blocklists(plan),
            notes=notes,
        )


def _describe_ineffective_bounds(plan: Plan, locale: str) -> list[str]:
    """Return a note for each bound in the plan whose built-in tagger has no model for `locale`."""
    plan_bounds = get_plan_bounds(plan, locale)
    tagger_names = {tagger.name for tagger in BUILTIN_TAGGERS}
    tagger_names -= {tagger.name for tagger in select_builtin_taggers(plan.parsed_locales[locale].languages)}
    return [
        f"{locale}: {rule.name} has no shipped model for the language, and no effect on documents without a score."
        for rule in RULES
        if rule.measurement in tagger_names and plan_bounds.get(rule.name) is not None
    ]


def _describe_fallback_profile(label: str) -> str | None:
    profile_name = get_profile(*label.split("_")).name
    if profile_name == label:
        return None
    fallback = "any script" if profile_name == ANY_SCRIPT else f"its script, {profile_name}"
    return f"{label} has no filter profile, and uses the profile for {fallback}. `review` and `calibrate` fit one."
