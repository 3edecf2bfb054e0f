"""Classifies a page's genre from its seed's label, its URL and its markup. genres.toml lists the evidence."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import islice, takewhile
from pathlib import Path
from urllib.parse import unquote

from turbohtml import Document

from vernacorpus_core.text.extraction.metadata import PageMetadata, read_page_metadata
from vernacorpus_core.text.page_types import PageType
from vernacorpus_core.text.parsing import select_first_match
from vernacorpus_core.text.urls import get_host, split_origin

type _Evidence = Iterator[tuple[str, int]]

# The score that each key of genres.toml adds. In a tie, the genre that comes first in that file wins.
_EVIDENCE_WEIGHTS = {
    "hosts": 10,
    "host_words": 4,
    "host_parts": 2,
    "path_segments": 3,
    "path_words": 2,
    "types": 4,
    "generators": 6,
    "selector": 4,
    "sections": 4,
}
_MIN_GENRE_SCORE = 2
# A forum overrides the seed's label only if both the URL and the markup indicate one.
_MIN_FORUM_OVERRIDE_SCORE = 7
_MAX_MENU_LINKS = 100
# A link with this much text wraps the page's content, so the menu has ended.
_MAX_LINK_TEXT_LENGTH = 100_000
_MIN_MENU_SECTIONS = 3
_GOVERNMENT_HOST = re.compile(r"(?:^|\.)(?:gov|gob|gouv|govt|gub|gv|go|mil)\.[a-z]{2}$")
_DATED_PATH = re.compile(r"/(?:19|20)\d\d[-/]?[01]\d")
_NUMBERED_PATH = re.compile(r"\d{5}")
_WORD = re.compile(r"[^\W\d_]+")
# Without other evidence, an article with an author or a date is usually from a newspaper or a magazine.
_BYLINE_SELECTOR = "[rel=author], [class*=byline i], [class*=article i]:is([class*=date i], [class*=author i])"
# The rules fall back on these genres when a page has only a date, a byline or a blog's software to go by.
_FALLBACK_GENRES = ("news", "blog", "other")
_GENRE_BY_PAGE_TYPE = {PageType.FORUM: "forum", PageType.PRODUCT: "commerce", PageType.DOCUMENTATION: "technical"}


def classify_genre(
    url: str | None, tree: Document | None, seed_genre: str | None, metadata: PageMetadata | None = None
) -> str:
    """Return `seed_genre` unless the page is a forum. Without one, return the genre with the highest score."""
    scores = dict.fromkeys(_load_genre_rules(), 0)

    def add_evidence(evidence: _Evidence) -> None:
        for genre, weight in evidence:
            scores[genre] += weight

    add_evidence(_find_url_evidence(url or ""))
    if tree and (scores["forum"] or not seed_genre):
        add_evidence(_find_metadata_evidence(metadata or read_page_metadata(tree)))
        if seed_genre or not _has_decisive_margin(scores):
            add_evidence(_find_body_evidence(tree))
    if seed_genre:
        return "forum" if scores["forum"] >= _MIN_FORUM_OVERRIDE_SCORE else seed_genre
    best_genre = max(scores, key=scores.__getitem__)
    if scores[best_genre] >= _MIN_GENRE_SCORE:
        return best_genre
    return "news" if tree and tree.select_one(_BYLINE_SELECTOR) else "other"


def refine_genre(genre: str, page_type: PageType, seed_genre: str | None) -> str:
    """Return the genre that `page_type` implies if `genre`, from `classify_genre`, rests on weak evidence."""
    if seed_genre or genre not in _FALLBACK_GENRES:
        return genre
    if page_type is PageType.SERVICE and genre == "news":
        return "other"
    return _GENRE_BY_PAGE_TYPE.get(page_type, genre)


def _find_url_evidence(url: str) -> _Evidence:
    host = get_host(url)
    path = unquote(split_origin(url)[1].partition("?")[0][:500]).lower()
    labels = host.split(".")[-8:]
    if _GOVERNMENT_HOST.search(host):
        yield "government", _EVIDENCE_WEIGHTS["hosts"]
    yield from _match_words("hosts", [".".join(labels[start:]) for start in range(len(labels))])
    yield from _match_words("host_words", host.replace("-", ".").split(".")[:-1])
    yield from _match_words("host_parts", [part for part in _index_genres_by_word("host_parts") if part in host])
    *directories, file_name = path.strip("/").split("/")
    yield from _match_words("path_segments", [*directories, file_name.partition(".")[0]])
    yield from _match_words("path_words", _WORD.findall(" ".join(directories)))
    if _DATED_PATH.search(path) or _NUMBERED_PATH.search(path):
        yield "news", 1


def _find_metadata_evidence(metadata: PageMetadata) -> _Evidence:
    meta_tags = metadata.meta_tags
    types = metadata.schema_types
    yield from _match_words("types", [*types, meta_tags.get("og:type", "")])
    generator = meta_tags.get("generator", "").lower()
    yield from _match_words("generators", _WORD.findall(generator))
    if meta_tags.get("og:type") == "article" or "Article" in types:
        yield "news", 2
    if "article:section" in meta_tags or "article:publisher" in meta_tags:
        yield "news", 1
    if "wordpress" in generator:
        yield "blog", 1


def _has_decisive_margin(scores: dict[str, int]) -> bool:
    """Return whether the best genre is so far ahead that the slow search of the body would rarely change it."""
    best_score, second_score = sorted(scores.values(), reverse=True)[:2]
    return best_score - second_score > _EVIDENCE_WEIGHTS["selector"]


def _find_body_evidence(tree: Document) -> _Evidence:
    for genre, rules in _load_genre_rules().items():
        if "selector" in rules and select_first_match(tree, rules["selector"]):
            yield genre, _EVIDENCE_WEIGHTS["selector"]
    link_texts = (link.text for link in islice(tree.iter_elements("a"), _MAX_MENU_LINKS))
    joined_labels = "\0".join(map(str.strip, takewhile(lambda text: len(text) < _MAX_LINK_TEXT_LENGTH, link_texts)))
    menu_labels = joined_labels.lower().replace(" ", "-").split("\0")
    if len(sections := [*_index_genres_by_word("sections").keys() & menu_labels]) >= _MIN_MENU_SECTIONS:
        yield from _match_words("sections", sections)
    # Newspapers also use WordPress, but rarely with its default comment form.
    if select_first_match(tree, "form#commentform, div:is(.comment-respond, #Blog1), section.comment-respond"):
        yield "blog", 3


def _match_words(evidence_key: str, words: list[str]) -> set[tuple[str, int]]:
    """Return one (genre, weight) pair for each genre that lists any of `words` under `evidence_key`."""
    genres_by_word = _index_genres_by_word(evidence_key)
    weight = _EVIDENCE_WEIGHTS[evidence_key]
    return {(genre, weight) for word in genres_by_word.keys() & words for genre in genres_by_word[word]}


@cache
def _index_genres_by_word(evidence_key: str) -> dict[str, list[str]]:
    genres_by_word = defaultdict(list)
    for genre, rules in _load_genre_rules().items():
        for word in rules.get(evidence_key, "").split():
            genres_by_word[word].append(genre)
    return dict(genres_by_word)


@cache
def _load_genre_rules() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
