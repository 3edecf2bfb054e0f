"""One document for a paged article or thread."""

import pyarrow.parquet as pq
import pytest
from support import generate_documents, make_warc_record, read_corpus, read_rejects, write_warc

import vernacorpus
from vernacorpus_core.text.parsing import parse_html
from vernacorpus_curation.pagination import series
from vernacorpus_curation.pagination.concatenation import concatenate_pages, make_empty_content
from vernacorpus_curation.pagination.position import read_page_position

TEXTS = generate_documents("pl-PL", 80)
# The paths of three pages, in the styles of common publishing and forum software.
URL_STYLES = [
    ["/2023/05/story/", "/2023/05/story/2/", "/2023/05/story/3/"],
    ["/?p=12", "/?p=12&page=2", "/?p=12&page=3"],
    ["/viewtopic.php?t=5", "/viewtopic.php?t=5&start=15", "/viewtopic.php?t=5&start=30"],
    ["/viewtopic.php?id=5", "/viewtopic.php?id=5&p=2", "/viewtopic.php?id=5&p=3"],
    ["/threads/topic.77/", "/threads/topic.77/page-2", "/threads/topic.77/page-3"],
    ["/topic/77-name/", "/topic/77-name/page/2/", "/topic/77-name/page/3/"],
    ["/index.php?topic=77.0", "/index.php?topic=77.15", "/index.php?topic=77.30"],
    ["/thread-77-1-1.html", "/thread-77-2-1.html", "/thread-77-3-1.html"],
    ["/news/story.html", "/news/story_2.html", "/news/story_3.html"],
    ["/node/7", "/node/7?page=1", "/node/7?page=2"],
    ["/artykul/tytul", "/artykul/tytul/strona/2", "/artykul/tytul/strona/3"],
    ["/discussion/7/name", "/discussion/7/name/p2", "/discussion/7/name/p3"],
    ["/7-temat", "/7-temat?showall=&start=1", "/7-temat?showall=&start=2"],
    ["/viewtopic.php?t=5", *(f"/viewtopic.php?t=5&postdays=0&postorder=asc&start={start}" for start in (15, 30))],
    ["/index.php?threads/a.77/", "/index.php?threads/a.77/page-2", "/index.php?threads/a.77/page-3"],
    ["/node/7", "/node/7?page=0%2C1", "/node/7?page=0%2C2"],
]


def make_record(url, text, title="Wiosna w ogrodzie", links="", head="", headline=None):
    paragraphs = "".join(f"<p>{line}</p>" for line in text.split("\n"))
    html = (
        f'<html lang="pl"><head><title>{title} | Gazeta</title>{head}</head><body>'
        f"<article><h1>{headline or title}</h1>{paragraphs}</article><nav>{links}</nav>"
    )
    return make_warc_record(url, html.encode())


def make_series(origin, paths, texts):
    records = []
    for index, (path, text) in enumerate(zip(paths, texts, strict=True)):
        links = "".join(f'<a href="{other}">{rank + 1}</a> ' for rank, other in enumerate(paths) if other != path)
        title = "Wiosna w ogrodzie" + (f" – strona {index + 1}" if index else "")
        records.append(make_record(origin + path, text, title, links, headline="Wiosna w ogrodzie"))
    return records


def read_texts(tmp_path):
    rows = read_corpus(tmp_path / "workspace")
    return {row["url"]: row["text"].removeprefix("Wiosna w ogrodzie\n") for row in rows}


def test_pages_are_joined_in_order_across_files(run_curation, tmp_path):
    all_series = [
        make_series(f"https://site{index}.pl", paths, TEXTS[3 * index : 3 * index + 3])
        for index, paths in enumerate(URL_STYLES)
    ]
    files = [write_warc(tmp_path / f"{2 - page}.warc.gz", [pages[page] for pages in all_series]) for page in range(3)]
    summary = run_curation(files)
    assert read_texts(tmp_path) == {
        f"https://site{index}.pl{paths[0]}": "\n".join(TEXTS[3 * index : 3 * index + 3])
        for index, paths in enumerate(URL_STYLES)
    }
    assert summary.records == 3 * len(URL_STYLES)
    assert summary.rejects == {"extract/joined_page": 2 * len(URL_STYLES)}


@pytest.mark.parametrize(
    ("paths", "titles"),
    [
        (["/?p=1", "/?p=2"], ["Wiosna", "Lato"]),
        (["/news/1", "/news/2"], ["Aktualności", "Aktualności"]),
        (["/notatki/", "/notatki-2/"], ["Notatki", "Notatki"]),
        (["/rocky/", "/rocky-2/"], ["Rocky", "Rocky 2"]),
        (["/odcinek-1", "/odcinek-2"], ["Odcinek 1", "Odcinek 2"]),
        (["/index.php?page=1", "/index.php?page=2"], ["Historia", "Oferta"]),
    ],
)
def test_the_next_article_is_not_a_next_page(run_curation, tmp_path, paths, titles):
    first_url, next_url = (f"https://gazeta.pl{path}" for path in paths)
    records = [
        make_record(first_url, TEXTS[0], titles[0], f'<a rel="next" href="{next_url}">{titles[1]}</a>'),
        make_record(next_url, TEXTS[1], titles[1], f'<a rel="prev" href="{first_url}">{titles[0]}</a>'),
    ]
    run_curation(write_warc(tmp_path / "input.warc.gz", records))
    assert sorted(read_texts(tmp_path)) == sorted([first_url, next_url])


