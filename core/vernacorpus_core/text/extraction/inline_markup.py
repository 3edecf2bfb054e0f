"""Rewrites the inline elements whose meaning would change or be lost if only their text were kept."""

import re
from itertools import takewhile

from turbohtml import Document, Element, Node, Text

# Superscripts that are typography and not exponents: ordinal suffixes after a number, as in "1st" and "XIXe".
_ORDINAL_SUFFIX = re.compile(
    r"st|nd|rd|th|[eè]?(?:re?|me)s?|ers?|nde|es?|[oa]s?|de|ste|te|do|da|ro|ra|[а-я]{1,2}|ης?|ο[ινςυ]?|ους|ες|ων", re.I
)
_ORDINAL_NUMBER = re.compile(r"(?:\d|\b[IVXLivxl]{2,}|\b[IVX])\.?\s?$")
# The same for abbreviations, as in "Mme" and "no". Each entry is the base followed by the superscript.
_ABBREVIATIONS = frozenset("mme mmes mlle mlles mgr mr mrs me dr dre pr st ste cie no nos nr sr sra mc".split())
_LAST_WORD = re.compile(r"\w*$")
_BRACKETED_TEXT = re.compile(r"\[.*\]|\(.*\)|\W*|TM|SM|MD|MC|[ºª]")
_SIMPLE_SCRIPT = re.compile(r"[-−–+]?(?:\d+(?:[.,]\d+)?|[^\W\d]+)|\d*[-−+]")
_FOOTNOTE_LABEL = re.compile(r"[\[(]?(?:\d{1,3}|[a-z*†‡])[\])]?|\[.*\]")
# A longer superscript or subscript is small print.
_MAX_SCRIPT_LENGTH = 30
_CONTEXT_LENGTH = 8
_SPAN_SELECTOR = "span:is([style*=vertical-align], [class*=frac], [class*=tooltip], [role=tooltip], [class^=lineno])"
_FOOTNOTE_CLASSES = ".reference, .Inline-Template, .footnote, .footnote-ref, .fn"
_VERTICAL_ALIGNMENT = re.compile(r"vertical-align\s*:\s*(sup|sub)")
_TOOLTIP_SELECTOR = "[role=tooltip], .tooltiptext, .tooltip-text, .tooltip-content, .footnote_tooltip"
_EMOJI_SELECTOR = "img:is(.emoji, .wp-smiley)"
_BUTTON_SELECTOR = "button:not(div > *, form > *)"
_TOGGLE_SELECTOR = "button:is([aria-expanded], [class*=accordion], [class*=faq]):not(h2 > *, h3 > *, h4 > *, dt > *)"
_TOGGLE_LINK_SELECTOR = (
    "a:is([href=''], [href^='#'], [href^=javascript])"
    ":is([data-toggle], [data-bs-toggle], [aria-expanded], [aria-controls], [class*=accordion], [class*=toggle])"
)
_FOOTNOTE_LIST_SELECTOR = "aside:is(.footnote-list, [role=doc-footnote])"
_QUESTION_MARKS = ("?", "？", "؟")


def rewrite_inline_markup(tree: Document) -> None:
    """Rewrite superscripts, subscripts, footnotes, toggles, corrections, tooltips, line numbers and emoji images."""
    # The document's tag index answers these queries. They precede the changes, each of which invalidates it.
    spans = tree.select(_SPAN_SELECTOR)
    has_scripts = tree.select_one("sup") or tree.select_one("sub")
    buttons = tree.select(_BUTTON_SELECTOR)
    toggles = tree.select(_TOGGLE_SELECTOR)
    toggle_links = tree.select(_TOGGLE_LINK_SELECTOR)
    footnote_lists = tree.select(_FOOTNOTE_LIST_SELECTOR)
    corrections = tree.select("del:has(+ ins):not(pre *)")
    emoji_images = tree.select(_EMOJI_SELECTOR)
    gutters = tree.select("td:is(.linenos, .gutter, .rouge-gutter)")
    fragments = tree.select("div.fragment:not(.fragment *)")
    listing_codes = tree.select("code[class*=lang]")
    for span in spans:
        _rewrite_span(span)
    if has_scripts or spans:
        # Inner elements come first, so that an outer script contains their rewritten text.
        for element in reversed([*tree.iter_elements(("sup", "sub"))]):
            _rewrite_script(element)
    for button in filter(_is_part_of_text, buttons):
        button.unwrap()
    # An accordion's question is the heading of its answer, with or without a heading around the button.
    for toggle in toggles:
        if toggle.text.rstrip().endswith(_QUESTION_MARKS):
            toggle.tag = "h3"
    # As links, an accordion's questions would look like the titles of a listing.
    for link in toggle_links:
        if link.text.rstrip().endswith(_QUESTION_MARKS):
            del link.attrs["href"]
    for footnote_list in footnote_lists:
        footnote_list.tag = "div"
        footnote_list.attrs["class"] = ""
    for deletion in corrections:
        gap = takewhile(lambda node: not isinstance(node, Element), deletion.next_siblings)
        if not any(_get_text(node).strip() for node in gap):
            deletion.extract()
    for image in emoji_images:
        if not (emoji := image.attr("alt") or "").isascii():
            image.replace_with(Text(emoji))
    for gutter in gutters:
        gutter.extract()
    # Doxygen writes a listing as one <div> per line.
    for fragment in fragments:
        if lines := [child.text for child in fragment if isinstance(child, Element) and child.has_class("line")]:
            fragment.text = "\n".join(lines).replace("\xa0", " ")
            fragment.tag = "pre"
    # Pruning unwraps <code>, whose class names the programming language.
    for code in listing_codes:
        if isinstance(listing := code.parent, Element) and listing.tag == "pre":
            listing.attrs["data-class"] = code.attr("class") or ""


