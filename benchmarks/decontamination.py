"""Plants FLORES sentences in web documents, and counts the planted and the other documents that are matched.

    python benchmarks/decontamination.py DATA_DIRECTORY

The evaluation set is from langid/flores.tsv.gz. The documents are those of quality/hplt-excerpts.jsonl.gz and
quality/registers.jsonl.xz. Every second one gets a sentence of its language in upper case and without punctuation.
"""

import gzip
import json
import lzma
import sys
import tempfile
import unicodedata
from collections import defaultdict
from pathlib import Path

import pyarrow as pa

from vernacorpus_core.plan.locales import read_locale
from vernacorpus_core.text.unicode import clean_text
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.decontamination.stage import find_contamination, index_evaluation_sets
from vernacorpus_curation.stages.runner import StageOutput, StageRunner, read_file

MIN_LANGUAGE_DOCUMENTS = 100
MAX_LANGUAGE_DOCUMENTS = 300


def get_language(label: str) -> str | None:
    locale = read_locale(label.partition("_")[0])
    return locale.language if locale else None


def read_documents(data_directory: Path) -> dict[str | None, list[str]]:
    documents = defaultdict(list)
    lines = gzip.decompress((data_directory / "quality/hplt-excerpts.jsonl.gz").read_bytes()).splitlines()
    lines += lzma.decompress((data_directory / "quality/registers.jsonl.xz").read_bytes()).splitlines()
    for row in map(json.loads, lines):
        documents[get_language(row.get("language") or row["lang"])].append(row["text"][:3000])
    return documents


def measure_matching(data_directory: Path, directory: Path) -> None:
    documents = read_documents(data_directory)
    sentences_by_label = defaultdict(list)
    for line in gzip.decompress((data_directory / "langid/flores.tsv.gz").read_bytes()).decode().splitlines():
        label, _, sentence = line.partition("\t")
        if len(documents.get(get_language(label), ())) >= MIN_LANGUAGE_DOCUMENTS:
            sentences_by_label[label].append(sentence)
    rows = [json.dumps({"sentence": sentence}) for sentences in sentences_by_label.values() for sentence in sentences]
    (directory / "flores.jsonl").write_text("\n".join(rows))
    labels = []
    texts = []
    for label, sentences in sentences_by_label.items():
        for index, text in enumerate(documents[get_language(label)][:MAX_LANGUAGE_DOCUMENTS]):
            if index % 2:
                sentence = "".join(c for c in sentences[index // 2].upper() if unicodedata.category(c)[0] != "P")
                text = f"{text[: len(text) // 2]} {sentence} {text[len(text) // 2 :]}"
            labels.append((label, bool(index % 2)))
            texts.append([clean_text(text)])
    workspace = Workspace(root=str(directory), local=directory)
    output = StageOutput(workspace=workspace, stage="documents", key="0", code_version="")
    output.write(pa.table({"blocks": texts, "title": [""] * len(texts), "stage": pa.nulls(len(texts), pa.string())}))
    runner = StageRunner(workspace)
    indexes = index_evaluation_sets(runner, [str(directory / "flores.jsonl")])
    (result,) = find_contamination(runner, indexes, output.files)
    outcomes = defaultdict(list)
    for (label, is_planted), detail in zip(labels, read_file(workspace, result)["detail"].to_pylist(), strict=True):
        for name in (label, "all"):
            outcomes[name, is_planted].append(detail is not None)
    for name in (*sentences_by_label, "all"):
        planted = outcomes[name, True]
        others = outcomes[name, False]
        print(f"{name}: {sum(planted)} of {len(planted)} planted, {sum(others)} of {len(others)} others")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        measure_matching(Path(sys.argv[1]), Path(temporary_directory))
