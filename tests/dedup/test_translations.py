import gzip
import itertools
import json
import random
from pathlib import Path

import langcodes
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import read_corpus, write_jsonl, write_plan

import vernacorpus
from vernacorpus.demo_web.sites import load_articles
from vernacorpus_curation.dedup.urls import make_url_key, strip_language_marker
from vernacorpus_curation.translations.anchors import AnchorKind, extract_anchors
from vernacorpus_curation.translations.linking import build_profile_table, read_profiles

NEWS_PATH = Path(__file__).parents[3] / "shared/data/translations/news.jsonl.gz"


def get_original_urls(rows):
    return {url: row["translation_of"] for url, row in rows.items()}


def render_hreflang(**urls):
    return "".join(
        f'<link rel="alternate" hreflang="{tag.replace("_", "-")}" href="{url}">' for tag, url in urls.items()
    )


@pytest.mark.parametrize(
    "url",
    [
        "https://a.example/pl/news/1.html",
        "http://pl.a.example/news/1.html",
        "https://www.a.example/pl-PL/news/1.html",
        "https://a.example/news/1.html?lang=pl",
        "https://a.example/news/1.pl.html",
        "https://a.example/news/1_pl.html",
        "https://a.example/news/1.html.pl",
    ],
)
def test_language_marker_is_stripped_from_url(url):
    assert strip_language_marker(make_url_key(url), "pol") == "a.example/news/1.html"
    assert strip_language_marker(make_url_key(url), "deu") == make_url_key(url)


def test_country_tld_is_not_a_language_marker():
    assert strip_language_marker("gazeta.pl", "pol") == "gazeta.pl"


@pytest.mark.parametrize("name", ["トランプ", "트럼프는", "Трамп", "Trumpin"])
def test_phonetic_keys_agree_across_scripts(name):
    anchors = extract_anchors(["Trump", name])
    phonetic_keys = [
        set(anchors.keys[(anchors.key_sentences == side) & (anchors.keys & 7 == AnchorKind.PHONETIC)])
        for side in (0, 1)
    ]
    assert phonetic_keys[0] == phonetic_keys[1] != set()


def test_text_alone_links_across_sites_and_scripts(run_curation, factory):
    pages = {}
    expected = {}
    for index in range(9):
        english, *others = factory.make_translations("en", "pl-PL", "ko-KR")
        original = f"https://en{index}.example/x" if index % 3 else None
        pages |= {original: english} if original else {}
        for side, text in enumerate(others):
            pages[url := f"https://s{side}{index}.example/{side}"] = text[1:]
            expected[url] = original
    kept, _ = run_curation(pages, ["pl", "ko"])
    assert get_original_urls(kept) == expected
    groups = [
        {kept[f"https://s{side}{index}.example/{side}"]["translation_group"] for side in (0, 1)} for index in range(9)
    ]
    assert len(set.union(*groups) - {None}) == sum(map(len, groups)) == 9
    assert set(get_original_urls(run_curation(pages, ["pl", "ko"], translations={"link": False})[0]).values()) == {None}


def test_partly_translated_page_is_compared_in_full(run_curation, factory):
    english, polish = factory.make_translations("en", "pl-PL", paragraph_count=14)
    kept, _ = run_curation({"https://a.example/x": english, "https://b.example/y": english[:6] + polish[6:]})
    assert get_original_urls(kept) == {"https://b.example/y": "https://a.example/x"}


def test_hreflang_links_except_to_a_home_page(run_curation, factory):
    home_url = "https://a.example/en/"
    english = "https://a.example/en/mill"
    pages = {home_url: factory.make_article("en"), english: factory.make_article("en")}
    pages["https://a.example/mlyn"] = factory.render_html(factory.make_article(), render_hreflang(en=english))
    pages["https://a.example/most"] = factory.render_html(factory.make_article(), render_hreflang(en=home_url))
    kept, _ = run_curation(pages, ["pl", "en"])
    assert get_original_urls(kept) == dict.fromkeys(pages) | {"https://a.example/mlyn": english}
    assert kept[english]["translation_group"] == kept["https://a.example/mlyn"]["translation_group"] is not None


def test_same_url_template_links_unless_the_texts_differ(run_curation, factory):
    lengths = (200, 90, 150)
    pages = {
        f"https://a.example/{tag[:2]}/1": [factory.make_sentence(tag, length) for length in lengths]
        for tag in ("en", "pl-PL")
    }
    pages["https://a.example/en/2"] = factory.make_translations("en", paragraph_count=5)[0]
    pages["https://a.example/pl/2"] = factory.make_translations("pl-PL", paragraph_count=20)[0]
    assert get_original_urls(run_curation(pages)[0]) == {
        "https://a.example/pl/1": "https://a.example/en/1",
        "https://a.example/pl/2": None,
    }


