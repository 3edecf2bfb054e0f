"""Finds the stage files that hold removed content, and the frames and images that belong to removed pages."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.errors import UserError
from vernacorpus_core.workspace.removal import PurgedContent
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.stages.remove import SOURCE_URL_COLUMNS, get_source_urls
from vernacorpus_curation.tables import open_parquet


class StaleFiles(NamedTuple):
    # The files in which a removed page or image was found.
    matching: list[str]
    # The files whose rows cannot be traced to URLs. They may hold text that was derived from the matching files.
    derived: list[str]
    # The source URLs of the removed pages and images that were found.
    source_urls: set[str]


class StageScanner:
    """Reads every file below stages/, including those that a killed `curate` left unlisted."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        # A manifest holds no text, and it no longer counts once one of its files is missing.
        names = [name for name in sorted(workspace.list_file_sizes("stages")) if not name.endswith(".json")]
        self._columns = {name: self._read_column_names(name) for name in names}
        self._page_files = [name for name in names if {"url", "blocks"} <= self._columns[name]]
        self._image_files = [name for name in names if {"url", "data"} <= self._columns[name]]

    def add_frame_parents(self, purged: PurgedContent) -> None:
        """Add each frame that is removed because of a page that embeds it."""
        for page in self._iter_rows(self._page_files):
            source_urls = get_source_urls(page)
            removal = purged.policy.find_removal(source_urls)
            if removal and removal.url != source_urls[0]:
                purged.frame_parents[source_urls[0]] = removal.url

    def add_image_parents(self, purged: PurgedContent) -> None:
        """Add the images of removed pages, and the targets of removed redirects."""
        for page in self._iter_rows(self._page_files, ["images"]):
            if page["images"] and (removal := purged.find_page_image_removal(get_source_urls(page))):
                purged.image_parents.update(dict.fromkeys(_list_image_urls(page), removal.url))
        for image in self._iter_rows(self._image_files, ["redirect_url"]):
            if image.get("redirect_url") and (removal := purged.find_removal(get_source_urls(image), is_image=True)):
                purged.image_parents[image["redirect_url"]] = removal.url

    def discard_shared_images(self, purged: PurgedContent) -> None:
        """Move each image that a remaining page also shows from `purged.image_parents` to `purged.shared_images`."""
        # An earlier purge may have deleted the stage files of the remaining pages, so its findings count too.
        purged.shared_images = {
            url: page_urls
            for url, page_urls in purged.shared_images.items()
            if not purged.find_page_image_removal(page_urls)
        }
        for page in self._iter_rows(self._page_files if purged.image_parents else [], ["images"]):
            shared_urls = [url for url in _list_image_urls(page) if url in purged.image_parents]
            if shared_urls and not purged.find_page_image_removal(page_urls := get_source_urls(page)):
                for url in shared_urls:
                    purged.shared_images.setdefault(url, page_urls)
        for url in purged.shared_images:
            purged.image_parents.pop(url, None)

    def find_stale_files(self, purged: PurgedContent) -> StaleFiles:
        stale_files = StaleFiles(matching=[], derived=[], source_urls=set())
        for name, columns in self._columns.items():
            removed_urls = self._find_removed_urls(name, purged)
            stale_files.source_urls.update(removed_urls)
            if removed_urls:
                stale_files.matching.append(name)
            elif "source_urls" not in columns or columns.isdisjoint({"blocks", "data"}):
                stale_files.derived.append(name)
        return stale_files

    def _find_removed_urls(self, name: str, purged: PurgedContent) -> set[str]:
        """Return the source URLs of the removed rows of the file `name` that still have content."""
        if {"url", "data"} <= self._columns[name]:
            is_image = True
            table = self._read_table(name, ["digest"])
            table = table.filter(pc.is_valid(table["digest"]))
        elif {"url", "blocks"} <= self._columns[name]:
            is_image = False
            table = self._read_table(name, ["kinds", "title", "images"])
            has_blocks = pc.greater(pc.list_value_length(table["kinds"]), 0)
            has_images = pc.greater(pc.list_value_length(table["images"]), 0)
            table = table.filter(pc.or_(pc.or_(has_blocks, has_images), pc.not_equal(table["title"], "")))
        else:
            return set()
        rows = table.select([column for column in SOURCE_URL_COLUMNS if column in table.column_names]).to_pylist()
        url_lists = map(get_source_urls, rows)
        return {url for urls in url_lists if purged.find_removal(urls, is_image=is_image) for url in urls}

    def _read_column_names(self, name: str) -> set[str]:
        with self._workspace.open(name) as source:
            try:
                return set(open_parquet(source).schema_arrow.names)
            except pa.ArrowInvalid:  # The file is truncated or is not Parquet, so it counts as derived.
                return set()

    def _read_table(self, name: str, columns: Sequence[str]) -> pa.Table:
        with self._workspace.open(name) as source:
            try:
                return open_parquet(source).read([*SOURCE_URL_COLUMNS, *columns], use_threads=False)
            except (pa.ArrowInvalid, OSError) as error:
                raise UserError(
                    f"Cannot read {self._workspace.path(name)}: {error}. If it is damaged, delete it."
                ) from None

    def _iter_rows(self, names: list[str], columns: Sequence[str] = ()) -> Iterator[dict[str, Any]]:
        for name in names:
            yield from self._read_table(name, columns).to_pylist()


def _list_image_urls(page: dict[str, Any]) -> list[str]:
    """Return the URL of each rendition. The stage files of the first release have no `fallback_urls`."""
    return [url for image in page["images"] for url in (image["url"], *image.get("fallback_urls", ()))]
