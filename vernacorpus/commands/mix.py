"""The `mix` command and its Python function."""

from typing import TYPE_CHECKING, Annotated

import typer

from vernacorpus.arguments import PathLike, PlanArgument, WorkspaceOption, load_plan_and_workspace
from vernacorpus_core.errors import UserError, suggest_choice
from vernacorpus_core.plan.amounts import parse_amount

if TYPE_CHECKING:
    from vernacorpus_curation.mix.manifest import MixManifest


def mix(
    plan: PathLike,
    *,
    workspace: PathLike | None = None,
    alpha: float | None = None,
    tokens: int | str | None = None,
    format: str = "parquet",
    release: str | None = None,
    since: str | None = None,
) -> MixManifest:
    """Write the sampled export to mix/, and return its manifest.

    `release` records the export under that name. `since` names a release whose documents the export omits.
    """
    from vernacorpus_core.tuning import tune_process
    from vernacorpus_core.workspace.crawl_status import STATUS_FILE, CrawlStatus
    from vernacorpus_curation.mix.export import export_mix
    from vernacorpus_curation.mix.formats import FORMATS

    if format.lower() not in FORMATS:
        raise UserError(f"There is no format '{format}'. {suggest_choice(format, FORMATS)}")
    if alpha is not None and not (isinstance(alpha, int | float) and 0 <= alpha <= 1):
        raise UserError(f"alpha is {alpha!r}. Give a number from 0 (equal shares) to 1 (the corpus's proportions).")
    try:
        budget = None if tokens is None else parse_amount(tokens)
    except ValueError as error:
        raise UserError(f"--tokens: {error}") from None
    loaded_plan, loaded_workspace = load_plan_and_workspace(plan, workspace)
    crawl_status = loaded_workspace.read(STATUS_FILE, CrawlStatus)
    if crawl_status and crawl_status.has_workers:
        # A running or killed crawl can have withdrawn pages that the status file does not list yet.
        from vernacorpus_crawler.recovery import sync_crawl_state

        sync_crawl_state(loaded_plan, loaded_workspace)
    with tune_process():
        return export_mix(
            loaded_plan,
            loaded_workspace,
            alpha=alpha,
            budget=budget,
            format_name=format.lower(),
            release=release,
            since=since,
        )


def command(
    plan: PlanArgument,
    workspace: WorkspaceOption = None,
    alpha: Annotated[float | None, typer.Option(metavar="A", help="From 0 to 1. Default: the plan's, or 0.3.")] = None,
    tokens: Annotated[str | None, typer.Option(metavar="N", help="The token budget, such as 50M.")] = None,
    format: Annotated[str, typer.Option(metavar="parquet|jsonl|webdataset")] = "parquet",
    release: Annotated[str | None, typer.Option(metavar="NAME", help="Record the export under this name.")] = None,
    since: Annotated[str | None, typer.Option(metavar="NAME", help="Export only what this release lacks.")] = None,
) -> None:
    """Export a temperature-sampled mix."""
    from vernacorpus_curation.mix.terminal import print_mix

    print_mix(mix(plan, workspace=workspace, alpha=alpha, tokens=tokens, format=format, release=release, since=since))
