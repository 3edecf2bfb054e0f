"""Verifies that a crawl receives what a local reader sees, before it starts and on its first pages."""

from vernacorpus.checks.runner import LocaleCheck, check_before_crawl, check_locales, check_samples

__all__ = ["LocaleCheck", "check_before_crawl", "check_locales", "check_samples"]
