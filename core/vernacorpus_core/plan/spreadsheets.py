"""Reads a table from a CSV or spreadsheet file."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from vernacorpus_core.errors import UserError
from vernacorpus_core.files import read_text

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_SEPARATORS = ",;\t|"


def normalise_column_name(cell: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", cell.lower()))


def read_table(path: Path, key_columns: Collection[str], text: str | None = None) -> list[tuple[int, dict[str, str]]]:
    """Return each row below the header as its row number and its non-empty cells by column name.

    The header is the first row that has one of the key columns, so title rows above it are ignored.
    `text` is the decoded content where the caller has read it, as for one member of a ZIP archive.
    """
    candidates = []
    for rows in iter_interpretations(path, text):
        names = [[normalise_column_name(cell) for cell in row] for row in rows[:50]]
        for row_number, header in enumerate(names, 1):
            if any(name in key_columns for name in header):
                candidates.append((header, row_number, rows))
    if not candidates:
        raise UserError(f"{path} has no header row. Add one with a column named {' or '.join(key_columns)}.")
    # The header with the most named columns wins, and the earliest among equals.
    header, header_row_number, rows = max(
        candidates, key=lambda candidate: (sum(map(bool, candidate[0])), -candidate[1])
    )
    if duplicate_names := [name for name in header if name and header.count(name) > 1]:
        raise UserError(f"{path}, row {header_row_number}: two columns are named '{duplicate_names[0]}'. Keep one.")
    table = []
    for row_number, row in enumerate(rows[header_row_number:], header_row_number + 1):
        if any(cell.strip() for cell in row[len(header) :]):
            raise UserError(f"{path}, row {row_number} has more cells than the header. Quote values that hold a comma.")
        cells = {name: cell.strip() for name, cell in zip(header, row, strict=False) if name and cell.strip()}
        if cells and [normalise_column_name(cell) for cell in row] != header:
            table.append((row_number, cells))
    return table


def iter_interpretations(path: Path, text: str | None = None) -> Iterator[list[list[str]]]:
    """Yield the rows of each sheet of a workbook, or of a text file split by each possible separator."""
    import python_calamine

    try:
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            workbook = python_calamine.load_workbook(path)
            for name in workbook.sheet_names:
                rows = workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
                yield [[str(cell) for cell in row] for row in rows]
        else:
            text = read_text(path) if text is None else text
            for separator in _SEPARATORS:
                yield list(csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True))
    except (OSError, csv.Error, python_calamine.CalamineError) as error:
        raise UserError(f"Cannot read the table {path}: {error}. Save it as CSV or XLSX.") from None
