"""Measures the work that curation avoids: pages outside the plan's languages, and input that it has already curated.

    python benchmarks/incremental_curation.py [DATA] [--warc FILE] [--peer VENV] [--only language growth losses]

`language` times a plan with only Greek and one with only Polish, beside datatrove if --peer is given. `growth` times a
run with 1% more input. `losses` compares the corpus of each single-language plan with and without the prefilter.
"""

import argparse
import gzip
import json
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import batched, chain, islice
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from curate import LARGE_PAGE_COUNT, PAGE_LANGUAGES, time_curate, time_datatrove
from inputs import (
    DEFAULT_DATA,
    HttpResponse,
    generate_page_variants,
    read_html_responses,
    render_page,
    write_all_pages,
    write_plan,
    write_warc,
)
from timing import compile_bytecode, time_vernacorpus

import vernacorpus

TIMED_LOCALES = ("el", "pl")
# Small languages and close relatives, by their names in the news set. The real pages have few of them or none.
NEWS_LOCALES = {"glg": "gl", "bos": "bs", "slk": "sk", "nno": "nn", "kin": "rw", "tir": "ti", "ukr": "uk", "mya": "my"}
ARTICLES_PER_LANGUAGE = 12
PAGES_PER_SMALL_FILE = 20
_PARAGRAPH = re.compile(rb"<p>[^<]{200,}</p>")


def benchmark_language(options: argparse.Namespace, directory: Path) -> None:
    for locale in TIMED_LOCALES:
        plan = write_plan(directory / "plan.yaml", [locale])
        timing = time_curate(directory / locale, plan, options.warc)
        if options.peer:
            peer_timing, _ = time_datatrove(options, options.warc.parent, {locale: PAGE_LANGUAGES[locale]})
            print(f"Only {locale}: {peer_timing.wall_seconds / timing.wall_seconds:.1f}x datatrove")


def benchmark_growth(options: argparse.Namespace, directory: Path) -> None:
    """Add 1% three times: as a file that sorts first, as one that sorts last, and as many small files."""
    added_count = max(1, options.pages // 100)
    pages = generate_page_variants(options.warc, options.pages + 3 * added_count)
    input_directory = directory / "in"
    write_warc(input_directory / "m.warc.gz", islice(pages, options.pages))
    plan = write_plan(directory / "plan.yaml", list(PAGE_LANGUAGES))
    first_timing = time_curate(directory, plan, input_directory, run_count=1)
    for name, pages_per_file in (("a", added_count), ("z", added_count), ("b", PAGES_PER_SMALL_FILE)):
        for index, file_pages in enumerate(batched(islice(pages, added_count), pages_per_file, strict=False)):
            write_warc(input_directory / f"{name}{index}.warc.gz", file_pages)
        timing = time_vernacorpus("curate", plan, "--workspace", directory / "w1-0", "--workers", 1)
        print(f"  {name}*.warc.gz  {timing}  {timing.output.splitlines()[0]}")
        print(f"1% more input: {timing.wall_seconds / first_timing.wall_seconds:.1%} of the first run")


def generate_news_pages(options: argparse.Namespace) -> Iterator[HttpResponse]:
    """Put translated articles into real pages, in place of one paragraph. Every other one is cut to two sentences."""
    lines = gzip.decompress((options.data / "translations/news.jsonl.gz").read_bytes()).splitlines()
    articles = [json.loads(line) for line in lines]
    hosts = (
        body
        for _, _, body in read_html_responses(options.warc)
        if _PARAGRAPH.search(body) and body.decode("utf-8", "ignore").encode() == body
    )
    for language in NEWS_LOCALES:
        language_articles = [article for article in articles if article["language"] == language]
        for index, (article, body) in enumerate(zip(language_articles[:ARTICLES_PER_LANGUAGE], hosts, strict=False)):
            text = "\n".join(article["sentences"][1:3] if index % 2 else article["sentences"])
            head, tail = _PARAGRAPH.split(body, maxsplit=1)
            yield f"https://{language}{index}.example/a", "text/html; charset=utf-8", head + render_page(text) + tail


def read_corpus(workspace: Path) -> dict[str, dict[str, Any]]:
    return {row["id"]: row for path in workspace.glob("corpus/*/*.parquet") for row in pq.read_table(path).to_pylist()}


def benchmark_losses(options: argparse.Namespace, directory: Path) -> None:
    warc = write_warc(directory / "in.warc.gz", chain(read_html_responses(options.warc), generate_news_pages(options)))
    for locale in options.locales:
        corpora = {}
        # The workspace without the prefilter extracts the pages once, for all locales.
        for workspace, has_prefilter in ((directory / "full", False), (directory / locale, True)):
            plan = write_plan(directory / "plan.yaml", [locale], language_prefilter=has_prefilter)
            summary = vernacorpus.curate(plan, workspace=workspace, input=warc)
            corpora[has_prefilter] = read_corpus(workspace)
        lost_count = len(corpora[False].keys() - corpora[True].keys())
        changes = Counter(
            name
            for row_id, row in corpora[True].items()
            for name, value in row.items()
            if corpora[False].get(row_id, {}).get(name) != value
        )
        skipped_share = summary.rejects.get("language/language_prefilter", 0) / summary.records
        print(
            f"Only {locale}: {len(corpora[False]):,} documents, {lost_count} lost, changed values: {dict(changes)}; "
            f"{skipped_share:.1%} of the pages skipped"
        )


BENCHMARKS = {"language": benchmark_language, "growth": benchmark_growth, "losses": benchmark_losses}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--warc", type=Path, help="the pages to use; default: all real pages of DATA")
    parser.add_argument("--peer", type=Path, help="a virtual environment with datatrove")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=["language", "growth"])
    parser.add_argument("--pages", type=int, default=LARGE_PAGE_COUNT, help="the size of the first run of `growth`")
    default_locales = [*TIMED_LOCALES, "ru", "zh", "de", *NEWS_LOCALES.values()]
    parser.add_argument("--locales", nargs="+", default=default_locales, help="the plans of `losses`")
    options = parser.parse_args()
    compile_bytecode()
    # datatrove reads a whole directory, so the pages get one of their own.
    with tempfile.TemporaryDirectory() as warc_directory:
        if options.warc:
            options.warc = Path(shutil.copy(options.warc, warc_directory))
        else:
            options.warc = write_all_pages(options.data, Path(warc_directory))
        for name in options.only:
            with tempfile.TemporaryDirectory() as directory:
                BENCHMARKS[name](options, Path(directory))


if __name__ == "__main__":
    main()
