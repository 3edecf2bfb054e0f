"""Time and peak memory of the corpus-wide steps, on generated documents.

python benchmarks/dedup.py [--sizes 100000 1000000] [--copies 100000] [--directory DIR]

A tenth of the documents are near duplicates, a tenth are English, and a tenth of the sites end each page with a notice.
The largest size is run once more with `--copies` of its documents as copies of one page, half of them edited.
The stages before dedup run first, on all cores. Dedup then runs in a separate process, with one worker.
"""

import argparse
import json
import multiprocessing
import random
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import vernacorpus
from vernacorpus.demo_web.sites import load_articles
from vernacorpus_curation import pipeline
from vernacorpus_curation.dedup.stage import deduplicate_corpus
from vernacorpus_curation.stages.runner import read_file

PLAN = {"name": "dedup", "locales": ["pl", "en"]}


class StopCuration(Exception):
    """Ends `curate` before it publishes."""


def generate_documents(count: int, copy_count: int) -> Iterator[dict[str, str]]:
    rng = random.Random(0)
    vocabularies = {
        tag: re.findall(r"\w+", json.dumps(load_articles()[tag], ensure_ascii=False).lower()) for tag in ("pl-PL", "en")
    }

    def make_paragraph(tag: str) -> str:
        sentences = [rng.choices(vocabularies[tag], k=rng.randint(6, 22)) for _ in range(rng.randint(1, 3))]
        if rng.random() < 0.3:
            sentences[0].insert(3, str(int(10 ** rng.uniform(0, 5))))
        return " ".join(" ".join(sentence).capitalize() + "." for sentence in sentences)

    def make_page(tag: str) -> str:
        return "\n".join(make_paragraph(tag) for _ in range(6))

    def append_words(text: str) -> str:
        return f"{text} {' '.join(rng.choices(text.split(), k=3))}."

    copied_text = make_page("pl-PL")
    notices = [make_paragraph("pl-PL") for _ in range(1000)]
    last_text = make_page("pl-PL")
    for index in range(count):
        site = rng.randrange(count // 50)
        if rng.random() < copy_count / count:
            text = append_words(copied_text) if index % 2 else copied_text
        elif index % 10 == 5:
            text = append_words(last_text)
        elif index % 10 == 0:
            text = make_page("en")
        else:
            text = last_text = make_page("pl-PL") + ("\n" + notices[site // 10 % 1000] if site % 10 == 0 else "")
        yield {"url": f"https://site{site}.example/{index}", "text": text}


def run_earlier_stages(directory: Path, count: int, copy_count: int) -> None:
    (directory / "plan.yaml").write_text(json.dumps(PLAN))
    with (directory / "input.jsonl").open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in generate_documents(count, copy_count))
    with patch.object(pipeline, deduplicate_corpus.__name__, side_effect=StopCuration), suppress(StopCuration):
        vernacorpus.curate(directory / "plan.yaml", workspace=directory / "run", input=directory / "input.jsonl")


def measure_dedup(directory: Path) -> dict:
    result = {}

    def time_dedup(stages, *arguments):
        start_time = time.perf_counter()
        start_cpu_time = time.process_time()
        decisions = deduplicate_corpus(stages, *arguments)
        result["seconds"] = time.perf_counter() - start_time
        result["cpu"] = time.process_time() - start_cpu_time
        result["megabytes"] = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) // 1024
        stage_names = (read_file(stages.workspace, file, ["stage"])["stage"].to_pylist() for file in decisions)
        result["outcomes"] = dict(Counter(name or "kept" for names in stage_names for name in names))
        raise StopCuration

    with patch.object(pipeline, deduplicate_corpus.__name__, time_dedup), suppress(StopCuration):
        vernacorpus.curate(
            directory / "plan.yaml", workspace=directory / "run", input=directory / "input.jsonl", workers=1
        )
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--copies", type=int, default=100_000)
    parser.add_argument("--directory", help="for temporary files, about 5 GB for a million documents")
    options = parser.parse_args()
    runs = [(size, 0) for size in options.sizes] + [(max(options.sizes), options.copies)] * bool(options.copies)
    first_seconds = None
    for count, copy_count in runs:
        with tempfile.TemporaryDirectory(dir=options.directory) as directory:
            run_earlier_stages(Path(directory), count, copy_count)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
                result = executor.submit(measure_dedup, Path(directory)).result()
        first_seconds = first_seconds or result["seconds"]
        print(
            f"{count:>9,} documents, {copy_count:>7,} copies: {result['seconds']:6.1f} s "
            f"({result['seconds'] / first_seconds:.1f}x the first), {result['cpu']:.1f} s of CPU, "
            f"{result['megabytes']:,} MB at most; {result['outcomes']}",
            flush=True,
        )


if __name__ == "__main__":
    main()
