import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from support import get_article_text, write_jsonl, write_plan

import vernacorpus_core
import vernacorpus_curation
from vernacorpus_curation.stages import versions

PACKAGE_DIRECTORIES = [Path(package.__file__).parent for package in (vernacorpus_core, vernacorpus_curation)]
CURATE_SCRIPT = """
import json
from vernacorpus.arguments import load_plan_and_workspace
from vernacorpus_curation.pipeline import curate
result = curate(*load_plan_and_workspace("plan.yaml", "workspace"), ["a.jsonl"], workers=1)
print(json.dumps(result.executed_task_counts))
"""


def test_a_change_redoes_only_the_stages_that_depend_on_it(tmp_path):
    site_directory = tmp_path / "site"
    for directory in PACKAGE_DIRECTORIES:
        shutil.copytree(directory, site_directory / directory.name)
    write_plan(tmp_path, ["pl"])
    write_jsonl(tmp_path / "a.jsonl", [{"text": get_article_text("pl-PL")}])

    def list_executed_stages():
        environment = os.environ | {"PYTHONPATH": str(site_directory)}
        return set(
            json.loads(subprocess.check_output([sys.executable, "-c", CURATE_SCRIPT], cwd=tmp_path, env=environment))
        )

    def append_comment(pattern, comment):
        (path,) = site_directory.glob(pattern)
        path.write_bytes(path.read_bytes() + comment)

    assert {"extract", "measure", "mask", "publish"} <= list_executed_stages()

    append_comment("**/report.css", b"/* A comment. */\n")
    append_comment("**/coverage/report.py", b"# A comment.\n")
    assert list_executed_stages() == set()

    append_comment("**/pii/national_ids.yaml", b"# A comment.\n")
    executed_stages = list_executed_stages()
    assert "mask" in executed_stages
    assert not executed_stages & {"extract", "measure"}

    (site_directory / "ftfy-99.0.dist-info").mkdir()
    assert "extract" in list_executed_stages()


@pytest.mark.parametrize(
    ("module", "expected_libraries", "expected_files", "unexpected_libraries"),
    [
        ("stages.extract", {"ftfy", "turbohtml", "warcio"}, {"model.npz", "genres.toml"}, {"duckdb", "phonenumbers"}),
        ("stages.measure", {"fasttext", "icu4py"}, {"buckets.npy", "eng.yaml"}, {"warcio", "phonenumbers"}),
        ("pii.stage", {"phonenumbers", "stdnum"}, {"national_ids.yaml"}, {"warcio", "fsspec"}),
    ],
)
def test_dependencies_include_lazy_imports_and_data(module, expected_libraries, expected_files, unexpected_libraries):
    dependencies = versions.find_dependencies(f"vernacorpus_curation.{module}")
    assert expected_libraries <= dependencies.libraries
    assert not unexpected_libraries & dependencies.libraries
    assert expected_files <= {path.name for path in dependencies.files}


def test_each_data_file_beside_the_pipeline_code_is_a_dependency():
    files = versions.find_dependencies("vernacorpus_curation.pipeline").files
    directories = {path.parent for path in files}
    data_files = {
        path for directory in directories for path in directory.glob("*.*") if path.suffix not in (".py", ".typed")
    }
    assert data_files
    assert data_files <= files


@pytest.mark.parametrize(("library", "distribution"), [("ftfy", "ftfy"), ("yaml", "pyyaml"), ("PIL", "pillow")])
def test_an_import_name_resolves_to_its_installed_release(library, distribution):
    assert [release.lower() for release in versions._find_releases(library)] == [
        f"{distribution}-{version(distribution)}"
    ]
