"""`vernacorpus audit`."""

import subprocess
import sys

import pytest
from crawling import LoopbackSite, wait_until
from support import generate_documents, make_warc_record, read_corpus, write_jsonl, write_plan, write_warc

import vernacorpus
from vernacorpus.commands import audit, curate
from vernacorpus_core.workspace.audit import AUDIT_FILE
from vernacorpus_crawler.downloader.proxy_faults import PROBE_URL

TEXTS = generate_documents("pl-PL", 12)
SITE_FILE_PATHS = ("/robots.txt", "/ai.txt", "/.well-known/tdmrep.json")


@pytest.fixture
def proxy():
    """A site that stands for all hosts. Its paths are absolute URLs."""
    site = LoopbackSite({})
    yield site
    site.stop()


@pytest.fixture
def curate_urls(proxy, tmp_path):
    """Return a function that curates a JSONL row for each URL, and returns the plan."""

    def curate_rows(urls, **plan_keys):
        plan = write_plan(tmp_path, ["pl"], **{"proxy": proxy.url, "crawl": {"delay": 0}, **plan_keys})
        rows = [{"url": url, "text": text} for url, text in zip(urls, TEXTS, strict=False)]
        vernacorpus.curate(plan, workspace=tmp_path / "work", input=write_jsonl(tmp_path / "input.jsonl", rows))
        return plan

    return curate_rows


def read_checked_flags(workspace):
    return {row["url"]: row["opt_outs_checked_at"] is not None for row in read_corpus(workspace)}


def test_what_has_opted_out_leaves_and_what_is_unreachable_stays(proxy, curate_urls, tmp_path, capsys):
    workspace = tmp_path / "work"
    proxy.pages |= {
        "http://closed.test/robots.txt": "User-agent: GPTBot\nDisallow: /",
        "http://partial.test/robots.txt": "User-agent: *\nDisallow: /private",
        "http://tdm.test/.well-known/tdmrep.json": '[{"location": "/", "tdm-reservation": 1}]',
        "http://down.test/robots.txt": lambda: (503, {}, ""),
    }
    private_url = f"{proxy.url}/a"
    removed_urls = ["http://closed.test/a", "HTTP://Closed.test:80/b#top", "http://partial.test/private/a"]
    urls = [*removed_urls, "http://partial.test/a", "http://down.test/a", private_url, None, "http://excluded.test/a"]
    plan = curate_urls(urls, exclude=["excluded.test"])
    warc = write_warc(tmp_path / "input.warc.gz", [make_warc_record("http://tdm.test/a", f"<p>{TEXTS[-1]}".encode())])
    curate.print_summary(vernacorpus.curate(plan, workspace=workspace, input=warc))
    assert "7 documents were never checked" in capsys.readouterr().out

    result = vernacorpus.audit(plan, workspace=workspace)
    assert result.opted_out == {"ai-crawler": 2, "robots": 1, "tdm-reservation": 1}
    assert result.unchecked_sites == {"http://down.test": "robots_http_503", proxy.url: "private_address"}
    requested_urls = proxy.count_requests_by_path()
    # The downloader asks the proxy whether the 503 is its own.
    del requested_urls[PROBE_URL]
    assert set(requested_urls.values()) == {1}
    assert all(url.endswith(SITE_FILE_PATHS) and ".test/" in url and "excluded" not in url for url in requested_urls)
    vernacorpus.purge(plan, workspace=workspace)
    summary = vernacorpus.curate(plan, workspace=workspace)
    expected = {"http://partial.test/a": True, "http://down.test/a": False, private_url: False, None: False}
    assert read_checked_flags(workspace) == expected
    assert (summary.unchecked, summary.without_url) == (2, 1)

    # A failure lifts no opt-out, whereas a changed file does.
    proxy.pages["http://closed.test/robots.txt"] = lambda: (503, {}, "")
    del proxy.pages["http://partial.test/robots.txt"]
    audit.command(plan, workspace)
    assert "3 sites could not be checked" in capsys.readouterr().out
    vernacorpus.curate(plan, workspace=workspace)
    assert read_checked_flags(workspace) == expected | {"http://partial.test/private/a": True}


def test_a_url_that_is_added_after_the_audit_is_unchecked(curate_urls, tmp_path):
    plan = curate_urls(["http://open.test/a"])
    vernacorpus.audit(plan, workspace=tmp_path / "work")
    curate_urls(["http://open.test/a", "http://open.test/b"])
    assert read_checked_flags(tmp_path / "work") == {"http://open.test/a": True, "http://open.test/b": False}


def test_a_killed_audit_resumes_and_keeps_its_delay(proxy, curate_urls, tmp_path):
    workspace = tmp_path / "work"
    plan = curate_urls(["http://a.site.example.org/", "http://b.site.example.org/"], crawl={"delay": 0.2})

    def stall_response():
        wait_until(lambda: process.poll() is not None)
        return 404, {}, ""

    proxy.pages["http://b.site.example.org/robots.txt"] = stall_response
    process = subprocess.Popen([sys.executable, "-m", "vernacorpus", "audit", plan, "--workspace", workspace])
    try:
        wait_until(lambda: len(proxy.log) > len(SITE_FILE_PATHS) and (workspace / AUDIT_FILE).exists())
    finally:
        process.kill()
        process.wait()
    assert proxy.get_min_request_interval() >= 0.2
    proxy.log.clear()
    assert vernacorpus.audit(plan, workspace=workspace).checked_site_count == 2
    assert set(proxy.count_requests_by_path()) == {f"http://b.site.example.org{path}" for path in SITE_FILE_PATHS}
