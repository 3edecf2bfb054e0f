"""Builds the parts of one crawl worker, wires them together, and closes them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing

from scrapy.crawler import Crawler

from vernacorpus_crawler.discovery.enqueuer import MAX_REDIRECTS, Enqueuer
from vernacorpus_crawler.discovery.link_follower import LinkFollower
from vernacorpus_crawler.downloader.fetcher import Fetcher
from vernacorpus_crawler.downloader.page_loader import PageLoader
from vernacorpus_crawler.downloader.retry import RetryPolicy
from vernacorpus_crawler.engine import Engine
from vernacorpus_crawler.frontier.database import Database
from vernacorpus_crawler.frontier.status import StatusWriter
from vernacorpus_crawler.frontier.store import Frontier
from vernacorpus_crawler.host_worker import HostWorker
from vernacorpus_crawler.job import CrawlJob
from vernacorpus_crawler.page_processor import PageProcessor
from vernacorpus_crawler.page_versions import VersionTracker
from vernacorpus_crawler.priority import Prioritizer
from vernacorpus_crawler.refresh import Refresher
from vernacorpus_crawler.warc.uploader import WarcUploader
from vernacorpus_crawler.warc.writer import WarcWriter


@asynccontextmanager
async def build_engine(
    job: CrawlJob, database: Database, crawler: Crawler, stop_event: asyncio.Event
) -> AsyncIterator[Engine]:
    async with AsyncExitStack() as cleanup:
        frontier = cleanup.enter_context(closing(Frontier(database, job.identities, job.plan.crawl.delay)))
        status_writer = cleanup.enter_context(closing(StatusWriter(database.open_second_connection())))
        warc_writer = cleanup.enter_context(closing(WarcWriter(job, frontier.registry.worker_id)))

        fetcher = Fetcher(job, crawler, frontier.get_site_state)
        cleanup.push_async_callback(fetcher.close)
        page_loader = PageLoader(job, fetcher, frontier.get_site_state)
        cleanup.push_async_callback(page_loader.close)

        prioritizer = Prioritizer(job, frontier)
        enqueuer = Enqueuer(job.plan, frontier, prioritizer)
        page_processor = PageProcessor(
            job=job,
            fetcher=fetcher,
            loader=page_loader,
            prioritizer=prioritizer,
            enqueuer=enqueuer,
            link_follower=LinkFollower(job.plan, enqueuer),
        )
        host_worker = HostWorker(
            job=job,
            frontier=frontier,
            prioritizer=prioritizer,
            throttle=fetcher.throttle,
            retry_policy=RetryPolicy(),
            page_processor=page_processor,
            refresher=Refresher(
                frontier, fetcher, page_processor, VersionTracker(frontier, warc_writer), MAX_REDIRECTS
            ),
            warc_writer=warc_writer,
        )
        yield Engine(
            job=job,
            frontier=frontier,
            prioritizer=prioritizer,
            enqueuer=enqueuer,
            fetcher=fetcher,
            page_loader=page_loader,
            host_worker=host_worker,
            warc_writer=warc_writer,
            warc_uploader=WarcUploader(frontier.store, frontier.registry),
            status_writer=status_writer,
            stop_event=stop_event,
        )
