import random

import pytest
from support import get_article_text

from vernacorpus import UserError, extract
from vernacorpus.demo_web.sites import load_articles
from vernacorpus_core.text.content import BlockKind, Content
from vernacorpus_core.text.extraction.features import compute_features
from vernacorpus_core.text.extraction.network import load_default_classifier
from vernacorpus_core.text.extraction.preparation import prepare_page
from vernacorpus_core.text.main_text import extract_contents
from vernacorpus_core.text.parsing import PageTooLargeError, parse_html

SENTENCE_A = "Rada miasta przyjęła wczoraj budżet na przyszły rok, po długiej i burzliwej dyskusji."
SENTENCE_B = "Najwięcej pieniędzy trafi do szkół i na remonty dróg w północnych dzielnicach."
SENTENCE_C = "Opozycja zapowiada, że zaskarży uchwałę do sądu administracyjnego."
ARTICLE = f"<h1>Budżet przyjęty</h1><p>{SENTENCE_A}</p><p>{SENTENCE_B}</p><p>{SENTENCE_C}</p>"
ARTICLE_LINES = ["Budżet przyjęty", SENTENCE_A, SENTENCE_B, SENTENCE_C]
UNRELATED_TEXT = "Ten tekst nie należy do artykułu, choć jest długi i wygląda jak zwykłe zdanie."
MENU = "<ul><li><a href=/>Start</a><li><a href=/a>Sport</a><li><a href=/b>Kultura</a></ul>"


def extract_page(html, url="https://gazeta.example/a/b"):
    return extract(html.encode(), url=url)


def extract_lines(html):
    return extract_page(html).text.split("\n")


@pytest.mark.parametrize(
    "boilerplate",
    [
        MENU,
        f"<nav><p>{UNRELATED_TEXT}</p></nav>",
        f"<footer><p>{UNRELATED_TEXT}</p></footer>",
        f"<div class=footer><p>© 2024 {UNRELATED_TEXT}</p></div>",
        f"<aside><h3>O nas</h3><p>{UNRELATED_TEXT}</p></aside>",
        f"<div class=cookie-banner><p>{UNRELATED_TEXT}</p><button>OK</button></div>",
        f"<div id=onetrust-banner-sdk><p>{UNRELATED_TEXT}</p></div>",
        f"<div role=dialog><p>{UNRELATED_TEXT}</p></div>",
        f"<div class=related><h3>Zobacz też</h3>{MENU}</div>",
    ],
)
def test_boilerplate_around_an_article_is_removed(boilerplate):
    assert extract_lines(f"{boilerplate}<article>{ARTICLE}</article>") == ARTICLE_LINES
    assert extract_lines(f"<article>{ARTICLE}</article>{boilerplate}") == ARTICLE_LINES


@pytest.mark.parametrize(
    "hidden_template",
    [
        "<p hidden>{}</p>",
        "<div style='DISPLAY: none'><p>{}</p></div>",
        "<p style='color:red;visibility:hidden'>{}</p>",
        "<p style='position:absolute;left:-9999px'>{}</p>",
        "<p style='font-size:0'>{}</p>",
        "<p class='note hidden'>{}</p>",
        "<span class=sr-only>{}</span>",
        "<div aria-hidden=true>{}</div>",
        "<style>.k7 {{ display: none }}</style><p class=k7>{}</p>",
        "<script>'{}'</script>",
        "<template><p>{}</p></template>",
        "<noscript>{}</noscript>",
        "<!-- {} -->",
    ],
)
def test_hidden_text_is_removed(hidden_template):
    assert (
        extract_lines(
            f"<article>{ARTICLE.replace('</p>', '</p>' + hidden_template.format(UNRELATED_TEXT), 1)}</article>"
        )
        == ARTICLE_LINES
    )


