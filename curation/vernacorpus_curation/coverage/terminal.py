"""Prints the coverage as a table."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from urllib.parse import unquote

from vernacorpus_core.console import escape_control_characters
from vernacorpus_core.plan.amounts import format_size
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.workspace.needs import CorpusSize
from vernacorpus_curation.coverage.model import Coverage, Shortfall, TargetCoverage
from vernacorpus_curation.terminal import print_table

_MAX_NAMED_SITES = 3


def print_coverage(plan: Plan, coverage: Coverage) -> None:
    headers = ("Locale", "Documents", f"Tokens ({coverage.unit})", "Target", "Reached", "")
    print_table(headers, list(_iter_rows(plan, coverage)))
    lines = []
    for tag, locale_coverage in coverage.locales.items():
        groups = groupby(locale_coverage.shortfalls, lambda shortfall: (shortfall.message, shortfall.next_step))
        for (message, next_step), shortfalls in groups:
            lines.append(f"{tag} {'; '.join(map(_format_shortfall, shortfalls))}. {message}.\n  Next: {next_step}")
        if image_count := locale_coverage.images.get("kept"):
            lines.append(f"{tag} has {image_count:,} images, {locale_coverage.images_per_document:g} per document.")
    paragraph_counts = sum((Counter(locale.removed_paragraphs) for locale in coverage.locales.values()), Counter())
    if paragraph_counts:
        counts = ", ".join(f"{count:,} as {reason}" for reason, count in paragraph_counts.most_common())
        lines.append(f"Paragraphs removed from kept documents: {counts}. `vernacorpus explain` shows a page's.")
    if sites := list(dict.fromkeys(site for locale in coverage.locales.values() for site in locale.rejected_sites)):
        names = ", ".join(sites[:_MAX_NAMED_SITES]) + (", and others" if len(sites) > _MAX_NAMED_SITES else "")
        lines.append(
            f"Sites rejected whole as machine-made: {names}. The report lists them, and `translations.human_sites` "
            "keeps a site."
        )
    lines += [f"Note: {note}" for note in coverage.notes]
    lines.append("The plan is met.\n" if coverage.met else "The plan is not met.\n")
    # Messages and notes can quote what a site sent.
    print(escape_control_characters("\n".join(lines)))


def print_site_patterns(coverage: Coverage) -> None:
    """Print a table of URL patterns for each of the sites with the most requests."""
    for tag, locale_coverage in coverage.locales.items():
        for site, site_coverage in locale_coverage.crawled_sites.items():
            state = "has been read to its end" if site_coverage.is_exhausted else "has URLs pending"
            print(escape_control_characters(f"{tag}: {site} {state}."))
            rows = [
                (
                    unquote(pattern),
                    f"{counts.requests:,}",
                    format_size(counts.bytes),
                    f"{counts.documents:,}",
                    f"{counts.skipped:,}",
                )
                for pattern, counts in site_coverage.patterns.items()
            ]
            print_table(("Address pattern", "Requests", "Bytes", "Documents", "Not requested"), rows)


def format_amounts(amounts: dict[str, int]) -> str:
    """Return text such as "1 document and 2,000 tokens"."""
    return " and ".join(f"{amount:,} {unit[:-1] if amount == 1 else unit}" for unit, amount in amounts.items())


def format_progress(progress: float | None) -> str:
    """Round down, so that 100% is shown only for a target that is met."""
    return "" if progress is None else f"{math.floor(round(progress * 100, 6)):,}%"


def _format_shortfall(shortfall: Shortfall) -> str:
    text = f"lacks {format_amounts(shortfall.missing)}" if shortfall.missing else "is empty"
    return text if shortfall.of == "target" else f"{shortfall.of} {text}"


def _iter_rows(plan: Plan, coverage: Coverage) -> Iterator[tuple[str, ...]]:
    for language, language_coverage in coverage.languages.items():
        tags = [tag for tag, locale in plan.parsed_locales.items() if locale.language == language]
        for tag in tags:
            locale_coverage = coverage.locales[tag]
            if locale_coverage.met and not locale_coverage.documents:
                continue
            yield _format_row(tag, locale_coverage)
            if len(locale_coverage.scripts) > 1:
                for script, count in locale_coverage.scripts.items():
                    yield _format_row(f"  {script}", count)
            for genre, genre_coverage in locale_coverage.genres.items():
                if genre_coverage.target:
                    yield _format_row(f"  {genre}", genre_coverage)
        if len(tags) > 1:
            yield _format_row(f"all {language}", language_coverage)


def _format_row(label: str, count: CorpusSize) -> tuple[str, ...]:
    cells = (label, f"{count.documents:,}", f"{count.tokens:,}")
    if not isinstance(count, TargetCoverage):
        return cells
    return (*cells, format_amounts(count.target), format_progress(count.progress), "met" if count.met else "short")
