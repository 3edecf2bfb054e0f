"""Builds the taggers that `curate` runs: the built-in ones, and those of the plan."""

from collections.abc import Collection
from pathlib import Path

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.model import Plan
from vernacorpus_curation.filters.taggers.base import Tagger
from vernacorpus_curation.filters.taggers.builtin import select_builtin_taggers
from vernacorpus_curation.filters.taggers.fasttext_classifier import FastTextTagger
from vernacorpus_curation.filters.taggers.python_function import FunctionTagger
from vernacorpus_curation.filters.taggers.word_list import WordListTagger


def open_plan_taggers(plan: Plan, reserved_names: Collection[str]) -> list[Tagger]:
    """Return the built-in taggers for the plan's languages, then the plan's own, whose code does not run here."""
    references = [spec.function for spec in plan.taggers.values() if spec.function]
    languages = {language for locale in plan.parsed_locales.values() for language in locale.languages}
    taggers: list[Tagger] = [*select_builtin_taggers(languages)]
    for name, spec in plan.taggers.items():
        if name in reserved_names:
            raise UserError(f"The tagger '{name}' has the name of a built-in column. Rename it in the plan.")
        if spec.function:
            taggers.append(FunctionTagger.from_reference(name, spec.function, spec.plan_directory, references))
        elif spec.fasttext:
            taggers.append(FastTextTagger.from_path(name, Path(spec.fasttext), spec.label or ""))
        elif spec.words:
            taggers.append(WordListTagger.from_path(name, Path(spec.words)))
    return taggers
