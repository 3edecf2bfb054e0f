"""Measures what the filters keep and reject, by running `curate` on text that no profile was derived from.

python benchmarks/filters.py [DATA_DIRECTORY] [--only news junk short icelandic pages speed]
"""

import argparse
import gzip
import json
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import yaml

import vernacorpus
from vernacorpus_core.text.words import split_words
from vernacorpus_curation.filters.measurements import measure_document
from vernacorpus_curation.filters.rules import FILTER_STAGES

NEWS_LOCALES = {
    "kor": "ko", "tha": "th", "fin": "fi", "pol": "pl", "vie": "vi", "zho-CN": "zh-Hans", "jpn": "ja", "arb": "ar",
    "hin": "hi", "swa": "sw", "amh": "am", "khm": "km", "mya": "my", "lao": "lo", "ind": "id", "yor": "yo",
    "spa": "es", "por": "pt", "srp-Cyrl": "sr-Cyrl", "srp-Latn": "sr-Latn",
}  # fmt: skip
SPEED_LANGUAGES = {"ko": "kor_Hang", "th": "tha_Thai", "ja": "jpn_Jpan", "vi": "vie_Latn"}


def read_jsonl(path):
    with gzip.open(path) as lines:
        return [json.loads(line) for line in lines]


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def curate_input(directory, locales, input_path, labels=None, **plan_keys):
    """Return each URL's reject, or None if it was kept or only rejected as a duplicate."""
    plan_path = directory / "plan.yaml"
    plan_path.write_text(yaml.safe_dump({"name": "filters", "langid": "builtin", "locales": locales, **plan_keys}))
    workspace = directory / "workspace"
    if labels:
        labels_path = write_jsonl(directory / "labels.jsonl", labels)
        vernacorpus.calibrate(plan_path, workspace=workspace, locale=locales[0], labels=labels_path)
    vernacorpus.curate(plan_path, workspace=workspace, input=input_path, workers=1)
    rejects = {}
    for path in [*workspace.glob("rejected/**/*.parquet"), *workspace.glob("corpus/**/*.parquet")]:
        for row in pq.read_table(path).to_pylist():
            rejects[row["url"]] = row if row.get("stage") not in (None, "dedup") else None
    return rejects


def curate_texts(locales, texts, labels=None, **plan_keys):
    """Return each text's reject or None. Each text gets a separate site, so that site statistics have no effect."""
    rows = [{"url": f"https://site{index}.example/", "text": text} for index, text in enumerate(texts)]
    with tempfile.TemporaryDirectory() as directory:
        input_path = write_jsonl(Path(directory, "input.jsonl"), rows)
        rejects = curate_input(Path(directory), list(locales), input_path, labels, **plan_keys)
    return [rejects[row["url"]] for row in rows]


def print_counts(name, rejects):
    reasons = Counter(row["reason"] for row in rejects if row)
    print(f"{name:<28} kept {rejects.count(None):>4} of {len(rejects):<5} {dict(reasons.most_common(8))}")


def evaluate_groups(locales, cases):
    """Curate `cases`, which are pairs of a group name and a text, and print the counts of each group."""
    rejects = curate_texts(locales, [text for _, text in cases])
    rejects_by_group = {}
    for (group, _), reject in zip(cases, rejects, strict=True):
        rejects_by_group.setdefault(group, []).append(reject)
    for group, group_rejects in {**rejects_by_group, "all": rejects}.items():
        print_counts(group, group_rejects)
    return rejects


def read_news_articles(data_directory):
    rows = read_jsonl(data_directory / "translations/news.jsonl.gz")
    return [(NEWS_LOCALES[row["language"]], row["sentences"]) for row in rows if row["language"] in NEWS_LOCALES]


def benchmark_news(data_directory):
    """Articles of ten or more sentences."""
    cases = [(tag, "\n".join(lines)) for tag, lines in read_news_articles(data_directory) if len(lines) >= 10]
    evaluate_groups(NEWS_LOCALES.values(), cases)


def benchmark_short_texts(data_directory):
    """Three sentences of each article, as one paragraph."""
    cases = [(tag, " ".join(lines[1:4])) for tag, lines in read_news_articles(data_directory)]
    evaluate_groups(NEWS_LOCALES.values(), cases)


