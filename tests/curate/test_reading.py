import bz2
import gzip
import json
import os
import random
import tarfile
import tracemalloc
from compression import zstd

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import generate_documents, get_article_text, make_warc_record, make_zip, read_corpus, read_rejects

import vernacorpus
from vernacorpus.demo_web.sites import load_articles, render_page
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.readers import shards, warc
from vernacorpus_curation.readers.inputs import InputSet

ARTICLE_INDEXES = (0, 2, 3)
ROWS = [{"text": get_article_text("pl-PL", index), "url": f"https://a.example/{index}"} for index in ARTICLE_INDEXES]
URLS = [row["url"] for row in ROWS]
BODIES = [render_page("pl", load_articles()["pl-PL"][index]).body for index in ARTICLE_INDEXES]
RECORDS = list(map(make_warc_record, URLS, BODIES, strict=True))
WARC = b"".join(RECORDS)
SKIPPABLE_FRAME = b"\x50\x2a\x4d\x18\x02\0\0\0ab"


def make_jsonl(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def make_parquet(rows, row_group_size=2):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(rows), sink, row_group_size=row_group_size)
    return sink.getvalue().to_pybytes()


def compress_blocks(data, block_bytes):
    return b"".join(gzip.compress(data[start : start + block_bytes]) for start in range(0, len(data), block_bytes))


def encode_chunks(body):
    chunks = [body[start : start + 100] for start in range(0, len(body), 100)]
    return b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in [*chunks, b""])


JSONL = make_jsonl(ROWS)


@pytest.fixture
def curate_bytes(tmp_path, run_curation):
    """Return a function that curates one file's content, and returns the summary and the corpus sorted by URL."""

    def curate_content(content, **plan_keys):
        (tmp_path / "input").write_bytes(content)
        summary = run_curation(tmp_path / "input", **plan_keys)
        return summary, sorted(read_corpus(tmp_path / "workspace"), key=lambda row: row["url"])

    return curate_content


@pytest.fixture
def read_bytes(tmp_path):
    """Return a function that reads one file's content shard by shard, and yields its records."""

    def iter_records(content):
        (tmp_path / "input").write_bytes(content)
        workspace = Workspace(root=str(tmp_path), local=tmp_path)
        for shard in InputSet(workspace, contact=None, add=[str(tmp_path / "input")], forget=[]).list_shards():
            for span in shard:
                yield from shards.read_span(workspace, span)

    return iter_records


ROW_FILES = {
    "zipped-directory": make_zip({"texts/": "", "__MACOSX/texts/._a.jsonl": "\0", "texts/a.jsonl": JSONL}),
    "nan": make_jsonl(row | {"title": float("nan")} for row in ROWS).encode(),
    "lone-surrogate": "".join(json.dumps(row | {"text": row["text"] + "\ud83d"}) + "\n" for row in ROWS).encode(),
    "bom-crlf": JSONL.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "cr": JSONL.replace("\n", "\r").encode(),
    "utf-16": JSONL.encode("utf-16"),
    "key-case": JSONL.replace('"text"', '"Text"').replace('"url"', '"URL"').encode(),
    "title": f"Our texts\n{JSONL}".encode(),
    "gzip": gzip.compress(JSONL.encode()),
    "bzip2": bz2.compress(JSONL.encode()),
    "zstd": zstd.compress(JSONL.encode()),
    "zstd-skippable-frame": SKIPPABLE_FRAME + zstd.compress(JSONL.encode()),
    "parquet": make_parquet(ROWS),
}


@pytest.mark.parametrize("name", ROW_FILES)
def test_rows_are_read_in_any_form(curate_bytes, name):
    _, corpus = curate_bytes(ROW_FILES[name])
    assert [{"text": row["text"], "url": row["url"]} for row in corpus] == ROWS


METADATA_ENCODERS = {
    "object": lambda url: {"URL": url},
    "string": lambda url: json.dumps({"url": url}),
    "map": lambda url: pa.scalar([("url", url)], pa.map_(pa.string(), pa.string())),
    "year-zero": lambda url: {"url": url, "seen": pa.scalar(-62167219200000, pa.timestamp("ms"))},
}


