"""scrapy crawl locale -a plan=PLAN [-a locale=L] [-a workspace=DIR] [-a refresh=yes] [-a frontier=ADDRESS]"""

import asyncio
import gc
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from scrapy import Request, Spider
from scrapy.exceptions import UsageError
from scrapy.settings import BaseSettings

from vernacorpus_core.console import enable_console_logging
from vernacorpus_core.errors import UserError
from vernacorpus_crawler.job import CrawlJob
from vernacorpus_crawler.launcher import INTERRUPTED_EXIT_CODE
from vernacorpus_crawler.spiders.setting_checks import check_settings
from vernacorpus_crawler.worker import CrawlInterrupted, prepare_crawl, read_crawl_result, run_worker

logger = logging.getLogger(__name__)


class LocaleSpider(Spider):
    """Runs one crawl worker. Requests come from the frontier, and each stored page is passed on as an item."""

    name = "locale"
    # Read by the add-on and the download handler, which leave the checks to this spider's `Fetcher`.
    uses_plan = True

    def __init__(
        self,
        plan: str = "",
        locale: str = "",
        workspace: str = "",
        refresh: str = "",
        frontier: str = "",
        round_pages: str = "",
        job: CrawlJob | None = None,
    ) -> None:
        super().__init__()
        if not plan and not job:
            raise UsageError("The `plan` argument is missing: scrapy crawl locale -a plan=PLAN", print_help=False)
        self._job = job
        locales = locale.replace(",", " ").split()
        self._load_job = partial(
            CrawlJob.from_arguments, plan, workspace or None, locales, int(round_pages or 0) or None, frontier or None
        )
        self._is_refresh = refresh.lower() not in ("", "0", "no", "false", "off")

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        super().update_settings(settings)
        # Only the user's middlewares remain.
        settings.set("DOWNLOADER_MIDDLEWARES_BASE", {}, priority="spider")

    async def start(self) -> AsyncIterator[Any]:
        # A launcher has set up logging already.
        if self._job is None:
            enable_console_logging()
        # A crawl allocates many short-lived objects and few reference cycles.
        gc.set_threshold(100_000, 20, 20)
        start_task = asyncio.current_task()
        assert start_task is not None
        # Otherwise asyncio logs the SystemExit below as an exception that was never retrieved.
        start_task.add_done_callback(lambda _: start_task.cancelled() or start_task.exception())
        with self._defer_close():
            exit_code = await self._run_crawl()
        if exit_code:
            # Scrapy would exit with 0. Closing the spider first lets pipelines and feed exports finish their files.
            await self.crawler.engine.close_spider_async(
                reason="shutdown" if exit_code == INTERRUPTED_EXIT_CODE else "error"
            )
            raise SystemExit(exit_code)
        return
        yield

    @contextmanager
    def _defer_close(self) -> Iterator[None]:
        """Keep pipelines and feeds open until the crawl's final commit, if an extension closes the spider.

        Scrapy then cancels `start`, and waits only for the requests that its engine knows to be in progress.
        """
        engine_slot = self.crawler.engine._slot
        assert engine_slot is not None
        placeholder = Request("data:,")
        engine_slot.add_request(placeholder)
        try:
            yield
        finally:
            engine_slot.remove_request(placeholder)

    async def _run_crawl(self) -> int:
        """Return the process's exit code."""
        try:
            job = self._job or self._load_job()
            check_settings(self.settings, job.plan)
            has_launcher = self._job is not None
            if not has_launcher:
                prepare_crawl(job, refresh=self._is_refresh)
            await run_worker(job, self.crawler)
            if not has_launcher:
                read_crawl_result(job, require_exits=True)
        except CrawlInterrupted:
            logger.warning("Stopped. Rerun the command to resume from the last commit.")
            return INTERRUPTED_EXIT_CODE
        except (UserError, OSError) as error:
            logger.error("Error: %s", error)
            return 2
        except Exception:
            logger.exception("The crawl failed")
            return 1
        return 0
