"""Splits plain text into blocks, and records the white space between them so that the text can be restored."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

# A fence may follow the marker of a list item or a quotation. A longer row of tildes is a separator line.
_OPENING_FENCE = re.compile(r"[\s>]*+(?:(?:[-*+]|\d{1,9}[.)])\s++)?(`{3,}+(?=[^`]*+$)|~{3,5}+(?=[^~]*+$))")
_LIST_ITEM = re.compile(r"\s*+(?:[-*+•]|\d{1,9}[.)])\s")
# An assignment, a call, a delimiter at the end of a line, a tag, an identifier, an option, or a comment or prompt.
_CODE_SYNTAX = re.compile(r"=|\w[(\[_]\S|\(\)|[{};]\s*$|</\w| --?[a-zA-Z]|^(?:[#$]|//|/\*|>>>|\"\"\")")
# The unindented lines that enclose an indented body, such as `def main():` and `}`.
_BLOCK_OPENER = re.compile(r"[ -~]*(?:\{|\):|[(\[])\s*$|(?:class|def|for|if|elif|else|while|with|try|except)\b.*:\s*$")
_BLOCK_CLOSER = re.compile(r"[})\]]++[;,]?\s*$")
_MIN_CODE_INDENT = 4
_MIN_SYNTAX_LINE_RATIO = 0.25
_MAX_MEAN_CODE_LINE_LENGTH = 100
# If this share of a text is indented without any syntax, the indentation is the layout of prose or verse.
_MAX_LAYOUT_CODE_RATIO = 0.5


@dataclass(slots=True)
class TextBlocks:
    """Parallel lists. Joining each block between its two spaces, with a newline after each, restores the text."""

    blocks: list[str] = field(default_factory=list)
    is_code: list[bool] = field(default_factory=list)
    # The blank lines before the block, and the indentation of its first line.
    leading_space: list[str] = field(default_factory=list)
    # The rest of the block's last line. For the last block, the rest of the text.
    trailing_space: list[str] = field(default_factory=list)


class _Evidence(Enum):
    # A closed fence, or the syntax of a programming language.
    SYNTAX = auto()
    # Only indentation, or a fence that is never closed.
    LAYOUT = auto()


class _Listing(NamedTuple):
    """The lines in [start, end)."""

    start: int
    end: int
    evidence: _Evidence


def split_plain_text(text: str) -> TextBlocks:
    """Make a block of each code listing, and of each other line that is not blank."""
    lines = text.split("\n")
    listing_ends = _find_listing_ends(text, lines)
    result = TextBlocks()
    blank_lines: list[str] = []
    start = 0
    while start < len(lines):
        end = listing_ends.get(start, start + 1)
        raw_block = "\n".join(lines[start:end])
        if block := raw_block.strip():
            indent_length = len(raw_block) - len(raw_block.lstrip())
            result.blocks.append(block)
            result.is_code.append(start in listing_ends)
            result.leading_space.append("\n".join([*blank_lines, raw_block[:indent_length]]))
            result.trailing_space.append(raw_block[indent_length + len(block) :])
            blank_lines = []
        else:
            blank_lines.append(raw_block)
        start = end
    if result.blocks:
        result.trailing_space[-1] = "\n".join([result.trailing_space[-1], *blank_lines])
    return result


def _find_listing_ends(text: str, lines: Sequence[str]) -> dict[int, int]:
    """Map the index of each code listing's first line to the index after its last."""
    if not any(marker in text for marker in ("```", "~~~", "  ", "\t")):
        return {}
    listings = list(_iter_listings(lines))
    layout_length = sum(
        len(line)
        for listing in listings
        if listing.evidence is _Evidence.LAYOUT
        for line in lines[listing.start : listing.end]
    )
    is_layout_code = layout_length < _MAX_LAYOUT_CODE_RATIO * len(text)
    return {
        listing.start: listing.end for listing in listings if is_layout_code or listing.evidence is _Evidence.SYNTAX
    }


def _iter_listings(lines: Sequence[str]) -> Iterator[_Listing]:
    indents = [_measure_indent(line) for line in lines]
    margin = min((indent for indent in indents if indent is not None), default=0)
    index = 0
    while index < len(lines):
        indent = indents[index]
        listing = None
        end = index + 1
        if fence := _OPENING_FENCE.match(lines[index]):
            listing = _read_fenced_listing(lines, index, fence[1])
        elif indent is not None and _BLOCK_OPENER.match(lines[index].lstrip()):
            end = _find_indented_end(lines, indents, index + 1, indent + 1)
            if end > index + 1:
                end += end < len(lines) and bool(_BLOCK_CLOSER.match(lines[end].lstrip()))
                listing = _Listing(start=index, end=end, evidence=_Evidence.SYNTAX)
        elif indent is not None and indent >= margin + _MIN_CODE_INDENT and not _LIST_ITEM.match(lines[index]):
            end = _find_indented_end(lines, indents, index + 1, margin + _MIN_CODE_INDENT)
            listing = _classify_indented_lines(lines, index, end)
        if listing:
            yield listing
        index = listing.end if listing else end


def _measure_indent(line: str) -> int | None:
    """Return the indentation in columns, or None for a blank line."""
    if not line or line.isspace():
        return None
    return len(line[: len(line) - len(line.lstrip(" \t"))].expandtabs(_MIN_CODE_INDENT))


def _read_fenced_listing(lines: Sequence[str], start: int, fence: str) -> _Listing:
    for index in range(start + 1, len(lines)):
        line = lines[index].lstrip(" \t>").rstrip()
        if line.startswith(fence) and not line.strip(fence[0]):
            return _Listing(start=start, end=index + 1, evidence=_Evidence.SYNTAX)
    # As in CommonMark, the listing extends to the end of the text.
    return _Listing(start=start, end=len(lines), evidence=_Evidence.LAYOUT)


def _find_indented_end(lines: Sequence[str], indents: Sequence[int | None], start: int, min_indent: int) -> int:
    """Return the index after the last of the consecutive lines from `start` that have `min_indent`, or are blank."""
    end = start
    for index in range(start, len(lines)):
        if (indent := indents[index]) is not None:
            if indent < min_indent or _OPENING_FENCE.match(lines[index]):
                break
            end = index + 1
    return end


def _classify_indented_lines(lines: Sequence[str], start: int, end: int) -> _Listing | None:
    code_lines = [code_line for line in lines[start:end] if (code_line := line.strip())]
    syntax_line_count = sum(bool(_CODE_SYNTAX.search(line)) for line in code_lines)
    # Each line of prose with an indented first line is a whole paragraph, and some paragraph has a bracket or a dash.
    is_line_oriented = sum(map(len, code_lines)) < _MAX_MEAN_CODE_LINE_LENGTH * len(code_lines)
    if is_line_oriented and syntax_line_count >= _MIN_SYNTAX_LINE_RATIO * len(code_lines):
        return _Listing(start=start, end=end, evidence=_Evidence.SYNTAX)
    previous_line = lines[start - 1].strip() if start else ""
    is_set_apart = not previous_line or previous_line.endswith((":", "："))
    # The indented first line of a hard-wrapped paragraph is followed at once by the second.
    is_continued = len(code_lines) == 1 and end < len(lines) and bool(lines[end].strip()) and not previous_line
    return _Listing(start=start, end=end, evidence=_Evidence.LAYOUT) if is_set_apart and not is_continued else None
