import os
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from language_pages import make_page_record
from support import (
    find_free_port,
    generate_documents,
    get_article_text,
    read_corpus,
    read_rejects,
    run_cli,
    write_jsonl,
    write_plan,
    write_warc,
)

import vernacorpus
from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.loader import load_plan
from vernacorpus_core.text.langid.model_selection import require_model

MODEL_LABELS = {
    "glotlid": {
        "pl-PL": "pol_Latn",
        "en": "eng_Latn",
        "ko-KR": "kor_Hang",
        "sr-Cyrl-RS": "srp_Cyrl",
        "vi-VN": "crs_Latn",
    },
    "lid176": {"pl-PL": "pl", "en": "en", "ko-KR": "ko", "sr-Cyrl-RS": "sr"},
}
TRAINING_SCRIPT = (
    "import fasttext, sys; name = sys.argv[1]\n"
    "model = fasttext.train_supervised(name, dim=16, minn=2, maxn=4, bucket=5000, epoch=40, lr=1, thread=1)\n"
    "model.save_model(name + '.bin'); model.quantize(qnorm=True, cutoff=2000); model.save_model(name + '.ftz')"
)


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    """Small models with the labels of the real ones. Vietnamese stands in for Seselwa, which is not built in."""
    directory = tmp_path_factory.mktemp("models")
    for name, labels in MODEL_LABELS.items():
        lines = [
            (index, f"__label__{label} {line}\n")
            for locale, label in labels.items()
            for index, line in enumerate("\n".join(generate_documents(locale, 30)).split("\n"))
        ]
        (directory / name).write_text("".join(line for _, line in sorted(lines)), encoding="utf-8")
        # With one thread, some fastText builds leave most weights uninitialised. This makes glibc zero them.
        environment = os.environ | {"MALLOC_PERTURB_": "255"}
        subprocess.run([sys.executable, "-c", TRAINING_SCRIPT, directory / name], check=True, env=environment)
    return directory


