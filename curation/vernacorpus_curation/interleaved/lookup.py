"""Finds the images that documents reference, in any file of the `decode` stage."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.queries import connect_database
from vernacorpus_curation.stages.runner import StageFile
from vernacorpus_curation.tables import open_parquet

# Of several responses for one URL, an opt-out takes precedence, and then a usable image.
_LOOKUP_QUERY = """
    WITH image_references AS MATERIALIZED (
        SELECT DISTINCT part, unnest(flatten([[image.url] || image.fallback_urls FOR image IN images])) AS url
        FROM documents JOIN verdicts USING (part, row)
        WHERE verdicts.stage IS NULL AND list_contains($locales, verdicts.locale)
    ), needed_urls AS (
        SELECT url FROM image_references UNION SELECT redirect_url FROM decoded SEMI JOIN image_references USING (url)
    ), responses AS MATERIALIZED (
        SELECT * EXCLUDE (data) FROM decoded SEMI JOIN needed_urls USING (url) QUALIFY row_number() OVER (
            PARTITION BY url ORDER BY drop_reason IS DISTINCT FROM 'opted_out', drop_reason NULLS FIRST,
            digest, redirect_url, source_urls
        ) = 1
    )
    SELECT image_references.part, image_references.url, image.part, image.row, image.drop_reason,
           list_concat(responses.source_urls, target.source_urls), image.width, image.height, image.format,
           image.byte_count, coalesce(image.digest, ''), image.perceptual_hash, image.thumbnail
    FROM image_references JOIN responses USING (url)
    LEFT JOIN responses target ON target.url = responses.redirect_url
    JOIN responses image ON image.url = coalesce(target.url, responses.url)
    ORDER BY image_references.part
"""


class ImageLocation(NamedTuple):
    """The file of the `decode` stage, and the row in it, that hold an image's bytes."""

    file_digest: str
    row_index: int


class ImageInfo(NamedTuple):
    """A `DecodedImage` without its bytes."""

    location: ImageLocation
    drop_reason: str | None
    source_urls: list[str]
    width: int
    height: int
    format: str
    byte_count: int
    digest: str
    perceptual_hash: int
    thumbnail: bytes

    @property
    def pixel_count(self) -> int:
        return self.width * self.height


def look_up_images(
    workspace: Workspace,
    parts: Sequence[tuple[StageFile, StageFile]],
    decoded_files: list[StageFile],
    locales: Sequence[str],
) -> Iterator[dict[str, ImageInfo]]:
    """For each pair of a documents file and its verdicts, yield by URL the images of the unrejected documents."""
    documents, verdicts = zip(*parts, strict=True)
    with connect_database(workspace, documents=documents, verdicts=verdicts, decoded=decoded_files) as connection:
        cursor = connection.execute(_LOOKUP_QUERY, {"locales": list(locales)})
        result = cursor.fetchone()
        for part_index in range(len(parts)):
            images = {}
            while result and result[0] == part_index:
                _, url, file_index, row_index, *fields = result
                location = ImageLocation(file_digest=decoded_files[file_index].digest, row_index=row_index)
                images[url] = ImageInfo(location, *fields)
                result = cursor.fetchone()
            yield images


def read_image_data(
    workspace: Workspace, decoded_files: Sequence[StageFile], locations: Iterable[ImageLocation]
) -> dict[ImageLocation, bytes]:
    """Read the bytes at each of `locations`, loading each row group once."""
    files_by_digest = {file.digest: file for file in decoded_files}
    image_data = {}
    for digest, file_locations in groupby(sorted(set(locations)), attrgetter("file_digest")):
        with workspace.open(files_by_digest[digest].name) as source:
            parquet_file = open_parquet(source)
            row_group_size = parquet_file.metadata.row_group(0).num_rows
            loaded_group_index = None
            for location in file_locations:
                group_index, index_in_group = divmod(location.row_index, row_group_size)
                if group_index != loaded_group_index:
                    column = parquet_file.read_row_group(group_index, ["data"], use_threads=False)["data"]
                    loaded_group_index = group_index
                image_data[location] = column[index_in_group].as_py()
    return image_data
