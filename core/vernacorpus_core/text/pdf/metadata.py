"""Reads the title, the date and the opt-out that a PDF declares."""

import io
import logging
import re

import pypdf
import pypdfium2

from vernacorpus_core.text.unicode import clean_text, is_damaged

# TDMRep's property is an element or an attribute, under any prefix that the file binds to its namespace.
_TDM_PREFIX = re.compile(rb"xmlns:([\w.-]{1,64})\s*=\s*[\"']https?://www\.w3\.org/ns/tdmrep")
_RESERVATION = re.compile(rb"([\w.-]{1,64}):reservation(?:\s*+=\s*+[\"']|(?:\s[^<>]{0,200})?>)\s*+(?:1|[Tt]rue)\b")
_DATE = re.compile(r"(?:D:)?((?:19|20)\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
# Programs fill in the name of the source file or a placeholder.
_GENERATED_TITLE = re.compile(r"^(?:Microsoft \w+ - |untitled|about:blank)|\.[a-z]{3,4}$", re.IGNORECASE)
_MAX_TITLE_LENGTH = 500

# pypdf warns about each defect that it repairs.
logging.getLogger("pypdf").setLevel(logging.CRITICAL)


def has_tdm_reservation(body: bytes) -> bool:
    """Whether the XMP metadata of the PDF `body` reserves text and data mining. PDFium has no function for XMP."""
    try:
        stream = pypdf.PdfReader(io.BytesIO(body)).root_object.get("/Metadata")
        xmp = stream.get_object().get_data() if stream else b""
    except Exception:  # pypdf raises many exception types for a damaged file.
        # XMP is normally stored uncompressed, so that it can be found without parsing the file.
        start = body.find(b"<rdf:RDF")
        xmp = body[start : body.rfind(b"</rdf:RDF>")] if start >= 0 else b""
    # Removing NUL bytes makes the patterns match UTF-16 too.
    xmp = xmp.replace(b"\0", b"")
    if b":reservation" not in xmp:
        return False
    return not {b"tdm", *_TDM_PREFIX.findall(xmp)}.isdisjoint(_RESERVATION.findall(xmp))


def read_title(document: pypdfium2.PdfDocument) -> str:
    title = " ".join(clean_text(_read_info(document, "Title")[:_MAX_TITLE_LENGTH]).split())
    return "" if _GENERATED_TITLE.search(title) or is_damaged(title) else title


def read_creation_date(document: pypdfium2.PdfDocument) -> str | None:
    match = _DATE.match(_read_info(document, "CreationDate"))
    return "-".join(match.groups()) if match else None


def _read_info(document: pypdfium2.PdfDocument, key: str) -> str:
    try:
        return str(document.get_metadata_value(key))
    except UnicodeDecodeError:
        return ""
