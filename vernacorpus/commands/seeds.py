"""vernacorpus seeds"""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from vernacorpus.arguments import PathLike, PlanArgument, WorkspaceOption, load_plan_and_workspace
from vernacorpus_core.console import escape_control_characters
from vernacorpus_core.errors import UserError

if TYPE_CHECKING:
    from vernacorpus_crawler.seeds import FoundSeed

logger = logging.getLogger(__name__)

_MAX_LISTED_SEEDS = 20


def seeds(
    plan: PathLike,
    *,
    workspace: PathLike | None = None,
    locale: Sequence[str] | str = (),
    imports: Sequence[PathLike] | PathLike = (),
    refresh: bool = False,
) -> dict[str, list[FoundSeed]]:
    """Return each locale's seeds, which have `.url`, `.origin`, `.genre` and `.state`.

    The seeds of the lists in `imports` are stored in the workspace. `refresh` repeats downloads and searches.
    """
    from vernacorpus_core.plan.sections.seeds import resolve_list_source
    from vernacorpus_crawler.frontier.database import DisconnectedError
    from vernacorpus_crawler.frontier.history import read_url_states
    from vernacorpus_crawler.seeds import SeedCollector

    loaded_plan, loaded_workspace = load_plan_and_workspace(plan, workspace)
    raw_tags = [locale] if isinstance(locale, str) else locale
    selected_tags = [loaded_plan.find_locale(raw_tag) for raw_tag in raw_tags]
    import_sources: Sequence[PathLike] = [imports] if isinstance(imports, str | os.PathLike) else imports
    seeds_by_locale = {}
    for tag in selected_tags or loaded_plan.locales:
        collector = SeedCollector(loaded_plan, loaded_workspace, tag, refresh=refresh)
        for source in import_sources:
            result = collector.import_list(
                resolve_list_source(os.fspath(source)), is_locale_specific=len(selected_tags) == 1
            )
            address_count = f"{result.address_count:,}"
            logger.info(
                "%s: %s addresses read, %s of them for %s", source, address_count, f"{len(result.seeds):,}", tag
            )
        locale_seeds = collector.collect_seeds(from_corpus=True)
        try:
            states = read_url_states(loaded_plan, loaded_workspace, tag, (seed.url for seed in locale_seeds))
        except DisconnectedError as error:
            states = {}
            logger.warning("The seeds' states are unknown. %s", error)
        seeds_by_locale[tag] = [seed._replace(state=states.get(seed.url)) for seed in locale_seeds]
        for note in collector.notes:
            logger.warning("%s: %s", tag, note)
    return seeds_by_locale


def command(
    plan: PlanArgument,
    workspace: WorkspaceOption = None,
    locale: Annotated[list[str] | None, typer.Option(metavar="L", help="Only this locale.")] = None,
    imports: Annotated[
        list[str] | None,
        typer.Option(
            "--import",
            metavar="LIST",
            help="Add a list: a file of hosts, a URL, or crux, tranco, common-crawl or web-languages.",
        ),
    ] = None,
    refresh: Annotated[bool, typer.Option("--refresh", help="Download lists and search again.")] = False,
    print_all: Annotated[bool, typer.Option("--all", help="Print every seed, as tab-separated values.")] = False,
) -> None:
    """Find, import and list seeds."""
    seeds_by_locale = seeds(plan, workspace=workspace, locale=locale or (), imports=imports or (), refresh=refresh)
    if print_all:
        _print_table(seeds_by_locale)
    else:
        for tag, locale_seeds in seeds_by_locale.items():
            _print_summary(tag, locale_seeds)
    if not any(seeds_by_locale.values()):
        raise UserError("No locale has seeds. List sites under `seeds:` in the plan, or use --import with a file.")


def _print_table(seeds_by_locale: dict[str, list[FoundSeed]]) -> None:
    print("locale\tgenre\torigin\turl\tstate")
    for tag, locale_seeds in seeds_by_locale.items():
        for seed in locale_seeds:
            cells = (tag, seed.genre or "", seed.origin, seed.url, seed.state or "")
            print("\t".join(map(_escape_field, cells)))


def _print_summary(tag: str, locale_seeds: list[FoundSeed]) -> None:
    print(f"{tag}: {len(locale_seeds):,} {'seed' if len(locale_seeds) == 1 else 'seeds'}")
    counts_by_field = {
        "genre": Counter(seed.genre or "unlabelled" for seed in locale_seeds),
        "origin": Counter(seed.origin for seed in locale_seeds),
        "state": Counter(seed.state for seed in locale_seeds if seed.state),
    }
    for field_name, counts in counts_by_field.items():
        if counts:
            counts_text = ", ".join(f"{value} {count:,}" for value, count in counts.most_common())
            print(f"  by {field_name}: {_escape_field(counts_text)}")
    for seed in locale_seeds[:_MAX_LISTED_SEEDS]:
        details = ", ".join(filter(None, (seed.genre, seed.origin, seed.state)))
        print(_escape_field(f"    {seed.url}  ({details})"))
    if len(locale_seeds) > _MAX_LISTED_SEEDS:
        print(f"    and {len(locale_seeds) - _MAX_LISTED_SEEDS:,} more: --all prints them")


def _escape_field(text: str) -> str:
    """A state can quote a response header, and an origin a file name, so neither may add a column or a line."""
    return escape_control_characters(text).replace("\t", r"\t").replace("\n", r"\n")
