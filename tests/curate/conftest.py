import pytest
from support import get_article_text, write_jsonl, write_plan

import vernacorpus


@pytest.fixture
def run_curation(tmp_path):
    """Return a function that curates `input` into tmp_path/workspace and returns the summary."""

    def curate_input(input=None, workers=None, **plan_keys):
        plan_path = write_plan(tmp_path, ["pl"], **plan_keys)
        return vernacorpus.curate(plan_path, workspace=tmp_path / "workspace", input=input, workers=workers)

    return curate_input


@pytest.fixture
def project_directory(tmp_path):
    """A directory with a plan, three input files and their curated workspace, runs/test."""
    directory = tmp_path / "project"
    directory.mkdir()
    for index in range(3):
        row = {"text": get_article_text("pl-PL", index), "url": f"https://site{index}.example/a"}
        write_jsonl(directory / f"{index}.jsonl", [row])
    inputs = [directory / "0.jsonl", directory / "1.jsonl", directory / "2.*"]
    vernacorpus.curate(write_plan(directory, ["pl"]), workspace=directory / "runs/test", input=inputs)
    return directory
