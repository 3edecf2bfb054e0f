"""The `source_metadata` column: the other columns of an input row, as one JSON object."""

import base64
import json
import math
from collections.abc import Iterable
from datetime import date, time
from typing import Any

# datatrove and Dolma nest a row's other columns under this one.
METADATA_COLUMN = "metadata"


def normalise_column_name(name: str) -> str:
    return name.strip().lower()


def serialize_metadata(columns: dict[str, Any]) -> str | None:
    """Return `columns` as JSON, or None if there are none."""
    if not columns:
        return None
    try:
        return _dump_json(columns)
    except ValueError, TypeError:
        return _dump_json(_make_serializable(columns))


def format_source_id(value: object) -> str:
    return _dump_json(_make_serializable(value)) if isinstance(value, dict | list) else _convert_scalar(value)


def get_source_value(source_metadata: str | None, names: Iterable[str]) -> object:
    """Return the value of the first of `names` that the row has, as a column or inside its `metadata`."""
    columns = _flatten_columns(source_metadata)
    values = (columns.get(normalise_column_name(name)) for name in names)
    return next((value for value in values if value not in (None, "")), None)


def select_source_columns(source_metadata: str | None, names: Iterable[str]) -> str | None:
    """Return a JSON object with only the columns `names`. A name also matches a key inside the row's `metadata`."""
    columns = _flatten_columns(source_metadata)
    keys = {name: normalise_column_name(name) for name in names}
    return serialize_metadata({name: columns[key] for name, key in keys.items() if key in columns})


def _flatten_columns(source_metadata: str | None) -> dict[str, Any]:
    columns = {normalise_column_name(name): value for name, value in json.loads(source_metadata or "{}").items()}
    if isinstance(nested_columns := columns.get(METADATA_COLUMN), dict):
        for name, value in nested_columns.items():
            if columns.get(key := normalise_column_name(name)) in (None, ""):
                columns[key] = value
    return columns


def _dump_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_convert_scalar)


def _convert_scalar(value: object) -> str:
    """Convert a Parquet value that JSON has no type for. Bytes that are not UTF-8 become Base64."""
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, date | time) else str(value)


def _make_serializable(value: object) -> object:
    """Replace NaN and infinity with null, and convert keys to strings."""
    if isinstance(value, dict):
        return {_convert_scalar(key): _make_serializable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_make_serializable, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
