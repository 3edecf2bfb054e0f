"""Builds the locale entries of a plan from the rows of a table."""

import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from vernacorpus_core.errors import UserError, suggest_choice
from vernacorpus_core.plan.loader import describe_validation_error
from vernacorpus_core.plan.locales import names_main_member, parse_locale
from vernacorpus_core.plan.model import LocalePlan
from vernacorpus_core.plan.sections.base import GENRES
from vernacorpus_core.plan.spreadsheets import read_table

_SPELLINGS = {
    "locale": ("locale", "locales", "locale_code", "language", "languages", "language_code", "lang"),
    "region": ("region", "country", "market"),
    "script": ("script",),
    "tokens": ("tokens", "target_tokens", "token_target", "target"),
    "documents": ("documents", "docs", "target_documents", "document_target"),
    "seeds": ("seeds", "seed", "seed_url", "seed_urls", "url", "urls", "site", "sites"),
    "genre": ("genre",),
    "recipe": ("recipe",),
    **{genre: (genre, f"{genre}_share") for genre in GENRES},
}
_COLUMNS = {spelling: column for column, spellings in _SPELLINGS.items() for spelling in spellings}


def read_locale_table(path: Path) -> tuple[dict[str, LocalePlan], list[str]]:
    """Return the table's locales and a note for each unused column. A locale may have one row for each seed."""
    entries: dict[str, dict[str, Any]] = {}
    locale_plans: dict[str, LocalePlan] = {}
    unused_columns: dict[str, str] = {}
    tag = None
    for row_number, cells in read_table(path, _SPELLINGS["locale"]):
        unused_columns |= {name: suggest_choice(name, _SPELLINGS) for name in cells if name not in _COLUMNS}
        # Where a column has two spellings, such as Locale and Language, the first in _SPELLINGS counts.
        row = {_COLUMNS[name]: cells[name] for name in reversed(_COLUMNS) if name in cells}
        if row.get("locale", "").lower().rstrip(":") in ("total", "sum") or not row:
            continue
        try:
            # A blank locale beside a seed is a merged cell: it continues the row above.
            tag = _parse_row_locale(row) if "locale" in row or "seeds" not in row or tag is None else tag
            _merge_row(entries.setdefault(tag, {"target": {}, "genres": {}, "seeds": []}), row)
            if names_main_member(row.get("locale", "")):
                entries[tag]["members"] = False
            locale_plans[tag] = LocalePlan.model_validate(entries[tag])
        except ValueError as error:
            cause = describe_validation_error(error.errors()[0]) if isinstance(error, ValidationError) else error
            raise UserError(f"{path}, row {row_number}: {cause}") from None
    if not locale_plans:
        raise UserError(f"{path} has a header but no locales. Add a row for each.")
    return locale_plans, [f"The column '{name}' was not used. {hint}" for name, hint in unused_columns.items()]


def _parse_row_locale(row: dict[str, str]) -> str:
    if "locale" not in row:
        raise ValueError("the locale is empty. Fill it in, or delete the row.")
    locale = parse_locale(row["locale"])
    region = locale.region or (parse_locale(f"English ({row['region']})").region if "region" in row else None)
    return str(parse_locale("-".join(filter(None, (locale.language, locale.script or row.get("script"), region)))))


def _merge_row(entry: dict[str, Any], row: dict[str, str]) -> None:
    for section, keys in ((entry["target"], ("tokens", "documents")), (entry["genres"], GENRES), (entry, ("recipe",))):
        for key in row.keys() & keys:
            if section.setdefault(key, row[key]) != row[key]:
                raise ValueError(f"{key} is {row[key]} here and {section[key]} in an earlier row. Keep one.")
    for url in re.split(r"[,;|]?\s+|[;|]|,(?=https?://)", row.get("seeds", "")):
        if url and (seed := {"url": url, "genre": row.get("genre")}) not in entry["seeds"]:
            entry["seeds"].append(seed)
