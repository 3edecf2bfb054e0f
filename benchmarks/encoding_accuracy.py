"""Counts the correctly decoded files of the encodings set, and compares with trafilatura, which must be installed.

    python -m benchmarks.encoding_accuracy [DATA]

Files in an encoding that browsers do not support are skipped.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import turbohtml

from benchmarks.inputs import DEFAULT_DATA
from vernacorpus_core.text.parsing import parse_html

# The WHATWG labels of Python codecs, where the two names differ.
_WHATWG_LABELS = {"cp932": "shift_jis", "cp949": "euc-kr", "mac-cyrillic": "x-mac-cyrillic", "utf-8-sig": "utf-8"}
_WHATWG_LABELS |= {"euc_jp": "euc-jp", "euc_kr": "euc-kr", "iso2022_jp": "iso-2022-jp"}
_UNSUPPORTED_ENCODINGS = ("cp855", "johab", "iso2022_kr")


def decode_with_vernacorpus(body: bytes) -> str:
    return parse_html(body, "text/html").text


def decode_with_trafilatura(body: bytes) -> str:
    from trafilatura.utils import decode_file

    return turbohtml.parse(decode_file(body)).text


def find_misdecoded_files(data_directory: Path, decode_text: Callable[[bytes], str]) -> tuple[list[str], int]:
    """Return the files whose text matches neither Python's nor a browser's decoder, and the number of files tried."""
    directory = data_directory / "encodings"
    lines = (directory / "gold.jsonl").read_text(encoding="utf-8").splitlines()
    rows = [row for row in map(json.loads, lines) if row["encoding"] not in _UNSUPPORTED_ENCODINGS]
    misdecoded_files = []
    for row in rows:
        body = (directory / row["file"]).read_bytes()
        encoding = row["encoding"]
        expected_trees = (
            turbohtml.parse(body.decode(encoding, "replace")),
            turbohtml.parse(body, encoding=_WHATWG_LABELS.get(encoding, encoding)),
        )
        expected_words = [tree.text.lstrip("\ufeff").split() for tree in expected_trees]
        if decode_text(body).lstrip("\ufeff").split() not in expected_words:
            misdecoded_files.append(row["file"])
    return misdecoded_files, len(rows)


if __name__ == "__main__":
    for name, decoder in (("vernacorpus", decode_with_vernacorpus), ("trafilatura", decode_with_trafilatura)):
        failures, file_count = find_misdecoded_files(Path(sys.argv[1]) if sys.argv[1:] else DEFAULT_DATA, decoder)
        print(f"{name}: {file_count - len(failures)} of {file_count} correct", *failures, sep="\n  ")
