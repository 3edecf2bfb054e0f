"""Minimum accuracy on public data sets and on the Debian handbook. Each test is skipped if its data is absent."""

import pytest

from benchmarks.inputs import DEFAULT_DATA
from benchmarks.language_corpora import (
    ARTICLE_COUNT,
    HANDBOOK_DIRECTORY,
    HANDBOOK_LOCALES,
    NEWS_LOCALES,
    measure_handbook,
    measure_news,
)
from benchmarks.language_sentences import compute_f1_by_language, identify_texts, read_test_sentences

requires_data = pytest.mark.skipif(not (DEFAULT_DATA / "langid").is_dir(), reason="the evaluation data is absent")


@requires_data
def test_web_sentences():
    results = identify_texts(read_test_sentences(DEFAULT_DATA / "langid/web-sentences.tsv.gz"))
    confident_outcomes = [result.is_correct for result in results if result.score >= 0.9]
    f1_scores = compute_f1_by_language(results)
    assert sum(f1_scores.values()) >= 0.95 * len(f1_scores)
    assert len(confident_outcomes) >= 0.7 * len(results)
    assert sum(confident_outcomes) >= 0.97 * len(confident_outcomes)


@requires_data
def test_news_in_close_and_low_resource_languages(tmp_path):
    locale_counts = measure_news(DEFAULT_DATA, tmp_path, "news{article_index}")
    for name, counts in locale_counts.items():
        min_recall = 0.9 if name == "bos" else 0.95
        assert counts[NEWS_LOCALES[name.split()[0]]] >= min_recall * ARTICLE_COUNT, name
    assert locale_counts["hrv"]["sr-Latn"] == locale_counts["msa"]["id"] == locale_counts["ind"]["ms"] == 0


@pytest.mark.parametrize("edition", HANDBOOK_LOCALES)
def test_partly_translated_pages(tmp_path, edition):
    if not HANDBOOK_DIRECTORY.is_dir():
        pytest.skip("debian-handbook is not installed")
    counts = measure_handbook(HANDBOOK_DIRECTORY, tmp_path, edition)
    assert counts["kept English characters"] < 0.01 * counts["kept characters"]
    assert counts["kept paragraphs"] >= 0.95 * counts["paragraphs"]
