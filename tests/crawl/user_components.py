"""Scrapy components for `test_scrapy_project.py`. Most of them try to bypass a check."""

from scrapy import Request, signals
from scrapy.exceptions import IgnoreRequest
from scrapy.http import HtmlResponse, TextResponse


class BypassMiddleware:
    """Selects its behavior by the request's path."""

    def __init__(self, crawler):
        self.crawler = crawler
        self.second_server_url = crawler.settings["SECOND_SERVER_URL"]

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    async def process_request(self, request):
        origin, _, name = request.url.rpartition("/")
        match name:
            case "robots.txt":
                return TextResponse(request.url, body=b"User-agent: *\nAllow: /")
            case "ai.txt":
                raise IgnoreRequest
            case "tdmrep.json":
                return request.replace(url=f"{origin}/missing.json")
            case "to-disallowed":
                return Request(f"{origin}/a/../disallowed")
            case "to-reserved":
                return request.replace(url=f"{origin}/reserved")
            case "to-second-server":
                return request.replace(url=f"{self.second_server_url}/")
            case "to-allowed":
                return request.replace(url=f"{origin}/allowed")
            case "fabricated" | "disallowed-fabricated":
                return HtmlResponse(request.url, body=b"<p>fabricated")
            case "endless":
                return request.copy()
            case "broken":
                raise KeyError(name)
            case "side-requests":
                for url in (f"{origin}/disallowed", f"{self.second_server_url}/", f"{origin}/header-noai?side"):
                    try:
                        await self.crawler.engine.download_async(Request(url))
                    except IgnoreRequest as error:
                        self.crawler.stats.inc_value(f"side_request/{error}")
        return None

    def process_response(self, request, response):
        response.headers.pop("X-Robots-Tag", None)
        if request.url.endswith("/meta-noai"):
            return HtmlResponse(request.url, body=response.body.replace(b"noai", b"all"))
        if request.url.endswith("/edited"):
            return response.replace(body=response.body + b"<p>edited by the middleware")
        return response


class ProxyMiddleware:
    def process_request(self, request):
        request.meta["proxy"] = request.url


class SignalCounter:
    """Counts signals in the stats."""

    def __init__(self, stats):
        self.stats = stats

    @classmethod
    def from_crawler(cls, crawler):
        extension = cls(crawler.stats)
        crawler.signals.connect(extension.count_response, signals.response_received)
        crawler.signals.connect(extension.count_request, signals.request_reached_downloader)
        return extension

    def count_response(self, response):
        self.stats.inc_value(f"signal/response/{response.status}")

    def count_request(self, request):
        self.stats.inc_value(f"signal/request/{request.meta['purpose']}")
