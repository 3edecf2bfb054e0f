"""Reads the page-level evidence for a page's type: the shape of its URL, its declared types, its forms and links."""

import math
import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from turbohtml import Document, Element

from vernacorpus_core.text.extraction.metadata import PageMetadata
from vernacorpus_core.text.extraction.outline import Outline
from vernacorpus_core.text.urls import get_host, split_origin

_MAX_URL_LENGTH = 300
_MAX_LABEL_WORDS = 40
_MAX_BODY_CLASS_LENGTH = 200
_MAX_HEADINGS = 60
_MAX_FIELDS = 50
_HEADING_TAGS = ("h1", "h2", "h3", "h4")
_NON_ENTRY_FIELD_TYPES = frozenset(("hidden", "submit", "button", "image", "checkbox", "radio", "search"))
_ASCII_WORD = re.compile(r"[a-z]+")
_QUERY_KEY = re.compile(r"(?:^|[&;])([a-z_]+)=")
_SLUG_SEPARATOR = re.compile(r"[-_+]|%20")
_DATED_PATH = re.compile(r"/(?:19|20)\d\d[-/]?[01]\d")
_NUMERIC_ID = re.compile(r"\d{4}")
# The JSON-LD properties whose values repeat the page's main text.
_JSON_LD_TEXT = re.compile(r'"(?:description|text|articleBody)"\s*+:\s*+"(?:<p>)?([^"]{24})')
JSON_LD_PREFIX_LENGTH = 24
_NOT_FREE = re.compile(r'"isAccessibleForFree"\s*+:\s*+"?false', re.IGNORECASE)
_CHALLENGE_SELECTOR = (
    "#challenge-form, #challenge-running, #challenge-error-text, #cf-wrapper, #px-captcha, #captcha-form, "
    ".cf-turnstile, .g-recaptcha, .h-captcha"
)
_MAX_CHALLENGE_BLOCKS = 30
_MAX_TITLE_LENGTH = 300
_TITLE_SEPARATOR = re.compile(r" [-–—|•·:»]+ ")
_LOGIN_FIELD_SELECTOR = ":is(article, main) input[type=password i]"


class PageSignals(NamedTuple):
    # Words for the models' embedding tables. A prefix such as "url" keeps them apart from class names.
    label: str
    # Numeric features, scaled to about the range 0 to 2. Their order is fixed by the trained models.
    values: list[float]
    # The starts of the texts that the page's JSON-LD repeats.
    json_ld_prefixes: set[str]
    has_challenge: bool
    # Whether the article or the main element asks for a password.
    has_login_form: bool
    # Whether the page's title has the label of a password form's button, as in "Forum - Log in".
    has_login_title: bool
    is_paywalled: bool
    # The number of headings that link to another page of the site.
    linked_heading_count: int


