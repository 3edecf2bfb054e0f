"""Samples a site's English versions, which curation compares with its pages to detect machine translation."""

import re

from turbohtml import Document

from vernacorpus_core.plan.locales import Locale
from vernacorpus_core.text.hreflang import select_best_alternates
from vernacorpus_core.text.links import Alternate, extract_hrefs, extract_links
from vernacorpus_core.text.urls import split_origin
from vernacorpus_crawler.discovery.language_markers import ENGLISH, LanguageMarker, get_marker_matcher
from vernacorpus_crawler.priority.site_stats import CrawlCounters

# Each of a site's first documents is sampled, and then one document in each interval.
_INITIAL_SAMPLE_SIZE = 20
_SAMPLE_INTERVAL = 20
# URLs that no link confirms are tried until the failures exceed the successes by this number.
_MAX_EXCESS_FAILURES = 2
_ENGLISH_MENTION = re.compile(r"[\s/=._]en(?:glish|g)?\b", re.IGNORECASE)


def is_sample_due(site_counters: CrawlCounters) -> bool:
    return site_counters["searched"] < _INITIAL_SAMPLE_SIZE + site_counters["documents"] // _SAMPLE_INTERVAL


def find_english_version(
    url: str, tree: Document, alternates: list[Alternate], locale: Locale, site_counters: CrawlCounters
) -> tuple[str, str | None] | None:
    """Return the URL of the page's English version, and its hreflang value if the markup declares one."""
    if locale.language == ENGLISH.language:
        return None
    if english_alternates := select_best_alternates(alternates, ENGLISH):
        alternate = english_alternates[0]
        return (alternate.url, alternate.hreflang) if alternate.url != url else None
    marker = get_marker_matcher(locale).find_target_marker(url)
    if not marker and not _ENGLISH_MENTION.search(" ".join(["", *extract_hrefs(tree)])):
        return None
    unmarked_url = _remove_marker(url, marker) if marker else url
    english_matcher = get_marker_matcher(ENGLISH)
    for link_url in extract_links(tree, url):
        if marker and link_url == unmarked_url:
            return link_url, None
        english_marker = english_matcher.find_target_marker(link_url)
        if english_marker and _remove_marker(link_url, english_marker) == unmarked_url:
            return link_url, None
    success_count = site_counters["evidence"]
    failure_count = site_counters["sampled"] - success_count
    if marker and failure_count - success_count < _MAX_EXCESS_FAILURES:
        return f"{url[: marker.start]}en{url[marker.end :]}", None
    return None


def _remove_marker(url: str, marker: LanguageMarker) -> str:
    """Remove the query parameter, subdomain, path segment or file name suffix that holds `marker`."""
    prefix = url[: marker.start]
    suffix = url[marker.end :]
    if prefix.endswith("="):
        separator_index = max(prefix.rfind("?"), prefix.rfind("&"))
        return prefix[: separator_index + 1] + suffix[1:] if suffix else prefix[:separator_index]
    if prefix.endswith("//"):
        return prefix + suffix[1:]
    return "".join(split_origin(prefix[:-1] + suffix))
