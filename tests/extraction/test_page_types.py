import json

import pytest
from support import get_article_text

from vernacorpus import extract
from vernacorpus.demo_web.sites import load_articles
from vernacorpus_core.text.main_text import classify_page_type
from vernacorpus_core.text.page_types import DEFAULT_PAGE_TYPES
from vernacorpus_core.text.parsing import parse_html

URL = "https://gazeta.example/x/17"
MENU = "<ul><li><a href=/>Start</a><li><a href=/a>Sport</a><li><a href=/b>Kultura</a></ul>"
PARAGRAPHS = [
    "Rada miasta przyjęła wczoraj budżet na przyszły rok, po długiej i burzliwej dyskusji o podatkach.",
    "Najwięcej pieniędzy trafi do szkół i na remonty dróg w północnych dzielnicach, na co czekano od lat.",
    "Opozycja zapowiada, że zaskarży uchwałę do sądu administracyjnego, jeśli wojewoda jej nie uchyli.",
]
NUMBERED_PARAGRAPHS = [f"{number}. {text}" for number in range(5) for text in PARAGRAPHS]
HEADLINE = "<h1>Budżet przyjęty</h1>"
NEWS_TITLE = "Rada miasta przyjęła budżet na przyszły rok"
ARTICLE_LINES = ["Budżet przyjęty", *PARAGRAPHS]
LOGIN_FORM = (
    "<form><p><label>Nazwa użytkownika</label><input type=text><p><label>Hasło</label><input type=password>"
    "<p><input type=submit><a href=/reset>Nie pamiętam hasła</a></form>"
)


def make_paragraphs(texts):
    return "".join(f"<p>{text}</p>" for text in texts)


def make_json_ld(**values):
    return f"<script type=application/ld+json>{json.dumps({'@type': 'NewsArticle', **values})}</script>"


def extract_lines(html, content_type=None):
    return extract(html.encode(), url=URL, content_type=content_type).text.split("\n")


def get_page_type(html):
    page_type = extract(html.encode(), url=URL).page_type
    assert classify_page_type(parse_html(html.encode()), URL) == page_type
    return page_type


@pytest.mark.parametrize("locale", list(load_articles()))
def test_articles_and_listings_are_told_apart_in_any_language(locale):
    paragraphs = get_article_text(locale).split("\n")
    assert get_page_type(f"{MENU}<h1>{paragraphs[0][:40]}</h1>{make_paragraphs(paragraphs)}") == "article"
    teasers = (
        f"<div><h2><a href=/p/{index}>{text[:40]}</a></h2><p>{text[10:160]}</p></div>"
        for index, text in enumerate((paragraphs * 6)[:6])
    )
    assert get_page_type(f"{MENU}<h1>2024</h1>{''.join(teasers)}") == "listing"


def test_archive_of_whole_posts_is_a_listing():
    posts = (
        f"<article><h2><a href=/p/{index}>Wpis numer {index}</a></h2>{make_paragraphs(PARAGRAPHS)}</article>"
        for index in range(4)
    )
    assert get_page_type(f"{MENU}<h1>Wrzesień 2023</h1>{''.join(posts)}") == "listing"


def test_thread_is_a_forum_page():
    post = "<div class=post><dl class=postprofile><dt><a href=/u>ala</a></dl><div class=postbody>{}</div></div>"
    assert get_page_type(MENU + HEADLINE + "".join(map(post.format, PARAGRAPHS))) == "forum"


@pytest.mark.parametrize(
    "html",
    [
        f"{MENU}<h1>Logowanie</h1>{LOGIN_FORM}",
        f"{MENU}<h1>ala</h1><dl><dt>Dołączyła:<dd>3.4.2019<dt>Posty:<dd>112<dt>Miasto:<dd>Łódź</dl>",
        "<h1>gazeta.example</h1><p>This domain may be for sale. Send us an offer today.</p>",
        "<h1>gazeta.example</h1><p>Diese Domain steht zum Verkauf!</p>",
        "<h1>One moment</h1><p>Checking that you are not a bot. This takes a few seconds.</p>",
        "<h1>Hetkinen</h1><p>Tarkistamme selaimesi, odota hetki.</p><div class=cf-turnstile></div>",
        f"<script id=anubis_challenge>1</script>{HEADLINE}{make_paragraphs(PARAGRAPHS * 8)}",
        f"{MENU}<article>{HEADLINE}<p>{PARAGRAPHS[0]}</p><form><input type=password></form></article>",
        f"<title>404 | Gazeta</title>{MENU}<h1>Ups</h1><p>Tutaj niczego nie ma, wróć na początek.</p>",
        f"{MENU}{HEADLINE}<p>{PARAGRAPHS[0][:-4]}…</p><div><p>Tilaa nyt ja lue lisää.</p><a href=/t>Tilaa</a></div>",
        f"{MENU}{HEADLINE}<p>{PARAGRAPHS[0][:-4]}...</p><p>Pełny dostęp już od 9,90 zł miesięcznie.</p>",
        f"{MENU}{HEADLINE}<p>{PARAGRAPHS[0]}</p><div class=paywall><p>Czytaj dalej z nami.</p></div>",
        f"{make_json_ld(isAccessibleForFree=False)}{HEADLINE}<p>{PARAGRAPHS[0]}</p>",
    ],
)
def test_utility_pages(html):
    assert get_page_type(html) == "utility"


