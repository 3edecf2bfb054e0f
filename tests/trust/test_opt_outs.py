"""One crawl of many small sites: each has one signal, or something that only looks like one."""

import asyncio
import gzip
import json
from typing import NamedTuple

import pytest
from local_sites import make_page_response, make_paragraphs, read_locale_status, run_behind_proxy, write_proxy_plan
from proxies import PASSWORD, ProxiedWeb
from support import (
    generate_documents,
    make_warc_record,
    read_corpus,
    read_rejects,
    read_stored_responses,
    run_cli,
    write_plan,
    write_warc,
)

from vernacorpus.demo_web.servers import WebResponse
from vernacorpus_core.plan.loader import load_plan
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_crawler.downloader.fetcher import Fetcher
from vernacorpus_crawler.frontier.entry import FrontierEntry, SkipRequest
from vernacorpus_crawler.frontier.history import read_url_history
from vernacorpus_crawler.job import CrawlJob

TDMREP = "/.well-known/tdmrep.json"
RSL_TYPE = "application/rsl+xml"
ERROR_PAGE = make_page_response("<h1>Nie znaleziono</h1><pre>\nUser-agent: *\nDisallow: /\n</pre>")
NO_TRAINING = '<prohibits type="usage">ai-train</prohibits>'


class SiteCase(NamedTuple):
    """The seed is /news/a. `reason` is why it is not stored."""

    reason: str | None
    files: dict = {}
    head: str = ""
    headers: dict = {}


def make_robots_case(reason, *lines, **files):
    return SiteCase(reason, {"/robots.txt": "\n".join(lines), **{f"/{name}.xml": body for name, body in files.items()}})


def make_meta_case(reason, name, content):
    return SiteCase(reason, head=f'<meta name="{name}" content="{content}">')


def make_header_case(reason, name, value):
    return SiteCase(reason, headers={name: value})


def make_tdmrep_case(reason, *rules):
    return SiteCase(
        reason, {TDMREP: json.dumps([{"location": path, "tdm-reservation": value} for path, value in rules])}
    )


def make_rsl_document(terms, url="/"):
    return f'<rsl xmlns="https://rslstandard.org/rsl"><content url="{url}"><license>{terms}</license></content></rsl>'


