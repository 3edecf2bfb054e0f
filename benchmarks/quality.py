"""Measures the default filters on labelled web text and on news, by running `curate`.

python benchmarks/quality.py DATA_DIRECTORY [--only NAME...] [--min-fluency-score 0.8]

A checksum of its text puts each labelled document in the development half, on which settings are chosen, or in the test
half. Both are reported.
"""

import argparse
import json
import lzma
import sys
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
from filters import curate_texts, print_counts, read_jsonl

from vernacorpus_core.text.content import Content
from vernacorpus_core.text.text_genre.classifier import classify_text_genre
from vernacorpus_core.text.urls import get_site
from vernacorpus_curation.filters.machine import training
from vernacorpus_curation.filters.machine.model import hash_features, hash_site

sys.path.append(str(Path(__file__).resolve().parents[1] / "tools"))
from fit_machine_generated import LANGUAGES_BY_CODE, build_features, compute_gram_matrix, fit_model

FOLD_COUNT = 10
HUMAN_GENRES = ("news", "blog", "reference", "forum")
NEWS_CODES = """
    amh arb ben bul cat ces dan deu ell eng est fas fin fra guj hau heb hin hun ind isl ita jpn kat kaz khm kor lit mal
    mya nep nld pol por ron rus sin som spa swa swe tam tel tha tur ukr urd vie yor zho-CN
""".split()
NEWS_LOCALES = {"arb": "ar", "zho-CN": "zh-Hans"}
MIN_NEWS_SENTENCES = 5


def get_half(row):
    return "test" if zlib.crc32(row["text"].encode()) % 2 else "development"


def print_groups(groups):
    for name, rejects in sorted(groups.items()):
        print_counts(", ".join(name), rejects)


def benchmark_icelandic(data_directory, filters):
    """TQ-IS, with no calibration."""
    rows = read_jsonl(data_directory / "quality/icelandic.jsonl.gz")
    rejects = curate_texts(["is"], [row["text"] for row in rows], filters=filters)
    groups = defaultdict(list)
    outcomes_by_half = defaultdict(list)
    for row, reject in zip(rows, rejects, strict=True):
        groups["good" if row["good"] else "bad", get_half(row)].append(reject)
        outcomes_by_half[get_half(row)].append(row["good"] == (not reject))
    print_groups(groups)
    for half, outcomes in sorted(outcomes_by_half.items()):
        print(f"{half}: {np.mean(outcomes):.1%} of {len(outcomes)} right")


def read_registers(data_directory):
    with lzma.open(data_directory / "quality/registers.jsonl.xz") as lines:
        return [json.loads(line) for line in lines]


def predict_out_of_fold(rows):
    """Return whether a model that is fitted on the other folds takes each row for machine-made."""
    features = build_features([row["text"] for row in rows])
    gram_matrix = compute_gram_matrix(features)
    is_machine = np.array([row["machine"] for row in rows])
    predictions = np.zeros(len(rows), np.bool_)
    for fold in range(FOLD_COUNT):
        is_test = np.arange(len(rows)) % FOLD_COUNT == fold
        model = fit_model(features[~is_test], gram_matrix[np.ix_(~is_test, ~is_test)], is_machine[~is_test])
        predictions[is_test] = features[is_test] @ model.weights + model.intercept > 0
    return predictions


def benchmark_registers(data_directory, filters):
    """TurkuNLP's documents. Cross-validation replaces the shipped machine_generated_score, which is fitted on them."""
    rows = read_registers(data_directory)
    for code in LANGUAGES_BY_CODE:
        language_rows = [row for row in rows if row["language"] == code]
        for row, is_predicted in zip(language_rows, predict_out_of_fold(language_rows), strict=True):
            row["reject"] = {"reason": "max_machine_generated_score"} if is_predicted else None
    rows = [row for row in rows if row["machine"] or row["genre"] in HUMAN_GENRES]
    locales = sorted({row["language"] for row in rows})
    rejects = curate_texts(
        locales, [row["text"] for row in rows], filters=filters | {"max_machine_generated_score": "off"}
    )
    groups = defaultdict(list)
    for row, reject in zip(rows, rejects, strict=True):
        if not row["machine"]:
            groups["human", get_half(row)].append(reject or row.get("reject"))
        elif row["language"] in LANGUAGES_BY_CODE:
            groups["machine", row["language"], get_half(row)].append(reject or row["reject"])
        else:
            groups["machine", "other languages", get_half(row)].append(reject)
    print_groups(groups)