@pytest.mark.parametrize(
    "wrapper",
    [
        "<form id=aspnetForm>{}</form>",
        "<body style='display:none'>{}",
        "<div id=app style='visibility:hidden'>{}</div>",
        "<div aria-hidden=true>{}</div><div role=dialog>Zgoda?</div>",
        "<div class='hidden md:block'>{}</div>" + MENU,
        "<div style='font-size:0'>{}</div>" + MENU,
        "<style>.tab{{display:none}} .tab.on{{display:block}}</style><div class='tab on'>{}</div>" + MENU,
        "<nav><a href=/>Start</a><main>{}</main>",
        "<div class=has-share-bar>{}</div>",
        "<table><tr><td>" + MENU + "<td>{}</table>",
    ],
)
def test_article_inside_a_wrapper_is_kept(wrapper):
    assert extract_lines(wrapper.format(ARTICLE)) == ARTICLE_LINES


def test_blocks_have_kinds_and_reading_order():
    content = extract_page(
        f"<title>Budżet przyjęty | Gazeta</title>{MENU}<article><h1>Budżet przyjęty</h1>"
        f"<p>{SENTENCE_A}</p><h2>Wydatki</h2>"
        "<ul><li>szkoły<li>drogi</ul><table><tr><th>Rok<th>Kwota<tr><td>2024<td>15</table>"
        f"<pre><code>def f(x):\n    return x\n</code></pre>"
        f"<blockquote>{SENTENCE_B}</blockquote><p>{SENTENCE_C}</p></article>"
    )
    assert content.title == "Budżet przyjęty | Gazeta"
    assert list(zip(content.blocks, content.kinds, strict=True)) == [
        ("Budżet przyjęty", BlockKind.HEADING),
        (SENTENCE_A, BlockKind.PARAGRAPH),
        ("Wydatki", BlockKind.HEADING),
        ("szkoły", BlockKind.ITEM),
        ("drogi", BlockKind.ITEM),
        ("Rok\tKwota", BlockKind.ROW),
        ("2024\t15", BlockKind.ROW),
        ("def f(x):\n    return x", BlockKind.CODE),
        (SENTENCE_B, BlockKind.QUOTE),
        (SENTENCE_C, BlockKind.PARAGRAPH),
    ]


def test_inline_markup_does_not_split_words():
    assert extract_lines("<p>Naj<b>więcej</b> pie<wbr>nię&shy;dzy <a href=/x>trafi</a>\n do <i>szkół</i>.") == [
        "Najwięcej pieniędzy trafi do szkół."
    ]


@pytest.mark.parametrize(
    "post",
    [
        "<div class=post><dl class=postprofile><dt><a href=/u>ala</a></dl><div class=postbody>{}</div></div>",
        "<article class=message><h4 class=message-user><a href=/u>ala</a></h4><div class=bbWrapper>{}</div></article>",
        "<div class=comment><span class=user>ala</span><div class=comment-body><p>{}</p></div></div>",
        "<article><header><a href=/u>ala</a> <time>2024-01-02</time></header><p>{}</p></article>",
        "<table><tr><td><b>ala</b><td>{}</table>",
    ],
)
def test_every_post_of_a_thread_is_kept(post):
    posts = [f"{SENTENCE_A} {SENTENCE_B}", SENTENCE_B, "Dzięki, już działa!", SENTENCE_C]
    text = extract_page(MENU + "<h1>Problem z piecem</h1>" + "".join(map(post.format, posts))).text
    assert [line.rpartition("\t")[2] for line in text.split("\n") if line.endswith(tuple(posts))] == posts
    assert "Kultura" not in text


