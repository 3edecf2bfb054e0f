"""A linear genre classifier over the word pieces of a multilingual vocabulary. tools/fit_text_genres.py trains it."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vernacorpus_core.text.excerpts import sample_excerpts

MODEL_PATH = Path(__file__).with_name("model.npz")
MAX_PIECE_LENGTH = 10
_MIN_TEXT_LENGTH = 150
_EXCERPT_COUNT = 4
_EXCERPT_LENGTH = 500
_SLOT_SHIFT = 12
_HASH_MULTIPLIER = np.uint32(0x9E3779B1)
_PIECE_LENGTHS = np.arange(1, MAX_PIECE_LENGTH + 1, dtype=np.uint8)[:, None]


class PieceTable:
    """A hash table of word pieces. A slot holds the first piece that hashes to it, and later ones are never found."""

    def __init__(self, piece_hashes: NDArray[np.uint32]) -> None:
        slots = piece_hashes >> _SLOT_SHIFT
        self._indexes = np.zeros(1 << (32 - _SLOT_SHIFT), np.int32)
        self._indexes[slots[::-1]] = np.arange(len(slots))[::-1]
        self._hashes = piece_hashes.take(self._indexes)

    def find_pieces(self, text: str) -> NDArray[np.int32]:
        """Return the distinct pieces in a sample of `text` that lie inside no longer piece."""
        sample = " ".join(["", *sample_excerpts(text, _EXCERPT_COUNT, _EXCERPT_LENGTH).lower().split()])
        hashes = hash_substrings(sample)
        slots = hashes >> _SLOT_SHIFT
        lengths = ((self._hashes.take(slots) == hashes) * _PIECE_LENGTHS).max(axis=0)
        ends = np.arange(len(lengths)) + lengths
        is_maximal = lengths > 0
        is_maximal[1:] &= ends[1:] > np.maximum.accumulate(ends)[:-1]
        starts = is_maximal.nonzero()[0]
        piece_slots = slots[lengths[starts] - 1, starts]
        return np.unique(self._indexes.take(piece_slots))


class _Model(NamedTuple):
    table: PieceTable
    genres: Sequence[str]
    # One row for each piece, and one column for each genre.
    weights: NDArray[np.int8]
    intercepts: NDArray[np.float64]


def hash_substrings(text: str) -> NDArray[np.uint32]:
    """Row n - 1 has the hash of the n characters at each offset of `text`, which is padded with line breaks."""
    characters = np.frombuffer((text + "\n" * MAX_PIECE_LENGTH).encode("utf-32-le", "replace"), np.uint32)
    hashes = np.empty((MAX_PIECE_LENGTH, len(text)), np.uint32)
    previous = np.ones(len(text), np.uint32)
    for offset in range(MAX_PIECE_LENGTH):
        hashes[offset] = ((previous ^ (previous >> 15)) + characters[offset : offset + len(text)]) * _HASH_MULTIPLIER
        previous = hashes[offset]
    return hashes


def classify_text_genre(text: str) -> str:
    """Return news, blog, forum, commerce or reference, or `other` for a text that is too short to classify."""
    if len(text) < _MIN_TEXT_LENGTH:
        return "other"
    model = _load_model()
    pieces = model.table.find_pieces(text)
    if not len(pieces):
        return "other"
    scores = model.weights.take(pieces, axis=0).mean(axis=0) + model.intercepts
    return model.genres[int(scores.argmax())]


@cache
def _load_model() -> _Model:
    with np.load(MODEL_PATH) as arrays:
        return _Model(
            table=PieceTable(arrays["piece_hashes"]),
            genres=arrays["genres"].tolist(),
            weights=arrays["weights"],
            intercepts=arrays["intercepts"],
        )