def test_comment_pages_and_permalinks_add_no_copy(run_curation, tmp_path):
    url = "https://gazeta.pl/story/"
    records = [
        *make_series("https://gazeta.pl", ["/story/", "/story/2/"], TEXTS[:2]),
        make_record(f"{url}comment-page-1/", TEXTS[0]),
        make_record(f"{url}?replytocom=7777777", TEXTS[0]),
        make_record(f"{url}?print", f"{TEXTS[0]}\nWydrukowano dziś.", head=f'<link rel="canonical" href="{url}">'),
    ]
    summary = run_curation(write_warc(tmp_path / "input.warc.gz", records))
    assert read_texts(tmp_path) == {url: "\n".join(TEXTS[:2])}
    assert summary.rejects == {"extract/joined_page": 4}


def test_excluding_one_page_removes_the_document(run_curation, tmp_path):
    paths = ["/story.html", "/story_2.html", "/story_3.html"]
    path = write_warc(tmp_path / "input.warc.gz", make_series("https://gazeta.pl", paths, TEXTS[:3]))
    run_curation(path)
    (document,) = read_corpus(tmp_path / "workspace")
    assert document["source_urls"] == [f"https://gazeta.pl{path}" for path in paths]
    run_curation(exclude=["https://gazeta.pl/story_2.html"])
    assert not read_corpus(tmp_path / "workspace")
    assert [(row["reason"], row["text"]) for row in read_rejects(tmp_path / "workspace")] == [("excluded", None)] * 3


def test_a_long_thread_continues_in_another_document(run_curation, tmp_path, monkeypatch):
    monkeypatch.setattr(series, "MAX_DOCUMENT_PAGES", 2)
    paths = [f"/thread?page={number}" for number in range(1, 5)]
    run_curation(write_warc(tmp_path / "input.warc.gz", make_series("https://gazeta.pl", paths, TEXTS[:4])), workers=1)
    assert read_texts(tmp_path) == {
        "https://gazeta.pl/thread?page=1": "\n".join(TEXTS[:2]),
        "https://gazeta.pl/thread?page=3": "\n".join(TEXTS[2:4]),
    }


def test_an_article_id_is_not_a_page_number():
    tree = parse_html(b'<a href="/story-1">Earlier story</a><a href="/story-3">15 comments</a>')
    assert read_page_position(tree, "https://gazeta.pl/story-2").series_key is None


def test_images_and_captions_follow_their_blocks():
    def make_content(blocks, image_url):
        image = {"url": image_url, "position": 1, "captions": [1], "offset": 2}
        columns = {"blocks": blocks, "kinds": [1, 6, 0], "structures": [None] * 3, "images": [image], "captions": [1]}
        return make_empty_content() | columns

    document = concatenate_pages(
        [make_content(["Title", "a", "b"], "1.jpg"), make_content(["Title", "c", "d"], "2.jpg")]
    )
    assert document["blocks"] == ["Title", "a", "b", "c", "d"]
    assert document["captions"] == [1, 3]
    assert [(image["position"], image["captions"]) for image in document["images"]] == [(1, [1]), (3, [3])]
    assert [image["offset"] for image in document["images"]] == [2, None]


@pytest.mark.parametrize(("second_terms", "expected_license"), [("by", "cc-by-4.0"), ("by-nc-nd", None)])
def test_pages_with_conflicting_licences_give_none(run_curation, tmp_path, second_terms, expected_license):
    link = '<link rel="license" href="https://creativecommons.org/licenses/{}/4.0/">'
    records = [
        make_record("https://gazeta.pl/a", TEXTS[0], head=link.format("by")),
        make_record("https://gazeta.pl/a?page=2", TEXTS[1], head=link.format(second_terms)),
    ]
    run_curation(write_warc(tmp_path / "input.warc.gz", records))
    assert [row["license"] for row in read_corpus(tmp_path / "workspace")] == [expected_license]


def test_a_released_later_page_gives_its_split_to_the_whole_document(run_curation, tmp_path):
    all_series = [
        make_series(f"https://site{index}.pl", URL_STYLES[0][:2], TEXTS[2 * index : 2 * index + 2])
        for index in range(12)
    ]

    def export_validation_sites(page_index, **options):
        warc_path = write_warc(tmp_path / f"{page_index}.warc.gz", [pages[page_index] for pages in all_series])
        run_curation(warc_path, mix={"validation": 0.4})
        vernacorpus.mix(tmp_path / "plan.yaml", workspace=tmp_path / "workspace", **options)
        return set(pq.read_table(tmp_path / "workspace/mix/data/validation")["site"].to_pylist())

    released_sites = export_validation_sites(1, release="january")
    assert 0 < len(released_sites) < 12
    assert export_validation_sites(0, since="january") == released_sites
    assert set(pq.read_table(tmp_path / "workspace/mix/removed.parquet")["reason"].to_pylist()) == {"replaced"}
