"""Groups lines into paragraphs, headings, list items, table rows and listings, across columns and pages."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from vernacorpus_core.text.content import BlockKind
from vernacorpus_core.text.pdf.bidi import RIGHT_TO_LEFT_LETTER, orient_brackets
from vernacorpus_core.text.pdf.line_breaks import UNSPACED_CHARACTERS, LineJoiner
from vernacorpus_core.text.pdf.lines import MONOSPACED_CHARACTER_WIDTH
from vernacorpus_core.text.pdf.model import Line, PageLayout
from vernacorpus_core.text.unicode import clean_text

# Distances are in multiples of the font size.
_MAX_SIZE_DIFFERENCE = 0.12
_MIN_HEADING_SIZE = 1.15
_MIN_INDENT = 0.7
_MIN_PARAGRAPH_SPACING = 0.25
_DEFAULT_LINE_SPACING = 1.2
# A wrapped line may end this far before the point where the next word would no longer fit.
_WRAP_TOLERANCE = 1.5
# Scripts without spaces do not show the length of the next word.
_UNSPACED_WORD_WIDTH = 2.5
_MAX_HEADING_LENGTH = 200
_MAX_INDENT_SPACES = 80
# Footnotes and captions can stand between the two parts of a paragraph that continues on the next page.
_MAX_INTERRUPTING_BLOCKS = 12
_BULLET = re.compile("[•◦▪▫■□●○‣⁃∙►▶➢✓\uf0a7\uf0b7\uf0d8\uf0fc]\\s*")
_ITEM_LABEL = re.compile(r"(?:[-–*]|\(?(?:\d{1,2}|[a-z])[.)])\s")
_SENTENCE_END = re.compile(r"""[.!?:;。！？：؟۔।።។]["'”’»)」]*\s*$""")
_FIRST_WORD = re.compile(r"\S*")
_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED_CHARACTERS}]")
# The dots that lead to a page number in a table of contents.
_LEADER = re.compile(r"(?: ?[.·…]){5,}+ ?")
_LIGATURE = re.compile("[\ufb00-\ufb06\u2f00-\u2fd5]")
# Justification moves Chinese and Japanese characters apart, which looks like a space.
_CJK_GAP = re.compile(r" (?<=[\u3001-\u30ff\u4e00-\u9fff\uff01-\uff60] )(?=[\u3001-\u30ff\u4e00-\u9fff\uff01-\uff60])")
_SPACES = re.compile("  +")


@dataclass(slots=True)
class _Block:
    # One list of lines for each cell. Only a table row has several.
    cells: list[list[Line]]
    is_code: bool

    @property
    def last_line(self) -> Line:
        return self.cells[-1][-1]


class TextBlock(NamedTuple):
    text: str
    kind: BlockKind
    font_size: float


def build_blocks(pages: Sequence[PageLayout], body_size: float) -> list[TextBlock]:
    """The lines of `pages` must be in reading order."""
    lines = [line for page in pages for line in page.lines]
    joiner = LineJoiner([line.text for line in lines])
    blocks = [_format_block(block, joiner, body_size) for block in _group_lines(pages, lines)]
    return [block for block in blocks if block.text]


def _group_lines(pages: Sequence[PageLayout], lines: Sequence[Line]) -> list[_Block]:
    spacing_by_size = _measure_line_spacing(lines)
    # A document that is all in a typewriter font is not a listing.
    has_listings = 5 * sum(line.style.is_monospaced for line in lines) < 4 * len(lines)
    blocks: list[_Block] = []
    # The block of the previous line. It is not the last one if footnotes have interrupted it.
    block = None
    for page in pages:
        for index, line in enumerate(page.lines):
            previous = page.lines[index - 1] if index else None
            is_code = has_listings and line.style.is_monospaced
            if previous and block and _is_next_cell(block, line):
                _append_cell(block, line)
                continue
            is_new_column = not previous or (
                line.baseline <= previous.baseline and line.region_index != previous.region_index
            )
            spacing = None if is_new_column else spacing_by_size.get(line.size, _DEFAULT_LINE_SPACING)
            block = _find_open_block(blocks, line) if is_new_column else block
            if block and _continues_block(block, line, is_code, spacing):
                block.cells[-1].append(line)
                block.is_code &= is_code
            else:
                block = _Block(cells=[[line]], is_code=is_code)
                blocks.append(block)
    return blocks


def _measure_line_spacing(lines: Sequence[Line]) -> dict[float, float]:
    """Return the usual distance between the baselines inside a paragraph, for each font size."""
    counts = Counter(
        (line.size, round((line.baseline - previous.baseline) / line.size, 1))
        for previous, line in pairwise(lines)
        if previous.size == line.size and previous.baseline < line.baseline and _is_wrapped(previous, line)
    )
    return {size: spacing for (size, spacing), _ in reversed(counts.most_common()) if 0.8 < spacing < 3}


def _is_next_cell(block: _Block, line: Line) -> bool:
    first_line = block.cells[-1][0]
    is_level = abs(line.baseline - first_line.baseline) < line.size / 2
    return is_level and line.left >= first_line.right and line.region_index == first_line.region_index


