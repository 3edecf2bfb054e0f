"""Reads a reviewer's labels from the review page's JSONL or from a spreadsheet."""

import json
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vernacorpus_core.errors import UserError
from vernacorpus_core.files import read_text
from vernacorpus_core.plan.spreadsheets import WORKBOOK_SUFFIXES, normalise_column_name, read_table
from vernacorpus_core.text.content import BlockKind, Content
from vernacorpus_core.text.unicode import clean_text

logger = logging.getLogger(__name__)

MIN_LABEL_COUNT = 10
_MAX_LABEL_COUNT = 10_000
# Spreadsheet programs write TRUE and FALSE in the user's language.
_TRUE_VALUES = frozenset(
    "true 1 1.0 1,0 yes y t good keep ✓ ✔ wahr vrai verdadero verdadeiro vero waar prawda pravda tosi sant sann sand "
    "igaz doğru истина".split()
)
_FALSE_VALUES = frozenset(
    "false 0 0.0 0,0 no n f bad reject ✗ ✘ falsch faux falso onwaar fałsz nepravda epätosi falskt usann falsk "
    "hamis yanliş yanlış ложь".split()
)
# Skipping these characters between objects reads JSONL, a JSON array and concatenated files alike.
_OBJECT_START_PATTERN = re.compile(r"[^\s\[\],\ufeff]")


@dataclass(frozen=True, slots=True)
class ReviewLabel:
    content: Content
    is_good: bool
    # The verdict "machine-made", which is a kind of bad.
    is_machine: bool


def read_labels(paths: Sequence[Path], locale: str) -> list[ReviewLabel]:
    """Return one label for each distinct text, sorted by text so that the order of the rows has no effect."""
    labels_by_text: dict[str, ReviewLabel] = {}
    conflicting_texts = set()
    unlabelled_count = 0
    for path in paths:
        for position, row in _read_rows(path):
            label = _parse_label(row, locale, f"{path}, {position}")
            if label is None:
                unlabelled_count += 1
            elif labels_by_text.setdefault(label.content.text, label).is_good != label.is_good:
                conflicting_texts.add(label.content.text)
            elif label.is_machine:
                labels_by_text[label.content.text] = label
    if unlabelled_count:
        logger.warning("Rows skipped because `good` is empty: %d", unlabelled_count)
    if conflicting_texts:
        logger.warning("Texts skipped because they are labelled both good and bad: %d", len(conflicting_texts))
    labels = [labels_by_text[text] for text in sorted(labels_by_text.keys() - conflicting_texts)]
    good_count = sum(label.is_good for label in labels)
    bad_count = len(labels) - good_count
    counts = f"{', '.join(map(str, paths))} has {good_count:,} good and {bad_count:,} bad texts."
    if len(labels) < MIN_LABEL_COUNT or min(good_count, bad_count) < 2:
        raise UserError(f"{counts} Label at least {MIN_LABEL_COUNT}, including 2 good and 2 bad; 300 work well.")
    if len(labels) > _MAX_LABEL_COUNT:
        raise UserError(f"{counts} The limit is {_MAX_LABEL_COUNT:,}, so pass a random sample.")
    return labels


def _parse_label(row: dict[str, Any], locale: str, location: str) -> ReviewLabel | None:
    """Return None if `row` has no verdict."""
    is_good = _parse_boolean(row, "good", location)
    is_machine = _parse_boolean(row, "machine", location)
    if is_good is None and not is_machine:
        return None
    if is_good and is_machine:
        raise UserError(f"{location} has both `good` and `machine` true. Machine-made text is bad, so clear one.")
    text = row.get("text")
    if not isinstance(text, str) or not text.strip():
        raise UserError(f"{location} has a verdict and no `text`. Add the text, or remove the verdict.")
    if row.get("reviewed_locale", locale) != locale:
        raise UserError(f"{location} is from a review of {row['reviewed_locale']}. Pass that locale to --locale.")
    # The review page saves each line's kind, such as code or heading, because the measurements depend on it.
    kinds = row.get("kinds")
    lines = clean_text(text).split("\n")
    if isinstance(kinds, list) and len(kinds) == len(lines) and all(kind in list(BlockKind) for kind in kinds):
        content = Content(blocks=lines, kinds=[int(kind) for kind in kinds])
    else:
        content = Content.from_text(text)
    return ReviewLabel(content=content, is_good=bool(is_good), is_machine=bool(is_machine))


def _parse_boolean(row: dict[str, Any], column: str, location: str) -> bool | None:
    """Return None if `column` is empty."""
    raw_value = "" if row.get(column) is None else str(row[column]).strip()
    if not raw_value:
        return None
    if raw_value.lower() not in _TRUE_VALUES | _FALSE_VALUES:
        raise UserError(f"{location}: `{column}` is '{raw_value[:40]}'. Write true or false.")
    return raw_value.lower() in _TRUE_VALUES


def _read_rows(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each row with its position, such as "line 3"."""
    try:
        text = "" if path.suffix.lower() in WORKBOOK_SUFFIXES else read_text(path)
    except OSError as error:
        cause = error.strerror or error
        raise UserError(
            f"Cannot read the labels {path}: {cause}. The page of `vernacorpus review` saves them."
        ) from None
    if path.suffix.lower() not in (".json", ".jsonl", ".ndjson") and not text.lstrip().startswith(("{", "[")):
        yield from ((f"row {row_number}", row) for row_number, row in read_table(path, ["good"]))
        return
    decoder = json.JSONDecoder(strict=False)
    start = 0
    end = 0
    line_number = 1
    while match := _OBJECT_START_PATTERN.search(text, end):
        line_number += text.count("\n", start, match.start())
        start = match.start()
        try:
            row, end = decoder.raw_decode(text, start)
        except ValueError, RecursionError:
            row = None
        if not isinstance(row, dict):
            raise UserError(f'{path}, line {line_number} is not a JSON object such as {{"text": "...", "good": true}}.')
        yield f"line {line_number}", {normalise_column_name(key): value for key, value in row.items()}
