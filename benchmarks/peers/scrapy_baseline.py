"""The crawl baseline: the broad crawl that a Scrapy user would write, on stock components.

    python scrapy_baseline.py START_URL...    (loopback addresses only)

It follows links under the start URLs' directories, obeys robots.txt and stores nothing.
The last line printed is JSON: pages fetched and CPU seconds of the whole process.
"""

import json
import re
import sys
import time

import scrapy
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.linkextractors import LinkExtractor


class BaselineSpider(scrapy.Spider):
    name = "baseline"
    start_urls = sys.argv[1:]
    link_extractor = LinkExtractor(allow=["^" + re.escape(url.rpartition("/")[0] + "/") for url in start_urls])
    page_count = 0

    def parse(self, response):
        BaselineSpider.page_count += 1
        for link in self.link_extractor.extract_links(response):
            yield scrapy.Request(link.url)


if __name__ == "__main__":
    process = AsyncCrawlerProcess(
        {
            "LOG_LEVEL": "ERROR",
            "ROBOTSTXT_OBEY": True,
            "DOWNLOAD_DELAY": 0,
            "COOKIES_ENABLED": False,
            "CONCURRENT_REQUESTS": 64,
            "CONCURRENT_REQUESTS_PER_DOMAIN": 32,
            "TELNETCONSOLE_ENABLED": False,
            "REMOTE_CONTROL_ENABLED": False,
        }
    )
    process.crawl(BaselineSpider)
    process.start()
    print(json.dumps({"pages": BaselineSpider.page_count, "cpu_seconds": round(time.process_time(), 2)}))
