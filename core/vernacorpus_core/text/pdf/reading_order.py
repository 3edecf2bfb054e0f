"""Sorts the lines of a page into reading order.

Columns of prose are found by their geometry, whatever the order in which the file draws them. Elsewhere the drawing
order is kept for text that stands side by side, because it is right for tables, which geometry alone cannot tell.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median

from vernacorpus_core.text.pdf.model import Line

# Distances are in multiples of the font size.
_MIN_COLUMN_WIDTH = 8.0
_MIN_GUTTER_WIDTH = 0.5
_MAX_LINE_DISTANCE = 3.0
_MIN_COLUMN_LINES = 3
# In a column of prose, at least half of the lines have this share of the width of the longest ones.
_MIN_FILL_RATIO = 0.75
_MAX_GUTTER_CANDIDATES = 6
_MAX_DEPTH = 6


def sort_lines(lines: list[Line]) -> list[Line]:
    """Return `lines` in reading order, with their `right_margin`, `chunk_index` and `region_index` set."""
    sorted_lines: list[Line] = []
    for region_index, region in enumerate(_split_into_regions(lines, depth=0)):
        for chunk in _sort_region(region):
            for line in chunk:
                line.region_index = region_index
                line.chunk_index = len(sorted_lines)
            sorted_lines += chunk
    return sorted_lines


def _split_into_regions(lines: list[Line], depth: int) -> Iterator[list[Line]]:
    """Yield each column, and each part of the page that spans columns. A region's lines remain in drawing order."""
    gutter = _find_gutter(lines) if depth < _MAX_DEPTH else None
    if gutter is None:
        yield lines
        return
    for band in _split_into_bands(lines, gutter):
        first_column = [line for line in band if line.right <= gutter]
        other_columns = [line for line in band if line.left >= gutter]
        if len(first_column) + len(other_columns) == len(band) and not _is_table(band, gutter):
            yield from _split_into_regions(first_column, depth + 1)
            yield from _split_into_regions(other_columns, depth + 1)
        else:
            yield band


def _split_into_bands(lines: list[Line], gutter: float) -> list[list[Line]]:
    """Cut the page horizontally wherever lines start or cease to cross `gutter`."""
    crossing_baselines = {round(line.baseline) for line in lines if line.left < gutter < line.right}
    indexes = sorted(range(len(lines)), key=lambda index: lines[index].baseline)
    bands = groupby(indexes, lambda index: round(lines[index].baseline) in crossing_baselines)
    return [[lines[index] for index in sorted(band)] for _, band in bands]


def _find_gutter(lines: Sequence[Line]) -> float | None:
    """Return the x coordinate just before the second of two columns of prose, if there are any."""
    wide_lines = [line for line in lines if line.right - line.left >= _MIN_COLUMN_WIDTH * line.size]
    if len(wide_lines) < 2 * _MIN_COLUMN_LINES:
        return None
    size = median(line.size for line in wide_lines)
    min_right = min(line.right for line in wide_lines)
    starts = sorted(line.left for line in wide_lines if line.left > min_right)
    start_groups = [list(group) for _, group in groupby(starts, lambda start: round(start / size))]
    for group in sorted(sorted(start_groups, key=len)[-_MAX_GUTTER_CANDIDATES:]):
        gutter = group[0] - _MIN_GUTTER_WIDTH * size
        for band in _split_into_bands(wide_lines, gutter):
            first_column = [line for line in band if line.right <= gutter]
            second_column = [line for line in band if line.left >= gutter]
            if _is_prose(first_column) and _is_prose(second_column) and _are_side_by_side(first_column, second_column):
                return gutter
    return None


def _is_prose(lines: Sequence[Line]) -> bool:
    if len(lines) < _MIN_COLUMN_LINES:
        return False
    widths = sorted(line.right - line.left for line in lines)
    return median(widths) >= _MIN_FILL_RATIO * widths[len(widths) * 4 // 5]


def _are_side_by_side(first_column: Sequence[Line], second_column: Sequence[Line]) -> bool:
    top = max(min(line.baseline for line in column) for column in (first_column, second_column))
    bottom = min(max(line.baseline for line in column) for column in (first_column, second_column))
    return bottom > top


def _is_table(band: Sequence[Line], gutter: float) -> bool:
    """Whether the file draws `band` cell by cell. Some programs also draw columns of prose one row at a time."""
    sides = [list(group) for _, group in groupby(band, lambda line: line.left >= gutter)]
    row_count = sum(
        first[0].left < gutter and abs(first[0].baseline - second[0].baseline) < first[0].size / 2
        for first, second in pairwise(sides)
    )
    if row_count < 2:
        return False
    single_row_count = sum(len({round(line.baseline) for line in side}) == 1 for side in sides)
    is_drawn_by_line = 2 * single_row_count > len(sides)
    # Most lines of prose are wide and start in the middle of a sentence, unlike cells that have one line.
    narrow_count = sum(line.right - line.left < _MIN_COLUMN_WIDTH * line.size for line in band)
    capitalised_count = sum(line.text[0].isupper() or line.text[0].isdigit() for line in band)
    return not is_drawn_by_line or 3 * narrow_count > len(band) or 3 * capitalised_count > 2 * len(band)


def _sort_region(lines: list[Line]) -> list[list[Line]]:
    """Return the chunks of a region from top to bottom. Those that stand side by side remain in drawing order."""
    chunks: list[list[Line]] = []
    for line in lines:
        if chunks and _continues_chunk(chunks[-1][-1], line):
            chunks[-1].append(line)
        else:
            chunks.append([line])
    region_margin = _estimate_margin(lines) if lines else 0.0
    for chunk in chunks:
        margin = _estimate_margin(chunk)
        is_wrapped = len(chunk) > 1 and margin - chunk[0].left >= _MIN_COLUMN_WIDTH * chunk[0].size
        for line in chunk:
            line.right_margin = margin if is_wrapped else region_margin
    bands: list[list[int]] = []
    bottom = 0.0
    for index in sorted(range(len(chunks)), key=lambda index: chunks[index][0].baseline):
        first_line = chunks[index][0]
        if not bands or first_line.baseline - first_line.size > bottom:
            bands.append([])
            bottom = first_line.baseline
        bands[-1].append(index)
        bottom = max(bottom, chunks[index][-1].baseline)
    return [chunks[index] for band in bands for index in sorted(band)]


def _continues_chunk(previous: Line, line: Line) -> bool:
    distance = (line.baseline - previous.baseline) / max(line.size, previous.size)
    return 0.5 < distance < _MAX_LINE_DISTANCE and line.left < previous.right and previous.left < line.right


def _estimate_margin(lines: Sequence[Line]) -> float:
    """A few lines may overflow the margin, as long URLs do."""
    return sorted(line.right for line in lines)[len(lines) * 9 // 10]
