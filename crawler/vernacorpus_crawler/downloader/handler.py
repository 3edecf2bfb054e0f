"""The download handler, which serves the requests that go through Scrapy's engine."""

from collections.abc import Awaitable, Callable

from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from vernacorpus_crawler.addon import uses_plan
from vernacorpus_crawler.downloader.address_guard import AddressGuard
from vernacorpus_crawler.downloader.http_client import HttpClient
from vernacorpus_crawler.downloader.identity import Identity
from vernacorpus_crawler.downloader.messages import BodyLimits
from vernacorpus_crawler.frontier.entry import RetryRequest, SkipRequest
from vernacorpus_crawler.robots.middleware import get_start_url

# Scrapy creates the handler before the crawl has a `Fetcher`, which registers here while it is open.
SENDER_BY_CRAWLER: dict[Crawler, Callable[[Request], Awaitable[Response]]] = {}


class GuardedDownloadHandler(BaseDownloadHandler):
    """In a crawl, applies the `Fetcher`'s checks to the requests that a pipeline or middleware makes by itself.

    `scrapy fetch` and `scrapy shell` have no plan, so there the address guard allows the host that the user requested.
    """

    lazy = True

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._guard = AddressGuard()
        self._client = HttpClient(self._guard, crawler.settings.getfloat("DOWNLOAD_TIMEOUT"))
        self._identity = Identity(locale="", user_agent=crawler.settings["USER_AGENT"], accept_language="*")

    async def download_request(self, request: Request) -> Response:
        try:
            if not uses_plan(self.crawler):
                self._guard.allow_endpoint(get_start_url(request))
                return await self._client.send_request(request, self._identity, BodyLimits())
            if self.crawler not in SENDER_BY_CRAWLER:
                raise IgnoreRequest(f"{request.url} was requested while the crawl was not running")
            return await SENDER_BY_CRAWLER[self.crawler](request)
        except (SkipRequest, RetryRequest) as error:
            raise IgnoreRequest(error.reason) from None

    async def close(self) -> None:
        await self._client.close()
