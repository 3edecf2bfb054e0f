"""Reads from one page's URL and links which series of pages it may belong to, and at which position."""

import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

from turbohtml import Document

from vernacorpus_core.text.extraction.metadata import clean_line
from vernacorpus_core.text.links import extract_anchors, extract_head_links, get_canonical_url
from vernacorpus_core.text.urls import normalise_url
from vernacorpus_curation.dedup.urls import make_url_key

_MAX_URL_LENGTH = 2000
_MAX_HEADLINES = 3
# A number that counts posts and not pages grows by at least this much from page to page.
_MIN_POSTS_PER_PAGE = 5
_NUMERIC_LABEL = re.compile(r"\W{0,3}(?:[^\W\d]{1,10}\s?)?(\d{1,4})\W{0,3}")


class NumberForm(IntEnum):
    """How a URL holds the number. The values are stored in stage files."""

    # The URL calls it a page or an offset, as in ?page=2 or /page-2.
    NAMED = 0
    # It extends the first page's URL, as in /story/2 or ?t=7&p=2. Article ids have this form too.
    CHILD = 1
    # It is part of a name, as in /story_2.html. So is the number of a sequel.
    SUFFIX = 2


_PATH_END = r"(?=(?:\.[a-z]{3,5})?(?:\?|$))"
_NUMBER = r"(?P<number>\d{1,5})"
_COMMENT_PAGE = re.compile(rf"(?:/comment-page-|[?&]cpage=){_NUMBER}(?=[?&]|$)")
# Joomla and phpBB add their default options to the links of a pager, and the first page's URL lacks them.
_DEFAULT_OPTION = re.compile(r"&(?:showall=0?|postdays=0|postorder=asc|highlight=|st=0|sk=t|sd=a)(?=&|$)")
# These match results of `make_url_key`. Deleting the match gives the key of the first page.
_NUMBER_PATTERNS = (
    (NumberForm.NAMED, rf"[?&](?:\w*page(?:_?n(?:o|r|um|umber))?|paged|pg|\w*start|offset)={_NUMBER}(?=&|$)"),
    (NumberForm.NAMED, rf"[/_,-](?:page|start)[/_-]?{_NUMBER}{_PATH_END}"),
    (NumberForm.NAMED, rf"/page{_NUMBER}(?=&)"),
    (NumberForm.NAMED, rf"[?&]page=0(?:%2C|,){_NUMBER}(?=&|$)"),
    (NumberForm.CHILD, rf"/(?P<number>\d{{1,3}}){_PATH_END}"),
    (NumberForm.CHILD, rf"/p(?P<number>\d{{1,3}}){_PATH_END}"),
    (NumberForm.CHILD, r"[?&]\w{1,12}=(?P<number>\d{1,4})(?=&|$)"),
    (NumberForm.SUFFIX, rf"[_,.-][ps]?(?P<number>\d{{1,3}}){_PATH_END}"),
    (NumberForm.SUFFIX, rf"-(?P<number>\d{{1,3}})-1{_PATH_END}"),
    (NumberForm.SUFFIX, rf"/[^\W\d]{{1,8}}[/-]?(?P<number>\d{{1,3}}){_PATH_END}"),
)
_COMPILED_PATTERNS = [(form, re.compile(pattern, re.IGNORECASE)) for form, pattern in _NUMBER_PATTERNS]
_MAX_CANDIDATES = 8


class PagePosition(NamedTuple):
    url_key: str
    # The key of the rel=canonical URL, if that is another URL.
    canonical_key: str | None = None
    # The text of the page's <h1> elements.
    headline: str = ""
    # The key of the URL without its page number, or None if the URL has no page number.
    series_key: str | None = None
    # The number in the URL, which can be a page number or an offset. It is 0 if there is none.
    number: int = 0
    comment_page_number: int = 0
    number_form: int = NumberForm.NAMED
    # The page links to another page of the series, with that page's number as the label.
    has_numbered_link: bool = False


class _Candidate(NamedTuple):
    """A number in a URL key that may be the page number."""

    form: NumberForm
    number: int
    series_key: str
    # The parts of the key before and after the digits.
    prefix: str
    suffix: str


