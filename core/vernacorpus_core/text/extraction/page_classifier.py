"""The page type classifier: a small network over the page's signals, its labels and its scored blocks."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vernacorpus_core.text.content import BlockKind
from vernacorpus_core.text.extraction.article_lead import has_article_lead
from vernacorpus_core.text.extraction.features import BatchFeatures
from vernacorpus_core.text.extraction.labels import EncodedLabels
from vernacorpus_core.text.extraction.layout import Floats
from vernacorpus_core.text.extraction.notices import is_notice
from vernacorpus_core.text.extraction.preparation import PreparedPage
from vernacorpus_core.text.page_types import DEFAULT_PAGE_TYPES, PageType

PAGE_TYPES = tuple(PageType)
# A listing or utility page leaves the corpus, so those types need more than the highest probability: their sum must
# reach this value.
MIN_NON_CONTENT_PROBABILITY = 0.75
# The same for a page that has this many characters of unlinked paragraphs in one container, outside any listed item.
# That is usually an article, however many teasers surround it.
_MIN_BODY_SIZE = 800
_MIN_NON_CONTENT_PROBABILITY_WITH_BODY = 0.95
# Forms and profiles have little text. A page with more main text than this is not a utility page.
_MAX_UTILITY_SIZE = 2500
# The model has too little evidence to reject a page with fewer blocks and links than this, in total.
_MIN_NON_CONTENT_ELEMENTS = 5
# A shorter link at the start of a group is a user name or a date, and not the title of a listed item.
_MIN_ITEM_TITLE_SIZE = 12
# An archive of whole posts reads like a long article, and a list of a member's posts like a thread. A structure of
# linked titles therefore lowers the probability that they need.
_MIN_ARCHIVE_ITEM_SHARE = 0.9
_MIN_ARCHIVE_PROBABILITY = 0.1
_MIN_POST_LIST_PROBABILITY = 0.3
# A thread's posts start with links too: names, dates and its one subject. A list has several longer subjects.
_MIN_SUBJECT_COUNT = 3
_MIN_SUBJECT_SIZE = 20
_MAX_SUBJECT_DIGIT_SHARE = 0.15


class PageInput(NamedTuple):
    """One row per page."""

    values: Floats
    # Three sections with one column per vocabulary word: the words of the page's own label, the words of its blocks
    # and groups, and the share of its main text that each word labels.
    words: Floats
    # The share of the main text that is in groups with a linked title.
    item_shares: Floats
    # The largest share of the main text that one container has in paragraphs outside those groups.
    body_shares: Floats


def build_page_input(
    pages: Sequence[PreparedPage], features: BatchFeatures, labels: EncodedLabels, scores: Floats, word_count: int
) -> PageInput:
    """Summarise each page. `scores` are the block classifier's log-odds, and `word_count` its vocabulary's size."""
    layout = features.layout
    blocks = layout.blocks
    probabilities = np.tanh(scores * 0.5) * 0.5 + 0.501
    kept_sizes = probabilities * features.sizes
    block_weights = np.array([kept_sizes, probabilities, np.sqrt(features.sizes)])
    totals = np.add.reduceat(block_weights, blocks.starts, axis=1)
    block_weights /= blocks.repeat_per_item(totals)
    group_weights = layout.sum_over_groups([block_weights[0]])[0].astype(np.float32)
    # The share of the main text in repeated groups, such as posts and teasers, tells threads and listings apart.
    repeated_weights = group_weights * features.is_repeated_group
    item_values = _summarise_items(features, block_weights[0], group_weights)

    values = []
    words = np.zeros((len(pages), 3, word_count), np.float32)
    group_offset = blocks.total
    page_offset = group_offset + layout.groups.total
    for index, page in enumerate(pages):
        block_range = slice(*blocks.ranges[index])
        first_group, end_group = layout.groups.ranges[index]
        page_group_weights = group_weights[first_group:end_group]
        page_repeated_weights = repeated_weights[first_group:end_group]
        kinds = [kind for kind, _, _ in page.outline.kind_spans]
        counts = [*totals[:, index], *map(kinds.count, BlockKind), 10 * page_repeated_weights.sum()]
        page_values = [
            (block_weights[:, block_range] @ features.blocks[block_range]).ravel(),
            page_repeated_weights @ features.groups[first_group:end_group] / (page_repeated_weights.sum() + 0.3),
            np.log1p(counts),
            item_values[index],
            page.signals.values,
        ]
        values.append(np.concatenate(page_values))

        group_labels = labels.label_indexes[group_offset + first_group : group_offset + end_group]
        label_indexes = np.concatenate([labels.label_indexes[block_range], group_labels])
        label_weights = np.concatenate([block_weights[0, block_range], page_group_weights]) + 1e-6
        words[index, 2] = _sum_by_word(labels, label_indexes, label_weights, word_count)
        page_label = labels.label_indexes[page_offset + index]
        first_word = labels.word_starts[page_label]
        words[index, 0].put(labels.word_ids[first_word : first_word + labels.word_counts[page_label]], 1)
    is_present = words[:, 2] > 0
    words[:, 1] = is_present * (3 / np.sqrt(is_present.sum(1, keepdims=True) + 20))
    words[:, 2] = np.sqrt(np.minimum(words[:, 2], 1)) * 0.5
    return PageInput(
        values=np.array(values, np.float32),
        words=words.reshape(len(pages), -1),
        item_shares=item_values[:, 0],
        body_shares=item_values[:, 2],
    )


def _summarise_items(features: BatchFeatures, block_shares: Floats, group_shares: Floats) -> NDArray[Any]:
    """Return, per page, the share of the main text in items, their number, and the largest share in other paragraphs.

    An item is a group that starts with a linked title and has a minor share of the main text.
    """
    layout = features.layout
    blocks = layout.blocks
    is_title = (features.link_ratios > 0.8) & (features.sizes >= _MIN_ITEM_TITLE_SIZE)
    is_item = is_title[layout.group_starts] & (group_shares < 0.7)
    openings = np.bincount(layout.group_starts, is_item, blocks.total + 1)
    closings = np.bincount(layout.group_ends, is_item, blocks.total + 1)
    is_in_item = (openings - closings).cumsum()[:-1] > 0
    is_paragraph = (features.sizes > 80) & (features.link_ratios < 0.3) & ~is_in_item
    paragraph_shares = np.bincount(layout.parent_groups, block_shares * is_paragraph, layout.groups.total)
    columns = [
        np.add.reduceat(block_shares * is_in_item, blocks.starts),
        np.log1p(np.add.reduceat(is_item & (group_shares > 0.02), layout.groups.starts)),
        np.maximum.reduceat(paragraph_shares, layout.groups.starts),
    ]
    return np.array(columns).T


def _sum_by_word(
    labels: EncodedLabels, label_indexes: NDArray[Any], label_weights: NDArray[Any], word_count: int
) -> NDArray[Any]:
    """Return, for each vocabulary word, the sum of `label_weights` over the labels that contain it."""
    weights = np.bincount(label_indexes, label_weights, len(labels.word_counts))
    return np.bincount(labels.word_ids, weights.repeat(labels.word_counts), word_count)


def compute_type_logits(weights: Mapping[str, Any], values: Any, words: Any) -> Any:
    """Return one column per page type. Training passes differentiable `weights`."""
    hidden = np.maximum(values @ weights["type_values"] + weights["type_values_bias"], np.float32(0))
    return hidden @ weights["type_output"] + words @ weights["type_words"] + weights["type_output_bias"]


def compute_type_probabilities(weights: Mapping[str, Floats], page_input: PageInput) -> Floats:
    logits = compute_type_logits(weights, page_input.values, page_input.words)
    odds = np.exp(logits - logits.max(1, keepdims=True))
    probabilities: Floats = odds / odds.sum(1, keepdims=True)
    return probabilities


def choose_page_types(
    pages: Sequence[PreparedPage],
    features: BatchFeatures,
    scores: Floats,
    probabilities: Floats,
    page_input: PageInput,
    min_non_content_probability: float,
) -> list[PageType]:
    """Return each page's type from the model's `probabilities`, unless it is a notice or declares its type."""
    blocks = features.layout.blocks
    is_main_text = scores > 0
    main_sizes = np.add.reduceat(features.sizes * is_main_text, blocks.starts).tolist()
    page_types = []
    rows = zip(
        pages,
        blocks.ranges,
        main_sizes,
        probabilities.tolist(),
        page_input.item_shares.tolist(),
        page_input.body_shares.tolist(),
        strict=True,
    )
    for page_index, (page, (start, end), main_size, row, item_share, body_share) in enumerate(rows):
        if is_notice(page, is_main_text[start:end], main_size):
            page_types.append(PageType.UTILITY)
            continue
        probability_by_type = dict(zip(PAGE_TYPES, row, strict=True))
        if page.declared_types:
            page_types.append(max(page.declared_types, key=probability_by_type.__getitem__))
            continue
        if main_size > _MAX_UTILITY_SIZE:
            probability_by_type[PageType.UTILITY] = 0
        link_count = sum(page.outline.inline_counts[1::3])
        if not link_count:
            probability_by_type[PageType.LISTING] = 0
        non_content_probability = probability_by_type[PageType.LISTING] + probability_by_type[PageType.UTILITY]
        content_type = max(DEFAULT_PAGE_TYPES, key=probability_by_type.__getitem__)
        has_body = body_share * main_size >= _MIN_BODY_SIZE
        min_probability = _MIN_NON_CONTENT_PROBABILITY_WITH_BODY if has_body else min_non_content_probability
        if item_share >= _MIN_ARCHIVE_ITEM_SHARE:
            if content_type is PageType.ARTICLE and page.signals.linked_heading_count > 1:
                min_probability = _MIN_ARCHIVE_PROBABILITY
            elif content_type is PageType.FORUM:
                is_link = (features.link_ratios[start:end] > 0.8) & (features.sizes[start:end] >= _MIN_SUBJECT_SIZE)
                if _count_subjects(page.outline.texts, is_link, is_main_text[start:end]) >= _MIN_SUBJECT_COUNT:
                    min_probability = _MIN_POST_LIST_PROBABILITY
        is_tiny = end - start + link_count < _MIN_NON_CONTENT_ELEMENTS
        if is_tiny or non_content_probability < min_probability:
            page_types.append(content_type)
        elif probability_by_type[PageType.UTILITY] > probability_by_type[PageType.LISTING]:
            page_types.append(PageType.UTILITY)
        elif has_article_lead(page, page_index, features, scores):
            page_types.append(PageType.ARTICLE)
        else:
            page_types.append(PageType.LISTING)
    return page_types


def _count_subjects(texts: list[str], is_link: NDArray[np.bool_], is_main_text: NDArray[np.bool_]) -> int:
    """Return the number of distinct links between the blocks of the main text that are not dates or URLs."""
    is_enclosed = np.maximum.accumulate(is_main_text) & np.maximum.accumulate(is_main_text[::-1])[::-1]
    links = set(compress(texts, (is_link & is_enclosed).tolist()))
    return sum(
        "://" not in link and sum(map(str.isdigit, link)) <= _MAX_SUBJECT_DIGIT_SHARE * len(link) for link in links
    )
