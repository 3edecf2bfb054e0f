"""Selects blocks by their scores, and applies the rules that override the classifier."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, compress
from operator import mul
from typing import NamedTuple

import numpy as np

from vernacorpus_core.text.content import BlockKind
from vernacorpus_core.text.extraction.features import BatchFeatures
from vernacorpus_core.text.extraction.labels import BOILERPLATE_WORDS, get_canonical_word, split_label_words
from vernacorpus_core.text.extraction.layout import Floats
from vernacorpus_core.text.extraction.outline import INLINE_END_MARKER, TOPIC_ID_MARKER, Outline
from vernacorpus_core.text.extraction.visibility import REVEALED_CLASS
from vernacorpus_core.text.page_types import PageType


class _EnclosedThresholds(NamedTuple):
    """The minimum log-odds of a block between kept blocks."""

    block: float
    # For list items and table cells.
    item: float
    # For a heading whose next block is kept.
    heading: float


# The minimum log-odds of a kept block.
_MIN_SCORE = -0.5
# The classifier is unsure of a service page's many short blocks, which are main text. On the other types, the blocks
# that it is unsure of are teasers and author details. Listings keep the default, since some are misclassified articles.
MIN_SCORE_BY_TYPE = {PageType.SERVICE: -1.0, PageType.ARTICLE: 0.3, PageType.DOCUMENTATION: 0.0, PageType.FORUM: 0.0}
_PROSE_TYPES = (PageType.ARTICLE, PageType.DOCUMENTATION)
_MIN_PROSE_LINK_SCORE = 2.0
_MIN_LAST_SECTION_SCORE = -4.0
_MIN_PARAGRAPH_AFTER_TABLE_SIZE = 80
# Continuous text has few gaps. On other pages, author details, prices and buttons lie between the kept blocks.
_CONTINUOUS_TYPES = (PageType.ARTICLE, PageType.DOCUMENTATION, PageType.SERVICE)
_CONTINUOUS_THRESHOLDS = _EnclosedThresholds(block=-2.5, item=-6.0, heading=-math.inf)
_INTERRUPTED_THRESHOLDS = _EnclosedThresholds(block=-0.5, item=-0.5, heading=-2.0)
# If the blocks above _MIN_SCORE have fewer characters than this, the threshold follows the page's best score.
_MIN_KEPT_SIZE = 40
# A container with this fraction of the kept text is the page's body, even with a class such as "has-share-bar".
_MAX_BOILERPLATE_RATIO = 0.3
# A page is a forum thread if its posts contain more than this fraction of the kept text.
_MIN_THREAD_RATIO = 0.6
# A post can end with the same few characters as a shorter headline.
_MIN_SUBJECT_LENGTH = 6
# For "Re: " and its translations.
_MAX_REPLY_PREFIX_LENGTH = 8
# A whole class or id, so that "has-comments" does not match. A topic id, as in a manual's section, does not either.
_COMMENT_SECTION_LABEL = re.compile(
    r" (?:comments|comments?[-_]?(?:[Ll]ist|[Aa]rea|[Ss]ection)|kommentare|komentarze|comentarios|commentaires"
    r"|commenti|comentarii|reacties|kommentit|kommentarer|komentare|hozzaszolasok|yorumlar)(?![\w-])"
)
_SUBHEADING_STYLES = (" h2 ", " h3 ", " h4 ")
_MIN_COMMENTED_ARTICLE_SIZE = 150
# These contain a boilerplate stem, and often name a section of a report. The classifier alone decides on them.
_TOPIC_WORD = re.compile("shareholder|similarit|correlation", re.IGNORECASE)
_TOPIC_ID = re.compile(TOPIC_ID_MARKER + r"\S*")
# The classes and ids that forum and question-and-answer software gives to the body of a post.
POST_BODY_LABEL = re.compile(
    r" (post[-_]?(?:[Bb]ody|[Cc]ontent|[Tt]ext|message)|Post-body|message[-_]?(?:[Bb]ody|[Tt]ext)|bbWrapper|cooked"
    r"|cPost_contentWrap|bbp-(?:reply|topic)-content|t_f|kmsgtext|js-post-body)(?:_\d+)?(?![\w-])"
)
_POST_METADATA_LABEL = re.compile(r"\b(?:signature|sig\d+|author|notice|post-?(?:buttons|profile)|lastedit)\b")


def select_blocks(
    outlines: Sequence[Outline],
    features: BatchFeatures,
    scores: Floats,
    candidate_labels: list[str],
    page_types: list[PageType],
    min_score_by_type: Mapping[PageType, float],
) -> list[list[bool]]:
    """Return each page's keep mask. `candidate_labels` are the labels that contain a boilerplate word."""
    boilerplate_labels = set(filter(_is_boilerplate_label, candidate_labels))
    score_list = scores.tolist()
    min_scores = np.array([min_score_by_type.get(page_type, _MIN_SCORE) for page_type in page_types])
    blocks = features.layout.blocks
    is_prose_link = blocks.repeat_per_item(np.array([page_type in _PROSE_TYPES for page_type in page_types]))
    is_prose_link &= features.link_ratios > 0.8
    keep_mask = (scores > np.where(is_prose_link, _MIN_PROSE_LINK_SCORE, blocks.repeat_per_item(min_scores))).tolist()
    sizes = features.sizes.tolist()
    is_unlinked = (features.link_ratios < 0.5).tolist()
    pages = zip(outlines, features.layout.blocks.ranges, features.headline_indexes, page_types, strict=True)
    return [
        _apply_rules(
            outline,
            scores=score_list[start:end],
            keep_mask=keep_mask[start:end],
            sizes=sizes[start:end],
            is_unlinked=is_unlinked[start:end],
            headline_index=headline_index,
            boilerplate_labels=boilerplate_labels,
            page_type=page_type,
        )
        for outline, (start, end), headline_index, page_type in pages
    ]


