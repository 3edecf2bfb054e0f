"""Finds the images of one document that show the same picture."""

import math
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from vernacorpus_curation.interleaved.lookup import ImageInfo

_MAX_HASH_DISTANCE = 12
_HASH_MASK = (1 << 64) - 1
_ASPECT_RATIO_TOLERANCE = 0.04
# The largest difference between two thumbnails' values, out of 255. Resampling changes them more than compression does.
_MAX_RESIZED_DIFFERENCE = 24
_MAX_RECOMPRESSED_DIFFERENCE = 5
# Renditions differ by more than this in their pixel count. Screenshots of one window that are cropped by hand do not.
_SAME_SIZE_TOLERANCE = 0.1
# An image is compared with only this many others, which keeps the work linear.
_MAX_COMPARISON_COUNT = 500


class ShownImage(NamedTuple):
    info: ImageInfo
    caption: str
    alt_text: str

    @property
    def description(self) -> str:
        return self.caption + self.alt_text


def find_copies(images: Mapping[int, ShownImage]) -> set[int]:
    """Return the keys of `images` to drop. Of each set of copies the largest stays, then the best described."""

    def get_rank(key: int) -> tuple[int, bool, int]:
        return -images[key].info.pixel_count, not images[key].description, key

    copies = set()
    digests = set()
    originals: deque[ShownImage] = deque(maxlen=_MAX_COMPARISON_COUNT)
    for key in sorted(images, key=get_rank):
        image = images[key]
        if image.info.digest in digests or any(_is_copy(image, original) for original in originals):
            copies.add(key)
        else:
            originals.append(image)
        digests.add(image.info.digest)
    return copies


def _is_copy(image: ShownImage, original: ShownImage) -> bool:
    """The hash ignores colour and detail, so it would equate the "before" and "after" of a tutorial by itself."""
    left = image.info
    right = original.info
    if ((left.perceptual_hash ^ right.perceptual_hash) & _HASH_MASK).bit_count() > _MAX_HASH_DISTANCE:
        return False
    if not math.isclose(left.width * right.height, right.width * left.height, rel_tol=_ASPECT_RATIO_TOLERANCE):
        return False
    left_values = np.frombuffer(left.thumbnail, np.uint8).astype(np.int16)
    difference = int(np.abs(left_values - np.frombuffer(right.thumbnail, np.uint8)).max())
    if not math.isclose(left.pixel_count, right.pixel_count, rel_tol=_SAME_SIZE_TOLERANCE):
        has_other_caption = image.caption and original.caption and image.caption != original.caption
        return difference <= (_MAX_RECOMPRESSED_DIFFERENCE if has_other_caption else _MAX_RESIZED_DIFFERENCE)
    # Two files of one size that the page describes differently differ in something, such as their sharpness.
    return difference <= _MAX_RECOMPRESSED_DIFFERENCE and image.description in ("", original.description)
