"""Unit tests of hreflang values, links, language markers and scopes."""

import random

import pytest

from vernacorpus_core.plan.amounts import parse_duration, parse_size
from vernacorpus_core.plan.locales import parse_locale
from vernacorpus_core.text.countries import get_tld_country
from vernacorpus_core.text.hreflang import parse_hreflang, select_best_alternates
from vernacorpus_core.text.links import Alternate, extract_links, parse_link_header
from vernacorpus_core.text.parsing import parse_html
from vernacorpus_crawler.discovery.language_markers import get_marker_matcher
from vernacorpus_crawler.discovery.scope import get_mirrored_scope, get_seed_scope, get_site_scope, is_in_scope
from vernacorpus_crawler.frontier.section import SectionKind

SWAHILI = parse_locale("sw-KE")


@pytest.mark.parametrize(
    ("value", "url", "locale"),
    [
        ("pl_PL", "", "pl-PL"),
        (" EN-us ", "", "en-US"),
        ("jp", "", "ja"),
        ("en-UK", "", "en-GB"),
        ("us-en", "", "en-US"),
        ("en-INT", "", "en"),
        ("iw", "", "he"),
        ("kr", "https://a.kr/", "ko"),
        ("uk", "https://a.com/", "uk"),
        ("ca-ES", "https://a.ca/", "ca-ES"),
        ("x-default", "", "None"),
    ],
)
def test_malformed_hreflang_is_normalized(value, url, locale):
    assert str(parse_hreflang(value, url)) == locale


@pytest.mark.parametrize(
    ("target_tag", "available_tags", "expected_tags"),
    [
        ("es-MX", "es es-419 es-ES", "es-419"),
        ("es-ES", "es-419 en", ""),
        ("es-MX", "es es-419 es-mx", "es-mx"),
        ("de", "de-AT de-CH fr-CH", "de-AT de-CH"),
        ("zh-TW", "zh-Hans zh-Hant", "zh-Hant"),
        ("sr-Cyrl-RS", "sr-Latn sr", "sr"),
        ("nb-NO", "no nn", "no"),
    ],
)
def test_best_alternate_for_a_locale(target_tag, available_tags, expected_tags):
    alternates = [Alternate(value, f"https://a.example/{value}") for value in available_tags.split()]
    assert [
        alternate.hreflang for alternate in select_best_alternates(alternates, parse_locale(target_tag))
    ] == expected_tags.split()


def test_link_header():
    value = '<https://a.example/x,y>; title="a, <b>; c"; rel="alternate"; HREFLANG=pl, </next>;rel=next'
    assert parse_link_header(value) == [
        ("https://a.example/x,y", {"title": "a, <b>; c", "rel": "alternate", "hreflang": "pl"}),
        ("/next", {"rel": "next"}),
    ]


def test_a_query_uses_the_encoding_of_its_page():
    page = '<meta charset="euc-kr"><a href="/검색?q=한글">x</a>'.encode("euc-kr")
    assert extract_links(parse_html(page), "http://a.kr/") == ["http://a.kr/%EA%B2%80%EC%83%89?q=%C7%D1%B1%DB"]


@pytest.mark.parametrize(
    ("host", "country"),
    [("a.co.ke", "KE"), ("a.xn--p1ai", "RU"), ("a.co.uk", "GB"), ("a.io", None), ("a.com.co", "CO"), ("a.eu", None)],
)
def test_country_domains(host, country):
    assert get_tld_country(f"https://{host}:8443/a.pl") == country


@pytest.mark.parametrize(
    ("url", "expected_kind"),
    [
        ("https://a.com/sw/habari", SectionKind.TARGET_LANGUAGE),
        ("https://a.com/swahili", SectionKind.TARGET_LANGUAGE),
        ("https://kiswahili.a.co.ke/", SectionKind.TARGET_LANGUAGE),
        ("https://sw.a.com/", SectionKind.TARGET_LANGUAGE),
        ("https://a.com/x?id=1&lang=sw_KE", SectionKind.TARGET_LANGUAGE),
        ("https://a.com/x.sw.html", SectionKind.TARGET_LANGUAGE),
        ("https://a.com/ke/en/x", SectionKind.OTHER_LANGUAGE),
        ("https://a.com/sw-tz/x", SectionKind.OTHER_VARIETY),
        ("https://fr.co.ke/tv/switch", None),
        ("https://se.pl/", None),
    ],
)
def test_language_marker_in_url(url, expected_kind):
    marker = get_marker_matcher(SWAHILI).find_marker(url)
    assert (marker and marker.kind) == expected_kind


