"""The crawl's status file, which curation and the report read, and the names of the crawl's other files."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, ClassVar

from pydantic import BaseModel, Field

from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_core.workspace.stored_model import DamagedFileError, StoredModel

STATUS_FILE = "crawl/status.json"
FRONTIER_MARKER_FILE = "crawl/frontier.json"
# The names of the files that the crawl has written start with this, unlike those of other inputs.
CRAWLED_FILE_PREFIX = "warc/"
# These two are in `Workspace.local`.
SQLITE_FILE_NAME = "frontier.sqlite"
OPEN_WARC_DIRECTORY = "open"
# The value of `LocaleStatus.stopped` after Ctrl-C or a kill, and while the crawl runs.
INTERRUPTED = "interrupted"
# A timestamp, and the id of the worker that wrote the file.
_CRAWLED_WARC_NAME = re.compile(r"warc/\d{20}-[0-9a-f]{12}\.warc\.gz")


class OptOut(BaseModel):
    """A URL whose stored content may no longer be used, with the evidence."""

    url: str
    signal: str
    source: str
    time: str
    # `url` is a directory, and covers every URL below it.
    is_prefix: bool = False
    # The page's text may still be used.
    pictures_only: bool = False


class GonePage(BaseModel):
    """A stored page that its site no longer serves."""

    url: str
    locale: str
    # http_404, http_410, login or moved.
    reason: str
    moved_to: str | None = None
    # The start of the refresh that first missed the page.
    since: str


class RefreshStatus(BaseModel):
    """The numbers of pages that have been added, stored again and missed since the last refresh started."""

    started_at: str
    new: int = 0
    changed: int = 0
    gone: int = 0


class PatternTraffic(BaseModel):
    requests: int = 0
    bytes: int = 0
    # URLs that were not requested.
    skipped: int = 0


class SiteTraffic(BaseModel):
    # No URL of the site is pending.
    is_exhausted: bool
    patterns: dict[str, PatternTraffic]


class LocaleStatus(BaseModel):
    seeds: int = 0
    found: int = 0
    stored: int = 0
    pending: int = 0
    bytes: int = 0
    # The URLs that have no stored record, by reason, such as robots, opt_out:<signal>, http_404 or purged.
    skipped: dict[str, int] = {}
    # The pending URLs by cause, such as unreachable, http_503, no_browser, barren, or the value of `stopped`.
    waiting: dict[str, int] = {}
    # Why the crawl ended with URLs pending, such as target, max_pages, unreachable or interrupted.
    stopped: str | None = None
    # Messages for the user, each with its remedy.
    notes: list[str] = []
    # The message of the exit check, if it kept the locale from being crawled.
    exit_fault: str | None = None
    # How many of the URLs that robots.txt disallows are variants of other pages, such as old revisions.
    disallowed_variants: int = 0
    # The largest sites. It is empty while a crawl runs.
    sites: dict[str, SiteTraffic] = {}


def _add_has_workers(fields: dict[str, Any]) -> dict[str, Any]:
    """Format 1 does not say whether its crawl ended cleanly, so only an interruption hints at a kill."""
    stop_reasons = [status.get("stopped") for status in fields.get("locales", {}).values()]
    return {**fields, "has_workers": INTERRUPTED in stop_reasons}


class CrawlStatus(StoredModel):
    migrations: ClassVar = [_add_has_workers]
    damage_remedy: ClassVar = "Run `vernacorpus curate` or `vernacorpus crawl` to rebuild it from the frontier."

    locales: dict[str, LocaleStatus] = Field(default_factory=dict)
    withdrawn: list[OptOut] = Field(default_factory=list)
    gone: list[GonePage] = Field(default_factory=list)
    refresh: RefreshStatus | None = None
    # Workers were running when this was written, so the frontier may have changed since.
    has_workers: bool = False

    def get_exit_faults(self, tags: Collection[str]) -> dict[str, str]:
        """Return the exit check's message for each of `tags` that it stopped."""
        return {tag: status.exit_fault for tag, status in self.locales.items() if tag in tags and status.exit_fault}


def has_crawl_output(workspace: Workspace) -> bool:
    """Return whether a crawl has stored or withdrawn pages in `workspace`, judging without its frontier."""
    with suppress(DamagedFileError):
        if (status := workspace.read(STATUS_FILE, CrawlStatus)) and status.withdrawn:
            return True
    return any(map(_CRAWLED_WARC_NAME.fullmatch, workspace.list_file_sizes("warc")))


def iterate_url_prefixes(url: str) -> Iterator[str]:
    """Yield the directory prefixes of `url`, from its origin downwards."""
    url_without_query = url.partition("?")[0]
    slash_index = url_without_query.find("//") + 1
    while (slash_index := url_without_query.find("/", slash_index + 1)) >= 0:
        yield url_without_query[: slash_index + 1]
