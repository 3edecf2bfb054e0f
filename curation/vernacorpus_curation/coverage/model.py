"""The result of `vernacorpus.coverage()`, which `coverage --json` prints."""

from typing import Any

from pydantic import BaseModel

from vernacorpus_core.workspace.crawl_status import LocaleStatus, PatternTraffic
from vernacorpus_core.workspace.needs import CorpusSize
from vernacorpus_curation.coverage.causes import ShortfallCause


class TargetCoverage(CorpusSize):
    """Document and token counts, with the minimum that the plan requires in each unit."""

    target: dict[str, int] = {}
    met: bool = True

    @property
    def progress(self) -> float | None:
        """The lowest ratio of a count to its target, or None if there is no target."""
        return min((getattr(self, unit) / amount for unit, amount in self.target.items()), default=None)

    @property
    def missing_amounts(self) -> dict[str, int]:
        differences = {unit: amount - getattr(self, unit) for unit, amount in self.target.items()}
        return {unit: difference for unit, difference in differences.items() if difference > 0}


class Shortfall(ShortfallCause):
    # "target" for the locale's overall target, or the name of a genre.
    of: str
    missing: dict[str, int]


class PatternCoverage(PatternTraffic):
    documents: int = 0


class SiteCoverage(BaseModel):
    # The site has been read to its end.
    is_exhausted: bool
    patterns: dict[str, PatternCoverage]


class RejectedSite(BaseModel):
    """A site that has no kept document in a locale, and whose `documents` were rejected as machine-made."""

    documents: int
    # The most frequent one.
    reason: str
    # The line of a plan that keeps the site.
    plan_key: str


class LocaleCoverage(TargetCoverage):
    scripts: dict[str, CorpusSize] = {}
    genres: dict[str, TargetCoverage] = {}
    shortfalls: list[Shortfall] = []
    # Every cause of lost pages, starting with the main one.
    causes: list[ShortfallCause] = []
    # Document counts by `stage/reason`.
    rejected: dict[str, int] = {}
    # The number of paragraphs that were removed from kept documents, by reason.
    removed_paragraphs: dict[str, int] = {}
    # Images by outcome. Those that are `kept` are in the corpus.
    images: dict[str, int] = {}
    images_per_document: float = 0
    top_sites: dict[str, CorpusSize] = {}
    rejected_sites: dict[str, RejectedSite] = {}
    # A histogram of documents, keyed by the lower edge of each bin.
    language_scores: dict[str, int] = {}
    # The share of tokens that are translations.
    translated_share: float = 0
    # Tokens that were rejected as duplicates, by the other locale that kept them.
    lost_to: dict[str, int] = {}
    crawl: LocaleStatus | None = None
    # The sites with the most requests.
    crawled_sites: dict[str, SiteCoverage] = {}
    bytes_per_token: float | None = None
    # The difference from the previous run.
    change: CorpusSize | None = None

    @property
    def overall_progress(self) -> float | None:
        """The lowest `progress` of the locale and its genres."""
        ratios = (coverage.progress for coverage in (self, *self.genres.values()))
        return min((ratio for ratio in ratios if ratio is not None), default=None)


class Coverage(BaseModel):
    met: bool
    unit: str
    locales: dict[str, LocaleCoverage]
    languages: dict[str, TargetCoverage]
    # The number of input records, and the rejected documents of all locales by `stage/reason`.
    records: int
    rejected: dict[str, int]
    # Set if the plan or the crawl has changed since the last `curate`. It is then also the first of `notes`.
    stale_warning: str | None = None
    notes: list[str]

    def __getitem__(self, key: str) -> Any:
        """Return a field as plain JSON data, as in `coverage["locales"]["pl-PL"]["tokens"]`."""
        return self.model_dump(include={key})[key]
