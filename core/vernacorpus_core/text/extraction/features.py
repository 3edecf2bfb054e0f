"""Computes the classifier's numeric features for each block and group. None of them depends on a language's words."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, repeat
from operator import contains, ne
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vernacorpus_core.text.extraction import characters
from vernacorpus_core.text.extraction.landmarks import find_headlines, find_landmarks
from vernacorpus_core.text.extraction.layout import BatchLayout, Doubles, Floats, Indexes, concatenate_integers
from vernacorpus_core.text.extraction.outline import Outline
from vernacorpus_core.text.extraction.preparation import PreparedPage
from vernacorpus_core.text.extraction.signals import JSON_LD_PREFIX_LENGTH

# One-hot rows for the character classes. Wide characters and spaces count as letters, as they would reveal the script.
_CLASS_ENCODING = np.eye(characters.CLASS_COUNT)
_CLASS_ENCODING[[characters.WIDE, characters.SPACE]] = _CLASS_ENCODING[characters.LETTER]
# The columns with character class ratios and the last character's class. Training alters them to imitate other scripts.
SCRIPT_COLUMNS = slice(0, 2 * characters.CLASS_COUNT)


@dataclass(slots=True)
class BatchFeatures:
    layout: BatchLayout
    # The network's input, with one row per block, per group and per page.
    blocks: Floats
    groups: Floats
    pages: Floats
    # Each block's length, with wide characters weighted.
    sizes: Floats
    link_ratios: Doubles
    # Equal for blocks that have the same markup, and whose parent groups have the same label.
    style_ids: Indexes
    # Whether each group's label occurs on another group of its page.
    is_repeated_group: NDArray[np.bool_]
    # For each page, the index of its headline block within that page.
    headline_indexes: list[int | None]


class _Scale(NamedTuple):
    """Maps x to min(x, limit) * factor + shift."""

    limit: float = math.inf
    factor: float = 1
    shift: float = 0


class _FeatureScaler:
    """Scales several features to the network's input range in one matrix, because NumPy's call overhead dominates.

    The features are ordered by the function that is applied before their `_Scale`: logarithm, square root, or none.
    """

    def __init__(self, log: list[_Scale], sqrt: list[_Scale], linear: list[_Scale]) -> None:
        self._log_rows = slice(len(log))
        self._sqrt_rows = slice(len(log), len(log) + len(sqrt))
        self._limits, self._factors, self._shifts = np.array(log + sqrt + linear, np.float32).T[:, :, None]

    def scale_columns(self, *features: NDArray[Any]) -> Floats:
        rows = np.array(features, np.float32)
        np.log(log_rows := rows[self._log_rows], out=log_rows)
        np.sqrt(sqrt_rows := rows[self._sqrt_rows], out=sqrt_rows)
        scaled: Floats = np.minimum(rows, self._limits) * self._factors + self._shifts
        return scaled.T


_SIZE_SCALE = _Scale(factor=1 / 2, shift=-2)
_BLOCK_SCALER = _FeatureScaler(
    log=[
        _SIZE_SCALE,  # size
        _Scale(factor=1 / 3),  # unlinked size
        _Scale(limit=4),  # link count
        _Scale(factor=1 / 3),  # distance from the headline
        _Scale(limit=5, factor=1 / 2),  # number of blocks with the same style
        _SIZE_SCALE,  # mean size of those blocks
    ],
    sqrt=[
        _Scale(),  # prose, relative to the page's largest block
        _Scale(),  # prose, relative to the whole page
    ],
    linear=[
        _Scale(limit=400, factor=1 / 200),  # size
        _Scale(limit=30, factor=1 / 30),  # size, resolved for short blocks
        _Scale(limit=1),  # bold ratio
        _Scale(),  # relative position in the page
    ],
)
_GROUP_SCALER = _FeatureScaler(
    log=[
        _Scale(limit=6, factor=1 / 2, shift=-1),  # block count
        _Scale(limit=11, factor=1 / 2, shift=-3),  # size
        _SIZE_SCALE,  # mean block size
        _Scale(limit=3, factor=1 / 2),  # number of groups with the same label
    ],
    sqrt=[
        _Scale(),  # prose, relative to the whole page
        _Scale(),  # links per block
    ],
    linear=[],
)


def compute_features(pages: Sequence[PreparedPage]) -> BatchFeatures:
    """Compute the features of a batch of `pages`, each of which must have at least one block.

    Each array covers the whole batch and is float64, because NumPy's call overhead is high, and higher for mixed
    types. The order of the columns is fixed by the trained model.
    """
    outlines = [page.outline for page in pages]
    layout = BatchLayout(outlines)
    blocks = layout.blocks
    groups = layout.groups
    stats = characters.count_character_classes([*chain.from_iterable(outline.texts for outline in outlines)])
    inline_counts = _concatenate_doubles(outline.inline_counts for outline in outlines)
    link_lengths, link_counts, bold_lengths = inline_counts.reshape(-1, 3).T
    sizes = stats.lengths + (characters.WIDE_WEIGHT - 1) * stats.class_counts[:, characters.WIDE]
    link_ratios = np.minimum(link_lengths / stats.lengths, 1.0)
    unlinked_sizes = sizes * (1 - link_ratios)
    repeat_counts = _concatenate_doubles(_count_occurrences(outline.texts) for outline in outlines)
    is_repeated = repeat_counts > 1

    # A block's prose score is its unlinked size, discounted if it is short or repeated.
    prose = unlinked_sizes * np.minimum(unlinked_sizes / 120, 1) / repeat_counts + 0.01
    prose_before = prose.cumsum() - prose
    headline_indexes = find_headlines(pages, layout, prose)
    # A group's density is the prose of its direct blocks, plus half the prose of its child groups' direct blocks.
    direct_prose = np.bincount(layout.parent_groups, prose, groups.total)
    has_parent = layout.root_groups != np.arange(groups.total)
    density = direct_prose + np.bincount(layout.group_parents, direct_prose * has_parent, groups.total) / 2
    landmarks, group_landmarks = find_landmarks(layout, headline_indexes, prose, prose_before, density)

    # Block features.
    indexes = np.arange(float(blocks.total))
    prose_ratio_before = (prose_before - landmarks.prose_before_page) / landmarks.total_prose
    headline_offsets = (indexes - landmarks.headline_index) * landmarks.has_headline
    prose_since_headline = prose_before - landmarks.prose_before_headline
    prose_ratio_since_headline = prose_since_headline / landmarks.total_prose * landmarks.has_headline
    has_description = _concatenate_doubles(map(_match_description, pages))
    follows_image, precedes_image = _find_adjacent_images(outlines, layout)
    style_ids = _assign_style_ids(outlines)
    style_counts = np.bincount(style_ids)[style_ids]
    style_sizes = np.bincount(style_ids, sizes)[style_ids]
    style_prose = np.bincount(style_ids, prose)[style_ids]
    follows_densest = indexes >= landmarks.densest_end
    scaled_columns = _BLOCK_SCALER.scale_columns(
        sizes + 1,
        unlinked_sizes + 1,
        link_counts + 1,
        abs(headline_offsets) + 1,
        style_counts,
        style_sizes / style_counts,
        blocks.divide_by_page_max(prose),
        prose / landmarks.total_prose,
        sizes,
        sizes,
        bold_lengths / stats.lengths,
        (indexes - landmarks.page_start) / landmarks.block_count,
    )
    columns = [
        link_ratios,
        link_ratios > 0.9,
        is_repeated,
        repeat_counts > 2,
        _concatenate_doubles(_match_earlier_texts(outline.texts) for outline in outlines),
        _concatenate_doubles(map(_match_json_ld, pages)),
        stats.first_classes == characters.DIGIT,
        stats.first_classes > characters.SPACE,
        prose_ratio_before,
        (headline_offsets == 0) * landmarks.has_headline,
        np.sign(headline_offsets),
        prose_ratio_since_headline,
        has_description,
        follows_image,
        precedes_image,
        (indexes >= landmarks.densest_start) ^ follows_densest,
        follows_densest,
        blocks.divide_by_page_max(style_prose),
        style_prose / style_sizes,
        landmarks.scaled_prose,
        landmarks.scaled_block_count,
    ]
    class_ratios = np.sqrt(stats.class_counts @ _CLASS_ENCODING / stats.lengths[:, None]) * 2
    parts = [class_ratios, _CLASS_ENCODING.take(stats.last_classes, 0), scaled_columns, np.array(columns, np.float32).T]
    block_features = np.concatenate(parts, axis=1, dtype=np.float32)

    # Group features.
    starts = layout.group_starts
    ends = layout.group_ends
    weighted_links = np.minimum(link_counts, 8) * link_ratios
    sums = layout.sum_over_groups(
        [sizes, unlinked_sizes, prose, weighted_links, has_description, sizes > 80, follows_image, is_repeated]
    )
    group_sizes, group_unlinked_sizes, group_prose, group_links, description_counts = sums[:5]
    block_counts = ends - starts
    flag_ratios = sums[5:] / block_counts
    prose_ratios = group_prose / group_landmarks.total_prose
    label_counts = _concatenate_doubles(_count_occurrences(outline.group_labels) for outline in outlines)
    scaled_columns = _GROUP_SCALER.scale_columns(
        block_counts, group_sizes, group_sizes / block_counts, label_counts, prose_ratios, group_links / block_counts
    )
    headline_index = group_landmarks.headline_index
    columns = [
        group_unlinked_sizes / group_sizes,
        group_prose / group_sizes,
        prose_ratios,
        group_prose / group_prose[layout.group_parents],
        groups.divide_by_page_max(direct_prose),
        groups.divide_by_page_max(density),
        direct_prose / group_prose,
        description_counts > 0,
        ((starts <= headline_index) & (ends > headline_index)) * group_landmarks.has_headline,
        (starts > headline_index) * group_landmarks.has_headline,
        prose_ratio_since_headline[starts],
        prose_ratio_before[starts],
        (starts <= group_landmarks.densest_start) & (ends >= group_landmarks.densest_end),
        starts >= group_landmarks.densest_end,
        ends <= group_landmarks.densest_start,
    ]
    parts = [scaled_columns, flag_ratios.T, np.array(columns, np.float32).T]
    return BatchFeatures(
        layout=layout,
        blocks=block_features,
        groups=np.concatenate(parts, axis=1, dtype=np.float32),
        pages=np.array([page.signals.values for page in pages], np.float32),
        sizes=sizes.astype(np.float32),
        link_ratios=link_ratios,
        style_ids=style_ids,
        is_repeated_group=label_counts > 1,
        headline_indexes=headline_indexes,
    )


def _concatenate_doubles(iterables: Iterable[Iterable[int]]) -> Doubles:
    return concatenate_integers(iterables).astype(float)


def _count_occurrences(texts: list[str]) -> Iterator[int]:
    """Yield, for each of `texts`, the number of times that it occurs in `texts`."""
    return map(Counter(texts).__getitem__, texts)


def _match_earlier_texts(texts: list[str]) -> Iterator[bool]:
    """Yield whether each of `texts` repeats an earlier one."""
    first_indexes: dict[str, int] = {}
    return map(ne, map(first_indexes.setdefault, texts, count()), count())


def _match_json_ld(page: PreparedPage) -> Iterable[bool]:
    """Return whether each block starts as one of the texts in the page's JSON-LD does."""
    texts = page.outline.texts
    prefixes = page.signals.json_ld_prefixes
    return [text[:JSON_LD_PREFIX_LENGTH] in prefixes for text in texts] if prefixes else repeat(False, len(texts))


