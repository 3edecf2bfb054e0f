"""Implements `render: auto`: decides which pages are rendered, and learns from each site's results."""

import asyncio
from enum import StrEnum
from typing import Any
from weakref import WeakValueDictionary

from scrapy.http import Response
from turbohtml import Document

from vernacorpus_core.plan.locales import Locale
from vernacorpus_core.text.langid.probe import LanguageProbe
from vernacorpus_core.text.urls import get_politeness_domain, split_origin
from vernacorpus_crawler.browser import render_signals
from vernacorpus_crawler.browser.content_summary import ContentSummary, summarize_content
from vernacorpus_crawler.browser.resources import ScriptCache
from vernacorpus_crawler.browser.trackers import is_tracker
from vernacorpus_crawler.downloader.fetcher import Fetcher
from vernacorpus_crawler.downloader.identity import Identity
from vernacorpus_crawler.frontier.entry import FrontierEntry, RetryRequest, SkipRequest

# What is known about rendering one site for one locale. The frontier stores it as JSON, with these keys:
#   searched      the number of pages that were searched for localizing scripts
#   passed        the number of pages that gave no reason to fetch the site's script files
#   script        the path of the site's localizing script file, or "" if it has none; absent until that is known
#   localises     true once rendering has changed a page's language or variety
#   each reason   [consecutive renders that changed nothing, whether any render changed the page]
type SiteRenderState = dict[str, Any]

_MAX_UNCHANGED_RENDERS = 3
# Large pages share their site's template, so only the first few of them are searched for localizing scripts.
_MAX_SEARCHED_PAGES = 5
_LARGE_PAGE_BYTES = 30_000
_MAX_FETCHED_SCRIPTS = 3
_LANGUAGE_SAMPLE_LENGTH = 600
_MIN_TARGET_LANGUAGE_SHARE = 0.45
# Longer scripts that read the locale or the timezone are nearly all advertising.
_MAX_LOCALE_SCRIPT_LENGTH = 20_000
_MAX_TIMEZONE_SCRIPT_LENGTH = 4_000
# Rendering changed a page if more than this many characters, and more than this share of its text, differ.
_MIN_CHANGED_LENGTH = 40
_MIN_CHANGED_SHARE = 0.25


class RenderReason(StrEnum):
    """The reason for rendering a page."""

    ALWAYS = "always"
    SHELL = "shell"
    LANGUAGE = "language"
    THIN = "thin"
    VARIETY = "variety"

    @property
    def is_required(self) -> bool:
        """Whether the unrendered page is useless, so that it stays pending if there is no browser."""
        return self in (RenderReason.ALWAYS, RenderReason.SHELL, RenderReason.LANGUAGE)