@pytest.mark.parametrize(
    "paragraphs",
    [
        ["กรมอุตุนิยมวิทยาเตือนว่าจะมีฝนตกหนักในภาคเหนือ", "ประชาชนควรระวังน้ำท่วมฉับพลัน"],
        ["上海博物馆今天开放。", "游客很多。", "门票免费。"],
        ["今日は天気がいいので散歩します。", "公園には桜が咲いています。"],
        ["أعلنت وزارة التعليم عن بدء العام الدراسي الجديد.", "وسيعود الطلاب إلى المدارس يوم الأحد."],
        ["आज दिल्ली में भारी बारिश हुई।", "कई सड़कों पर पानी भर गया।"],
        ["ថ្ងៃនេះមានភ្លៀងធ្លាក់ខ្លាំងនៅភ្នំពេញ។", "ផ្លូវជាច្រើនត្រូវបានលិចទឹក។"],
        ["ዛሬ በአዲስ አበባ ከባድ ዝናብ ጣለ።", "ብዙ መንገዶች ተዘግተዋል።"],
        ["sähkö"],
        *(get_article_text(locale).split("\n") for locale in load_articles()),
    ],
)
def test_small_pages_in_any_script(paragraphs):
    assert (
        extract_lines(MENU + "".join(f"<p>{text}</p>" for text in paragraphs) + "<footer>© 2024</footer>") == paragraphs
    )


@pytest.mark.parametrize(
    ("image_html", "path"),
    [
        ("<img src=c.jpg>", "a/c.jpg"),
        ("<img src='data:image/gif;base64,R0lG' data-src=/c.jpg>", "c.jpg"),
        ("<img src=/blank.gif data-lazy-src=/c.jpg><noscript><img src=/c.jpg></noscript>", "c.jpg"),
        ("<img src=/s.jpg srcset='/m.jpg 600w, /w_9,h_6/l.jpg 1200w, /s.jpg 300w'>", "w_9,h_6/l.jpg"),
        ("<picture><source srcset='/l.webp 2x'><img src=/placeholder.png></picture>", "l.webp"),
        ("<base href=/z/><img src=c.jpg>", "z/c.jpg"),
    ],
)
def test_image_has_its_real_url_and_position(image_html, path):
    logo = "<header><a href=/><img src=/logo.png></a></header>"
    pixel = "<img src=/t.gif width=1 height=1>"
    content = extract_page(
        f"{logo}<article><h1>Budżet przyjęty</h1><p>{SENTENCE_A}</p>{image_html}"
        f"<p>{SENTENCE_B}</p>{pixel}<p>{SENTENCE_C}</p></article>"
    )
    assert [(image.url, image.position) for image in content.images] == [(f"https://gazeta.example/{path}", 2)]


def test_caption_is_attached_to_its_image():
    content = extract_page(
        f"<article>{ARTICLE}<figure><img src=/c.jpg alt=Sala><figcaption>Sala obrad</figcaption></figure>"
    )
    (image,) = content.images
    assert (image.alt, [content.blocks[index] for index in image.captions]) == ("Sala", ["Sala obrad"])
    assert content.text.split("\n") == ARTICLE_LINES


@pytest.mark.parametrize(
    ("head", "path", "expected_date"),
    [
        ("<meta property=article:published_time content=2024-03-05T10:00:00Z>", "a", "2024-03-05"),
        ('<script type=application/ld+json>{"datePublished": "2023-12-31",}</script>', "a", "2023-12-31"),
        ("<meta name=date content=2024-13-45>", "2022/01/09/a", "2022-01-09"),
        ("", "a", None),
    ],
)
def test_publication_date(head, path, expected_date):
    assert extract_page(head + ARTICLE, f"https://gazeta.example/{path}").published == expected_date


@pytest.mark.parametrize(
    "start_tags", ["<div>", "<span class=a>", "<b>", "<blockquote>", "<table><tr><td>", "<ul><li>"]
)
def test_ten_thousand_nested_elements(start_tags):
    assert extract_lines(start_tags * 10_000 + f"<p>{SENTENCE_A}</p>") == [SENTENCE_A]


def test_ten_megabyte_page_is_extracted_completely():
    paragraphs = [f"{index}. {SENTENCE_A} {SENTENCE_B} {SENTENCE_C}" for index in range(40_000)]
    assert extract_lines("<p>" + "<p>".join(paragraphs)) == paragraphs


