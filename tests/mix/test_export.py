import errno
import gzip
import hashlib
import itertools
import json
import re
import resource
import shutil
import signal
import subprocess
import sys
from collections import Counter

import duckdb
import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xxhash
import yaml
from support import generate_documents, read_corpus, run_cli, write_jsonl, write_plan

import vernacorpus
from vernacorpus_curation.mix import export, shuffle, storage

DOCUMENT_COUNTS = {"pl-PL": 900, "en": 300, "vi-VN": 150}
LOCALES = ["pl", "en", "vi"]


@pytest.fixture(scope="module")
def curated_workspace(tmp_path_factory):
    directory = tmp_path_factory.mktemp("mix")
    rows = [
        {"text": text, "url": f"https://site{index % 50}.example/{locale[0]}{index}x"}
        for locale, count in DOCUMENT_COUNTS.items()
        for index, text in enumerate(generate_documents(locale, count))
    ]
    vernacorpus.curate(
        write_plan(directory, LOCALES), workspace=directory / "w", input=write_jsonl(directory / "in.jsonl", rows)
    )
    return directory / "w"


@pytest.fixture
def workspace(curated_workspace, tmp_path):
    return shutil.copytree(curated_workspace, tmp_path / "w")


def read_split(workspace, split="train"):
    rows = []
    for path in sorted((workspace / "mix/data" / split).iterdir()):
        if path.suffix == ".gz":
            rows += map(json.loads, gzip.decompress(path.read_bytes()).splitlines())
        else:
            rows += pq.read_table(path).to_pylist()
    return rows


def count_tokens_by_label(rows):
    tokens = Counter()
    for row in rows:
        tokens[f"{row['language']}_{row['language_script']}"] += row["tokens"]
    return tokens


def read_card(workspace):
    return yaml.safe_load((workspace / "mix/README.md").read_text().split("---\n")[1])


def read_mix_files(workspace):
    return {path.relative_to(workspace): path.read_bytes() for path in workspace.glob("mix*/**/*") if path.is_file()}


@pytest.mark.parametrize("alpha", [0, 0.3, 0.7, 1])
def test_shares_follow_the_power_law_and_match_the_manifest(workspace, tmp_path, alpha):
    manifest = vernacorpus.mix(write_plan(tmp_path, LOCALES), workspace=workspace, alpha=alpha, tokens="100k")
    before = count_tokens_by_label(read_corpus(workspace))
    after = count_tokens_by_label(read_split(workspace))
    assert len(before) == 3
    for label, counts in manifest["languages"].items():
        assert (counts["tokens_before"], counts["tokens_after"]) == (before[label], after[label])
        expected_share = before[label] ** alpha / sum(count**alpha for count in before.values())
        assert after[label] / after.total() == pytest.approx(expected_share, abs=0.002)
    assert after.total() == pytest.approx(100_000, abs=300)
    for shard in manifest["files"]:
        assert hashlib.sha256((workspace / "mix" / shard["path"]).read_bytes()).hexdigest() == shard["sha256"]


def test_weight_multiplies_the_share_of_a_language(workspace, tmp_path):
    plan = write_plan(tmp_path, LOCALES, mix={"weights": {"Polish": 2}})
    vernacorpus.mix(plan, workspace=workspace, alpha=0, tokens="100k")
    expected_tokens = {"pol_Latn": 50_000, "eng_Latn": 25_000, "vie_Latn": 25_000}
    assert count_tokens_by_label(read_split(workspace)) == pytest.approx(expected_tokens, abs=200)


@pytest.mark.parametrize(
    ("weights", "message"), [({"de": 2}, "names 'de'"), ({"pl-PL": 2}, "whole language"), ({"pl": 0}, "0.001")]
)
def test_invalid_weight_is_refused(workspace, tmp_path, weights, message):
    with pytest.raises(vernacorpus.UserError, match=message):
        vernacorpus.mix(write_plan(tmp_path, LOCALES, mix={"weights": weights}), workspace=workspace)


