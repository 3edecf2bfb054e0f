"""Trains the same language model on equal amounts of differently filtered text, and tests it on edited news.

    python benchmarks/ablation.py DATA_DIRECTORY --peer VENV

It prints a Markdown table of bits per byte. Masking and deduplication are off, so that only the filters differ.
"""

import argparse
import json
import random
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq
import yaml
from byte_model import compute_bits_per_byte
from filters import read_jsonl, write_jsonl
from quality import LANGUAGES_BY_CODE, predict_out_of_fold, read_registers

import vernacorpus
from vernacorpus_core.plan.rule_table import RULES
from vernacorpus_core.text.content import Content

SEED_COUNT = 10
# The training text is this share of the smallest filtered set, so that each seed draws other documents.
TRAINING_SHARE = 0.7
UNFILTERED = "Unfiltered"
DEFAULT = "Default filters"
MACHINE_STAGE = "machine_generated"
# The `scorer` stage has no default bound.
RULE_FAMILIES = [stage for stage in dict.fromkeys(rule.stage for rule in RULES) if stage != "scorer"]


class Language(NamedTuple):
    name: str
    locale: str
    code: str


LANGUAGES = (
    Language(name="Icelandic", locale="is", code="isl"),
    Language(name="Finnish", locale="fi", code="fin"),
    Language(name="Indonesian", locale="id", code="ind"),
    Language(name="Turkish", locale="tr", code="tur"),
)


def read_web_documents(data_directory, language):
    rows = [row for row in read_registers(data_directory) if row["language"] == language.locale]
    return rows or read_jsonl(data_directory / "quality/icelandic.jsonl.gz")


def filter_with_peer(options, language, input_path):
    arguments = [
        *(options.peer / "bin/python", Path(__file__).parent / "peers/datatrove_filters.py", input_path),
        *("--lid", next(options.peer.rglob("lid.176.ftz")), "--language", language.locale),
        *("--config", options.data_directory / f"fineweb2/configs/{language.code}_Latn.yml"),
    ]
    return json.loads(subprocess.run(arguments, check=True, stdout=subprocess.PIPE).stdout)


def filter_with_curate(language, input_path, filters):
    """Return the text of each kept document, by its index in the input."""
    plan = {"name": "ablation", "langid": "builtin", "locales": [language.locale], "filters": filters}
    plan_path = input_path.with_name("plan.yaml")
    plan_path.write_text(yaml.safe_dump(plan | {"dedup": "off", "pii": {"types": "none"}}))
    workspace = input_path.with_name("workspace")
    vernacorpus.curate(plan_path, workspace=workspace, input=input_path, workers=1)
    tables = [pq.read_table(path, columns=["source_id", "text"]) for path in workspace.glob("corpus/**/*.parquet")]
    return {int(row["source_id"]): row["text"] for table in tables for row in table.to_pylist()}


def build_corpora(options, language, directory):
    """Return each row of the table's documents, by their index in the input."""
    rows = read_web_documents(options.data_directory, language)
    texts = [Content.from_text(row["text"]).text for row in rows]
    input_rows = [{"id": str(index), "text": text} for index, text in enumerate(texts)]
    input_path = write_jsonl(directory / "input.jsonl", input_rows)
    corpora = {
        UNFILTERED: dict(enumerate(texts)),
        "datatrove, FineWeb-2": {index: texts[index] for index in filter_with_peer(options, language, input_path)},
        "Language identification only": filter_with_curate(language, input_path, "off"),
    }
    # The shipped machine_generated_score is fitted on these documents, so cross-validation replaces it.
    is_machine = predict_out_of_fold(rows) if language.locale in LANGUAGES_BY_CODE else np.zeros(len(rows), np.bool_)
    for family in (None, *RULE_FAMILIES):
        filters = {rule.name: "off" for rule in RULES if rule.stage in (family, MACHINE_STAGE)}
        documents = filter_with_curate(language, input_path, filters)
        corpora[f"Without `{family}`" if family else DEFAULT] = {
            index: text for index, text in documents.items() if family == MACHINE_STAGE or not is_machine[index]
        }
    return corpora


def join_documents(documents, indexes):
    return "\n".join(documents[index] for index in indexes if index in documents).encode()


def evaluate_language(options, language):
    """Return a heading and the cells of one column. All corpora share each seed's order of documents."""
    with tempfile.TemporaryDirectory() as directory:
        corpora = build_corpora(options, language, Path(directory))
    articles = read_jsonl(options.data_directory / "translations/news.jsonl.gz")
    test_data = "\n".join(" ".join(row["sentences"]) for row in articles if row["language"] == language.code).encode()
    indexes = list(corpora[UNFILTERED])
    sizes = {name: len(join_documents(documents, indexes)) for name, documents in corpora.items()}
    training_size = int(TRAINING_SHARE * min(sizes.values()))
    orders = [random.Random(seed).sample(indexes, len(indexes)) for seed in range(SEED_COUNT)]
    results = {}
    for name, documents in corpora.items():
        samples = (join_documents(documents, order)[:training_size] for order in orders)
        results[name] = np.array([compute_bits_per_byte(sample, test_data) for sample in samples])
    cells = {}
    for name, bits in results.items():
        differences = 1000 * (bits - results[DEFAULT])
        value = f"{differences.mean():+.1f} ± {differences.std(ddof=1):.1f}"
        if name == DEFAULT:
            value = f"**{bits.mean():.3f} ± {bits.std(ddof=1):.3f}**"
        cells[name] = f"{value} ({sizes[name] / sizes[UNFILTERED]:.0%})"
    return f"{language.name}, {training_size // 1000:,} kB", cells


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--peer", type=Path, required=True)
    options = parser.parse_args()
    columns = dict(evaluate_language(options, language) for language in LANGUAGES)
    print("The bold row is in bits per byte. The others are differences from it, in thousandths of a bit per byte.")
    print(
        f"Each cell has the mean and standard deviation of {SEED_COUNT} seeds, and the share of bytes that is kept.\n"
    )
    print(f"| Training text | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name in next(iter(columns.values())):
        print(f"| {name} | {' | '.join(cells[name] for cells in columns.values())} |")


if __name__ == "__main__":
    main()
