"""vernacorpus audit"""

from collections import Counter
from typing import TYPE_CHECKING

from vernacorpus.arguments import PathLike, PlanArgument, WorkspaceOption, load_plan_and_workspace
from vernacorpus_core.console import escape_control_characters

if TYPE_CHECKING:
    from vernacorpus.auditing import AuditResult


def audit(plan: PathLike, *, workspace: PathLike | None = None) -> AuditResult:
    """Read today's robots.txt and other opt-out files of each site in the curated corpus. No page is fetched."""
    from vernacorpus.auditing import audit_workspace

    return audit_workspace(*load_plan_and_workspace(plan, workspace))


def command(plan: PlanArgument, workspace: WorkspaceOption = None) -> None:
    """Read today's opt-outs for each site in the corpus."""
    result = audit(plan, workspace=workspace)
    opted_out_count = sum(result.opted_out.values())
    lines = [f"{result.checked_site_count:,} sites checked: {opted_out_count:,} documents have opted out."]
    lines += [f"{count:>10,}  {signal}" for signal, count in result.opted_out.items()]
    if result.unchecked_sites:
        lines.append(f"{len(result.unchecked_sites):,} sites could not be checked, and their documents stay.")
        lines += [f"{count:>10,}  {reason}" for reason, count in Counter(result.unchecked_sites.values()).most_common()]
    lines.append("Run `vernacorpus curate` and then `vernacorpus mix` to apply the result.")
    print(escape_control_characters("\n".join(lines)))
