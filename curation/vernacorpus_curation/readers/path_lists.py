"""Read lists of input files with one path per line, such as Common Crawl's warc.paths.gz."""

import os
import posixpath
from pathlib import Path

from vernacorpus_core.errors import UserError
from vernacorpus_core.files import read_text
from vernacorpus_curation.readers.remote import RemoteClient, is_remote

_COMMON_CRAWL_URL = "https://data.commoncrawl.org"
_COMMON_CRAWL_PREFIX = "crawl-data/"


def is_path_list(path: str) -> bool:
    return path.lower().endswith((".paths", ".paths.gz"))


def read_path_list(path: str, client: RemoteClient, download_directory: Path) -> list[str]:
    """Return the entries as absolute paths or URLs."""
    try:
        if is_remote(path):
            with client.download_temporary_copy(path, download_directory) as file:
                text = read_text(file)
        else:
            text = read_text(path)
    except OSError as error:
        raise UserError(f"Cannot read the path list {path}: {error.strerror or error}.") from None
    entries = [entry for line in text.splitlines() if (entry := line.strip()) and not entry.startswith("#")]
    if not entries:
        raise UserError(f"The path list {path} is empty. Give it one path per line.")
    relative_entries = [entry for entry in entries if not _is_absolute(entry)]
    base = _find_base(path, relative_entries[0], client) if relative_entries else ""
    return [entry if _is_absolute(entry) else posixpath.join(base, entry) for entry in entries]


def _is_absolute(entry: str) -> bool:
    return is_remote(entry) or entry.startswith("/")


def _find_base(list_path: str, entry: str, client: RemoteClient) -> str:
    """Return the nearest ancestor directory of the list that contains `entry`."""
    is_common_crawl = entry.startswith(_COMMON_CRAWL_PREFIX)
    base, separator, _ = list_path.rpartition(f"/{_COMMON_CRAWL_PREFIX}")
    if is_common_crawl and separator and is_remote(list_path):
        return base
    directory = list_path
    while (directory := directory.rpartition("/")[0]) and not directory.endswith("/"):
        path = f"{directory}/{entry}"
        if client.fetch_version(path) is not None if is_remote(path) else os.path.exists(path):
            return directory
    if is_common_crawl and not is_remote(list_path):
        return _COMMON_CRAWL_URL
    raise UserError(f"{entry}, listed in {list_path}, is in no directory above the list. Write absolute paths.")
