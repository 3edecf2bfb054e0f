import csv
import gzip
import json
import random

import pytest
from support import get_article_text, read_corpus, read_rejects, run_cli, write_jsonl, write_plan

import vernacorpus
from vernacorpus.arguments import load_plan_and_workspace
from vernacorpus_core.errors import UserError
from vernacorpus_curation import pipeline
from vernacorpus_curation.review.labels import read_labels

WORDS = sorted(
    {word for index in range(4) for word in get_article_text("pl-PL", index).lower().split() if word.isalpha()}
)


def generate_text(rng, sentence_count, extra_words=()):
    def generate_sentence():
        words = rng.sample(WORDS, 9) + rng.sample(["i", "w", "na", "się", "że"], 2) + list(extra_words)
        return " ".join(rng.sample(words, len(words))).capitalize() + "."

    return " ".join(generate_sentence() for _ in range(sentence_count))


def generate_labels(count, seed):
    """The bad texts contain one particular word, which no measurement detects."""
    rng = random.Random(seed)
    return [
        {
            "text": generate_text(rng, rng.randint(4, 8), rng.sample(WORDS, 1) if index % 2 else ["promocja"]),
            "good": index % 2,
        }
        for index in range(count)
    ]


def test_the_next_curate_uses_the_scorer_and_measures_nothing_again(tmp_path):
    plan = write_plan(tmp_path, ["pl"])
    workspace = tmp_path / "w"
    rows = [row | {"url": f"http://s{index}.example/"} for index, row in enumerate(generate_labels(40, 1))]
    vernacorpus.curate(plan, workspace=workspace, input=write_jsonl(tmp_path / "in.jsonl", rows), workers=1)
    assert len(read_corpus(workspace)) == 40
    labels = write_jsonl(tmp_path / "labels.jsonl", generate_labels(80, 0))
    process = run_cli("calibrate", plan, "--workspace", workspace, "--locale", "PL", "--labels", labels)
    assert process.returncode == 0 and "accuracy" in process.stdout and "50.0%" in process.stdout
    summary, rerun_stages = pipeline.curate(*load_plan_and_workspace(plan, workspace), workers=1)
    assert not {"extract", "measure"} & rerun_stages.keys()
    misclassified_urls = {row["url"] for row in read_corpus(workspace)} ^ {row["url"] for row in rows if row["good"]}
    assert len(misclassified_urls) <= 2
    assert {row["reason"] for row in read_rejects(workspace)} == {"min_quality_score"}
    assert any("calibrated on 80 labels" in note for note in summary.notes)

    _, rerun_stages = pipeline.curate(
        *load_plan_and_workspace(write_plan(tmp_path, ["pl"], filters={"min_quality_score": 0}), workspace)
    )
    assert len(read_corpus(workspace)) == 40 and "score" not in rerun_stages

    profile_path = workspace / "profiles/pl.json"
    profile_path.write_text(json.dumps(json.loads(profile_path.read_text()) | {"format": 99}))
    with pytest.raises(UserError, match="format 99"):
        vernacorpus.curate(plan, workspace=workspace)


def test_bounds_move_both_ways_without_a_scorer(tmp_path):
    """Single sentences are labelled good, and long texts bad."""
    rng = random.Random(0)
    rows = [{"text": generate_text(rng, 1), "good": True} for _ in range(12)]
    rows += [{"text": generate_text(rng, 12), "good": False} for _ in range(8)]
    plan = write_plan(tmp_path, ["pl"])
    labels = write_jsonl(tmp_path / "labels.jsonl", rows)
    result = vernacorpus.calibrate(plan, workspace=tmp_path / "w", locale="pl", labels=labels)
    assert (result.accuracy_before, result.has_scorer) == (0, False)
    assert result.accuracy_after >= 0.9
    assert result.bounds["min_sentences"] < 1 and result.bounds["min_words"] < 11


def test_random_labels_give_no_cross_validated_gain(tmp_path):
    rng = random.Random(0)
    rows = [{"text": generate_text(rng, 5), "good": rng.random() < 0.5} for _ in range(120)]
    plan = write_plan(tmp_path, ["pl"])
    labels = write_jsonl(tmp_path / "labels.jsonl", rows * 2)
    result = vernacorpus.calibrate(plan, workspace=tmp_path / "w", locale="pl", labels=labels)
    assert result.labels == 120 and result.accuracy_after < 0.63


@pytest.mark.parametrize(
    ("encoding", "separator", "verdicts"),
    [("utf-8-sig", ";", ("FAŁSZ", "PRAWDA")), ("utf-16", "\t", ("0", "1")), ("utf-8", ",", ("No ", "yes"))],
)
def test_labels_as_a_spreadsheet_saves_them(tmp_path, encoding, separator, verdicts):
    rows = [row | {"text": row["text"].replace(". ", ', "tak";\n')} for row in generate_labels(12, 0)]
    with open(tmp_path / "labels.csv", "w", encoding=encoding, newline="") as file:
        table = [["Oceny"], ["Good?", "Text"], *([verdicts[row["good"]], row["text"]] for row in rows), ["", "Nic."]]
        csv.writer(file, delimiter=separator).writerows(table)
    expected_labels = read_labels([write_jsonl(tmp_path / "labels.jsonl", rows)], "pl")
    assert len(expected_labels) == 12 and read_labels([tmp_path / "labels.csv"], "pl") == expected_labels


@pytest.mark.parametrize(
    ("last_line", "message"),
    [
        ('{"text": "a", "good": "maybe"}', "line 13: `good` is 'maybe'"),
        ('{"good": true}', "line 13 has a verdict and no `text`"),
        ('{"text": "cut sh', "line 13 is not a JSON object"),
        ('{"text": "a", "good": true, "reviewed_locale": "ko"}', "review of ko"),
    ],
)
def test_bad_labels_name_their_line(tmp_path, last_line, message):
    file = write_jsonl(tmp_path / "labels.jsonl", generate_labels(12, 0))
    file.write_text(file.read_text() + last_line)
    with pytest.raises(UserError, match=message):
        read_labels([file], "pl")


def test_labels_of_one_class_or_another_language_are_refused(tmp_path):
    plan = write_plan(tmp_path, ["pl", "ko"])
    rows = generate_labels(30, 0)
    for locale, label_rows, message in (("pl", rows[::2], "0 good and 15 bad"), ("ko", rows, "Check --locale")):
        with pytest.raises(UserError, match=message):
            labels = write_jsonl(tmp_path / "labels.jsonl", label_rows)
            vernacorpus.calibrate(plan, workspace=tmp_path / "w", locale=locale, labels=labels)
    assert not (tmp_path / "w").exists()


def test_compressed_labels_are_read(tmp_path):
    plain_path = write_jsonl(tmp_path / "labels.jsonl", generate_labels(12, 0))
    compressed_path = tmp_path / "labels.jsonl.gz"
    compressed_path.write_bytes(gzip.compress(plain_path.read_bytes()))
    assert read_labels([compressed_path], "pl") == read_labels([plain_path], "pl")