def _apply_rules(
    outline: Outline,
    *,
    scores: list[float],
    keep_mask: list[bool],
    sizes: list[float],
    is_unlinked: list[bool],
    headline_index: int | None,
    boilerplate_labels: set[str],
    page_type: PageType,
) -> list[bool]:
    if sum(compress(sizes, keep_mask)) < _MIN_KEPT_SIZE and any(is_unlinked):
        min_score = min(_MIN_SCORE, max(compress(scores, is_unlinked)) - 1)
        keep_mask = [unlinked and score > min_score for unlinked, score in zip(is_unlinked, scores, strict=True)]
    containers = _Containers(outline, sizes, keep_mask)
    for post in _find_posts(containers):
        # A post can quote another, so only its best block is kept whatever its score.
        unlinked_blocks = [index for index in post if is_unlinked[index]]
        min_post_score = min(_MIN_SCORE, max(map(scores.__getitem__, unlinked_blocks), default=0))
        for index in unlinked_blocks:
            keep_mask[index] = scores[index] >= min_post_score
    if page_type in _CONTINUOUS_TYPES:
        for index in _find_revealed_blocks(containers, keep_mask):
            keep_mask[index] = keep_mask[index] or is_unlinked[index]
        for index in _find_last_section(outline, scores, is_unlinked, keep_mask):
            keep_mask[index] = True
        for index in _find_paragraphs_after_tables(outline, scores, is_unlinked):
            keep_mask[index] = True
    boilerplate_blocks = containers.find_minor_blocks(boilerplate_labels)
    if page_type is PageType.ARTICLE:
        boilerplate_blocks |= _find_comment_blocks(outline, sizes, keep_mask)
    for index in boilerplate_blocks:
        keep_mask[index] = False
    thresholds = _CONTINUOUS_THRESHOLDS if page_type in _CONTINUOUS_TYPES else _INTERRUPTED_THRESHOLDS
    for index in _find_enclosed_blocks(outline, scores, is_unlinked, keep_mask, thresholds):
        keep_mask[index] = index not in boilerplate_blocks
    if headline_index is not None and True in keep_mask[headline_index:] and headline_index not in boilerplate_blocks:
        # Keep the headline, and drop any earlier copy of it.
        for index in compress(range(headline_index), keep_mask):
            keep_mask[index] = outline.texts[index] != outline.texts[headline_index]
        keep_mask[headline_index] = True
    if page_type is PageType.FORUM and headline_index is not None:
        for index in _find_repeated_subjects(outline, keep_mask, headline_index):
            keep_mask[index] = False
    return keep_mask


