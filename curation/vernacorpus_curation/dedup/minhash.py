"""The signature by which documents are compared for duplicates."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec, module_from_spec
from typing import TYPE_CHECKING

import numpy as np
import xxhash

from vernacorpus_core.text.words import CAPITAL, FULL_STOP, NEWLINE, UNSPACED, Words, split_words
from vernacorpus_curation.dedup.arrays import Array

if TYPE_CHECKING:
    from datasketch import MinHash

PERMUTATION_COUNT = 128
SHINGLE_WORDS = 5
# Keeps datasketch's shingle-by-permutation matrix in the CPU's cache.
_SHINGLE_CHUNK_SIZE = 512
# In a short page with several numbers, such as a forecast or a price list, the numbers are the content.
_MAX_NUMERIC_PAGE_WORDS = 120
_MIN_NUMERIC_PAGE_NUMBERS = 3
# Group 2 captures a number that is not part of a date or a time.
_NUMBER_PATTERN = re.compile(r"\d+([-./])\d+\1\d+|\d\d?:\d\d(?::\d\d)?|(\d+)")
_MIN_WRAP_WIDTH = 15
_MAX_WRAP_WIDTH = 200


@dataclass(slots=True)
class Signature:
    text_hash: str | None = None
    # The low 16 bits of each minimum.
    minhash: bytes | None = None
    # Set for a short page with several numbers: a hash of its words other than numbers, and a hash of its numbers.
    template_hash: str | None = None
    numbers_hash: str | None = None
    # The number of line breaks inside sentences, if the text is hard-wrapped.
    hard_wrap_count: int = 0


def compute_signature(blocks: Sequence[str], words: Words) -> Signature:
    """Compute the signature of the text in `blocks`. `words` is the segmentation of the blocks joined by newlines."""
    text = "\n".join(blocks)
    digest = xxhash.xxh3_128(text.encode())
    signature = Signature(text_hash=digest.hexdigest(), hard_wrap_count=_count_hard_wraps(words))
    if signature.hard_wrap_count and 2 * np.count_nonzero(words.flags & UNSPACED) > len(words):
        # In a script without spaces, wrapping splits words, which changes most shingles.
        text = text.replace("\n", "")
        words = split_words(text)
    if len(words):
        shingles = words.hash_ngrams(min(SHINGLE_WORDS, len(words))) >> np.uint64(32)
    else:
        shingles = np.array([digest.intdigest() >> 96], np.uint64)
    signature.minhash = _compute_minhash(shingles)
    if len(words) <= _MAX_NUMERIC_PAGE_WORDS and not words.has_letter.all():
        numbers = [number for _, number in _NUMBER_PATTERN.findall(text) if number]
        if len(numbers) >= _MIN_NUMERIC_PAGE_NUMBERS:
            signature.template_hash = xxhash.xxh3_64_hexdigest(words.hashes[words.has_letter].tobytes())
            signature.numbers_hash = xxhash.xxh3_64_hexdigest(" ".join(numbers).encode())
    return signature


@cache
def load_empty_minhash() -> MinHash:
    """Import only the module of MinHash. The package's __init__ imports SciPy, which takes half a second."""
    spec = None if "datasketch" in sys.modules else find_spec("datasketch")
    if spec:
        sys.modules["datasketch"] = module_from_spec(spec)
    try:
        from datasketch.minhash import MinHash
    finally:
        # A later `import datasketch` in the user's program must find no trace of the partial import.
        for name in [name for name in sys.modules if spec and name.partition(".")[0] == "datasketch"]:
            del sys.modules[name]
    return MinHash(PERMUTATION_COUNT, hashfunc=np.asarray, scheme="affine32")


def _compute_minhash(shingle_hashes: Array) -> bytes:
    minhash = load_empty_minhash().copy()
    for start in range(0, len(shingle_hashes), _SHINGLE_CHUNK_SIZE):
        # datasketch flattens the results of `hashfunc`, so one array saves a call for each shingle.
        minhash.update_batch([shingle_hashes[start : start + _SHINGLE_CHUNK_SIZE]])
    return bytes(minhash.hashvalues.astype("<u2"))


def _count_hard_wraps(words: Words) -> int:
    """Count the line breaks inside sentences. Return 0 unless there are at least 3 and they are half of all breaks."""
    last_words = (words.gap_flags[:-1] & NEWLINE).nonzero()[0]
    is_wrap = ((words.gap_flags[last_words] & FULL_STOP) | (words.flags[last_words + 1] & CAPITAL)) == 0
    min_count = max(3, len(last_words) / 2)
    if np.count_nonzero(is_wrap) < min_count:
        return 0
    line_widths = np.diff(words.starts[last_words + 1], prepend=0)
    wrap_count = int(np.count_nonzero(is_wrap & (line_widths >= _MIN_WRAP_WIDTH) & (line_widths <= _MAX_WRAP_WIDTH)))
    return wrap_count if wrap_count >= min_count else 0
