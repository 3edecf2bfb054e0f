"""Measures the regions that `curate` assigns to held-out news without markup, and lists those of real sites.

    python -m benchmarks.varieties [DATA] [--pages]

With --pages, it prints the locale and the evidence of each Spanish, Portuguese, French and German site in extraction/.
"""

import argparse
import json
import random
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import pyarrow.parquet as pq

import vernacorpus
from benchmarks.inputs import DEFAULT_DATA, write_plan
from benchmarks.variety_data import join_excerpts, read_articles, read_excerpts

NEWS_LOCALES = "es es-AR es-CL es-CO es-ES es-MX es-PE es-VE pt pt-AO pt-BR pt-MZ pt-PT en en-GB en-US".split()
PAGE_LOCALES = [
    *(tag for tag in NEWS_LOCALES if not tag.startswith("en")),
    *"fr fr-BE fr-CA fr-CH fr-FR de de-AT de-CH de-DE".split(),
]
DOCUMENTS_PER_SITE = 10
# The held-out excerpts fill three sites of each variety, so they are regrouped several times.
SHUFFLE_COUNT = 5


def curate_input(directory: Path, locales: list[str], input_path: Path) -> list[dict]:
    plan = write_plan(directory / "plan.yaml", locales, filters="off", dedup="off", translations={"link": False})
    workspace = Path(tempfile.mkdtemp(dir=directory))
    vernacorpus.curate(plan, workspace=workspace, input=[input_path], workers=1)
    return [row for path in workspace.glob("corpus/*/*.parquet") for row in pq.read_table(path).to_pylist()]


def build_samples(data_directory: Path) -> list[dict[str, str]]:
    """Return input rows. `measure` and `expected` only label the result, and are not evidence."""
    groups = [("NTREX", tag, texts, 1) for tag, texts in read_articles(data_directory, is_held_out=True).items()]
    rng = random.Random(0)
    for tag, excerpts in read_excerpts(data_directory, is_held_out=True).items():
        for _ in range(SHUFFLE_COUNT):
            documents = join_excerpts(rng.sample(excerpts, len(excerpts)))
            groups.append(("one document a site", tag, documents, 1))
            groups.append((f"{DOCUMENTS_PER_SITE} documents a site", tag, documents, DOCUMENTS_PER_SITE))
    return [
        {
            "url": f"https://g{group_index}s{index // site_size}-example.com/{index}",
            "text": text,
            "measure": measure,
            "expected": tag,
        }
        for group_index, (measure, tag, texts, site_size) in enumerate(groups)
        for index, text in enumerate(texts[: len(texts) - len(texts) % site_size])
    ]


def measure_news(data_directory: Path, directory: Path) -> None:
    samples = build_samples(data_directory)
    input_path = directory / "news.jsonl"
    input_path.write_text("".join(json.dumps(sample) + "\n" for sample in samples))
    locales = {
        (row["url"], row["locale"][:2]): row["locale"] for row in curate_input(directory, NEWS_LOCALES, input_path)
    }
    results = defaultdict(Counter)
    for sample in samples:
        locale = locales.get((sample["url"], sample["expected"][:2]), "")
        outcome = "right" if locale == sample["expected"] else "wrong" if "-" in locale else "unassigned"
        results[sample["measure"], sample["expected"]][outcome] += 1
        results[sample["measure"], "all"][outcome] += 1
    for (measure, tag), counts in sorted(results.items()):
        shares = (f"{counts[outcome] / counts.total():.1%} {outcome}" for outcome in ("right", "wrong", "unassigned"))
        print(f"{measure}, {tag}: {', '.join(shares)}, of {counts.total()}")


def list_site_regions(data_directory: Path, directory: Path) -> None:
    sites = defaultdict(Counter)
    for row in curate_input(directory, PAGE_LOCALES, data_directory / "extraction/pages.warc.gz"):
        sites[row["language"], row["site"]][f"{row['locale']} {row['variety_evidence'] or ''}".strip()] += 1
    for (language, site), counts in sorted(sites.items()):
        print(language, site, ", ".join(f"{name} ({count})" for name, count in counts.most_common()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", default=DEFAULT_DATA)
    parser.add_argument("--pages", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        (list_site_regions if arguments.pages else measure_news)(arguments.data, Path(directory))


if __name__ == "__main__":
    main()