def _append_cell(block: _Block, line: Line) -> None:
    label = block.last_line
    if len(block.cells) == 1 and (_BULLET.fullmatch(label.text) or _ITEM_LABEL.fullmatch(f"{label.text.strip()} ")):
        line.text = f"{label.text.strip()} {line.text}"
        block.cells = []
    block.cells.append([line])
    block.is_code = False


def _find_open_block(blocks: list[_Block], line: Line) -> _Block | None:
    """Return the last block that is not in smaller print than `line`, which starts a column."""
    candidates = reversed(blocks[-_MAX_INTERRUPTING_BLOCKS:])
    return next((block for block in candidates if block.last_line.size > (1 - _MAX_SIZE_DIFFERENCE) * line.size), None)


def _continues_block(block: _Block, line: Line, is_code: bool, spacing: float | None) -> bool:
    """`spacing` is the usual distance between baselines, or None if `line` starts a column."""
    previous = block.last_line
    distance = (line.baseline - previous.baseline) / line.size
    if block.is_code:
        return is_code and (spacing is None or 0 < distance < 3 * spacing)
    if line.direction is not previous.direction or _BULLET.match(line.text) or _LEADER.search(previous.text):
        return False
    if spacing is not None and not 0 < distance <= spacing + _MIN_PARAGRAPH_SPACING:
        return False
    is_finished = bool(_SENTENCE_END.search(previous.text[-8:]))
    # A line with inline code or another script can have another size than its paragraph.
    if abs(line.size - previous.size) > _MAX_SIZE_DIFFERENCE * line.size and not (line.text[0].islower() and spacing):
        return False
    if not is_finished and line.text[0].islower() and not is_code and not _ITEM_LABEL.match(line.text):
        is_in_place = spacing is None or line.chunk_index == previous.chunk_index
        is_long = previous.right - previous.left > (previous.right_margin - previous.left) / 2
        if is_in_place and (is_long or len(block.cells) > 1 or previous.text.rstrip().endswith("-")):
            return True
    if not _is_wrapped(previous, line) or (previous.style.is_bold != line.style.is_bold and len(block.cells[-1]) == 1):
        return False
    if spacing is None:
        return not is_finished and not is_code and len(block.cells) == 1
    if line.chunk_index != previous.chunk_index or (is_finished and _ITEM_LABEL.match(line.text)):
        return False
    indent = (line.left - previous.left) / line.size
    # The second line of a paragraph may be indented either way. A later one is aligned with the line before it.
    return abs(indent) < _MIN_INDENT or not is_finished or (len(block.cells[-1]) == 1 and indent < 0)


def _is_wrapped(line: Line, next_line: Line) -> bool:
    """Whether the first word of `next_line` did not fit on `line`."""
    word_length = len(_FIRST_WORD.findall(next_line.text)[0])
    word_width = (next_line.right - next_line.left) * (word_length + 1) / len(next_line.text)
    if _UNSPACED_CHARACTER.search(next_line.text, 0, word_length):
        word_width = min(word_width, _UNSPACED_WORD_WIDTH * line.size)
    return line.right + word_width + _WRAP_TOLERANCE * line.size > line.right_margin


def _format_block(block: _Block, joiner: LineJoiner, body_size: float) -> TextBlock:
    first_line = block.cells[0][0]
    if block.is_code:
        listing = _normalise_text(_format_listing(block.cells[0])).rstrip()
        return TextBlock(text=listing, kind=BlockKind.CODE, font_size=first_line.size)
    cells = [joiner.join_lines([line.text for line in cell]).strip() for cell in block.cells]
    text = _CJK_GAP.sub("", _SPACES.sub(" ", _LEADER.sub("\t", "\t".join(cells)))).replace("\t\t", "\t")
    if RIGHT_TO_LEFT_LETTER.search(text):
        text = orient_brackets(text)
    is_prominent = first_line.size >= _MIN_HEADING_SIZE * body_size or (
        first_line.style.is_bold and block.last_line.style.is_bold and not _SENTENCE_END.search(text[-8:])
    )
    kind = BlockKind.PARAGRAPH
    if bullet := _BULLET.match(text):
        text = text[bullet.end() :]
        kind = BlockKind.ITEM
    elif "\t" in text:
        kind = BlockKind.ROW
    elif is_prominent and len(text) <= _MAX_HEADING_LENGTH:
        kind = BlockKind.HEADING
    return TextBlock(text=_normalise_text(text).strip(), kind=kind, font_size=first_line.size)


def _format_listing(lines: Sequence[Line]) -> str:
    margin = min(line.left for line in lines)
    indents = [round((line.left - margin) / (MONOSPACED_CHARACTER_WIDTH * line.size)) for line in lines]
    return "\n".join(
        " " * min(indent, _MAX_INDENT_SPACES) + line.text.rstrip() for indent, line in zip(indents, lines, strict=True)
    )


def _normalise_text(text: str) -> str:
    """Also replace ligatures, and the Kangxi radicals that fonts map to the same glyphs as ordinary characters."""
    # PDFium reports a character outside the basic plane as two surrogates.
    text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return clean_text(_LIGATURE.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text))
