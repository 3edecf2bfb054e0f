import gzip
import itertools
import shutil
import tarfile
from pathlib import Path

import pytest
from support import (
    generate_documents,
    make_warc_record,
    read_corpus,
    read_stored_responses,
    run_cli,
    write_plan,
    write_warc,
)

import vernacorpus
from vernacorpus_core.workspace.storage import Workspace


def read_data_files(workspace):
    """Return the content of each file outside crawl/, whose lock files and database change on any access."""
    paths = (path for path in workspace.rglob("*") if path.is_file() and workspace / "crawl" not in path.parents)
    return {path: path.read_bytes() for path in paths}


@pytest.mark.parametrize("export_format", ["parquet", "jsonl"])
def test_no_file_holds_removed_content_after_purge_curate_and_mix(project_with_removals, export_format):
    project = project_with_removals
    assert project.find_content("warc") == project.find_content("stages") == project.ALL_CONTENT
    project.call("purge")
    assert project.find_content("warc", "stages", "samples", "review", "report.html") == project.KEPT_CONTENT
    project.call("curate")
    project.call("mix", format=export_format)
    assert project.find_content() == project.find_content("mix") == project.KEPT_CONTENT


def test_a_dry_run_reports_the_same_records_and_changes_nothing(project_with_removals):
    project = project_with_removals
    files = read_data_files(project.workspace)
    record_count = len(read_stored_responses(project.workspace))
    process = run_cli("purge", project.plan, "--workspace", project.workspace, "--dry-run")
    dry_run = project.call("purge", dry_run=True)
    assert read_data_files(project.workspace) == files
    result = project.call("purge")
    assert dry_run.records == result.records
    assert dry_run.deleted_files == result.deleted_files
    assert result.record_count == record_count - len(read_stored_responses(project.workspace))
    assert f"Would delete {result.record_count} records" in process.stdout
    assert "1  new.example  excluded" in process.stdout


def test_a_second_purge_changes_nothing(project_with_removals):
    project = project_with_removals
    project.call("purge")
    assert not project.call("purge").records
    project.call("curate")
    files = read_data_files(project.workspace)
    assert "Nothing to purge" in run_cli("purge", project.plan, "--workspace", project.workspace).stdout
    assert read_data_files(project.workspace) == files


def test_purged_content_is_fetched_again_once_its_removal_is_lifted(project_with_removals):
    project = project_with_removals
    project.call("purge")
    project.call("run")
    assert project.find_content() == project.KEPT_CONTENT
    assert project.call("explain", url="http://excluded.example/")["crawl"][0]["is_purged"]
    project.write_plan()
    project.call("run")
    still_withdrawn = {name for name in project.ALL_CONTENT if "withdrawn" in name}
    assert project.find_content("corpus") == project.find_content() == project.ALL_CONTENT - still_withdrawn
    project.has_opt_outs = False
    project.call("run", refresh=True)
    assert project.find_content("corpus") == project.ALL_CONTENT


class SimulatedKill(BaseException):
    pass


@pytest.mark.parametrize("completed_changes", [0, 1, 2, 3, 8, -1])
def test_an_interrupted_purge_loses_nothing_and_can_be_rerun(project_with_removals, monkeypatch, completed_changes):
    project = project_with_removals
    if completed_changes < 0:
        dry_run = project.call("purge", dry_run=True)
        completed_changes += len(dry_run.warc_files) + len(dry_run.deleted_files)
    change_counter = itertools.count()
    put = Workspace.put
    remove = Workspace.remove

    def put_until_killed(workspace, name, data):
        if not name.startswith("crawl/") and next(change_counter) >= completed_changes:
            # A kill during the write leaves its temporary file.
            put(workspace, f"{name}.1.part", data)
            raise SimulatedKill
        put(workspace, name, data)

    def remove_until_killed(workspace, names):
        for name in names:
            if next(change_counter) >= completed_changes:
                raise SimulatedKill
            remove(workspace, [name])

    with monkeypatch.context() as patch:
        patch.setattr(Workspace, "put", put_until_killed)
        patch.setattr(Workspace, "remove", remove_until_killed)
        with pytest.raises(SimulatedKill):
            project.call("purge")
    project.call("purge")
    assert project.find_content("warc") == project.find_content("warc", "stages") == project.KEPT_CONTENT
    assert not list(project.workspace.glob("warc/*.part"))


def test_the_frontier_identifies_embedded_content_without_stage_files(project):
    shutil.rmtree(project.workspace / "stages")
    project.write_plan(exclude=["http://kept.example/first"])
    project.call("purge")
    assert project.ALL_CONTENT - project.find_content("warc") == {"text:excluded_frame", "image:excluded_frame"}


def test_a_file_left_open_by_a_killed_worker_is_purged(project_with_removals):
    project = project_with_removals
    warc_file = min(project.workspace.glob("warc/*.warc.gz"))
    open_file = project.workspace / "crawl/open/20260101000000000000-0123456789ab"
    open_file.parent.mkdir(exist_ok=True)
    shutil.copy(warc_file, open_file)
    assert str(open_file) in project.call("purge", dry_run=True).warc_files
    project.call("purge")
    assert project.find_content("warc", "crawl") == project.KEPT_CONTENT


def test_purge_refuses_while_a_crawl_runs(project, monkeypatch):
    processes = []
    handle_request = project.handle_request

    def purge_during_request(request):
        if not processes and request.path == "/gallery":
            processes.append(run_cli("purge", project.plan, "--workspace", project.workspace))
        return handle_request(request)

    project.write_plan(exclude=["excluded.example"])
    monkeypatch.setattr(project, "handle_request", purge_during_request)
    project.call("crawl", refresh=True)
    assert processes[0].returncode == 2
    assert "crawl" in processes[0].stderr
    assert project.find_content("warc") == project.ALL_CONTENT