@pytest.mark.parametrize(
    ("file_format", "metadata_form", "top_level_url"),
    [
        ("jsonl", "object", None),
        ("jsonl", "object", ""),
        ("jsonl", "string", " "),
        *(("parquet", form, "") for form in METADATA_ENCODERS),
    ],
)
def test_exclude_applies_to_the_url_in_metadata(curate_bytes, file_format, metadata_form, top_level_url):
    rows = [row | {"url": top_level_url, "metadata": METADATA_ENCODERS[metadata_form](row["url"])} for row in ROWS]
    content = make_jsonl(rows).encode() if file_format == "jsonl" else make_parquet(rows)
    summary, corpus = curate_bytes(content, exclude=[URLS[0]])
    assert ([row["url"] for row in corpus], summary.rejects) == (URLS[1:], {"opt_out/excluded": 1})


WARC_FILES = {
    "plain": WARC,
    "gzip": gzip.compress(WARC),
    "gzip-blocks": compress_blocks(WARC, 500),
    "zstd": SKIPPABLE_FRAME + b"".join(map(zstd.compress, RECORDS)),
    "wacz": make_zip(
        {
            "datapackage.json": "{}",
            "pages/pages.jsonl": JSONL,
            "archive/a.warc.gz": b"".join(map(gzip.compress, RECORDS[:2])),
            "archive/b.warc": RECORDS[2],
        }
    ),
}


@pytest.mark.parametrize("name", WARC_FILES)
def test_warc_is_read_in_any_form(curate_bytes, name):
    summary, corpus = curate_bytes(WARC_FILES[name])
    assert ([row["url"] for row in corpus], summary.records) == (URLS, 3)


@pytest.mark.parametrize("single_member_count", [0, 10])
def test_a_gzip_member_larger_than_the_buffer_is_read_whole(read_bytes, single_member_count):
    urls = [f"https://a.example/{index}" for index in range(1000)]
    records = [make_warc_record(url, b"a" * (30_000 if index else 300_000)) for index, url in enumerate(urls)]
    members = [*records[:single_member_count], b"".join(records[single_member_count:])]
    assert len(members[-1]) > warc._MAX_BUFFERED_BYTES
    assert [(record.url, record.error) for record in read_bytes(b"".join(map(gzip.compress, members)))] == [
        (url, None) for url in urls
    ]


def test_a_truncated_gzip_member_gives_its_complete_records(read_bytes):
    *records, last_record = read_bytes(gzip.compress(WARC)[:-60])
    assert [record.url for record in records] == URLS[:2]
    assert "truncated" in last_record.error.detail


def test_a_broken_record_is_named_and_the_run_continues(curate_bytes):
    first, second, third = map(gzip.compress, RECORDS)
    summary, corpus = curate_bytes(first + second[:300] + third + first[:-40])
    assert [row["url"] for row in corpus] == [URLS[0], URLS[2]]
    assert (summary.records, summary.rejects) == (4, {"read/broken_record": 2})
    assert f"input, byte {len(first)}" in summary.broken[0]


def test_a_broken_line_is_named(curate_bytes):
    summary, corpus = curate_bytes((JSONL + '{"text": \n{"url": "x"}\n').encode())
    assert (len(corpus), summary.records) == (3, 5)
    assert "line 4" in summary.broken[0]
    assert "line 5" in summary.broken[1]


def test_a_line_of_one_gigabyte_is_skipped_in_bounded_memory(read_bytes):
    content = (
        gzip.compress(b'{"text": "') + gzip.compress(b"a" * 10**6) * 1000 + gzip.compress(f'"}}\n{JSONL}'.encode())
    )
    tracemalloc.start()
    try:
        long_line, *records = read_bytes(content)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert long_line.error.reason == "too_large"
    assert [record.url for record in records] == URLS
    assert peak_bytes < 300 << 20


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (JSONL.replace('"text"', '"body"').encode(), "no text under `text`; the keys are body, url"),
        (JSONL.encode("cp1250"), "not UTF-8"),
        (json.dumps(ROWS).encode(), "one JSON array"),
        (b"a,b\n1,2\n", "not WARC, WET, JSONL, Parquet or PDF"),
        (make_parquet([{"body": "x"}]), "no `text` column"),
        (json.dumps({"text": get_article_text("ko-KR")}).encode(), r"The input has: kor_Hang \(1\)"),
        (make_zip({"a.jsonl": JSONL, "b.jsonl": JSONL}), "an archive of 2 files. Unpack it"),
        (gzip.compress(tarfile.TarInfo("a.jsonl").tobuf() + JSONL.encode()), "a tar archive"),
        (zstd.compress(JSONL.encode())[:40], "truncated"),
    ],
    ids=["key", "encoding", "array", "csv", "column", "language", "zip", "tar", "truncated"],
)
def test_the_error_for_an_unusable_input_names_the_cause(curate_bytes, content, message):
    with pytest.raises(vernacorpus.UserError, match=message):
        curate_bytes(content)


