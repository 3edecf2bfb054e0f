import gc
import os
import subprocess
import sys

import psutil
import pytest
from support import get_article_text, read_corpus, read_rejects, write_jsonl, write_plan

import vernacorpus
from vernacorpus.arguments import load_plan_and_workspace
from vernacorpus_curation import pipeline


@pytest.fixture
def curate_again(tmp_path):
    """Curate once, and return a function that curates with changed plan keys and returns the stages that ran."""
    rows = [{"text": get_article_text("pl-PL", index), "url": f"https://site{index}.example/a"} for index in range(3)]
    vernacorpus.curate(write_plan(tmp_path, ["pl"]), workspace=tmp_path, input=write_jsonl(tmp_path / "a.jsonl", rows))

    def list_executed_stages(**plan_keys):
        plan, workspace = load_plan_and_workspace(write_plan(tmp_path, ["pl"], **plan_keys), tmp_path)
        return set(pipeline.curate(plan, workspace).executed_task_counts)

    return list_executed_stages


def test_a_second_run_does_nothing(tmp_path, curate_again):
    def read_modification_times():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*") if path.suffix in (".parquet", ".json")}

    expected_times = read_modification_times()
    assert curate_again() == set()
    assert read_modification_times() == expected_times


def test_a_changed_threshold_neither_parses_nor_measures(tmp_path, curate_again):
    assert not curate_again(filters={"min_words": 100}) & {"extract", "measure"}
    assert len(read_corpus(tmp_path)) == 1
    assert {(row["stage"], row["reason"]) for row in read_rejects(tmp_path)} == {("quality", "min_words")}


def test_a_changed_mask_redoes_only_masking_and_later_stages(tmp_path, curate_again):
    stages = {stage.partition("/")[0] for stage in curate_again(pii={"tokens": {"email": "[mail]"}})}
    assert stages <= {"mask", "dedup", "publish", "tally"}
    assert sum("[mail]" in row["text"] for row in read_corpus(tmp_path)) == 1


@pytest.mark.parametrize("pattern", ["stages/measure/*.parquet", "stages/measure/*.json", "corpus/pl/*"])
@pytest.mark.parametrize("corrupt", [lambda content: content[:-3], lambda content: bytes(len(content))])
def test_a_truncated_or_zeroed_file_is_redone(tmp_path, curate_again, pattern, corrupt):
    expected_rows = read_corpus(tmp_path)
    (path,) = tmp_path.glob(pattern)
    status = path.stat()
    path.write_bytes(corrupt(path.read_bytes()))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert curate_again() == {"measure" if "measure" in pattern else "publish"}
    assert read_corpus(tmp_path) == expected_rows


def test_excluded_text_is_in_neither_the_corpus_nor_the_rejects(tmp_path, curate_again):
    curate_again(exclude=["site0.example", "https://site1.example/ab"])
    assert len(read_corpus(tmp_path)) == 2
    assert [(row["reason"], row["text"]) for row in read_rejects(tmp_path)] == [("excluded", None)]


def test_a_missing_input_stops_the_run_until_it_is_forgotten(tmp_path, curate_again):
    (tmp_path / "a.jsonl").unlink()
    with pytest.raises(vernacorpus.UserError, match="--forget"):
        curate_again()
    assert len(read_corpus(tmp_path)) == 3
    new_input = write_jsonl(tmp_path / "b.jsonl", [{"text": get_article_text("pl-PL")}])
    vernacorpus.curate(tmp_path / "plan.yaml", workspace=tmp_path, input=new_input, forget=tmp_path / "a.jsonl")
    assert len(read_corpus(tmp_path)) == 1


def test_a_directory_with_user_files_is_not_used_as_a_workspace(tmp_path):
    (tmp_path / "corpus").mkdir()
    user_file = write_jsonl(tmp_path / "corpus" / "mine.jsonl", [{"text": get_article_text("pl-PL")}])
    with pytest.raises(vernacorpus.UserError, match="not ours"):
        vernacorpus.curate(write_plan(tmp_path, ["pl"]), workspace=tmp_path, input=user_file)
    assert user_file.exists()


def test_workers_exit_when_their_parent_is_killed():
    script = """
import functools, time
from vernacorpus_curation.stages.executors import ProcessExecutor
for _ in ProcessExecutor(2).run_tasks([int, functools.partial(time.sleep, 600)], isolate=True):
    print("started", flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        workers = psutil.Process(parent.pid).children()
        parent.kill()
        try:
            # The pipe closes once no process holds it.
            assert parent.communicate(timeout=30)[0] == b""
        except subprocess.TimeoutExpired:
            for worker in workers:
                worker.kill()
            raise
    assert workers


def call_before_publishing(monkeypatch, callback):
    run_stage = pipeline.StageRunner.run_stage

    def intercept_stage(runner, stage, *arguments, **options):
        if stage == "publish":
            callback()
        return run_stage(runner, stage, *arguments, **options)

    monkeypatch.setattr(pipeline.StageRunner, run_stage.__name__, intercept_stage)


def test_a_blocklist_edited_during_a_run_does_not_count_as_applied(tmp_path, curate_again, monkeypatch):
    blocklist = tmp_path / "hosts.txt"
    blocklist.write_text("site0.example")
    call_before_publishing(monkeypatch, lambda: blocklist.write_text("site1.example"))
    curate_again(filters={"blocklist": "hosts.txt"})
    with pytest.raises(vernacorpus.UserError, match="rules changed for pl"):
        vernacorpus.mix(tmp_path / "plan.yaml", workspace=tmp_path)


def test_the_python_api_tunes_the_process_only_while_it_runs(tmp_path, curate_again, monkeypatch):
    original_threshold = gc.get_threshold()[0]
    thresholds = []
    call_before_publishing(monkeypatch, lambda: thresholds.append(gc.get_threshold()[0]))
    vernacorpus.curate(tmp_path / "plan.yaml", workspace=tmp_path)
    assert thresholds[0] > original_threshold == gc.get_threshold()[0]
