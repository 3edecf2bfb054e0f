"""The limits and the results of PDF extraction, and the records that its steps exchange."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from vernacorpus_core.errors import UserError
from vernacorpus_core.text.content import Content
from vernacorpus_core.text.parsing import get_media_type

MAX_PDF_BYTES = 50_000_000
MAX_PDF_PAGES = 2_000
MAX_PDF_CHARACTERS = 10_000_000
MAX_PDF_CPU_SECONDS = 120.0
MAX_PDF_MEMORY_BYTES = 2 << 30
PDF_MEDIA_TYPE = "application/pdf"
PDF_SIGNATURE = b"%PDF-"

_PDF_MEDIA_TYPES = (PDF_MEDIA_TYPE, "application/x-pdf", "application/acrobat", "text/pdf")
_GENERIC_MEDIA_TYPES = (
    *("application/octet-stream", "binary/octet-stream", "application/binary"),
    *("application/download", "application/x-download", "application/force-download"),
)


class PdfError(UserError):
    """A PDF gives no usable text. `reason` is the name under which curation rejects it."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return f"The PDF is rejected as {self.reason}: {self.detail}."


@dataclass(slots=True)
class PdfResult:
    """`content` is empty if there is an `error`."""

    content: Content = field(default_factory=Content)
    # Whether the file's metadata reserves text and data mining. None if the file could not be opened.
    is_tdm_reserved: bool | None = None
    page_count: int = 0
    error: PdfError | None = None


class Direction(IntEnum):
    """The direction on the page in which a line runs, in counterclockwise quarter turns."""

    RIGHT = 0
    UP = 1
    LEFT = 2
    DOWN = 3


class FontStyle(NamedTuple):
    is_bold: bool = False
    is_monospaced: bool = False


@dataclass(slots=True)
class Span:
    """Text in one font on one baseline. In its coordinates, in points, x runs along the line and y down the page."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    style: FontStyle = FontStyle()  # noqa: RUF009
    direction: Direction = Direction.RIGHT


@dataclass(slots=True)
class Line(Span):
    """Adjacent spans in logical order. In a right-to-left line, x is mirrored, so every line starts at `left`."""

    # Where the text could have extended to, which shows whether the line was wrapped.
    right_margin: float = 0.0
    # Identifies, on its page, a run of lines that follow each other down a column.
    chunk_index: int = 0
    # The index of its column, or of the part of the page that spans columns.
    region_index: int = 0


@dataclass(slots=True)
class PageLayout:
    lines: list[Line]
    # The page's edges, in the coordinates of its main direction.
    top: float
    bottom: float
    direction: Direction = Direction.RIGHT


def may_be_pdf(content_type: str | None) -> bool:
    """Whether `content_type` names a PDF, or is one of the generic types that servers send for any download."""
    return get_media_type(content_type) in _PDF_MEDIA_TYPES + _GENERIC_MEDIA_TYPES


def is_pdf(body: bytes, content_type: str | None = None) -> bool:
    """The signature decides, because servers mislabel PDFs, and send HTML error pages with a PDF's type."""
    head = body[:1024]
    if get_media_type(content_type) in _PDF_MEDIA_TYPES:
        return PDF_SIGNATURE in head or not head.lstrip().startswith(b"<")
    return head.lstrip(b"\xef\xbb\xbf\r\n\t ").startswith(PDF_SIGNATURE)
