"""Sends one HTTP request with a locale's headers, cookies and proxy."""

import asyncio
import base64
import socket
import ssl
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import aiohttp
import yarl
from aiohttp.abc import AbstractResolver, ResolveResult
from scrapy import Request
from scrapy.http import Response
from scrapy.utils.python import to_unicode

from vernacorpus_core.errors import UserError
from vernacorpus_core.text.parsing import get_media_type
from vernacorpus_core.text.pdf import MAX_PDF_BYTES, is_pdf, may_be_pdf
from vernacorpus_crawler.downloader.address_guard import AddressGuard
from vernacorpus_crawler.downloader.connections import (
    MAX_HEAD_BYTES,
    ConnectionLimiter,
    SocksConnector,
    TcpConnector,
    create_tls_context,
)
from vernacorpus_crawler.downloader.errors import NETWORK_ERRORS, classify_error
from vernacorpus_crawler.downloader.identity import Identity
from vernacorpus_crawler.downloader.messages import SUCCESS_STATUSES, BodyLimits, build_response
from vernacorpus_crawler.downloader.proxy_faults import PROBE_URL, ProxyFaultDetector, has_proxy_error_header
from vernacorpus_crawler.frontier.entry import RetryRequest, SkipRequest

RESPONSE_TIMEOUT_SECONDS = 60.0
_CONNECT_TIMEOUT_SECONDS = 15.0
_DNS_CACHE_SECONDS = 300
_ERROR_PAGE_LIMITS = BodyLimits(max_bytes=256_000, truncate=True)
_SNIFFED_BYTES = 1024
_MAX_HEADER_COUNT = 10_000
_MAX_COOKIES = 50_000
_REQUESTS_PER_CLEANUP = 1000


@dataclass(slots=True)
class _PooledSession:
    session: aiohttp.ClientSession
    last_use_time: float = 0.0


class _HttpProxy(NamedTuple):
    """The credentials are separate from `url`, so that no URL in a library's exception contains the password."""

    url: yarl.URL | None = None
    auth_headers: dict[str, str] | None = None


