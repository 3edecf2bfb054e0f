"""Reads what a page's markup says about its region, apart from hreflang and the root element's `lang`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from heapq import nlargest
from itertools import islice
from typing import NamedTuple

import orjson
from turbohtml import Document

from vernacorpus_core.text.extraction.metadata import PageMetadata

_MAX_VALUE_LENGTH = 35
_MAX_ELEMENTS = 32
_MAX_PROPERTIES = 32
_MAX_ELEMENT_TEXT_LENGTH = 200_000
_COMPARED_BLOCK_COUNT = 10
_COMPARED_PREFIX_LENGTH = 40
_LANG_SELECTOR = "[lang]:is(body, main, article, section, div, td, p)"
_PHONE_SELECTOR = "a[href^='tel:+']"
# The value is a string, or an object such as {"@type": "Country", "name": "MX"}.
_JSON_LD_PROPERTY = re.compile(
    r'"(inLanguage|addressCountry|priceCurrency)"\s{0,9}:\s{0,9}'
    r'(?:\[\s{0,99}|\{[^{}]{0,200}?"(?:name|alternateName)"\s{0,9}:\s{0,9})?("[^"]{2,35}")'
)
_META_NAMES = {
    "inLanguage": ("inlanguage", "dc.language", "dcterms.language"),
    "addressCountry": ("addresscountry", "geo.region", "geo.country"),
    "priceCurrency": ("pricecurrency", "product:price:currency", "og:price:currency"),
}


class RegionMarkup(NamedTuple):
    """The values are as the page wrote them."""

    # The `lang` attribute of the innermost element that holds the main text.
    content_lang: str | None = None
    og_locale: str | None = None
    # From JSON-LD and <meta> elements.
    languages: tuple[str, ...] = ()
    countries: tuple[str, ...] = ()
    currencies: tuple[str, ...] = ()
    # The first characters of each linked phone number, which have its country's prefix.
    phone_prefixes: tuple[str, ...] = ()


class LanguageSpan(NamedTuple):
    """The text of the elements with one `lang` attribute, without white space."""

    lang: str
    text: str


def read_region_markup(tree: Document, metadata: PageMetadata) -> RegionMarkup:
    meta_tags = metadata.meta_tags
    values = {
        name: {meta_tags[key][:_MAX_VALUE_LENGTH] for key in keys if key in meta_tags}
        for name, keys in _META_NAMES.items()
    }
    for match in islice(_JSON_LD_PROPERTY.finditer(metadata.json_ld), _MAX_PROPERTIES):
        with suppress(orjson.JSONDecodeError):
            values[match[1]].add(orjson.loads(match[2]))
    phone_urls = (link.attr("href") or "" for link in tree.select(_PHONE_SELECTOR)[:_MAX_ELEMENTS])
    return RegionMarkup(
        og_locale=meta_tags.get("og:locale", "")[:_MAX_VALUE_LENGTH] or None,
        languages=tuple(sorted(values["inLanguage"])),
        countries=tuple(sorted(values["addressCountry"])),
        currencies=tuple(sorted(values["priceCurrency"])),
        phone_prefixes=tuple(sorted({url.removeprefix("tel:")[:5] for url in phone_urls})),
    )


def read_language_spans(tree: Document) -> list[LanguageSpan]:
    """Read the elements below the root whose `lang` has more than a language. Extraction later modifies `tree`."""
    elements = ((element.attr("lang") or "", element) for element in tree.select(_LANG_SELECTOR))
    regional_elements = ((lang, element) for lang, element in elements if "-" in lang or "_" in lang)
    texts: dict[str, str] = {}
    for lang, element in islice(regional_elements, _MAX_ELEMENTS):
        key = lang[:_MAX_VALUE_LENGTH]
        if len(text := texts.get(key, "")) < _MAX_ELEMENT_TEXT_LENGTH:
            texts[key] = text + "".join(element.text[:_MAX_ELEMENT_TEXT_LENGTH].split())
    return [LanguageSpan(lang=lang, text=text) for lang, text in texts.items()]


def select_content_lang(spans: Sequence[LanguageSpan], blocks: Sequence[str]) -> str | None:
    """Return the `lang` of the shortest span that holds most of the text of the longest `blocks`."""
    if not spans:
        return None
    lengths_by_prefix = {
        "".join(block[:_COMPARED_PREFIX_LENGTH].split()): len(block)
        for block in nlargest(_COMPARED_BLOCK_COUNT, blocks, key=len)
    }
    # Of nested elements with the same text, the inner one is later in `spans`.
    outermost_first = sorted(spans, key=lambda span: len(span.text), reverse=True)
    for span in reversed(outermost_first):
        contained_length = sum(length for prefix, length in lengths_by_prefix.items() if prefix in span.text)
        if 2 * contained_length > sum(lengths_by_prefix.values()):
            return span.lang
    return None
