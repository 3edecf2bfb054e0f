"""Detects national identity numbers by the schemes in national_ids.yaml."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Literal, NamedTuple

from vernacorpus_curation.pii.labels import TextRange, follows_word, is_amount, load_data_file

_AMOUNT = re.compile(r"[1-9][\d. ]*|\d+0 ?- ?\d+00")


class NationalIdScheme(NamedTuple):
    country: str
    pattern: str
    # A comma-separated list of words.
    label: str
    validator: str | None = None
    without_label: Literal["never", "home", "anywhere"] = "never"


@cache
def load_schemes() -> list[NationalIdScheme]:
    return [NationalIdScheme(**row) for row in load_data_file("national_ids.yaml")]


def find_national_ids(text: str, region: str | None) -> Iterator[TextRange]:
    lowercase_text = text.lower()
    labelled_schemes = {scheme for word, scheme in _list_label_words() if word in lowercase_text}
    unlabelled_schemes = _get_unlabelled_schemes(region)
    for scheme in labelled_schemes | unlabelled_schemes:
        may_have_label = scheme in labelled_schemes
        is_label_optional = scheme in unlabelled_schemes
        for match in _compile_number_pattern(scheme.pattern).finditer(text):
            is_labelled = may_have_label and follows_word(scheme.label, text, match.start())
            if is_labelled or (is_label_optional and _is_valid(scheme, match)):
                yield match.span()


def _is_valid(scheme: NationalIdScheme, match: re.Match[str]) -> bool:
    if _AMOUNT.fullmatch(match[0]) and is_amount(match.string, *match.span()):
        return False
    return scheme.validator is None or bool(import_module(f"stdnum.{scheme.validator}").is_valid(match[0]))


@cache
def _compile_number_pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\dA-Za-z+])(?<!\d[.,-])(?:{pattern})(?![\dA-Za-z]|[.,-]\d)")


@cache
def _get_unlabelled_schemes(region: str | None) -> set[NationalIdScheme]:
    """Return the schemes whose numbers are masked without a label in `region`."""
    return {
        scheme
        for scheme in load_schemes()
        if scheme.without_label == "anywhere" or (scheme.without_label == "home" and scheme.country == region)
    }


@cache
def _list_label_words() -> list[tuple[str, NationalIdScheme]]:
    return [(word.strip(" *"), scheme) for scheme in load_schemes() for word in scheme.label.split(",")]
