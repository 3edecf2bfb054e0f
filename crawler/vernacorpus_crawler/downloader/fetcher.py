"""Fetches a URL for the crawl: checks the plan and the site files, waits for the throttle, and sends the request."""

import asyncio
import re
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from functools import partial
from weakref import WeakValueDictionary

from aiohttp import CookieJar
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from vernacorpus_core.text.exclude_list import ExcludeList
from vernacorpus_core.text.opt_outs import read_page_rights
from vernacorpus_core.text.parsing import is_html
from vernacorpus_core.text.urls import get_politeness_domain, get_route, normalise_url
from vernacorpus_crawler.discovery.sitemaps import MAX_SITEMAP_BYTES
from vernacorpus_crawler.discovery.traps import detect_url_trap
from vernacorpus_crawler.downloader.address_guard import AddressGuard
from vernacorpus_crawler.downloader.bot_walls import RefusalTracker, SiteStateGetter
from vernacorpus_crawler.downloader.errors import INCOMPLETE_RESPONSE_REASONS
from vernacorpus_crawler.downloader.handler import SENDER_BY_CRAWLER
from vernacorpus_crawler.downloader.http_client import RESPONSE_TIMEOUT_SECONDS, HttpClient
from vernacorpus_crawler.downloader.identity import Identity
from vernacorpus_crawler.downloader.messages import (
    SUCCESS_STATUSES,
    BodyLimits,
    get_header_pairs,
    get_redirect_target,
    normalize_request_url,
)
from vernacorpus_crawler.downloader.scrapy_bridge import ScrapyBridge, SendRequest
from vernacorpus_crawler.downloader.throttle import Throttle, parse_retry_after
from vernacorpus_crawler.frontier.entry import FrontierEntry, RetryRequest, SkipRequest
from vernacorpus_crawler.job import CrawlJob
from vernacorpus_crawler.robots.robotstxt import MAX_ROBOTS_BYTES, RobotsRules
from vernacorpus_crawler.robots.signals import ContentKind, guess_content_kind
from vernacorpus_crawler.robots.site_policy import SiteFileSource, SitePolicy, is_same_site, make_opt_out_error

_PAGE_LIMITS = BodyLimits(accepts_content_type=is_html, accepts_pdf=True)
_LIMITS_BY_PURPOSE = {"sitemap": BodyLimits(max_bytes=MAX_SITEMAP_BYTES), "image": BodyLimits()}
_SITE_FILE_LIMITS = BodyLimits(max_bytes=MAX_ROBOTS_BYTES, truncate=True)
_MAX_INCOMPLETE_URLS = 1000
# The detail of an error response that holds a login form.
LOGIN_FORM_DETAIL = "a login form"
_PASSWORD_FIELD = re.compile(rb"""type=["']?password""", re.IGNORECASE)


class RedirectRequest(Exception):
    """The response redirects to `target`, which goes to the frontier and gets the same checks as any URL."""

    def __init__(self, target: str) -> None:
        self.target = target


