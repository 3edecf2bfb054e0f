"""The arguments that commands share."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from vernacorpus_core.plan.model import Plan
    from vernacorpus_core.workspace.storage import Workspace

PathLike = str | os.PathLike[str]
PlanArgument = Annotated[str, typer.Argument(metavar="PLAN", help="The coverage plan, a YAML file.")]
WorkspaceOption = Annotated[
    str | None, typer.Option("--workspace", metavar="DIR", help="Where results are kept. Default: runs/<name>.")
]
WorkersOption = Annotated[int | None, typer.Option(min=1, metavar="N", help="Processes. Default: one for each core.")]
SchedulerOption = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Curate on this Dask scheduler.")]


def load_plan_and_workspace(plan: PathLike, workspace: PathLike | None) -> tuple[Plan, Workspace]:
    from vernacorpus_core.plan.loader import load_plan
    from vernacorpus_core.workspace.found_locales import apply_found_locales
    from vernacorpus_core.workspace.storage import Workspace

    loaded_plan = load_plan(plan)
    loaded_workspace = Workspace.from_plan(loaded_plan, workspace)
    return apply_found_locales(loaded_plan, loaded_workspace), loaded_workspace
