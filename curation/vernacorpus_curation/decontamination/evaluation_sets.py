"""Reads every text field of an evaluation set, and writes the index of its windows."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from vernacorpus_core.progress import Progress
from vernacorpus_core.text.unicode import clean_text
from vernacorpus_curation.decontamination.files import iter_evaluation_rows
from vernacorpus_curation.decontamination.windows import Windows, select_windows
from vernacorpus_curation.dedup.arrays import Array, mark_run_starts, sort_unique
from vernacorpus_curation.readers.shards import InputSpan
from vernacorpus_curation.stages.runner import StageOutput

_BATCH_CHARACTERS = 300_000
# No shorter string has a window.
_MIN_FIELD_CHARACTERS = 12
# A window that occurs this often in distinct texts is a formula, such as the stem of a question.
_MIN_FORMULA_COUNT = 5
# A text with this many such windows, about 45 words, quotes a passage that several questions share.
_MIN_PASSAGE_WINDOWS = 12
# A short text that is repeated in this share of the rows is an instruction.
_MIN_INSTRUCTION_SHARE = 0.1


def index_evaluation_set(output: StageOutput, spans: list[InputSpan]) -> None:
    """Write the sorted window `hash` values with their `text` indexes, and then the `position` of each text."""
    hash_chunks = [np.zeros(0, np.uint64)]
    index_chunks = [np.zeros(0, np.uint32)]
    text_hash_chunks = [np.zeros(0, np.uint64)]
    position_chunks = []
    text_count = 0
    row_count = 0
    progress = Progress()
    for texts, positions in _iter_text_batches(spans):
        windows, text_hashes = select_windows(texts)
        hash_chunks.append(windows.hashes)
        index_chunks.append((windows.text_indexes + text_count).astype(np.uint32))
        text_hash_chunks.append(text_hashes)
        position_chunks.append(pa.array(positions, pa.string()))
        text_count += len(texts)
        row_count += len(set(positions))
        progress.show(f"decontaminate: indexed {text_count:,} texts")
    windows = Windows(hashes=np.concatenate(hash_chunks), text_indexes=np.concatenate(index_chunks))
    del hash_chunks, index_chunks
    windows = _drop_repeated_texts(windows, np.concatenate(text_hash_chunks), row_count)
    windows = _drop_formulas(windows, text_count)
    order = np.argsort(windows.hashes, kind="stable")
    windows = Windows(hashes=windows.hashes[order], text_indexes=windows.text_indexes[order])
    del order
    windows = _filter_windows(windows, mark_run_starts(windows.hashes))
    output.write(pa.table({"hash": windows.hashes, "text": windows.text_indexes}))
    output.write(pa.table({"position": pa.chunked_array(position_chunks, pa.string())}))


def _filter_windows(windows: Windows, mask: Array) -> Windows:
    return Windows(hashes=windows.hashes[mask], text_indexes=windows.text_indexes[mask])


def _drop_repeated_texts(windows: Windows, text_hashes: Array, row_count: int) -> Windows:
    """Keep the windows of only the first copy of each text, and none of an instruction."""
    _, first_indexes, copy_counts = np.unique(text_hashes, return_index=True, return_counts=True)
    window_counts = np.bincount(windows.text_indexes, minlength=len(text_hashes))[first_indexes]
    is_frequent = copy_counts >= max(_MIN_FORMULA_COUNT, _MIN_INSTRUCTION_SHARE * row_count)
    is_kept = np.zeros(len(text_hashes), np.bool_)
    is_kept[first_indexes] = ~is_frequent | (window_counts >= _MIN_PASSAGE_WINDOWS)
    return _filter_windows(windows, is_kept[windows.text_indexes])


def _drop_formulas(windows: Windows, text_count: int) -> Windows:
    """Drop each formula, and the windows next to it, which add too few words to be distinctive."""
    sorted_hashes = np.sort(windows.hashes)
    run_starts = sorted_hashes[: 1 - _MIN_FORMULA_COUNT]
    shared_hashes = sort_unique(run_starts[run_starts == sorted_hashes[_MIN_FORMULA_COUNT - 1 :]])
    del sorted_hashes, run_starts
    if not len(shared_hashes):
        return windows
    is_shared = shared_hashes.take(np.searchsorted(shared_hashes, windows.hashes), mode="clip") == windows.hashes
    has_passage = np.bincount(windows.text_indexes[is_shared], minlength=text_count) >= _MIN_PASSAGE_WINDOWS
    is_same_text = windows.text_indexes[1:] == windows.text_indexes[:-1]
    is_formula = is_shared.copy()
    is_formula[1:] |= is_shared[:-1] & is_same_text
    is_formula[:-1] |= is_shared[1:] & is_same_text
    return _filter_windows(windows, ~is_formula | has_passage[windows.text_indexes])


def _iter_text_batches(spans: list[InputSpan]) -> Iterator[tuple[list[str], list[str]]]:
    """Yield lists of texts, each with the list of their rows' positions."""
    texts: list[str] = []
    positions: list[str] = []
    character_count = 0
    for span in spans:
        prefix = f"{Path(span.name).name}, " if len(spans) > 1 else ""
        for row in iter_evaluation_rows(span):
            for text in _iter_strings(row.value):
                texts.append(clean_text(text))
                positions.append(prefix + row.position)
                character_count += len(text)
                if character_count >= _BATCH_CHARACTERS:
                    yield texts, positions
                    texts = []
                    positions = []
                    character_count = 0
    if texts:
        yield texts, positions


def _iter_strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        # A page that links to a row's source does not contain the row.
        is_url = value.startswith(("http://", "https://")) and " " not in value
        if len(value) >= _MIN_FIELD_CHARACTERS and not is_url:
            yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iter_strings(item)
