"""vernacorpus purge"""

from typing import TYPE_CHECKING, Annotated

import typer

from vernacorpus.arguments import PathLike, PlanArgument, WorkspaceOption, load_plan_and_workspace
from vernacorpus.commands.crawl import FrontierOption
from vernacorpus_core.console import escape_control_characters

if TYPE_CHECKING:
    from vernacorpus.purging import PurgeResult


def purge(
    plan: PathLike, *, workspace: PathLike | None = None, frontier: str | None = None, dry_run: bool = False
) -> PurgeResult:
    """Delete excluded and withdrawn content from the workspace's warc/ and stages/ directories."""
    from vernacorpus.purging import purge_workspace

    return purge_workspace(*load_plan_and_workspace(plan, workspace), frontier, dry_run=dry_run)


def command(
    plan: PlanArgument,
    workspace: WorkspaceOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report what would be deleted, and keep it.")] = False,
    frontier: FrontierOption = None,
) -> None:
    """Delete excluded and withdrawn content from the workspace."""
    result = purge(plan, workspace=workspace, frontier=frontier, dry_run=dry_run)
    if not (result.warc_files or result.deleted_files):
        print("Nothing to purge: warc/ and stages/ hold no excluded or withdrawn content.")
        return
    verb = "Would delete" if dry_run else "Deleted"
    print(f"{verb} {result.record_count:,} records from {len(result.warc_files):,} WARC files.")
    for records in result.records:
        print(escape_control_characters(f"{records.count:>10,}  {records.host}  {records.reason}"))
    if result.damaged_bytes:
        print(f"{verb} {result.damaged_bytes:,} damaged bytes of WARC files, whose URLs are unreadable.")
    print(f"{verb} {len(result.deleted_files):,} stage files, samples and reports.")
    if not dry_run:
        print("Run `vernacorpus curate` and then `vernacorpus mix` to replace corpus/, rejected/ and mix/.")
