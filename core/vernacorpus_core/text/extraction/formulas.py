"""Replaces each formula of a page, in whichever form the site renders it, with LaTeX between dollar signs."""

import re
from urllib.parse import unquote

from turbohtml import Document, Element, Text, parse

from vernacorpus_core.text.extraction.mathml import convert_mathml

# Encloses each formula in the outline, to distinguish its dollar signs from currency. `clean_text` removes it.
FORMULA_MARKER = "\ufdd0"
_SOURCE_ATTRIBUTES = ("data-tex", "data-latex", "data-formula", "data-math", "alttext")
# Each selector starts with a tag name, so that the document's tag index answers it without a traversal.
_SCRIPT_SELECTOR = "script:is([type*=math], [src*=mathjax], [src*=MathJax], [src*=katex], [id^=MathJax])"
_IMAGE_SELECTORS = (
    "img[class]:is(.latex, .tex, .math, .equation_image, .texrender, .formulaInl, .formulaDsp, [class*=mwe-math], "
    ".ql-img-inline-formula, .ql-img-displayed-equation)",
    "img[src*='latex.codecogs.']",
)
_CONTAINER_SELECTORS = ("span:is([class*=math], [class*=katex])", "div[class*=math]")
_CONTAINER_CLASSES = (
    ".math, .math-tex, .math-container, .math-inline, .math-display, .arithmatex, .katex, .katex-eq, [data-tex]"
)
_RENDERING_SELECTOR = ".katex, .mwe-math-element, mjx-container, .MathJax, .MathJax_CHTML, .MathJax_SVG"
_DISPLAY_SELECTOR = (
    ".katex-display, .MathJax_Display, div.math, .math.display, .math-display, .formulaDsp, mjx-container[display]"
)
_MATHJAX_OUTPUT_SELECTOR = "[class^=MathJax], [class*=' MathJax'], .MJXc-display"
_UNTYPESET_SELECTOR = "pre, code, kbd, samp, tt, script, style, textarea, .tex2jax_ignore"
# No part matches its own opening delimiter, so an unclosed delimiter is scanned only as far as the next one.
_DELIMITED_FORMULA = re.compile(
    r"\\\((?P<inline>(?:[^\\]|\\[^()])++)\\\)"
    r"|\\\[(?P<display>(?:[^\\]|\\[^][])++)\\\]"
    r"|\$\$(?P<dollars>[^$]++)\$\$"
    r"|(?P<environment>\\begin\{(?P<name>(?:equation|align|gather|eqnarray|multline)\*?)\}"
    r"(?:[^\\]|\\(?!(?:begin|end)\{(?:equation|align|gather|eqnarray|multline)\*?\}).)*+\\end\{(?P=name)\})"
    # As in Pandoc, no space is next to the inner side of a single dollar sign, and no digit follows the second.
    r"|(?<![\\$])\$(?P<dollar>[^\s$][^$]*+)(?<![\s\\])\$(?!\d)",
    re.DOTALL,
)
_LATEX_COMMAND = re.compile(r"\\(?:[dt]?frac|sqrt|sum|int|cdot|times|alpha|beta|pi|leq|geq|infty|math[a-z]+)(?![a-z])")
_STYLE_WRAPPER = re.compile(r"\{\\(?:display|text)style (.*)\}", re.DOTALL)
_LATEX_COMMENT = re.compile(r"(?<!\\)%[^\n]*+\n?")
_NESTED_FORMULA = re.compile(r"(?<!\\)\$([^$]*+)\$")


def replace_formulas(tree: Document, body: Element) -> None:
    """Replace the formulas in `body`. This must precede the removal of scripts and hidden elements."""
    scripts = tree.select(_SCRIPT_SELECTOR)
    for script in scripts:
        _replace_script(script)
    # The elements of formulas that were already replaced.
    detached: set[Element] = set()
    images = [image for selector in _IMAGE_SELECTORS for image in tree.select(selector)]
    for element in [*_find_math_elements(tree), *images]:
        if element not in detached and (latex := _read_latex(element)):
            rendering = element.closest(_RENDERING_SELECTOR) or element
            detached.update(rendering.iter_elements())
            is_display = element.attr("display") == "block" or bool(element.closest(_DISPLAY_SELECTOR))
            _replace_element(rendering, latex, is_display=is_display)
    for element in [element for selector in _CONTAINER_SELECTORS for element in tree.select(selector)]:
        if element.matches(_CONTAINER_CLASSES):
            _replace_container(element)
    if scripts:
        for node in [node for node in body.descendants if type(node) is Text]:
            if ("\\" in node.data or "$" in node.data) and FORMULA_MARKER not in node.data:
                _replace_delimited_formulas(node)


def mark_evident_formulas(text: str) -> str:
    """Mark the delimited formulas of `text` that contain a LaTeX command, for pages with no detectable renderer."""

    def mark_formula(match: re.Match[str]) -> str:
        latex, is_display = _parse_match(match)
        return _format_formula(latex, is_display=is_display) if _LATEX_COMMAND.search(latex) else match[0]

    return _DELIMITED_FORMULA.sub(mark_formula, text)


