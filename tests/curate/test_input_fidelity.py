"""Rows of JSONL and Parquet files reach the corpus with their white space, their code and their own columns."""

import datetime
import json
import random
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import (
    generate_documents,
    get_article_text,
    make_warc_record,
    read_corpus,
    read_rejects,
    write_jsonl,
    write_plan,
    write_warc,
)

import vernacorpus
from vernacorpus_core.text.content import BlockKind, Content
from vernacorpus_curation.readers.source_metadata import get_source_value, select_source_columns

GERMAN_PARAGRAPHS = (
    "Wer eine große Datei verarbeiten möchte, sollte sie nicht auf einmal in den Speicher laden. Es ist meist besser, "
    "sie Zeile für Zeile zu lesen, weil das Programm dann auch auf einem kleinen Rechner ohne Probleme läuft.",
    "Die folgende Funktion zeigt, wie das in der Praxis aussieht. Sie öffnet die Datei, zählt die Wörter und gibt am "
    "Ende das Ergebnis zurück, ohne dass wir uns um das Schließen kümmern müssen.",
    "Nach dem Aufruf steht die Anzahl in einer Variablen. Man kann sie ausgeben oder mit den Werten aus anderen "
    "Dateien vergleichen, um die längste von ihnen zu finden.",
)
PYTHON_SOURCE = '''def count_words(path):
    """Return the number of words in the file, which is read one line at a time to save memory."""

    # This comment is written in English, and it is long enough to be identified as English.
    with open(path) as file:
        return sum(len(line.split()) for line in file)'''
LISTINGS = {
    "backticks": f"```python\n{PYTHON_SOURCE}\n```",
    "tildes": f"~~~\n{PYTHON_SOURCE}\n~~~",
    "longer fence": f"````md\n```\n{PYTHON_SOURCE}\n```\n````",
    "bare": PYTHON_SOURCE,
    "spaces": "\n".join(f"    {line}" if line else "" for line in PYTHON_SOURCE.split("\n")),
    "program output": "\tThe following packages will be installed together with all of their dependencies",
}


def curate_rows(directory, rows, locales=("pl",), **plan_keys):
    input_path = write_jsonl(directory / "input.jsonl", rows)
    return curate_input(directory, input_path, locales, **plan_keys)


def curate_input(directory, input_path, locales=("pl",), **plan_keys):
    directory.mkdir(exist_ok=True)
    plan_path = write_plan(directory, list(locales), **plan_keys)
    vernacorpus.curate(plan_path, workspace=directory / "workspace", input=input_path, workers=1)
    return read_corpus(directory / "workspace")


def test_code_in_german_prose_is_unchanged(tmp_path):
    texts = {
        name: "\n\n".join([*GERMAN_PARAGRAPHS[:2], listing, GERMAN_PARAGRAPHS[2]]) for name, listing in LISTINGS.items()
    }
    rows = [{"id": name, "text": text} for name, text in texts.items()]
    corpus = curate_rows(tmp_path, rows, ["de"], dedup="off")
    assert {row["source_id"]: row["text"] for row in corpus} == texts


@pytest.mark.parametrize("name", LISTINGS)
def test_listing_is_one_code_block(name):
    content = Content.from_text(f"{GERMAN_PARAGRAPHS[0]}\n\n{LISTINGS[name]}\n\n{GERMAN_PARAGRAPHS[1]}")
    assert content.kinds == [BlockKind.PARAGRAPH, BlockKind.CODE, BlockKind.PARAGRAPH]


@pytest.mark.parametrize("template", ["\t{}\n", "    {}\n\n", "- Punkt\n    - {}\n", "~~~~~~~~~~\n{}\n"])
def test_indented_prose_is_not_code(template):
    content = Content.from_text("Titel\n\n" + "".join(map(template.format, GERMAN_PARAGRAPHS)))
    assert BlockKind.CODE not in content.kinds


def test_kept_text_comes_out_as_it_went_in(tmp_path):
    rng = random.Random(0)
    spaces = ["", "", " ", "  ", "\t", "\xa0", "\u3000", "    "]
    separators = ["\n", "\n\n", "\r\n", "\r\n\r\n", "\n \n\t\n", "\n\n\n", "\r", "\u2028"]
    # Among paragraphs that are indented too, only syntax marks a listing.
    listings = [listing for listing in LISTINGS.values() if "def " in listing]
    texts = []
    for document in generate_documents("pl-PL", 150):
        blocks = [paragraph.replace(". ", "." + rng.choice([" ", "  ", "\t"])) for paragraph in document.split("\n")]
        if rng.random() < 0.4:
            blocks.insert(rng.randrange(len(blocks)), f"\n\n{rng.choice(listings)}\n\n")
        pieces = [rng.choice(spaces) + block + rng.choice(spaces) + rng.choice(separators) for block in blocks]
        text = rng.choice(["", "\n", " \n\n"]) + "".join(pieces)
        texts.append(unicodedata.normalize(rng.choice(["NFC", "NFD"]), text))
    corpus = curate_rows(tmp_path, [{"id": index, "text": text} for index, text in enumerate(texts)], dedup="off")
    assert len(corpus) > 120
    for row in corpus:
        assert row["text"] == unicodedata.normalize("NFC", texts[int(row["source_id"])])
        assert len(row["paragraph_scores"]) == row["text"].count("\n") + 1


