"""Recognises the rows of a corpus that vernacorpus wrote, so that curating them again loses nothing."""

import re
from functools import cache
from typing import Any, NamedTuple, cast

from pydantic import TypeAdapter, ValidationError

from vernacorpus_core.plan.sections.base import GENRES
from vernacorpus_core.workspace.provenance import Provenance
from vernacorpus_curation.readers.dates import parse_date

_DOCUMENT_ID = re.compile(r"[0-9a-f]{32}")
# The string fields are exported unmasked, so they must be labels and not free text.
_LABEL = re.compile(r"[A-Za-z][\w.+-]{0,63}", re.ASCII)
_SIGNAL = r'"\w{1,20}":\["[A-Z]{2}"(?:,"[A-Z]{2}")*\]'
_VARIETY_SIGNALS = re.compile(rf"\{{{_SIGNAL}(?:,{_SIGNAL})*\}}", re.ASCII)
_LABEL_COLUMNS = ("locale", "language", "variety_evidence", "page_type", "license")
# Curation computes these columns again, so they are not copied to `source_metadata`.
_RECOMPUTED_COLUMNS = (
    *("language_script", "language_score", "tokens", "site", "paragraph_scores", "file_path", "minhash_cluster_size"),
    *("fluency_score", "machine_generated_score", "quality_score", "texts", "images", "image_bytes"),
    "opt_outs_checked_at",
)


class CuratedFields(NamedTuple):
    """The columns that an earlier curation derived from the page, which its text alone does not give."""

    id: str
    locale: str
    language: str
    genre: str
    variety_evidence: str | None = None
    variety_signals: str | None = None
    published: str | None = None
    page_type: str | None = None
    license: str | None = None
    page_opt_outs_checked: bool = False
    translation_of: str | None = None
    translation_group: str | None = None
    source_urls: tuple[str, ...] = ()


CURATED_COLUMNS = frozenset(
    (*CuratedFields._fields, *_RECOMPUTED_COLUMNS, "provenance", "source_id", "source_metadata")
)


def read_curated_fields(fields: dict[str, Any]) -> CuratedFields | None:
    """Return None unless `fields`, a row without its null values, has the id and the columns of our corpus."""
    if fields.get("genre") not in GENRES or not _DOCUMENT_ID.fullmatch(str(fields.get("id"))):
        return None
    values = {name: fields[name] for name in CuratedFields._fields if name in fields}
    if not all(_LABEL.fullmatch(str(values[name])) for name in _LABEL_COLUMNS if name in values):
        return None
    if not _VARIETY_SIGNALS.fullmatch(str(values.get("variety_signals"))):
        values.pop("variety_signals", None)
    return _validate_record(CuratedFields, values | {"published": parse_date(values.get("published"))})


def read_provenance(fields: dict[str, Any]) -> Provenance:
    if not isinstance(raw_value := fields.get("provenance"), dict):
        return Provenance()
    values = {name: raw_value[name] for name in Provenance._fields if raw_value.get(name) is not None}
    return _validate_record(Provenance, values) or Provenance()


def _validate_record[Record](record_type: type[Record], values: dict[str, Any]) -> Record | None:
    try:
        record: Record = _get_adapter(cast(type, record_type)).validate_python(values)
    except ValidationError:
        return None
    return record


@cache
def _get_adapter(record_type: type) -> TypeAdapter[Any]:
    return TypeAdapter(record_type)
