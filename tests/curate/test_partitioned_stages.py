"""The `frames` and `sites` stages must give the same result in many partitions as in one."""

from language_pages import make_page_record
from support import generate_documents, read_corpus, read_rejects, write_plan, write_warc

from vernacorpus_core.plan.loader import load_plan
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation import pipeline
from vernacorpus_curation.dedup import partitions
from vernacorpus_curation.stages import extract


def make_records():
    texts = iter(generate_documents("es-MX", 9))
    for index in range(4):
        site = f"https://blog{index}.example"
        yield make_page_record(f"{site}/shell", "<iframe src=/post></iframe>")
        yield make_page_record(f"{site}/post", next(texts), lang="es-MX")
        yield make_page_record(f"{site}/other", next(texts))
    # The outer frame redirects to another site, which has the inner frame.
    opt_out = "<meta name=robots content=noai>"
    yield make_page_record("https://first.example/shell", "<iframe src=/outer></iframe>", head=opt_out)
    yield make_page_record(
        "https://second.example/outer", "<iframe src=/inner></iframe>", redirects=("https://first.example/outer",)
    )
    yield make_page_record("https://second.example/inner", next(texts))


def test_frames_and_sites_are_independent_of_partitions(tmp_path, monkeypatch):
    plan = load_plan(write_plan(tmp_path, ["es-MX", "es-ES"], dedup=False))

    def curate(name):
        (tmp_path / name / "warc").mkdir(parents=True)
        write_warc(tmp_path / name / "warc/a.warc.gz", make_records())
        task_counts = pipeline.curate(plan, Workspace.from_plan(plan, tmp_path / name), workers=1).executed_task_counts
        rows = [*read_corpus(tmp_path / name), *read_rejects(tmp_path / name)]
        return task_counts, sorted(rows, key=lambda row: row["id"])

    _, expected_rows = curate("whole")
    monkeypatch.setattr(extract, "_MAX_PART_ROWS", 8)
    monkeypatch.setattr(partitions, "PARTITION_BYTES", 6000)
    task_counts, rows = curate("partitioned")
    assert task_counts["frames/query_patches"] > 1
    assert task_counts["sites/query_sites"] > 1
    assert rows == expected_rows
    assert [row["reason"] for row in rows if "https://second.example/inner" in row["source_urls"]] == ["noai"]
    assert sum(row.get("reason") == "frame_shell" for row in rows) >= 4
