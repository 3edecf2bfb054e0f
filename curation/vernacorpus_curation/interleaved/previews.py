"""Reads small copies of a document's images, which the report and the review page embed in position."""

import base64
import io
from collections.abc import Callable, Collection
from itertools import pairwise
from typing import NamedTuple

import orjson
import PIL.Image
import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.text.alignment import find_segment_ends
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.interleaved.pixels import flatten_image, normalize_pixels
from vernacorpus_curation.stages.runner import StageFile, read_file

_PREVIEW_SIZE = (480, 360)
_PREVIEW_QUALITY = 70


class ImagePreview(NamedTuple):
    # The text between the previous image and this one.
    preceding_text: str
    data_url: str
    alt_text: str


class SamplePart(NamedTuple):
    """A piece of a sample's text, and the image that follows it."""

    text: str
    image: ImagePreview | None


def read_previews(
    workspace: Workspace, corpus_file: StageFile, document_ids: Collection[str], max_image_count: int
) -> dict[str, list[ImagePreview]]:
    """Return the first images of each document of an interleaved `corpus_file` whose id is in `document_ids`."""
    table = read_file(workspace, corpus_file, ["id", "texts", "images", "metadata"])
    previews: dict[str, list[ImagePreview]] = {}
    # The file lacks these columns if its locale was curated with the text recipe.
    if "images" not in table.column_names:
        return previews
    for row in table.filter(pc.is_in(table["id"], pa.array(list(document_ids), pa.string()))).to_pylist():
        indexes = [index for index, image in enumerate(row["images"]) if image][:max_image_count]
        metadata = orjson.loads(row["metadata"])
        previews[row["id"]] = [
            ImagePreview(
                preceding_text=(row["texts"][index - 1] or "") if index else "",
                data_url=_encode_preview(row["images"][index]["bytes"]),
                alt_text=metadata[index]["alt_text"],
            )
            for index in indexes
        ]
    return previews


def split_sample(text: str, previews: list[ImagePreview], mask: Callable[[str], str]) -> list[SamplePart]:
    """Split `text`, to which `mask` has been applied, at each image. The parts' texts add up to `text` exactly."""
    offsets = find_segment_ends((mask(preview.preceding_text) for preview in previews), text)
    images = [preview._replace(alt_text=mask(preview.alt_text)) for preview in previews]
    spans = pairwise([0, *offsets, len(text)])
    return [
        SamplePart(text=text[start:end], image=image)
        for (start, end), image in zip(spans, [*images, None], strict=True)
    ]


def _encode_preview(data: bytes) -> str:
    buffer = io.BytesIO()
    with PIL.Image.open(io.BytesIO(data)) as image:
        image.draft(None, _PREVIEW_SIZE)
        preview = normalize_pixels(image)
        preview.thumbnail(_PREVIEW_SIZE)
        flatten_image(preview).save(buffer, "JPEG", quality=_PREVIEW_QUALITY)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
