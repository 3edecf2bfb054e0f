import io
import json
import mimetypes
import os
import random
import sys
from pathlib import Path

import PIL.ExifTags
import PIL.Image
import pytest
from korean_blog import HTML_CONTENT_TYPE, make_blog_page, make_blog_site, make_image
from support import (
    generate_documents,
    get_article_text,
    make_warc_record,
    read_corpus,
    read_rejects,
    write_plan,
    write_warc,
)

import vernacorpus
from vernacorpus.demo_web.servers import WebResponse, serve_web
from vernacorpus_curation.interleaved.decode import decode_image
from vernacorpus_curation.readers.record import Record

EXPECTED_REJECTION_STAGES = {
    "/copy": "dedup",
    "/shell": "extract",
    "/unfit": "images",
    "/bare": "images",
    "/absent": "images",
    "/noimageai": "images",
    "/mixed": "language",
    "/repeated": "repetition",
    "/keywords": "quality",
    "/short": "sentences",
    "/teasers": "lines",
}
GIMP_MANUAL = Path("/usr/share/gimp/2.0/help/ko")
DEBIAN_HANDBOOK = Path("/usr/share/doc/debian-handbook/html/ko-KR")
INTERLEAVED_LOCALES = {"ko-KR": {"recipe": "interleaved"}}
CRAWL_SETTINGS = {"delay": 0, "render": "never"}


@pytest.fixture
def workspace(tmp_path):
    return tmp_path / "workspace"


def curate_records(workspace, records):
    plan = write_plan(workspace.parent, INTERLEAVED_LOCALES)
    input_file = write_warc(workspace.parent / "input.warc.gz", records)
    return vernacorpus.curate(plan, workspace=workspace, input=input_file, workers=1)


def make_illustrated_post(seed, head=""):
    paragraphs = generate_documents("ko-KR", 1, seed)[0].split("\n")
    return make_blog_page(*paragraphs, f'<img src="/{seed}.png">', head=head)


def assert_blog_is_curated(workspace, origin):
    corpus = {row["url"].removeprefix(origin): row for row in read_corpus(workspace)}
    rejects = {row["url"].removeprefix(origin): row for row in read_rejects(workspace)}
    assert corpus.keys() == {"/good", "/shell"}
    assert {path: rejects[path]["stage"] for path in EXPECTED_REJECTION_STAGES} == EXPECTED_REJECTION_STAGES
    assert rejects["/bare"]["reason"] == "no_images"
    assert rejects["/noimageai"]["reason"] == "images_opted_out"
    document = corpus["/good"]
    assert [text is None for text in document["texts"]] == [False, True, False, True]
    assert [image is None for image in document["images"]] == [True, False, True, False]
    assert document["images"][1]["bytes"] == make_image(90, 60)
    assert PIL.ExifTags.IFD.GPSInfo not in PIL.Image.open(io.BytesIO(document["images"][3]["bytes"])).getexif()
    assert "\n".join(filter(None, document["texts"])) == document["text"]
    assert document["texts"][2].startswith("도서관 앞에서")
    assert "지워질" not in document["text"]
    assert "문의는<EMAIL>으로" in document["texts"][2]
    assert json.loads(document["metadata"])[1]["alt_text"] == "사진 <EMAIL>"
    assert "통학선" in corpus["/shell"]["texts"][0]
    assert corpus["/shell"]["source_urls"] == [f"{origin}/frame?post=1", f"{origin}/shell"]


def test_pages_frames_and_images_are_joined_across_input_files(tmp_path, workspace):
    origin = "https://blog.example"
    pages, images = make_blog_site()
    frames = {"/frame?post=1": pages.pop("/frame?post=1")}
    redirect = make_warc_record(f"{origin}/img/moved.png", b"", status=301, headers="Location: new.png\r\n")
    input_files = []
    for index, responses in enumerate([pages, images, frames]):
        records = [make_warc_record(origin + path, *response) for path, response in responses.items()]
        input_files.append(write_warc(tmp_path / f"{index}.warc.gz", [redirect, *records]))
    plan = write_plan(tmp_path, INTERLEAVED_LOCALES)
    summary = vernacorpus.curate(plan, workspace=workspace, input=input_files)
    assert_blog_is_curated(workspace, origin)
    expected_counts = {"absent": 1, "broken": 2, "too_narrow": 1, "advertisement": 1}
    assert expected_counts.items() <= summary.images["ko-KR"].items()
    assert vernacorpus.mix(plan, workspace=workspace, format="jsonl")["documents"] == 2


