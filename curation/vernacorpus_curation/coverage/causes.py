"""Derives the causes of a shortfall, each with a next step, from the counts of lost pages."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import yaml
from pydantic import BaseModel

from vernacorpus_core.workspace.crawl_status import LocaleStatus
from vernacorpus_core.workspace.reasons import ReasonCategory, get_reason

_NOINDEX_REASONS = ("opt_out:noindex", "opt_out:none")


class ShortfallCause(BaseModel):
    cause: str
    pages: int
    message: str
    next_step: str


class _CauseDefinition(BaseModel, extra="forbid"):
    """An entry of causes.yaml."""

    message: str
    next_step: str
    reasons: tuple[str, ...] = ()
    stages: tuple[str, ...] = ()
    categories: tuple[ReasonCategory, ...] = ()
    blocking: bool = False


def find_causes(
    locale: str,
    crawl: LocaleStatus | None,
    rejects: Mapping[str, int],
    *,
    kept_count: int,
    missing_count: float,
    unidentified_opt_outs: Counter[str],
    has_all_content_types: bool = True,
) -> list[ShortfallCause]:
    """Return the causes, starting with the main one.

    `rejects` counts the locale's rejected documents by `stage/reason`. `missing_count` estimates how many documents it
    lacks. `unidentified_opt_outs` counts, by signal, the input pages that opted out before language identification.
    With `has_all_content_types`, the plan's `page_types` reject only listings and utility pages, which is routine.
    """
    losses = [(*key.partition("/")[::2], count) for key, count in rejects.items()]
    routine_counts: Counter[str] = Counter()
    if crawl:
        # A locale without documents may have lost everything to such marks.
        if kept_count:
            routine_counts.update({reason: crawl.skipped.get(reason, 0) for reason in _NOINDEX_REASONS})
            routine_counts["robots"] = min(crawl.disallowed_variants, crawl.skipped.get("robots", 0))
        losses += [("crawl", reason, count - routine_counts[reason]) for reason, count in crawl.skipped.items()]
        losses += [("pending", reason, count) for reason, count in crawl.waiting.items()]
    else:
        losses += [("opt_out", signal, count) for signal, count in unidentified_opt_outs.items()]
    counts_by_cause: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for stage, reason, count in losses:
        if count > 0 and (name := _match_cause(stage, reason)):
            counts_by_cause[name][reason.removeprefix("opt_out:")] += count
    causes = {
        name: build_cause(name, locale, page_count=counts.total(), top=counts.most_common(1)[0][0])
        for name, counts in counts_by_cause.items()
    }
    default_cause = build_cause("no_seeds_left" if crawl else "not_crawled", locale)
    if not crawl and (opt_out_cause := causes.get("opted_out")):
        if unidentified_opt_outs:
            opt_out_cause.message += ". Such pages are not read, so they may be in any language"
        default_cause.message += f". {opt_out_cause.message}"

    definitions = _load_definitions()
    page_type_cause = causes.pop("page_type", None) if kept_count and has_all_content_types else None
    address_cause = causes.pop("skipped_addresses", None) if kept_count else None
    ranked_causes = sorted(causes.values(), key=lambda cause: (not definitions[cause.cause].blocking, -cause.pages))
    routine_count = routine_counts.total()
    routine_causes = [build_cause("not_for_crawlers", locale, page_count=routine_count)] if routine_count else []
    routine_causes += filter(None, (page_type_cause, address_cause))
    if ranked_causes and definitions[ranked_causes[0].cause].blocking:
        return ranked_causes + routine_causes
    # A loss explains the shortfall only if it is at least half of the kept or of the missing documents.
    major_count = sum(2 * cause.pages >= min(kept_count, missing_count) for cause in ranked_causes)
    return [*ranked_causes[:major_count], default_cause, *ranked_causes[major_count:], *routine_causes]


def build_cause(name: str, locale: str, *, page_count: int = 0, top: str = "") -> ShortfallCause:
    definition = _load_definitions()[name]
    placeholders = {"locale": locale, "top": top, "pages": "1 page" if page_count == 1 else f"{page_count:,} pages"}
    return ShortfallCause(
        cause=name,
        pages=page_count,
        message=definition.message.format(**placeholders),
        next_step=definition.next_step.format(**placeholders),
    )


def _match_cause(stage: str, reason: str) -> str | None:
    definitions = _load_definitions().items()
    category = get_reason(reason).category
    names = [
        *(name for name, definition in definitions if reason in definition.reasons),
        *(name for name, definition in definitions if stage in definition.stages),
        *(name for name, definition in definitions if category in definition.categories),
    ]
    # Any other pending URL is waiting for a retry.
    return next(iter(names), "unreachable" if stage == "pending" else None)


@cache
def _load_definitions() -> dict[str, _CauseDefinition]:
    entries = yaml.safe_load(files(__package__).joinpath("causes.yaml").read_bytes())
    return {name: _CauseDefinition(**entry) for name, entry in entries.items()}
