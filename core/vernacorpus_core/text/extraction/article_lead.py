"""Recognises the start of a news item. A short one has less text than the teasers around it, as a listing does."""

import re

from vernacorpus_core.text.extraction.features import BatchFeatures
from vernacorpus_core.text.extraction.layout import Floats
from vernacorpus_core.text.extraction.preparation import PreparedPage

# A shorter headline may be the name of a site or of a category.
_MIN_HEADLINE_SIZE = 25
_MIN_PARAGRAPH_SIZE = 100
_MAX_PARAGRAPH_LINK_RATIO = 0.3
# The paragraph must be among this many blocks after the headline.
_MAX_LEAD_BLOCKS = 6
_MIN_TEASER_TITLE_SIZE = 20
_MIN_TEASER_TITLE_LINK_RATIO = 0.8
_HEADING_STYLE = re.compile(" h[1-6] ")
_YEAR_OR_TIME = re.compile(r"(?<!\d)(?:(?:19|20)\d\d|\d\d?:\d\d)(?!\d)")


def has_article_lead(page: PreparedPage, page_index: int, features: BatchFeatures, scores: Floats) -> bool:
    """Return whether the page's title is an unlinked headline that a date and then a paragraph of main text follow.

    In a listing, the introduction has no date, and each item starts with a linked title.
    """
    headline_index = features.headline_indexes[page_index]
    if headline_index is None:
        return False
    start, end = features.layout.blocks.ranges[page_index]
    texts = page.outline.texts
    sizes = features.sizes[start:end]
    link_ratios = features.link_ratios[start:end]
    is_title = texts[headline_index].casefold() in "\n".join(page.titles).casefold()
    if not is_title or link_ratios[headline_index] or sizes[headline_index] < _MIN_HEADLINE_SIZE:
        return False
    has_date = False
    for index in range(headline_index + 1, len(texts))[:_MAX_LEAD_BLOCKS]:
        is_long = sizes[index] >= _MIN_PARAGRAPH_SIZE
        if is_long and link_ratios[index] < _MAX_PARAGRAPH_LINK_RATIO:
            return has_date and bool(scores[start + index] > 0)
        may_be_title = sizes[index] >= _MIN_TEASER_TITLE_SIZE or _HEADING_STYLE.search(page.outline.styles[index])
        if may_be_title and link_ratios[index] > _MIN_TEASER_TITLE_LINK_RATIO:
            return False
        has_date |= not is_long and _YEAR_OR_TIME.search(texts[index]) is not None
    return False
