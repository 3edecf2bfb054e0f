"""Renders one page: gives its response to the browser, and returns the HTML after its scripts have run."""

import asyncio
import time
from importlib.resources import files

from playwright.async_api import Browser, Error, Request, Route
from scrapy.http import Response

from vernacorpus_core.text.parsing import MAX_PAGE_BYTES, PageTooLargeError, get_media_type, parse_html
from vernacorpus_crawler.browser.content_summary import summarize_content
from vernacorpus_crawler.browser.context_pool import ContextPool, PooledContext
from vernacorpus_crawler.browser.cookies import CookieSynchronizer
from vernacorpus_crawler.browser.idle_detector import IdleDetector
from vernacorpus_crawler.browser.render_signals import is_shell
from vernacorpus_crawler.browser.resources import ScriptCache, SubresourceLoader
from vernacorpus_crawler.downloader.fetcher import Fetcher, RedirectRequest
from vernacorpus_crawler.downloader.identity import Identity
from vernacorpus_crawler.downloader.messages import build_response, get_header, get_header_pairs, get_wire_size
from vernacorpus_crawler.frontier.entry import FrontierEntry, RetryRequest, SkipRequest

# An empty shell is captured only once it has been idle this long, since it may be waiting for a long timer.
_SHELL_IDLE_SECONDS = 2.5
# After the first timeout the page is captured as it is. The second is for a script that never yields.
_LOAD_TIMEOUT_SECONDS = 20
_RENDER_TIMEOUT_SECONDS = 30
_MAX_RELOADS = 2
_RENDERED_CONTENT_TYPE = "text/html; charset=utf-8"
_SNAPSHOT_SCRIPT = files("vernacorpus_crawler.browser").joinpath("snapshot.js").read_text(encoding="utf-8")
# The route handler would abort these requests. With this policy they fail in the renderer, which is much cheaper.
_CONTENT_SECURITY_POLICY = "img-src data: blob:; font-src data: blob:; media-src data: blob:"
_WITHHELD_RESPONSE_HEADERS = frozenset(
    ("content-encoding", "content-length", "transfer-encoding", "content-disposition", "set-cookie", "link")
)


