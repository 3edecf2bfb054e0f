"""Finds the rows of data tables, and the column of each cell."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

from turbohtml import Element

from vernacorpus_core.text.content import BlockKind
from vernacorpus_core.text.extraction.outline import Outline
from vernacorpus_core.text.extraction.selection import POST_BODY_LABEL, get_kept_range

# A larger cell indicates a layout table. A table with header cells is rarely one, so its limits are multiplied.
_MAX_CELL_LENGTH = 400
_MAX_CELL_BLOCKS = 2
_HEADED_TABLE_FACTOR = 5
# Spans apply only to this many columns, which bounds the number of empty cells that one attribute can add.
_MAX_SPANNED_COLUMNS = 64


class TableRow(NamedTuple):
    table_id: int
    is_header: bool
    blocks: range
    # One entry per column. A cell that spans several rows or columns is in the first, and None is in the others.
    cells: list[Element | None]

    def get_cell_ranges(self, outline: Outline) -> list[range]:
        """Return the blocks of each cell. If the row is collapsed in `outline`, all ranges are empty."""
        return [range(*outline.block_ranges.get(cell, (0, 0))) if cell else range(0) for cell in self.cells]


def mark_table_rows(outline: Outline, kinds: list[BlockKind], keep_mask: list[bool]) -> dict[int, TableRow]:
    """Return the kept rows of data tables by their first block, and update `kinds` and `keep_mask` for their cells.

    A row is kept or dropped as a whole. So is a table with header cells, if it starts between kept blocks
    or if most of its text was kept.

    """
    row_elements_by_table: defaultdict[Element | None, list[Element]] = defaultdict(list)
    if not any(kind is BlockKind.ROW for kind, _, _ in outline.kind_spans):
        return {}
    for element in outline.block_ranges:
        if element.tag == "tr":
            row_elements_by_table[element.closest("table")].append(element)
    rows_by_start = {}
    kept_range = get_kept_range(keep_mask)
    # An inner table comes first, so that its rows disqualify the layout cell around it.
    tables = sorted(row_elements_by_table.items(), key=lambda item: _count_blocks(outline, item[1]))
    for table, row_elements in tables:
        start = outline.block_ranges[row_elements[0]][0]
        end = outline.block_ranges[row_elements[-1]][1]
        if table is None or end <= kept_range.start or start >= kept_range.stop:
            continue
        all_rows = list(_read_rows(outline, table, table_id=start))
        has_header = any(row.is_header for row in all_rows)
        size_factor = _HEADED_TABLE_FACTOR if has_header else 1
        rows = [row for row in all_rows if _has_data_cells(outline, kinds, row, size_factor)]
        if not has_header:
            rows = _drop_layout_rows(outline, rows, len(all_rows))
        # The classifier takes a table of links for a menu, but a menu has no row of column headers.
        is_inside_text = kept_range.start < start < kept_range.stop
        is_table_kept = has_header and (
            is_inside_text or _get_kept_ratio(outline, keep_mask, range(start, end)) > 1 / 2
        )
        for row in rows:
            is_kept = is_table_kept or _get_kept_ratio(outline, keep_mask, row.blocks) > 1 / 3
            kinds[row.blocks.start : row.blocks.stop] = [BlockKind.ROW] * len(row.blocks)
            keep_mask[row.blocks.start : row.blocks.stop] = [is_kept] * len(row.blocks)
            if is_kept:
                rows_by_start[row.blocks.start] = row
    return rows_by_start


def _drop_layout_rows(outline: Outline, rows: list[TableRow], row_count: int) -> list[TableRow]:
    """A regular row has several cells of one block each. The other `rows` are data only if most rows are regular."""
    regular_rows = [row for row in rows if sum(map(bool, row.get_cell_ranges(outline))) == len(row.blocks) > 1]
    return rows if 2 * len(regular_rows) >= row_count else regular_rows


def _has_data_cells(outline: Outline, kinds: list[BlockKind], row: TableRow, size_factor: int) -> bool:
    cells = list(filter(None, row.get_cell_ranges(outline))) or [row.blocks]
    return all(_is_data_cell(outline, kinds, cell, size_factor) for cell in cells)


def _count_blocks(outline: Outline, row_elements: list[Element]) -> int:
    return outline.block_ranges[row_elements[-1]][1] - outline.block_ranges[row_elements[0]][0]


def _read_rows(outline: Outline, table: Element, table_id: int) -> Iterator[TableRow]:
    """Yield each row of `table` that has text, with its cells in the columns in which a browser shows them."""
    # By column: the index of the first row that no earlier cell's rowspan covers.
    free_row_indexes: dict[int, int] = {}
    for row_index, row_element in enumerate(_iter_children(table, ("tr",))):
        cells: list[Element | None] = []
        cell_elements = list(_iter_children(row_element, ("td", "th")))
        column = 0
        for cell_element in cell_elements:
            while free_row_indexes.get(column, 0) > row_index:
                column += 1
            cells += [None] * (column - len(cells))
            cells.append(cell_element)
            end_column = max(column + 1, min(column + _get_span(cell_element, "colspan"), _MAX_SPANNED_COLUMNS))
            if (row_span := _get_span(cell_element, "rowspan")) > 1 and column < _MAX_SPANNED_COLUMNS:
                free_row_indexes.update(dict.fromkeys(range(column, end_column), row_index + row_span))
            column = end_column
        if cells and (block_range := outline.block_ranges.get(row_element)):
            is_header = len(cells) > 1 and all(cell.tag == "th" for cell in cell_elements[1:] or cell_elements)
            yield TableRow(table_id=table_id, is_header=is_header, blocks=range(*block_range), cells=cells)


def _iter_children(parent: Element, tags: tuple[str, ...]) -> Iterator[Element]:
    """Pruning has unwrapped <thead> and <tbody>, but not <tfoot>."""
    for child in parent:
        if type(child) is Element:
            if child.tag in tags:
                yield child
            elif child.tag == "tfoot":
                yield from _iter_children(child, tags)


def _get_span(cell: Element, attribute: str) -> int:
    value = cell.attr(attribute)
    return int(value[:6]) if value and value.isdecimal() else 1


def _is_data_cell(outline: Outline, kinds: list[BlockKind], cell: range, size_factor: int) -> bool:
    return (
        len(cell) <= size_factor * _MAX_CELL_BLOCKS
        and sum(len(outline.texts[index]) for index in cell) <= size_factor * _MAX_CELL_LENGTH
        and not any(_needs_own_block(outline, kinds[index], index) for index in cell)
        and (len(cell) < 2 or BlockKind.HEADING not in kinds[cell.start : cell.stop])
    )


def _needs_own_block(outline: Outline, kind: BlockKind, index: int) -> bool:
    """A listing of several lines, a row of an inner table and a forum post would be damaged by a join into a row."""
    if kind is BlockKind.CODE:
        return "\n" in outline.raw_texts[index].strip()
    return kind is BlockKind.ROW or POST_BODY_LABEL.search(outline.labels[index]) is not None


def _get_kept_ratio(outline: Outline, keep_mask: list[bool], blocks: range) -> float:
    lengths = list(map(len, outline.texts[blocks.start : blocks.stop]))
    return sum(compress(lengths, keep_mask[blocks.start : blocks.stop])) / sum(lengths)
