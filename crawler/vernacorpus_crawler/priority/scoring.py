"""The score of a section. The frontier serves the highest score first, and none below the locale's minimum score."""

from vernacorpus_crawler.frontier.entry import DROPPED_SCORE
from vernacorpus_crawler.frontier.section import SectionKind
from vernacorpus_crawler.priority.site_stats import PDF_DIRECTORY, CrawlCounters, SectionStats, SiteStats
from vernacorpus_crawler.priority.targets import TargetTracker

MISSING_RESOURCE_SCORE = 100.0
RELATED_PAGE_SCORE = 50.0
# One page of each unvisited section is fetched before more pages of the known sections.
_UNVISITED_SCORE = 6.0
_FIRST_SITEMAP_SCORE = 5.5
# Known sections score from here to _UNVISITED_SCORE by token density, and higher if they hold a missing genre.
_PRODUCTIVE_SCORE = 1.0
# New sites score from here to _PRODUCTIVE_SCORE by the rank of their seed.
NEW_SITE_SCORE = 0.5
# Sections whose pages were mostly in other languages score from here to NEW_SITE_SCORE.
LOW_YIELD_SCORE = 0.1
# Negative scores are never served. The site has reached its cap; the section has only genres whose share is filled.
CAPPED_SCORE = -1.0
SURPLUS_GENRE_SCORE = -2.0

# A miss is a page in another language, and a hit is a page in the target language.
# A site without a hit is dropped after this many misses. The limit is higher for a site that the plan lists,
# and higher again for the unvisited sections of such a site.
_MAX_SITE_LANGUAGE_MISSES = 8
_MAX_LISTED_SITE_MISSES = 24
_MAX_LISTED_SITE_MISSES_IF_UNVISITED = 100
# A section is dropped after this many misses, or after fewer if its URLs name another language.
_MAX_SECTION_MISSES = 16
_MAX_OTHER_LANGUAGE_SECTION_MISSES = 2
# A section is low-yield after one miss, or after this many if the plan or its URLs suggest the target language.
_LIKELY_SECTION_LOW_YIELD_MISSES = 3
# Each hit raises a section's limits by this many misses.
_LOW_YIELD_MISSES_PER_HIT = 6
_DROP_MISSES_PER_HIT = 30
_BLANK_PAGES_PER_MISS = 8
# Limits on hits without new text, such as listings. Each _TOKENS_PER_TEXTLESS_HIT tokens offset one such hit.
_LOW_YIELD_TEXTLESS_HITS = 30
_MAX_TEXTLESS_HITS = 500
_TOKENS_PER_TEXTLESS_HIT = 10
_MIN_SITE_KEPT_RATE = 0.02
# The sample sizes after which the genres of a section, and of its group, count as known.
_SECTION_GENRE_SAMPLE_SIZE = 5
_GROUP_GENRE_SAMPLE_SIZE = 20
_FIRST_SITEMAP_COUNT = 4
# PDFs are dropped once their bytes exceed an allowance, plus _PDF_BYTES_PER_TOKEN for each token that they gave.
_PDF_SECTION_BYTE_ALLOWANCE = 20_000_000
_PDF_HOST_BYTE_ALLOWANCE = 50_000_000
_PDF_BYTES_PER_TOKEN = 1000
# The limit on a section's PDFs that are scans or in another language. Each hit raises it by as much.
_MAX_PDF_MISSES = 8
# Densities are in tokens per byte. The optimistic prior weighs as much as _PRIOR_PAGE_COUNT pages.
_TYPICAL_DENSITY = 0.03
_PRIOR_DENSITY = 0.1
_PRIOR_PAGE_COUNT = 2

_FIXED_SCORES = {
    SectionKind.MISSING_RESOURCES: MISSING_RESOURCE_SCORE,
    SectionKind.RELATED_PAGES: RELATED_PAGE_SCORE,
    SectionKind.OTHER_VARIETY: DROPPED_SCORE,
}


def score_section(site: SiteStats, stats: SectionStats, target: TargetTracker) -> float:
    kind = stats.section.kind
    if kind in _FIXED_SCORES:
        return _FIXED_SCORES[kind]
    is_pdf_section = stats.section.directories[:1] == (PDF_DIRECTORY,)
    if is_pdf_section and _should_drop_pdfs(stats):
        return DROPPED_SCORE
    # A section is judged by its group until it has been visited and the group has a hit.
    counters = stats.counters if stats.counters["pages"] and stats.group_counters["hits"] else stats.group_counters
    if _should_drop(site, kind, counters):
        return DROPPED_SCORE
    if _is_low_yield(site, kind, counters):
        hit_rate = (counters["hits"] + 0.9) / (counters["pages"] + _count_site_misses(site) + 1)
        return LOW_YIELD_SCORE + (NEW_SITE_SCORE - LOW_YIELD_SCORE) * hit_rate
    missing_genre_documents = sum(counters[f"documents:{genre}"] for genre in target.missing_genres)
    if target.needs_only_missing_genres and not missing_genre_documents and _are_genres_known(stats):
        return SURPLUS_GENRE_SCORE
    if target.is_site_capped(site):
        return CAPPED_SCORE
    if not site.counters["hits"] and not site.counters["named"] and kind != SectionKind.TARGET_LANGUAGE:
        return NEW_SITE_SCORE + (_PRODUCTIVE_SCORE - NEW_SITE_SCORE) * 0.99 * site.seed_priority
    if kind == SectionKind.SITEMAPS:
        # The first sitemaps and feeds lead straight to articles. Sitemaps are large, so others wait for the links.
        return _PRODUCTIVE_SCORE if counters["pages"] >= _FIRST_SITEMAP_COUNT else _FIRST_SITEMAP_SCORE
    if is_pdf_section and not site.counters["hits"]:
        return _PRODUCTIVE_SCORE
    if not stats.counters["pages"] and (not counters["pages"] or target.missing_genres):
        return _UNVISITED_SCORE
    density = _estimate_token_density(counters) * (1.0 if site.kept_rate is None else site.kept_rate)
    missing_genre_share = missing_genre_documents / max(1, counters["documents"])
    # The density term saturates at 4, which keeps it below _UNVISITED_SCORE. Only a missing genre scores higher.
    return _PRODUCTIVE_SCORE + 0.01 + 4 * density / (density + _TYPICAL_DENSITY) + 6 * missing_genre_share


