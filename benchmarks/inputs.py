"""Builds benchmark inputs from public data."""

import gzip
import json
import lzma
import random
import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from pathlib import Path

from isal import igzip
from warcio.archiveiterator import ArchiveIterator

DEFAULT_DATA = Path(__file__).resolve().parents[2] / "shared/data"
NEWS_FILE = "translations/news.jsonl.gz"
_TEXT_RUN = re.compile(rb"(?<=>)[^<>{}]{40,}(?=<)")
_SENTENCES_PER_PARAGRAPH = 4
_SENTENCES_PER_TEXT = 32

# The URL, the Content-Type and the body.
type HttpResponse = tuple[str, str, bytes]


def write_plan(path: Path, locales: object, **keys: object) -> Path:
    path.write_text(json.dumps({"name": "bench", "contact": "https://example.org/bench", "locales": locales, **keys}))
    return path


def write_warc(path: Path, responses: Iterable[HttpResponse]) -> Path:
    """Write a WARC file that is gzipped by record, with the headers that datatrove's reader needs."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for index, (url, content_type, body) in enumerate(responses):
            block = f"HTTP/1.1 200 OK\r\nContent-Type: {content_type}\r\n\r\n".encode() + body
            header = (
                f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Record-ID: <urn:bench:{index}>\r\nWARC-Target-URI: {url}\r\n"
                f"WARC-Date: 2026-01-01T00:00:00Z\r\nContent-Type: application/http; msgtype=response\r\n"
                f"WARC-Identified-Payload-Type: {content_type.partition(';')[0]}\r\n"
                f"Content-Length: {len(block)}\r\n\r\n"
            )
            file.write(igzip.compress(header.encode() + block + b"\r\n\r\n"))
    return path


def read_html_responses(warc: Path) -> Iterator[HttpResponse]:
    with lzma.open(warc) if warc.suffix == ".xz" else warc.open("rb") as file:
        for record in ArchiveIterator(file):
            content_type = record.http_headers.get_header("Content-Type", "") if record.rec_type == "response" else ""
            if "html" in content_type:
                yield record.rec_headers["WARC-Target-URI"], content_type, record.content_stream().read()


def write_all_pages(data: Path, directory: Path) -> Path:
    """Write the real pages of both extraction sets to one WARC file in `directory`."""
    sources = [data / "extraction/pages.warc.gz", data / "page-types/pages.warc.xz"]
    return write_warc(directory / "pages.warc.gz", chain.from_iterable(map(read_html_responses, sources)))


def generate_page_variants(warc: Path, count: int) -> Iterator[HttpResponse]:
    """Cycle through the pages of `warc`, with new hosts and shuffled words so that no two are duplicates."""
    responses = list(read_html_responses(warc))
    rng = random.Random(0)

    def shuffle_words(text_run: re.Match[bytes]) -> bytes:
        *words, last_word = text_run[0].split(b" ")
        return b" ".join([*rng.sample(words, len(words)), last_word])

    for index in range(count):
        _, content_type, body = responses[index % len(responses)]
        yield f"https://site{index // 20}.example/{index}", content_type, _TEXT_RUN.sub(shuffle_words, body)


@cache
def read_news_sentences(data: Path) -> dict[str, list[str]]:
    """Return the sentences of the news set by language."""
    sentences_by_language: dict[str, list[str]] = {}
    for line in gzip.decompress((data / NEWS_FILE).read_bytes()).splitlines():
        article = json.loads(line)
        sentences_by_language.setdefault(article["language"], []).extend(article["sentences"])
    return sentences_by_language


def generate_news_texts(data: Path, languages: Iterable[str], count: int) -> Iterator[str]:
    """For each language, yield `count` texts of eight paragraphs, sampled from the sentences of the news set."""
    rng = random.Random(0)
    for language in languages:
        sentences = read_news_sentences(data)[language]
        for _ in range(count):
            sample = rng.sample(sentences, _SENTENCES_PER_TEXT)
            starts = range(0, _SENTENCES_PER_TEXT, _SENTENCES_PER_PARAGRAPH)
            yield "\n".join(" ".join(sample[start : start + _SENTENCES_PER_PARAGRAPH]) for start in starts)


def render_page(text: str) -> bytes:
    paragraphs = "".join(f"<p>{line}</p>" for line in text.replace("&", "&amp;").replace("<", "&lt;").split("\n"))
    return f"<html><body><article>{paragraphs}</article></body></html>".encode()
