"""Selects the URLs of a page, a hub or a sitemap that are enqueued."""

import re
from itertools import compress, islice
from typing import NamedTuple

from turbohtml import Document

from vernacorpus_core.plan.locales import Locale
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.text.countries import get_tld_country
from vernacorpus_core.text.hreflang import parse_hreflang, score_locale_match
from vernacorpus_core.text.links import HeadLinks, extract_anchors, extract_frame_urls, extract_hrefs, extract_links
from vernacorpus_core.text.urls import normalise_url, resolve_url, split_origin
from vernacorpus_crawler.discovery.enqueuer import Enqueuer, NewLink
from vernacorpus_crawler.discovery.language_markers import get_marker_matcher
from vernacorpus_crawler.discovery.routes import resolve_route_links
from vernacorpus_crawler.discovery.scope import get_directory_url, get_site_key, get_site_scope, is_in_scope
from vernacorpus_crawler.discovery.sitemaps import Sitemap
from vernacorpus_crawler.frontier.entry import FrontierEntry
from vernacorpus_crawler.priority.yield_estimator import YieldEstimator

_MAX_CACHED_HREFS = 500_000
_DIRECTORY_INDEPENDENT_PREFIXES = ("/", "http://", "https://")
_MAX_FEEDS_PER_PAGE = 2
# Each post and each tag of a blog may have a feed of its own.
_MAX_FEEDS_PER_SCOPE = 4
# Feeds are read only from pages up to this many links away from the seed.
_MAX_FEED_PAGE_DEPTH = 1
_MAX_FRAMES_PER_PAGE = 4
_MIN_PROBED_LABEL_BYTES = 12
_MAX_PROBED_LABELS = 200
_MAX_LANGUAGE_LINKS = 5
# A hub is a directory or a portal, whose links to other sites become seeds.
_MAX_HUB_DEPTH = 3
_MAX_SITES_PER_HUB_PAGE = 5000
# A seed page that the plan does not list as a hub is treated as one if it mainly links to other sites.
_MIN_HUB_SITE_COUNT = 10
_MIN_HUB_EXTERNAL_SHARE = 0.6
# What follows an article's URL in that of its pages 2 to 10.
_PAGE_NUMBER_SUFFIX = re.compile(r"(?:/(?:page[-/]|p)?|[?&](?:page|paged|pg)=)(?:[2-9]|10)/?")


class FollowedLinks(NamedTuple):
    """What a page has added to the frontier."""

    new_links: tuple[NewLink, ...] = ()
    has_frames: bool = False


