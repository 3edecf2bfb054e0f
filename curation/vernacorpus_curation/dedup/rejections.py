"""The rejections that corpus-wide steps write."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_curation.dedup.arrays import Array
from vernacorpus_curation.dedup.partitions import read_files
from vernacorpus_curation.stages.runner import StageFile, StageOutput


@dataclass(slots=True, kw_only=True)
class Rejection:
    """The stage and reason for which a corpus-wide step rejected a document."""

    doc: int
    stage: str
    reason: str
    detail: str
    # The locale of the surviving duplicate, if it differs from this document's.
    lost_to: str | None = None


def mark_survivors(output: StageOutput, batch_table: pa.Table, rejections: Sequence[StageFile]) -> Array:
    """Return a mask of the rows of a whole batch that neither their `stage` column nor `rejections` rejects."""
    is_survivor = np.array(pc.is_null(batch_table["stage"]))
    if rejections:
        rejected_docs = read_files(output, rejections, ["doc"])["doc"].to_numpy()
        is_survivor[rejected_docs - batch_table["doc"][0].as_py()] = False
    return is_survivor