def test_a_crawl_fetches_images_only_for_pages_that_pass_the_text_filters(tmp_path, workspace):
    pages, images = make_blog_site()
    links = "".join(f'<a href="{path}">글</a>' for path in pages if "frame" not in path)
    responses = pages | images | {"/": (f"<html><body>{links}</body></html>".encode(), HTML_CONTENT_TYPE)}
    requested_paths = set()

    def handle_request(request):
        requested_paths.add(request.path)
        if request.path == "/img/moved.png":
            return WebResponse(status=301, headers={"Location": "/img/new.png"})
        if request.path not in responses:
            return WebResponse(status=404)
        body, content_type = responses[request.path]
        return WebResponse(body, headers={"Content-Type": content_type})

    with serve_web(handle_request) as port:
        origin = f"http://127.0.0.1:{port}"
        locale = {"recipe": "interleaved", "target": {"documents": 100}, "seeds": [origin]}
        plan = write_plan(tmp_path, {"ko-KR": locale}, crawl=CRAWL_SETTINGS)
        vernacorpus.run(plan, workspace=workspace, workers=1)
    assert_blog_is_curated(workspace, origin)
    unused_images = ("private", "mixed", "repeated", "short", "ads/shoes")
    assert requested_paths.isdisjoint(f"/img/{name}.png" for name in unused_images)
    reported_rejections = vernacorpus.coverage(plan, workspace=workspace)["locales"]["ko-KR"]["rejected"]
    assert {name.split("/")[0] for name in reported_rejections} >= set(EXPECTED_REJECTION_STAGES.values())


def test_a_frame_inherits_the_opt_out_of_the_embedding_page(workspace):
    shell = make_blog_page('<iframe src="/post"></iframe>', head="<meta name=robots content=noai>")
    post = make_blog_page(*get_article_text("ko-KR").split("\n"), '<img src="/a.png">')
    records = [
        make_warc_record("https://blog.example/", shell),
        make_warc_record("https://blog.example/post", post),
        make_warc_record("https://blog.example/a.png", make_image(90, 60), "image/png"),
        make_warc_record("https://blog.example/other", make_blog_page(*get_article_text("ko-KR", 1).split("\n"))),
    ]
    curate_records(workspace, records)
    assert not read_corpus(workspace)
    assert "도서관" not in str(read_rejects(workspace))


@pytest.mark.parametrize("shell_paragraphs", [[], generate_documents("ko-KR", 1, 9)[0].split("\n")])
def test_a_frame_inherits_the_image_opt_out_of_the_embedding_page(workspace, shell_paragraphs):
    opt_out = "<meta name=robots content=noimageai>"
    shell = make_blog_page(*shell_paragraphs, '<iframe src="/post"></iframe>', head=opt_out)
    pages = {"": shell, "post": make_illustrated_post(0), "other": make_illustrated_post(1)}
    records = [make_warc_record(f"https://blog.example/{path}", body) for path, body in pages.items()]
    for seed in (0, 1):
        records.append(make_warc_record(f"https://blog.example/{seed}.png", make_image(90 + seed, 60), "image/png"))
    curate_records(workspace, records)
    assert [row["url"] for row in read_corpus(workspace)] == ["https://blog.example/other"]
    assert "images_opted_out" in {row["reason"] for row in read_rejects(workspace)}


def curate_manual_pages(workspace, directory, page_names):
    page_paths = [directory / f"{name}.html" for name in page_names]
    image_paths = [
        Path(image.url.removeprefix("https://docs.example"))
        for path in page_paths
        for image in vernacorpus.extract(path.read_bytes(), url=f"https://docs.example{path}").images
    ]
    records = [
        make_warc_record(f"https://docs.example{path}", path.read_bytes(), mimetypes.guess_type(path)[0])
        for path in page_paths + image_paths
    ]
    records.append(make_warc_record("https://blog.example/", make_blog_page(*get_article_text("ko-KR").split("\n"))))
    curate_records(workspace, records)
    return read_corpus(workspace)


@pytest.mark.skipif(not GIMP_MANUAL.exists(), reason="needs gimp-help-ko")
def test_real_pages_keep_screenshots_and_drop_navigation_icons(workspace):
    page_names = ["gimp-introduction-history-2-4", "gimp-tips-dialog", "plug-in-plug-in-details"]
    corpus = curate_manual_pages(workspace, GIMP_MANUAL, page_names)
    assert len(corpus) == 3, [(row["url"], row["detail"]) for row in read_rejects(workspace)]
    for row in corpus:
        short_sides = [min(PIL.Image.open(io.BytesIO(image["bytes"])).size) for image in row["images"] if image]
        assert max(short_sides) > 100
        assert min(short_sides) >= 28
        assert row["texts"][0]
        assert row["texts"][-1]


@pytest.mark.skipif(not DEBIAN_HANDBOOK.exists(), reason="needs debian-handbook")
def test_illustrated_pages_in_english_are_rejected(workspace):
    page_names = [path.stem for path in DEBIAN_HANDBOOK.glob("*.html") if b'class="figure"' in path.read_bytes()]
    assert page_names
    assert not curate_manual_pages(workspace, DEBIAN_HANDBOOK, page_names)
    rejected_pages = [row for row in read_rejects(workspace) if "handbook" in row["url"] and ".html" in row["url"]]
    assert {row["stage"] for row in rejected_pages} == {"language"}


