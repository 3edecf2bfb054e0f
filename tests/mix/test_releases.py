import random

import pyarrow.parquet as pq
import pytest
from support import generate_documents, read_corpus, read_rejects, run_cli, write_jsonl, write_plan

import vernacorpus
from vernacorpus_curation.dedup import partitions

ADDITION = " To jest koniec tego tekstu."


class Project:
    def __init__(self, directory, **plan_keys):
        self.directory = directory
        self.workspace = directory / "w"
        self.set_plan(**plan_keys)

    def set_plan(self, locales=("pl",), **keys):
        self.plan = write_plan(self.directory, list(locales), **keys)

    def curate(self, name=None, rows=(), forget=()):
        inputs = [write_jsonl(self.directory / f"{name}.jsonl", rows)] if name else []
        forgotten = [self.directory / f"{old_name}.jsonl" for old_name in forget]
        vernacorpus.curate(self.plan, workspace=self.workspace, input=inputs, forget=forgotten, workers=1)

    def export(self, **options):
        """Return the exported rows by id, each with its `split`."""
        manifest = vernacorpus.mix(self.plan, workspace=self.workspace, **options)
        return {
            row["id"]: row | {"split": shard["split"]}
            for shard in manifest["files"]
            for row in pq.read_table(self.workspace / "mix" / shard["path"]).to_pylist()
        }

    def read_removed(self):
        return {row["id"]: row["reason"] for row in pq.read_table(self.workspace / "mix/removed.parquet").to_pylist()}


def make_rows(count, seed=0, locale="pl-PL"):
    texts = generate_documents(locale, count, seed)
    return [
        {"text": text, "url": f"https://site{index % 8}.example/{locale}{seed}-{index}"}
        for index, text in enumerate(texts)
    ]


def make_reposts(rows, host="mirror.example"):
    return [{"text": row["text"] + ADDITION, "url": f"https://{host}/{index}"} for index, row in enumerate(rows)]


@pytest.mark.parametrize("seed", range(3))
def test_each_release_is_the_previous_one_plus_its_changes(tmp_path, seed):
    rng = random.Random(seed)
    project = Project(tmp_path)
    batches = {}
    previous_rows = {}
    splits = {}
    removal_count = 0
    for month in range(5):
        earlier_rows = [row for rows in batches.values() for row in rows]
        sample = rng.sample(earlier_rows, min(9, len(earlier_rows)))
        rows = make_rows(16, seed=10 * seed + month) + make_rows(4, 10 * seed + month, "en")
        rows += make_reposts(sample[:5], f"mirror{month}.example")
        rows += [row | {"text": row["text"] + ADDITION} for row in sample[5:7]]
        rewritten_texts = generate_documents("pl-PL", 2, seed=f"rewrite{month}")
        rows += [row | {"text": text} for row, text in zip(sample[7:], rewritten_texts, strict=False)]
        forgotten = rng.sample(sorted(batches), 1) if month and rng.random() < 0.5 else []
        batches = {name: batch for name, batch in batches.items() if name not in forgotten} | {f"m{month}": rows}
        # An exclusion lasts one month, so documents also return.
        excluded_sites = [f"site{index}.example" for index in rng.sample(range(8), rng.randint(0, 2))]
        mix_settings = {"validation": rng.choice([0.2, 0.4]), "seed": rng.randrange(2)}
        project.set_plan(["pl", "en"], exclude=excluded_sites, mix=mix_settings)
        project.curate(f"m{month}", rows, forgotten)
        new_rows = {}
        if month:
            new_rows = project.export(since=f"r{month - 1}", release=f"r{month}" if seed == 0 else None)
            removed = project.read_removed()
        current_rows = project.export(release=None if month and seed == 0 else f"r{month}")
        if month:
            assert current_rows.keys() == (previous_rows.keys() | new_rows.keys()) - removed.keys()
            assert new_rows.keys().isdisjoint(previous_rows)
            assert removed.keys() <= previous_rows.keys()
            assert set(removed.values()) <= {"excluded", "input_removed", "replaced"}
            removal_count += len(removed)
        for row in (*new_rows.values(), *current_rows.values()):
            for key in (row["id"], row["url"], row["text"].splitlines()[0]):
                assert splits.setdefault(key, row["split"]) == row["split"]
        previous_rows = current_rows
    assert removal_count and set(splits.values()) == {"train", "validation"}


def test_released_document_wins_even_after_its_input_is_forgotten(tmp_path, monkeypatch):
    monkeypatch.setattr(partitions, "PARTITION_BYTES", 30_000)
    project = Project(tmp_path)
    rows = make_rows(20)
    project.curate("january", rows)
    released = project.export(release="2027-01")
    stored = [pq.read_table(path) for path in project.workspace.glob("releases/*/*")]
    assert stored and not any(rows[0]["text"][:30] in str(table.to_pylist()) for table in stored)
    project.curate("february", make_reposts(rows))
    assert project.export().keys() == released.keys()
    assert project.export(since="2027-01") == project.read_removed() == {}
    project.curate(forget=["january"])
    rejects = read_rejects(project.workspace)
    assert {row["reason"] for row in rejects} == {"released_duplicate"}
    assert sorted(row["detail"] for row in rejects) == sorted(f"release 2027-01, {row['url']}" for row in rows)
    process = run_cli("mix", project.plan, "--workspace", project.workspace, "--since", "2027-01", "--release", "b")
    assert "20 documents of 2027-01 have left" in process.stdout
    assert project.read_removed() == dict.fromkeys(released, "input_removed")


