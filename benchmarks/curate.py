"""Compares curation with datatrove's FineWeb-2 recipe. Each side is a whole process on one core.

    python benchmarks/curate.py [DATA] [--warc FILE] [--peer VENV] [--turns N] [--only pages text threshold workers]

Without --peer, only vernacorpus is timed.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path
from statistics import median

from inputs import (
    DEFAULT_DATA,
    generate_news_texts,
    generate_page_variants,
    render_page,
    write_all_pages,
    write_plan,
    write_warc,
)
from timing import CORES, ROOT, Timing, compile_bytecode, time_python, time_vernacorpus

# FineWeb-2's label for each locale.
PAGE_LANGUAGES = {
    "de": "deu_Latn",
    "en": "eng_Latn",
    "pl": "pol_Latn",
    "ru": "rus_Cyrl",
    "el": "ell_Grek",
    "zh": "cmn_Hani",
}
TEXT_LANGUAGES = {"ko": "kor_Hang", "th": "tha_Thai", "ja": "jpn_Jpan", "vi": "vie_Latn"}
TEXTS_PER_LANGUAGE = 1000
LARGE_PAGE_COUNT = 20_000
RUN_COUNT = 3


def time_datatrove(
    options: argparse.Namespace, warc_directory: Path, languages: dict[str, str]
) -> tuple[Timing, dict[str, float]]:
    """Return the timing of the whole process, and the CPU seconds of each phase."""
    with tempfile.TemporaryDirectory() as output_directory:
        timing = time_python(
            *(ROOT / "benchmarks/peers/datatrove_baseline.py", warc_directory, output_directory),
            *("--lid", next(options.peer.rglob("lid.176.ftz")), "--configs", options.data / "fineweb2/configs"),
            *("--languages", *(f"{code}={label}" for code, label in languages.items())),
            python=options.peer / "bin/python",
        )
    result = json.loads(timing.output.splitlines()[-1])
    print(f"  datatrove   {timing}  {result['pages']:,} read, {result['kept']:,} kept; {result['cpu_seconds']}")
    return timing, result["cpu_seconds"]


def time_curate(directory: Path, plan: Path, inputs: Path, run_count: int = RUN_COUNT, workers: int = 1) -> Timing:
    """Return the median of `run_count` runs, each in a new workspace."""
    arguments = ("curate", plan, "--input", inputs, "--workers", workers, "--workspace")
    timings = [
        time_vernacorpus(*arguments, directory / f"w{workers}-{index}", cores=CORES[-workers:])
        for index in range(run_count)
    ]
    timing = get_median_timing(timings)
    print(f"  vernacorpus {timing}  {timing.output.splitlines()[0]}")
    return timing


def get_median_timing(timings: list[Timing]) -> Timing:
    return sorted(timings, key=lambda timing: timing.wall_seconds)[len(timings) // 2]


def benchmark_pages(options: argparse.Namespace, directory: Path) -> None:
    warc_directory = directory / "in"
    warc_directory.mkdir()
    shutil.copy(options.pages, warc_directory)
    plan = write_plan(directory / "plan.yaml", list(PAGE_LANGUAGES))
    ratios = []
    # The two sides alternate, so that changes in the machine's load affect both.
    for index in range(options.turns):
        timing = time_curate(directory / str(index), plan, warc_directory)
        if options.peer:
            peer_timing, _ = time_datatrove(options, warc_directory, PAGE_LANGUAGES)
            ratios.append(peer_timing.wall_seconds / timing.wall_seconds)
    if ratios:
        print(f"WARC to corpus: {median(ratios):.1f}x datatrove ({min(ratios):.1f} to {max(ratios):.1f})")


def benchmark_text(options: argparse.Namespace, directory: Path) -> None:
    """Compare all of `curate`, language identification and masking included, with the peer's filters and MinHash."""
    languages = [label[:3] for label in TEXT_LANGUAGES.values()]
    texts = generate_news_texts(options.data, languages, TEXTS_PER_LANGUAGE)
    rows = [{"url": f"https://site{index % 200}.example/{index}", "text": text} for index, text in enumerate(texts)]
    (directory / "in.jsonl").write_text("\n".join(json.dumps(row, ensure_ascii=False) for row in rows))
    timing = time_curate(directory, write_plan(directory / "plan.yaml", list(TEXT_LANGUAGES)), directory / "in.jsonl")
    if options.peer:
        responses = [(row["url"], "text/html; charset=utf-8", render_page(row["text"])) for row in rows]
        write_warc(directory / "in/a.warc.gz", responses)
        _, cpu_seconds = time_datatrove(options, directory / "in", TEXT_LANGUAGES)
        ratio = (cpu_seconds["filter"] + cpu_seconds["minhash"]) / timing.cpu_seconds
        print(f"Filters and dedup in ko, th, ja, vi: {ratio:.1f}x datatrove")


def benchmark_threshold(options: argparse.Namespace, directory: Path) -> None:
    warc = write_warc(directory / "in.warc.gz", generate_page_variants(options.pages, LARGE_PAGE_COUNT))
    first_timing = time_curate(directory, write_plan(directory / "plan.yaml", list(PAGE_LANGUAGES)), warc, run_count=1)
    timings = []
    for min_words in (120, 160, 200):
        plan = write_plan(directory / "plan.yaml", list(PAGE_LANGUAGES), filters={"min_words": min_words})
        timings.append(time_vernacorpus("curate", plan, "--workspace", directory / "w1-0", "--workers", 1))
    rerun_timing = get_median_timing(timings)
    print(f"  new bound   {rerun_timing}  {rerun_timing.output.splitlines()[0]}")
    print(f"A changed threshold: {first_timing.wall_seconds / rerun_timing.wall_seconds:.1f}x our first run")


def benchmark_workers(options: argparse.Namespace, directory: Path) -> None:
    warc = write_warc(directory / "in.warc.gz", generate_page_variants(options.pages, LARGE_PAGE_COUNT))
    plan = write_plan(directory / "plan.yaml", list(PAGE_LANGUAGES))
    one_worker = time_curate(directory, plan, warc, run_count=1, workers=1)
    two_workers = time_curate(directory, plan, warc, run_count=1, workers=2)
    print(f"Two workers: {one_worker.wall_seconds / two_workers.wall_seconds:.2f}x one")


BENCHMARKS = {
    "pages": benchmark_pages,
    "text": benchmark_text,
    "threshold": benchmark_threshold,
    "workers": benchmark_workers,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--warc", type=Path, help="the pages to time; default: all real pages in DATA")
    parser.add_argument("--turns", type=int, default=1, help="how often the two sides alternate on the pages")
    parser.add_argument("--peer", type=Path, help="a virtual environment with datatrove")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=["pages", "text", "threshold"])
    options = parser.parse_args()
    pages_path = options.warc or options.data / "extraction/pages.warc.gz"
    if not pages_path.is_file():
        parser.error(f"{pages_path} does not exist. Name any WARC file: make bench WARC=FILE")
    if not (options.data / "fineweb2/configs").is_dir():
        print(f"{options.data} has no fineweb2/configs, so datatrove uses its default thresholds.")
    compile_bytecode()
    for name in options.only:
        if name == "text" and not (options.data / "translations/news.jsonl.gz").exists():
            print(f"Skipped the text benchmark: {options.data} has no translations/news.jsonl.gz.")
            continue
        with tempfile.TemporaryDirectory() as directory:
            options.pages = options.warc or write_all_pages(options.data, Path(directory, "pages"))
            BENCHMARKS[name](options, Path(directory))


if __name__ == "__main__":
    main()
