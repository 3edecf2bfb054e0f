"""The crawl as a Scrapy project: middlewares, pipelines, feeds, stats, settings, commands and the add-on."""

import gzip
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from crawling import (
    LoopbackSite,
    make_page,
    make_pages,
    read_crawl_status,
    read_stored_urls,
    wait_until,
    write_crawl_plan,
)
from local_sites import make_page_response
from proxies import ProxiedWeb
from scrapy.settings import Settings
from support import read_stored_responses, run_cli

from vernacorpus.demo_web.servers import WebResponse
from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.loader import load_plan
from vernacorpus_crawler.spiders.setting_checks import check_settings

PROJECT_DIRECTORY = Path(__file__).parents[2]
EXAMPLES_DIRECTORY = PROJECT_DIRECTORY / "examples"
ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (EXAMPLES_DIRECTORY, Path(__file__).parent)))}
EXAMPLE_SETTINGS = {"SCRAPY_SETTINGS_MODULE": "scrapy_settings"}
NOAI_META = '<meta name="robots" content="noai">'


@pytest.fixture
def start_site():
    sites = []

    def create_site(pages):
        sites.append(LoopbackSite(pages))
        return sites[-1]

    yield create_site
    for site in sites:
        site.stop()


def build_scrapy_command(*arguments):
    return [sys.executable, "-m", "scrapy", *map(str, arguments)]


def run_scrapy(*arguments, cwd=PROJECT_DIRECTORY, **variables):
    command = build_scrapy_command(*arguments)
    return subprocess.run(
        command, capture_output=True, text=True, cwd=cwd, env=ENVIRONMENT | variables, timeout=200, check=False
    )


def build_crawl_arguments(plan):
    return ["crawl", "locale", "-a", f"plan={plan}", "-a", f"workspace={plan.parent / 'work'}"]


def parse_stats(log):
    return {name: int(value) for name, value in re.findall(r"'([^']+)': (\d+)[,}]", log.partition("Scrapy stats")[2])}


def list_requested_paths(site):
    return [path for _, path, _ in site.log]


def test_example_middleware_and_pipeline(tmp_path):
    def handle_request(request):
        links = '<a href="/a">dalej</a><a href="/print/a">dalej</a>'
        return make_page_response(make_page() + links) if request.path in ("/", "/a") else WebResponse(status=404)

    with ProxiedWeb(handle_request, tmp_path) as web:
        plan = write_crawl_plan(tmp_path, "http://a.test/")
        plan.write_text(f"{plan.read_text()}proxy: {web.proxy()}\nexit_check: 'off'\n")
        options = ["-o", tmp_path / "pages.json", "-L", "INFO", "-s", 'EXTENSIONS={"user_components.SignalCounter": 0}']
        result = run_scrapy(*build_crawl_arguments(plan), *options, **EXAMPLE_SETTINGS, **web.env)
    assert result.returncode == 0, result.stderr
    assert {request.headers["From"] for request in web.request_log} == {"crawl@example.org"}
    assert "/print/a" not in {request.path for request in web.request_log}
    items = json.loads((tmp_path / "pages.json").read_text())
    assert sorted(item["url"] for item in items) == read_stored_urls(tmp_path / "work")
    expected_stats = {
        "item_scraped_count": 2,
        "html_length/pl-PL": sum(item["html_length"] for item in items),
        "response_received_count": len(web.request_log),
        "downloader/request_count": len(web.request_log),
        "downloader/response_status_count/200": 2,
        "vernacorpus/skipped/middleware_dropped": 1,
        "signal/response/200": 2,
        "signal/request/page": 2,
    }
    assert parse_stats(result.stderr).items() >= expected_stats.items()


def test_stats_without_user_components(tmp_path, start_site):
    site = start_site(make_pages(3))
    result = run_scrapy(*build_crawl_arguments(write_crawl_plan(tmp_path, site)), "-L", "INFO")
    expected_stats = {"item_scraped_count": 3, "response_received_count": len(site.log)}
    assert parse_stats(result.stderr).items() >= expected_stats.items()


def test_crawl_command_loads_the_settings_module(tmp_path, start_site):
    site = start_site({"/": make_page(["/print/a"]), "/print/a": make_page()})
    plan = write_crawl_plan(tmp_path, site)
    result = run_cli("crawl", plan, "--workspace", tmp_path / "work", env=ENVIRONMENT | EXAMPLE_SETTINGS)
    assert result.returncode == 0, result.stderr
    assert read_crawl_status(tmp_path / "work")["skipped"]["middleware_dropped"] == 1


