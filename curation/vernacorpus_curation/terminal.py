"""Prints tables to stdout."""

from collections.abc import Sequence

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Column, Table

from vernacorpus_core.console import escape_control_characters

# Wide enough that rich never truncates a cell.
_CONSOLE_WIDTH = 400


def print_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The first and last columns are aligned left, and the numeric columns between them are aligned right."""
    columns = (
        Column(escape_control_characters(header), justify="right" if 0 < index < len(headers) - 1 else "left")
        for index, header in enumerate(headers)
    )
    table = Table(*columns, box=SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*map(escape_control_characters, row))
    Console(markup=False, highlight=False, emoji=False, width=_CONSOLE_WIDTH).print(table)
