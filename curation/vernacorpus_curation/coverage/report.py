"""Computes the coverage from the tally that `curate` wrote. Of the corpus, it reads at most the URLs."""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.plan.model import Plan
from vernacorpus_core.text.page_types import DEFAULT_PAGE_TYPES
from vernacorpus_core.workspace.crawl_status import STATUS_FILE, CrawlStatus
from vernacorpus_core.workspace.needs import CorpusSize
from vernacorpus_core.workspace.reasons import ReasonCategory, get_reason, is_opt_out
from vernacorpus_core.workspace.removal import RemovalPolicy
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.coverage.causes import build_cause, find_causes
from vernacorpus_curation.coverage.model import Coverage, LocaleCoverage, Shortfall, TargetCoverage
from vernacorpus_curation.coverage.rejected_sites import list_rejected_sites
from vernacorpus_curation.coverage.sites import measure_sites
from vernacorpus_curation.stages.tally import sum_tally
from vernacorpus_curation.summary import SettingsDigests, Summary, require_intact_files

_TOP_SITE_COUNT = 10


def measure_coverage(plan: Plan, workspace: Workspace) -> Coverage:
    summary = Summary.load(workspace)
    status = workspace.read(STATUS_FILE, CrawlStatus) or CrawlStatus()
    policy = RemovalPolicy.load(plan, workspace)
    settings = SettingsDigests.from_plan(plan, workspace, policy)
    settings.require_same_unit(summary)
    require_intact_files(workspace, [summary.tally])
    tally = summary.read_tally(workspace)
    kept = tally.filter(pc.field("stage").is_null())
    outcomes = sum_tally(tally, "locale", "asked_locale", "language", "language_script", "stage", "reason", "lost_to")
    changed_locales = settings.list_changed_locales(summary)
    locales = {}
    for tag in plan.locales:
        coverage = _count_kept_documents(plan, tag, kept, policy)
        coverage.removed_paragraphs = summary.removed_paragraphs.get(tag, {})
        coverage.rejected_sites = list_rejected_sites(tally, tag, policy)
        coverage.images = summary.images.get(tag, {})
        coverage.images_per_document = round(coverage.images.get("kept", 0) / (coverage.documents or 1), 2)
        coverage.crawl = status.locales.get(tag)
        if coverage.crawl:
            coverage.crawled_sites = measure_sites(workspace, summary, tag, coverage.crawl.sites, policy)
            # The raw statistics may name sites that have been excluded since.
            coverage.crawl.sites = {}
        _add_losses(coverage, plan, tag, outcomes)
        if summary.previous:
            previous = summary.previous.get(tag, CorpusSize())
            coverage.change = CorpusSize(
                documents=coverage.documents - previous.documents, tokens=coverage.tokens - previous.tokens
            )
        if coverage.crawl and coverage.tokens:
            coverage.bytes_per_token = round(coverage.crawl.bytes / coverage.tokens, 1)
        if tag in changed_locales and not coverage.met:
            coverage.causes = [build_cause("not_curated", tag)]
        coverage.shortfalls = list(_find_shortfalls(tag, coverage))
        locales[tag] = coverage

    stale_warning = None
    if settings != summary.settings:
        stale_warning = "The rules or the opt-outs changed after these counts were made. Run `vernacorpus curate`."
    elif any(crawl.stored != summary.crawled.get(tag, 0) for tag, crawl in status.locales.items()):
        stale_warning = "Pages were crawled after these counts were made. Run `vernacorpus curate`."
    notes = [stale_warning, *summary.notes, *(note for crawl in status.locales.values() for note in crawl.notes)]
    return Coverage(
        met=all(coverage.met for coverage in locales.values()),
        unit=summary.settings.unit,
        locales=locales,
        languages=_sum_by_language(plan, locales),
        records=summary.records,
        rejected=summary.rejects,
        stale_warning=stale_warning,
        notes=list(dict.fromkeys(filter(None, notes))),
    )


def _count_kept_documents(plan: Plan, tag: str, all_kept: pa.Table, policy: RemovalPolicy) -> LocaleCoverage:
    """`all_kept` holds the tally's rows for the kept documents of all locales."""
    kept = all_kept.filter(pc.field("locale") == tag)
    locale_plan = plan.locales[tag]
    script_counts = dict(_iter_counts(kept, "language_script"))
    coverage = LocaleCoverage(
        **_sum_counts(script_counts.values()).model_dump(),
        target=locale_plan.target.model_dump(exclude_none=True),
        scripts=dict.fromkeys(plan.parsed_locales[tag].scripts, CorpusSize()) | script_counts,
    )
    genre_counts = dict(_iter_counts(kept, "genre"))
    genre_shares = {str(genre): share for genre, share in locale_plan.genres.items()}
    for genre in genre_shares | genre_counts:
        share = genre_shares.get(genre, 0)
        # Rounding first keeps floating-point error from adding 1 to a target.
        target = Counter({unit: math.ceil(round(amount * share, 6)) for unit, amount in coverage.target.items()})
        genre_coverage = TargetCoverage(**genre_counts.get(genre, CorpusSize()).model_dump(), target=+target)
        genre_coverage.met = not genre_coverage.missing_amounts
        coverage.genres[genre] = genre_coverage
    are_genres_met = all(genre_coverage.met for genre_coverage in coverage.genres.values())
    coverage.met = coverage.documents > 0 and not coverage.missing_amounts and are_genres_met
    # `locales: all` asks for no particular language, so one that lost all its documents is not a shortfall.
    coverage.met |= plan.has_all_locales and len(all_kept) > 0

    allowed_sites = (
        (site, count)
        for site, count in _iter_counts(kept, "site")
        if not policy.find_removal([f"http://{site}/", f"https://{site}/"])
    )
    coverage.top_sites = dict(islice(allowed_sites, _TOP_SITE_COUNT))
    score_bins = sum_tally(kept, "score_band").sort_by("score_band").to_pylist()
    coverage.language_scores = {f"{row['score_band']:.2f}": row["documents"] for row in score_bins}
    translated_tokens = pc.sum(kept["tokens"].filter(kept["translated"])).as_py() or 0
    coverage.translated_share = round(translated_tokens / (coverage.tokens or 1), 4)
    return coverage


