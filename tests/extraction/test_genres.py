import pytest

from vernacorpus_core.text.genres import classify_genre, refine_genre
from vernacorpus_core.text.page_types import PageType
from vernacorpus_core.text.parsing import parse_html

THREAD_HTML = "<body id=phpbb><dl class=postprofile></dl>"


@pytest.mark.parametrize(
    ("url", "html", "genre"),
    [
        ("https://www.mf.gov.pl/aktualnosci/1", "", "government"),
        ("https://seoul.go.kr/", "", "government"),
        ("https://gov.example.com/x", "<meta name=generator content=MediaWiki>", "reference"),
        ("https://a.example/viewtopic.php?t=1", "", "forum"),
        ("https://a.example/x", THREAD_HTML, "forum"),
        ("https://a.example/wiadomosci/budzet", "", "news"),
        ("https://a.example/x", '<script type=application/ld+json>{"@type": "NewsArticle"}</script>', "news"),
        ("https://a.example/x", "<a>Polityka</a><a>Sport</a><a>Świat</a>", "news"),
        ("https://a.example/x", "<div itemtype=https://schema.org/Product></div>", "commerce"),
        ("https://a.example/x", "<meta name=generator content='Sphinx 7'>", "technical"),
        ("https://ala.blogspot.com/2020/01/kot.html", "", "blog"),
        ("https://a.example/x", "<p>Tekst", "other"),
        (None, None, "other"),
    ],
)
def test_url_and_markup_determine_genre(url, html, genre):
    assert classify_genre(url, None if html is None else parse_html(html.encode()), None) == genre


def test_seed_genre_applies_except_to_forum_pages():
    assert classify_genre("https://a.example/blog/1", parse_html(b"<p>x"), "government") == "government"
    assert classify_genre("https://a.example/forum/1", parse_html(THREAD_HTML.encode()), "news") == "forum"


@pytest.mark.parametrize(
    ("genre", "page_type", "seed_genre", "expected_genre"),
    [
        ("other", PageType.FORUM, None, "forum"),
        ("news", PageType.PRODUCT, None, "commerce"),
        ("news", PageType.SERVICE, None, "other"),
        ("blog", PageType.ARTICLE, None, "blog"),
        ("government", PageType.DOCUMENTATION, None, "government"),
        ("news", PageType.PRODUCT, "news", "news"),
    ],
)
def test_page_type_replaces_a_weak_genre(genre, page_type, seed_genre, expected_genre):
    assert refine_genre(genre, page_type, seed_genre) == expected_genre
