"""Reads a page in a complex script, with one span for each glyph or cluster of glyphs.

A file gives the text of a cluster that its font cannot map in an ActualText mark. PDFium repeats that text for each
object of the cluster, and reorders lines by its own rules. This module therefore reads and removes the marks first,
and then takes only single glyphs from PDFium.
"""

import ctypes
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

from vernacorpus_core.text.pdf.bidi import RIGHT_TO_LEFT_LETTER
from vernacorpus_core.text.pdf.characters import PageCharacters, get_address, measure_matrix, rotate_point
from vernacorpus_core.text.pdf.model import Span

_ACTUAL_TEXT_KEY = b"ActualText"
_MAX_FORM_DEPTH = 15
# A mark, or an Arabic letter that never joins the next one, can end a ligature but not start it.
_FINAL_CHARACTER = re.compile("[\u05b0-\u05c2\u064b-\u0652اأإآدذرزوىة]")


class _TextObject(NamedTuple):
    handle: Any
    # From the coordinates of the form that contains the object to those of the page.
    form_matrix: pypdfium2.PdfMatrix
    # The ActualText mark that covers the object, if there is one.
    mark: Any = None


def read_clusters(page: pypdfium2.PdfPage) -> list[Span]:
    handles = (pdfium.FPDFPage_GetObject(page, index) for index in range(pdfium.FPDFPage_CountObjects(page)))
    objects = list(_iter_text_objects(handles, pypdfium2.PdfMatrix(), depth=0))
    marks = {get_address(text_object.mark): text_object.mark for text_object in objects if text_object.mark}
    actual_texts = {address: _read_actual_text(mark) for address, mark in marks.items()}
    for mark in marks.values():
        pdfium.FPDFPageObjMark_RemoveParam(objects[0].handle, mark, _ACTUAL_TEXT_KEY)
    characters = PageCharacters(page)
    indexes_by_object = defaultdict(list)
    for index, address in enumerate(characters.object_addresses):
        indexes_by_object[address].append(index)
    spans: list[Span] = []
    ligatures = []
    for mark_address, group in groupby(objects, lambda text_object: get_address(text_object.mark)):
        glyphs = []
        for text_object in group:
            indexes = indexes_by_object[get_address(text_object.handle)]
            glyphs += _read_glyphs(characters, indexes) if indexes else _make_blank_glyphs(text_object)
        if mark_address and glyphs:
            glyphs = [_merge_glyphs(glyphs, actual_texts[mark_address])]
        else:
            ligatures += [glyph for glyph in glyphs if len(glyph.text) > 1 and RIGHT_TO_LEFT_LETTER.search(glyph.text)]
        spans += [glyph for glyph in glyphs if glyph.text]
    characters.close()
    _restore_ligature_order(ligatures)
    return spans


def _iter_text_objects(handles: Iterator[Any], form_matrix: pypdfium2.PdfMatrix, depth: int) -> Iterator[_TextObject]:
    for handle in handles:
        object_type = pdfium.FPDFPageObj_GetType(handle)
        if object_type == pdfium.FPDF_PAGEOBJ_TEXT:
            yield _TextObject(handle=handle, form_matrix=form_matrix, mark=_find_actual_text_mark(handle))
        elif object_type == pdfium.FPDF_PAGEOBJ_FORM and depth < _MAX_FORM_DEPTH:
            indexes = range(pdfium.FPDFFormObj_CountObjects(handle))
            children = iter([pdfium.FPDFFormObj_GetObject(handle, index) for index in indexes])
            yield from _iter_text_objects(children, _get_matrix(handle).multiply(form_matrix), depth + 1)


def _get_matrix(handle: Any) -> pypdfium2.PdfMatrix:
    matrix = pdfium.FS_MATRIX()
    pdfium.FPDFPageObj_GetMatrix(handle, matrix)
    return pypdfium2.PdfMatrix.from_raw(matrix)


def _find_actual_text_mark(handle: Any) -> Any:
    for index in range(pdfium.FPDFPageObj_CountMarks(handle)):
        mark = pdfium.FPDFPageObj_GetMark(handle, index)
        if pdfium.FPDFPageObjMark_GetParamValueType(mark, _ACTUAL_TEXT_KEY) == pdfium.FPDF_OBJECT_STRING:
            return mark
    return None


def _read_actual_text(mark: Any) -> str:
    length = ctypes.c_ulong()
    pdfium.FPDFPageObjMark_GetParamBlobValue(mark, _ACTUAL_TEXT_KEY, None, 0, length)
    buffer = (ctypes.c_ubyte * length.value)()
    pdfium.FPDFPageObjMark_GetParamBlobValue(mark, _ACTUAL_TEXT_KEY, buffer, length.value, length)
    raw_text = bytes(buffer)
    # A PDF string is UTF-16 or UTF-8 after a byte-order mark, and otherwise close to Latin-1.
    encoding = {b"\xfe\xff": "utf-16", b"\xff\xfe": "utf-16", b"\xef\xbb": "utf-8-sig"}.get(raw_text[:2], "latin-1")
    return raw_text.decode(encoding, "replace")


def _read_glyphs(characters: PageCharacters, indexes: list[int]) -> list[Span]:
    """Return the glyphs of one text object. The characters of a ligature have the same box."""
    glyphs = []
    drawn_indexes = [index for index in indexes if not characters.is_generated(index)]
    for _, group in groupby(drawn_indexes, characters.get_box):
        glyph_indexes = list(group)
        if glyph := characters.make_span(glyph_indexes[0], glyph_indexes[-1] + 1):
            origin = characters.get_origin(glyph_indexes[0])
            # The box includes the parts of a glyph that reach over the space before it.
            glyph.left = min(glyph.right, rotate_point(*origin, glyph.direction)[0])
            glyphs.append(glyph)
    return glyphs


def _make_blank_glyphs(text_object: _TextObject) -> list[Span]:
    """Stand in for an object that PDFium omits: a space if it has no width, and otherwise a repeated glyph."""
    font_size = ctypes.c_float()
    pdfium.FPDFTextObj_GetFontSize(text_object.handle, font_size)
    matrix = _get_matrix(text_object.handle).multiply(text_object.form_matrix)
    direction, size = measure_matrix(matrix, font_size.value)
    if direction is None:
        return []
    left, bottom, right, top = (ctypes.c_float() for _ in range(4))
    pdfium.FPDFPageObj_GetBounds(text_object.handle, left, bottom, right, top)
    is_space = left.value == right.value or bottom.value == top.value
    x, y = rotate_point(matrix.e, matrix.f, direction)
    width = size / 8 if is_space else 0
    return [Span(text=" " * is_space, left=x, right=x + width, baseline=y, size=size, direction=direction)]


def _restore_ligature_order(ligatures: list[Span]) -> None:
    """PDFium reverses the letters of a right-to-left ligature, unless the font maps it to one presentation form."""
    vote_count = sum(
        bool(_FINAL_CHARACTER.match(ligature.text[0])) - bool(_FINAL_CHARACTER.match(ligature.text[-1]))
        for ligature in ligatures
    )
    for ligature in ligatures if vote_count >= 0 else ():
        ligature.text = ligature.text[::-1]


def _merge_glyphs(glyphs: list[Span], text: str) -> Span:
    cluster = max(glyphs, key=lambda glyph: glyph.right - glyph.left)
    cluster.left = min(glyph.left for glyph in glyphs)
    cluster.right = max(glyph.right for glyph in glyphs)
    cluster.text = text
    return cluster
