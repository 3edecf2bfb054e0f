"""Slow, failing and unreachable sites."""

import subprocess
import sys
from pathlib import Path

from crawling import (
    list_page_urls,
    make_page,
    make_pages,
    read_crawl_status,
    read_stored_urls,
    run_crawl,
    start_crawl,
    wait_for_crawl,
    wait_until,
    write_crawl_plan,
)
from support import find_free_port

from vernacorpus_core.plan.loader import load_plan
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_crawler.frontier.history import read_url_history


def make_response_sequence(*responses):
    """Return a page that gives `responses` in order, and then repeats the last."""
    remaining = list(responses)
    return lambda: remaining.pop(0) if len(remaining) > 1 else remaining[0]


def test_a_slow_host_delays_no_other(serve_site, tmp_path, workspace_path):
    slow_site = serve_site({**make_pages(1000), "/robots.txt": "User-agent: *\nCrawl-delay: 10"})
    fast_site = serve_site(make_pages(10))
    process = start_crawl(write_crawl_plan(tmp_path, slow_site, fast_site, delay=0.05), workspace_path)
    wait_until(lambda: fast_site.count_requests_by_path().keys() >= fast_site.pages.keys())
    assert len(slow_site.log) <= 2
    process.terminate()
    wait_for_crawl(process, 130)


def test_a_closed_port_stays_pending_and_delays_no_other_on_its_host(serve_site, tmp_path, workspace_path):
    site = serve_site(make_pages(10))
    port = find_free_port()
    plan = write_crawl_plan(tmp_path, f"http://127.0.0.1:{port}/", site)
    run_crawl(plan, workspace_path)
    assert read_stored_urls(workspace_path) == list_page_urls(site)
    status = read_crawl_status(workspace_path)
    assert (status["pending"], status["skipped"]) == (1, {})
    assert status["stopped"] in status["waiting"]
    restarted_site = serve_site(make_pages(3), "127.0.0.1", port)
    run_crawl(plan, workspace_path)
    assert read_stored_urls(workspace_path) == list_page_urls(site, restarted_site)
    status = read_crawl_status(workspace_path)
    assert (status["pending"], status["stopped"]) == (0, None)


def test_errors_are_retried_and_each_url_keeps_its_history(serve_site, tmp_path, workspace_path):
    pages = {
        "/": make_page(["/flaky", "/b"]),
        "/flaky": make_response_sequence((500, {}, ""), (200, {}, make_page(["/broken"]))),
        "/broken": lambda: (500, {}, ""),
        "/a": make_page(),
        "/b": make_response_sequence((503, {}, ""), (302, {"Location": "/a"}, "")),
    }
    site = serve_site(pages)
    plan = write_crawl_plan(tmp_path, site, f"{site.url}/a")
    run_crawl(plan, workspace_path)
    assert read_stored_urls(workspace_path) == [f"{site.url}{path}" for path in ("/", "/a", "/flaky")]
    assert site.count_requests_by_path()["/broken"] == 3
    loaded_plan = load_plan(plan)
    (history,) = read_url_history(loaded_plan, Workspace.from_plan(loaded_plan, workspace_path), f"{site.url}/broken")
    assert (history.state, history.reason, history.seed_origin) == ("skipped", "http_500", "plan")
    assert history.parents == [f"{site.url}/flaky", f"{site.url}/"]
    assert read_url_history(loaded_plan, Workspace.from_plan(loaded_plan, workspace_path), f"{site.url}/unknown") == []


def test_a_long_retry_after_ends_the_crawl_and_applies_to_the_next(serve_site, tmp_path, workspace_path):
    site = serve_site({"/": lambda: (429, {"Retry-After": "3000"}, "")})
    plan = write_crawl_plan(tmp_path, site, delay=0.01)
    run_crawl(plan, workspace_path)
    request_count = len(site.log)
    run_crawl(plan, workspace_path)
    assert len(site.log) == request_count
    assert read_crawl_status(workspace_path)["waiting"] == {"retry_after": 1}


def test_a_redirect_back_to_the_same_page_is_followed_and_a_loop_ends(serve_site, tmp_path, workspace_path):
    def redirect_to(path):
        return 302, {"Location": path}, ""

    pages = {
        "/": make_page(["/self", "/detour", "/loop", "/ping"]),
        "/self": make_response_sequence(redirect_to("/self"), (200, {}, make_page())),
        "/detour": make_response_sequence(redirect_to("/cookie"), (200, {}, make_page())),
        "/cookie": make_response_sequence(redirect_to("/detour")),
        "/loop": make_response_sequence(redirect_to("/loop")),
        "/ping": make_response_sequence(redirect_to("/pong")),
        "/pong": make_response_sequence(redirect_to("/ping")),
    }
    site = serve_site(pages)
    run_crawl(write_crawl_plan(tmp_path, site), workspace_path)
    assert read_stored_urls(workspace_path) == [f"{site.url}{path}" for path in ("/", "/detour", "/self")]
    status = read_crawl_status(workspace_path)
    assert (status["pending"], status["skipped"]["too_many_redirects"]) == (0, 1)


def test_scrapy_crawl_reports_bad_input_without_a_traceback(tmp_path):
    plan = write_crawl_plan(tmp_path, f"http://127.0.0.1:{find_free_port()}/")
    command = [sys.executable, "-m", "scrapy", "crawl", "locale", "-a", f"plan={plan}", "-a", "locale=de"]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (2, "Error: The plan has no locale de. It has: pl-PL.\n")


def test_a_throttled_site_reserves_none_of_the_last_pages_of_a_budget(serve_site, tmp_path, workspace_path):
    # Two ports of one host: the 503 of the first makes the second wait.
    throttled_sites = [serve_site({"/": lambda: (503, {"Retry-After": "50"}, "")}, "127.0.0.1") for _ in range(2)]
    working_site = serve_site(make_pages(30))
    run_crawl(write_crawl_plan(tmp_path, *throttled_sites, working_site, delay=0.1, max_pages=20), workspace_path)
    assert len(read_stored_urls(workspace_path)) == 20
    assert sum(site.count_requests_by_path()["/"] for site in throttled_sites) == 1
