"""Time and peak memory of `mix` and `coverage` on a large corpus.

    python benchmarks/mix.py [--documents 5000000]

A small corpus is curated, and its rows are then repeated with new ids, URLs and sites.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xxhash
from inputs import write_plan
from timing import ROOT, compile_bytecode, time_vernacorpus

from vernacorpus_curation.stages.publish import TALLY_SCHEMA
from vernacorpus_curation.summary import PublishedFile, Summary
from vernacorpus_curation.tables import merge_columns

LOCALE_SHARES = {"en": 0.7, "pl": 0.25, "vi": 0.05}
ROWS_PER_FILE = 10_000
DOCUMENTS_PER_SITE = 25


def write_table(workspace: Path, name: str, table: pa.Table) -> PublishedFile:
    pq.write_table(table, workspace / name, compression="zstd")
    data = (workspace / name).read_bytes()
    return PublishedFile(name=name, size=len(data), rows=len(table), digest=xxhash.xxh3_128_hexdigest(data))


def build_workspace(directory: Path, documents: int) -> None:
    sys.path.append(str(ROOT / "tests"))
    from support import generate_documents, write_jsonl

    rows = [{"text": text} for locale in ("en", "pl-PL", "vi-VN") for text in generate_documents(locale, 500)]
    workspace = directory / "w"
    time_vernacorpus(
        "curate",
        directory / "plan.yaml",
        "--workspace",
        workspace,
        "--input",
        write_jsonl(directory / "in.jsonl", rows),
    )
    summary = Summary.model_validate_json((workspace / "curation.json").read_bytes())
    summary.corpus = []
    summary.kept = 0
    tallies = []
    for locale, share in LOCALE_SHARES.items():
        source_table = pq.read_table(workspace / "corpus" / locale)
        for _ in range(round(documents * share / ROWS_PER_FILE)):
            indexes = np.arange(ROWS_PER_FILE) + summary.kept
            sites = [f"site{index // DOCUMENTS_PER_SITE}.example" for index in indexes]
            urls = [f"https://{site}/{index}" for site, index in zip(sites, indexes, strict=True)]
            identifiers = pa.table({"id": [f"{index:032x}" for index in indexes], "site": sites, "url": urls})
            table = merge_columns(source_table.take(indexes % len(source_table)), identifiers)
            summary.corpus.append(write_table(workspace, f"corpus/{locale}/{summary.kept}.parquet", table))
            summary.kept += ROWS_PER_FILE
            keys = ["locale", "language", "language_script", "genre", "site"]
            sums = table.group_by(keys).aggregate([("tokens", "sum"), ("id", "count")])
            counts = {"tokens": sums["tokens_sum"], "documents": sums["id_count"], "records": sums["id_count"]}
            constants = {"translated": pc.is_null(sums["site"]), "score_band": np.full(len(sums), 0.95)}
            tallies.append(merge_columns(sums.select(keys), pa.table(counts | constants)))
    tally = pa.concat_tables([TALLY_SCHEMA.empty_table(), *tallies], promote_options="default")
    summary.tally = write_table(workspace, "stages/tally.parquet", tally)
    (workspace / "curation.json").write_text(summary.model_dump_json())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--documents", type=int, default=5_000_000)
    options = parser.parse_args()
    compile_bytecode()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        arguments = (write_plan(directory / "plan.yaml", list(LOCALE_SHARES)), "--workspace", directory / "w")
        build_workspace(directory, options.documents)
        coverage = time_vernacorpus("coverage", *arguments, "--json")
        document_count = sum(locale["documents"] for locale in json.loads(coverage.output)["locales"].values())
        print(f"coverage        {coverage}  {document_count:,} documents")
        print(f"coverage --html {time_vernacorpus('coverage', *arguments, '--html', directory / 'report.html')}")
        mix = time_vernacorpus("mix", *arguments)
        print(f"mix             {mix}  {mix.output.splitlines()[0]}")


if __name__ == "__main__":
    main()
