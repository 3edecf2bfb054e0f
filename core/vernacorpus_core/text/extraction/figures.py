"""Selects the images that belong to the main text, and finds their captions.

The decision follows the text's. An image is content if the nearest element around it that has text has kept text, or
if that element is a figure inside the element that holds the main text.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, islice
from operator import mul
from typing import NamedTuple

from turbohtml import Element

from vernacorpus_core.text.content import BlockKind
from vernacorpus_core.text.extraction.images import (
    LinkReader,
    get_declared_size,
    is_file_page,
    is_rendition_link,
    list_rendition_urls,
)
from vernacorpus_core.text.extraction.outline import Outline
from vernacorpus_core.text.extraction.selection import get_kept_range, is_table_caption

_CAPTION_LABEL = re.compile(r"[Cc]aption|bildunter|didascalia")
_FIGURE_LABEL = re.compile(r" (?:figure|thumbinner|mediaobject) |[Cc]aption")
# An element with such a label may be a figure. Its text is a caption only if the classifier did not keep it.
_PHOTO_LABEL = re.compile(r"galler|thumb|[Pp]hoto|[Ff]oto|[Ii]mage|[Pp]icture|[Ff]igure")
_GALLERY_ITEM_LABEL = re.compile(r"gallery[-_]?(?:box|item)")
_DECORATION_CLASS = re.compile(r"avatar|emoji|smilie|smiley|\blogo\b")
# The label of an element that is not content, provided that it has no kept text.
_BOILERPLATE_LABEL = re.compile(
    r"(?<![a-z])(?:nav(?:header|footer|bar|box|igation)?|pagination|share|sharing|social|related|recommended|"
    r"promo|newsletter|author|avatar|byline|comments?|sidebar|footer|logo|advert\w{0,8}|sponsor\w{0,3})(?![a-z])"
)
_NAVIGATION_LINK = "a:is([accesskey], [rel~=prev], [rel~=next], [rel~=home], [rel~=author], [rel~=sponsored])"
# Documentation generators name the icon of a notice after the notice's class, and that of a callout after its number.
_ICON_NAME = re.compile(
    r"(?:(?P<notice>note|tip|warning|caution|important)|(?P<number>\d\d?))\.(?:png|gif|svg)"
    r"|(?=.*\.svg$).{0,40}(?:icon|logo|arrow|chevron).*"
)
_MAX_CAPTION_BLOCKS = 4
_MAX_CAPTION_LENGTH = 600
# The maximum distance, in blocks, between kept text and an image that is outside the main container.
_MAX_TEXT_DISTANCE = 4
# The main container is the innermost element that has this share of the kept text.
_MIN_MAIN_SHARE = 0.9
_MAX_WRAPPER_DEPTH = 3
# In pixels. A linked image after the last paragraph is a button or a teaser's thumbnail unless it is this wide.
_MIN_FINAL_PHOTO_WIDTH = 600
_SAMPLE_IMAGE_COUNT = 8


class SelectedImage(NamedTuple):
    element: Element
    # As in `Outline.image_positions` and `Outline.image_offsets`.
    position: int
    offset: int
    # As from `list_rendition_urls`.
    urls: list[str]
    caption_blocks: range


class ImageSelection(NamedTuple):
    images: list[SelectedImage]
    # The blocks that are captions and not main text. The classifier can keep the caption of an unselected image.
    caption_blocks: set[int]


def select_images(
    outline: Outline, kinds: list[BlockKind], keep_mask: list[bool], base_url: str, *, all_images: bool
) -> ImageSelection:
    """The caption blocks of the result are also updated in `kinds` and `keep_mask`.

    A text-only corpus needs only the captions, and a few image paths to link translations. Without `all_images`, the
    result therefore has at most _SAMPLE_IMAGE_COUNT images that lack a caption, chosen by position alone, and no
    image's other renditions.
    """
    selection = ImageSelection(images=[], caption_blocks=set())
    if True not in keep_mask:
        return selection
    if outline.images:
        _ImageSelector(outline, kinds, keep_mask, base_url).add_images(selection, all_images=all_images)
    if all_images:
        selection.images.extend(_iter_collapsed_images(outline, keep_mask, base_url))
        selection.images.sort(key=lambda image: (image.position, not image.offset))
    return selection


def _iter_collapsed_images(outline: Outline, keep_mask: list[bool], base_url: str) -> Iterator[SelectedImage]:
    """The outline lists no image of a block that has only links. Such an image is placed before its block."""
    links = LinkReader()
    kept_range = get_kept_range(keep_mask)
    for index, element in outline.collapsed_elements.items():
        for image in element.iter_elements("img") if kept_range.start <= index <= kept_range.stop else ():
            href = links.get_href(image)
            # A lightbox's link holds the file's name and size, which are not main text.
            is_content = not _is_other_page(href, image) if keep_mask[index] else is_rendition_link(href, image)
            if not is_content or _has_decoration_class(image):
                continue
            if urls := list_rendition_urls(image, href, base_url):
                yield SelectedImage(element=image, position=index, offset=0, urls=urls, caption_blocks=range(0))


class _ImageSelector:
    def __init__(self, outline: Outline, kinds: list[BlockKind], keep_mask: list[bool], base_url: str) -> None:
        self._outline = outline
        self._kinds = kinds
        self._keep_mask = keep_mask
        self._base_url = base_url
        self._links = LinkReader()
        self._kept_range = get_kept_range(keep_mask)
        self._kept_size_before = [0, *accumulate(map(mul, map(len, outline.texts), keep_mask, strict=True))]
        self._group_by_range = {
            blocks: index for index, blocks in enumerate(zip(outline.group_starts, outline.group_ends, strict=True))
        }
        self._main_range = self._find_main_range()
        # Each label and element is examined once, because it can contain any number of images.
        self._figure_labels = _LabelMatcher(_FIGURE_LABEL)
        self._photo_labels = _LabelMatcher(_PHOTO_LABEL)
        self._gallery_item_labels = _LabelMatcher(_GALLERY_ITEM_LABEL)
        self._caption_labels = _LabelMatcher(_CAPTION_LABEL)
        self._boilerplate_labels = _LabelMatcher(_BOILERPLATE_LABEL)
        self._boilerplate_groups: dict[int, bool] = {}
        self._boilerplate_wrappers: dict[Element, bool] = {}

    def add_images(self, selection: ImageSelection, *, all_images: bool) -> None:
        outline = self._outline
        first_position = min(self._main_range.start, self._kept_range.start - _MAX_TEXT_DISTANCE)
        last_position = max(self._main_range.stop, self._kept_range.stop + _MAX_TEXT_DISTANCE)
        for index, position in enumerate(outline.image_positions):
            if not first_position <= position <= last_position:
                continue
            container = range(*outline.image_containers[index])
            is_figure = self._is_figure(container)
            caption_blocks = container if is_figure else self._find_adjacent_caption(position, container)
            if not (all_images or caption_blocks or len(selection.images) < _SAMPLE_IMAGE_COUNT):
                continue
            element = outline.images[index]
            if all_images or caption_blocks:
                is_content = self._is_content(index, container, is_figure=is_figure)
            else:
                is_content = self._kept_range.start < position <= self._kept_range.stop and self._has_kept_text(
                    container
                )
            if not (is_content or self._has_kept_text(caption_blocks)) or self._is_decoration(element, position):
                continue
            href = self._links.get_href(element) if all_images else ""
            urls = list_rendition_urls(element, href, self._base_url, prefer_src=not all_images)
            # A script can supply the URL. The caption of such an image stays in the text, if the markup declares it.
            if urls or not is_figure or self._figure_labels[self._get_label(container)]:
                self._mark_captions(caption_blocks)
            if not urls:
                continue
            selection.caption_blocks.update(caption_blocks)
            if is_content:
                image = SelectedImage(
                    element=element,
                    position=position,
                    offset=outline.image_offsets[index],
                    urls=urls,
                    caption_blocks=self._select_own_caption(
                        index, caption_blocks or self._find_gallery_text(container)
                    ),
                )
                selection.images.append(image)

    def _mark_captions(self, blocks: range) -> None:
        for index in blocks:
            self._kinds[index] = BlockKind.CAPTION
            self._keep_mask[index] = True

    def _select_own_caption(self, image_index: int, blocks: range) -> range:
        """Return `blocks` without the captions of the figures that are nested in the image's container."""
        depth = self._outline.container_depths.get(image_index, 0)
        own_blocks = [index for index in blocks if self._figure_depths.get(index, 0) <= depth]
        span = range(own_blocks[0], own_blocks[-1] + 1) if own_blocks else range(0)
        return span if len(span) == len(own_blocks) else range(0)

    @cached_property
    def _figure_depths(self) -> dict[int, int]:
        """By block index, the depth of the innermost image container that starts with the block or shortly before."""
        outline = self._outline
        depths: dict[int, int] = {}
        for image_index, depth in outline.container_depths.items():
            image = outline.images[image_index]
            if not (image.closest("figcaption") or _has_decoration_class(image)):
                for index in range(*outline.image_containers[image_index])[:_MAX_CAPTION_BLOCKS]:
                    depths[index] = max(depth, depths.get(index, 0))
        return depths

    def _find_gallery_text(self, container: range) -> range:
        """Return the text of a gallery's item. The classifier has kept it, so it stays main text."""
        is_item = len(container) == 1 and self._gallery_item_labels[self._get_label(container)]
        return container if is_item and self._can_be_caption(container) else range(0)

    def _find_main_range(self) -> range:
        """Inner groups come first, and the last group is the whole page."""
        size_before = self._kept_size_before
        min_size = _MIN_MAIN_SHARE * size_before[-1]
        ranges = (
            range(start, end)
            for start, end in self._group_by_range
            if size_before[end] - size_before[start] >= min_size
        )
        return next(ranges, self._kept_range)

    def _is_decoration(self, element: Element, position: int) -> bool:
        if _has_decoration_class(element):
            return True
        is_inside_text = self._kept_range.start < position < self._kept_range.stop
        return not is_inside_text and element.closest("header:not(article *, main *), aside") is not None

    def _is_figure(self, container: range) -> bool:
        """Return whether the text of `container` is the caption of its images."""
        label = self._get_label(container)
        if not (self._figure_labels[label] or (self._photo_labels[label] and not self._has_kept_text(container))):
            return False
        return container.start not in self._outline.collapsed_elements and self._can_be_caption(container)

    def _find_adjacent_caption(self, position: int, container: range) -> range:
        has_caption = (
            position < container.stop
            and (self._kinds[position] is BlockKind.CAPTION or self._caption_labels[self._outline.labels[position]])
            and not is_table_caption(self._outline, position)
            and self._can_be_caption(range(position, position + 1))
        )
        return range(position, position + has_caption)

    def _is_content(self, index: int, container: range, *, is_figure: bool) -> bool:
        element = self._outline.images[index]
        position = self._outline.image_positions[index]
        is_inside_text = self._kept_range.start < position < self._kept_range.stop
        is_in_main = self._main_range.start <= container.start and container.stop <= self._main_range.stop
        window = range(max(position - _MAX_TEXT_DISTANCE, 0), position + _MAX_TEXT_DISTANCE)
        is_near_text = self._has_kept_text(window)
        has_kept_text = self._has_kept_text(container)
        if is_figure:
            is_placed = is_in_main or is_near_text
        elif has_kept_text:
            is_adjacent = self._kept_range.start - 1 <= position <= self._kept_range.stop
            is_placed = (is_in_main and container != range(len(self._kinds))) or (is_near_text and is_adjacent)
        else:
            is_placed = is_in_main and self._is_caption_sized_prose(container)
        if not is_placed or self._is_in_boilerplate(container) or self._has_boilerplate_wrapper(element):
            return False
        if _is_other_page(self._links.get_href(element), element):
            # Within an article a photo can link to its source. Elsewhere a link makes it a teaser or a button.
            is_in_prose = has_kept_text and (is_inside_text or is_figure or bool(self._outline.image_offsets[index]))
            is_captioned = is_figure and self._is_caption_sized_prose(container)
            is_final = has_kept_text and is_in_main and position == self._kept_range.stop
            is_photo = _is_upload(element) or (is_final and _is_wide(element))
            if not (is_in_prose or is_captioned or is_photo) or element.closest(_NAVIGATION_LINK):
                return False
        return not _is_icon(element)

    def _is_in_boilerplate(self, container: range) -> bool:
        """Return whether `container`, or an element around it, has a boilerplate label and no kept text."""
        if not container or self._has_kept_text(container):
            return False
        outline = self._outline
        if self._boilerplate_labels[self._get_label(container)]:
            return True
        group = outline.parent_groups[container.start]
        visited_groups = []
        while group not in self._boilerplate_groups:
            visited_groups.append(group)
            if self._has_kept_text(range(outline.group_starts[group], outline.group_ends[group])):
                self._boilerplate_groups[group] = False
            elif self._boilerplate_labels[outline.group_labels[group]]:
                self._boilerplate_groups[group] = True
            else:
                group = outline.group_parents[group]
        self._boilerplate_groups |= dict.fromkeys(visited_groups, self._boilerplate_groups[group])
        return self._boilerplate_groups[group]

    def _has_boilerplate_wrapper(self, image: Element) -> bool:
        """The outline has no label for an element without text, such as a bar of share buttons."""
        for wrapper in islice(image.ancestors, _MAX_WRAPPER_DEPTH):
            if not isinstance(wrapper, Element):
                break
            if wrapper not in self._boilerplate_wrappers:
                has_label = self._boilerplate_labels[wrapper.attr("class") or ""]
                self._boilerplate_wrappers[wrapper] = has_label and not any(wrapper.stripped_strings)
            if self._boilerplate_wrappers[wrapper]:
                return True
        return False

    def _get_label(self, container: range) -> str:
        if len(container) == 1:
            return self._outline.labels[container.start]
        group = self._group_by_range.get((container.start, container.stop))
        return "" if group is None else self._outline.group_labels[group]

    def _has_kept_text(self, blocks: range) -> bool:
        return self._kept_size_before[min(blocks.stop, len(self._kinds))] > self._kept_size_before[blocks.start]

    def _can_be_caption(self, blocks: range) -> bool:
        if len(blocks) > _MAX_CAPTION_BLOCKS:
            return False
        if any(self._kinds[index] in (BlockKind.CODE, BlockKind.ROW) for index in blocks):
            return False
        return sum(len(self._outline.texts[index]) for index in blocks) <= _MAX_CAPTION_LENGTH

    def _is_caption_sized_prose(self, blocks: range) -> bool:
        """Return whether `blocks` are few and mostly unlinked, unlike the text of a teaser."""
        if len(blocks) > _MAX_CAPTION_BLOCKS:
            return False
        link_length = sum(self._outline.inline_counts[3 * index] for index in blocks)
        return 2 * link_length < sum(len(self._outline.texts[index]) for index in blocks)


