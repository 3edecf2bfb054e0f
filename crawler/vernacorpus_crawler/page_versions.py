"""Compares the response that a refresh gets with the stored page, and stores a new version or marks the page gone."""

from enum import Enum, auto
from typing import NamedTuple

from vernacorpus_core.text.main_text import extract_content
from vernacorpus_core.text.page_types import PageType
from vernacorpus_core.text.parsing import PageTooLargeError
from vernacorpus_crawler.discovery.actions import is_login_url
from vernacorpus_crawler.downloader.fetcher import LOGIN_FORM_DETAIL
from vernacorpus_crawler.downloader.messages import is_pdf_response
from vernacorpus_crawler.downloader.page_loader import LoadedPage
from vernacorpus_crawler.frontier.entry import FrontierEntry, RefreshTarget, SkipRequest, hash_content
from vernacorpus_crawler.frontier.gone_pages import GoneCause
from vernacorpus_crawler.frontier.schema import parse_entry
from vernacorpus_crawler.frontier.store import Frontier
from vernacorpus_crawler.robots.site_policy import is_same_site
from vernacorpus_crawler.warc.writer import WarcWriter

_PASSWORD_FIELD = "input[type=password i]"


class ResponseKind(Enum):
    CONTENT = auto()
    LOGIN = auto()
    # Any other utility page, such as a parked domain or a maintenance notice. It says nothing about the stored page.
    PLACEHOLDER = auto()


class ResponseSummary(NamedTuple):
    kind: ResponseKind = ResponseKind.CONTENT
    # The main text, if it was extracted.
    text: str | None = None


def summarize_response(page: LoadedPage) -> ResponseSummary:
    """This modifies `page.tree`."""
    if is_pdf_response(page.response):
        return ResponseSummary()
    tree = page.tree
    has_password_field = tree.select_one(_PASSWORD_FIELD) is not None
    try:
        content = extract_content(tree, page.response.url)
    except PageTooLargeError:
        return ResponseSummary()
    if content.page_type is PageType.UTILITY:
        kind = ResponseKind.LOGIN if has_password_field else ResponseKind.PLACEHOLDER
    else:
        kind = ResponseKind.LOGIN if has_password_field and not content.text else ResponseKind.CONTENT
    return ResponseSummary(kind=kind, text=content.text)


class VersionTracker:
    """In both methods, `entry` is the last request of the recheck of `target`, after any redirects.

    A redirect to another site is how an expired domain ends, so only a login there makes the page gone.
    """

    def __init__(self, frontier: Frontier, warc_writer: WarcWriter) -> None:
        self._frontier = frontier
        self._warc_writer = warc_writer

    def record_error(self, entry: FrontierEntry, target: RefreshTarget, error: SkipRequest) -> None:
        if not target.url or entry.purpose not in ("page", "frame"):
            return
        has_login_form = error.reason == "http_403" and error.detail == LOGIN_FORM_DETAIL
        # A login URL that looks like an action is never requested.
        is_login_redirect = error.reason == "trap:action" and bool(entry.redirects) and is_login_url(entry.url)
        if error.reason == "http_401" or has_login_form or is_login_redirect:
            self._frontier.set_gone_cause(target.url, target.locale, GoneCause(reason="login"))
        elif error.reason in ("http_404", "http_410") and is_same_site(entry.url, target.url):
            self._frontier.set_gone_cause(target.url, target.locale, GoneCause(reason=error.reason))

    async def record_page(
        self, entry: FrontierEntry, target: RefreshTarget, page: LoadedPage, *, may_store: bool
    ) -> ResponseSummary:
        """Return the summary of `page`, whose tree this modifies."""
        row = await self._frontier.find_row(target.url, target.locale) if target.url else None
        if not row or row.state != "stored" or entry.purpose not in ("page", "frame"):
            return ResponseSummary()
        content_hash = hash_content(page.response.body)
        is_unchanged = entry.url == row.url and content_hash == row.content_hash
        summary = ResponseSummary() if is_unchanged else summarize_response(page)
        kind = summary.kind
        if kind is ResponseKind.LOGIN:
            self._frontier.set_gone_cause(row.url, row.locale, GoneCause(reason="login"))
        elif kind is ResponseKind.CONTENT and entry.url == row.url:
            if row.gone_reason:
                self._frontier.set_gone_cause(row.url, row.locale, None)
            # A request for another language may have got a translation.
            has_same_language = entry.locale.partition("-")[0] == row.locale.partition("-")[0]
            if may_store and has_same_language and not is_unchanged:
                # No await may separate these steps, or a commit could cover the hash without the record.
                self._warc_writer.write_response(parse_entry(row), page.response, request_locale=entry.locale)
                self._frontier.set_content_hash(row.url, row.locale, content_hash)
        elif kind is ResponseKind.CONTENT and is_same_site(entry.url, row.url):
            self._frontier.set_gone_cause(row.url, row.locale, GoneCause(reason="moved", moved_to=entry.url))
        return summary
