"""Removes hidden elements, except for those that a reader gets to see after a click or once a script has run."""

import re
from collections.abc import Container, Iterator
from itertools import islice

from turbohtml import Document, Element, Node, Text

# React streams parts of a page as hidden elements whose ids start with "S:", and shows them on arrival.
# "hidden md:block" is visible on a wide screen. A cheap attribute test in front of :is() speeds up matching.
_HIDDEN_SELECTOR = (
    "[hidden]:not([hidden=until-found], [id^='S:']), [aria-hidden=true]:is(span, i, a, p), "
    "[class*=hid]:is(.visually-hidden, .visuallyhidden, [class=hide], .hidden:not([class*=':'], [class*=visible])), "
    ".sr-only, .screen-reader-text, [class=d-none], span.mw-editsection, a.headerlink"
)
# A prefilter for `_HIDING_STYLE`.
_STYLE_CANDIDATE_SELECTOR = (
    "[style]:is([style*=none i], [style*=hidden i], [style*='-9'], [style*='-1000'], [style*=font-size i])"
)
_HIDING_STYLE = re.compile(
    r"(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*hidden|(?P<off_screen>(?:left|top|text-indent)\s*:\s*-\d{4})"
    # A wrapper sets font-size to 0 to remove the gaps between its children, which then set their own size.
    r"|(?P<leaves_only>font-size\s*:\s*0(?:px|pt|r?em)?\s*(?:[;!]|$)))",
    re.IGNORECASE,
)
_SIMPLE_CSS_RULE = re.compile(r"\}\s*([.#][A-Za-z][\w-]*)\s*\{([^{}]*)")
# Only a browser can evaluate the cascade of more CSS than this.
_MAX_CSS_LENGTH = 1000
_MAX_STYLE_SHEETS = 8

# A revealed element gets this class, so that the block classifier knows that it was hidden.
REVEALED_CLASS = "revealed"
# `mark_toggle_targets` sets this attribute on the elements that a button or a link shows.
_TOGGLE_TARGET_ATTRIBUTE = "data-toggle-target"
_EXPANDABLE_LABEL = re.compile(
    r"more|expand|collaps|accordion|tab[-_]*(?:pane|content)|panel|answer|faq|spoiler|toggle|region|remain|full[-_]?text"
)
_OVERLAY_LABEL = re.compile(
    r"menu|nav|modal|pop-?(?:up|over)|drop-?down|cookie|consent|tooltip|dialog|overlay|drawer|error|success|"
    r"sr-only|screen-reader|visually|paywall|premium|subscri"
)
_SCRIPT_LINK_SELECTOR = "a:is([href^='#'], [href^=javascript], [onclick], :not([href]))"
_MIN_EXPANDABLE_LENGTH = 40
_MIN_PAGE_BODY_LENGTH = 150
# Hidden elements can be nested, so measuring all of them would take quadratic time.
_MAX_MEASURED_ELEMENTS = 60
_MAX_MEASURED_LINKS = 1000
_MAX_TOGGLES = 200
_MAX_SIBLING_DISTANCE = 3


def mark_toggle_targets(body: Element) -> None:
    """Mark the elements that a button controls or is adjacent to. Call this before the buttons are removed."""
    for button in islice(body.iter_elements("button"), _MAX_TOGGLES):
        parent = button.parent
        is_wrapped = isinstance(parent, Element) and parent.tag in ("p", "h2", "h3", "h4", "dt")
        for sibling in _iter_adjacent_elements(parent if is_wrapped and parent else button):
            sibling.attrs[_TOGGLE_TARGET_ATTRIBUTE] = ""


def remove_hidden_elements(body: Element, hidden_selectors: list[str], protected: Container[object]) -> None:
    """Remove the hidden descendants of `body` that are not in `protected`. `hidden_selectors` are from CSS."""
    hidden_elements = [
        *body.select(", ".join([_HIDDEN_SELECTOR, *hidden_selectors])),
        *filter(_has_hiding_style, body.select(_STYLE_CANDIDATE_SELECTOR)),
        # Scripts also set this attribute on the content behind an open dialog.
        *(element for element in body.select("div[aria-hidden=true]") if not element.select_one("p, img, h1")),
    ]
    text_lengths: dict[Element, int] = {}
    for element in dict.fromkeys(hidden_elements):
        if element in protected:
            continue
        if len(text_lengths) < _MAX_MEASURED_ELEMENTS and _may_be_revealed(element):
            text_lengths[element] = _measure_unlinked_text(element)
        else:
            element.extract()
    page_body = _find_hidden_page_body(body, text_lengths)
    for element, text_length in text_lengths.items():
        if element == page_body:
            continue
        if text_length >= _MIN_EXPANDABLE_LENGTH and _is_expandable(element):
            element.add_class(REVEALED_CLASS)
        else:
            element.extract()