class HttpClient:
    """Enforces the address guard and the size and time limits. Proxy environment variables are ignored."""

    def __init__(self, guard: AddressGuard, timeout_seconds: float = RESPONSE_TIMEOUT_SECONDS) -> None:
        self._guard = guard
        self._timeout_seconds = timeout_seconds
        self._limiter = ConnectionLimiter()
        # The key is (locale, SOCKS proxy URL), since aiohttp can only set a SOCKS proxy for a whole session.
        self._sessions: dict[tuple[str, str | None], _PooledSession] = {}
        self._cookie_jars: dict[str, aiohttp.CookieJar] = {}
        self._fault_detectors: defaultdict[str | None, ProxyFaultDetector] = defaultdict(ProxyFaultDetector)
        self._request_count = 0
        # Includes the responses that were skipped.
        self.received_bytes_by_locale: Counter[str] = Counter()

    async def send_request(self, request: Request, identity: Identity, limits: BodyLimits) -> Response:
        """Return the site's response, of any status, or raise `SkipRequest` or `RetryRequest`. Follows no redirect."""
        self._guard.check_url(request.url)
        if request.meta.get("proxy"):
            raise UserError("A middleware set Request.meta['proxy']. Set the plan's `proxy` key instead.")
        proxy_url = identity.get_proxy_url(request.url)
        response = await self._transfer_response(request, identity, proxy_url, limits)
        if response.status == 407 and proxy_url:
            raise RetryRequest("proxy_auth")
        if has_proxy_error_header(response):
            raise RetryRequest("proxy_error")
        if proxy_url and request.url.startswith("http://"):
            send_probe = partial(self._send_probe, identity, proxy_url)
            if await self._fault_detectors[identity.proxy].is_proxy_response(response, send_probe):
                raise RetryRequest("proxy_error")
        return response

    def get_cookie_jar(self, locale: str) -> aiohttp.CookieJar:
        if locale not in self._cookie_jars:
            self._cookie_jars[locale] = aiohttp.CookieJar(unsafe=True, quote_cookie=False)
        return self._cookie_jars[locale]

    async def close(self) -> None:
        while self._sessions:
            _, pooled_session = self._sessions.popitem()
            await pooled_session.session.close()

    @cached_property
    def _tls_context(self) -> ssl.SSLContext:
        return create_tls_context()

    async def _send_probe(self, identity: Identity, proxy_url: str) -> Response:
        return await self._transfer_response(Request(PROBE_URL), identity, proxy_url, _ERROR_PAGE_LIMITS)

    async def _transfer_response(
        self, request: Request, identity: Identity, proxy_url: str | None, limits: BodyLimits
    ) -> Response:
        socks_url = proxy_url if proxy_url and proxy_url.startswith("socks") else None
        http_proxy = _parse_http_proxy(proxy_url) if proxy_url and not socks_url else _HttpProxy()
        is_plain_http = request.url.startswith("http://")
        uses_tls = not is_plain_http or (proxy_url or "").startswith("https://")
        # Another Host header would select a virtual host whose robots.txt was not read.
        headers = [(name, value) for name, value in request.headers.to_tuple_list() if name.lower() != "host"]
        # Inside a CONNECT tunnel, this header would reach the site.
        if http_proxy.auth_headers and is_plain_http:
            headers += http_proxy.auth_headers.items()
        self._request_count += 1
        if self._request_count % _REQUESTS_PER_CLEANUP == 0:
            await self._release_unused_resources()
        try:
            async with (
                self._limiter.active_slots,
                self._get_session(identity, socks_url).request(
                    request.method,
                    yarl.URL(request.url, encoded=True),
                    headers=headers,
                    cookies=_get_request_cookies(request),
                    data=request.body or None,
                    proxy=http_proxy.url,
                    proxy_headers=http_proxy.auth_headers,
                    ssl=self._tls_context if uses_tls else True,
                    allow_redirects=False,
                ) as client_response,
            ):
                return await self._read_response(request, client_response, identity.locale, limits)
        except NETWORK_ERRORS as error:
            classified_error = classify_error(error, http_proxy.url)
        # Raised outside the handler, so that it has no `__context__` with the library's message.
        raise classified_error

    async def _read_response(
        self, request: Request, client_response: aiohttp.ClientResponse, locale: str, limits: BodyLimits
    ) -> Response:
        headers = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in client_response.raw_headers]
        status = client_response.status
        max_bytes, truncate, accepts_content_type, accepts_pdf = limits if status < 300 else _ERROR_PAGE_LIMITS
        chunks = []
        body_size = 0
        try:
            content_type = client_response.headers.get("Content-Type")
            if accepts_content_type and status in SUCCESS_STATUSES and not accepts_content_type(content_type):
                if accepts_pdf and may_be_pdf(content_type):
                    chunks.append(await _read_first_bytes(client_response.content))
                    body_size = len(chunks[0])
                if not chunks or not is_pdf(chunks[0], content_type):
                    raise SkipRequest(f"type:{get_media_type(content_type)[:60].encode('ascii', 'replace').decode()}")
                max_bytes = MAX_PDF_BYTES
            declared_size = 0 if truncate else client_response.content_length or 0
            while max(body_size, declared_size) <= max_bytes and (chunk := await client_response.content.readany()):
                chunks.append(chunk)
                body_size += len(chunk)
            if max(body_size, declared_size) > max_bytes and not truncate:
                raise SkipRequest("too_large", f"over {max_bytes:,} bytes")
        except aiohttp.SocketTimeoutError:
            # A read timeout may be caused by our connection, so it is retried. The total timeout below is not.
            raise
        except TimeoutError:
            raise SkipRequest("too_slow", f"over {self._timeout_seconds:g} s") from None
        finally:
            wire_size = sum(len(name) + len(value) + 4 for name, value in headers)
            wire_size += client_response.content.total_raw_bytes if body_size else 0
            self.received_bytes_by_locale[locale] += wire_size
        body = b"".join(chunks)[:max_bytes]
        # The body is decompressed, so Scrapy components must not see this header.
        headers = [(name, value) for name, value in headers if name.lower() != "content-encoding"]
        return build_response(request.url, status, headers, body, wire_size=wire_size, request=request)

    def _get_session(self, identity: Identity, socks_url: str | None) -> aiohttp.ClientSession:
        key = (identity.locale, socks_url)
        if key not in self._sessions:
            self._sessions[key] = _PooledSession(self._create_session(identity, socks_url))
        self._sessions[key].last_use_time = time.monotonic()
        return self._sessions[key].session

    def _create_session(self, identity: Identity, socks_url: str | None) -> aiohttp.ClientSession:
        connector: TcpConnector
        if socks_url:
            url = yarl.URL(socks_url, encoded=True)
            connector = SocksConnector(
                limiter=self._limiter, host=url.host, port=url.port, username=url.user, password=url.password, rdns=True
            )
        else:
            # With a proxy, only the proxy's host name is resolved locally.
            resolver = aiohttp.ThreadedResolver() if identity.proxy else _GuardedResolver(self._guard)
            connector = TcpConnector(limiter=self._limiter, resolver=resolver, ttl_dns_cache=_DNS_CACHE_SECONDS)
        return aiohttp.ClientSession(
            connector=connector,
            headers=identity.request_headers,
            cookie_jar=self.get_cookie_jar(identity.locale),
            timeout=aiohttp.ClientTimeout(
                total=self._timeout_seconds, sock_connect=_CONNECT_TIMEOUT_SECONDS, sock_read=self._timeout_seconds / 2
            ),
            max_line_size=MAX_HEAD_BYTES,
            max_field_size=MAX_HEAD_BYTES,
            max_headers=_MAX_HEADER_COUNT,
        )

    async def _release_unused_resources(self) -> None:
        for cookie_jar in self._cookie_jars.values():
            if len(cookie_jar) > _MAX_COOKIES:
                cookie_jar.clear()
        cutoff_time = time.monotonic() - 2 * self._timeout_seconds
        idle_keys = [key for key, entry in self._sessions.items() if entry.last_use_time < cutoff_time]
        for entry in [self._sessions.pop(key) for key in idle_keys]:
            await entry.session.close()


