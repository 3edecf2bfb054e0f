"""Finds and deletes records in the crawl's WARC files, in which each record is one gzip member."""

import io
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from isal import isal_zlib
from warcio.statusandheaders import StatusAndHeaders, StatusAndHeadersParser

from vernacorpus_core.errors import UserError
from vernacorpus_core.workspace import provenance
from vernacorpus_core.workspace.storage import Workspace

_GZIP_MAGIC = b"\x1f\x8b\x08"
_GZIP_WINDOW_BITS = 31
_CHUNK_BYTES = 1 << 14
_HEADER_END = b"\r\n\r\n"
_MAX_HEADER_BYTES = 1 << 20
_HEADER_PARSER = StatusAndHeadersParser(["WARC/"], verify=False)


class WarcMember(NamedTuple):
    """The bytes from `start` to `end` of a WARC file."""

    start: int
    end: int
    is_damaged: bool = False
    url: str | None = None
    provenance: provenance.Provenance = provenance.Provenance()

    @property
    def source_urls(self) -> list[str]:
        return [self.url, *self.provenance.redirects] if self.url else []


def iter_warc_members(data: bytes, name: str) -> Iterator[WarcMember]:
    """Yield members that cover all of `data`, the content of the file `name`."""
    start = 0
    while start < len(data):
        try:
            member = _read_member(data, start, name)
        except isal_zlib.error, ValueError, EOFError:
            next_start = data.find(_GZIP_MAGIC, start + 1)
            member = WarcMember(start=start, end=len(data) if next_start < 0 else next_start, is_damaged=True)
        yield member
        start = member.end


def delete_warc_members(workspace: Workspace, name: str, members: Iterable[WarcMember]) -> None:
    """Replace the file `name` atomically with a copy that lacks `members`, which are in file order."""
    data = memoryview(workspace.fs.cat_file(workspace.path(name)))
    offsets = [0, *itertools.chain.from_iterable((member.start, member.end) for member in members), len(data)]
    if remaining_data := b"".join(data[start:end] for start, end in itertools.batched(offsets, 2, strict=True)):
        workspace.put(name, remaining_data)
    else:
        workspace.remove([name])


def _read_member(data: bytes, start: int, name: str) -> WarcMember:
    decompressor = isal_zlib.decompressobj(_GZIP_WINDOW_BITS)
    head = b""
    content_size = 0
    end = start
    while not decompressor.eof:
        if not (chunk := data[end : end + _CHUNK_BYTES]):
            raise EOFError
        content = decompressor.decompress(chunk)
        if _HEADER_END not in head and len(head) < _MAX_HEADER_BYTES:
            head += content
        content_size += len(content)
        end += len(chunk)
    if not head.startswith(b"WARC/"):
        raise ValueError("The gzip member is not a WARC record.")
    header_size = head.index(_HEADER_END) + len(_HEADER_END)
    headers: StatusAndHeaders = _HEADER_PARSER.parse(io.BytesIO(head[:header_size]))
    if content_size > header_size + int(headers.get_header("Content-Length", "")) + len(_HEADER_END):
        raise UserError(
            f"{name} has several records in one gzip member, so `crawl` did not write it. "
            "Move it out of warc/, and name it with `curate --input`."
        )
    return WarcMember(
        start=start,
        end=end - len(decompressor.unused_data),
        url=headers.get_header("WARC-Target-URI", "").strip("<>") or None,
        provenance=provenance.Provenance.from_header(headers.get_header(provenance.PROVENANCE_HEADER)),
    )
