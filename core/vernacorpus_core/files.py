"""Open a user's file in any supported compression and text encoding. The content decides, never the file name."""

import bz2
import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Buffer, Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from enum import StrEnum
from functools import partial
from os import PathLike
from typing import IO, Protocol

from isal import igzip_lib

BUFFER_BYTES = 1 << 16
# Directory entries, and the metadata that macOS adds to an archive.
_IGNORED_MEMBERS = re.compile(r"/$|^__MACOSX/|\.DS_Store$")
# The skippable frame in which a .warc.zst file stores its dictionary.
_ZSTD_DICTIONARY_FRAME = b"\x5d\x2a\x4d\x18"
_ZSTD_DICTIONARY_MAGIC = b"\x37\xa4\x30\xec"
_MAX_DICTIONARY_BYTES = 16 << 20
# Accept the output of `zstd --long=31`.
_ZSTD_OPTIONS: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}

type Source = str | PathLike[str] | IO[bytes]


class Compression(StrEnum):
    GZIP = "gzip"
    ZSTD = "zstd"
    BZIP2 = "bz2"
    XZ = "xz"
    ZIP = "zip"


_SIGNATURES = {
    Compression.GZIP: re.compile(rb"\x1f\x8b\x08"),
    # A data frame, or one of the 16 types of skippable frame.
    Compression.ZSTD: re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
    Compression.BZIP2: re.compile(rb"BZh[1-9]"),
    Compression.XZ: re.compile(rb"\xfd7zXZ"),
    Compression.ZIP: re.compile(rb"PK\x03\x04"),
}


class CorruptFileError(OSError):
    """The compressed data is invalid or truncated. Any other `OSError` is a failure of the storage."""


def detect_compression(head: bytes) -> Compression | None:
    """Return the compression of a file that starts with `head`."""
    return next((compression for compression, signature in _SIGNATURES.items() if signature.match(head)), None)


def iter_members(source: Source) -> Iterator[tuple[str, io.BufferedReader]]:
    """Yield the name and decompressed stream of each member of a ZIP archive. Any other file has one member, "".

    `source` is a local path or a seekable binary file. A stream returns all data that precedes any corruption, and
    then raises `CorruptFileError`. It is valid while this iterator is open.
    """
    with _open_source(source) as file:
        compression = detect_compression(file.read(8))
        file.seek(0)
        if compression is not Compression.ZIP:
            yield "", _decompress(file.read)
            return
        with _translate_zip_errors():
            archive = zipfile.ZipFile(file)
        for member in archive.infolist():
            if not _IGNORED_MEMBERS.search(member.filename):
                with _translate_zip_errors():
                    member_file = archive.open(member)
                yield member.filename, _decompress(_translate_zip_errors()(member_file.read))


def read_bytes(source: Source) -> bytes:
    """Return the decompressed content of a file, or of a ZIP archive with one member."""
    contents = [stream.read() for _, stream in iter_members(source)]
    if len(contents) != 1:
        raise OSError(f"the ZIP archive has {len(contents)} members, expected 1")
    return contents[0]


def read_text(source: Source) -> str:
    """Return the decompressed and decoded content of a file."""
    return decode_text(read_bytes(source))


def decode_text(data: bytes) -> str:
    """Decode a whole file that an editor or a spreadsheet saved, in a Unicode or legacy encoding."""
    from turbohtml.detect import detect

    return data.decode(detect(data).codec or "utf-8", "replace").removeprefix("\ufeff")


def decode_stream(stream: io.BufferedReader, errors: str = "replace") -> io.TextIOWrapper:
    """Decode a UTF-8, UTF-16 or UTF-32 stream of `iter_members` that may be too large for `decode_text`."""
    return io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4]), errors)


def open_chunks(chunks: Iterator[bytes]) -> io.BufferedReader:
    """Return a stream that reads the concatenation of `chunks` lazily."""
    return io.BufferedReader(_ChunkStream(chunks), BUFFER_BYTES)


