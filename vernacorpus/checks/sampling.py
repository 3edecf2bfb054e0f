"""Collects a sample of a locale's pages, either by fetching them or from the crawl's WARC files."""

import asyncio
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from vernacorpus.checks.samples import SampledPage, is_same_language, make_sampled_page
from vernacorpus_core.plan.locales import Locale
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.text.links import extract_alternates, extract_links
from vernacorpus_core.text.opt_outs import read_page_rights
from vernacorpus_core.text.parsing import PageTooLargeError, is_html, parse_html
from vernacorpus_core.text.pdf import PDF_MEDIA_TYPE
from vernacorpus_core.text.urls import get_politeness_domain
from vernacorpus_core.workspace.removal import RemovalPolicy
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_crawler.downloader.fetcher import RedirectRequest
from vernacorpus_crawler.downloader.messages import get_header_pairs, is_pdf_response, is_rendered
from vernacorpus_crawler.downloader.page_loader import PageLoader
from vernacorpus_crawler.frontier.entry import FrontierEntry, RetryRequest, SkipRequest
from vernacorpus_curation.readers.record import Record
from vernacorpus_curation.readers.warc import read_gzip_warc_range

_MAX_SITES = 10
_MAX_PAGES_PER_SITE = 3
_MAX_URLS_PER_SITE = 8
_STORED_SAMPLE_SIZE = 100
# Without this limit, a locale with few pages would cost a pass over all WARC files.
_MAX_SCANNED_RECORDS = 20_000


class LiveSampler:
    """Fetches pages in the same way as the crawl, and stores none of them."""

    def __init__(self, page_loader: PageLoader, tag: str, locale: Locale) -> None:
        self._page_loader = page_loader
        self._tag = tag
        self._locale = locale
        # The URLs that gave no page, counted by reason.
        self.failure_counts: Counter[str] = Counter()

    async def fetch_sample(self, seed_urls: Sequence[str]) -> list[SampledPage]:
        seed_urls_by_domain: dict[str, list[str]] = {}
        for url in seed_urls:
            seed_urls_by_domain.setdefault(get_politeness_domain(url), []).append(url)
        site_samples = await asyncio.gather(*map(self._sample_site, islice(seed_urls_by_domain.values(), _MAX_SITES)))
        return [page for site_sample in site_samples for page in site_sample]

    async def _sample_site(self, seed_urls: list[str]) -> list[SampledPage]:
        queue = deque(FrontierEntry(url=url, locale=self._tag, seed=url) for url in seed_urls)
        pages: list[SampledPage] = []
        visited_urls: set[str] = set()
        while queue and len(pages) < _MAX_PAGES_PER_SITE and len(visited_urls) < _MAX_URLS_PER_SITE:
            entry = queue.popleft()
            if entry.url in visited_urls:
                continue
            visited_urls.add(entry.url)
            try:
                pages.append(await self._sample_page(entry, queue))
            except RedirectRequest as redirect:
                queue.appendleft(entry._replace(url=redirect.target))
            except PageTooLargeError:
                self.failure_counts["too_large"] += 1
            except SkipRequest as error:
                self.failure_counts[error.reason] += 1
            except RetryRequest as error:
                self.failure_counts[error.reason] += 1
                break
        return pages

    async def _sample_page(self, entry: FrontierEntry, queue: deque[FrontierEntry]) -> SampledPage:
        """Load `entry`, and add its links and its alternates in the target language to `queue`."""
        response, tree = await self._page_loader.load_page(entry)
        if is_pdf_response(response):
            # A PDF is the same file for every reader, so it shows nothing about the locale's settings.
            raise SkipRequest(f"type:{PDF_MEDIA_TYPE}")
        headers = get_header_pairs(response)
        rights = read_page_rights(headers, tree, entry.url)
        if rights.follow_links:
            child_entry = entry._replace(depth=entry.depth + 1, hreflang=None)
            domain = get_politeness_domain(entry.url)
            internal_urls = [url for url in extract_links(tree, entry.url) if get_politeness_domain(url) == domain]
            # Long URLs are more often articles than navigation pages.
            internal_urls.sort(key=len, reverse=True)
            queue.extend(child_entry._replace(url=url) for url in internal_urls[:_MAX_URLS_PER_SITE])
            for hreflang, url in extract_alternates(tree, entry.url, headers):
                if is_same_language(hreflang, self._locale):
                    queue.appendleft(child_entry._replace(url=url, hreflang=hreflang))
        if rights.text:
            raise SkipRequest(f"opt_out:{rights.text.name}")
        return make_sampled_page(
            self._locale, entry.url, tree, headers, hreflang=entry.hreflang, rendered=is_rendered(response)
        )


def read_stored_samples(
    plan: Plan, workspace: Workspace, tags: Sequence[str], removal_policy: RemovalPolicy
) -> dict[str, list[SampledPage]]:
    """Return a sample of each locale's stored pages, without the pages that are excluded or withdrawn."""
    samples: dict[str, list[SampledPage]] = {tag: [] for tag in tags}
    incomplete_tags = set(tags)
    for record in islice(_iterate_records(workspace), _MAX_SCANNED_RECORDS):
        if not incomplete_tags:
            break
        provenance = record.provenance
        tag = provenance.locale
        if tag not in incomplete_tags or provenance.purpose != "page" or not record.body:
            continue
        if not is_html(record.content_type) or removal_policy.find_removal([record.url, *provenance.redirects]):
            continue
        with suppress(PageTooLargeError):
            page = make_sampled_page(
                plan.parsed_locales[tag],
                record.url or "",
                parse_html(record.body, record.content_type),
                record.headers,
                hreflang=provenance.hreflang,
                rendered=provenance.rendered,
            )
            samples[tag].append(page)
        if len(samples[tag]) == _STORED_SAMPLE_SIZE:
            incomplete_tags.remove(tag)
    return samples


def _iterate_records(workspace: Workspace) -> Iterator[Record]:
    """Read the newest file first, so that the sample reflects a corrected configuration."""
    for file_name, file_size in sorted(workspace.list_file_sizes("warc").items(), reverse=True):
        if file_name.endswith(".warc.gz"):
            with workspace.open(file_name) as file:
                yield from read_gzip_warc_range(file, 0, file_size)
