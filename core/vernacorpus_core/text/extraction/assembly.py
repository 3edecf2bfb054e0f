"""Builds a `Content` from the kept blocks: assigns their kinds, joins table cells and positions the images."""

import re
from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple
from unicodedata import is_normalized

from vernacorpus_core.text.block_structure import BlockStructure
from vernacorpus_core.text.content import BlockKind, Content
from vernacorpus_core.text.extraction.figures import select_images
from vernacorpus_core.text.extraction.formulas import FORMULA_MARKER, mark_evident_formulas
from vernacorpus_core.text.extraction.image_placement import add_image_sample, add_images
from vernacorpus_core.text.extraction.outline import Outline, build_outline
from vernacorpus_core.text.extraction.preformatted import find_preformatted_prose
from vernacorpus_core.text.extraction.structure import read_structures
from vernacorpus_core.text.extraction.table_rows import TableRow, mark_table_rows
from vernacorpus_core.text.mojibake import MOJIBAKE
from vernacorpus_core.text.parsing import MAX_PAGE_ELEMENTS
from vernacorpus_core.text.unicode import clean_text
from vernacorpus_core.text.zawgyi import count_zawgyi_evidence, has_myanmar_marks

# A longer item, heading or caption indicates a layout list or an unclosed tag.
_MAX_BLOCKS_BY_KIND = {BlockKind.ITEM: 4, BlockKind.HEADING: 3, BlockKind.CAPTION: 4}
_INVISIBLE_CHARACTERS = "\u200b\u200c\u200d\u200e\u200f\u2060 \t"
# Chinese and Japanese characters and their punctuation. Korean separates words with spaces.
_WIDE = "\u2e80-\u2fdf\u3001-\u312f\u31f0-\u9fff\uf900-\ufaff\uff01-\uff9f\U00020000-\U0003ffff"
# CSS removes a line break of the source between two such characters, where it otherwise shows a space.
_WIDE_LINE_BREAK = re.compile(f"(?<=[{_WIDE}])[ \t]*+\n[ \t\n]*+(?=[{_WIDE}])")
_WIDE_LINE_START = re.compile(f"\n[ \t]*+[{_WIDE}]")


class _Block(NamedTuple):
    # The index of its first block in the outline.
    source_index: int
    text: str
    kind: BlockKind
    structure: BlockStructure | None


def assemble_content(outline: Outline, keep_mask: list[bool], base_url: str, *, all_images: bool = True) -> Content:
    kinds = _assign_kinds(outline)
    rows = mark_table_rows(outline, kinds, keep_mask)
    selection = select_images(outline, kinds, keep_mask, base_url, all_images=all_images)
    blocks = list(_BlockReader(outline, kinds, keep_mask, rows).iter_blocks())
    content = Content(
        blocks=[block.text for block in blocks],
        kinds=[block.kind for block in blocks],
        structures=[block.structure for block in blocks],
    )
    if selection.images or selection.caption_blocks:
        source_indexes = [block.source_index for block in blocks]
        if all_images:
            add_images(content, selection, outline, source_indexes, rows)
        else:
            add_image_sample(content, selection, source_indexes)
    return content


