"""Limits on size and time, refusals, and traps."""

import asyncio
import gzip
import time
from itertools import count, pairwise
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from aiohttp import web as aiohttp_web
from aiohttp.test_utils import RawTestServer
from crawling import make_slug
from local_sites import (
    make_page_response,
    make_paragraphs,
    read_locale_status,
    read_stored_texts,
    run_behind_proxy,
    write_proxy_plan,
)
from proxies import ProxiedWeb
from scrapy import Request
from support import generate_documents, read_stored_responses

from vernacorpus.demo_web.servers import WebResponse
from vernacorpus_core.text.parsing import MAX_PAGE_BYTES
from vernacorpus_crawler.discovery.sitemaps import MAX_SITEMAP_BYTES
from vernacorpus_crawler.discovery.traps import detect_url_trap
from vernacorpus_crawler.downloader.address_guard import AddressGuard
from vernacorpus_crawler.downloader.bot_walls import detect_refusal
from vernacorpus_crawler.downloader.http_client import HttpClient
from vernacorpus_crawler.downloader.identity import Identity
from vernacorpus_crawler.downloader.messages import BodyLimits, build_response
from vernacorpus_crawler.downloader.throttle import Throttle, parse_retry_after
from vernacorpus_crawler.frontier.entry import SkipRequest

TEXT = make_paragraphs("pl-PL")
ARTICLE_TEXTS = generate_documents("pl-PL", 120)
CHALLENGE_HTML = "<title>Just a moment...</title><div id=app></div><script>window._cf_chl_opt = {}</script>"
GZIP_HEADERS = {"Content-Type": "text/html; charset=utf-8", "Content-Encoding": "gzip"}
MONTHS = "styczeń luty marzec kwiecień maj czerwiec lipiec sierpień wrzesień październik listopad grudzień".split()
SESSION_IDS = count(10**6)


def make_page_with_links(*hrefs, text=TEXT):
    return make_page_response(text + "".join(f'<a href="{href}">dalej</a>' for href in hrefs))


def make_padded_page(size):
    return WebResponse(gzip.compress(make_page_response(TEXT).body.ljust(size), 1), headers=GZIP_HEADERS)


def make_sitemap_index(path):
    return WebResponse(f"<sitemapindex><sitemap><loc>{path}</loc></sitemap></sitemapindex>".encode())


def respond_as_calendar(path):
    month = int(path[10:14]) * 12 + int(path[15:]) - 1 if path != "/" else 2025 * 12
    adjacent_months = (f"/calendar/{number // 12}/{number % 12 + 1}" for number in (month - 1, month + 1))
    return make_page_with_links(*adjacent_months, text=f"<h1>{MONTHS[month % 12]} {month // 12}</h1>{TEXT}")


def respond_with_facets(path):
    parameters = dict(parse_qsl(urlsplit(path).query))
    hrefs = (f"/?{urlencode(parameters | {name: value})}" for name in "abcdef" for value in ("red", "blue", "green"))
    return make_page_with_links(*hrefs, text=f"<h1>{' '.join(map(' '.join, parameters.items()))}</h1>{TEXT}")


def get_article_html(number):
    return "".join(f"<p>{line}</p>" for line in ARTICLE_TEXTS[number].split("\n"))


def respond_with_session_ids(path):
    hrefs = (f"/{make_slug(number)}?ticket=x{next(SESSION_IDS):x}" for number in range(10))
    return make_page_with_links(*hrefs, text=get_article_html("abcdefghij".find(path[1:2])))


def respond_as_series(path):
    number = int(path.partition("=")[2] or 0)
    return make_page_with_links(f"/?id={min(number + 1, 99)}", text=get_article_html(number))


SITES = {
    "largest": lambda path: make_padded_page(MAX_PAGE_BYTES),
    "bomb": lambda path: make_padded_page(MAX_PAGE_BYTES + 1),
    "large": lambda path: WebResponse(b" " * (MAX_PAGE_BYTES + 1)),
    "deep": lambda path: make_page_response("<div>" * 100_000 + TEXT),
    "elements": lambda path: WebResponse(b"<p>a" * 300_000),
    "zip": lambda path: WebResponse(b"PK", headers={"Content-Type": "application/zip"}),
    "hops": lambda path: WebResponse(status=302, headers={"Location": f"/{int(path[1:] or 0) + 1}"}),
    "directories": lambda path: make_page_with_links("more/", text=get_article_html(path.count("/"))),
    "calendar": respond_as_calendar,
    "facets": respond_with_facets,
    "sessions": respond_with_session_ids,
    "known-sessions": lambda path: make_page_with_links(
        f"/a;jsessionid={next(SESSION_IDS)}", f"/a?PHPSESSID={next(SESSION_IDS)}"
    ),
    "series": respond_as_series,
    "list": lambda path: make_page_with_links(
        *(f"/?id={number}" for number in range(99) if path == "/"),
        text=get_article_html(int(path.partition("=")[2] or 99)),
    ),
}
FILES = {
    ("sitemap-bomb", "/sitemap.xml"): lambda: WebResponse(gzip.compress(b" " * (MAX_SITEMAP_BYTES + 1), 1)),
    ("sitemaps", "/sitemap.xml"): lambda: make_sitemap_index("/1.xml"),
    **{
        ("sitemaps", f"/{number}.xml"): lambda number=number: make_sitemap_index(f"/{number + 1}.xml")
        for number in range(20)
    },
}


