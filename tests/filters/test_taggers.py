import dataclasses
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import generate_documents, get_article_text, read_corpus, read_rejects, write_jsonl, write_plan

import vernacorpus
from vernacorpus.arguments import load_plan_and_workspace
from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.loader import load_plan
from vernacorpus_core.workspace.reasons import ReasonCategory, get_reason
from vernacorpus_curation import pipeline
from vernacorpus_curation.filters.taggers.word_list import WordListTagger

EXAMPLE_PATH = Path(__file__).parents[2] / "examples/sentence_tagger.py"
TWO_TAGGERS = """
from pathlib import Path
from scaling import FACTOR

Path(__file__).with_name("imported").touch()

def score_index(documents):
    return [FACTOR * int(document.url.rpartition("/")[2]) for document in documents]

def score_constant(documents):
    return [1 if document.language == "pol" and document.locale == "pl" else None for document in documents]
"""


def write_input(directory, locales=("pl-PL",), count=10):
    """Write one file for each locale. A URL ends in the document's index, plus 100 for each earlier locale."""
    (directory / "input").mkdir()
    for locale_index, locale in enumerate(locales):
        texts = enumerate(generate_documents(locale, count), 100 * locale_index)
        rows = [{"url": f"https://s{index}.example/{index}", "text": text} for index, text in texts]
        write_jsonl(directory / f"input/{locale}.jsonl", [*rows, {"text": get_article_text(locale)[:90]}])


def run_curation(directory, locales=("pl",), name="w", workers=1, scheduler=None, **plan_keys):
    locales = locales if isinstance(locales, dict) else list(locales)
    plan, workspace = load_plan_and_workspace(write_plan(directory, locales, **plan_keys), directory / name)
    return pipeline.curate(plan, workspace, [str(directory / "input")], workers=workers, scheduler=scheduler)


def list_tagger_stages(result):
    return sorted(stage for stage in result.executed_task_counts if stage in ("tag/index", "tag/constant", "measure"))


def test_editing_one_tagger_reruns_only_its_stage(tmp_path):
    write_input(tmp_path, ["pl-PL", "en"])
    (tmp_path / "mine.py").write_text(TWO_TAGGERS)
    (tmp_path / "scaling.py").write_text("FACTOR = 1")
    keys = {"locales": ["pl", "en"], "taggers": {"index": "mine:score_index", "constant": "mine:score_constant"}}
    run_curation(tmp_path, **keys, filters={"min_index": "p80", "min_constant": 1})
    scores = sorted((row["index"], row["constant"], row["quality_score"]) for row in read_corpus(tmp_path / "w"))
    assert scores == [(8, 1, None), (9, 1, None), (108, None, None), (109, None, None)]
    reject = next(row for row in read_rejects(tmp_path / "w") if row["url"] == "https://s3.example/3")
    assert (reject["stage"], reject["reason"]) == ("tagger", "min_index")
    assert reject["detail"] == "index is 3; the bound is at least 7.2"
    assert get_reason("min_index").category is ReasonCategory.FILTER

    assert list_tagger_stages(run_curation(tmp_path, **keys, filters={"max_index": 4})) == []
    assert len(read_corpus(tmp_path / "w")) == 5
    (tmp_path / "mine.py").write_text(TWO_TAGGERS.replace("[1 if", "[2 if"))
    assert list_tagger_stages(run_curation(tmp_path, **keys)) == ["tag/constant"]
    assert {row["constant"] for row in read_corpus(tmp_path / "w")} == {2, None}
    (tmp_path / "scaling.py").write_text("FACTOR = 2")
    run_curation(tmp_path, **keys)
    assert max(row["index"] for row in read_corpus(tmp_path / "w")) == 218

    (tmp_path / "imported").unlink()
    for command in (vernacorpus.coverage, vernacorpus.mix):
        command(tmp_path / "plan.yaml", workspace=tmp_path / "w")
    vernacorpus.review(tmp_path / "plan.yaml", workspace=tmp_path / "w", locale="pl")
    assert not (tmp_path / "imported").exists()


