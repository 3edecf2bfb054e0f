"""Selects and loads the language identification model for a plan."""

import logging
import threading
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.locales import Locale
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.text.langid.labels import LanguageIdentifier, get_script_language
from vernacorpus_core.text.langid.language_samples import read_language_samples
from vernacorpus_core.text.langid.model_files import get_model_path, get_model_title
from vernacorpus_core.text.langid.ngram.identifier import NgramIdentifier, list_model_labels
from vernacorpus_core.text.langid.scripts import get_script_family

logger = logging.getLogger(__name__)

BUILTIN = "builtin"
# Without it, each thread of a Dask worker would load a copy of the model.
_LOAD_LOCK = threading.Lock()


@dataclass(frozen=True, slots=True)
class LanguageModelSpec:
    """A picklable description of a model. It is sent to workers, and is part of stage keys."""

    # builtin, glotlid, lid176 or a path.
    name: str
    # The plan's (language, script) pairs.
    targets: tuple[tuple[str, str], ...]
    # The file's size and modification time, so that replacing the model invalidates stored labels.
    version: tuple[int, int] | None = None
    # (language, text) pairs from the plan's `language_sample` keys.
    samples: tuple[tuple[str, str], ...] = ()

    @property
    def private_memory_bytes(self) -> int:
        """The memory of a process's own copy. The built-in model is memory-mapped, so it needs none."""
        return self.version[0] if self.version else 0

    def load_identifier(self) -> LanguageIdentifier:
        """Load the model once per process. Workers that are forked later share its memory."""
        with _LOAD_LOCK:
            return _load_identifier(self.name, self.version, self.samples)


def choose_model(plan: Plan) -> tuple[LanguageModelSpec, str]:
    """Return the model for `plan` and a description for the log. The model is downloaded, but not loaded."""
    locales = plan.parsed_locales.values()
    targets = tuple(sorted({target for locale in locales for target in product(locale.languages, locale.scripts)}))
    samples = read_language_samples(plan)
    unknown_tags = ", ".join(
        tag
        for tag, locale in plan.parsed_locales.items()
        if not plan.locales[tag].language_sample and not is_known_to_builtin_model(locale)
    )
    name = plan.langid
    if name == "auto":
        name = "glotlid" if unknown_tags and not samples else BUILTIN
    remedy = "Give the locale a `language_sample`: a few pages of text in its language."
    if name == BUILTIN:
        if unknown_tags:
            raise UserError(f"The built-in language model does not know {unknown_tags}. {remedy}")
        return LanguageModelSpec(name=BUILTIN, targets=targets, samples=samples), "Language model: built-in."
    if samples:
        raise UserError("`language_sample` extends the built-in model only. Remove `langid:` from the plan.")
    is_fallback = plan.langid == "auto"
    try:
        file_stat = get_model_path(name).stat()
    except UserError as error:
        if not is_fallback:
            raise
        raise UserError(f"The built-in language model does not know {unknown_tags}. {remedy} {error}") from None
    cause = f", since the built-in model does not know {unknown_tags}" if is_fallback else ""
    model = LanguageModelSpec(name=name, targets=targets, version=(file_stat.st_size, file_stat.st_mtime_ns))
    return model, f"Language model: {get_model_title(name)}{cause}."


def require_model(plan: Plan) -> LanguageModelSpec:
    """Return and log the model of `plan`, or raise `UserError` if it has no label for one of the plan's locales."""
    model, description = choose_model(plan)
    if model.name != BUILTIN:
        from vernacorpus_core.text.langid.fasttext_model import read_model_labels

        labels = read_model_labels(get_model_path(model.name))
        missing_tags = [
            tag
            for tag, locale in plan.parsed_locales.items()
            if labels.isdisjoint(product(locale.languages, (None, *locale.scripts)))
        ]
        if missing_tags:
            raise UserError(
                f"There is no label for {', '.join(missing_tags)} in {get_model_title(model.name)}. "
                "Set `langid:` to a fastText model that has one, or use the built-in model with a `language_sample`."
            )
    _log_once(description)
    return model


def is_known_to_builtin_model(locale: Locale) -> bool:
    shipped_labels = list_model_labels()
    shipped_scripts = {script for _, script in shipped_labels}
    for language, script in product(locale.languages, locale.scripts):
        family = "Hani" if script == "Jpan" else get_script_family(script)
        if (language, family) in shipped_labels:
            return True
        if family not in shipped_scripts and get_script_language(family) == language:
            return True
    return False


@lru_cache(maxsize=1)
def _log_once(message: str) -> None:
    logger.info("%s", message)


@cache
def _load_identifier(
    name: str, version: tuple[int, int] | None, samples: tuple[tuple[str, str], ...]
) -> LanguageIdentifier:
    if name == BUILTIN:
        return NgramIdentifier(dict(samples))
    from vernacorpus_core.text.langid.fasttext_model import FastTextIdentifier

    return FastTextIdentifier(get_model_path(name))
