"""Detects the markup that machine translation tools leave in a page."""

import json
import re
from typing import NamedTuple

from turbohtml import Comment, Document, Element

from vernacorpus_core.text.parsing import select_first_match
from vernacorpus_core.text.urls import get_host, resolve_url


class TranslationMarker(NamedTuple):
    """Evidence of a translation tool. It is stored as a JSON array of its fields."""

    tool: str
    # False if the original page has the same markup, in its language switcher.
    is_conclusive: bool = False
    # The source language and the URL of the original page, if the markup states them.
    source_language: str | None = None
    original_url: str | None = None

    def __str__(self) -> str:
        return json.dumps(self)

    @classmethod
    def from_json(cls, serialized: str) -> TranslationMarker:
        return cls(*json.loads(serialized))


class _Rule(NamedTuple):
    tool: str
    selector: str
    is_conclusive: bool = False
    # Captures the source language from the HTML of the matched element.
    source_pattern: str | None = None


_LANGUAGE_TAG = r"([a-z]{2,3}(?:-[A-Za-z]{2,4})?)\b"
# Client-side widgets do not change the served text, and plugins for manual translation are no evidence of machine
# translation, so neither kind is listed.
_RULES = (
    _Rule(
        "machine-translated-from",
        "link[rel~=machine-translated-from]",
        is_conclusive=True,
        source_pattern=rf'hreflang="{_LANGUAGE_TAG}',
    ),
    _Rule(
        "x-mtfrom",
        "html[lang*=x-mtfrom], body[lang*=x-mtfrom], main[lang*=x-mtfrom]",
        is_conclusive=True,
        source_pattern=rf"x-mtfrom-{_LANGUAGE_TAG}",
    ),
    _Rule(
        "x-mtfrom",
        "article[lang*=x-mtfrom]:only-of-type",
        is_conclusive=True,
        source_pattern=rf"x-mtfrom-{_LANGUAGE_TAG}",
    ),
    _Rule("Google Translate", "html.translated-ltr, html.translated-rtl", is_conclusive=True),
    _Rule(
        "GTranslate",
        "a[onclick*=doGTranslate], select[onchange*=doGTranslate]",
        source_pattern=rf"['\"]{_LANGUAGE_TAG}\|",
    ),
    _Rule(
        "GTranslate",
        "script[id^=gt_widget_script], script[src*=gtranslate]",
        source_pattern=rf"default_language\W+{_LANGUAGE_TAG}",
    ),
    _Rule("GTranslate", "div.gtranslate_wrapper"),
    _Rule("Weglot", "script[id=weglot-data]", source_pattern=rf"language_from\W+{_LANGUAGE_TAG}"),
    _Rule("Weglot", "div[id*=weglot], aside[class*=weglot], script[src*=weglot]"),
    _Rule("Transposh", "meta[name=translation-stats]"),
    _Rule("TranslatePress", "[data-trp-gettext]"),
    _Rule("ConveyThis", "script[src*=conveythis]"),
)
_PROXY_HOST_SUFFIXES = (".translate.goog", "translate.googleusercontent.com", "translated.turbopages.org")


def find_translation_markers(tree: Document, url: str) -> list[str]:
    """Return the page's translation markers, serialized for storage."""
    markers = (
        [TranslationMarker(tool="translating proxy", is_conclusive=True)]
        if get_host(url).endswith(_PROXY_HOST_SUFFIXES)
        else []
    )
    if any(isinstance(node, Comment) and "delivered by GTranslate" in node.data for node in tree.children):
        markers.append(TranslationMarker(tool="GTranslate", is_conclusive=True))
    markers += [
        _make_marker(rule, element, url) for rule in _RULES if (element := select_first_match(tree, rule.selector))
    ]
    return list(map(str, markers))


def _make_marker(rule: _Rule, element: Element, url: str) -> TranslationMarker:
    match = re.search(rule.source_pattern, element.html) if rule.source_pattern else None
    href = element.attr("href") if rule.is_conclusive else None
    return TranslationMarker(
        tool=rule.tool,
        is_conclusive=rule.is_conclusive,
        source_language=match[1] if match else None,
        original_url=resolve_url(href, url) if href else None,
    )