def test_the_example_gives_one_result_in_process_on_two_workers_and_on_dask(tmp_path):
    from distributed import LocalCluster

    write_input(tmp_path, ["pl-PL", "en"])
    shutil.copy(EXAMPLE_PATH, tmp_path)
    keys = {
        "locales": ["pl", "en"],
        "taggers": {"sentence_length": "sentence_tagger:score_sentence_length"},
        "filters": {"min_sentence_length": "p10"},
    }
    run_curation(tmp_path, name="one", **keys)
    run_curation(tmp_path, name="two", workers=2, **keys)
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        run_curation(tmp_path, name="dask", scheduler=cluster.scheduler_address, **keys)
    scores = [
        {row["url"]: row["sentence_length"] for row in read_corpus(tmp_path / name)} for name in ("one", "two", "dask")
    ]
    assert len(scores[0]) == 18 and min(scores[0].values()) > 20
    assert scores[0] == scores[1] == scores[2]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("[1 / (int(d.url[-1]) - 4) for d in documents]", r"s4.example/4 \(.*pl-PL.jsonl.*ZeroDivisionError.*line 2"),
        ("[0.5]", "a batch of 10 documents.*1 scores instead of 10"),
        ("['0.5' for d in documents]", "s0.example/0.*'0.5', which is not a finite number"),
        ("dict.fromkeys(range(len(documents)), 0.9)", "s0.example/0.*{0: 0.9}, which is not a list"),
        ("None", "s0.example/0.*None, which is not a list"),
    ],
)
def test_an_error_names_the_tagger_and_the_document(tmp_path, expression, message):
    write_input(tmp_path)
    (tmp_path / "mine.py").write_text(f"def score(documents):\n    return {expression}")
    with pytest.raises(UserError, match=f"The tagger 'risk' failed on .*{message}"):
        run_curation(tmp_path, taggers={"risk": "mine:score"})


@pytest.mark.skipif(sys.platform != "linux", reason="A single shard runs in the command's process elsewhere.")
def test_a_crash_names_the_tagger_and_the_document(tmp_path):
    write_input(tmp_path)
    source = "import os\ndef score(documents):\n    return [os._exit(7) if d.url[-1] == '4' else 1 for d in documents]"
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(UserError, match=r"'risk' ended its worker on https://s4\.example/4 .*code 7"):
        run_curation(tmp_path, workers=2, taggers={"risk": "mine:score"})


@pytest.mark.parametrize(
    ("plan_keys", "message"),
    [
        ({"filters": {"max_toxicity": 0.5}}, r"line \d+: filters: unknown key 'max_toxicity'.*`taggers`"),
        ({"locales": {"pl": {"filters": {"min_wrds": 5}}}}, "line 5: .*Did you mean 'min_words'"),
        ({"filters": {"min_words": "p101"}}, "not a percentile"),
        ({"taggers": {"words": "mine:score"}}, "conflicts with the built-in max_words"),
        ({"taggers": {"tokens": "mine:score"}}, "name of a built-in column"),
        ({"taggers": {"../a": "mine:score"}}, "becomes a column name"),
        ({"taggers": {"risk": "mine.py"}}, "module:function"),
        ({"taggers": {"risk": {"fasttext": "a.bin"}}}, "label: LABEL"),
        ({"taggers": {"risk": "absent_module:score"}}, "'risk' needs the module absent_module"),
        ({"taggers": {"risk": {"words": "absent.txt"}}}, "'risk' cannot read .*absent.txt"),
        ({"taggers": {"risk": {"fasttext": "plan.yaml", "label": "a"}}}, "no complete fastText classifier"),
    ],
)
def test_an_invalid_tagger_or_bound_is_refused(tmp_path, plan_keys, message):
    write_input(tmp_path, count=1)
    with pytest.raises(UserError, match=message):
        run_curation(tmp_path, **plan_keys)


def test_a_fasttext_model_and_a_word_list(tmp_path):
    write_input(tmp_path, ["pl-PL", "en"], count=3)
    examples = [
        f"__label__{label} {' '.join(text.split())}\n"
        for label, locale in (("good", "pl-PL"), ("bad", "en"))
        for text in generate_documents(locale, 20, seed=1)
    ]
    (tmp_path / "train.txt").write_text("".join(examples), encoding="utf-8")
    script = "import fasttext; fasttext.train_supervised('train.txt', dim=8, epoch=50, lr=1, thread=1).save_model('m')"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "list.txt").write_text("# Articles\nThe\n")
    taggers = {"polish": {"fasttext": "m", "label": "__label__good"}, "articles": {"words": "list.txt"}}
    run_curation(tmp_path, ["pl", "en"], taggers=taggers)
    results = {(row["language"], row["polish"] > 0.5, row["articles"] > 0) for row in read_corpus(tmp_path / "w")}
    assert results == {("pol", True, False), ("eng", False, True)}
    with pytest.raises(UserError, match=r"has no label '__label__god'. Did you mean '__label__good'"):
        run_curation(tmp_path, taggers={"polish": {"fasttext": "m", "label": "__label__god"}})


