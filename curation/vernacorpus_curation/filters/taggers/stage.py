"""The `tag` stages: one for each tagger, which scores the documents that have passed the cheap rules."""

import math
import traceback
from collections.abc import Sequence
from itertools import batched
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.errors import UserError
from vernacorpus_curation.filters.taggers.base import (
    NON_PROSE_KINDS,
    BuiltinTagger,
    Document,
    InvalidScoresError,
    Tagger,
)
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner
from vernacorpus_curation.tables import merge_columns, take_list_items

_BATCH_DOCUMENTS = 256
_RERUN_ADVICE = "Correct it and run the command again: finished stages are kept."


def run_tagger(
    runner: StageRunner, tagger: Tagger, documents: list[StageFile], verdicts: list[StageFile]
) -> list[StageFile]:
    """Return a file for each part, with one column under the tagger's name. It is null for rejected documents."""
    tasks = [(*files, tagger) for files in zip(documents, verdicts, strict=True)]
    # With one worker a tagger runs in this process, since a debugger and an initialised GPU do not survive a fork.
    isolate = runner.has_several_workers and not isinstance(tagger, BuiltinTagger)
    return runner.run_single_file_stage(f"tag/{tagger.name}", _tag_part, tasks, isolate=isolate)


def _tag_part(output: StageOutput, documents: StageFile, verdicts: StageFile, tagger: Tagger) -> None:
    verdict_table = output.read(verdicts, ["stage", "language", "locale"])
    rows = np.flatnonzero(pc.is_null(verdict_table["stage"]).to_numpy())
    scores = np.full(len(verdict_table), np.nan)
    if len(rows):
        tagger.load()
        pages = output.read(documents, ["url", "file_path", "position", "blocks", "kinds", "kept"])
        table = merge_columns(pages, verdict_table).take(rows)
        texts = join_kept_blocks(table, is_prose_only=isinstance(tagger, BuiltinTagger))
        records = table.drop_columns(["blocks", "kinds", "kept"]).append_column("text", texts).to_pylist()
        if output.is_recovering:
            _report_fatal_document(output, tagger, records)
        batches = batched(records, _BATCH_DOCUMENTS, strict=False)
        scores[rows] = [score for batch in batches for score in _score_batch(tagger, batch)]
    output.write(pa.table({tagger.name: pa.array(scores, mask=np.isnan(scores))}))


def join_kept_blocks(table: pa.Table, is_prose_only: bool) -> pa.Array:
    blocks = take_list_items(table["blocks"], table["kept"])
    if is_prose_only:
        is_prose = ~np.isin(take_list_items(table["kinds"], table["kept"]).values.to_numpy(), NON_PROSE_KINDS)
        offsets = np.concatenate([[0], is_prose.cumsum()])[blocks.offsets.to_numpy()]
        blocks = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), blocks.values.filter(is_prose))
    return pc.binary_join(blocks, "\n")


def _report_fatal_document(output: StageOutput, tagger: Tagger, records: Sequence[dict[str, Any]]) -> None:
    """After a crash, score each document alone. Raise `UserError` for one that has ended the worker repeatedly."""
    for record in records:
        location = _format_location(record)
        if cause := output.fatal_records.get(location):
            raise UserError(f"The tagger '{tagger.name}' ended its worker on {location}: {cause}. {_RERUN_ADVICE}")
        output.mark_current_record(location)
        _score_batch(tagger, [record])
    output.mark_current_record("")


def _format_location(record: dict[str, Any]) -> str:
    return f"{record['url'] or 'a document'} ({record['file_path']}, {record['position']})"


def _score_batch(tagger: Tagger, records: Sequence[dict[str, Any]]) -> list[float]:
    """If the tagger fails, raise a `UserError` that names the first document on which it fails alone."""
    documents = [
        Document(text=record["text"], url=record["url"], language=record["language"], locale=record["locale"])
        for record in records
    ]
    try:
        return _validate_scores(list(tagger.score_documents(documents)), len(documents))
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        if len(records) > 1:
            for record in records:
                _score_batch(tagger, [record])
        subject = f"a batch of {len(records)} documents that starts with " if len(records) > 1 else ""
        location = _format_location(records[0])
        raise UserError(
            f"The tagger '{tagger.name}' failed on {subject}{location}: {_describe_error(error)}. {_RERUN_ADVICE}"
        ) from error


def _validate_scores(values: list[Any], expected_count: int) -> list[float]:
    if len(values) != expected_count:
        raise InvalidScoresError(f"it returned {len(values)} scores instead of {expected_count}")
    for value in values:
        if value is not None and not (hasattr(value, "__float__") and not math.isinf(value)):
            raise InvalidScoresError(f"it returned {value!r:.60}, which is not a finite number")
    return [math.nan if value is None else float(value) for value in values]


def _describe_error(error: BaseException) -> str:
    if isinstance(error, InvalidScoresError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{error!r:.300} in {frame.filename}, line {frame.lineno}"