@contextmanager
def _open_source(source: Source) -> Iterator[IO[bytes]]:
    if isinstance(source, str | PathLike):
        with open(source, "rb") as file:
            yield file if file.seekable() else io.BytesIO(file.read())
    else:
        source.seek(0)
        yield source


@contextmanager
def _translate_zip_errors() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, RuntimeError) as error:
        # zipfile raises RuntimeError for an encrypted member and for an unknown compression method.
        raise CorruptFileError(str(error)) from None


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


def _decompress(read: Callable[[int], bytes]) -> io.BufferedReader:
    return open_chunks(_iter_chunks(read))


def _iter_chunks(read: Callable[[int], bytes]) -> Iterator[bytes]:
    """Decompress consecutive members or frames. The libraries' file objects lose buffered data at a truncation."""
    data = read(BUFFER_BYTES)
    create_decompressor: Callable[[], _Decompressor]
    match detect_compression(data):
        case Compression.GZIP:
            create_decompressor = partial(igzip_lib.IgzipDecompressor, flag=igzip_lib.DECOMP_GZIP)
        case Compression.ZSTD:
            dictionary = None
            if data.startswith(_ZSTD_DICTIONARY_FRAME):
                frame_bytes = min(int.from_bytes(data[4:8], "little"), _MAX_DICTIONARY_BYTES)
                data += read(frame_bytes)
                dictionary = _load_zstd_dictionary(data[8 : 8 + frame_bytes])
            create_decompressor = partial(zstd.ZstdDecompressor, dictionary, _ZSTD_OPTIONS)
        case Compression.BZIP2:
            create_decompressor = bz2.BZ2Decompressor
        case Compression.XZ:
            create_decompressor = lzma.LZMADecompressor
        case _:
            yield data
            yield from iter(partial(read, BUFFER_BYTES), b"")
            return
    while data:
        # Block devices and xz pad between members with zeros.
        if data := data.lstrip(b"\0"):
            decompressor = create_decompressor()
            yield from _iter_member_chunks(decompressor, data, read)
            data = decompressor.unused_data
        data = data or read(BUFFER_BYTES)


def _iter_member_chunks(decompressor: _Decompressor, data: bytes, read: Callable[[int], bytes]) -> Iterator[bytes]:
    while True:
        try:
            chunk = decompressor.decompress(data, BUFFER_BYTES)
        except (OSError, igzip_lib.IsalError, lzma.LZMAError, zstd.ZstdError) as error:
            raise CorruptFileError(f"invalid compressed data ({error})") from None
        yield chunk
        if decompressor.eof:
            return
        data = read(BUFFER_BYTES) if decompressor.needs_input else b""
        if not data and not chunk and decompressor.needs_input:
            raise CorruptFileError("the compressed data is truncated")


def _load_zstd_dictionary(frame: bytes) -> zstd.ZstdDict | None:
    if detect_compression(frame) is Compression.ZSTD:
        frame = _decompress(io.BytesIO(frame).read).read(_MAX_DICTIONARY_BYTES)
    return zstd.ZstdDict(frame) if frame.startswith(_ZSTD_DICTIONARY_MAGIC) else None


class _ChunkStream(io.RawIOBase):
    """A stream over `chunks`. It fills each buffer, so that `peek` returns a whole buffer."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._pending = memoryview(b"")
        self._offset = 0
        self._error: CorruptFileError | None = None

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._offset

    def readinto(self, buffer: Buffer) -> int:
        size = 0
        # A stored error's traceback keeps this frame alive, and the caller cannot resize a buffer that is still viewed.
        with memoryview(buffer) as target:
            while size < len(target) and self._refill_buffer():
                chunk = self._pending[: len(target) - size]
                target[size : size + len(chunk)] = chunk
                self._pending = self._pending[len(chunk) :]
                size += len(chunk)
        if self._error and not size:
            raise self._error
        self._offset += size
        return size

    def _refill_buffer(self) -> bool:
        if not self._pending:
            try:
                self._pending = memoryview(next(filter(None, self._chunks), b""))
            except CorruptFileError as error:
                self._error = error
        return bool(self._pending)
