"""vernacorpus crawl"""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from vernacorpus.arguments import PathLike, PlanArgument, WorkspaceOption
from vernacorpus_core.console import escape_control_characters

if TYPE_CHECKING:
    from vernacorpus_core.workspace.crawl_status import CrawlStatus, LocaleStatus

RefreshOption = Annotated[
    bool, typer.Option("--refresh", help="Fetch stored pages again, to find opt-outs, edits, deletions and new pages.")
]
FrontierOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Share the crawl among machines: postgresql://user@host/database.")
]


def crawl(
    plan: PathLike,
    *,
    workspace: PathLike | None = None,
    locale: Sequence[str] | str = (),
    refresh: bool = False,
    frontier: str | None = None,
    workers: int = 1,
) -> CrawlStatus:
    """Fetch pages into the workspace's WARC files, resuming from the last crawl's final commit.

    The crawl runs in `workers` child processes, whose log records are emitted through `logging` in this process.
    """
    from vernacorpus_crawler.launcher import launch_crawl

    return launch_crawl(
        os.fspath(plan),
        os.fspath(workspace) if workspace else None,
        [locale] if isinstance(locale, str) else locale,
        refresh=refresh,
        frontier=frontier,
        workers=workers,
        require_exits=True,
    )


def command(
    plan: PlanArgument,
    workspace: WorkspaceOption = None,
    locale: Annotated[list[str] | None, typer.Option(metavar="L", help="Crawl only this locale.")] = None,
    refresh: RefreshOption = False,
    frontier: FrontierOption = None,
    workers: Annotated[
        int, typer.Option(min=1, metavar="N", help="The number of worker processes. Each leases whole sites.")
    ] = 1,
) -> None:
    """Fetch pages as each locale's reader would."""
    from vernacorpus_crawler.launcher import launch_crawl

    status = launch_crawl(
        plan,
        workspace,
        locale or (),
        refresh=refresh,
        frontier=frontier,
        workers=workers,
        in_this_process=True,
        require_exits=True,
    )
    for tag, locale_status in status.locales.items():
        print(escape_control_characters(_format_locale_status(tag, locale_status)))
    if refresh and (counts := status.refresh):
        print(f"Responses in this refresh: {counts.new:,} new, {counts.changed:,} changed, {counts.gone:,} gone.")
    if refresh and status.withdrawn:
        print("Some stored pages or their pictures have opted out. The next `curate` and `mix` leave them out.")


def _format_locale_status(tag: str, status: LocaleStatus) -> str:
    pending_causes = f" ({_format_counts(status.waiting)})" if status.pending else ""
    skip_reasons = _format_counts(status.skipped) or "none"
    summary = f"{tag}: {status.stored:,} stored, {status.pending:,} pending{pending_causes}; skipped: {skip_reasons}"
    return "\n  ".join([summary, *status.notes])


def _format_counts(counts_by_reason: dict[str, int]) -> str:
    reasons = sorted(counts_by_reason, key=lambda reason: -counts_by_reason[reason])
    return ", ".join(f"{counts_by_reason[reason]:,} {reason}" for reason in reasons)
