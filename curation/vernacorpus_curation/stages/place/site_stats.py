"""The `sites` stage: statistics of each document's site. They do not depend on the order of the documents."""

from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_curation.dedup.arrays import hash_strings
from vernacorpus_curation.dedup.partitions import DocumentBatch, PartitionedCorpus
from vernacorpus_curation.queries import write_query_result
from vernacorpus_curation.stages.place.close_languages import MIN_VOTE_LOG_ODDS
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner
from vernacorpus_curation.tables import to_table


class LanguageVotes(NamedTuple):
    language: str
    documents: int


@dataclass(slots=True)
class SiteStats:
    # For each close language, the number of the site's documents that are clearly in it.
    site_votes: list[LanguageVotes] | None = None
    # The region whose spelling most of the site's documents in this language use.
    site_spelling: str | None = None
    # The region on which the documents in this language agree, in the section and on the whole host.
    section_region: str | None = None
    site_region: str | None = None
    # The regions that most texts of the section, or else of the host, point away from.
    pool_unlikely_regions: list[str] | None = None
    # Whether the URL returned different text in this language to different locales. Null if only one requested it.
    url_varies: bool | None = None
    # The locales to which the URL returned this text.
    locales_with_same_text: list[str] | None = None
    # Whether `url_varies` is true for at least half of the site's compared URLs.
    site_varies: bool | None = None
    # Whether any URL of the site returned different languages to different locales.
    site_negotiates_language: bool | None = None


_DOCUMENT_COLUMNS = (
    *("id", "url", "site", "date", "provenance", "first_of_page"),
    *("language", "language_script", "close_evidence", "prose_hash"),
)
# The memory that the query needs for one document.
_ROW_BYTES = 2000
# A pool is a section or a whole host. Its region needs this many votes, this share of all votes, and this share of the
# informative documents. The last bound keeps the classifier's rare errors from deciding a site of an unknown variety.
_MIN_POOL_VOTES = 2
_MIN_POOL_AGREEMENT = 0.8
_MIN_POOL_TURNOUT = 0.25
_QUERY = f"""
WITH pages AS (
    SELECT doc, id, site, date, language, language_script, close_evidence, prose_hash,
        spelt_region, section, split_part(section, '/', 1) AS host,
        page_region, unlikely_regions, is_informative,
        first_of_page AND provenance.purpose = 'page' AND provenance.locale IS NOT NULL AS is_crawled_page,
        provenance.locale AS request_locale, coalesce(provenance.redirects[1], url) AS request_url
    FROM documents
), votes AS (
    SELECT site, language_script, list(struct_pack(language, documents) ORDER BY language) AS site_votes FROM (
        SELECT site, language_script, language, count(DISTINCT id) AS documents FROM pages
        WHERE list_reverse_sort(close_evidence)[2] <= {-MIN_VOTE_LOG_ODDS} GROUP BY ALL
    ) GROUP BY ALL
), spellings AS (
    SELECT site, language, max((documents, spelt_region))[2] AS site_spelling FROM (
        SELECT site, language, spelt_region, count(DISTINCT id) AS documents FROM pages
        WHERE spelt_region IS NOT NULL GROUP BY ALL
    ) GROUP BY ALL
), pool_members AS (
    SELECT DISTINCT * FROM (
        SELECT site, language, unnest([section, host]) AS pool, id, page_region, unlikely_regions FROM pages
        WHERE is_informative
    )
), pool_sizes AS (
    SELECT site, language, pool, count(*) AS members, count(page_region) AS all_votes FROM pool_members GROUP BY ALL
), pool_votes AS (
    SELECT site, language, pool, page_region, count(*) AS region_votes FROM pool_members
    WHERE page_region IS NOT NULL GROUP BY ALL
), pool_doubts AS (
    SELECT site, language, pool, list(region ORDER BY region) AS regions FROM (
        SELECT site, language, pool, region, count(*) AS doubts
        FROM (SELECT site, language, pool, unnest(unlikely_regions) AS region FROM pool_members) GROUP BY ALL
    ) JOIN pool_sizes USING (site, language, pool) WHERE 2 * doubts > members GROUP BY ALL
), pools AS (
    SELECT site, language, pool, members, all_votes, page_region AS region, regions AS unlikely_regions FROM pool_sizes
    LEFT JOIN pool_doubts USING (site, language, pool)
    LEFT JOIN (
        SELECT site, language, pool, page_region FROM pool_votes JOIN pool_sizes USING (site, language, pool)
        WHERE region_votes
            >= greatest({_MIN_POOL_VOTES}, {_MIN_POOL_AGREEMENT} * all_votes, {_MIN_POOL_TURNOUT} * members)
    ) USING (site, language, pool)
), sections AS (
    SELECT page.site, page.language, page.section, own.region AS section_region,
        -- A section in which most votes are for other regions does not follow its host.
        CASE WHEN 2 * coalesce(region_votes, 0) >= coalesce(own.all_votes, 0) THEN whole.region END AS site_region,
        CASE WHEN own.members >= {_MIN_POOL_VOTES} THEN own.unlikely_regions ELSE whole.unlikely_regions END
            AS pool_unlikely_regions
    FROM (SELECT DISTINCT site, language, section, host FROM pages) page
    JOIN pools whole ON whole.site = page.site AND whole.language = page.language AND whole.pool = page.host
    LEFT JOIN pools own ON own.site = page.site AND own.language = page.language AND own.pool = page.section
    LEFT JOIN pool_votes vote ON vote.site = page.site AND vote.language = page.language
        AND vote.pool = page.section AND vote.page_region = whole.region
), first_responses AS (
    -- A page may change between fetches, so only the first response to each locale is compared.
    SELECT site, request_url, request_locale, response[2] AS language, response[3] AS prose_hash FROM (
        SELECT site, request_url, request_locale, min((date, language, prose_hash)) AS response FROM pages
        WHERE is_crawled_page GROUP BY ALL
    )
), compared_urls AS (
    SELECT site, request_url, language, count(DISTINCT prose_hash) > 1 AS url_varies FROM first_responses
    WHERE prose_hash IS NOT NULL GROUP BY ALL HAVING count(*) > 1
), text_locales AS (
    SELECT site, request_url, prose_hash, list(request_locale ORDER BY request_locale) AS locales_with_same_text
    FROM first_responses SEMI JOIN compared_urls USING (site, request_url, language) GROUP BY ALL
), compared_sites AS (
    SELECT site, language, 2 * count_if(url_varies) >= count(*) AS site_varies FROM compared_urls GROUP BY ALL
), negotiating_sites AS (
    SELECT DISTINCT site, true AS site_negotiates_language FROM first_responses
    GROUP BY site, request_url HAVING count(DISTINCT language) > 1
), stats AS (
    SELECT doc, CASE WHEN len(close_evidence) > 0 THEN site_votes END AS site_votes, site_spelling, url_varies,
        locales_with_same_text, site_varies, site_negotiates_language,
        section_region, site_region, pool_unlikely_regions
    FROM pages
    LEFT JOIN sections USING (site, language, section)
    LEFT JOIN votes USING (site, language_script)
    LEFT JOIN spellings USING (site, language)
    LEFT JOIN compared_urls USING (site, request_url, language)
    LEFT JOIN text_locales USING (site, request_url, prose_hash)
    LEFT JOIN compared_sites USING (site, language)
    LEFT JOIN negotiating_sites USING (site)
)
SELECT * FROM stats ORDER BY doc
"""


