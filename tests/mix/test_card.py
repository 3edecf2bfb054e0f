"""Each statement of the card and of the training-content summary is compared with the exported rows."""

import csv
import math
from collections import Counter

import pyarrow.parquet as pq
import pytest
import yaml
from support import (
    CONTACT,
    generate_documents,
    make_warc_record,
    read_corpus,
    read_rejects,
    write_jsonl,
    write_plan,
    write_warc,
)

import vernacorpus
from vernacorpus_core.workspace.provenance import PROVENANCE_HEADER, Provenance
from vernacorpus_core.workspace.storage import Workspace

FOOTER = '<footer><a href="https://creativecommons.org/licenses/by/4.0/">CC BY</a></footer>'


def write_crawled_pages(workspace):
    """Store pages as the crawler does."""
    Workspace(root=str(workspace), local=workspace / "crawl").create()
    provenance = Provenance(locale="pl", opt_out_checks=("robots.txt", "ai.txt")).to_header()
    records = []
    for index, text in enumerate(generate_documents("pl-PL", 24)):
        body = "".join(f"<p>{line}</p>" for line in text.splitlines())
        page = f"<article>{body}</article>{FOOTER if index % 3 else ''}"
        record = make_warc_record(f"https://www.site{index % 12}.org/{index}", page.encode())
        headers = f"WARC-Date: 2026-0{index % 3 + 1}-01T00:00:00Z\r\n{PROVENANCE_HEADER}: {provenance}"
        records.append(record.replace(b"WARC-Date: 2026-01-01T00:00:00Z", headers.encode()))
    (workspace / "warc").mkdir()
    write_warc(workspace / "warc/a.warc.gz", records)


@pytest.mark.parametrize("sources", [{"crawl"}, {"input"}, {"crawl", "input"}], ids=["crawl", "jsonl", "mixture"])
def test_each_statement_matches_the_rows(tmp_path, sources):
    workspace = tmp_path / "w"
    input_rows = [{"text": text} for text in [*generate_documents("en", 20), "This is far too short to be kept."]]
    input_rows[1] |= {"url": "https://a.example/", "date": "2020-05-06", "license": "CC0"}
    write_jsonl(tmp_path / "test.jsonl", input_rows[:1])
    if "crawl" in sources:
        write_crawled_pages(workspace)
    inputs = [write_jsonl(tmp_path / "a|b.jsonl", input_rows)] if "input" in sources else []
    mix_settings = {"validation": 0.2, "alpha": 0.5, "seed": 3}
    plan = write_plan(tmp_path, ["pl", "en"], decontaminate="test.jsonl", mix=mix_settings, pii={"types": ["email"]})
    vernacorpus.curate(plan, workspace=workspace, input=inputs, workers=1)
    vernacorpus.mix(plan, workspace=workspace)
    train = pq.read_table(workspace / "mix/data/train").to_pylist()
    validation = pq.read_table(workspace / "mix/data/validation").to_pylist()
    rows = list({row["id"]: row for row in train + validation}.values())
    crawled = [row for row in rows if row["file_path"].startswith("warc/")]
    rejects = read_rejects(workspace)
    corpus_count = len(read_corpus(workspace))
    card = (workspace / "mix/README.md").read_text()
    training_content = (workspace / "mix/TRAINING_CONTENT.md").read_text()

    def format_share(count):
        return f"{count} ({count / len(rows):.1%})"

    def count_filled(column):
        return sum(row[column] is not None for row in rows)

    training_tokens = sum(row["tokens"] for row in train)
    labels = sorted({f"{row['language']}_{row['language_script']}" for row in rows})
    opt_out_statements = [
        f"| The page's own headers and markup | {format_share(len(crawled))} |",
        f"| robots.txt, before the page was fetched | {format_share(len(crawled))} |",
    ]
    statements = [
        f"It has {len(rows)} distinct documents.",
        f"has {len(train)} rows and {training_tokens:,} tokens, counted in words.",
        f"The validation split has {len(validation)} other documents.",
        "the exponent 0.5 and the seed 3.",
        "No document occurs more than 4 times.",
        f"The language configs are {', '.join(labels)}.",
        f"| None found | {format_share(len(rows) - count_filled('license'))} |",
        "Masked by pattern in `text` and `title`: email.",
        f"read {corpus_count + len(rejects)} records and kept {corpus_count} documents",
        f"| test.jsonl | {sum(row['reason'] == 'contaminated' for row in rejects)} |",
        f"the builder's contact: {CONTACT}",
        *opt_out_statements,
        *(f"| `{column}` | {format_share(count_filled(column))} |" for column in rows[0]),
    ]
    for identifier, count in Counter(row["license"] for row in rows if row["license"]).items():
        statements.append(f"| {identifier} | {format_share(count)} |")
    for (stage, reason), count in Counter((row["stage"], row["reason"]) for row in rejects).items():
        statements.append(f"| {stage} | {reason.replace('_', r'\_')} | {count} |")
    for locale in {row["locale"] for row in train}:
        tokens = sum(row["tokens"] for row in train if row["locale"] == locale)
        available = sum(row["tokens"] for row in rows if row["locale"] == locale and row not in validation)
        share = tokens / training_tokens
        statements.append(f"| {locale} | {available:,} | {tokens:,} | {share:.1%} | {tokens / available:.2f} |")
    assert [statement for statement in statements if statement not in card] == []
    assert all(statement in training_content for statement in opt_out_statements)
    assert max(Counter(row["id"] for row in train).values()) <= 4
    assert [config["config_name"] for config in yaml.safe_load(card.split("---\n")[1])["configs"]] == [
        "default",
        *labels,
    ]

    input_share = format_share(len(rows) - len(crawled))
    for source, page, statement in [
        ("crawl", card, f"own crawl: {format_share(len(crawled))}."),
        ("crawl", card, "The crawler's name is `vernacorpus`."),
        ("crawl", card, "It fetched them from 2026-01-01 to 2026-03-01."),
        ("crawl", card, "| ai.txt, before"),
        ("crawl", training_content, "From 01/2026 to 03/2026"),
        ("crawl", training_content, f"| crawl | {len(crawled)} | {sum(row['tokens'] for row in crawled):,} | 0 | pl |"),
        ("input", card, f"Documents from input files: {input_share}."),
        ("input", card, "1 have a date, from 2020-05-06 to 2020-05-06."),
        ("input", training_content, f"| a\\|b.jsonl | {input_share} |"),
    ]:
        assert (statement in page) == (source in sources), statement
    site_tokens = Counter()
    for row in crawled:
        site_tokens[row["site"]] += row["tokens"]
    expected_tokens = sorted(site_tokens.values(), reverse=True)[: math.ceil(len(site_tokens) / 10)]
    domains = [
        row
        for row in csv.DictReader((workspace / "mix/top_domains.csv").read_text().splitlines())
        if row["source"] == "crawl"
    ]
    assert [site_tokens[row["domain"]] for row in domains] == [int(row["tokens"]) for row in domains] == expected_tokens
