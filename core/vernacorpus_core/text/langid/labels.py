"""Normalises the language labels of different models, and defines the interface of a model."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Protocol

import langcodes

from vernacorpus_core.plan.language_facts import get_language_facts
from vernacorpus_core.plan.locales import get_iso3_code

UNKNOWN = "und"
# Models write `no` for Bokmål, and have labels for noise and for fictional languages.
_CODE_OVERRIDES = {"no": "nob", "un": UNKNOWN, "xx": UNKNOWN, "zxx": UNKNOWN, "zzp": UNKNOWN, "tlh": UNKNOWN}
# The languages of a group are distinguished per document and site, because a sentence is often identical in each.
CLOSE_GROUPS = (("srp", "hrv", "bos"), ("msa", "ind"), ("nob", "nno", "dan"))
_GROUP_BY_LANGUAGE = {language: group for group in CLOSE_GROUPS for language in group}
_GROUP_NAME_BY_LANGUAGE = {language: group[0] for language, group in _GROUP_BY_LANGUAGE.items()}


class WrittenVariety(NamedTuple):
    """A language whose speakers usually write a standard language, with the same regional names and terms."""

    standard_language: str
    # Nearly any paragraph in the variety itself has a match.
    pattern: re.Pattern[str]


WRITTEN_VARIETIES = {"yue": WrittenVariety(standard_language="zho", pattern=re.compile("[嘅咗喺唔啲佢嘢冇哋]"))}

# The first language of a close group, and a script.
type LanguageKey = tuple[str, str]


class LanguagePrediction(NamedTuple):
    # An ISO 639-3 code, or "und".
    language: str
    # An ISO 15924 code, or "Zyyy".
    script: str
    # The probability that `language` is correct.
    score: float


def get_close_group(language: str) -> tuple[str, ...]:
    """Return the group of close languages that contains `language`, which may be its only member."""
    return _GROUP_BY_LANGUAGE.get(language) or (language,)


def get_language_key(prediction: LanguagePrediction) -> LanguageKey:
    """Return a key that is equal for the paragraphs that belong in one document."""
    language, script, _ = prediction
    return _GROUP_NAME_BY_LANGUAGE.get(language, language), script


@cache
def parse_label(label: str) -> tuple[str, str | None]:
    """Return the language and the script, if any, of a label such as pl, zh-Hant or __label__zsm_Latn."""
    code, *subtags = re.split("[-_]", label.removeprefix("__label__"))
    script = next((subtag.title() for subtag in subtags if len(subtag) == 4), None)
    try:
        return _CODE_OVERRIDES.get(code) or get_iso3_code(code), script
    except ValueError, LookupError:
        return code, script


@cache
def get_default_script(language: str) -> str:
    script = next(iter(get_language_facts(language).scripts), "Latn")
    return {"Kore": "Hang"}.get(script, script)


@cache
def get_script_language(script: str) -> str:
    """Return the main language of a script that has one, such as Ol Chiki."""
    code = langcodes.Language.make(script=script).maximize().language
    return get_iso3_code(code) if code and get_default_script(code) == script else UNKNOWN


class LanguageIdentifier(Protocol):
    def predict_language(self, text: str) -> LanguagePrediction:
        """For a close language, the score is that of its group."""

    def predict_languages(self, texts: Sequence[str], hint: str | None = None) -> list[LanguagePrediction]:
        """Predict many short texts, favouring speed. The language `hint` may be preferred for an ambiguous one."""

    def predict_paragraphs(self, pages: Sequence[Sequence[str]]) -> list[LanguagePrediction]:
        """Predict each paragraph of each page, in order. Most paragraphs of a page share one language."""

    def compute_group_log_odds(self, text: str, group: tuple[str, ...]) -> list[float]:
        """Return the log-odds of each close language in `group`, for a `text` that is in one of them."""

    def score_mixed_text(self, text: str, language: str) -> float | None:
        """Return the probability of the group of `language` for a mixed `text`, if the model provides one."""