ALL_AGENTS = "User-agent: *"
DISALLOW_ALL = "Disallow: /"
CASES = {
    "plain": SiteCase(None),
    "comma-in-type": make_header_case(None, "Content-Type", "text/html, charset=utf-8"),
    "robots-as-property": SiteCase("opt_out:noai", head='<meta property="robots" content="noai">'),
    "robots": make_robots_case("robots", ALL_AGENTS, DISALLOW_ALL),
    "robots-query": make_robots_case(None, ALL_AGENTS, "Disallow: /*s="),
    "robots-other-token": make_robots_case("robots", "User-agent: corpus", "Allow: /", ALL_AGENTS, DISALLOW_ALL),
    "robots-one-group": make_robots_case(
        "robots", "User-agent: vernacorpus", "Crawl-delay: 5", "User-agent: other", DISALLOW_ALL
    ),
    "robots-moved": SiteCase(
        "robots", {"/robots.txt": WebResponse(status=301, headers={"Location": "//robots.test/robots.txt"})}
    ),
    "robots-403": SiteCase(None, {"/robots.txt": WebResponse(f"{ALL_AGENTS}\n{DISALLOW_ALL}".encode(), 403)}),
    "robots-long-delay": make_robots_case("crawl_delay", ALL_AGENTS, "Crawl-delay: 3600"),
    "gptbot": make_robots_case("opt_out:ai-crawler", "User-agent: GPTBot/1.0", DISALLOW_ALL),
    "ccbot-directory": make_robots_case(
        "opt_out:ai-crawler", ALL_AGENTS, "Allow: /", "User-agent: CCBot", "Disallow: /news/"
    ),
    "ccbot-elsewhere": make_robots_case(None, "User-agent: CCBot", "Disallow: /shop/"),
    "gptbot-overridden": make_robots_case(
        None, "User-agent: GPTBot", DISALLOW_ALL, "User-agent: vernacorpus", "Allow: /"
    ),
    "search-bots": make_robots_case(
        None, "User-agent: OAI-SearchBot", "User-agent: Applebot", "User-agent: Scrapy", DISALLOW_ALL
    ),
    "image-bot": make_robots_case(None, "User-agent: img2dataset", DISALLOW_ALL),
    "signal": make_robots_case(
        "opt_out:content-signal", ALL_AGENTS, "Content-Signal: search=yes,ai-train=no", "Allow: /"
    ),
    "signal-yes": make_robots_case(None, ALL_AGENTS, "Content-Signal: ai-input=no, ai-train=yes", "Allow: /"),
    "signal-comment": make_robots_case(None, "# Content-Signal: ai-train=no", ALL_AGENTS, "Allow: /"),
    "signal-elsewhere": make_robots_case(None, ALL_AGENTS, "Content-Signal: /shop/ ai-train=no"),
    "signal-to-another": make_robots_case(None, "User-agent: Googlebot", "Content-Signal: ai-train=no", "Allow: /"),
    "signal-header": make_header_case("opt_out:content-signal", "Content-Signal", "ai-train=no"),
    "usage": make_robots_case("opt_out:content-usage", ALL_AGENTS, "Content-Usage: train-ai=n"),
    "usage-longer-path": make_robots_case(
        None, ALL_AGENTS, "Content-Usage: train-ai=n", "Content-Usage: /news/ train-ai=y"
    ),
    "usage-own-group": make_robots_case(None, "User-agent: Other", "Content-Usage: train-ai=n", ALL_AGENTS, "Allow: /"),
    "usage-not-merged": make_robots_case(
        None, "User-agent: GPTBot", "Content-Usage: search=y", "User-agent: Other", DISALLOW_ALL
    ),
    "bing-noarchive": make_meta_case("opt_out:noarchive", "bingbot", "noarchive"),
    "bing-nocache": make_header_case("opt_out:nocache", "X-Robots-Tag", "bingbot: nocache"),
    "bing-noindex": make_meta_case(None, "bingbot", "noindex"),
    "usage-header": make_header_case("opt_out:content-usage", "Content-Usage", "search=y, train-ai=n"),
    "usage-header-search": make_header_case(None, "Content-Usage", "search=n"),
    "tdm-file": make_tdmrep_case("opt_out:tdm-reservation", ("/", 1), ("/news/", 0)),
    "tdm-file-first-wins": make_tdmrep_case(None, ("/news/", 0), ("/", 1)),
    "tdm-header": make_header_case("opt_out:tdm-reservation", "TDM-Reservation", "1"),
    "tdm-header-zero": make_header_case(None, "TDM-Reservation", "0"),
    "tdm-meta": make_meta_case("opt_out:tdm-reservation", "tdm-reservation", "1"),
    "tdm-meta-lifts": make_meta_case(None, "tdm-reservation", "0")._replace(headers={"tdm-reservation": "1"}),
    "ai-txt": SiteCase("opt_out:ai.txt", {"/ai.txt": f"{ALL_AGENTS}\n{DISALLOW_ALL}\nDisallow: *"}),
    "ai-txt-html": SiteCase("opt_out:ai.txt", {"/ai.txt": f"{ALL_AGENTS}\nDisallow: *.html\nAllow: /"}),
    "ai-txt-images": SiteCase(None, {"/ai.txt": f"{ALL_AGENTS}\nDisallow: *.jpg\nAllow: *.html"}),
    "error-pages": SiteCase(None, {"/ai.txt": ERROR_PAGE, TDMREP: ERROR_PAGE}),
    "rsl": make_robots_case("opt_out:rsl", "License: http://rsl.test/terms.xml", terms=make_rsl_document(NO_TRAINING)),
    "rsl-paid": make_robots_case(
        "opt_out:rsl", "License: /terms.xml", terms=make_rsl_document('<payment type="purchase"/>')
    ),
    "rsl-missing": make_robots_case("opt_out:rsl", "License: /terms.xml"),
    "rsl-free": make_robots_case(
        None, "License: /terms.xml", terms=make_rsl_document('<permits type="usage">all</permits>')
    ),
    "rsl-elsewhere": make_robots_case(None, "License: /terms.xml", terms=make_rsl_document(NO_TRAINING, "/shop/")),
    "rsl-deed": SiteCase(None, {"/robots.txt": "License: /by/4.0/", "/by/4.0/": make_page_response("CC BY 4.0")}),
    "rsl-link": SiteCase("opt_out:rsl", head=f'<link rel=license type="{RSL_TYPE}" href="http://rsl.test/terms.xml">'),
    "rsl-header": make_header_case(
        "opt_out:rsl", "Link", f'<http://rsl.test/terms.xml>; rel="license"; type="{RSL_TYPE}"'
    ),
    "rsl-inline": SiteCase(
        "opt_out:rsl", head=f'<script type="{RSL_TYPE}">{make_rsl_document(NO_TRAINING, "")}</script>'
    ),
    "licence-link": SiteCase(None, head='<link rel=license href="http://rsl.test/terms.xml">'),
    **{
        f"meta-{rule}": make_meta_case(f"opt_out:{rule}", "ROBOTS", f"follow,{rule.upper()}")
        for rule in ("noai", "noindex")
    },
    **{f"meta-{rule}": make_meta_case(f"opt_out:{rule}", "robots", rule) for rule in ("noarchive", "nocache", "none")},
    **{
        f"header-{rule}": make_header_case(f"opt_out:{rule}", "X-Robots-Tag", rule)
        for rule in ("noai", "noindex", "noarchive")
    },
    "header-for-us": make_header_case("opt_out:noindex", "X-Robots-Tag", "googlebot: nofollow, vernacorpus: noindex"),
    "header-after-date": make_header_case(
        "opt_out:noai", "X-Robots-Tag", "unavailable_after: 25 Jun 2099 15:00:00 PST, noai"
    ),
    "header-for-another": make_header_case(None, "X-Robots-Tag", "googlebot: nofollow, noindex"),
    "header-noimageai": make_header_case(None, "X-Robots-Tag", "noimageai"),
    "meta-noimageai": make_meta_case(None, "robots", "noimageai"),
    "meta-nofollow": make_meta_case(None, "robots", "nofollow"),
    "meta-preview": make_meta_case(None, "robots", "max-image-preview:none"),
    "meta-for-another": make_meta_case(None, "googlebot", "noindex"),
    "meta-keywords": make_meta_case(None, "keywords", "noai, noindex"),
    "meta-in-comment": SiteCase(None, head='<!-- <meta name="robots" content="noai"> -->'),
}
ARTICLE_TEXTS = dict(zip(CASES, generate_documents("pl-PL", len(CASES)), strict=True))
IN_PAGE_CASES = [name for name, case in CASES.items() if not case.files and name not in ("rsl-link", "rsl-header")]


