"""The structure that Markdown shows and plain text does not. It is stored beside the blocks, in stage files."""

from typing import NamedTuple


class Container(NamedTuple):
    """A list item or a quotation that contains a block."""

    # Unique in a page, so that consecutive blocks can be told to share a container.
    id: int
    is_quote: bool = False
    # The number of an item of an ordered list.
    number: int | None = None


class BlockStructure(NamedTuple):
    heading_level: int | None = None
    # From the outermost to the innermost.
    containers: tuple[Container, ...] = ()
    # Equal for the rows of one table.
    table_id: int | None = None
    is_header_row: bool = False
    code_language: str | None = None
    # The block's formulas in order, with their dollar signs. Any other dollar sign is text.
    formulas: tuple[str, ...] = ()
