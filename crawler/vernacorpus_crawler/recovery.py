"""Repairs what a killed crawl leaves behind, without fetching anything.

Every `curate` imports this module, so the frontier's modules are imported only when there is something to repair.
"""

import logging
from contextlib import closing
from typing import TYPE_CHECKING

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.workspace.crawl_status import (
    FRONTIER_MARKER_FILE,
    OPEN_WARC_DIRECTORY,
    SQLITE_FILE_NAME,
    STATUS_FILE,
    CrawlStatus,
    has_crawl_output,
)
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_core.workspace.stored_model import DamagedFileError

if TYPE_CHECKING:
    from vernacorpus_crawler.frontier.database import Database

logger = logging.getLogger(__name__)


def sync_crawl_state(plan: Plan, workspace: Workspace, frontier: str | None = None) -> None:
    """Synchronize warc/ and the status file with the frontier, if an unfinished crawl may have left them stale.

    Raises `UserError` if the workspace has crawled pages whose withdrawals cannot be determined.
    """
    try:
        status = workspace.read(STATUS_FILE, CrawlStatus)
    except DamagedFileError:
        status = None
    has_open_files = any((workspace.local / OPEN_WARC_DIRECTORY).glob("*"))
    if status and not status.has_workers and not has_open_files:
        return
    has_frontier = (workspace.local / SQLITE_FILE_NAME).exists() or workspace.fs.exists(
        workspace.path(FRONTIER_MARKER_FILE)
    )
    if not has_frontier and not has_crawl_output(workspace):
        return

    from vernacorpus_crawler.frontier.database import Database, DisconnectedError

    try:
        database = Database.open_existing(workspace, plan.name, frontier)
    except DisconnectedError as error:
        if not status or has_open_files:
            raise
        logger.warning("%s Using the withdrawals in %s, which a running crawl may add to.", error, STATUS_FILE)
        return
    if database:
        with closing(database):
            recover_warc_files(database, plan.crawl.delay)
    elif not status:
        raise UserError(
            f"{workspace.path(STATUS_FILE)} is missing or damaged, and the frontier is not here to rebuild it, so the "
            "pages that have opted out are unknown. Restore crawl/ from a backup, or run `vernacorpus crawl` with the "
            "--frontier, or on the machine, that the workspace was crawled with."
        )


def recover_warc_files(database: Database, delay: float, *, is_exclusive: bool = False) -> CrawlStatus:
    """Publish the WARC files that dead workers left open, and rewrite the status file.

    `delay` is the plan's request delay. `is_exclusive` says that the caller holds the crawl lock exclusively, so that
    every registered worker is dead.
    """
    from vernacorpus_crawler.frontier.status import StatusWriter
    from vernacorpus_crawler.frontier.url_state_store import UrlStateStore
    from vernacorpus_crawler.frontier.worker_registry import WorkerRegistry
    from vernacorpus_crawler.warc.uploader import WarcUploader

    store = UrlStateStore(database)
    with closing(WorkerRegistry(store, locales=(), delay=delay)) as registry:
        with store.transaction():
            if is_exclusive:
                registry.release_other_workers()
            registry.send_heartbeat()
        uploader = WarcUploader(store, registry)
        for name in uploader.adopt_orphaned_files():
            uploader.upload_file(name)
            uploader.mark_published(name)
        uploader.delete_uncommitted_files()
        registry.unregister_worker()
    return StatusWriter(database).write_status()