def test_no_middleware_bypasses_a_check(tmp_path, start_site):
    names = """to-disallowed to-reserved to-second-server to-allowed fabricated disallowed-fabricated endless broken
        side-requests header-noai meta-noai header-noimageai edited ai-txt""".split()
    second_server = start_site({"/": make_page()})
    pages = {f"/{name}": make_page() for name in [*names, "allowed", "disallowed", "reserved"]}
    pages |= {
        "/": make_page(names),
        "/robots.txt": "User-agent: *\nDisallow: /disallowed",
        "/ai.txt": "User-agent: *\nDisallow: /ai-txt",
        "/.well-known/tdmrep.json": json.dumps([{"location": "/reserved", "tdm-reservation": 1}]),
        "/meta-noai": make_page(head=NOAI_META),
        "/header-noimageai": lambda: (200, {"X-Robots-Tag": "noimageai"}, make_page()),
        **dict.fromkeys(("/header-noai", "/header-noai?side"), lambda: (200, {"X-Robots-Tag": "noai"}, make_page())),
    }
    site = start_site(pages)
    options = ["-s", 'DOWNLOADER_MIDDLEWARES={"user_components.BypassMiddleware": 1}', "-L", "INFO"]
    options += ["-s", f"SECOND_SERVER_URL={second_server.url}", "-o", tmp_path / "pages.jsonl"]
    result = run_scrapy(*build_crawl_arguments(write_crawl_plan(tmp_path, site)), *options)
    assert result.returncode == 0, result.stderr

    workspace = tmp_path / "work"
    stored_paths = ["/", "/allowed", "/edited", "/header-noimageai", "/side-requests"]
    assert read_stored_urls(workspace) == [site.url + path for path in stored_paths]
    items = map(json.loads, (tmp_path / "pages.jsonl").read_text().splitlines())
    assert {item["url"]: item["html"].encode() for item in items} == {
        url: body for url, _, body in read_stored_responses(workspace)
    }
    provenance_by_url = {url: provenance for url, provenance, _ in read_stored_responses(workspace)}
    assert provenance_by_url[f"{site.url}/allowed"]["redirects"] == [f"{site.url}/to-allowed"]
    warc_content = b"".join(gzip.decompress(path.read_bytes()) for path in workspace.glob("warc/**/*.warc.gz"))
    assert b"X-Robots-Tag: noimageai" in warc_content
    assert b"edited by the middleware" in warc_content

    assert not second_server.log
    assert not [path for path in list_requested_paths(site) if re.search("disallowed|reserved|ai-txt", path)]
    status = read_crawl_status(workspace)
    expected_skips = {
        "robots": 2,
        "private_address": 1,
        "opt_out:noai": 2,
        "opt_out:ai.txt": 1,
        "opt_out:tdm-reservation": 1,
        "middleware_response": 1,
        "middleware_dropped": 1,
    }
    assert status["skipped"].items() >= expected_skips.items()
    assert status["pending"] == 1
    expected_stats = {f"side_request/{reason}": 1 for reason in ("robots", "private_address", "opt_out:noai")}
    assert parse_stats(result.stderr).items() >= expected_stats.items()


@pytest.mark.parametrize(
    ("setting", "expected_words"),
    [
        ("DOWNLOAD_DELAY=5", ("DOWNLOAD_DELAY", "crawl.delay")),
        ('DOWNLOADER_MIDDLEWARES={"user_components.ProxyMiddleware": 1}', ("meta['proxy']", "`proxy`")),
    ],
)
def test_conflict_with_the_plan_exits_with_2(tmp_path, start_site, setting, expected_words):
    site = start_site(make_pages(1))
    result = run_scrapy(*build_crawl_arguments(write_crawl_plan(tmp_path, site)), "-s", setting)
    assert result.returncode == 2
    assert all(word in result.stderr for word in expected_words)
    assert "Traceback" not in result.stderr
    assert not site.log


@pytest.mark.parametrize(
    ("name", "value", "plan_key"),
    [
        ("DOWNLOAD_DELAY", "2", None),
        ("ROBOTSTXT_OBEY", "True", None),
        ("DEFAULT_REQUEST_HEADERS", {"From": "a@example.org"}, None),
        ("DOWNLOAD_DELAY", "0", "crawl.delay"),
        ("AUTOTHROTTLE_ENABLED", "1", "crawl.delay"),
        ("CONCURRENT_REQUESTS_PER_DOMAIN", 8, "crawl.delay"),
        ("USER_AGENT", "other", "contact"),
        ("ROBOTSTXT_OBEY", "0", "exclude"),
        ("DEFAULT_REQUEST_HEADERS", {"accept-language": "en"}, "accept_language"),
        ("DOWNLOAD_HANDLERS", {"http": "other.Handler"}, "address guard"),
        ("JOBDIR", "job", "workspace"),
        ("DEPTH_LIMIT", 2, "crawl.max_pages"),
    ],
)
def test_setting_is_obeyed_or_refused(tmp_path, name, value, plan_key):
    plan = load_plan(write_crawl_plan(tmp_path, "http://a.test/", delay=2))
    settings = Settings()
    settings.setmodule("vernacorpus_crawler.settings")
    settings.set(name, value, "cmdline")
    if plan_key is None:
        assert check_settings(settings, plan) is None
    else:
        with pytest.raises(UserError, match=f"{name}.*{plan_key}"):
            check_settings(settings, plan)


