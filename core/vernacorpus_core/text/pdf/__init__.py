"""Extracts the text of PDF files. PDFium runs in a child process, so this package is cheap to import."""

from vernacorpus_core.text.pdf.model import MAX_PDF_BYTES, PDF_MEDIA_TYPE, PdfError, PdfResult, is_pdf, may_be_pdf
from vernacorpus_core.text.pdf.process import extract_pdf, read_pdf

__all__ = [
    "MAX_PDF_BYTES",
    "PDF_MEDIA_TYPE",
    "PdfError",
    "PdfResult",
    "extract_pdf",
    "is_pdf",
    "may_be_pdf",
    "read_pdf",
]
