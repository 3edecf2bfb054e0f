"""A new input file must cost only its own shard, and give the result of a fresh run."""

import pytest
from support import generate_documents, read_corpus, read_rejects, write_jsonl, write_plan

from vernacorpus_core.plan.loader import load_plan
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation import pipeline
from vernacorpus_curation.readers import shards

PART_STAGES = ("extract", "measure", "place", "mask", "dedup/compute_features", "dedup/refilter_part", "publish")


def curate(directory, name):
    workspace = Workspace(root=str(directory / name), local=directory / name)
    plan = load_plan(write_plan(directory, ["pl"]))
    return pipeline.curate(plan, workspace, [str(directory / "input")], workers=1).executed_task_counts


def read_results(workspace):
    return [sorted(rows, key=lambda row: row["url"]) for rows in (read_corpus(workspace), read_rejects(workspace))]


@pytest.mark.parametrize("new_names", [["0"], ["a0", "c0", "e0"]], ids=["first", "scattered"])
def test_new_files_change_no_existing_shard(tmp_path, monkeypatch, new_names):
    texts = iter(generate_documents("pl-PL", 30))
    (tmp_path / "input").mkdir()

    def write_input(name, row_count=1):
        rows = [{"url": f"https://{name}.example/{index}", "text": next(texts)} for index in range(row_count)]
        return write_jsonl(tmp_path / f"input/{name}.jsonl", rows)

    for name in "abcde":
        write_input(name, row_count=2)
    monkeypatch.setattr(shards, "MIN_SHARD_BYTES", write_input("f", row_count=8).stat().st_size // 2)
    assert curate(tmp_path, "workspace")["extract"] >= 4
    for name in new_names:
        write_input(name)
    task_counts = curate(tmp_path, "workspace")
    assert {stage: task_counts[stage] for stage in PART_STAGES} == dict.fromkeys(PART_STAGES, 1)
    curate(tmp_path, "fresh")
    assert read_results(tmp_path / "workspace") == read_results(tmp_path / "fresh")
