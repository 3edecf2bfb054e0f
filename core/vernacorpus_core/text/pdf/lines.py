"""Joins the spans of a page into lines. A wide gap, as between columns or table cells, ends a line."""

import math
import re
import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter

from vernacorpus_core.text.pdf.bidi import RIGHT_TO_LEFT_LETTER, sort_logically
from vernacorpus_core.text.pdf.model import FontStyle, Line, Span

# Distances are in multiples of the font size.
_MAX_BASELINE_SHIFT = 0.62
_MIN_SPACE_WIDTH = 0.15
_MAX_SPACE_WIDTH = 1.6
# Listings align their columns with spaces.
_MAX_MONOSPACED_GAP = 25.0
_MIN_SUPERSCRIPT_SHIFT = 0.2
_MIN_SUBSCRIPT_SHIFT = 0.08
_MAX_SCRIPT_SIZE = 0.85
MONOSPACED_CHARACTER_WIDTH = 0.6
# Exponents and indexes. Ordinal suffixes and signs such as ® need no marker.
_SCRIPT_TEXT = re.compile(r"[-−–+]?\d+(?:[.,]\d+)?|\d*[-−+]|[a-df-np-zα-ω]|\w{0,3}[-−+=/]\w{1,3}")
_RIGHT_TO_LEFT_MARK = re.compile("[\u0590-\u08ff]")
_LETTER = re.compile(r"[^\W\d_]")


def build_lines(spans: list[Span]) -> list[Line]:
    """`spans` have one direction. The lines are in the order in which they are drawn."""
    page_text = "".join(span.text for span in spans)
    right_to_left_count = len(RIGHT_TO_LEFT_LETTER.findall(page_text))
    is_right_to_left = bool(right_to_left_count) and 3 * right_to_left_count > len(_LETTER.findall(page_text))
    lines = []
    for row in _iter_rows(spans):
        groups = list(_split_at_gaps(_sort_visually(row)))
        for group in reversed(groups) if is_right_to_left else groups:
            texts = _list_texts(group)
            text = sort_logically(texts, is_right_to_left=is_right_to_left) if right_to_left_count else "".join(texts)
            lines.append(_make_line(group, text, is_mirrored=is_right_to_left))
    return [line for line in lines if line]


def _iter_rows(spans: list[Span]) -> Iterator[list[Span]]:
    """Yield each run of consecutive spans that are on one baseline, with their superscripts, subscripts and marks."""
    row: list[Span] = []
    anchor = None
    for span in spans:
        if anchor and abs(span.baseline - anchor.baseline) > _MAX_BASELINE_SHIFT * max(span.size, anchor.size):
            is_stacked_mark = _is_mark(span) and abs(span.baseline - anchor.baseline) < anchor.size
            if not is_stacked_mark:
                yield row
                row = []
                anchor = None
        row.append(span)
        if not _is_mark(span) and (not anchor or span.size > _MAX_SCRIPT_SIZE * anchor.size):
            anchor = span
    if row:
        yield row


def _is_mark(span: Span) -> bool:
    return unicodedata.category(span.text[0]) == "Mn"


def _sort_visually(row: list[Span]) -> list[Span]:
    """Sort `row` from left to right, and append each combining mark to the text of the letter that carries it.

    Programs draw the glyphs of a fallback font, and right-to-left runs, out of order.
    """
    bases: list[Span] = []
    loose_marks = []
    for span in row:
        if not _is_mark(span):
            bases.append(span)
        elif bases and not _RIGHT_TO_LEFT_MARK.match(span.text) and abs(span.left - bases[-1].right) < span.size:
            bases[-1].text += span.text
            bases[-1].right = max(bases[-1].right, span.right)
        else:
            loose_marks.append(span)
    letters = sorted((span for span in bases if not span.text.isspace()), key=attrgetter("left"))
    bases = [span for span in bases if not _is_placeholder(span, letters)]
    for mark in loose_marks if letters else ():
        index = bisect_right(letters, (mark.left + mark.right) / 2, key=attrgetter("left"))
        letters[max(0, index - 1)].text += mark.text
    # Within a word, the drawing order is the better guide: a subscript consonant can start left of its base.
    if all(span.left > previous.left - span.size for previous, span in pairwise(bases)) and not any(
        RIGHT_TO_LEFT_LETTER.match(span.text) for span in bases
    ):
        return bases
    bases.sort(key=lambda span: span.left + span.right)
    for span, next_span in pairwise(bases):
        # This space stood for the jump to the next span in drawing order.
        if next_span.left - span.right < _MIN_SPACE_WIDTH * span.size / 2:
            span.text = span.text.rstrip(" ") or span.text
    return bases


