"""Recognises the notice of a parked or closed site in any wording: the site serves it at every URL."""

import re
from typing import TYPE_CHECKING

from vernacorpus_core.text.urls import split_origin
from vernacorpus_crawler.frontier.entry import FrontierEntry, RetryRequest, SkipRequest
from vernacorpus_crawler.frontier.section import SiteSection
from vernacorpus_crawler.page_versions import summarize_response

if TYPE_CHECKING:
    from vernacorpus_crawler.page_processor import PageProcessor

_MAX_NOTICE_LENGTH = 700
_INDEX_FILE = re.compile(r"index\.\w+$")


class SiteNoticeDetector:
    def __init__(self, page_processor: PageProcessor) -> None:
        self._page_processor = page_processor
        # By the URL and the locale of a front page: its notice, or the URL that it redirects to.
        self._front_pages: dict[tuple[str, str], str | None] = {}

    async def is_site_notice(self, entry: FrontierEntry, text: str | None) -> bool:
        """Return whether the site's front page opts out and shows the `text` of `entry`, or redirects to `entry`."""
        root_url = f"{split_origin(entry.url)[0]}/"
        front_url = entry.scope if entry.scope.startswith(root_url) else root_url
        requested_url = entry.redirects[0] if entry.redirects else entry.url
        # The front page would only be compared with itself.
        if text is None or len(text) > _MAX_NOTICE_LENGTH or _INDEX_FILE.sub("", requested_url) == front_url:
            return False
        if (key := (front_url, entry.locale)) not in self._front_pages:
            self._front_pages[key] = await self._read_front_page(entry._replace(url=front_url))
        return self._front_pages[key] == text or (bool(entry.redirects) and self._front_pages[key] == entry.url)

    async def _read_front_page(self, entry: FrontierEntry) -> str | None:
        entry = entry._replace(purpose="page", section=SiteSection(), refresh_target=None, redirects=())
        try:
            result = await self._page_processor.recheck_entry(entry, follow_links=False)
        except SkipRequest as skip:
            return skip.detail if skip.reason == "redirect" else None
        except RetryRequest:
            # Without evidence of a notice, the page's opt-out applies.
            return None
        text = summarize_response(result.page).text if result.page and result.opt_out else None
        return text if text is not None and len(text) <= _MAX_NOTICE_LENGTH else None
