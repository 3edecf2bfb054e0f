"""Finds the reference positions of a page for its block features: its start, its headline and its densest prose."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vernacorpus_core.text.extraction.layout import BatchLayout, Doubles
from vernacorpus_core.text.extraction.preparation import PreparedPage

_MIN_HEADLINE_SCORE = 0.9


class Landmarks(NamedTuple):
    """For each block or each group, the values of its page. Positions are block indexes in the batch."""

    page_start: Doubles
    block_count: Doubles
    total_prose: Doubles
    prose_before_page: Doubles
    densest_start: Doubles
    densest_end: Doubles
    has_headline: Doubles
    headline_index: Doubles
    prose_before_headline: Doubles
    # `total_prose` and `block_count`, scaled to the network's input range.
    scaled_prose: Doubles
    scaled_block_count: Doubles


def find_landmarks(
    layout: BatchLayout, headline_indexes: list[int | None], prose: Doubles, prose_before: Doubles, density: Doubles
) -> tuple[Landmarks, Landmarks]:
    """Return the landmarks per block and per group. `density` has one value per group, the other arrays per block."""
    rows = []
    totals = np.add.reduceat(prose, layout.blocks.starts)
    pages = zip(layout.blocks.ranges, layout.groups.ranges, headline_indexes, totals, strict=True)
    for (start, end), (first_group, end_group), headline_index, total_prose in pages:
        densest_group = first_group + density[first_group:end_group].argmax()
        headline_position = start + (headline_index or 0)
        # The values are in the order of the fields of `Landmarks`.
        rows.append(
            (
                start,
                end - start,
                total_prose,
                prose_before[start],
                layout.group_starts[densest_group],
                layout.group_ends[densest_group],
                headline_index is not None,
                headline_position,
                prose_before[headline_position],
                max(-3, min(math.log1p(total_prose) / 2 - 4, 1)),
                min(math.log(end - start) / 2 - 2.5, 1),
            )
        )
    columns = np.array(rows).T
    return Landmarks(*layout.blocks.repeat_per_item(columns)), Landmarks(*layout.groups.repeat_per_item(columns))


def find_headlines(pages: Sequence[PreparedPage], layout: BatchLayout, prose: Doubles) -> list[int | None]:
    """Return the index of each page's headline block within that page, or None if it has no headline."""
    page_ranges = zip(pages, layout.blocks.ranges, strict=True)
    return [_find_headline(page, prose[start:end].tolist()) for page, (start, end) in page_ranges]


def _find_headline(page: PreparedPage, prose: list[float]) -> int | None:
    """Score each block by its overlap with the title, its heading level, its lack of links and the prose after it."""
    outline = page.outline
    joined_titles = "\n".join(page.titles).casefold()
    max_length = len(joined_titles)
    best_index = None
    best_score = _MIN_HEADLINE_SCORE
    for index, (text, label) in enumerate(zip(outline.texts, outline.labels, strict=True)):
        is_in_title = 3 < len(text) <= max_length and text.casefold() in joined_titles
        if is_in_title or " h1 " in label:
            has_link = outline.inline_counts[3 * index] > 0
            score = 2 * min(len(text) / len(page.titles[0]), 1) if is_in_title else 0.0
            score += 0.9 * (" h1 " in label) + 0.4 * (" h2 " in label or " h3 " in label) - 0.3 * has_link
            score += 0.5 * min(sum(prose[index + 1 : index + 12]) / 400, 1)
            if score > best_score:
                best_index = index
                best_score = score
    return best_index
