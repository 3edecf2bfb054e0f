import json
from pathlib import Path

import pytest
from page_drivers import BROWSER_NAMES, VIEWPORT_HEIGHT, VIEWPORT_WIDTHS, launch_browser, wait_until
from support import generate_documents, get_article_text, run_cli, write_jsonl, write_plan

import vernacorpus
from vernacorpus_curation.review.labels import read_labels

MARKUP = '</div></script><img src="http://127.0.0.1:9/x" onerror="document.title=1"> &amp;'
ARABIC = (
    "iPhone هو الهاتف الذي اشتراه أخي في الأسبوع الماضي من السوق القديم. وقد قال إن البطارية تكفي ليوم كامل من العمل. "
    "لكن الشاشة لا تظهر جيدا تحت أشعة الشمس في الصيف."
)
SAMPLE_COUNT = 12


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A directory with a plan and its curated workspace."""
    directory = tmp_path_factory.mktemp("review")
    articles = [get_article_text("pl-PL", index) for index in range(4)]
    texts = [f"{articles[0]} Napisz na anna@poczta.example albo wklej {MARKUP}", *articles[1:], ARABIC]
    texts += [" ".join([article.split("\n")[1]] * 9) for article in articles]
    texts += [" ".join(article.split("\n")[1].split()[:14]) for article in articles]
    texts.append("\n".join(generate_documents("vi-VN", 12)))
    rows = [{"url": f"http://s{index}.example/", "text": text} for index, text in enumerate(texts)]
    plan = write_plan(directory, ["pl", "ar", "ko", "vi"])
    vernacorpus.curate(plan, workspace=directory / "w", input=write_jsonl(directory / "in.jsonl", rows), workers=1)
    return directory


@pytest.fixture(scope="module", params=BROWSER_NAMES)
def open_tab(request, tmp_path_factory):
    with launch_browser(request.param, tmp_path_factory.mktemp("browser")) as open_browser_tab:
        yield open_browser_tab


@pytest.fixture(params=VIEWPORT_WIDTHS)
def open_review(request, open_tab, project, tmp_path):
    """A function that writes the review page, always to the same path, and opens it in a new tab."""
    tabs = []

    def open_review_page(locale="pl", **options):
        output = tmp_path / "review.html"
        vernacorpus.review(project / "plan.yaml", workspace=project / "w", locale=locale, output=output, **options)
        tabs.append(open_tab(output, request.param))
        return tabs[-1]

    yield open_review_page
    for tab in tabs:
        # Chromium shares one localStorage among all local files.
        tab.evaluate_script("localStorage.clear()")
        tab.close()


def read_verdicts(tab):
    """Return one letter for each sample: g for good, b for bad, and a hyphen for none."""
    return tab.evaluate_script(
        """[...document.querySelectorAll("article")]
        .map(card => card.querySelector("[aria-pressed=true]")?.textContent[0].toLowerCase() ?? "-").join("")"""
    )


def save_labels(tab):
    return [json.loads(line) for line in tab.download_with_key("s").splitlines()]


def get_card_selector(position):
    return f"article:nth-of-type({position})"


def test_keyboard_verdicts_survive_a_reload_and_are_saved(open_review, tmp_path):
    tab = open_review()
    tab.press_keys("b", "ArrowLeft", *"gbgbgb")
    tab.open_file(tmp_path / "review.html")
    assert tab.get_text("#count") == "6 of 12 labelled: 3 good, 3 bad"
    tab.press_keys(*"gmgbgb", "ArrowLeft", "u")
    labels = save_labels(tab)
    texts = tab.evaluate_script("[...document.querySelectorAll('.text')].map(text => text.textContent)")
    assert [label["good"] for label in labels] == [True, False] * 5 + [True]
    assert [index for index, label in enumerate(labels) if label["machine"]] == [7]
    assert [label["text"] for label in labels] == texts[:11]
    assert len(read_labels([write_jsonl(tmp_path / "labels.jsonl", labels)], "pl")) == 11
    tab.click_element("[data-show=rejected]")
    groups = tab.evaluate_script(
        "[...document.querySelectorAll('article:not([hidden])')].map(card => card.dataset.group)"
    )
    assert set(groups) == {"rejected"}


def test_repeated_clicks_label_one_sample(open_review):
    tab = open_review()
    for position in range(1, 5):
        point = tab.get_center(f"{get_card_selector(position)} [data-good=true]")
        tab.click_point(*point, click_count=2)
        tab.click_point(*point)
        assert read_verdicts(tab) == ("g" * position).ljust(SAMPLE_COUNT, "-")


def test_a_double_press_or_a_held_key_labels_one_sample(open_review):
    tab = open_review()
    tab.evaluate_script(
        """[{key: "g"}, {key: "g"}, {key: "b", repeat: true}]
        .forEach(options => document.dispatchEvent(new KeyboardEvent("keydown", options)))"""
    )
    assert read_verdicts(tab) == "g".ljust(SAMPLE_COUNT, "-")


def test_a_key_does_not_label_a_sample_that_is_out_of_view(open_review):
    tab = open_review()
    tab.evaluate_on(get_card_selector(7), "element.scrollIntoView()")
    tab.press_keys("g")
    assert read_verdicts(tab) == "-" * SAMPLE_COUNT
    assert "Nothing was labelled" in tab.get_text("#notice")
    tab.press_keys("b")
    assert read_verdicts(tab) == "------b-----"


def test_an_older_tab_saves_the_verdicts_of_a_newer_one(open_review):
    older_tab = open_review()
    older_tab.press_keys("g")
    newer_tab = open_review()
    newer_tab.press_keys(*"bgb")
    older_tab.bring_to_front()
    wait_until(lambda: read_verdicts(older_tab).startswith("gbgb"))
    assert [label["good"] for label in save_labels(older_tab)] == [True, False, True, False]


def test_a_page_with_fewer_samples_saves_the_earlier_verdicts(open_review):
    tab = open_review()
    tab.press_keys(*"gbgbgbgb")
    expected_labels = save_labels(tab)
    labels = save_labels(open_review(samples=2))
    assert len(labels) == 8
    assert sorted(labels, key=lambda label: label["id"]) == sorted(expected_labels, key=lambda label: label["id"])


def test_verdicts_are_saved_when_storage_is_full(open_review):
    tab = open_review()
    tab.evaluate_script("void (Storage.prototype.setItem = () => { throw new DOMException('full'); })")
    tab.press_keys(*"gb")
    assert "cannot remember" in tab.get_text("#notice")
    assert [label["good"] for label in save_labels(tab)] == [True, False]


def test_each_sample_starts_below_the_header_and_the_end_is_shown(open_review):
    tab = open_review()
    for key in ("gb" * SAMPLE_COUNT)[: SAMPLE_COUNT - 1]:
        tab.press_keys(key)
        card_rectangle = tab.get_rectangle(".current")
        assert tab.get_rectangle("header")["bottom"] <= card_rectangle["top"]
        assert card_rectangle["bottom"] <= VIEWPORT_HEIGHT
    # The second key comes after the last sample, and must not change its verdict.
    tab.press_keys(*"bg")
    assert read_verdicts(tab) == "gb" * (SAMPLE_COUNT // 2)
    end_rectangle = tab.get_rectangle("#end")
    assert tab.get_rectangle("header")["bottom"] <= end_rectangle["top"] < end_rectangle["bottom"] <= VIEWPORT_HEIGHT
    assert "You have labelled every sample" in tab.get_text("#end")


def test_page_down_scrolls_a_long_sample(open_review):
    tab = open_review("vi")
    tab.press_keys("PageDown")
    assert wait_until(lambda: tab.evaluate_on(".text", "element.scrollTop"))


def test_the_page_is_readable_and_crawled_text_stays_masked_text(open_review):
    tab = open_review()
    tab.press_keys(*"gb")
    text = tab.get_text("main")
    assert MARKUP in text
    assert "<EMAIL>" in text
    assert "anna@" not in tab.evaluate_on("html", "element.outerHTML")
    assert "The text is too short." in text
    assert tab.evaluate_script("[document.images.length, document.title]") == [0, "Review pl · test"]
    assert not tab.has_horizontal_overflow()
    assert tab.find_low_contrast_elements() == []


def test_arabic_is_right_to_left_and_its_keyboard_layout_works(open_review):
    tab = open_review("ar")
    assert tab.evaluate_on(".text", "getComputedStyle(element).direction") == "rtl"
    tab.evaluate_script("document.dispatchEvent(new KeyboardEvent('keydown', {key: 'ل', code: 'KeyG'}))")
    assert tab.get_text("#count") == "1 of 1 labelled: 1 good, 0 bad"


def test_excluded_documents_are_omitted_before_the_next_curate(project, tmp_path):
    plan = write_plan(tmp_path, ["pl"], exclude=["s0.example", "s5.example"])
    path = vernacorpus.review(plan, workspace=project / "w", locale="pl", output=tmp_path / "review.html")
    html = Path(path).read_text("utf-8")
    assert html.count("<article") == SAMPLE_COUNT - 2
    assert "s0.example" not in html
    assert "s5.example" not in html


def test_a_review_without_documents_exits_with_the_cause(project, tmp_path):
    for workspace, message in ((project / "w", "no document of ko"), (tmp_path, "Nothing has been curated")):
        process = run_cli("review", project / "plan.yaml", "--workspace", workspace, "--locale", "ko")
        assert process.returncode == 2
        assert message in process.stderr
