"""vernacorpus run"""

import os
from typing import TYPE_CHECKING

from vernacorpus.arguments import (
    PathLike,
    PlanArgument,
    SchedulerOption,
    WorkersOption,
    WorkspaceOption,
    load_plan_and_workspace,
)
from vernacorpus.commands.crawl import FrontierOption, RefreshOption
from vernacorpus_core.console import escape_control_characters

if TYPE_CHECKING:
    from vernacorpus_curation.coverage.model import Coverage


def run(
    plan: PathLike,
    *,
    workspace: PathLike | None = None,
    workers: int | None = None,
    refresh: bool = False,
    frontier: str | None = None,
    scheduler: str | None = None,
) -> Coverage:
    """Crawl and curate in rounds until the plan is met or no URL is left, then mix. Return the coverage."""
    from vernacorpus.rounds import RoundRunner
    from vernacorpus_curation.coverage.html import REPORT_FILE
    from vernacorpus_curation.coverage.terminal import print_coverage
    from vernacorpus_curation.mix.export import export_mix, remove_mix
    from vernacorpus_curation.mix.terminal import print_mix

    loaded_plan, loaded_workspace = load_plan_and_workspace(plan, workspace)
    runner = RoundRunner(
        plan_path=os.fspath(plan),
        plan=loaded_plan,
        workspace=loaded_workspace,
        workers=workers,
        frontier=frontier,
        scheduler=scheduler,
    )
    summary = runner.run_rounds(refresh=refresh)
    coverage = runner.write_report()
    print_coverage(loaded_plan, coverage)
    if refresh and summary.refresh:
        print(escape_control_characters("\n".join(summary.refresh.format_lines())))
    if summary.kept:
        print_mix(export_mix(loaded_plan, loaded_workspace))
    else:
        remove_mix(loaded_workspace)
    print(f"The results are in {loaded_workspace.root}. Open {REPORT_FILE} there first.")
    runner.require_no_stopped_locale()
    return coverage


def command(
    plan: PlanArgument,
    workspace: WorkspaceOption = None,
    refresh: RefreshOption = False,
    workers: WorkersOption = None,
    frontier: FrontierOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Crawl, curate and check until the plan is met or nothing is left; then mix."""
    run(plan, workspace=workspace, workers=workers, refresh=refresh, frontier=frontier, scheduler=scheduler)
