"""Reads the characters of a page from PDFium, and makes a `Span` of any range of them."""

import ctypes
import math
import re
from collections.abc import Callable
from itertools import repeat
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from vernacorpus_core.text.pdf.fonts import FontTraits, classify_font
from vernacorpus_core.text.pdf.model import Direction, PdfError, Span

_MAX_PAGE_CHARACTERS = 200_000
# PDFium reports a hyphen at the end of a line with this code.
_LINE_END_HYPHEN = "\x02"
_INVALID_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_LEGACY_CHARACTER = re.compile(r"[!-/:-ÿ]")
# Text at a larger angle to the page's edges is a watermark or a label in a chart.
_MAX_SKEW_RADIANS = math.radians(15)
_MAX_FONT_NAME_BYTES = 256


def _bind_function(function: Any, result_type: Any) -> Callable[[int, int], Any]:
    """Rebind a function of (text page, index) to plain integers, which makes a call several times faster."""
    prototype = ctypes.CFUNCTYPE(result_type, ctypes.c_void_p, ctypes.c_int)
    return prototype(get_address(function))


def get_address(pointer: Any) -> int:
    return ctypes.cast(pointer, ctypes.c_void_p).value or 0


_get_unicode = _bind_function(pdfium.FPDFText_GetUnicode, ctypes.c_uint)
_get_text_object = _bind_function(pdfium.FPDFText_GetTextObject, ctypes.c_void_p)
_has_map_error = _bind_function(pdfium.FPDFText_HasUnicodeMapError, ctypes.c_int)


def rotate_point(x: float, y: float, direction: Direction) -> tuple[float, float]:
    """Convert page coordinates, in which y points up, to those of a `Span` that runs in `direction`."""
    return ((x, -y), (y, x), (-x, y), (-y, -x))[direction]


def measure_matrix(matrix: Any, font_size: float) -> tuple[Direction | None, float]:
    """Return the direction of text that `matrix` transforms, or None if it is diagonal, and its size on the page."""
    angle = math.atan2(matrix.b * font_size, matrix.a * font_size)
    turn_count = round(angle / (math.pi / 2))
    is_diagonal = abs(angle - turn_count * math.pi / 2) > _MAX_SKEW_RADIANS
    size = abs(font_size * (matrix.a * matrix.d - matrix.b * matrix.c)) / (math.hypot(matrix.a, matrix.b) or 1)
    return None if is_diagonal else Direction(turn_count % 4), size or 1.0


class PageCharacters:
    """`text` and `object_addresses` have one item for each character. One that has no Unicode value is U+FFFD."""

    def __init__(self, page: pypdfium2.PdfPage) -> None:
        self._text_page = page.get_textpage()
        self._handle = self._text_page.raw
        address = get_address(self._handle)
        indexes = range(max(0, pdfium.FPDFText_CountChars(self._handle)))
        if len(indexes) > _MAX_PAGE_CHARACTERS:
            raise PdfError("too_large", f"one page has over {_MAX_PAGE_CHARACTERS:,} characters")
        codes = map(_get_unicode, repeat(address), indexes)
        errors = map(_has_map_error, repeat(address), indexes)
        text = "".join(
            [
                # The space of a font without a Unicode map usually has its ASCII code.
                "\ufffd" if (has_error and code != 0x20) or code > 0x10FFFF else chr(code)
                for code, has_error in zip(codes, errors, strict=True)
            ]
        )
        self.text = _INVALID_CHARACTER.sub("\ufffd", text.replace(_LINE_END_HYPHEN, "-"))
        # None for a space or a line break that PDFium has inserted between two text objects.
        self.object_addresses: list[int | None] = list(map(_get_text_object, repeat(address), indexes))
        self._traits_by_font: dict[int, FontTraits] = {}
        self._box = pdfium.FS_RECTF()
        self._matrix = pdfium.FS_MATRIX()
        self._x = ctypes.c_double()
        self._y = ctypes.c_double()

    def get_origin(self, index: int) -> tuple[float, float]:
        pdfium.FPDFText_GetCharOrigin(self._handle, index, self._x, self._y)
        return self._x.value, self._y.value

    def get_box(self, index: int) -> tuple[tuple[float, float], tuple[float, float]]:
        box = self._box
        pdfium.FPDFText_GetLooseCharBox(self._handle, index, box)
        return (box.left, box.bottom), (box.right, box.top)

    def is_generated(self, index: int) -> bool:
        """Whether PDFium has inserted the character, because it took a gap for a space or a line break."""
        return self.text[index].isspace() and pdfium.FPDFText_IsGenerated(self._handle, index) == 1

    def make_span(self, start: int, end: int, *, is_vertical: bool = False) -> Span | None:
        """Return the characters in [start, end), which are of one text object, or None if they are diagonal.

        With `is_vertical`, upright characters are taken to be stacked, as in vertical Chinese or Japanese.
        """
        pdfium.FPDFText_GetMatrix(self._handle, start, self._matrix)
        direction, size = measure_matrix(self._matrix, pdfium.FPDFText_GetFontSize(self._handle, start))
        if direction is None:
            return None
        boxes = [self.get_box(index) for index in {start, end - 1}]
        corners = [corner for box in boxes for corner in box]
        origin = self.get_origin(start)
        if is_vertical and direction is Direction.RIGHT and abs(boxes[0][0][0] - boxes[-1][0][0]) < size / 2:
            direction = Direction.DOWN
            origin = ((corners[0][0] + corners[1][0]) / 2, origin[1])
        positions = [rotate_point(x, y, direction)[0] for x, y in corners]
        traits = self._get_font_traits(start)
        text = self.text[start:end]
        return Span(
            text=_LEGACY_CHARACTER.sub("\ufffd", text) if traits.has_legacy_encoding else text,
            left=min(positions),
            right=max(positions),
            baseline=rotate_point(*origin, direction)[1],
            size=size,
            style=traits.style,
            direction=direction,
        )

    def close(self) -> None:
        self._text_page.close()

    def _get_font_traits(self, index: int) -> FontTraits:
        font = pdfium.FPDFTextObj_GetFont(pdfium.FPDFText_GetTextObject(self._handle, index))
        address = get_address(font)
        if address not in self._traits_by_font:
            name = ctypes.create_string_buffer(_MAX_FONT_NAME_BYTES)
            pdfium.FPDFFont_GetBaseFontName(font, name, _MAX_FONT_NAME_BYTES)
            self._traits_by_font[address] = classify_font(name.value.decode("latin-1"))
        return self._traits_by_font[address]
