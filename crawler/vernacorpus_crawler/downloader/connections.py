"""Adapts aiohttp's connections to the open web: malformed responses, older TLS servers and the open-file limit."""

import asyncio
import re
import resource
import ssl
from contextlib import suppress
from functools import partial
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp_socks import ProxyConnector

# Chromium's limit.
MAX_HEAD_BYTES = 256 * 1024
# For the frontier, WARC files, DNS lookups, imports and the browser's pipes.
_RESERVED_FILE_COUNT = 64
_TARGET_OPEN_FILE_LIMIT = 8192
# Python's defaults, followed by the RSA key exchange and SHA-1 suites that Chromium also offers.
_TLS_CIPHERS = "@SECLEVEL=2:ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:DHE+AES:kRSA+AESGCM:kRSA+AES:!aNULL:!aDSS:!AESCCM"

_HEAD_TERMINATOR = re.compile(rb"\n\r?\n")
_INTERIM_STATUS_LINE = re.compile(rb"HTTP/\S+ +1\d\d")
_HEADER_NAME = re.compile(rb"[\w!#$%&'*+.^`|~-]+")
_LINE_FOLDING = re.compile(rb"\n[ \t]+")
_CONTROL_BYTES = bytes([*range(0x09), *range(0x0B, 0x20), 0x7F])


def create_tls_context() -> ssl.SSLContext:
    """Verify the certificate chain and the host name, and otherwise accept what Chromium accepts."""
    context = ssl.create_default_context()
    # Strict mode rejects certificates that lack an Authority Key Identifier, for example.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.options |= ssl.OP_LEGACY_SERVER_CONNECT
    context.set_ciphers(_TLS_CIPHERS)
    context.set_alpn_protocols(["http/1.1"])
    return context


def normalize_response_head(head: bytes) -> bytes:
    """Rewrite a status line and headers that Chromium accepts into a form that aiohttp's parser accepts."""
    head = head[max(head.find(b"HTTP/"), 0) :].translate(None, _CONTROL_BYTES)
    status_line, *lines = _LINE_FOLDING.sub(b" ", head).split(b"\n")
    output_lines = [status_line]
    content_lengths: set[bytes] = set()
    is_chunked = False
    for line in lines:
        name, colon, value = line.partition(b":")
        name = name.rstrip()
        if not colon or not _HEADER_NAME.fullmatch(name):
            continue
        match name.lower():
            case b"content-length":
                content_lengths.update(filter(bytes.isdigit, map(bytes.strip, value.split(b","))))
            case b"transfer-encoding":
                is_chunked |= b"chunked" in value.lower()
            case b"content-encoding":
                output_lines.append(name + b":" + value.lower().replace(b"x-gzip", b"gzip"))
            case _:
                output_lines.append(name + b":" + value)
    if is_chunked:
        output_lines.append(b"Transfer-Encoding: chunked")
    else:
        # Conflicting lengths remain, so the response is rejected, as it is by Chromium.
        output_lines += [b"Content-Length: " + length for length in content_lengths]
    return b"\r\n".join(output_lines) + b"\r\n\r\n"


class _NormalizingProtocol(asyncio.Protocol):
    """Wraps aiohttp's protocol for one connection, and normalizes the head of each response."""

    def __init__(self, protocol: ResponseHandler) -> None:
        self._protocol = protocol
        # None while a body is being received.
        self._head_buffer: bytearray | None = None

    def expect_response(self) -> None:
        self._head_buffer = bytearray()

    def data_received(self, data: bytes) -> None:
        if (buffer := self._head_buffer) is None:
            self._protocol.data_received(data)
            return
        search_start = max(len(buffer) - 2, 0)
        buffer += data
        while terminator := _HEAD_TERMINATOR.search(buffer, search_start):
            head = normalize_response_head(bytes(buffer[: terminator.start()]))
            del buffer[: terminator.end()]
            search_start = 0
            if head.isspace() or _INTERIM_STATUS_LINE.match(head):
                continue
            self._head_buffer = None
            # Passed separately, the response is already delivered if bytes after its body make the parser fail.
            self._protocol.data_received(head)
            if buffer:
                self._protocol.data_received(bytes(buffer))
            return
        if len(buffer) > MAX_HEAD_BYTES:
            self._protocol.set_exception(aiohttp.ClientPayloadError(f"Headers exceed {MAX_HEAD_BYTES} bytes"))
            self._protocol.abort()

    def eof_received(self) -> None:
        self._protocol.eof_received()

    def connection_lost(self, exc: Exception | None) -> None:
        self._protocol.connection_lost(exc)

    def pause_writing(self) -> None:
        self._protocol.pause_writing()

    def resume_writing(self) -> None:
        self._protocol.resume_writing()


class ConnectionLimiter:
    """Keeps the active and idle connections of all sessions within the process's limit on open files."""

    def __init__(self) -> None:
        # An active connection may hold two sockets while it tries IPv6 and IPv4, so it gets two of three shares.
        self._max_idle_count = max((_raise_open_file_limit() - _RESERVED_FILE_COUNT) // 3, 1)
        self.active_slots = asyncio.Semaphore(self._max_idle_count)
        # In order of release, so the first key is the least recently used.
        self._idle_transports: dict[asyncio.Transport, None] = {}

    def track_connection(self, connection: Connection, transport: asyncio.Transport) -> None:
        self._idle_transports.pop(transport, None)
        connection.add_callback(partial(self._mark_idle, transport))

    def _mark_idle(self, transport: asyncio.Transport) -> None:
        self._idle_transports[transport] = None
        if len(self._idle_transports) > self._max_idle_count:
            oldest_transport = next(iter(self._idle_transports))
            del self._idle_transports[oldest_transport]
            if not oldest_transport.is_closing():
                oldest_transport.abort()


class TcpConnector(aiohttp.TCPConnector):
    """Applies the response normalization and the `limiter` to each connection."""

    def __init__(self, *, limiter: ConnectionLimiter, **options: Any) -> None:
        super().__init__(limit=0, **options)
        self._limiter = limiter

    async def connect(self, *args: Any, **kwargs: Any) -> Connection:
        connection = await super().connect(*args, **kwargs)
        if (transport := connection.transport) and connection.protocol is not None:
            protocol = transport.get_protocol()
            if not isinstance(protocol, _NormalizingProtocol):
                protocol = _NormalizingProtocol(connection.protocol)
                transport.set_protocol(protocol)
            protocol.expect_response()
            self._limiter.track_connection(connection, transport)
        return connection


class SocksConnector(TcpConnector, ProxyConnector):
    """A `TcpConnector` that connects through a SOCKS5 proxy."""


def _raise_open_file_limit() -> int:
    """Raise the soft limit toward the hard limit, and return the number of files that the crawl may open."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    target_limit = _TARGET_OPEN_FILE_LIMIT
    if hard_limit != resource.RLIM_INFINITY:
        target_limit = min(target_limit, hard_limit)
    if soft_limit == resource.RLIM_INFINITY or soft_limit >= target_limit:
        return target_limit
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (target_limit, hard_limit))
        return target_limit
    return soft_limit