def read_signals(tree: Document, body: Element, outline: Outline, metadata: PageMetadata, url: str) -> PageSignals:
    """`body` is the pruned element from which `outline` was built."""
    host = get_host(url)
    path, _, query = split_origin(url)[1][:_MAX_URL_LENGTH].lower().partition("?")
    segments = [segment for segment in path.split("/") if segment]
    query_keys = _QUERY_KEY.findall(query)
    type_counts = Counter(metadata.schema_types)
    field_types = _count_field_types(body)
    heading_links = _count_heading_links(body, host, path, query)
    slug_word_count = max((len(_SLUG_SEPARATOR.split(segment)) for segment in segments), default=0)
    counts = [
        len(segments),
        slug_word_count,
        len(query_keys),
        type_counts["Product"],
        type_counts["ListItem"],
        field_types["password"],
        field_types["textarea"],
        field_types["number"],
        field_types["checkbox"] + field_types["radio"],
        sum(count for field_type, count in field_types.items() if field_type not in _NON_ENTRY_FIELD_TYPES),
        heading_links.total(),
        heading_links["site"],
        heading_links["page"],
        heading_links["external"],
        len(outline.images),
        len(outline.collapsed_elements),
    ]
    ratios = [
        heading_links["site"] / (heading_links.total() or 1),
        not segments and not query,
        bool(_DATED_PATH.search(path)),
        bool(_NUMERIC_ID.search(path)),
        "article:published_time" in metadata.meta_tags or '"datePublished"' in metadata.json_ld,
        "description" in metadata.meta_tags,
    ]
    url_words = _ASCII_WORD.findall(" ".join([*host.split(".")[:-2], *_list_path_keywords(segments), *query_keys]))
    words = [
        *(f"url{word}" for word in url_words),
        *(f"og{word}" for word in _ASCII_WORD.findall(metadata.meta_tags.get("og:type", "")[:30].lower())),
        *(f"by{word}" for word in _ASCII_WORD.findall(metadata.meta_tags.get("generator", "")[:30].lower())[:1]),
        *(f"ld{name.lower()}" for name in type_counts),
        *(f"body{word}" for word in _ASCII_WORD.findall(_get_body_class(tree))),
    ]
    return PageSignals(
        label=" ".join(islice(dict.fromkeys(words), _MAX_LABEL_WORDS)),
        values=[*(math.log1p(min(count, 100)) / 2 for count in counts), *ratios],
        json_ld_prefixes=set(_JSON_LD_TEXT.findall(metadata.json_ld)),
        has_challenge=len(outline.texts) <= _MAX_CHALLENGE_BLOCKS and bool(body.select_one(_CHALLENGE_SELECTOR)),
        has_login_form=bool(field_types["password"] and tree.select_one(_LOGIN_FIELD_SELECTOR)),
        has_login_title=bool(field_types["password"]) and _has_login_title(tree, body),
        is_paywalled=declares_paywall(metadata),
        linked_heading_count=heading_links["site"],
    )


def declares_paywall(metadata: PageMetadata) -> bool:
    if metadata.meta_tags.get("article:content_tier") == "locked":
        return True
    return "isAccessibleForFree" in metadata.json_ld and bool(_NOT_FREE.search(metadata.json_ld))


def _list_path_keywords(segments: list[str]) -> list[str]:
    """Return the segments that name a section of the site. A longer segment is a title."""
    return [segment for segment in segments if segment.count("-") < 2 and "%" not in segment]


def _get_body_class(tree: Document) -> str:
    body = tree.select_one("body")
    return ((body and body.attr("class")) or "")[:_MAX_BODY_CLASS_LENGTH].lower()


def _has_login_title(tree: Document, body: Element) -> bool:
    password_field = body.select_one("input[type=password i]")
    form = password_field and password_field.closest("form")
    button = form and form.select_one("input[type=submit i][value]")
    title = tree.select_one("title")
    if button is None or title is None:
        return False
    title_parts = _TITLE_SEPARATOR.split(title.text[:_MAX_TITLE_LENGTH].strip().casefold())
    return (button.attr("value") or "").strip().casefold() in filter(None, title_parts)


def _count_field_types(body: Element) -> Counter[str]:
    fields = islice(body.iter_elements(("input", "textarea")), _MAX_FIELDS)
    return Counter((field.attr("type") or field.tag).lower() for field in fields)


def _count_heading_links(body: Element, host: str, path: str, query: str) -> Counter[str]:
    """Count the headings by what they link to: "none", this "page", another page of the "site", or "external"."""
    counts: Counter[str] = Counter()
    own_address = f"{path}?{query}" if query else path
    for heading in islice(body.iter_elements(_HEADING_TAGS), _MAX_HEADINGS):
        link = heading.select_one("a") or heading.closest("a")
        href = link.attr("href") if link else None
        if href is None:
            counts["none"] += 1
            continue
        address, fragment_mark, _ = href[:_MAX_URL_LENGTH].lower().partition("#")
        if fragment_mark or (len(own_address) > 1 and address.endswith(own_address)):
            counts["page"] += 1
        elif "//" in address[:8] and host.removeprefix("www.") not in address:
            counts["external"] += 1
        else:
            counts["site"] += 1
    return counts
