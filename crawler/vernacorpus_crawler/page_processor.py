"""Processes one frontier entry: fetches it, reads its opt-outs, and enqueues the URLs that it links to."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from scrapy.http import Response
from turbohtml import Document

from vernacorpus_core.text.genres import classify_genre
from vernacorpus_core.text.links import extract_head_links, get_canonical_url
from vernacorpus_core.text.opt_outs import PageRights, read_page_rights, read_pdf_rights
from vernacorpus_core.text.parsing import get_base_url
from vernacorpus_core.text.pdf import PdfResult, read_pdf
from vernacorpus_core.text.urls import get_host, normalise_url, split_origin
from vernacorpus_crawler.discovery import translation_evidence
from vernacorpus_crawler.discovery.enqueuer import Enqueuer
from vernacorpus_crawler.discovery.link_follower import FollowedLinks, LinkFollower
from vernacorpus_crawler.discovery.sitemaps import MAX_SITEMAP_DEPTH, read_sitemap
from vernacorpus_crawler.downloader.fetcher import Fetcher, RedirectRequest
from vernacorpus_crawler.downloader.messages import get_header_pairs, get_wire_size, is_pdf_response
from vernacorpus_crawler.downloader.page_loader import LoadedPage, PageLoader
from vernacorpus_crawler.frontier.entry import IMAGE_OPT_OUT_PREFIX, FrontierEntry, SkipRequest
from vernacorpus_crawler.frontier.section import SectionKind
from vernacorpus_crawler.items import build_page_item
from vernacorpus_crawler.job import CrawlJob
from vernacorpus_crawler.priority import Prioritizer
from vernacorpus_crawler.priority.page_inspector import PageInspection, PageInspector
from vernacorpus_crawler.priority.pattern_learner import PatternLearner
from vernacorpus_crawler.priority.pattern_stats import UrlPattern
from vernacorpus_crawler.priority.yield_estimator import BatchedLanguageProbe, PageYieldEstimate, YieldEstimator
from vernacorpus_crawler.robots.site_policy import make_opt_out_error

# Until a site has given a page in the locale's language, this many of its pages are searched for a language link.
_MAX_LANGUAGE_SEARCH_PAGES = 3
# The language and the yield of a PDF are estimated from this many of its pages.
_PDF_SAMPLE_PAGES = 8


class RecheckResult(NamedTuple):
    # None for an image, a sitemap and a hub.
    page: LoadedPage | None = None
    # The page's own opt-out, for its text or only for its images.
    opt_out: SkipRequest | None = None


class PageProcessor:
    def __init__(
        self,
        *,
        job: CrawlJob,
        fetcher: Fetcher,
        loader: PageLoader,
        prioritizer: Prioritizer,
        enqueuer: Enqueuer,
        link_follower: LinkFollower,
    ) -> None:
        self._job = job
        self._fetcher = fetcher
        self._loader = loader
        self._prioritizer = prioritizer
        self._enqueuer = enqueuer
        self._link_follower = link_follower
        self._pattern_learner = PatternLearner(prioritizer, enqueuer)
        self._page_inspector = PageInspector(job.plan)
        # PDFs that wait their turn must not occupy the default executor, which resolves host names.
        self._pdf_executor = ThreadPoolExecutor(max_workers=1)
        probe = BatchedLanguageProbe(job.plan)
        self._yield_estimators = {tag: YieldEstimator(job.plan, tag, probe) for tag in job.identities}

    async def process_entry(self, entry: FrontierEntry) -> Response | None:
        """Return the response to store, or None for a sitemap or a hub. Raises `SkipRequest` or `RetryRequest`."""
        try:
            with self._handle_redirect(entry, enqueue_target=True):
                if entry.purpose == "image":
                    return await self._fetcher.fetch_entry(entry)
                if entry.purpose == "sitemap":
                    response = await self._fetch_sitemap(entry)
                    self._prioritizer.record_response(entry, get_wire_size(response))
                    self._link_follower.follow_sitemap_links(entry, read_sitemap(response.body, entry.url))
                    return None
                async with self._pattern_learner.serialize_trials(entry) as pattern:
                    return await self._process_page(entry, pattern)
        except SkipRequest as error:
            if bridge := self._fetcher.scrapy_bridge:
                bridge.count_skipped_url(error.reason)
            raise

    async def recheck_entry(self, entry: FrontierEntry, *, follow_links: bool) -> RecheckResult:
        """Fetch a URL for a refresh, or raise `SkipRequest` or `RetryRequest`. Nothing is stored or counted."""
        with self._handle_redirect(entry, enqueue_target=follow_links):
            if entry.purpose == "image":
                await self._fetcher.fetch_entry(entry)
            elif entry.purpose == "sitemap":
                response = await self._fetch_sitemap(entry)
                self._link_follower.follow_sitemap_links(entry, read_sitemap(response.body, entry.url))
            else:
                return await self._recheck_page(entry, follow_links=follow_links)
        return RecheckResult()

    async def emit_item(self, entry: FrontierEntry, response: Response) -> None:
        """Pass a stored page to Scrapy's item pipelines."""
        if (bridge := self._fetcher.scrapy_bridge) and entry.purpose != "image":
            await bridge.emit_item(partial(build_page_item, entry, response), response)

    @contextmanager
    def _handle_redirect(self, entry: FrontierEntry, *, enqueue_target: bool) -> Iterator[None]:
        """Convert a `RedirectRequest` to a `SkipRequest`. Its target becomes a new entry, with the same checks."""
        try:
            yield
        except RedirectRequest as redirect:
            if enqueue_target:
                self._enqueuer.enqueue_redirect(entry, redirect.target)
            raise SkipRequest("redirect", normalise_url(redirect.target) or redirect.target) from None

    async def _process_page(self, entry: FrontierEntry, pattern: UrlPattern) -> Response | None:
        await self._enqueue_seed_sitemaps(entry)
        with self._pattern_learner.track_request(entry, pattern):
            page = await self._loader.load_page(entry)
        response, tree = page
        if is_pdf_response(response):
            # The prioritizer judges PDFs by their sections.
            pattern.record_request(get_wire_size(response), is_useful=None)
            return await self._process_pdf(entry, response)
        rights = read_page_rights(get_header_pairs(response), tree, response.url)
        if entry.purpose == "hub":
            self._prioritizer.record_response(entry, get_wire_size(response))
            if rights.follow_links:
                self._link_follower.follow_hub_links(entry, tree)
            return None
        opt_out = await self._find_opt_out(entry._replace(url=response.url), rights)
        if entry.purpose != "evidence":
            estimate, inspection = await self._record_yield(entry, page, pattern, is_stored=not opt_out)
            links = FollowedLinks()
            if rights.follow_links:
                links = self._follow_links(
                    entry,
                    page,
                    is_stored=not opt_out,
                    may_sample=bool(estimate.documents),
                    is_stale=inspection.is_stale,
                )
            if inspection.is_content:
                self._link_follower.promote_next_pages(entry, links)
            may_be_permalink = rights.follow_links and "?" in entry.url
            self._pattern_learner.record_page(
                entry,
                pattern,
                byte_count=get_wire_size(response),
                estimate=estimate,
                inspection=inspection,
                links=links,
                canonical_url=get_canonical_url(tree, response.url) if may_be_permalink else None,
            )
            await self._enqueue_scope_sitemaps(entry)
        if opt_out:
            raise opt_out
        return response

    async def _recheck_page(self, entry: FrontierEntry, *, follow_links: bool) -> RecheckResult:
        if follow_links:
            if not entry.depth:
                self._prioritizer.patterns.restore_patterns(entry.url, entry.locale)
            await self._enqueue_seed_sitemaps(entry)
        page = await self._loader.load_page(entry)
        response, tree = page
        if is_pdf_response(response):
            _, opt_out = await self._sample_pdf(entry, response, sample_size=0)
            return RecheckResult(page=page, opt_out=opt_out)
        rights = read_page_rights(get_header_pairs(response), tree, response.url)
        if entry.purpose == "hub":
            if follow_links and rights.follow_links:
                self._link_follower.follow_hub_links(entry, tree)
            return RecheckResult()
        opt_out = await self._find_opt_out(entry._replace(url=response.url), rights)
        if follow_links and entry.purpose != "evidence":
            if rights.follow_links:
                self._follow_links(entry, page, is_stored=not opt_out, may_sample=False)
            await self._enqueue_scope_sitemaps(entry)
        # Curation reads image opt-outs from the stored copy, which may predate this one.
        if rights.images and not opt_out:
            opt_out = SkipRequest(f"{IMAGE_OPT_OUT_PREFIX}:{rights.images.name}", rights.images.source)
        return RecheckResult(page=page, opt_out=opt_out)

    async def _process_pdf(self, entry: FrontierEntry, response: Response) -> Response | None:
        """A scan or a damaged PDF is stored too, so that curation reports it, but it counts as giving no text."""
        result, opt_out = await self._sample_pdf(entry, response, _PDF_SAMPLE_PAGES)
        estimate = PageYieldEstimate(None)
        if result.content.blocks and not opt_out:
            estimate = await self._yield_estimators[entry.locale].estimate_text_yield(
                result.content.text, get_host(entry.url)
            )
            scale = max(1.0, result.page_count / _PDF_SAMPLE_PAGES)
            estimate = estimate._replace(tokens=round(estimate.tokens * scale))
        genre = self._classify_genre(entry, None) if estimate.tokens else None
        is_document = entry.purpose not in ("hub", "evidence")
        self._prioritizer.record_response(entry, get_wire_size(response), estimate if is_document else None, genre)
        if opt_out:
            raise opt_out
        # A file that cannot be opened may hold an opt-out.
        if result.error and (result.is_tdm_reserved is None or result.error.reason == "too_large"):
            raise SkipRequest(result.error.reason, result.error.detail)
        return None if entry.purpose == "hub" else response

    async def _sample_pdf(
        self, entry: FrontierEntry, response: Response, sample_size: int
    ) -> tuple[PdfResult, SkipRequest | None]:
        """Read `sample_size` pages of a PDF, and its opt-out if it has one."""
        result = await asyncio.get_running_loop().run_in_executor(
            self._pdf_executor, partial(read_pdf, response.body, sample_size=sample_size)
        )
        rights = read_pdf_rights(get_header_pairs(response), response.url, is_tdm_reserved=bool(result.is_tdm_reserved))
        return result, await self._find_opt_out(entry._replace(url=response.url), rights)

    async def _find_opt_out(self, entry: FrontierEntry, rights: PageRights) -> SkipRequest | None:
        if rights.text:
            return make_opt_out_error(rights.text)
        if not rights.license_hrefs:
            return None
        try:
            await self._fetcher.check_licenses(entry, rights.license_hrefs)
        except SkipRequest as error:
            return error
        return None

    async def _record_yield(
        self, entry: FrontierEntry, page: LoadedPage, pattern: UrlPattern, *, is_stored: bool
    ) -> tuple[PageYieldEstimate, PageInspection]:
        """Count the page's estimated yield. Copies, listings and utility pages count toward no target."""
        estimate = PageYieldEstimate(language_share=None)
        inspection = PageInspection(is_content=False)
        if is_stored:
            estimator = self._yield_estimators[entry.locale]
            estimate = await estimator.estimate_yield(page.tree, get_host(entry.url))
            inspection = self._page_inspector.inspect_page(
                page, entry.locale, estimate, is_due=pattern.is_inspection_due
            )
            if inspection.is_content is False:
                estimate = estimator.discard_yield(estimate, get_host(entry.url))
            elif entry.purpose == "page" and entry.section.kind is SectionKind.RELATED_PAGES:
                # Curation joins a later page of an article to the first.
                estimate = estimate._replace(documents=0)
        needs_genre = estimate.tokens and self._job.plan.locales[entry.locale].genres
        genre = self._classify_genre(entry, page.tree) if needs_genre else None
        self._prioritizer.record_response(entry, get_wire_size(page.response), estimate, genre)
        return estimate, inspection

    def _classify_genre(self, entry: FrontierEntry, tree: Document | None) -> str:
        # The plan may have labelled the seed after `entry` was enqueued.
        plan_genre = self._job.plan.seed_genres.get(entry.locale, {}).get(entry.seed or "")
        return classify_genre(entry.url, tree, plan_genre or entry.seed_genre)

    def _follow_links(
        self, entry: FrontierEntry, page: LoadedPage, *, is_stored: bool, may_sample: bool, is_stale: bool = False
    ) -> FollowedLinks:
        """`may_sample` allows the page's English version to be enqueued as evidence of translation."""
        response, tree = page
        site_counters = self._prioritizer.get_site_stats(entry.url, entry.locale).counters
        head = extract_head_links(tree, response.url, get_header_pairs(response))
        if may_sample and translation_evidence.is_sample_due(site_counters):
            self._prioritizer.increment_counter(entry, "searched")
            locale = self._job.plan.parsed_locales[entry.locale]
            if version := translation_evidence.find_english_version(
                entry.url, tree, head.alternates, locale, site_counters
            ):
                english_url, hreflang = version
                self._prioritizer.increment_counter(entry, "sampled")
                self._enqueuer.enqueue_related_url(entry, english_url, "evidence", hreflang)
        if not site_counters["hits"] and site_counters["pages"] <= _MAX_LANGUAGE_SEARCH_PAGES:
            self._link_follower.follow_language_links(entry, tree, self._yield_estimators[entry.locale])
        base_url = get_base_url(tree, response.url)
        return self._link_follower.follow_page_links(entry, tree, head, base_url, is_kept=is_stored, is_stale=is_stale)

    async def _enqueue_seed_sitemaps(self, entry: FrontierEntry) -> None:
        """Called before the fetch, since the sitemaps of a seed from the plan are useful even if the seed fails."""
        if entry.depth == 0 and entry.seed_origin == "plan":
            await self._enqueue_sitemaps(entry)

    async def _enqueue_scope_sitemaps(self, entry: FrontierEntry) -> None:
        if entry.depth == 0 or entry.scope == entry.url:
            await self._enqueue_sitemaps(entry)

    async def _enqueue_sitemaps(self, entry: FrontierEntry) -> None:
        robots_rules = await self._fetcher.get_robots_rules(entry)
        for url in robots_rules.sitemap_urls or [f"{split_origin(entry.url)[0]}/sitemap.xml"]:
            self._enqueuer.enqueue_related_url(entry, url, "sitemap")

    async def _fetch_sitemap(self, entry: FrontierEntry) -> Response:
        if entry.depth > MAX_SITEMAP_DEPTH:
            raise SkipRequest("too_deep", f"more than {MAX_SITEMAP_DEPTH} nested sitemaps")
        return await self._fetcher.fetch_entry(entry)
