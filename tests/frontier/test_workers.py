"""Several processes on one frontier."""

import logging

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
from postgres import PASSWORD
from support import find_free_port, run_cli, write_plan

import vernacorpus
from vernacorpus_core.errors import UserError


def test_two_processes_with_two_locales_keep_the_delay(serve_site, tmp_path, workspace_path):
    site = serve_site(make_pages(8))
    plan = write_crawl_plan(tmp_path, site, locales=("pl-PL", "pl"), delay=0.2)
    for process in [start_crawl(plan, workspace_path, "--locale", tag) for tag in ("pl-PL", "pl")]:
        wait_for_crawl(process)
    assert site.get_min_request_interval() >= 0.2
    assert read_stored_urls(workspace_path) == sorted(list_page_urls(site) * 2)
    assert [read_crawl_status(workspace_path, tag)["stored"] for tag in ("pl-PL", "pl")] == [8, 8]


def test_workers_store_exactly_max_pages(serve_site, tmp_path, workspace_path):
    sites = [serve_site(make_pages(60)) for _ in range(4)]
    for site in sites:
        site.response_delay = 0.3
    run_crawl(write_crawl_plan(tmp_path, *sites, max_pages=150), workspace_path, "--workers", "2")
    assert len(set(read_stored_urls(workspace_path))) == len(read_stored_urls(workspace_path)) == 150
    status = read_crawl_status(workspace_path)
    assert (status["stored"], status["stopped"]) == (150, "max_pages")


def test_a_killed_worker_and_a_restarted_server_lose_and_repeat_nothing(
    serve_site, postgres_server, tmp_path, workspace_path
):
    sites = [serve_site(make_pages(60)) for _ in range(4)]
    plan = write_crawl_plan(tmp_path, *sites, name="restart", delay=0.1)
    process = start_crawl(plan, workspace_path, "--workers", "2", "--frontier", postgres_server.address)
    wait_until(lambda: all(len(site.log) > 22 for site in sites))
    workers = psutil.Process(process.pid).children()
    assert PASSWORD not in str([worker.cmdline() for worker in workers])
    workers[0].kill()
    wait_until(lambda: all(len(site.log) > 40 for site in sites))
    postgres_server.kill_server()
    postgres_server.start_server()
    output = wait_for_crawl(process)
    assert "paused" in output
    assert read_stored_urls(workspace_path) == list_page_urls(*sites)
    status = read_crawl_status(workspace_path)
    assert (status["stored"], status["pending"]) == (240, 0)
    assert min(site.get_min_request_interval() for site in sites) >= 0.1
    assert PASSWORD not in output
    assert not [path for path in workspace_path.rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()]
    assert "Pass --frontier postgresql://crawler@127.0.0.1" in wait_for_crawl(start_crawl(plan, workspace_path), 2)


def test_a_bad_address_is_explained_without_its_password(postgres_server, tmp_path, workspace_path):
    plan = write_crawl_plan(tmp_path, f"http://127.0.0.1:{find_free_port()}/")
    closed_port = find_free_port()
    for address, cause in [
        (postgres_server.address.replace(PASSWORD, "s3cret"), "authentication failed"),
        (f"postgresql://crawler@127.0.0.1:{closed_port}/x?password=s3cret", "refused"),
        (f"postgresql://crawler:a@s3cret@127.0.0.1:{closed_port}/x", "%40"),
        ("s3cret", "an address such as"),
    ]:
        result = run_cli("crawl", plan, "--workspace", workspace_path, "--frontier", address)
        assert result.returncode == 2 and cause in result.stderr, result.stderr
        assert "s3cret" not in result.stderr + result.stdout


def test_the_api_emits_its_workers_messages_through_logging(
    serve_site, tmp_path, workspace_path, monkeypatch, caplog, capfd
):
    site = serve_site(make_pages(3))
    plan = write_crawl_plan(tmp_path, site)
    (tmp_path / "logging_settings.py").write_text(
        "import logging\n"
        "from vernacorpus_crawler.settings import *\n"
        "class LoggingPipeline:\n"
        "    def process_item(self, item):\n"
        "        logging.getLogger('user').warning('Got %s', item['url'])\n"
        "ITEM_PIPELINES = {LoggingPipeline: 100}\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("SCRAPY_SETTINGS_MODULE", "logging_settings")
    assert vernacorpus.crawl(plan, workspace=workspace_path).locales["pl-PL"].stored == 3
    assert ("user", logging.WARNING, f"Got {site.url}/") in caplog.record_tuples
    assert capfd.readouterr() == ("", "")


def test_a_failed_exit_check_is_a_field_of_the_status(tmp_path, workspace_path):
    locales = {"pl-PL": {"target": {"documents": 1}, "seeds": ["http://gazeta.example/"]}}
    proxy_url = f"http://127.0.0.1:{find_free_port()}"
    plan = write_plan(tmp_path, locales, proxy=proxy_url, exit_check="http://exit.example/")
    with pytest.raises(UserError) as error:
        vernacorpus.crawl(plan, workspace=workspace_path)
    assert read_crawl_status(workspace_path)["exit_fault"] == str(error.value)