def _estimate_token_density(counters: CrawlCounters) -> float:
    """Return tokens per byte, smoothed towards a prior that is scaled by the share of target-language text."""
    classified_page_count = counters["hits"] + counters["misses"]
    language_share = counters["fit"] / 100 / classified_page_count if classified_page_count else 0.5
    observed_density = counters["tokens"] / max(1, counters["bytes"])
    weighted_sum = observed_density * counters["pages"] + _PRIOR_DENSITY * language_share * _PRIOR_PAGE_COUNT
    return weighted_sum / (counters["pages"] + _PRIOR_PAGE_COUNT)


def _count_misses(counters: CrawlCounters) -> int:
    return counters["misses"] + counters["blanks"] // _BLANK_PAGES_PER_MISS


def _count_site_misses(site: SiteStats) -> int:
    """Misses count against a whole site only until its first hit."""
    return 0 if site.counters["hits"] else _count_misses(site.counters)


def _count_textless_hits(counters: CrawlCounters) -> int:
    return counters["hits"] - counters["tokens"] // _TOKENS_PER_TEXTLESS_HIT


def _should_drop(site: SiteStats, kind: SectionKind, counters: CrawlCounters) -> bool:
    if site.kept_rate is not None and site.kept_rate < _MIN_SITE_KEPT_RATE:
        return True
    if not site.counters["named"]:
        max_site_misses = _MAX_SITE_LANGUAGE_MISSES
    elif kind == SectionKind.UNMARKED and not counters["pages"]:
        max_site_misses = _MAX_LISTED_SITE_MISSES_IF_UNVISITED
    else:
        max_site_misses = _MAX_LISTED_SITE_MISSES
    if kind == SectionKind.TARGET_LANGUAGE:
        max_site_misses += _MAX_SITE_LANGUAGE_MISSES
    max_misses = _MAX_OTHER_LANGUAGE_SECTION_MISSES if kind == SectionKind.OTHER_LANGUAGE else _MAX_SECTION_MISSES
    return (
        _count_site_misses(site) >= max_site_misses
        or _count_misses(counters) >= max_misses + _DROP_MISSES_PER_HIT * counters["hits"]
        or _count_textless_hits(counters) >= _MAX_TEXTLESS_HITS
    )


def _should_drop_pdfs(stats: SectionStats) -> bool:
    counters = stats.counters
    host_counters = stats.group_counters
    return (
        counters["bytes"] > _PDF_SECTION_BYTE_ALLOWANCE + _PDF_BYTES_PER_TOKEN * counters["tokens"]
        or host_counters["bytes"] > _PDF_HOST_BYTE_ALLOWANCE + _PDF_BYTES_PER_TOKEN * host_counters["tokens"]
        or counters["misses"] + counters["blanks"] >= _MAX_PDF_MISSES * (1 + counters["hits"])
    )


def _is_low_yield(site: SiteStats, kind: SectionKind, counters: CrawlCounters) -> bool:
    if kind == SectionKind.OTHER_LANGUAGE and not counters["hits"]:
        return True
    is_likely_target_language = site.counters["named"] or kind == SectionKind.TARGET_LANGUAGE
    if _count_site_misses(site) and not is_likely_target_language:
        return True
    max_misses = _LIKELY_SECTION_LOW_YIELD_MISSES if is_likely_target_language else 1
    return (
        _count_misses(counters) >= max_misses + _LOW_YIELD_MISSES_PER_HIT * counters["hits"]
        or _count_textless_hits(counters) >= _LOW_YIELD_TEXTLESS_HITS
    )


def _are_genres_known(stats: SectionStats) -> bool:
    if stats.section.kind == SectionKind.SITEMAPS:
        return stats.counters["pages"] >= _FIRST_SITEMAP_COUNT
    return (
        stats.counters["documents"] >= _SECTION_GENRE_SAMPLE_SIZE
        or stats.group_counters["documents"] >= _GROUP_GENRE_SAMPLE_SIZE
    )