def test_versions_one_keeps_the_language_with_fewest_tokens(run_curation, factory):
    pages = dict(
        zip(
            (f"https://{name}.example/" for name in "abc"),
            factory.make_translations("en", "pl-PL", "ko-KR"),
            strict=True,
        )
    )
    pages |= {
        "https://d.example/": factory.make_article("en", 30),
        "https://e.example/": factory.make_article("pl-PL", 30),
    }
    _, rejected = run_curation(pages, ["en", "pl", "ko"], translations={"versions": "one"})
    assert {url: (row["reason"], row["detail"]) for url, row in rejected.items()} == dict.fromkeys(
        ["https://a.example/", "https://b.example/"], ("other_version", "https://c.example/")
    )


LANGUAGE_SWITCHER_MARKUP = [
    """<a href="#" onclick="doGTranslate('pl|en');return false;">English</a>""",
    '<div class="gtranslate_wrapper"></div>',
    '<div id="weglot_here"></div>',
    '<script type="application/json" id="weglot-data">{"language_from":"pl"}</script>',
    '<meta name="translation-stats" content="{}">',
]


@pytest.mark.parametrize("switcher", LANGUAGE_SWITCHER_MARKUP)
def test_switcher_markup_rejects_only_the_translation(run_curation, factory, switcher):
    urls = ["https://sklep.example/1", "https://sklep.example/en/1", "https://ko.sklep.example/1"]
    site = {
        url: factory.render_html(text, body=switcher)
        for url, text in zip(urls, factory.make_translations("pl-PL", "en", "ko-KR"), strict=True)
    }
    government_pages = dict(
        zip(
            ["https://gov.example/pl/1", "https://gov.example/en/1"],
            factory.make_translations("pl-PL", "en"),
            strict=True,
        )
    )
    kept, rejected = run_curation(site | government_pages, ["pl", "en", "ko"])
    assert set(kept) == {urls[0], *government_pages}
    assert {row["reason"] for row in rejected.values()} == {"machine_translated"}
    kept, _ = run_curation(site, ["pl", "en", "ko"], translations={"machine": "keep"})
    assert get_original_urls(kept) == dict(zip(urls, [None, urls[0], urls[0]], strict=True))


def test_widget_with_default_settings_rejects_nothing(run_curation, factory):
    widget = '<script id="gt_widget_script_1">window.gtranslateSettings = {"default_language":"en"}</script>'
    assert len(run_curation({"https://a.example/1": factory.render_html(factory.make_article(), widget)})[0]) == 1


def test_marked_majority_rejects_the_site_language(run_curation, factory):
    link = '<link rel="alternate machine-translated-from" hreflang="de" href="https://a.example/de/1">'
    pages = {
        "https://a.example/1": factory.render_html(factory.make_article(), link),
        "https://a.example/2": factory.render_html(factory.make_article(), lang="pl-x-mtfrom-de"),
        "https://a.example/3": factory.render_html(factory.make_article()) + b"<!-- delivered by GTranslate -->",
        "https://a.example/4": factory.render_html(factory.make_article()),
        "https://b.example/1": factory.render_html(
            factory.make_article(), body='<div lang="pl-x-mtfrom-en">Dobry hotel</div>'
        ),
    }
    kept, rejected = run_curation(pages)
    assert list(kept) == ["https://b.example/1"]
    assert "3 of the site's 4 pages" in rejected["https://a.example/4"]["detail"]
    kept, _ = run_curation(pages, translations={"human_sites": "A.example"})
    assert len(kept) == 5
    assert kept["https://a.example/1"]["translation_of"] == "https://a.example/de/1"


@pytest.mark.parametrize(
    ("host", "count", "settings", "is_rejected"),
    [
        ("a.example", 30, {}, True),
        ("a.example", 29, {}, False),
        ("europa.eu", 30, {}, False),
        ("a.example", 30, {"human_sites": ["a.example"]}, False),
    ],
)
def test_many_languages_rejects_all_but_the_original(run_curation, factory, host, count, settings, is_rejected):
    codes = (first + second for first, second in itertools.product("cdefg", "abcdefghijklmnopqrstuvwxyz"))
    tags = [code for code in codes if code != "en" and langcodes.Language.get(code).is_valid()][: count - 2]
    urls = {tag: f"https://{host}/{tag}/1" for tag in (*tags, "pl")} | {"en": f"https://{host}/1"}
    head = render_hreflang(**urls, x_default=urls["en"])
    pages = {urls[tag[:2]]: factory.render_html(factory.make_article(tag), head) for tag in ("en", "pl-PL")}
    kept, rejected = run_curation(pages, ["pl", "en"], translations=settings)
    assert urls["en"] in kept
    assert [row["reason"] for row in rejected.values()] == ["many_languages"] * is_rejected


