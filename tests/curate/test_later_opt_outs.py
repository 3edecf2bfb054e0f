"""The newest input record of a URL decides whether the page has opted out."""

import pytest
from support import generate_documents, make_warc_record, read_corpus, write_warc

TEXTS = generate_documents("pl-PL", 2)


def make_record(path, text, month, directive):
    html = f'<meta name="robots" content="{directive}"><article><p>{text.replace(chr(10), "<p>")}</article>'
    record = make_warc_record(f"https://gazeta.pl/{path}", html.encode())
    return record.replace(b"2026-01-01T", f"2026-{month:02}-01T".encode())


@pytest.mark.parametrize(
    ("directives", "is_kept"),
    [(["all", "noai"], False), (["noai", "all"], True), (["all", "noai", "all"], True), (["all", "noindex"], True)],
)
def test_a_newer_record_that_opts_out_removes_the_older_ones(run_curation, tmp_path, directives, is_kept):
    records = [make_record("a", TEXTS[0], month, directive) for month, directive in enumerate(directives, 1)]
    run_curation(write_warc(tmp_path / "input.warc.gz", [*reversed(records), make_record("b", TEXTS[1], 1, "all")]))
    assert {row["text"] for row in read_corpus(tmp_path / "workspace")} == set(TEXTS if is_kept else TEXTS[1:])
