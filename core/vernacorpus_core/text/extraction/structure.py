"""Reads the heading level, the enclosing lists and quotations, and the programming language of each kept block."""

import re
from bisect import bisect_left
from itertools import islice

from turbohtml import Element

from vernacorpus_core.text.block_structure import BlockStructure, Container
from vernacorpus_core.text.extraction.outline import Outline
from vernacorpus_core.text.extraction.table_rows import TableRow

_HEADING_STRUCTURES = {f"h{level}": BlockStructure(heading_level=level) for level in range(1, 7)}
_DEFAULT_STRUCTURE = BlockStructure()
# Deeper containers are ignored, which bounds the indentation.
_MAX_CONTAINER_DEPTH = 8
# A longer item that has an id is a post or a comment in a layout list.
_MAX_IDENTIFIED_ITEM_BLOCKS = 4
_CODE_LANGUAGE = re.compile(r"(?:\b(?:language|lang|highlight(?:-source)?)-|\bbrush: ?)(?!default|none)([\w+#]{1,20})")
_ITEM_NUMBER = re.compile(r"\d{1,8}")


def read_structures(
    outline: Outline, kept_indexes: list[int], rows: dict[int, TableRow], first_id: int
) -> dict[int, BlockStructure]:
    """Return the structure of each block in the sorted `kept_indexes` that has any, by block index."""
    structures: dict[int, BlockStructure] = {}
    item_numbers: dict[Element, int] = {}
    # Outer elements come first.
    for container_id, (element, (start, end)) in enumerate(reversed(outline.block_ranges.items()), first_id):
        first = bisect_left(kept_indexes, start)
        if first == len(kept_indexes) or kept_indexes[first] >= end:
            continue
        tag = element.tag
        # A Markdown table cannot show a list inside a cell.
        if tag in ("tr", "td", "th") or (start in rows and end < rows[start].blocks.stop):
            continue
        indexes = kept_indexes[first : bisect_left(kept_indexes, end)]
        if heading := _HEADING_STRUCTURES.get(tag):
            for index in indexes:
                outer = structures.get(index)
                structures[index] = outer._replace(heading_level=heading.heading_level) if outer else heading
        elif tag == "pre":
            outer = structures.get(start, _DEFAULT_STRUCTURE)
            structures[start] = outer._replace(code_language=_find_code_language(element))
        elif tag == "blockquote" or (tag == "li" and not _is_layout_item(element, end - start)):
            number = _get_item_number(element, item_numbers) if tag == "li" else None
            container = Container(id=container_id, is_quote=tag != "li", number=number)
            for index in indexes:
                outer = structures.get(index, _DEFAULT_STRUCTURE)
                if len(outer.containers) < _MAX_CONTAINER_DEPTH:
                    containers = (*outer.containers, container)
                    structures[index] = BlockStructure(heading_level=outer.heading_level, containers=containers)
    return structures


def _is_layout_item(item: Element, block_count: int) -> bool:
    return block_count > _MAX_IDENTIFIED_ITEM_BLOCKS and item.attr("id") is not None


def _get_item_number(item: Element, item_numbers: dict[Element, int]) -> int | None:
    """Return None in an unordered list. `item_numbers` caches the numbers of all items of each list."""
    parent = item.parent
    if not isinstance(parent, Element) or parent.tag != "ol":
        return None
    if item not in item_numbers:
        items = [child for child in parent if isinstance(child, Element) and child.tag == "li"]
        step = 1 if parent.attr("reversed") is None else -1
        number = _parse_number(parent.attr("start"), default=1 if step > 0 else len(items))
        for sibling in items:
            item_numbers[sibling] = _parse_number(sibling.attr("value"), default=max(number, 0))
            number = item_numbers[sibling] + step
    return item_numbers[item]


def _parse_number(value: str | None, default: int) -> int:
    return int(value) if value and _ITEM_NUMBER.fullmatch(value) else default


def _find_code_language(listing: Element) -> str | None:
    """Highlighters name the language in a class of the listing, of its <code> or of its two nearest ancestors."""
    elements = [element for element in (listing, *islice(listing.ancestors, 2)) if isinstance(element, Element)]
    class_lists = [listing.attr("data-class"), *(element.attr("class") for element in elements)]
    match = _CODE_LANGUAGE.search(" ".join(class_list[:200] for class_list in class_lists if class_list))
    return match[1].lower() if match else None