@pytest.mark.parametrize(
    "html",
    [
        PARAGRAPHS[0],
        "<p>sähkö</p>",
        f"{MENU}<p>{PARAGRAPHS[0]}</p>",
        f"<p>{PARAGRAPHS[0][:-1]}…</p>{MENU}",
        f"<h1>Zebrano 404 podpisy</h1>{make_paragraphs(PARAGRAPHS)}",
        f"{HEADLINE}{make_paragraphs(PARAGRAPHS)}<div class=sidebar>{LOGIN_FORM}</div>",
        f"<h1>Why this domain is for sale</h1>{make_paragraphs(NUMBERED_PARAGRAPHS)}",
        f"{make_json_ld(isAccessibleForFree=False)}{HEADLINE}{make_paragraphs(NUMBERED_PARAGRAPHS)}",
    ],
)
def test_short_pages_and_lookalikes_are_content(html):
    assert get_page_type(html) in DEFAULT_PAGE_TYPES


def test_last_short_section_is_kept():
    section = "<h2 class=sectionedit3 id=dalej>Co dalej</h2><div class=level2><p>Sąd zbierze się w maju.</p></div>"
    html = f"{MENU}<div class=page>{HEADLINE}<div class=level1>{make_paragraphs(PARAGRAPHS)}</div>{section}</div>{MENU}"
    assert extract_lines(html) == [*ARTICLE_LINES, "Co dalej", "Sąd zbierze się w maju."]


@pytest.mark.parametrize(
    "comment", ["<p>{}</p>", "<div><b>ala</b><p>{}</p></div>", "<div class=comment><p>{}</p></div>"]
)
@pytest.mark.parametrize("section_id", ["comments", "reacties"])
def test_comments_under_a_short_article_are_removed(comment, section_id):
    texts = [f"Moim zdaniem radni po raz {index}. zapomnieli o mieszkańcach, a szkoda." for index in range(20)]
    comments = "".join(map(comment.format, texts))
    assert (
        extract_lines(f"{MENU}{HEADLINE}{make_paragraphs(PARAGRAPHS)}<div id={section_id}>{comments}</div>")
        == ARTICLE_LINES
    )


@pytest.mark.parametrize(
    "body",
    [
        f"<div style='visibility:hidden'>{make_paragraphs(PARAGRAPHS)}</div>",
        f"<div class=text style='display:none'>{make_paragraphs(PARAGRAPHS)}</div>",
        f"<p>{PARAGRAPHS[0]}</p><button>Więcej</button><div hidden>{make_paragraphs(PARAGRAPHS[1:])}</div>",
        f"{make_paragraphs(PARAGRAPHS[:2])}<div id=read-more hidden><p>{PARAGRAPHS[2]}</p></div>",
        f"{make_paragraphs(PARAGRAPHS[:2])}<p hidden>{PARAGRAPHS[2]}</p><a href=#>Rozwiń</a>",
        "<div id=app></div>" + make_json_ld(articleBody="\n\n".join(PARAGRAPHS)),
        f"<p>{PARAGRAPHS[0]}</p>" + make_json_ld(articleBody=make_paragraphs(PARAGRAPHS)),
    ],
)
def test_text_that_a_script_shows_is_kept(body):
    assert extract_lines(f"{MENU}<article>{HEADLINE}{body}</article>") == ARTICLE_LINES


def test_json_ld_body_behind_a_paywall_is_not_read():
    json_ld = make_json_ld(articleBody=" ".join(PARAGRAPHS), isAccessibleForFree=False)
    assert extract_lines(f"{json_ld}{HEADLINE}<p>{PARAGRAPHS[0]}</p>") == ARTICLE_LINES[:2]


