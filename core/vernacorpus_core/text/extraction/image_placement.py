"""Gives the selected images their URLs, and their positions in the final blocks."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import groupby, pairwise

from vernacorpus_core.text.alignment import find_segment_ends
from vernacorpus_core.text.content import Content, ContentImage
from vernacorpus_core.text.extraction.figures import ImageSelection, SelectedImage
from vernacorpus_core.text.extraction.images import get_declared_size
from vernacorpus_core.text.extraction.metadata import clean_line
from vernacorpus_core.text.extraction.outline import Outline
from vernacorpus_core.text.extraction.table_rows import TableRow
from vernacorpus_core.text.unicode import clean_text


def add_image_sample(content: Content, selection: ImageSelection, source_indexes: list[int]) -> None:
    """Like `add_images`, but each image has only its URL and its position."""
    content.captions = _list_captions(selection, source_indexes)
    content.images = [
        ContentImage(url=image.urls[0], alt="", position=bisect_left(source_indexes, image.position))
        for image in selection.images
    ]


def add_images(
    content: Content,
    selection: ImageSelection,
    outline: Outline,
    source_indexes: list[int],
    rows: dict[int, TableRow],
) -> None:
    """Set `content.images` and `content.captions`. `source_indexes` has each block's first block in `outline`."""
    for position, group in groupby(selection.images, lambda image: bisect_left(source_indexes, image.position)):
        images = list(group)
        offsets: list[int | None] = [None] * len(images)
        if position:
            start = source_indexes[position - 1]
            source_blocks = rows[start].blocks if start in rows else range(start, start + 1)
            inner_offsets = _find_offsets(images, outline, source_blocks, content.blocks[position - 1])
            offsets[: len(inner_offsets)] = inner_offsets
        for image, offset in zip(images, offsets, strict=True):
            # A lazy-loaded image is often followed by its copy from a <noscript> element.
            previous = content.images[-1] if content.images else None
            is_adjacent = previous and (previous.position, previous.offset) == (position, offset)
            if previous and is_adjacent and not {previous.url, *previous.fallback_urls}.isdisjoint(image.urls):
                continue
            content.images.append(
                ContentImage(
                    url=image.urls[0],
                    alt=clean_line(image.element.attr("alt") or ""),
                    position=position,
                    captions=tuple(_map_blocks(image.caption_blocks, source_indexes)),
                    width=get_declared_size(image.element, "width"),
                    height=get_declared_size(image.element, "height"),
                    offset=offset,
                    fallback_urls=tuple(image.urls[1:]),
                )
            )
    content.captions = _list_captions(selection, source_indexes)


def _list_captions(selection: ImageSelection, source_indexes: list[int]) -> list[int]:
    source_ranges = (range(index, index + 1) for index in sorted(selection.caption_blocks))
    return [index for blocks in source_ranges for index in _map_blocks(blocks, source_indexes)]


def _map_blocks(source_blocks: range, source_indexes: list[int]) -> range:
    return range(bisect_left(source_indexes, source_blocks.start), bisect_left(source_indexes, source_blocks.stop))


def _find_offsets(images: list[SelectedImage], outline: Outline, source_blocks: range, text: str) -> list[int | None]:
    """Return the offset in `text` of each of the first `images` that are inside its `source_blocks`."""
    raw_offsets = list(_iter_raw_offsets(images, outline, source_blocks))
    if not raw_offsets:
        return []
    raw_text = "".join(outline.raw_texts[source_blocks.start : source_blocks.stop])
    segments = (clean_text(raw_text[start:end]) for start, end in pairwise([0, *raw_offsets]))
    return [offset if offset < len(text) else None for offset in find_segment_ends(segments, text)]


def _iter_raw_offsets(images: list[SelectedImage], outline: Outline, source_blocks: range) -> Iterator[int]:
    """Yield offsets into the concatenated raw texts of `source_blocks`."""
    block_index = source_blocks.start
    block_offset = 0
    for image in images:
        image_block_index = image.position - bool(image.offset)
        if image_block_index not in source_blocks:
            return
        block_offset += sum(map(len, outline.raw_texts[block_index:image_block_index]))
        block_index = image_block_index
        yield block_offset + image.offset