def get_seed_url(name):
    return f"http://{name}.test/news/a"


def make_article_response(name):
    text = "".join(f"<p>{line}</p>" for line in ARTICLE_TEXTS[name].split("\n"))
    return make_page_response(f'{text}<a href="b?s=abc">dalej</a>', CASES[name].head, **CASES[name].headers)


def handle_request(request):
    name = request.host.removesuffix(".test")
    if request.path.startswith("/news/"):
        return (
            make_article_response(name) if request.path == "/news/a" else make_page_response(make_paragraphs("pl-PL"))
        )
    site_file = CASES[name].files.get(request.path, WebResponse(status=404))
    return (
        WebResponse(site_file.encode(), headers={"Content-Type": "text/plain"})
        if isinstance(site_file, str)
        else site_file
    )


@pytest.fixture(scope="module")
def crawled_web(tmp_path_factory):
    directory = tmp_path_factory.mktemp("opt-outs")
    with ProxiedWeb(handle_request, directory) as web:
        plan = write_proxy_plan(web, directory, {"pl-PL": list(map(get_seed_url, CASES))}, crawl={"render": "never"})
        for name in ("crawl", "curate"):
            result = run_behind_proxy(web, name, plan)
            assert result.returncode == 0, result.stderr
    web.directory = directory
    web.plan = load_plan(plan)
    web.stored_urls = {url for url, _, _ in read_stored_responses(directory / "work")}
    return web


def get_requested_paths(web, name):
    return {request.path for request in web.request_log if request.host == f"{name}.test"}


@pytest.mark.parametrize("name", CASES)
def test_signal(crawled_web, name):
    reason = CASES[name].reason
    workspace = Workspace.from_plan(crawled_web.plan, str(crawled_web.directory / "work"))
    [history] = read_url_history(crawled_web.plan, workspace, get_seed_url(name))
    assert (history.reason, history.seed_origin) == (reason, "plan")
    assert (get_seed_url(name) in crawled_web.stored_urls) == (reason is None)
    assert not reason or (history.detail and history.time)


