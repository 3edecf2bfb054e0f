import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support import CONTACT, get_article_text

import vernacorpus
from vernacorpus_curation.readers import remote, shards

TRUNCATED = "truncated"


def make_jsonl(*article_indexes):
    return "".join(json.dumps({"text": get_article_text("pl-PL", index)}) + "\n" for index in article_indexes).encode()


class FileHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append((self.command, self.path, self.headers))
        failures = server.failures.get(self.command)
        failure = failures.pop(0) if failures else None
        body = server.files.get(self.path, b"")
        self.send_response(failure if isinstance(failure, int) else 200 if body else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:-100] if failure == TRUNCATED else body)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    """Serves `files` by path. `failures` lists, by method, what the next requests get in place of a file."""
    monkeypatch.setattr(remote, "_RETRY_DELAYS_SECONDS", (0, 0, 0))
    with HTTPServer(("127.0.0.1", 0), FileHandler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.files = {"/a.jsonl": make_jsonl(0, 1, 2)}
        server.failures = {}
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def list_requests(server):
    return [f"{method} {path}" for method, path, _ in server.requests]


def test_a_file_is_downloaded_whole_with_our_user_agent(server, run_curation, monkeypatch):
    monkeypatch.setattr(shards, "MIN_SHARD_BYTES", 100)
    assert run_curation(f"{server.url}/a.jsonl").kept == 3
    assert list_requests(server) == ["HEAD /a.jsonl", "GET /a.jsonl"]
    for _, _, headers in server.requests:
        assert "vernacorpus/" in headers["User-Agent"]
        assert CONTACT in headers["User-Agent"]
        assert "Range" not in headers


@pytest.mark.parametrize("failures", [{"HEAD": [503]}, {"HEAD": [405]}, {"GET": [503, 429]}, {"GET": [TRUNCATED]}])
def test_transient_failures_are_retried(server, run_curation, failures):
    server.failures = {method: list(outcomes) for method, outcomes in failures.items()}
    summary = run_curation(f"{server.url}/a.jsonl")
    assert (summary.kept, summary.rejects) == (3, {})
    assert not any(server.failures.values())


@pytest.mark.parametrize(("status", "expected_attempts"), [(503, 4), (403, 1)])
def test_a_lasting_failure_is_an_error_and_is_not_cached(server, run_curation, status, expected_attempts):
    server.failures = {"GET": [status] * expected_attempts}
    with pytest.raises(vernacorpus.UserError, match=f"a.jsonl: HTTP Error {status}"):
        run_curation(f"{server.url}/a.jsonl")
    assert list_requests(server).count("GET /a.jsonl") == expected_attempts
    assert run_curation(f"{server.url}/a.jsonl").kept == 3


def test_listed_files_are_not_probed_before_the_work_starts(tmp_path, server, run_curation):
    server.files = {f"/{index}.jsonl": make_jsonl(index) for index in range(3)}
    (tmp_path / "all.paths").write_text("".join(f"{server.url}{path}\n" for path in server.files))
    assert run_curation(tmp_path / "all.paths", workers=1).kept == 3
    assert list_requests(server) == [f"{method} {path}" for path in server.files for method in ("HEAD", "GET")]


def test_a_remote_list_resolves_relative_entries(server, run_curation):
    server.files["/lists/all.paths"] = b"a.jsonl\n"
    assert run_curation(f"{server.url}/lists/all.paths").kept == 3


def test_a_file_is_downloaded_again_only_after_it_changes(server, run_curation):
    run_curation(f"{server.url}/a.jsonl")
    assert run_curation().kept == 3
    assert list_requests(server).count("GET /a.jsonl") == 1
    server.files["/a.jsonl"] = make_jsonl(0)
    assert [run_curation().kept, run_curation().kept] == [1, 1]
    assert list_requests(server).count("GET /a.jsonl") == 2
    server.files.clear()
    with pytest.raises(vernacorpus.UserError, match="--forget"):
        run_curation()


def test_a_missing_file_is_an_error(server, run_curation):
    with pytest.raises(vernacorpus.UserError, match=r"There is no file at .*/absent\.jsonl"):
        run_curation(f"{server.url}/absent.jsonl")
