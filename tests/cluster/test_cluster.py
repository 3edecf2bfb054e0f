import gzip
import json
import os
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from postgres import INITDB, run_postgres
from proxies import serve_s3_throttle
from support import (
    find_free_port,
    generate_documents,
    get_article_text,
    make_warc_record,
    read_corpus,
    read_rejects,
    run_cli,
    write_jsonl,
    write_plan,
    write_warc,
)

import vernacorpus
from vernacorpus.demo_web.servers import WebResponse, serve_web

REPOSITORY_ROOT = Path(__file__).parents[2]


def render_html(text, links=""):
    return f"<html><body><nav>{links}</nav><p>{text.replace('\n', '</p><p>')}</p></body></html>".encode()


def read_output_rows(workspace):
    """Drop the directory from `file_path`, since it differs between a disk and S3."""
    rows = sorted(read_corpus(workspace) + read_rejects(workspace), key=lambda row: (row["url"], row["id"]))
    return [row | {"file_path": row["file_path"].rpartition("/")[2]} for row in rows]


def require_success(*arguments, **options):
    result = run_cli(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result


def test_processes_and_dask_on_s3_agree_although_a_worker_is_killed(cluster, tmp_path):
    texts = generate_documents("pl-PL", 500) + generate_documents("en", 200)
    texts += [f"{text} Koniec." for text in texts[:50]]
    records = [
        make_warc_record(f"https://s{index % 9}.example/{index}", render_html(text)) for index, text in enumerate(texts)
    ]
    paths = [f"crawl-data/one/{index}.warc.gz" for index in range(3)]
    for index, path in enumerate(paths):
        cluster.s3.put(str(write_warc(tmp_path / "input", records[index::3])), f"corpus/{path}")
    path_list_url = "s3://corpus/crawl-data/one/warc.paths.gz"
    cluster.s3.pipe(path_list_url, gzip.compress("\n".join(paths).encode()))
    plan_path = write_plan(cluster.directory, ["pl", "en"])
    for workers in (1, 2):
        arguments = (plan_path, "--workspace", tmp_path / str(workers))
        require_success("curate", *arguments, "--input", path_list_url, "--workers", workers, env=cluster.environment)
        require_success("mix", *arguments, env=cluster.environment)

    first_worker = cluster.start_worker()
    curate_process = cluster.start_service("cli", "--input", path_list_url, "--workspace", "s3://corpus/dask")
    cluster.wait_until(lambda: cluster.s3.find("corpus/dask/stages/extract"))
    first_worker.kill()
    assert curate_process.poll() is None
    for _ in range(2):
        cluster.start_worker()
    cluster.wait_for_success(curate_process)
    require_success("mix", plan_path, "--workspace", "s3://corpus/dask", env=cluster.environment, cwd=tmp_path)
    cluster.s3.get("corpus/dask", str(tmp_path / "dask"), recursive=True)

    assert len(read_corpus(tmp_path / "1")) > 650
    assert sum(row["stage"] == "dedup" for row in read_rejects(tmp_path / "1")) >= 45
    assert read_output_rows(tmp_path / "1") == read_output_rows(tmp_path / "2") == read_output_rows(tmp_path / "dask")
    manifests = {(tmp_path / name / "mix/manifest.json").read_text() for name in ("1", "2", "dask")}
    assert len(manifests) == 1


@pytest.mark.skipif(not INITDB, reason="needs PostgreSQL")
def test_the_composed_services_crawl_and_curate_together(cluster, tmp_path):
    texts = generate_documents("pl-PL", 30, seed=1)
    links = "".join(f'<a href="/{index}">{index}</a>' for index in range(len(texts)))

    def handle_request(request):
        index = request.path[1:] or "0"
        return WebResponse(render_html(texts[int(index)], links)) if index.isdigit() else WebResponse(status=404)

    with serve_web(handle_request) as port, run_postgres() as postgres:
        locale_plan = {"target": {"documents": 100}, "seeds": [f"http://127.0.0.1:{port}/"]}
        write_plan(cluster.directory, {"pl": locale_plan}, crawl={"delay": 0, "render": "never"})
        for crawler in [cluster.start_service("crawler", VERNACORPUS_FRONTIER=postgres.address) for _ in range(2)]:
            cluster.wait_for_success(crawler)
    cluster.start_worker()
    cluster.wait_for_success(cluster.start_service("cli"))
    cluster.s3.get("corpus/workspace", str(tmp_path / "workspace"), recursive=True)
    assert sorted(row["text"] for row in read_corpus(tmp_path / "workspace")) == sorted(texts)


def test_a_second_curate_from_another_directory_is_refused_on_s3(cluster, tmp_path):
    is_downloading = threading.Event()
    may_finish = threading.Event()

    def handle_request(request):
        is_downloading.set()
        may_finish.wait(120)
        return WebResponse(json.dumps({"text": get_article_text("pl-PL")}).encode())

    arguments = ("curate", write_plan(tmp_path, ["pl"]), "--workspace", "s3://corpus/locked")
    (tmp_path / "other").mkdir()
    with serve_web(handle_request) as port, ThreadPoolExecutor() as pool:
        input_url = f"http://127.0.0.1:{port}/a.jsonl"
        first_run = pool.submit(
            require_success, *arguments, "--input", input_url, env=cluster.environment, cwd=tmp_path
        )
        assert is_downloading.wait(120)
        second_result = run_cli(*arguments, env=cluster.environment, cwd=tmp_path / "other")
        may_finish.set()
        first_run.result()
        assert second_result.returncode == 2
        assert "Another `curate` is running" in second_result.stderr
        assert (
            "Nothing has changed" in require_success(*arguments, env=cluster.environment, cwd=tmp_path / "other").stderr
        )


def test_an_overwritten_corpus_object_is_written_again(cluster, tmp_path):
    input_path = write_jsonl(tmp_path / "a.jsonl", [{"text": get_article_text("pl-PL")}])
    arguments = ("curate", write_plan(tmp_path, ["pl"]), "--workspace", "s3://corpus/zeros", "--input", input_path)
    require_success(*arguments, env=cluster.environment, cwd=tmp_path)
    (key,) = cluster.s3.find("corpus/zeros/corpus")
    expected_content = cluster.s3.cat(key)
    # S3 stores modification times in whole seconds.
    time.sleep(1)
    cluster.s3.pipe(key, bytes(len(expected_content)))
    require_success(*arguments, env=cluster.environment, cwd=tmp_path)
    assert cluster.s3.cat(key) == expected_content


def test_invalid_credentials_and_a_missing_bucket_are_user_errors(cluster, tmp_path):
    plan_path = write_plan(tmp_path, ["pl"])
    with_invalid_key = cluster.environment | {"AWS_SECRET_ACCESS_KEY": "invalid"}
    without_keys = {name: value for name, value in cluster.environment.items() if "ACCESS_KEY" not in name}
    for environment, bucket in (
        (with_invalid_key, "corpus"),
        (without_keys, "corpus"),
        (cluster.environment, "absent"),
    ):
        result = run_cli("curate", plan_path, "--input", f"s3://{bucket}/none.warc.gz", env=environment, cwd=tmp_path)
        assert result.returncode == 2, result.stderr
        assert f"s3://{bucket}" in result.stderr
        assert "Traceback" not in result.stderr


def test_an_unreachable_scheduler_is_a_user_error(tmp_path, monkeypatch):
    monkeypatch.setattr("vernacorpus_curation.stages.dask_executor._CONNECT_TIMEOUT_SECONDS", 0.3)
    with pytest.raises(vernacorpus.UserError, match="Cannot reach a Dask scheduler"):
        vernacorpus.curate(write_plan(tmp_path, ["pl"]), workspace=tmp_path, scheduler=f"127.0.0.1:{find_free_port()}")


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs Docker Compose")
def test_the_compose_file_is_valid_and_safe():
    command = ["docker-compose", "--env-file", os.devnull, "--profile", "cli", "config", "--format", "json"]
    assert "Set " in subprocess.run(command, cwd=REPOSITORY_ROOT, capture_output=True, text=True, check=False).stderr
    secrets = dict.fromkeys(["S3_SECRET", "POSTGRES_PASSWORD", "SEARXNG_SECRET"], "x")
    services = json.loads(subprocess.check_output(command, cwd=REPOSITORY_ROOT, env=os.environ | secrets))["services"]
    for name, service in services.items():
        assert service["user"].partition(":")[0] not in ("0", "root")
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        assert "healthcheck" in service or name in ("bucket", "cli")


@pytest.mark.skipif(not INITDB, reason="needs PostgreSQL")
def test_purge_on_s3_and_postgresql_deletes_a_page_until_its_exclusion_is_lifted(cluster, tmp_path):
    texts = generate_documents("pl-PL", 3, seed=2)
    links = "".join(f'<a href="/{index}">{index}</a>' for index in (1, 2))

    def handle_request(request):
        index = request.path[1:] or "0"
        return WebResponse(render_html(texts[int(index)], links)) if index.isdigit() else WebResponse(status=404)

    def find_stored_texts():
        data = b"".join(gzip.decompress(cluster.s3.cat(key)) for key in cluster.s3.find("corpus/purged/warc"))
        return [text for text in texts if text[:60].encode() in data]

    with serve_web(handle_request) as port, run_postgres() as postgres:
        locale_plan = {"target": {"documents": 100}, "seeds": [f"http://127.0.0.1:{port}/"]}
        environment = cluster.environment | {"VERNACORPUS_FRONTIER": postgres.address}

        def run_command(command, exclude):
            plan_path = write_plan(
                tmp_path, {"pl": locale_plan}, crawl={"delay": 0, "render": "never"}, exclude=exclude
            )
            require_success(command, plan_path, "--workspace", "s3://corpus/purged", env=environment, cwd=tmp_path)

        run_command("crawl", exclude=[])
        assert find_stored_texts() == texts
        run_command("purge", exclude=[f"http://127.0.0.1:{port}/2"])
        assert find_stored_texts() == texts[:2]
        run_command("crawl", exclude=[])
        assert find_stored_texts() == texts


def test_an_s3_input_is_read_after_a_slow_down_reply(cluster, tmp_path):
    cluster.s3.pipe("corpus/slow.jsonl", json.dumps({"text": get_article_text("pl-PL")}).encode())
    with serve_s3_throttle(cluster.s3_port) as port:
        # The S3 library's own retries would hide ours.
        environment = cluster.environment | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", "AWS_MAX_ATTEMPTS": "1"}
        arguments = ("--input", "s3://corpus/slow.jsonl", "--workspace", tmp_path / "workspace")
        result = require_success("curate", write_plan(tmp_path, ["pl"]), *arguments, env=environment)
    assert "SlowDown" in result.stderr
    assert len(read_corpus(tmp_path / "workspace")) == 1
