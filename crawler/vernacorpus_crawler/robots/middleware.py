"""The downloader middleware that `OptOutAddon` installs in an ordinary Scrapy project."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.httpcompression import HttpCompressionMiddleware
from scrapy.exceptions import IgnoreRequest
from scrapy.http import HtmlResponse, Response
from scrapy.http.request import NO_CALLBACK
from scrapy.utils.response import get_base_url
from scrapy.utils.spider import DefaultSpider

from vernacorpus_core.text.opt_outs import OptOutSignal
from vernacorpus_core.text.parsing import MAX_PAGE_BYTES
from vernacorpus_core.text.urls import get_politeness_domain, resolve_url, split_origin
from vernacorpus_crawler.downloader.bot_walls import RefusalTracker
from vernacorpus_crawler.downloader.messages import normalize_request_url
from vernacorpus_crawler.downloader.proxy_faults import has_proxy_error_header
from vernacorpus_crawler.downloader.throttle import Throttle
from vernacorpus_crawler.frontier.entry import RetryRequest, SkipRequest
from vernacorpus_crawler.robots.robotstxt import MAX_ROBOTS_BYTES, parse_agent_tokens
from vernacorpus_crawler.robots.signals import guess_content_kind
from vernacorpus_crawler.robots.site_policy import SiteFileSource, SitePolicy, make_opt_out_error

logger = logging.getLogger(__name__)

# Marks a request for a site file. The value is the start URL of the request that needs the file.
_START_URL_META_KEY = "_vernacorpus_start_url"
_INHERITED_META_KEYS = ("proxy", "download_handler")
_INHERITED_HEADERS = ("User-Agent", "Accept-Language", "Proxy-Authorization")
# Lazy loaders use attributes such as data-src and data-srcset.
_IMAGE_SOURCES_XPATH = (
    "(//img | //picture/source)/@*[contains(name(), 'src') or name() = 'data-original']"
    " | //meta[@property = 'og:image']/@content"
)


class OptOutMiddleware:
    """Raises `IgnoreRequest` for a request that a site file disallows, and for a response that opts out."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._refusals = RefusalTracker()
        user_agent = crawler.settings["ROBOTSTXT_USER_AGENT"] or crawler.settings["USER_AGENT"] or ""
        self._policy = SitePolicy(self._refusals, extra_agent=next(iter(parse_agent_tokens(user_agent)), ""))
        # `scrapy fetch` has a single request and no other way to report that it was dropped.
        self._drop_log_level = logging.WARNING if crawler.spidercls is DefaultSpider else logging.INFO
        # The images of the pages that opted out only their images.
        self._signals_by_image_url: dict[str, OptOutSignal] = {}
        self._throttle = Throttle(min_delay=0)
        # This middleware precedes decompression, so it decompresses a copy, which is not counted in the stats.
        self._decompressor = HttpCompressionMiddleware(crawler=crawler)
        self._decompressor.stats = None
        crawler.signals.connect(self._policy.close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_request(self, request: Request) -> None:
        if _is_exempt(request):
            return
        with self._translate_errors(request):
            url = normalize_request_url(request.url)
            self._refusals.check_url(url)
            if signal := self._signals_by_image_url.get(resolve_url(url, url) or url):
                raise make_opt_out_error(signal)
            crawl_delay = await self._policy.check_url(url, self._build_source(request), guess_content_kind(url))
            await self._wait_for_crawl_delay(url, crawl_delay)

    async def process_response(self, request: Request, response: Response) -> Response:
        if not _is_exempt(request):
            decompressed_response = await self._decompressor.process_response(request, response.copy())
            assert isinstance(decompressed_response, Response)
            with self._translate_errors(request):
                rights = await self._policy.check_response(decompressed_response, self._build_source(request))
            if rights.images and isinstance(decompressed_response, HtmlResponse):
                self._signals_by_image_url |= dict.fromkeys(_iter_image_urls(decompressed_response), rights.images)
        return response

    def _build_source(self, request: Request) -> SiteFileSource:
        # One cache for all proxies: with a rotating proxy, a cache per proxy would multiply the requests.
        return SiteFileSource(cache_key=None, download_file=partial(self._download_site_file, request))

    async def _download_site_file(self, page_request: Request, url: str, crawl_delay: float) -> Response:
        request = Request(
            url,
            callback=NO_CALLBACK,
            headers={name: page_request.headers[name] for name in _INHERITED_HEADERS if name in page_request.headers},
            meta={
                **{key: page_request.meta[key] for key in _INHERITED_META_KEYS if key in page_request.meta},
                _START_URL_META_KEY: get_start_url(page_request),
                "allow_offsite": True,
                "dont_obey_robotstxt": True,
                "dont_redirect": True,
                "download_maxsize": MAX_PAGE_BYTES,
            },
        )
        await self._wait_for_crawl_delay(url, crawl_delay)
        try:
            response = await self._crawler.engine.download_async(request)
        except Exception as error:
            logger.warning(
                "Cannot read %s: %s", url, error if isinstance(error, IgnoreRequest) else type(error).__name__
            )
            raise RetryRequest("unreachable") from error
        if has_proxy_error_header(response):
            raise RetryRequest("proxy_error")
        return response.replace(body=response.body[:MAX_ROBOTS_BYTES])

    async def _wait_for_crawl_delay(self, url: str, crawl_delay: float) -> None:
        async with self._throttle.acquire_slot(get_politeness_domain(url), crawl_delay):
            pass

    @contextmanager
    def _translate_errors(self, request: Request) -> Iterator[None]:
        """Count and log the reason for dropping `request`, and raise it as `IgnoreRequest`."""
        try:
            yield
        except (SkipRequest, RetryRequest) as error:
            detail = error.detail if isinstance(error, SkipRequest) else "a site file could not be read"
            message = f"{error.reason} ({detail})"
            self._crawler.stats.inc_value(f"vernacorpus/skipped/{error.reason}")
            logger.log(self._drop_log_level, "Dropped %s: %s", request.url, message)
            raise IgnoreRequest(message) from None


def get_start_url(request: Request) -> str:
    """Return the URL that the spider requested, of which `request` may be a redirect or a site file."""
    return str(request.meta.get(_START_URL_META_KEY) or request.meta.get("redirect_urls", [request.url])[0])


def _iter_image_urls(response: HtmlResponse) -> Iterator[str]:
    base_url = get_base_url(response)
    for value in response.xpath(_IMAGE_SOURCES_XPATH).getall():
        # The descriptors of a srcset, such as 2x, become URLs too, which no spider requests.
        for href in {value, *value.replace(",", " ").split(), *(token.strip(",") for token in value.split())}:
            if url := resolve_url(href, base_url):
                yield url


def _is_exempt(request: Request) -> bool:
    if _START_URL_META_KEY in request.meta or not request.url.lower().startswith(("http://", "https://")):
        return True
    return split_origin(request.url)[1] == "/robots.txt"
