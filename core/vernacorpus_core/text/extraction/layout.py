"""Indexes the blocks and groups of a batch of pages as if the pages were concatenated."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import accumulate, pairwise
from operator import iadd
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vernacorpus_core.text.extraction.outline import Outline

type Indexes = NDArray[np.intp]
type Floats = NDArray[np.float32]
type Doubles = NDArray[np.float64]


class PageRanges:
    """The index range of each page in a concatenated array of blocks or of groups."""

    def __init__(self, counts: list[int]) -> None:
        offsets = [0, *accumulate(counts)]
        self.total = offsets[-1]
        self.ranges = list(pairwise(offsets))
        self.counts, self.starts, self.ends = np.array([counts, offsets[:-1], offsets[1:]], np.intp)

    def repeat_per_item(self, page_values: NDArray[Any]) -> NDArray[Any]:
        """Repeat each page's value once for each of its items."""
        return page_values.repeat(self.counts, -1)

    def get_page_sums(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return, for each item, the sum of `values` over its page."""
        return self.repeat_per_item(np.add.reduceat(values, self.starts))

    def divide_by_page_max(self, values: NDArray[Any]) -> NDArray[Any]:
        ratios: NDArray[Any] = values / self.repeat_per_item(np.maximum.reduceat(values, self.starts))
        return ratios


class BatchLayout:
    """The tree structure of several outlines, with indexes that refer to the whole batch."""

    def __init__(self, outlines: Sequence[Outline]) -> None:
        self.blocks = blocks = PageRanges([len(outline.texts) for outline in outlines])
        self.groups = groups = PageRanges([len(outline.group_starts) for outline in outlines])
        self.parent_groups = concatenate_integers(outline.parent_groups for outline in outlines)
        self.parent_groups += blocks.repeat_per_item(groups.starts)
        self.group_parents = concatenate_integers(outline.group_parents for outline in outlines)
        self.group_parents += groups.repeat_per_item(groups.starts)
        block_offsets = groups.repeat_per_item(blocks.starts)
        self.group_starts = concatenate_integers(outline.group_starts for outline in outlines) + block_offsets
        self.group_ends = concatenate_integers(outline.group_ends for outline in outlines) + block_offsets
        # For each group, the group that covers its whole page.
        self.root_groups = groups.repeat_per_item(groups.ends - 1)

    def sum_over_groups(self, rows: list[NDArray[Any]]) -> Doubles:
        """Sum each of `rows`, which have one value per block, over the blocks of each group."""
        prefix_sums = np.zeros((len(rows), self.blocks.total + 1))
        np.array(rows, np.float64).cumsum(1, out=prefix_sums[:, 1:])
        sums: Doubles = prefix_sums.take(self.group_ends, 1) - prefix_sums.take(self.group_starts, 1)
        return sums


def concatenate_integers(iterables: Iterable[Iterable[int]]) -> Indexes:
    values: list[int] = reduce(iadd, iterables, [])
    return np.fromiter(values, np.intp, len(values))