@pytest.mark.parametrize(
    ("html", "message"),
    [
        ("<p>a" * 2_375_000, "2,375,000 HTML tags, and the limit is 300,000"),
        ("<p>a" * 160_000, "160,003 HTML elements, and the limit is 150,000"),
        # The parser reopens the unclosed formatting elements in every paragraph.
        ("<p><b><i><u><s><tt><em>" + "<p>a" * 60_000, "HTML elements"),
        ("a<br>" * 100_001, "100,001 lines of text"),
        (f"{ARTICLE}<p>{'1' * 9_500_000}", "spaces, digits and punctuation marks"),
        (f"<p class={'aB' * 2_000_000}>a", "class names"),
    ],
    ids=["tags", "elements", "reopened elements", "blocks", "digits", "class names"],
)
def test_page_over_a_size_limit_is_refused(html, message):
    with pytest.raises(UserError, match=message):
        extract_page(html)


def test_plain_text_with_too_many_lines_is_refused():
    with pytest.raises(PageTooLargeError, match="160,000 lines"):
        Content.from_text("a\n" * 160_000)


@pytest.mark.parametrize("html", ["", " ", "<frameset><frame src=a></frameset>", "<img src=a.png>", MENU])
def test_a_page_without_text(html):
    assert extract_page(html).text == ""


def test_tag_soup_gives_consistent_content():
    rng = random.Random(0)
    tags = "p div a b li ul table tr td pre h1 figure figcaption noscript nav main aside svg select blockquote".split()
    fragments = [
        *(f"<{tag}>" for tag in tags),
        *(f"</{tag}>" for tag in tags),
        SENTENCE_A,
        SENTENCE_B,
        "x",
        " ",
        "\0",
        "\u200b",
        "\xa0",
    ]
    fragments += ["<a href=/x>", "<img src=a.jpg>", "<br>", "<div class=postbody>", "<p hidden>", "<div class=share>"]
    for _ in range(600):
        content = extract_page("".join(rng.choices(fragments, k=rng.randint(1, 60))))
        assert len(content.blocks) == len(content.kinds)
        assert all(block.strip() for block in content.blocks)
        for image in content.images:
            assert image.position <= len(content.blocks) > max(image.captions, default=-1)


def test_prematurely_closed_main_element_is_ignored():
    assert (
        extract_lines(
            f"<main><h1>Budżet przyjęty</h1><p>{SENTENCE_A}</p></main><div><p>{SENTENCE_B}</p><p>{SENTENCE_C}</p></div>"
        )
        == ARTICLE_LINES
    )


def test_batching_does_not_change_results():
    rng = random.Random(1)
    fragments = [
        MENU,
        ARTICLE,
        f"<p>{SENTENCE_A}",
        f"<div class=share>{UNRELATED_TEXT}</div>",
        "<img src=a.jpg>",
        "<div>",
        "</div>",
        "<p>.",
    ]
    fragments += [
        "<title>Budżet przyjęty</title>",
        f"<meta name=description content='{SENTENCE_B}'>",
        f"<li class=postbody>{SENTENCE_C}",
    ]
    pages = ["".join(rng.choices(fragments, k=rng.randrange(25))) for _ in range(200)]
    prepared_pages = [prepare_page(parse_html(page.encode()), "https://gazeta.example/a/b") for page in pages]
    assert extract_contents(prepared_pages) == list(map(extract_page, pages))

    def score_batch(batch):
        classifier = load_default_classifier()
        labels = classifier.vocabulary.encode_pages(batch)
        return classifier.score_blocks(compute_features(batch), labels).tolist()

    prepared_pages = [page for page in prepared_pages if page.outline.texts]
    assert score_batch(prepared_pages) == pytest.approx(
        [score for page in prepared_pages for score in score_batch([page])], abs=1e-4
    )
