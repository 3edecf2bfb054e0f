import hashlib
import json
from pathlib import Path

import PIL.ImageDraw
import PIL.ImageFilter
import pytest
from korean_blog import encode_image, make_blog_page, make_photo
from support import generate_documents, make_warc_record, read_corpus, read_rejects, write_plan, write_warc

import vernacorpus
from vernacorpus.commands.explain import command as print_explanation
from vernacorpus.demo_web.servers import WebResponse, serve_web
from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.loader import load_plan
from vernacorpus_core.text.parsing import parse_html
from vernacorpus_curation.interleaved.rules import is_advertisement

TEXTS = [text.split("\n") for text in generate_documents("ko-KR", 20)]
LOCALES = {"ko-KR": {"recipe": "interleaved"}}
STEPS = (
    '첫째로 me@mail.example 주소를 *쓴다* <img src="/{0}1.png"> 둘째로 창을 닫는다 <img src="/{0}2.png"> 이제 끝이다.'
)


def make_post(index, *markup):
    return make_blog_page(TEXTS[index][0], *markup, *TEXTS[index][1:])


def make_tags(*names):
    return "".join(f'<p><img src="/{name}.png"></p>' for name in names)


def make_records():
    photo = make_photo(100)
    images = {
        "blog.example": {f"/{index}.png": make_photo(index) for index in range(6)}
        | dict.fromkeys(["/sticker.png", *(f"/stamp{index}.png" for index in range(6))], make_photo(50))
        | {"/sticker.png": make_photo(51), "/sample.png": make_photo(52), "/unused.png": make_photo(53)},
        "copies.example": {
            "/small.png": photo.resize((80, 60)),
            "/large.png": photo,
            "/same.png": photo,
            "/gray.png": photo.convert("L"),
            "/before.png": make_photo(101),
            "/after.png": make_photo(101).filter(PIL.ImageFilter.SHARPEN),
        },
        "steps.example": {f"/{name}.png": make_photo(name) for name in ("p1", "p2", "li1", "li2", "td1", "td2")},
        "original.example": {f"/{index}.png": make_photo(200 + index) for index in range(5)},
        "repost.example": {"/0.png": make_photo(200)},
        "sizes.example": {"/a-small.png": make_photo(1, (80, 60)), "/a.png": make_photo(1), "/b-small.png": photo},
    }
    figures = [
        f'<figure><img src="/{name}.png"><figcaption>{name} me@mail.example</figcaption></figure>'
        for name in ("sample", "before", "after")
    ]
    pages = {
        f"blog.example/{index}": make_post(
            index, make_tags(index, "sticker", f"stamp{index}"), figures[0] if index < 3 else ""
        )
        for index in range(6)
    }
    pages["blog.example/sticker-only"] = make_post(6, make_tags("sticker"))
    pages["copies.example/"] = make_post(7, make_tags("small", "large", "same", "gray"), *figures[1:])
    pages["steps.example/"] = make_post(
        8,
        f"<p>{STEPS.format('p')}</p><ul><li>목록: {STEPS.format('li')}</li></ul>",
        f"<table><tr><th>단계<th>설명<tr><td>하나<td>{STEPS.format('td')}</table>",
    )
    # The copies of an article within its site must not make its images recur.
    for path in ("", "print", "amp", "mobile", "feed"):
        pages[f"original.example/{path}"] = make_post(9, make_tags(*range(5)), path)
    pages["repost.example/"] = make_post(9, make_tags(0), "이 글은 다른 블로그에서 그대로 가져온 것이다.")
    pages["sizes.example/"] = make_post(
        10, *(f'<p><a href="/{name}.png"><img src="/{name}-small.png"></a></p>' for name in "ab")
    )
    records = [make_warc_record(f"https://{path}", body) for path, body in pages.items()]
    for host, site_images in images.items():
        records += [
            make_warc_record(f"https://{host}{path}", encode_image(image), "image/png")
            for path, image in site_images.items()
        ]
    return records


class Corpus:
    def __init__(self, directory):
        self.directory = directory
        self.workspace = directory / "workspace"
        self.input = write_warc(directory / "input.warc.gz", make_records())

    def curate(self, **keys):
        self.plan = write_plan(self.directory, LOCALES, **keys)
        self.summary = vernacorpus.curate(self.plan, workspace=self.workspace, input=self.input, workers=1)
        self.rows = {row["url"].removeprefix("https://"): row for row in read_corpus(self.workspace)}
        self.reasons = {row["url"].removeprefix("https://"): row["reason"] for row in read_rejects(self.workspace)}
        return self

    def list_names(self, page):
        return [item["src"].rpartition("/")[2] for item in json.loads(self.rows[page]["metadata"]) if item]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return Corpus(tmp_path_factory.mktemp("images")).curate()


