"""Runs the checks of the `check` command, and the subset that `run` uses."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import Field

from vernacorpus.checks.browser import find_identity_mismatches
from vernacorpus.checks.samples import SampledPage, find_language_mismatch, format_page_listing, format_sample_summary
from vernacorpus.checks.sampling import LiveSampler, read_stored_samples
from vernacorpus.event_loop import run_coroutine
from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.workspace.removal import RemovalPolicy
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_core.workspace.stored_model import StoredModel
from vernacorpus_crawler.browser.chromium import BrowserUnavailableError, Chromium
from vernacorpus_crawler.downloader.exit_check import check_exits
from vernacorpus_crawler.downloader.fetcher import Fetcher
from vernacorpus_crawler.downloader.identity import Identity
from vernacorpus_crawler.downloader.page_loader import PageLoader
from vernacorpus_crawler.job import CrawlJob
from vernacorpus_crawler.seeds import SeedCollector

logger = logging.getLogger(__name__)

_SAMPLE_STATE_FILE = "samples/passed.json"


class _SampleState(StoredModel):
    # The locales whose sample has passed the language check.
    locales: list[str] = Field(default_factory=list)
    # For each locale, the digest of the removal policy under which its sample was written.
    removal_digests: dict[str, str] = Field(default_factory=dict)


@dataclass(slots=True)
class LocaleCheck:
    """`findings` has one line for each check that ran. A locale with `problems` is not ready to crawl."""

    findings: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    country_verified: bool = False
    pages: list[SampledPage] = field(default_factory=list)

    def add_finding(self, check_name: str, finding: str, *, is_problem: bool = False) -> None:
        self.findings[check_name] = finding
        if is_problem:
            self.problems.append(finding)


def check_locales(plan: Plan, workspace: Workspace, tags: Sequence[str]) -> dict[str, LocaleCheck]:
    """Check each locale's proxy, exit country and browser, and fetch a sample of its pages."""
    return run_coroutine(_run_checks(_make_job(plan, workspace, tags), fetch_sample=True))


def check_before_crawl(plan: Plan, workspace: Workspace, tags: Sequence[str]) -> dict[str, str]:
    """Run the checks that fetch no page. Return an error message for each locale that must not be crawled."""
    results = run_coroutine(_run_checks(_make_job(plan, workspace, tags), fetch_sample=False))
    for tag, result in results.items():
        logger.info("%s: %s", tag, " ".join(result.problems) or result.findings["exit"])
    return {tag: f"{tag}: {' '.join(result.problems)}" for tag, result in results.items() if result.problems}


def check_samples(plan: Plan, workspace: Workspace, tags: Sequence[str]) -> dict[str, str]:
    """Write and check a sample of each locale's stored pages. Return an error message for each locale that must stop.

    Once a locale has passed, its sample is rewritten only if it is missing or may quote a page that has been removed.
    """
    state = workspace.read(_SAMPLE_STATE_FILE, _SampleState) or _SampleState()
    removal_policy = RemovalPolicy.load(plan, workspace)
    existing_files = workspace.list_file_sizes("samples")
    outdated_tags = [
        tag
        for tag in tags
        if tag not in state.locales
        or state.removal_digests.get(tag) != removal_policy.digest
        or f"samples/{tag}.txt" not in existing_files
    ]
    error_messages = {}
    for tag, pages in read_stored_samples(plan, workspace, outdated_tags, removal_policy).items():
        file_name = f"samples/{tag}.txt"
        if not pages:
            if file_name in existing_files:
                workspace.remove([file_name])
            continue
        locale = plan.parsed_locales[tag]
        heading = f"{tag}: {format_sample_summary(locale, pages)}"
        mismatch = None if tag in state.locales else find_language_mismatch(locale, pages)
        lines = [heading, *filter(None, [mismatch]), "", *format_page_listing(pages), ""]
        workspace.put(file_name, "\n".join(lines).encode())
        logger.info("%s. The sample is in %s", heading, workspace.path(file_name))
        if mismatch:
            error_messages[tag] = f"{tag}: {mismatch}"
            continue
        if tag not in state.locales:
            state.locales.append(tag)
        state.removal_digests[tag] = removal_policy.digest
        workspace.write(_SAMPLE_STATE_FILE, state)
    return error_messages


