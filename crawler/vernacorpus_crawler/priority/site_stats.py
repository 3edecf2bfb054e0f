"""Statistics of each site and of its sections, and the assignment of URLs to sections."""

from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache

from vernacorpus_core.plan.locales import Locale
from vernacorpus_core.text.urls import split_origin
from vernacorpus_crawler.discovery.language_markers import get_marker_matcher
from vernacorpus_crawler.discovery.scope import is_pdf_url
from vernacorpus_crawler.frontier.section import SectionKind, SiteSection

# The frontier stores these counters under their names:
#   pages, bytes          responses and their size
#   hits, misses, blanks  pages in the target language, in another language, and with too little text to tell
#   wasted                bytes of the misses
#   fit                   sum of the hits' shares of text in the target language, in percent
#   documents, tokens     estimated yield; also for each genre, as in tokens:news
#   stored, pictures, evidence, disk   WARC records by type, and their estimated size
#   named                 1 if the plan lists the site as a seed or a hub
#   searched, sampled     pages searched for an English version, and English versions enqueued
#   disallowed_variants   URLs that robots.txt disallows, and that are variants of other pages
type CrawlCounters = Counter[str]

# The first of a section's directories if it holds PDFs, which are judged apart from the site's pages.
PDF_DIRECTORY = "*.pdf"

# As a site gains sections, new ones are distinguished by two directories, then by one, then by none.
_MAX_SECTIONS_BY_DEPTH = {2: 64, 1: 128}
# A directory with a longer name, or with more hyphens, is one article's slug and not a section.
_MAX_DIRECTORY_LENGTH = 59
_MAX_DIRECTORY_HYPHENS = 2


@dataclass(slots=True)
class SectionStats:
    section: SiteSection
    # Shared by the section's group: the sections with the same kind, host and first directory.
    group_counters: CrawlCounters
    counters: CrawlCounters = field(default_factory=Counter)
    # The score that the frontier has for this section.
    score: float | None = None


@dataclass(slots=True)
class SiteStats:
    """One locale's statistics for one site."""

    name: str
    politeness_domain: str
    counters: CrawlCounters = field(default_factory=Counter)
    sections: dict[SiteSection, SectionStats] = field(default_factory=dict)
    _counters_by_group: dict[SiteSection, CrawlCounters] = field(default_factory=dict)
    # From 1 for the locale's first seed down to 0 for its last.
    seed_priority: float = 0.5
    # The share of the site's estimated yield that curation kept; None before the first curation.
    kept_rate: float | None = None
    # What curation kept minus the estimate for the same pages, in the target's unit.
    yield_correction: float = 0.0

    def get_section_stats(self, section: SiteSection) -> SectionStats:
        if section not in self.sections:
            group = section._replace(directories=section.directories[:1])
            group_counters = self._counters_by_group.setdefault(group, Counter())
            self.sections[section] = SectionStats(section=section, group_counters=group_counters)
        return self.sections[section]

    def select_section(self, url: str, scope: str, locale: Locale, kind: SectionKind | None) -> SiteSection:
        """Return the section of `url`. Without `kind`, a language marker in the URL determines the kind."""
        if kind in (SectionKind.SITEMAPS, SectionKind.RELATED_PAGES, SectionKind.MISSING_RESOURCES):
            return SiteSection(site=self.name, kind=kind)
        directory_url = url.partition("?")[0].rpartition("/")[0] + "/"
        host, directories = _split_directory_url(directory_url, scope)
        marker = get_marker_matcher(locale).find_marker(url, start=len(scope) if url.startswith(scope) else 0)
        if marker and (language_code := url[marker.start : marker.end]) not in directories[:1]:
            directories = (language_code, *directories)
        pdf_directories = (PDF_DIRECTORY,) if is_pdf_url(url) else ()
        directories = pdf_directories + directories
        kind = kind or (marker.kind if marker else SectionKind.UNMARKED)
        for depth, max_sections in _MAX_SECTIONS_BY_DEPTH.items():
            section = SiteSection(site=self.name, kind=kind, host=host, directories=directories[:depth])
            if len(self.sections) < max_sections or section in self.sections:
                return section
        return SiteSection(site=self.name, kind=kind, host=host if pdf_directories else "", directories=pdf_directories)

    def increment_counter(self, section_stats: SectionStats, name: str, amount: int) -> None:
        self.counters[name] += amount
        section_stats.group_counters[name] += amount
        section_stats.counters[name] += amount


@lru_cache(maxsize=4096)
def _split_directory_url(directory_url: str, scope: str) -> tuple[str, tuple[str, ...]]:
    """Return the host, and up to two leading directories below `scope`."""
    origin, path = split_origin(directory_url)
    segments = path.removeprefix(split_origin(scope)[1]).strip("/").split("/", 2)[:2]
    directories = tuple(
        segment
        for segment in segments
        if 0 < len(segment) <= _MAX_DIRECTORY_LENGTH and segment.count("-") <= _MAX_DIRECTORY_HYPHENS
    )
    return origin.partition("//")[2], directories
