"""The URLs of the published lists, and the download of any list."""

import gzip
import json
import logging
import os
import shutil
import time
import zlib
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from urllib.parse import urlsplit

import xxhash

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.locales import Locale
from vernacorpus_crawler.seeds.lists import ListEntry, parse_lines, read_list
from vernacorpus_crawler.seeds.selection import list_locale_countries
from vernacorpus_crawler.seeds.services import ServiceError, open_url

logger = logging.getLogger(__name__)

# {country} is each country of the locale, {month} the latest published month, and {release} the latest web graph.
URL_TEMPLATES = {
    "crux": "https://raw.githubusercontent.com/zakird/crux-top-lists/main/data/country/{country}/{month}.csv.gz",
    "tranco": "https://tranco-list.eu/top-1m.csv.zip",
    "common-crawl": "https://data.commoncrawl.org/projects/hyperlinkgraph/{release}/domain/{release}-domain-ranks.txt.gz",
    "web-languages": "https://github.com/commoncrawl/web-languages/archive/refs/heads/main.zip",
}
GRAPH_INDEX_URL = "https://index.commoncrawl.org/graphinfo.json"
_MAX_CACHE_AGE_SECONDS = 30 * 86400
_MAX_MONTHS_BACK = 6
_MAX_COUNTRY_LISTS = 8


def is_country_list(source: str) -> bool:
    return "{country}" in URL_TEMPLATES.get(source, source)


class ListDownloader:
    def __init__(self, cache_directory: Path, contact: str | None, *, refresh: bool) -> None:
        self._cache_directory = cache_directory
        self._contact = contact
        self._min_cache_time = time.time() - (0 if refresh else _MAX_CACHE_AGE_SECONDS)

    def fetch_entries(self, source: str, locale: Locale) -> Iterator[ListEntry]:
        """Yield the entries of `source`, which is a publisher's name or a URL."""
        url = URL_TEMPLATES.get(source, source)
        # The publishers' files can have millions of rows, and need none of the table reader's slower header handling.
        detect_table = source not in URL_TEMPLATES
        if "{release}" in url:
            yield from self._stream_web_graph(url)
        elif is_country_list(source):
            for index, country in enumerate(list_locale_countries(locale)[:_MAX_COUNTRY_LISTS]):
                try:
                    yield from self._read_cached_list(url.replace("{country}", country.lower()), detect_table)
                except ServiceError as error:
                    # Only the language's main country must have a list.
                    if error.status != 404 or index == 0:
                        raise
        else:
            yield from self._read_cached_list(url, detect_table)

    def _read_cached_list(self, url: str, detect_table: bool) -> Iterator[ListEntry]:
        """A download that is unreadable or empty is removed from the cache."""
        suffix = Path(urlsplit(url).path).suffix
        path = self._cache_directory / f"{xxhash.xxh3_64_hexdigest(url.encode())}{suffix}"
        if not path.exists() or path.stat().st_mtime < self._min_cache_time:
            self._download_file(url, path)
        is_empty = True
        try:
            for entry in read_list(path, detect_table=detect_table):
                is_empty = False
                yield entry
        except UserError as error:
            path.unlink()
            raise ServiceError(f"{url.partition('?')[0]} sent a damaged list. {error}") from None
        if is_empty:
            path.unlink()

    def _download_file(self, url_template: str, path: Path) -> None:
        self._cache_directory.mkdir(parents=True, exist_ok=True)
        partial_path = path.with_name(f"{path.name}.{os.getpid()}.part")
        urls = list(dict.fromkeys(url_template.replace("{month}", month) for month in list_recent_months()))
        logger.info("Downloading %s", url_template.partition("?")[0])
        for url in urls:
            try:
                with open_url(url, self._contact) as response, partial_path.open("wb") as file:
                    shutil.copyfileobj(response, file)
            except ServiceError as error:
                partial_path.unlink(missing_ok=True)
                if error.status != 404 or url == urls[-1]:
                    raise
            else:
                partial_path.replace(path)
                return

    def _stream_web_graph(self, url_template: str) -> Iterator[ListEntry]:
        """The domain ranks take gigabytes, so they are parsed as they arrive and are not cached."""
        with open_url(GRAPH_INDEX_URL, self._contact) as response:
            try:
                release = str(json.load(response)[0]["id"])
            except ValueError, LookupError, TypeError:
                raise ServiceError(f"{GRAPH_INDEX_URL} lists no release.") from None
        logger.info("Reading Common Crawl's web graph %s", release)
        url = url_template.replace("{release}", release)
        with (
            open_url(url, self._contact) as response,
            gzip.open(response, "rt", encoding="utf-8", errors="replace") as lines,
        ):
            try:
                yield from parse_lines(lines)
            except zlib.error as error:
                raise ServiceError(f"{url} sent a damaged list: {error}.") from None


def list_recent_months() -> list[str]:
    """Return the months before the current one as YYYYMM, newest first."""
    today = date.today()
    current_index = today.year * 12 + today.month - 1
    month_indexes = range(current_index - 1, current_index - 1 - _MAX_MONTHS_BACK, -1)
    return [f"{index // 12}{index % 12 + 1:02}" for index in month_indexes]
