"""Pages for the language tests, as WARC records."""

from support import make_warc_record

from vernacorpus_core.workspace.provenance import PROVENANCE_HEADER, Provenance


def make_page_record(url, text, lang=None, head="", headers="", **provenance):
    body = "".join(line if line.startswith("<") else f"<p>{line}</p>" for line in text.split("\n"))
    lang_attribute = f" lang={lang}" if lang else ""
    html = f"<html{lang_attribute}><head>{head}</head><body><main>{body}</main>"
    record = make_warc_record(url, html.encode(), headers=headers)
    return record.replace(
        b"WARC-Date", f"{PROVENANCE_HEADER}: {Provenance(**provenance).to_header()}\r\nWARC-Date".encode(), 1
    )
