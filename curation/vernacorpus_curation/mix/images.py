"""Counts and names the images of interleaved rows."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def count_images(table: pa.Table) -> NDArray[np.int64]:
    """Return the number of images in each row."""
    if "images" not in table.column_names:
        return np.zeros(len(table), np.int64)
    row_indexes = pc.list_parent_indices(table["images"]).filter(pc.is_valid(pc.list_flatten(table["images"])))
    return np.bincount(row_indexes.to_numpy(), minlength=len(table))


def make_member_names(paths: Iterable[str | None]) -> list[str | None]:
    """Return the WebDataset name of each image of one row, such as 0.jpg and 1.png. None stands for a text."""
    names: list[str | None] = []
    image_count = 0
    for path in paths:
        names.append(path and f"{image_count}.{path.rpartition('.')[2].replace('jpeg', 'jpg')}")
        image_count += bool(path)
    return names


def list_member_names(table: pa.Table) -> set[str]:
    """Return the WebDataset names of the images of all rows."""
    if "images" not in table.column_names:
        return set()
    return {
        name
        for images in table["images"]
        if images.is_valid
        for name in make_member_names(pc.struct_field(images.values, "path").to_pylist())
        if name
    }