class LinkFollower:
    def __init__(self, plan: Plan, enqueuer: Enqueuer) -> None:
        self._plan = plan
        self._enqueuer = enqueuer
        # By locale tag, scope and base URL. A site's pages share most of their links, so each is resolved once.
        self._seen_hrefs: dict[tuple[str, str, str], set[str]] = {}
        self._seen_href_count = 0
        # By locale tag and scope.
        self._feed_urls: dict[tuple[str, str], set[str]] = {}

    def follow_page_links(
        self,
        entry: FrontierEntry,
        tree: Document,
        head: HeadLinks,
        base_url: str,
        *,
        is_kept: bool,
        is_stale: bool = False,
    ) -> FollowedLinks:
        """Enqueue a page's alternates, frames, links and feeds.

        `is_kept` is False for a page that opts out. `is_stale` marks a page whose text was all on earlier pages.
        """
        locale = self._plan.parsed_locales[entry.locale]
        other_locale_urls: set[str] = set()
        if head.alternates:
            other_locale_urls = self._enqueuer.enqueue_alternates(entry, entry.url, head.alternates)
        is_interleaved = self._plan.locales[entry.locale].recipe == "interleaved"
        frame_urls = []
        # A page without a paragraph may keep its text in a frame, and the page's opt-out covers that text.
        if is_kept and entry.purpose == "page" and (is_interleaved or tree.select_one("p") is None):
            frame_urls = extract_frame_urls(tree, entry.url)[:_MAX_FRAMES_PER_PAGE]
        for url in frame_urls:
            self._enqueuer.enqueue_related_url(entry, url, "frame")
        if entry.depth == 0 and head.refresh_urls and not is_in_scope(head.refresh_urls[0], entry.scope, locale):
            self._enqueuer.enqueue_redirect(entry, head.refresh_urls[0])
        page_urls = [*head.refresh_urls, *head.next_urls, *self._resolve_new_links(entry, tree, base_url)]
        if other_locale_urls:
            page_urls = [url for url in page_urls if url not in other_locale_urls]
        if is_stale and not _may_repeat_front_page(entry, locale):
            page_urls = [url for url in page_urls if not _extends_page_url(url, entry.url)]
        nofollow_urls = _extract_nofollow_urls(tree, base_url) if page_urls else ()
        new_links = self._enqueuer.enqueue_pages(entry, page_urls, nofollow_urls=nofollow_urls)
        if entry.depth <= _MAX_FEED_PAGE_DEPTH:
            self._follow_feeds(entry, head.feeds)
        # A site that was found on a hub is never a hub itself, which keeps the crawl from spreading without limit.
        if entry.depth == 0 and entry.seed_origin != "hub":
            hub_links = _select_hub_links(extract_links(tree, entry.url), entry.url, locale, is_listed_hub=False)
            self._enqueuer.enqueue_hub_links(entry, hub_links)
        return FollowedLinks(new_links=tuple(new_links), has_frames=bool(frame_urls))

    def promote_next_pages(self, entry: FrontierEntry, links: FollowedLinks) -> None:
        """Give the later pages of the article `entry` precedence, so that a crawl that stops leaves it whole."""
        for link in links.new_links:
            if entry.depth and _is_later_page(link.entry.url, entry.url):
                self._enqueuer.promote_next_page(link.entry)

    def follow_language_links(self, entry: FrontierEntry, tree: Document, estimator: YieldEstimator) -> None:
        """On a page in another language, enqueue links whose label names the target language or is written in it."""
        locale = self._plan.parsed_locales[entry.locale]
        matcher = get_marker_matcher(locale)
        switcher_urls = []
        candidate_urls = []
        candidate_labels = []
        probed_label_count = 0
        for url, label, hreflang in extract_anchors(tree, entry.url):
            if score_locale_match(parse_hreflang(hreflang, url), locale) or matcher.is_language_label(label):
                switcher_urls.append(url)
            elif probed_label_count < _MAX_PROBED_LABELS and len(label.encode()) >= _MIN_PROBED_LABEL_BYTES:
                probed_label_count += 1
                if is_in_scope(url, entry.scope, locale):
                    candidate_urls.append(url)
                    candidate_labels.append(label)
        translated_label_urls = list(compress(candidate_urls, estimator.match_target_language(candidate_labels)))
        self._enqueuer.enqueue_language_links(entry, (switcher_urls + translated_label_urls)[:_MAX_LANGUAGE_LINKS])

    def follow_hub_links(self, entry: FrontierEntry, tree: Document) -> None:
        """Enqueue a hub page's links to other sites as seeds, and its internal links as further hub pages."""
        locale = self._plan.parsed_locales[entry.locale]
        urls = extract_links(tree, entry.url)
        self._enqueuer.enqueue_hub_links(entry, _select_hub_links(urls, entry.url, locale, is_listed_hub=True))
        if entry.depth < _MAX_HUB_DEPTH:
            for url in map(normalise_url, urls):
                if is_in_scope(url, entry.scope, locale):
                    self._enqueuer.enqueue_related_url(entry, url, "hub")

    def follow_sitemap_links(self, entry: FrontierEntry, sitemap: Sitemap) -> None:
        locale = self._plan.parsed_locales[entry.locale]
        for url in sitemap.sitemaps:
            self._enqueuer.enqueue_related_url(entry, url, "sitemap")
        other_locale_urls: set[str] = set()
        for url, alternates in sitemap.alternates.items():
            if is_in_scope(url, entry.scope, locale):
                other_locale_urls |= self._enqueuer.enqueue_alternates(entry, url, alternates)
        page_urls = (url for url in sitemap.pages if url not in other_locale_urls)
        self._enqueuer.enqueue_pages(entry, page_urls, from_sitemap=True)

    def _follow_feeds(self, entry: FrontierEntry, feed_urls: list[str]) -> None:
        for url in [url for url in feed_urls if "comments" not in url][:_MAX_FEEDS_PER_PAGE]:
            scope_feed_urls = self._feed_urls.setdefault((entry.locale, entry.scope), set())
            if len(scope_feed_urls) < _MAX_FEEDS_PER_SCOPE:
                scope_feed_urls.add(url)
                self._enqueuer.enqueue_related_url(entry, url, "sitemap")

    def _resolve_new_links(self, entry: FrontierEntry, tree: Document, base_url: str) -> list[str]:
        """Resolve the hrefs that no earlier page with the same origin or directory had."""
        if self._seen_href_count > _MAX_CACHED_HREFS:
            self._seen_hrefs.clear()
            self._seen_href_count = 0
        origin_hrefs = self._seen_hrefs.setdefault((entry.locale, entry.scope, split_origin(base_url)[0]), set())
        directory_hrefs = self._seen_hrefs.setdefault((entry.locale, entry.scope, get_directory_url(base_url)), set())
        urls = []
        hrefs = [href for href in extract_hrefs(tree) if href not in origin_hrefs]
        for href in hrefs:
            seen_hrefs = origin_hrefs if href.startswith(_DIRECTORY_INDEPENDENT_PREFIXES) else directory_hrefs
            if href in seen_hrefs or href.startswith("#"):
                continue
            # An href that is only a query resolves differently on each page.
            if not href.lstrip().startswith("?"):
                seen_hrefs.add(href)
            urls.append(resolve_url(href, base_url))
        # The two keys count too, so that pages without new links cannot grow the cache without limit.
        self._seen_href_count += len(urls) + 2
        if self._plan.crawl.render != "never":
            urls += resolve_route_links(hrefs, tree, base_url)
        return list(filter(None, urls))


