"""Shared test helpers: running the command line, writing plans and inputs, and reading results."""

import gzip
import io
import json
import random
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pyarrow.parquet as pq
import yaml
from warcio.archiveiterator import ArchiveIterator

from vernacorpus.demo_web.sites import load_articles

CONTACT = "https://example.org/tests"


def run_cli(*arguments, cwd=None, env=None):
    command_line = [sys.executable, "-m", "vernacorpus", *map(str, arguments)]
    return subprocess.run(command_line, capture_output=True, text=True, cwd=cwd, env=env, timeout=300, check=False)


def write_plan(directory, locales, **keys):
    path = Path(directory) / "plan.yaml"
    path.write_text(yaml.safe_dump({"name": "test", "contact": CONTACT, "locales": locales, **keys}), encoding="utf-8")
    return path


def get_article_text(locale, index=0):
    """Return one of the demo's articles, as plain text."""
    return "\n".join(load_articles()[locale][index])


def generate_documents(locale, count, seed=0):
    """Generate distinct documents in a language from the words of the demo's articles."""
    rng = random.Random(f"{locale}{seed}")
    words = [word for article in load_articles()[locale] for word in " ".join(article).replace(".", "").split()]
    words = [word for word in words if word.isalpha()]

    def generate_paragraph():
        return " ".join(" ".join(rng.sample(words, rng.randint(7, 12))).capitalize() + "." for _ in range(3))

    return ["\n".join(generate_paragraph() for _ in range(rng.randint(3, 5))) for _ in range(count)]


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path


def make_warc_record(url, body, content_type="text/html; charset=utf-8", status=200, headers=""):
    block = f"HTTP/1.1 {status} OK\r\nContent-Type: {content_type}\r\n{headers}\r\n".encode() + body
    head = (
        f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: {url}\r\nWARC-Date: 2026-01-01T00:00:00Z\r\n"
        f"Content-Type: application/http; msgtype=response\r\nContent-Length: {len(block)}\r\n\r\n"
    )
    return head.encode() + block + b"\r\n\r\n"


def write_warc(path, records):
    path.write_bytes(b"".join(map(gzip.compress, records)))
    return path


def make_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def _read_rows(directory):
    return [row for path in sorted(directory.rglob("*.parquet")) for row in pq.read_table(path).to_pylist()]


def read_corpus(workspace, locale=""):
    return _read_rows(Path(workspace) / "corpus" / locale)


def read_rejects(workspace):
    return _read_rows(Path(workspace) / "rejected")


def read_stored_responses(workspace):
    """Return each response in the workspace's WARC, as (url, provenance, body)."""
    responses = []
    for path in sorted(Path(workspace).glob("warc/**/*.warc.gz")):
        with path.open("rb") as file:
            for record in ArchiveIterator(file):
                if record.rec_type == "response":
                    get_header = record.rec_headers.get_header
                    provenance = json.loads(get_header("Vernacorpus-Provenance"))
                    responses.append((get_header("WARC-Target-URI"), provenance, record.content_stream().read()))
    return responses


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
