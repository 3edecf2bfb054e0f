"""The manual's examples run, and what it names exists."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml

from vernacorpus.cli import create_app
from vernacorpus_core.plan.loader import load_plan
from vernacorpus_core.plan.model import LocalePlan, Plan
from vernacorpus_curation.stages.publish import CORPUS_COLUMNS, REJECTED_COLUMNS

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "benchmarks/README.md", *sorted(ROOT.glob("docs/*.md"))]
for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read_code_blocks(page):
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", ["tutorial.md", "api.md"])
def test_the_examples_run(name, tmp_path):
    programs = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    examples = [[*programs[kind], code] for kind, code in read_code_blocks(ROOT / "docs" / name) if kind in programs]
    assert examples
    for command_line in examples:
        result = subprocess.run(
            command_line, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, result.stderr


@for_each_page
def test_the_plans_load(page, tmp_path):
    for code in (code for kind, code in read_code_blocks(page) if kind == "yaml"):
        remainder = {
            key: value for key, value in {"name": "a", "locales": ["pl"]}.items() if key not in yaml.safe_load(code)
        }
        (tmp_path / "plan.yaml").write_text(code + (yaml.safe_dump(remainder) if remainder else ""), encoding="utf-8")
        assert load_plan(tmp_path / "plan.yaml").locales


@for_each_page
def test_the_options_exist(page):
    commands = typer.main.get_command(create_app()).commands
    for name, remainder in re.findall(r"(?m)(?:^|\$ |`|bin/)vernacorpus ([a-z]+)([^`#\n]*)", page.read_text("utf-8")):
        if name in commands:
            assert set(re.findall(r"--[a-z-]+", remainder)) <= {
                option for param in commands[name].params for option in param.opts
            }


@for_each_page
def test_the_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_each_key_and_column_is_described():
    for name, keys in (
        ("plan.md", [*Plan.model_fields, *LocalePlan.model_fields]),
        ("formats.md", [*CORPUS_COLUMNS, *REJECTED_COLUMNS]),
    ):
        text = (ROOT / "docs" / name).read_text(encoding="utf-8")
        assert [key for key in keys if f"`{key}`" not in text] == []
