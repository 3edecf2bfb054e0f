import pytest
from support import get_article_text

import vernacorpus
from vernacorpus_core.text.extraction.preparation import prepare_page
from vernacorpus_core.text.main_text import extract_contents
from vernacorpus_core.text.parsing import parse_html

PARAGRAPHS = get_article_text("pl-PL").split("\n")
ORIGIN = "https://gazeta.example"


def extract_article(middle="", end="", after=""):
    first, *others = (f"<p>{paragraph}</p>" for paragraph in PARAGRAPHS)
    html = f"<body><div class=post>{first}{middle}{''.join(others)}{end}</div>{after}</body>"
    return vernacorpus.extract(html.encode(), url=f"{ORIGIN}/a")


def list_paths(content):
    return [image.url.removeprefix(ORIGIN) for image in content.images]


def test_a_final_figure_stays_and_navigation_goes():
    figure = (
        "<h4><a href=#x>Przykład</a></h4><div class=figure><p class=title>Rys. 1</p><div><img src=/f.png></div></div>"
    )
    arrows = "<div><a accesskey=n href=/b><img src=/next.png></a> <a href=/><img src=/home.png></a></div>"
    content = extract_article(end=figure, after=arrows)
    assert list_paths(content) == ["/f.png"]
    assert [content.blocks[index] for index in content.images[0].captions] == ["Rys. 1"]
    assert "Rys. 1" not in content.text


@pytest.mark.parametrize(
    "markup",
    [
        "<div class=share-buttons><a href=#><img src=/x.png></a></div>",
        "<div class=related><figure><img src=/x.png><figcaption>Inny</figcaption></figure></div>",
        "<div class=note><table><tr><td><img src=/images/note.png><td>Uwaga: sesja jest jawna.</table></div>",
        "<a href=/next rel=next><img src=/x.png></a>",
    ],
)
def test_buttons_teasers_and_notice_icons_are_not_content(markup):
    assert list_paths(extract_article(middle=f"<img src=/photo.jpg>{markup}")) == ["/photo.jpg"]


@pytest.mark.parametrize(
    "template",
    [
        "<p>{}</p>",
        "<ul><li>{}</li></ul>",
        "<table><tr><th>Krok<th>Opis<tr><td>Pierwszy<td>{}</table>",
    ],
)
def test_an_inline_image_has_an_offset_and_does_not_change_the_text(template):
    steps = "Najpierw   otwórz <b>okno</b> {}potem wybierz plik {} i zapisz go.{}"
    content = extract_article(template.format(steps.format(*(f"<img src=/{index}.png>" for index in range(3)))))
    first, second, last = content.images
    block = content.blocks[first.position - 1]
    assert block[: first.offset].endswith("Najpierw otwórz okno")
    assert block[first.offset : second.offset] == " potem wybierz plik"
    assert (last.position, last.offset) == (first.position, None)
    assert content.text == extract_article(template.format(steps.format("", "", ""))).text


def test_a_sample_of_the_images_leaves_the_blocks_and_captions_unchanged():
    images = "".join(f"<p><img src=/{index}.png srcset='/{index}-2x.png 2x'></p>" for index in range(12))
    figure = "<figure><img data-src=/f.png><figcaption>Sala obrad</figcaption></figure>"
    html = "".join(f"<p>{paragraph}</p>{figure}{images}" for paragraph in PARAGRAPHS).encode()
    full, sample = (
        extract_contents([prepare_page(parse_html(html), ORIGIN)], all_images=all_images)[0]
        for all_images in (True, False)
    )
    assert (sample.blocks, sample.captions) == (full.blocks, full.captions)
    assert list_paths(sample) == ["/f.png", *(f"/{index}.png" for index in range(7)), *["/f.png"] * len(PARAGRAPHS[1:])]


def test_an_image_in_its_own_cell_is_between_the_other_cells():
    content = extract_article("<table><tr><th>Przed<th>Widok<th>Po<tr><td>Stary<td><img src=/a.png><td>Nowy</table>")
    (image,) = content.images
    assert content.blocks[image.position - 1][: image.offset] == "Stary"


@pytest.mark.parametrize(
    ("markup", "expected_paths"),
    [
        ("<a href=/full.jpg><img src=/s.jpg srcset='/s.jpg 300w, /m.jpg 600w'></a>", ["/full.jpg", "/m.jpg", "/s.jpg"]),
        (
            "<picture><source srcset='/l.webp 1600w, /m.webp 800w'><source type=image/jxl srcset='/x.jxl 4000w'>"
            "<source srcset='/m.jpg 900w'><img src=/s.jpg></picture>",
            ["/l.webp", "/m.jpg", "/s.jpg"],
        ),
        ("<img width=1200 src=/l.jpg srcset='/s.jpg 300w, /m.jpg 600w'>", ["/l.jpg", "/m.jpg"]),
        ("<a href=/wiki/Plik:A.jpg><img width=100 src=/s.jpg srcset='/l.jpg 2x'></a>", ["/l.jpg", "/s.jpg"]),
        ("<a href='/index.php?title=File:A%C5%82.jpeg'><img src=/s.jpg></a>", ["/s.jpg"]),
    ],
)
def test_renditions_are_listed_from_the_largest(markup, expected_paths):
    (image,) = extract_article(markup).images
    assert [url.removeprefix(ORIGIN) for url in (image.url, *image.fallback_urls)] == expected_paths


def make_figure(name, caption=""):
    return f'<figure><img src="/{name}.jpg">{caption and f"<figcaption>{caption}</figcaption>"}</figure>'


@pytest.mark.parametrize(
    ("markup", "expected_captions"),
    [
        (f"<figure>{make_figure(1, 'Kot')}{make_figure(2)}{make_figure(3, 'Pies')}</figure>", ["Kot", "", "Pies"]),
        (f"<figure>{make_figure(1)}{make_figure(2, 'Pies')}</figure>", ["", "Pies"]),
        (f"<figure>{make_figure(1)}{make_figure(2)}<figcaption>Oba</figcaption></figure>", ["Oba", "Oba"]),
        (make_figure(1) + make_figure(2, "Pies"), ["", "Pies"]),
        (make_figure(1, "Kot <img class=emoji src=/cat.png>"), ["Kot"]),
    ],
)
def test_an_image_does_not_take_the_caption_of_another_figure(markup, expected_captions):
    content = extract_article(middle=markup)
    assert [
        " ".join(content.blocks[index] for index in image.captions) for image in content.images
    ] == expected_captions


@pytest.mark.parametrize("position", ["middle", "end"])
@pytest.mark.parametrize(
    ("markup", "expected_path"),
    [
        ('<div><a href="/img/a/AVvX=s1600"><img src="/img/a/AVvX=w320-h240"></a></div>', "/img/a/AVvX=s1600"),
        ('<p><a href="/file.php?id=5&mode=view"><img src="/file.php?id=5&t=1"></a></p>', "/file.php?id=5&mode=view"),
        ('<p><a href="/photos/ala/123/"><img src="/123.jpg" width=1024></a></p>', "/123.jpg"),
        ('<div><a href="/a.jpeg"><img src="/a_690.jpeg"><div>IMG_2001 3000×2000 1.2 MB</div></a></div>', "/a.jpeg"),
        ('<p><a href="/f/http%3A%2F%2Fs3%2Fa.jpeg"><img src="/b.jpeg"></a></p>', "/f/http%3A%2F%2Fs3%2Fa.jpeg"),
    ],
)
def test_a_linked_photo_is_content_at_any_position(markup, expected_path, position):
    assert list_paths(extract_article(**{position: markup})) == [expected_path]
