"""Minimum accuracy on public data sets and on Debian's manuals. Each test is skipped if its data is absent."""

import pytest

from benchmarks.encoding_accuracy import decode_with_vernacorpus, find_misdecoded_files
from benchmarks.extraction_manuals import MANUALS, score_manual
from benchmarks.extraction_pages import HELD_OUT_SOURCES, average_by_source, compute_f1, read_labelled_pages
from benchmarks.genre_accuracy import classify_samples, compute_accuracy
from benchmarks.inputs import DEFAULT_DATA
from vernacorpus import extract

requires_data = pytest.mark.skipif(not (DEFAULT_DATA / "extraction").is_dir(), reason="the evaluation data is absent")


@requires_data
def test_main_text_f1_on_held_out_sources():
    scores = []
    for page in read_labelled_pages(DEFAULT_DATA):
        if page.gold["source"] in HELD_OUT_SOURCES:
            content = extract(page.body, url=page.gold["url"], content_type=page.content_type)
            scores.append((page.gold["source"], compute_f1(page.gold, content.text)))
    mean_scores = average_by_source(scores)
    assert mean_scores["daniel"] >= 0.89
    assert mean_scores["polish"] >= 0.85


@pytest.mark.parametrize("manual", MANUALS.values(), ids=list(MANUALS))
def test_precision_and_recall_on_manuals(manual):
    if not manual.directory.is_dir():
        pytest.skip("the manual is not installed")
    score = score_manual(manual, sample_size=100)
    assert score.precision >= 0.97
    assert score.recall >= 0.9


@requires_data
def test_encoding_accuracy():
    misdecoded_files, file_count = find_misdecoded_files(DEFAULT_DATA, decode_with_vernacorpus)
    assert len(misdecoded_files) <= 0.05 * file_count


@requires_data
def test_genre_accuracy():
    assert compute_accuracy(classify_samples(DEFAULT_DATA)["test"]) >= 0.68
