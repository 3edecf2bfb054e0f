"""The `review` command."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from vernacorpus.arguments import PathLike, PlanArgument, WorkspaceOption, load_plan_and_workspace
from vernacorpus_core.errors import UserError

logger = logging.getLogger(__name__)

_MAX_SAMPLE_COUNT = 3000


def review(
    plan: PathLike,
    *,
    locale: str,
    workspace: PathLike | None = None,
    samples: int = 300,
    output: PathLike | None = None,
) -> str:
    """Write a page of the locale's kept, rejected and borderline documents to label, and return its path."""
    from vernacorpus_curation.review.page import render_review_page
    from vernacorpus_curation.review.sampling import select_review_samples

    if not 1 <= samples <= _MAX_SAMPLE_COUNT:
        raise UserError(f"--samples is {samples:,}. Choose from 1 to {_MAX_SAMPLE_COUNT:,}.")
    loaded_plan, opened_workspace = load_plan_and_workspace(plan, workspace)
    tag = loaded_plan.find_locale(locale)
    if not (selected_samples := select_review_samples(loaded_plan, opened_workspace, tag, samples)):
        raise UserError(f"The filters have seen no document of {tag}. Crawl it, or `curate --input` some, first.")
    html = render_review_page(loaded_plan.name, tag, selected_samples).encode()
    if output is None:
        opened_workspace.put(f"review/{tag}.html", html)
        return opened_workspace.path(f"review/{tag}.html")
    output_path = Path(output).expanduser()
    output_path.parent.mkdir(parents=True, exist_ok=True)
    output_path.write_bytes(html)
    return str(output_path)


def command(
    plan: PlanArgument,
    locale: Annotated[str, typer.Option(metavar="L", help="A locale of the plan.")],
    workspace: WorkspaceOption = None,
    samples: Annotated[int, typer.Option(metavar="N", help="How many documents to show.")] = 300,
    output: Annotated[
        str | None, typer.Option(metavar="FILE", help="Default: review/<locale>.html in the workspace.")
    ] = None,
) -> None:
    """Write a page on which a native reader labels samples."""
    print(review(plan, locale=locale, workspace=workspace, samples=samples, output=output))
    logger.info("Open it in a browser, or send it to a reader. Then give the saved labels to `vernacorpus calibrate`.")