def _find_repeated_subjects(outline: Outline, keep_mask: list[bool], headline_index: int) -> list[int]:
    """Return the subject lines of a thread's posts that repeat its headline. A repetition filter would reject it."""
    headline = outline.texts[headline_index]
    if len(headline) < _MIN_SUBJECT_LENGTH:
        return []
    return [
        index
        for index, text in compress(enumerate(outline.texts), keep_mask)
        if index > headline_index and len(text) <= len(headline) + _MAX_REPLY_PREFIX_LENGTH and text.endswith(headline)
    ]


def _find_paragraphs_after_tables(outline: Outline, scores: list[float], is_unlinked: list[bool]) -> list[int]:
    """A table of links lowers the score of the paragraph after it, which therefore needs only the default score."""
    indexes = (end for kind, _, end in outline.kind_spans if kind is BlockKind.ROW and end < len(scores))
    return [
        index
        for index in indexes
        if is_unlinked[index]
        and scores[index] > _MIN_SCORE
        and len(outline.texts[index]) >= _MIN_PARAGRAPH_AFTER_TABLE_SIZE
    ]


class _Containers:
    """Treats the blocks and the groups of a page alike, as labelled ranges of block indexes."""

    def __init__(self, outline: Outline, sizes: list[float], keep_mask: list[bool]) -> None:
        self.labels = outline.labels + outline.group_labels
        self._outline = outline
        self._kept_size_before = [0.0, *accumulate(map(mul, sizes, keep_mask, strict=True))]

    def find_ranges(self, labels: set[str]) -> list[range]:
        """Return the block range of each container that has one of `labels`."""
        starts = self._outline.group_starts
        ends = self._outline.group_ends
        block_count = len(self._outline.texts)
        return [
            range(index, index + 1)
            if index < block_count
            else range(starts[index - block_count], ends[index - block_count])
            for index in compress(range(len(self.labels)), map(labels.__contains__, self.labels))
        ]

    def get_kept_ratio(self, blocks: range) -> float:
        """Return the fraction of the page's kept text that is in `blocks`."""
        kept_size = self._kept_size_before[blocks.stop] - self._kept_size_before[blocks.start]
        return kept_size / (self._kept_size_before[-1] or 1)

    def find_minor_blocks(self, labels: set[str]) -> set[int]:
        """Return the blocks of the containers that have one of `labels` and only a minor part of the kept text."""
        ranges = [blocks for blocks in self.find_ranges(labels) if self.get_kept_ratio(blocks) < _MAX_BOILERPLATE_RATIO]
        return {index for blocks in _remove_nested_ranges(ranges) for index in blocks}


def _remove_nested_ranges(ranges: list[range]) -> list[range]:
    outermost: list[range] = []
    for blocks in sorted(ranges, key=lambda blocks: (blocks.start, -blocks.stop)):
        if not outermost or blocks.start >= outermost[-1].stop:
            outermost.append(blocks)
    return outermost


def _is_boilerplate_label(label: str) -> bool:
    """Leading inline elements and topic ids are ignored: a manual's section on cookies is not a consent banner."""
    block_level_label = _TOPIC_ID.sub("", label.rpartition(INLINE_END_MARKER)[2])
    return any(map(_is_boilerplate_word, split_label_words([block_level_label])))


@lru_cache(maxsize=4096)
def _is_boilerplate_word(word: str) -> bool:
    return get_canonical_word(word) in BOILERPLATE_WORDS and not _TOPIC_WORD.match(word)


def _find_revealed_blocks(containers: _Containers, keep_mask: list[bool]) -> list[int]:
    """Return the blocks of each "read more" remainder that continues kept text. Its control may come between."""
    if REVEALED_CLASS not in "".join(containers.labels):
        return []
    labels = {label for label in set(containers.labels) if f" {REVEALED_CLASS} " in label and "more" in label.lower()}
    remainders = _remove_nested_ranges(containers.find_ranges(labels))
    return [
        index for blocks in remainders if any(keep_mask[max(blocks.start - 2, 0) : blocks.start]) for index in blocks
    ]