def compute_site_stats(runner: StageRunner, documents: list[StageFile], regions: list[StageFile]) -> list[StageFile]:
    """Return one file for each file of `documents`, with `SiteStats` for each of its rows."""
    corpus = PartitionedCorpus(runner, documents, stage="sites")
    batches = corpus.make_batches(documents=documents, regions=regions)
    pages = corpus.run_step(_list_pages, [(batch,) for batch in batches])
    stats = corpus.run_step(_query_sites, [(files,) for files in corpus.partition_by_key(pages, _ROW_BYTES)])
    return corpus.run_step(_write_stats, list(zip(batches, corpus.partition_by_batch(stats), strict=True)))


def _list_pages(output: StageOutput, batch: DocumentBatch) -> None:
    """Write the rows that have a site and a language, with the site's hash as `key`."""
    table = batch.read_columns(output, documents=_DOCUMENT_COLUMNS, regions=None)
    table = table.filter(pc.and_(pc.is_valid(table["site"]), pc.not_equal(table["language"], "und")))
    output.write(table.append_column("key", pa.array(hash_strings(table["site"].to_pylist()))))


def _query_sites(output: StageOutput, files: list[StageFile]) -> None:
    write_query_result(output, _QUERY, documents=files)


def _write_stats(output: StageOutput, batch: DocumentBatch, files: list[StageFile]) -> None:
    stats = {row.pop("doc"): SiteStats(**row) for row in batch.read_rows(output, files)}
    no_stats = SiteStats()
    for part in batch.iter_parts():
        rows = (part.docs - batch.first_doc).tolist()
        output.write(to_table([stats.get(row, no_stats) for row in rows], SiteStats))