@pytest.mark.parametrize("element", ["<title/>", "<script src='a.js' />", "<style/>", "<iframe src='/a'/>"])
@pytest.mark.parametrize(
    ("prolog", "content_type"),
    [("", "application/xhtml+xml"), ("<html xmlns='http://www.w3.org/1999/xhtml'>", "text/html")],
)
def test_xhtml_with_an_empty_raw_text_element(element, prolog, content_type):
    html = f"{prolog}<head>{element}</head><body>{HEADLINE}{make_paragraphs(PARAGRAPHS)}</body>"
    assert extract_lines(html, content_type) == ARTICLE_LINES


@pytest.mark.parametrize(
    ("body_class", "page_type"),
    [
        ("archive tag tag-budzet", "listing"),
        ("blog hfeed", "listing"),
        ("home blog", "listing"),
        ("single single-post archive", "article"),
    ],
)
def test_an_archive_with_one_whole_post_is_told_by_its_body_class(body_class, page_type):
    html = f'<body class="{body_class}">{MENU}<article>{HEADLINE}{make_paragraphs(NUMBERED_PARAGRAPHS)}</article>'
    assert get_page_type(html) == page_type


@pytest.mark.parametrize(("classes", "expected_type"), [("ns-1 ns-talk", "forum"), ("ns-0 ns-subject", "article")])
def test_wiki_pages_with_little_text_are_content(classes, expected_type):
    signature = '<a href="/index.php?title=U:Ala">Ala</a> (<a href="/index.php?title=D:Ala">dyskusja</a>) 22:00'
    comments = "".join(f"<dl><dd>{text} {signature}</dd></dl>" for text in PARAGRAPHS)
    html = f'<body class="mediawiki action-view {classes}">{MENU}{HEADLINE}{comments}{LOGIN_FORM}'
    page = extract(html.encode(), url="https://wiki.example/index.php?title=Dyskusja:Budżet")
    assert page.page_type == expected_type
    assert all(text in page.text for text in PARAGRAPHS)


def test_subject_of_each_post_appears_once():
    posts = "".join(
        f'<div class="post"><div class="postbody"><h3>{"Re: " * bool(index)}Budżet przyjęty</h3>'
        f'<div class="content">{text}</div></div><dl class="postprofile"><dt><a href=/u/{index}>ala</a></dl></div>'
        for index, text in enumerate(NUMBERED_PARAGRAPHS)
    )
    page = extract(f"{MENU}{HEADLINE}{posts}".encode(), url="https://forum.example/viewtopic.php?t=7")
    assert page.page_type == "forum"
    assert page.text.splitlines() == ["Budżet przyjęty", *NUMBERED_PARAGRAPHS]


def test_article_among_many_teasers_is_not_a_listing():
    teasers = "".join(
        f'<div class="item"><h3><a href="/a/{index}">Wiadomość dnia numer {index}</a></h3><p>{text[:90]}</p></div>'
        for index, text in enumerate(NUMBERED_PARAGRAPHS)
    )
    html = f"{MENU}<div>{make_paragraphs(NUMBERED_PARAGRAPHS[:12])}</div><div>{teasers}</div>"
    assert extract(html.encode(), url="https://gazeta.example/news/").page_type in DEFAULT_PAGE_TYPES


@pytest.mark.parametrize("body_class", ["comment__text js-comment-text", "comment-body", "CommentContent"])
def test_comments_are_posts_only_on_a_page_without_an_article(body_class):
    texts = [f"Moim zdaniem radni po raz {index}. zapomnieli o mieszkańcach, a szkoda." for index in range(5)]
    comments = "".join(
        f'<div class="comment"><div class="comment__user"><a href=/u/{index}>ala</a></div>'
        f'<div class="{body_class}"><p>{text}</p></div></div>'
        for index, text in enumerate(texts)
    )
    comment_list = f'<div class="comments_list">{comments}</div>'
    thread = extract(f"{MENU}{HEADLINE}{comment_list}".encode(), url=URL)
    assert thread.page_type == "forum"
    assert thread.text.splitlines() == ["Budżet przyjęty", *texts]
    assert extract_lines(f"{MENU}{HEADLINE}{make_paragraphs(PARAGRAPHS)}{comment_list}") == ARTICLE_LINES


@pytest.mark.parametrize(
    ("path", "is_listing"),
    [("/user/ala/topics", True), ("/member/profile/7/posts/?page=2", True), ("/users/7/posts/12", False)],
)
def test_list_of_one_post_is_told_by_its_url(path, is_listing):
    html = f"{MENU}{HEADLINE}{make_paragraphs(PARAGRAPHS)}"
    assert (extract(html.encode(), url=f"https://forum.example{path}").page_type == "listing") is is_listing


