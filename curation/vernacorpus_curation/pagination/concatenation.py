"""Appends the content of later pages to the first page's."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from vernacorpus_core.text.content import BlockKind
from vernacorpus_curation.pagination.series import is_same_title

# The columns that have one item for each block.
_BLOCK_COLUMNS = ("blocks", "kinds", "structures")
CONTENT_COLUMNS = (*_BLOCK_COLUMNS, "images", "captions", "images_opted_out", "license")
# A shorter block, such as "Thanks!", can occur twice in a thread without being a copy.
_MIN_COPIED_BLOCK_LENGTH = 80

# The `CONTENT_COLUMNS` of a page.
type PageContent = dict[str, Any]


def make_empty_content() -> PageContent:
    return {name: [] for name in CONTENT_COLUMNS} | {"images_opted_out": False, "license": None}


def concatenate_pages(pages: Sequence[PageContent]) -> PageContent:
    document = make_empty_content()
    for page in pages:
        indexes = _select_new_blocks(document["blocks"], page)
        offset = len(document["blocks"])
        new_indexes = {index: offset + rank for rank, index in enumerate(indexes)}
        for name in _BLOCK_COLUMNS:
            document[name] += [page[name][index] for index in indexes]
        document["captions"] += [new_indexes[index] for index in page["captions"] if index in new_indexes]
        document["images_opted_out"] |= page["images_opted_out"]
        seen_image_urls = {image["url"] for image in document["images"]}
        for image in page["images"]:
            if image["url"] not in seen_image_urls:
                position = offset + bisect_left(indexes, image["position"])
                captions = [new_indexes[index] for index in image["captions"] if index in new_indexes]
                # An offset refers to the preceding block, which may have been left out.
                text_offset = image["offset"] if image["position"] - 1 in new_indexes else None
                document["images"].append(image | {"position": position, "captions": captions, "offset": text_offset})
    licenses = {page["license"] for page in pages} - {None}
    # As on one page, conflicting notices give no licence.
    document["license"] = licenses.pop() if len(licenses) == 1 and pages[0]["license"] else None
    return document


def _select_new_blocks(earlier_blocks: list[str], page: PageContent) -> list[int]:
    """Leave out what pages repeat, such as the headline, a thread's opening post or the article above comments."""
    blocks = page["blocks"]
    seen_blocks = set(earlier_blocks)
    is_new = [block not in seen_blocks for block in blocks]
    if earlier_blocks and blocks and page["kinds"][0] == BlockKind.HEADING:
        is_new[0] = is_new[0] and not is_same_title(earlier_blocks[0], blocks[0])
    new_indexes = [index for index, value in enumerate(is_new) if value]
    if not new_indexes:
        return []
    return [
        index
        for index in range(new_indexes[0], new_indexes[-1] + 1)
        if is_new[index] or len(blocks[index]) < _MIN_COPIED_BLOCK_LENGTH
    ]
