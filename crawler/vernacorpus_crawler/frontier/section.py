"""A section: the URLs of one site that share a frontier queue, and therefore a score."""

from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple


class SectionKind(StrEnum):
    """What a section's URLs are expected to hold. The values are stored in the frontier."""

    UNMARKED = "="
    TARGET_LANGUAGE = "+"
    # Only a hint, since /it/ and /id/ may not be language codes.
    OTHER_LANGUAGE = "-"
    OTHER_VARIETY = "~"
    SITEMAPS = "@"
    # Frames, and the English versions that are sampled as evidence of translation.
    RELATED_PAGES = "&"
    # The images and frames that curation requested.
    MISSING_RESOURCES = "!"
    # The visits of a refresh. The prioritizer does not score these sections.
    REFRESH = "#"


class SiteSection(NamedTuple):
    """Identifies a section. `SiteSection()` stands for an entry that has not been assigned one."""

    site: str = ""
    kind: SectionKind = SectionKind.UNMARKED
    # Empty if the section spans all hosts of the site.
    host: str = ""
    # Up to two leading directories of the path, below the seed's scope.
    directories: tuple[str, ...] = ()


@lru_cache(maxsize=4096)
def serialize_section(section: SiteSection) -> str:
    """Return the value of the frontier's `section` column, such as "news.example +www.news.example/sw/sport"."""
    if not section.site:
        return ""
    location = f"{section.host}/{'/'.join(section.directories)}" if section.host else ""
    return f"{section.site} {section.kind}{location}"


@lru_cache(maxsize=4096)
def parse_section(column_value: str) -> SiteSection:
    """Invert `serialize_section`."""
    site, _, remainder = column_value.partition(" ")
    if not remainder:
        return SiteSection(site=site)
    host, _, path = remainder[1:].partition("/")
    directories = tuple(path.split("/")) if path else ()
    return SiteSection(site=site, kind=SectionKind(remainder[0]), host=host, directories=directories)
