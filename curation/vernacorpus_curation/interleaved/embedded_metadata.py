"""Removes EXIF, XMP, IPTC and comments from an image file, and copies its compressed pixels unchanged.

Each function keeps only the parts that a decoder needs, so that a vendor's own metadata goes too.
"""

import re
import struct
import zlib

import PIL.Image
from PIL.ExifTags import Base

from vernacorpus_curation.interleaved.avif_metadata import strip_avif

_EXIF_PREFIX = b"Exif\0\0"
_JPEG_START = b"\xff\xd8"
_JPEG_END = b"\xff\xd9"
# In compressed data, 0xFF is followed by a zero or by the number of a restart marker.
_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_JPEG_APP0 = 0xE0
_JPEG_APP1 = 0xE1
# The application segments that define colours, by their marker and the start of their payload.
_JPEG_COLOR_SEGMENTS = {0xE2: b"ICC_PROFILE\0", 0xEE: b"Adobe"}
# The length of a JFIF payload up to the size of its thumbnail.
_JFIF_HEADER_LENGTH = 12
_PNG_SIGNATURE_LENGTH = 8
_PNG_CHUNKS = frozenset(b"IHDR PLTE IDAT IEND tRNS iCCP sRGB gAMA cHRM cICP sBIT bKGD pHYs acTL fcTL fdAT".split())
_WEBP_HEADER_LENGTH = 12
_WEBP_CHUNKS = frozenset((b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ANIM", b"ANMF", b"ICCP"))
_WEBP_EXIF_FLAG = 0x08
_WEBP_XMP_FLAG = 0x04
_GIF_HEADER_LENGTH = 13
_GIF_DESCRIPTOR_LENGTH = 10
# The extensions for frame timing, looping and the colour profile.
_GIF_EXTENSIONS = (b"!\xf9", b"!\xff\x0bNETSCAPE2.0", b"!\xff\x0bICCRGBG1012")
# The file's size, the offset of the pixels, the header's size, and then the fields of a header of at least 40 bytes.
_BMP_HEADER = struct.Struct("<2xI4xIIii2xHII")
_MIN_BMP_INFO_LENGTH = 40
_BMP_RUN_LENGTH_ENCODINGS = (1, 2)


def strip_metadata(data: bytes, image_format: str, orientation: int) -> bytes:
    """Return `data` without metadata. An EXIF `orientation` other than 1 is written back as the only EXIF tag."""
    match image_format:
        case "jpeg":
            return _strip_jpeg(data, _encode_exif(orientation))
        case "png":
            return _strip_png(data, _encode_exif(orientation))
        case "webp":
            return _strip_webp(data, _encode_exif(orientation))
        case "gif":
            return _strip_gif(data)
        case "avif":
            return strip_avif(data)
        case "bmp":
            return _strip_bmp(data)
        case _:
            return data


def _encode_exif(orientation: int) -> bytes:
    if orientation == 1:
        return b""
    exif = PIL.Image.Exif()
    exif[Base.Orientation] = orientation
    return exif.tobytes().removeprefix(_EXIF_PREFIX)


def _strip_jpeg(data: bytes, exif: bytes) -> bytes:
    """Whatever follows the first image, such as a depth map or a video, has metadata of its own and is cut off."""
    header = b""
    segments = []
    offset = len(_JPEG_START)
    is_in_scan = False
    while match := _JPEG_MARKER.search(data, offset):
        if is_in_scan:
            segments.append(data[offset : match.start()])
        if match[0] == _JPEG_END:
            break
        marker = match[0][1]
        is_in_scan = marker == 0xDA
        offset = match.end() + int.from_bytes(data[match.end() : match.end() + 2])
        payload = data[match.end() + 2 : offset]
        if marker == _JPEG_APP0 and payload.startswith(b"JFIF\0"):
            header = _encode_jpeg_segment(marker, payload[:_JFIF_HEADER_LENGTH] + bytes(2))
        elif marker < _JPEG_APP0 or payload.startswith(_JPEG_COLOR_SEGMENTS.get(marker, ())):
            segments.append(data[match.start() : offset])
    else:
        segments.append(data[offset:] if is_in_scan else b"")
    if exif:
        header += _encode_jpeg_segment(_JPEG_APP1, _EXIF_PREFIX + exif)
    return b"".join([_JPEG_START, header, *segments, _JPEG_END])


def _encode_jpeg_segment(marker: int, payload: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload


def _strip_png(data: bytes, exif: bytes) -> bytes:
    chunks = [data[:_PNG_SIGNATURE_LENGTH]]
    offset = _PNG_SIGNATURE_LENGTH
    name = b""
    while name != b"IEND" and offset + 8 <= len(data):
        length, name = struct.unpack_from(">I4s", data, offset)
        # A chunk has a length, a name and a checksum of 4 bytes each.
        end = offset + length + 12
        if name in _PNG_CHUNKS:
            chunks.append(data[offset:end])
        if name == b"IHDR" and exif:
            chunks.append(len(exif).to_bytes(4) + b"eXIf" + exif + zlib.crc32(b"eXIf" + exif).to_bytes(4))
        offset = end
    return b"".join(chunks)


def _strip_webp(data: bytes, exif: bytes) -> bytes:
    chunks = []
    offset = _WEBP_HEADER_LENGTH
    file_end = min(len(data), 8 + int.from_bytes(data[4:8], "little"))
    while offset + 8 <= file_end:
        name, length = struct.unpack_from("<4sI", data, offset)
        payload = data[offset + 8 : offset + 8 + length]
        offset += 8 + length + length % 2
        if name == b"VP8X":
            flags = payload[0] & ~(_WEBP_EXIF_FLAG | _WEBP_XMP_FLAG) | (_WEBP_EXIF_FLAG if exif else 0)
            payload = bytes([flags]) + payload[1:]
        if name in _WEBP_CHUNKS:
            chunks.append(_encode_riff_chunk(name, payload))
    if exif:
        chunks.append(_encode_riff_chunk(b"EXIF", exif))
    return _encode_riff_chunk(b"RIFF", b"".join([b"WEBP", *chunks]))


def _encode_riff_chunk(name: bytes, payload: bytes) -> bytes:
    return struct.pack("<4sI", name, len(payload)) + payload + bytes(len(payload) % 2)


def _strip_gif(data: bytes) -> bytes:
    offset = _GIF_HEADER_LENGTH + _get_gif_palette_length(data[10])
    blocks = [data[:offset]]
    while offset + _GIF_DESCRIPTOR_LENGTH < len(data) and data[offset] != ord(";"):
        start = offset
        if data[start] == ord(","):
            # The descriptor of a frame, its palette, and one byte for the size of its codes.
            offset += _GIF_DESCRIPTOR_LENGTH + _get_gif_palette_length(data[start + 9]) + 1
        elif data[start] == ord("!"):
            offset += 2
        else:
            offset += 1
            continue
        # Each sub-block starts with its length, and an empty one is the last.
        while offset < len(data) and data[offset]:
            offset += data[offset] + 1
        offset += 1
        if data.startswith((b",", *_GIF_EXTENSIONS), start):
            blocks.append(data[start:offset])
    return b"".join([*blocks, b";"])


def _get_gif_palette_length(flags: int) -> int:
    return 3 << ((flags & 7) + 1) if flags & 0x80 else 0


def _strip_bmp(data: bytes) -> bytes:
    """BMP has no metadata, so only trailing data is cut off. A file whose declared sizes disagree stays whole."""
    header = _BMP_HEADER.unpack_from(data.ljust(_BMP_HEADER.size))
    file_size, pixel_offset, info_length, width, height, bit_count, compression, compressed_size = header
    if info_length < _MIN_BMP_INFO_LENGTH:
        return data
    if compression in _BMP_RUN_LENGTH_ENCODINGS:
        pixel_size = compressed_size or len(data)
    else:
        pixel_size = (width * bit_count + 31) // 32 * 4 * abs(height)
    return data[:file_size] if pixel_offset and file_size >= pixel_offset + pixel_size else data
