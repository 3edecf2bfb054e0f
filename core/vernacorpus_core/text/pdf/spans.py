"""Reads the spans of a page, in the order in which the file draws them."""

import re
from collections.abc import Iterator
from itertools import groupby, islice

import pypdfium2

from vernacorpus_core.text.pdf.characters import PageCharacters
from vernacorpus_core.text.pdf.clusters import read_clusters
from vernacorpus_core.text.pdf.model import Span

# From Hebrew to Myanmar, then Khmer and the presentation forms: scripts whose glyphs are not drawn in logical order.
_COMPLEX_CHARACTER = re.compile("[\u0590-\u109f\u1780-\u17ff\ufb1d-\ufdff\ufe70-\ufefc]")
_CJK_PAIR = re.compile("[\u3040-\u9fff](?:\r\n| )?[\u3040-\u9fff]")
_MAX_SAMPLED_PAIRS = 60
_TRIMMED_TEXT = re.compile(r"\S(?:[^\r\n]*\S)?")
# A text object can extend over several columns or cells. One that is wider than this for its length is split at spaces.
_MAX_MEAN_WIDTH_EMS = 0.56
_WORD = re.compile(r"\S+")


def read_spans(page: pypdfium2.PdfPage) -> list[Span]:
    characters = PageCharacters(page)
    try:
        if _COMPLEX_CHARACTER.search(characters.text):
            return read_clusters(page)
        return list(_iter_object_spans(characters))
    finally:
        characters.close()


def _iter_object_spans(characters: PageCharacters) -> Iterator[Span]:
    is_vertical = _is_vertical(characters)
    text = characters.text
    end = 0
    for address, group in groupby(characters.object_addresses):
        start = end
        end += len(list(group))
        for match in _TRIMMED_TEXT.finditer(text, start, end) if address else ():
            span = _make_span(characters, match, is_vertical)
            if span and " " in match[0] and span.right - span.left > _MAX_MEAN_WIDTH_EMS * span.size * len(match[0]):
                words = _WORD.finditer(text, match.start(), match.end())
                yield from filter(None, (_make_span(characters, word, is_vertical) for word in words))
            elif span:
                yield span


def _make_span(characters: PageCharacters, match: re.Match[str], is_vertical: bool) -> Span | None:
    """The span ends in a space if one follows `match`. That space does not count for its width."""
    span = characters.make_span(match.start(), match.end(), is_vertical=is_vertical)
    if span and characters.text.startswith((" ", "\xa0", "\t", "\u3000"), match.end()):
        span.text += " "
    return span


def _is_vertical(characters: PageCharacters) -> bool:
    """Whether most Chinese or Japanese characters are below the one before them."""
    vote_count = 0
    for match in islice(_CJK_PAIR.finditer(characters.text), _MAX_SAMPLED_PAIRS):
        first_x, first_y = characters.get_origin(match.start())
        second_x, second_y = characters.get_origin(match.end() - 1)
        vote_count += 1 if first_y - second_y > abs(first_x - second_x) else -1
    return vote_count > 0
