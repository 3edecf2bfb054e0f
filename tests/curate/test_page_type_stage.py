import pytest
from support import get_article_text, make_warc_record, read_corpus, read_rejects, write_jsonl, write_warc

import vernacorpus

POST_URLS = [f"https://blog.example/wpis-{index}" for index in range(3)]
ARCHIVE_URL = "https://blog.example/2023/09/"


@pytest.fixture
def blog_warc(tmp_path):
    """Three posts, and an archive that shows all their text."""
    bodies = ["<p>" + get_article_text("pl-PL", index).replace("\n", "<p>") for index in range(3)]
    pages = {}
    items = []
    for index, (url, body) in enumerate(zip(POST_URLS, bodies, strict=True)):
        pages[url] = f"<article><h1>Wpis z miasta numer {index}</h1>{body}</article>"
        items.append(f"<article><h2><a href={url}>Wpis z miasta numer {index}</a></h2>{body}</article>")
    pages[ARCHIVE_URL] = f"<h1>Wrzesień 2023</h1>{''.join(items)}"
    return write_warc(tmp_path / "blog.warc.gz", [make_warc_record(url, html.encode()) for url, html in pages.items()])


def test_listings_are_rejected_unless_the_plan_lists_them(tmp_path, run_curation, blog_warc):
    workspace = tmp_path / "workspace"
    run_curation(blog_warc)
    assert {row["url"]: row["page_type"] for row in read_corpus(workspace)} == dict.fromkeys(POST_URLS, "article")
    assert [(row["url"], row["reason"]) for row in read_rejects(workspace)] == [(ARCHIVE_URL, "page_type")]

    run_curation(page_types="Listing")
    assert [(row["url"], row["page_type"]) for row in read_corpus(workspace)] == [(ARCHIVE_URL, "listing")]


def test_text_without_markup_is_an_article(tmp_path, run_curation):
    run_curation(write_jsonl(tmp_path / "rows.jsonl", [{"text": get_article_text("pl-PL")}]))
    assert [row["page_type"] for row in read_corpus(tmp_path / "workspace")] == ["article"]


@pytest.mark.parametrize("page_types", [["articles"], []])
def test_invalid_page_types_are_refused(run_curation, page_types):
    with pytest.raises(vernacorpus.UserError, match="page_types"):
        run_curation(page_types=page_types)