def test_images_that_recur_by_url_or_by_content_are_dropped(corpus):
    assert corpus.list_names("blog.example/0") == ["0.png", "sample.png"]
    assert corpus.list_names("blog.example/5") == ["5.png"]
    assert corpus.reasons["blog.example/sticker-only"] == "no_images"
    assert corpus.summary.images["ko-KR"]["recurring"] == 13


def test_a_document_keeps_the_largest_copy_of_an_image_and_each_edited_version(corpus):
    assert corpus.list_names("copies.example/") == ["large.png", "gray.png", "before.png", "after.png"]
    assert corpus.summary.images["ko-KR"]["duplicate"] == 2


def test_the_largest_rendition_that_the_input_holds_is_used(corpus):
    assert corpus.list_names("sizes.example/") == ["a.png", "b-small.png"]


def test_dedup_keeps_the_copy_with_the_most_images(corpus):
    (page,) = [page for page in corpus.rows if page.startswith("original.example")]
    assert len(corpus.list_names(page)) == 5
    assert corpus.reasons["repost.example/"] == "near_duplicate"


def assert_steps_alternate(row, star):
    assert [image is not None for image in row["images"]] == [False, True] * 6 + [False]
    texts = row["texts"][::2]
    for index in (0, 2, 4):
        assert texts[index].endswith(f"주소를 {star}쓴다{star}")
        assert texts[index + 1] == "둘째로 창을 닫는다"
        assert texts[index + 2].startswith("이제 끝이다.")
    assert "".join("".join(texts).split()) == "".join(row["text"].split())
    assert "me@mail" not in row["text"]


def test_images_alternate_with_the_text_of_paragraphs_lists_and_cells(corpus):
    assert_steps_alternate(corpus.rows["steps.example/"], star="*")


def test_metadata_has_the_masked_caption_and_the_hash_of_the_exported_bytes(corpus):
    row = corpus.rows["blog.example/0"]
    items = [(item, image) for item, image in zip(json.loads(row["metadata"]), row["images"], strict=True) if item]
    assert [item["caption"] for item, _ in items] == ["", "sample <EMAIL>"]
    assert all(item["sha256"] == hashlib.sha256(image["bytes"]).hexdigest() for item, image in items)


def test_image_records_are_not_rejected_documents(corpus):
    summary = corpus.summary
    assert summary.kept + sum(summary.rejects.values()) + summary.image_records == summary.records
    assert len(corpus.reasons) == sum(summary.rejects.values())
    assert not any(url.endswith(".png") for url in corpus.reasons)
    assert summary.images["ko-KR"]["kept"] == sum(len(corpus.list_names(page)) for page in corpus.rows)


@pytest.mark.parametrize(
    ("path", "expected_lines"),
    [
        ("blog.example/sample.png", ["Image on 3 pages", "  https://blog.example/2: kept; 160×120 pixels"]),
        ("blog.example/sticker.png", ["Image on 7 pages", "    the page is rejected at images: no_images"]),
        ("blog.example/unused.png", ["Image: unused."]),
        ("repost.example/0.png", ["  https://repost.example/: document_rejected"]),
        ("sizes.example/a-small.png", ["    the file that was used: https://sizes.example/a.png"]),
        ("copies.example/", ["  https://copies.example/same.png: duplicate"]),
    ],
)
def test_explain_gives_the_outcome_and_the_pages_of_an_image(corpus, capsys, path, expected_lines):
    print_explanation(corpus.plan, f"https://{path}", workspace=corpus.workspace)
    output = capsys.readouterr().out
    assert all(f"\n{line}" in output for line in expected_lines), output
    assert "rejected at read" not in output


def test_the_report_and_the_review_page_show_images_in_position(corpus):
    coverage = vernacorpus.coverage(corpus.plan, workspace=corpus.workspace, html=corpus.workspace / "report.html")[
        "locales"
    ]["ko-KR"]
    assert coverage["images_per_document"] == round(coverage["images"]["kept"] / len(corpus.rows), 2)
    report = parse_html((corpus.workspace / "report.html").read_bytes())
    assert report.select("blockquote p + img[src^='data:image/jpeg']")

    page = parse_html(Path(vernacorpus.review(corpus.plan, locale="ko-KR", workspace=corpus.workspace)).read_bytes())
    row = corpus.rows["steps.example/"]
    sample = page.select_one(f"[data-id='{row['id']}'] .text")
    assert sample.text == row["text"]
    assert [image.previous_sibling.text.strip() for image in sample.select("img")] == row["texts"][:-1:2]


def test_the_report_shows_no_image_that_was_excluded_after_curation(corpus, tmp_path):
    plan = write_plan(tmp_path, LOCALES, exclude=["https://blog.example/0.png"])
    vernacorpus.coverage(plan, workspace=corpus.workspace, html=corpus.workspace / "report.html")
    assert "data:image/jpeg" not in (corpus.workspace / "report.html").read_text()


