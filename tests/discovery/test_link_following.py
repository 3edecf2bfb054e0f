"""Which URLs a crawl follows."""

import pyarrow as pa
import pyarrow.parquet as pq
from simulated_web import make_article, make_site
from support import read_stored_responses

from vernacorpus.demo_web.servers import WebResponse
from vernacorpus_core.workspace.needs import MISSING_RESOURCES_DIRECTORY

XML_HEADERS = {"Content-Type": "application/xml"}


def read_provenance(web):
    return {url: provenance for url, provenance, _ in read_stored_responses(web.workspace)}


def make_alternate_link(hreflang, href, tag="link"):
    return f'<{tag} rel="alternate" hreflang="{hreflang}" href="{href}"/>'


def test_links_feeds_and_redirects(web):
    thai_path = "/" + "ข่าว" * 75
    encoded_path = "/" + "%E0%B8%82%E0%B9%88%E0%B8%B2%E0%B8%A7" * 75
    links = [
        "http://[x",
        "/nzuri",
        thai_path,
        "http://nje.co.ke/",
        "/picha.JPG",
        "/zamani",
        "?ukurasa=2",
        "mailto:a@b.ke",
    ]
    feed = '<link rel="alternate" type="application/rss+xml" href="/rss">'
    paths = ("/nzuri", encoded_path, "/mpya", "/?ukurasa=2", "/kutoka-rss", "/picha.JPG")
    web.pages = {f"http://gazeti.co.ke{path}": make_article("sw", path) for path in paths}
    web.pages |= {
        "http://gazeti.co.ke/": make_article("sw", "front", links, feed),
        "http://gazeti.co.ke/zamani": WebResponse(status=301, headers={"Location": "/mpya"}),
        "http://gazeti.co.ke/rss": WebResponse(
            b"<rss><channel><item><link>http://gazeti.co.ke/kutoka-rss</link></item></channel></rss>",
            headers=XML_HEADERS,
        ),
        "http://xn--strae-oqa.example/": make_article("sw", "idn"),
    }
    web.run_crawl(seeds=["http://gazeti.co.ke/", "http://straße.example/"])
    expected_urls = {f"http://gazeti.co.ke{path}" for path in ("/", *paths[:-1])} | {"http://xn--strae-oqa.example/"}
    assert read_provenance(web).keys() == expected_urls
    assert "nje.co.ke" not in web.bytes_by_host


def test_directory_seed_follows_only_its_directory_and_its_alternates(web):
    head = (
        make_alternate_link("sw_KE", "/habari/")
        + make_alternate_link("sw-TZ", "/tz/")
        + make_alternate_link("fr", "/fr/")
    )
    web.pages = make_site("tovuti.com", "en", 3, "/news/", ["/sport/", "/tz/"], head) | make_site(
        "tovuti.com", "sw", 3, "/habari/"
    )
    for directory in ("/", "/sport/", "/tz/", "/fr/"):
        web.pages |= make_site("tovuti.com", "sw", 3, directory)
    web.pages["http://tovuti.com/news/a.html"] = WebResponse(
        make_article("en", "a").encode(),
        headers={"Content-Type": "text/html", "Link": '<http://kichwa.com/a,b>; rel="alternate"; hreflang="sw"'},
    )
    sitemap_link = make_alternate_link("sw", "http://ramani.com/b", "xhtml:link")
    entries = (
        f"<url><loc>http://tovuti.com/news/b.html</loc>{sitemap_link}</url>"
        "<url><loc>http://tovuti.com/sport/a.html</loc></url>"
    )
    urlset = f'<urlset xmlns:xhtml="http://www.w3.org/1999/xhtml">{entries}</urlset>'
    web.pages["http://tovuti.com/sitemap.xml"] = WebResponse(urlset.encode(), headers=XML_HEADERS)
    web.pages |= {url: make_article("sw", url) for url in ("http://kichwa.com/a,b", "http://ramani.com/b")}
    web.run_crawl(seeds=["http://tovuti.com/news/"])

    provenance_by_url = read_provenance(web)
    assert {url.split("/")[3] for url in provenance_by_url if "tovuti" in url} == {"news", "habari"}
    assert len([url for url in provenance_by_url if "/habari/" in url]) == 4
    assert provenance_by_url["http://tovuti.com/habari/"]["hreflang"] == "sw_KE"
    assert (
        provenance_by_url["http://kichwa.com/a,b"]["hreflang"]
        == provenance_by_url["http://ramani.com/b"]["hreflang"]
        == "sw"
    )