class Fetcher:
    def __init__(
        self, job: CrawlJob, crawler: Crawler | None = None, get_site_state: SiteStateGetter | None = None
    ) -> None:
        """Without `crawler`, requests pass through no Scrapy middleware."""
        self._identities = job.identities
        self._excluded_urls = ExcludeList(job.plan.exclude)
        self._guard = AddressGuard.from_plan(job.plan)
        timeout_seconds = crawler.settings.getfloat("DOWNLOAD_TIMEOUT") if crawler else RESPONSE_TIMEOUT_SECONDS
        self._client = HttpClient(self._guard, timeout_seconds)
        self._refusals = RefusalTracker(get_site_state)
        self._policy = SitePolicy(self._refusals)
        self._url_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._incomplete_urls: deque[str] = deque(maxlen=_MAX_INCOMPLETE_URLS)
        self._crawler = crawler
        self._sources_by_locale: dict[str, SiteFileSource] = {}
        self._extra_headers = crawler.settings.getdict("DEFAULT_REQUEST_HEADERS") if crawler else {}
        self.throttle = Throttle(job.plan.crawl.delay)
        self.scrapy_bridge = ScrapyBridge(crawler) if crawler else None
        if crawler:
            SENDER_BY_CRAWLER[crawler] = self._fetch_for_component

    async def fetch_entry(self, entry: FrontierEntry) -> Response:
        """Return a successful response, or raise `SkipRequest`, `RetryRequest` or `RedirectRequest`.

        The caller reads the opt-outs in a page, since it parses the page.
        """
        if entry.purpose not in _LIMITS_BY_PURPOSE and entry.depth and (trap := detect_url_trap(entry.url)):
            raise SkipRequest(f"trap:{trap}")
        if route := get_route(entry.url):
            return await self._fetch_route_document(entry, route)
        # Locales request a URL one after another, so that a refusal of the first applies to the others.
        async with self._url_locks.setdefault(entry.url, asyncio.Lock()):
            self._refusals.check_url(entry.url)
            crawl_delay = await self.check_entry(entry)
            send_request = partial(self._send_entry_request, entry, crawl_delay)
            response = await self._download_response(
                self._build_request(entry.url, entry.locale, entry.purpose), send_request
            )
            # The frontier would remove the session id from this redirect's target, and get the same URL again.
            target_url = get_redirect_target(response)
            if target_url and target_url != entry.url and normalise_url(target_url) == entry.url:
                request = self._build_request(target_url, entry.locale, entry.purpose)
                response = (await self._download_response(request, send_request)).replace(url=entry.url)
        _raise_for_status(response)
        if entry.purpose == "image":
            rights = read_page_rights(get_header_pairs(response), None)
            if rights.images:
                raise make_opt_out_error(rights.images)
            await self.check_licenses(entry, rights.license_hrefs)
        return response

    async def fetch_resource(
        self,
        url: str,
        locale: str,
        *,
        method: str = "GET",
        headers: Sequence[tuple[str, str]] = (),
        body: bytes | None = None,
    ) -> Response:
        """Fetch a browser subresource without waiting for the throttle, and return a response of any status."""

        async def send_request(request: Request) -> Response:
            request = _normalize_request(request, url)
            self._refusals.check_url(request.url)
            crawl_delay = await self.check_entry(FrontierEntry(url=request.url, locale=locale))
            try:
                return await self._client.send_request(request, self._identities[locale], BodyLimits())
            finally:
                self.throttle.restart_delay(get_politeness_domain(request.url), crawl_delay)

        await self.check_entry(FrontierEntry(url=url, locale=locale))
        request = self._build_request(url, locale, "resource").replace(method=method, body=body)
        request.headers.update(headers)
        return await self._download_response(request, send_request)

    async def check_entry(self, entry: FrontierEntry) -> float:
        """Return the site's Crawl-delay. Raise `SkipRequest` if the plan or a site file disallows the URL."""
        self._check_plan(entry.url)
        # A sitemap counts as text, so that a site that has opted out gets no further requests.
        content_kind = ContentKind.IMAGE if entry.purpose == "image" else ContentKind.TEXT
        return await self._policy.check_url(entry.url, self._get_source(entry.locale), content_kind)

    async def check_licenses(self, entry: FrontierEntry, hrefs: Iterable[str]) -> None:
        """Raise `SkipRequest` if one of the RSL documents at `hrefs` disallows training on the entry's URL."""
        await self._policy.check_licenses(entry.url, self._get_source(entry.locale), hrefs)

    async def get_robots_rules(self, entry: FrontierEntry) -> RobotsRules:
        self._check_plan(entry.url)
        self._refusals.check_url(entry.url)
        return await self._policy.get_robots_rules(entry.url, self._get_source(entry.locale))

    def get_cookie_jar(self, locale: str) -> CookieJar:
        return self._client.get_cookie_jar(locale)

    def pop_traffic(self) -> Counter[str]:
        """Return the bytes that each locale has received since the last call."""
        traffic = self._client.received_bytes_by_locale.copy()
        self._client.received_bytes_by_locale.subtract(traffic)
        return traffic

    async def close(self) -> None:
        if self._crawler:
            SENDER_BY_CRAWLER.pop(self._crawler, None)
        await self._policy.close()
        await self._client.close()

    async def _fetch_route_document(self, entry: FrontierEntry, route: str) -> Response:
        """Fetch the URL without its `route`, which only the browser reads, and which a redirect keeps."""
        self._check_plan(entry.url)
        try:
            response = await self.fetch_entry(entry._replace(url=entry.url.removesuffix(route)))
        except RedirectRequest as redirect:
            raise RedirectRequest(redirect.target + route) from None
        return response.replace(url=response.url + route)

    def _check_plan(self, url: str) -> None:
        if url in self._excluded_urls:
            raise SkipRequest("excluded", "the plan's exclude list")
        self._guard.check_url(url)

    def _build_request(self, url: str, locale: str, purpose: str) -> Request:
        return Request(
            url,
            headers=self._identities[locale].request_headers | self._extra_headers,
            meta={"locale": locale, "purpose": purpose, "verbatim_url": True},
        )

    def _get_source(self, locale: str) -> SiteFileSource:
        if locale not in self._sources_by_locale:
            # Locales share the cache only if they share a proxy, since a site may serve other files to another country.
            self._sources_by_locale[locale] = SiteFileSource(
                cache_key=self._identities[locale].proxy,
                download_file=partial(self._download_site_file, self.scrapy_bridge, locale),
            )
        return self._sources_by_locale[locale]

    async def _download_response(self, request: Request, send_request: SendRequest) -> Response:
        if self.scrapy_bridge:
            return await self.scrapy_bridge.download(request, send_request)
        return await send_request(request)

    async def _download_site_file(
        self, bridge: ScrapyBridge | None, locale: str, url: str, crawl_delay: float
    ) -> Response:
        request = self._build_request(url, locale, "site_file")
        send_request = partial(self._send_throttled, self._identities[locale], _SITE_FILE_LIMITS, crawl_delay)
        return await (bridge.download_site_file(request, send_request) if bridge else send_request(request))

    async def _send_entry_request(self, entry: FrontierEntry, crawl_delay: float, request: Request) -> Response:
        """Send `request` as the middlewares have left it. A URL that they changed is checked again."""
        request = _normalize_request(request, entry.url)
        self._refusals.check_url(request.url)
        if request.url != entry.url:
            crawl_delay = await self.check_entry(entry._replace(url=request.url))
            # Another worker may hold the lease on the other site.
            if not is_same_site(request.url, entry.url):
                raise RedirectRequest(request.url)
        limits = _LIMITS_BY_PURPOSE.get(entry.purpose, _PAGE_LIMITS)
        try:
            response = await self._send_throttled(self._identities[entry.locale], limits, crawl_delay, request)
        except RetryRequest as error:
            # One incomplete response may be caused by our connection. A second one is attributed to the URL.
            if error.reason in INCOMPLETE_RESPONSE_REASONS:
                if request.url in self._incomplete_urls:
                    raise RetryRequest(error.reason, "url") from None
                self._incomplete_urls.append(request.url)
            raise
        self._refusals.record_response(response)
        return response

    async def _fetch_for_component(self, request: Request) -> Response:
        """Check and send a request that a Scrapy component made, which has already passed through the middlewares."""
        request = _normalize_request(request, checked_url=None)
        locale = request.meta.get("locale") or next(iter(self._identities))
        # These site files bypass the middlewares and the crawl's cache, where one may be waiting for this request.
        source = SiteFileSource(
            cache_key=("component", self._identities[locale].proxy),
            download_file=partial(self._download_site_file, None, locale),
        )
        self._check_plan(request.url)
        self._refusals.check_url(request.url)
        crawl_delay = await self._policy.check_url(request.url, source, guess_content_kind(request.url))
        response = await self._send_throttled(self._identities[locale], BodyLimits(), crawl_delay, request)
        self._refusals.record_response(response)
        await self._policy.check_response(response, source)
        return response

    async def _send_throttled(
        self, identity: Identity, limits: BodyLimits, crawl_delay: float, request: Request
    ) -> Response:
        domain = get_politeness_domain(request.url)
        async with self.throttle.acquire_slot(domain, crawl_delay):
            try:
                response = await self._client.send_request(request, identity, limits)
            except RetryRequest as error:
                if error.reason in INCOMPLETE_RESPONSE_REASONS:
                    self.throttle.update_backoff(domain, is_overloaded=True)
                raise
            is_overloaded = _is_overload_status(response.status)
            self.throttle.update_backoff(domain, is_overloaded=is_overloaded)
            if is_overloaded:
                self.throttle.defer_until(domain, parse_retry_after(response))
        return response


def _normalize_request(request: Request, checked_url: str | None) -> Request:
    if request.url == checked_url:
        return request
    return request.replace(url=normalize_request_url(request.url), meta=request.meta | {"verbatim_url": True})


def _is_overload_status(status: int) -> bool:
    return status >= 500 or status in (408, 429)


def _raise_for_status(response: Response) -> None:
    if response.status in SUCCESS_STATUSES:
        return
    if target_url := get_redirect_target(response):
        raise RedirectRequest(target_url)
    reason = f"http_{response.status}"
    if _is_overload_status(response.status):
        retry_time = parse_retry_after(response)
        raise RetryRequest(reason, "site" if retry_time or response.status == 429 else "url", retry_time)
    raise SkipRequest(
        reason, LOGIN_FORM_DETAIL if response.status == 403 and _PASSWORD_FIELD.search(response.body) else ""
    )
