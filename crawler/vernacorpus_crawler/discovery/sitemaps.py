"""Parses sitemaps and feeds: XML sitemaps, sitemap indexes, plain text, RSS and Atom, with or without gzip."""

import codecs
import io
import re
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from lxml import etree

from vernacorpus_core.text.links import Alternate
from vernacorpus_core.text.urls import resolve_url
from vernacorpus_crawler.frontier.entry import SkipRequest

MAX_SITEMAP_BYTES = 50 * 1024 * 1024
# The maximum nesting of sitemap indexes.
MAX_SITEMAP_DEPTH = 5
_MAX_GZIP_LAYERS = 3
_ENTRY_TAGS = ("{*}url", "{*}sitemap", "{*}item", "{*}entry")
_XML_START = re.compile(rb"<\?xml|<(?:\w+:)?(?:urlset|sitemapindex|rss|feed|RDF)\b")
_MAX_XML_START_OFFSET = 4096
_XML_DECLARATION = re.compile(r"<\?xml[^<>]*+>")
_CDATA_SECTION = re.compile(rb"(<!\[CDATA\[.*?(?:\]\]>|\Z))", re.DOTALL)
_BARE_AMPERSAND = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos|#\d++|#x[\da-fA-F]++);)")


class Sitemap(NamedTuple):
    pages: list[str]
    sitemaps: list[str]
    # The hreflang alternates of each page that has any.
    alternates: dict[str, list[Alternate]]


def read_sitemap(body: bytes, url: str) -> Sitemap:
    """Return each URL once, in file order. A truncated file yields the URLs before the truncation."""
    body = _decompress_body(body)
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        body = _XML_DECLARATION.sub("", body.decode("utf-16", "replace"), count=1).encode()
    xml_start = _XML_START.search(body, 0, _MAX_XML_START_OFFSET)
    if not xml_start:
        return Sitemap(pages=_parse_text_sitemap(body, url), sitemaps=[], alternates={})
    alternates_by_page: dict[str, list[Alternate]] = {}
    sitemap_urls: dict[str, None] = {}
    for element in _iterate_entries(body[xml_start.start() :]):
        href, alternate_hrefs = _parse_entry(element)
        if not href or not (entry_url := resolve_url(href, url)):
            continue
        if element.tag.endswith("sitemap"):
            sitemap_urls[entry_url] = None
            continue
        page_alternates = alternates_by_page.setdefault(entry_url, [])
        for hreflang, alternate_href in alternate_hrefs:
            if alternate_url := resolve_url(alternate_href, url):
                page_alternates.append(Alternate(hreflang=hreflang, url=alternate_url))
    sitemap_urls.pop(url, None)
    return Sitemap(
        pages=list(alternates_by_page),
        sitemaps=list(sitemap_urls),
        alternates={page_url: alternates for page_url, alternates in alternates_by_page.items() if alternates},
    )


def _decompress_body(body: bytes) -> bytes:
    for _ in range(_MAX_GZIP_LAYERS):
        if not body.startswith(b"\x1f\x8b"):
            break
        try:
            # Unlike the gzip module, this ignores bytes after the stream and stops at the size limit.
            body = zlib.decompressobj(wbits=31).decompress(body, MAX_SITEMAP_BYTES + 1)
        except zlib.error as error:
            raise SkipRequest("broken_sitemap", str(error)) from None
        if len(body) > MAX_SITEMAP_BYTES:
            raise SkipRequest("too_large", f"over {MAX_SITEMAP_BYTES:,} bytes")
    return body


def _parse_text_sitemap(body: bytes, sitemap_url: str) -> list[str]:
    text = body.decode("utf-8-sig", "replace").lstrip()
    if text.startswith("<"):
        raise SkipRequest("broken_sitemap", "neither a sitemap nor a feed")
    lines = (match[0].strip() for match in re.finditer(r"[^\r\n]+", text))
    urls = (resolve_url(line, sitemap_url) for line in lines if line[:8].lower().startswith(("http://", "https://")))
    return list(dict.fromkeys(filter(None, urls)))


def _escape_bare_ampersands(xml: bytes) -> bytes:
    """Escape ampersands outside CDATA sections. The recovering parser would drop them, which changes the URL."""
    parts = _CDATA_SECTION.split(xml)
    parts[::2] = [_BARE_AMPERSAND.sub(b"&amp;", part) for part in parts[::2]]
    return b"".join(parts)


def _iterate_entries(xml: bytes) -> Iterator[etree._Element]:
    # A truncated file may end in the middle of a URL.
    xml = xml[: xml.rfind(b">") + 1]
    stream = io.BytesIO(_escape_bare_ampersands(xml))
    try:
        for _, element in etree.iterparse(
            stream, tag=_ENTRY_TAGS, recover=True, resolve_entities=False, remove_comments=True, remove_pis=True
        ):
            yield element
            element.clear()
    except etree.XMLSyntaxError:
        return


def _parse_entry(element: etree._Element) -> tuple[str | None, list[tuple[str, str]]]:
    """Return the entry's href and its (hreflang, href) pairs. Only direct children count, which excludes image:loc."""
    href = None
    permalink = None
    alternate_hrefs = []
    for child in element:
        local_name = str(child.tag).rpartition("}")[2].rpartition(":")[2]
        if local_name == "loc" or (local_name == "link" and child.get("href") is None):
            href = href or (child.text or "").strip()
        elif local_name == "link" and child.get("rel", "alternate").lower() == "alternate":
            if hreflang := child.get("hreflang"):
                alternate_hrefs.append((hreflang, child.get("href", "")))
            permalink = permalink or child.get("href")
        elif local_name == "guid" and child.get("isPermaLink") != "false" and "://" in (child.text or ""):
            permalink = permalink or child.text
    return href or permalink, alternate_hrefs
