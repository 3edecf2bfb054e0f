"""Precision and recall of `translation_of` from the text alone, through `curate` with its default settings.

python benchmarks/translations.py [DATA] [--draws N] [--seed N] [--sets news libreoffice excerpts unrelated]
"""

import argparse
import json
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import pyarrow.parquet as pq
from translation_sets import (
    LIBREOFFICE_HELP_DIRECTORY,
    ParallelCorpus,
    SampledInput,
    is_training_page,
    load_manual,
    load_news,
    load_real_pages,
    make_excerpts,
    make_random_texts,
    sample_input,
)

import vernacorpus

NEWS_LOCALES = {"pol": "pl", "fin": "fi", "vie": "vi", "kor": "ko", "jpn": "ja"}


def run_curation(corpus: ParallelCorpus, sample: SampledInput, directory: Path) -> Path:
    (directory / "plan.yaml").write_text(json.dumps({"name": "translations", "locales": corpus.locales}))
    (directory / "input.jsonl").write_text("".join(json.dumps(row) + "\n" for row in sample.rows))
    vernacorpus.curate(directory / "plan.yaml", workspace=directory / "run", input=directory / "input.jsonl", workers=1)
    return directory / "run"


def evaluate_links(name: str, corpus: ParallelCorpus, seeds: range) -> None:
    """Score the translations that reach the corpus. Rejected documents have no `translation_of`."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for seed in seeds:
        sample = sample_input(corpus, seed)
        with tempfile.TemporaryDirectory() as directory:
            rows = pq.read_table(run_curation(corpus, sample, Path(directory)) / "corpus").to_pylist()
        for row in rows:
            predicted = row["translation_of"]
            expected = sample.expected_originals.get(row["url"])
            is_held_out = name == "libreoffice" and not is_training_page(sample.names[row["url"]])
            for key in (row["locale"], "all", *["not fitted on"] * is_held_out):
                counts[key].update(
                    predicted=bool(predicted),
                    expected=bool(expected),
                    correct=bool(predicted) and predicted == expected,
                )
        counts["all"]["input"] += sum(map(bool, sample.expected_originals.values()))
    for key, count in sorted(counts.items()):
        precision = count["correct"] / max(1, count["predicted"])
        recall = count["correct"] / max(1, count["expected"])
        print(f"{name:12} {key:13} precision {precision:.3f}  recall {recall:.3f}  of {count['expected']:,}")
    print(f"{name:12} the filters kept {counts['all']['expected']:,} of {counts['all']['input']:,}")


def count_false_links(name: str, sets: list[ParallelCorpus]) -> None:
    """Count the linked documents in `sets`, which contain no translations."""
    groups = []
    for seed, corpus in enumerate(sets):
        with tempfile.TemporaryDirectory() as directory:
            table = pq.read_table(run_curation(corpus, sample_input(corpus, seed), Path(directory)) / "corpus")
        groups += table["translation_group"].to_pylist()
    print(f"unrelated    {name}: {sum(map(bool, groups))} of {len(groups):,} documents are linked")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--draws", type=int, default=10, help="random samples of the news; the manual is sampled once")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sets", nargs="+", default=["news", "libreoffice", "excerpts", "unrelated"])
    options = parser.parse_args()
    if "news" in options.sets:
        evaluate_links(
            "news", load_news(options.data_directory, NEWS_LOCALES), range(options.seed, options.seed + options.draws)
        )
    if "libreoffice" in options.sets:
        evaluate_links(
            "libreoffice",
            load_manual(LIBREOFFICE_HELP_DIRECTORY, "en-US", ["de", "pl", "ja", "km"]),
            range(options.seed, options.seed + 1),
        )
    if "excerpts" in options.sets:
        evaluate_links(
            "excerpts", make_excerpts(load_news(options.data_directory, NEWS_LOCALES), options.seed, True), range(1)
        )
    if "unrelated" in options.sets:
        articles = load_news(options.data_directory, NEWS_LOCALES)
        seeds = range(options.seed, options.seed + options.draws)
        count_false_links("excerpts, each in one language", [make_excerpts(articles, seed, False) for seed in seeds])
        count_false_links(
            "random web sentences", [make_random_texts(options.data_directory, articles.locales, options.seed, 2000)]
        )
        count_false_links("real pages", [load_real_pages(options.data_directory)])


if __name__ == "__main__":
    main()
