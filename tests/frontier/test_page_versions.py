"""A refresh keeps the corpus true: edits arrive, deleted pages leave, and a site's failure removes nothing."""

import pyarrow.parquet as pq
import pytest
from crawling import make_page, make_redirect, make_slug, read_stored_urls, run_crawl, write_crawl_plan
from support import generate_documents, read_corpus, read_rejects

import vernacorpus

TEXTS = generate_documents("pl-PL", 60)
LOGIN_PAGE = (
    '<meta name="robots" content="noindex"><main><h1>Logowanie</h1>'
    '<form><input name="user"><input type="password"><button>Zaloguj</button></form></main>'
)


def make_site_pages(texts):
    return {f"/{make_slug(index)}.html": make_page(text=text) for index, text in enumerate(texts)}


@pytest.fixture
def serve_articles(serve_site):
    def serve_texts(texts):
        site = serve_site(make_site_pages(texts))

        def respond_with_sitemap():
            entries = (f"<url><loc>{site.url}{path}</loc></url>" for path in site.pages if path.endswith(".html"))
            return 200, {}, f"<urlset>{''.join(entries)}</urlset>"

        site.pages["/sitemap.xml"] = respond_with_sitemap
        return site

    return serve_texts


def read_texts(workspace_path):
    return {row["url"]: row["text"] for row in read_corpus(workspace_path)}


def test_a_refresh_gives_the_corpus_of_a_fresh_crawl(serve_articles, tmp_path, workspace_path):
    site = serve_articles(TEXTS[:16])
    site.pages["/new.html"] = lambda: (404, {}, "")
    plan = write_crawl_plan(tmp_path, site)
    run_crawl(plan, workspace_path)
    original_pages = dict(site.pages)
    site.pages |= {
        # A shorter version, which deduplication would rank below the old one.
        "/a.html": make_page(text=TEXTS[0].rpartition("\n")[0] + " Koniec."),
        "/b.html": lambda: (410, {}, ""),
        "/c.html": lambda: (401, {}, ""),
        "/d.html": make_redirect("/login"),
        "/login": LOGIN_PAGE,
        "/e.html": lambda: (403, {}, LOGIN_PAGE),
        "/f.html": LOGIN_PAGE,
        "/g.html": make_redirect("/renamed.html"),
        "/renamed.html": make_page(text=TEXTS[6]),
        "/i.html": make_page(text=TEXTS[8], head="<script>nonce = 2</script>"),
        "/new.html": make_page(text=TEXTS[20]),
    }
    del site.pages["/h.html"]
    assert "2 new, 2 changed, 7 gone" in run_crawl(plan, workspace_path, "--refresh")
    summary = vernacorpus.curate(plan, workspace=workspace_path)
    run_crawl(plan, tmp_path / "fresh")
    vernacorpus.curate(plan, workspace=tmp_path / "fresh")
    assert read_texts(workspace_path) == read_texts(tmp_path / "fresh")
    assert summary.refresh.model_dump() == {"new": 2, "changed": 1, "gone": 7, "kept_missing": {}}
    assert summary.rejects == {"read/gone": 7, "read/old_version": 2}
    assert summary.records == len(read_stored_urls(workspace_path))
    assert {row["text"] for row in read_rejects(workspace_path)} == {None}

    site.pages = original_pages
    run_crawl(plan, workspace_path, "--refresh")
    vernacorpus.curate(plan, workspace=workspace_path)
    assert sorted(read_texts(workspace_path).values()) == sorted(TEXTS[:16])