def generate_junk(lines, rng):
    text = "\n".join(lines)
    words = split_words(text)
    spellings = (text[start : start + length] for start, length in zip(words.starts, words.lengths, strict=True))
    vocabulary = sorted({word for word in spellings if not word.isdigit()})

    def generate_words(count, separator=" "):
        return separator.join(rng.choices(vocabulary, k=count))

    def generate_row(separator):
        cells = (generate_words(2), f"SKU-{rng.randrange(9999)}", f"{rng.random() * 999:.2f}", str(rng.randrange(99)))
        return separator.join(cells)

    yield "keywords, commas", generate_words(150, ", ")
    yield "keywords, spaces", generate_words(150)
    yield "keywords, one a line", generate_words(150, "\n")
    yield "keywords, ten a line", "\n".join(generate_words(10) for _ in range(15))
    yield "key phrases", "\n".join(" | ".join(generate_words(2) for _ in range(6)) for _ in range(12))
    yield "product table, bars", "\n".join(generate_row(" | ") for _ in range(30))
    yield "product table, spaces", "\n".join(generate_row(" ") for _ in range(30))
    yield "one line repeated", "\n".join([lines[1]] * 15)
    yield "sentences repeated", " ".join(rng.choices(lines[1:4], k=20))
    yield "numbered repeats", "\n".join(f"{lines[2]} {index}" for index in range(15))


def benchmark_junk(data_directory):
    """Lists, tables and spam, generated from each article's words."""
    rng = random.Random(0)
    cases = [
        (tag, *case) for tag, lines in read_news_articles(data_directory)[::4] for case in generate_junk(lines, rng)
    ]
    rejects = evaluate_groups(NEWS_LOCALES.values(), [(kind, text) for _, kind, text in cases])
    print("kept:", dict(Counter(case[:2] for case, reject in zip(cases, rejects, strict=True) if not reject)))


def benchmark_icelandic(data_directory):
    """Agreement with TQ-IS, before and after calibrating on 300 labels, on the other 1,053."""
    for seed in range(5):
        rows = read_jsonl(data_directory / "quality/icelandic.jsonl.gz")
        random.Random(seed).shuffle(rows)
        test_rows = rows[300:]
        for name, labels in (("shipped", None), ("calibrated", rows[:300])):
            rejects = curate_texts(["is"], [row["text"] for row in test_rows], labels)
            correct_count = sum(row["good"] == (reject is None) for row, reject in zip(test_rows, rejects, strict=True))
            print(f"split {seed}, {name}: {correct_count / len(rejects):.1%} right")


def benchmark_pages(data_directory):
    """Real articles, blog posts and other pages, from their HTML."""
    locales = "en de pl fr es zh ru el it pt ja ko tr cs nl".split()
    with tempfile.TemporaryDirectory() as directory:
        rejects = curate_input(Path(directory), locales, data_directory / "extraction/pages.warc.gz").values()
    print_counts("pages", [row for row in rejects if not row or (row["stage"] in FILTER_STAGES and row["locale"])])


def benchmark_speed(data_directory):
    """CPU time to split and measure 5 kB of text: the best of five passes over the news."""
    for tag, label in SPEED_LANGUAGES.items():
        language, script = label.split("_")
        documents = [lines for article_tag, lines in read_news_articles(data_directory) if article_tag == tag]
        durations = []
        for _ in range(5):
            start_time = time.process_time()
            for lines in documents:
                measure_document(lines, [0] * len(lines), split_words("\n".join(lines)), language, script)
            durations.append(time.process_time() - start_time)
        byte_count = sum(len("\n".join(lines).encode()) for lines in documents)
        print(f"{tag}: {min(durations) * 1000 / byte_count * 5000:.2f} ms")


BENCHMARKS = {
    "news": benchmark_news,
    "junk": benchmark_junk,
    "short": benchmark_short_texts,
    "icelandic": benchmark_icelandic,
    "pages": benchmark_pages,
    "speed": benchmark_speed,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    default_directory = Path(__file__).resolve().parents[2] / "shared/data"
    parser.add_argument("data_directory", nargs="?", type=Path, default=default_directory)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
    options = parser.parse_args()
    for benchmark_name in options.only:
        print(f"\n{benchmark_name}: {BENCHMARKS[benchmark_name].__doc__}")
        BENCHMARKS[benchmark_name](options.data_directory)