def handle_request(request):
    name = request.host.removesuffix(".test")
    if request.path.endswith((".txt", ".json", ".xml")):
        return FILES.get((name, request.path), lambda: WebResponse(status=404))()
    return SITES.get(name, lambda path: make_page_response(TEXT))(request.path)


@pytest.fixture(scope="module")
def crawled_web(tmp_path_factory):
    directory = tmp_path_factory.mktemp("limits")
    seeds = [f"http://{name}.test/" for name in {*SITES, *(name for name, _ in FILES)}]
    with ProxiedWeb(handle_request, directory) as web:
        result = run_behind_proxy(
            web, "crawl", write_proxy_plan(web, directory, {"pl-PL": seeds}, crawl={"max_pages": 3000})
        )
    assert result.returncode == 0, result.stderr
    web.status = read_locale_status(directory, "pl-PL")
    web.hosts = [urlsplit(url).hostname for url, _, _ in read_stored_responses(directory / "work")]
    return web


def test_each_limit_is_a_counted_refusal(crawled_web):
    expected_counts = {
        "too_large": 4,
        "type:application/zip": 1,
        "too_many_redirects": 1,
        "too_deep": 1,
        "trap:nesting": 1,
    }
    assert {reason: crawled_web.status["skipped"].get(reason) for reason in expected_counts} == expected_counts
    assert {"largest.test", "deep.test"} <= set(crawled_web.hosts) and not {"bomb.test", "large.test"} & set(
        crawled_web.hosts
    )


@pytest.mark.parametrize("name", ["calendar", "facets", "sessions", "known-sessions", "directories"])
def test_traps_end_by_themselves(crawled_web, name):
    assert 1 < crawled_web.hosts.count(f"{name}.test") < 150 and not crawled_web.status["pending"]


@pytest.mark.parametrize("name", ["series", "list"])
def test_finite_series_is_crawled_completely(crawled_web, name):
    assert crawled_web.hosts.count(f"{name}.test") == 100


