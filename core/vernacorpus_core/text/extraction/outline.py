"""Traverses a pruned tree once, and records its text blocks and the elements that group them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import add
from typing import Any, cast

from turbohtml import Element, Text

from vernacorpus_core.text.content import BlockKind

# The role of a tag in the traversal. These are plain integers for speed, and the inline roles must be <= _BOLD.
_OTHER_INLINE = 0
_BLOCK = 1
_LINK = 2
_BOLD = 3
_BREAK = 4
_IMAGE = 5
_CODE = 6
_BLOCK_TAGS = (
    "address article aside blockquote body caption center dd details dir div dl dt fieldset figcaption figure footer "
    "form h1 h2 h3 h4 h5 h6 header hgroup legend li main menu nav noscript ol p section summary table td th tr ul"
)
_IMAGE_TAGS = ("img", "amp-img")
_UNLINKED_TEXT_ANCESTORS = "descendant::text()[normalize-space()][not(ancestor::a/@href)]/ancestor::*"
_ROLE_BY_TAG = {
    **dict.fromkeys(_BLOCK_TAGS.split(), _BLOCK),
    "a": _LINK,
    "b": _BOLD,
    "strong": _BOLD,
    "br": _BREAK,
    "hr": _BREAK,
    **dict.fromkeys(_IMAGE_TAGS, _IMAGE),
    **dict.fromkeys(("pre", "xmp", "listing", "plaintext"), _CODE),
}
_KIND_BY_TAG = {
    **dict.fromkeys(("h1", "h2", "h3", "h4", "h5", "h6"), BlockKind.HEADING),
    **dict.fromkeys(("li", "dt", "dd"), BlockKind.ITEM),
    **dict.fromkeys(("figcaption", "caption"), BlockKind.CAPTION),
    "blockquote": BlockKind.QUOTE,
    "tr": BlockKind.ROW,
}
_STRUCTURAL_TAGS = frozenset((*_KIND_BY_TAG, "td", "th"))
# In a label, this character follows the inline elements at the start of the block.
INLINE_END_MARKER = "\x01"
# In a label, this character precedes an id that names a section's topic, as in manuals, and not its function.
TOPIC_ID_MARKER = "\x02"
_TOPIC_ID_TAGS = frozenset(("section", "h1", "h2", "h3", "h4", "h5", "h6", "dt", "dd", "dl", "tr", "table"))
# A group's label is compared once for each of its blocks, so an unlimited length would cost quadratic time.
_MAX_GROUP_LABEL_LENGTH = 20_000


@dataclass(slots=True)
class Outline:
    """The blocks, groups and images of one page, as parallel lists.

    A group is a range of two or more blocks that one element contains. The last group is the whole page.
    A label is a string of the tags, classes and ids of the elements that contain exactly one block or group.
    """

    # One entry per block.
    texts: list[str] = field(default_factory=list)
    # The text with its original whitespace, which code listings and mojibake repair need.
    raw_texts: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    # The label without ids and inline elements.
    styles: list[str] = field(default_factory=list)
    parent_groups: list[int] = field(default_factory=list)
    # Three entries per block: characters in links, links, and bold characters.
    inline_counts: list[int] = field(default_factory=list)

    # One entry per group. An inner group precedes the groups that contain it.
    group_starts: list[int] = field(default_factory=list)
    group_ends: list[int] = field(default_factory=list)
    group_labels: list[str] = field(default_factory=list)
    group_parents: list[int] = field(default_factory=list)

    # (kind, start block, end block), with inner elements first.
    kind_spans: list[tuple[BlockKind, int, int]] = field(default_factory=list)
    # The (start, end) block range of each heading, item, quotation, row, cell and listing, with inner elements first.
    block_ranges: dict[Element, tuple[int, int]] = field(default_factory=dict)
    # By block index: elements that contain only links, such as menus. Each of them is collapsed into one block.
    collapsed_elements: dict[int, Element] = field(default_factory=dict)

    # One entry per image.
    images: list[Element] = field(default_factory=list)
    # The index of the block that follows the image.
    image_positions: list[int] = field(default_factory=list)
    # The number of characters of the preceding block's raw text that come before the image. It is 0 between blocks.
    image_offsets: list[int] = field(default_factory=list)
    # The (start, end) block range of the image's nearest ancestor that contains text.
    image_containers: list[tuple[int, int]] = field(default_factory=list)
    # The depth of that ancestor in the tree, by image index. Nested containers can have the same block range.
    container_depths: dict[int, int] = field(default_factory=dict)


def build_outline(body: Element, *, collapse_links: bool = True) -> Outline:
    """Traverse `body` depth-first, and split its text into blocks at block-level elements and line breaks.

    Extraction spends most of its time here, so this is one iterative loop over local variables. The `for` loop
    handles start tags and text, and its `else` branch handles the end tag of the element on top of the stack.
    """
    outline = Outline()
    expanded_elements = _find_text_containers(body) if collapse_links else {body, *body.iter_elements()}
    texts = outline.texts
    raw_texts = outline.raw_texts
    styles = outline.styles
    parent_groups = outline.parent_groups
    inline_counts = outline.inline_counts
    group_starts = outline.group_starts
    group_ends = outline.group_ends
    group_labels = outline.group_labels
    group_parents = outline.group_parents
    images = outline.images
    image_containers = outline.image_containers
    get_role = _ROLE_BY_TAG.get
    # For each block, its leading inline elements and its ids.
    label_prefixes: list[str] = []
    # The indexes of the blocks, groups and images whose container has not ended yet.
    pending_blocks: list[int] = []
    pending_groups: list[int] = []
    pending_images: list[int] = []
    # (remaining siblings, element, tag, role, first block index, first image index) for each open element.
    stack: list[tuple[Iterator[Any], Any, str, int, int, int]] = []
    children: Iterator[Any] = iter((body,))
    block_count = link_depth = bold_depth = 0
    # The state of the current block.
    fragments: list[str] = []
    link_length = link_count = bold_length = 0
    inline_label = ""
    # The number of `fragments` that the last image's offset covers.
    measured_count = 0

    def end_block() -> None:
        nonlocal block_count, link_length, link_count, bold_length, inline_label, measured_count
        raw_text = "".join(fragments)
        raw_texts.append(raw_text)
        text = raw_text.strip()
        texts.append(text if text.isprintable() and "  " not in text else " ".join(text.split()))
        label_prefixes.append(inline_label + INLINE_END_MARKER)
        styles.append("")
        parent_groups.append(0)
        inline_counts.extend((link_length, link_count, bold_length))
        pending_blocks.append(block_count)
        fragments.clear()
        block_count += 1
        link_length = link_count = bold_length = measured_count = 0
        inline_label = ""

    def add_image(image: Element) -> None:
        nonlocal measured_count
        offset = outline.image_offsets[-1] if measured_count else 0
        outline.image_offsets.append(offset + sum(map(len, fragments[measured_count:])) if fragments else 0)
        measured_count = len(fragments)
        pending_images.append(len(images))
        images.append(image)
        outline.image_positions.append(block_count + bool(fragments))
        image_containers.append((0, 0))

    while True:
        for node in children:
            if type(node) is Text:
                data = node.data
                if data and not data.isspace():
                    fragments.append(data)
                    if link_depth:
                        link_length += len(data.strip())
                        link_count += 1
                    if bold_depth:
                        bold_length += len(data)
                elif fragments:
                    fragments.append(data)
            elif type(node) is Element:
                tag = node.tag
                role = get_role(tag, _OTHER_INLINE)
                if role == _BLOCK:
                    if fragments:
                        end_block()
                    inline_label = ""
                    if node not in expanded_elements:
                        text = node.text
                        if not text or text.isspace():
                            for image in node.iter_elements(_IMAGE_TAGS):
                                add_image(image)
                            continue
                        outline.collapsed_elements[block_count] = node
                        link_length = len(text)
                        link_count = len([*node.iter_elements("a")])
                        fragments.append(text)
                        stack.append((children, node, tag, role, block_count, len(images)))
                        children = iter(())
                        break
                elif role <= _BOLD:
                    if role == _LINK:
                        if node.attr("href") is None:
                            role = _OTHER_INLINE
                        else:
                            link_depth += 1
                    elif role:
                        bold_depth += 1
                    if not fragments and (role or tag != "a"):
                        inline_label = f"{inline_label[-200:]} {tag} {node.attr('class', '')}"
                elif role == _IMAGE:
                    add_image(node)
                    continue
                else:
                    if fragments:
                        end_block()
                    if role == _CODE and (code := _get_code_text(node)).strip():
                        outline.kind_spans.append((BlockKind.CODE, block_count, block_count + 1))
                        outline.block_ranges[node] = (block_count, block_count + 1)
                        inline_label = "pre"
                        fragments.append(code)
                        end_block()
                    continue
                stack.append((children, node, tag, role, block_count, len(images)))
                children = iter(node)
                break
        else:
            if not stack:
                break
            children, node, tag, role, start, first_image = stack.pop()
            if role == _BLOCK:
                if fragments:
                    end_block()
                if block_count == start:
                    continue
                style = f" {tag} {node.attr('class', '')} "
                if id_label := node.attr("id") or "":
                    id_label = f" {TOPIC_ID_MARKER if tag in _TOPIC_ID_TAGS or 'section' in style else ''}{id_label}"
                # vBulletin wraps each post in a <blockquote>.
                if tag in _STRUCTURAL_TAGS and "postcontent" not in style:
                    outline.block_ranges[node] = (start, block_count)
                    if tag in _KIND_BY_TAG:
                        outline.kind_spans.append((_KIND_BY_TAG[tag], start, block_count))
                while pending_images and pending_images[-1] >= first_image:
                    image_index = pending_images.pop()
                    image_containers[image_index] = (start, block_count)
                    outline.container_depths[image_index] = len(stack)
                if block_count - start == 1 and stack:
                    styles[start] += style
                    label_prefixes[start] += id_label
                elif group_starts and group_starts[-1] == start and group_ends[-1] == block_count:
                    group_labels[-1] = (group_labels[-1] + style + id_label)[:_MAX_GROUP_LABEL_LENGTH]
                else:
                    group_index = len(group_starts)
                    while pending_blocks and pending_blocks[-1] >= start:
                        parent_groups[pending_blocks.pop()] = group_index
                    while pending_groups and group_starts[pending_groups[-1]] >= start:
                        group_parents[pending_groups.pop()] = group_index
                    pending_groups.append(group_index)
                    group_starts.append(start)
                    group_ends.append(block_count)
                    group_labels.append((style + id_label)[:_MAX_GROUP_LABEL_LENGTH])
                    group_parents.append(group_index)
            elif role == _LINK:
                link_depth -= 1
            elif role:
                bold_depth -= 1
    outline.labels = list(map(add, label_prefixes, styles, strict=True))
    return outline


def _find_text_containers(body: Element) -> set[object]:
    """Return the elements that contain unlinked text, an <h1>, a figure or code. That is about a third of them."""
    containers: set[object] = {body, *cast(list[Element], body.xpath(_UNLINKED_TEXT_ANCESTORS))}
    for element in body.iter_elements(("h1", "figure", "pre")):
        ancestor: Element | object = element
        while isinstance(ancestor, Element) and ancestor not in containers:
            containers.add(ancestor)
            ancestor = ancestor.parent
    return containers


def _get_code_text(listing: Element) -> str:
    """Return the text of `listing`, with a newline for each <br> and between <div> lines."""
    for element in listing.select("br, div"):
        if element.tag == "br" or element.next_sibling:
            element.insert_after(Text("\n"))
    return listing.text