@pytest.mark.parametrize(
    ("seed", "url", "expected"),
    [
        ("https://a.com/", "http://habari.a.com/x", True),
        ("https://a.com/", "https://a.com:8443/x", False),
        ("https://a.com/", "https://a.com.b.com/x", False),
        ("https://a.blogspot.com/", "https://b.blogspot.com/", False),
        ("https://a.com/news/", "https://www.a.com/news?page=2", True),
        ("https://a.com/news/", "https://a.com/newsletter", False),
        ("https://a.com/news/index.html", "https://a.com/news/x", True),
        ("https://a.com/swahili", "https://a.com/sport", False),
        ("https://a.com/swahili?ref=list", "https://a.com/sport", False),
        ("https://a.com/news", "https://a.com/sport", True),
        ("https://habari.a.com/", "https://michezo.a.com/", True),
        ("https://en.wikipedia.org/", "https://sw.wikipedia.org/", True),
        ("https://sw.wikipedia.org/", "https://en.wikipedia.org/wiki/A", False),
        ("https://sw.wikipedia.org/", "https://wikipedia.org/", False),
        ("https://sw.wikipedia.org/", "https://gsw.wikipedia.org/", False),
        ("https://sw.wikipedia.org/", "http://m.sw.wikipedia.org/wiki/A", True),
        ("https://www.swahili.a.com/", "https://a.com/", False),
        ("https://swahili.com/", "https://habari.swahili.com/", True),
    ],
)
def test_seed_scope(seed, url, expected):
    assert is_in_scope(url, get_seed_scope(seed, SWAHILI), SWAHILI) == expected


@pytest.mark.parametrize(
    ("tag", "segment", "is_directory"),
    [
        ("pcm", "pidgin", True),
        ("pcm", "Nigerian-Pidgin", True),
        ("pcm", "pcm", True),
        ("pcm", "nigeria", False),
        ("pcm", "why-we-write-pidgin", False),
        ("om", "afaanoromoo", True),
        ("tr", "turkce", True),
        ("ru", "%D1%80%D1%83%D1%81%D1%81%D0%BA%D0%B8%D0%B9", True),
        ("hi-IN", "hi-in", True),
        ("de", "germany", False),
    ],
)
def test_last_segment_that_names_the_language_is_a_directory(tag, segment, is_directory):
    url = f"https://news.example/{segment}"
    expected_scope = f"{url}/" if is_directory else "https://news.example/"
    assert get_seed_scope(url, parse_locale(tag)) == expected_scope
    assert get_site_scope(f"{url}/article", parse_locale(tag)) == expected_scope


@pytest.mark.parametrize(
    ("version_url", "expected_scope"),
    [("https://a.com/sw/habari/2026/x", "https://a.com/sw/habari/"), ("https://a.com/x", "https://a.com/x")],
)
def test_scope_of_an_alternate_mirrors_the_directory(version_url, expected_scope):
    assert (
        get_mirrored_scope("https://a.com/news/2026/x", "https://a.com/news/", version_url, SWAHILI) == expected_scope
    )


def test_random_hreflang_and_link_values_raise_no_error():
    rng = random.Random(0)
    pieces = ["en", "UK", "kr", "419", "x", "Hant", "-", "_", " ", "<", ">", ";", ",", '"', "=", "\\", "é", "/", "\0"]
    for _ in range(2000):
        value = "".join(rng.choices(pieces, k=rng.randint(0, 6)))
        locale = parse_hreflang(value, "https://a.kr/")
        assert locale is None or parse_locale(str(locale)) == locale
        assert all("<" not in href for href, _ in parse_link_header(value))


def test_sizes_and_durations():
    assert [parse_size(value) for value in ("20GB", "1,5 gb", "1 KiB", "500M", "1,000,000")] == [
        2e10,
        1.5e9,
        1024,
        5e8,
        1e6,
    ]
    assert [parse_duration(value) for value in (90, "45m", "1h 30min", "2 days", "1:30:00")] == [
        90,
        2700,
        5400,
        172800,
        5400,
    ]
    for parse, value in [
        (parse_size, "1,500MB"),
        (parse_size, "-1"),
        (parse_duration, "5ms"),
        (parse_duration, "1:30"),
    ]:
        with pytest.raises(ValueError, match=value):
            parse(value)


@pytest.mark.parametrize("seed", ["https://blog.naver.com/mina", "https://blog.naver.com/PostView.naver?blogId=mina"])
def test_blog_scope_excludes_other_blogs_of_the_platform(seed):
    scope = get_seed_scope(seed, SWAHILI)
    assert is_in_scope("https://blog.naver.com/mina/223", scope, SWAHILI)
    assert is_in_scope("https://m.blog.naver.com/PostView.naver?blogId=mina&logNo=1", scope, SWAHILI)
    assert not is_in_scope("https://blog.naver.com/jun/224", scope, SWAHILI)
