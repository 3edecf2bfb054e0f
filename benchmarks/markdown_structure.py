"""Measures how much of a page's structure a Markdown parser finds in `extract(...).markdown`.

    python -m benchmarks.markdown_structure [ROOT]

It reads the Debian packages in MANUALS, as installed or as unpacked below ROOT. An element of the manual's content
container is found if the parser returns an element of the same type with the same letters and digits. The first figure
counts the elements whose text extraction selected, and the second counts all of them.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from turbohtml import Text

from vernacorpus_core.text.main_text import extract
from vernacorpus_core.text.parsing import parse_html

PAGES_PER_MANUAL = 40
# The directory, the file pattern and the content selector of each package.
MANUALS = {
    "python-mpmath-doc": ("usr/share/doc/python-mpmath-doc/html", "**/*.html", "div.body"),
    "python3.11-doc": ("usr/share/doc/python3.11/html/library", "*.html", "div.body"),
    "libeigen3-doc": ("usr/share/doc/libeigen3-dev/html", "group__T*.html", "div.contents"),
    "apache2-doc": ("usr/share/doc/apache2-doc/manual/en", "mod/*.html", "#page-content"),
}
IGNORED_SELECTOR = "script, style, .headerlink, .permalink, #quickview, .toc, [hidden], #DEBUG"
FORMULA_SELECTOR = "math, .math, img.formulaInl, img.formulaDsp"
SELECTORS = {"headings": "h1, h2, h3, h4, h5, h6", "code": "pre", "cells": "td, th"}
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"]).use(dollarmath_plugin)


def get_letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


def read_expected_elements(body: bytes, selector: str) -> dict[str, list[str]]:
    """Return the letters of each element by type. A formula is represented by the text of its source."""
    container = parse_html(body).select_one(selector)
    if container is None:
        return {}
    container.remove(IGNORED_SELECTOR)
    formulas = []
    for formula in container.select(FORMULA_SELECTOR):
        image = formula.select_one("img") or formula
        source = image.attr("alt") or formula.text
        formula.replace_with(Text(source))
        formulas.append(source)
    texts = {name: [element.text for element in container.select(tags)] for name, tags in SELECTORS.items()}
    return {
        name: list(filter(None, map(get_letters, items))) for name, items in (texts | {"formulas": formulas}).items()
    }


def parse_elements(markdown: str) -> dict[str, list[str]]:
    elements = defaultdict(list)
    tokens = PARSER.parse(markdown)
    for index, token in enumerate(tokens):
        if token.type == "fence":
            elements["code"].append(token.content)
        elif token.type == "math_block":
            elements["formulas"].append(token.content)
        elif token.type == "heading_open":
            elements["headings"].append(tokens[index + 1].content)
        elif token.type in ("td_open", "th_open"):
            elements["cells"].append(tokens[index + 1].content)
        elements["formulas"] += [child.content for child in token.children or () if child.type == "math_inline"]
    return {name: list(map(get_letters, items)) for name, items in elements.items()}


def count_page(body: bytes, selector: str) -> Counter[tuple[str, str]]:
    """Count the elements by type and by "all", "selected" or "found"."""
    content = extract(body, url="https://manual.example/")
    letters = get_letters(content.text)
    actual = parse_elements(content.markdown)
    counts: Counter[tuple[str, str]] = Counter()
    for name, expected in read_expected_elements(body, selector).items():
        selected = Counter(text for text in expected if text in letters)
        found_count = (selected & Counter(actual.get(name, []))).total()
        counts.update(
            {(name, "all"): len(expected), (name, "selected"): selected.total(), (name, "found"): found_count}
        )
    return counts


def print_counts(label: str, counts: Counter[tuple[str, str]]) -> None:
    shares = [
        f"{name} {counts[name, 'found'] / (counts[name, 'selected'] or 1):.1%} / {counts[name, 'found'] / total:.1%}"
        f" of {total:,}"
        for name in (*SELECTORS, "formulas")
        if (total := counts[name, "all"])
    ]
    print(f"{label}: {'; '.join(shares)}")


def main(root: Path) -> None:
    totals: Counter[tuple[str, str]] = Counter()
    for package, (directory, pattern, selector) in MANUALS.items():
        paths = sorted((root / directory).glob(pattern)) or sorted(Path("/", directory).glob(pattern))
        sample = paths[:: max(1, len(paths) // PAGES_PER_MANUAL)]
        counts = sum((count_page(path.read_bytes(), selector) for path in sample), Counter())
        print_counts(package if paths else f"{package} is not installed", counts)
        totals += counts
    print_counts("all", totals)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "/"))