def test_only_seed_hubs_add_external_sites(web):
    def make_site_urls(name, count):
        return [f"http://{name}{index}.co.ke/" for index in range(count)]

    for url in make_site_urls("a", 12) + make_site_urls("b", 2) + make_site_urls("c", 12) + make_site_urls("d", 12):
        web.pages[url] = make_article("sw", url, make_site_urls("d", 12) if url == "http://a0.co.ke/" else [])
    web.pages["http://orodha.com/"] = make_article(
        "en", "directory", [*make_site_urls("a", 12), "http://jirani.co.tz/"]
    )
    web.pages["http://lango.com/"] = make_article("en", "portal", ["/kenya"])
    web.pages["http://lango.com/kenya"] = make_article("en", "category", make_site_urls("b", 2))
    web.pages |= make_site("gazeti.co.ke", "sw", 10, links=make_site_urls("c", 12))
    web.run_crawl(seeds=["http://orodha.com/", "http://gazeti.co.ke/"], hubs=["http://lango.com/"])

    provenance_by_url = read_provenance(web)
    assert {url for url in provenance_by_url if provenance_by_url[url]["seed_origin"] == "hub"} == {
        *make_site_urls("a", 12),
        *make_site_urls("b", 2),
    }
    assert not [host for host in web.bytes_by_host if host.startswith(("c", "d", "jirani"))]


def test_english_versions_are_sampled_as_evidence(web):
    web.pages = make_site("anwani.co.ke", "sw", 60, "/sw/") | make_site("anwani.co.ke", "en", 60, "/en/")
    web.pages |= make_site("pekee.co.ke", "sw", 30, "/sw/")
    web.pages["http://alama.co.ke/"] = make_article("sw", "front", ["/home"], make_alternate_link("en-GB", "/home"))
    web.pages["http://alama.co.ke/home"] = make_article("en", "front", ["/further"])
    web.run_crawl(seeds=["http://anwani.co.ke/sw/", "http://pekee.co.ke/sw/", "http://alama.co.ke/"])

    provenance_by_url = read_provenance(web)
    english_urls = [url for url in provenance_by_url if "/en/" in url or url.endswith("/home")]
    assert {provenance_by_url[url]["purpose"] for url in english_urls} == {"evidence"}
    assert {provenance_by_url[url]["accept_language"] for url in english_urls} == {"sw-KE,sw;q=0.9"}
    assert "http://alama.co.ke/home" in english_urls
    assert 10 <= len(english_urls) <= 25
    assert len([url for url in web.requested_urls if url.startswith("http://pekee.co.ke/en/")]) <= 3
    assert "http://alama.co.ke/further" not in web.requested_urls


def test_frames_and_missing_images_of_an_interleaved_locale(web):
    frames = '<iframe src="/makala?id=1"></iframe><iframe src="http://matangazo.com/"></iframe>'
    web.pages = make_site("blogu.co.ke", "sw", 30)
    web.pages["http://blogu.co.ke/"] += frames
    web.pages["http://blogu.co.ke/makala?id=1"] = make_article("sw", "post")
    web.pages["http://picha.com/robots.txt"] = WebResponse(b"User-agent: *\nDisallow: /siri", headers={})
    for name in ("wazi.png", "siri.png"):
        web.pages[f"http://picha.com/{name}"] = WebResponse(b"\x89PNG", headers={"Content-Type": "image/png"})
    settings = {"target": {"documents": 5}, "recipe": "interleaved", "seeds": ["http://blogu.co.ke/"]}
    assert web.run_crawl(**settings)["stopped"] == "target"
    first_provenance = read_provenance(web)
    assert first_provenance["http://blogu.co.ke/makala?id=1"]["purpose"] == "frame"
    assert "matangazo.com" not in web.bytes_by_host

    rows = [
        {"url": f"http://picha.com/{name}", "locale": "sw-KE", "purpose": "image", "page": "http://blogu.co.ke/"}
        for name in ("wazi.png", "siri.png")
    ]
    (web.workspace / MISSING_RESOURCES_DIRECTORY).mkdir(parents=True)
    pq.write_table(pa.Table.from_pylist(rows), web.workspace / MISSING_RESOURCES_DIRECTORY / "0.parquet")
    web.run_crawl(**settings)
    second_provenance = read_provenance(web)
    assert second_provenance.keys() - first_provenance.keys() == {"http://picha.com/wazi.png"}
    assert second_provenance["http://picha.com/wazi.png"]["purpose"] == "image"


def test_the_frame_of_a_page_that_opts_out_is_not_fetched(web):
    web.pages["http://blogu.co.ke/"] = '<meta name="robots" content="noai"><iframe src="/makala"></iframe>'
    web.pages["http://blogu.co.ke/makala"] = make_article("sw", "post")
    assert web.run_crawl(seeds=["http://blogu.co.ke/"])["skipped"] == {"opt_out:noai": 1}
    assert web.list_fetched_pages() == ["http://blogu.co.ke/"]


