"""Access remote input files: whole, with retries, and with the plan's User-Agent."""

import errno
import logging
import random
import shutil
import socket
import ssl
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException, IncompleteRead
from importlib import metadata
from pathlib import Path
from typing import IO, Any
from urllib.error import HTTPError, URLError

import fsspec
import xxhash

from vernacorpus_core.errors import UserError
from vernacorpus_core.workspace.storage import Workspace, get_filesystem, translate_remote_errors

logger = logging.getLogger(__name__)

_RETRY_DELAYS_SECONDS = (1, 2, 4, 8, 16, 32)
_MAX_UNREACHABLE_RETRIES = 2
_MAX_RETRY_AFTER_SECONDS = 300
_MAX_CONCURRENT_REQUESTS = 8
_TRANSIENT_ERRORS = (ConnectionError, TimeoutError, IncompleteRead, ssl.SSLEOFError)
# s3fs reports the statuses 500 to 504 with these.
_TRANSIENT_ERRNOS = (errno.EBUSY, errno.EIO, getattr(errno, "EREMOTEIO", errno.EIO))
_TIMEOUT_SECONDS = 60
_RETRYABLE_CLIENT_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
# A presigned URL is valid for GET only, and some servers do not implement HEAD.
_HEAD_REFUSED_STATUSES = (HTTPStatus.FORBIDDEN, HTTPStatus.METHOD_NOT_ALLOWED, HTTPStatus.NOT_IMPLEMENTED)
_VERSIONS_DIRECTORY = "input_versions"


def is_remote(path: str) -> bool:
    return "://" in path


def is_http(path: str) -> bool:
    return path.lower().startswith(("http://", "https://"))


def format_version(info: dict[str, Any]) -> str:
    """Return a string that changes with a file's content, from its fsspec `info`."""
    return f"{info.get('size')}:{info.get('ETag') or info.get('mtime') or ''}"


@dataclass(frozen=True, slots=True)
class RemoteClient:
    """Each method raises `UserError` for a permanent failure, and when its retries are exhausted."""

    # The plan's contact URL.
    contact: str | None

    @property
    def user_agent(self) -> str:
        contact_comment = f"; +{self.contact}" if self.contact else ""
        return f"Mozilla/5.0 (compatible; vernacorpus/{metadata.version('vernacorpus')}{contact_comment})"

    def get_filesystem(self, url: str) -> tuple[Any, str]:
        filesystem, path = get_filesystem(url)
        if is_http(url):
            filesystem = fsspec.filesystem("http", headers={"User-Agent": self.user_agent})
        elif "s3" in filesystem.protocol:
            config = filesystem.config_kwargs | {"user_agent": self.user_agent}
            filesystem = fsspec.filesystem("s3", config_kwargs=config, max_concurrency=1)
        return filesystem, path

    def fetch_version(self, url: str) -> str | None:
        """Return a string that changes with the file's content, or None if there is no such file."""
        return call_with_retries(url, lambda: self._fetch_version_once(url))

    @contextmanager
    def download_temporary_copy(self, url: str, directory: Path) -> Iterator[IO[bytes]]:
        """Yield a temporary copy in `directory`. It has no name, so a killed worker leaves no file behind."""
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=directory) as file:
            call_with_retries(url, lambda: self._download_once(url, file))
            file.seek(0)
            yield file

    def _fetch_version_once(self, url: str) -> str | None:
        try:
            if not is_http(url):
                filesystem, path = self.get_filesystem(url)
                return format_version(filesystem.info(path, refresh=True))
            with self._send_request(url, "HEAD") as response:
                return ":".join(response.headers.get(name, "") for name in ("Content-Length", "ETag", "Last-Modified"))
        except FileNotFoundError:
            return None
        except HTTPError as error:
            if error.code in _HEAD_REFUSED_STATUSES:
                return ""
            raise

    def _download_once(self, url: str, file: IO[bytes]) -> None:
        file.seek(0)
        file.truncate()
        if not is_http(url):
            filesystem, path = self.get_filesystem(url)
            filesystem.get_file(path, f"/dev/fd/{file.fileno()}")
            return
        with self._send_request(url, "GET") as response:
            shutil.copyfileobj(response, file)
            if response.length:
                raise ConnectionError(f"the connection closed {response.length:,} bytes before the end")

    def _send_request(self, url: str, method: str) -> Any:
        from urllib.request import Request, urlopen

        from w3lib.url import safe_url_string

        request = Request(safe_url_string(url), headers={"User-Agent": self.user_agent}, method=method)
        try:
            return urlopen(request, timeout=_TIMEOUT_SECONDS)
        except HTTPError as error:
            error.close()
            if error.code in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
                raise FileNotFoundError(str(error)) from None
            raise