def benchmark_hplt(data_directory, filters):
    """Excerpts, grouped by the labels of HPLT's volunteers."""
    rows = read_jsonl(data_directory / "quality/hplt-excerpts.jsonl.gz")
    rows = [row for row in rows if row["lang_correct"] is not False]
    rejects = curate_texts(
        sorted({row["lang"].replace("pes", "fas") for row in rows}), [row["text"] for row in rows], filters=filters
    )
    groups = defaultdict(list)
    for row, reject in zip(rows, rejects, strict=True):
        name = "porn" if row["porn"] else "unnatural" if row["unnatural"] else "unmarked"
        groups[name, get_half(row)].append(reject)
    print_groups(groups)


def benchmark_news(data_directory, filters):
    """NTREX articles of five or more sentences, in 50 languages. Only the languages that lose one are listed."""
    rows = read_jsonl(data_directory / "translations/news.jsonl.gz")
    rows = [row for row in rows if row["language"] in NEWS_CODES and len(row["sentences"]) >= MIN_NEWS_SENTENCES]
    locales = [NEWS_LOCALES.get(code, code) for code in NEWS_CODES]
    rejects = curate_texts(locales, ["\n".join(row["sentences"]) for row in rows], filters=filters)
    for code in NEWS_CODES:
        language_rejects = [reject for row, reject in zip(rows, rejects, strict=True) if row["language"] == code]
        if any(language_rejects) or not language_rejects:
            print_counts(code, language_rejects)
    print_counts("all", rejects)


def benchmark_learning(data_directory, _filters):
    """Every second machine-made document stands for a page with markup. The others are hidden among the human ones."""
    all_rows = read_registers(data_directory)
    for code in ("fi", "sv", "tr"):
        rows = [row for row in all_rows if row["language"] == code]
        is_machine = np.array([row["machine"] for row in rows])
        is_marked = is_machine & (is_machine.cumsum() % 2 == 0)
        urls = [f"https://site{index}.example/" for index in range(len(rows))]
        folds = np.array([hash_site(get_site(url)) % training.FOLD_COUNT for url in urls])
        buckets = [hash_features(Content.from_text(row["text"]).text) for row in rows]
        model, detected_count, _ = training.train_model(buckets, is_marked, folds)
        print(f"{code}: {detected_count} of {is_marked.sum()} marked documents detected")
        if model:
            is_detected = np.array(list(map(model.compute_logit, buckets, urls, strict=True))) > 0
            for name, mask in (("hidden", is_machine & ~is_marked), ("human", ~is_machine)):
                print(f"    {is_detected[mask].sum()} of {mask.sum()} {name} documents rejected")


def benchmark_genres(data_directory, _filters):
    """TurkuNLP's documents that have a genre, in the twelve languages that the classifier is not fitted on."""
    rows = [row for row in read_registers(data_directory) if row["genre"] and row["language"] not in LANGUAGES_BY_CODE]
    expected = np.array([row["genre"] for row in rows])
    predicted = np.array([classify_text_genre(Content.from_text(row["text"]).text) for row in rows])
    for genre in np.unique(expected):
        correct_count = np.sum((predicted == genre) & (expected == genre))
        counts = f"{np.sum(expected == genre)} labelled, {np.sum(predicted == genre)} predicted, {correct_count} right"
        print(f"{genre:<10} {counts}")
    print(f"{np.mean(predicted == expected):.1%} of {len(rows)} right")


BENCHMARKS = {
    "icelandic": benchmark_icelandic,
    "registers": benchmark_registers,
    "hplt": benchmark_hplt,
    "news": benchmark_news,
    "learning": benchmark_learning,
    "genres": benchmark_genres,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
    parser.add_argument("--min-fluency-score", type=float)
    options = parser.parse_args()
    bounds = {} if options.min_fluency_score is None else {"min_fluency_score": options.min_fluency_score}
    for benchmark_name in options.only:
        print(f"\n{benchmark_name}: {BENCHMARKS[benchmark_name].__doc__}")
        BENCHMARKS[benchmark_name](options.data_directory, bounds)
