"""Replace the values of single rows in the output of the `extract` stage."""

import pyarrow as pa

from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner
from vernacorpus_curation.tables import merge_columns


def patch_parts(runner: StageRunner, stage: str, parts: list[StageFile], patches: list[StageFile]) -> list[StageFile]:
    """Apply each part's file of `patches`. A part whose file is empty stays the same file."""
    changed_indexes = [index for index, patch in enumerate(patches) if patch.rows]
    tasks = [(parts[index], patches[index]) for index in changed_indexes]
    patched_parts = dict(zip(changed_indexes, runner.run_single_file_stage(stage, _patch_part, tasks), strict=True))
    return [patched_parts.get(index, part) for index, part in enumerate(parts)]


def apply_patches(pages: pa.Table, patches: pa.Table) -> pa.Table:
    """`patches` has the index of a page in `row`, and new values in its other columns."""
    new_values = patches.drop_columns("row")
    old_values = pages.select(new_values.column_names)
    all_values = pa.concat_tables([old_values, new_values.cast(old_values.schema)])
    value_indexes = list(range(len(pages)))
    for patch_index, row_index in enumerate(patches["row"].to_pylist()):
        value_indexes[row_index] = len(pages) + patch_index
    return merge_columns(pages, all_values.take(value_indexes))


def _patch_part(output: StageOutput, part: StageFile, patch_file: StageFile) -> None:
    output.write(apply_patches(output.read(part), output.read(patch_file)))
