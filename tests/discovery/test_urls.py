"""Links, sitemaps and sites: each URL is parsed as a browser parses it, and is fetched once."""

import gzip
import re
from collections import Counter
from pathlib import Path
from socketserver import StreamRequestHandler, TCPServer
from threading import Thread
from types import SimpleNamespace
from urllib.parse import quote

import crawling
import pytest
from local_sites import make_page_response, make_paragraphs, run_behind_proxy, write_proxy_plan
from proxies import ProxiedWeb
from support import read_stored_responses

from vernacorpus.demo_web.servers import WebResponse
from vernacorpus_core.text.urls import get_politeness_domain, get_site
from vernacorpus_crawler.discovery.sitemaps import read_sitemap
from vernacorpus_crawler.frontier.entry import SkipRequest

SITEMAP_DIRECTORY = Path(__file__).parents[3] / "shared/data/sitemaps"
TEXT = make_paragraphs("pl-PL")
THAI_SEGMENT = "ก" * 300
KOREAN_SEGMENT = "한" * 300


def make_urlset(*urls):
    return ("<urlset>" + "".join(f"<url><loc>{url}</loc></url>" for url in urls) + "</urlset>").encode()


def make_linking_page(*hrefs):
    return make_page_response(TEXT + "".join(f'<a href="{href}">dalej</a>' for href in hrefs))


def make_redirect(path):
    return WebResponse(status=301, headers={"Location": path})


INDEX_ENTRIES = "".join(
    f"<sitemap><loc>{name}</loc></sitemap>" for name in ("sitemap.xml", "/plain.xml.gz", "real.xml.gz")
)
PAGES = {
    "links.test/": make_linking_page("http://[x", "/good", f"/{THAI_SEGMENT}", f"/{KOREAN_SEGMENT}"),
    "korean.test/": WebResponse(
        '<meta charset=euc-kr><a href="/한?q=한글">다음</a><a href="/b?q=%C7%D1">다음</a>'.encode("euc-kr"),
        headers={"Content-Type": "text/html"},
    ),
    "maps.test/sitemap.xml": WebResponse(f"<sitemapindex>{INDEX_ENTRIES}</sitemapindex>".encode()),
    "maps.test/plain.xml.gz": WebResponse(make_urlset("one", "/two")),
    "maps.test/real.xml.gz": WebResponse(gzip.compress(make_urlset("http://maps.test/two", "/three?a=1&b=2"))),
    "cookie.test/": make_page_response(
        TEXT + '<a href="/next">dalej</a>', **{"Set-Cookie": "a=\xff\xfe", "X-Note": "\xe9"}
    ),
}


@pytest.fixture(scope="module")
def crawl_result(tmp_path_factory):
    def handle_request(request):
        if (request.host, request.path) == ("moved.test", "/b"):
            return (
                make_redirect("/a")
                if [logged.path for logged in web.request_log].count("/b") > 1
                else WebResponse(status=503)
            )
        is_file = request.path.endswith((".txt", ".json", ".xml"))
        return PAGES.get(request.host + request.path, WebResponse(status=404) if is_file else make_page_response(TEXT))

    directory = tmp_path_factory.mktemp("addresses")
    seeds = "links.test/ korean.test/ maps.test/ cookie.test/ moved.test/a moved.test/b straße.test/".split()
    with ProxiedWeb(handle_request, directory) as web:
        result = run_behind_proxy(
            web, "crawl", write_proxy_plan(web, directory, {"pl-PL": [f"http://{seed}" for seed in seeds]})
        )
    assert result.returncode == 0, result.stderr
    return SimpleNamespace(
        stored_counts=Counter(url.removeprefix("http://") for url, _, _ in read_stored_responses(directory / "work")),
        request_counts=Counter(request.host + request.path for request in web.request_log),
    )


@pytest.mark.parametrize(
    "url",
    [
        "links.test/good",
        f"links.test/{quote(THAI_SEGMENT)}",
        f"links.test/{quote(KOREAN_SEGMENT)}",
        "korean.test/%ED%95%9C?q=%C7%D1%B1%DB",
        "korean.test/b?q=%C7%D1",
        "xn--strae-oqa.test/",
        "moved.test/a",
        "cookie.test/next",
        *(f"maps.test/{path}" for path in ("one", "two", "three?a=1&b=2")),
    ],
    ids=lambda url: url[:30],
)
def test_fetched_and_stored_once(crawl_result, url):
    assert (crawl_result.request_counts[url], crawl_result.stored_counts[url]) == (1, 1)


