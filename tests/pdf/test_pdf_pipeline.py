"""PDFs and text files as inputs, as WARC records and in a crawl."""

import gzip

import pytest
from crawling import LoopbackSite, make_page, read_crawl_status, read_stored_urls, run_crawl, write_crawl_plan
from pdf_files import SCANNED_PAGE, TDM_METADATA, make_pdf, make_text_pdf, wrap_text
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

TEXTS = generate_documents("pl-PL", 6)
PDF_TYPE = "application/pdf"


def curate_input(directory, input_path):
    vernacorpus.curate(write_plan(directory, ["pl"]), workspace=directory / "workspace", input=input_path, workers=1)
    return read_corpus(directory / "workspace"), read_rejects(directory / "workspace")


def test_a_directory_of_pdfs(tmp_path):
    files = {
        "a.pdf": make_text_pdf(TEXTS[0]),
        "b.pdf.gz": gzip.compress(make_text_pdf(TEXTS[1])),
        "broken.pdf": make_text_pdf(TEXTS[2])[:200],
        "reserved.pdf": make_text_pdf(TEXTS[3], TDM_METADATA),
        "scan.PDF": make_pdf([SCANNED_PAGE]),
    }
    (tmp_path / "files").mkdir()
    for name, body in files.items():
        (tmp_path / "files" / name).write_bytes(body)
    corpus, rejects = curate_input(tmp_path, tmp_path / "files")
    assert {row["text"] for row in corpus} == set(TEXTS[:2])
    assert {row["file_path"].rpartition("/")[2]: (row["reason"], row["text"]) for row in rejects} == {
        "broken.pdf": ("broken_record", None),
        "reserved.pdf": ("tdm-reservation", None),
        "scan.PDF": ("needs_ocr", None),
    }


def test_pdfs_and_text_files_in_warc(tmp_path):
    wrapped_text = "\n".join(wrap_text(get_article_text("pl-PL"), 72))
    records = {
        "pdf": (make_text_pdf(TEXTS[0]), PDF_TYPE, ""),
        "download": (make_text_pdf(TEXTS[1]), "application/octet-stream", ""),
        "large": (make_text_pdf(TEXTS[2]).replace(b"xref", b" " * 11_000_000 + b"xref", 1), PDF_TYPE, ""),
        "text": (f"{TEXTS[3]}\n\n  <b>&amp;".encode("cp1250"), "text/plain; charset=windows-1250", ""),
        "wrapped": (wrapped_text.encode("utf-16"), "text/plain", ""),
        "noai-pdf": (make_text_pdf(TEXTS[4]), PDF_TYPE, "X-Robots-Tag: noai\r\n"),
        "noai-text": (TEXTS[5].encode(), "text/plain", "X-Robots-Tag: noai\r\n"),
    }
    warc_records = [
        make_warc_record(f"https://{name}.example/", body, content_type, headers=headers)
        for name, (body, content_type, headers) in records.items()
    ]
    corpus, rejects = curate_input(tmp_path, write_warc(tmp_path / "input.warc.gz", warc_records))
    assert [row["reason"] for row in rejects] == ["noai", "noai"]
    assert [row["text"] for row in corpus] == [*TEXTS[:3], f"{TEXTS[3]}\n\n  <b>&amp;", wrapped_text]


def serve_file(body, content_type=PDF_TYPE, **headers):
    return lambda: (200, {"Content-Type": content_type, **headers}, body)


@pytest.fixture
def site():
    pages = {
        "/report.pdf": serve_file(make_text_pdf(TEXTS[0])),
        "/download?id=1": serve_file(make_text_pdf(TEXTS[1]), "application/octet-stream"),
        "/download?id=2": serve_file(b"PK" * 1000, "application/octet-stream"),
        "/metadata.pdf": serve_file(make_text_pdf(TEXTS[2], TDM_METADATA)),
        "/header.pdf": serve_file(make_text_pdf(TEXTS[3]), **{"TDM-Reservation": "1"}),
        "/private.pdf": serve_file(make_text_pdf(TEXTS[4])),
        "/broken.pdf": serve_file(b"%PDF-1.7"),
        **{f"/scans/{letter}.pdf": serve_file(make_pdf([SCANNED_PAGE])) for letter in "abcdefghijklmnopqrstuvwxyz"},
    }
    robots_txt = "User-agent: GPTBot\nDisallow: /private.pdf"
    loopback_site = LoopbackSite({"/": make_page(pages), "/robots.txt": robots_txt, **pages})
    yield loopback_site
    loopback_site.stop()


def test_a_crawl_stores_the_pdfs_that_give_text_and_allow_it(tmp_path, site):
    plan_path = write_crawl_plan(tmp_path, site)
    run_crawl(plan_path, tmp_path / "workspace")
    stored_paths = {url.removeprefix(site.url) for url in read_stored_urls(tmp_path / "workspace")}
    scan_paths = {path for path in stored_paths if path.startswith("/scans/")}
    assert stored_paths - scan_paths == {"/", "/report.pdf", "/download?id=1"}
    assert 0 < len(scan_paths) <= 10
    assert "/private.pdf" not in site.count_requests_by_path()
    skipped = read_crawl_status(tmp_path / "workspace")["skipped"]
    assert (skipped["opt_out:tdm-reservation"], skipped["type:application/octet-stream"]) == (2, 1)

    vernacorpus.curate(plan_path, workspace=tmp_path / "workspace", workers=1)
    assert {row["text"] for row in read_corpus(tmp_path / "workspace")} >= set(TEXTS[:2])
