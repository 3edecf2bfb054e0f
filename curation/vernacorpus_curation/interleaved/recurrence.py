"""Finds the images that recur across a site's pages, such as icons, banners and stickers."""

from dataclasses import dataclass

from vernacorpus_curation.interleaved.rules import load_rules
from vernacorpus_curation.queries import connect_database
from vernacorpus_curation.stages.runner import StageFile, StageOutput
from vernacorpus_curation.tables import to_table

_SAMPLE_PAGE_COUNT = 32
_FINGERPRINT_BLOCK_COUNT = 5
_FETCH_ROW_COUNT = 1000
# Translations share their figures, so each language of a site is counted separately. Listings show the images of other
# pages, and are not counted. A page's fingerprint is the hashes of its longest blocks.
_USAGE_QUERY = f"""
    WITH pages AS MATERIALIZED (
        SELECT id, url, site, documents.language, verdicts.stage IS NULL AS has_passed,
               [[image.url] || image.fallback_urls FOR image IN images] AS url_lists,
               [item.hash FOR item IN list_reverse_sort(
                   [{{'length': strlen(block), 'hash': hash(block)}} FOR block IN blocks]
               )[:{_FINGERPRINT_BLOCK_COUNT}]] AS fingerprint
        FROM documents JOIN verdicts USING (part, row)
        WHERE site IS NOT NULL AND first_of_page AND len(blocks) > 0 AND page_type NOT IN ('listing', 'utility')
          AND coalesce(verdicts.stage, '') NOT IN ('opt_out', 'page_type')
    ), image_references AS (
        SELECT id, has_passed, unnest(url_lists) AS urls FROM pages
    ), image_keys AS (
        SELECT id, urls[1] AS key FROM image_references
        -- A crawl fetches only the images of pages that have passed the text filters.
        UNION SELECT id, digest FROM (SELECT id, unnest(urls) AS url FROM image_references WHERE has_passed)
        JOIN decoded USING (url) WHERE digest IS NOT NULL
    ), uses AS (
        SELECT site, language, key, id, url, fingerprint FROM image_keys JOIN pages USING (id)
        QUALIFY count(*) OVER (PARTITION BY site, language, key) >= $min_pages
    ), sites AS (
        SELECT site, language, count(DISTINCT url) AS site_page_count FROM pages GROUP BY ALL
    )
    SELECT site, key, count(DISTINCT url), site_page_count, min_by(fingerprint, id, {_SAMPLE_PAGE_COUNT})
    FROM uses JOIN sites USING (site, language) GROUP BY site, language, key, site_page_count ORDER BY site, key
"""


@dataclass(slots=True)
class RecurringImage:
    site: str
    # The URL of the image's largest rendition, or the digest of its bytes.
    key: str
    # Whether it is so frequent that it is dropped even where it has a caption.
    overrides_caption: bool


def find_recurring_images(
    output: StageOutput, documents: list[StageFile], verdicts: list[StageFile], decoded_files: list[StageFile]
) -> None:
    rules = load_rules()
    min_pages = min(threshold.pages for threshold in (*rules.recurring, *rules.recurring_with_caption))
    overrides_by_image: dict[tuple[str, str], bool] = {}
    with connect_database(output.workspace, documents=documents, verdicts=verdicts, decoded=decoded_files) as database:
        cursor = database.execute(_USAGE_QUERY, {"min_pages": min_pages})
        while rows := cursor.fetchmany(_FETCH_ROW_COUNT):
            for site, key, url_count, site_page_count, fingerprints in rows:
                page_count = url_count * _count_distinct_pages(fingerprints) / len(fingerprints)
                if any(threshold.is_met(page_count, site_page_count) for threshold in rules.recurring_with_caption):
                    overrides_by_image[site, key] = True
                elif any(threshold.is_met(page_count, site_page_count) for threshold in rules.recurring):
                    overrides_by_image.setdefault((site, key), False)
    images = [
        RecurringImage(site=site, key=key, overrides_caption=overrides_caption)
        for (site, key), overrides_caption in overrides_by_image.items()
    ]
    output.write(to_table(images, RecurringImage))


def _count_distinct_pages(fingerprints: list[list[int]]) -> int:
    """Copies of one article, such as its print version, count once. They differ in at most one long block."""
    distinct_pages: list[set[int]] = []
    for hashes in map(set, fingerprints):
        if not any(hashes & other and min(len(hashes - other), len(other - hashes)) <= 1 for other in distinct_pages):
            distinct_pages.append(hashes)
    return len(distinct_pages)