def _match_description(page: PreparedPage) -> Iterator[bool]:
    """Yield whether each block contains the start of the page's meta description."""
    texts = page.outline.texts
    prefix = page.description[:40]
    return map(contains, texts, repeat(prefix)) if len(prefix) > 15 else repeat(False, len(texts))


def _find_adjacent_images(outlines: list[Outline], layout: BatchLayout) -> tuple[Doubles, Doubles]:
    """Return whether each block directly follows an image, and whether it directly precedes one."""
    # Images are in the gaps around blocks, and each page has one more gap than it has blocks.
    blocks = layout.blocks
    gap_has_image = np.zeros(blocks.total + len(outlines))
    for page_index, (outline, (start, _)) in enumerate(zip(outlines, blocks.ranges, strict=True)):
        gap_has_image[start + page_index :].put(outline.image_positions, 1)
    preceding_gaps = np.arange(blocks.total) + blocks.repeat_per_item(np.arange(len(outlines)))
    return gap_has_image.take(preceding_gaps), gap_has_image[1:].take(preceding_gaps)


def _assign_style_ids(outlines: list[Outline]) -> Indexes:
    """Return, for each block, the batch index of the first block on its page with the same style and parent label."""
    block_indexes = count()

    def assign_page_ids(outline: Outline) -> Iterator[int]:
        first_indexes: dict[tuple[str, str], int] = {}
        keys = zip(outline.styles, map(outline.group_labels.__getitem__, outline.parent_groups), strict=True)
        return map(first_indexes.setdefault, keys, block_indexes, strict=False)

    return concatenate_integers(map(assign_page_ids, outlines))
