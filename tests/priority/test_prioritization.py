"""Prioritization, targets and limits, in complete crawls of a simulated web."""

import json
from collections import Counter

import pytest
from simulated_web import make_article, make_site
from support import read_corpus, read_stored_responses

from vernacorpus_core.workspace.needs import CorpusSize, CorpusYields, LocaleYield


def count_pages_by_host(web):
    return Counter(url.split("/")[2] for url, _, _ in read_stored_responses(web.workspace))


def test_a_host_list_meets_a_swahili_target_and_spends_little_on_english(web):
    languages_by_host = {f"tovuti{index}.co.ke": "en" if index % 20 != 7 else "sw" for index in range(200)}
    for host, language in languages_by_host.items():
        web.pages |= make_site(host, language, 50 if language == "sw" else 12)
    csv_rows = "".join(f"http://{host},1000\n" for host in [*languages_by_host, "jirani.co.tz"])
    (web.directory / "hosts.csv").write_text(f"origin,rank\n{csv_rows}")
    status = web.run_crawl(target={"documents": 300}, plan_keys={"seed_lists": ["hosts.csv"]})
    web.run_command("curate", "--workers", 1)

    documents = read_corpus(web.workspace)
    assert status["stopped"] == "target"
    assert 300 <= len(documents) <= 400
    assert (
        sum(size for host, size in web.bytes_by_host.items() if languages_by_host.get(host) == "en")
        < web.bytes_by_host.total() / 2
    )
    assert {row["provenance"]["seed_origin"] for row in documents} == {"list:hosts.csv:KE"}
    assert "jirani.co.tz" not in web.bytes_by_host


def test_no_site_supplies_over_a_tenth_while_others_have_pages(web):
    article_counts = {"kubwa.co.ke": 200, **{f"ndogo{index}.co.ke": 9 for index in range(15)}}
    for host, size in article_counts.items():
        web.pages |= make_site(host, "sw", size)
    seeds = [f"http://{host}/" for host in article_counts]
    assert web.run_crawl(target={"documents": 100}, seeds=seeds)["stopped"] == "target"
    assert max(count_pages_by_host(web).values()) <= 10

    # With the others exhausted, the large site fills the rest.
    assert web.run_crawl(target={"documents": 200}, seeds=seeds)["stopped"] == "target"
    counts = count_pages_by_host(web)
    assert counts.pop("kubwa.co.ke") >= 50
    assert set(counts.values()) == {10}


def test_the_urls_of_a_capped_site_remain_available_to_the_next_round(web):
    article_counts = {"kubwa.co.ke": 200, **{f"ndogo{index}.co.ke": 3 for index in range(30)}}
    for host, size in article_counts.items():
        web.pages |= make_site(host, "sw", size)
    seeds = [f"http://{host}/" for host in article_counts]
    first_page_count = web.run_crawl(target={"documents": 10}, seeds=seeds[:1])["stored"]

    status = web.run_crawl(target={"documents": 40}, seeds=seeds)
    assert count_pages_by_host(web)["kubwa.co.ke"] == first_page_count
    assert status["waiting"] == {"target": status["pending"]}


def test_barren_sites_and_sections_are_dropped_independently(web):
    web.pages |= make_site("english.co.ke", "en", 200) | make_site("habari.co.ke", "sw", 30, links=["/world/"])
    web.pages |= make_site("habari.co.ke", "en", 200, directory="/world/")
    status = web.run_crawl(seeds=["http://english.co.ke/", "http://habari.co.ke/"])
    assert status["stopped"] == "barren"
    assert len(web.list_fetched_pages("http://english")) <= 25
    assert len(web.list_fetched_pages("http://habari.co.ke/world/")) <= 17
    assert (
        len(web.list_fetched_pages("http://habari")) - len(web.list_fetched_pages("http://habari.co.ke/world/")) == 31
    )


def test_an_english_front_page_does_not_hide_a_swahili_directory(web):
    links_by_host = {
        "anwani.co.ke": ("/sw/", "more"),
        "kitufe.co.ke": ("/x1/", "Kiswahili"),
        "kichwa.co.ke": ("/x2/", "Wakulima wanasema mvua itasaidia kuongeza mavuno ya mahindi"),
    }
    for host, (directory, label) in links_by_host.items():
        web.pages |= make_site(host, "en", 40) | make_site(host, "sw", 12, directory=directory)
        web.pages[f"http://{host}/"] += f'<a href="{directory}">{label}</a>'
    (web.directory / "hosts.txt").write_text("".join(f"http://{host}\n" for host in links_by_host))
    web.run_crawl(target={"documents": 30}, seed_lists=["hosts.txt"])
    for host, (directory, _) in links_by_host.items():
        swahili_page_count = len(web.list_fetched_pages(f"http://{host}{directory}"))
        assert swahili_page_count >= 10
        assert len(web.list_fetched_pages(f"http://{host}/")) - swahili_page_count <= 4