def _is_placeholder(span: Span, letters: list[Span]) -> bool:
    """LibreOffice draws a space wherever it then draws a glyph of a fallback font. `letters` are sorted by `left`."""
    if not span.text.isspace():
        return False
    tolerance = _MIN_SPACE_WIDTH * span.size / 4
    index = bisect_right(letters, span.left - tolerance, key=attrgetter("left"))
    return index < len(letters) and letters[index].left < span.left + tolerance


def _split_at_gaps(row: list[Span]) -> Iterator[list[Span]]:
    group: list[Span] = []
    right = -math.inf
    for span in row:
        if span.text.isspace():
            group += [span] if group else []
            continue
        is_listing = span.style.is_monospaced and bool(group) and group[0].style.is_monospaced
        if group and span.left - right > (_MAX_MONOSPACED_GAP if is_listing else _MAX_SPACE_WIDTH) * span.size:
            yield group
            group = []
        group.append(span)
        right = max(right, span.right)
    if group:
        yield group


def _list_texts(spans: list[Span]) -> list[str]:
    """Return the texts of `spans`, with the spaces that their gaps stand for, and ^ or _ before a script."""
    texts = [spans[0].text]
    base = spans[0]
    right = base.right
    script_marker = ""
    for previous, span in pairwise(spans):
        gap = (span.left - right) / max(span.size, previous.size)
        marker = _get_script_marker(base, span)
        has_space = previous.text[-1].isspace() or span.text[0].isspace()
        if gap > 1 and span.style.is_monospaced and previous.style.is_monospaced:
            texts.append(" " * (round(gap / MONOSPACED_CHARACTER_WIDTH) - has_space))
        elif gap > _MIN_SPACE_WIDTH and not has_space and not _is_mark(span):
            texts.append(" ")
        elif (
            marker and marker != script_marker and gap <= _MIN_SPACE_WIDTH and _SCRIPT_TEXT.fullmatch(span.text.strip())
        ):
            texts[-1] = texts[-1].rstrip()
            texts.append(marker)
        texts.append(span.text)
        script_marker = marker
        right = max(right, span.right)
        if not marker and not span.text.isspace():
            base = span
    return texts


def _get_script_marker(base: Span, span: Span) -> str:
    if span.size > _MAX_SCRIPT_SIZE * base.size:
        return ""
    rise = (base.baseline - span.baseline) / base.size
    return "^" if rise > _MIN_SUPERSCRIPT_SHIFT else "_" if rise < -_MIN_SUBSCRIPT_SHIFT else ""


def _make_line(spans: list[Span], text: str, *, is_mirrored: bool) -> Line | None:
    if not (spans := [span for span in spans if not span.text.isspace()]):
        return None
    lengths_by_size: Counter[float] = Counter()
    for span in spans:
        lengths_by_size[round(span.size, 1)] += len(span.text)
    size = max(lengths_by_size, key=lengths_by_size.__getitem__)
    left = min(span.left for span in spans)
    right = max(span.right for span in spans)
    return Line(
        text=text.lstrip(),
        left=-right if is_mirrored else left,
        right=-left if is_mirrored else right,
        baseline=next(span.baseline for span in spans if round(span.size, 1) == size),
        size=size or 1.0,
        style=FontStyle(
            is_bold=all(span.style.is_bold for span in spans),
            is_monospaced=all(span.style.is_monospaced for span in spans),
        ),
        direction=spans[0].direction,
    )