@pytest.mark.parametrize("stop_method", ["signal", "extension"])
def test_stopped_crawl_commits_and_finishes_its_feed(tmp_path, start_site, stop_method):
    site = start_site(make_pages(300))
    options = ["-s", "CLOSESPIDER_ITEMCOUNT=3"] if stop_method == "extension" else []
    arguments = build_crawl_arguments(write_crawl_plan(tmp_path, site, delay=0.1))
    command = build_scrapy_command(*arguments, "-o", tmp_path / "pages.json", *options)
    with subprocess.Popen(command, cwd=PROJECT_DIRECTORY, stderr=subprocess.PIPE, text=True) as process:
        if stop_method == "signal":
            wait_until(lambda: len(site.log) > 8)
            process.send_signal(signal.SIGINT)
        log = process.communicate(timeout=100)[1]
    assert process.returncode == (130 if stop_method == "signal" else 0), log
    assert "Traceback" not in log
    item_urls = sorted(item["url"] for item in json.loads((tmp_path / "pages.json").read_text()))
    assert 3 <= len(item_urls) < 300
    assert item_urls == read_stored_urls(tmp_path / "work")


def test_fetch_and_shell_commands(start_site):
    second_server = start_site({"/": make_page()})
    site = start_site(
        {
            "/": make_page(head="<title>Tytuł</title>"),
            "/noai": make_page(head=NOAI_META),
            "/moved": lambda: (302, {"Location": "/"}, ""),
            "/outside": lambda: (302, {"Location": f"{second_server.url}/"}, ""),
        }
    )
    assert "<title>Tytuł" in run_scrapy("fetch", f"{site.url}/moved", "-s", "VERNACORPUS_LOCALE=pl-PL").stdout
    assert {accept_language for *_, accept_language in site.log} == {"pl-PL,pl;q=0.9"}
    assert run_scrapy("shell", site.url, "-c", "response.css('title::text').get()").stdout == "Tytuł\n"
    for path, reason in (("/noai", "opt_out:noai"), ("/outside", "private_address")):
        result = run_scrapy("fetch", site.url + path)
        assert not result.stdout
        assert reason in result.stderr
    assert not second_server.log


def test_addon_in_a_plain_spider(tmp_path):
    paths = ["/allowed", "/disallowed", "/for-scrapy", "/training", "/reserved", "/header", "/gzip-meta", "/moved"]
    paths.append("/gallery")
    gallery = '<meta name=robots content=noimageai><a href="/big"><img src="/small" srcset="/small 1x,/big 2x"></a>'
    robots = "User-agent: *\nDisallow: /disallowed\nUser-agent: GPTBot\nDisallow: /training\n"
    gzip_headers = {"Content-Type": "text/html", "Content-Encoding": "gzip"}
    responses = {
        "/": make_page_response("".join(f'<a href="{path}">a</a>' for path in paths)),
        "/robots.txt": WebResponse(f"{robots}User-agent: Scrapy\nDisallow: /for-scrapy".encode()),
        "/.well-known/tdmrep.json": WebResponse(b'[{"location": "/reserved", "tdm-reservation": 1}]'),
        "/ai.txt": WebResponse(status=404),
        "/header": make_page_response("", **{"X-Robots-Tag": "noai"}),
        "/gzip-meta": WebResponse(gzip.compress(NOAI_META.encode()), headers=gzip_headers),
        "/gallery": WebResponse(gzip.compress(gallery.encode()), headers=gzip_headers),
        "/moved": WebResponse(status=302, headers={"Location": "/disallowed/target"}),
    }
    with ProxiedWeb(lambda request: responses.get(request.path, make_page_response("")), tmp_path, (), "secret") as web:
        proxy_url = f"http://me-country-pl:secret@127.0.0.1:{web.proxy_ports['http']}"
        arguments = [EXAMPLES_DIRECTORY / "opt_out_spider.py", "-a", "url=http://a.test/", "-o", "titles.json"]
        result = run_scrapy("runspider", *arguments, cwd=tmp_path, http_proxy=proxy_url, no_proxy="")
    assert result.returncode == 0, result.stderr
    items = json.loads((tmp_path / "titles.json").read_text())
    assert sorted(item["url"] for item in items) == ["http://a.test/", "http://a.test/allowed", "http://a.test/gallery"]
    assert sorted(request.path for request in web.request_log) == sorted([*responses, "/allowed"])
    assert {(request.country, request.headers["Accept-Language"]) for request in web.request_log} == {
        ("PL", "pl-PL,pl;q=0.9")
    }
    expected_counts = {"robots": 3, "opt_out:noai": 2, "opt_out:ai-crawler": 1, "opt_out:tdm-reservation": 1}
    expected_counts["opt_out:noimageai"] = 1
    stats = parse_stats(result.stderr)
    assert {reason: stats.get(f"vernacorpus/skipped/{reason}") for reason in expected_counts} == expected_counts


def test_importing_the_package_loads_no_dependency():
    code = "import sys, vernacorpus_crawler; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scrapy", "aiohttp", "sqlalchemy", "pydantic", "vernacorpus_core"} & set(module_names)
