"""Read JSONL and Parquet files, whose rows have a `text`, optionally an `id`, `url`, `date` and `title`, and more."""

import io
import json
from collections.abc import Container, Iterator
from contextlib import suppress
from typing import IO, Any

import orjson
import pyarrow as pa

from vernacorpus_core.files import BUFFER_BYTES, decode_stream, open_chunks
from vernacorpus_core.text.parsing import MAX_PAGE_BYTES
from vernacorpus_curation.readers.curated import CURATED_COLUMNS, read_curated_fields, read_provenance
from vernacorpus_curation.readers.dates import parse_date
from vernacorpus_curation.readers.record import Record, RecordError, make_error_record
from vernacorpus_curation.readers.source_metadata import (
    METADATA_COLUMN,
    format_source_id,
    normalise_column_name,
    serialize_metadata,
)
from vernacorpus_curation.tables import is_parquet_corruption, open_parquet

# A JSON escape takes six characters for one character of text.
_MAX_LINE_CHARACTERS = 6 * MAX_PAGE_BYTES + BUFFER_BYTES
_PARQUET_BATCH_ROWS = 256


def read_jsonl_range(file: IO[bytes], start: int, end: int) -> Iterator[Record]:
    """Yield the lines of an uncompressed UTF-8 file that start in [start, end)."""
    file.seek(max(0, start - 1))
    while start and file.tell() < end and (chunk := file.readline(BUFFER_BYTES)) and not chunk.endswith(b"\n"):
        pass
    offset = file.tell()
    stream = open_chunks(_iter_range_chunks(file, end))
    yield from read_jsonl_stream(stream, position_suffix=f" after byte {offset}" if offset else "")


def _iter_range_chunks(file: IO[bytes], end: int) -> Iterator[bytes]:
    """Yield the bytes up to `end`, and then up to the end of the line that contains the last of them."""
    chunk = b"\n"
    while (remaining := end - file.tell()) > 0 and (chunk := file.read(min(remaining, BUFFER_BYTES))):
        yield chunk
    while not chunk.endswith(b"\n") and (chunk := file.readline(BUFFER_BYTES)):
        yield chunk


def read_jsonl_stream(stream: io.BufferedReader, position_suffix: str = "") -> Iterator[Record]:
    lines = decode_stream(stream, errors="surrogateescape")
    line_number = 0
    while line := lines.readline(_MAX_LINE_CHARACTERS):
        line_number += 1
        position = f"line {line_number}{position_suffix}"
        if len(line) == _MAX_LINE_CHARACTERS and not line.endswith("\n"):
            while (line := lines.readline(BUFFER_BYTES)) and not line.endswith("\n"):
                pass
            detail = f"the line has over {_MAX_LINE_CHARACTERS:,} characters"
            yield Record(position=position, error=RecordError(reason="too_large", detail=detail))
        elif line := line.strip().lstrip("\ufeff"):
            yield _parse_line(line, position)


def _parse_line(line: str, position: str) -> Record:
    try:
        row = _parse_json(line)
    except ValueError as error:
        return make_error_record(position, error)
    if not isinstance(row, dict):
        return make_error_record(position, "not a JSON object")
    return _make_record(row, position)


def _parse_json(text: str) -> object:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if "UTF-8" in error.msg:
            raise ValueError("the line is not UTF-8") from None
        try:
            # Python's json module writes NaN for a missing value, and a lone surrogate where a text was truncated.
            return json.loads(json.dumps(json.loads(text), ensure_ascii=False).encode(errors="ignore"))
        except ValueError, RecursionError:
            raise ValueError(f"not JSON: {error.msg}") from None


def read_parquet_range(file: IO[bytes], start: int, end: int) -> Iterator[Record]:
    """Yield the rows of the row groups that start in [start, end). The first range reports errors of the whole file."""
    try:
        parquet = open_parquet(file)
    except Exception as error:
        if not is_parquet_corruption(error):
            raise
        yield from [] if start else [make_error_record("the footer", error)]
        return
    all_columns = parquet.schema_arrow.names
    if "text" not in map(normalise_column_name, all_columns):
        cause = f"no `text` column; the columns are {', '.join(all_columns)}"
        yield from [] if start else [make_error_record("the schema", cause)]
        return
    first_row_number = 1
    for group_index in range(parquet.num_row_groups):
        row_group = parquet.metadata.row_group(group_index)
        if start <= row_group.column(0).data_page_offset < end:
            try:
                batches = parquet.iter_batches(_PARQUET_BATCH_ROWS, [group_index], use_threads=False)
                rows = (row for batch in batches for row in _convert_batch(batch))
                for row_number, row in enumerate(rows, first_row_number):
                    yield _make_record(row, f"row {row_number}")
            except Exception as error:
                if not is_parquet_corruption(error):
                    raise
                yield make_error_record(f"row group {group_index}", error)
        first_row_number += row_group.num_rows


