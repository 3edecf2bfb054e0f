"""Tables keep their columns, and a Markdown parser reads back the structure and the text of the page."""

import random
from html import escape

import pytest
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin

from vernacorpus import extract

PROSE = "The council adopted the budget for next year yesterday, after a long and heated debate about schools."
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"]).use(dollarmath_plugin)
HEADER = "<tr><th>Boat<th>Pier<th>Time"


def extract_article(html):
    page = f"<article><h1>Budget</h1><p>{PROSE}</p>{html}<p>{PROSE}</p></article>"
    return extract(page.encode(), url="https://news.example/a", content_type="text/html; charset=utf-8")


def extract_markdown(html):
    return extract_article(html).markdown.removeprefix(f"# Budget\n\n{PROSE}\n\n").removesuffix(f"\n\n{PROSE}")


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("<tr><td>Skarv<td><td>14:30", ["Skarv\t\t14:30"]),
        ("<tr><td>&nbsp;<td>North<td>14:30<tr><td>Skarv<td><td>", ["\tNorth\t14:30", "Skarv\t\t"]),
        ("<tr><td colspan=2>Skarv<td>14:30", ["Skarv\t\t14:30"]),
        ("<tr><td rowspan=2>Skarv<td>North<td>9:00<tr><td>South<td>9:30", ["Skarv\tNorth\t9:00", "\tSouth\t9:30"]),
        ("<tr><td>Skarv<td>North<br>quay<td><p>14:30</p>", ["Skarv\tNorth quay\t14:30"]),
        ("<tr><td><a href=/s>Skarv</a><td><td><a href=/t>14:30</a>", ["Skarv\t\t14:30"]),
        ("<tfoot><tr><td>Skarv<td><td>14:30</tfoot>", ["Skarv\t\t14:30"]),
    ],
)
def test_cells_stay_in_their_columns(rows, expected):
    blocks = extract_article(f"<table>{HEADER}<tr><td>Terne<td>East<td>8:15{rows}</table>").blocks
    assert blocks[2:-1] == ["Boat\tPier\tTime", "Terne\tEast\t8:15", *expected]


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<h4>Costs in C#</h4>", "#### Costs in C#"),
        (
            "<ol start=9><li>Open the file<ul><li>with care<li>or not</ul><li>Close it<li value=20>Leave</ol>",
            "9. Open the file\n   - with care\n   - or not\n10. Close it\n20. Leave",
        ),
        (
            "<blockquote><p>We will build it.<p>It will be ready.<ul><li>In May</ul></blockquote>",
            "> We will build it.\n>\n> It will be ready.\n>\n> - In May",
        ),
        (
            "<ol><li><p>Run this:<pre><code class=language-python>if a:\n\n    print('```')</code></pre></ol>",
            "1. Run this:\n\n   ````python\n   if a:\n\n       print('```')\n   ````",
        ),
        (
            f"<table>{HEADER}<tr><td>a|b<td><td><math><mi>x</mi></math></table>",
            "| Boat | Pier | Time |\n| --- | --- | --- |\n| a\\|b |  | $x$ |",
        ),
        ("<table><tr><td>Skarv<td>14:30</table>", "|  |  |\n| --- | --- |\n| Skarv | 14:30 |"),
        ("<math display=block><msub><mi>a</mi><mn>1</mn></msub></math>", "$$\na_1\n$$"),
        ("<p>It costs $5 per <math><mi>n</mi></math> snake_case items.", r"It costs \$5 per $n$ snake_case items."),
    ],
)
def test_structure_is_rendered(html, expected):
    assert extract_markdown(html) == expected


def test_text_is_never_parsed_as_markup():
    rng = random.Random(0)
    fragments = [*"*_`~$\\#>-+=[]()<>&!|:. a1", " ", "**", "&amp;", "1. ", "<b>", "---"]
    for _ in range(300):
        text = " ".join(("".join(rng.choices(fragments, k=rng.randint(1, 8))) + " is the word.").split())
        tokens = PARSER.parse(extract_markdown(f"<p>{escape(text)} {PROSE}</p>"))
        assert [token.type for token in tokens] == ["paragraph_open", "inline", "paragraph_close"], text
        assert [(token.type, token.content) for token in tokens[1].children] == [("text", f"{text} {PROSE}")]


def test_doxygen_listing_is_code():
    html = "<div class=fragment><div class=line>if (a)</div>\n<div class=line>  b();</div></div>"
    assert extract_markdown(html) == "```\nif (a)\n  b();\n```"


def test_data_table_of_links_is_kept():
    rows = [[f"{name} {year}" for name in ("Ferry", "Quay", "Timetable")] for year in range(1990, 2010)]
    html = "".join("<tr>" + "".join(f"<td><a href='/{cell}'>{cell}</a>" for cell in row) for row in rows)
    assert extract_article(f"<table>{HEADER}{html}</table>").blocks[3:-1] == ["\t".join(row) for row in rows]
