"""Collects the URLs from which each locale's crawl starts."""

from vernacorpus_crawler.seeds.collector import SeedCollector
from vernacorpus_crawler.seeds.store import FoundSeed

__all__ = ["FoundSeed", "SeedCollector"]
