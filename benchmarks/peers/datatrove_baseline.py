"""The curation baseline: datatrove running FineWeb-2's recipe from WARC to deduplicated JSONL.

    make .peers/datatrove/.installed
    .peers/datatrove/bin/python datatrove_baseline.py WARC_DIR OUT_DIR --lid lid.176.ftz \
        --configs FINEWEB2_CONFIG_DIR --languages de=deu_Latn en=eng_Latn pl=pol_Latn

One process. Filters run before MinHash, the order that is cheapest for datatrove.
The last line printed is JSON: pages read, documents kept, and CPU seconds per phase.
"""

import argparse
import json
import time
from pathlib import Path

import fasttext
import yaml
from datatrove.pipeline import dedup, filters, formatters
from datatrove.pipeline.dedup.minhash import MinhashConfig, MinhashDedupBuckets, MinhashDedupCluster
from datatrove.pipeline.extractors import Trafilatura
from datatrove.pipeline.readers import JsonlReader, WarcReader
from datatrove.pipeline.writers import JsonlWriter
from loguru import logger


def run_steps(steps, rank=0, world_size=1) -> int:
    stream = None
    for step in steps:
        stream = step(stream, rank, world_size)
    return sum(1 for _ in stream or ())


def extract_documents(documents, rank, world_size):
    # In process: datatrove's own wrapper adds a sandbox process per worker, which only slows it.
    extractor = Trafilatura(favour_precision=True)
    for document in documents:
        extract_documents.page_count += 1
        document.text = extractor.extract(document.text)
        if document.text:
            yield document


def build_quality_filters(label: str, configs: Path) -> list:
    path = configs / f"{label}.yml"
    if not path.exists():  # English has no FineWeb-2 file: the defaults are its thresholds.
        return [filters.GopherRepetitionFilter(), filters.FineWebQualityFilter(), filters.GopherQualityFilter()]
    config = yaml.safe_load(path.read_text())
    return [
        filters.GopherRepetitionFilter(
            language=label,
            dup_para_frac=0,
            dup_line_char_frac=0,
            dup_para_char_frac=0,
            dup_line_frac=config["dup_line_frac"],
            top_n_grams=config["top_n_grams"],
            dup_n_grams=config["dup_n_grams"],
        ),
        filters.FineWebQualityFilter(
            language=label,
            short_line_thr=999,
            char_duplicates_ratio=0.1,
            line_punct_thr=config["line_punct_thr"],
            new_line_ratio=config["new_line_ratio"],
        ),
        filters.GopherQualityFilter(
            language=label,
            max_avg_word_length=config["max_avg_word_length"],
            min_avg_word_length=config["min_avg_word_length"],
            stop_words=config["stopwords"],
            max_non_alpha_words_ratio=config["max_non_alpha_words_ratio"],
            min_stop_words=2,
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warcs")
    parser.add_argument("out")
    parser.add_argument("--lid", required=True)
    parser.add_argument("--configs", type=Path, required=True)
    parser.add_argument("--languages", nargs="+", required=True, metavar="LID_LABEL=FINEWEB2_LABEL")
    args = parser.parse_args()
    logger.remove()
    languages = dict(pair.split("=") for pair in args.languages)
    cpu_seconds: dict[str, float] = {}

    def run_phase(phase, steps, rank=0, world_size=1):
        start = time.process_time()
        count = run_steps(steps, rank, world_size)
        cpu_seconds[phase] = round(cpu_seconds.get(phase, 0) + time.process_time() - start, 2)
        return count

    extract_documents.page_count = 0
    language_filter = filters.LanguageFilter(languages=list(languages))
    language_filter.model._model = fasttext.load_model(args.lid)
    run_phase(
        "extract+langid",
        [
            WarcReader(args.warcs),
            extract_documents,
            language_filter,
            JsonlWriter(f"{args.out}/text", "${language}/${rank}.jsonl.gz"),
        ],
    )
    kept_count = 0
    minhash = MinhashConfig(num_buckets=14, hashes_per_bucket=8, n_grams=5)
    for code, label in languages.items():
        work_directory = f"{args.out}/{label}"
        if not Path(f"{args.out}/text/{code}").exists() or not run_phase(
            "filter",
            [
                JsonlReader(f"{args.out}/text/{code}"),
                *build_quality_filters(label, args.configs),
                JsonlWriter(f"{work_directory}/filtered"),
            ],
        ):
            continue
        run_phase(
            "minhash",
            [
                JsonlReader(f"{work_directory}/filtered"),
                dedup.MinhashDedupSignature(f"{work_directory}/signatures", config=minhash, language=label),
            ],
        )
        for bucket in range(minhash.num_buckets):
            run_phase(
                "minhash",
                [MinhashDedupBuckets(f"{work_directory}/signatures", f"{work_directory}/buckets", config=minhash)],
                bucket,
                minhash.num_buckets,
            )
        run_phase(
            "minhash", [MinhashDedupCluster(f"{work_directory}/buckets", f"{work_directory}/remove", config=minhash)]
        )
        kept_count += run_phase(
            "repair+pii",
            [
                JsonlReader(f"{work_directory}/filtered"),
                dedup.MinhashDedupFilter(f"{work_directory}/remove"),
                formatters.FTFYFormatter(),
                formatters.PIIFormatter(),
                JsonlWriter(f"{work_directory}/final"),
            ],
        )
    print(json.dumps({"pages": extract_documents.page_count, "kept": kept_count, "cpu_seconds": cpu_seconds}))


if __name__ == "__main__":
    main()