def test_a_missing_genre_is_crawled_before_more_of_the_rest(web):
    web.pages |= make_site("gazeti.co.ke", "sw", 150) | make_site("baraza.co.ke", "sw", 150)
    seeds = [{"url": "http://gazeti.co.ke/", "genre": "news"}, {"url": "http://baraza.co.ke/", "genre": "forum"}]
    assert web.run_crawl(target={"documents": 80}, genres={"forum": 0.8}, seeds=seeds)["stopped"] == "target"
    counts = count_pages_by_host(web)
    assert counts["baraza.co.ke"] >= 64
    assert counts["gazeti.co.ke"] <= 35


def test_a_genre_that_no_site_has_does_not_keep_the_crawl_going(web):
    web.pages |= make_site("gazeti.co.ke", "sw", 200)
    seeds = [{"url": "http://gazeti.co.ke/", "genre": "news"}]
    assert web.run_crawl(target={"documents": 40}, genres={"forum": 0.5}, seeds=seeds)["stopped"] == "target"
    assert 40 <= len(web.list_fetched_pages()) <= 70


def test_curation_results_correct_the_yield_estimate(web):
    web.pages |= make_site("gazeti.co.ke", "sw", 400)
    settings = {"target": {"documents": 40}, "seeds": ["http://gazeti.co.ke/"]}
    first_page_count = web.run_crawl(**settings)["stored"]
    assert 40 <= first_page_count <= 56
    assert web.run_crawl(**settings)["stored"] == first_page_count

    kept_count = CorpusSize(documents=first_page_count // 4, tokens=3000)
    needs = CorpusYields(
        locales={"sw-KE": LocaleYield(stored=first_page_count, kept=kept_count, sites={"gazeti.co.ke": kept_count})}
    )
    (web.workspace / "needs.json").write_text(needs.model_dump_json())
    assert web.run_crawl(**settings)["stored"] == pytest.approx(160, rel=0.15)


def test_run_meets_a_token_target_though_half_the_pages_are_reposts(web):
    web.pages |= make_site("gazeti.co.ke", "sw", 300)
    for index, url in enumerate(list(web.pages)[:-1]):
        if index % 2:
            navigation = web.pages[url].partition("<article>")[0]
            repost = make_article("sw", "same").partition("<article>")[2]
            web.pages[url] = f"{navigation}<article><p>Habari hii ya {index} imeandikwa na mwandishi wetu.</p>{repost}"
    web.write_plan(target={"tokens": 12_000}, seeds=["http://gazeti.co.ke/"])
    web.run_command("run", "--workers", 1)
    assert 12_000 <= json.loads(web.run_command("coverage", "--json").stdout)["locales"]["sw-KE"]["tokens"] <= 16_000


def test_budgets_count_across_runs(web):
    web.pages |= make_site("moja.co.ke", "sw", 200) | make_site("mbili.co.ke", "sw", 200)
    seeds = ["http://moja.co.ke/", "http://mbili.co.ke/"]
    for limit in (25, 25, 40):
        status = web.run_crawl(seeds=seeds, crawl={"max_pages": limit})
        assert (status["stopped"], status["stored"], len(web.list_fetched_pages())) == ("max_pages", limit, limit)
    status = web.run_crawl(seeds=seeds, crawl={"max_bytes": "200 kB"})
    assert status["stopped"] == "max_bytes"
    assert 190_000 <= status["bytes"] <= 215_000


def test_max_time_counts_across_runs(web):
    web.pages |= make_site("moja.co.ke", "sw", 200)
    settings = {"seeds": ["http://moja.co.ke/"], "crawl": {"max_time": "2s", "delay": 0.1}}
    assert web.run_crawl(**settings)["stopped"] == "max_time"
    request_count = len(web.requested_urls)
    assert web.run_crawl(**settings)["stopped"] == "max_time"
    assert len(web.requested_urls) == request_count <= 22