def _make_job(plan: Plan, workspace: Workspace, tags: Sequence[str]) -> CrawlJob:
    if not plan.contact:
        raise UserError("The plan needs a `contact` to fetch pages: a URL or an address where site owners reach you.")
    return CrawlJob(
        plan=plan, workspace=workspace, identities={tag: Identity.from_plan(plan, workspace, tag) for tag in tags}
    )


async def _run_checks(job: CrawlJob, *, fetch_sample: bool) -> dict[str, LocaleCheck]:
    results = {tag: LocaleCheck() for tag in job.identities}
    for tag, exit_result in (await check_exits(job)).items():
        identity = job.identities[tag]
        results[tag].add_finding(
            "identity", f"Accept-Language {identity.accept_language}; timezone {identity.timezone}"
        )
        results[tag].add_finding("exit", exit_result.message, is_problem=bool(exit_result.fault))
        results[tag].country_verified = exit_result.is_verified
    render_mode = job.plan.crawl.render
    if not fetch_sample and render_mode != "always":
        return results
    fetcher = Fetcher(job)
    page_loader = PageLoader(job, fetcher)
    try:
        # Locales are checked in sequence because they may share a site, which gets one request at a time.
        for tag, result in results.items():
            if render_mode != "never" and not result.problems:
                identity = job.identities[tag]
                await _check_browser(
                    result, page_loader.chromium, fetcher, identity, is_required=render_mode == "always"
                )
            if fetch_sample and not result.problems:
                logger.info("%s: fetching a sample", tag)
                await _check_live_sample(result, job, page_loader, tag)
    finally:
        await page_loader.close()
        await fetcher.close()
    return results


async def _check_browser(
    result: LocaleCheck, chromium: Chromium, fetcher: Fetcher, identity: Identity, *, is_required: bool
) -> None:
    try:
        mismatches = await find_identity_mismatches(chromium, fetcher, identity)
    except BrowserUnavailableError as error:
        result.add_finding("browser", f"pages that need a browser will stay pending. {error}", is_problem=is_required)
        return
    if mismatches:
        finding = (
            f"the browser does not match the locale's identity: {'; '.join(mismatches)}. "
            "Set the plan's `browser` key to another Chromium, or set `render: never`."
        )
        result.add_finding("browser", finding, is_problem=True)
    else:
        sandbox_note = "" if chromium.is_sandboxed else "; it runs without its sandbox"
        result.add_finding("browser", f"Chromium agrees with the identity{sandbox_note}")


async def _check_live_sample(result: LocaleCheck, job: CrawlJob, page_loader: PageLoader, tag: str) -> None:
    try:
        seeds = SeedCollector(job.plan, job.workspace, tag).collect_required_seeds()
    except UserError as error:
        result.add_finding("sample", str(error), is_problem=True)
        return
    locale = job.plan.parsed_locales[tag]
    sampler = LiveSampler(page_loader, tag, locale)
    result.pages = await sampler.fetch_sample([seed.url for seed in seeds])
    failures = ", ".join(f"{count} {reason}" for reason, count in sampler.failure_counts.most_common())
    if not result.pages:
        finding = f"no seed gave a page ({failures or 'redirects only'}). Check the seeds and the proxy."
        result.add_finding("sample", finding, is_problem=True)
        return
    failures_note = f"; left out: {failures}" if failures else ""
    result.add_finding("sample", format_sample_summary(locale, result.pages) + failures_note)
    if mismatch := find_language_mismatch(locale, result.pages):
        result.add_finding("language", mismatch, is_problem=True)
