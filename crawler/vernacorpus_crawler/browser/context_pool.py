"""Browser contexts, which the pages of one origin and locale use in turn. A new one costs as much as several pages."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib.resources import files
from typing import Any

from playwright.async_api import Browser, BrowserContext, Error, Page, Request, Route

from vernacorpus_core.text.urls import split_origin
from vernacorpus_crawler.browser.chromium import CLOSE_TIMEOUT_SECONDS
from vernacorpus_crawler.downloader.identity import Identity

type RouteHandler = Callable[[Route, Request], Awaitable[None]]

_SETUP_SCRIPT = files("vernacorpus_crawler.browser").joinpath("page_setup.js").read_text(encoding="utf-8")
# The functions that page_setup.js defines.
PAGE_FUNCTIONS = "window[Symbol.for('vernacorpus')]"
# Bounds the memory that a renderer process can leak.
_MAX_PAGES_PER_CONTEXT = 50


class PooledContext:
    """A context with one browser page. Its requests go to `route_handler`, and are aborted while that is None."""

    page: Page

    def __init__(self, context: BrowserContext, locale: str, origin: str) -> None:
        self.context = context
        self.locale = locale
        self.origin = origin
        self.route_handler: RouteHandler | None = None
        # The renderer reports a request before the route handler receives it, and its end after it is fulfilled.
        self.open_request_ids: set[str] = set()
        self.network_event_count = 0
        self._page_count = 0

    async def open_page(self, identity: Identity) -> None:
        await self.context.add_init_script(f"({_SETUP_SCRIPT})({json.dumps(identity.languages)})")
        await self.context.route("**/*", self._dispatch_route)
        self.page = await self.context.new_page()
        session = await self.context.new_cdp_session(self.page)
        session.on("Network.requestWillBeSent", self._record_request_start)
        session.on("Network.loadingFinished", self._record_request_end)
        session.on("Network.loadingFailed", self._record_request_end)
        await session.send("Network.enable", {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0})

    async def navigate_page(self, url: str) -> None:
        """Load `url` as a new document, even if it differs from the last one only in its fragment."""
        if self._page_count and "#" in url:
            await self.page.evaluate("history.replaceState(null, '', `${location.origin}/?previous-page`)")
        await self.page.goto(url, wait_until="commit")

    async def reset_page(self) -> bool:
        """Return whether the next page can be loaded without meeting this one's scripts, storage or cookies."""
        self._page_count += 1
        if self._page_count >= _MAX_PAGES_PER_CONTEXT or self.open_request_ids or len(self.context.pages) != 1:
            return False
        try:
            async with asyncio.timeout(CLOSE_TIMEOUT_SECONDS):
                if await self.page.evaluate(f"{PAGE_FUNCTIONS}.resetPage()") is not True:
                    return False
                await self.context.clear_cookies()
        except Error, TimeoutError:
            return False
        return True

    async def close(self) -> None:
        with suppress(Error, TimeoutError):
            await asyncio.wait_for(self.context.close(), CLOSE_TIMEOUT_SECONDS)

    async def _dispatch_route(self, route: Route, request: Request) -> None:
        if self.route_handler:
            await self.route_handler(route, request)
        else:
            with suppress(Error):
                await route.abort()

    def _record_request_start(self, event: dict[str, Any]) -> None:
        self.open_request_ids.add(event["requestId"])
        self.network_event_count += 1

    def _record_request_end(self, event: dict[str, Any]) -> None:
        self.open_request_ids.discard(event["requestId"])
        self.network_event_count += 1


class ContextPool:
    """Idle contexts are closed with their browser."""

    def __init__(self, max_idle_count: int) -> None:
        self._max_idle_count = max_idle_count
        # The least recently used comes first.
        self._idle_contexts: list[PooledContext] = []

    async def acquire_context(self, browser: Browser, identity: Identity, url: str) -> PooledContext:
        origin = split_origin(url)[0]
        # After a crash, the pages of the old browser are closed.
        self._idle_contexts = [idle for idle in self._idle_contexts if not idle.page.is_closed()]
        for idle in reversed(self._idle_contexts):
            if idle.locale == identity.locale and idle.origin == origin:
                self._idle_contexts.remove(idle)
                return idle
        context = await browser.new_context(
            user_agent=identity.user_agent,
            locale=identity.browser_locale,
            timezone_id=identity.timezone,
            service_workers="block",
            accept_downloads=False,
        )
        pooled_context = PooledContext(context, identity.locale, origin)
        try:
            await pooled_context.open_page(identity)
        except BaseException:
            await pooled_context.close()
            raise
        return pooled_context

    async def release_context(self, pooled_context: PooledContext, *, is_reusable: bool) -> None:
        pooled_context.route_handler = None
        if not is_reusable or not await pooled_context.reset_page():
            await pooled_context.close()
            return
        self._idle_contexts.append(pooled_context)
        if len(self._idle_contexts) > self._max_idle_count:
            await self._idle_contexts.pop(0).close()
