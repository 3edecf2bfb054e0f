"""Tells the prose in <pre> elements, such as a poem or an archived email, from code."""

import re
from itertools import compress

from vernacorpus_core.text.content import BlockKind
from vernacorpus_core.text.extraction.outline import Outline

_VERSE_CLASS = re.compile(r"(?:wp-block-)?(?:verse|poem|poetry|lyrics)(?: .*)?")
# A quotation marker at the start of a line is not code.
_CODE_SYMBOL = re.compile(r"[{}\[\]<=_\\|$#/*+]|(?<=[^\s>])>|\w\(|;$|^[ \t]*--|^[ \t]+(?:- )?\w+:", re.MULTILINE)
_SENTENCE_END = re.compile(r"[^\W\d][.!?]\s|[。！？।]")
# Without a class, a listing is prose only if it is most of the page's text, and has sentences and few symbols.
_MIN_PAGE_SHARE = 0.7
_MIN_SENTENCE_COUNT = 3
_MAX_SYMBOL_SHARE = 0.015


def find_preformatted_prose(outline: Outline, keep_mask: list[bool]) -> set[int]:
    """Return the indexes of the kept code blocks that hold prose."""
    if not any(kind is BlockKind.CODE for kind, _, _ in outline.kind_spans):
        return set()
    classes_by_index = {
        start: f"{element.attr('class', '')} {element.attr('data-class', '')}".strip()
        for element, (start, _) in outline.block_ranges.items()
        if element.tag == "pre" and keep_mask[start]
    }
    indexes = {index for index, classes in classes_by_index.items() if not classes}
    text = "\n".join(outline.raw_texts[index] for index in sorted(indexes))
    listing_length = sum(len(outline.texts[index]) for index in indexes)
    is_prose = (
        listing_length >= _MIN_PAGE_SHARE * sum(map(len, compress(outline.texts, keep_mask)))
        and len(_SENTENCE_END.findall(text)) >= _MIN_SENTENCE_COUNT
        and len(_CODE_SYMBOL.findall(text)) <= _MAX_SYMBOL_SHARE * listing_length
    )
    verse_indexes = {index for index, classes in classes_by_index.items() if _VERSE_CLASS.fullmatch(classes)}
    return verse_indexes | indexes if is_prose else verse_indexes
