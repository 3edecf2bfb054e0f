"""Read WARC and WET files. After a corrupt record, reading resumes at the next intact one."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count, groupby, islice
from operator import attrgetter
from typing import IO, Any, NamedTuple

import pyarrow as pa
from isal import igzip_lib, isal_zlib
from warcio.bufferedreaders import BufferedReader, ChunkedDataReader
from warcio.recordloader import ArcWarcRecordLoader

from vernacorpus_core.files import BUFFER_BYTES, open_chunks
from vernacorpus_core.text.parsing import MAX_PAGE_BYTES
from vernacorpus_core.text.pdf import MAX_PDF_BYTES, may_be_pdf
from vernacorpus_core.workspace import provenance
from vernacorpus_curation.readers.dates import parse_date
from vernacorpus_curation.readers.record import BROKEN_RECORD, Record, RecordError, make_error_record

WARC_SIGNATURE = b"WARC/"
_GZIP_SIGNATURE = b"\x1f\x8b\x08"
_GZIP_WINDOW_BITS = 31
# A gzip member up to this size is verified by its checksum before it is parsed. A larger one is streamed.
_MAX_BUFFERED_BYTES = 2 * MAX_PAGE_BYTES
# For a record's WARC and HTTP headers together.
_MAX_HEADER_BYTES = 1 << 19
# With a limit, the decompressor allocates its output once, instead of growing it.
_INFLATED_CHUNK_BYTES = 1 << 20
_RECORD_TERMINATOR = b"\r\n\r\n"
_RECORD_BOUNDARY = re.compile(rb"\r\n\r\nWARC/1\.\d\r\n")
_IGNORED_TYPES = ("warcinfo", "request", "metadata")
_CONTENT_TYPES = ("response", "resource", "conversion")
# The names of HTTP codings in the library that decodes them.
_WARCIO_CODECS = {"gzip": "gzip", "x-gzip": "gzip", "deflate": "deflate"}
_ARROW_CODECS = {"br": "brotli", "zstd": "zstd"}
_LOADER = ArcWarcRecordLoader(verify_http=False, arc2warc=False)


class _Block(NamedTuple):
    """Decompressed bytes of a gzip file, or the error that ended a member."""

    # The offset of the last gzip member that started with a record header.
    member_offset: int
    data: bytes = b""
    error: str | None = None


class _HeaderLimiter:
    """Wraps a stream for warcio, which reads header lines of any length and number."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._remaining_bytes = _MAX_HEADER_BYTES
        self.read = stream.read
        self.readline = self._read_header_line

    def end_headers(self) -> None:
        self.readline = self._stream.readline

    def _read_header_line(self, size: int = _MAX_HEADER_BYTES, /) -> bytes:
        line = self._stream.readline(min(size, _MAX_HEADER_BYTES))
        self._remaining_bytes -= len(line)
        if self._remaining_bytes <= 0:
            raise ValueError(f"the record's headers exceed {_MAX_HEADER_BYTES:,} bytes")
        return line


def read_gzip_warc_range(file: IO[bytes], start: int, end: int) -> Iterator[Record]:
    """Yield the records of a gzipped file, from the first member at or after `start` that begins with a record.

    Reading stops at the first such member at or after `end`. A member may hold one record, many, or a part of one.
    """
    for (offset, error), blocks in groupby(_iter_blocks(file, start, end), attrgetter("member_offset", "error")):
        if error:
            yield make_error_record(f"byte {offset}", error)
            continue
        chunks = (block.data for block in blocks)
        first_chunks = list(islice(chunks, 2))
        stream = io.BytesIO(first_chunks[0]) if len(first_chunks) == 1 else open_chunks(chain(first_chunks, chunks))
        for record in read_warc_stream(stream, member_offset=offset):
            record.member_offset = offset
            yield record