@pytest.mark.parametrize(
    ("title", "lead", "expected_type"),
    [
        (NEWS_TITLE, "<p>17 stycznia 2024</p>", "article"),
        (NEWS_TITLE, "<p>dzisiaj, 17:21</p><p><a href=/drukuj>Drukuj</a></p>", "article"),
        (NEWS_TITLE, "", "listing"),
        (NEWS_TITLE, "<p>17 stycznia 2024</p><h2><a href=/p/a>Nowy most połączy dwie dzielnice</a></h2>", "listing"),
        (NEWS_TITLE, "<h2><a href=/p/a>Nowy most</a></h2><p>17 stycznia 2024</p>", "listing"),
        ("Wiadomości", "<p>17 stycznia 2024</p>", "listing"),
    ],
)
def test_a_dated_lead_tells_a_short_news_item_from_a_listing(title, lead, expected_type):
    teasers = "".join(
        f"<div><h2><a href=/p/{index}>{text[:50]}</a></h2><p>{text}</p></div>"
        for index, text in enumerate(NUMBERED_PARAGRAPHS)
    )
    html = f"<title>{title} - Gazeta</title>{MENU}<h1>{title}</h1>{lead}<p>{' '.join(PARAGRAPHS[:2])}</p>{teasers}"
    assert get_page_type(html) == expected_type


@pytest.mark.parametrize("path", ["/search/label/Sport", "/search?updated-max=2024-05-01", "/2024_05_01_archive.html"])
def test_a_list_of_blogger_posts_is_told_by_its_url(path):
    post = f"<div class=post><h3><a href=/2024/05/a.html>Wpis</a></h3><div class=post-body>{PARAGRAPHS[0]}</div></div>"
    assert extract(f"{MENU}{post * 2}".encode(), url=f"https://blog.example{path}").page_type == "listing"


@pytest.mark.parametrize("attributes", ['data-toggle="collapse" href="#c{}"', 'class="accordion-title" href=""'])
def test_an_accordion_of_linked_questions_is_not_a_listing(attributes):
    items = (
        f"<div><h4><a {attributes.format(index)}>{text[:50]}?</a></h4><div><p>{text} {text}</p></div></div>"
        for index, text in enumerate(NUMBERED_PARAGRAPHS)
    )
    assert get_page_type(f"{MENU}<main><h1>Pytania</h1>{''.join(items)}</main>") in DEFAULT_PAGE_TYPES


def test_wordpress_declares_its_page_for_unknown_urls():
    assert get_page_type(f"<body class=error404>{MENU}{HEADLINE}{make_paragraphs(PARAGRAPHS[:1])}") == "utility"


@pytest.mark.parametrize(
    ("markup", "expected_line"),
    [
        (f"<div class=shareholder-letter><p>List. {PARAGRAPHS[0]}</p></div>", f"List. {PARAGRAPHS[0]}"),
        ("<p>Bilet kosztuje <del>100</del><ins>80</ins> złotych.</p>", "Bilet kosztuje 80 złotych."),
        ("<pre class=wp-block-verse>Litwo! Ojczyzno moja!\n  ty jesteś jak zdrowie;</pre>", "ty jesteś jak zdrowie;"),
        (f"<aside role=doc-footnote><p>Przypis. {PARAGRAPHS[0]}</p></aside>", f"Przypis. {PARAGRAPHS[0]}"),
    ],
)
def test_content_in_markup_that_resembles_boilerplate_or_code(markup, expected_line):
    body = make_paragraphs(NUMBERED_PARAGRAPHS[:6]) + markup + make_paragraphs(NUMBERED_PARAGRAPHS[6:9])
    assert expected_line in extract_lines(f"{MENU}<div>{HEADLINE}{body}</div>")


@pytest.mark.parametrize(
    ("lines", "is_code"),
    [
        (NUMBERED_PARAGRAPHS, False),
        (["- name: Install the web server.", "  apt:", "    name: nginx"] * 5, True),
        ([f"total_{index} = add(first, second)  # Sum it. " for index in range(15)], True),
    ],
)
def test_a_page_that_is_one_listing_of_prose_has_paragraphs(lines, is_code):
    content = extract(f"{HEADLINE}<pre>{chr(10).join(lines)}</pre>".encode(), url=URL)
    assert ("```" in content.markdown) == is_code
    assert lines[3].strip() in content.text
