"""A frontier entry, and the ways in which a visit to it can end."""

from typing import Literal, NamedTuple

import xxhash

from vernacorpus_core.text.urls import get_politeness_domain
from vernacorpus_crawler.frontier.section import SectionKind, SiteSection, serialize_section

# The reason prefix of an opt-out that covers only a page's images.
IMAGE_OPT_OUT_PREFIX = "opt_out_pictures"
# Each site has one refresh queue per locale. Its score is above any that the prioritizer assigns.
REFRESH_SECTION = SiteSection(site="refresh", kind=SectionKind.REFRESH)
REFRESH_SCORE = 1000.0
# The score of a queue that has yielded too little text. A queue with another negative score is only deferred.
DROPPED_SCORE = -3.0

# "evidence" is an English version that is sampled to detect translations. "audit" starts the refresh of a site.
type Purpose = Literal["page", "hub", "sitemap", "image", "frame", "evidence", "audit"]
# "waiting" and "parked" URLs become "pending" at their due time, and a crawl waits only for the former.
# "read" is a sitemap or hub, which is not stored. "purged" is a stored URL whose record `purge` has deleted.
type UrlState = Literal["pending", "waiting", "parked", "stored", "read", "skipped", "purged"]
UNFINISHED_STATES = ("pending", "waiting", "parked")


def hash_url(url: str, locale: str) -> int:
    """Return the signed 64-bit key under which the frontier stores `url` for `locale`."""
    return xxhash.xxh3_64_intdigest(f"{locale} {url}".encode()) - (1 << 63)


def hash_content(body: bytes) -> int:
    """Return the signed 64-bit hash by which a refresh detects that a stored body has changed."""
    return xxhash.xxh3_64_intdigest(body) - (1 << 63)


class Queue(NamedTuple):
    """Identifies the pending URLs that share a score."""

    politeness_domain: str
    locale: str
    section: SiteSection

    @property
    def key(self) -> int:
        return hash_url(f"{self.politeness_domain} {serialize_section(self.section)}", self.locale)

    @property
    def is_refresh(self) -> bool:
        return self.section.kind is SectionKind.REFRESH


class RefreshTarget(NamedTuple):
    """The stored content that a refresh entry checks for opt-outs."""

    # The locale under which it was stored. The plan may no longer have this locale.
    locale: str
    # None for an audit, and for a URL that is fetched again only for its links.
    url: str | None = None


class FrontierEntry(NamedTuple):
    url: str
    # The locale whose headers and proxy the request uses.
    locale: str
    purpose: Purpose = "page"
    section: SiteSection = SiteSection()
    # Within a section, the entry with the highest priority is fetched first.
    priority: float = 0.0
    # Links are followed only if they stay under this URL prefix.
    scope: str = ""
    depth: int = 0
    parent: str | None = None
    seed: str | None = None
    seed_origin: str | None = None
    seed_genre: str | None = None
    hreflang: str | None = None
    # The URLs that redirected to `url`, in request order.
    redirects: tuple[str, ...] = ()
    attempts: int = 0
    # Set on the entries of REFRESH_SECTION, which only `Refresher` processes.
    refresh_target: RefreshTarget | None = None

    @property
    def key(self) -> int:
        """A refresh entry has a key of its own, so the stored URL keeps its row."""
        if target := self.refresh_target:
            return hash_url(f"refresh {target.locale} {target.url or ''} {self.url}", self.locale)
        return hash_url(self.url, self.locale)

    @property
    def queue(self) -> Queue:
        return Queue(get_politeness_domain(self.url), self.locale, self.section)


class UrlResult(NamedTuple):
    """The state in which a visit leaves its entry."""

    entry: FrontierEntry
    state: UrlState
    reason: str | None = None
    detail: str | None = None
    # The Unix time at which a waiting or parked URL becomes pending.
    due_time: float | None = None
    # Set for a stored response.
    content_hash: int | None = None


class Deferral(NamedTuple):
    """Defers a site's pending URLs that start with `url_prefix`. A `locale` of None covers all locales."""

    url_prefix: str
    locale: str | None
    state: UrlState
    reason: str
    due_time: float


class SkipRequest(Exception):
    """The URL is finished without a stored response."""

    def __init__(self, reason: str, detail: str = "") -> None:
        self.reason = reason
        self.detail = detail


class RetryRequest(Exception):
    """The URL stays pending because of `reason`. The site must get no request before the Unix time `until`.

    `kind` says where the failure lies:
    - "site": in the origin, or in this machine, the network or the proxy on the way to it.
    - "url": in the response for this URL. Only this kind counts as an attempt.
    - "later": in the installation, so the URL is not retried before the next run.
    """

    def __init__(self, reason: str, kind: Literal["site", "url", "later"] = "site", until: float = 0.0) -> None:
        self.reason = reason
        self.kind = kind
        self.until = until
