"""vernacorpus curate"""

import logging
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from vernacorpus.arguments import (
    PathLike,
    PlanArgument,
    SchedulerOption,
    WorkersOption,
    WorkspaceOption,
    load_plan_and_workspace,
)
from vernacorpus_core.console import escape_control_characters
from vernacorpus_core.errors import UserError

if TYPE_CHECKING:
    from vernacorpus_core.plan.model import Plan
    from vernacorpus_core.workspace.storage import Workspace
    from vernacorpus_curation.summary import Summary

logger = logging.getLogger(__name__)

Paths = Iterable[PathLike] | PathLike | None
_MAX_LISTED_LANGUAGES = 15


def curate(
    plan: PathLike,
    *,
    workspace: PathLike | None = None,
    input: Paths = (),
    forget: Paths = (),
    workers: int | None = None,
    scheduler: str | None = None,
) -> Summary:
    """Build the corpus from the workspace's WARC and from `input`, which the workspace remembers."""
    from vernacorpus_curation import pipeline
    from vernacorpus_curation.mix.storage import has_mix

    loaded_plan, loaded_workspace = load_plan_and_workspace(plan, workspace)
    # Importing the crawler is slow, so a workspace that only has input files skips it.
    if _has_crawl_state(loaded_workspace):
        from vernacorpus_crawler.recovery import sync_crawl_state

        sync_crawl_state(loaded_plan, loaded_workspace)
    summary, executed_task_counts = pipeline.curate(
        loaded_plan,
        loaded_workspace,
        inputs=_list_paths(input),
        forget=_list_paths(forget),
        workers=workers,
        scheduler=scheduler,
    )
    if not executed_task_counts:
        logger.info("Nothing has changed since the last curate.")
    elif has_mix(loaded_workspace):
        logger.warning("mix/ still holds the previous corpus, with any page excluded since. Run `vernacorpus mix`.")
    _require_plan_language(loaded_plan, summary)
    return summary


def _has_crawl_state(workspace: Workspace) -> bool:
    names = [*workspace.list_file_sizes("crawl"), *map(str, workspace.local.glob("*"))]
    return any(not name.endswith(".lock") for name in names)


def _list_paths(paths: Paths) -> list[str]:
    return [os.fspath(paths)] if isinstance(paths, str | os.PathLike) else [os.fspath(path) for path in paths or ()]


def _require_plan_language(plan: Plan, summary: Summary) -> None:
    locales = plan.parsed_locales.values()
    language_counts = [f"{label} ({count:,})" for label, count in summary.languages.items()]
    if skipped_count := summary.rejects.get("language/language_prefilter"):
        language_counts.insert(0, f"pages in other languages that were not extracted ({skipped_count:,})")
    if (
        plan.has_all_locales
        or not language_counts
        or any(locale.accepts(*label.split("_")) for locale in locales for label in summary.languages)
    ):
        return
    raise UserError(
        f"No document is in a language of the plan ({', '.join(plan.locales)}). "
        f"The input has: {', '.join(language_counts[:_MAX_LISTED_LANGUAGES])}. "
        "Add those locales to the plan, or give other input."
    )


def _format_rejects(counts: dict[str, int]) -> list[str]:
    """`counts` is keyed by `stage/reason`."""
    from vernacorpus_core.workspace.reasons import get_reason

    rows = []
    for key, count in counts.items():
        stage, _, reason = key.partition("/")
        rows.append((count, reason if reason == stage else key, get_reason(reason).description))
    width = max((len(label) for _, label, _ in rows), default=0)
    return [f"{count:>10,}  {label:{width}}  {description}" for count, label, description in rows]


def print_summary(summary: Summary) -> None:
    rejected_count = sum(summary.rejects.values())
    lines = [f"{summary.records:,} records read: {summary.kept:,} documents kept, {rejected_count:,} rejected"]
    if (split_count := summary.kept + rejected_count + summary.image_records - summary.records) > 0:
        lines[0] += f" (pages in several languages gave {split_count:,} more)"
    if summary.image_records:
        lines[0] += f"; {summary.image_records:,} of the records are images"
    lines += _format_rejects(summary.rejects)
    for locale, outcomes in summary.images.items():
        lines.append(f"Images in {locale}: " + ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items()))
    if any("absent" in outcomes for outcomes in summary.images.values()):
        lines.append(
            "Absent images are in no WARC file yet. `vernacorpus crawl` fetches them; then run `curate` again. "
            "If one stays absent, `vernacorpus explain` with its URL or its page's URL shows why."
        )
    if summary.refresh:
        lines += summary.refresh.format_lines()
    if summary.unchecked:
        lines.append(
            f"{summary.unchecked:,} documents were never checked against their site's robots.txt and other opt-out "
            "files. Run `vernacorpus audit` to check them."
        )
    if summary.without_url:
        lines.append(
            f"{summary.without_url:,} documents have no URL, so they were never checked for opt-outs, and "
            "`vernacorpus audit` cannot check them."
        )
    lines += [f"Broken: {detail}" for detail in summary.broken]
    print(escape_control_characters("\n".join([*lines, *summary.notes])))


def command(
    plan: PlanArgument,
    extra_paths: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="PATH")] = None,
    workspace: WorkspaceOption = None,
    input: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH...",
            help="WARC, WACZ, WET, JSONL, Parquet or PDF: files, directories, patterns, URLs or .paths lists.",
        ),
    ] = None,
    forget: Annotated[list[str] | None, typer.Option(metavar="PATH...", help="Drop remembered inputs.")] = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Turn WARC and other inputs into the corpus."""
    # An option takes one value, so the rest of `--input a b c` arrives as arguments.
    if extra_paths:
        if input and forget:
            raise UserError(f"Is {extra_paths[0]} to be read or forgotten? Put --input or --forget before each path.")
        if not (paths := input or forget):
            raise UserError(f"Unexpected argument {extra_paths[0]}. Name input files with --input.")
        paths += extra_paths
    print_summary(curate(plan, workspace=workspace, input=input, forget=forget, workers=workers, scheduler=scheduler))