def _iter_blocks(file: IO[bytes], start: int, end: int) -> Iterator[_Block]:
    offset = _find_record_member(file, start, end) if start else 0
    member_offset = 0
    while offset is not None and not (offset >= end and _is_record_member(file, offset)):
        try:
            for index, data in enumerate(_inflate_member(file, offset)):
                if index == 0 and data.startswith(WARC_SIGNATURE):
                    member_offset = offset
                yield _Block(member_offset=member_offset, data=data)
        except ValueError as error:
            yield _Block(member_offset=offset, error=str(error))
            offset = _find_record_member(file, offset + 1, end)
        else:
            offset = file.tell() if file.tell() > offset else None


def _inflate_member(file: IO[bytes], offset: int) -> Iterator[bytes]:
    """Yield the content of a gzip member, and leave `file` at its end.

    For a corrupt member, yield the complete records that precede the corruption, and raise `ValueError`.
    """
    file.seek(offset)
    decompressor = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
    chunks: list[bytes] = []
    size = 0
    try:
        while not decompressor.eof:
            compressed = file.read(BUFFER_BYTES) if decompressor.needs_input else b""
            if decompressor.needs_input and not compressed:
                if file.tell() == offset:
                    return
                raise ValueError("the gzip member is truncated")
            chunks.append(decompressor.decompress(compressed, _INFLATED_CHUNK_BYTES))
            size += len(chunks[-1])
            if size > _MAX_BUFFERED_BYTES:
                yield b"".join(chunks)
                chunks = []
                size = 0
    except (isal_zlib.error, ValueError) as error:
        complete_records, boundary, _ = b"".join(chunks).rpartition(_RECORD_TERMINATOR + WARC_SIGNATURE)
        if boundary:
            yield complete_records
        raise ValueError(f"corrupt gzip data: {error}") from None
    yield b"".join(chunks)
    file.seek(-len(decompressor.unused_data), io.SEEK_CUR)


def _find_record_member(file: IO[bytes], start: int, end: int) -> int | None:
    """Return the offset of the first gzip member in [start, end) that begins with a record."""
    for window_offset in count(start, BUFFER_BYTES):
        file.seek(window_offset)
        if window_offset >= end or not (window := file.read(BUFFER_BYTES + len(_GZIP_SIGNATURE) - 1)):
            break
        for match in re.finditer(_GZIP_SIGNATURE, window):
            if (offset := window_offset + match.start()) < end and _is_record_member(file, offset):
                return offset
    return None


def _is_record_member(file: IO[bytes], offset: int) -> bool:
    file.seek(offset)
    try:
        head: bytes = isal_zlib.decompressobj(_GZIP_WINDOW_BITS).decompress(file.read(4096), len(WARC_SIGNATURE))
    except isal_zlib.error:
        return False
    return head == WARC_SIGNATURE


def read_warc_range(file: IO[bytes], start: int, end: int) -> Iterator[Record]:
    """Yield the records of an uncompressed file that start in [start, end)."""
    first_offset = _find_record(file, start) if start else 0
    end_offset = _find_record(file, end)
    file.seek(first_offset)
    yield from read_warc_stream(file, end=end_offset)


def _find_record(file: IO[bytes], start: int) -> int:
    """Return the offset of the first record at or after `start`, or the file's size."""
    for window_offset in count(max(0, start - len(_RECORD_TERMINATOR)), BUFFER_BYTES):
        file.seek(window_offset)
        # Windows overlap by more than the length of a boundary.
        window = file.read(BUFFER_BYTES + 16)
        if match := _RECORD_BOUNDARY.search(window):
            return window_offset + match.start() + len(_RECORD_TERMINATOR)
        if len(window) <= BUFFER_BYTES:
            break
    return file.seek(0, io.SEEK_END)


def read_warc_stream(stream: IO[bytes], member_offset: int = 0, end: float = math.inf) -> Iterator[Record]:
    """Yield the records of an uncompressed stream. Consecutive corrupt lines are reported once."""
    is_resynchronising = False
    while (offset := stream.tell()) < end and (line := stream.readline(BUFFER_BYTES)):
        if line.isspace():
            continue
        if member_offset and offset:
            position = f"byte {offset} of the gzip member at byte {member_offset}"
        else:
            position = f"byte {member_offset + offset}"
        if line.startswith(WARC_SIGNATURE):
            record = _read_record(stream, line, position)
        elif is_resynchronising:
            continue
        else:
            record = make_error_record(position, "not a WARC record")
        is_resynchronising = bool(record and record.error and record.error.reason == BROKEN_RECORD)
        if record:
            yield record


