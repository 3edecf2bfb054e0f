"""Publishes what an input row brought besides its text: its own id and its other columns, masked."""

import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.plan.sections.pii import PiiSettings
from vernacorpus_curation.pii.masker import ARROW_TRIGGER_PATTERN, mask_text
from vernacorpus_curation.readers.source_metadata import serialize_metadata
from vernacorpus_curation.tables import merge_columns

# A serial number, a hash or a UUID. Some pass the checksum of a card by chance, and masking them would break joins.
_OPAQUE_ID = re.compile(r"(?:<urn:uuid:)?[0-9a-fA-F-]+>?")
_KEY_SEPARATOR = ": "
_MAX_LABEL_LENGTH = 40


def add_source_columns(table: pa.Table, settings: PiiSettings) -> pa.Table:
    """Mask `source_id` and `source_metadata`, and keep the translation links of an earlier curation."""
    columns = {
        name: pc.coalesce(table[name], pc.struct_field(table["curated"], name))
        for name in ("translation_of", "translation_group")
    }
    # The rejects have no `source_metadata`.
    source_columns = {
        "source_id": table["source_id"],
        "source_metadata": pc.if_else(pc.is_null(table["stage"]), table["source_metadata"], None),
    }
    columns |= source_columns
    for (name, column), mask in zip(source_columns.items(), (_mask_id, _mask_metadata), strict=True):
        # Compiling the pattern takes milliseconds, and rows from a WARC file have neither column.
        if column.null_count == len(column):
            continue
        may_change = pc.match_substring_regex(column, "" if settings.patterns else ARROW_TRIGGER_PATTERN)
        values = column.to_pylist()
        for row in np.flatnonzero(may_change.fill_null(False)).tolist():
            values[row] = mask(values[row], table["locale"][row].as_py(), settings)
        columns[name] = pa.array(values, pa.string())
    return merge_columns(table, pa.table(columns))


def _mask_id(source_id: str, locale: str | None, settings: PiiSettings) -> str:
    if _OPAQUE_ID.fullmatch(source_id):
        settings = settings.model_copy(update={"types": ()})
    return mask_text(source_id, locale, settings)


def _mask_metadata(source_metadata: str, locale: str | None, settings: PiiSettings) -> str | None:
    """Mask each key and value of a JSON object separately, so that the result is valid JSON."""

    def mask_value(value: object, key: str) -> object:
        if isinstance(value, dict):
            return mask_object(value)
        if isinstance(value, list):
            return [mask_value(item, key) for item in value]
        # A table with missing values stores integers as floats.
        text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
        if not isinstance(value, str) and not text.isdigit():
            return value
        # Some numbers are recognised only after a label, which here is a key such as `phone_number`.
        prefix = key[-_MAX_LABEL_LENGTH:].replace("_", " ") + _KEY_SEPARATOR
        masked_text = mask_text(text, locale, settings)
        if (labelled_text := mask_text(prefix + masked_text, locale, settings)).startswith(prefix):
            masked_text = labelled_text.removeprefix(prefix)
        return value if masked_text == text else masked_text

    def mask_object(columns: dict[str, object]) -> dict[str, object]:
        masked_columns: dict[str, object] = {}
        for index, (key, value) in enumerate(columns.items()):
            masked_key = mask_text(key, locale, settings)
            # Two addresses that are keys give the same token.
            unique_key = f"{masked_key} {index}" if masked_key in masked_columns else masked_key
            masked_columns[unique_key] = mask_value(value, key)
        return masked_columns

    return serialize_metadata(mask_object(json.loads(source_metadata)))
