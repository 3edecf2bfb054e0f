"""Builds the tagger of machine-made text for one corpus."""

from typing import NamedTuple

from vernacorpus_curation.filters.machine.learning import LearnedModel, learn_models
from vernacorpus_curation.filters.settings import FilterSettings
from vernacorpus_curation.filters.taggers.machine_generated import MachineGeneratedTagger
from vernacorpus_curation.stages.runner import StageFile, StageRunner


class MachineTaggerResult(NamedTuple):
    # None if no language of the plan has a model.
    tagger: MachineGeneratedTagger | None
    notes: list[str]


def build_machine_tagger(
    runner: StageRunner, settings: FilterSettings, documents: list[StageFile], verdicts: list[StageFile]
) -> MachineTaggerResult:
    """Learn a model for each language that has no shipped one, where the corpus allows it."""
    languages = {label.partition("_")[0] for labels in settings.bounds.values() for label in labels}
    shipped_languages = languages.intersection(MachineGeneratedTagger().list_languages())
    results = learn_models(runner, languages - shipped_languages, settings.human_sites, documents, verdicts)
    tagger = MachineGeneratedTagger(
        learned_models={language: result.model for language, result in results.items() if result.model},
        calibrated_models=settings.machine_models,
        human_sites=settings.human_sites,
    )
    has_model = shipped_languages or tagger.learned_models or tagger.calibrated_models
    notes = [_describe_result(language, result) for language, result in results.items()]
    return MachineTaggerResult(tagger=tagger if has_model else None, notes=notes)


def _describe_result(language: str, result: LearnedModel) -> str:
    outcome = "It gives machine_generated_score." if result.model else "That is too few, so it is not used."
    return (
        f"A model was trained on {result.marked_count:,} pages in {language} that markup marks as machine-translated,"
        f" and detects {result.detected_count:,} of them when their sites are held out. {outcome}"
    )
