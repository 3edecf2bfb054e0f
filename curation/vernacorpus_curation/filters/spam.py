"""Measures the density of adult and gambling terms."""

from collections import Counter
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vernacorpus_core.text.words import Words, split_words

_TOPICS = ("adult", "gambling")
_REPORTING_TOPIC = "reporting"
# Spam in any language uses English terms.
_SHARED_TERMS_LANGUAGE = "eng"
_MIN_DISTINCT_TERMS = 3
_BUCKET_COUNT = 1 << 16
_MAX_PREFIX_LENGTH = 4
_BYTES_PER_CHARACTER = 4


class _SpamTerm(NamedTuple):
    topic: str
    utf32_bytes: bytes
    # A stem matches the start of a word.
    is_stem: bool
    # An ambiguous term has harmless uses, and counts only together with unambiguous terms.
    is_ambiguous: bool


class _Lexicon(NamedTuple):
    # For each prefix length, which hash buckets contain a term.
    bucket_tables: dict[int, NDArray[np.bool_]]
    # By prefix length and bucket, longest term first.
    terms: dict[tuple[int, int], list[_SpamTerm]]


def measure_spam_terms(words: Words, language: str) -> list[float]:
    """Return the share of `words` that are adult terms, and the share that are gambling terms.

    A news report or a health page on such a subject also has the terms of reporting, each of which offsets one term.
    """
    term_counts = _count_terms(words, _load_lexicon(language, _TOPICS))
    match_counts = [_count_topic_matches(term_counts, topic) for topic in _TOPICS]
    if not any(match_counts):
        return [0.0] * len(_TOPICS)
    reporting_counts = _count_terms(words, _load_lexicon(language, (_REPORTING_TOPIC,)))
    offset = reporting_counts.total() if len(reporting_counts) >= _MIN_DISTINCT_TERMS else 0
    return [max(0, match_count - offset) / len(words) for match_count in match_counts]


def _count_terms(words: Words, lexicon: _Lexicon) -> Counter[_SpamTerm]:
    # A vectorized hash of each word's first characters selects the few candidates that are compared in Python.
    text_bytes = words.characters.tobytes()
    terms_by_start: dict[int, _SpamTerm] = {}
    for prefix_length, buckets in enumerate(_hash_prefixes(words.characters, words.starts), 1):
        table = lexicon.bucket_tables.get(prefix_length)
        if table is None or not len(candidates := table.take(buckets).nonzero()[0]):
            continue
        for start, bucket in zip(words.starts[candidates].tolist(), buckets[candidates].tolist(), strict=True):
            for term in lexicon.terms[prefix_length, bucket]:
                is_prefix = text_bytes.startswith(term.utf32_bytes, _BYTES_PER_CHARACTER * start)
                if is_prefix and (term.is_stem or _ends_at_word_boundary(words, start, term)):
                    terms_by_start[start] = term
                    break
    return Counter(terms_by_start.values())


def _count_topic_matches(term_counts: Counter[_SpamTerm], topic: str) -> int:
    """Require three distinct terms and cap the most frequent one, since an article repeats its subject."""
    counts = [count for term, count in term_counts.items() if term.topic == topic]
    unambiguous_counts = [count for term, count in term_counts.items() if term.topic == topic and not term.is_ambiguous]
    if len(counts) < _MIN_DISTINCT_TERMS or len(unambiguous_counts) < 2:
        return 0
    return min(sum(counts), 3 * (sum(counts) - max(counts)), 3 * sum(unambiguous_counts))


def _ends_at_word_boundary(words: Words, start: int, term: _SpamTerm) -> bool:
    end = start + len(term.utf32_bytes) // _BYTES_PER_CHARACTER
    last_word = words.starts.searchsorted(end) - 1
    return bool(words.starts[last_word] + words.lengths[last_word] == end)


def _hash_prefixes(characters: NDArray[np.uint32], starts: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    """Return, for each prefix length from 1, the bucket of the prefix at each of `starts`."""
    buckets = [characters.take(starts).astype(np.int64) & (_BUCKET_COUNT - 1)]
    for offset in range(1, _MAX_PREFIX_LENGTH):
        buckets.append((buckets[-1] * 40503 + characters[offset:].take(starts)) & (_BUCKET_COUNT - 1))
    return buckets


@cache
def _load_lexicon(language: str, topics: tuple[str, ...]) -> _Lexicon:
    entries = []
    for line in files(__package__).joinpath("spam_terms.tsv").read_text("utf-8").splitlines():
        if not line.startswith("#"):
            languages, topic, term_list = line.split("\t")
            if topic in topics and {language, _SHARED_TERMS_LANGUAGE} & set(languages.split()):
                entries += [(topic, pattern) for pattern in term_list.split(", ")]
    entries.sort(key=lambda entry: -len(entry[1]))
    spellings = [pattern.strip("?*") for _, pattern in entries]
    # split_words applies the same case folding as it does to documents.
    characters = split_words(" ".join(spellings)).characters
    starts = np.cumsum([0] + [len(spelling) + 1 for spelling in spellings[:-1]])
    buckets = _hash_prefixes(characters, starts)
    lexicon = _Lexicon(bucket_tables={}, terms={})
    for index, ((topic, pattern), spelling, start) in enumerate(zip(entries, spellings, starts, strict=True)):
        prefix_length = min(_MAX_PREFIX_LENGTH, len(spelling))
        bucket = int(buckets[prefix_length - 1][index])
        if prefix_length not in lexicon.bucket_tables:
            lexicon.bucket_tables[prefix_length] = np.zeros(_BUCKET_COUNT, np.bool_)
        lexicon.bucket_tables[prefix_length][bucket] = True
        term = _SpamTerm(
            topic=topic,
            utf32_bytes=characters[start : start + len(spelling)].tobytes(),
            is_stem="*" in pattern,
            is_ambiguous="?" in pattern,
        )
        lexicon.terms.setdefault((prefix_length, bucket), []).append(term)
    return lexicon
