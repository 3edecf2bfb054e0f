"""Recognises threads whose software calls each post a comment, which the block classifier has learned to drop."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from vernacorpus_core.text.extraction.features import BatchFeatures
from vernacorpus_core.text.extraction.layout import Floats
from vernacorpus_core.text.extraction.preparation import PreparedPage
from vernacorpus_core.text.page_types import PageType

_COMMENT_BODY_LABEL = re.compile(r"comment[-_]{0,2}(?:text|body|content|message)", re.IGNORECASE)
_COMMENT_WORD = re.compile("comment", re.IGNORECASE)
# With more main text than this besides its headline, the page is an article, and its comments are not main text.
_MAX_MAIN_SIZE = 100
_MIN_COMMENT_SIZE = 100


def relabel_comment_threads(
    pages: Sequence[PreparedPage], features: BatchFeatures, scores: Floats
) -> dict[int, PreparedPage]:
    """Return, by index, the pages that have only a headline and comments, with the comments labelled as posts."""
    blocks = features.layout.blocks
    main_sizes = features.sizes * (scores > 0)
    threads = {}
    for index, page in enumerate(pages):
        if page.declared_types or page.signals.is_paywalled:
            continue
        start, end = blocks.ranges[index]
        page_main_sizes = main_sizes[start:end]
        if (headline_index := features.headline_indexes[index]) is not None:
            page_main_sizes[headline_index] = 0
        if page_main_sizes.sum() <= _MAX_MAIN_SIZE:
            is_comment = _mark_comment_blocks(page) & (features.link_ratios[start:end] < 0.5)
            if features.sizes[start:end] @ is_comment >= _MIN_COMMENT_SIZE:
                threads[index] = _relabel_page(page)
    return threads


def _mark_comment_blocks(page: PreparedPage) -> NDArray[np.bool_]:
    outline = page.outline
    depth_changes = np.zeros(len(outline.labels) + 1, np.int64)
    for label, start, end in zip(outline.group_labels, outline.group_starts, outline.group_ends, strict=True):
        if _COMMENT_BODY_LABEL.search(label):
            depth_changes[start] += 1
            depth_changes[end] -= 1
    has_own_label = np.array([bool(_COMMENT_BODY_LABEL.search(label)) for label in outline.labels])
    return np.asarray(has_own_label | (depth_changes.cumsum()[:-1] > 0))


def _relabel_page(page: PreparedPage) -> PreparedPage:
    outline = replace(
        page.outline,
        labels=list(map(_rename_comments, page.outline.labels)),
        group_labels=list(map(_rename_comments, page.outline.group_labels)),
    )
    return page._replace(outline=outline, declared_types=(PageType.FORUM,))


def _rename_comments(label: str) -> str:
    """The space makes "post-body" a whole class even in "js-comment-text"."""
    return _COMMENT_WORD.sub("post", _COMMENT_BODY_LABEL.sub(" post-body ", label))
