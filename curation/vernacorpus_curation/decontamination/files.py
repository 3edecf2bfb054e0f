"""Lists the files of an evaluation set and reads their rows: any input format, JSON, tables and plain text."""

import glob
import io
import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

from vernacorpus_core.errors import UserError
from vernacorpus_core.files import decode_stream, iter_members, read_text
from vernacorpus_core.plan.spreadsheets import WORKBOOK_SUFFIXES, iter_interpretations
from vernacorpus_curation.local_files import (
    DATA_SUFFIXES,
    get_record_text,
    get_suffixes,
    is_input_file,
    list_local_files,
    make_local_span,
)
from vernacorpus_curation.readers.formats import InputFormat, read_records
from vernacorpus_curation.readers.record import BROKEN_RECORD
from vernacorpus_curation.readers.shards import InputSpan
from vernacorpus_curation.tables import open_parquet

logger = logging.getLogger(__name__)

_PLAN_KEY = "decontaminate"
_TABLE_SUFFIXES = frozenset({".csv", ".tsv", *WORKBOOK_SUFFIXES})
# FLORES names its text files after their split.
_DOCUMENT_SUFFIXES = _TABLE_SUFFIXES | {".json", ".txt", ".dev", ".devtest"}
_PARQUET_BATCH_ROWS = 256
_MAX_LISTED_NAMES = 5
# A separator is a table's own if this share of the rows have the same number of cells.
_MIN_REGULAR_ROW_SHARE = 0.8


class EvaluationRow(NamedTuple):
    position: str
    # A string, or any nesting of lists and dictionaries.
    value: object


def list_evaluation_files(path: str) -> list[Path]:
    return list_local_files(path, _PLAN_KEY, DATA_SUFFIXES | _DOCUMENT_SUFFIXES)


def list_evaluation_spans(path: str) -> list[InputSpan]:
    """The `input_format` of a JSON document, a table or a text file is None."""
    files = list_evaluation_files(path)
    if Path(path).is_dir():
        _report_skipped_files(path, files)
    return [make_local_span(file, _PLAN_KEY, has_input_format=_has_input_format(file)) for file in files]


def _has_input_format(file: Path) -> bool:
    return not DATA_SUFFIXES.isdisjoint(get_suffixes(file)) or (
        _DOCUMENT_SUFFIXES.isdisjoint(get_suffixes(file)) and is_input_file(file)
    )


def _report_skipped_files(directory: str, files: list[Path]) -> None:
    """The rows of a skipped file would stay in the corpus unnoticed."""
    skipped_files = sorted(set(list_local_files(f"{glob.escape(directory)}/**", _PLAN_KEY)).difference(files))
    if skipped_files:
        logger.warning(
            "decontaminate: skipped %s files in %s, such as %s. To read them, name them with a pattern.",
            f"{len(skipped_files):,}",
            directory,
            ", ".join(file.name for file in skipped_files[:_MAX_LISTED_NAMES]),
        )


def iter_evaluation_rows(span: InputSpan) -> Iterator[EvaluationRow]:
    """Raise `UserError` for a damaged file, because a skipped row would stay in the corpus unnoticed."""
    try:
        with open(span.name, "rb") as file:
            if span.input_format is None:
                yield from _iter_document_rows(Path(span.name), file)
            elif span.input_format is InputFormat.PARQUET:
                batches = open_parquet(file).iter_batches(_PARQUET_BATCH_ROWS, use_threads=False)
                yield from _number_rows("row", (row for batch in batches for row in batch.to_pylist()))
            elif span.may_hold_warc:
                for record in read_records(file, span.input_format, 0, span.end):
                    if record.error and record.error.reason == BROKEN_RECORD:
                        raise ValueError(f"{record.position}: {record.error.detail}")
                    yield EvaluationRow(position=record.position, value=get_record_text(record))
            else:
                yield from _iter_jsonl_rows(file)
    except (ValueError, OSError, RecursionError) as error:
        raise UserError(f"decontaminate: cannot read {span.name}: {error}. Repair the file.") from None


def _number_rows(unit: str, values: Iterable[object]) -> Iterator[EvaluationRow]:
    return (EvaluationRow(position=f"{unit} {number}", value=value) for number, value in enumerate(values, 1))


def _iter_jsonl_rows(file: IO[bytes]) -> Iterator[EvaluationRow]:
    for _, stream in iter_members(file):
        for number, line in enumerate(decode_stream(stream, errors="strict"), 1):
            if line := line.strip().lstrip("\ufeff"):
                try:
                    value = json.loads(line)
                except ValueError:
                    raise ValueError(f"line {number} is not JSON") from None
                yield EvaluationRow(position=f"line {number}", value=value)


def _iter_document_rows(path: Path, file: IO[bytes]) -> Iterator[EvaluationRow]:
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return (row for sheet in iter_interpretations(path) for row in _number_rows("row", sheet))
    text = read_text(file)
    if "\0" in text:
        raise ValueError("it is not text, JSON, a table or an input format")
    suffixes = get_suffixes(path)
    if ".json" in suffixes:
        try:
            return _number_rows("item", _list_json_items(json.loads(text)))
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
        return _iter_jsonl_rows(file)
    lines = _number_rows("line", io.StringIO(text, newline=None))
    if not _TABLE_SUFFIXES.isdisjoint(suffixes):
        rows = max(iter_interpretations(path, text), key=_measure_regular_share)
        if _measure_regular_share(rows) >= _MIN_REGULAR_ROW_SHARE:
            return _number_rows("row", rows)
        # The file is either a table with title rows or a single column with unquoted commas, so both readings count.
        return chain(_number_rows("row", (row if len(row) > 1 else [] for row in rows)), lines)
    return lines


def _list_json_items(document: object) -> list[object]:
    """The items are the elements of a top-level array, or of the arrays in a top-level object."""
    values = document.values() if isinstance(document, dict) else [document]
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def _measure_regular_share(rows: list[list[str]]) -> float:
    """Return the share of non-empty rows that have the most common number of cells above one."""
    cell_counts = Counter(len(row) for row in rows if any(row))
    row_count = cell_counts.total()
    del cell_counts[1]
    return max(cell_counts.values(), default=0) / max(1, row_count)
