"""The `pagination` stage. The first page's row becomes the document, and the other rows are rejected as `joined_page`.

Every row of a document gets the source URLs of all its pages, so that removal and `purge` treat them as one.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from vernacorpus_curation.pagination.concatenation import CONTENT_COLUMNS, concatenate_pages, make_empty_content
from vernacorpus_curation.pagination.position import PagePosition
from vernacorpus_curation.pagination.series import SeriesPage, is_same_title, split_into_documents
from vernacorpus_curation.stages.patches import apply_patches
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner, read_file
from vernacorpus_curation.tables import to_table

_STATE_COLUMNS = ("pagination", "stage", "reason")
_PAGE_COLUMNS = ("url", "date", "title", "page_type", "source_urls", "provenance", "blocks")


class _RowLocation(NamedTuple):
    part_digest: str
    row: int


@dataclass(slots=True)
class _Join:
    """What becomes of the page at index `row` of a part."""

    row: int
    source_urls: list[str]
    # For a first page, the pages whose content it gets, starting with itself.
    pages: list[_RowLocation] = field(default_factory=list)
    # For any other page, the document's URL.
    document_url: str | None = None


def join_pages(runner: StageRunner, parts: list[StageFile]) -> list[StageFile]:
    """Return `parts` with the same rows. A part that holds no page of a paged document stays the same file."""
    (join_files,) = runner.run_stage("pagination/plan", _plan_joins, [(parts,)])
    parts_by_digest = {part.digest: part for part in parts}
    tasks = {}
    for index, join_file in enumerate(join_files):
        if join_file.rows:
            locations = pc.list_flatten(read_file(runner.workspace, join_file, ["pages"])["pages"])
            digests = sorted(pc.unique(pc.struct_field(locations, "part_digest")).to_pylist())
            tasks[index] = (parts[index], join_file, [parts_by_digest[digest] for digest in digests])
    joined_files = runner.run_single_file_stage("pagination/join", _join_part, list(tasks.values()))
    joined_parts = dict(zip(tasks, joined_files, strict=True))
    return [joined_parts.get(index, part) for index, part in enumerate(parts)]


def _plan_joins(output: StageOutput, parts: list[StageFile]) -> None:
    """Write a file of `_Join` rows for each part, or no file if there is no paged document."""
    documents = _find_documents(output, parts)
    if not documents:
        return
    joins: list[list[_Join]] = [[] for _ in parts]
    copies = _find_copies(output, parts, documents)
    for document in documents:
        first_page = document[0]
        source_urls = [url for page in document for url in page.source_urls]
        newest_pages = {page.position.url_key: page for page in reversed(document)}
        for page in [*document, *copies[first_page]]:
            join = _Join(row=page.row, source_urls=list(dict.fromkeys([*page.source_urls, *source_urls])))
            if page is first_page:
                join.pages = [
                    _RowLocation(part_digest=parts[member.part].digest, row=member.row)
                    for member in document
                    if newest_pages[member.position.url_key] is member
                ]
            else:
                join.document_url = first_page.url
            joins[page.part].append(join)
    for part_joins in joins:
        output.write(to_table(sorted(part_joins, key=lambda join: join.row), _Join))


def _find_documents(output: StageOutput, parts: list[StageFile]) -> list[list[SeriesPage]]:
    series_keys: set[str] = set()
    for part in parts:
        keys = pc.struct_field(output.read(part, ["pagination"])["pagination"], "series_key")
        series_keys.update(keys.drop_null().to_pylist())
    pages_by_series: defaultdict[tuple[str, str], list[SeriesPage]] = defaultdict(list)
    for part_index, part in enumerate(parts if series_keys else []):
        for page, locale in _iter_pages(output, part, part_index, _KeyFilter(keys=series_keys)):
            for key in series_keys.intersection([page.position.url_key, page.position.series_key]):
                # One URL can serve another text to each locale.
                pages_by_series[key, locale].append(page)
    documents = []
    joined_pages: set[SeriesPage] = set()
    # A page can be in two series, such as ?p=7 and ?p=7&page=2. The one with the longer key has precedence.
    for (key, _), pages in sorted(pages_by_series.items(), reverse=True):
        if len(free_pages := [page for page in pages if page not in joined_pages]) > 1:
            for document in split_into_documents(key, free_pages):
                documents.append(document)
                joined_pages.update(document)
    return documents


def _find_copies(
    output: StageOutput, parts: list[StageFile], documents: list[list[SeriesPage]]
) -> defaultdict[SeriesPage, list[SeriesPage]]:
    """Return, by first page, the site's copies of single pages, such as those at a post's permalink.

    Deduplication would miss them, since they match only a part of the document.
    """
    first_pages = {page: document[0] for document in documents for page in document}
    joined_rows = {(page.part, page.row) for page in first_pages}
    pages_by_key = {page.position.url_key: page for page in first_pages}
    pages_by_text = {(_get_host(page), page.text_hash): page for page in first_pages if page.text_bytes}
    key_filter = _KeyFilter(keys=set(pages_by_key), titles={page.title for page in first_pages})
    copies: defaultdict[SeriesPage, list[SeriesPage]] = defaultdict(list)
    for part_index, part in enumerate(parts):
        for page, _ in _iter_pages(output, part, part_index, key_filter):
            # Some sites name the first page as the canonical URL of all pages, so a numbered page is not a copy.
            canonical_key = None if page.position.has_numbered_link else page.position.canonical_key
            original = pages_by_text.get((_get_host(page), page.text_hash)) or pages_by_key.get(canonical_key or "")
            if original and (page.part, page.row) not in joined_rows and is_same_title(original.title, page.title):
                copies[first_pages[original]].append(page)
    return copies


def _get_host(page: SeriesPage) -> str:
    return page.position.url_key.partition("/")[0].partition("?")[0]


@dataclass(frozen=True, slots=True)
class _KeyFilter:
    """Selects the pages that have one of `keys` as their URL, series or canonical key, or one of `titles`."""

    keys: set[str]
    titles: set[str] = field(default_factory=set)


def _iter_pages(
    output: StageOutput, part: StageFile, part_index: int, key_filter: _KeyFilter
) -> Iterator[tuple[SeriesPage, str]]:
    """Yield the selected pages that can be joined, each with the locale for which it was fetched."""
    states = output.read(part, [*_STATE_COLUMNS, "title"]).to_pylist()
    positions = {
        row: PagePosition(**position)
        for row, state in enumerate(states)
        if (position := state["pagination"])
        and state["reason"] in (None, "no_text")
        and (
            state["title"] in key_filter.titles
            or not key_filter.keys.isdisjoint(position[name] for name in ("url_key", "series_key", "canonical_key"))
        )
    }
    if not positions:
        return
    values = output.read(part, _PAGE_COLUMNS).take(list(positions)).to_pylist()
    for (row, position), page_values in zip(positions.items(), values, strict=True):
        text = "\n".join(page_values["blocks"]).encode()
        page = SeriesPage(
            part=part_index,
            row=row,
            url=page_values["url"],
            date=page_values["date"] or "",
            title=page_values["title"],
            page_type=page_values["page_type"],
            source_urls=page_values["source_urls"],
            text_hash=xxhash.xxh3_64_intdigest(text),
            text_bytes=len(text),
            position=position,
        )
        yield page, page_values["provenance"]["locale"] or ""


def _join_part(output: StageOutput, part: StageFile, join_file: StageFile, content_parts: list[StageFile]) -> None:
    joins = output.read(join_file).to_pylist()
    rows_by_digest: defaultdict[str, list[int]] = defaultdict(list)
    for location in (location for join in joins for location in join["pages"]):
        rows_by_digest[location["part_digest"]].append(location["row"])
    contents = {}
    for content_part in content_parts:
        rows = rows_by_digest[content_part.digest]
        for row, content in zip(rows, output.read(content_part, CONTENT_COLUMNS).take(rows).to_pylist(), strict=True):
            contents[content_part.digest, row] = content
    patches: list[dict[str, Any]] = []
    for join in joins:
        if join["document_url"]:
            content = make_empty_content()
            state = {"stage": "extract", "reason": "joined_page", "detail": f"its text is in {join['document_url']}"}
        else:
            content = concatenate_pages([contents[page["part_digest"], page["row"]] for page in join["pages"]])
            state = {} if content["blocks"] else {"stage": "extract", "reason": "no_text", "detail": "no page has text"}
        patches.append({"row": join["row"], "source_urls": join["source_urls"], **content, **state})
    pages = output.read(part)
    columns = pages.select(["source_urls", "stage", "reason", "detail", *CONTENT_COLUMNS])
    schema = columns.schema.append(pa.field("row", pa.int64()))
    output.write(apply_patches(pages, pa.Table.from_pylist(patches, schema)))
