"""The `page_type` stage rejects the documents whose type the plan does not list."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.text.page_types import PageType
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner
from vernacorpus_curation.tables import merge_columns


def filter_by_page_type(
    runner: StageRunner, page_types: Sequence[PageType], documents: list[StageFile], placements: list[StageFile]
) -> list[StageFile]:
    """Return `placements` with other types rejected. It runs before dedup, so that an archive displaces no post."""
    type_names = sorted({page_type.value for page_type in page_types})
    tasks = [(*files, type_names) for files in zip(documents, placements, strict=True)]
    return runner.run_single_file_stage("page_type", _reject_in_part, tasks)


def _reject_in_part(output: StageOutput, documents: StageFile, placements: StageFile, type_names: list[str]) -> None:
    table = output.read(placements)
    page_types = output.read(documents, ["page_type"])["page_type"]
    is_rejected = pc.and_(pc.is_null(table["stage"]), pc.invert(pc.is_in(page_types, pa.array(type_names))))
    details = pc.binary_join_element_wise("its type is", page_types, "and the plan's page_types do not list it", " ")
    verdict = {"stage": "page_type", "reason": "page_type", "detail": details}
    columns = {name: pc.if_else(is_rejected, value, table[name]) for name, value in verdict.items()}
    output.write(merge_columns(table, pa.table(columns)))
