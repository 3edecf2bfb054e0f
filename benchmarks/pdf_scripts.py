"""Print news in two columns with Chromium and LibreOffice, and check that each PDF is read correctly or rejected.

    python benchmarks/pdf_scripts.py DATA_DIRECTORY OUTPUT_DIRECTORY [--first-article 0] [--files 2]

Needs Chromium, LibreOffice Writer and the Noto fonts. PDFs that OUTPUT_DIRECTORY already holds are not printed again.
"""

import argparse
import gzip
import json
import shutil
import subprocess
from collections import defaultdict
from html import escape
from pathlib import Path
from typing import NamedTuple

ARTICLES_PER_FILE = 3
MIN_F1 = 0.95


class Typesetting(NamedTuple):
    # Consecutive files alternate between the fonts.
    fonts: tuple[str, ...]
    is_right_to_left: bool = False


TYPESETTING_BY_LANGUAGE = {
    "arb": Typesetting(fonts=("Noto Naskh Arabic", "Noto Sans Arabic", "DejaVu Sans"), is_right_to_left=True),
    "heb": Typesetting(fonts=("Noto Sans Hebrew", "Noto Serif Hebrew", "DejaVu Sans"), is_right_to_left=True),
    "hin": Typesetting(fonts=("Noto Sans Devanagari", "Noto Serif Devanagari")),
    "ben": Typesetting(fonts=("Noto Sans Bengali", "Noto Serif Bengali")),
    "tha": Typesetting(fonts=("Noto Sans Thai", "Noto Serif Thai")),
    "khm": Typesetting(fonts=("Noto Sans Khmer", "Noto Serif Khmer")),
    "amh": Typesetting(fonts=("Noto Sans Ethiopic", "Noto Serif Ethiopic")),
}
HTML_TEMPLATE = """<!doctype html><meta charset="utf-8">
<body dir="{direction}" style="columns: 2; column-gap: 1cm; font: 11pt '{font}'">{paragraphs}"""
OPEN_DOCUMENT_TEMPLATE = """<?xml version="1.0" encoding="UTF-8"?>
<office:document xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0"
 xmlns:style="urn:oasis:names:tc:opendocument:xmlns:style:1.0"
 xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0"
 xmlns:fo="urn:oasis:names:tc:opendocument:xmlns:xsl-fo-compatible:1.0"
 office:version="1.2" office:mimetype="application/vnd.oasis.opendocument.text">
<office:automatic-styles>
<style:style style:name="P" style:family="paragraph">
<style:paragraph-properties fo:margin-bottom="0.25cm" fo:text-align="{alignment}" style:writing-mode="{mode}"/>
<style:text-properties fo:font-family="{font}" style:font-family-complex="{font}"/></style:style>
<style:style style:name="S" style:family="section"><style:section-properties style:writing-mode="{mode}">
<style:columns fo:column-count="2" fo:column-gap="1cm"/></style:section-properties></style:style>
</office:automatic-styles>
<office:body><office:text><text:section text:style-name="S" text:name="news">{paragraphs}</text:section></office:text>
</office:body></office:document>"""


class Sample(NamedTuple):
    name: str
    paragraphs: list[str]
    font: str
    is_right_to_left: bool


def load_samples(data_directory: Path, first_article: int, file_count: int) -> list[Sample]:
    articles = defaultdict(list)
    with gzip.open(data_directory / "translations/news.jsonl.gz", "rt") as lines:
        for article in map(json.loads, lines):
            articles[article["language"]].append(article["sentences"])
    samples = []
    for language, typesetting in TYPESETTING_BY_LANGUAGE.items():
        for file_index in range(file_count):
            start = first_article + file_index * ARTICLES_PER_FILE
            paragraphs = [
                " ".join(sentences[index : index + 3])
                for sentences in articles[language][start : start + ARTICLES_PER_FILE]
                for index in range(0, len(sentences), 3)
            ]
            font = typesetting.fonts[file_index % len(typesetting.fonts)]
            name = f"{language}-{start}-{font.replace(' ', '')}"
            samples.append(
                Sample(name=name, paragraphs=paragraphs, font=font, is_right_to_left=typesetting.is_right_to_left)
            )
    return samples


def print_with_chromium(samples: list[Sample], directory: Path) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for sample in samples:
            paragraphs = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in sample.paragraphs)
            direction = "rtl" if sample.is_right_to_left else "ltr"
            page.set_content(HTML_TEMPLATE.format(direction=direction, font=sample.font, paragraphs=paragraphs))
            margin = {"top": "2cm", "bottom": "2cm", "left": "2cm", "right": "2cm"}
            page.pdf(path=directory / f"{sample.name}.pdf", format="A4", margin=margin)


def print_with_libreoffice(samples: list[Sample], directory: Path) -> None:
    paths = [directory / f"{sample.name}.fodt" for sample in samples]
    for sample, path in zip(samples, paths, strict=True):
        paragraphs = "".join(f'<text:p text:style-name="P">{escape(text)}</text:p>' for text in sample.paragraphs)
        mode, alignment = ("rl-tb", "end") if sample.is_right_to_left else ("lr-tb", "start")
        path.write_text(
            OPEN_DOCUMENT_TEMPLATE.format(mode=mode, alignment=alignment, font=sample.font, paragraphs=paragraphs)
        )
    profile_option = f"-env:UserInstallation={(directory / 'profile').resolve().as_uri()}"
    command = ["soffice", profile_option, "--headless", "--convert-to", "pdf", "--outdir", directory, *paths]
    subprocess.run(command, check=True, capture_output=True)


def report_sample(sample: Sample, path: Path) -> None:
    from pdf_manuals import compute_f1

    from vernacorpus_core.text.pdf import PdfError, extract_pdf

    try:
        f1 = compute_f1(extract_pdf(path.read_bytes()).text, "\n".join(sample.paragraphs))
        result = f"F1 {f1:.3f}" + ("" if f1 >= MIN_F1 else "  WRONG")
    except PdfError as error:
        result = f"{error.reason}: {error.detail}"
    print(f"{path.parent.name:12} {sample.name:32} {result}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--first-article", type=int, default=0)
    parser.add_argument("--files", type=int, default=2, help="the number of PDFs for each language and program")
    arguments = parser.parse_args()
    samples = load_samples(arguments.data_directory, arguments.first_article, arguments.files)
    printers = {"chromium": print_with_chromium, "libreoffice": print_with_libreoffice}
    for program, print_samples in printers.items():
        directory = arguments.output_directory / program
        directory.mkdir(parents=True, exist_ok=True)
        if missing_samples := [sample for sample in samples if not (directory / f"{sample.name}.pdf").exists()]:
            print_samples(missing_samples, directory)
    for program in printers:
        for sample in samples:
            report_sample(sample, arguments.output_directory / program / f"{sample.name}.pdf")


if __name__ == "__main__":
    main()
