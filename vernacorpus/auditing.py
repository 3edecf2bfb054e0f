"""Runs an audit, which needs both curation's output and the crawler's downloader."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus.event_loop import run_coroutine
from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.workspace.audit import AuditState, get_origin
from vernacorpus_core.workspace.removal import RemovalPolicy
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_crawler.downloader.identity import Identity
from vernacorpus_crawler.job import CrawlJob
from vernacorpus_crawler.robots.auditor import SiteAuditor
from vernacorpus_curation.stages.remove import SOURCE_URL_COLUMNS, get_source_urls
from vernacorpus_curation.stages.runner import read_file
from vernacorpus_curation.summary import Summary

# A rejected duplicate enters the corpus when its original leaves, and an opt-out can be lifted.
_AUDITED_REJECT_STAGES = ("dedup", "opt_out")


@dataclass(frozen=True, slots=True)
class AuditResult:
    """A site is an origin, such as https://www.example.org, since each has its own robots.txt."""

    checked_site_count: int
    # The reason for each site whose files could not be read. Its documents stay.
    unchecked_sites: dict[str, str]
    # The documents of the corpus that have opted out, by signal. The next `curate` and `mix` leave them out.
    opted_out: dict[str, int]


def audit_workspace(plan: Plan, workspace: Workspace) -> AuditResult:
    if not plan.contact:
        raise UserError("The plan needs a `contact` to audit sites: a URL or an address where site owners reach you.")
    summary = Summary.load(workspace)
    tag = next(iter(plan.locales))
    job = CrawlJob(plan=plan, workspace=workspace, identities={tag: Identity.from_plan(plan, workspace, tag)})
    with workspace.lock("audit"):
        state = AuditState.load(workspace)
        urls_by_origin = _group_urls(plan, workspace, summary, state)
        failures = run_coroutine(SiteAuditor(job, state, urls_by_origin).audit_origins())
    policy = RemovalPolicy(withdrawn=state.list_opt_outs())
    removals = map(policy.find_removal, _iter_corpus_urls(workspace, summary)) if policy else ()
    return AuditResult(
        checked_site_count=len(urls_by_origin) - len(failures),
        unchecked_sites=dict(sorted(failures.items())),
        opted_out=dict(Counter(removal.reason for removal in removals if removal).most_common()),
    )


def _group_urls(plan: Plan, workspace: Workspace, summary: Summary, state: AuditState) -> dict[str, set[str]]:
    exclusions = RemovalPolicy(exclude=plan.exclude)
    url_lists = chain(
        _iter_corpus_urls(workspace, summary),
        _iter_rejected_urls(workspace, summary),
        ([opt_out.url] for opt_out in state.list_opt_outs()),
    )
    urls_by_origin: defaultdict[str, set[str]] = defaultdict(set)
    for url in chain.from_iterable(url_lists):
        if (origin := get_origin(url)) and not exclusions.find_removal([url]):
            urls_by_origin[origin].add(url)
    return urls_by_origin


def _iter_corpus_urls(workspace: Workspace, summary: Summary) -> Iterator[list[str]]:
    for file in summary.corpus:
        yield from map(get_source_urls, read_file(workspace, file, SOURCE_URL_COLUMNS).to_pylist())


def _iter_rejected_urls(workspace: Workspace, summary: Summary) -> Iterator[list[str]]:
    for file in summary.rejected:
        table = read_file(workspace, file, [*SOURCE_URL_COLUMNS, "stage"])
        is_audited = pc.is_in(table["stage"], pa.array(_AUDITED_REJECT_STAGES))
        yield from map(get_source_urls, table.filter(is_audited).to_pylist())
