"""Extracts links from a page's anchors, <link> elements, frames and HTTP headers."""

import re
from collections.abc import Iterable, Iterator
from string import punctuation
from typing import NamedTuple
from urllib.parse import quote

from turbohtml import Document
from w3lib.encoding import resolve_encoding

from vernacorpus_core.text.parsing import MAX_PAGE_BYTES, get_base_url
from vernacorpus_core.text.urls import get_site, resolve_url

_LINK_HEADER_ENTRY = re.compile(r'<([^<>]*)>((?:[^,"<]|"(?:[^"\\]|\\.)*+")*+)')
_LINK_PARAMETER = re.compile(r';\s*([\w*-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*+)"|([^;\s]*))')
_CHARACTER_REFERENCE = re.compile(rb"&#(\d+);")
_FEED_TYPES = ("application/rss+xml", "application/atom+xml")
_REFRESH_SELECTOR = "meta[http-equiv=refresh i]"
_REFRESH_VALUE = re.compile(r"\s*\d{1,2}(?:\.\d*)?\s*[;,]\s*+(?:url\s*=)?\s*+['\"]?([^'\"]+)", re.IGNORECASE)
# Anchors can be nested hundreds deep, so that each of them contains all the text of the page.
_MAX_TOTAL_ANCHOR_TEXT_LENGTH = 2 * MAX_PAGE_BYTES
_MAX_ANCHOR_LABEL_LENGTH = 1000


class Alternate(NamedTuple):
    """A version of a page in another language or for another region."""

    hreflang: str
    url: str


class HeadLinks(NamedTuple):
    alternates: list[Alternate]
    feeds: list[str]
    # Targets of rel=next, and of a meta refresh inside <noscript>. The page may have no anchor to them.
    next_urls: list[str]
    # Targets of a meta refresh or a Refresh header that applies to every reader.
    refresh_urls: list[str]


def extract_hrefs(tree: Document) -> list[str]:
    """Return the unresolved href values of anchors and image maps."""
    values = [element.attr("href") or "" for element in tree.select("a[href]") + tree.select("area[href]")]
    if not tree.encoding or tree.encoding.startswith("UTF"):
        return values
    return [href if href.isascii() else _encode_query(href, tree.encoding) for href in values]


def _encode_query(href: str, encoding: str) -> str:
    """Percent-encode the query of `href` in the page's `encoding`, as browsers do. The path remains UTF-8."""
    path, separator, query = href.partition("#")[0].partition("?")
    encoded_query = query.encode(resolve_encoding(encoding) or "utf-8", "xmlcharrefreplace")
    return path + separator + quote(_CHARACTER_REFERENCE.sub(rb"%26%23\1%3B", encoded_query), safe=punctuation)


def extract_links(tree: Document, url: str) -> list[str]:
    """Return the absolute http(s) URLs of the page's anchors and image maps."""
    base_url = get_base_url(tree, url)
    unique_hrefs = dict.fromkeys(href.partition("#")[0] for href in extract_hrefs(tree))
    return [link for href in unique_hrefs if (link := resolve_url(href, base_url))]


def extract_anchors(tree: Document, url: str) -> Iterator[tuple[str, str, str]]:
    """Yield each anchor's absolute URL, its label, and the language that it declares for its target."""
    base_url = get_base_url(tree, url)
    total_text_length = 0
    for anchor in tree.select("a[href]"):
        if target := resolve_url(anchor.attr("href") or "", base_url):
            image = anchor.select_one("img[alt]")
            text = anchor.text if total_text_length < _MAX_TOTAL_ANCHOR_TEXT_LENGTH else ""
            total_text_length += len(text)
            label = text.strip() or anchor.attr("title") or (image.attr("alt") if image else None) or ""
            yield target, label[:_MAX_ANCHOR_LABEL_LENGTH], anchor.attr("hreflang") or anchor.attr("lang") or ""


def extract_head_links(tree: Document, url: str, headers: Iterable[tuple[str, str]] = ()) -> HeadLinks:
    """Return the targets of <link> elements, meta refreshes, and Link and Refresh headers."""
    result = HeadLinks(alternates=[], feeds=[], next_urls=[], refresh_urls=[])
    base_url = get_base_url(tree, url)
    for element in tree.select("link:is([rel~=alternate i], [rel~=next i])") + tree.select(_REFRESH_SELECTOR):
        if element.tag == "meta":
            targets = result.next_urls if element.closest("noscript") else result.refresh_urls
            targets += _parse_refresh(element.attr("content") or "", base_url)
        elif (href := element.attr("href")) and (target := resolve_url(href, base_url)):
            if hreflang := element.attr("hreflang"):
                result.alternates.append(Alternate(hreflang=hreflang, url=target))
            elif (element.attr("type") or "").lower() in _FEED_TYPES:
                result.feeds.append(target)
            elif "next" in (element.attr("rel") or "").lower():
                result.next_urls.append(target)
    for name, value in headers:
        if name.lower() == "refresh":
            result.refresh_urls.extend(_parse_refresh(value, url))
        elif name.lower() == "link":
            for href, parameters in parse_link_header(value):
                is_alternate = "alternate" in parameters.get("rel", "").lower().split() and "hreflang" in parameters
                if is_alternate and (target := resolve_url(href, url)):
                    result.alternates.append(Alternate(hreflang=parameters["hreflang"], url=target))
    return result


def _parse_refresh(value: str, base_url: str) -> list[str]:
    """Return the target URL of a refresh `value` as a list of one item, or an empty list."""
    match = _REFRESH_VALUE.match(value)
    return [target] if match and (target := resolve_url(match[1], base_url)) else []


def extract_alternates(tree: Document, url: str, headers: Iterable[tuple[str, str]] = ()) -> list[Alternate]:
    """Return the page's hreflang alternates."""
    return extract_head_links(tree, url, headers).alternates


def parse_link_header(value: str) -> list[tuple[str, dict[str, str]]]:
    """Parse one Link header (RFC 8288) into (target, parameters) pairs. Of repeated parameters, the first counts."""
    entries = []
    for href, raw_parameters in _LINK_HEADER_ENTRY.findall(value):
        matches = reversed(_LINK_PARAMETER.findall(raw_parameters))
        entries.append((href.strip(), {name.lower(): quoted or unquoted for name, quoted, unquoted in matches}))
    return entries


def extract_frame_urls(tree: Document, url: str) -> list[str]:
    """Return the URLs of the page's same-site frames. Some blog platforms serve the post in a frame."""
    elements = tree.select("iframe[src]") + tree.select("frame[src]")
    base_url = get_base_url(tree, url)
    site = get_site(url)
    sources = (resolve_url(element.attr("src") or "", base_url) for element in elements)
    return [source for source in sources if source and source != url and get_site(source) == site]


def get_canonical_url(tree: Document, url: str) -> str | None:
    link = tree.select_one("link[rel=canonical i]")
    return resolve_url(link.attr("href") or "", url) if link else None


def get_declared_language(tree: Document) -> str | None:
    """Return the lang attribute of the root element."""
    return tree.root.attr("lang") if tree.root else None