def test_purge_refuses_while_curate_runs(project_with_removals):
    workspace = project_with_removals.workspace
    with Workspace(root=str(workspace), local=workspace / "crawl").lock("curate"):
        process = run_cli("purge", project_with_removals.plan, "--workspace", workspace)
    assert process.returncode == 2
    assert "curate" in process.stderr


def test_input_files_are_unchanged_and_their_removed_records_are_not_stored_again(project):
    input_directory = shutil.move(project.workspace / "warc", project.directory / "input")
    shutil.rmtree(project.workspace)
    input_files = read_data_files(input_directory)
    project.call("curate", input=input_directory)
    project.write_plan(exclude=[*project.EXCLUSIONS, "withdrawn.example", "http://kept.example/second"])
    project.call("purge")
    project.call("curate")
    project.call("mix")
    assert project.find_content() == project.KEPT_CONTENT
    assert read_data_files(input_directory) == input_files
    assert not project.call("purge").deleted_files
    project.write_plan()
    project.call("curate")
    assert project.find_content("corpus") == project.ALL_CONTENT


def make_site_records(*hosts):
    documents = generate_documents("pl-PL", len(hosts))
    pages = ("".join(f"<p>{line}</p>" for line in document.splitlines()) for document in documents)
    return [make_warc_record(f"https://{host}/", page.encode()) for host, page in zip(hosts, pages, strict=True)]


@pytest.fixture
def warc_file(tmp_path):
    """The path of a WARC file in a workspace that has no frontier."""
    workspace = tmp_path / "workspace"
    Workspace(root=str(workspace), local=workspace / "crawl").create()
    (workspace / "warc").mkdir()
    return workspace / "warc/a.warc.gz"


def test_damaged_records_are_deleted_and_counted(tmp_path, warc_file):
    members = [gzip.compress(record) for record in make_site_records("a.example", "b.example", "c.example")]
    damaged_member = members[1][:-40]
    warc_file.write_bytes(members[0] + damaged_member + members[2])
    result = vernacorpus.purge(write_plan(tmp_path, ["pl"], exclude=["b.example"]), workspace=tmp_path / "workspace")
    assert result.damaged_bytes == len(damaged_member)
    assert warc_file.read_bytes() == members[0] + members[2]


def test_a_warc_file_that_was_compressed_as_a_whole_is_refused(tmp_path, warc_file):
    data = gzip.compress(b"".join(make_site_records("a.example", "b.example")))
    warc_file.write_bytes(data)
    with pytest.raises(vernacorpus.UserError, match="several records"):
        vernacorpus.purge(write_plan(tmp_path, ["pl"], exclude=["a.example"]), workspace=tmp_path / "workspace")
    assert warc_file.read_bytes() == data


def test_purging_every_record_leaves_an_empty_corpus(tmp_path, warc_file):
    write_warc(warc_file, make_site_records("a.example"))
    workspace = tmp_path / "workspace"
    assert vernacorpus.curate(write_plan(tmp_path, ["pl"]), workspace=workspace, workers=1).kept == 1
    plan = write_plan(tmp_path, ["pl"], exclude=["a.example"])
    vernacorpus.purge(plan, workspace=workspace)
    vernacorpus.curate(plan, workspace=workspace, workers=1)
    assert not warc_file.exists()
    assert not read_corpus(workspace)


def test_a_remote_workspace_is_purged(tmp_path, warc_file, monkeypatch):
    monkeypatch.chdir(tmp_path)
    members = [gzip.compress(record) for record in make_site_records("a.example", "b.example")]
    warc_file.write_bytes(b"".join(members))
    # Worker processes cannot share an in-memory file system, so the workspace is curated on disk and then copied.
    local_directory = tmp_path / "workspace"
    vernacorpus.curate(write_plan(tmp_path, ["pl"]), workspace=local_directory, workers=1)
    workspace = Workspace(root=f"memory://{tmp_path.name}", local=tmp_path)
    for path, data in read_data_files(local_directory).items():
        workspace.put(path.relative_to(local_directory).as_posix(), data)
    assert [name for name in workspace.list_file_sizes("stages") if name.endswith(".parquet")]
    result = vernacorpus.purge(write_plan(tmp_path, ["pl"], exclude=["a.example"]), workspace=workspace.root)
    assert result.record_count == 1
    assert workspace.fs.cat_file(workspace.path("warc/a.warc.gz")) == members[1]
    assert not [name for name in workspace.list_file_sizes("stages") if name.endswith(".parquet")]


def test_a_workspace_of_the_first_release_is_purged(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parents[1] / "stored_workspaces/format-1-sqlite.tar.xz") as archive:
        archive.extractall(tmp_path)
    monkeypatch.setenv("TEST_PROXY", "http://127.0.0.1:9")  # The plan names a proxy, which purge does not use.
    result = vernacorpus.purge(tmp_path / "plan.yaml", workspace=tmp_path / "workspace")
    assert [(records.host, records.count) for records in result.records] == [("pisarka.example", 4)]
    stored_urls = [url for url, _, _ in read_stored_responses(tmp_path / "workspace")]
    assert stored_urls
    assert not [url for url in stored_urls if "pisarka.example" in url]
    assert not list(tmp_path.glob("workspace/stages/**/*.parquet"))


def test_a_missing_workspace_is_an_error(tmp_path):
    with pytest.raises(vernacorpus.UserError, match="no workspace"):
        vernacorpus.purge(write_plan(tmp_path, ["pl"]), workspace=tmp_path / "missing")
    assert not (tmp_path / "missing").exists()
