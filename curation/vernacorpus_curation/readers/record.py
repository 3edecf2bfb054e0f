"""One record of any input format."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from vernacorpus_core.workspace.provenance import Provenance
from vernacorpus_curation.readers.curated import CuratedFields

BROKEN_RECORD = "broken_record"
_MAX_DETAIL_CHARACTERS = 200
# A skipped record counts as this fraction of a record, so that it does not make the batches of the models small.
_SKIPPED_RECORD_WEIGHT = 1 / 64


class RecordError(NamedTuple):
    """Why a record cannot be used."""

    reason: str
    detail: str


@dataclass(slots=True)
class Record:
    """A record has either a `body` to parse, an extracted `text`, or an `error`."""

    # The location in the input file, such as "byte 1024" or "line 7".
    position: str
    # The name of the input file. `read_span` sets it.
    file_path: str = ""
    # In a gzipped WARC file, the offset of the member from which the record can be read again.
    member_offset: int | None = None
    url: str | None = None
    date: str | None = None
    body: bytes | None = None
    content_type: str | None = None
    headers: Sequence[tuple[str, str]] = ()
    text: str | None = None
    title: str | None = None
    provenance: Provenance = Provenance()  # noqa: RUF009
    # A row's own id, and its other columns as a JSON object.
    source_id: str | None = None
    source_metadata: str | None = None
    # Set for a row of a corpus that vernacorpus wrote.
    curated: CuratedFields | None = None
    error: RecordError | None = None
    # True if the language prefilter has dropped the `body`.
    is_skipped: bool = False


def make_error_record(position: str, cause: object, url: str | None = None) -> Record:
    detail = str(cause).strip().partition("\n")[0][:_MAX_DETAIL_CHARACTERS]
    return Record(position=position, url=url, error=RecordError(reason=BROKEN_RECORD, detail=detail))


def batch_records(records: Iterable[Record], *, max_count: int, max_bytes: int) -> Iterator[list[Record]]:
    batch: list[Record] = []
    count = 0.0
    size = 0
    for record in records:
        batch.append(record)
        count += _SKIPPED_RECORD_WEIGHT if record.is_skipped else 1
        size += len(record.body or record.text or "") + len(record.source_metadata or "")
        if size >= max_bytes or count >= max_count:
            yield batch
            batch = []
            count = 0
            size = 0
    if batch:
        yield batch