@pytest.mark.parametrize(
    ("text", "expected_share"),
    [("ŻÓŁW to żółwik, tak", 0.25), ("ice cream or ice", 0.5), ("ฉันชอบกาแฟ", 1 / 3), ("", 0)],
)
def test_a_word_list_matches_whole_words_and_phrases(tmp_path, text, expected_share):
    (tmp_path / "list.txt").write_text('żółw  # a turtle\n"ice cream";;\nกาแฟ\n', encoding="utf-8")
    document = vernacorpus.Document(text=text, url=None, language="und", locale="pl")
    assert WordListTagger.from_path("a", tmp_path / "list.txt").score_documents([document]) == [expected_share]
    with pytest.raises(dataclasses.FrozenInstanceError):
        document.text = "other"


@pytest.mark.parametrize(
    ("entry", "language", "text", "expected_share"),
    [
        ("ılık", "tur", "ILIK ılık ilik İLİK", 0.5),
        ("ilik", "tur", "ILIK ılık İlik İLİK", 0.5),
        ("idiot", "eng", "IDIOT idiot's don't don", 0.5),
        ("straße", "deu", "STRASSE Straße", 1),
        ("θάλασσας", "ell", "ΘΑΛΑΣΣΑΣ νερό", 0.5),
        ("eau", "fra", "L’eau chaude", 0.5),
        ("Idiot", "tur", "idiot adam", 0.5),
        ("l'or", "fra", "or l'or", 0.5),
        ("18+", "zho", "这是18+内容", 0.25),
        ("f*ck you", "eng", "f*ck\nyou", 1),
        ("a$$", "eng", "a ca$$ and A$$!", 0.25),
    ],
)
def test_a_word_list_folds_case_and_clitics_and_keeps_symbols(entry, language, text, expected_share):
    document = vernacorpus.Document(text=text, url=None, language=language, locale="und")
    assert WordListTagger(name="a", digest="", entries=[entry]).score_documents([document]) == [expected_share]


@pytest.mark.parametrize("line", ["żółw, kot", "żółw\t0.9", "żółw;zwierzę"])
def test_a_word_list_with_several_values_on_a_line_is_refused(tmp_path, line):
    (tmp_path / "list.txt").write_text(f"# Animals, mostly\n{line}\n", encoding="utf-8")
    with pytest.raises(UserError, match="several values on line 2"):
        WordListTagger.from_path("a", tmp_path / "list.txt")


def test_a_percentile_on_a_measurement_and_a_bound_without_a_scorer(tmp_path):
    write_input(tmp_path)
    summary, _ = run_curation(tmp_path, filters={"min_words": "p100", "min_quality_score": 0.5})
    assert (summary.kept, summary.rejects["quality/min_words"]) == (1, 10)
    assert [note for note in summary.notes if note.startswith("pl: min_quality_score has no effect")]


def test_filters_off_disables_every_bound(tmp_path):
    write_input(tmp_path)
    (tmp_path / "list.txt").write_text("a")
    keys = {"taggers": {"share": {"words": "list.txt"}}, "filters": {"min_share": 1}}
    assert run_curation(tmp_path, {"pl": {"filters": "off"}}, **keys).summary.kept == 11
    assert load_plan(write_plan(tmp_path, ["pl"], filters=False)).filters.is_off


def test_apply_filters():
    text = get_article_text("pl-PL")
    result = vernacorpus.apply_filters(text, "pl-PL")
    assert (result.passed, result.reason) == (True, None) and result.measurements["words"] > 50
    assert vernacorpus.apply_filters(text[:90], "pl-PL").reason == "min_words"
    assert vernacorpus.apply_filters(text, "de").reason == "other_language"
    assert vernacorpus.apply_filters(" \n", "pl").reason == "no_text"
    with pytest.raises(UserError):
        vernacorpus.apply_filters(text, "not a locale")
