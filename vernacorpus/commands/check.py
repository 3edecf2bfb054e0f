"""vernacorpus check"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from vernacorpus.arguments import PathLike, PlanArgument, WorkspaceOption, load_plan_and_workspace
from vernacorpus_core.console import escape_control_characters
from vernacorpus_core.errors import UserError

if TYPE_CHECKING:
    from vernacorpus.checks import LocaleCheck


def check(
    plan: PathLike, *, workspace: PathLike | None = None, locale: Sequence[str] | str = ()
) -> dict[str, LocaleCheck]:
    """Check each locale's proxy, exit country and browser, and fetch a sample of pages. No page is stored."""
    from vernacorpus.checks import check_locales

    loaded_plan, loaded_workspace = load_plan_and_workspace(plan, workspace)
    raw_tags = [locale] if isinstance(locale, str) else locale
    tags = [loaded_plan.find_locale(raw_tag) for raw_tag in raw_tags]
    return check_locales(loaded_plan, loaded_workspace, tags or list(loaded_plan.locales))


def command(
    plan: PlanArgument,
    workspace: WorkspaceOption = None,
    locale: Annotated[list[str] | None, typer.Option(metavar="L", help="Check only this locale.")] = None,
) -> None:
    """Check each locale's proxy, exit country and browser, and show a sample of its pages."""
    from vernacorpus.checks.samples import format_page_listing

    results = check(plan, workspace=workspace, locale=locale or ())
    for tag, result in results.items():
        print(f"{tag}: {'not ready' if result.problems else 'ready'}")
        for check_name, finding in result.findings.items():
            print(f"  {check_name + ':':10}{escape_control_characters(finding)}")
        for line in format_page_listing(result.pages):
            print(f"  {line}")
    if problems := [f"{tag}: {problem}" for tag, result in results.items() for problem in result.problems]:
        raise UserError("\n".join(problems))
