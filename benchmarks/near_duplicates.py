"""The share of pairs that `curate` merges, by their true Jaccard similarity, in spaced and unspaced scripts.

python benchmarks/near_duplicates.py [DATA] [--pairs N]

A text is twelve sentences drawn from one language's news. In a copy, runs of words are replaced from other
sentences until the similarity of the two texts' word 5-grams is in the range.
The filters are off, so that every pair reaches dedup.
"""

import argparse
import gzip
import json
import random
import tempfile
from collections import defaultdict
from pathlib import Path

import pyarrow.parquet as pq
from icu4py.breakers import WordBreaker

import vernacorpus
from vernacorpus_core.plan.sections.filters import Filters

LANGUAGES = {"pol": "pl", "vie": "vi", "kor": "ko", "tha": "th", "jpn": "ja", "zho-CN": "zh-Hans", "khm": "km"}
SIMILARITY_RANGES = ((0.80, 0.82), (0.45, 0.50))


def make_shingles(text: str) -> set[tuple[str, ...]]:
    words = [word.lower() for word in WordBreaker(text, "und") if any(map(str.isalnum, word))]
    return set(zip(*(words[offset:] for offset in range(5)), strict=False))


def make_pair(sentences: list[str], similarity_range: tuple[float, float], rng: random.Random) -> tuple[str, str]:
    while True:
        text = " ".join(rng.sample(sentences, 12))
        text_shingles = make_shingles(text)
        segments = list(WordBreaker(text, "und"))
        similarity = 1.0
        while similarity > similarity_range[1]:
            offset = rng.randrange(len(segments))
            replacement = list(WordBreaker(rng.choice(sentences), "und"))
            size = rng.randint(1, 3 + int(100 * (similarity - similarity_range[1])))
            segments[offset : offset + size] = replacement[:size]
            edited_shingles = make_shingles("".join(segments))
            similarity = len(text_shingles & edited_shingles) / len(text_shingles | edited_shingles)
        if similarity >= similarity_range[0]:
            return text, "".join(segments)


def count_merged_pairs(locale: str, pairs: list[tuple[str, str]]) -> tuple[int, int]:
    """Return the number of pairs that were merged, and the number that reached dedup."""
    plan = {
        "name": "pairs",
        "locales": [locale],
        "filters": dict.fromkeys(Filters.model_fields.keys() - {"blocklist"}, "off"),
    }
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "plan.yaml").write_text(json.dumps(plan))
        rows = [
            {"url": f"https://{side}{index}.example/{index}", "text": text}
            for index, texts in enumerate(pairs)
            for side, text in zip("ab", texts, strict=True)
        ]
        (directory / "input.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        vernacorpus.curate(
            directory / "plan.yaml", workspace=directory / "run", input=directory / "input.jsonl", workers=1
        )
        rejects = [
            row for path in directory.glob("run/rejected/**/*.parquet") for row in pq.read_table(path).to_pylist()
        ]
    filtered_pairs = {row["url"].rpartition("/")[2] for row in rejects if row["stage"] != "dedup"}
    return sum(row["stage"] == "dedup" for row in rejects), len(pairs) - len(filtered_pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--pairs", type=int, default=500, help="for each language and similarity range")
    options = parser.parse_args()
    rng = random.Random(0)
    sentences = defaultdict(list)
    with gzip.open(options.data / "translations/news.jsonl.gz") as lines:
        for row in map(json.loads, lines):
            sentences[row["language"]] += row["sentences"]
    for similarity_range in SIMILARITY_RANGES:
        for code, locale in LANGUAGES.items():
            count, total = count_merged_pairs(
                locale, [make_pair(sentences[code], similarity_range, rng) for _ in range(options.pairs)]
            )
            label = f"Jaccard {similarity_range[0]:.2f}-{similarity_range[1]:.2f}"
            print(f"{label} {locale:8} {count:,} of {total:,} merged ({count / total:.1%})")


if __name__ == "__main__":
    main()
