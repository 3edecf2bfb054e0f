"""`crawl --refresh`."""

from itertools import pairwise

import pyarrow.parquet as pq
import pytest
from crawling import (
    list_page_urls,
    make_page,
    make_pages,
    make_redirect,
    read_crawl_status,
    read_stored_urls,
    run_crawl,
    start_crawl,
    wait_for_crawl,
    wait_until,
    write_crawl_plan,
)
from support import get_article_text, read_corpus, read_rejects, run_cli, write_plan

from vernacorpus import seeds
from vernacorpus_core.workspace.removal import RemovalPolicy

NOAI = '<meta name="robots" content="noai">'


def load_removal_policy(workspace_path):
    return RemovalPolicy(withdrawn=read_crawl_status(workspace_path, None)["withdrawn"])


def list_withdrawn_urls(workspace_path):
    policy = load_removal_policy(workspace_path)
    return [url for url in read_stored_urls(workspace_path) if policy.find_removal([url])]


def test_a_site_that_opts_out_leaves_the_corpus_and_the_mix(serve_site, tmp_path, workspace_path):
    removed_site = serve_site({"/": make_page(text=get_article_text("pl-PL", 0))})
    kept_site = serve_site({"/": make_page(text=get_article_text("pl-PL", 1))})
    plan = write_crawl_plan(tmp_path, removed_site, kept_site)

    def run_pipeline(*options):
        assert run_cli("run", plan, "--workspace", workspace_path, *options).returncode == 0
        mixed_urls = {
            url
            for path in workspace_path.glob("mix/data/**/*.parquet")
            for url in pq.read_table(path)["url"].to_pylist()
        }
        assert mixed_urls == {row["url"] for row in read_corpus(workspace_path)}
        return sorted(mixed_urls)

    assert run_pipeline() == list_page_urls(removed_site, kept_site)
    removed_site.pages["/robots.txt"] = "User-agent: GPTBot\nDisallow: /"
    assert run_pipeline("--refresh") == list_page_urls(kept_site)
    assert [(row["url"], row["stage"], row["text"]) for row in read_rejects(workspace_path)] == [
        (f"{removed_site.url}/", "opt_out", None)
    ]
    seed_states = [seed.state for seed in seeds(plan, workspace=workspace_path)["pl-PL"]]
    assert seed_states == ["opt_out:ai-crawler", "stored"]


def test_each_kind_of_signal_withdraws_its_pages_and_lifting_it_restores_them(serve_site, tmp_path, workspace_path):
    tdm_site = serve_site(make_pages(120))
    header_site = serve_site(make_pages(40))
    meta_site = serve_site(make_pages(40))
    robots_site = serve_site(make_pages(5))
    sites = (tdm_site, header_site, meta_site, robots_site)
    plan = write_crawl_plan(tmp_path, *sites)
    run_crawl(plan, workspace_path)
    tdm_site.pages["/.well-known/tdmrep.json"] = '[{"location": "/", "tdm-reservation": 1}]'
    header_site.headers["X-Robots-Tag"] = "noai"
    tagged_paths = list(meta_site.pages)[10:30]
    meta_site.pages |= dict.fromkeys(tagged_paths, make_page(head=NOAI))
    robots_site.pages["/robots.txt"] = "User-agent: *\nDisallow: /b.html"
    for site in sites:
        site.log.clear()
    run_crawl(plan, workspace_path, "--refresh")
    expected = [
        *list_page_urls(tdm_site, header_site),
        *(meta_site.url + path for path in tagged_paths),
        f"{robots_site.url}/b.html",
    ]
    assert list_withdrawn_urls(workspace_path) == sorted(expected)
    # One prefix covers the 120 pages of `tdm_site`.
    assert len(read_crawl_status(workspace_path, None)["withdrawn"]) == len(expected) - 119
    assert not any(path.endswith(".html") for path in tdm_site.count_requests_by_path())
    assert len(header_site.log) < 30

    tdm_site.pages = make_pages(120)
    header_site.headers = {}
    meta_site.pages = make_pages(40)
    run_crawl(plan, workspace_path, "--refresh")
    assert list_withdrawn_urls(workspace_path) == [f"{robots_site.url}/b.html"]
    assert read_stored_urls(workspace_path) == list_page_urls(*sites)