def test_a_status_line_with_non_ascii_bytes(tmp_path):
    class Handler(StreamRequestHandler):
        def handle(self):
            path = b"".join(iter(self.rfile.readline, b"\r\n")).split()[1]
            line = "200 Artículo encontrado" if path == b"/" else "404 Artículo no encontrado"
            head = f"HTTP/1.0 {line}\r\nContent-Type: text/html; charset=utf-8\r\n\r\n"
            self.wfile.write(head.encode("latin-1") + make_linking_page("/gone").body)

    with TCPServer(("127.0.0.1", 0), Handler) as site:
        Thread(target=site.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{site.server_address[1]}/"
        crawling.run_crawl(crawling.write_crawl_plan(tmp_path, url), tmp_path)
        site.shutdown()
    assert crawling.read_stored_urls(tmp_path) == [url]
    assert crawling.read_crawl_status(tmp_path)["skipped"] == {"http_404": 1}


def test_an_index_that_lists_itself_is_read_once(crawl_result):
    assert (crawl_result.request_counts["maps.test/sitemap.xml"], crawl_result.request_counts["moved.test/b"]) == (1, 2)


@pytest.mark.parametrize(
    "body",
    [
        b"\xef\xbb\xbf\n\n<?xml version='1.0'?>" + make_urlset("\n /a ", "<![CDATA[/b?c&d]]>"),
        gzip.compress(gzip.compress(make_urlset("/a", "/b?c&amp;d", "/a"))) + b"junk",
        make_urlset("/a", "/b?c&d").decode().encode("utf-16"),
        make_urlset("/a", "/b?c&d", "/cut-short")[:-25],
        b"http://a.test/a\r\n\r\nhttp://a.test/b?c&d\r\n",
        b"<rss><channel><link>/</link><item><link>/a</link></item><item><link>/b?c&amp;d</link></item></channel></rss>",
        b'<feed><entry><link rel="edit" href="x"/><link href="a"/></entry><entry><link href="/b?c&d"/></entry></feed>',
        make_urlset("/a", "/b?c&d").replace(b"<url>", b"<url><image:image><image:loc>/x</image:loc></image:image>"),
    ],
    ids=range(8),
)
def test_malformed_and_alternative_sitemap_formats(body):
    assert read_sitemap(body, "http://a.test/sitemap.xml").pages == ["http://a.test/a", "http://a.test/b?c&d"]


def test_an_error_page_is_not_a_sitemap():
    with pytest.raises(SkipRequest):
        read_sitemap(make_linking_page("/a").body, "http://a.test/sitemap.xml")


def test_a_sitemap_reads_no_local_file(tmp_path):
    secret_path = tmp_path / "secret"
    secret_path.write_text("hidden")
    body = (
        f'<?xml version="1.0"?><!DOCTYPE urlset [<!ENTITY x SYSTEM "{secret_path.as_uri()}">]>'.encode()
        + make_urlset("/&x;")
    )
    assert "hidden" not in str(read_sitemap(body, "http://a.test/sitemap.xml"))


@pytest.mark.skipif(not SITEMAP_DIRECTORY.exists(), reason="The public sitemaps are not here")
def test_real_sitemaps_are_read_completely():
    paths = list(SITEMAP_DIRECTORY.rglob("*.xml"))
    assert len(paths) > 3
    for path in paths:
        body = path.read_bytes()
        sitemap = read_sitemap(body, "http://a.test/map")
        assert len(sitemap.pages + sitemap.sitemaps) == len(set(re.findall(rb"<loc>\s*(.*?)\s*</loc>", body))), path
        assert bool(sitemap.alternates) == (b"hreflang" in body), path


@pytest.mark.parametrize(
    ("url", "site", "politeness_domain"),
    [
        ("https://www.news.example.co.ke/a", "example.co.ke", "example.co.ke"),
        ("https://www.a.xn--90a3ac/", "a.xn--90a3ac", "a.xn--90a3ac"),
        ("http://127.0.0.1:8000/a", "127.0.0.1", "127.0.0.1"),
        ("https://anna.blogspot.com/a", "anna.blogspot.com", "blogspot.com"),
        ("https://www.anna.tistory.com/7", "anna.tistory.com", "tistory.com"),
        ("https://www.tistory.com/", "tistory.com", "tistory.com"),
        ("https://anna.blog.fc2.com/", "anna.blog.fc2.com", "fc2.com"),
        ("https://blog.naver.com/anna", "blog.naver.com/anna", "naver.com"),
        ("https://m.blog.naver.com/Anna/223?x=1", "blog.naver.com/anna", "naver.com"),
        ("https://blog.naver.com/PostView.naver?logNo=223&blogId=anna", "blog.naver.com/anna", "naver.com"),
        ("https://blog.naver.com/prologue/PrologueList.naver?blogId=anna&a=b", "blog.naver.com/anna", "naver.com"),
        ("https://blog.naver.com/robots.txt", "naver.com", "naver.com"),
        ("https://news.naver.com/anna", "naver.com", "naver.com"),
        ("https://medium.com/@anna.b/post", "medium.com/@anna.b", "medium.com"),
    ],
)
def test_each_blog_is_a_site_and_its_platform_one_politeness_domain(url, site, politeness_domain):
    assert (get_site(url), get_politeness_domain(url)) == (site, politeness_domain)
