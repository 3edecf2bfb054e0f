"""The `calibrate` command."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vernacorpus.arguments import PathLike, PlanArgument, WorkspaceOption, load_plan_and_workspace

if TYPE_CHECKING:
    from vernacorpus_curation.review.calibrate import CalibrationResult


def calibrate(
    plan: PathLike, *, locale: str, labels: Sequence[PathLike] | PathLike, workspace: PathLike | None = None
) -> CalibrationResult:
    """Fit the locale's filters to a reader's labels. The next `curate` uses the result."""
    from vernacorpus_curation.review.calibrate import calibrate_locale

    loaded_plan, opened_workspace = load_plan_and_workspace(plan, workspace)
    raw_paths = [labels] if isinstance(labels, str | os.PathLike) else labels
    label_paths = [Path(path).expanduser() for path in raw_paths]
    return calibrate_locale(loaded_plan, opened_workspace, loaded_plan.find_locale(locale), label_paths)


def command(
    plan: PlanArgument,
    locale: Annotated[str, typer.Option(metavar="L", help="A locale of the plan.")],
    labels: Annotated[
        list[str], typer.Option(metavar="FILE", help="JSONL or a spreadsheet, with `text` and `good`. May be repeated.")
    ],
    workspace: WorkspaceOption = None,
) -> None:
    """Fit a locale's filters to a reader's labels."""
    result = calibrate(plan, locale=locale, labels=labels, workspace=workspace)
    print(f"{result.labels:,} labels, {result.good:,} of them good. The results are cross-validated.")
    print(f"{'':<16}{'before':>8}{'after':>8}")
    print(f"{'accuracy':<16}{result.accuracy_before:>8.1%}{result.accuracy_after:>8.1%}")
    print(f"{'good texts lost':<16}{result.good_lost_before:>8,}{result.good_lost_after:>8,}")
    print(f"{'bad texts kept':<16}{result.bad_kept_before:>8,}{result.bad_kept_after:>8,}")
    if count := result.good_in_other_languages:
        print(f"Of the good texts lost, {count:,} were identified as another language. Try another `langid`.")
    if result.has_machine_model:
        print(
            f"machine_generated_score now also detects {result.machine_detected:,} of the {result.machine:,} "
            f"machine-made texts, and rejects {result.good_detected_as_machine:,} good ones. The table omits this."
        )
    elif result.machine:
        print(f"{result.machine:,} machine-made texts are too few for a model of their own, so they count as bad.")
    if result.file is None:
        print("The fit is no better than the shipped profile, so nothing has changed. More labels may help.")
        return
    for name, bound in result.bounds.items():
        print(f"  {name}: {bound:g}" + (", from a learned scorer" if name == "min_quality_score" else ""))
    print(f"Saved as {result.file}. Run `vernacorpus curate` to apply it.")