@pytest.fixture
def offline_environment(tmp_path):
    cache_variables = {"HF_HUB_CACHE": str(tmp_path / "hub"), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    return os.environ | cache_variables | {"HF_HUB_OFFLINE": "1", "no_proxy": "127.0.0.1"}


def run_curate_cli(directory, locales, text, env, **plan_keys):
    input_path = write_jsonl(directory / "in.jsonl", [{"text": text}])
    return run_cli(
        "curate",
        write_plan(directory, locales, **plan_keys),
        "--input",
        input_path,
        "--workspace",
        directory / "w",
        env=env,
    )


@pytest.mark.parametrize("name", ["glotlid.bin", "lid176.bin", "lid176.ftz"])
def test_a_model_from_a_path_splits_pages_by_paragraph(model_directory, tmp_path, name):
    korean = generate_documents("ko-KR", 1, seed=1)[0]
    texts = {
        "a": f"{get_article_text('pl-PL')}\n{get_article_text('en')}",
        "b": korean,
        "c": get_article_text("sr-Cyrl-RS"),
    }
    records = [make_page_record(f"https://{host}.example/", text) for host, text in texts.items()]
    plan = write_plan(tmp_path, ["pl-PL", "ko-KR", "sr-Cyrl"], langid=str(model_directory / name))
    vernacorpus.curate(plan, workspace=tmp_path / "w", input=[write_warc(tmp_path / "in.warc.gz", records)], workers=1)
    rows = read_corpus(tmp_path / "w")
    assert len(rows) == len(records)
    assert not read_rejects(tmp_path / "w")
    assert {row["locale"]: row["text"] for row in rows} == {
        "pl-PL": get_article_text("pl-PL"),
        "ko-KR": korean,
        "sr-Cyrl": get_article_text("sr-Cyrl-RS"),
    }
    assert all(row["language_score"] > 0.8 for row in rows)


def test_auto_selects_builtin_model_if_it_covers_the_plan(tmp_path):
    assert (
        require_model(load_plan(write_plan(tmp_path, ["yo", "km", "sw", "sr-Latn", "ms", "zh-Hant"]))).name == "builtin"
    )


def test_auto_selects_and_logs_glotlid_for_uncovered_language(model_directory, tmp_path, offline_environment):
    cache_directory = tmp_path / "hub/models--cis-lmu--glotlid"
    commit = "0" * 40
    (cache_directory / "snapshots" / commit).mkdir(parents=True)
    (cache_directory / "snapshots" / commit / "model_v3.bin").symlink_to(model_directory / "glotlid.bin")
    (cache_directory / "refs").mkdir()
    (cache_directory / "refs/main").write_text(commit)
    result = run_curate_cli(tmp_path, ["crs", "pl"], get_article_text("pl-PL"), offline_environment)
    assert "GlotLID, since the built-in model does not know crs" in result.stderr
    assert [row["language"] for row in read_corpus(tmp_path / "w")] == ["pol"]


@pytest.mark.parametrize("name", ["crawl", "run"])
def test_an_uncovered_language_without_a_model_stops_before_the_crawl(tmp_path, offline_environment, name):
    plan = write_plan(
        tmp_path, {"crs": {"target": {"documents": 1}, "seeds": [f"http://127.0.0.1:{find_free_port()}/"]}}
    )
    result = run_cli(name, plan, "--workspace", tmp_path / "w", env=offline_environment)
    assert result.returncode == 2
    assert "does not know crs" in result.stderr
    assert "`langid:`" in result.stderr
    assert not list(tmp_path.glob("w/warc/**/*.gz"))


def test_lid176_is_fetched_once(model_directory, tmp_path, offline_environment):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=model_directory)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        offline_environment["VERNACORPUS_LID176_URL"] = f"http://127.0.0.1:{server.server_port}/lid176.bin"
        first_run = run_curate_cli(tmp_path, ["pl"], get_article_text("pl-PL"), offline_environment, langid="lid.176")
        server.shutdown()
    second_run = run_curate_cli(tmp_path, ["pl"], get_article_text("pl-PL"), offline_environment, langid="lid176")
    assert [(run.returncode, "Fetching" in run.stderr) for run in (first_run, second_run)] == [(0, True), (0, False)]
    assert len(read_corpus(tmp_path / "w")) == 1


def test_a_model_without_the_language_is_refused(model_directory, tmp_path):
    with pytest.raises(UserError, match="no label for th"):
        require_model(load_plan(write_plan(tmp_path, ["pl", "th"], langid=str(model_directory / "glotlid.bin"))))


@pytest.mark.parametrize("name", ["lid176.bin", "lid176.ftz"])
def test_missing_or_truncated_model_is_a_user_error(model_directory, tmp_path, name):
    plan = load_plan(write_plan(tmp_path, ["pl"], langid=name))
    model_bytes = (model_directory / name).read_bytes()
    with pytest.raises(UserError, match="No such file"):
        require_model(plan)
    for size in [*range(4, len(model_bytes), len(model_bytes) // 50), len(model_bytes) - 1]:
        (tmp_path / name).write_bytes(model_bytes[:size])
        with pytest.raises(UserError, match="truncated"):
            require_model(plan)


def test_a_dask_worker_without_memory_for_the_model_is_refused(model_directory, tmp_path):
    from distributed import LocalCluster

    plan = write_plan(tmp_path, ["pl"], langid=str(model_directory / "glotlid.bin"))
    input_path = write_jsonl(tmp_path / "in.jsonl", [{"text": get_article_text("pl-PL")}])
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, memory_limit="600MB", **options) as cluster,
        pytest.raises(UserError, match=r"limit is 0\.6 GB.*language model.*--nworkers \d+ --memory-limit 6\d\dMB"),
    ):
        vernacorpus.curate(plan, workspace=tmp_path / "w", input=input_path, scheduler=cluster.scheduler_address)