def _convert_batch(batch: pa.RecordBatch) -> list[dict[str, Any]]:
    batch = batch.cast(pa.schema(map(_drop_nanoseconds, batch.schema)), safe=False)
    try:
        rows: list[dict[str, Any]] = batch.to_pylist(maps_as_pydicts="strict")
    except ValueError, OverflowError, KeyError, TypeError:
        rows = list(map(_convert_scalar, batch.to_struct_array()))
    return rows


def _convert_scalar(scalar: pa.Scalar) -> Any:
    """Return None for a value that Python cannot represent, such as year 0, and keep the other fields of its row."""
    if isinstance(scalar, pa.StructScalar) and scalar.is_valid:
        return {name: _convert_scalar(field) for name, field in scalar.items()}
    try:
        return scalar.as_py()
    except ValueError, OverflowError:
        return None


def _drop_nanoseconds(field: pa.Field) -> pa.Field:
    """Python's datetime has no nanoseconds."""
    if pa.types.is_struct(field.type):
        return field.with_type(pa.struct(map(_drop_nanoseconds, field.type)))
    return field.with_type(pa.timestamp("us", field.type.tz)) if pa.types.is_timestamp(field.type) else field


def _make_record(row: dict[str, Any], position: str) -> Record:
    fields = _normalise_fields(row)
    # datatrove and Dolma store the URL under `metadata`.
    nested_columns = _parse_object(fields.get(METADATA_COLUMN))
    metadata = _normalise_fields(nested_columns)
    url = _get_string(fields, "url") or _get_string(metadata, "url")
    text = fields.get("text", metadata.get("text"))
    if not isinstance(text, str):
        return make_error_record(position, f"no text under `text`; the keys are {', '.join(row)}", url)
    record = Record(
        position=position,
        url=url,
        date=parse_date(fields.get("date")) or parse_date(metadata.get("date")),
        text=text,
        title=_get_string(fields, "title") or _get_string(metadata, "title"),
        curated=read_curated_fields(fields),
    )
    if "text" not in fields:
        nested_columns = _drop_columns(nested_columns, {"text"})
    try:
        _set_source_columns(record, row, fields, nested_columns)
    except RecursionError:
        return make_error_record(position, "the row is nested too deeply", url)
    if max(len(text), len(record.source_metadata or ""), len(record.source_id or "")) > MAX_PAGE_BYTES:
        error = RecordError(reason="too_large", detail=f"over {MAX_PAGE_BYTES:,} characters")
        return Record(position=position, url=url, error=error)
    return record


def _set_source_columns(
    record: Record, row: dict[str, Any], fields: dict[str, Any], nested_columns: dict[str, Any]
) -> None:
    """Put the row's id and each column that `record` does not hold yet into `record`. `fields` is `row`, normalised."""
    source_id = fields.get("source_id" if record.curated else "id")
    if source_id is not None:
        record.source_id = format_source_id(source_id)
    # A value that its own column cannot hold, such as a date in words, stays in the metadata.
    consumed_names = {"text", "id"}
    consumed_names.update(name for name in ("url", "title") if isinstance(fields.get(name, ""), str))
    if "date" not in fields or parse_date(fields["date"]):
        consumed_names.add("date")
    columns = {}
    if record.curated:
        record.provenance = read_provenance(fields)
        columns = _parse_object(fields.get("source_metadata"))
        consumed_names |= CURATED_COLUMNS
        if "texts" in fields:
            consumed_names.add(METADATA_COLUMN)
    for name, value in _drop_columns(row, consumed_names).items():
        is_nested = normalise_column_name(name) == METADATA_COLUMN and (nested_columns or "text" not in fields)
        columns[name] = nested_columns if is_nested else value
    record.source_metadata = serialize_metadata(columns)


def _drop_columns(columns: dict[str, Any], names: Container[str]) -> dict[str, Any]:
    return {name: value for name, value in columns.items() if normalise_column_name(name) not in names}


def _normalise_fields(columns: dict[str, Any]) -> dict[str, Any]:
    return {normalise_column_name(name): value for name, value in columns.items() if value is not None}


def _parse_object(value: object) -> dict[str, Any]:
    """Accept an object, a JSON string, or a Parquet map with a repeated key, which Arrow returns as a list of pairs."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        with suppress(ValueError):
            value = _parse_json(value)
    if isinstance(value, list):
        value = dict(pair for pair in value if isinstance(pair, tuple))
    return {str(key): item for key, item in value.items()} if isinstance(value, dict) else {}


def _get_string(fields: dict[str, Any], name: str) -> str | None:
    value = fields.get(name)
    return (value.strip() or None) if isinstance(value, str) else None
