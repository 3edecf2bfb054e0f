"""Detects machine-translated pages from their markup, from their site's markup, or from the site's language count."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from itertools import groupby
from operator import itemgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.plan.sections.dedup import TranslationSettings
from vernacorpus_core.text.urls import UrlPrefixSet
from vernacorpus_curation.dedup.features import ENGLISH
from vernacorpus_curation.dedup.partitions import DocumentBatch, PartitionedCorpus, Partitions, read_files
from vernacorpus_curation.dedup.rejections import Rejection
from vernacorpus_curation.stages.runner import StageFile, StageOutput
from vernacorpus_curation.tables import to_table

TRANSLATION_STAGE = "translation"
# On a large site, language ID errors alone produce many languages. A language that no URL marker or hreflang declares
# counts only if it has this share of the site's pages.
_MIN_LANGUAGE_SHARE = 0.005
_MIN_MARKED_PAGES = 2


@dataclass(slots=True, kw_only=True)
class _SiteRejection:
    # The `first_doc` of a batch that has pages of this site and language, which routes the row to that batch.
    doc: int
    site: str
    language: str
    reason: str
    detail: str


@dataclass(slots=True)
class _SiteLanguageStats:
    page_counts: Counter[str] = field(default_factory=Counter)
    machine_counts: Counter[str] = field(default_factory=Counter)
    original_counts: Counter[str] = field(default_factory=Counter)
    declared_languages: set[str] = field(default_factory=set)
    source_languages: set[str] = field(default_factory=set)

    def add_row(self, row: dict[str, Any]) -> None:
        language = row["language"]
        page_count = row["count_all"]
        self.page_counts[language] += page_count
        self.machine_counts[language] += page_count * bool(row["translation_tool"])
        self.original_counts[language] += page_count * row["is_likely_original"]
        self.declared_languages.update(row["alternates"].split())
        if row["has_language_marker"]:
            self.declared_languages.add(language)
        if row["source_language"]:
            self.source_languages.add(row["source_language"])

    def find_rejected_languages(self, many_languages: int) -> dict[str, tuple[str, str]]:
        """Return the reason and detail for each language whose pages count as machine-translated."""
        min_page_count = _MIN_LANGUAGE_SHARE * self.page_counts.total()
        frequent_languages = {language for language, count in self.page_counts.items() if count >= min_page_count}
        language_count = len(self.declared_languages | frequent_languages)
        rejected = {}
        for language in self.page_counts.keys() - self.source_languages:
            machine_count = self.machine_counts[language]
            page_count = self.page_counts[language]
            if machine_count >= max(_MIN_MARKED_PAGES, page_count / 2):
                detail = f"markup names a machine on {machine_count:,} of the site's {page_count:,} pages in {language}"
                rejected[language] = "machine_translated", detail
            elif language_count >= many_languages and language != self._get_primary_language():
                remedy = "if people write them, add it to translations.human_sites"
                rejected[language] = "many_languages", f"the site is in {language_count} languages; {remedy}"
        return rejected

    def _get_primary_language(self) -> str:
        if self.original_counts[ENGLISH] or not self.original_counts.total():
            return ENGLISH
        return max(sorted(self.original_counts), key=self.original_counts.__getitem__)


def find_machine_translations(
    corpus: PartitionedCorpus, batches: list[DocumentBatch], settings: TranslationSettings
) -> Partitions:
    """Return, by batch, a `Rejection` for each machine-translated page. Layers: documents, features."""
    page_counts = corpus.run_step(_count_site_pages, [(batch,) for batch in batches])
    tasks = [(files, settings.many_languages) for files in corpus.partition_by_key(page_counts, row_bytes=600)]
    site_rejections = zip(batches, corpus.partition_by_batch(corpus.run_step(_classify_sites, tasks)), strict=True)
    return corpus.map_step(_classify_pages, [(batch, files, settings.human_sites) for batch, files in site_rejections])


@cache
def load_built_in_human_sites() -> UrlPrefixSet:
    """Return the sites that people translate, on which only a page's own evidence counts."""
    lines = resources.files(__package__).joinpath("human_sites.txt").read_text("utf-8").splitlines()
    return UrlPrefixSet(f"https://{line}/" for line in lines if line[:1].isalnum())


def _count_site_pages(output: StageOutput, batch: DocumentBatch) -> None:
    features = ["site_hash", "has_language_marker", "is_likely_original", "translation_tool", "source_language"]
    table = batch.read_columns(output, documents=["site", "language"], features=[*features, "alternate_languages"])
    # Arrow cannot group by a list column.
    table = table.append_column("alternates", pc.binary_join(table["alternate_languages"], " "))
    table = table.filter(pc.and_(pc.is_valid(table["site"]), pc.not_equal(table["language"], "und")))
    counts = table.group_by(["site", "language", "alternates", *features], use_threads=False).aggregate(
        [([], "count_all")]
    )
    counts = counts.append_column("doc", pa.repeat(batch.first_doc, len(counts)))
    output.write(counts.rename_columns({"site_hash": "key"}))


def _classify_sites(output: StageOutput, files: list[StageFile], many_languages: int) -> None:
    rejections = []
    for site, group in groupby(read_files(output, files).sort_by("site").to_pylist(), itemgetter("site")):
        rows = list(group)
        stats = _SiteLanguageStats()
        for row in rows:
            stats.add_row(row)
        rejected = stats.find_rejected_languages(many_languages)
        for doc, language in sorted({(row["doc"], row["language"]) for row in rows if row["language"] in rejected}):
            reason, detail = rejected[language]
            rejections.append(_SiteRejection(doc=doc, site=site, language=language, reason=reason, detail=detail))
    output.write(to_table(rejections, _SiteRejection))


def _classify_pages(
    output: StageOutput, batch: DocumentBatch, site_files: list[StageFile], human_sites: tuple[str, ...]
) -> None:
    site_rejections = {(row["site"], row["language"]): row for row in batch.read_rows(output, site_files)}
    table = batch.read_columns(
        output, documents=["url", "site", "language"], features=["translation_tool", "source_language"]
    )
    if not site_rejections:
        table = table.filter(pc.is_valid(table["translation_tool"]))
    built_in_sites = load_built_in_human_sites()
    plan_sites = UrlPrefixSet(human_sites)
    rejections = []
    for row in table.to_pylist():
        site_rejection = site_rejections.get((row["site"], row["language"]))
        if row["translation_tool"]:
            reason = "machine_translated"
            detail = f"the page's markup: {row['translation_tool']}"
            if row["source_language"]:
                detail += f", from {row['source_language']}"
        elif site_rejection and row["url"] not in built_in_sites:
            reason = site_rejection["reason"]
            detail = site_rejection["detail"]
        else:
            continue
        if row["url"] not in plan_sites:
            rejections.append(Rejection(doc=row["doc"], stage=TRANSLATION_STAGE, reason=reason, detail=detail))
    output.write(to_table(rejections, Rejection))
