"""Builds and reads Scrapy's requests and responses."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ada_url import URL
from scrapy import Request
from scrapy.http import Headers, HtmlResponse, Response
from scrapy.responsetypes import responsetypes
from turbohtml import Document

from vernacorpus_core.text.opt_outs import PageRights, read_page_rights, read_pdf_rights
from vernacorpus_core.text.parsing import MAX_PAGE_BYTES, PageTooLargeError, is_html, parse_html
from vernacorpus_core.text.pdf import is_pdf, read_pdf
from vernacorpus_core.text.urls import resolve_url
from vernacorpus_crawler.frontier.entry import SkipRequest

# 203 is a 200 that an intermediary has transformed.
SUCCESS_STATUSES = (200, 203)
_REDIRECT_STATUSES = (301, 302, 303, 307, 308)
_WIRE_SIZE_META_KEY = "wire_size"
_RENDERED_FLAG = "rendered"


class BodyLimits(NamedTuple):
    """Which response bodies are downloaded. They are kept out of `Request.meta`, where middlewares could edit them."""

    max_bytes: int = MAX_PAGE_BYTES
    # Truncate a longer body, instead of skipping the URL.
    truncate: bool = False
    # Tests the Content-Type of a successful response before its body is read.
    accepts_content_type: Callable[[str | None], bool] | None = None
    # Also accept a PDF, which has its own size limit.
    accepts_pdf: bool = False


def build_response(
    url: str,
    status: int,
    header_pairs: Iterable[tuple[str, str]],
    body: bytes,
    *,
    wire_size: int = 0,
    rendered: bool = False,
    request: Request | None = None,
) -> Response:
    """`body` is decompressed, and `wire_size` is the number of bytes that the transfer took."""
    request = request or Request(url, meta={"verbatim_url": True})
    request.meta[_WIRE_SIZE_META_KEY] = wire_size
    headers = _build_headers(header_pairs)
    content_type = _find_header(headers, "content-type") or ""
    response_class = (
        HtmlResponse if is_html(content_type) else responsetypes.from_content_type(content_type.encode("latin-1"))
    )
    flags = [_RENDERED_FLAG] if rendered else None
    response = response_class(url, status=status, body=body, flags=flags, request=request)
    response.headers = headers
    return response


def copy_response(response: Response) -> Response:
    """Like `response.copy()`, for a response that `build_response` has made, in a fraction of the time."""
    copy = type(response)(
        response.url, status=response.status, body=response.body, flags=response.flags, request=response.request
    )
    dict.update(copy.headers, {name: values.copy() for name, values in dict.items(response.headers)})
    return copy


def _build_headers(header_pairs: Iterable[tuple[str, str]]) -> Headers:
    """Fill the underlying dict directly, since `Headers` compares each name that it is given with all others."""
    spellings: dict[str, bytes] = {}
    headers = Headers()
    for name, value in header_pairs:
        spelling = spellings.setdefault(name.lower(), name.encode("latin-1"))
        dict.setdefault(headers, spelling, []).append(value.encode("latin-1", "replace"))
    return headers


def get_header(response: Response, name: str) -> str | None:
    """Return the first value of the header `name`, decoded as Latin-1."""
    return _find_header(response.headers, name)


def _find_header(headers: Headers, name: str) -> str | None:
    lowercase_name = name.lower().encode()
    for spelling, values in dict.items(headers):
        if spelling.lower() == lowercase_name and values:
            return str(values[0], "latin-1")
    return None


def get_header_pairs(response: Response) -> list[tuple[str, str]]:
    """Return every header, decoded as Latin-1 so that no byte is lost."""
    # `dict.items` skips the case-insensitive lookup that `Headers.items` repeats for each name.
    return [
        (name.decode("latin-1"), value.decode("latin-1"))
        for name, values in dict.items(response.headers)
        for value in values
    ]


def get_redirect_target(response: Response) -> str | None:
    location = get_header(response, "location") if response.status in _REDIRECT_STATUSES else None
    if not location:
        return None
    # Browsers percent-encode each non-ASCII byte, regardless of its encoding.
    escaped = "".join(character if character.isascii() else f"%{ord(character):02X}" for character in location)
    return resolve_url(escaped, response.url)


def get_wire_size(response: Response) -> int:
    return int(response.meta.get(_WIRE_SIZE_META_KEY, 0))


def is_rendered(response: Response) -> bool:
    return _RENDERED_FLAG in response.flags


def is_pdf_response(response: Response) -> bool:
    return is_pdf(response.body, get_header(response, "content-type"))


def parse_response(response: Response) -> Document:
    """Parse the body as HTML. A PDF gives an empty tree. Raise `SkipRequest` if the body has too many elements."""
    if is_pdf_response(response):
        return parse_html(b"")
    try:
        return parse_html(response.body, get_header(response, "content-type"))
    except PageTooLargeError as error:
        raise SkipRequest("too_large", str(error)) from None


def read_response_rights(response: Response) -> PageRights:
    """Read the opt-outs in the headers of `response`, and in its markup or its PDF metadata."""
    if is_pdf_response(response):
        is_tdm_reserved = bool(read_pdf(response.body, sample_size=0).is_tdm_reserved)
        return read_pdf_rights(get_header_pairs(response), response.url, is_tdm_reserved=is_tdm_reserved)
    tree = parse_response(response) if is_html(get_header(response, "content-type")) else None
    return read_page_rights(get_header_pairs(response), tree, response.url)


def normalize_request_url(url: str) -> str:
    """Resolve dot segments and drop the fragment, so that rules are matched against the path that a server serves."""
    try:
        return str(URL(url).href).partition("#")[0]
    except ValueError:
        raise SkipRequest("bad_address") from None