def test_new_pages_are_discovered_through_seed_pages_and_sitemaps(serve_site, tmp_path, workspace_path):
    site = serve_site({"/": make_page(["/old.html"]), "/old.html": make_page()})
    plan = write_crawl_plan(tmp_path, site)
    run_crawl(plan, workspace_path)
    site.pages |= {"/": make_page(["/linked.html"]), "/linked.html": make_page(), "/listed.html": make_page()}
    site.pages["/sitemap.xml"] = f"<urlset><url><loc>{site.url}/listed.html</loc></url></urlset>"
    run_crawl(plan, workspace_path, "--refresh")
    # The home page has changed, so it has two records.
    assert read_stored_urls(workspace_path) == [f"{site.url}/", *list_page_urls(site)]
    status = read_crawl_status(workspace_path)
    assert (status["stored"], status["found"]) == (4, 4)


def test_an_exhausted_budget_stops_no_refresh(serve_site, tmp_path, workspace_path):
    site = serve_site(make_pages(9))
    plan = write_crawl_plan(tmp_path, site, max_pages=3)
    run_crawl(plan, workspace_path)
    site.headers["X-Robots-Tag"] = "noai"
    run_crawl(plan, workspace_path, "--refresh")
    assert len(list_withdrawn_urls(workspace_path)) == 3


def test_an_excluded_site_leaves_the_corpus_and_gets_no_more_requests(serve_site, tmp_path, workspace_path):
    removed_site = serve_site({"/": make_page(text=get_article_text("pl-PL", 0))})
    kept_site = serve_site({"/": make_page(text=get_article_text("pl-PL", 1))})
    plan = write_crawl_plan(tmp_path, removed_site, kept_site)
    run_crawl(plan, workspace_path)
    removed_site.log.clear()
    plan.write_text(f"{plan.read_text()}exclude: ['{removed_site.url}/']\n")
    assert run_cli("run", plan, "--workspace", workspace_path, "--refresh").returncode == 0
    assert [row["url"] for row in read_corpus(workspace_path)] == list_page_urls(kept_site)
    assert not removed_site.log


def test_one_tagged_page_of_a_large_site_is_withdrawn(serve_site, tmp_path, workspace_path):
    site = serve_site(make_pages(200))
    plan = write_crawl_plan(tmp_path, site)
    run_crawl(plan, workspace_path)
    site.log.clear()
    failures = [(500, {}, "")]
    site.pages |= {
        "/b.html": make_page(head=NOAI),
        "/c.html": lambda: failures.pop() if failures else (200, {"X-Robots-Tag": "noai"}, make_page()),
        "/d.html": lambda: (301, {"Location": "/moved"}, ""),
        "/moved": make_page(head=NOAI),
    }
    run_crawl(plan, workspace_path, "--refresh")
    assert list_withdrawn_urls(workspace_path) == [f"{site.url}/{name}.html" for name in "bcd"]
    assert {path for path in site.pages if site.count_requests_by_path()[path] != 1} == {"/c.html", "/moved"}
    assert len(read_stored_urls(workspace_path)) == 200


def test_a_frame_that_opts_out_takes_its_text_out_of_the_corpus(serve_site, tmp_path, workspace_path):
    site = serve_site({"/": '<iframe src="/post.html"></iframe>', "/post.html": make_page()})
    plan = write_crawl_plan(tmp_path, site)
    run_cli("run", plan, "--workspace", workspace_path)
    assert [row["url"] for row in read_corpus(workspace_path)] == [f"{site.url}/"]
    site.pages["/post.html"] = make_page(head=NOAI)
    assert run_cli("run", plan, "--workspace", workspace_path, "--refresh").returncode == 0
    assert not read_corpus(workspace_path)


def test_a_refresh_fetches_what_is_excluded_no_longer(serve_site, tmp_path, workspace_path):
    site = serve_site(make_pages(3))
    plan = write_crawl_plan(tmp_path, site)
    plan.write_text(f"{plan.read_text()}exclude: ['{site.url}/b.html']\n")
    run_crawl(plan, workspace_path)
    assert read_crawl_status(workspace_path)["skipped"] == {"excluded": 1}
    run_crawl(write_crawl_plan(tmp_path, site), workspace_path, "--refresh")
    assert read_stored_urls(workspace_path) == list_page_urls(site)


