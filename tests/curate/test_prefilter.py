"""The language prefilter must skip work, and never change the corpus."""

import gzip
import json
import unicodedata
from collections import Counter

import numpy as np
import pytest
from support import generate_documents, get_article_text, make_warc_record, read_corpus, read_rejects, write_plan

import vernacorpus
from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.loader import load_plan
from vernacorpus_core.text.langid.model_selection import LanguageModelSpec
from vernacorpus_core.text.langid.ngram.features import WordAffixes, extract_features
from vernacorpus_core.text.langid.ngram.table import get_index_keys
from vernacorpus_core.text.langid.prefilter import load_prefilter
from vernacorpus_core.text.raw_text import read_raw_text
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation import pipeline
from vernacorpus_curation.stages import prefilter

POLISH = "Mieszkańcy naszej dzielnicy spotkali się wczoraj wieczorem, żeby porozmawiać o remoncie starej szkoły."
GREEK = "Οι κάτοικοι της γειτονιάς συναντήθηκαν χθες το βράδυ για να συζητήσουν την επισκευή του σχολείου."
JAPANESE = "昨日の夜、町の住民が集まって古い学校の修理について話し合いました。"
ENGLISH = "The people of our district met last night to talk about the repairs that the old school needs."
UTF8 = "text/html; charset=utf-8"


def render_page(text, head=""):
    paragraphs = "".join(f"<p>{line}</p>" for line in text.split("\n"))
    return f"<html><head>{head}</head><body><article>{paragraphs}</article></body></html>"


def is_candidate(target, body, content_type=UTF8, **model_fields):
    model = LanguageModelSpec(**{"name": "builtin", "targets": (target,), **model_fields})
    return load_prefilter(model).find_candidates([read_raw_text(body, content_type)])[0]


def encode_forms(text, legacy_encoding):
    """Yield the name, body and Content-Type of each way in which a page can hold `text` beside English."""
    english = "\n".join(generate_documents("en", 3))
    page = render_page(f"{english}\n{text}")
    json_ld = f'<script type="application/ld+json">{json.dumps({"articleBody": text})}</script>'
    yield "bilingual", page.encode(), UTF8
    yield "header charset", page.encode(legacy_encoding, "replace"), f"text/html; charset={legacy_encoding}"
    meta = f'<meta charset="{legacy_encoding}">'
    yield "meta charset", render_page(text, meta).encode(legacy_encoding, "replace"), "text/html"
    yield "utf-16", page.encode("utf-16"), "text/html"
    yield "character references", page.encode("ascii", "xmlcharrefreplace"), UTF8
    yield "mojibake", render_page(text.encode().decode("latin-1")).encode(), UTF8
    yield "decomposed", unicodedata.normalize("NFD", page).encode(), UTF8
    yield "json-ld", render_page(ENGLISH, json_ld).encode(), UTF8
    yield "tag per word", render_page(" ".join(f"<b>{word}</b>" for word in text.split())).encode(), UTF8
    yield "tag per letter", render_page("".join(f"<b>{letter}</b>" for letter in text * 3)).encode(), UTF8
    yield "script in a comment", render_page(text, "<!-- <script> -->").encode(), UTF8
    yield "empty script", render_page(text, "<script src='a'/>").encode(), "application/xhtml+xml"
    yield "upper-case end tag", render_page(text, "<script>a<b</SCRIPT>").encode(), UTF8


@pytest.mark.parametrize(
    ("target", "text", "legacy_encoding"),
    [
        (("pol", "Latn"), POLISH, "iso-8859-2"),
        (("ell", "Grek"), GREEK, "windows-1253"),
        (("jpn", "Jpan"), JAPANESE, "iso-2022-jp"),
    ],
    ids=["Polish", "Greek", "Japanese"],
)
def test_one_sentence_is_found_in_every_form(target, text, legacy_encoding):
    forms = encode_forms(text, legacy_encoding)
    assert [name for name, body, content_type in forms if not is_candidate(target, body, content_type)] == []


@pytest.mark.parametrize("target", [("pol", "Latn"), ("ell", "Grek")])
def test_scripts_and_language_menus_are_not_text(target):
    head = f"<script>messages = ['{POLISH}', '{GREEK}']</script>"
    menu = "<ul><li>Polski</li><li>Ελληνικά</li><li>Deutsch</li></ul>"
    assert not is_candidate(target, render_page(get_article_text("en") + menu, head).encode())
    assert not is_candidate(target, b"<html></html>")


