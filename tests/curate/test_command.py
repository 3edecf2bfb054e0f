import json
import shutil

import pytest
from support import get_article_text, make_warc_record, read_corpus, run_cli, write_jsonl, write_plan, write_warc

import vernacorpus


def call_command(name, directory, **options):
    return getattr(vernacorpus, name)(directory / "plan.yaml", workspace=directory / "runs/test", **options)


def list_corpus_urls(directory):
    return sorted(row["url"] for row in read_corpus(directory / "runs/test"))


def test_inputs_that_move_with_the_workspace_are_found(project_directory):
    for name in ("moved", "moved-again"):
        project_directory = project_directory.rename(project_directory.with_name(name))
        assert call_command("curate", project_directory, input=None).kept == 3


def test_a_workspace_that_moves_alone_keeps_its_inputs(project_directory):
    workspace = (project_directory / "runs/test").rename(project_directory.with_name("elsewhere"))
    assert vernacorpus.curate(project_directory / "plan.yaml", workspace=workspace).kept == 3


def test_a_copied_project_reads_its_copy_of_the_input(project_directory):
    copy_directory = shutil.copytree(project_directory, project_directory.with_name("copy"))
    original_urls = list_corpus_urls(project_directory)
    for index in (0, 2):
        row = {"text": get_article_text("pl-PL", index), "url": f"https://edited.example/{index}"}
        write_jsonl(copy_directory / f"{index}.jsonl", [row])
    call_command("curate", copy_directory)
    call_command("curate", project_directory)
    assert list_corpus_urls(copy_directory) == [
        "https://edited.example/0",
        "https://edited.example/2",
        original_urls[1],
    ]
    assert list_corpus_urls(project_directory) == original_urls


def test_several_inputs_are_forgotten_at_once(project_directory):
    assert run_cli("curate", "plan.yaml", "--forget", "0.jsonl", "1.jsonl", cwd=project_directory).returncode == 0
    assert list_corpus_urls(project_directory) == ["https://site2.example/a"]


def test_a_path_after_both_options_is_an_error(project_directory):
    result = run_cli(
        "curate", "plan.yaml", "--input", "2.jsonl", "--forget", "0.jsonl", "1.jsonl", cwd=project_directory
    )
    assert result.returncode == 2
    assert "1.jsonl to be read or forgotten" in result.stderr


def test_a_data_file_passed_as_the_plan_is_an_error(project_directory):
    with pytest.raises(vernacorpus.UserError, match="is data, not a plan"):
        vernacorpus.curate(project_directory / "0.jsonl")


def test_escape_codes_of_the_input_are_printed_as_text(project_directory):
    escape_code = "\x1b]0;title\x07\x9b2J"
    (project_directory / "keys.jsonl").write_text(json.dumps({escape_code: 1}))
    record = make_warc_record("https://a.example/", b"x", content_type=escape_code)
    write_warc(project_directory / "a.warc.gz", [record, record.replace(b"response\r\nWARC", b"\x1b[2J\r\nWARC")])
    results = [
        run_cli("curate", "plan.yaml", "--input", "keys.jsonl", "a.warc.gz", cwd=project_directory),
        run_cli("curate", "plan.yaml", "--input", "keys.jsonl", "--workspace", "other", cwd=project_directory),
    ]
    assert [result.returncode for result in results] == [0, 2]
    for output in (result.stdout + result.stderr for result in results):
        assert r"\x1b]0;title\x07\x9b2J" in output
        assert not set(output) & set("\x1b\x07\x9b")


def test_a_stale_mix_is_reported(project_directory, caplog):
    call_command("mix", project_directory)
    write_plan(project_directory, ["pl"], exclude=["site0.example"])
    call_command("curate", project_directory)
    assert "Run `vernacorpus mix`" in caplog.text


def test_coverage_explains_a_locale_added_after_the_last_curate(project_directory):
    plan_path = write_plan(project_directory, {"pl": {}, "vi": {"target": {"documents": 10}, "genres": {"news": 0.5}}})
    lines = run_cli("coverage", plan_path, cwd=project_directory).stdout.splitlines()
    expected_line = "vi lacks 10 documents; news lacks 5 documents. The plan changed for vi after the last curate."
    assert lines[lines.index(expected_line) + 1] == "  Next: Run `vernacorpus curate`."


def test_a_moved_plan_with_a_blocklist_counts_as_unchanged(project_directory):
    (project_directory / "hosts.txt").write_text("site0.example\n")
    write_plan(project_directory, ["pl"], filters={"blocklist": "hosts.txt"})
    call_command("curate", project_directory)
    moved_directory = project_directory.rename(project_directory.with_name("moved"))
    assert call_command("mix", moved_directory)["documents"] == 2


def test_mix_requires_a_curate_after_a_blocklist_is_edited(project_directory):
    write_plan(project_directory, ["pl"], filters={"blocklist": "hosts.txt"})
    (project_directory / "hosts.txt").write_text("spam.example")
    call_command("curate", project_directory)
    (project_directory / "hosts.txt").write_text("site0.example")
    with pytest.raises(vernacorpus.UserError, match="rules changed for pl"):
        call_command("mix", project_directory)


def render_html_pages(directory):
    call_command("coverage", directory, html=directory / "report.html")
    call_command("review", directory, locale="pl", output=directory / "review.html")
    return [(directory / name).read_text("utf-8") for name in ("report.html", "review.html")]


def test_html_pages_follow_the_plan_before_the_next_curate(project_directory):
    excluded_text, secret_text = (" ".join(get_article_text("pl-PL", index).split()[:3]) for index in (0, 1))
    assert all(excluded_text in page and secret_text in page for page in render_html_pages(project_directory))
    write_plan(project_directory, ["pl"], exclude=["site0.example"], pii={"patterns": {"secret": secret_text}})
    assert not any(excluded_text in page or secret_text in page for page in render_html_pages(project_directory))


@pytest.mark.parametrize(
    ("directory", "command"), [("stages", "coverage"), ("stages", "review"), ("corpus", "review"), ("corpus", "mix")]
)
@pytest.mark.parametrize("damage", ["deleted", "zeroed", "truncated"])
def test_a_damaged_file_is_named_with_a_remedy_that_works(project_directory, directory, command, damage):
    for path in project_directory.glob(f"runs/test/{directory}/**/*.parquet"):
        content = path.read_bytes()
        path.unlink()
        if damage != "deleted":
            path.write_bytes(bytes(len(content)) if damage == "zeroed" else content[:-3])
    options = {"locale": "pl", "output": project_directory / "review.html"} if command == "review" else {}
    with pytest.raises(vernacorpus.UserError, match=f"/{directory}/.* Run `vernacorpus curate`"):
        call_command(command, project_directory, **options)
    assert call_command("curate", project_directory).kept == 3
    call_command(command, project_directory, **options)
