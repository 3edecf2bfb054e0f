"""Kills, Ctrl-C and a full disk."""

import signal
import subprocess
import sys

import psutil
import pytest
from crawling import (
    list_page_urls,
    make_pages,
    read_crawl_status,
    read_stored_urls,
    run_crawl,
    start_crawl,
    wait_for_crawl,
    wait_until,
    write_crawl_plan,
)
from support import write_plan

from vernacorpus_core.plan.loader import load_plan
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_crawler.recovery import sync_crawl_state


def start_patched_crawl(patch_code, plan, workspace_path):
    """Start the command in a process that first runs the Python statement `patch_code`."""
    modules = "vernacorpus_crawler.warc.writer, vernacorpus_crawler.engine, vernacorpus.cli"
    code = f"import {modules}; {patch_code}; vernacorpus.cli.main()"
    command = [sys.executable, "-c", code, "crawl", plan, "--workspace", workspace_path]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def test_after_kills_each_page_is_stored_once_and_the_delay_holds(serve_site, tmp_path, workspace_path):
    site = serve_site(make_pages(50))
    plan = write_crawl_plan(tmp_path, site, delay=0.1)
    for request_count in (3, 25, 50):
        process = start_crawl(plan, workspace_path)
        wait_until(lambda: len(site.log) >= request_count)  # noqa: B023
        process.kill()
        process.wait()
        for path in (workspace_path / "crawl/open").iterdir():
            path.write_bytes(path.read_bytes() + b"\x1f\x8b\x08 an incomplete record")
    assert read_crawl_status(workspace_path)["stopped"] in ("interrupted", None)
    loaded_plan = load_plan(plan)
    sync_crawl_state(loaded_plan, Workspace.from_plan(loaded_plan, workspace_path))
    status = read_crawl_status(workspace_path)
    assert (status["stored"], status["stopped"]) == (len(read_stored_urls(workspace_path)), "interrupted")
    assert status["stored"] > 0
    run_crawl(plan, workspace_path)
    assert read_stored_urls(workspace_path) == list_page_urls(site)
    assert site.get_min_request_interval() >= 0.1
    assert not list((workspace_path / "crawl/open").iterdir())


@pytest.mark.parametrize("workers", ["1", "2"])
def test_ctrl_c_stops_a_blocked_crawl_and_keeps_its_pages(serve_site, tmp_path, workspace_path, workers):
    site = serve_site(make_pages(200))
    process = start_crawl(write_crawl_plan(tmp_path, site, delay=0.05), workspace_path, "--workers", workers)
    wait_until(lambda: len(site.log) > 10)
    site.response_delay = 1000
    request_count = len(site.log)
    wait_until(lambda: len(site.log) > request_count)
    process.send_signal(signal.SIGINT)
    process.wait(20)
    assert "Rerun the command" in wait_for_crawl(process, 130)
    assert read_crawl_status(workspace_path)["stored"] == len(read_stored_urls(workspace_path)) > 0
    assert read_crawl_status(workspace_path)["stopped"] == "interrupted"


def test_ctrl_c_before_the_first_page_stops_cleanly(serve_site, tmp_path, workspace_path):
    proxy = serve_site({})
    proxy.response_delay = 1000
    locales = {"pl-PL": {"target": {"documents": 1}, "seeds": ["http://gazeta.example/"]}}
    process = start_crawl(
        write_plan(tmp_path, locales, proxy=proxy.url, exit_check="http://exit.example/"), workspace_path
    )
    wait_until(lambda: proxy.log)
    process.send_signal(signal.SIGINT)
    assert "Rerun the command" in wait_for_crawl(process, 130)


def test_workers_do_not_outlive_a_killed_command(serve_site, tmp_path, workspace_path):
    site = serve_site(make_pages(2000))
    process = start_crawl(write_crawl_plan(tmp_path, site, delay=0.1), workspace_path, "--workers", "2")
    wait_until(lambda: site.log)
    workers = psutil.Process(process.pid).children()
    process.kill()
    # The pipe closes with the last worker.
    process.communicate(timeout=60)
    assert len(workers) == 2
    assert read_crawl_status(workspace_path)["stopped"] in ("interrupted", None)


def test_a_nearly_full_disk_stops_the_crawl(serve_site, tmp_path, workspace_path):
    site = serve_site(make_pages(30))
    plan = write_crawl_plan(tmp_path, site, delay=0.1)
    patch_code = (
        "import shutil, glob; usage = shutil.disk_usage; shutil.disk_usage = lambda path: "
        "usage(path)._replace(free=1000) if glob.glob(f'{path}/open/*') else usage(path)"
    )
    assert "nearly full" in wait_for_crawl(start_patched_crawl(patch_code, plan, workspace_path), 2)
    assert 0 < read_crawl_status(workspace_path)["stored"] == len(read_stored_urls(workspace_path)) < 30
    assert read_crawl_status(workspace_path)["stopped"] == "disk_full"


def test_files_rotate_and_are_published_while_the_crawl_runs(serve_site, tmp_path, workspace_path):
    site = serve_site(make_pages(40))
    process = start_patched_crawl(
        "vernacorpus_crawler.warc.writer.MAX_FILE_BYTES = 1000",
        write_crawl_plan(tmp_path, site, delay=0.1),
        workspace_path,
    )
    wait_until(lambda: list(workspace_path.glob("warc/*.warc.gz")))
    assert len(site.log) < 40
    wait_for_crawl(process)
    assert len(list(workspace_path.glob("warc/*.warc.gz"))) > 2
    assert read_stored_urls(workspace_path) == list_page_urls(site)


def test_a_memory_error_leaves_the_url_pending(serve_site, tmp_path, workspace_path):
    site = serve_site(make_pages(1))
    plan = write_crawl_plan(tmp_path, site)
    patch_code = "vernacorpus_crawler.page_processor.PageProcessor.process_entry = lambda *arguments: bytes(1 << 62)"
    wait_for_crawl(start_patched_crawl(patch_code, plan, workspace_path))
    status = read_crawl_status(workspace_path)
    assert (status["waiting"], status["skipped"]) == ({"out_of_resources": 1}, {})


def test_a_seed_whose_name_server_fails_stays_pending_and_the_crawl_ends(serve_site, tmp_path, workspace_path):
    site = serve_site(make_pages(3))
    plan = write_crawl_plan(tmp_path, site, "http://servfail.test/")
    patch_code = """import socket; resolve = socket.getaddrinfo
def fail_lookup(host, *arguments, **options):
    if host == "servfail.test":
        raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")
    return resolve(host, *arguments, **options)
socket.getaddrinfo = fail_lookup"""
    output = wait_for_crawl(start_patched_crawl(patch_code, plan, workspace_path))
    assert "paused" not in output
    assert read_stored_urls(workspace_path) == list_page_urls(site)
    status = read_crawl_status(workspace_path)
    assert (status["waiting"], status["skipped"]) == ({"dns_failure": 1}, {})
