"""The Scrapy project: seeds, frontier, politeness, locale identities, browser rendering and WARC output."""

from vernacorpus_crawler.addon import OptOutAddon

__all__ = ["OptOutAddon"]