def test_a_site_that_fails_as_a_whole_keeps_its_pages(serve_articles, tmp_path, workspace_path):
    sites = [serve_articles(TEXTS[start : start + 4]) for start in range(0, 16, 4)]
    relocated_site, parked_site, blocking_site, paged_site = sites
    paged_site.pages["/a.html"] = make_page(["/a.html?page=2"], "<title>Wiosna</title>", TEXTS[12]) + "<h1>Wiosna</h1>"
    paged_site.pages["/a.html?page=2"] = make_page([], "<title>Wiosna</title>", TEXTS[30]) + "<h1>Wiosna</h1>"
    plan = write_crawl_plan(tmp_path, *sites)
    run_crawl(plan, workspace_path)
    vernacorpus.curate(plan, workspace=workspace_path)
    expected = read_texts(workspace_path)
    assert TEXTS[30] in expected[f"{paged_site.url}/a.html"]
    relocated_site.pages = {"/a.html": relocated_site.pages["/a.html"]}
    parked_site.pages = make_site_pages([TEXTS[40]] * 4)
    blocking_site.pages = dict.fromkeys(blocking_site.pages, lambda: (403, {}, ""))
    del paged_site.pages["/a.html?page=2"]
    for _ in range(2):
        run_crawl(plan, workspace_path, "--refresh")
        summary = vernacorpus.curate(plan, workspace=workspace_path)
        texts = read_texts(workspace_path)
        assert summary.refresh.kept_missing == {relocated_site.url.removeprefix("http://"): 3}
        # The loss of its last page only shortens a document.
        assert TEXTS[30] not in texts.pop(f"{paged_site.url}/a.html")
        assert texts == {url: text for url, text in expected.items() if url != f"{paged_site.url}/a.html"}


def test_an_unindexed_notice_withdraws_a_page_unless_the_whole_site_shows_it(serve_articles, tmp_path, workspace_path):
    sites = [serve_articles(TEXTS[start : start + 4]) for start in range(0, 16, 4)]
    closed_site, redirecting_site, edited_site, reserving_site = sites
    plan = write_crawl_plan(tmp_path, *sites)
    run_crawl(plan, workspace_path)
    notice = '<meta name="robots" content="noindex"><h1>Przerwa</h1><p>Ta strona jest w trakcie przebudowy.</p>'
    closed_site.pages = dict.fromkeys([*closed_site.pages, "/"], notice)
    redirecting_site.pages = dict.fromkeys([*redirecting_site.pages, "/"], make_redirect("/przerwa"))
    redirecting_site.pages["/przerwa"] = notice
    edited_site.pages |= {"/a.html": notice, "/b.html": notice}
    reserving_site.pages = dict.fromkeys([*reserving_site.pages, "/"], notice.replace("noindex", "noindex, noai"))
    run_crawl(plan, workspace_path, "--refresh")
    vernacorpus.curate(plan, workspace=workspace_path)
    assert sorted(read_texts(workspace_path).values()) == sorted(TEXTS[:8] + TEXTS[10:12])


def test_a_page_leaves_behind_a_login_that_is_not_requested_or_has_much_text(serve_articles, tmp_path, workspace_path):
    site = serve_articles(TEXTS[:8])
    plan = write_crawl_plan(tmp_path, site)
    run_crawl(plan, workspace_path)
    form = '<form><input name="user"><input type="password"><input type="submit" value="Zaloguj się"></form>'
    site.pages |= {
        "/a.html": make_redirect("/index.php?title=Special:UserLogin&returnto=A"),
        "/b.html": make_redirect("/index.php?action=login"),
        "/c.html": f"<title>Forum - Zaloguj się</title><div>{form}</div><div><p>{TEXTS[20][:600]}</p></div>",
    }
    run_crawl(plan, workspace_path, "--refresh")
    summary = vernacorpus.curate(plan, workspace=workspace_path)
    assert sorted(read_texts(workspace_path).values()) == sorted(TEXTS[3:8])
    assert summary.refresh.gone == 3


def test_a_refreshed_page_replaces_its_released_version(serve_articles, tmp_path, workspace_path):
    site = serve_articles(TEXTS[:8])
    plan = write_crawl_plan(tmp_path, site)
    run_crawl(plan, workspace_path)
    vernacorpus.curate(plan, workspace=workspace_path)
    vernacorpus.mix(plan, workspace=workspace_path, release="january")
    site.pages |= {
        "/a.html": make_page(text=f"{TEXTS[0]} Koniec."),
        "/b.html": make_redirect("/renamed"),
        "/renamed": make_page(text=TEXTS[1]),
    }
    del site.pages["/c.html"]
    run_crawl(plan, workspace_path, "--refresh")
    vernacorpus.curate(plan, workspace=workspace_path)
    assert sorted(read_texts(workspace_path).values()) == sorted([f"{TEXTS[0]} Koniec.", TEXTS[1], *TEXTS[3:8]])
    vernacorpus.mix(plan, workspace=workspace_path, since="january")
    reasons = pq.read_table(workspace_path / "mix/removed.parquet")["reason"].to_pylist()
    assert sorted(reasons) == ["gone", "gone", "replaced"]
