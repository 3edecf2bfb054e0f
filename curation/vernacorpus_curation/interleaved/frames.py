"""The `frames` stage: joins each page to the frames that it embeds.

A shell is a page with little text besides a frame. The frame's text becomes the document at the shell's URL.
Every frame inherits the source URLs and the opt-outs of the pages that embed it.
"""

from dataclasses import dataclass
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.text.urls import get_site
from vernacorpus_curation.dedup.arrays import hash_strings
from vernacorpus_curation.dedup.components import find_components, make_edge_table
from vernacorpus_curation.dedup.partitions import DocumentBatch, PartitionedCorpus, read_files
from vernacorpus_curation.queries import write_query_result
from vernacorpus_curation.stages.patches import patch_parts
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner
from vernacorpus_curation.tables import to_table

_MAX_SHELL_CHARACTERS = 200
# A frame that more pages embed is a menu or a widget, and not their article.
_MAX_SHELLS_PER_FRAME = 2
_MAX_FRAME_DEPTH = 3
_PAGE_COLUMNS = ("url", "site", "source_urls", "stage", "reason", "detail", "title", "frames", "images_opted_out")
# The memory that the query needs for one page.
_ROW_BYTES = 2000
# Selects `doc` and the fields of `_PagePatch` for each page row that changes.
_PATCH_QUERY = f"""
    WITH RECURSIVE parsed_pages AS MATERIALIZED (
        SELECT * EXCLUDE (part, row, key, site) FROM pages
    ), embeddings AS MATERIALIZED (
        SELECT parent, frame
        FROM (SELECT * EXCLUDE (frames), unnest(frames) AS frame_url FROM parsed_pages) parent
        LEFT JOIN (SELECT * EXCLUDE (frames), unnest(source_urls) AS source_url FROM parsed_pages) frame
        ON frame.source_url = parent.frame_url
    ), ancestors AS (
        SELECT parent AS ancestor, frame, 1 AS depth FROM embeddings WHERE frame.url IS NOT NULL
        UNION ALL SELECT embeddings.parent, ancestors.frame, depth + 1
        FROM ancestors JOIN embeddings
        ON embeddings.frame.doc = ancestor.doc
        WHERE depth < {_MAX_FRAME_DEPTH}
    ), inherited AS (
        SELECT frame.doc, bool_or(ancestor.images_opted_out) AS images_opted_out,
               list_sort(list_distinct(flatten(list(ancestor.source_urls)))) AS source_urls
        FROM ancestors GROUP BY ALL
    ), shells AS (
        SELECT parent, frame FROM (
            SELECT * FROM embeddings WHERE frame.url IS NOT NULL
            QUALIFY count(DISTINCT parent.url) OVER (PARTITION BY frame.url) <= {_MAX_SHELLS_PER_FRAME}
        ) WHERE parent.text_length <= {_MAX_SHELL_CHARACTERS} AND frame.text_length > parent.text_length
        QUALIFY rank() OVER (PARTITION BY parent.url ORDER BY frame.text_length DESC, frame.url) = 1
    ), patches AS (
        -- Of several patches for one row, the lowest `precedence` applies.
        SELECT frame.doc, 0 AS precedence, frame.url, frame.title,
               ancestor.stage, ancestor.reason, ancestor.detail
        FROM ancestors WHERE ancestor.stage = 'opt_out'
        UNION ALL SELECT frame.doc, 1, parent.url, coalesce(nullif(frame.title, ''), parent.title),
               frame.stage, frame.reason, frame.detail
        FROM shells
        UNION ALL SELECT parent.doc, 2, parent.url, parent.title,
               'extract', 'frame_shell', 'its text is in ' || frame.url
        FROM shells WHERE parent.stage IS DISTINCT FROM 'opt_out'
        UNION ALL SELECT parent.doc, 3, parent.url, parent.title,
               'extract', 'frame_absent', 'no input holds ' || parent.frame_url
        FROM embeddings WHERE frame.url IS NULL AND parent.stage = 'extract'
        UNION ALL SELECT frame.doc, 4, frame.url, frame.title, frame.stage, frame.reason, frame.detail
        FROM embeddings WHERE frame.url IS NOT NULL
    )
    SELECT doc, patch.url, patch.title, patch.stage, patch.reason, patch.detail,
           page.images_opted_out OR coalesce(inherited.images_opted_out, false) AS images_opted_out,
           list_concat(page.source_urls, inherited.source_urls) AS source_urls
    FROM (
        SELECT * FROM patches QUALIFY row_number() OVER (PARTITION BY doc ORDER BY precedence, url, detail) = 1
    ) patch JOIN parsed_pages page USING (doc) LEFT JOIN inherited USING (doc)
    ORDER BY doc
"""