def test_no_file_holds_text_that_opted_out(crawled_web):
    workspace_directory = crawled_web.directory / "work"
    files = [path for path in workspace_directory.rglob("*") if path.is_file()]
    stored_bytes = b"".join(
        gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in files
    )
    stored_bytes += str(read_corpus(workspace_directory) + read_rejects(workspace_directory)).encode()
    assert {name for name, text in ARTICLE_TEXTS.items() if text[:80].encode() in stored_bytes} == {
        name for name, case in CASES.items() if not case.reason
    }


def test_opted_out_site_gets_only_site_file_requests(crawled_web):
    for name in ("robots", "gptbot", "signal", "usage"):
        assert get_requested_paths(crawled_web, name) == {"/robots.txt"}
    for name in ("tdm-file", "ai-txt"):
        assert get_requested_paths(crawled_web, name) <= {"/robots.txt", TDMREP, "/ai.txt"}


def test_links_are_followed_unless_that_is_forbidden(crawled_web):
    names = ("plain", "meta-noindex", "meta-nofollow", "meta-none", "robots-query")
    assert [name for name in names if "/news/b?s=abc" in get_requested_paths(crawled_web, name)] == [
        "plain",
        "meta-noindex",
    ]


def test_refusals_are_counted_and_explained(crawled_web):
    assert read_locale_status(crawled_web.directory, "pl-PL")["skipped"]["opt_out:noai"] == 4
    result = run_cli(
        "explain",
        crawled_web.directory / "plan.yaml",
        get_seed_url("gptbot"),
        "--workspace",
        crawled_web.directory / "work",
    )
    assert "ai-crawler" in result.stdout and "http://gptbot.test/robots.txt" in result.stdout


def test_seeds_show_their_state(crawled_web):
    result = run_cli("seeds", crawled_web.directory / "plan.yaml", "--workspace", crawled_web.directory / "work")
    assert "opt_out:ai-crawler" in result.stdout, result.stdout


def test_every_request_names_us_and_the_contact(crawled_web):
    [agent] = {request.headers["User-Agent"] for request in crawled_web.request_log}
    assert "vernacorpus/" in agent and crawled_web.plan.contact in agent


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("plain", None),
        ("image-bot", "opt_out:ai-crawler"),
        ("ai-txt-images", "opt_out:ai.txt"),
        ("header-noimageai", "opt_out:noimageai"),
        ("tdm-header", "opt_out:tdm-reservation"),
    ],
)
def test_images(tmp_path, monkeypatch, name, reason):
    async def get_skip_reason(fetcher):
        try:
            await fetcher.fetch_entry(FrontierEntry(get_seed_url(name), "pl-PL", "image"))
        except SkipRequest as error:
            return error.reason
        finally:
            await fetcher.close()

    monkeypatch.setenv("PROXY_PASSWORD", PASSWORD)
    with ProxiedWeb(handle_request, tmp_path) as web:
        job = CrawlJob.from_arguments(str(write_proxy_plan(web, tmp_path, {"pl-PL": []})), str(tmp_path), (), None)
        assert asyncio.run(get_skip_reason(Fetcher(job))) == reason


def test_signals_apply_to_third_party_warc(tmp_path):
    def make_record(name):
        lines = "".join(f"{key}: {value}\r\n" for key, value in CASES[name].headers.items())
        return make_warc_record(get_seed_url(name), make_article_response(name).body, headers=lines)

    archive = write_warc(tmp_path / "theirs.warc.gz", map(make_record, IN_PAGE_CASES))
    result = run_cli("curate", write_plan(tmp_path, {"pl": {}}), "--input", archive, "--workspace", tmp_path / "work")
    assert result.returncode == 0, result.stderr
    rejected_rows = [row for row in read_rejects(tmp_path / "work") if row["stage"] == "opt_out"]
    assert {row["url"]: f"opt_out:{row['reason']}" for row in rejected_rows} == {
        get_seed_url(name): CASES[name].reason for name in IN_PAGE_CASES if CASES[name].reason
    }
    assert all(row["detail"] and not row["text"] for row in rejected_rows)
    assert read_corpus(tmp_path / "work")
