"""Crawl traps, and the checks that a crawl makes before it stores a page."""

import uuid

import pytest
from simulated_web import make_article, make_site
from support import read_stored_responses, run_cli

from vernacorpus.demo_web.servers import WebResponse

ORIGIN = "http://gazeti.co.ke"


class EndlessSite(dict):
    def get(self, url, default=None):
        path = url.removeprefix(ORIGIN)
        if path == "/":
            return make_article("sw", "front", ["/kalenda?mwezi=0", "/duka?f=1", "/habari"])
        if path.startswith("/kalenda"):
            month = int(path.partition("=")[2])
            return make_article(
                "sw", "calendar", [f"?mwezi={month + 1}", f"?mwezi={month - 1}"], body=f"<p>{month}</p>"
            )
        if path.startswith("/duka"):
            return make_article("sw", "shop", [f"{path}{facet}" for facet in range(5)])
        if path.startswith("/habari"):
            return make_article("sw", uuid.uuid4(), [f"/habari?PHPSESSID={uuid.uuid4().hex}"])
        if path.startswith("/sitemap"):
            nested_url = f"{ORIGIN}/sitemap{len(path)}{path[8:]}"
            return WebResponse(f"<sitemapindex><sitemap><loc>{nested_url}</loc></sitemap></sitemapindex>".encode())
        return default


def test_calendars_facets_session_ids_and_nested_sitemaps_end(web):
    web.pages = EndlessSite()
    status = web.run_crawl(seeds=[f"{ORIGIN}/"])
    request_counts = {
        name: sum(name in url for url in web.requested_urls) for name in ("kalenda", "duka", "habari", "sitemap")
    }
    assert (request_counts["habari"], request_counts["sitemap"]) == (1, 5)
    assert 12 <= request_counts["kalenda"] <= 30 and 5 <= request_counts["duka"] <= 50
    assert status["skipped"]["trap:pattern"] and status["skipped"]["too_deep"] == 1


def test_a_licence_that_a_page_links_to_is_read_before_it_is_stored(web):
    link = '<link rel="license" type="application/rsl+xml" href="/licence.xml">'
    web.pages |= make_site("gazeti.co.ke", "sw", 3, head=link)
    terms = '<content url="/"><license><prohibits type="usage">ai-train</prohibits></license></content>'
    web.pages[f"{ORIGIN}/licence.xml"] = WebResponse(f'<rsl xmlns="https://rslstandard.org/rsl">{terms}</rsl>'.encode())
    assert web.run_crawl(seeds=[f"{ORIGIN}/"])["skipped"]["opt_out:rsl"] == 1
    assert f"{ORIGIN}/" not in [url for url, _, _ in read_stored_responses(web.workspace)]


def test_a_refusal_is_remembered_for_the_next_run_and_locale(web):
    web.pages[f"{ORIGIN}/"] = WebResponse(status=402)
    web.run_crawl(seeds=[f"{ORIGIN}/"])
    plan = web.directory / "plan.yaml"
    plan.write_text(plan.read_text().replace("sw-KE", "sw-TZ"))
    assert "1 payment_required" in web.run_command("crawl").stdout
    assert web.requested_urls.count(f"{ORIGIN}/") == 1


@pytest.mark.parametrize("country", ["KE", "DE"])
def test_the_exit_is_checked_before_any_request(web, country):
    web.pages |= make_site("gazeti.co.ke", "sw", 3) | {"http://exit.test/": WebResponse(country.encode())}
    plan = web.write_plan(seeds=[f"{ORIGIN}/"])
    plan.write_text(plan.read_text().replace("'off'", "http://exit.test/"))
    result = run_cli("crawl", plan, "--workspace", web.workspace)
    if country == "KE":
        assert [provenance["country_verified"] for _, provenance, _ in read_stored_responses(web.workspace)] == [
            True
        ] * 4
    else:
        assert result.returncode == 2 and "exits in DE, not KE" in result.stderr
        assert web.requested_urls == ["http://exit.test/"]


def test_stale_gallery_does_not_block_articles_served_by_the_same_script(web):
    photo_paths = [f"/index.php?picha={index}" for index in range(70)]
    article_paths = [f"/index.php?habari={index}" for index in range(20)]
    web.pages[f"{ORIGIN}/"] = make_article("sw", "front", ["/index.php?ukurasa=picha", "/index.php?ukurasa=habari"])
    web.pages[f"{ORIGIN}/index.php?ukurasa=picha"] = make_article("sw", "gallery", photo_paths)
    web.pages[f"{ORIGIN}/index.php?ukurasa=habari"] = make_article("sw", "news", article_paths)
    web.pages |= {ORIGIN + path: "<img src=a.jpg>" for path in photo_paths}
    web.pages |= {ORIGIN + path: make_article("sw", path) for path in article_paths}
    web.run_crawl(seeds=[f"{ORIGIN}/"], crawl={"delay": 0.001})
    assert {ORIGIN + path for path in article_paths} <= {url for url, _, _ in read_stored_responses(web.workspace)}


def test_skipped_articles_are_fetched_once_their_pattern_recovers(web):
    paths = [f"/node/{index}" for index in range(100, 144)]
    web.pages = {ORIGIN + path: make_article("sw", path) for path in paths}
    web.pages[f"{ORIGIN}/"] = make_article("sw", "home", paths)
    refused_urls = []
    serve_page = web.pages.get

    class GuardedPages(dict):
        def get(self, url, default=None):
            if "/node/" in url and len(refused_urls) < 12:
                refused_urls.append(url)
                return WebResponse(status=404)
            return serve_page(url, default)

    web.pages = GuardedPages()
    status = web.run_crawl(seeds=[f"{ORIGIN}/"], crawl={"delay": 0.001})
    assert (status["stored"], status["skipped"].get("trap:pattern")) == (1 + len(paths) - 12, None)


def test_the_permalinks_of_posts_are_dropped_for_their_canonical_threads(web):
    thread_paths = [f"/viewtopic.php?t={thread}" for thread in range(20)]
    web.pages[f"{ORIGIN}/"] = make_article("sw", "home", thread_paths)
    for thread, thread_path in enumerate(thread_paths):
        post_paths = [f"/viewtopic.php?p={10 * thread + post}" for post in range(5)]
        for path in (thread_path, *post_paths):
            canonical_link = f'<link rel="canonical" href="{thread_path}">'
            counter = f"<p>Ukurasa huu wa {path} umesomwa mara nyingi sana leo.</p>"
            web.pages[ORIGIN + path] = make_article("sw", thread, post_paths, canonical_link, counter)
    web.run_crawl(seeds=[f"{ORIGIN}/"])
    assert len(web.list_fetched_pages(f"{ORIGIN}/viewtopic.php?t=")) == 20
    assert len(web.list_fetched_pages(f"{ORIGIN}/viewtopic.php?p=")) <= 40


def test_a_few_live_articles_after_a_run_of_dead_links_are_fetched(web):
    paths = [f"/node/{index}" for index in range(100, 124)]
    web.pages = {ORIGIN + path: make_article("sw", path) for path in paths[12:]}
    web.pages[f"{ORIGIN}/"] = make_article("sw", "home", paths)
    assert web.run_crawl(seeds=[f"{ORIGIN}/"], crawl={"delay": 0.001})["stored"] == 13
