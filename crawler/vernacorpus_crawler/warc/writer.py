"""Writes responses to a WARC file, which stays in the local open/ directory until it is complete."""

import base64
import hashlib
import os
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache, partial
from http.client import responses as status_phrases
from pathlib import Path
from typing import BinaryIO

from isal import isal_zlib
from scrapy.http import Response

from vernacorpus_core.workspace import provenance
from vernacorpus_core.workspace.provenance import Provenance
from vernacorpus_crawler.downloader.messages import get_header_pairs, is_rendered
from vernacorpus_crawler.frontier.entry import FrontierEntry
from vernacorpus_crawler.frontier.store import WarcCheckpoint
from vernacorpus_crawler.job import CrawlJob
from vernacorpus_crawler.robots.site_policy import CHECKED_SITE_FILES
from vernacorpus_crawler.warc.uploader import create_open_directory, sync_directory

MAX_FILE_BYTES = 256 << 20
# Bounds what must be fetched again if a machine is lost together with its open file.
_MAX_FILE_SECONDS = 900
_BUFFER_BYTES = 1 << 20
# The body is stored decoded, and a cookie may identify a session.
_DROPPED_HEADERS = {"content-encoding", "content-length", "transfer-encoding", "set-cookie"}
_GZIP_WBITS = 31


class WarcWriter:
    def __init__(self, job: CrawlJob, worker_id: str) -> None:
        self._identities = job.identities
        self._directory = create_open_directory(job.workspace)
        self._worker_id = worker_id
        self._file: BinaryIO | None = None
        self._opened_at = 0.0
        self._checkpoint_size = 0

    def write_response(self, entry: FrontierEntry, response: Response, request_locale: str | None = None) -> None:
        """Append one record as one gzip member. `request_locale` sent the request, if `entry.locale` did not."""
        identity = self._identities[request_locale or entry.locale]
        # A downloader middleware may have rewritten the URL.
        redirects = entry.redirects if response.url == entry.url else (*entry.redirects, entry.url)
        record_provenance = Provenance(
            locale=entry.locale,
            accept_language=identity.accept_language,
            timezone=identity.timezone,
            proxy_country=identity.country,
            country_verified=identity.country_verified,
            rendered=is_rendered(response),
            seed=entry.seed,
            seed_origin=entry.seed_origin,
            seed_genre=entry.seed_genre,
            purpose=entry.purpose,
            hreflang=entry.hreflang,
            redirects=redirects,
            opt_out_checks=CHECKED_SITE_FILES,
        )
        # Images are already compressed.
        compression_level = 0 if entry.purpose == "image" else 1
        member = isal_zlib.compress(_serialize_record(response, record_provenance), compression_level, _GZIP_WBITS)
        (self._file or self._open_file()).write(member)

    def create_checkpoint(self, *, is_final: bool = False) -> WarcCheckpoint | None:
        """Return a checkpoint for the records so far, or None if there is nothing to commit.

        The checkpoint is final if `is_final` is set or the file is due for rotation. The next record opens a new file.
        """
        file = self._file
        if not file:
            return None
        size = file.tell()
        is_final = is_final or size >= MAX_FILE_BYTES or time.monotonic() - self._opened_at >= _MAX_FILE_SECONDS
        if size == self._checkpoint_size and not is_final:
            return None
        sync_file = partial(_sync_file, file, is_new=not self._checkpoint_size, is_final=is_final)
        self._checkpoint_size = size
        if is_final:
            self._file = None
        return WarcCheckpoint(file_name=Path(file.name).name, size=size, sync_file=sync_file, is_final=is_final)

    def close(self) -> None:
        """A file is still open only after a failure. Its unflushed records are uncommitted, so they may be lost."""
        if self._file:
            with suppress(OSError):
                self._file.close()

    def _open_file(self) -> BinaryIO:
        name = f"{datetime.now(UTC):%Y%m%d%H%M%S%f}-{self._worker_id}"
        self._file = (self._directory / name).open("xb", buffering=_BUFFER_BYTES)
        self._opened_at = time.monotonic()
        self._checkpoint_size = 0
        return self._file


def _sync_file(file: BinaryIO, *, is_new: bool, is_final: bool) -> None:
    """Runs in a thread while the event loop may append to `file`. A buffered writer has its own lock."""
    file.flush()
    os.fsync(file.fileno())
    if is_new:
        sync_directory(Path(file.name).parent)
    if is_final:
        file.close()


@lru_cache(maxsize=4096)
def _serialize_provenance(record_provenance: Provenance) -> str:
    """Most pages of a seed have the same provenance."""
    return record_provenance.to_header()


def _serialize_record(response: Response, record_provenance: Provenance) -> bytes:
    body = response.body
    header_lines = "".join(
        f"{name}: {value}\r\n" for name, value in get_header_pairs(response) if name.lower() not in _DROPPED_HEADERS
    )
    status_line = f"HTTP/1.1 {response.status} {status_phrases.get(response.status, '')}"
    http_head = f"{status_line}\r\n{header_lines}Content-Length: {len(body)}\r\n\r\n".encode("latin-1", "replace")
    warc_head = (
        "WARC/1.1\r\nWARC-Type: response\r\n"
        f"WARC-Record-ID: <urn:uuid:{uuid.uuid4()}>\r\n"
        f"WARC-Date: {time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime())}\r\n"
        f"WARC-Target-URI: {response.url}\r\n"
        f"WARC-Payload-Digest: sha1:{base64.b32encode(hashlib.sha1(body).digest()).decode()}\r\n"
        f"{provenance.PROVENANCE_HEADER}: {_serialize_provenance(record_provenance)}\r\n"
        "Content-Type: application/http; msgtype=response\r\n"
        f"Content-Length: {len(http_head) + len(body)}\r\n\r\n"
    )
    return b"".join((warc_head.encode(), http_head, body, b"\r\n\r\n"))
