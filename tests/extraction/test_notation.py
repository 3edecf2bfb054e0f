"""Superscripts, formulas and widgets keep their meaning in the extracted text."""

import pytest

from vernacorpus import extract

PROSE = "<p>The council adopted the budget for next year yesterday, after a long and heated debate about schools.</p>"
MATHJAX = "<script src='/js/MathJax.js'></script>"
FRACTION = "<mfrac><mn>3</mn><mn>8</mn></mfrac>"
ANNOTATED = (
    "<math><semantics><msup><mi>q</mi><mn>7</mn></msup>"
    "<annotation encoding='application/x-tex'>{}</annotation></semantics></math>"
)


def extract_article(html, head=""):
    page = f"<head>{head}</head><article><h1>Budget</h1>{PROSE}{html}{PROSE}</article>"
    return extract(page.encode(), url="https://news.example/a", content_type="text/html; charset=utf-8")


def extract_phrase(html, head=""):
    sentence = extract_article(f"<p>The report gives {html} as the result of the survey.</p>", head).blocks[2]
    return sentence.removeprefix("The report gives ").removesuffix(" as the result of the survey.")


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("3 × 10<sup>6</sup>", "3 × 10^6"),
        ("10<sup>−12</sup> m<sup>2</sup>", "10^−12 m^2"),
        ("2<sup><i>n</i>+1</sup> and 2<sup>n</sup>", "2^{n+1} and 2^n"),
        ("2<sup>2<sup>k</sup></sup>", "2^{2^k}"),
        ("H<sub>2</sub>O, 101<sub>2</sub>, Ca<sup>2+</sup>, Cl<sup>−</sup>", "H_2O, 101_2, Ca^2+, Cl^−"),
        ("a<sub>i</sub>b", "a_{i}b"),
        ("10<span style='vertical-align: super'>6</span>", "10^6"),
        ("1<sup>1</sup>/<sub>2</sub>", "1 1/2"),
        ("<span class=sfrac><span>1</span><span class=sr-only>/</span><span>2</span></span>", "1/2"),
        ("21<sup>st</sup>, XIX<sup>e</sup>, M<sup>me</sup>, Acme<sup>®</sup>", "21st, XIXe, Mme, Acme®"),
        ("1990<sup><a href='#fn2'>2</a></sup>", "1990"),
        ("1990<a href='#fn2'><sup>2</sup></a>", "1990"),
        ("1990<sup class=reference><a href='#cite'><span>[</span>12]</a></sup>", "1990"),
        ("<a href='#area'>5 km<sup>2</sup></a>", "5 km^2"),
        ("the <button class=term>gross product</button> of 2020", "the gross product of 2020"),
        ("<span class=tooltip>GDP<span class=tooltiptext>Click for more</span></span>", "GDP"),
        ("<img class=emoji alt='👍' src=/a.png>", "👍"),
    ],
)
def test_inline_markup_keeps_its_meaning(html, expected):
    assert extract_phrase(html) == expected


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (f"<math>{FRACTION}</math>", r"$\frac{3}{8}$"),
        ("<html xmlns:m=mathml><m:math><m:msqrt><m:mi>x</m:mi></m:msqrt></m:math>", r"$\sqrt{x}$"),
        (
            "<math><munderover><mo>∑</mo><mi>i</mi><mn>10</mn></munderover><mover><mi>x</mi><mo>¯</mo></mover></math>",
            r"$\sum_i^{10}\overline{x}$",
        ),
        (
            "<math><mfenced><mtable><mtr><mtd><mn>1</mn></mtd><mtd><mn>2</mn></mtd></mtr></mtable></mfenced></math>",
            r"$(\begin{matrix}1 & 2\end{matrix})$",
        ),
        (
            f"<span class=katex><span class=katex-mathml>{ANNOTATED.format('q^7')}</span>"
            "<span class=katex-html>q7</span></span>",
            "$q^7$",
        ),
        (
            "<span class=mwe-math-element><span style='display: none'>"
            + ANNOTATED.format(r"{\displaystyle q^{7}}")
            + "</span><img class=mwe-math-fallback-image-inline alt='q^{7}' src=/q.svg></span>",
            "$q^{7}$",
        ),
        (
            f"<span class=MathJax_Preview>3/8</span><span class=MathJax>38<math>{FRACTION}</math></span>"
            "<script type=math/tex>3/8</script>",
            "$3/8$",
        ),
        (f"<mjx-container><mjx-math>38</mjx-math><math>{FRACTION}</math></mjx-container>", r"$\frac{3}{8}$"),
        (r"<span class='math notranslate'>\(a_1\)</span>", "$a_1$"),
        ("<span class='math inline'>a_1</span>", "$a_1$"),
        ("<span class=ztext-math data-tex='a_1'></span>", "$a_1$"),
        ("<img class=latex alt='e^x' src=/e.png>", "$e^x$"),
    ],
)
def test_formula_becomes_latex_once(html, expected):
    assert extract_phrase(html) == expected


def test_delimiters_are_converted_outside_code_on_pages_with_a_renderer():
    html = r"\( a+b \) for $5 or $6, not <code>\(c\)</code>"
    assert extract_phrase(html, MATHJAX) == r"$a+b$ for $5 or $6, not \(c\)"
    assert extract_phrase(r"\(a\)") == r"\(a\)"


def test_display_formula_is_a_block():
    content = extract_article("<p>It follows that \\[ a = b % why\n + c \\] holds for every year.</p>", MATHJAX)
    assert content.blocks[2:5] == ["It follows that", "$$a = b + c$$", "holds for every year."]


@pytest.mark.parametrize(
    "html",
    [
        "<h3><button class=accordion-button>Who may apply?</button></h3>",
        "<button aria-expanded=false>Who may apply?</button>",
    ],
)
def test_accordion_heading_is_kept(html):
    content = extract_article(html)
    assert content.blocks[2] == "Who may apply?"
