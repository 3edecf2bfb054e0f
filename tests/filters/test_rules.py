import gzip

import pytest
from support import get_article_text, read_corpus, read_rejects, write_jsonl, write_plan

import vernacorpus
from vernacorpus.arguments import load_plan_and_workspace
from vernacorpus_core.errors import UserError
from vernacorpus_core.text.words import split_words
from vernacorpus_curation import pipeline
from vernacorpus_curation.filters.blocklists import Blocklist
from vernacorpus_curation.filters.settings import FilterSettings
from vernacorpus_curation.filters.stage import refilter_document
from vernacorpus_curation.filters.verdicts import Verdict

# The number that Kanana-V gives to each stage of its recipe.
INTERLEAVED_STAGES = {"language": 2, "repetition": 3, "quality": 4, "sentences": 5, "lines": 6}
KOREAN = [
    "지난 주말에 가족과 함께 바닷가 마을로 여행을 다녀왔어요",
    "아침 일찍 출발해서 길이 막히지 않아 기분이 좋았어요",
    "점심에는 항구 앞의 작은 식당에서 생선구이를 먹었어요",
    "오후에는 아이들이 모래밭에서 조개를 주우며 신나게 놀았어요",
    "해가 질 무렵 등대에 올라가서 붉은 하늘을 오래 바라보았어요",
]


def run_curation(directory, texts, locales, **plan_keys):
    """Return the reject of each key of `texts`, or None if it was kept, and the stages that ran."""
    rows = [{"url": key if "/" in key else f"http://{key}.example/", "text": text} for key, text in texts.items()]
    input_path = directory / "in.jsonl"
    if not input_path.exists():
        write_jsonl(input_path, rows)
    plan, workspace = load_plan_and_workspace(write_plan(directory, locales, **plan_keys), directory / "w")
    _, rerun_stages = pipeline.curate(plan, workspace, [str(input_path)], workers=1)
    rejects = {row["url"]: row for row in read_rejects(directory / "w")}
    rejects |= {row["url"]: None for row in read_corpus(directory / "w")}
    return {key: rejects[row["url"]] for key, row in zip(texts, rows, strict=True)}, rerun_stages


def load_filter_settings(directory, locales, **plan_keys):
    return FilterSettings.from_plan(
        *load_plan_and_workspace(write_plan(directory, locales, **plan_keys), directory / "w")
    )


def get_verdict(settings, locale, label, lines, whole_page_score=1.0):
    language, script = label.split("_")
    row = {"locale": locale, "language": language, "language_script": script, "whole_page_score": whole_page_score}
    return refilter_document(row, lines, [0] * len(lines), split_words("\n".join(lines)), settings)


@pytest.mark.parametrize("locale", ["pl-PL", "ko-KR", "th-TH", "vi-VN", "sr-Cyrl-RS"])
def test_prose_is_kept_and_lists_tables_and_spam_are_rejected(tmp_path, locale):
    text = get_article_text(locale)
    words = split_words(text)
    keywords = sorted({text[start : start + size] for start, size in zip(words.starts, words.lengths, strict=True)})
    texts = {
        "prose": text,
        "keywords": ", ".join(keywords),
        "table": "\n".join(f"{word} | {index * 7},99 | {index}" for index, word in enumerate(keywords)),
        "spam": " ".join([text.split("\n")[1]] * 8),
    }
    rejects, _ = run_curation(tmp_path, texts, [locale])
    assert [name for name, reject in rejects.items() if not reject] == ["prose"]
    assert rejects["spam"]["stage"] == "repetition"


def test_a_changed_bound_is_applied_without_measuring_again(tmp_path):
    texts = {"a": get_article_text("pl-PL")}
    assert run_curation(tmp_path, texts, ["pl"])[0] == {"a": None}
    rejects, rerun_stages = run_curation(tmp_path, texts, ["pl"], filters={"min_words": 5000})
    assert (rejects["a"]["stage"], rejects["a"]["reason"]) == ("quality", "min_words")
    assert rejects["a"]["detail"] == f"words is {len(split_words(texts['a']))}; the bound is at least 5000"
    assert "judge" in rerun_stages and not {"extract", "measure"} & rerun_stages.keys()
    locales = {"pl": {"filters": {"min_words": "off"}}}
    assert run_curation(tmp_path, texts, locales, filters={"min_words": 5000})[0] == {"a": None}


def test_a_thread_that_repeats_its_labels_is_kept(tmp_path):
    posts = get_article_text("pl-PL", 1).replace(". ", ".\n").split("\n")
    lines = [line for index, post in enumerate(posts) for line in (f"ania{index % 2}", post, "Odpowiedz", "Cytuj")]
    assert get_verdict(load_filter_settings(tmp_path, ["pl"]), "pl", "pol_Latn", lines) == Verdict()


@pytest.mark.parametrize(
    ("lines", "score", "stage"),
    [
        (KOREAN, 0.9, None),
        ([" ".join(KOREAN)], 1, None),
        (KOREAN, 0.89, 2),
        (KOREAN + KOREAN[:3], 1, 3),
        (
            ["여행 맛집 숙소 호텔 펜션 예약 특가 항공권 렌터카 관광 명소 추천 후기 일정 비용 쿠폰 바닷물 등산 캠핑"],
            1,
            4,
        ),
        (KOREAN[:3], 1, 5),
        ([f"• {line}" for line in KOREAN], 1, 6),
        ([f"{line}..." for line in KOREAN[:3]] + KOREAN[3:], 1, 6),
        ([" ".join(line.split()[start : start + 3]) for line in KOREAN for start in (0, 3, 6)], 1, 6),
    ],
)
def test_each_stage_of_the_interleaved_recipe(tmp_path, lines, score, stage):
    settings = load_filter_settings(tmp_path, {"ko-KR": {"recipe": "interleaved"}})
    result = get_verdict(settings, "ko-KR", "kor_Hang", lines, score)
    assert (result.stage and INTERLEAVED_STAGES[result.stage]) == stage