class RenderPolicy:
    """Decides which pages of one locale are rendered."""

    def __init__(self, fetcher: Fetcher, script_cache: ScriptCache, identity: Identity, locale: Locale) -> None:
        self._fetcher = fetcher
        self._script_cache = script_cache
        self._identity = identity
        self._locale = locale
        self._probe = LanguageProbe([locale])
        self._locks_by_domain: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def get_render_reason(
        self,
        entry: FrontierEntry,
        response: Response,
        tree: Document,
        summary: ContentSummary | None,
        site_state: SiteRenderState,
    ) -> RenderReason | None:
        """Return the reason for rendering `response`, if any. `summary` is None unless the page is sparse."""
        if summary and (reason := _get_sparse_page_reason(entry.url, tree, summary, site_state)):
            return reason
        searched_page_count = site_state.get("searched", 0)
        if searched_page_count < _MAX_SEARCHED_PAGES:
            site_state["searched"] = searched_page_count + 1
        elif len(response.body) > _LARGE_PAGE_BYTES and not site_state.get("localises"):
            return None
        inline_scripts = []
        if render_signals.mentions_locale_api(response.body):
            inline_scripts = list(filter(render_signals.is_localizing_script, render_signals.list_inline_scripts(tree)))
        if not inline_scripts and not await self._loads_localizing_script(entry, tree, site_state):
            return None
        if not self._is_in_target_language(tree):
            return RenderReason.LANGUAGE if should_render(RenderReason.LANGUAGE, site_state) else None
        if should_render(RenderReason.VARIETY, site_state) and any(map(self._may_select_variety, inline_scripts)):
            return RenderReason.VARIETY
        return None

    async def _loads_localizing_script(self, entry: FrontierEntry, tree: Document, site_state: SiteRenderState) -> bool:
        if "script" not in site_state:
            async with self._locks_by_domain.setdefault(get_politeness_domain(entry.url), asyncio.Lock()):
                if "script" not in site_state:
                    await self._search_script_files(entry, tree, site_state)
        if not site_state.get("script"):
            return False
        return site_state["script"] in map(_get_path, render_signals.list_first_party_script_urls(tree, entry.url))

    async def _search_script_files(self, entry: FrontierEntry, tree: Document, site_state: SiteRenderState) -> None:
        """Fetch a site's script files once, and only if the page is not in the target language."""
        script_urls = [
            url
            for url in render_signals.list_first_party_script_urls(tree, entry.url)
            if not is_tracker(url, entry.url)
        ]
        if script_urls and not self._is_in_target_language(tree):
            localizing_urls = [
                url
                for url in script_urls[-_MAX_FETCHED_SCRIPTS:]
                if render_signals.is_localizing_script(await self._fetch_script(url, entry.locale))
            ]
            site_state["script"] = _get_path(localizing_urls[0]) if localizing_urls else ""
        elif script_urls or site_state["searched"] >= _MAX_SEARCHED_PAGES:
            site_state["passed"] = site_state.get("passed", 0) + 1
            if site_state["passed"] >= _MAX_SEARCHED_PAGES:
                site_state["script"] = ""

    async def _fetch_script(self, url: str, tag: str) -> str:
        """Return the script's source, or "" if it cannot be fetched."""
        try:
            response = self._script_cache.get_script(tag, url) or await self._fetcher.fetch_resource(url, tag)
        except SkipRequest, RetryRequest:
            return ""
        self._script_cache.add_script(tag, url, response)
        return response.body.decode(errors="replace")

    def _is_in_target_language(self, tree: Document) -> bool:
        sample = " ".join(summarize_content(tree, _LANGUAGE_SAMPLE_LENGTH).texts)
        return self._probe.estimate_language_ratio(sample, self._locale) >= _MIN_TARGET_LANGUAGE_SHARE

    def _may_select_variety(self, source: str) -> bool:
        """Return whether a script may distinguish varieties, such as es-MX and es-ES."""
        names_locale = bool(self._locale.region) and self._identity.locale in source
        return (
            (names_locale and len(source) < _MAX_LOCALE_SCRIPT_LENGTH)
            or str(self._identity.timezone) in source
            or ("timeZone" in source and len(source) < _MAX_TIMEZONE_SCRIPT_LENGTH)
        )


def should_render(reason: RenderReason, site_state: SiteRenderState) -> bool:
    """Return whether the site's earlier renders justify another one for `reason`."""
    unchanged_count, has_ever_changed = site_state.get(reason, (0, False))
    if reason is RenderReason.ALWAYS or unchanged_count < _MAX_UNCHANGED_RENDERS:
        return True
    return bool(has_ever_changed) and reason.is_required


def record_render_result(reason: RenderReason, is_changed: bool, site_state: SiteRenderState) -> None:
    """Record in `site_state` whether a render for `reason` changed the page."""
    unchanged_count, has_ever_changed = site_state.get(reason, (0, False))
    site_state[reason.value] = [0 if is_changed else unchanged_count + 1, has_ever_changed or is_changed]
    if is_changed and reason in (RenderReason.LANGUAGE, RenderReason.VARIETY):
        site_state["localises"] = True


def has_content_changed(unrendered: ContentSummary, rendered: ContentSummary) -> bool:
    """Return whether scripts added or replaced much of the text, or more than doubled the links."""
    changed_length = sum(map(len, set(unrendered.texts) ^ set(rendered.texts)))
    threshold = max(_MIN_CHANGED_LENGTH, _MIN_CHANGED_SHARE * max(unrendered.text_length, rendered.text_length))
    return changed_length > threshold or rendered.link_count > 2 * unrendered.link_count + 1


def _get_sparse_page_reason(
    url: str, tree: Document, summary: ContentSummary, site_state: SiteRenderState
) -> RenderReason | None:
    if render_signals.is_shell(tree, summary):
        reason = RenderReason.SHELL
    elif render_signals.is_thin(summary):
        reason = RenderReason.THIN
    else:
        return None
    if not should_render(reason, site_state) or not render_signals.has_non_tracker_script(tree, url):
        return None
    return reason if reason is RenderReason.SHELL or render_signals.may_gain_content(tree) else None


def _get_path(url: str) -> str:
    return split_origin(url)[1].partition("?")[0]
