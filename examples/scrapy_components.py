"""A downloader middleware and an item pipeline for the `locale` spider. `scrapy_settings.py` enables both."""

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest

from vernacorpus_crawler.items import PageItem


class ContactHeaderMiddleware:
    """Adds a From header to each request, and drops the print versions of pages."""

    def process_request(self, request: Request) -> None:
        if "/print/" in request.url:
            raise IgnoreRequest("print version")
        request.headers["From"] = "crawl@example.org"


class HtmlLengthPipeline:
    """Replaces each item's HTML with its length, and sums the lengths by locale in the stats."""

    def __init__(self, crawler: Crawler) -> None:
        self._stats = crawler.stats

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> HtmlLengthPipeline:
        return cls(crawler)

    def process_item(self, item: PageItem) -> dict[str, str | int]:
        html_length = len(item["html"])
        self._stats.inc_value(f"html_length/{item['locale']}", html_length)
        return {"url": item["url"], "locale": item["locale"], "html_length": html_length}
