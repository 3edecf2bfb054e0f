"""Reads a page's title, description and publication date."""

import re
from datetime import date
from typing import NamedTuple

from turbohtml import Document

from vernacorpus_core.text.unicode import clean_text

_DATE_META_NAMES = (
    "article:published_time og:published_time og:article:published_time datepublished citation_publication_date "
    "citation_date dcterms.issued dc.date.issued dcterms.created dcterms.date dc.date pubdate publishdate "
    "publish-date parsely-pub-date sailthru.date date"
).split()
_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)[-/.]?(\d\d)[-/.]?(\d\d)")
_URL_DATE = re.compile(r"/((?:19|20)\d\d)[-/](\d\d)[-/](\d\d)(?!\d)")
_JSON_LD_DATE = re.compile(r'"datePublished"\s*:\s*"([^"]{8,40})"')
_JSON_LD_TYPE = re.compile(r'"@type"\s*+:\s*+\[?\s*+"(?:https?://schema\.org/)?(\w+)"(?:\s*,\s*"(\w+)"\s*[,\]])?')
_DATE_SELECTOR = "[itemprop=datePublished], time[pubdate], time.published, article time[datetime]"
_MAX_LINE_LENGTH = 1000


class PageMetadata(NamedTuple):
    # The content of the first <meta> element with each lowercase name or property.
    meta_tags: dict[str, str]
    # JSON-LD is searched as text, because much of it is not valid JSON and only single values are needed.
    json_ld: str
    # The schema.org types of the JSON-LD objects and of the microdata items.
    schema_types: list[str]


def read_page_metadata(tree: Document) -> PageMetadata:
    meta_tags: dict[str, str] = {}
    for meta in tree.select("meta"):
        name = meta.attr("property") or meta.attr("name") or meta.attr("itemprop")
        if name and (content := meta.attr("content")):
            meta_tags.setdefault(name.lower(), content)
    json_ld = "".join(script.text for script in tree.select("script[type='application/ld+json']"))
    schema_types = [name for pair in _JSON_LD_TYPE.findall(json_ld) for name in pair if name]
    schema_types += [(element.attr("itemtype") or "").rpartition("/")[2] for element in tree.select("[itemtype]")]
    return PageMetadata(meta_tags=meta_tags, json_ld=json_ld, schema_types=schema_types)


def get_titles(tree: Document, metadata: PageMetadata) -> list[str]:
    """Return the <title> and the og:title, omitting empty ones."""
    element = tree.select_one("title")
    titles = (element.text if element and not element.closest("svg") else "", metadata.meta_tags.get("og:title", ""))
    return [line for title in titles if (line := clean_line(title))]


def get_description(metadata: PageMetadata) -> str:
    return clean_line(metadata.meta_tags.get("og:description") or metadata.meta_tags.get("description", ""))


def clean_line(text: str) -> str:
    """Clean `text`, collapse its whitespace and truncate it."""
    return " ".join(clean_text(text[: 4 * _MAX_LINE_LENGTH]).split())[:_MAX_LINE_LENGTH]


def find_publication_date(tree: Document, metadata: PageMetadata, url: str) -> str | None:
    """Return the date as YYYY-MM-DD, from meta tags, else JSON-LD, `url` or a <time> element."""
    for name in _DATE_META_NAMES:
        if name in metadata.meta_tags and (iso_date := _search_date(_DATE, metadata.meta_tags[name])):
            return iso_date
    if (match := _JSON_LD_DATE.search(metadata.json_ld)) and (iso_date := _search_date(_DATE, match[1])):
        return iso_date
    if iso_date := _search_date(_URL_DATE, url):
        return iso_date
    if element := tree.select_one(_DATE_SELECTOR):
        return _search_date(_DATE, element.attr("datetime") or element.attr("content") or element.text)
    return None


def _search_date(pattern: re.Pattern[str], text: str) -> str | None:
    match = pattern.search(text)
    try:
        return date(*map(int, match.groups())).isoformat() if match else None
    except ValueError:
        return None
