"""Measures what an image shows, to find blank images and copies."""

from typing import NamedTuple

import PIL.Image
from PIL.ImageOps import exif_transpose

# Decoding at this size or above is enough for `compute_fingerprint`, and a JPEG then decodes several times faster.
DRAFT_SIZE = (128, 128)
_THUMBNAIL_SIZE = (16, 16)
_HASH_INPUT_SIZE = (32, 32)
# Lossy compression moves the values of a flat image by up to this much, out of 255.
_MAX_BLANK_RANGE = 4


class Fingerprint(NamedTuple):
    # ImageHash's 64-bit DCT hash, which is of the brightness alone.
    perceptual_hash: int
    # The RGB values of the image at _THUMBNAIL_SIZE.
    thumbnail: bytes


def normalize_pixels(image: PIL.Image.Image) -> PIL.Image.Image:
    """Return `image` upright, in RGB or, if it has transparency, in RGBA. This may modify `image`."""
    exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):
        # A plain conversion would clip 16-bit values.
        image = image.point(lambda value: value / 256).convert("L")
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return image if image.mode == mode else image.convert(mode)


def is_blank(image: PIL.Image.Image) -> bool:
    """Return whether the normalized `image` has one colour. The colours of transparent pixels do not count."""
    visible_image = image.convert("RGBa") if image.mode == "RGBA" else image
    return all(high - low <= _MAX_BLANK_RANGE for low, high in visible_image.getextrema())  # type: ignore[misc]


def flatten_image(image: PIL.Image.Image) -> PIL.Image.Image:
    """Return the normalized `image` on a white background."""
    if image.mode == "RGB":
        return image
    return PIL.Image.alpha_composite(PIL.Image.new("RGBA", image.size, "white"), image).convert("RGB")


def compute_fingerprint(image: PIL.Image.Image) -> Fingerprint:
    import imagehash

    small_image = flatten_image(image.resize(_HASH_INPUT_SIZE, PIL.Image.Resampling.BILINEAR, reducing_gap=4))
    return Fingerprint(
        perceptual_hash=int.from_bytes(bytes.fromhex(str(imagehash.phash(small_image))), signed=True),
        thumbnail=small_image.resize(_THUMBNAIL_SIZE, PIL.Image.Resampling.BOX).tobytes(),
    )
