"""Removes running headers, running footers and page numbers."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from operator import attrgetter
from typing import NamedTuple

from vernacorpus_core.text.pdf.model import Line, PageLayout

# Running text is in this share of the page's height, at the top or the bottom, and has at most this many rows.
_MARGIN_RATIO = 0.17
_MAX_MARGIN_ROWS = 3
# In multiples of the font size: the distance between baselines that separates a margin from the body.
_MIN_SEPARATION = 1.7
_MAX_SIZE_RATIO = 1.3
_POSITION_STEP_POINTS = 3
# If this share of the separated rows at one height are running text, the others there are too. They name a section.
_MIN_RUNNING_RATIO = 0.5
_MIN_POSITION_ROWS = 4
_NUMBER = re.compile(r"\d+|\b(?=[ivx])x{0,3}(?:ix|iv|v?i{0,3})\b", re.IGNORECASE)
# 7, - 7 -, 7/12, Page 7 or Seite 7 von 12, after each number has become 0.
_PAGE_NUMBER = re.compile(r"\W*0(?:\W+0)?\W*|[^\W\d]{1,8}\W+0\W+(?:[^\W\d]{1,4}\W+)?0\W*")
_EDGE_NUMBER = re.compile(r"^\d{1,4}\b|\b\d{1,4}$")


class _MarginRow(NamedTuple):
    page_index: int
    lines: list[Line]
    # The distance from the top of the page, or the negative distance from its bottom, rounded.
    position: int
    text: str
    # The text with each number replaced by 0.
    pattern: str
    is_separated: bool
    is_outermost: bool


def remove_running_text(pages: list[PageLayout], body_size: float) -> None:
    rows = [row for index, page in enumerate(pages) for row in _iter_margin_rows(page, index, body_size)]
    pattern_counts = Counter((row.position + shift, row.pattern) for row in rows for shift in (-1, 0, 1))
    offset_counts = Counter(key for row in rows for key in _list_number_offsets(row))

    def is_running(row: _MarginRow) -> bool:
        repeat_count = pattern_counts[row.position, row.pattern]
        if row.is_outermost and row.is_separated and _PAGE_NUMBER.fullmatch(row.pattern):
            return True
        if not row.is_separated:
            return repeat_count >= max(2, _MIN_RUNNING_RATIO * len(pages))
        has_page_number = any(offset_counts[key] >= _MIN_POSITION_ROWS for key in _list_number_offsets(row))
        return repeat_count >= 2 or (row.is_outermost and has_page_number)

    verdicts = list(map(is_running, rows))
    row_counts = Counter(row.position for row in rows)
    running_counts = Counter(row.position for row, verdict in zip(rows, verdicts, strict=True) if verdict)
    for row, verdict in zip(rows, verdicts, strict=True):
        min_count = max(_MIN_POSITION_ROWS, _MIN_RUNNING_RATIO * row_counts[row.position])
        if verdict or (row.is_separated and running_counts[row.position] >= min_count):
            removed_ids = set(map(id, row.lines))
            page = pages[row.page_index]
            page.lines = [line for line in page.lines if id(line) not in removed_ids]


def _list_number_offsets(row: _MarginRow) -> set[tuple[int, int]]:
    """A page number at either end of a row differs from the page's index by the same offset on every page."""
    return {(row.position, int(number) - row.page_index) for number in _EDGE_NUMBER.findall(row.text)}


def _iter_margin_rows(page: PageLayout, page_index: int, body_size: float) -> Iterator[_MarginRow]:
    lines = sorted((line for line in page.lines if line.direction is page.direction), key=attrgetter("baseline"))
    rows = [list(row) for _, row in groupby(lines, lambda line: round(line.baseline))]
    for edge, inward_rows in ((page.top, rows), (page.bottom, rows[::-1])):
        outer_rows = inward_rows[: _MAX_MARGIN_ROWS + 1]
        # The distance from each row to the next one. The last row of a page is separated from everything.
        distances = [abs(row[0].baseline - next_row[0].baseline) for row, next_row in pairwise(outer_rows)]
        distances += [page.bottom - page.top] * (len(outer_rows) <= _MAX_MARGIN_ROWS)
        for index, row in enumerate(outer_rows[:_MAX_MARGIN_ROWS]):
            offset = row[0].baseline - edge
            if abs(offset) > _MARGIN_RATIO * (page.bottom - page.top):
                break
            text = " ".join(line.text.strip() for line in sorted(row, key=attrgetter("left")))
            is_heading = max(line.size for line in row) > _MAX_SIZE_RATIO * body_size
            yield _MarginRow(
                page_index=page_index,
                lines=row,
                position=round(offset / _POSITION_STEP_POINTS),
                text=text,
                # "Chapter 2" is not a repetition of "Chapter 1".
                pattern=text if is_heading else _NUMBER.sub("0", text),
                is_separated=not is_heading and max(distances[index : index + 2]) >= _MIN_SEPARATION * body_size,
                is_outermost=index == 0,
            )
