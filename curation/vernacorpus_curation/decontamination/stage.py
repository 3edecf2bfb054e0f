"""The `decontaminate` stage: finds, for each document, a row of an evaluation set with which it shares a window."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_curation.decontamination.evaluation_sets import index_evaluation_set
from vernacorpus_curation.decontamination.files import list_evaluation_spans
from vernacorpus_curation.decontamination.windows import WINDOW_LENGTHS, LetterSequence
from vernacorpus_curation.dedup.arrays import Array, get_arrays
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner
from vernacorpus_curation.stages.shared_values import SharedValue

logger = logging.getLogger(__name__)

_BATCH_CHARACTERS = 100_000
# The lookup table has at least this many slots for each window, so that few of a document's hashes need a search.
_SLOTS_PER_WINDOW = 16
_MAX_SLOT_BITS = 28


class SetIndex(NamedTuple):
    name: str
    windows: StageFile
    positions: StageFile


def get_set_names(paths: Sequence[str]) -> list[str]:
    """Name each set by the fewest trailing components of its path that distinguish the sets."""
    all_parts = [Path(path).parts for path in paths]
    depth = 1
    while len({parts[-depth:] for parts in all_parts}) < len(set(all_parts)):
        depth += 1
    return ["/".join(parts[-depth:]) for parts in all_parts]


def index_evaluation_sets(runner: StageRunner, paths: Sequence[str]) -> list[SetIndex]:
    tasks = [(list_evaluation_spans(path),) for path in paths]
    results = runner.run_stage("decontaminate/index", index_evaluation_set, tasks)
    indexes = [
        SetIndex(name=name, windows=windows, positions=positions)
        for name, (windows, positions) in zip(get_set_names(paths), results, strict=True)
    ]
    for index in indexes:
        if not index.windows.rows:
            logger.warning("The evaluation set %s has no text that is long enough to match a document.", index.name)
    return indexes


def find_contamination(runner: StageRunner, indexes: list[SetIndex], documents: list[StageFile]) -> list[StageFile]:
    """Return a file for each part, whose `detail` is the set and the row that a document matches, or null."""
    tasks = [(part, indexes) for part in documents]
    with _SHARED_MATCHER.clear_on_exit():
        return runner.run_single_file_stage("decontaminate/match", _match_part, tasks)


class _WindowMatcher:
    """Looks up hashes in all sets at once: first in a table of their leading bits, and then by binary search."""

    def __init__(self, output: StageOutput, indexes: list[SetIndex]) -> None:
        self._sets = {
            set_index: get_arrays(output.read(index.windows), "hash", "text")
            for set_index, index in enumerate(indexes)
            if index.windows.rows
        }
        slot_count = _SLOTS_PER_WINDOW * sum(index.windows.rows for index in indexes)
        slot_bits = min(_MAX_SLOT_BITS, max(20, slot_count.bit_length()))
        self._shift = np.uint64(64 - slot_bits)
        self._is_occupied = np.zeros(1 << slot_bits, np.bool_)
        for hashes, _ in self._sets.values():
            self._is_occupied[hashes >> self._shift] = True
        # The row of each text of each set.
        self.positions = [output.read(index.positions)["position"] for index in indexes]

    def match_texts(self, texts: list[str]) -> dict[int, tuple[int, int]]:
        """Map the index of each of `texts` that matches to the indexes of the first such set and of its first text."""
        letters = LetterSequence(texts)
        matches: dict[int, tuple[int, int]] = {}
        for length in WINDOW_LENGTHS.tolist():
            hashes = letters.hash_all_ranges(length)
            offsets = np.flatnonzero(self._is_occupied.take((hashes >> self._shift).view(np.int64)))
            rows = np.searchsorted(letters.text_bounds, offsets, "right") - 1
            is_in_one_text = offsets + length <= letters.text_bounds[rows + 1]
            for row, match in self._search_sets(hashes[offsets[is_in_one_text]], rows[is_in_one_text]):
                matches[row] = min(match, matches.get(row, match))
        return matches

    def _search_sets(self, hashes: Array, rows: Array) -> Iterator[tuple[int, tuple[int, int]]]:
        for set_index, (set_hashes, text_indexes) in self._sets.items():
            entries = np.searchsorted(set_hashes, hashes) % len(set_hashes)
            is_match = set_hashes[entries] == hashes
            for row, text_index in zip(rows[is_match].tolist(), text_indexes[entries[is_match]].tolist(), strict=True):
                yield row, (set_index, text_index)


_SHARED_MATCHER = SharedValue[_WindowMatcher]()


def _match_part(output: StageOutput, documents: StageFile, indexes: list[SetIndex]) -> None:
    table = output.read(documents, ["stage", "title", "blocks"])
    rows = np.flatnonzero(np.array(pc.is_null(table["stage"])))
    candidates = table.take(rows)
    texts = pc.binary_join_element_wise(candidates["title"], pc.binary_join(candidates["blocks"], "\n"), "\n")
    batch_indexes = np.cumsum(pc.utf8_length(texts).to_numpy()) // _BATCH_CHARACTERS
    matcher = _SHARED_MATCHER.get_or_load(tuple(indexes), partial(_WindowMatcher, output, indexes))
    matches = {}
    for batch in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(batch_indexes)) + 1):
        for index, match in matcher.match_texts(texts.take(batch).to_pylist()).items():
            matches[rows[batch[index]]] = match
    details: list[str | None] = [None] * len(table)
    for row, (set_index, text_index) in matches.items():
        details[row] = f"{indexes[set_index].name}, {matcher.positions[set_index][text_index].as_py()}"
    output.write(pa.table({"detail": pa.array(details, pa.string())}))
