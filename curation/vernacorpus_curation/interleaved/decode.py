"""The `decode` stage: reads the images of an input shard, each with its real size or the reason it is unusable."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import PIL.Image
import xxhash
from PIL.ExifTags import Base

from vernacorpus_core.text.opt_outs import read_page_rights
from vernacorpus_core.text.urls import resolve_url
from vernacorpus_core.workspace.removal import PurgedContent
from vernacorpus_curation.interleaved.embedded_metadata import strip_metadata
from vernacorpus_curation.interleaved.pixels import DRAFT_SIZE, compute_fingerprint, is_blank, normalize_pixels
from vernacorpus_curation.readers.record import Record
from vernacorpus_curation.readers.shards import InputSpan, read_span
from vernacorpus_curation.stages.record_guard import RecordGuard
from vernacorpus_curation.stages.runner import StageOutput
from vernacorpus_curation.tables import to_table

_MAX_PIXELS = 50_000_000
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "BMP")
# The values of the EXIF orientation, and those that exchange the width and the height.
_ORIENTATIONS = range(1, 9)
_TRANSPOSING_ORIENTATIONS = range(5, 9)
_MAX_PART_BYTES = 32 << 20
_MAX_PART_ROWS = 100_000
# `publish` reads single images, and each read loads a whole row group.
_ROW_GROUP_BYTES = 1 << 20


@dataclass(slots=True)
class DecodedImage:
    """The response for `url`. HTML responses are listed too: a page served at an image's URL is a broken image."""

    url: str
    drop_reason: str | None = None
    redirect_url: str | None = None
    # The URL that the response was fetched from, then each redirect to it.
    source_urls: list[str] = field(default_factory=list)
    # The size after EXIF rotation. It is 0 if the image was not decoded.
    width: int = 0
    height: int = 0
    format: str = ""
    byte_count: int = 0
    data: bytes | None = None
    digest: str | None = None
    # The fields of a `Fingerprint`.
    perceptual_hash: int = 0
    thumbnail: bytes = b""


def decode_images(output: StageOutput, spans: list[InputSpan], purged: PurgedContent) -> None:
    images: list[DecodedImage] = []
    byte_count = 0
    for span in spans:
        for response_rows in _iter_responses(output, span, purged) if span.may_hold_warc else ():
            images += response_rows
            byte_count += sum(image.byte_count for image in response_rows)
            if byte_count >= _MAX_PART_BYTES or len(images) >= _MAX_PART_ROWS:
                _write_part(output, images, byte_count)
                images = []
                byte_count = 0
    _write_part(output, images, byte_count)


def _iter_responses(output: StageOutput, span: InputSpan, purged: PurgedContent) -> Iterator[list[DecodedImage]]:
    """Yield the rows of each response. An image that crashes its worker counts as broken."""
    guard = RecordGuard[Record, list[DecodedImage]](
        output=output,
        process_batch=lambda records: [_decode_record(record, purged) for record in records],
        get_name=lambda record: f"{span.name}, {record.position}",
        reject_item=lambda record, _: _decode_record(replace(record, body=None), purged),
        run_self_test=lambda: compute_fingerprint(PIL.Image.new("RGB", (1, 1))),
    )
    for record in read_span(output.workspace, span):
        # A row of a remote JSONL or Parquet file has text, and is not a response.
        if record.text is None:
            yield from guard.process_items([record])


def _write_part(output: StageOutput, images: list[DecodedImage], byte_count: int) -> None:
    row_group_count = byte_count // _ROW_GROUP_BYTES + 1
    output.write(to_table(images, DecodedImage), row_group_size=len(images) // row_group_count + 1)


def _decode_record(record: Record, purged: PurgedContent) -> list[DecodedImage]:
    """Return one row for the record's URL, and one for each URL that redirected to it."""
    url = resolve_url(record.url, record.url) if record.url else None
    if not url:
        return []
    source_urls = [url, *record.provenance.redirects]
    if purged.find_removal(source_urls, is_image=True):
        image = DecodedImage(url=url, drop_reason="opted_out")
    else:
        image = decode_image(url, record)
    return [replace(image, url=source_url, source_urls=source_urls) for source_url in source_urls]


def decode_image(url: str, record: Record) -> DecodedImage:
    if record.body is None:
        location = next((value for name, value in record.headers if name.lower() == "location"), None)
        drop_reason = "too_large" if record.error and record.error.reason == "too_large" else "broken"
        redirect_url = resolve_url(location, url) if location else None
        return DecodedImage(url=url, drop_reason=drop_reason, redirect_url=redirect_url)
    rights = read_page_rights(record.headers, None)
    if rights.text or rights.images:
        return DecodedImage(url=url, drop_reason="opted_out")
    try:
        with PIL.Image.open(io.BytesIO(record.body), formats=_FORMATS) as image:
            return _measure_image(url, image, record.body)
    except MemoryError, ImportError:
        raise  # A failure of the machine or the installation says nothing about the image.
    except PIL.Image.DecompressionBombError:
        return DecodedImage(url=url, drop_reason="too_large")
    except Exception:  # Each of Pillow's decoders raises its own exception types.
        return DecodedImage(url=url, drop_reason="unsupported" if "svg" in (record.content_type or "") else "broken")


def _measure_image(url: str, image: PIL.Image.Image, body: bytes) -> DecodedImage:
    width, height = image.size
    if width * height > _MAX_PIXELS:
        return DecodedImage(url=url, drop_reason="too_large")
    # Phones often write MPO, which is a JPEG followed by further images.
    image_format = (image.format or "").lower().replace("mpo", "jpeg")
    # A full decode, even at a reduced size, detects a truncated file.
    image.draft(None, DRAFT_SIZE)
    image.load()
    stored_orientation = image.getexif().get(Base.Orientation, 1)
    orientation = int(stored_orientation) if stored_orientation in _ORIENTATIONS else 1
    if orientation in _TRANSPOSING_ORIENTATIONS:
        width, height = height, width
    pixels = normalize_pixels(image)
    if is_blank(pixels):
        return DecodedImage(url=url, drop_reason="blank", width=width, height=height)
    data = strip_metadata(body, image_format, orientation)
    return DecodedImage(
        url=url,
        width=width,
        height=height,
        format=image_format,
        byte_count=len(data),
        data=data,
        digest=xxhash.xxh3_64_hexdigest(data),
        **compute_fingerprint(pixels)._asdict(),
    )
