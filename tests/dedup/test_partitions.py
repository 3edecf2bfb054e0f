import random

import numpy as np
import pytest
from support import write_jsonl, write_plan

from vernacorpus_core.plan.loader import load_plan
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.dedup import partitions
from vernacorpus_curation.dedup.components import find_components, make_edge_table
from vernacorpus_curation.pipeline import curate
from vernacorpus_curation.stages.runner import StageRunner, read_file


def make_mixed_pages(factory):
    notice = factory.make_sentence("pl-PL", 150)
    pages = []
    for index in range(12):
        english, polish, korean = factory.make_translations("en", "pl-PL", "ko-KR")
        pages += [(f"https://e{index}.example/", english), (f"https://k.example/{index}", korean)]
        pages += [(f"https://p.example/{index}", [*polish, notice])]
    text = factory.make_article(paragraph_count=50)
    return pages + [(f"https://c{index}.example/", text[index // 2 : index // 2 + 20]) for index in range(60)]


def test_result_is_independent_of_order_shards_partitions_and_workers(run_curation, factory, monkeypatch):
    def get_results(**options):
        columns = ("text", "reason", "detail", "minhash_cluster_size", "translation_of", "translation_group")
        tables = run_curation(pages, ["pl", "ko"], **options)
        return {url: [row.get(name) for name in columns] for rows in tables for url, row in rows.items()}

    pages = make_mixed_pages(factory)
    expected = get_results()
    assert sum(bool(row[4]) for row in expected.values()) == 24
    random.Random(0).shuffle(pages)
    assert get_results(file_count=3, workers=2) == expected
    monkeypatch.setattr("vernacorpus_curation.stages.extract._MAX_PART_ROWS", 10)
    for name, value in {"PARTITION_BYTES": 12_000, "BATCH_ROWS": 20, "MAX_FAN_OUT": 4}.items():
        monkeypatch.setattr(partitions, name, value)
    assert get_results(file_count=5) == expected


def test_changed_threshold_does_not_rerun_translation_linking(tmp_path, factory):
    source = write_jsonl(
        tmp_path / "in.jsonl", [{"url": url, "text": "\n".join(text)} for url, text in make_mixed_pages(factory)]
    )

    def list_executed_steps(**options):
        plan = load_plan(write_plan(tmp_path, ["pl", "ko"], **options))
        return set(curate(plan, Workspace.from_plan(plan, tmp_path / "run"), [str(source)], workers=1)[1])

    verdict_independent_steps = {
        "measure",
        "dedup/compute_features",
        "dedup/compute_index_keys",
        "dedup/count_votes",
        "dedup/score_pairs",
        "dedup/classify_sites",
    }
    assert verdict_independent_steps <= list_executed_steps()
    rerun_steps = list_executed_steps(filters={"min_words": 400}, dedup={"threshold": 0.8})
    assert "dedup/write_decisions" in rerun_steps
    assert not rerun_steps & verdict_independent_steps


def _write_edges(output, pairs):
    output.write(make_edge_table(*np.array(pairs).T))


@pytest.mark.parametrize("seed", range(4))
def test_components_are_found_across_partitions(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    nodes = rng.sample(range(1000), 120)
    expected = [nodes[:60], nodes[60:62], nodes[62:100], nodes[100:]]
    max_distance = (1, 100)[seed % 2]
    pairs = [
        (component[position], rng.choice(component[:position][-max_distance:]))
        for component in expected
        for position in range(1, len(component))
    ]
    stages = StageRunner(Workspace(str(tmp_path), tmp_path))
    monkeypatch.setattr(partitions, "PARTITION_BYTES", 4000)
    docs_by_component = {}
    for file in find_components(
        partitions.PartitionedCorpus(stages, []), stages.run_single_file_stage("edges", _write_edges, [(pairs,)])
    ):
        for row in read_file(stages.workspace, file).to_pylist():
            docs_by_component.setdefault(row["component"], []).append(row["doc"])
    assert "dedup/make_stars" in stages.executed_task_counts
    assert sorted(map(sorted, docs_by_component.values())) == sorted(map(sorted, expected))
