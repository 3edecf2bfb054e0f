"""Detect the format of an input file from its first bytes, and read a whole file of any format."""

import io
import json
import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import IO

from vernacorpus_core.files import BUFFER_BYTES, Compression, CorruptFileError, detect_compression, iter_members
from vernacorpus_core.text.pdf import MAX_PDF_BYTES, PDF_MEDIA_TYPE, is_pdf
from vernacorpus_curation.readers.record import Record, make_error_record
from vernacorpus_curation.readers.rows import read_jsonl_range, read_jsonl_stream, read_parquet_range
from vernacorpus_curation.readers.warc import WARC_SIGNATURE, read_gzip_warc_range, read_warc_range, read_warc_stream

_PARQUET_SIGNATURE = b"PAR1"
_TAR_SIGNATURES = (b"ustar\0", b"ustar  \0")
_TAR_SIGNATURE_OFFSET = 257
_WACZ_MEMBER = re.compile(r"archive/.*\.warc(\.\w+)?")
# A JSONL file may have a title or comments before its first object.
_MAX_PREAMBLE_LINES = 20
_UNPACK_REMEDY = "Unpack it, and pass its files to --input."


class InputFormat(Enum):
    # These can be read from any offset, so several workers can share a file.
    WARC = auto()
    GZIP_WARC = auto()
    JSONL = auto()
    PARQUET = auto()
    # These can only be read from the start.
    WARC_STREAM = auto()
    JSONL_STREAM = auto()
    WACZ = auto()
    PDF = auto()

    @property
    def is_splittable(self) -> bool:
        return self in (InputFormat.WARC, InputFormat.GZIP_WARC, InputFormat.JSONL, InputFormat.PARQUET)

    @property
    def has_rows(self) -> bool:
        return self in (InputFormat.JSONL, InputFormat.JSONL_STREAM, InputFormat.PARQUET)


class UnsupportedFormatError(Exception):
    """The message continues a sentence that starts with the file's name."""


def detect_format(file: IO[bytes]) -> InputFormat:
    """Raise `UnsupportedFormatError` or `CorruptFileError` if `file` cannot be read."""
    head = file.read(BUFFER_BYTES)
    if head.startswith(_PARQUET_SIGNATURE):
        return InputFormat.PARQUET
    if compression := detect_compression(head):
        member_names = [name for name, _ in iter_members(file)]
        if any(map(_WACZ_MEMBER.fullmatch, member_names)):
            return InputFormat.WACZ
        if len(member_names) != 1:
            raise UnsupportedFormatError(f"is an archive of {len(member_names):,} files. {_UNPACK_REMEDY}")
        for _, stream in iter_members(file):
            head = stream.peek(BUFFER_BYTES)
    if is_pdf(head):
        return InputFormat.PDF
    if head.lstrip().startswith(WARC_SIGNATURE):
        return {None: InputFormat.WARC, Compression.GZIP: InputFormat.GZIP_WARC}.get(
            compression, InputFormat.WARC_STREAM
        )
    if head.startswith(_PARQUET_SIGNATURE) or head.startswith(_TAR_SIGNATURES, _TAR_SIGNATURE_OFFSET):
        raise UnsupportedFormatError(f"is a tar archive or a compressed Parquet file. {_UNPACK_REMEDY}")
    encoding = json.detect_encoding(head)
    lines = [line.strip() for line in head.decode(encoding, "replace").splitlines()]
    if lines and lines[0].startswith("[") and "{" in "".join(lines[:2]):
        raise UnsupportedFormatError("is one JSON array. Write it as JSONL, one object per line: jq -c '.[]' FILE")
    if any(lines) and not any(line.startswith("{") for line in lines[:_MAX_PREAMBLE_LINES]):
        raise UnsupportedFormatError("is not WARC, WET, JSONL, Parquet or PDF. Convert it, or leave it out of --input.")
    is_splittable = not compression and encoding.startswith("utf-8") and b"\n" in head
    return InputFormat.JSONL if is_splittable else InputFormat.JSONL_STREAM


def read_records(file: IO[bytes], input_format: InputFormat | None, start: int, end: int | None) -> Iterator[Record]:
    """Yield the records that start in [start, end). An unreadable file gives one error record."""
    try:
        input_format = input_format or detect_format(file)
    except (UnsupportedFormatError, CorruptFileError) as error:
        yield make_error_record("byte 0", error if isinstance(error, CorruptFileError) else f"the file {error}")
        return
    if end is None:
        end = file.seek(0, io.SEEK_END)
    match input_format:
        case InputFormat.WARC:
            yield from read_warc_range(file, start, end)
        case InputFormat.GZIP_WARC:
            yield from read_gzip_warc_range(file, start, end)
        case InputFormat.JSONL:
            yield from read_jsonl_range(file, start, end)
        case InputFormat.PARQUET:
            yield from read_parquet_range(file, start, end)
        case InputFormat.JSONL_STREAM | InputFormat.WARC_STREAM:
            for _, stream in iter_members(file):
                yield from _read_stream(stream, input_format)
        case InputFormat.PDF:
            yield _read_pdf_file(file)
        case InputFormat.WACZ:
            for name, stream in iter_members(file):
                for record in _read_stream(stream, input_format) if _WACZ_MEMBER.fullmatch(name) else ():
                    record.position = f"{name}, {record.position}"
                    yield record


def _read_pdf_file(file: IO[bytes]) -> Record:
    """Read one byte past the limit, so that extraction rejects a larger file."""
    try:
        (body,) = (stream.read(MAX_PDF_BYTES + 1) for _, stream in iter_members(file))
    except CorruptFileError as error:
        return make_error_record("byte 0", error)
    return Record(position="byte 0", body=body, content_type=PDF_MEDIA_TYPE)


def _read_stream(stream: io.BufferedReader, input_format: InputFormat) -> Iterator[Record]:
    try:
        yield from read_jsonl_stream(stream) if input_format.has_rows else read_warc_stream(stream)
    except (CorruptFileError, UnicodeError) as error:
        yield make_error_record("the end", f"the rest of the file is unreadable: {error}")
