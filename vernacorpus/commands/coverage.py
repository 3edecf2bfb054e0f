"""The `coverage` command."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vernacorpus.arguments import PathLike, PlanArgument, WorkspaceOption, load_plan_and_workspace

if TYPE_CHECKING:
    from vernacorpus_core.plan.model import Plan
    from vernacorpus_core.workspace.storage import Workspace
    from vernacorpus_curation.coverage.model import Coverage

logger = logging.getLogger(__name__)


def coverage(plan: PathLike, *, workspace: PathLike | None = None, html: PathLike | None = None) -> Coverage:
    """Compare the corpus with the plan's targets. If `html` is a path, also write the report there."""
    return _measure_and_report(*load_plan_and_workspace(plan, workspace), html)


def _measure_and_report(plan: Plan, workspace: Workspace, html_path: PathLike | None) -> Coverage:
    from vernacorpus_curation.coverage.report import measure_coverage

    result = measure_coverage(plan, workspace)
    if html_path:
        from vernacorpus_curation.coverage.html import render_report

        path = Path(html_path).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(render_report(plan, workspace, result), encoding="utf-8")
        logger.info("Wrote %s", path)
    return result


def command(
    plan: PlanArgument,
    workspace: WorkspaceOption = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    html: Annotated[str | None, typer.Option(metavar="FILE", help="Also write the report, as one HTML file.")] = None,
) -> None:
    """Compare the corpus with the plan's targets. Exit with 0 if all are met, and with 1 if not."""
    from vernacorpus_curation.coverage.terminal import print_coverage, print_site_patterns

    loaded_plan, opened_workspace = load_plan_and_workspace(plan, workspace)
    result = _measure_and_report(loaded_plan, opened_workspace, html)
    if json:
        # Escapes keep control characters in crawled text away from the terminal.
        print(result.model_dump_json(indent=2, ensure_ascii=True))
    else:
        print_site_patterns(result)
        print_coverage(loaded_plan, result)
    raise typer.Exit(0 if result.met else 1)
