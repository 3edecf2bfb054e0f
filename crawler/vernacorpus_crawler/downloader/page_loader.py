"""Fetches and parses a page, and renders it in the browser if its content depends on scripts."""

import asyncio
import os
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from scrapy.http import Response
from turbohtml import Document

from vernacorpus_core.text.opt_outs import read_page_rights
from vernacorpus_core.text.urls import get_politeness_domain, get_route
from vernacorpus_crawler.batching import Batcher
from vernacorpus_crawler.browser import render_signals
from vernacorpus_crawler.browser.chromium import BrowserUnavailableError, Chromium
from vernacorpus_crawler.browser.consent import is_consent_screen, is_consent_url
from vernacorpus_crawler.browser.content_summary import summarize_content, summarize_sparse_page
from vernacorpus_crawler.browser.render_policy import (
    RenderPolicy,
    RenderReason,
    has_content_changed,
    record_render_result,
    should_render,
)
from vernacorpus_crawler.browser.resources import ScriptCache
from vernacorpus_crawler.downloader.bot_walls import SiteStateGetter, create_transient_site_state
from vernacorpus_crawler.downloader.fetcher import Fetcher, RedirectRequest
from vernacorpus_crawler.downloader.messages import get_header_pairs, is_pdf_response, parse_response
from vernacorpus_crawler.frontier.entry import FrontierEntry, RetryRequest, SkipRequest
from vernacorpus_crawler.job import CrawlJob

if TYPE_CHECKING:
    from vernacorpus_crawler.browser.context_pool import ContextPool

MAX_TABS = min(8, 2 * (os.cpu_count() or 1))
# A tree takes about ten times the memory of its HTML, and stays alive until its batch has been processed.
_MAX_PARSED_BYTES_PER_ITERATION = 2_000_000
# A page counts as at least this large, so that an iteration is short enough not to delay commits and timers.
_MIN_COUNTED_PAGE_BYTES = _MAX_PARSED_BYTES_PER_ITERATION // 32


class LoadedPage(NamedTuple):
    response: Response
    tree: Document

    @property
    def has_opted_out(self) -> bool:
        return bool(read_page_rights(get_header_pairs(self.response), self.tree, self.response.url).text)


class PageLoader:
    def __init__(self, job: CrawlJob, fetcher: Fetcher, get_site_state: SiteStateGetter | None = None) -> None:
        self._job = job
        self._fetcher = fetcher
        self._get_site_state = get_site_state or create_transient_site_state()
        self._script_cache = ScriptCache()
        self._parse_turns = Batcher[None, None](list, _MAX_PARSED_BYTES_PER_ITERATION)
        self._tab_slots = asyncio.Semaphore(MAX_TABS)
        self._render_policies = {
            tag: RenderPolicy(fetcher, self._script_cache, identity, job.plan.parsed_locales[tag])
            for tag, identity in job.identities.items()
        }
        self.chromium = Chromium(job.plan.browser)
        # Messages for the user, by locale.
        self.notes: dict[str, set[str]] = {tag: set() for tag in job.identities}

    async def load_page(self, entry: FrontierEntry) -> LoadedPage:
        """Return the page, or raise `SkipRequest`, `RetryRequest` or `RedirectRequest`."""
        try:
            return await self._fetch_and_render(entry)
        except RedirectRequest as redirect:
            if is_consent_url(redirect.target):
                raise SkipRequest("consent_screen", redirect.target) from None
            raise

    async def close(self) -> None:
        await self.chromium.close()

    @cached_property
    def _context_pool(self) -> ContextPool:
        # Deferred import: Playwright is slow to load.
        from vernacorpus_crawler.browser.context_pool import ContextPool

        return ContextPool(max_idle_count=MAX_TABS)

    async def _fetch_and_render(self, entry: FrontierEntry) -> LoadedPage:
        # `fetch_entry` raises for a bot wall, so the browser never receives one.
        response = await self._fetcher.fetch_entry(entry)
        await self._parse_turns.submit_item(None, size=max(len(response.body), _MIN_COUNTED_PAGE_BYTES))
        page = LoadedPage(response=response, tree=parse_response(response))
        if is_pdf_response(response):
            return page
        summary = summarize_sparse_page(page.tree)
        render_mode = self._job.plan.crawl.render
        if render_mode == "always" or (render_mode == "auto" and page.tree.select_one("script")):
            site_state = self._get_site_state(get_politeness_domain(entry.url))
            render_state = site_state.setdefault("render", {}).setdefault(entry.locale, {})
            cause: RenderReason | None = RenderReason.ALWAYS
            if render_mode == "auto" and not get_route(entry.url):
                policy = self._render_policies[entry.locale]
                cause = await policy.get_render_reason(entry, response, page.tree, summary, render_state)
            # A page that has opted out is not rendered, since a script could remove the opt-out.
            if cause and not page.has_opted_out:
                page = await self._render_page(entry, page, cause, render_state)
                summary = summarize_sparse_page(page.tree)
        if summary and is_consent_screen(page.tree, summary):
            raise SkipRequest("consent_screen")
        return page

    async def _render_page(
        self, entry: FrontierEntry, static_page: LoadedPage, cause: RenderReason, render_state: dict[str, Any]
    ) -> LoadedPage:
        """Return the rendered page, or `static_page` if rendering is optional and fails."""
        try:
            browser = await self.chromium.get_browser()
        except BrowserUnavailableError as error:
            if not cause.is_required:
                return static_page
            self.notes[entry.locale].add(f"Some pages need a browser, and stay pending. {error}")
            raise RetryRequest("no_browser", "later") from None
        # Deferred import: Playwright is slow to load.
        from vernacorpus_crawler.browser.tab import Tab

        tab = Tab(self._fetcher, self._script_cache, self._job.identities[entry.locale], entry, static_page.response)
        try:
            async with self._tab_slots:
                # Pages rendered during the wait may have shown that rendering does not change this site.
                if not should_render(cause, render_state):
                    return static_page
                response = await tab.render_page(browser, self._context_pool)
        except RedirectRequest:
            record_render_result(cause, True, render_state)
            raise
        except RetryRequest:
            if cause.is_required:
                raise
            record_render_result(cause, False, render_state)
            return static_page
        rendered_page = LoadedPage(response=response, tree=parse_response(response))
        static_summary = summarize_content(static_page.tree)
        rendered_summary = summarize_content(rendered_page.tree)
        is_blank = render_signals.is_shell(rendered_page.tree, rendered_summary)
        if tab.subresource_errors and is_blank and render_signals.is_shell(static_page.tree, static_summary):
            # The page's data requests failed. A transient failure takes precedence, so that the page is retried.
            transient_error = next((error for error in tab.subresource_errors if isinstance(error, RetryRequest)), None)
            raise RetryRequest(transient_error.reason, "url") if transient_error else tab.subresource_errors[0]
        record_render_result(
            cause, has_content_changed(static_summary, rendered_summary) and not is_blank, render_state
        )
        has_lost_text = (
            is_blank and not render_signals.is_thin(static_summary) and not rendered_summary.consent_box_length
        )
        return static_page if has_lost_text and not rendered_page.has_opted_out else rendered_page
