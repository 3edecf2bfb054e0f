"""Crawls of sites on which most URLs are not content."""

import json
import shutil

import pytest
from simulated_web import generate_paragraphs, make_article, make_site, serve_simulated_web
from support import read_corpus

import vernacorpus
from vernacorpus.demo_web.servers import WebResponse

BLOG = "http://blogu.co.ke"
ARTICLE_COUNT = 40
NOINDEX = '<meta name="robots" content="noindex">'
ARTICLE_PATHS = [f"/habari/makala-ya-{index}" for index in range(ARTICLE_COUNT)]


def make_blog():
    pages = {f"{BLOG}/": make_article("sw", "front", ARTICLE_PATHS)}
    for index, path in enumerate(ARTICLE_PATHS):
        links = [f"{path}?post={index}", f"/mtumiaji/{index}", f"/tag/{index}", f"/basket/add/{index}", "/logout"]
        nofollow_links = "".join(f'<a rel="nofollow" href="/{name}/{index}">.</a>' for name in ("ripoti", "tuma"))
        article = make_article("sw", path, [*links, f"{path}?oldid={index}"], body=nofollow_links)
        pages[BLOG + path] = article
        pages[f"{BLOG}{path}?post={index}"] = article
        pages[f"{BLOG}/tag/{index}"] = make_article("sw", f"tag {index}")
        for name in ("mtumiaji", "ripoti", "tuma"):
            pages[f"{BLOG}/{name}/{index}"] = make_article("sw", f"{name} {index}", head=NOINDEX)
    pages[f"{BLOG}/robots.txt"] = WebResponse(b"User-agent: *\nDisallow: /*?oldid=")
    return pages


@pytest.fixture(scope="module")
def crawled_blog(tmp_path_factory):
    with serve_simulated_web(tmp_path_factory.mktemp("blog")) as web:
        web.pages = make_blog()
        web.status = web.run_crawl(seeds=[f"{BLOG}/"], crawl={"delay": 0.001}, plan_keys={"exclude": ["*/tag/*"]})
    return web


def count_requests(web, text):
    return sum(text in url for url in web.requested_urls)


def test_patterns_of_copies_and_noindex_pages_are_dropped(crawled_blog):
    assert {BLOG + path for path in ARTICLE_PATHS} <= set(crawled_blog.requested_urls)
    assert count_requests(crawled_blog, "?post=") == 4
    assert count_requests(crawled_blog, "/mtumiaji/") == 13


def test_nofollow_links_are_skipped_once_they_prove_to_be_actions(crawled_blog):
    assert count_requests(crawled_blog, "/ripoti/") + count_requests(crawled_blog, "/tuma/") == 4


def test_actions_and_excluded_patterns_are_never_requested(crawled_blog):
    assert [count_requests(crawled_blog, text) for text in ("/logout", "/basket/", "/tag/")] == [0, 0, 0]
    assert crawled_blog.status["skipped"]["trap:action"] == ARTICLE_COUNT + 1
    assert crawled_blog.status["skipped"]["excluded"] == ARTICLE_COUNT


def test_coverage_reports_an_exhausted_site_by_pattern(crawled_blog):
    plan = crawled_blog.directory / "plan.yaml"
    crawled_blog.run_command("curate", "--workers", 1)
    report_path = crawled_blog.directory / "report.html"
    locale = vernacorpus.coverage(plan, workspace=crawled_blog.workspace, html=report_path).locales["sw-KE"]
    site = locale.crawled_sites["blogu.co.ke"]
    articles = site.patterns["blogu.co.ke/habari/*"]
    assert site.is_exhausted
    assert (articles.requests, articles.documents) == (ARTICLE_COUNT, ARTICLE_COUNT)
    assert articles.bytes > sum(len(crawled_blog.pages[BLOG + path]) for path in ARTICLE_PATHS)
    assert site.patterns["blogu.co.ke/mtumiaji/{n}"].documents == 0
    assert "blogu.co.ke/habari/*" in report_path.read_text()
    causes = [cause.cause for cause in locale.causes]
    assert "opted_out" not in causes and "wrong_language" not in causes
    assert causes[-2:] == ["not_for_crawlers", "skipped_addresses"]