class _LabelMatcher(dict[str, bool]):
    """Maps a label to whether it matches `pattern`, and caches the result."""

    def __init__(self, pattern: re.Pattern[str]) -> None:
        self._pattern = pattern

    def __missing__(self, label: str) -> bool:
        return self.setdefault(label, self._pattern.search(label) is not None)


def _is_other_page(href: str, image: Element) -> bool:
    if not href or href.startswith(("#", "javascript:")):
        return False
    return not (is_rendition_link(href, image) or is_file_page(href))


def _has_decoration_class(image: Element) -> bool:
    return _DECORATION_CLASS.search(image.attr("class") or "") is not None


def _is_wide(image: Element) -> bool:
    return (get_declared_size(image, "width") or 0) >= _MIN_FINAL_PHOTO_WIDTH


def _is_icon(image: Element) -> bool:
    name = (image.attr("src") or "").rpartition("/")[2]
    if not (match := _ICON_NAME.fullmatch(name)):
        return False
    if match["notice"]:
        return image.closest(f".{match['notice']}") is not None
    return not match["number"] or image.closest(".calloutlist") is not None


def _is_upload(image: Element) -> bool:
    """WordPress gives this class to an image that an author inserted, which can link to its attachment page."""
    return "wp-image-" in (image.attr("class") or "")
