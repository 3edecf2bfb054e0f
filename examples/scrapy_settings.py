"""Scrapy settings that add the components in `scrapy_components.py` to a crawl.

PYTHONPATH=examples SCRAPY_SETTINGS_MODULE=scrapy_settings scrapy crawl locale -a plan=plan.yaml -o pages.jsonl
"""

from vernacorpus_crawler.settings import *  # noqa: F403

DOWNLOADER_MIDDLEWARES = {"scrapy_components.ContactHeaderMiddleware": 500}
ITEM_PIPELINES = {"scrapy_components.HtmlLengthPipeline": 300}
