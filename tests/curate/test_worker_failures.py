"""Faults are injected into forked workers, which inherit the test's patches."""

import os
import signal

import pytest
from support import get_article_text, read_corpus, read_rejects, write_jsonl

import vernacorpus
from vernacorpus_curation.readers import shards
from vernacorpus_curation.stages import extract, measure
from vernacorpus_curation.stages.executors import can_fork

pytestmark = pytest.mark.skipif(not can_fork(), reason="needs forked workers")

URLS = [f"https://site{index}.example/a" for index in range(3)]


@pytest.fixture
def input_path(tmp_path):
    rows = [{"text": get_article_text("pl-PL", index), "url": url} for index, url in enumerate(URLS)]
    return write_jsonl(tmp_path / "input.jsonl", rows)


def inject_fault(monkeypatch, stage, fault, url=None):
    """Call `fault` when `stage` processes the record of `url`, or any record."""
    module, name = (extract, "_parse_record") if stage == "extract" else (measure, "_make_documents")
    process_page = getattr(module, name)

    def intercept_page(page, *arguments):
        page_url, page_stage = (page.url, page.stage) if stage == "extract" else (page["url"], page["stage"])
        if url in (None, page_url) and not page_stage:
            fault()
        return process_page(page, *arguments)

    monkeypatch.setattr(module, name, intercept_page)


def kill_worker():
    os.kill(os.getpid(), signal.SIGKILL)


def make_raiser(error_type):
    def raise_error():
        raise error_type("injected")

    return raise_error


@pytest.mark.parametrize("stage", ["extract", "measure"])
@pytest.mark.parametrize("fault", [kill_worker, make_raiser(MemoryError)])
@pytest.mark.parametrize("workers", [1, 2])
def test_a_fatal_record_is_rejected_by_name_and_retried_by_the_next_run(
    tmp_path, input_path, run_curation, monkeypatch, stage, fault, workers
):
    monkeypatch.setattr(shards, "MIN_SHARD_BYTES", input_path.stat().st_size // workers)
    with monkeypatch.context() as patch:
        inject_fault(patch, stage, fault, url=URLS[1])
        summary = run_curation(input_path, workers=workers)
    assert (summary.kept, summary.rejects) == (2, {"read/worker_crash": 1})
    assert "input.jsonl, line 2" in summary.broken[0]
    assert [row["url"] for row in read_rejects(tmp_path / "workspace")] == [URLS[1]]
    assert run_curation().kept == 3
    assert not list(tmp_path.glob("workspace/stages/*/*.current"))


@pytest.mark.parametrize("stage", ["extract", "measure"])
def test_a_record_that_raises_is_rejected_alone(input_path, run_curation, monkeypatch, stage):
    inject_fault(monkeypatch, stage, make_raiser(IndexError), url=URLS[1])
    summary = run_curation(input_path)
    assert (summary.kept, summary.rejects) == (2, {"read/broken_record": 1})
    assert "line 2: IndexError('injected')" in summary.broken[0]


@pytest.mark.parametrize("fault", [kill_worker, make_raiser(MemoryError)])
@pytest.mark.parametrize("failure_count", [1, 2])
def test_a_transient_failure_rejects_nothing(tmp_path, input_path, run_curation, monkeypatch, fault, failure_count):
    counter = tmp_path / "failures"
    counter.write_text("")

    def fail_at_first():
        if len(counter.read_text()) < failure_count:
            counter.write_text(counter.read_text() + "x")
            fault()

    inject_fault(monkeypatch, "extract", fail_at_first, url=URLS[1])
    summary = run_curation(input_path)
    assert (summary.kept, summary.rejects, len(counter.read_text())) == (3, {}, failure_count)


@pytest.mark.parametrize("stage", ["extract", "measure"])
@pytest.mark.parametrize(
    ("fault", "url", "expected_error"),
    [
        (kill_worker, None, vernacorpus.UserError),
        (make_raiser(MemoryError), None, vernacorpus.UserError),
        (make_raiser(AttributeError), None, AttributeError),
        (make_raiser(ImportError), URLS[1], ImportError),
        (make_raiser(OSError), URLS[1], OSError),
    ],
)
def test_a_failure_of_the_installation_fails_the_run_and_is_not_cached(
    tmp_path, input_path, run_curation, monkeypatch, stage, fault, url, expected_error
):
    with monkeypatch.context() as patch:
        inject_fault(patch, stage, fault, url)
        with pytest.raises(expected_error):
            run_curation(input_path)
    assert not read_corpus(tmp_path / "workspace")
    assert run_curation(input_path).kept == 3