class Tab:
    def __init__(
        self, fetcher: Fetcher, script_cache: ScriptCache, identity: Identity, entry: FrontierEntry, response: Response
    ) -> None:
        self._fetcher = fetcher
        self._identity = identity
        self._entry = entry
        self._page_response = response
        self._subresource_loader = SubresourceLoader(fetcher, script_cache, entry.locale, entry.url)
        self._route_tasks: set[asyncio.Task[object] | None] = set()
        self._navigation_count = 0
        # Set if a navigation ends the render without a snapshot.
        self._navigation_error: Exception | None = None
        # The errors of the scripts and data that could not be loaded.
        self.subresource_errors: list[SkipRequest | RetryRequest] = []

    async def render_page(self, browser: Browser, context_pool: ContextPool) -> Response:
        """Return the rendered page, or raise SkipRequest, RetryRequest or Redirect."""
        pooled_context = None
        is_reusable = False
        try:
            async with asyncio.timeout(_RENDER_TIMEOUT_SECONDS):
                pooled_context = await context_pool.acquire_context(browser, self._identity, self._entry.url)
                body = await self._load_page(pooled_context)
                is_reusable = not self._route_tasks
        except TimeoutError:
            raise RetryRequest("render_timeout", "url") from None
        except PageTooLargeError as error:
            raise SkipRequest("too_large", f"{error} when rendered") from None
        except Error:
            raise self._navigation_error or RetryRequest("browser_crash", "url") from None
        finally:
            for route_task in filter(None, self._route_tasks):
                route_task.cancel()
            if pooled_context:
                await context_pool.release_context(pooled_context, is_reusable=is_reusable)
        response = self._page_response
        header_pairs = [(name, value) for name, value in get_header_pairs(response) if name.lower() != "content-type"]
        header_pairs.append(("Content-Type", _RENDERED_CONTENT_TYPE))
        wire_size = get_wire_size(response) + self._subresource_loader.wire_bytes
        return build_response(response.url, response.status, header_pairs, body, wire_size=wire_size, rendered=True)

    async def _load_page(self, pooled_context: PooledContext) -> bytes:
        cookie_jar = self._fetcher.get_cookie_jar(self._entry.locale)
        self._cookies = CookieSynchronizer(cookie_jar, pooled_context.context, self._entry.url)
        self._idle_detector = IdleDetector(pooled_context)
        self._page = pooled_context.page
        pooled_context.route_handler = self._handle_route
        await pooled_context.navigate_page(self._entry.url)
        deadline = time.monotonic() + _LOAD_TIMEOUT_SECONDS
        await self._wait_until_idle(0, deadline)
        body = await self._take_snapshot()
        tree = parse_html(body, _RENDERED_CONTENT_TYPE)
        if is_shell(tree, summarize_content(tree)):
            await self._wait_until_idle(_SHELL_IDLE_SECONDS, deadline)
            body = await self._take_snapshot()
        if self._route_tasks:
            self.subresource_errors.append(RetryRequest("render_timeout", "url"))
        return body

    async def _wait_until_idle(self, min_idle_seconds: float, deadline: float) -> None:
        while not self._navigation_error and time.monotonic() < deadline:
            is_idle = await self._idle_detector.check_idle(min_idle_seconds)
            if self._route_tasks:
                self._idle_detector.record_activity()
            elif is_idle:
                return

    async def _take_snapshot(self) -> bytes:
        await self._cookies.copy_to_jar()
        if self._navigation_error:
            raise self._navigation_error
        html = await self._page.evaluate(_SNAPSHOT_SCRIPT, MAX_PAGE_BYTES)
        if not isinstance(html, str) or len(body := html.encode(errors="replace")) > MAX_PAGE_BYTES:
            raise SkipRequest("too_large", f"over {MAX_PAGE_BYTES:,} bytes when rendered")
        return body

    async def _handle_route(self, route: Route, request: Request) -> None:
        route_task = asyncio.current_task()
        self._route_tasks.add(route_task)
        try:
            if request.is_navigation_request():
                await self._handle_navigation(route, request)
            else:
                await self._handle_subresource(route, request)
        except Error, asyncio.CancelledError:
            pass  # The page has been closed.
        finally:
            self._route_tasks.discard(route_task)

    async def _handle_navigation(self, route: Route, request: Request) -> None:
        """Serve only the entry's own URL. Frames and pop-ups stay empty, and another URL is treated as a redirect."""
        if request.method == "GET" and self._is_main_frame(request) and not self._navigation_error:
            self._navigation_count += 1
            reload_count = self._navigation_count - 1
            url = request.url.partition("#")[0]
            try:
                if reload_count and url != self._entry.url.partition("#")[0]:
                    raise RedirectRequest(url)
                if reload_count <= _MAX_RELOADS:
                    if reload_count:
                        await self._cookies.copy_to_jar()
                        self._page_response = await self._fetcher.fetch_entry(self._entry)
                    await self._cookies.copy_to_browser()
                    await self._fulfill_route(route, self._page_response)
                    return
            except PageTooLargeError as error:
                self._navigation_error = SkipRequest("too_large", str(error))
            except (SkipRequest, RetryRequest, RedirectRequest) as error:
                self._navigation_error = error
        # Status 204 cancels the navigation and leaves the current document in place.
        await route.fulfill(status=204)

    def _is_main_frame(self, request: Request) -> bool:
        try:
            return request.frame is self._page.main_frame
        except Error:
            return False

    async def _handle_subresource(self, route: Route, request: Request) -> None:
        if request.resource_type == "stylesheet":
            # Some applications wait for their stylesheets, and stop if one fails.
            await route.fulfill(content_type="text/css", body="")
            return
        if not self._subresource_loader.is_allowed(request.resource_type, request.method, request.url):
            await route.abort()
            return
        if response := self._subresource_loader.get_cached_resource(request.resource_type, request.method, request.url):
            await self._fulfill_route(route, response)
            return
        await self._cookies.copy_to_jar()
        try:
            response = await self._subresource_loader.load_resource(
                request.resource_type, request.method, request.url, request.headers, request.post_data_buffer
            )
        except (SkipRequest, RetryRequest) as error:
            self.subresource_errors.append(error)
            await route.abort()
            return
        if response.status >= 500 or response.status == 429:
            self.subresource_errors.append(RetryRequest(f"http_{response.status}", "url"))
        if get_header(response, "set-cookie"):
            await self._cookies.copy_to_browser()
        await self._fulfill_route(route, response)

    async def _fulfill_route(self, route: Route, response: Response) -> None:
        headers = {
            name.lower(): value
            for name, value in get_header_pairs(response)
            if name.lower() not in _WITHHELD_RESPONSE_HEADERS
        }
        if response is self._page_response:
            # Make the browser decode the page with the encoding that our parser chose.
            content_type = get_header(response, "content-type")
            encoding = parse_html(response.body, content_type).encoding
            headers["content-type"] = f"{get_media_type(content_type) or 'text/html'}; charset={encoding}"
            policies = (headers.get("content-security-policy"), _CONTENT_SECURITY_POLICY)
            headers["content-security-policy"] = ", ".join(filter(None, policies))
        # Without this header, Playwright lets every origin read the response.
        headers.setdefault("access-control-allow-origin", "none")
        await route.fulfill(status=response.status, headers=headers, body=response.body)
        self._idle_detector.record_activity()
