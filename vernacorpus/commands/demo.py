"""vernacorpus demo"""

import logging
import os
import shlex
import sys
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from vernacorpus.arguments import PathLike, WorkspaceOption, load_plan_and_workspace
from vernacorpus_core.errors import UserError

if TYPE_CHECKING:
    from vernacorpus_curation.coverage.model import Coverage

_DEFAULT_WORKSPACE = "runs/demo"
_NEXT_STEPS = """\
The corpus, its training mix and the plan are in {directory}. Next:
  open {directory}/report.html, which shows why Polish is short of its target
  {program} explain {plan} http://pisarka.example/{workspace_option}
  {program} init pl-PL vi-VN    # writes a plan of your own"""


def demo(*, workspace: PathLike | None = None) -> Coverage:
    """Run the whole job on a small built-in web, offline. Return the coverage."""
    from vernacorpus.demo_web.results import print_results
    from vernacorpus.demo_web.servers import serve_country_proxy, serve_web
    from vernacorpus.demo_web.sites import handle_request
    from vernacorpus.rounds import RoundRunner
    from vernacorpus_curation.mix.export import export_mix

    directory = Path(workspace or _DEFAULT_WORKSPACE).expanduser()
    plan = directory / "plan.yaml"
    plan_bytes = files("vernacorpus.demo_web").joinpath("plan.yaml").read_bytes()
    is_demo_plan = plan.exists() and plan.read_bytes().partition(b"\n")[0] == plan_bytes.partition(b"\n")[0]
    if not is_demo_plan and (plan.exists() or (directory / "workspace.json").exists()):
        raise UserError(f"{directory} holds other work. Give the demo a directory of its own with --workspace.")
    directory.mkdir(parents=True, exist_ok=True)
    plan.write_bytes(plan_bytes)
    (directory / "demo_taggers.py").write_bytes(files("vernacorpus.demo_web").joinpath("demo_taggers.py").read_bytes())
    with serve_web(handle_request) as web_port, serve_country_proxy(web_port, password="demo") as proxy_port:
        os.environ["DEMO_PROXY"] = f"http://reader-country-{{country}}:demo@127.0.0.1:{proxy_port}"
        try:
            loaded_plan, loaded_workspace = load_plan_and_workspace(plan, directory)
            runner = RoundRunner(plan_path=str(plan), plan=loaded_plan, workspace=loaded_workspace, workers=1)
            runner.run_rounds(refresh=False)
        finally:
            del os.environ["DEMO_PROXY"]
    runner.require_no_stopped_locale()
    coverage = runner.write_report()
    export_mix(loaded_plan, loaded_workspace)
    print_results(directory, coverage)
    return coverage


def command(workspace: WorkspaceOption = None) -> None:
    """Run the whole job on a small built-in web, offline."""
    import shutil

    print("Crawling and curating a small built-in web, offline. This takes under a minute.", file=sys.stderr)
    # The messages about each locale and each stage would bury the result.
    logging.disable(logging.INFO)
    demo(workspace=workspace)
    directory = workspace or _DEFAULT_WORKSPACE
    program = (
        "vernacorpus" if shutil.which("vernacorpus") else os.path.relpath(Path(sys.executable).parent / "vernacorpus")
    )
    print(
        _NEXT_STEPS.format(
            program=program,
            directory=directory,
            plan=shlex.quote(f"{directory}/plan.yaml"),
            workspace_option=f" --workspace {shlex.quote(workspace)}" if workspace else "",
        )
    )