def _add_losses(coverage: LocaleCoverage, plan: Plan, tag: str, outcomes: pa.Table) -> None:
    """A reject counts for the locale that it was assigned to, or else for any that requested it or has its language."""
    locale = plan.parsed_locales[tag]
    is_in_language = pc.field("language").isin(locale.languages) & pc.field("language_script").isin(locale.scripts)
    is_relevant = (pc.field("locale") == tag) | (pc.field("asked_locale") == tag) | is_in_language
    rejects: Counter[str] = Counter()
    reassigned: Counter[str] = Counter()
    for row in outcomes.filter(is_relevant).to_pylist():
        if row["locale"] not in (tag, None):
            if row["asked_locale"] == tag:
                is_same_language = locale.accepts(row["language"], row["language_script"])
                key = "variety/other_variety" if is_same_language else "language/other_language"
                reassigned[key] += row["documents"]
        elif row["stage"]:
            rejects[f"{row['stage']}/{row['reason']}"] += row["documents"]
            if row["lost_to"] not in (tag, None):
                coverage.lost_to[row["lost_to"]] = coverage.lost_to.get(row["lost_to"], 0) + row["tokens"]
    coverage.rejected = dict(rejects.most_common())
    if not coverage.met:
        coverage.causes = find_causes(
            tag,
            coverage.crawl,
            rejects + reassigned,
            kept_count=coverage.documents,
            missing_count=max(0, coverage.documents * (1 / (coverage.progress or 1) - 1)),
            unidentified_opt_outs=_count_unidentified_opt_outs(outcomes),
            has_all_content_types=set(DEFAULT_PAGE_TYPES) <= set(plan.page_types),
        )


def _count_unidentified_opt_outs(outcomes: pa.Table) -> Counter[str]:
    is_unidentified = (pc.field("language") == "und") & pc.field("asked_locale").is_null()
    rows = sum_tally(outcomes.filter(is_unidentified), "reason").to_pylist()
    return Counter({row["reason"]: row["documents"] for row in rows if is_opt_out(row["reason"])})


def _find_shortfalls(tag: str, coverage: LocaleCoverage) -> Iterator[Shortfall]:
    if coverage.missing_amounts or not (coverage.documents or coverage.met):
        yield Shortfall(of="target", missing=coverage.missing_amounts, **coverage.causes[0].model_dump())
    for genre, genre_coverage in coverage.genres.items():
        if not genre_coverage.met:
            cause = coverage.causes[0] if _has_unfinished_work(coverage) else build_cause("genre", tag, top=genre)
            yield Shortfall(of=genre, missing=genre_coverage.missing_amounts, **cause.model_dump())


def _has_unfinished_work(coverage: LocaleCoverage) -> bool:
    """Whether more crawling or curation could still fill a genre without new seeds."""
    if coverage.causes[0].cause == "not_curated":
        return True
    stop_reason = coverage.crawl.stopped if coverage.crawl and coverage.crawl.pending else None
    if stop_reason is None:
        return False
    return stop_reason in ("round", "interrupted") or get_reason(stop_reason).category is ReasonCategory.BUDGET


def _sum_by_language(plan: Plan, locales: dict[str, LocaleCoverage]) -> dict[str, TargetCoverage]:
    coverages_by_language: dict[str, list[LocaleCoverage]] = {}
    for tag, coverage in locales.items():
        coverages_by_language.setdefault(plan.parsed_locales[tag].language, []).append(coverage)
    return {
        language: TargetCoverage(
            **_sum_counts(coverages).model_dump(),
            target=sum((Counter(coverage.target) for coverage in coverages), Counter()),
            met=all(coverage.met for coverage in coverages),
        )
        for language, coverages in coverages_by_language.items()
    }


def _iter_counts(tally: pa.Table, column: str) -> Iterator[tuple[str, CorpusSize]]:
    """Yield each value of `column` with its counts, in descending order of tokens."""
    table = sum_tally(tally, column).drop_null().sort_by([("tokens", "descending"), (column, "ascending")])
    # A corpus can have millions of sites, of which the caller takes only the first few.
    for batch in table.to_batches(max_chunksize=100):
        yield from ((row[column], CorpusSize(**row)) for row in batch.to_pylist())


def _sum_counts(counts: Collection[CorpusSize]) -> CorpusSize:
    return CorpusSize(documents=sum(count.documents for count in counts), tokens=sum(count.tokens for count in counts))
