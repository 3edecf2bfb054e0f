"""Removes scripts, navigation and hidden elements with the parser's C code, so that the outline visits fewer nodes."""

from itertools import islice

from turbohtml import Document, Element, Node, Text

from vernacorpus_core.text.extraction.formulas import replace_formulas
from vernacorpus_core.text.extraction.inline_markup import rewrite_inline_markup
from vernacorpus_core.text.extraction.visibility import (
    find_hidden_selectors,
    mark_toggle_targets,
    remove_hidden_elements,
)

_NON_TEXT_TAGS = (
    "script, style, template, svg, canvas, iframe, noembed, noframes, video, audio, select, datalist, "
    "button, dialog, rt, rp, annotation, annotation-xml, title, meta, link"
).split(", ")
_MAIN_SELECTOR = "main, :is(div, section, article):is([role=main], #main, #content, #main-content)"
# The first <h1> may be the site's name, so several are tried.
_MAX_HEADLINE_CANDIDATES = 3
_BOILERPLATE_SELECTOR = (
    "nav, footer, [role]:is([role=navigation], [role=contentinfo], [role=dialog], [role=alertdialog])"
)
_UNWRAPPED_SELECTOR = (
    "span:is(:not([class]), p *, a *), i, em, u, font, code, tt, abbr, sub, sup, wbr, tbody, thead, picture"
)
# Forums that require JavaScript put their posts in <noscript>. A notice to enable JavaScript is shorter than this.
_MAX_NOSCRIPT_NOTICE_LENGTH = 400


def prune_body(tree: Document) -> Element | None:
    """Prune `tree` in place, and return its body or its declared main element."""
    body = tree.select_one("body")
    if body is None:
        return None
    body = _find_main_element(body) or body
    hidden_selectors = find_hidden_selectors(tree)
    mark_toggle_targets(body)
    replace_formulas(tree, body)
    rewrite_inline_markup(tree)
    # This is faster than `remove`, which tests each tag name on each element.
    for element in [*body.iter_elements(_NON_TEXT_TAGS)]:
        element.decompose()
    # Form fields stay, without their text, as evidence of the page type.
    for element in [*body.iter_elements("textarea")]:
        element.clear()
    # An unclosed <nav>, or a wrapper that a script makes visible, can contain the whole page.
    landmark = body.select_one("main, [itemprop=articleBody]") or body.select_one("article h1")
    protected = {landmark, *landmark.ancestors} if landmark else _find_page_wrappers(body)
    selector = f"{_BOILERPLATE_SELECTOR}, aside:not(main *, article *)" if landmark else _BOILERPLATE_SELECTOR
    for element in body.select(selector):
        if element not in protected and not (element.tag == "footer" and element.closest("blockquote, figure")):
            element.extract()
    remove_hidden_elements(body, hidden_selectors, protected)
    for element in body.select("noscript"):
        if not element.select_one("noscript") and len(element.text.strip()) < _MAX_NOSCRIPT_NOTICE_LENGTH:
            element.replace_with(*element.select("img")[:1], Text(""))
    for element in body.select("[itemprop=articleBody], [role=main]"):
        element.add_class("main" if element.attr("role") else "articleBody")
    return body.strip_tags(_UNWRAPPED_SELECTOR)


def _find_main_element(body: Element) -> Element | None:
    """Return the element that is declared as main content, if it contains a headline and most paragraphs."""
    paragraph_count = None
    for heading in body.select("h1")[:_MAX_HEADLINE_CANDIDATES]:
        if main_element := heading.closest(_MAIN_SELECTOR):
            paragraph_count = paragraph_count or len(body.select("p"))
            if 2 * len(main_element.select("p")) > paragraph_count > 2:
                return main_element
    return None


def _find_page_wrappers(body: Element) -> set[Element]:
    """Return the elements that contain all the text of `body`, provided that they also contain an <h1>."""
    wrappers = set()
    element = body
    while len(children := [*islice(filter(_has_text, element), 2)]) == 1 and isinstance(children[0], Element):
        element = children[0]
        wrappers.add(element)
    return wrappers if element.select_one("h1") else set()


def _has_text(node: Node) -> bool:
    return isinstance(node, Element | Text) and any(node.stripped_strings)
