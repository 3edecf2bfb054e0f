"""The `regions` stage: what each document says about its region, before its site's other documents are known."""

from dataclasses import dataclass, field

from vernacorpus_core.plan.locales import Locale
from vernacorpus_core.text.content import BlockKind
from vernacorpus_core.text.langid.varieties import classify_variety
from vernacorpus_curation.stages.place.evidence import (
    EVIDENCE_COLUMNS,
    PAGE_SOURCES,
    DocumentRow,
    collect_evidence,
    combine_evidence,
)
from vernacorpus_curation.stages.place.local_signals import find_text_countries
from vernacorpus_curation.stages.place.url_regions import get_section
from vernacorpus_curation.stages.runner import StageFile, StageOutput
from vernacorpus_curation.tables import to_table

# A shorter text rarely shows its variety, so the classifier's abstention says nothing about its site.
_MIN_INFORMATIVE_LENGTH = 1000


@dataclass(slots=True)
class PageRegions:
    # Null for a document whose language has no regional locale in the plan.
    section: str | None = None
    # The results of the variety classifier.
    spelt_region: str | None = None
    unlikely_regions: list[str] = field(default_factory=list)
    # The countries of the text's phone numbers and prices.
    text_countries: list[str] = field(default_factory=list)
    # The country that the page's own evidence gives. It is the page's vote in its section and on its host.
    page_region: str | None = None
    is_informative: bool = False


def find_page_regions(output: StageOutput, documents: StageFile, regional_locales: list[Locale]) -> None:
    labels = output.read(documents, ["language", "stage"]).to_pylist()
    languages = {language for locale in regional_locales for language in locale.languages}
    results = [PageRegions() for _ in labels]
    if indexes := [index for index, row in enumerate(labels) if row["language"] in languages and not row["stage"]]:
        table = output.read(documents, [*EVIDENCE_COLUMNS, "blocks", "kinds", "kept"])
        for index, row in zip(indexes, table.take(indexes).to_pylist(), strict=True):
            results[index] = _analyze_document(row, regional_locales)
    output.write(to_table(results, PageRegions))


def _analyze_document(row: DocumentRow, regional_locales: list[Locale]) -> PageRegions:
    text = "\n".join(row["blocks"][index] for index in row["kept"] if row["kinds"][index] != BlockKind.CODE)
    prediction = classify_variety(text, row["language"])
    result = PageRegions(
        section=get_section(row["url"] or ""),
        spelt_region=prediction.region,
        unlikely_regions=list(prediction.unlikely_regions),
        text_countries=find_text_countries(text),
    )
    row |= {name: getattr(result, name) for name in ("spelt_region", "unlikely_regions", "text_countries")}
    countries, source_names = combine_evidence(collect_evidence(row, regional_locales, PAGE_SOURCES))
    if "url" in source_names:
        # An edition such as /es-mx/ says nothing about the pages outside it, and each page in it has its own evidence.
        return result
    if len(countries) == 1:
        (result.page_region,) = countries
    result.is_informative = bool(result.page_region or result.unlikely_regions) or len(text) >= _MIN_INFORMATIVE_LENGTH
    return result