def test_default_budget_omits_nothing_and_respects_max_epochs(workspace, tmp_path):
    process = run_cli("mix", write_plan(tmp_path, LOCALES, mix={"alpha": 0, "max_epochs": 2}), "--workspace", workspace)
    rows = read_split(workspace)
    copies = Counter(row["id"] for row in rows)
    assert copies.keys() == {row["id"] for row in read_corpus(workspace)}
    assert {(row["locale"], copies[row["id"]]) for row in rows} == {("pl", 1), ("en", 2), ("vi", 2)}
    assert process.stdout.count("capped") == 2
    assert len({row["locale"] for row in rows[:30]}) == 3


@pytest.mark.parametrize("format_name", ["parquet", "jsonl"])
def test_output_bytes_are_independent_of_buffering(workspace, tmp_path, monkeypatch, format_name):
    monkeypatch.setattr(shuffle, "SHARD_BYTES", 1 << 20)
    vernacorpus.mix(write_plan(tmp_path, LOCALES), workspace=workspace, format=format_name)
    first_files = read_mix_files(workspace)
    monkeypatch.setattr(shuffle, "_BUFFER_BYTES", 1)
    vernacorpus.mix(write_plan(tmp_path, LOCALES), workspace=workspace, format=format_name)
    assert read_mix_files(workspace) == first_files
    assert len(first_files) > 4
    order = [row["id"] for row in read_split(workspace)]
    vernacorpus.mix(write_plan(tmp_path, LOCALES, mix={"seed": 1}), workspace=workspace, format=format_name)
    assert [row["id"] for row in read_split(workspace)] != order
    pattern = f"{workspace}/mix/data/train/*.{format_name}{'.gz' * (format_name == 'jsonl')}"
    assert duckdb.sql(f"SELECT id FROM '{pattern}'").fetchall() == [(row["id"],) for row in read_split(workspace)]


def test_validation_shares_no_translation_with_training(workspace, tmp_path):
    summary = json.loads((workspace / "curation.json").read_bytes())
    for file in summary["corpus"]:
        path = workspace / file["name"]
        table = pq.read_table(path)
        groups = pa.array([url.rpartition("/")[2][1:] for url in table["url"].to_pylist()])
        column = table.column_names.index("translation_group")
        pq.write_table(table.set_column(column, "translation_group", groups), path)
        file["size"] = path.stat().st_size
        file["digest"] = xxhash.xxh3_128_hexdigest(path.read_bytes())
    (workspace / "curation.json").write_text(json.dumps(summary))
    manifest = vernacorpus.mix(write_plan(tmp_path, LOCALES, mix={"validation": "10%"}), workspace=workspace)
    train = read_split(workspace)
    validation = read_split(workspace, "validation")
    assert 0.06 < len(validation) / len(read_corpus(workspace)) < 0.14
    assert {row["translation_group"] for row in train}.isdisjoint(row["translation_group"] for row in validation)
    assert sum(counts["validation_documents"] for counts in manifest["languages"].values()) == len(validation)
    card = read_card(workspace)
    assert [data_file["split"] for data_file in card["configs"][0]["data_files"]] == ["train", "validation"]


def test_exclusion_applies_without_curate_and_is_not_disclosed(workspace, tmp_path):
    plan = write_plan(tmp_path, LOCALES, exclude=["site7.example"], proxy="http://me:secret@gate.example:1")
    vernacorpus.mix(plan, workspace=workspace)
    assert len({row["site"] for row in read_split(workspace)}) == 49
    assert not [name for name, data in read_mix_files(workspace).items() if b"site7.ex" in data or b"secret" in data]


def test_changed_masking_requires_curate(workspace, tmp_path):
    with pytest.raises(vernacorpus.UserError, match="curate"):
        vernacorpus.mix(write_plan(tmp_path, LOCALES, pii={"patterns": {"name": "Ola"}}), workspace=workspace)


