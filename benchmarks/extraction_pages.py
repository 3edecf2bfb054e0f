"""Reads the labelled pages on which extraction is trained and evaluated, and computes the F1 score."""

import gzip
import json
import lzma
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from warcio.archiveiterator import ArchiveIterator

# No model is trained on these sources.
HELD_OUT_SOURCES = ("daniel", "polish")


class LabelledPage(NamedTuple):
    # url, source and headline, and either the main `text` or snippets that it must be `with` and `without`.
    gold: dict[str, Any]
    body: bytes
    content_type: str


def read_labelled_pages(data_directory: Path) -> Iterator[LabelledPage]:
    directory = data_directory / "extraction"
    with (directory / "pages.warc.gz").open("rb") as warc:
        yield from _read_pages(directory, warc)


def read_typed_pages(data_directory: Path) -> Iterator[LabelledPage]:
    """Yield WCXB's pages. Their gold records have a `page_type`, which is also their `source`."""
    directory = data_directory / "page-types"
    with lzma.open(directory / "pages.warc.xz") as warc:
        for page in _read_pages(directory, warc):
            page.gold["source"] = page.gold["page_type"]
            yield page


def _read_pages(directory: Path, warc: IO[bytes]) -> Iterator[LabelledPage]:
    with gzip.open(directory / "gold.jsonl.gz") as lines:
        for line, record in zip(lines, ArchiveIterator(warc), strict=True):
            body = record.content_stream().read()
            yield LabelledPage(gold=json.loads(line), body=body, content_type=record.http_headers["Content-Type"])


def split_words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def remove_whitespace(text: str) -> str:
    """Normalise `text` to NFKC and remove all its whitespace."""
    return "".join(unicodedata.normalize("NFKC", text).split())


def list_eight_grams(text: str) -> list[str]:
    return [text[start : start + 8] for start in range(len(text) - 7)]


def compute_f1(gold: dict[str, Any], text: str) -> float:
    """Return the F1 of `text` over words for WCXB's pages, as its leaderboard does.

    For other pages it is over character 8-grams or over snippets, ignoring whitespace and the headline.
    """
    if "page_type" in gold:
        expected = Counter(split_words(gold["text"]))
        actual = Counter(split_words(text))
        return 2 * (expected & actual).total() / (expected.total() + actual.total()) if expected or actual else 1.0
    headline = remove_whitespace(gold["headline"])
    text = remove_whitespace(text).replace(headline, "")
    if "text" in gold:
        expected = Counter(list_eight_grams(remove_whitespace(gold["text"]).replace(headline, "")))
        actual = Counter(list_eight_grams(text))
        return 2 * (expected & actual).total() / (expected.total() + actual.total() or 1)
    matches = {
        key: [snippet in text for snippet in map(remove_whitespace, gold[key]) if snippet not in headline]
        for key in ("with", "without")
    }
    true_positives = sum(matches["with"])
    false_positives = sum(matches["without"])
    if not matches["with"]:
        return float(false_positives == 0)
    return 2 * true_positives / (true_positives + false_positives + len(matches["with"]))


def average_by_source(scores: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Return the mean of the (source, score) pairs for each source, and for "all"."""
    scores_by_source = defaultdict(list)
    for source, score in scores:
        scores_by_source[source].append(score)
        scores_by_source["all"].append(score)
    return {source: round(sum(values) / len(values), 3) for source, values in sorted(scores_by_source.items())}
