"""Decodes and parses an HTML response body, within the size limits of a page."""

import codecs
import re
from functools import cache
from typing import cast

import turbohtml

from vernacorpus_core.errors import UserError

MAX_PAGE_BYTES = 10_000_000
# Extraction needs about 2 kB of memory per element, so the byte limit alone does not bound a worker's memory.
MAX_PAGE_ELEMENTS = 150_000
# The number of "<" bytes is checked before parsing, because the parser can create 17 elements for one tag.
_MAX_PAGE_TAGS = 2 * MAX_PAGE_ELEMENTS
# Smaller bodies are cheap to process whatever they hold, so the checks are skipped for them.
_MIN_BYTES_FOR_TAG_CHECK = 1_000_000
_MIN_BYTES_FOR_ELEMENT_CHECK = 200_000

_CHARSET = re.compile(r"charset\s*=\s*[\"']?([\w.:-]+)", re.IGNORECASE)
_MEDIA_TYPE_DELIMITER = re.compile(r"[;,\s]")
_XML_DECLARATION = re.compile(r"(?!.*charset)<\?xml[^>]*encoding\s*=\s*[\"'](?!utf-?16)([\w.:-]+)", re.I | re.DOTALL)
_XHTML_MARKER = re.compile(rb"<\?xml |/1999/xhtml|DTD XHTML")
# An HTML parser reads the rest of the page as the content of these elements. A quoted tag is a string in a script.
_EMPTY_RAW_TEXT_ELEMENT = re.compile(rb"<(?<![\"']<)(title|script|style|textarea|iframe|noscript)([\s/][^<>]*+)(?<=/)>")
# Labels that servers send for WHATWG encodings, but that the WHATWG standard does not list.
_ENCODING_ALIASES = {"maccyrillic": "x-mac-cyrillic", "cp932": "shift_jis", "cp949": "euc-kr", "cp874": "windows-874"}


class PageTooLargeError(UserError):
    """A page has too many tags, elements, lines or words. Callers record it with the reason `too_large`."""

    def __init__(self, count: int, limit: int, unit: str) -> None:
        super().__init__(count, limit, unit)

    def __str__(self) -> str:
        count, limit, unit = self.args
        return f"The page has {count:,} {unit}, and the limit is {limit:,}."


def get_media_type(content_type: str | None) -> str:
    """Return the lowercase media type of a Content-Type value. A comma or a space also ends it."""
    return _MEDIA_TYPE_DELIMITER.split((content_type or "").strip(), 1)[0].lower()


def is_html(content_type: str | None) -> bool:
    return get_media_type(content_type) in ("text/html", "application/xhtml+xml", "")


def parse_html(body: bytes, content_type: str | None = None) -> turbohtml.Document:
    """Parse `body` as a browser does, or raise `PageTooLargeError` if it has too many tags or elements.

    The encoding comes from the byte-order mark, else `content_type`, <meta>, an XML declaration, or detection.
    """
    if len(body) > _MIN_BYTES_FOR_TAG_CHECK and (tag_count := _count_tags(body)) > _MAX_PAGE_TAGS:
        raise PageTooLargeError(tag_count, _MAX_PAGE_TAGS, "HTML tags")
    if get_media_type(content_type) == "application/xhtml+xml" or _XHTML_MARKER.search(body, 0, 1024):
        body = _EMPTY_RAW_TEXT_ELEMENT.sub(rb"<\1\2></\1>", body)
    charset = _CHARSET.search(content_type or "") or _XML_DECLARATION.match(body[:1024].decode("latin-1"))
    encoding = _ENCODING_ALIASES.get(charset[1].lower(), charset[1]) if charset else None
    try:
        tree = turbohtml.parse(body, encoding=encoding, detect_encoding=True, positions=False)
    except LookupError:
        # Browsers ignore an unknown encoding label.
        tree = turbohtml.parse(body, detect_encoding=True, positions=False)
    if len(body) > _MIN_BYTES_FOR_ELEMENT_CHECK:
        element_count = int(cast(float, tree.xpath("count(//*)")))
        if element_count > MAX_PAGE_ELEMENTS:
            raise PageTooLargeError(element_count, MAX_PAGE_ELEMENTS, "HTML elements")
    return tree


def _count_tags(body: bytes) -> int:
    """NumPy counts several times faster than `bytes.count`."""
    import numpy as np

    return int(np.count_nonzero(np.frombuffer(body, np.uint8) == ord("<")))


def is_plain_text(content_type: str | None) -> bool:
    return get_media_type(content_type) in ("text/plain", "text/markdown")


def decode_text(body: bytes, content_type: str | None) -> str:
    """Decode a plain text file as `parse_html` decodes a page. The parser takes all after <plaintext> as text."""
    # A byte-order mark counts only at the start of the input.
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return body.decode("utf-16", "replace")
    if body.startswith(codecs.BOM_UTF8):
        return body.decode("utf-8-sig", "replace")
    return parse_html(b"<plaintext>" + body, content_type).text


def get_base_url(tree: turbohtml.Document, url: str) -> str:
    """Return the URL that the page's relative links resolve against."""
    # The tag index answers `select_one`, which saves the tree traversal in `base_url` on most pages.
    return tree.base_url(url) if tree.select_one("base") else url


def select_first_match(tree: turbohtml.Document, selector_list: str) -> turbohtml.Element | None:
    """Return an element that matches the earliest selector in the comma-separated `selector_list`."""
    # A single selector with a tag name uses the tag index, whereas a selector list traverses the tree.
    for selector in _split_selector_list(selector_list):
        if element := tree.select_one(selector):
            return element
    return None


@cache
def _split_selector_list(selector_list: str) -> list[str]:
    return re.split(r",\s*(?![^(]*\))", selector_list)