def test_tokenizer_file_is_the_unit_everywhere(workspace, tmp_path):
    model = {"type": "BPE", "vocab": {"a": 0, "?": 1}, "merges": [], "unk_token": "?"}
    truncation = {"max_length": 8, "stride": 0, "strategy": "LongestFirst", "direction": "Right"}
    (tmp_path / "letters.json").write_text(json.dumps({"version": "1.0", "model": model, "truncation": truncation}))
    plan = write_plan(tmp_path, LOCALES, tokenizer="letters.json")
    with pytest.raises(vernacorpus.UserError, match="was counted in words"):
        vernacorpus.coverage(plan, workspace=workspace)
    vernacorpus.curate(plan, workspace=workspace)
    letter_count = sum(len(row["text"]) for row in read_corpus(workspace, "pl"))
    manifest = vernacorpus.mix(plan, workspace=workspace)
    coverage = vernacorpus.coverage(plan, workspace=workspace)
    assert manifest["languages"]["pol_Latn"]["tokens_before"] == coverage["locales"]["pl"]["tokens"] == letter_count
    assert manifest["unit"] == coverage["unit"] != "words"


@pytest.mark.parametrize(
    ("locales", "keys"), [(LOCALES, {"filters": {"min_words": 90}}), ([*LOCALES, "th"], {})], ids=["bound", "locale"]
)
def test_corpus_curated_with_other_rules_is_refused(tmp_path, workspace, locales, keys):
    with pytest.raises(vernacorpus.UserError, match="Run `vernacorpus curate`"):
        vernacorpus.mix(write_plan(tmp_path, locales, **keys), workspace=workspace)


def test_locale_can_be_omitted_without_curate(tmp_path, workspace):
    assert set(vernacorpus.mix(write_plan(tmp_path, ["pl"]), workspace=workspace)["locales"]) == {"pl"}


def test_file_path_omits_the_input_directory(tmp_path, workspace):
    vernacorpus.mix(write_plan(tmp_path, LOCALES), workspace=workspace)
    assert {row["file_path"] for row in read_split(workspace)} == {"in.jsonl"}


def test_file_path_omits_url_credentials():
    paths = ["https://me:key@files.example/a/b.warc?signature=x/y", "warc/1.warc.gz"]
    assert export._strip_input_directories(pa.table({"file_path": paths}))["file_path"].to_pylist() == [
        "b.warc",
        paths[1],
    ]


def test_all_validation_corpus_is_not_reported_as_empty(tmp_path):
    plan = write_plan(tmp_path, ["pl"], mix={"validation": 0.5, "seed": 1})
    rows = [{"text": text, "url": "https://a.example/1"} for text in generate_documents("pl-PL", 2)]
    vernacorpus.curate(plan, workspace=tmp_path / "w", input=write_jsonl(tmp_path / "in.jsonl", rows))
    with pytest.raises(vernacorpus.UserError, match="Every document is held out"):
        vernacorpus.mix(plan, workspace=tmp_path / "w")


def test_card_patterns_change_with_the_data(workspace, tmp_path):
    """`datasets` derives its cache key from the card's configs. benchmarks/loaders.py tests that library itself."""
    patterns = set()
    for excluded_sites in ([], ["site7.example"]):
        manifest = vernacorpus.mix(write_plan(tmp_path, LOCALES, exclude=excluded_sites), workspace=workspace)
        (data_file,) = read_card(workspace)["configs"][0]["data_files"]
        patterns.add(data_file["path"])
        expected_paths = {workspace / "mix" / shard["path"] for shard in manifest["files"]}
        assert set(workspace.glob(f"mix/{data_file['path']}")) == set(workspace.glob("mix/data/*/*")) == expected_paths
    assert len(patterns) == 2


