"""Decides which pages of a series form one document."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from operator import eq

from vernacorpus_core.text.page_types import DEFAULT_PAGE_TYPES
from vernacorpus_curation.pagination.position import NumberForm, PagePosition

# A longer thread continues in another document, so that it stays within the filters' limit on words.
MAX_DOCUMENT_BYTES = 300_000
MAX_DOCUMENT_PAGES = 100
_TITLE_TOKEN = re.compile(r"\d+|[^\W\d]+")
# The length of a page marker in a title, such as "page 2 of 5".
_MAX_MARKER_TOKENS = 5


@dataclass(slots=True, eq=False)
class SeriesPage:
    part: int
    row: int
    url: str
    date: str
    title: str
    page_type: str
    source_urls: list[str]
    text_hash: int
    text_bytes: int
    position: PagePosition


def split_into_documents(series_key: str, pages: list[SeriesPage]) -> Iterator[list[SeriesPage]]:
    """Yield the pages of each document that has more than one, in reading order.

    `pages` have `series_key` as their series key or as their URL key. Of two captures of a URL, the newer comes first.
    """
    pages = sorted(pages, key=lambda page: (page.date, page.part, page.row), reverse=True)
    pages.sort(key=lambda page: _get_sort_key(series_key, page.position))
    first_page = pages[0]
    if first_page.page_type not in DEFAULT_PAGE_TYPES:
        return
    later_pages = [page for page in pages[1:] if _continues_document(series_key, first_page, page)]
    if all(page.position.url_key == first_page.position.url_key for page in later_pages):
        return
    document = [first_page]
    byte_count = first_page.text_bytes
    for page in later_pages:
        is_full = byte_count + page.text_bytes > MAX_DOCUMENT_BYTES or len(document) >= MAX_DOCUMENT_PAGES
        if is_full and page.position.url_key != document[-1].position.url_key:
            if len(document) > 1:
                yield document
            document = []
            byte_count = 0
        document.append(page)
        byte_count += page.text_bytes
    if len(document) > 1:
        yield document


def is_same_title(first_title: str, later_title: str, *, allow_renumbering: bool = True) -> bool:
    """Return whether the later title only adds a page marker or, with `allow_renumbering`, changes its number."""
    first_tokens = _TITLE_TOKEN.findall(first_title)
    later_tokens = _TITLE_TOKEN.findall(later_title)
    for _ in range(2):
        common_count = sum(takewhile(bool, map(eq, first_tokens, later_tokens, strict=False)))
        first_tokens = first_tokens[common_count:][::-1]
        later_tokens = later_tokens[common_count:][::-1]
    if not first_tokens and not later_tokens:
        return True
    has_number = any(token.isdecimal() and len(token) <= 3 for token in later_tokens)
    is_marker = has_number and len(later_tokens) <= _MAX_MARKER_TOKENS
    return is_marker and all(allow_renumbering and token.isdecimal() for token in first_tokens)


def _get_sort_key(series_key: str, position: PagePosition) -> tuple[int, int, str]:
    if position.url_key == series_key:
        return 0, -1, position.url_key
    return position.comment_page_number, position.number, position.url_key


def _continues_document(series_key: str, first_page: SeriesPage, page: SeriesPage) -> bool:
    """The less a URL says that its number counts pages, the more the links and the titles must show it."""
    position = page.position
    if position.url_key == first_page.position.url_key:
        return True
    is_named = position.number_form == NumberForm.NAMED
    # "Episode 1" at /episode-1 and "Episode 2" at /episode-2 are two articles.
    is_paged_url = is_named or first_page.position.url_key == series_key
    has_same_title = is_same_title(first_page.title, page.title, allow_renumbering=is_paged_url)
    has_same_headline = is_same_title(first_page.position.headline, position.headline, allow_renumbering=is_paged_url)
    if is_named and (position.has_numbered_link or position.comment_page_number):
        return has_same_title or (has_same_headline and bool(position.headline))
    if not (has_same_title and has_same_headline):
        return False
    if position.has_numbered_link:
        return True
    # A site can give all its pages one title, so an equal title alone shows nothing.
    has_own_title = bool(position.headline) or page.title != first_page.title
    return has_own_title and is_paged_url
