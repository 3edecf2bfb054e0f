"""Arranges a document's text and images in reading order, in the columns of the OBELICS data set."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import orjson
import pyarrow as pa
import xxhash

from vernacorpus_core.plan.sections.pii import PiiSettings
from vernacorpus_core.text.alignment import find_segment_ends
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.interleaved.lookup import ImageLocation, read_image_data
from vernacorpus_curation.pii import mask_text
from vernacorpus_curation.stages.runner import StageFile
from vernacorpus_curation.tables import merge_columns, to_table

_BATCH_BYTES = 32 << 20
# With this schema metadata, Hugging Face `datasets` decodes the `images` column as images.
_HUGGING_FACE_METADATA = {"huggingface": orjson.dumps({"info": {"features": {"images": [{"_type": "Image"}]}}})}


class EncodedImage(NamedTuple):
    bytes: bytes
    path: str


@dataclass(slots=True)
class InterleavedColumns:
    """At each index, exactly one of `texts` and `images` is not null. Two texts are never adjacent."""

    texts: list[str | None] = field(default_factory=list)
    images: list[EncodedImage | None] = field(default_factory=list)
    # A JSON list that is aligned with `images`: each image's URL, alt text, caption, size, format and SHA-256.
    metadata: str = ""
    image_bytes: int = 0


def interleave_documents(
    workspace: Workspace, corpus: pa.Table, contents: pa.Table, decoded_files: list[StageFile], pii: PiiSettings
) -> Iterator[pa.Table]:
    """Yield `corpus` with the interleaved columns added, in batches that fit in memory.

    `contents` has the final `blocks`, the `extracted_blocks`, and the `kept` and `pictures` of each row of `corpus`.
    """
    documents = merge_columns(corpus.select(["locale"]), contents).to_pylist()
    byte_counts = (sum(image["byte_count"] for image in document["pictures"]) for document in documents)
    cumulative_bytes = list(accumulate(byte_counts))
    for _, batch in groupby(range(len(documents)), lambda index: cumulative_bytes[index] // _BATCH_BYTES):
        indexes = list(batch)
        locations = (ImageLocation(**image["location"]) for index in indexes for image in documents[index]["pictures"])
        image_data = read_image_data(workspace, decoded_files, locations)
        rows = [_interleave_document(documents[index], image_data, pii) for index in indexes]
        table = merge_columns(corpus.take(indexes), to_table(rows, InterleavedColumns))
        yield table.replace_schema_metadata(_HUGGING_FACE_METADATA)


def _interleave_document(
    document: dict[str, Any], image_data: dict[ImageLocation, bytes], pii: PiiSettings
) -> InterleavedColumns:
    columns = InterleavedColumns()
    metadata: list[dict[str, str | int] | None] = []

    def mask(text: str) -> str:
        return mask_text(text, document["locale"], pii)

    for is_text, items in groupby(_iter_items(document, mask), lambda item: isinstance(item, str)):
        if is_text:
            # A Markdown block starts with the empty line that separates it from the previous one.
            columns.texts.append("\n".join(items).lstrip("\n"))
            columns.images.append(None)
            metadata.append(None)
            continue
        for image in items:
            data = image_data[ImageLocation(**image["location"])]
            columns.texts.append(None)
            columns.images.append(EncodedImage(bytes=data, path=f"{xxhash.xxh3_64_hexdigest(data)}.{image['format']}"))
            columns.image_bytes += len(data)
            metadata.append(
                {
                    "src": image["url"],
                    "alt_text": mask(image["alt_text"]),
                    "caption": mask(image["caption"]),
                    "original_width": image["width"],
                    "original_height": image["height"],
                    "format": image["format"],
                    "sha256": hashlib.sha256(data).hexdigest(),
                }
            )
    columns.metadata = orjson.dumps(metadata).decode()
    return columns


def _iter_items(document: dict[str, Any], mask: Callable[[str], str]) -> Iterator[Any]:
    """Yield the document's pieces of text and its images, in reading order."""
    inner_images = defaultdict(list)
    preceding_images = defaultdict(list)
    for image in sorted(document["pictures"], key=itemgetter("position")):
        if image["offset"] is None:
            preceding_images[image["position"]].append(image)
        else:
            inner_images[image["position"] - 1].append(image)
    kept_indexes = set(document["kept"])
    for index, block in enumerate(document["blocks"]):
        yield from preceding_images.get(index, ())
        if index not in kept_indexes:
            yield from inner_images.get(index, ())
        elif index in inner_images:
            yield from _split_block(block, document["extracted_blocks"][index], inner_images[index], mask)
        else:
            yield block
    yield from preceding_images[len(document["blocks"])]


def _split_block(
    block: str, extracted_block: str, images: list[dict[str, Any]], mask: Callable[[str], str]
) -> Iterator[Any]:
    """The offsets of `images` refer to `extracted_block`, from which masking and Markdown have made `block`."""
    segments = (extracted_block[start:end] for start, end in pairwise([0, *map(itemgetter("offset"), images)]))
    offsets = find_segment_ends(map(mask, segments), block)
    for (start, end), image in zip(pairwise([0, *offsets, len(block)]), [*images, None], strict=True):
        if piece := (block[start:end].strip() if start else block[:end].rstrip()):
            yield piece
        if image:
            yield image
