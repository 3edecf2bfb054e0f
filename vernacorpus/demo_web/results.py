"""Prints what the demo made of a few of its pages."""

from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from vernacorpus_core.workspace.reasons import is_opt_out
from vernacorpus_curation.coverage.model import Coverage
from vernacorpus_curation.terminal import print_table

_DESCRIPTIONS_BY_URL = {
    "http://amakuru.example/amazi": "A post in Kirundi",
    "http://amakuru.example/icegeranyo.pdf": "A PDF",
    "http://amakuru.example/": "The blog's front page",
    "http://diario.example/": "A page that varies by country",
    "http://przedruki.example/": "A repost",
    "http://przedruki.example/1": "Spam",
}


def print_results(directory: Path, coverage: Coverage) -> None:
    documents = _read_rows(directory / "corpus")
    rejects = _read_rows(directory / "rejected")
    opt_out_count = sum(
        count
        for locale in coverage.locales.values()
        for reason, count in (locale.crawl.skipped if locale.crawl else {}).items()
        if is_opt_out(reason)
    )
    print(
        f"Kept {len(documents)} documents in {len(coverage.locales)} locales, and rejected {len(rejects)}. "
        f"{opt_out_count} more pages opted out, and were not stored."
    )
    table_rows = []
    for url, description in _DESCRIPTIONS_BY_URL.items():
        results = [_format_document(row) for row in documents if row["url"] == url]
        results += [f"rejected: {row['reason']}" for row in rejects if row["url"] == url]
        table_rows += [(description if index == 0 else "", result) for index, result in enumerate(results)]
    print_table(("For example", "Result"), table_rows)


def _read_rows(directory: Path) -> list[dict[str, Any]]:
    return [row for path in sorted(directory.rglob("*.parquet")) for row in pq.read_table(path).to_pylist()]


def _format_document(row: dict[str, Any]) -> str:
    values = [row["page_type"], row["license"] and f"license {row['license']}", f"paragraphs {row['paragraphs']:g}"]
    return f"kept in {row['locale']}: {', '.join(filter(None, values))}"
