"""Fetches the scripts and data that a rendered page requests, under the same rules as the crawl's own requests."""

import asyncio
from collections import OrderedDict

from scrapy.http import Response

from vernacorpus_core.text.opt_outs import read_page_rights
from vernacorpus_core.text.parsing import PageTooLargeError, is_html, parse_html
from vernacorpus_core.text.urls import get_politeness_domain, get_route
from vernacorpus_crawler.browser.trackers import is_tracker
from vernacorpus_crawler.downloader.fetcher import Fetcher
from vernacorpus_crawler.downloader.messages import get_header, get_header_pairs, get_redirect_target, get_wire_size
from vernacorpus_crawler.frontier.entry import SkipRequest

_MAX_REQUESTS_PER_PAGE = 100
_MAX_BYTES_PER_PAGE = 20_000_000
_MAX_CONCURRENT_REQUESTS = 4
_MAX_REDIRECTS = 5
_MAX_CACHE_BYTES = 64_000_000
_ALLOWED_RESOURCE_TYPES = ("script", "xhr", "fetch")
# The locale's identity and the HTTP client set these headers. Client hints (sec-) would identify Chromium.
_DROPPED_HEADER_PREFIXES = (
    *("user-agent", "accept-language", "cookie", "sec-", "proxy-", "accept-encoding"),
    *("host", "connection", "content-length", "transfer-encoding", "upgrade", "range", "if-", ":"),
)


class ScriptCache:
    """An LRU cache by locale and URL. A site's pages share their scripts, which cause most of rendering's traffic."""

    def __init__(self) -> None:
        self._responses: OrderedDict[tuple[str, str], Response] = OrderedDict()
        self._byte_count = 0

    def get_script(self, tag: str, url: str) -> Response | None:
        if response := self._responses.get((tag, url)):
            self._responses.move_to_end((tag, url))
        return response

    def add_script(self, tag: str, url: str, response: Response) -> None:
        is_cacheable = response.status == 200 and "no-store" not in (get_header(response, "cache-control") or "")
        if not is_cacheable or self.get_script(tag, url):
            return
        self._responses[tag, url] = response
        self._byte_count += len(response.body)
        while self._byte_count > _MAX_CACHE_BYTES:
            _, evicted_response = self._responses.popitem(last=False)
            self._byte_count -= len(evicted_response.body)


class SubresourceLoader:
    """Fetches the subresources of one page, within that page's limits."""

    def __init__(self, fetcher: Fetcher, script_cache: ScriptCache, tag: str, page_url: str) -> None:
        self._fetcher = fetcher
        self._script_cache = script_cache
        self._tag = tag
        self._page_url = page_url
        self._semaphore = asyncio.Semaphore(_MAX_CONCURRENT_REQUESTS)
        self._request_count = 0
        self._body_bytes = 0
        self.wire_bytes = 0

    def is_allowed(self, resource_type: str, method: str, url: str) -> bool:
        """Allow scripts and data. Sites also read data by POST, which is allowed only to the page's own domain."""
        if resource_type not in _ALLOWED_RESOURCE_TYPES or not url.startswith(("http://", "https://")):
            return False
        is_first_party_post = method == "POST" and get_politeness_domain(url) == get_politeness_domain(self._page_url)
        return (method == "GET" or is_first_party_post) and not is_tracker(url, self._page_url)

    def get_cached_resource(self, resource_type: str, method: str, url: str) -> Response | None:
        return self._script_cache.get_script(self._tag, url) if self._is_shared(resource_type, method) else None

    async def load_resource(
        self, resource_type: str, method: str, url: str, headers: dict[str, str], body: bytes | None
    ) -> Response:
        """Fetch `url`, with the same checks on each redirect. Raise SkipRequest or RetryRequest on failure."""
        header_pairs = [pair for pair in headers.items() if not pair[0].startswith(_DROPPED_HEADER_PREFIXES)]
        is_shared = self._is_shared(resource_type, method)
        request_url = url
        for _ in range(_MAX_REDIRECTS + 1):
            response = await self._send_request(method, request_url, header_pairs, body)
            redirect_target = get_redirect_target(response)
            if not redirect_target:
                break
            request_url = redirect_target
            header_pairs = [(name, value) for name, value in header_pairs if name != "authorization"]
            if response.status not in (307, 308):
                method = "GET"
                body = None
            if not self.is_allowed(resource_type, method, request_url):
                raise SkipRequest("tracker", request_url)
        else:
            raise SkipRequest("too_many_redirects", url)
        _check_opt_outs(response)
        if is_shared:
            self._script_cache.add_script(self._tag, url, response)
        return response

    def _is_shared(self, resource_type: str, method: str) -> bool:
        # The routes of an application share their data too, which a reader's browser loads only once.
        return resource_type == "script" or (method == "GET" and bool(get_route(self._page_url)))

    async def _send_request(
        self, method: str, url: str, header_pairs: list[tuple[str, str]], body: bytes | None
    ) -> Response:
        async with self._semaphore:
            self._request_count += 1
            if self._request_count > _MAX_REQUESTS_PER_PAGE or self._body_bytes > _MAX_BYTES_PER_PAGE:
                detail = f"over {_MAX_REQUESTS_PER_PAGE} requests or {_MAX_BYTES_PER_PAGE:,} bytes"
                raise SkipRequest("render_limit", detail)
            response = await self._fetcher.fetch_resource(
                url, self._tag, method=method, headers=header_pairs, body=body
            )
        self._body_bytes += len(response.body) + len(body or b"")
        self.wire_bytes += get_wire_size(response)
        return response


def _check_opt_outs(response: Response) -> None:
    """Raise SkipRequest if `response` opts out, since its text must not reach the corpus through another page."""
    content_type = get_header(response, "content-type")
    try:
        tree = parse_html(response.body, content_type) if is_html(content_type) else None
    except PageTooLargeError as error:
        raise SkipRequest("too_large", f"{response.url}: {error}") from None
    if signal := read_page_rights(get_header_pairs(response), tree).text:
        raise SkipRequest(f"opt_out:{signal.name}", f"{signal.source} of {response.url}")
