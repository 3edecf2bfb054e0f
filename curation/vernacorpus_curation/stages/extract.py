"""The `extract` stage: each input record becomes a page. No later stage parses HTML."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Self

import pyarrow as pa

from vernacorpus_core.progress import Progress
from vernacorpus_core.text.block_structure import BlockStructure
from vernacorpus_core.text.content import Content, ContentImage
from vernacorpus_core.text.extraction.metadata import read_page_metadata
from vernacorpus_core.text.extraction.preparation import PreparedPage, prepare_page
from vernacorpus_core.text.genres import classify_genre, refine_genre
from vernacorpus_core.text.license_names import parse_license_value
from vernacorpus_core.text.links import Alternate, extract_alternates, extract_frame_urls, get_declared_language
from vernacorpus_core.text.main_text import extract_contents
from vernacorpus_core.text.opt_outs import PageRights, read_page_rights, read_pdf_rights
from vernacorpus_core.text.page_types import PageType
from vernacorpus_core.text.parsing import (
    PageTooLargeError,
    decode_text,
    get_media_type,
    is_html,
    is_plain_text,
    parse_html,
)
from vernacorpus_core.text.pdf import is_pdf, read_pdf
from vernacorpus_core.text.region_markup import (
    LanguageSpan,
    RegionMarkup,
    read_language_spans,
    read_region_markup,
    select_content_lang,
)
from vernacorpus_core.text.text_genre.classifier import classify_text_genre
from vernacorpus_core.text.translation_markup import find_translation_markers
from vernacorpus_core.text.unicode import clean_text, is_damaged
from vernacorpus_core.text.urls import get_site
from vernacorpus_core.workspace.provenance import Provenance
from vernacorpus_core.workspace.reasons import IMAGE_RECORD, ReasonCategory, get_reason
from vernacorpus_core.workspace.removal import PurgedContent
from vernacorpus_curation.pagination.position import PagePosition, read_page_position
from vernacorpus_curation.readers.curated import CuratedFields
from vernacorpus_curation.readers.record import Record, RecordError, batch_records
from vernacorpus_curation.readers.shards import InputSpan, read_span
from vernacorpus_curation.readers.source_metadata import get_source_value
from vernacorpus_curation.stages.record_guard import RecordGuard
from vernacorpus_curation.stages.runner import StageOutput
from vernacorpus_curation.tables import to_table

PREFILTER_REASON = "language_prefilter"
# A part is one output file, which later stages hold in memory at once.
_MAX_PART_CHARACTERS = 8_000_000
_MAX_PART_ROWS = 20_000
_MAX_BATCH_BYTES = 4_000_000
_MAX_BATCH_RECORDS = 32
_LICENSE_COLUMNS = ("license", "licence", "license_url", "licenses")
_PLACEHOLDER_URL = "http://unknown.invalid/"
_SELF_TEST_RECORD = Record(
    position="self-test",
    url=_PLACEHOLDER_URL,
    body="<h1>Self-test</h1><p>This page from the cafÃ© shows that extraction and text repair work.</p>".encode(),
)

# Yields each record, with `is_skipped` set if it need not be extracted.
type RecordFilter = Callable[[Iterable[Record]], Iterator[Record]]


@dataclass(slots=True)
class ExtractedPage:
    """A row of the stage's output."""

    file_path: str
    position: str
    url: str | None
    site: str | None
    date: str | None
    provenance: Provenance
    # The record's URL, then each URL that redirected to it. The frames stage appends the pages that embed it.
    source_urls: list[str]
    # For a page that the prefilter skipped, where its record can be read again.
    member_offset: int | None = None
    source_id: str | None = None
    source_metadata: str | None = None
    curated: CuratedFields | None = None
    # Null unless the page is rejected.
    stage: str | None = None
    reason: str | None = None
    detail: str | None = None
    title: str = ""
    published: str | None = None
    license: str | None = None
    # Whether the record has the headers and markup in which a page can opt out.
    page_opt_outs_checked: bool = False
    blocks: list[str] = field(default_factory=list)
    kinds: list[int] = field(default_factory=list)
    structures: list[BlockStructure | None] = field(default_factory=list)
    leading_space: list[str] = field(default_factory=list)
    trailing_space: list[str] = field(default_factory=list)
    images: list[ContentImage] = field(default_factory=list)
    # The indexes of the blocks that are image captions.
    captions: list[int] = field(default_factory=list)
    images_opted_out: bool = False
    frames: list[str] = field(default_factory=list)
    genre: str = "other"
    page_type: str = PageType.ARTICLE
    declared_language: str | None = None
    region_markup: RegionMarkup | None = None
    # The response's Content-Language and Vary headers.
    content_language: str | None = None
    vary: str | None = None
    alternates: list[Alternate] = field(default_factory=list)
    translation_markup: list[str] = field(default_factory=list)
    pagination: PagePosition | None = None

    @classmethod
    def from_record(cls, record: Record) -> Self:
        page = cls(
            file_path=record.file_path,
            position=record.position,
            url=record.url,
            site=get_site(record.url) if record.url else None,
            date=record.date,
            provenance=record.provenance,
            source_urls=[record.url, *record.provenance.redirects] if record.url else [],
            source_id=record.source_id,
            source_metadata=record.source_metadata,
            curated=record.curated,
            license=_get_input_license(record),
            page_opt_outs_checked=record.body is not None
            or bool(record.curated and record.curated.page_opt_outs_checked),
        )
        if record.curated and record.curated.source_urls:
            page.source_urls = list(record.curated.source_urls)
            if record.url and record.url not in page.source_urls:
                page.source_urls.append(record.url)
        if record.error:
            page.set_read_error(record.error)
        elif record.is_skipped:
            page.set_rejection("language", PREFILTER_REASON, "no passage of the page is in a language of the plan")
            page.member_offset = record.member_offset
        return page

    def set_rejection(self, stage: str, reason: str, detail: str) -> None:
        self.stage = stage
        self.reason = reason
        self.detail = detail

    def set_read_error(self, error: RecordError) -> None:
        self.set_rejection("read", error.reason, f"{self.file_path}, {self.position}: {error.detail}")

    def set_content(self, content: Content) -> None:
        if is_damaged("\n".join(content.blocks)):
            self.set_rejection("extract", "damaged_text", "its encoding is broken beyond repair")
            return
        self.title = content.title
        self.published = content.published
        self.license = self.license or content.license
        self.page_type = content.page_type
        self.genre = refine_genre(self.genre, content.page_type, self.provenance.seed_genre)
        self.blocks = content.blocks
        self.kinds = content.kinds
        self.structures = content.structures or [None] * len(content.blocks)
        self.leading_space = content.leading_space
        self.trailing_space = content.trailing_space
        self.images = content.images
        self.captions = content.captions
        if not self.blocks:
            self.set_rejection("extract", "no_text", "the page has no main text")

    def restore_curated_fields(self, curated: CuratedFields) -> None:
        """Take what the markup said from the earlier curation, since the row has only the text."""
        self.published = curated.published
        self.genre = curated.genre
        if curated.page_type and curated.page_type in PageType:
            self.page_type = PageType(curated.page_type)
        self.page_type = curated.page_type or self.page_type
        self.declared_language = curated.locale