class _GuardedResolver(AbstractResolver):
    def __init__(self, guard: AddressGuard) -> None:
        self._guard = guard

    async def resolve(self, host: str, port: int = 0, family: int = socket.AF_UNSPEC) -> list[ResolveResult]:
        return [
            ResolveResult(hostname=host, host=address, port=port, family=family, proto=0, flags=socket.AI_NUMERICHOST)
            for address in await self._guard.resolve_host(host, port)
        ]

    async def close(self) -> None:
        """The resolver holds no resources."""


async def _read_first_bytes(stream: aiohttp.StreamReader) -> bytes:
    """Return enough of a body to recognise its format, or all of a shorter one."""
    try:
        return await stream.readexactly(_SNIFFED_BYTES)
    except asyncio.IncompleteReadError as error:
        return error.partial


def _get_request_cookies(request: Request) -> dict[str, str] | None:
    """Convert `Request.cookies`, which a middleware may have set in either of Scrapy's formats."""
    cookies = request.cookies
    pairs = cookies.items() if isinstance(cookies, dict) else [(cookie["name"], cookie["value"]) for cookie in cookies]
    return {
        to_unicode(name): value.decode() if isinstance(value, bytes) else str(value) for name, value in pairs
    } or None


@lru_cache(maxsize=1024)
def _parse_http_proxy(proxy_url: str) -> _HttpProxy:
    url = yarl.URL(proxy_url, encoded=True)
    token = base64.b64encode(f"{url.user or ''}:{url.password or ''}".encode()).decode()
    auth_headers = {"Proxy-Authorization": f"Basic {token}"} if url.user or url.password else None
    return _HttpProxy(url=url.with_user(None), auth_headers=auth_headers)
