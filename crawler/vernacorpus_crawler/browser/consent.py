"""Distinguishes a consent screen, which replaces a page, from a page with a consent banner."""

import re
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, NamedTuple

import yaml
from turbohtml import Document

from vernacorpus_core.text.urls import get_host, split_origin

if TYPE_CHECKING:
    from vernacorpus_crawler.browser.content_summary import ContentSummary

BUTTON_SELECTOR = "button, input[type=submit i], input[type=button i], [role=button]"
_CONTROL = f":is({BUTTON_SELECTOR}, a)"
# At most two levels of nested controls are read, since each level repeats the text below it.
_OUTER_CONTROLS = f"{_CONTROL}:not({_CONTROL} {_CONTROL} *)"
_MAX_LABEL_LENGTH = 79
# A consent screen has little other text, such as a title or a greeting.
_MAX_OTHER_TEXT_LENGTH = 149
_MAX_LINK_COUNT = 8
_CONSENT_HOST_PREFIXES = ("consent.", "guce.", "myprivacy.", "cookiewall.")
_CONSENT_PATH = re.compile(r"/(cookie-?wall|(cookie|privacy|collect)?[-_]?consent|privacy-?(gate|wall))(\.\w+)?/?\?.")


class _ConsentPatterns(NamedTuple):
    topics: list[str]
    agreement: re.Pattern[str]


def is_consent_url(url: str) -> bool:
    """Return whether `url` looks like a consent page that has the return URL in its query."""
    path = split_origin(url)[1].lower()
    return "?" in path and (get_host(url).startswith(_CONSENT_HOST_PREFIXES) or bool(_CONSENT_PATH.search(path)))


def mentions_consent(text: str) -> bool:
    # A substring search for each topic is several times faster than one regular expression for all.
    return any(map(text.lower().__contains__, _load_patterns().topics))


def is_consent_screen(tree: Document, summary: ContentSummary) -> bool:
    consent_text_length = sum(len(text) for text in summary.texts if mentions_consent(text))
    other_text_length = summary.text_length - consent_text_length
    if other_text_length > _MAX_OTHER_TEXT_LENGTH:
        return False
    if summary.consent_box_length:
        return summary.consent_box_length > other_text_length and not summary.link_count
    if consent_text_length <= other_text_length or summary.link_count > _MAX_LINK_COUNT:
        return False
    labels = (f"{control.text} {control.attr('value') or ''}" for control in tree.select(_OUTER_CONTROLS))
    return any(_load_patterns().agreement.search(label.lower()) for label in labels if len(label) <= _MAX_LABEL_LENGTH)


@cache
def _load_patterns() -> _ConsentPatterns:
    word_lists = yaml.safe_load(files("vernacorpus_crawler.browser").joinpath("consent.yaml").read_bytes())
    words_by_list = {name: [word.strip() for word in words.split(",")] for name, words in word_lists.items()}
    alternatives = {name: "|".join(map(re.escape, words)) for name, words in words_by_list.items()}
    return _ConsentPatterns(
        topics=words_by_list["topics"],
        agreement=re.compile(rf"\b(?:{alternatives['agreements']})|{alternatives['unspaced_agreements']}"),
    )