def test_redundant_parameter_is_removed_and_page_number_is_kept(web):
    """Most threads are linked only through permalinks. Page 1 repeats each article, and page 2 does not."""
    thread_paths = [f"/jukwaa/mada-ya-{index}" for index in range(20)]
    permalinks = [f"{path}?post={index}" for index, path in enumerate(thread_paths)]
    web.pages[f"{BLOG}/"] = make_article("sw", "front", [*thread_paths[:4], *permalinks[:4], *ARTICLE_PATHS[:8]])
    for path, permalink in zip(thread_paths, permalinks, strict=True):
        web.pages[BLOG + path] = web.pages[BLOG + permalink] = make_article("sw", path, permalinks)
    for index, path in enumerate(ARTICLE_PATHS[:8]):
        links = [f"{path}?ukurasa={1 if index < 6 else 2}"]
        web.pages[BLOG + path] = web.pages[f"{BLOG}{path}?ukurasa=1"] = make_article("sw", path, links)
        web.pages[f"{BLOG}{path}?ukurasa=2"] = make_article("sw", f"{path} 2")
    web.run_crawl(seeds=[f"{BLOG}/"], crawl={"delay": 0.001})
    assert {BLOG + path for path in thread_paths} <= set(web.requested_urls)
    assert count_requests(web, "?post=") == 4
    assert count_requests(web, "?ukurasa=2") == 2


class CatchAllSite(dict):
    def get(self, url, default=None):
        links = ["kraj/", "sport/", "swiat/", "kultura/", "pogoda/"]
        return make_article("sw", "same", links, body=f"<small>{url[-60:]}</small>")


def test_site_that_serves_one_page_at_every_path_ends(web):
    web.pages = CatchAllSite()
    assert web.run_crawl(seeds=[f"{BLOG}/"], crawl={"max_pages": 200})["pending"] == 0
    assert len(web.requested_urls) < 40


def test_articles_of_a_sitemap_come_first_and_are_stored_whole(web):
    other_paths = [f"/habari/nyingine-ya-{index}" for index in range(30)]
    web.pages[f"{BLOG}/"] = make_article("sw", "front", other_paths)
    web.pages |= {BLOG + path: make_article("sw", path) for path in other_paths}
    for path in ARTICLE_PATHS:
        web.pages[BLOG + path] = make_article("sw", path, [f"{path}/2/"])
        web.pages[f"{BLOG}{path}/2/"] = make_article("sw", f"{path} 2")
    entries = "".join(f"<url><loc>{BLOG}{path}</loc></url>" for path in ARTICLE_PATHS)
    web.pages[f"{BLOG}/sitemap.xml"] = WebResponse(f"<urlset>{entries}</urlset>".encode())
    assert web.run_crawl(seeds=[f"{BLOG}/"], target={"documents": 15}, crawl={"delay": 0.001})["stopped"] == "target"
    assert count_requests(web, "/nyingine") <= 1
    assert 2 * count_requests(web, "/2/") == count_requests(web, "/makala") > 0


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_routes_are_rendered_as_separate_documents(web):
    routes = ["", "#/moja", "#!mbili", "#/siri"]
    texts = {route: "".join(f"<p>{text}</p>" for text in generate_paragraphs("sw", route)) for route in routes}
    navigation = "".join(f'<a href="{route}">{route}</a>' for route in routes[1:])
    script = f"app.innerHTML = `<nav>{navigation}</nav><article>${{{json.dumps(texts)}[location.hash]}}</article>`"
    web.pages[f"{BLOG}/"] = f'<div id="app"></div><script>{script}</script>'
    web.run_crawl(seeds=[f"{BLOG}/"], crawl={"render": "auto"}, plan_keys={"exclude": [f"{BLOG}/#/siri"]})
    web.run_command("curate", "--workers", 1)
    first_paragraphs = {row["url"]: row["text"].partition("\n")[0] for row in read_corpus(web.workspace)}
    assert first_paragraphs == {f"{BLOG}/{route}": generate_paragraphs("sw", route)[0] for route in routes[:3]}


def test_pages_without_an_accepted_licence_count_toward_no_target(web):
    licence = '<footer><a rel="license" href="https://creativecommons.org/licenses/by/4.0/">CC BY</a></footer>'
    web.pages |= make_site("fungwa.co.ke", "sw", 100)
    web.pages |= {url: page + licence for url, page in make_site("wazi.co.ke", "sw", 100).items()}
    seeds = ["http://fungwa.co.ke/", "http://wazi.co.ke/"]
    status = web.run_crawl(seeds=seeds, target={"documents": 40}, plan_keys={"licenses": ["cc-by"]})
    assert status["stopped"] == "target"
    assert count_requests(web, "wazi") >= 40
