"""The file formats of an export. Each encoder is deterministic: equal tables give equal bytes."""

import base64
import io
import re
import tarfile
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash
from isal import igzip

from vernacorpus_core.errors import UserError
from vernacorpus_curation.mix.images import make_member_names

ROW_GROUP_IMAGE_BYTES = 16 << 20
_MAX_ROW_GROUP_ROWS = 2000
# Arrow's JSON reader, which `datasets` uses, has this limit whatever its block size.
_MAX_JSON_LINE_BYTES = 1_000_000


class ExportFormat(NamedTuple):
    encode: Callable[[pa.Table], memoryview]
    extension: str


def _encode_parquet(table: pa.Table) -> memoryview:
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, table.schema, compression="zstd", write_statistics=False) as writer:
        for row_group in _iter_row_groups(table):
            writer.write_table(row_group)
    return memoryview(sink.getvalue())


def _encode_jsonl(table: pa.Table) -> memoryview:
    sink = io.BytesIO()
    with igzip.IGzipFile(fileobj=sink, mode="wb", mtime=0) as file:
        for row_group in _iter_row_groups(table):
            file.write(b"".join(map(_encode_json_line, row_group.to_pylist())))
    return sink.getbuffer()


def _encode_webdataset(table: pa.Table) -> memoryview:
    """A row becomes the tar members KEY.json, KEY.0.jpg, KEY.1.png and so on."""
    sink = io.BytesIO()
    rows = (row for row_group in _iter_row_groups(table) for row in row_group.to_pylist())
    with tarfile.open(fileobj=sink, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for index, row in enumerate(rows):
            # A repeated document needs a key of its own, and an input's id can hold a dot, which would end the key.
            key = f"{xxhash.xxh3_64_hexdigest(row['id'].encode())}-{index}"
            members = {}
            if images := row.get("images"):
                row["images"] = make_member_names(image and image["path"] for image in images)
                members = {name: image["bytes"] for name, image in zip(row["images"], images, strict=True) if image}
            for name, data in {"json": orjson.dumps(row), **members}.items():
                member = tarfile.TarInfo(f"{key}.{name}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
    return sink.getbuffer()


def _iter_row_groups(table: pa.Table) -> Iterator[pa.Table]:
    """Small row groups let loaders stream a shard. A row with more than ROW_GROUP_IMAGE_BYTES is a group by itself."""
    image_bytes = np.zeros(len(table), np.int64)
    if "image_bytes" in table.column_names:
        image_bytes = table["image_bytes"].fill_null(0).to_numpy()
    bytes_before = np.concatenate([[0], np.cumsum(image_bytes)])
    start = 0
    while start < len(table):
        end = int(np.searchsorted(bytes_before, bytes_before[start] + ROW_GROUP_IMAGE_BYTES, side="right")) - 1
        row_count = min(max(end - start, 1), _MAX_ROW_GROUP_ROWS)
        yield table.slice(start, row_count)
        start += row_count


def _encode_json_line(row: dict[str, Any]) -> bytes:
    line = orjson.dumps(_inline_images(row), option=orjson.OPT_APPEND_NEWLINE)
    if row.get("image_bytes") and len(line) >= _MAX_JSON_LINE_BYTES:
        raise UserError(
            f"With its images, the document {row['url']} takes {len(line):,} bytes as JSONL, and `load_dataset` cannot "
            f"read a line of {_MAX_JSON_LINE_BYTES:,} bytes or more. Use --format parquet or --format webdataset."
        )
    return line


def _inline_images(row: dict[str, Any]) -> dict[str, Any]:
    """Move each image's bytes into its `path` as a data: URL, because JSON has no binary type."""
    for image in filter(None, row.get("images") or ()):
        extension = image["path"].rpartition(".")[2]
        # `datasets` normalizes the URL as a path, which drops repeated and trailing slashes. Base64 ignores the spaces.
        encoded = re.sub("/(?=/|$)", "/ ", base64.b64encode(image["bytes"]).decode())
        image.update(bytes=None, path=f"data:image/{extension};base64,{encoded}")
    return row


FORMATS = {
    "parquet": ExportFormat(encode=_encode_parquet, extension="parquet"),
    "jsonl": ExportFormat(encode=_encode_jsonl, extension="jsonl.gz"),
    "webdataset": ExportFormat(encode=_encode_webdataset, extension="tar"),
}
