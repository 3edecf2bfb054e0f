"""The arguments of one crawl."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.loader import load_plan
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_crawler.downloader.identity import Identity


@dataclass(frozen=True, slots=True)
class CrawlJob:
    plan: Plan
    workspace: Workspace
    # The locales to crawl, by tag.
    identities: dict[str, Identity]
    # `run` crawls in rounds, in which each locale stops after this many more pages.
    round_pages: int | None = None
    # The address of a PostgreSQL frontier, as the user gave it. It may contain a password.
    frontier: str | None = field(default=None, repr=False)

    @classmethod
    def from_arguments(
        cls,
        plan_path: str,
        workspace_location: str | None,
        locales: Sequence[str],
        round_pages: int | None,
        frontier: str | None = None,
    ) -> Self:
        """Load and validate the plan. An empty `locales` selects all of the plan's locales."""
        plan = load_plan(plan_path)
        if plan.has_all_locales:
            raise UserError(f"`locales: all` is for `curate`. To crawl, name each locale and target in {plan_path}.")
        tags = [plan.find_locale(locale) for locale in locales] or list(plan.locales)
        if not plan.contact:
            raise UserError(f"{plan_path} needs a `contact` to crawl: a URL or an address where site owners reach you.")
        for tag in tags:
            if not plan.locales[tag].target:
                raise UserError(f"{tag} needs a target to crawl, such as `target: {{tokens: 5M}}` in {plan_path}.")
        workspace = Workspace.from_plan(plan, workspace_location)
        identities = {tag: Identity.from_plan(plan, workspace, tag) for tag in tags}
        return cls(plan=plan, workspace=workspace, identities=identities, round_pages=round_pages, frontier=frontier)