def _get_input_license(record: Record) -> str | None:
    if record.curated:
        return record.curated.license
    # The search for a substring saves parsing the JSON of most rows.
    if record.source_metadata and "licen" in record.source_metadata.lower():
        return parse_license_value(get_source_value(record.source_metadata, _LICENSE_COLUMNS))
    return None


class _ParsedPage(NamedTuple):
    prepared_page: PreparedPage
    language_spans: list[LanguageSpan]


def extract_pages(
    output: StageOutput,
    spans: list[InputSpan],
    purged: PurgedContent,
    all_images: bool,
    prefilter: RecordFilter | None = None,
) -> None:
    records = _read_shard(output, spans)
    output.ignores_shortcut = True
    # The prefilter can run the parser, and a crash there could not be attributed to a record.
    if prefilter and not output.is_recovering:
        records = prefilter(records)
    write_pages(output, extract_records(output, records, purged, all_images))


def _read_shard(output: StageOutput, spans: list[InputSpan]) -> Iterator[Record]:
    progress = Progress()
    for span in spans:
        # A file that is not split can take long, and the runner reports only finished shards.
        has_progress = not (span.input_format and span.input_format.is_splittable)
        for record in read_span(output.workspace, span):
            if has_progress:
                progress.show(f"extract: {span.name}, {record.position}")
            yield record


def write_pages(output: StageOutput, pages: Iterable[ExtractedPage], first_rows: pa.Table | None = None) -> None:
    """Write `first_rows`, which are rows of an earlier part, and `pages`, as one or more parts."""
    tables = [] if first_rows is None else [first_rows]
    rows: list[ExtractedPage] = []
    character_count = 0
    for page in pages:
        rows.append(page)
        character_count += sum(map(len, page.blocks)) + len(page.source_metadata or "")
        if character_count >= _MAX_PART_CHARACTERS or len(rows) >= _MAX_PART_ROWS:
            output.write(pa.concat_tables([*tables, to_table(rows, ExtractedPage)]))
            tables = []
            rows = []
            character_count = 0
    if rows or tables:
        output.write(pa.concat_tables([*tables, to_table(rows, ExtractedPage)]))