@pytest.mark.parametrize(
    "plan_keys",
    [{}, {"mix": {"validation": 0.2, "tokens": 5000}}, {"exclude": ["site7.example"]}],
    ids=["default", "validation", "exclusion"],
)
def test_weights_refer_to_each_trainable_document_once(workspace, tmp_path, plan_keys):
    vernacorpus.mix(write_plan(tmp_path, LOCALES, **plan_keys), workspace=workspace)
    validation_ids = {row["id"] for row in read_split(workspace, "validation")} if "mix" in plan_keys else set()
    for entry in json.loads((workspace / "mix/weights.json").read_bytes()):
        expected_ids = [
            row["id"]
            for row in read_corpus(workspace, entry["locale"])
            if row["id"] not in validation_ids and row["site"] not in plan_keys.get("exclude", ())
        ]
        table = pq.read_table(list(workspace.glob(entry["files"])))
        assert sorted(table["id"].to_pylist()) == sorted(expected_ids)


def test_concurrent_mix_is_refused(workspace, tmp_path, monkeypatch):
    plan = write_plan(tmp_path, LOCALES)
    commit = storage.ExportTransaction.commit
    processes = []

    def run_second_mix_and_commit(*arguments):
        processes.append(run_cli("mix", plan, "--workspace", workspace, "--format", "jsonl"))
        commit(*arguments)

    monkeypatch.setattr(storage.ExportTransaction, "commit", run_second_mix_and_commit)
    vernacorpus.mix(plan, workspace=workspace)
    assert processes[0].returncode == 2
    assert "Another `mix` is running" in processes[0].stderr
    assert {path.suffix for path in workspace.glob("mix/data/*/*")} == {".parquet"}


