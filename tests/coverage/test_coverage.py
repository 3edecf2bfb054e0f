import json
from collections import Counter

import pytest
from page_drivers import BROWSER_NAMES, VIEWPORT_WIDTHS, launch_browser
from support import generate_documents, get_article_text, make_warc_record, run_cli, write_jsonl, write_plan, write_warc

import vernacorpus
from vernacorpus_core.plan.loader import load_plan
from vernacorpus_core.workspace.crawl_status import LocaleStatus
from vernacorpus_curation.coverage.causes import find_causes
from vernacorpus_curation.coverage.terminal import print_coverage

ARABIC = (
    "BBC: افتتحت البلدية مكتبة جديدة في وسط المدينة بعد عامين من العمل المتواصل. تضم المكتبة قاعة واسعة للقراءة وغرفة "
    "خاصة للأطفال. وقال المدير إن الأبواب ستبقى مفتوحة حتى العاشرة مساء في كل أيام الأسبوع.\n"
    "وقد حضر الافتتاح عدد كبير من السكان الذين انتظروا هذا اليوم طويلا. ويمكن لكل زائر أن يستعير خمسة كتب لمدة شهر من "
    "دون أي رسوم. كما تخطط الإدارة لتنظيم أمسيات شعرية مع بداية فصل الربيع."
)
MARKUP = '<script>document.title="run"</script><img src="http://127.0.0.1:9/x">'
LOCALES = {"pl": {"target": {"documents": 2}, "genres": {"forum": 0.5}}, "ar": {"target": {"tokens": 10}}, "sr": {}}


def make_html(text):
    return "".join(f"<p>{line}</p>" for line in text.splitlines()).encode()


@pytest.mark.parametrize(
    ("crawl", "rejects", "expected_cause"),
    [
        ({}, {}, "no_seeds_left"),
        ({"skipped": {"opt_out:tdmrep": 40}}, {"dedup/exact_duplicate": 9}, "opted_out"),
        ({"skipped": {"payment_required": 40}}, {}, "opted_out"),
        ({"skipped": {"http_404": 500}}, {"extract/needs_ocr": 90}, "scanned_pdfs"),
        ({}, {"opt_out/excluded": 70}, "excluded"),
        ({}, {"language/other_language": 70}, "wrong_language"),
        ({}, {"quality/min_words": 70}, "filter"),
        ({}, {"blocklist/blocked_host": 70}, "blocklist"),
        ({}, {"dedup/near_duplicate": 70}, "duplicates"),
        ({}, {"boilerplate/min_words": 70}, "duplicates"),
        ({"waiting": {"max_bytes": 3}}, {"dedup/near_duplicate": 70}, "budget"),
        ({"waiting": {"no_browser": 30}}, {}, "no_browser"),
        ({"waiting": {"offline": 30}}, {}, "local_fault"),
        ({"waiting": {"unreachable:TimeoutError": 30}}, {}, "unreachable"),
        ({"waiting": {"robots_http_503": 30}}, {}, "unreachable"),
        ({}, {"quality/min_words": 2}, "no_seeds_left"),
        ({}, {"extract/frame_shell": 70}, "no_seeds_left"),
        ({}, {"page_type/page_type": 70}, "no_seeds_left"),
        ({"skipped": {"trap:pattern": 70}}, {}, "no_seeds_left"),
        ({}, {"images/images_opted_out": 70}, "opted_out"),
    ],
)
def test_the_main_cause_comes_from_the_counts(crawl, rejects, expected_cause):
    causes = find_causes(
        "pl", LocaleStatus(**crawl), rejects, kept_count=20, missing_count=100, unidentified_opt_outs=Counter()
    )
    assert causes[0].cause == expected_cause
    assert "{top}" not in causes[0].message + causes[0].next_step