def extract_records(
    output: StageOutput, records: Iterable[Record], purged: PurgedContent, all_images: bool
) -> Iterator[ExtractedPage]:
    extract_batch = partial(_extract_batch, purged=purged, all_images=all_images)
    guard = RecordGuard[Record, ExtractedPage](
        output=output,
        process_batch=extract_batch,
        get_name=lambda record: f"{record.file_path}, {record.position}",
        reject_item=lambda record, error: ExtractedPage.from_record(replace(record, error=error)),
        run_self_test=partial(extract_batch, [_SELF_TEST_RECORD]),
    )
    for batch in batch_records(records, max_count=_MAX_BATCH_RECORDS, max_bytes=_MAX_BATCH_BYTES):
        if any(record.is_skipped for record in batch):
            output.ignores_shortcut = False
        yield from guard.process_items(batch)


def _extract_batch(records: Sequence[Record], purged: PurgedContent, all_images: bool) -> list[ExtractedPage]:
    """The main-text model scores the whole batch in one call."""
    pages = [ExtractedPage.from_record(record) for record in records]
    parsed_pages: dict[int, _ParsedPage] = {}
    for index, (page, record) in enumerate(zip(pages, records, strict=True)):
        try:
            if not page.stage and (parsed_page := _parse_record(page, record, purged)):
                parsed_pages[index] = parsed_page
        except PageTooLargeError as error:
            page.set_read_error(RecordError(reason="too_large", detail=str(error)))
    contents = extract_contents(
        [parsed_page.prepared_page for parsed_page in parsed_pages.values()], all_images=all_images
    )
    for (index, parsed_page), content in zip(parsed_pages.items(), contents, strict=True):
        page = pages[index]
        page.set_content(content)
        if page.region_markup and (lang := select_content_lang(parsed_page.language_spans, content.blocks)):
            page.region_markup = page.region_markup._replace(content_lang=lang)
    return pages


def _parse_record(page: ExtractedPage, record: Record, purged: PurgedContent) -> _ParsedPage | None:
    """Fill `page` from the record's markup. Return the prepared page if its main text is still to be selected."""
    if record.body is not None and is_pdf(record.body, record.content_type):
        _parse_pdf(page, record, record.body, purged)
        return None
    if record.body is not None and is_plain_text(record.content_type):
        record = replace(record, body=None, text=decode_text(record.body, record.content_type))
    if record.text is None and not is_html(record.content_type):
        mime_type = get_media_type(record.content_type)
        is_image = mime_type.startswith("image/") or record.provenance.purpose == "image"
        page.set_rejection("read", IMAGE_RECORD if is_image else "not_html", mime_type)
        return None
    tree = None if record.body is None else parse_html(record.body, record.content_type)
    if tree is not None and record.url:
        page.frames = extract_frame_urls(tree, record.url)
    if not _check_rights(page, read_page_rights(record.headers, tree, record.url), purged):
        return None
    metadata = read_page_metadata(tree) if tree else None
    page.genre = classify_genre(record.url, tree, record.provenance.seed_genre, metadata)
    if tree is None:
        content = Content.from_text(record.text or "")
        content.title = clean_text(record.title or "")
        page.set_content(content)
        if record.curated:
            page.restore_curated_fields(record.curated)
        elif page.genre == "other":
            page.genre = classify_text_genre(content.text)
        return None
    base_url = record.url or _PLACEHOLDER_URL
    headers = {name.lower(): value for name, value in record.headers}
    page.content_language = headers.get("content-language")
    page.vary = headers.get("vary")
    page.declared_language = get_declared_language(tree)
    page.alternates = extract_alternates(tree, base_url, record.headers)
    page.translation_markup = find_translation_markers(tree, base_url)
    if record.url:
        page.pagination = read_page_position(tree, record.url)
    page.region_markup = read_region_markup(tree, metadata) if metadata else None
    language_spans = read_language_spans(tree)
    return _ParsedPage(prepared_page=prepare_page(tree, base_url, metadata), language_spans=language_spans)


def _parse_pdf(page: ExtractedPage, record: Record, body: bytes, purged: PurgedContent) -> None:
    result = read_pdf(body)
    rights = read_pdf_rights(record.headers, record.url, is_tdm_reserved=bool(result.is_tdm_reserved))
    if not _check_rights(page, rights, purged):
        return
    if not result.error:
        page.genre = classify_genre(record.url, None, record.provenance.seed_genre, None)
        page.set_content(result.content)
    elif get_reason(result.error.reason).category is ReasonCategory.NO_TEXT:
        page.set_rejection("extract", result.error.reason, result.error.detail)
    else:
        page.set_read_error(RecordError(reason=result.error.reason, detail=result.error.detail))


def _check_rights(page: ExtractedPage, rights: PageRights, purged: PurgedContent) -> bool:
    """Reject `page` and return False if it has been purged or has opted out."""
    if removal := purged.find_removal(page.source_urls):
        page.set_rejection("opt_out", removal.reason, removal.detail)
    elif rights.text:
        page.set_rejection("opt_out", rights.text.name, rights.text.source)
    else:
        page.images_opted_out = bool(rights.images)
    return not page.stage
