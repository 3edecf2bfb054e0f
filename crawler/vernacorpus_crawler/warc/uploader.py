"""Moves complete WARC files from open/ to the workspace's warc/, including the files of dead workers."""

import json
import os
from collections import Counter
from pathlib import Path

from sqlalchemy import delete, func, select, update

from vernacorpus_core.workspace.crawl_status import OPEN_WARC_DIRECTORY
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_crawler.frontier.entry import Queue
from vernacorpus_crawler.frontier.schema import unpublished, workers
from vernacorpus_crawler.frontier.section import parse_section
from vernacorpus_crawler.frontier.url_state_store import LocalizedUrl, UrlStateStore
from vernacorpus_crawler.frontier.worker_registry import WorkerRegistry


def create_open_directory(workspace: Workspace) -> Path:
    directory = workspace.local / OPEN_WARC_DIRECTORY
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def sync_directory(directory: Path) -> None:
    """Make the name of a new or renamed file durable."""
    if os.name == "posix":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class WarcUploader:
    """All methods block. To publish a file, call `upload_file` and then `mark_published`."""

    def __init__(self, store: UrlStateStore, registry: WorkerRegistry) -> None:
        self._store = store
        self._registry = registry
        self._database = store.database
        self._workspace = store.database.workspace
        self._directory = create_open_directory(self._workspace)

    def upload_file(self, name: str) -> None:
        """Uses no database connection, so it can run in any thread."""
        target_path = self._get_published_path(name)
        if self._workspace.is_remote:
            self._workspace.fs.put_file(str(self._directory / name), target_path)
        else:
            Path(target_path).parent.mkdir(exist_ok=True)
            os.replace(self._directory / name, target_path)
            sync_directory(Path(target_path).parent)

    def mark_published(self, name: str) -> None:
        with self._database.transaction():
            self._database.execute(delete(unpublished).filter_by(name=name))
        (self._directory / name).unlink(missing_ok=True)

    def adopt_orphaned_files(self) -> list[str]:
        """Take over the unpublished files of dead workers, and return those that are ready for upload from here."""
        is_orphaned = unpublished.c.worker.not_in(select(workers.c.worker))
        if not self._database.fetch_rows(select(unpublished.c.name).where(is_orphaned).limit(1)):
            return []
        with self._database.transaction():
            adoption = update(unpublished).where(is_orphaned).values(worker=self._registry.worker_id)
            names = {row.name for row in self._database.fetch_rows(adoption.returning(unpublished.c.name))}
        return [name for name in sorted(names) if self._repair_file(name)]

    def delete_uncommitted_files(self) -> None:
        """Delete the files of dead workers that no commit mentions. The URLs of their records are still pending."""
        # A file's name ends with the id of the worker that wrote it.
        paths = [
            path
            for path in self._directory.iterdir()
            if not self._registry.is_running_locally(path.name.rpartition("-")[2])
        ]
        committed_names = {row.name for row in self._database.fetch_rows(select(unpublished.c.name).distinct())}
        for path in paths:
            if path.name not in committed_names:
                path.unlink(missing_ok=True)

    def _repair_file(self, name: str) -> bool:
        """Truncate a file to its last commit, and return whether it is here to be uploaded.

        Truncation drops a partly written record, and the records of URLs that will be fetched again.
        """
        committed_size = self._database.fetch_rows(select(func.max(unpublished.c.size)).filter_by(name=name))[0][0]
        path = self._directory / name
        if path.exists() and path.stat().st_size >= committed_size:
            os.truncate(path, committed_size)
            return True
        self._workspace.fs.invalidate_cache()
        if not self._workspace.fs.exists(self._get_published_path(name)):
            self._revert_commits(name)
        self.mark_published(name)
        return False

    def _revert_commits(self, name: str) -> None:
        """Make the URLs of a lost file pending again, and subtract what they added to the counters."""
        counter_deltas: Counter[tuple[Queue, str]] = Counter()
        with self._store.transaction():
            deletion = delete(unpublished).filter_by(name=name).returning(unpublished.c.undo)
            for row in self._database.fetch_rows(deletion):
                stored_urls, counters = json.loads(row.undo)
                self._store.set_state((LocalizedUrl(url, locale) for url, locale in stored_urls), "pending")
                for domain, locale, section, counter_name, amount in counters:
                    queue = Queue(politeness_domain=domain, locale=locale, section=parse_section(section))
                    counter_deltas[queue, counter_name] -= amount
            self._store.increment_counters(counter_deltas)

    def _get_published_path(self, name: str) -> str:
        return self._workspace.path(f"warc/{name}.warc.gz")