def call_with_retries[Result](url: str, function: Callable[[], Result]) -> Result:
    """Call `function`, which accesses `url`, with exponential backoff after each transient failure."""
    with translate_remote_errors(url):
        for attempt, base_delay in enumerate(_RETRY_DELAYS_SECONDS):
            try:
                return function()
            except (OSError, HTTPException) as error:
                if attempt >= _get_retry_limit(error):
                    raise
                # Jitter keeps workers from retrying in lockstep.
                delay = max(base_delay * random.uniform(1, 1.5), _get_retry_after(error))
                logger.warning("Cannot read %s: %s. Retrying in %.0f s.", url, error, delay)
                time.sleep(delay)
        return function()


def _get_retry_limit(error: BaseException) -> int:
    if isinstance(error, HTTPError):
        is_transient = error.code >= HTTPStatus.INTERNAL_SERVER_ERROR or error.code in _RETRYABLE_CLIENT_STATUSES
        return len(_RETRY_DELAYS_SECONDS) if is_transient else 0
    if isinstance(error, URLError) and isinstance(error.reason, OSError):
        error = error.reason
    if isinstance(error, ConnectionRefusedError | socket.gaierror):
        # These usually mean a mistyped URL.
        return _MAX_UNREACHABLE_RETRIES
    is_transient = isinstance(error, _TRANSIENT_ERRORS) or getattr(error, "errno", None) in _TRANSIENT_ERRNOS
    return len(_RETRY_DELAYS_SECONDS) if is_transient else 0


def _get_retry_after(error: Exception) -> int:
    seconds = error.headers.get("Retry-After", "") if isinstance(error, HTTPError) else ""
    return min(int(seconds), _MAX_RETRY_AFTER_SECONDS) if seconds.isdecimal() else 0


def record_first_version(workspace: Workspace, client: RemoteClient, url: str) -> None:
    """Store the version that `url` has at its first download, for `find_changed_versions`."""
    name = _get_version_file(url)
    if not workspace.fs.exists(workspace.path(name)):
        if (version := client.fetch_version(url)) is None:
            raise UserError(f"There is no file at {url}. Check the URL.")
        workspace.put(name, version.encode())


def find_changed_versions(workspace: Workspace, client: RemoteClient, urls: list[str]) -> dict[str, str | None]:
    """Return the current version of each file that has changed since its first download, or None if it is gone.

    A file that was never downloaded costs no request, so work on a long list starts at once.
    """
    version_files = workspace.list_file_sizes(_VERSIONS_DIRECTORY) if urls else {}
    known_urls = [url for url in urls if _get_version_file(url) in version_files]

    def fetch_versions(url: str) -> tuple[str, str | None]:
        return workspace.fs.cat_file(workspace.path(_get_version_file(url))).decode(), client.fetch_version(url)

    with ThreadPoolExecutor(_MAX_CONCURRENT_REQUESTS) as pool:
        versions = zip(known_urls, pool.map(fetch_versions, known_urls), strict=True)
        return {url: current for url, (first, current) in versions if current != first}


def _get_version_file(url: str) -> str:
    return f"{_VERSIONS_DIRECTORY}/{xxhash.xxh3_128_hexdigest(url.encode())}"
