"""Reads news labelled by variety, divided into the part for fitting and the part that is held out for scoring."""

import gzip
import json
from collections import defaultdict
from itertools import batched
from pathlib import Path

EXCERPTS_PER_DOCUMENT = 8
_ARTICLE_LOCALES = {"por": "pt-PT", "por-BR": "pt-BR", "spa-MX": "es-MX", "eng-GB": "en-GB", "eng-US": "en-US"}


def read_excerpts(data_directory: Path, *, is_held_out: bool) -> dict[str, list[str]]:
    """Return DSLCC's Spanish and Portuguese excerpts by locale. Every fourth row, from the first, is held out."""
    excerpts = defaultdict(list)
    with gzip.open(data_directory / "langid/varieties.tsv.gz", "rt", encoding="utf-8", newline="\n") as file:
        for index, line in enumerate(file):
            tag, _, text = line.strip().partition("\t")
            if "-" in tag and (index % 4 == 0) == is_held_out:
                excerpts[tag].append(text)
    return dict(sorted(excerpts.items()))


def read_articles(data_directory: Path, *, is_held_out: bool) -> dict[str, list[str]]:
    """Return NTREX's articles by locale. Every second article, from the first, is held out in all its versions."""
    with gzip.open(data_directory / "translations/news.jsonl.gz", "rt", encoding="utf-8") as file:
        rows = [row for row in map(json.loads, file) if row["language"] in _ARTICLE_LOCALES]
    held_out_names = sorted({row["document"] for row in rows})[::2]
    articles = defaultdict(list)
    for row in rows:
        if (row["document"] in held_out_names) == is_held_out:
            articles[_ARTICLE_LOCALES[row["language"]]].append("\n".join(row["sentences"]))
    return dict(sorted(articles.items()))


def join_excerpts(excerpts: list[str]) -> list[str]:
    """Return documents of EXCERPTS_PER_DOCUMENT excerpts each."""
    batches = batched(excerpts, EXCERPTS_PER_DOCUMENT, strict=False)
    return ["\n".join(batch) for batch in batches if len(batch) == EXCERPTS_PER_DOCUMENT]
