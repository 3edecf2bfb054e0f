"""Erases the EXIF and XMP items of an AVIF file in place, so that the offsets of its pixel data stay valid.

AVIF stores the orientation and the colour profile as properties of the image, which are not touched.
"""

import io
import struct
from collections.abc import Iterator

_METADATA_ITEM_TYPES = (b"Exif", b"mime", b"uri ")
# Decoders skip an item or a box of this type.
_SKIPPED_TYPE = b"free"
# The top-level boxes that a decoder reads. Any other, such as the video of a motion photo, can hold metadata.
_IMAGE_BOX_TYPES = (b"ftyp", b"meta", b"mini", b"moov", b"moof", b"mdat")
_EXTRA_BOX_TYPES = (b"uuid", b"udta", b"xml ", b"free", b"skip")
# The version and the flags with which the payload of a "full box" starts.
_FULL_BOX_HEADER_LENGTH = 4


def strip_avif(data: bytes) -> bytes:
    result = bytearray(data)
    image_end = 0
    for name, payload in _iter_boxes(result, range(len(data))):
        if name in _IMAGE_BOX_TYPES:
            image_end = payload.stop
        else:
            _erase_span(result, payload)
    _strip_boxes(result, range(image_end))
    return bytes(result[:image_end])


def _strip_boxes(data: bytearray, span: range) -> None:
    for name, payload in _iter_boxes(data, span):
        if name == b"meta":
            _strip_items(data, payload[_FULL_BOX_HEADER_LENGTH:])
        elif name in (b"moov", b"trak"):
            _strip_boxes(data, payload)
        elif name in _EXTRA_BOX_TYPES:
            _erase_span(data, payload)


def _iter_boxes(data: bytearray, span: range) -> Iterator[tuple[bytes, range]]:
    """Yield the type and the payload of each box in `span`."""
    offset = span.start
    while offset + 8 <= span.stop:
        size, name = struct.unpack_from(">I4s", data, offset)
        header_length = 8
        if size == 1:
            size = int.from_bytes(data[offset + 8 : offset + 16])
            header_length = 16
        end = min(offset + max(size, header_length), span.stop) if size else span.stop
        yield name, range(offset + header_length, end)
        offset = end


def _strip_items(data: bytearray, meta: range) -> None:
    boxes = dict(_iter_boxes(data, meta))
    if b"iinf" not in boxes:
        return
    item_ids = set()
    count_length = 4 if data[boxes[b"iinf"].start] else 2
    for _, entry in _iter_boxes(data, boxes[b"iinf"][_FULL_BOX_HEADER_LENGTH + count_length :]):
        id_start = entry.start + _FULL_BOX_HEADER_LENGTH
        id_end = id_start + (4 if data[entry.start] > 2 else 2)
        type_start = id_end + 2
        if data.startswith(_METADATA_ITEM_TYPES, type_start):
            item_ids.add(int.from_bytes(data[id_start:id_end]))
            data[type_start : type_start + 4] = _SKIPPED_TYPE
            _erase_span(data, range(type_start + 4, entry.stop))
    erased_length = 0
    for item_id, extent in _iter_extents(data, boxes) if item_ids else ():
        if item_id in item_ids:
            erased_length += len(extent)
            if erased_length > len(data):
                raise ValueError("The extents of the AVIF file's metadata overlap.")
            _erase_span(data, extent)


def _iter_extents(data: bytearray, boxes: dict[bytes, range]) -> Iterator[tuple[int, range]]:
    """Yield each item's id with each range of `data` that holds the item, from the item location box."""
    stream = io.BytesIO(data[boxes[b"iloc"].start : boxes[b"iloc"].stop])

    def read_integer(length: int) -> int:
        if len(chunk := stream.read(length)) < length:
            raise ValueError("The AVIF file's item location box is truncated.")
        return int.from_bytes(chunk)

    version = read_integer(_FULL_BOX_HEADER_LENGTH) >> 24
    offset_size, length_size = divmod(read_integer(1), 16)
    base_offset_size, index_size = divmod(read_integer(1), 16)
    id_size = 4 if version > 1 else 2
    for _ in range(read_integer(id_size)):
        item_id = read_integer(id_size)
        is_in_data_box = version > 0 and read_integer(2) & 15 == 1
        read_integer(2)
        base_offset = read_integer(base_offset_size) + (boxes[b"idat"].start if is_in_data_box else 0)
        extent_count = read_integer(2)
        for _ in range(extent_count if length_size else 0):
            read_integer(index_size if version else 0)
            start = base_offset + read_integer(offset_size)
            yield item_id, range(len(data))[start : start + read_integer(length_size)]


def _erase_span(data: bytearray, span: range) -> None:
    data[span.start : span.stop] = bytes(len(span))