def _rewrite_span(span: Element) -> None:
    if span.matches(f"{_TOOLTIP_SELECTOR}, .linenos, .lineno"):
        span.extract()
    elif span.matches(".frac, .sfrac"):
        # MediaWiki has the slash of a fraction, and the plus sign of a mixed number, only for screen readers.
        for operator in span.select(".sr-only"):
            operator.replace_with(Text(operator.text.replace("+", " ")))
    elif match := _VERTICAL_ALIGNMENT.search(span.attr("style") or ""):
        span.tag = match[1]


def _rewrite_script(element: Element) -> None:
    """Prefix a superscript with ^ and a subscript with _. Braces delimit a script that is not one number or word."""
    raw_text = element.text
    text = raw_text.strip()
    if not text or len(text) > _MAX_SCRIPT_LENGTH:
        return
    if _is_footnote_link(element, text):
        element.text = " " if raw_text[-1].isspace() else ""
        return
    before = _get_text(element.previous_sibling)[-_CONTEXT_LENGTH:]
    after = _get_text(element.next_sibling)[:_CONTEXT_LENGTH]
    if element.tag == "sup" and after in ("/", "⁄") and _precedes_subscript(element.next_sibling):
        element.text = f" {text}" if before[-1:].isdigit() else text
        return
    is_denominator = element.tag == "sub" and before in ("/", "⁄")
    is_small_print = " " in text and not before[-1:].strip()
    if is_denominator or is_small_print or _is_typographic(element.tag, text, before):
        return
    # Without braces, the next character would read as part of the script.
    is_ambiguous = raw_text[-1].isalnum() and (after[:1].isdigit() or (text[-1].isalpha() and after[:1].isalpha()))
    script = text if _SIMPLE_SCRIPT.fullmatch(text) and not is_ambiguous else f"{{{text}}}"
    element.text = raw_text.replace(text, ("^" if element.tag == "sup" else "_") + script, 1)


def _is_footnote_link(element: Element, text: str) -> bool:
    if not _FOOTNOTE_LABEL.fullmatch(text):
        return False
    if element.matches(_FOOTNOTE_CLASSES) or element.select_one("a[href*='#']"):
        return True
    return _is_only_child(element) and element.matches("a[href*='#'] > *")


def _is_only_child(element: Element) -> bool:
    """Siblings that have no text, such as icons, are ignored."""
    return not (_get_text(element.previous_sibling).strip() or _get_text(element.next_sibling).strip())


def _precedes_subscript(slash: Node | None) -> bool:
    """Return whether a <sub> follows `slash`, which makes a fraction of it."""
    denominator = slash.next_sibling if slash else None
    return isinstance(denominator, Element) and denominator.tag == "sub"


def _is_typographic(tag: str, text: str, before: str) -> bool:
    if text in ("+", "-", "−", "–") or (text[0] == "(" and before[-1:].isalnum()):
        return False
    if _BRACKETED_TEXT.fullmatch(text):
        return True
    if tag == "sub":
        return False
    if _ORDINAL_SUFFIX.fullmatch(text) and _ORDINAL_NUMBER.search(before):
        return True
    return (_LAST_WORD.findall(before)[0] + text).lower() in _ABBREVIATIONS and (before[-1:].isupper() or text == "o")


def _is_part_of_text(button: Element) -> bool:
    """Return whether `button` is the text of a heading, as in an accordion, or is inside a sentence."""
    parent = button.parent
    if not isinstance(parent, Element):
        return False
    if parent.tag in ("h1", "h2", "h3", "h4", "h5", "h6", "dt", "summary"):
        return _is_only_child(button)
    before = button.previous_sibling
    after = button.next_sibling
    if not (isinstance(before, Text) and isinstance(after, Text) and before.data.strip() and after.data.strip()):
        return False
    return before.data.rstrip()[-1] not in ".!?。" and sum(map(str.isalpha, button.text[:100])) > 1


def _get_text(node: Node | None) -> str:
    return node.text if isinstance(node, Element | Text) else ""
