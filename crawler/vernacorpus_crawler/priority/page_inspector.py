"""Decides whether a fetched page is new content: neither a copy, nor of a type that the plan leaves out."""

import re
from typing import NamedTuple, cast

from scrapy.http import Response
from turbohtml import Document

from vernacorpus_core.plan.model import Plan
from vernacorpus_core.text.links import get_canonical_url
from vernacorpus_core.text.parsing import PageTooLargeError
from vernacorpus_core.text.urls import get_host
from vernacorpus_crawler.downloader.messages import parse_response
from vernacorpus_crawler.downloader.page_loader import LoadedPage
from vernacorpus_crawler.priority.yield_estimator import PageYieldEstimate

_MAX_FINGERPRINTS = 500_000
_TEXT_NODES = "/html/body/descendant::text()[not(parent::script or parent::style)][normalize-space()]"
_WORD_WITH_DIGIT = re.compile(rb"(?<![A-Za-z])[A-Za-z]*+\d[A-Za-z\d]*+")
_WHITESPACE = b" \t\r\n\f"
# More than a heading that repeats the selected facets.
_MIN_NEW_TEXT_BYTES = 100


class PageInspection(NamedTuple):
    # None for a page in another language, or with too little text to tell.
    is_content: bool | None
    # Nearly all of the page's text was on earlier pages of the host.
    is_stale: bool = False


class _TextNovelty(NamedTuple):
    # Hashes of the page's text nodes.
    fingerprints: list[int]
    is_stale: bool
    # Nearly all of the text was on earlier content pages. A listing may quote an article before that is fetched.
    repeats_content: bool


class PageInspector:
    def __init__(self, plan: Plan) -> None:
        self._page_types = plan.page_types
        # For the hash of each text node: whether a content page had it.
        self._is_content_by_fingerprint: dict[int, bool] = {}

    def inspect_page(self, page: LoadedPage, tag: str, estimate: PageYieldEstimate, *, is_due: bool) -> PageInspection:
        """Without `is_due`, a page with new prose is taken to be content, as the last pages of its pattern were."""
        if estimate.is_other_language:
            return PageInspection(is_content=None)
        if not is_due and not estimate.is_copy:
            return PageInspection(is_content=True if estimate.tokens else None)
        novelty = self._measure_novelty(page.response.url, tag, page.tree)
        is_content: bool | None = False
        if not estimate.is_copy and not novelty.repeats_content and self._has_accepted_type(page.response):
            is_content = True if estimate.tokens else None
        self._remember_text(novelty, is_content=bool(is_content) or estimate.is_copy)
        return PageInspection(is_content=is_content, is_stale=novelty.is_stale)

    def _measure_novelty(self, url: str, tag: str, tree: Document) -> _TextNovelty:
        """Words with digits are ignored, so that the months of a calendar and the orderings of a list compare equal."""
        text = "\0".join(cast(list[str], tree.xpath(_TEXT_NODES))).encode(errors="replace")
        text_nodes = set(_WORD_WITH_DIGIT.sub(b"", text).translate(None, _WHITESPACE).split(b"\0"))
        host_hash = hash((tag, get_host(url)))
        fingerprints = []
        unseen_byte_count = 0
        non_content_byte_count = 0
        for text_node in text_nodes:
            fingerprint = host_hash ^ hash(text_node)
            fingerprints.append(fingerprint)
            is_content = self._is_content_by_fingerprint.get(fingerprint)
            if not is_content:
                non_content_byte_count += len(text_node)
            if is_content is None:
                unseen_byte_count += len(text_node)
        is_stale = unseen_byte_count < _MIN_NEW_TEXT_BYTES
        return _TextNovelty(
            fingerprints=fingerprints,
            is_stale=is_stale,
            repeats_content=non_content_byte_count < _MIN_NEW_TEXT_BYTES and get_canonical_url(tree, url) != url,
        )

    def _remember_text(self, novelty: _TextNovelty, *, is_content: bool) -> None:
        known_fingerprints = self._is_content_by_fingerprint
        if len(known_fingerprints) > _MAX_FINGERPRINTS:
            known_fingerprints.clear()
        for fingerprint in novelty.fingerprints:
            known_fingerprints[fingerprint] = is_content or known_fingerprints.get(fingerprint, False)

    def _has_accepted_type(self, response: Response) -> bool:
        """Return whether the page's type is among the plan's `page_types`."""
        # Deferred import: NumPy and the model are slow to load.
        from vernacorpus_core.text.main_text import classify_page_type

        try:
            # The classifier modifies its tree, so it gets one of its own.
            return classify_page_type(parse_response(response), response.url) in self._page_types
        except PageTooLargeError:
            return False
