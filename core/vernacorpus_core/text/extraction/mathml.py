"""Converts presentation MathML to LaTeX. Symbols such as α and ≤ stay Unicode characters, which LaTeX accepts."""

import re

from turbohtml import Element

# Deeper elements contribute only their text, which bounds the recursion.
_MAX_DEPTH = 60
_INVISIBLE_TAGS = frozenset(("annotation", "annotation-xml", "mphantom", "none", "mprescripts"))
_TEMPLATES = {
    ("mfrac", 2): r"\frac{{{0}}}{{{1}}}",
    ("mroot", 2): r"\sqrt[{1}]{{{0}}}",
    ("munder", 2): r"\underset{{{1}}}{{{0}}}",
    ("mover", 2): r"\overset{{{1}}}{{{0}}}",
    ("munderover", 3): r"\overset{{{2}}}{{\underset{{{1}}}{{{0}}}}}",
}
_SCRIPT_OPERATORS = {"msub": "_", "msup": "^", "msubsup": "_^", "munder": "_", "mover": "^", "munderover": "_^"}
_LARGE_OPERATORS = {"∑": "sum", "∏": "prod", "∫": "int", "∬": "iint", "∮": "oint", "⋃": "bigcup", "⋂": "bigcap"}
_FUNCTION_NAMES = (
    "sin cos tan cot sec csc sinh cosh tanh arcsin arccos arctan log ln lg exp lim max min sup inf det gcd"
)
_COMMANDS = {**_LARGE_OPERATORS, **{name: name for name in _FUNCTION_NAMES.split()}}
_ACCENTS = {
    **dict.fromkeys("^ˆ\u0302", "hat"),
    **dict.fromkeys("~˜\u0303", "tilde"),
    **dict.fromkeys("¯‾―_\u0304\u0305", "overline"),
    **dict.fromkeys("→\u20d7", "vec"),
    "˙": "dot",
    "¨": "ddot",
    "⏞": "overbrace",
}
_FONT_COMMANDS = {"bold": "mathbf", "double-struck": "mathbb", "script": "mathcal", "fraktur": "mathfrak"}
# U+2061 to U+2064 are invisible operators, such as function application.
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "{}%#&_"}
    | {"\\": r"\backslash ", "$": r"\textdollar ", "−": "-"}
    | dict.fromkeys("\u2061\u2062\u2063\u2064", "")
)
_SINGLE_ATOM = re.compile(r"\w+|.|\\[A-Za-z]+ ?|\\[A-Za-z]+\{\w+\}")


def convert_mathml(element: Element, depth: int = 0) -> str:
    tag = _get_local_name(element)
    if tag in _INVISIBLE_TAGS:
        return ""
    children = [child for child in element if isinstance(child, Element)]
    if tag == "mspace":
        return r"\,"
    if not children or depth > _MAX_DEPTH or tag in ("mi", "mn", "mo", "mtext", "ms"):
        return _convert_token(element, tag)
    arguments = [convert_mathml(child, depth + 1) for child in children]
    if tag == "mover" and len(children) == 2 and (accent := _ACCENTS.get(children[1].text.strip())):
        return rf"\{accent}{{{arguments[0]}}}"
    operators = _SCRIPT_OPERATORS.get(tag, "")
    is_script = tag.startswith("msu") or arguments[0].strip("\\ ") in _COMMANDS.values()
    if operators and is_script and len(arguments) == len(operators) + 1:
        return _group_base(arguments[0]) + _format_scripts(operators, arguments[1:])
    if tag == "mfrac" and len(arguments) == 2 and element.attr("linethickness") in ("0", "0px", "0pt", "0em"):
        return rf"{{{arguments[0]} \atop {arguments[1]}}}"
    if template := _TEMPLATES.get((tag, len(arguments))):
        return template.format(*arguments)
    return _join_arguments(element, children, arguments)


def _join_arguments(element: Element, children: list[Element], arguments: list[str]) -> str:
    """Convert an element that takes any number of arguments."""
    match _get_local_name(element):
        case "msqrt":
            return rf"\sqrt{{{''.join(arguments)}}}"
        case "mtable":
            return r"\begin{matrix}" + r" \\ ".join(arguments) + r"\end{matrix}"
        case "mtr" | "mlabeledtr":
            return " & ".join(arguments)
        case "mfenced":
            separator = (element.attr("separators", ",") or "").strip()[:1]
            opening = (element.attr("open", "(") or "").translate(_ESCAPES)
            closing = (element.attr("close", ")") or "").translate(_ESCAPES)
            return opening + separator.join(arguments) + closing
        case "mmultiscripts":
            tags = [*map(_get_local_name, children), "mprescripts"]
            divider = tags.index("mprescripts")
            prescripts = _format_scripts("_^" * len(tags), arguments[divider + 1 :])
            postscripts = _format_scripts("_^" * len(tags), arguments[1:divider])
            return (prescripts and "{}" + prescripts) + _group_base(arguments[0]) + postscripts
        case "semantics" | "maction":
            return arguments[0]
    return "".join(arguments)


def _convert_token(element: Element, tag: str) -> str:
    text = " ".join(element.text.split())
    if tag != "mtext" and text in _COMMANDS:
        return f"\\{_COMMANDS[text]} "
    text = text.translate(_ESCAPES)
    if tag in ("mtext", "ms"):
        return rf"\text{{{element.text.translate(_ESCAPES)}}}" if text else " "
    if font_command := _FONT_COMMANDS.get(element.attr("mathvariant") or ""):
        return rf"\{font_command}{{{text}}}"
    return rf"\mathrm{{{text}}}" if len(text) > 1 and text.isalpha() else text


def _group_base(base: str) -> str:
    return base.rstrip() if _SINGLE_ATOM.fullmatch(base) else f"{{{base}}}"


def _format_scripts(operators: str, scripts: list[str]) -> str:
    return "".join(
        operator + (script if len(script) == 1 else f"{{{script}}}")
        for operator, script in zip(operators, scripts, strict=False)
        if script
    )


def _get_local_name(element: Element) -> str:
    """XHTML and Word prefix MathML tags with a namespace, as in <m:mfrac>."""
    return element.tag.rpartition(":")[2]