def test_scope_follows_a_seed_that_redirects_by_refresh(web):
    redirecting_pages = {
        "http://a.co.ke/": '<meta http-equiv="Refresh" content="0.5; URL=http://mpya.co.ke/">',
        "http://b.co.ke/": WebResponse(headers={"Content-Type": "text/html", "Refresh": "0;url=http://pili.co.ke/"}),
        "http://c.co.ke/": '<noscript><meta http-equiv="refresh" content="0;url=http://washa-js.com/"></noscript>',
    }
    web.pages = redirecting_pages | make_site("mpya.co.ke", "sw", 3) | make_site("pili.co.ke", "sw", 3)
    web.run_crawl(seeds=list(redirecting_pages))
    assert read_provenance(web).keys() == web.pages.keys()
    assert "washa-js.com" not in web.bytes_by_host


def test_image_maps_and_x_default_alternates_are_followed(web):
    origin = "http://ramani.co.ke"
    alternate_links = make_alternate_link("x-default", f"{origin}/habari", "xhtml:link") + make_alternate_link(
        "fr", f"{origin}/nouvelles", "xhtml:link"
    )
    entries = "".join(f"<url><loc>{origin}{path}</loc>{alternate_links}</url>" for path in ("/habari", "/nouvelles"))
    urlset = f'<urlset xmlns:xhtml="http://www.w3.org/1999/xhtml">{entries}</urlset>'
    web.pages = {origin + path: make_article("sw", path) for path in ("/pwani", "/habari", "/nouvelles")}
    web.pages[f"{origin}/"] = make_article("sw", "front", body='<map name="m"><area href="pwani"><area nohref></map>')
    web.pages[f"{origin}/sitemap.xml"] = WebResponse(urlset.encode(), headers=XML_HEADERS)
    web.run_crawl(seeds=[f"{origin}/"])
    assert read_provenance(web).keys() == {f"{origin}/", f"{origin}/pwani", f"{origin}/habari"}


def test_explain_finds_a_url_that_was_copied_with_tracking_parameters(web):
    web.pages = make_site("gazeti.co.ke", "sw", 1)
    web.run_crawl(seeds=["http://gazeti.co.ke/"])
    assert "  stored: " in web.run_command("explain", "http://gazeti.co.ke/a.html?fbclid=x&utm_source=y").stdout


def test_listed_seeds_that_name_the_language_keep_to_their_host_or_directory(web):
    other_editions = ["http://en.kamusi.org/", "http://www.kamusi.org/"]
    expected_pages = make_site("sw.kamusi.org", "sw", 2, links=[*other_editions, "http://m.sw.kamusi.org/"])
    expected_pages |= make_site("m.sw.kamusi.org", "sw", 2)
    expected_pages |= make_site("habari.com", "sw", 2, "/kiswahili/")
    expected_pages["http://habari.com/kiswahili"] = make_article("sw", "front", ["/kiswahili/", "/sport/", "/"])
    web.pages = expected_pages | make_site("habari.com", "sw", 2) | make_site("habari.com", "sw", 2, "/sport/")
    web.pages |= {url: make_article("sw", url) for url in other_editions}
    seed_list = "News:\n- http://sw.kamusi.org/\n- http://habari.com/kiswahili\nAdditional information:\n"
    (web.directory / "swahili.md").write_text(f"{seed_list}- ISO-639-3 code: swh\n")
    web.run_crawl(seed_lists=["swahili.md"])
    # The English version of a page is fetched as evidence, wherever it is, and its links are not followed.
    evidence_urls = {"http://en.kamusi.org/", "http://habari.com/"}
    assert set(web.list_fetched_pages()) == expected_pages.keys() | evidence_urls
    assert {read_provenance(web)[url]["purpose"] for url in evidence_urls} == {"evidence"}


def test_redirect_target_loses_its_session_id_and_tracking_parameters(web):
    origin = "http://gazeti.co.ke"
    locations = {"/moja": "/habari;jsessionid=0A1B2C", "/mbili": "/habari;JSESSIONID=3D4E5F?utm_source=x"}
    web.pages = {origin + path: WebResponse(status=302, headers={"Location": url}) for path, url in locations.items()}
    web.pages[f"{origin}/"] = make_article("sw", "front", locations)
    web.pages[f"{origin}/habari"] = make_article("sw", "news")
    web.run_crawl(seeds=[f"{origin}/"])
    assert read_provenance(web).keys() == {f"{origin}/", f"{origin}/habari"}
    assert [url for url in web.requested_urls if "habari" in url] == [f"{origin}/habari"]