def test_an_inline_tag_does_not_split_a_word():
    body = '<p>Mieszka<span style="x">ń</span>cy <b>Ł</b>odzi<wbr>anie</p><p>raz</p><p>dwa<br>trzy</p>'.encode()
    assert read_raw_text(body, UTF8).split() == ["Mieszkańcy", "Łodzianie", "raz", "dwa", "trzy"]


def test_word_affixes_are_the_keys_of_the_index():
    text = f"  a ab abc it's {POLISH} "
    words = WordAffixes(np.frombuffer(text.encode("utf-32-le"), np.uint32))
    assert np.array_equal(np.stack(list(words.hash_affixes()), axis=1), get_index_keys(extract_features([text]))[:, 1:])


def test_the_script_alone_decides_for_a_language_sample():
    samples = (("pol", POLISH),)
    assert is_candidate(("pol", "Latn"), render_page(ENGLISH).encode(), samples=samples)
    assert not is_candidate(("pol", "Latn"), render_page(GREEK).encode(), samples=samples)


@pytest.fixture
def curate_archive(tmp_path, monkeypatch):
    """Return a function that curates two Polish pages among English ones, and returns the executed task counts."""
    monkeypatch.setattr(prefilter, "_MIN_SHARD_BYTES", 0)
    english_texts = generate_documents("en", 14)
    polish_texts = generate_documents("pl-PL", 2)
    alternate = '<link rel="alternate" hreflang="en" href="https://original.example/en/story">'
    pages = {f"https://site{index}.example/a": render_page(text) for index, text in enumerate(english_texts[2:])}
    pages["https://news.example/en/a"] = render_page(english_texts[0])
    pages["https://original.example/en/story"] = render_page(english_texts[1])
    pages["https://news.example/pl/a"] = render_page(polish_texts[0])
    pages["https://copy.example/pl/story"] = render_page(polish_texts[1], alternate)
    records = [make_warc_record(url, page.encode()) for url, page in pages.items()]

    def curate(name, locales, encode=lambda records: b"".join(map(gzip.compress, records)), **plan_keys):
        if not (input_path := tmp_path / "input.warc").exists():
            input_path.write_bytes(encode(records))
        plan = load_plan(write_plan(tmp_path, locales, **plan_keys))
        workspace = Workspace(root=str(tmp_path / name), local=tmp_path / name)
        return pipeline.curate(plan, workspace, [str(input_path)], workers=1).executed_task_counts

    return curate


def read_sorted_corpus(workspace):
    return sorted(read_corpus(workspace), key=lambda row: row["id"])


@pytest.mark.parametrize(
    "encode",
    [lambda records: b"".join(map(gzip.compress, records)), lambda records: gzip.compress(b"".join(records)), b"".join],
    ids=["gzip by record", "gzip", "plain"],
)
def test_needed_pages_are_extracted_and_the_corpus_is_the_same(tmp_path, curate_archive, encode):
    curate_archive("filtered", ["pl"], encode)
    curate_archive("full", ["pl"], language_prefilter=False)
    assert len(read_corpus(tmp_path / "full")) == 2
    assert read_sorted_corpus(tmp_path / "filtered") == read_sorted_corpus(tmp_path / "full")
    rejects = read_rejects(tmp_path / "filtered")
    assert Counter(row["reason"] for row in rejects) == {"language_prefilter": 12, "other_language": 2}
    assert {row["site"] for row in rejects if row["text"]} == {"news.example", "original.example"}


def test_a_new_language_extracts_the_skipped_pages_once(tmp_path, curate_archive):
    curate_archive("workspace", ["pl"])
    assert not curate_archive("workspace", ["pl"])
    assert curate_archive("workspace", ["pl", "en"])["extract"] == 1
    assert "language_prefilter" not in {row["reason"] for row in read_rejects(tmp_path / "workspace")}
    assert len(read_corpus(tmp_path / "workspace", "en")) >= 10
    assert "extract" not in curate_archive("workspace", ["pl", "en", "de"])


def test_a_plan_that_keeps_very_short_texts_skips_nothing(tmp_path, curate_archive):
    curate_archive("workspace", ["pl"], filters={"min_words": 3})
    assert {row["reason"] for row in read_rejects(tmp_path / "workspace")} == {"other_language"}


def test_an_input_whose_pages_are_all_skipped_is_an_error(tmp_path, curate_archive):
    curate_archive("workspace", ["el"])
    with pytest.raises(UserError, match=r"not extracted \(16\)"):
        vernacorpus.curate(tmp_path / "plan.yaml", workspace=tmp_path / "workspace")