def test_other_columns_are_kept_and_masked(tmp_path):
    columns = {
        "Source": "library",
        "score": 0.5,
        "date": "wczoraj, jan@mail.example",
        "phone": 48601234567,
        "metadata": {"authors": [{"email": "ewa@mail.example"}], "licence": "cc0"},
    }
    rows = [
        {"id": 4111111111111111, "text": get_article_text("pl-PL", 0), **columns},
        {"id": "jan@mail.example/1", "text": get_article_text("pl-PL", 1)},
    ]
    first_row, second_row = curate_rows(tmp_path, rows)
    assert first_row["source_id"] == "4111111111111111"
    assert json.loads(first_row["source_metadata"]) == columns | {
        "date": "wczoraj, <EMAIL>",
        "phone": "<PHONE>",
        "metadata": {"authors": [{"email": "<EMAIL>"}], "licence": "cc0"},
    }
    assert (second_row["source_id"], second_row["source_metadata"]) == ("<EMAIL>/1", None)
    assert get_source_value(first_row["source_metadata"], ["license", "licence"]) == "cc0"
    assert select_source_columns(first_row["source_metadata"], ["source", "absent"]) == '{"source":"library"}'


def test_parquet_values_become_json(tmp_path):
    columns = {
        "text": [get_article_text("pl-PL")],
        "seen": pa.array([datetime.datetime(2024, 5, 6)], pa.timestamp("ns")),
        "score": [float("nan")],
        "digest": [b"\xff\x00"],
        "counts": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())),
    }
    pq.write_table(pa.table(columns), tmp_path / "input.parquet")
    (row,) = curate_input(tmp_path, tmp_path / "input.parquet")
    expected = {"seen": "2024-05-06T00:00:00", "score": None, "digest": "/wA=", "counts": {"a": 1}}
    assert json.loads(row["source_metadata"]) == expected


def test_curating_a_corpus_again_changes_only_its_file_path(tmp_path):
    paragraphs = [*get_article_text("es-MX").split("\n"), "Para más información, escriba a ana@mail.example hoy mismo."]
    html = (
        '<html lang="es-MX"><meta property="article:published_time" content="2021-03-04">'
        '<meta property="og:type" content="article"><title>Noticia</title><article>'
        + "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs)
        + f"<pre>{PYTHON_SOURCE}</pre></article>"
    )
    provenance = (
        b'Vernacorpus-Provenance: {"locale":"es-MX","seed_genre":"government","redirects":["https://b.example/"]}'
    )
    record = make_warc_record("https://a.example/1", html.encode()).replace(b"WARC-Date", provenance + b"\r\nWARC-Date")
    inputs = [
        write_warc(tmp_path / "pages.warc.gz", [record]),
        write_jsonl(tmp_path / "rows.jsonl", [{"id": "r1", "text": get_article_text("pl-PL"), "source": "library"}]),
    ]
    locales = ["es-MX", "es-ES", "pl"]
    first_corpus = curate_input(tmp_path / "first", inputs, locales)
    second_corpus = curate_input(tmp_path / "second", tmp_path / "first/workspace/corpus", locales)
    assert (first_corpus[0]["published"], first_corpus[0]["genre"]) == ("2021-03-04", "government")
    assert len(first_corpus) == 2
    for first_row, second_row in zip(first_corpus, second_corpus, strict=True):
        changed_names = {name for name in first_row if first_row[name] != second_row[name]}
        assert {name for name in changed_names if "score" not in name} <= {"file_path", "tokens"}

    assert len(curate_input(tmp_path / "third", tmp_path / "first/workspace/corpus", locales, exclude="b.example")) == 1


@pytest.mark.parametrize(("dedup", "expected_count"), [("off", 2), (False, 2), ("on", 1)])
def test_dedup_can_be_turned_off(tmp_path, dedup, expected_count):
    corpus = curate_rows(tmp_path, [{"text": get_article_text("pl-PL")}] * 2, dedup=dedup)
    assert (len(corpus), len(read_rejects(tmp_path / "workspace"))) == (expected_count, 2 - expected_count)