def _find_last_section(outline: Outline, scores: list[float], is_unlinked: list[bool], keep_mask: list[bool]) -> range:
    """Return a heading and its paragraph if they follow the kept text, in the same container and the same markup."""
    kept_range = get_kept_range(keep_mask)
    heading = kept_range.stop
    if not kept_range or heading + 1 >= len(scores):
        return range(0)
    if outline.styles[heading - 1].startswith(_SUBHEADING_STYLES):
        heading -= 1
    section = range(heading, heading + 2)
    if not outline.styles[heading].startswith(_SUBHEADING_STYLES) or not outline.styles[heading + 1].startswith(" p  "):
        return range(0)
    container = outline.parent_groups[heading]
    if outline.group_starts[container] == heading:
        container = outline.group_parents[container]
    is_in_container = outline.group_starts[container] <= kept_range.start + 1
    is_plausible = all(is_unlinked[index] for index in section) and scores[heading + 1] > _MIN_LAST_SECTION_SCORE
    return section if is_in_container and is_plausible else range(0)


def _find_comment_blocks(outline: Outline, sizes: list[float], keep_mask: list[bool]) -> set[int]:
    """Return the blocks of the comment sections that follow an article, however much text they have."""
    if not _COMMENT_SECTION_LABEL.search(" ".join(outline.group_labels)):
        return set()
    kept_size_before = [0.0, *accumulate(map(mul, sizes, keep_mask, strict=True))]
    groups = zip(outline.group_labels, outline.group_starts, outline.group_ends, strict=True)
    sections = [
        range(start, end)
        for label, start, end in groups
        if kept_size_before[start] >= _MIN_COMMENTED_ARTICLE_SIZE and _COMMENT_SECTION_LABEL.search(label)
    ]
    return {index for section in _remove_nested_ranges(sections) for index in section}


def _find_posts(containers: _Containers) -> list[list[int]]:
    """Return the blocks of each post if the page is a forum thread, since even a short post is main text."""
    labels = set(containers.labels)
    if not POST_BODY_LABEL.search(" ".join(labels)):
        return []
    labels_by_class = defaultdict(set)
    for label in labels:
        for class_name in POST_BODY_LABEL.findall(label):
            labels_by_class[class_name].add(label)
    threads = []
    for class_name in sorted(labels_by_class):
        posts = _remove_nested_ranges(containers.find_ranges(labels_by_class[class_name]))
        if len(posts) > 1 and sum(map(containers.get_kept_ratio, posts)) > _MIN_THREAD_RATIO:
            threads.append(posts)
    if not threads:
        return []
    innermost_posts = min(threads, key=lambda posts: sum(map(len, posts)))
    metadata_blocks = containers.find_minor_blocks(set(filter(_POST_METADATA_LABEL.search, labels)))
    return [[index for index in post if index not in metadata_blocks] for post in innermost_posts]


def _find_enclosed_blocks(
    outline: Outline,
    scores: list[float],
    is_unlinked: list[bool],
    keep_mask: list[bool],
    thresholds: _EnclosedThresholds,
) -> set[int]:
    """Return the blocks between kept blocks that are code, or that are unlinked and pass a lower threshold."""
    kept_range = get_kept_range(keep_mask)
    if not kept_range:
        return set()
    enclosed = {index for index in kept_range if is_unlinked[index] and scores[index] > thresholds.block}
    heading_indexes = []
    for kind, start, end in outline.kind_spans:
        if kind is BlockKind.CODE and kept_range.start - 1 <= start <= kept_range.stop:
            enclosed.add(start)
        elif start not in kept_range:
            continue
        elif end - start <= 4 and (kind is BlockKind.ITEM or kind is BlockKind.ROW):
            enclosed.update(
                index for index in range(start, end) if is_unlinked[index] and scores[index] > thresholds.item
            )
        elif end - start == 1 and end in kept_range and (kind is BlockKind.HEADING or is_table_caption(outline, start)):
            heading_indexes.append(start)
    # A heading is kept if the block after it is kept.
    for index in reversed(heading_indexes):
        is_next_kept = keep_mask[index + 1] or index + 1 in enclosed
        if is_next_kept and scores[index] > (thresholds.heading if is_unlinked[index] else thresholds.item):
            enclosed.add(index)
    return enclosed


def get_kept_range(keep_mask: list[bool]) -> range:
    """Return the range from the first kept block to the last."""
    if True not in keep_mask:
        return range(0)
    return range(keep_mask.index(True), len(keep_mask) - keep_mask[::-1].index(True))


def is_table_caption(outline: Outline, block_index: int) -> bool:
    return outline.styles[block_index].startswith(" caption ")