def test_skipped_addresses_explain_a_locale_without_documents():
    crawl = LocaleStatus(skipped={"trap:action": 30})
    rejects = {"page_type/page_type": 1}
    causes = find_causes("pl", crawl, rejects, kept_count=0, missing_count=30, unidentified_opt_outs=Counter())
    assert (causes[0].cause, causes[0].pages) == ("skipped_addresses", 30)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A directory with a plan and its workspace, which has been curated twice."""
    directory = tmp_path_factory.mktemp("coverage")
    rows = [
        {
            "text": f"{get_article_text('pl-PL')} {MARKUP}",
            "url": "https://a.example/news/2026/ola@poczta.example",
            "title": MARKUP,
        },
        {"text": "Za krótki tekst, aby go zachować w korpusie. " + MARKUP, "url": "javascript:alert(1)"},
        {"text": " ".join(get_article_text("pl-PL", 1).splitlines()[1].split()[:14])},
        {"text": ARABIC, "url": f"https://b.example/{'long' * 60}", "title": "BBC: مكتبة جديدة"},
        *({"text": get_article_text(f"sr-{script}-RS")} for script in ("Cyrl", "Latn")),
    ]
    plan = write_plan(directory, LOCALES)
    vernacorpus.curate(plan, workspace=directory / "w", input=write_jsonl(directory / "in.jsonl", rows))
    added_input = write_jsonl(directory / "added.jsonl", [{"text": text} for text in generate_documents("pl-PL", 2)])
    vernacorpus.curate(plan, workspace=directory / "w", input=added_input)
    return directory


@pytest.fixture(scope="module", params=BROWSER_NAMES)
def open_tab(request, tmp_path_factory):
    with launch_browser(request.param, tmp_path_factory.mktemp("browser")) as open_browser_tab:
        yield open_browser_tab


def test_a_missing_genre_fails_the_plan(project):
    process = run_cli("coverage", project / "plan.yaml", "--workspace", project / "w", "--json")
    coverage = json.loads(process.stdout)
    polish = coverage["locales"]["pl"]
    assert (process.returncode, coverage["met"], coverage["unit"]) == (1, False, "words")
    (shortfall,) = polish["shortfalls"]
    assert (shortfall["of"], shortfall["missing"], shortfall["cause"]) == ("forum", {"documents": 1}, "genre")
    assert (polish["documents"], polish["change"]["documents"]) == (3, 2)
    assert [count["documents"] for count in coverage["locales"]["sr"]["scripts"].values()] == [1, 1]


def test_the_result_has_attributes_and_keys(project):
    coverage = vernacorpus.coverage(project / "plan.yaml", workspace=project / "w")
    assert coverage["locales"]["pl"]["tokens"] == coverage.locales["pl"].tokens > 0
    assert coverage["locales"]["sr"]["scripts"]["Latn"]["documents"] == 1
    with pytest.raises(KeyError):
        coverage["absent"]


def test_a_changed_target_needs_no_curate_and_a_changed_filter_does(project, tmp_path):
    locales = {"pl": {"target": {"documents": 3}}, "ar": {}, "sr": {}}
    process = run_cli("coverage", write_plan(tmp_path, locales), "--workspace", project / "w")
    assert process.returncode == 0
    assert "Tokens (words)" in process.stdout
    assert "curate" not in process.stdout
    stricter_plan = write_plan(tmp_path, locales, filters={"min_words": 500})
    assert "curate" in vernacorpus.coverage(stricter_plan, workspace=project / "w").notes[0]


def test_control_characters_are_printed_as_escapes(project, capsys):
    coverage = vernacorpus.coverage(project / "plan.yaml", workspace=project / "w")
    coverage.notes.append("the site sent \x1b[2J")
    coverage.unit = "\x1b[2J"
    print_coverage(load_plan(project / "plan.yaml"), coverage)
    assert capsys.readouterr().out.count("\\x1b[2J") == 2


@pytest.mark.parametrize("width", VIEWPORT_WIDTHS)
def test_the_report_in_a_browser(open_tab, width, project, tmp_path):
    stale_plan = write_plan(tmp_path, LOCALES, exclude=["other.example"])
    vernacorpus.coverage(stale_plan, workspace=project / "w", html=tmp_path / "report.html")
    tab = open_tab(tmp_path / "report.html", width)
    text = tab.get_text("body")
    assert (
        tab.evaluate_script("document.querySelectorAll('script, img, link[href^=http], a:not([href^=\"#\"])').length")
        == 0
    )
    assert MARKUP in text
    assert "ola@" not in tab.evaluate_on("html", "element.outerHTML")

    assert text.startswith("This report is out of date.")
    assert tab.get_text(".warning code") == "vernacorpus curate"
    assert "Lacks 1 document of forum" in text
    assert "genre: forum" in tab.get_text(".shortfall code")
    assert "<code>" not in text
    assert tab.get_text("[href='#pl'] ~ .number") == "0%"
    assert tab.get_rectangle("[href='#pl'] ~ .bar i")["width"] == 0
    assert "The text is too short." in tab.get_text("#pl details:last-of-type")

    for selector in ("#ar blockquote p", "#ar blockquote strong"):
        # With `unicode-bidi: plaintext`, each line would take the direction of its first letter.
        styles = tab.evaluate_on(
            selector, "[getComputedStyle(element).direction, getComputedStyle(element).unicodeBidi]"
        )
        assert styles == ["rtl", "isolate"]
    assert not tab.has_horizontal_overflow()
    assert tab.find_low_contrast_elements() == []
    tab.close()


def test_the_report_omits_an_excluded_site_before_the_next_curate(tmp_path):
    text = get_article_text("pl-PL")
    rows = [
        {"url": "https://removed.example/1", "text": f"{text}\n{get_article_text('pl-PL', 1).splitlines()[1][:60]}"},
        {"url": "https://removed.example/2", "text": "Za krótki tekst, aby go zachować w korpusie."},
        {"url": "https://other.example/", "text": text},
    ]
    report_path = tmp_path / "report.html"
    workspace = tmp_path / "w"
    plan = write_plan(tmp_path, ["pl"])
    vernacorpus.curate(plan, workspace=workspace, input=write_jsonl(tmp_path / "in.jsonl", rows), workers=1)
    vernacorpus.coverage(plan, workspace=workspace, html=report_path)
    # It is listed as a top site, in two samples, and in the detail of the other site's duplicate.
    assert report_path.read_text("utf-8").count("removed.example") == 4
    vernacorpus.coverage(
        write_plan(tmp_path, ["pl"], exclude=["removed.example"]), workspace=workspace, html=report_path
    )
    html = report_path.read_text("utf-8")
    assert "removed.example" not in html
    assert "Za krótki" not in html
    assert "other.example" in html


@pytest.mark.parametrize(("kept_count", "expected_cause"), [(0, "opted_out"), (8, "not_crawled")])
def test_a_shortfall_names_input_pages_that_opted_out(tmp_path, kept_count, expected_cause):
    texts = generate_documents("pl-PL", kept_count + 2)
    records = [
        make_warc_record(f"https://s{index}.example/", make_html(text), headers="X-Robots-Tag: noai\r\n" * (index < 2))
        for index, text in enumerate(texts)
    ]
    plan = write_plan(tmp_path, {"pl": {"target": {"documents": 100}}})
    vernacorpus.curate(plan, workspace=tmp_path / "w", input=write_warc(tmp_path / "in.warc.gz", records), workers=1)
    (shortfall,) = vernacorpus.coverage(plan, workspace=tmp_path / "w").locales["pl"].shortfalls
    assert shortfall.cause == expected_cause
    assert "opted out of 2 pages, mostly with the signal noai" in shortfall.message


def test_a_page_in_another_locales_language_counts_as_wrong_language(tmp_path):
    warc_headers = b'WARC-Type: response\r\nVernacorpus-Provenance: {"locale": "pl-PL", "purpose": "page"}'
    record = make_warc_record("https://a.example/", make_html(get_article_text("vi-VN")))
    input_path = write_warc(tmp_path / "a.warc.gz", [record.replace(b"WARC-Type: response", warc_headers)])
    plan = write_plan(tmp_path, ["pl-PL", "vi-VN"])
    vernacorpus.curate(plan, workspace=tmp_path, input=input_path)
    locales = vernacorpus.coverage(plan, workspace=tmp_path).locales
    assert locales["vi-VN"].documents == 1
    assert locales["pl-PL"].causes[0].cause == "wrong_language"
