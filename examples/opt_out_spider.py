"""An ordinary spider that obeys robots.txt and AI opt-outs through the add-on. It needs no plan.

Run it outside this repository's Scrapy project:

scrapy runspider opt_out_spider.py -a url=https://gazeta.example/ -o titles.jsonl
"""

from collections.abc import Iterator
from urllib.parse import urlsplit

from scrapy import Request, Spider
from scrapy.http import Response, TextResponse


class TitleSpider(Spider):
    name = "titles"
    custom_settings = {
        "ADDONS": {"vernacorpus_crawler.OptOutAddon": 100},
        "VERNACORPUS_LOCALE": "pl-PL",
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
    }

    def __init__(self, url: str) -> None:
        super().__init__()
        self.start_urls = [url]
        self.allowed_domains = [urlsplit(url).hostname]

    def parse(self, response: Response) -> Iterator[dict[str, str | None] | Request]:
        if isinstance(response, TextResponse):
            yield {"url": response.url, "title": response.css("title::text").get()}
            yield from response.follow_all(css="a[href]")
