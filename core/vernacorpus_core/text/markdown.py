"""Renders blocks as GitHub Flavored Markdown, with LaTeX between dollar signs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from vernacorpus_core.text.block_structure import BlockStructure, Container
from vernacorpus_core.text.content import BlockKind

_DEFAULT_STRUCTURE = BlockStructure()
_DEFAULT_HEADING_LEVEL = 2
# A character is escaped only where a parser could read it as markup, so snake_case and 3 * 4 stay as they are.
_INLINE_MARKUP = re.compile(
    r"[`$~]|\\(?![^\W_]| )|(?<! )\*|\*(?! )|(?<![^\W_])_|_(?![^\W_])|<(?=[A-Za-z/!?])|&(?=#?\w{1,32};)|\](?=[(:])"
)
_BLOCK_MARKUP = re.compile(r"^(?:\d{1,9}(?=[.)](?: |$))|(?=>|#{1,6}(?: |$)|[-+](?: |$)|--))")
_CLOSING_HASHES = re.compile(r"(?<= )(?=#++$)")
_BACKTICKS = re.compile(r"`+")


class _Block(NamedTuple):
    text: str
    kind: int
    structure: BlockStructure


def render_blocks(
    blocks: Sequence[str], kinds: Sequence[int], structures: Sequence[BlockStructure | None], indexes: Iterable[int]
) -> list[str]:
    """Return the Markdown of each block at `indexes`. Joined by newlines, the results are a document.

    A result starts with the empty line, if any, that separates it from the previous one.
    """
    selected = [
        _Block(
            text=blocks[index], kind=kinds[index], structure=(structures and structures[index]) or _DEFAULT_STRUCTURE
        )
        for index in indexes
    ]
    results: list[str] = []
    previous: _Block | None = None
    for block, (lines, continues_table) in zip(selected, _render_bodies(selected), strict=True):
        containers = block.structure.containers
        shared_count = _count_shared_containers(previous.structure.containers, containers) if previous else 0
        shared_indent = "".join(map(_get_indent, containers[:shared_count]))
        first_prefix = shared_indent + "".join(map(_get_marker, containers[shared_count:]))
        indent = "".join(map(_get_indent, containers))
        lines = [first_prefix + lines[0], *(indent + line if line else indent.rstrip() for line in lines[1:])]
        if previous and not continues_table and not _continues_list(previous, containers, shared_count):
            lines.insert(0, shared_indent.rstrip())
        results.append("\n".join(lines))
        previous = block
    return results


def _render_bodies(blocks: list[_Block]) -> Iterator[tuple[list[str], bool]]:
    """Yield the lines of each block without its containers, and whether it is a table row other than the first."""
    for (is_table, _), group in groupby(blocks, lambda block: (block.kind == BlockKind.ROW, block.structure.table_id)):
        if is_table:
            yield from ((lines, index > 0) for index, lines in enumerate(_render_table(list(group))))
        else:
            yield from ((_render_body(block), False) for block in group)


def _render_body(block: _Block) -> list[str]:
    text, kind, structure = block
    if structure.formulas == (text,):
        return ["$$", text[2:-2], "$$"] if text.startswith("$$") else [text]
    if kind == BlockKind.CODE:
        fence = "`" * max(3, 1 + max(map(len, _BACKTICKS.findall(text)), default=0))
        return [fence + (structure.code_language or ""), *text.split("\n"), fence]
    text = _escape_text(text, structure.formulas)
    if kind == BlockKind.HEADING:
        level = structure.heading_level or _DEFAULT_HEADING_LEVEL
        return ["#" * level + " " + _CLOSING_HASHES.sub(r"\\", text)]
    return [_BLOCK_MARKUP.sub(r"\g<0>\\", text, 1)]


def _render_table(rows: list[_Block]) -> Iterator[list[str]]:
    """Markdown requires a header row, so a table that has none gets an empty one."""
    column_count = 1 + max(row.text.count("\t") for row in rows)
    for index, row in enumerate(rows):
        cells = _escape_text(row.text, row.structure.formulas).replace("|", r"\|").split("\t")
        if index:
            yield [_format_row(cells)]
            continue
        first_row = _format_row(cells + [""] * (column_count - len(cells)))
        delimiter_row = _format_row(["---"] * column_count)
        if row.structure.is_header_row:
            yield [first_row, delimiter_row]
        else:
            yield [_format_row([""] * column_count), delimiter_row, first_row]


def _format_row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _escape_text(text: str, formulas: Sequence[str]) -> str:
    """Escape all of `text` but its `formulas`. From the first formula that masking has changed, the rest is text."""
    pieces = []
    offset = 0
    for formula in formulas:
        if (start := text.find(formula, offset)) < 0:
            break
        pieces.append(_INLINE_MARKUP.sub(r"\\\g<0>", text[offset:start]))
        # Two adjacent formulas would form a double dollar sign.
        pieces.append(" " if start == offset > 0 else "")
        pieces.append(formula[1:-1] if formula.startswith("$$") else formula)
        offset = start + len(formula)
    return "".join(pieces) + _INLINE_MARKUP.sub(r"\\\g<0>", text[offset:])


def _count_shared_containers(left: Sequence[Container], right: Sequence[Container]) -> int:
    # Containers nest, so the equal ones are a prefix.
    return sum(first == second for first, second in zip(left, right, strict=False))


def _continues_list(previous: _Block, containers: Sequence[Container], shared_count: int) -> bool:
    """Return whether a block in `containers` starts a list item that needs no empty line after `previous`."""
    previous_containers = previous.structure.containers
    if shared_count == len(containers) or not previous_containers or previous.kind == BlockKind.ROW:
        return False
    item = containers[shared_count]
    if item.is_quote or previous_containers[-1].is_quote:
        return False
    if shared_count < len(previous_containers):
        return (item.number is None) == (previous_containers[shared_count].number is None)
    # Only a list that starts at 1 can interrupt a paragraph.
    return item.number in (None, 1)


def _get_marker(container: Container) -> str:
    if container.is_quote:
        return "> "
    return "- " if container.number is None else f"{container.number}. "


def _get_indent(container: Container) -> str:
    return "> " if container.is_quote else " " * len(_get_marker(container))
