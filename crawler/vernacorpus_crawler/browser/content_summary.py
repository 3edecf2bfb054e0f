"""Measures how much text and how many links a page has. This runs on every page, so it stops as early as it can."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from turbohtml import Document, Element, Node, Text

from vernacorpus_crawler.browser.consent import BUTTON_SELECTOR, mentions_consent

# A page with more text or more links than this is neither an empty shell nor a consent screen.
_MAX_SPARSE_TEXT_LENGTH = 2000
_MAX_SPARSE_LINK_COUNT = 30
# A page starts with prose if its first texts of sentence length add up to _PROSE_SAMPLE_LENGTH characters.
_SENTENCE_LENGTH = 40
_PROSE_SAMPLE_LENGTH = 400
_MAX_LEADING_NODES = 300
_SKIPPED_TAGS = frozenset(
    "head script style noscript template svg iframe select button textarea nav header footer aside".split()
)
_BOILERPLATE_SELECTOR = (
    "footer, aside, nav, noscript, form, dialog, [role=dialog], div[id*=consent i], div[id*=cookie i]"
)
_HIDDEN_SELECTOR = '[hidden], [style*="display:none"], [style*="display: none"]'
_NON_PROSE_SELECTOR = ", ".join(["a", _BOILERPLATE_SELECTOR, _HIDDEN_SELECTOR, *sorted(_SKIPPED_TAGS)])
_CONSENT_BOX_NAME = re.compile(
    r"cookie|consent|gdpr|\bcmp(?:box|[-_]?(?:ui|root|container|wrapper))|didomi|onetrust", re.IGNORECASE
)
_CONTENT_TAGS = frozenset(("html", "body", "main", "article", "p", "h1", "h2", "h3"))
# Each candidate costs a search of its subtree, and candidates can be nested.
_MAX_CONSENT_BOX_CANDIDATES = 50


@dataclass(slots=True)
class ContentSummary:
    """A page's content outside its navigation, header and footer."""

    # Excludes the text of links and of consent boxes.
    texts: list[str] = field(default_factory=list)
    text_length: int = 0
    link_count: int = 0
    # The length of the text in elements whose id, class or action marks them as consent boxes.
    consent_box_length: int = 0


def summarize_sparse_page(tree: Document) -> ContentSummary | None:
    """Return the summary of a page with little text and few links, or None for any other page."""
    if _starts_with_prose(tree.select("p:not(p p)"), _BOILERPLATE_SELECTOR):
        return None
    # Some pages keep their prose in other elements than <p>.
    leading_text_nodes = (node for node in islice(tree.descendants, _MAX_LEADING_NODES) if isinstance(node, Text))
    if _starts_with_prose(leading_text_nodes, _NON_PROSE_SELECTOR):
        return None
    summary = summarize_content(tree, _MAX_SPARSE_TEXT_LENGTH, _MAX_SPARSE_LINK_COUNT)
    is_sparse = summary.text_length <= _MAX_SPARSE_TEXT_LENGTH and summary.link_count <= _MAX_SPARSE_LINK_COUNT
    return summary if is_sparse else None


def summarize_content(
    tree: Document, max_text_length: float = math.inf, max_link_count: float = math.inf
) -> ContentSummary:
    """Summarize the page in document order, and stop once a limit is exceeded."""
    summary = ContentSummary()
    candidate_count = 0
    stack: list[Node] = [tree.root] if tree.root else []
    while stack and summary.text_length <= max_text_length and summary.link_count <= max_link_count:
        node = stack.pop()
        if isinstance(node, Text):
            if text := " ".join(node.data.split()):
                summary.texts.append(text)
                summary.text_length += len(text)
        elif not isinstance(node, Element) or node.tag in _SKIPPED_TAGS:
            continue
        elif not node.attrs:
            stack += reversed(node.children)
        elif node.tag == "a" and node.attr("href"):
            summary.link_count += 1
        else:
            is_candidate = candidate_count < _MAX_CONSENT_BOX_CANDIDATES and _has_consent_box_name(node)
            candidate_count += is_candidate
            # A hidden consent box counts too, since a script would show it.
            if is_candidate and node.select_one(BUTTON_SELECTOR) and not node.select_one("main, article, nav"):
                summary.consent_box_length += len(" ".join(node.text.split()))
            elif not node.matches(_HIDDEN_SELECTOR):
                stack += reversed(node.children)
    return summary


def _starts_with_prose(nodes: Iterable[Element | Text], excluded_ancestors: str) -> bool:
    """Return whether the first of `nodes` hold enough prose that is not about consent."""
    prose = ""
    for node in nodes:
        text = node.text.strip()
        if len(text) > _SENTENCE_LENGTH and not node.closest(excluded_ancestors):
            prose += text
            if len(prose) > _PROSE_SAMPLE_LENGTH:
                return not mentions_consent(prose[:_PROSE_SAMPLE_LENGTH])
    return False


def _has_consent_box_name(element: Element) -> bool:
    names = f"{element.attr('id')} {element.attr('class')} {element.attr('action')}"
    return element.tag not in _CONTENT_TAGS and bool(_CONSENT_BOX_NAME.search(names))