def _extract_nofollow_urls(tree: Document, base_url: str) -> set[str]:
    urls = (resolve_url(anchor.attr("href") or "", base_url) for anchor in tree.select("a[rel~=nofollow i]"))
    return set(filter(None, urls))


def _may_repeat_front_page(entry: FrontierEntry, locale: Locale) -> bool:
    """Return whether `entry` starts a site or its edition in the locale's language, whose front page may be a copy."""
    last_segment = entry.url.rstrip("/").rpartition("/")[2]
    return not entry.depth or bool(entry.hreflang) or get_marker_matcher(locale).is_language_segment(last_segment)


def _is_later_page(url: str, page_url: str) -> bool:
    stem = page_url.removesuffix("/")
    if not url.startswith(stem):
        return False
    return bool(_PAGE_NUMBER_SUFFIX.fullmatch(url[len(stem) :].replace("/?", "?")))


def _extends_page_url(url: str, page_url: str) -> bool:
    """Return whether `url` adds a directory or a parameter to `page_url`. From a copy, that can go on without end."""
    if _is_later_page(url, page_url):
        return False
    path, _, query = url.partition("?")
    page_path, _, page_query = page_url.partition("?")
    if path == page_path:
        return bool(page_query) and query.count("&") > page_query.count("&")
    return path.startswith(page_path.removesuffix("/") + "/") and not page_query


def _select_hub_links(urls: list[str], page_url: str, locale: Locale, *, is_listed_hub: bool) -> list[str]:
    """Return one link to each other site, except other countries' domains. Return none if the page is not a hub."""
    page_site = get_site_key(page_url)
    internal_urls = set()
    first_url_by_site: dict[str, str] = {}
    for url in urls:
        site = get_site_key(url)
        if site == page_site:
            internal_urls.add(url)
        elif site not in first_url_by_site and is_in_scope(url, get_site_scope(url, locale), locale):
            first_url_by_site[site] = url
    site_count = len(first_url_by_site)
    min_site_count = max(_MIN_HUB_SITE_COUNT, _MIN_HUB_EXTERNAL_SHARE * (site_count + len(internal_urls)))
    if not is_listed_hub and site_count < min_site_count:
        return []
    domestic_urls = (
        url
        for url in first_url_by_site.values()
        if not locale.region or not (country := get_tld_country(url)) or locale.covers_region(country)
    )
    return list(islice(domestic_urls, _MAX_SITES_PER_HUB_PAGE))