@pytest.mark.parametrize(
    ("path", "trap"),
    [
        ("/a/b/a/b/a/b/a/b/", "nesting"),
        ("/events/2099/05", "calendar"),
        ("/?" + "a=b&" * 13, "facets"),
        ("/" + "x" * 8000, "long_address"),
        ("/2019/01/01/01/01/wybory", None),
        ("/events/2567/05", None),
        ("/" + "%E0%B8%81" * 300, None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_trap_detection_by_url(path, trap):
    assert detect_url_trap(f"http://a.test{path}") == trap


def test_slow_response_times_out():
    async def respond_slowly(request):
        await (response := aiohttp_web.StreamResponse()).prepare(request)
        while True:
            await response.write(b" ")
            await asyncio.sleep(0.01)

    async def download_page():
        async with RawTestServer(respond_slowly) as site:
            url = str(site.make_url("/"))
            guard = AddressGuard()
            guard.allow_endpoint(url)
            client = HttpClient(guard, timeout_seconds=1)
            identity = Identity(locale="pl", user_agent="test", accept_language="pl")
            try:
                await client.send_request(Request(url), identity, BodyLimits())
            finally:
                await client.close()

    with pytest.raises(SkipRequest) as refusal:
        asyncio.run(download_page())
    assert refusal.value.reason == "too_slow"


@pytest.mark.parametrize(
    ("status", "body", "reason"),
    [
        (200, CHALLENGE_HTML, "bot_wall"),
        (503, CHALLENGE_HTML, "bot_wall"),
        (403, '<script src="https://ct.captcha-delivery.com/c.js"></script>', "bot_wall"),
        (200, f"<title>Just a moment...</title>{TEXT * 2}", None),
        (200, '<script src="/cdn-cgi/challenge-platform/scripts/jsd/main.js"></script><div class=g-recaptcha>', None),
        (403, "<h1>Forbidden</h1>", None),
        (200, f'<title>Sprawdzamy</title><script id="anubis_challenge">{{}}</script>{TEXT * 2}', "bot_wall"),
        (200, f'<script id="anubis_version">"1"</script>{TEXT * 30}', "bot_wall"),
        (200, f'<img src="/.within.website/x/cmd/anubis/static/img/reject.webp">{TEXT}', "bot_wall"),
        (200, CHALLENGE_HTML + TEXT * 2, "bot_wall"),
        (200, f'<code>&lt;script id="anubis_challenge"&gt; window._cf_chl_opt</code>{TEXT}', None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bot_wall_detection(status, body, reason):
    refusal = detect_refusal(build_response("http://a.test/", status, [], body.encode()))
    assert (refusal and refusal.reason) == reason


def test_a_refusal_holds_for_other_exits_and_later_runs(tmp_path):
    refusals = {
        "paid.test": WebResponse(status=402),
        "wall.test": WebResponse(CHALLENGE_HTML.encode(), 503),
        "ok.test": WebResponse(CHALLENGE_HTML.encode()),
    }
    seeds = [f"http://{host}/" for host in refusals]
    with ProxiedWeb(
        lambda request: refusals[request.host] if request.path == "/" else WebResponse(status=404), tmp_path
    ) as web:
        for tags in (["pl-PL", "ko-KR"], ["es-MX"]):
            run_behind_proxy(
                web, "crawl", write_proxy_plan(web, tmp_path, dict.fromkeys(tags, seeds), crawl={"render": "always"})
            )
            for tag in tags:
                assert (
                    read_locale_status(tmp_path, tag)["skipped"].items()
                    >= {"payment_required": 1, "bot_wall": 2}.items()
                )
    assert sorted(request.host for request in web.request_log if request.path == "/") == sorted(refusals)
    assert not read_stored_texts(tmp_path)


@pytest.mark.parametrize(
    ("value", "seconds"),
    [("120", 120), ("Wed, 21 Oct 2015 07:30:00 GMT", 120), ("1e99", 30 * 86400), ("-5", 0), ("nan", 0), ("soon", 0)],
)
def test_retry_after(value, seconds):
    headers = [("Retry-After", value), ("Date", "Wed, 21 Oct 2015 07:28:00 GMT")]
    retry_time = parse_retry_after(build_response("http://a.test/", 503, headers, b""))
    assert max(0, retry_time - time.time()) == pytest.approx(seconds, abs=5)


def test_next_request_time_never_moves_backward():
    throttle = Throttle(min_delay=1)
    assert throttle.get_next_request_time("a.test") == 0
    retry_time = time.time() + 1000
    throttle.defer_until("a.test", retry_time)
    throttle.defer_until("a.test", retry_time - 500)
    throttle.restart_delay("a.test", crawl_delay=5)
    assert throttle.get_next_request_time("a.test") == retry_time


def test_crawl_delay_and_retry_after(tmp_path):
    """Crawl-delay and Retry-After hold even with `delay: 0`. While robots.txt fails, nothing else is requested."""
    request_times = {}

    def handle_request(request):
        request_times.setdefault(request.host, []).append(time.monotonic())
        if request.host == "busy.test" and len(request_times[request.host]) == 4:
            return WebResponse(status=429, headers={"Retry-After": "2"})
        if request.path == "/robots.txt" and request.host == "slow.test":
            return WebResponse(b"User-agent: *\nCrawl-delay: 0.3")
        if request.path == "/robots.txt" and request.host[0].isdigit():
            return WebResponse(status=int(request.host[:3]))
        return make_page_response(TEXT) if request.path == "/" else WebResponse(status=404)

    failing_hosts = ["503.test", "500.test", "429.test", "407.test"]
    with ProxiedWeb(handle_request, tmp_path) as web:
        seeds = [f"http://{host}/" for host in ("busy.test", "slow.test", *failing_hosts)]
        run_behind_proxy(web, "crawl", write_proxy_plan(web, tmp_path, {"pl-PL": seeds}))
    assert {url for _, url in read_stored_texts(tmp_path)} == set(seeds[:2])
    assert read_locale_status(tmp_path, "pl-PL")["pending"] == 4
    assert {request.path for request in web.request_log if request.host in failing_hosts} == {"/robots.txt"}
    assert min(later - earlier for earlier, later in pairwise(request_times["slow.test"])) >= 0.3
    assert request_times["busy.test"][-1] - request_times["busy.test"][3] >= 2