@dataclass(slots=True)
class _PagePatch:
    """New values for the columns of the page at index `row`."""

    row: int
    url: str
    title: str
    stage: str | None
    reason: str | None
    detail: str | None
    images_opted_out: bool
    source_urls: list[str]


def join_frames(runner: StageRunner, parts: list[StageFile]) -> list[StageFile]:
    """Return the patched `parts`, with the same rows. A part with no shell and no frame stays the same file."""
    corpus = PartitionedCorpus(runner, parts, stage="frames")
    outlines, redirect_edges = corpus.run_two_output_step(_outline_pages, [(part,) for part in parts])
    # A page embeds only URLs of its own site, but a redirect can lead from there to another site.
    site_groups = find_components(corpus, redirect_edges)
    batches = corpus.make_batches(outlines=outlines)
    pages = corpus.run_step(_list_pages, [(batch, site_groups) for batch in batches])
    patches = corpus.run_step(_query_patches, [(files,) for files in corpus.partition_by_key(pages, _ROW_BYTES)])
    results = corpus.run_tasks(_write_patches, list(zip(batches, corpus.partition_by_batch(patches), strict=True)))
    return patch_parts(runner, "framed", parts, [file for files in results for file in files])


def _outline_pages(output: StageOutput, part: StageFile) -> None:
    """Write the columns that the query needs, and then an edge for each redirect between two sites."""
    table = output.read(part, [*_PAGE_COLUMNS, "blocks"])
    text_lengths = pc.utf8_length(pc.binary_join(table["blocks"], ""))
    output.write(table.select(_PAGE_COLUMNS).append_column("text_length", text_lengths))
    redirects = [
        (page["site"], get_site(url))
        for page in table.select(["site", "url", "source_urls"]).to_pylist()
        for url in page["source_urls"]
        if page["site"] and url != page["url"]
    ]
    sites, source_sites = hash_strings(chain.from_iterable(redirects)).reshape(-1, 2).T
    output.write(make_edge_table(sites, source_sites))


def _list_pages(output: StageOutput, batch: DocumentBatch, site_groups: list[StageFile]) -> None:
    """Write the parsed pages, with a `key` that is equal for the sites that redirects connect."""
    table = batch.read_columns(output, outlines=None)
    is_parsed = pc.and_(pc.is_valid(table["url"]), pc.not_equal(table["stage"].fill_null(""), "read"))
    table = table.filter(is_parsed)
    keys = pa.array(hash_strings(table["site"].to_pylist()))
    if site_groups:
        groups = read_files(output, site_groups)
        keys = pc.coalesce(groups["component"].take(pc.index_in(keys, groups["doc"])), keys)
    output.write(table.append_column("key", keys))


def _query_patches(output: StageOutput, files: list[StageFile]) -> None:
    write_query_result(output, _PATCH_QUERY, pages=files)


def _write_patches(output: StageOutput, batch: DocumentBatch, files: list[StageFile]) -> None:
    values_by_row = {values.pop("doc"): values for values in batch.read_rows(output, files)}
    for part in batch.iter_parts():
        batch_rows = enumerate((part.docs - batch.first_doc).tolist())
        patches = [_PagePatch(row=index, **values_by_row[row]) for index, row in batch_rows if row in values_by_row]
        output.write(to_table(patches, _PagePatch))