def read_page_position(tree: Document, url: str) -> PagePosition:
    """Call it before extraction prunes `tree`. Links are read only if `url` may have a page number."""
    key = _make_key(url)
    canonical_url = get_canonical_url(tree, url)
    position = PagePosition(
        url_key=key,
        canonical_key=_make_key(canonical_url) if canonical_url and canonical_url != url else None,
        headline=clean_line(" ".join(heading.text for heading in tree.select("h1")[:_MAX_HEADLINES])),
    )
    if len(key) > _MAX_URL_LENGTH:
        return position
    if match := _COMMENT_PAGE.search(key):
        key = _delete_match(match)
        position = position._replace(series_key=key, comment_page_number=int(match["number"]))
    candidates = list(islice(_iter_candidates(key), _MAX_CANDIDATES))
    return _add_page_number(position, candidates, tree, url) if candidates else position


def _make_key(url: str) -> str:
    address, _, query = normalise_url(url).partition("?")
    # XenForo can have its path in the query, where `make_url_key` keeps the trailing slash.
    return make_url_key(f"{address}?{_DEFAULT_OPTION.sub('', f'&{query}').strip('&/')}" if query else address)


def _delete_match(match: re.Match[str]) -> str:
    key = match.string[: match.start()] + match.string[match.end() :]
    return key if "?" in key else key.replace("&", "?", 1)


def _iter_candidates(key: str) -> Iterator[_Candidate]:
    host_length = len(key.partition("/")[0].partition("?")[0])
    for form, pattern in _COMPILED_PATTERNS:
        for match in pattern.finditer(key, host_length):
            series_key = _delete_match(match)
            # A number on a home page's URL, as in /?p=12, is an article's id.
            if form is not NumberForm.NAMED and len(series_key) == host_length:
                continue
            yield _Candidate(
                form=form,
                number=int(match["number"]),
                series_key=series_key,
                prefix=key[: match.start("number")],
                suffix=key[match.end("number") :],
            )


def _add_page_number(position: PagePosition, candidates: list[_Candidate], tree: Document, url: str) -> PagePosition:
    """Prefer a number that numbered links confirm, then a named one, and then one that any link confirms."""
    anchors = [(target, label) for target, label, _ in extract_anchors(tree, url)]
    numbered_links = [
        (_make_key(target), int(match[1])) for target, label in anchors if (match := _NUMERIC_LABEL.fullmatch(label))
    ]
    confirmed = [
        candidate
        for candidate in candidates
        if any(_is_page_label(label, _get_sibling_number(candidate, key)) for key, label in numbered_links)
    ]
    # The link to the first page shows how much of the URL belongs to the page number.
    selected = max(confirmed, key=lambda candidate: (candidate.series_key, 1) in numbered_links, default=None)
    has_numbered_link = selected is not None
    if not selected and candidates[0].form is NumberForm.NAMED:
        selected = candidates[0]
    if not selected and (children := [candidate for candidate in candidates if candidate.form is NumberForm.CHILD]):
        targets = {target for target, _ in anchors}.union(extract_head_links(tree, url).next_urls)
        keys = [_make_key(target) for target in targets]
        linked = (child for child in children if any(_get_sibling_number(child, key) is not None for key in keys))
        selected = next(linked, None)
    if not selected:
        return position
    return position._replace(
        series_key=selected.series_key,
        number=selected.number,
        number_form=selected.form,
        has_numbered_link=has_numbered_link,
    )


def _get_sibling_number(candidate: _Candidate, key: str) -> int | None:
    """Return the number of the page with the URL key `key`, or None if it is not another page of the series."""
    if key == candidate.series_key:
        return 0
    if key.startswith(candidate.prefix) and key.endswith(candidate.suffix):
        digits = key[len(candidate.prefix) : len(key) - len(candidate.suffix)]
        if digits.isdecimal() and len(digits) <= 5 and int(digits) != candidate.number:
            return int(digits)
    return None


def _is_page_label(label: int, number: int | None) -> bool:
    """Return whether page `label` can have `number` in its URL, as a count of pages from 1 or 0, or of posts."""
    if number is None or label < 1:
        return False
    if number in (label, label - 1):
        return True
    return label > 1 and number % (label - 1) == 0 and number // (label - 1) >= _MIN_POSTS_PER_PAGE
