"""Divide input files into shards, the units of work of the stages that read them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from typing import IO

from pydantic import BaseModel, Field

from vernacorpus_core.workspace.crawl_status import CRAWLED_FILE_PREFIX
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.readers.formats import InputFormat, read_records
from vernacorpus_curation.readers.record import Record
from vernacorpus_curation.readers.remote import RemoteClient, record_first_version
from vernacorpus_curation.readers.warc import read_gzip_warc_range

MIN_SHARD_BYTES = 8 << 20
MAX_SHARD_BYTES = 64 << 20
# A large enough file gives at least this many equal shards, so that workers finish together.
_MIN_SHARDS_PER_FILE = 8
_MAX_FILES_PER_SHARD = 512


class InputSpan(BaseModel, frozen=True):
    """The records that start in the byte range [start, end) of a file. A shard is a list of these."""

    # A path or URL. The name of a crawled WARC file is relative to the workspace.
    name: str
    # Changes with the file's content. It is empty for a remote file whose version is first read at its download.
    version: str
    # None if it is detected when the file is read.
    input_format: InputFormat | None = None
    start: int = 0
    # None if the file's size is unknown.
    end: int | None = None
    # Set for a remote input. It does not affect the records, so it is left out of task keys.
    client: RemoteClient | None = Field(default=None, exclude=True)

    @property
    def is_crawled(self) -> bool:
        return self.name.startswith(CRAWLED_FILE_PREFIX)

    @property
    def is_small_file(self) -> bool:
        return self.start == 0 and self.end is not None and self.end < MIN_SHARD_BYTES

    @property
    def may_hold_warc(self) -> bool:
        return not (self.input_format and self.input_format.has_rows)


def split_file(name: str, version: str, size: int, input_format: InputFormat | None) -> list[InputSpan]:
    range_count = 1
    if input_format and input_format.is_splittable:
        range_count = max(1, min(_MIN_SHARDS_PER_FILE, size // MIN_SHARD_BYTES), -(-size // MAX_SHARD_BYTES))
    step = size // range_count + 1
    return [
        InputSpan(name=name, version=version, input_format=input_format, start=start, end=min(size, start + step))
        for start in range(0, size, step)
    ]


def group_into_shards(spans: Iterable[InputSpan], earlier_groups: Sequence[Sequence[str]]) -> list[list[InputSpan]]:
    """Put small files into one shard. The files of each of `earlier_groups` stay together, and no other joins them."""
    shards = []
    small_files: dict[str, InputSpan] = {}
    for span in spans:
        if span.is_small_file:
            small_files[span.name] = span
        else:
            shards.append([span])
    groups = [[small_files.pop(name) for name in names if name in small_files] for names in earlier_groups]
    for group in (*groups, small_files.values()):
        # Files can grow, so an earlier group may have to be split.
        shards += _pack_files(group)
    return sorted(shards, key=lambda shard: (shard[0].name, shard[0].start))


def _pack_files(spans: Iterable[InputSpan]) -> Iterator[list[InputSpan]]:
    shard: list[InputSpan] = []
    size = 0
    for span in spans:
        shard.append(span)
        size += span.end or 0
        if size >= MIN_SHARD_BYTES or len(shard) >= _MAX_FILES_PER_SHARD:
            yield shard
            shard = []
            size = 0
    if shard:
        yield shard


def read_span(workspace: Workspace, span: InputSpan, member_offsets: Sequence[int] = ()) -> Iterator[Record]:
    """With `member_offsets`, which are values of `Record.member_offset`, only those gzip members are read."""
    with _open_file(workspace, span) as file:
        readers = [read_gzip_warc_range(file, offset, offset + 1) for offset in member_offsets]
        for record in chain.from_iterable(readers or [read_records(file, span.input_format, span.start, span.end)]):
            record.file_path = span.name
            yield record


def _open_file(workspace: Workspace, span: InputSpan) -> AbstractContextManager[IO[bytes]]:
    if span.client:
        if not span.version:
            record_first_version(workspace, span.client, span.name)
        return span.client.download_temporary_copy(span.name, workspace.local)
    file: IO[bytes] = workspace.open(span.name) if span.is_crawled else open(span.name, "rb")  # noqa: SIM115
    return file