def _may_be_revealed(element: Element) -> bool:
    if _OVERLAY_LABEL.search(_get_label(element)):
        return False
    # Scripts toggle `display` and `visibility`. Text that is off screen or has no size is meant for machines.
    match = _HIDING_STYLE.search(element.attr("style") or "")
    return not (match and match.lastgroup) and len(element.text) >= _MIN_EXPANDABLE_LENGTH


def _get_label(element: Element) -> str:
    return f"{element.attr('id', '')} {element.attr('role', '')} {element.attr('class', '')}"[:300].lower()


def _measure_unlinked_text(element: Element) -> int:
    """Return the number of characters outside links, without the whitespace around text nodes."""
    link_length = sum(len(link.text.strip()) for link in islice(element.iter_elements("a"), _MAX_MEASURED_LINKS))
    return sum(map(len, element.stripped_strings)) - link_length


def _find_hidden_page_body(body: Element, text_lengths: dict[Element, int]) -> Element | None:
    """Return the hidden element that holds most of the text of `body`, as when a script shows the article."""
    element = max(text_lengths, key=text_lengths.__getitem__, default=None)
    if element is None or text_lengths[element] < _MIN_PAGE_BODY_LENGTH:
        return None
    other_length = _measure_unlinked_text(body) - text_lengths[element]
    previous_element = _get_first_element(element.previous_siblings)
    follows_headline = previous_element is not None and previous_element.tag in ("h1", "header")
    min_ratio = 0.5 if follows_headline or element.select_one("h1") else 2
    return element if text_lengths[element] > min_ratio * other_length else None


def _is_expandable(element: Element) -> bool:
    """Return whether `element` is a tab, an accordion panel or the remainder behind a "read more" control."""
    if _TOGGLE_TARGET_ATTRIBUTE in element.attrs or "aria-labelledby" in element.attrs:
        return True
    if _EXPANDABLE_LABEL.search(_get_label(element)):
        return True
    return any(map(_is_script_link, _iter_adjacent_elements(element)))


def _is_script_link(element: Element) -> bool:
    link = element.select_one("a") if element.tag == "p" and len(element.text) < _MIN_EXPANDABLE_LENGTH else element
    return link is not None and link.matches(_SCRIPT_LINK_SELECTOR) and bool(link.text.strip())


def _iter_adjacent_elements(node: Node) -> Iterator[Element]:
    return filter(None, map(_get_first_element, (node.previous_siblings, node.next_siblings)))


def _get_first_element(siblings: Iterator[Node]) -> Element | None:
    """Return the first element of `siblings`, unless text precedes it."""
    for node in islice(siblings, _MAX_SIBLING_DISTANCE):
        if isinstance(node, Element):
            return node
        if isinstance(node, Text) and node.data.strip():
            break
    return None


def _has_hiding_style(element: Element) -> bool:
    match = _HIDING_STYLE.search(element.attr("style") or "")
    return match is not None and not (match["leaves_only"] and next(element.iter_elements(), None))


def find_hidden_selectors(tree: Document) -> list[str]:
    """Return the class and id selectors that short <style> sheets hide and that no other rule mentions."""
    if len(sheets := tree.select("style")) > _MAX_STYLE_SHEETS:
        return []
    css = ""
    for sheet in sheets:
        if not sheet.attr("media") and not sheet.closest("noscript"):
            css += sheet.text
        if len(css) > _MAX_CSS_LENGTH or "@" in css:
            return []
    return [
        selector
        for selector, style in _SIMPLE_CSS_RULE.findall("}" + css)
        if (match := _HIDING_STYLE.search(style)) and not match["leaves_only"] and css.count(selector) == 1
    ]
