"""Format versions of the workspace's JSON files, and its locks."""

import json
from pathlib import Path

import pytest

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.workspace import lease
from vernacorpus_core.workspace.storage import FORMAT_VERSION, Workspace
from vernacorpus_core.workspace.stored_model import DamagedFileError, StoredModel

PLAN = Plan(name="test", locales=["pl"])


def rename_pages(fields):
    return {"page_count": fields["pages"]}


def add_byte_count(fields):
    return fields | {"byte_count": 1000 * fields["page_count"]}


class Totals(StoredModel):
    migrations = (rename_pages, add_byte_count)
    damage_remedy = "Crawl again."

    page_count: int
    byte_count: int


@pytest.fixture
def workspace(tmp_path):
    return Workspace.from_plan(PLAN, tmp_path)


@pytest.mark.parametrize("fields", [{"pages": 3}, {"format_version": 2, "page_count": 3}])
def test_an_earlier_format_is_migrated_once(workspace, fields):
    workspace.put("totals.json", json.dumps(fields).encode())
    totals = workspace.read("totals.json", Totals)
    assert totals == Totals(page_count=3, byte_count=3000)
    workspace.write("totals.json", totals.model_copy(update={"byte_count": 7}))
    assert workspace.read("totals.json", Totals).byte_count == 7


def test_a_later_format_is_refused_and_not_called_damaged(workspace):
    workspace.put("totals.json", b'{"format_version": 4}')
    with pytest.raises(UserError, match="format 4, from a later vernacorpus"):
        workspace.read("totals.json", Totals)


@pytest.mark.parametrize("data", [b"", b"\0" * 40, b"[]", b'{"pages": ', b"{}", b'{"format_version": "x"}'])
def test_a_damaged_file_is_named_with_its_remedy(workspace, data):
    workspace.put("totals.json", data)
    with pytest.raises(DamagedFileError, match=r"totals\.json is damaged\. Crawl again"):
        workspace.read("totals.json", Totals)


def test_the_marker_of_an_earlier_workspace_is_upgraded(workspace):
    workspace.put("workspace.json", b'{"format": 1}')
    workspace.put("corpus/pl/0.parquet", b"data")
    workspace.create()
    assert json.loads(Path(workspace.root, "workspace.json").read_bytes())["format"] == FORMAT_VERSION
    workspace.put("workspace.json", json.dumps({"format": FORMAT_VERSION + 1}).encode())
    with pytest.raises(UserError, match="later vernacorpus"):
        Workspace.from_plan(PLAN, workspace.root)


@pytest.fixture
def remote_workspaces(tmp_path):
    """One remote workspace, as two machines see it."""
    return [Workspace(root=f"memory://{tmp_path.name}", local=tmp_path / name) for name in ("first", "second")]


def test_a_remote_lock_excludes_other_directories_until_it_is_released(remote_workspaces):
    first, second = remote_workspaces
    with first.lock("mix"):
        with pytest.raises(UserError, match="Another `mix` is running"), second.lock("mix"):
            pass
        with second.lock("curate"):
            assert len(second.list_file_sizes("locks")) == 2
    with second.lock("mix"):
        assert len(second.list_file_sizes("locks")) == 1


def test_the_lease_of_a_killed_holder_expires(remote_workspaces, monkeypatch):
    workspace = remote_workspaces[0]
    workspace.put("locks/mix/killed", b"held")
    with pytest.raises(UserError, match="its lock expires"), workspace.lock("mix"):
        pass
    monkeypatch.setattr(lease, "LEASE_TIMEOUT_SECONDS", 0)
    with workspace.lock("mix"):
        assert "locks/mix/killed" not in workspace.list_file_sizes("locks")