def test_previous_export_survives_a_failed_write(workspace, tmp_path):
    plan = write_plan(tmp_path, LOCALES)
    vernacorpus.mix(plan, workspace=workspace)
    previous_files = read_mix_files(workspace)
    process = subprocess.run(
        [sys.executable, "-m", "vernacorpus", "mix", plan, "--workspace", workspace, "--format", "jsonl"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
    )
    assert process.returncode == 2
    assert "last complete export" in process.stderr
    assert read_mix_files(workspace) == previous_files
    assert not list(workspace.rglob("mix-spill"))


@pytest.mark.parametrize("is_remote", [False, True])
def test_previous_export_survives_a_failure_at_each_step(workspace, tmp_path, monkeypatch, is_remote):
    monkeypatch.chdir(tmp_path)
    location = f"memory://{tmp_path.name}" if is_remote else str(workspace)
    filesystem, root = fsspec.url_to_fs(location)
    if is_remote:
        filesystem.put(str(workspace), root, recursive=True)
    plan = write_plan(tmp_path, ["vi"], mix={"validation": 0.1})
    vernacorpus.mix(plan, workspace=location)

    def read_files():
        return {path: filesystem.cat_file(path) for path in filesystem.find(root) if path.startswith(f"{root}/mix")}

    def inject_failure(function):
        def call_or_fail(*arguments):
            if next(call_indexes) == failing_index:
                raise OSError(errno.ENOSPC, "No space left on device")
            function(*arguments)

        return call_or_fail

    previous_files = read_files()
    monkeypatch.setattr(storage.ExportTransaction, "add_shard", inject_failure(storage.ExportTransaction.add_shard))
    monkeypatch.setattr(storage, "_move_file", inject_failure(storage._move_file))
    for failing_index in itertools.count():  # noqa: B007
        call_indexes = itertools.count()
        try:
            manifest = vernacorpus.mix(plan, workspace=location, format="jsonl")
            break
        except vernacorpus.UserError as error:
            assert "No space left" in str(error)
        assert read_files() == previous_files
    shard_paths = [shard["path"] for shard in (*manifest["files"], *manifest["pool_files"])]
    assert failing_index == 2 * len(shard_paths) + 5
    expected_names = [
        *shard_paths,
        "README.md",
        "TRAINING_CONTENT.md",
        "top_domains.csv",
        "manifest.json",
        "weights.json",
    ]
    assert read_files().keys() == {f"{root}/mix/{name}" for name in expected_names}


KILLED_MIX_SCRIPT = """
import os, signal, sys, vernacorpus
from vernacorpus_curation.mix import storage

plan, workspace, fatal_suffix = sys.argv[1:]
move_file = storage._move_file

def move_or_kill(workspace, source, target):
    if target.endswith(fatal_suffix):
        os.kill(os.getpid(), signal.SIGKILL)
    move_file(workspace, source, target)

storage._move_file = move_or_kill
vernacorpus.mix(plan, workspace=workspace, format="jsonl")
"""


@pytest.mark.parametrize("fatal_suffix", [".jsonl.gz", "manifest.json"])
def test_previous_export_survives_a_kill(workspace, tmp_path, fatal_suffix):
    plan = write_plan(tmp_path, ["vi"])
    manifest = vernacorpus.mix(plan, workspace=workspace)
    previous_files = read_mix_files(workspace)
    process = subprocess.run([sys.executable, "-c", KILLED_MIX_SCRIPT, plan, workspace, fatal_suffix])
    assert process.returncode == -signal.SIGKILL
    assert json.loads((workspace / "mix/manifest.json").read_bytes()) == manifest
    for shard in manifest["files"]:
        assert hashlib.sha256((workspace / "mix" / shard["path"]).read_bytes()).hexdigest() == shard["sha256"]
    (data_file,) = read_card(workspace)["configs"][0]["data_files"]
    assert len(list(workspace.glob(f"mix/{data_file['path']}"))) == len(manifest["files"])
    vernacorpus.mix(plan, workspace=workspace)
    assert read_mix_files(workspace) == previous_files


def test_empty_corpus_deletes_the_export_but_not_user_files(workspace, tmp_path):
    vernacorpus.mix(write_plan(tmp_path, LOCALES, mix={"validation": 0.1}), workspace=workspace)
    (workspace / "mix/LICENSE").write_text("CC0")
    plan = write_plan(tmp_path, LOCALES, exclude=[f"site{index}.example" for index in range(50)])
    with pytest.raises(vernacorpus.UserError, match="corpus is empty"):
        vernacorpus.mix(plan, workspace=workspace)
    assert [path.name for path in read_mix_files(workspace)] == ["LICENSE"]


@pytest.mark.parametrize("damaged_range", [slice(None), slice(5000, 5100)], ids=["whole", "part"])
def test_damaged_corpus_file_is_named_with_a_remedy(workspace, tmp_path, damaged_range):
    plan = write_plan(tmp_path, LOCALES)
    manifest = vernacorpus.mix(plan, workspace=workspace)
    previous_files = read_mix_files(workspace)
    path = next(workspace.glob("corpus/pl/*.parquet"))
    data = bytearray(path.read_bytes())
    data[damaged_range] = bytes(len(data[damaged_range]))
    path.write_bytes(data)
    with pytest.raises(vernacorpus.UserError, match=f"{re.escape(path.name)}.*curate"):
        vernacorpus.mix(plan, workspace=workspace)
    assert read_mix_files(workspace) == previous_files
    vernacorpus.curate(plan, workspace=workspace)
    assert vernacorpus.mix(plan, workspace=workspace) == manifest


def test_damaged_text_in_a_remote_corpus_is_not_exported(workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = next(workspace.glob("corpus/pl/*.parquet"))
    data = path.read_bytes()
    middle = len(data) // 2
    path.write_bytes(data[:middle] + bytes(100) + data[middle + 100 :])
    filesystem, root = fsspec.url_to_fs(f"memory://{tmp_path.name}")
    filesystem.put(str(workspace), root, recursive=True)
    with pytest.raises(vernacorpus.UserError, match=f"{re.escape(path.name)}.*curate"):
        vernacorpus.mix(write_plan(tmp_path, LOCALES), workspace=f"memory://{tmp_path.name}")