def test_unusable_files_among_valid_ones_are_rejected_by_name(tmp_path, run_curation):
    lines = make_jsonl({"text": text} for text in generate_documents("pl-PL", 4)).encode().splitlines(keepends=True)
    compressor = zstd.ZstdCompressor()
    files = {
        "a.jsonl": JSONL.encode(),
        "b.jsonl.zst": b"".join(compressor.compress(line, compressor.FLUSH_BLOCK) for line in lines)[:-20],
        "c.jsonl.zst": zstd.compress(JSONL.encode())[:40],
        "d.jsonl": b'{"text": null}',
        "e.parquet": make_parquet(ROWS)[:-9],
        "f.warc.gz": b"<html>Not found</html>",
    }
    (tmp_path / "inputs").mkdir()
    for name, content in files.items():
        (tmp_path / "inputs" / name).write_bytes(content)
    summary = run_curation(tmp_path / "inputs")
    assert (summary.records, summary.rejects["read/broken_record"]) == (3 + 3 + 5, 5)
    assert [os.path.basename(detail.partition(",")[0]) for detail in summary.broken] == list(files)[1:]


@pytest.mark.parametrize(
    ("headers", "encode_body", "status"),
    [
        ("Transfer-Encoding: Chunked\r\n", encode_chunks, 200),
        ("transfer-encoding: gzip, CHUNKED\r\n", lambda body: encode_chunks(gzip.compress(body)), 200),
        ("Transfer-Encoding: chunked\r\nContent-Encoding: gzip\r\n", lambda body: body, 200),
        ("Content-Encoding: X-Gzip\r\n", gzip.compress, 203),
        ("Content-Encoding: gzip, zstd\r\n", lambda body: zstd.compress(gzip.compress(body)), 200),
    ],
)
def test_http_codings_are_decoded(read_bytes, headers, encode_body, status):
    (record,) = read_bytes(make_warc_record(URLS[0], encode_body(BODIES[0]), status=status, headers=headers))
    assert record.body == BODIES[0]


@pytest.mark.parametrize(("coding", "codec"), [("br", "brotli"), ("zstd", "zstd"), ("gzip", "gzip")])
def test_the_size_limit_applies_to_the_decoded_body(curate_bytes, coding, codec):
    bodies = [
        pa.compress(BODIES[0], codec, asbytes=True),
        b"\n" + BODIES[1],
        pa.compress(bytes(11 << 20), codec, asbytes=True),
    ]
    headers = f"Content-Encoding: {coding}\r\n"
    records = [make_warc_record(url, body, headers=headers) for url, body in zip(URLS, bodies, strict=True)]
    summary, corpus = curate_bytes(b"".join(records))
    assert ([row["url"] for row in corpus], summary.rejects) == (URLS[:2], {"read/too_large": 1})


def test_parquet_timestamps_may_have_nanoseconds(curate_bytes):
    timestamp = pa.scalar(1_700_000_000_123_456_789, pa.timestamp("ns"))
    _, (row,) = curate_bytes(make_parquet([ROWS[0] | {"date": timestamp, "metadata": {"seen": timestamp}}]))
    assert row["date"] == "2023-11-14T22:13:20.123456"