def test_sentence_lengths_alone_do_not_link_short_texts(run_curation, factory):
    sentence_lengths = [[factory.rng.randint(60, 300) for _ in range(count)] for count in (3, 4, 5, 6, 7) * 4]
    pages = {
        f"https://{tag}{index}.example/{tag}{index}": [factory.make_sentence(tag, length) for length in lengths]
        for index, lengths in enumerate(sentence_lengths)
        for tag in ("en", "pl-PL", "ko-KR")
    }
    kept, _ = run_curation(pages, ["en", "pl", "ko"])
    assert len(kept) == 60
    assert {row["translation_group"] for row in kept.values()} == {None}


def test_unrelated_demo_articles_are_not_linked(run_curation):
    pages = {
        f"https://{tag}{index}.example/{tag}{index}": article
        for tag, articles in load_articles().items()
        for index, article in enumerate(articles)
    }
    kept, _ = run_curation(pages, sorted({tag.partition("-")[0] for tag in load_articles()}))
    assert len(kept) > 10
    linked = {url.rpartition("/")[2] for url, row in kept.items() if row["translation_group"]}
    assert linked <= {"en0", "sr-Cyrl-RS0", "sr-Latn-RS0"}


def test_same_url_links_only_translations(tmp_path, factory):
    polish, korean = factory.make_translations("pl-PL", "ko-KR")
    texts = [("a", polish), ("a", korean), ("b", load_articles()["ko-KR"][1]), ("b", load_articles()["th-TH"][1])]
    texts.append(("c", factory.make_article() + factory.make_article("ko-KR")))
    rows = [{"url": f"https://{site}.example/", "text": "\n".join(text)} for site, text in texts]
    plan = write_plan(tmp_path, ["pl", "ko", "th"])
    vernacorpus.curate(plan, workspace=tmp_path / "w", input=write_jsonl(tmp_path / "in.jsonl", rows), workers=1)
    linked = sorted((row["site"][0], bool(row["translation_group"])) for row in read_corpus(tmp_path / "w"))
    assert linked == [("a", True)] * 2 + [("b", False)] * 2 + [("c", False)] * 2


def test_profile_is_independent_of_its_batch(factory):
    endings = ["", " Ok. A", " 12", "。」", " (x):"]
    pages = [
        [*factory.make_translations(tag, paragraph_count=2)[0], f"Koniec.{end}"]
        for tag in ("en", "ko-KR")
        for end in endings
    ]
    batch_profiles = read_profiles(build_profile_table(pa.chunked_array([pages])))
    for page, profile in zip(pages, batch_profiles, strict=True):
        (single_profile,) = read_profiles(build_profile_table(pa.chunked_array([[page]])))
        assert [column.tolist() for column in single_profile] == [column.tolist() for column in profile]


def test_excluded_original_is_not_named_in_the_mix(tmp_path, factory):
    urls = ["https://gone.example/a", "https://stays.example/b"]
    rows = [
        {"url": url, "text": "\n".join(text)}
        for url, text in zip(urls, factory.make_translations("en", "pl-PL"), strict=True)
    ]
    plan = write_plan(tmp_path, ["pl"], filters=dict.fromkeys(["min_stop_words", "min_distinct_words"], "off"))
    vernacorpus.curate(plan, workspace=tmp_path, input=write_jsonl(tmp_path / "in.jsonl", rows))
    assert [row["translation_of"] for row in read_corpus(tmp_path)] == urls[:1]
    write_plan(
        tmp_path,
        ["pl"],
        filters=dict.fromkeys(["min_stop_words", "min_distinct_words"], "off"),
        exclude=["gone.example"],
    )
    for _ in ("before a curate", "after it"):
        vernacorpus.mix(plan, workspace=tmp_path)
        assert pq.read_table(tmp_path / "mix/data/train")["translation_of"].to_pylist() == [None]
        vernacorpus.curate(plan, workspace=tmp_path)


@pytest.mark.skipif(not NEWS_PATH.exists(), reason="the evaluation data is absent")
def test_few_shared_sentences_do_not_link_texts(run_curation):
    rng = random.Random(0)
    sentences = {"eng": [], "yor": []}
    for row in map(json.loads, gzip.decompress(NEWS_PATH.read_bytes()).splitlines()):
        sentences.get(row["language"], []).extend(row["sentences"])
    pages = {
        f"https://{code}{index}.example/{code}{index}x": rng.sample(language_sentences, 15)
        for code, language_sentences in sentences.items()
        for index in range(300)
    }
    kept, _ = run_curation(pages, ["yo"])
    assert len(kept) == 300
    assert sum(bool(row["translation_of"]) for row in kept.values()) <= 3
