"""Decides which URLs are fetched next, and when a locale has reached its target."""

from vernacorpus_crawler.priority.prioritizer import Prioritizer

__all__ = ["Prioritizer"]
