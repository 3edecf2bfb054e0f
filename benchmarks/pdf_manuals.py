"""Compare the text of Debian's PDF manuals with their HTML editions, for vernacorpus and for pdftotext.

    mkdir manuals && cd manuals
    apt-get download installation-guide-amd64 maint-guide-{ca,vi} debian-faq-{it,nl} debian-reference-zh-cn
    for package in *.deb; do dpkg-deb -x $package .; done
    python benchmarks/pdf_manuals.py manuals [NAME...]

Needs poppler-utils and poppler-data. The score is the F1 of letter 8-grams, and the speed is in CPU time.
"""

import argparse
import gzip
import os
import subprocess
import time
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import pypdfium2
import turbohtml

from vernacorpus_core.text.pdf.document import parse_pdf

GRAM_LENGTH = 8


class Manual(NamedTuple):
    name: str
    pdf_path: Path
    html_paths: list[Path]


def count_grams(text: str) -> Counter[str]:
    """Letters include combining marks, which are the vowels of Indic scripts."""
    text = unicodedata.normalize("NFKC", text).casefold()
    non_letters = {ord(character): None for character in set(text) if unicodedata.category(character)[0] not in "LM"}
    letters = text.translate(non_letters)
    return Counter(letters[start : start + GRAM_LENGTH] for start in range(len(letters) - GRAM_LENGTH + 1))


def compute_f1(text: str, expected_text: str) -> float:
    grams = count_grams(text)
    expected_grams = count_grams(expected_text)
    return 2 * (grams & expected_grams).total() / (grams.total() + expected_grams.total())


def iter_manuals(root: Path) -> Iterator[Manual]:
    for pdf_path in sorted(root.glob("usr/share/**/*.*.pdf*")):
        title, language = pdf_path.name.split(".")[:2]
        patterns = (f"*.{language}.html", f"html/*.{language}.html", f"{language}/*.html", "*.html")
        if html_paths := next(filter(None, (sorted(pdf_path.parent.glob(pattern)) for pattern in patterns)), None):
            yield Manual(name=f"{title}.{language}", pdf_path=pdf_path, html_paths=html_paths)


def read_html_text(path: Path) -> str:
    """Return all text of the page but its navigation bars, and the tables of contents that only HTML chapters have."""
    tree = turbohtml.parse(path.read_bytes(), detect_encoding=True)
    for element in tree.select("head, .navheader, .navfooter, .chapter .toc, .appendix .toc"):
        element.extract()
    return tree.text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("names", nargs="*", help="such as install.ko; all manuals by default")
    arguments = parser.parse_args()
    scores = []
    page_count = 0
    own_seconds = 0.0
    for manual in iter_manuals(arguments.directory):
        if arguments.names and manual.name not in arguments.names:
            continue
        body = manual.pdf_path.read_bytes()
        body = gzip.decompress(body) if manual.pdf_path.suffix == ".gz" else body
        page_count += len(pypdfium2.PdfDocument(body))
        start_time = time.process_time()
        result = parse_pdf(body)
        own_seconds += time.process_time() - start_time
        peer_text = subprocess.run(["pdftotext", "-", "-"], input=body, capture_output=True, check=True).stdout.decode()
        expected_text = "\n".join(map(read_html_text, manual.html_paths))
        scores.append([compute_f1(text, expected_text) for text in (result.content.text, peer_text)])
        print(f"{manual.name:28} vernacorpus {scores[-1][0]:.3f}  pdftotext {scores[-1][1]:.3f}  {result.error or ''}")
    own_score, peer_score = map(mean, zip(*scores, strict=True))
    peer_seconds = os.times().children_user + os.times().children_system
    print(f"{'mean':28} vernacorpus {own_score:.3f}  pdftotext {peer_score:.3f}")
    print(f"{page_count:,} pages; per CPU second: {page_count / own_seconds:.0f} and {page_count / peer_seconds:.0f}")


if __name__ == "__main__":
    main()
