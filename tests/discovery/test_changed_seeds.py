"""Seeds that change, and pages that recover, between two crawls of one workspace."""

from simulated_web import make_article
from support import read_corpus, read_stored_responses

from vernacorpus.demo_web.servers import WebResponse

ORIGIN = "http://gazeti.co.ke"


def list_stored_paths(web):
    return sorted({url.removeprefix(ORIGIN) for url, _, _ in read_stored_responses(web.workspace)})


def test_a_new_seed_genre_applies_to_stored_pages(web):
    other_seed = "http://jarida.co.ke/"
    web.pages = {
        f"{ORIGIN}/": make_article("sw", "home", ["/makala"]),
        f"{ORIGIN}/makala": make_article("sw", "article"),
        other_seed: make_article("sw", "other"),
    }
    web.run_crawl(seeds=[f"{ORIGIN}/", other_seed])
    web.run_command("curate")
    web.write_plan(seeds=[{"url": f"{ORIGIN}/", "genre": "government"}, other_seed])
    web.run_command("curate")
    genres = {row["url"]: row["genre"] for row in read_corpus(web.workspace)}
    assert genres.pop(other_seed) != "government"
    assert genres == {f"{ORIGIN}/": "government", f"{ORIGIN}/makala": "government"}


def test_a_refresh_follows_the_links_of_stored_pages_into_a_wider_seed(web):
    web.pages = {
        f"{ORIGIN}/": make_article("sw", "home", ["/habari/"]),
        f"{ORIGIN}/habari/": make_article("sw", "news", ["/michezo/"]),
        f"{ORIGIN}/michezo/": make_article("sw", "sport"),
    }
    web.run_crawl(seeds=[f"{ORIGIN}/habari/"])
    assert list_stored_paths(web) == ["/habari/"]
    web.write_plan(seeds=[f"{ORIGIN}/"])
    web.run_command("crawl", "--refresh")
    assert list_stored_paths(web) == ["/", "/habari/", "/michezo/"]


def test_a_refresh_fetches_a_page_that_gave_a_server_error(web):
    web.pages = {f"{ORIGIN}/": make_article("sw", "home", ["/makala"]), f"{ORIGIN}/makala": WebResponse(status=503)}
    assert web.run_crawl(seeds=[f"{ORIGIN}/"])["skipped"]["http_503"] == 1
    web.pages[f"{ORIGIN}/makala"] = make_article("sw", "article")
    web.run_command("crawl", "--refresh")
    assert list_stored_paths(web) == ["/", "/makala"]