def test_a_language_without_a_profile_uses_the_script_profile_with_a_note(tmp_path):
    settings = load_filter_settings(tmp_path, ["pl", "to", "br", "liv"])
    assert [note.split(":")[0] for note in settings.notes] == ["br", "liv"]
    assert "its script, Latn" in settings.notes[0]
    assert get_verdict(settings, "br", "bre_Latn", get_article_text("pl-PL").split("\n")) == Verdict()


def test_a_blocklist_covers_subdomains_and_is_applied_without_measuring(tmp_path):
    urls = ["http://www.bad.example/", "http://notbad.example/", "http://x.example/spam/1", "http://x.example/spammer"]
    texts = {url: get_article_text("pl-PL", index) for index, url in enumerate(urls)}
    (tmp_path / "hosts.txt").write_text("bad.example\n")
    filters = {"blocklist": "hosts.txt", "min_sentences": 1}
    rejects, _ = run_curation(tmp_path, texts, ["pl"], filters=filters)
    assert [url for url in urls if rejects[url]] == urls[:1]
    assert rejects[urls[0]]["detail"] == "bad.example is on the blocklist hosts.txt"
    (tmp_path / "hosts.txt").write_text("x.example/spam\n")
    rejects, rerun_stages = run_curation(tmp_path, texts, ["pl"], filters=filters)
    assert [url for url in urls if rejects[url]] == urls[2:3]
    assert not {"extract", "measure"} & rerun_stages.keys()
    rejects, _ = run_curation(tmp_path, texts, {"pl": {}, "ko": {"filters": filters}})
    assert not any(rejects.values())


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff# Spam\r\nA.example \r\n\r\nżółw.example # since May\r\n".encode(),
        "a.example\nżółw.example\n".encode("utf-16"),
        gzip.compress("a.example\nżółw.example\n".encode(), mtime=0),
        gzip.compress("Why;Domain\nspam;a.example\n;żółw.example\n".encode(), mtime=0),
        "127.0.0.1 localhost\n0.0.0.0 a.example\n0.0.0.0 www.żółw.example\n".encode(),
        "[Adblock Plus 2.0]\n! Title\n||a.example^\n*.żółw.example\n".encode(),
        "Sites to block\n\nhttps://a.example/\nżółw.example.\n".encode(),
        "Why;Domain\nspam, like b.example;a.example\n;żółw.example\n".encode(),
    ],
)
def test_blocklist_formats_and_encodings(tmp_path, content):
    (tmp_path / "list.txt").write_bytes(content)
    blocklist = Blocklist.from_path(tmp_path / "list.txt")
    blocklist.load_entries()
    assert set(blocklist.entries["host"]) - {"localhost"} == {"a.example", "xn--w-uga1v8h.example"}
    assert set(blocklist.entries["path"]) == {"/"}


def test_invalid_filter_settings_raise_user_errors(tmp_path):
    with pytest.raises(UserError, match="Did you mean 'min_sentences'"):
        load_filter_settings(tmp_path, ["pl"], filters={"min_sentence": 3})
    with pytest.raises(UserError, match="Cannot read the blocklist"):
        load_filter_settings(tmp_path, ["pl"], filters={"blocklist": "absent.txt"})
    (tmp_path / "hosts.txt").write_text("a.example\nb<.example\n")
    source = write_jsonl(tmp_path / "in.jsonl", [{"text": get_article_text("pl-PL")}])
    plan = write_plan(tmp_path, ["pl"], filters={"blocklist": "hosts.txt"})
    with pytest.raises(UserError, match="line 2"):
        vernacorpus.curate(plan, workspace=tmp_path / "w", input=source)


def test_a_damaged_or_binary_blocklist_raises_a_user_error(tmp_path):
    path = tmp_path / "hosts.txt.gz"
    for content in (gzip.compress(b"a.example\n" * 100)[:-12], bytes(range(256)) * 4):
        path.write_bytes(content)
        with pytest.raises(UserError, match=r"hosts\.txt\.gz"):
            Blocklist.from_path(path).load_entries()


def test_an_article_that_is_mostly_one_long_run_is_rejected(tmp_path):
    article = get_article_text("pl-PL")
    digit_counts = {"huge": 9_500_000, "digits": 2_000_000, "short": 300}
    texts = {name: f"{article} {'1234567890' * (count // 10)} Koniec." for name, count in digit_counts.items()}
    rejects, _ = run_curation(tmp_path, texts, ["pl"])
    assert rejects["huge"]["reason"] == "too_large"
    assert rejects["digits"]["reason"] == "max_long_run_characters"
    assert rejects["short"] is None


@pytest.mark.parametrize("run", ["7" * 50_000, "=" * 50_000, "- " * 25_000, "1,5" * 20_000], ids=lambda run: run[:3])
def test_long_runs_of_any_character_are_rejected_at_either_end(tmp_path, run):
    settings = load_filter_settings(tmp_path, ["pl"])
    paragraphs = get_article_text("pl-PL").split("\n")
    for lines in ([run, *paragraphs], [*paragraphs, run]):
        assert get_verdict(settings, "pl", "pol_Latn", lines).reason == "max_long_run_characters"
