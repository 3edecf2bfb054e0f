"""Reads a whole PDF. This runs in the child process."""

from collections import Counter, defaultdict
from contextlib import closing
from itertools import groupby
from operator import attrgetter

import pypdfium2
import pypdfium2.raw as pdfium

from vernacorpus_core.text.block_structure import BlockStructure, Container
from vernacorpus_core.text.content import BlockKind, Content, check_text_limits
from vernacorpus_core.text.parsing import PageTooLargeError
from vernacorpus_core.text.pdf import metadata
from vernacorpus_core.text.pdf.characters import rotate_point
from vernacorpus_core.text.pdf.damage import describe_damage
from vernacorpus_core.text.pdf.lines import build_lines
from vernacorpus_core.text.pdf.margins import remove_running_text
from vernacorpus_core.text.pdf.model import (
    MAX_PDF_CHARACTERS,
    MAX_PDF_PAGES,
    Direction,
    Line,
    PageLayout,
    PdfError,
    PdfResult,
    Span,
)
from vernacorpus_core.text.pdf.paragraphs import TextBlock, build_blocks
from vernacorpus_core.text.pdf.reading_order import sort_lines
from vernacorpus_core.text.pdf.spans import read_spans

# A scanned page may have a stamp or a page number as text.
_MAX_SCANNED_PAGE_CHARACTERS = 150
_MIN_SCAN_AREA_RATIO = 0.5
_MAX_SCANNED_PAGE_RATIO = 0.5
_MAX_HEADING_LEVEL = 6


def parse_pdf(body: bytes, sample_size: int | None = None) -> PdfResult:
    result = PdfResult()
    try:
        with pypdfium2.PdfDocument(body) as document:
            result.is_tdm_reserved = metadata.has_tdm_reservation(body)
            page_count = len(document)
            result.page_count = page_count
            if page_count > MAX_PDF_PAGES:
                raise PdfError("too_large", f"it has {page_count:,} pages, and the limit is {MAX_PDF_PAGES:,}")
            read_count = page_count if sample_size is None else min(page_count, sample_size)
            page_indexes = [index * page_count // read_count for index in range(read_count)]
            result.content = _read_content(document, page_indexes)
    except PdfError as error:
        result.error = error
    except (PageTooLargeError, MemoryError) as error:
        result.error = PdfError("too_large", str(error).rstrip(".") or "reading it exceeds the memory limit")
    except pypdfium2.PdfiumError as error:
        is_encrypted = error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY)
        result.error = PdfError("encrypted" if is_encrypted else "broken_record", str(error).rstrip("."))
    except (ValueError, ArithmeticError) as error:
        # A file can have coordinates that are infinite or not a number.
        result.error = PdfError("broken_record", ascii(error))
    return result


def _read_content(document: pypdfium2.PdfDocument, page_indexes: list[int]) -> Content:
    pages = _read_pages(document, page_indexes)
    lengths_by_size: Counter[float] = Counter()
    for page in pages:
        for line in page.lines:
            lengths_by_size[line.size] += len(line.text)
    body_size = max(lengths_by_size, key=lengths_by_size.__getitem__, default=1.0)
    remove_running_text(pages, body_size)
    for page in pages:
        page.lines = [line for lines in _group_by_direction(page.lines) for line in sort_lines(lines)]
    blocks = build_blocks(pages, body_size)
    if not blocks:
        raise PdfError("no_text", "its pages are blank")
    content = Content(
        title=metadata.read_title(document),
        published=metadata.read_creation_date(document),
        blocks=[block.text for block in blocks],
        kinds=[block.kind for block in blocks],
        structures=_build_structures(blocks),
    )
    check_text_limits(content.blocks)
    if damage := describe_damage(content.text):
        raise PdfError("damaged_text", damage)
    if not content.title and content.kinds[0] == BlockKind.HEADING:
        content.title = content.blocks[0]
    return content


def _build_structures(blocks: list[TextBlock]) -> list[BlockStructure | None]:
    """Rank the headings by font size, and make one table of each run of rows."""
    heading_sizes = sorted({block.font_size for block in blocks if block.kind is BlockKind.HEADING}, reverse=True)
    levels_by_size = {size: min(level, _MAX_HEADING_LEVEL) for level, size in enumerate(heading_sizes, 1)}
    structures: list[BlockStructure | None] = []
    for run_index, (kind, run) in enumerate(groupby(blocks, attrgetter("kind"))):
        for block in run:
            if kind is BlockKind.HEADING:
                structures.append(BlockStructure(heading_level=levels_by_size[block.font_size]))
            elif kind is BlockKind.ITEM:
                structures.append(BlockStructure(containers=(Container(id=len(structures)),)))
            else:
                structures.append(BlockStructure(table_id=run_index) if kind is BlockKind.ROW else None)
    return structures


def _read_pages(document: pypdfium2.PdfDocument, page_indexes: list[int]) -> list[PageLayout]:
    layouts = []
    character_count = 0
    scanned_page_count = 0
    for page_index in page_indexes:
        with closing(document[page_index]) as page:
            spans = read_spans(page)
            page_length = sum(len(span.text) for span in spans)
            scanned_page_count += page_length < _MAX_SCANNED_PAGE_CHARACTERS and _is_picture(page, bool(page_length))
            layouts.append(_build_layout(page, spans))
        if (character_count := character_count + page_length) > MAX_PDF_CHARACTERS:
            raise PdfError("too_large", f"it has over {MAX_PDF_CHARACTERS:,} characters")
    if scanned_page_count > _MAX_SCANNED_PAGE_RATIO * len(layouts) or (scanned_page_count and not character_count):
        raise PdfError("needs_ocr", f"{scanned_page_count:,} of its {len(layouts):,} pages are pictures without text")
    return layouts


def _is_picture(page: pypdfium2.PdfPage, has_text: bool) -> bool:
    """Whether `page` is covered by images, or draws something but no text, as when letters are stored as outlines."""
    if not has_text:
        return bool(pdfium.FPDFPage_CountObjects(page))
    bounds = (image.get_bounds() for image in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]))
    image_area = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return bool(image_area >= _MIN_SCAN_AREA_RATIO * page.get_width() * page.get_height())


def _build_layout(page: pypdfium2.PdfPage, spans: list[Span]) -> PageLayout:
    groups = _group_by_direction(spans)
    direction = groups[0][0].direction if groups else Direction.RIGHT
    left, bottom, right, top = page.get_bbox()
    edges = [rotate_point(x, y, direction)[1] for x, y in ((left, bottom), (right, top))]
    lines: list[Line] = [line for group in groups for line in build_lines(group)]
    return PageLayout(lines=lines, top=min(edges), bottom=max(edges), direction=direction)


def _group_by_direction[Item: Span](items: list[Item]) -> list[list[Item]]:
    """The direction that has the most text comes first."""
    groups = defaultdict(list)
    for item in items:
        groups[item.direction].append(item)
    return sorted(groups.values(), key=lambda group: -sum(len(item.text) for item in group))