def test_a_parquet_timestamp_in_year_zero_loses_no_row(read_bytes):
    timestamps = [pa.scalar(-62167219200000 if index == 4 else 0, pa.timestamp("ms")) for index in range(10)]
    records = list(read_bytes(make_parquet([ROWS[0] | {"date": timestamp} for timestamp in timestamps], 10)))
    assert [record.text for record in records] == [ROWS[0]["text"]] * 10
    assert [index for index, record in enumerate(records) if not record.date] == [4]


def test_hidden_and_metadata_files_of_a_directory_are_skipped(tmp_path, run_curation, caplog):
    directory = tmp_path / ".downloads"
    (directory / ".cache").mkdir(parents=True)
    (directory / ".cache/a.jsonl.metadata").write_text("4f1c")
    (directory / "a.parquet").write_bytes(make_parquet(ROWS[:2]))
    (directory / "part-0.json").write_text(make_jsonl(ROWS[2:]), encoding="utf-8")
    skipped_names = ("b.gz", "dataset_info.json", "schema.json")
    for name in skipped_names:
        (directory / name).write_text(json.dumps({"features": {"text": {"dtype": "string"}}}, indent=2))
    summary = run_curation(directory)
    assert (summary.records, summary.kept) == (3, 3)
    assert "Skipped 3 of the files" in caplog.text
    assert all(f"{directory}/{name}" in caplog.text for name in skipped_names)


def test_a_file_name_that_is_not_utf8_is_refused(tmp_path, run_curation):
    path = tmp_path / os.fsdecode(b"\xb3.jsonl")
    try:
        path.write_text(JSONL, encoding="utf-8")
    except OSError:
        pytest.skip("the file system only accepts UTF-8 names")
    with pytest.raises(vernacorpus.UserError, match=r"is not UTF-8\. Rename"):
        run_curation(path)


def test_records_without_a_whole_page_are_rejected(tmp_path, curate_bytes):
    rejected_records = [
        make_warc_record("https://a.example/x", b"", status=404),
        make_warc_record("https://a.example/y", b"PK", "application/zip"),
        RECORDS[0].replace(b"WARC-Date", b"WARC-Truncated: length\r\nWARC-Date"),
        make_warc_record("https://a.example/z", b"<p>a" * 300_000),
    ]
    curate_bytes(b"".join(RECORDS + rejected_records))
    reasons = [row["reason"] for row in read_rejects(tmp_path / "workspace")]
    assert reasons == ["http_status", "not_html", "truncated", "too_large"]


@pytest.mark.parametrize("seed", range(5))
def test_shards_of_any_size_hold_each_record_once(read_bytes, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(shards, "MIN_SHARD_BYTES", 1)
    monkeypatch.setattr(shards, "MAX_SHARD_BYTES", rng.randrange(40, 900))
    urls = [f"https://a.example/{index}" for index in range(40)]
    rows = [{"url": url, "text": rng.randbytes(rng.randrange(200)).hex()} for url in urls]
    records = [make_warc_record(url, rng.randbytes(99) + b"\x1f\x8b\x08") for url in urls]
    contents = [
        make_jsonl(rows).encode(),
        make_parquet(rows),
        b"".join(records),
        b"".join(map(gzip.compress, records)),
        b"".join(map(gzip.compress, [*records[:10], b"".join(records[10:30]), *records[30:]])),
        compress_blocks(b"".join(records), rng.randrange(50, 900)),
    ]
    for content in contents:
        assert len(content) > shards.MAX_SHARD_BYTES
        assert [record.url for record in read_bytes(content)] == urls


@pytest.mark.parametrize(
    "header_lines", [b"X: " + b"a" * 2_000_000, b"X: a" + b"\r\n a" * 200_000], ids=["long", "many"]
)
@pytest.mark.parametrize("first_line", [b"WARC/1.0\r\n", b"200 OK\r\n"], ids=["warc", "http"])
def test_oversized_headers_are_rejected_and_the_next_record_is_read(read_bytes, first_line, header_lines):
    record = make_warc_record("https://site.example/a", b"a" * 3_000_000)
    oversized = record.replace(first_line, first_line + header_lines + b"\r\n")
    rejected, following = read_bytes(oversized + make_warc_record("https://site.example/b", b"<p>b"))
    assert rejected.error == ("broken_record", "the record's headers exceed 524,288 bytes")
    assert following.body == b"<p>b"
