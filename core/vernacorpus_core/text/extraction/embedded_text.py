"""Recovers an article whose body is only in JSON-LD, from which the page's script displays it."""

import json
import re

from turbohtml import Element, Text

from vernacorpus_core.text.extraction.metadata import PageMetadata
from vernacorpus_core.text.extraction.outline import Outline, build_outline
from vernacorpus_core.text.extraction.pruning import prune_body
from vernacorpus_core.text.extraction.signals import declares_paywall
from vernacorpus_core.text.parsing import parse_html

_ARTICLE_BODY = re.compile(r'"articleBody"\s*+:\s*+("(?:[^"\\]++|\\.)*+")', re.DOTALL)
_BLOCK_TAG = re.compile(r"<(?:p|br|div|h[1-6]|li)\b", re.IGNORECASE)
_MIN_BODY_LENGTH = 150
# The page's paragraphs are the blocks that have more characters than this outside links.
_MIN_PARAGRAPH_LENGTH = 80
_SAMPLE_COUNT = 8
_SAMPLE_LENGTH = 16


def outline_embedded_article(body: Element, outline: Outline, metadata: PageMetadata) -> Outline | None:
    """Return the outline of the JSON-LD `articleBody`, if `outline` lacks most of it and no paywall withholds it."""
    markup = _read_article_body(metadata)
    if len(markup) < _MIN_BODY_LENGTH or declares_paywall(metadata) or _measure_paragraphs(outline) > len(markup):
        return None
    if not _BLOCK_TAG.search(markup):
        markup = markup.replace("\n", "<p>")
    page = f"<article itemprop=articleBody><p>{markup}".encode(errors="replace")
    article_body = prune_body(parse_html(page, "text/html; charset=utf-8"))
    if article_body is None or _is_displayed(article_body.text, outline):
        return None
    if (headline := body.select_one("h1")) and not article_body.select_one("h1"):
        heading = Element("h1")
        heading.append(Text(headline.text))
        (article_body.select_one("article") or article_body).insert(0, heading)
    return build_outline(article_body)


def _read_article_body(metadata: PageMetadata) -> str:
    """Return the value of the only `articleBody`. A page with several of them is a listing."""
    if metadata.json_ld.count('"articleBody"') != 1 or not (match := _ARTICLE_BODY.search(metadata.json_ld)):
        return ""
    try:
        return str(json.loads(match[1], strict=False))
    except ValueError:
        return ""


def _measure_paragraphs(outline: Outline) -> int:
    link_lengths = outline.inline_counts[::3]
    lengths = (len(text) - link_length for text, link_length in zip(outline.texts, link_lengths, strict=True))
    return sum(length for length in lengths if length > _MIN_PARAGRAPH_LENGTH)


def _is_displayed(article_text: str, outline: Outline) -> bool:
    """Return whether more than half of some evenly spaced samples of `article_text` occur in `outline`."""
    article_text = "".join(article_text.split())
    page_text = "".join("".join(outline.texts).split())
    starts = [index * len(article_text) // _SAMPLE_COUNT for index in range(_SAMPLE_COUNT)]
    return 2 * sum(article_text[start : start + _SAMPLE_LENGTH] in page_text for start in starts) > _SAMPLE_COUNT