class _BlockReader:
    """Reads the final text and the structure of the kept blocks of one outline."""

    def __init__(
        self,
        outline: Outline,
        kinds: list[BlockKind],
        keep_mask: list[bool],
        rows: dict[int, TableRow],
        first_id: int = 0,
    ) -> None:
        """The ids of containers and tables start at `first_id`."""
        self._first_id = first_id
        self._outline = outline
        self._kinds = kinds
        self._rows = rows
        self._kept_indexes = list(compress(range(len(keep_mask)), keep_mask))
        self._structures = read_structures(outline, self._kept_indexes, rows, first_id)
        self._prose_listings = find_preformatted_prose(outline, keep_mask)
        kept_text = "\n".join(compress(outline.texts, keep_mask))
        self._may_have_zawgyi = has_myanmar_marks(kept_text)
        self._is_zawgyi_page = self._may_have_zawgyi and count_zawgyi_evidence(kept_text) > 0

    def iter_blocks(self) -> Iterator[_Block]:
        row_end = 0
        for index in self._kept_indexes:
            if row := self._rows.get(index):
                row_end = row.blocks.stop
                yield from self._read_row(row)
            elif index >= row_end:
                yield from self._read_block(index)

    def _read_row(self, row: TableRow) -> Iterator[_Block]:
        """Yield the row with tabs between its cells, unless it is invisible."""
        element = self._outline.collapsed_elements.get(row.blocks.start)
        reader = self._create_inner_reader(row.blocks.start) if element and element.tag == "tr" else self
        cell_ranges = row.get_cell_ranges(reader._outline)
        cells = [[block for index in cell for block in reader._read_block(index)] for cell in cell_ranges]
        text = "\t".join(" ".join(block.text for block in cell) for cell in cells)
        structures = [block.structure for cell in cells for block in cell if block.structure]
        structure = BlockStructure(
            containers=self._structures.get(row.blocks.start, BlockStructure()).containers,
            table_id=self._first_id + row.table_id,
            is_header_row=row.is_header,
            formulas=tuple(formula for structure in structures for formula in structure.formulas),
        )
        if any(cells):
            yield _Block(source_index=row.blocks.start, text=text, kind=BlockKind.ROW, structure=structure)

    def _read_block(self, index: int) -> Iterator[_Block]:
        """Yield the block at `index`. A collapsed block can yield several, and an invisible one none."""
        if index in self._outline.collapsed_elements:
            yield from self._read_collapsed_block(index)
            return
        if index in self._prose_listings:
            yield from self._read_prose_lines(index)
            return
        kind = self._kinds[index]
        structure = self._structures.get(index)
        raw_text = self._outline.raw_texts[index]
        text = self._outline.texts[index]
        if kind is BlockKind.CODE:
            text = clean_text(raw_text).rstrip().lstrip("\r\n")
        elif "\\" in text and FORMULA_MARKER not in text:
            raw_text = mark_evident_formulas(raw_text)
            text = self._clean_prose(raw_text)
        elif not self._is_clean(text, raw_text):
            text = self._clean_prose(raw_text)
        if kind is BlockKind.HEADING:
            text = text.removesuffix("¶").rstrip()
        if FORMULA_MARKER in raw_text:
            formulas = tuple(filter(_is_formula, map(self._clean_prose, raw_text.split(FORMULA_MARKER)[1::2])))
            structure = (structure or BlockStructure())._replace(formulas=formulas)
            # A formula is in no natural language, so later stages must treat it as they treat code.
            if formulas == (text,) and kind is not BlockKind.HEADING:
                kind = BlockKind.CODE
        if text.strip(_INVISIBLE_CHARACTERS):
            yield _Block(source_index=index, text=text, kind=kind, structure=structure)

    def _read_prose_lines(self, index: int) -> Iterator[_Block]:
        """Each line becomes a paragraph, as in a plain text file."""
        structure = BlockStructure(containers=self._structures.get(index, BlockStructure()).containers)
        for line in map(self._clean_prose, self._outline.raw_texts[index].splitlines()):
            if line.strip(_INVISIBLE_CHARACTERS):
                yield _Block(source_index=index, text=line, kind=BlockKind.PARAGRAPH, structure=structure)

    def _read_collapsed_block(self, index: int) -> Iterator[_Block]:
        outer = self._structures.get(index)
        for block in self._create_inner_reader(index).iter_blocks():
            structure = block.structure or outer
            if block.structure and outer:
                structure = block.structure._replace(containers=outer.containers + block.structure.containers)
            yield block._replace(source_index=index, structure=structure)

    def _create_inner_reader(self, index: int) -> _BlockReader:
        """Return a reader of all blocks inside the collapsed block at `index`, which contains only links."""
        element = self._outline.collapsed_elements[index]
        outline = build_outline(element, collapse_links=False)
        outline.block_ranges.pop(element, None)
        kinds = [self._kinds[index] or kind for kind in _assign_kinds(outline)]
        keep_mask = [True] * len(kinds)
        rows = mark_table_rows(outline, kinds, keep_mask)
        return _BlockReader(outline, kinds, keep_mask, rows, first_id=(index + 1) * MAX_PAGE_ELEMENTS)

    def _is_clean(self, text: str, raw_text: str) -> bool:
        """Return whether `text`, which is `raw_text` with white space collapsed, needs no cleaning, as is usual."""
        if text.isascii():
            return text.isprintable()
        if self._may_have_zawgyi or ("\n" in raw_text and _WIDE_LINE_START.search(raw_text)):
            return False
        # Collapsing turns U+00A0 and U+0085 into spaces, and mojibake can contain both.
        return text.isprintable() and not MOJIBAKE.search(raw_text) and is_normalized("NFKC", text)

    def _clean_prose(self, raw_text: str) -> str:
        text = clean_text(raw_text.strip(" \t\n"), is_zawgyi_page=self._is_zawgyi_page)
        if _WIDE_LINE_START.search(text):
            text = _WIDE_LINE_BREAK.sub("", text)
        return " ".join(text.split())


def _is_formula(text: str) -> bool:
    """A page can contain FORMULA_MARKER itself."""
    return len(text) > 2 and text[0] == text[-1] == "$"


def _assign_kinds(outline: Outline) -> list[BlockKind]:
    kinds = [BlockKind.PARAGRAPH] * len(outline.texts)
    # Outer elements are applied first, so that inner elements override them.
    for kind, start, end in reversed(outline.kind_spans):
        if kind is not BlockKind.ROW and end - start <= _MAX_BLOCKS_BY_KIND.get(kind, end):
            kinds[start:end] = [kind] * (end - start)
    return kinds