def _read_record(stream: IO[bytes], first_line: bytes, position: str) -> Record | None:
    try:
        limiter = _HeaderLimiter(stream)
        try:
            warc_record = _LOADER.parse_record_stream(limiter, first_line, "warc")
        finally:
            limiter.end_headers()
        if warc_record.length is None:
            return make_error_record(position, "the record has no Content-Length")
        record = None if warc_record.rec_type in _IGNORED_TYPES else _convert_record(warc_record, position)
        while warc_record.raw_stream.read(BUFFER_BYTES):
            pass
    except MemoryError, OSError:
        raise
    except Exception as error:  # warcio raises many exception types for corrupt input.
        return make_error_record(position, error)
    if record and warc_record.raw_stream.limit:
        return make_error_record(position, "the record is shorter than its Content-Length", record.url)
    return record


def _convert_record(warc_record: Any, position: str) -> Record:
    get_header = warc_record.rec_headers.get_header
    record_type = warc_record.rec_type
    http = warc_record.http_headers
    record = Record(
        position=position,
        url=get_header("WARC-Target-URI"),
        date=parse_date(get_header("WARC-Date")),
        headers=http.headers if http else (),
        provenance=provenance.Provenance.from_header(get_header(provenance.PROVENANCE_HEADER)),
    )
    content_type = http.get_header("Content-Type") if http else warc_record.content_type
    max_bytes = MAX_PDF_BYTES if may_be_pdf(content_type) else MAX_PAGE_BYTES
    if record_type not in _CONTENT_TYPES:
        reason = record_type if record_type in ("revisit", "continuation") else BROKEN_RECORD
        record.error = RecordError(reason=reason, detail="the record holds no page")
    elif http and http.get_statuscode() not in ("200", "203"):
        record.error = RecordError(reason="http_status", detail=http.get_statuscode())
    elif (cause := get_header("WARC-Truncated")) is not None:
        record.error = RecordError(reason="truncated", detail=f"WARC-Truncated: {cause}")
    elif get_header("WARC-Segment-Number"):
        record.error = RecordError(reason="truncated", detail="the record is one segment of a response")
    elif len(body := _read_body(warc_record, max_bytes)) > max_bytes:
        record.error = RecordError(reason="too_large", detail=f"over {max_bytes:,} bytes")
    elif record_type == "conversion":
        record.text = body.decode("utf-8", "replace")
    else:
        record.body = body
        record.content_type = content_type
    return record


def _read_body(warc_record: Any, max_bytes: int) -> bytes:
    """Return at most `max_bytes` + 1 decoded bytes.

    Some archivers decode the body and keep its headers, so a coding that does not apply is ignored.
    """
    headers = warc_record.http_headers.headers if warc_record.http_headers else ()
    codings = [
        coding.strip()
        for header_name in ("content-encoding", "transfer-encoding")
        for name, value in headers
        if name.lower() == header_name
        for coding in value.lower().split(",")
    ]
    stream = ChunkedDataReader(warc_record.raw_stream) if "chunked" in codings else warc_record.raw_stream
    body: bytes = stream.read(max_bytes + 1)
    for coding in reversed(dict.fromkeys(codings)):
        if len(body) > max_bytes or body.startswith(b"<!"):
            break
        if codec := _WARCIO_CODECS.get(coding):
            body = BufferedReader(io.BytesIO(body), decomp_type=codec).read(max_bytes + 1)
        elif codec := _ARROW_CODECS.get(coding):
            with suppress(OSError):
                body = pa.CompressedInputStream(pa.BufferReader(body), codec).read(max_bytes + 1) or body
    return body