def _find_math_elements(tree: Document) -> list[Element]:
    """A namespace prefix requires a traversal, so prefixed elements are found only if the root element declares one."""
    if tree.root and (tree.root.attr("xmlns:m") or tree.root.attr("xmlns:mml")):
        return [*tree.iter_elements(("math", "m:math", "mml:math"))]
    return tree.select("math")


def _replace_script(script: Element) -> None:
    """MathJax 2 keeps the source in a script, and inserts a preview and its rendering before it."""
    media_type = script.attr("type") or ""
    if not media_type.startswith("math/"):
        return
    latex = script.text.strip().removeprefix("% <![CDATA[").removesuffix("%]]>")
    if media_type.startswith("math/mml") and (math := parse(latex).select_one("math")):
        latex = _read_latex(math)
    while isinstance(sibling := script.previous_sibling, Element) and sibling.matches(_MATHJAX_OUTPUT_SELECTOR):
        sibling.extract()
    _replace_element(script, latex, is_display="mode=display" in media_type)


def _read_latex(element: Element) -> str:
    """Return the LaTeX source of a <math> element or of a formula's image."""
    if element.tag == "img":
        source_url = element.attr("src") or ""
        if "latex.codecogs." in source_url:
            return unquote(source_url.partition("?")[2]).replace("&space;", " ")
        return element.attr("alt") or ""
    if annotation := element.select_one("annotation[encoding*=tex i]:not([encoding^=text])"):
        return annotation.text
    return _get_source_attribute(element) or convert_mathml(element)


def _get_source_attribute(element: Element) -> str:
    return next(filter(None, map(element.attr, _SOURCE_ATTRIBUTES)), "")


def _replace_container(element: Element) -> None:
    """Replace an element whose class declares a formula, if an attribute or its text is the LaTeX source."""
    latex = _get_source_attribute(element)
    # Sphinx's imgmath extension.
    if image := element.select_one(".math > img, .math > p > img"):
        latex = image.attr("alt") or ""
    if latex or (element.matches(".math.inline, .math.display, .katex-eq") and _is_bare_latex(element)):
        _replace_element(element, latex or element.text, is_display=element.matches(_DISPLAY_SELECTOR))
        return
    for node in element.children:
        if type(node) is Text and FORMULA_MARKER not in node.data:
            _replace_delimited_formulas(node)


def _is_bare_latex(element: Element) -> bool:
    if len(element) != 1 or type(node := element[0]) is not Text:
        return False
    return FORMULA_MARKER not in node.data and not _DELIMITED_FORMULA.search(node.data)


def _replace_delimited_formulas(node: Text) -> None:
    parent = node.parent
    text = node.data
    if not isinstance(parent, Element) or not _DELIMITED_FORMULA.search(text) or parent.closest(_UNTYPESET_SELECTOR):
        return
    nodes: list[Element | Text] = []
    offset = 0
    for match in _DELIMITED_FORMULA.finditer(text):
        latex, is_display = _parse_match(match)
        nodes += [Text(text[offset : match.start()]), _create_node(parent, latex, is_display=is_display)]
        offset = match.end()
    node.replace_with(*nodes, Text(text[offset:]))


def _parse_match(match: re.Match[str]) -> tuple[str, bool]:
    """Return the LaTeX of a match of `_DELIMITED_FORMULA`, and whether it is a display formula."""
    display_latex = match["display"] or match["dollars"] or match["environment"]
    return display_latex or match["inline"] or match["dollar"], bool(display_latex)


def _replace_element(element: Element, latex: str, *, is_display: bool) -> None:
    if match := _DELIMITED_FORMULA.fullmatch(latex.strip()):
        latex, has_display_delimiters = _parse_match(match)
        is_display |= has_display_delimiters
    if element.parent is not None:
        element.replace_with(_create_node(element, latex, is_display=is_display))


def _create_node(context: Element, latex: str, *, is_display: bool) -> Element | Text:
    """A display formula becomes a listing, which is a block of its own. In a cell or a heading it stays inline."""
    is_display = is_display and not context.closest("td, th, h1, h2, h3, h4, h5, h6")
    text = Text(_format_formula(latex, is_display=is_display))
    return Element("pre", children=[text]) if is_display else text


def _format_formula(latex: str, *, is_display: bool) -> str:
    """Return `latex` on one line, between dollar signs and markers."""
    latex = latex.strip()
    if match := _STYLE_WRAPPER.fullmatch(latex):
        latex = match[1]
    if "\n" in latex:
        latex = _LATEX_COMMENT.sub(" ", latex)
    latex = " ".join(_NESTED_FORMULA.sub(r"\\(\1\\)", latex).replace(FORMULA_MARKER, "").split())
    # A final backslash, the remainder of a control space, would escape the closing dollar sign.
    latex = latex.rstrip("\\ ")
    delimiter = "$$" if is_display else "$"
    return latex and f"{FORMULA_MARKER}{delimiter}{latex}{delimiter}{FORMULA_MARKER}"
