import random

import pytest
from support import (
    get_article_text,
    make_warc_record,
    read_corpus,
    read_rejects,
    write_jsonl,
    write_plan,
    write_warc,
)

import vernacorpus
from vernacorpus_core.errors import UserError
from vernacorpus_curation.review.labels import read_labels

WORDS = sorted(
    {word for index in range(4) for word in get_article_text("pl-PL", index).lower().split() if word.isalpha()}
)
# These stand for the wording of a translation engine.
MACHINE_WORDS = ["twój", "możesz", "doświadczenie", "dostarcza", "wspaniały", "upewnij", "odpowiedni", "również"]


def generate_text(rng, extra_words=()):
    sentences = []
    for _ in range(6):
        words = (
            rng.sample(WORDS, 8) + rng.sample(["i", "w", "na", "się", "że"], 2) + rng.sample(extra_words or WORDS, 2)
        )
        sentences.append(" ".join(rng.sample(words, len(words))).capitalize() + ".")
    return " ".join(sentences)


def make_page(url, text, language_tag="pl"):
    return make_warc_record(url, f'<html lang="{language_tag}"><body><article><p>{text}</p></article></html>'.encode())


def make_crawl(marked_words):
    """Ten sites have markup, and `hidden.example` has the same wording on six of its eight pages."""
    rng = random.Random(0)
    records = [
        make_page(f"https://marked{index % 10}.example/{index}", generate_text(rng, marked_words), "pl-x-mtfrom-en")
        for index in range(40)
    ]
    records += [make_page(f"https://human{index % 20}.example/{index}", generate_text(rng)) for index in range(60)]
    records += [
        make_page(f"https://hidden.example/{index}", generate_text(rng, MACHINE_WORDS if index < 6 else ()))
        for index in range(8)
    ]
    return records


def run_curation(directory, *record_lists, **plan_keys):
    directory.mkdir(exist_ok=True)
    paths = [write_warc(directory / f"{index}.warc.gz", records) for index, records in enumerate(record_lists)]
    plan_path = write_plan(directory, ["pl"], **plan_keys)
    return vernacorpus.curate(plan_path, workspace=directory / "w", input=paths, workers=1)


def read_scores(directory):
    return {row["url"]: row["machine_generated_score"] for row in read_corpus(directory / "w")}


def test_marked_sites_expose_an_unmarked_one_and_the_report_names_its_key(tmp_path):
    records = make_crawl(MACHINE_WORDS)
    summary = run_curation(tmp_path, records)
    scores = read_scores(tmp_path)
    assert len(scores) == 60 and all("//human" in url for url in scores)
    reasons = [row["reason"] for row in read_rejects(tmp_path / "w") if "hidden" in row["url"]]
    assert sorted(reasons) == ["machine_generated_site"] * 2 + ["max_machine_generated_score"] * 6
    assert "40 pages in pol" in summary.notes[0]

    coverage = vernacorpus.coverage(tmp_path / "plan.yaml", workspace=tmp_path / "w", html=tmp_path / "report.html")
    sites = coverage.locales["pl"].rejected_sites
    assert len(sites) == 11 and sites["hidden.example"].documents == 8
    assert sites["hidden.example"].plan_key == "translations: {human_sites: [hidden.example]}"
    assert sites["hidden.example"].plan_key in (tmp_path / "report.html").read_text()

    run_curation(tmp_path, records, translations={"human_sites": ["hidden.example"]})
    assert sum("hidden" in url for url in read_scores(tmp_path)) == 8

    run_curation(tmp_path / "reversed", records[:50:-1], records[50::-1])
    assert read_scores(tmp_path / "reversed") == scores


def test_a_model_that_fails_on_held_out_sites_is_not_used(tmp_path):
    summary = run_curation(tmp_path, make_crawl(marked_words=()))
    assert list(read_scores(tmp_path).values()) == [None] * 68
    assert "not used" in summary.notes[0]


def test_machine_made_labels_train_the_score(tmp_path):
    rng = random.Random(0)
    labels = [{"text": generate_text(rng), "good": True} for _ in range(24)]
    labels += [{"text": generate_text(rng, MACHINE_WORDS), "machine": True} for _ in range(24)]
    plan_path = write_plan(tmp_path, ["pl"], filters={"min_quality_score": "off"})
    labels_path = write_jsonl(tmp_path / "labels.jsonl", labels)
    result = vernacorpus.calibrate(plan_path, workspace=tmp_path / "w", locale="pl", labels=labels_path)
    assert (result.machine, result.has_machine_model) == (24, True) and result.machine_detected > 20
    rows = [
        {"url": f"https://s{index}.example/", "text": generate_text(rng, words)}
        for index, words in enumerate([(), MACHINE_WORDS])
    ]
    filters = dict.fromkeys(result.bounds, "off")
    vernacorpus.curate(
        write_plan(tmp_path, ["pl"], filters=filters),
        workspace=tmp_path / "w",
        input=write_jsonl(tmp_path / "in.jsonl", rows),
        workers=1,
    )
    assert list(read_scores(tmp_path)) == ["https://s0.example/"]
    assert [row["reason"] for row in read_rejects(tmp_path / "w")] == ["max_machine_generated_score"]


def test_a_label_cannot_be_good_and_machine_made(tmp_path):
    path = write_jsonl(tmp_path / "labels.jsonl", [{"text": "Tekst.", "good": True, "machine": True}])
    with pytest.raises(UserError, match="line 1 has both"):
        read_labels([path], "pl")
