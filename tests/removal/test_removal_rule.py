"""Every output leaves out excluded and withdrawn content, whichever of its source URLs is affected."""

import pytest
from support import get_article_text, make_warc_record, read_corpus, run_cli, write_plan, write_warc

import vernacorpus
from vernacorpus_core.workspace.crawl_status import OptOut
from vernacorpus_core.workspace.removal import RemovalPolicy

OUTPUTS = ("corpus", "rejected", "mix", "samples", "review", "report.html")


def make_opt_out(url, **fields):
    return OptOut(url=url, signal="noai", source="a meta tag", time="2026-01-01T00:00:00Z", **fields)


@pytest.mark.parametrize(
    ("source_urls", "is_image", "expected_reason"),
    [
        (["https://kept.example/", None], True, None),
        (["https://kept.example/", "http://www.excluded.example/a"], False, "excluded"),
        (["https://a.example/page"], False, "noai"),
        (["https://a.example/page/child"], False, None),
        (["https://a.example/directory/child"], False, "noai"),
        (["https://a.example/gallery"], False, None),
        (["https://cdn.example/a.png", "https://a.example/gallery"], True, "noai"),
    ],
)
def test_any_source_url_can_remove_content(source_urls, is_image, expected_reason):
    withdrawn = [
        make_opt_out("https://a.example/page"),
        make_opt_out("https://a.example/directory/", is_prefix=True),
        make_opt_out("https://a.example/gallery", pictures_only=True),
    ]
    policy = RemovalPolicy(exclude=("https://excluded.example/",), withdrawn=withdrawn)
    removal = policy.find_removal(source_urls, is_image=is_image)
    assert (removal and removal.reason) == expected_reason


def test_the_first_run_exports_all_content(project):
    assert project.find_content("corpus") == project.find_content("mix") == project.ALL_CONTENT


def test_removed_frames_and_redirected_images_leave_every_output(project_with_removals):
    project = project_with_removals
    project.call("run")
    project.call("review", locale="ko-KR")
    assert project.find_content(*OUTPUTS) == project.KEPT_CONTENT
    assert project.list_corpus_urls() == ["http://kept.example/", "http://kept.example/gallery"]


def test_the_report_and_the_review_page_apply_removals_before_the_next_curate(project_with_removals):
    project = project_with_removals
    assert project.find_content("review") > {"text:kept", "text:excluded_frame", "text:withdrawn_frame"}
    project.call("coverage", html=project.workspace / "report.html")
    project.call("review", locale="ko-KR")
    assert project.find_content("review") == project.find_content("report.html") == {"text:kept", "text:gallery"}


def test_a_text_mix_applies_an_excluded_frame_before_the_next_curate(project):
    def write_text_plan(**keys):
        write_plan(project.directory, ["ko-KR"], **keys)

    write_text_plan()
    project.call("curate")
    write_text_plan(exclude=list(project.EXCLUSIONS))
    project.call("mix")
    content = project.find_content("mix")
    assert "text:kept" in content
    assert content.isdisjoint({"text:excluded_frame", "text:redirected_page", "text:excluded_page"})


@pytest.mark.parametrize("command", ["curate", "run"])
def test_samples_lose_the_text_of_a_site_that_is_excluded_later(project, command):
    assert "text:excluded_page" in project.find_content("samples")
    project.write_plan(exclude=["excluded.example"])
    project.call(command)
    assert "text:excluded_page" not in project.find_content("samples", "report.html", "review")


@pytest.mark.parametrize("damage", ["deleted", "overwritten"])
def test_withdrawals_survive_the_loss_of_status_json(project_with_removals, damage):
    project = project_with_removals
    status_file = project.workspace / "crawl/status.json"
    if damage == "deleted":
        status_file.unlink()
    else:
        status_file.write_text("{")
    with pytest.raises(vernacorpus.UserError, match=r"status\.json") as error:
        project.call("mix")
    assert "Delete" not in str(error.value)
    project.call("curate")
    assert project.find_content("corpus", "rejected") == project.KEPT_CONTENT


def test_curate_refuses_if_both_status_json_and_the_frontier_are_lost(project_with_removals):
    project = project_with_removals
    for path in [project.workspace / "crawl/status.json", *project.workspace.glob("crawl/frontier.sqlite*")]:
        path.unlink()
    with pytest.raises(vernacorpus.UserError):
        project.call("curate")


def test_explain_agrees_with_the_corpus(project_with_removals):
    project = project_with_removals
    project.call("curate")
    expected_reasons = {
        "http://kept.example/": None,
        "http://kept.example/first": "excluded",
        "http://kept.example/frames/excluded": "excluded",
        "http://kept.example/frames/withdrawn": "noai",
        "http://kept.example/1.png": "excluded",
        "http://new.example/": "excluded",
    }
    removals = {url: project.call("explain", url=url)["removed"] for url in expected_reasons}
    assert {url: removal and removal.partition(":")[0] for url, removal in removals.items()} == expected_reasons
    (document,) = project.call("explain", url="http://kept.example/frames/excluded")["documents"]
    assert document["reason"] == "excluded"


def test_a_nested_frame_leaves_with_the_outermost_page(tmp_path):
    article = "".join(f"<p>{line}</p>" for line in get_article_text("ko-KR").splitlines())
    pages = {"outer": '<iframe src="/middle"></iframe>', "middle": '<iframe src="/inner"></iframe>', "inner": article}
    (tmp_path / "workspace/warc").mkdir(parents=True)
    records = [make_warc_record(f"https://a.example/{path}", html.encode()) for path, html in pages.items()]
    write_warc(tmp_path / "workspace/warc/a.warc.gz", records)
    assert vernacorpus.curate(write_plan(tmp_path, ["ko"]), workspace=tmp_path / "workspace", workers=1).kept == 1
    plan = write_plan(tmp_path, ["ko"], exclude=["https://a.example/outer"])
    vernacorpus.curate(plan, workspace=tmp_path / "workspace", workers=1)
    assert not read_corpus(tmp_path / "workspace")


def test_explain_escapes_crawled_text(tmp_path):
    article = "".join(f"<p>{line}</p>" for line in get_article_text("ko-KR").splitlines())
    records = [
        make_warc_record("https://a.example/", article.encode()),
        make_warc_record("https://a.example/file", b"data", content_type="text/\x1b[2jodd"),
    ]
    plan = write_plan(tmp_path, ["ko"])
    input_file = write_warc(tmp_path / "input.warc.gz", records)
    vernacorpus.curate(plan, workspace=tmp_path / "workspace", input=input_file, workers=1)
    output = run_cli("explain", plan, "https://a.example/file", "--workspace", tmp_path / "workspace").stdout
    assert "text/\\x1b[2jodd" in output
    assert "\x1b" not in output