def test_removed_list_gives_the_reason_and_no_url(tmp_path):
    project = Project(tmp_path)
    rows = make_rows(8)
    project.curate("january", rows)
    ids = {row["url"]: row["id"] for row in project.export(release="a").values()}
    write_jsonl(tmp_path / "test.jsonl", rows[:1])
    project.set_plan(exclude=["site1.example"], decontaminate=["test.jsonl"])
    project.curate()
    project.export(since="a")
    assert project.read_removed() == {ids[rows[0]["url"]]: "contaminated", ids[rows[1]["url"]]: "excluded"}
    assert "site1" not in str(pq.read_table(project.workspace / "mix/removed.parquet").to_pylist())
    project.export()
    assert not (project.workspace / "mix/removed.parquet").exists()


def test_record_whose_text_changes_replaces_its_released_version(tmp_path):
    project = Project(tmp_path)
    rows = make_rows(2)
    project.curate("january", rows)
    project.export(release="a")
    rows[0]["text"] += ADDITION
    project.curate("january", rows)
    assert [row["url"] for row in project.export(since="a").values()] == [rows[0]["url"]]
    assert list(project.read_removed().values()) == ["replaced"]


def test_document_that_a_budget_omitted_is_still_new(tmp_path):
    project = Project(tmp_path)
    project.curate("january", make_rows(20))
    first_rows = project.export(release="a", tokens=500)
    second_rows = project.export(release="b", since="a", tokens=500)
    remaining_rows = project.export(since="b")
    assert sorted([*first_rows, *second_rows, *remaining_rows]) == sorted(project.export())


def test_invalid_names_and_damaged_releases_are_refused(tmp_path):
    project = Project(tmp_path)
    project.curate("january", make_rows(2))
    project.export(release="a")
    for options, message in [({"release": "A"}, "exists"), ({"release": "../b"}, "not a"), ({"since": "b"}, "are: a")]:
        with pytest.raises(vernacorpus.UserError, match=message):
            project.export(**options)
    path = next(project.workspace.glob("releases/a/signatures*"))
    path.write_bytes(bytes(path.stat().st_size))
    with pytest.raises(vernacorpus.UserError, match="Restore it from a backup"):
        project.curate()


def test_copies_of_a_reference_corpus_are_left_out(tmp_path):
    rows = make_rows(6)
    (tmp_path / "older").mkdir()
    write_jsonl(tmp_path / "older/a.jsonl", [*rows[:2], *make_rows(3, seed=1)])
    project = Project(tmp_path, dedup={"reference_corpora": ["older"]})
    project.curate("new", [rows[0], *make_reposts(rows[1:2]), *rows[2:]])
    assert sorted(row["url"] for row in read_corpus(project.workspace)) == [row["url"] for row in rows[2:]]
    assert sorted((row["reason"], row["detail"]) for row in read_rejects(project.workspace)) == [
        ("reference_duplicate", "a.jsonl, line 1"),
        ("reference_duplicate", "a.jsonl, line 2"),
    ]


def test_splits_are_stable_without_a_release(tmp_path):
    """A small language gets a validation document, which stays one, and later translations follow their original."""
    project = Project(tmp_path, locales=["pl", "en"], mix={"validation": 0.0001})
    rows = [row | {"url": f"https://a.example/pl/{index}"} for index, row in enumerate(make_rows(20))]
    project.curate("january", rows)
    (validation_url,) = [row["url"] for row in project.export().values() if row["split"] == "validation"]
    translations = [row | {"url": f"https://a.example/en/{index}"} for index, row in enumerate(make_rows(20, 0, "en"))]
    edits = [row | {"text": row["text"] + ADDITION} for row in rows]
    project.curate("february", [*edits, *translations, *make_rows(40, seed=1)])
    validation_urls = {row["url"] for row in project.export().values() if row["split"] == "validation"}
    assert validation_urls == {validation_url, validation_url.replace("/pl/", "/en/")}


def test_export_keeps_only_the_named_source_columns(tmp_path):
    project = Project(tmp_path)
    project.curate("a", [make_rows(1)[0] | {"id": "7", "source": "books", "note": "internal"}])
    assert [(row["source_id"], row["source_metadata"]) for row in project.export().values()] == [("7", None)]
    project.set_plan(mix={"source_columns": ["source"]})
    assert [row["source_metadata"] for row in project.export().values()] == ['{"source":"books"}']
