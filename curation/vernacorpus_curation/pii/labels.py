"""Classifies a number by the words around it. A label is a word that names the number after it, such as `tel.`."""

import re
from functools import cache
from importlib.resources import files
from typing import Any

import yaml

# The start and end offsets of a match.
type TextRange = tuple[int, int]

_LOOKBEHIND_CHARACTERS = 40
# Latin and Cyrillic, in lower case.
_LETTER = "[a-zà-ɏḁ-ỿа-џ]"
_CURRENCY_SIGN = "[$¢-¥₠-⃀฿៛]"


@cache
def load_data_file(name: str) -> Any:
    return yaml.load(files(__package__).joinpath(name).read_bytes(), yaml.CSafeLoader)


def follows_word(word_list: str, text: str, start: int) -> bool:
    """Whether a word of the comma-separated `word_list` comes shortly before the offset `start`."""
    preceding_text = text[max(0, start - _LOOKBEHIND_CHARACTERS) : start].lower()
    return _compile_label_pattern(word_list).search(preceding_text) is not None


def has_label(label_type: str, text: str, start: int) -> bool:
    """`label_type` is a key of labels.yaml."""
    return follows_word(load_data_file("labels.yaml")[label_type], text, start)


def is_amount(text: str, start: int, end: int) -> bool:
    """Whether a currency or a unit adjoins `text[start:end]`."""
    prefix_pattern, suffix_pattern = _compile_unit_patterns()
    preceding_text = text[max(0, start - 6) : start].lower()
    return bool(prefix_pattern.search(preceding_text) or suffix_pattern.match(text[end : end + 16].lower()))


@cache
def _compile_label_pattern(word_list: str) -> re.Pattern[str]:
    """Match text that ends with a listed word and up to 16 other characters, such as ` number is: `."""
    return re.compile(rf"(?<!{_LETTER})(?:{_build_alternation(word_list)})[^\d\n\0]{{0,16}}\Z")


@cache
def _compile_unit_patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    labels = load_data_file("labels.yaml")
    return (
        re.compile(rf"(?:{_CURRENCY_SIGN}|(?<![a-z])(?:{_build_alternation(labels['before_amount'])})\.?) ?\Z"),
        re.compile(rf"(?:,\d\d?)? ?(?:{_CURRENCY_SIGN}|%|(?:{_build_alternation(labels['after_amount'])}))"),
    )


def _build_alternation(word_list: str) -> str:
    """A word that ends in `*` matches as a prefix. No Latin or Cyrillic letter may follow any other word."""
    words = [word.strip() for word in word_list.split(",")]
    alternatives = [re.escape(word[:-1]) for word in words if word.endswith("*")]
    if whole_words := "|".join(re.escape(word) for word in words if not word.endswith("*")):
        alternatives.append(f"(?:{whole_words})(?!{_LETTER})")
    return "|".join(alternatives)
