import gzip
import json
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

CHINESE_ITEM = "研究人员表示，这种新型芯片能够按照类型对细胞进行分类，而且可以用普通的喷墨打印机制造。"
STEM = "Która z poniższych odpowiedzi najlepiej opisuje główną myśl podanego wyżej fragmentu tekstu oraz zamiar autora"


def distort_text(text):
    return "".join(character for character in text.upper() if unicodedata.category(character)[0] != "P")


def find_matches(directory, texts, evaluation_sets, locales=("pl",)):
    """Curate `texts`, and return the detail of each contaminated one by its index."""
    rows = [{"text": text, "url": f"https://site{index}.example/{index}"} for index, text in enumerate(texts)]
    plan = write_plan(directory, list(locales), decontaminate=evaluation_sets)
    vernacorpus.curate(plan, workspace=directory / "w", input=write_jsonl(directory / "in.jsonl", rows))
    rejects = [row for row in read_rejects(directory / "w") if row["reason"] == "contaminated"]
    assert len(rejects) + len(read_corpus(directory / "w")) == len(texts)
    return {int(row["url"].rpartition("/")[2]): row["detail"] for row in rejects}


def test_every_text_field_of_every_format_is_read(tmp_path):
    texts = generate_documents("pl-PL", 5)
    items = [text.splitlines()[1] for text in texts]
    rows = [{"id": 1}, {"choices": [{"label": "A", "answer": distort_text(items[0])}]}]
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))
    (tmp_path / "b").mkdir()
    pq.write_table(pa.table({"question": ["Kto?", "Co?", items[1]]}), tmp_path / "b/test.parquet")
    write_warc(tmp_path / "c.warc.gz", [make_warc_record("https://c.example/", f"<p>{items[2]}</p>".encode())])
    assert find_matches(tmp_path, texts, ["a.jsonl.gz", "b", "c.warc.gz"]) == {
        0: "a.jsonl.gz, line 2",
        1: "b, row 3",
        2: "c.warc.gz, byte 0",
    }


def test_json_documents_tables_and_text_files_are_read(tmp_path, caplog):
    texts = generate_documents("pl-PL", 8)
    # Each item is shorter than a window, so it matches only if it is read as a value of its own.
    items = [" ".join(text.splitlines()[1].split()[:9]).replace(" ", ", ", 1) for text in texts]
    contents = {
        "array.json": json.dumps([{"q": "Kto?"}, {"q": items[0]}], indent=2),
        "object.json": json.dumps({"data": [{"paragraphs": [{"q": items[1]}]}]}, indent=2),
        "lines.json": f'{{"q": "Kto?"}}\n{json.dumps({"q": items[2]})}\n',
        "comma.csv": f'question,answer\r\n"{items[3]}",wielka odpowiedź\r\n',
        "semicolon.csv": f"Test\nPolish\nquestion;answer\n{items[4]};wielka odpowiedź\n",
        "pol_Latn.devtest": f"Kto?\n{items[5]}\n",
        "LICENSE.txt": items[6],
        "newstest.pl": items[7],
    }
    (tmp_path / "s").mkdir()
    for name, content in contents.items():
        (tmp_path / "s" / name).write_text(content, encoding="utf-8", newline="")
    assert find_matches(tmp_path, texts, ["s"]) == {
        0: "s, array.json, item 2",
        1: "s, object.json, item 1",
        2: "s, lines.json, line 2",
        3: "s, comma.csv, row 2",
        4: "s, semicolon.csv, row 4",
        5: "s, pol_Latn.devtest, line 2",
    }
    assert "newstest.pl" in caplog.text
    assert find_matches(tmp_path, texts, ["s/newstest.*"]) == {7: "newstest.*, line 1"}


def test_any_run_of_13_words_matches_and_a_run_of_8_does_not(tmp_path):
    item_words = generate_documents("pl-PL", 1, seed=1)[0].split()
    runs = [item_words[start : start + length] for length in (13, 8) for start in range(20, 26)]
    texts = [f"{text} {' '.join(run)}." for text, run in zip(generate_documents("pl-PL", 12), runs, strict=True)]
    write_jsonl(tmp_path / "test.jsonl", [{"passage": " ".join(item_words)}])
    assert sorted(find_matches(tmp_path, texts, ["test.jsonl"])) == list(range(6))


def test_scripts_without_spaces_are_matched(tmp_path):
    texts = [get_article_text("th-TH", index) for index in range(2)]
    items = [texts[0].splitlines()[1].replace(" ", "")[7:120], distort_text(CHINESE_ITEM)]
    texts[1] += f" {CHINESE_ITEM}"
    write_jsonl(tmp_path / "test.jsonl", [{"sentence": item} for item in items])
    assert find_matches(tmp_path, texts, ["test.jsonl"], ["th"]) == {0: "test.jsonl, line 1", 1: "test.jsonl, line 2"}


def test_short_and_formulaic_items_match_nothing(tmp_path):
    texts = generate_documents("pl-PL", 4)
    passage = " ".join(texts[3].splitlines()[:3])
    instruction = "Przeczytaj uważnie poniższe pytanie i wybierz jedną poprawną odpowiedź z listy."
    questions = [" ".join(text.split()[:8]) for text in generate_documents("pl-PL", 8, seed=1)]
    rows = [
        {"instruction": instruction, "question": f"{STEM} {question}", "answer": "Nie wiem, co to jest."}
        for question in questions
    ]
    rows += [{"prompt": f"{passage} {question}"} for question in questions]
    write_jsonl(tmp_path / "test.jsonl", rows)
    for index, addition in enumerate([f"{STEM}?", instruction, "Nie wiem, co to jest."]):
        texts[index] += f" {addition}"
    assert find_matches(tmp_path, texts, ["test.jsonl"]) == {3: "test.jsonl, line 9"}


@pytest.mark.parametrize(
    ("content", "message"), [(None, "there is no"), ('{"a": "b"}\n{"a', "line 2 is not JSON"), ("a,b\n", "is not WARC")]
)
def test_unreadable_set_is_an_error(tmp_path, content, message):
    if content:
        (tmp_path / "test.jsonl").write_text(content)
    with pytest.raises(vernacorpus.UserError, match=message):
        find_matches(tmp_path, generate_documents("pl-PL", 1), ["test.jsonl"])


def test_mix_refuses_a_corpus_that_predates_a_change_of_the_set(tmp_path):
    texts = generate_documents("pl-PL", 2)
    write_jsonl(tmp_path / "test.jsonl", [{"text": "Tak."}])
    assert find_matches(tmp_path, texts, ["test.jsonl"]) == {}
    write_jsonl(tmp_path / "test.jsonl", [{"text": texts[0]}])
    with pytest.raises(vernacorpus.UserError, match="Run `vernacorpus curate`"):
        vernacorpus.mix(tmp_path / "plan.yaml", workspace=tmp_path / "w")
