"""vernacorpus init"""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from vernacorpus.arguments import PathLike
from vernacorpus_core.errors import UserError

logger = logging.getLogger(__name__)


def init(
    locales: Sequence[str] | str = (),
    *,
    table: PathLike | None = None,
    output: PathLike = "plan.yaml",
    name: str | None = None,
    contact: str | None = None,
) -> str:
    """Write a commented plan and return its text. An `output` of - writes no file."""
    from vernacorpus_core.plan.locale_table import read_locale_table
    from vernacorpus_core.plan.locales import names_main_member, parse_locale
    from vernacorpus_core.plan.model import LocalePlan
    from vernacorpus_core.plan.template import render_plan

    entries, notes = read_locale_table(Path(table)) if table else ({}, [])
    for note in notes:
        logger.warning("%s", note)
    raw_locales = locales if isinstance(locales, str) else ",".join(locales)
    has_all_locales = not entries and raw_locales.strip().casefold() == "all"
    for raw_locale in () if has_all_locales else re.split("[,;]", raw_locales):
        try:
            if raw_locale.strip():
                tag = str(parse_locale(raw_locale))
                locale_plan = entries.setdefault(tag, LocalePlan(members=False))
                if not names_main_member(raw_locale):
                    entries[tag] = locale_plan.model_copy(update={"members": True})
        except ValueError as error:
            raise UserError(str(error)) from None
    if not entries and not has_all_locales:
        raise UserError("Name some locales, as in `vernacorpus init pl-PL vi-VN`, or a table with --from.")
    path = Path(output)
    text = render_plan(name or ("first-corpus" if path.stem in ("plan", "-") else path.stem), entries, contact)
    if str(output) != "-":
        if path.exists():
            raise UserError(f"{path} exists already. Remove it, or name another file with --output.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return text


def command(
    locales: Annotated[list[str] | None, typer.Argument(help="Locales, such as pl-PL vi-VN, or all.")] = None,
    table: Annotated[str | None, typer.Option("--from", metavar="TABLE", help="A CSV or spreadsheet file.")] = None,
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="- is stdout.")] = "plan.yaml",
    name: Annotated[str | None, typer.Option(help="The plan's name.")] = None,
    contact: Annotated[str | None, typer.Option(help="Where site owners can reach you.")] = None,
) -> None:
    """Write a commented plan, from locale names or a table."""
    text = init(locales or (), table=table, output=output, name=name, contact=contact)
    if output == "-":
        print(text, end="")
    elif "\nlocales: all" in text:
        print(f"Wrote {output}. Next: vernacorpus curate {output} --input FILE...")
    else:
        print(f"Wrote {output}. Set its targets. Then")
        print(f"  to crawl, set its contact and run:  vernacorpus run {output}")
        print(f"  to use files that you have, run:    vernacorpus curate {output} --input FILE...")
