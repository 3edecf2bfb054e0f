"""Tells a proxy's own error response from a site's. Only `http://` needs this, since a proxy cannot answer in TLS."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from scrapy.http import Response

from vernacorpus_core.text.urls import get_politeness_domain
from vernacorpus_crawler.downloader.bot_walls import detect_refusal
from vernacorpus_crawler.downloader.messages import get_header, get_redirect_target
from vernacorpus_crawler.frontier.entry import RetryRequest, SkipRequest

# RFC 6761 reserves this top-level domain, so only the proxy itself can answer a request for it.
PROBE_URL = "http://proxy-check.invalid/"
_PROBE_TIMEOUT_SECONDS = 5.0
_MIN_UNRELATED_SITES = 4
# How long a site's first final error waits for the responses of other sites.
_COMPARISON_SECONDS = 1.0
# Many unrelated sites return the same response for a missing file.
_NOT_FOUND_STATUSES = (404, 410)
_PROXY_STATUS_ERROR = re.compile(rb";\s*error=")


class _Fingerprint(NamedTuple):
    """The body is left out, since a proxy's error page usually includes the URL or a request id."""

    status: int
    server: str | None
    redirect_domain: str | None
    header_names: frozenset[bytes]


def has_proxy_error_header(response: Response) -> bool:
    """Test for Squid's error header, or the `error` parameter by which Proxy-Status (RFC 9209) reports a failure."""
    if not response.url.startswith("http://"):
        return False
    for spelling, values in dict.items(response.headers):
        name = spelling.lower()
        if name == b"x-squid-error" or (name == b"proxy-status" and any(map(_PROXY_STATUS_ERROR.search, values))):
            return True
    return False


class ProxyFaultDetector:
    """Detects the error responses of one proxy that have no header to identify them."""

    def __init__(self) -> None:
        # The sites that have returned each error since the proxy last relayed an ordinary response.
        self._sites_by_fingerprint: defaultdict[_Fingerprint, set[str]] = defaultdict(set)

    async def is_proxy_response(self, response: Response, send_probe: Callable[[], Awaitable[Response]]) -> bool:
        """`send_probe` requests `PROBE_URL` through the proxy that returned `response`."""
        if not _may_be_proxy_error(response):
            self._sites_by_fingerprint.clear()
            return False
        fingerprint = _compute_fingerprint(response)
        # Many domains legitimately redirect to one site, so only the probe can attribute a redirect.
        if fingerprint.redirect_domain:
            return await _probe_fingerprint(send_probe) == fingerprint
        sites = self._sites_by_fingerprint[fingerprint]
        site = get_politeness_domain(response.url)
        is_new_site = site not in sites
        sites.add(site)
        if len(sites) >= _MIN_UNRELATED_SITES or await _probe_fingerprint(send_probe) == fingerprint:
            return True
        # The other statuses are retried in any case, so only a final one is worth the wait.
        if is_new_site and response.status < 500 and response.status not in (408, 429):
            await asyncio.sleep(_COMPARISON_SECONDS)
        return len(sites) >= _MIN_UNRELATED_SITES


def _may_be_proxy_error(response: Response) -> bool:
    # A proxy without credit may redirect every request to its provider's site.
    if target_url := get_redirect_target(response):
        return get_politeness_domain(target_url) != get_politeness_domain(response.url)
    if response.status < 400 or response.status in _NOT_FOUND_STATUSES:
        return False
    # Unrelated sites that use the same vendor return the same bot wall.
    refusal = detect_refusal(response)
    return refusal is None or refusal.reason != "bot_wall"


async def _probe_fingerprint(send_probe: Callable[[], Awaitable[Response]]) -> _Fingerprint | None:
    try:
        async with asyncio.timeout(_PROBE_TIMEOUT_SECONDS):
            return _compute_fingerprint(await send_probe())
    except TimeoutError, RetryRequest, SkipRequest:
        return None


def _compute_fingerprint(response: Response) -> _Fingerprint:
    target_url = get_redirect_target(response)
    return _Fingerprint(
        status=response.status,
        server=get_header(response, "server"),
        redirect_domain=get_politeness_domain(target_url) if target_url else None,
        header_names=frozenset(name.lower() for name in response.headers),
    )
