"""The exit check, `check`, and the checks of `run`."""

import asyncio
import json
import os

import pytest
from local_sites import (
    contains_article,
    make_page_response,
    make_paragraphs,
    needs_chromium,
    read_locale_status,
    read_stored_texts,
    run_behind_proxy,
    write_proxy_plan,
)
from proxies import PASSWORD, ProxiedWeb
from support import find_free_port, generate_documents, read_corpus, run_cli, write_plan

import vernacorpus
from vernacorpus.checks.samples import SampledPage, format_page_listing
from vernacorpus.demo_web.servers import WebResponse
from vernacorpus_crawler.downloader.exit_check import parse_country_code

SEEDS = {"pl-PL": ["http://news.test/"], "ko-KR": ["http://news.test/"]}


def serve_by_accept_language(request):
    tag = request.headers["Accept-Language"].split(",")[0]
    return make_page_response(make_paragraphs(tag), lang=tag) if request.path == "/" else WebResponse(status=404)


@pytest.mark.parametrize(
    ("response", "country"),
    [
        ("fl=20f\nip=192.0.2.1\ncolo=FRA\nloc=PL\nwarp=off\n", "PL"),
        ("colo=WAW\r\nloc=XX\r\n", None),
        ("loc=T1", None),
        ({"ip": "192.0.2.1", "region": "IL", "country": "US", "loc": "41.8,-87.6"}, "US"),
        ({"status": "success", "country": "Poland", "countryCode": "PL", "region": "14"}, "PL"),
        ({"status": "fail", "message": "reserved range"}, None),
        ({"country": "PL", "geo": {"region": "MZ", "tz": "Europe/Warsaw"}}, "PL"),
        ({"city": {"code": "MZ"}, "country": {"code": "PL", "name": "Poland"}}, "PL"),
        ({"providers": {"a": {"country": "DE"}, "b": {"country": "PL"}, "c": {"country": "PL"}}}, "PL"),
        ("pl\n", "PL"),
        ("", None),
        ([], None),
        ("<html>Blocked</html>", None),
        ("[" * 50_000, None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_responses_of_exit_services(response, country):
    assert parse_country_code((response if isinstance(response, str) else json.dumps(response)).encode()) == country


@pytest.fixture
def run_check(tmp_path, monkeypatch):
    monkeypatch.setenv("PROXY_PASSWORD", PASSWORD)

    def check_polish_locale(web, **plan_keys):
        plan_keys = {"exit_check": "http://exit.test/", "crawl": {"render": "never"}, **plan_keys}
        plan = write_proxy_plan(web, tmp_path, SEEDS, **plan_keys)
        return vernacorpus.check(plan, workspace=tmp_path / "work", locale="pl_PL")["pl-PL"]

    return check_polish_locale


@pytest.mark.parametrize(
    "response", [WebResponse(b"loc=DE", 403), WebResponse(b"loc=DE", 429), WebResponse(), WebResponse(b"x" * 200_000)]
)
def test_an_exit_service_that_fails_leaves_the_country_unverified(tmp_path, run_check, response):
    with ProxiedWeb(
        lambda request: response if request.host == "geo.test" else serve_by_accept_language(request), tmp_path
    ) as web:
        result = run_check(web, exit_check="http://geo.test/")
    assert not result.problems and not result.country_verified and "unverified" in result.findings["exit"]
    assert [request.host for request in web.request_log].count("geo.test") == 1


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_proxy_faults_are_distinguished(tmp_path, run_check, scheme):
    with ProxiedWeb(serve_by_accept_language, tmp_path) as web:
        assert run_check(web, scheme=scheme).country_verified
        for service_url in ("http://unknown.example/", "https://unknown.example/", "off"):
            result = run_check(web, scheme=scheme, exit_check=service_url)
            assert not result.problems and not result.country_verified
        web.request_log.clear()
        web.password = "another"
        for service_url in ("http://exit.test/", "https://exit.test/"):
            assert "user name or password" in run_check(web, scheme=scheme, exit_check=service_url).problems[0]
        assert "does not answer" in run_check(web, proxy=f"{scheme}://127.0.0.1:{find_free_port()}").problems[0]
    assert not web.request_log


def test_without_a_proxy_the_exit_service_is_not_requested(tmp_path):
    with ProxiedWeb(serve_by_accept_language, tmp_path) as web:
        site_url = f"http://127.0.0.1:{web.ports['http']}/"
        locales = {"pl-PL": {"target": {"documents": 5}, "seeds": [site_url]}}
        run_behind_proxy(web, "crawl", write_plan(tmp_path, locales, exit_check=f"{site_url}trace", crawl={"delay": 0}))
    [(text, provenance)] = read_stored_texts(tmp_path).values()
    assert contains_article(text, "pl-PL") and not {"proxy_country", "country_verified"} & provenance.keys()
    assert "/trace" not in [request.path for request in web.request_log]


@needs_chromium
def test_check_shows_a_sample_and_stores_nothing(tmp_path):
    with ProxiedWeb(serve_by_accept_language, tmp_path) as web:
        result = run_behind_proxy(web, "check", write_proxy_plan(web, tmp_path, SEEDS | {"vi-VN": SEEDS["pl-PL"]}))
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Chromium agrees") == 3 and "exits in KR" in result.stdout
    assert contains_article(result.stdout, "pl-PL") and "kor  http://news.test/" in result.stdout
    assert not read_stored_texts(tmp_path)


@pytest.mark.parametrize("command_name", ["check", "crawl", "run"])
def test_a_wrong_exit_stops_that_locale_alone(tmp_path, command_name):
    with ProxiedWeb(serve_by_accept_language, tmp_path) as web:
        web.exits["PL"] = "DE"
        result = run_behind_proxy(web, command_name, write_proxy_plan(web, tmp_path, SEEDS, crawl={"render": "never"}))
    assert result.returncode == 2 and "pl-PL: the proxy exits in DE, not PL" in result.stderr
    assert {request.country for request in web.request_log if request.host == "news.test"} == {"KR"}
    assert {tag for tag, _ in read_stored_texts(tmp_path)} == (set() if command_name == "check" else {"ko-KR"})
    if command_name == "crawl":
        assert read_locale_status(tmp_path, "pl-PL")["stopped"] == "wrong_exit"
    if command_name == "run":
        assert len(read_corpus(tmp_path / "work", "ko-KR")) == 1


def test_an_exit_that_changes_between_rounds_fails_the_run(tmp_path):
    def handle_request(request):
        if request.path == "/50":
            web.exits["PL"] = "DE"
        links = "".join(f'<a href="/{number}">…</a>' for number in range(150))
        # The crawl drops a URL pattern whose pages are copies, so each page has its own text.
        text = generate_documents("pl-PL", 1, seed=request.path)[0]
        return make_page_response("<p>" + text.replace("\n", "<p>") + f"</p>{links}")

    with ProxiedWeb(handle_request, tmp_path) as web:
        result = run_behind_proxy(
            web, "run", write_proxy_plan(web, tmp_path, {"pl-PL": SEEDS["pl-PL"]}, crawl={"render": "never"})
        )
    assert result.returncode == 2 and "Error: pl-PL: the proxy exits in DE, not PL" in result.stderr


def test_a_wrong_exit_fails_a_refresh_with_nothing_pending(tmp_path):
    with ProxiedWeb(serve_by_accept_language, tmp_path) as web:
        plan = write_proxy_plan(web, tmp_path, SEEDS, crawl={"render": "never"})
        assert run_behind_proxy(web, "crawl", plan).returncode == 0
        web.exits["PL"] = "DE"
        result = run_cli("crawl", plan, "--workspace", tmp_path / "work", "--refresh", env=os.environ | web.env)
    assert result.returncode == 2 and "pl-PL: the proxy exits in DE, not PL" in result.stderr


def test_check_works_inside_an_event_loop_as_in_a_notebook(tmp_path, run_check):
    async def run_notebook_cell():
        return run_check(web)

    with ProxiedWeb(serve_by_accept_language, tmp_path) as web:
        assert asyncio.run(run_notebook_cell()).pages


def test_sample_listing_escapes_control_characters():
    page = SampledPage(
        url="http://news.test/\x1b[2J",
        language="pol",
        is_target_language=True,
        declared=False,
        rendered=False,
        lines=["a\x9b2J\u202eb"],
    )
    assert format_page_listing([page]) == [r"pol  http://news.test/\x1b[2J", r"     | a\x9b2J\u202eb"]


def test_a_key_without_its_space_shows_no_password(tmp_path):
    plan = tmp_path / "plan.yaml"
    plan.write_text("name: test\nlocales: {pl: {proxy:http://me:hunter2@gate.test:7000}}")
    result = run_cli("check", plan)
    assert result.returncode == 2 and "space after the colon" in result.stderr and "hunter2" not in result.stderr


def make_linked_site_handler(declared_language, get_text_locale):
    def handle_request(request):
        if not request.path[1:].isdigit():
            return WebResponse(status=404)
        next_link = f'<a href="/{int(request.path[1:]) + 1}">…</a>' if int(request.path[1:]) < 30 else ""
        return make_page_response(make_paragraphs(get_text_locale(request.host)) + next_link, lang=declared_language)

    return handle_request


@pytest.mark.parametrize(
    ("site_count", "declared_language", "matching_site_count", "is_stopped"),
    [(10, "vi", 1, True), (10, "vi", 3, False), (10, "en", 0, False), (2, "vi", 0, False)],
)
def test_sites_that_declare_one_language_and_send_another(
    tmp_path, monkeypatch, site_count, declared_language, matching_site_count, is_stopped
):
    monkeypatch.setenv("PROXY_PASSWORD", PASSWORD)
    seeds = {"vi-VN": [f"http://{number}.test/1" for number in range(site_count)]}
    with ProxiedWeb(
        make_linked_site_handler(
            declared_language, lambda host: "vi-VN" if int(host[0]) < matching_site_count else "en"
        ),
        tmp_path,
    ) as web:
        plan = write_proxy_plan(web, tmp_path, seeds, crawl={"render": "never"}, exit_check="off")
        problems = vernacorpus.check(plan, workspace=tmp_path / "work")["vi-VN"].problems
    assert len(problems) == int(is_stopped)
    assert all("10 sites declare Vietnamese, and 9 of them came back in English" in problem for problem in problems)


def test_run_stops_a_locale_on_its_first_pages(tmp_path):
    with ProxiedWeb(make_linked_site_handler("vi", lambda host: "en"), tmp_path) as web:
        seeds = {"vi-VN": [f"http://{number}.test/1" for number in range(10)]}
        result = run_behind_proxy(web, "run", write_proxy_plan(web, tmp_path, seeds))
    assert result.returncode == 2 and "came back in English" in result.stderr
    assert len(read_stored_texts(tmp_path)) < 150
    assert contains_article((tmp_path / "work/samples/vi-VN.txt").read_text(encoding="utf-8"), "en")
