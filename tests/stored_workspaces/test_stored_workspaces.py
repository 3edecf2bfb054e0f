"""Workspaces written by released versions open, resume their crawl, curate and mix."""

import json
import tarfile
from collections import Counter
from pathlib import Path

import psycopg
import pyarrow.parquet as pq
import pytest
from postgres import INITDB, run_postgres
from support import read_corpus, read_rejects, read_stored_responses, run_cli

from vernacorpus.demo_web.servers import COUNTRY_HEADER, WebResponse, serve_country_proxy, serve_web


@pytest.fixture(params=["sqlite", "postgresql"])
def crawl_options(request, tmp_path):
    """Unpacks a stored project into `tmp_path`, and yields the options that select its frontier."""
    with tarfile.open(Path(__file__).with_name(f"format-1-{request.param}.tar.xz")) as archive:
        archive.extractall(tmp_path)
    if request.param == "sqlite":
        yield []
        return
    if not INITDB:
        pytest.skip("needs PostgreSQL")
    with run_postgres() as server:
        with psycopg.connect(server.address) as connection:
            connection.execute((tmp_path / "frontier.sql").read_bytes())
        yield ["--frontier", server.address]


@pytest.fixture
def requested_urls(tmp_path, crawl_options, monkeypatch):
    """Serves the stored project's sites behind a proxy, and yields the list of requested URLs."""
    pages = json.loads((tmp_path / "pages.json").read_bytes())
    urls = []

    def handle_request(request):
        if request.host == "exit.example":
            return WebResponse(f"loc={request.headers[COUNTRY_HEADER]}\n".encode())
        url = f"http://{request.host}{request.path}"
        urls.append(url)
        if url not in pages:
            return WebResponse(status=404)
        content_type = "text/plain" if url.endswith(".txt") else "text/html; charset=utf-8"
        return WebResponse(pages[url].encode(), headers={"Content-Type": content_type})

    with serve_web(handle_request) as web_port, serve_country_proxy(web_port, password="test") as proxy_port:
        monkeypatch.setenv("TEST_PROXY", f"http://reader-country-{{country}}:test@127.0.0.1:{proxy_port}")
        yield urls


def test_stored_workspace_resumes_curates_and_mixes(tmp_path, crawl_options, requested_urls):
    workspace = tmp_path / "workspace"
    expected_ids = json.loads((tmp_path / "expected_ids.json").read_bytes())
    for arguments in (["coverage"], ["crawl", *crawl_options], ["curate"], ["mix"]):
        result = run_cli(*arguments, tmp_path / "plan.yaml", "--workspace", workspace)
        # `coverage` exits with 1, because the plan's target is not met.
        assert result.returncode == (arguments == ["coverage"]), result.stderr
        if arguments == ["curate"]:
            assert "calibrated on 80 labels" in result.stdout

    assert {row["url"]: row["id"] for row in read_corpus(workspace)} == expected_ids
    mixed_ids = [pq.read_table(path)["id"].to_pylist() for path in workspace.glob("mix/**/*.parquet")]
    assert {document_id for shard in mixed_ids for document_id in shard} == set(expected_ids.values())

    withdrawn_rows = [row for row in read_rejects(workspace) if "pisarka.example" in row["url"]]
    assert [(row["stage"], row["text"]) for row in withdrawn_rows] == [("opt_out", None)] * 4

    record_counts = Counter(url for url, _, _ in read_stored_responses(workspace))
    assert len(record_counts) == 34
    assert set(record_counts.values()) == {1}
    fetched_pages = [url for url in requested_urls if url.endswith(".html")]
    assert 0 < len(fetched_pages) < 23
    assert all("archiwum.example" in url for url in fetched_pages)