@pytest.mark.parametrize("new_locale", ["pl-PL", "de-DE"])
def test_pages_of_a_locale_that_the_plan_no_longer_has_are_checked(serve_site, tmp_path, workspace_path, new_locale):
    # The hosts are reached through a proxy, since the address guard allows a loopback address only while it is a seed.
    hosts = ("robots.test", "meta.test", "new.test")
    proxy = serve_site({f"http://{host}{path}": page for host in hosts for path, page in make_pages(2).items()})

    def crawl_locale(tag, seed_hosts, *options):
        locales = {tag: {"target": {"documents": 100}, "seeds": [f"http://{host}/" for host in seed_hosts]}}
        plan = write_plan(tmp_path, locales, proxy=proxy.url, exit_check="off", crawl={"delay": 0, "render": "never"})
        run_crawl(plan, workspace_path, *options)

    crawl_locale("pl", hosts[:2])
    proxy.pages["http://robots.test/robots.txt"] = "User-agent: GPTBot\nDisallow: /"
    proxy.pages["http://meta.test/b.html"] = make_page(head=NOAI)
    crawl_locale(new_locale, hosts[2:], "--refresh")
    expected = ["http://meta.test/b.html", "http://robots.test/", "http://robots.test/b.html"]
    assert list_withdrawn_urls(workspace_path) == expected
    assert read_crawl_status(workspace_path, new_locale)["found"] == 2


@pytest.mark.parametrize("later_locale", ["pl", "pl-PL"])
def test_an_interrupted_refresh_continues_even_under_another_locale(serve_site, tmp_path, workspace_path, later_locale):
    site = serve_site(make_pages(3))
    plan = write_crawl_plan(tmp_path, site, locales=["pl"])
    run_crawl(plan, workspace_path)
    site.log.clear()
    site.response_delay = 1000
    process = start_crawl(plan, workspace_path, "--refresh")
    wait_until(lambda: site.log)
    process.terminate()
    wait_for_crawl(process, 130)
    site.response_delay = 0
    site.headers["X-Robots-Tag"] = "noai"
    run_crawl(write_crawl_plan(tmp_path, site, locales=[later_locale]), workspace_path)
    assert list_withdrawn_urls(workspace_path) == list_page_urls(site)


def test_a_refresh_follows_as_many_redirects_as_a_crawl(serve_site, tmp_path, workspace_path):
    site = serve_site(make_pages(5))
    other_site = serve_site({"/moved": make_page(head=NOAI), "/robots.txt": "User-agent: *\nDisallow: /private"})
    plan = write_crawl_plan(tmp_path, site, f"{other_site.url}/missing")
    run_crawl(plan, workspace_path)
    # Ten redirects, which is the limit of a crawl.
    paths = ["/b.html", *(f"/hop-{letter}" for letter in "abcdefghij")]
    site.pages |= {path: make_redirect(target) for path, target in pairwise(paths)}
    site.pages[paths[-1]] = make_page(head=NOAI)
    site.pages["/c.html"] = make_redirect(f"{other_site.url}/moved")
    site.pages["/d.html"] = make_redirect(f"{other_site.url}/private")
    site.pages["/e.html"] = make_redirect("/e.html")
    run_crawl(plan, workspace_path, "--refresh")
    assert list_withdrawn_urls(workspace_path) == [f"{site.url}/{name}.html" for name in "bcd"]


def test_a_url_that_redirected_to_a_stored_page_is_withdrawn_and_restored(serve_site, tmp_path, workspace_path):
    target_site = serve_site({"/": make_page()})
    redirecting_site = serve_site({"/": make_redirect(f"{target_site.url}/")})
    # The second seed makes the address guard allow the target's loopback address.
    plan = write_crawl_plan(tmp_path, redirecting_site, f"{target_site.url}/missing")
    run_crawl(plan, workspace_path)
    source_urls = [f"{redirecting_site.url}/", f"{target_site.url}/"]
    assert read_stored_urls(workspace_path) == source_urls[1:]
    redirecting_site.pages["/robots.txt"] = "User-agent: GPTBot\nDisallow: /"
    run_crawl(plan, workspace_path, "--refresh")
    assert load_removal_policy(workspace_path).find_removal(source_urls).url == source_urls[0]
    del redirecting_site.pages["/robots.txt"]
    run_crawl(plan, workspace_path, "--refresh")
    assert load_removal_policy(workspace_path).find_removal(source_urls) is None