def test_bounds_on_images_and_positions_in_markdown(tmp_path):
    corpus = Corpus(tmp_path).curate(filters={"min_images": 2, "max_images": 6}, text_format="markdown")
    assert_steps_alternate(corpus.rows["steps.example/"], star="\\*")
    assert corpus.reasons["blog.example/5"] == "min_images"
    assert "blog.example/0" in corpus.rows
    assert corpus.curate(filters={"max_images": 5}).reasons["steps.example/"] == "max_images"
    corpus.curate(filters={"min_images": "off", "min_image_side": 121})
    assert corpus.list_names("blog.example/0") == []
    assert "sample" not in corpus.rows["blog.example/0"]["text"]
    assert "kept" not in corpus.summary.images["ko-KR"]


@pytest.mark.parametrize("filters", [{"min_images": -1}, {"max_images": 0.5}, {"min_image_side": "p90"}])
def test_an_invalid_bound_on_images_is_refused(tmp_path, filters):
    with pytest.raises(UserError, match="is not an amount"):
        load_plan(write_plan(tmp_path, LOCALES, filters=filters))


@pytest.mark.parametrize(
    ("path", "is_expected"),
    [
        ("images/a/ad/Palace.jpg", False),
        ("images/thumb/a/ad/Palace.jpg/200px-Palace.jpg", False),
        ("images/ad/Palace.jpg", True),
        ("ko/kr/banners/sale.jpg", True),
    ],
)
def test_a_hash_directory_is_not_an_advertisement(path, is_expected):
    assert is_advertisement(f"https://wiki.example/{path}", "", "https://wiki.example/") == is_expected


@pytest.mark.parametrize(("caption", "is_expected"), [("", True), ("Protest na rynku", False), ("Reklama", True)])
def test_the_file_name_of_a_captioned_photo_is_no_evidence_of_an_advertisement(caption, is_expected):
    assert is_advertisement("https://a.example/protest-banner.jpg", "", "https://a.example/", caption) == is_expected


@pytest.mark.parametrize("size", [(1282, 722), (960, 540)])
def test_similar_screenshots_with_different_captions_both_stay(tmp_path, size):
    records = []
    for name, screenshot_size in (("install nginx", (1280, 720)), ("status: failed, retry", size)):
        screenshot = PIL.Image.new("RGB", (1280, 720))
        drawing = PIL.ImageDraw.Draw(screenshot)
        drawing.rectangle((0, 0, 1280, 30), fill="#335")
        drawing.text((20, 50), f"$ {name}\n$ {name}", font_size=15)
        body = encode_image(screenshot.resize(screenshot_size), "PNG")
        records.append(make_warc_record(f"https://a.example/{name[:6]}.png", body, "image/png"))
    figures = [
        f'<figure><img src="/{name}.png"><figcaption>{name}</figcaption></figure>' for name in ("instal", "status")
    ]
    records.append(make_warc_record("https://a.example/post", make_post(0, *figures)))
    write_warc(tmp_path / "in.warc.gz", records)
    vernacorpus.curate(write_plan(tmp_path, LOCALES), input=[tmp_path / "in.warc.gz"], workspace=tmp_path / "w")
    (document,) = read_corpus(tmp_path / "w")
    assert [image["caption"] for image in json.loads(document["metadata"]) if image] == ["instal", "status"]


def test_a_crawl_skips_recurring_images_and_falls_back_to_a_smaller_rendition(tmp_path):
    pages = {
        f"/post{index}": make_post(
            index, f'<p><a href="/{index}-full.png"><img src="/{index}.png"></a></p>', make_tags("sticker")
        )
        for index in range(4)
    }
    pages["/"] = make_blog_page("".join(f'<a href="{path}">글</a>' for path in pages))
    requested_paths = []

    def handle_request(request):
        requested_paths.append(request.path)
        headers = {"Content-Type": "image/png"}
        if request.path == "/1-full.png":
            return WebResponse(status=302, headers={"Location": "/gone"})
        if request.path == "/2-full.png":
            headers["X-Robots-Tag"] = "noimageai"
        if request.path.endswith(".png") and request.path != "/0-full.png":
            return WebResponse(encode_image(make_photo(request.path)), headers=headers)
        return WebResponse(pages[request.path]) if request.path in pages else WebResponse(status=404)

    with serve_web(handle_request) as port:
        locale = {"recipe": "interleaved", "target": {"documents": 100}, "seeds": [f"http://127.0.0.1:{port}/"]}
        plan = write_plan(tmp_path, {"ko-KR": locale}, crawl={"delay": 0, "render": "never"})
        vernacorpus.run(plan, workspace=tmp_path / "workspace", workers=1)
    items = [item for row in read_corpus(tmp_path / "workspace") for item in json.loads(row["metadata"]) if item]
    assert sorted(item["src"].rpartition("/")[2] for item in items) == ["0.png", "1.png", "3-full.png"]
    assert {"/sticker.png", "/2.png", "/3.png"}.isdisjoint(requested_paths)
