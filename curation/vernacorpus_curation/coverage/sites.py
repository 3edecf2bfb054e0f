"""Joins the crawl's traffic on its largest sites with the kept documents, by URL pattern."""

import re
from collections import Counter
from collections.abc import Collection

import pyarrow.compute as pc

from vernacorpus_core.text.url_patterns import get_url_pattern
from vernacorpus_core.workspace.crawl_status import SiteTraffic
from vernacorpus_core.workspace.removal import RemovalPolicy
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.coverage.model import PatternCoverage, SiteCoverage
from vernacorpus_curation.stages.runner import read_file
from vernacorpus_curation.summary import Summary

OTHER_PATTERNS = "other patterns"
_MAX_LISTED_PATTERNS = 10


def measure_sites(
    workspace: Workspace, summary: Summary, tag: str, traffic_by_site: dict[str, SiteTraffic], policy: RemovalPolicy
) -> dict[str, SiteCoverage]:
    """List each site's patterns with the most requests, and sum the others. Removed sites are left out."""
    hosts = {pattern.partition("/")[0] for traffic in traffic_by_site.values() for pattern in traffic.patterns}
    document_counts = _count_documents_by_pattern(workspace, summary, tag, hosts) if hosts else Counter()
    coverage_by_site = {}
    for site, traffic in traffic_by_site.items():
        patterns: dict[str, PatternCoverage] = {}
        for pattern, counts in sorted(traffic.patterns.items(), key=lambda item: (-item[1].requests, item[0])):
            if policy.find_removal([f"http://{pattern}", f"https://{pattern}"]):
                continue
            label = pattern if len(patterns) < _MAX_LISTED_PATTERNS else OTHER_PATTERNS
            row = patterns.setdefault(label, PatternCoverage())
            row.requests += counts.requests
            row.bytes += counts.bytes
            row.skipped += counts.skipped
            row.documents += document_counts[pattern]
        if patterns:
            coverage_by_site[site] = SiteCoverage(is_exhausted=traffic.is_exhausted, patterns=patterns)
    return coverage_by_site


def _count_documents_by_pattern(
    workspace: Workspace, summary: Summary, tag: str, hosts: Collection[str]
) -> Counter[str]:
    host_expression = f"^https?://(?:{'|'.join(map(re.escape, hosts))})/"
    document_counts: Counter[str] = Counter()
    for file in summary.corpus:
        if file.name.startswith(f"corpus/{tag}/"):
            urls = read_file(workspace, file, ["url"])["url"]
            site_urls = urls.filter(pc.match_substring_regex(urls, host_expression))
            document_counts.update(map(get_url_pattern, site_urls.to_pylist()))
    return document_counts