@pytest.mark.parametrize("seed", range(2))
def test_images_reach_their_pages_for_any_part_and_row_group_size(workspace, monkeypatch, seed):
    rng = random.Random(seed)
    for name in ("interleave._BATCH_BYTES", "decode._ROW_GROUP_BYTES", "decode._MAX_PART_BYTES"):
        monkeypatch.setattr(f"vernacorpus_curation.interleaved.{name}", rng.randrange(10_000, 90_000))
    images = {f"https://a.example/{width}.png": make_image(width, 50) for width in range(50, 80)}
    records = [make_warc_record(url, data, "image/png") for url, data in images.items()]
    expected_images = {}
    for index, text in enumerate(generate_documents("ko-KR", 12, seed)):
        page_url = f"https://s{index}.example/"
        image_urls = rng.sample(sorted(images), 3)
        expected_images[page_url] = [images[url] for url in image_urls]
        paragraphs = text.split("\n")
        page = make_blog_page(paragraphs[0], *(f'<img src="{url}">' for url in image_urls), *paragraphs[1:])
        records.append(make_warc_record(page_url, page))
    rng.shuffle(records)
    assert len(curate_records(workspace, records).corpus) > 1
    for row in read_corpus(workspace):
        assert [image["bytes"] for image in row["images"] if image] == expected_images[row["url"]]


def test_the_text_recipe_crawls_a_frame_and_excludes_it_by_the_url_of_its_shell(tmp_path, workspace):
    pages = {
        "/mina": '<html><body><iframe src="/view?blog=mina"></iframe></body></html>',
        "/view?blog=mina": "".join(f"<p>{line}</p>" for line in get_article_text("ko-KR").splitlines()),
    }

    def handle_request(request):
        return WebResponse(pages[request.path].encode()) if request.path in pages else WebResponse(status=404)

    with serve_web(handle_request) as port:
        shell_url = f"http://127.0.0.1:{port}/mina"
        locales = {"ko-KR": {"target": {"documents": 1}, "seeds": [shell_url]}}
        vernacorpus.run(write_plan(tmp_path, locales, crawl={"delay": 0}), workspace=workspace, workers=1)
    assert [row["url"] for row in read_corpus(workspace)] == [shell_url]
    assert vernacorpus.curate(write_plan(tmp_path, locales, exclude=[shell_url]), workspace=workspace).kept == 0


def test_a_memory_error_does_not_mark_an_image_as_broken(monkeypatch):
    def raise_memory_error(*arguments, **options):
        raise MemoryError

    record = Record("byte 0", body=make_image(90, 60))
    monkeypatch.setattr(PIL.Image, "open", raise_memory_error)
    with pytest.raises(MemoryError):
        decode_image("https://a.example/a", record)


@pytest.mark.skipif(sys.platform != "linux", reason="the patched decoder reaches the worker by fork")
def test_an_image_that_crashes_its_worker_counts_as_broken(workspace, monkeypatch):
    def decode_or_crash(url, record):
        if url.endswith("/0.png") and record.body:
            os._exit(1)
        return decode_image(url, record)

    monkeypatch.setattr("vernacorpus_curation.interleaved.decode.decode_image", decode_or_crash)
    records = []
    for seed in (0, 1):
        records.append(make_warc_record(f"https://blog.example/{seed}", make_illustrated_post(seed)))
        records.append(make_warc_record(f"https://blog.example/{seed}.png", make_image(90 + seed, 60), "image/png"))
    assert curate_records(workspace, records).images["ko-KR"] == {"kept": 1, "broken": 1}


def test_a_refresh_that_finds_noimageai_removes_the_images_and_keeps_the_text(tmp_path, workspace):
    pages = {
        "/": make_blog_page('<a href="/a/0">글</a> <a href="/b/1">글</a>'),
        "/a/0": make_illustrated_post(0),
        "/b/1": make_illustrated_post(1),
    }

    def handle_request(request):
        if request.path.endswith(".png"):
            return WebResponse(make_image(90 + int(request.path[1]), 60), headers={"Content-Type": "image/png"})
        return WebResponse(pages[request.path]) if request.path in pages else WebResponse(status=404)

    def run_and_list_paths(recipe, **options):
        locale = {"recipe": recipe, "target": {"documents": 100}, "seeds": [origin]}
        plan = write_plan(tmp_path, {"ko-KR": locale}, crawl=CRAWL_SETTINGS)
        vernacorpus.run(plan, workspace=workspace, workers=1, **options)
        return sorted(row["url"].removeprefix(origin) for row in read_corpus(workspace))

    with serve_web(handle_request) as port:
        origin = f"http://127.0.0.1:{port}"
        assert run_and_list_paths("interleaved") == ["/a/0", "/b/1"]
        pages["/a/0"] = make_illustrated_post(0, "<meta name=robots content=noimageai>")
        assert run_and_list_paths("interleaved", refresh=True) == ["/b/1"]
        assert run_and_list_paths("text") == ["/a/0", "/b/1"]
