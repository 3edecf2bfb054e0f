"""Combines a locale's seeds from the plan, from lists and from search."""

from functools import partial
from itertools import chain
from pathlib import Path, PurePath

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.plan.sections.seeds import PUBLISHERS
from vernacorpus_core.text.exclude_list import ExcludeList
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_crawler.seeds.lists import ListEntry, read_list
from vernacorpus_crawler.seeds.publishers import ListDownloader, is_country_list
from vernacorpus_crawler.seeds.search import generate_queries, search_urls
from vernacorpus_crawler.seeds.selection import select_seeds
from vernacorpus_crawler.seeds.services import ServiceError, call_with_retries
from vernacorpus_crawler.seeds.store import FoundSeed, SeedCache, SeedSourceResult


class SeedCollector:
    """Collects one locale's seeds. The workspace caches the result of each list and query, unless `refresh` is set."""

    def __init__(self, plan: Plan, workspace: Workspace, tag: str, *, refresh: bool = False) -> None:
        self._plan = plan
        self._workspace = workspace
        self._tag = tag
        self._refresh = refresh
        self._locale_plan = plan.locales[tag]
        self._locale = plan.parsed_locales[tag]
        self._downloader = ListDownloader(workspace.local / "lists", plan.contact, refresh=refresh)
        self._cache_file = f"seeds/{tag}.json"
        self._cache = workspace.read(self._cache_file, SeedCache) or SeedCache()
        # Messages for the user.
        self.notes: list[str] = []

    def collect_required_seeds(self, from_corpus: bool = False) -> list[FoundSeed]:
        """Like `collect_seeds`, but raise UserError if there are none."""
        if seeds := self.collect_seeds(from_corpus):
            return seeds
        remedy = "List a few of its sites under `seeds:` in the plan, or name a file of hosts under `seed_lists:`."
        raise UserError("\n".join([*self.notes, f"{self._tag} has no seeds. {remedy}"]))

    def collect_seeds(self, from_corpus: bool = False) -> list[FoundSeed]:
        """Return the seeds, the most promising first. With `from_corpus`, also search for words of the kept text."""
        locale_plan = self._locale_plan
        self._run_searches(from_corpus)
        has_own_sources = locale_plan.seeds or locale_plan.hubs or locale_plan.seed_lists or self._cache.imports
        sources = locale_plan.seed_lists if has_own_sources else self._plan.seed_lists
        results = [*self._cache.imports.values(), *self._cache.searches.values(), *map(self._load_list, sources)]
        self.notes += [note for result in results for note in result.notes]
        seeds = {seed.url: FoundSeed(url=seed.url, origin="plan", genre=seed.genre) for seed in locale_plan.seeds}
        seeds |= {url: FoundSeed(url=url, origin="hub") for url in locale_plan.hubs}
        excluded_urls = ExcludeList(self._plan.exclude)
        for seed in chain.from_iterable(result.seeds for result in results):
            if seed.url not in excluded_urls:
                seeds.setdefault(seed.url, seed)
        return list(seeds.values())

    def import_list(self, source: str, *, is_locale_specific: bool) -> SeedSourceResult:
        """Store the seeds of `source` in the workspace, so that they no longer depend on the file or URL."""
        result = call_with_retries(partial(self._read_list, source, is_locale_specific))
        if result.seeds:
            self._cache.imports[source] = result
            self._save_cache()
        return result

    def _load_list(self, source: str) -> SeedSourceResult:
        cache_key = f"{self._plan.max_seeds} {_get_modification_time(source)}"
        cached_result = self._cache.lists.get(source)
        if cached_result and cached_result.cache_key == cache_key and not self._refresh:
            return cached_result
        try:
            result = call_with_retries(partial(self._read_list, source, source in self._locale_plan.seed_lists))
        except ServiceError as error:
            self.notes.append(f"{error} Try later, or download the list and name its file under `seed_lists`.")
            return cached_result or SeedSourceResult()
        result.cache_key = cache_key
        self._cache.lists[source] = result
        self._save_cache()
        return result

    def _read_list(self, source: str, is_locale_specific: bool) -> SeedSourceResult:
        """`is_locale_specific` means that the user named `source` for this locale alone."""
        is_published = source in PUBLISHERS
        is_local_path = _is_local_path(source)
        is_user_selection = is_locale_specific and not is_published
        has_one_country = len({locale.region for locale in self._plan.parsed_locales.values()}) == 1
        result = select_seeds(
            read_list(Path(source)) if is_local_path else self._downloader.fetch_entries(source, self._locale),
            self._locale,
            origin=source if is_published else f"list:{PurePath(source.partition('?')[0]).name}",
            max_seeds=self._plan.max_seeds,
            allow_foreign_domains=is_user_selection,
            is_country_list=is_user_selection or has_one_country or is_country_list(source),
        )
        if not result.address_count:
            error_type = UserError if is_local_path else ServiceError
            raise error_type(f"{source} lists no sites. A list has one host or URL per line, or a column named url.")
        return result

    def _run_searches(self, from_corpus: bool) -> None:
        searxng_url = self._locale_plan.searxng or self._plan.searxng
        if not searxng_url:
            if self._locale_plan.queries:
                raise UserError(f"{self._tag} has `queries`, but the plan names no `searxng` instance. Add its URL.")
            return
        generated_queries = generate_queries(self._workspace, self._tag) if from_corpus else []
        for query in (*self._locale_plan.queries, *generated_queries):
            if query in self._cache.searches and not self._refresh:
                continue
            try:
                urls = search_urls(self._plan, searxng_url, self._locale, query)
            except ServiceError as error:
                self.notes.append(str(error))
                return
            entries = (ListEntry(address=url, line_number=number) for number, url in enumerate(urls, 1))
            self._cache.searches[query] = select_seeds(entries, self._locale, "search", self._plan.max_seeds)
            self._save_cache()

    def _save_cache(self) -> None:
        self._workspace.create()
        self._workspace.write(self._cache_file, self._cache)


def _is_local_path(source: str) -> bool:
    return source not in PUBLISHERS and "://" not in source


def _get_modification_time(source: str) -> int:
    """Return the latest modification time in nanoseconds of a local file or checkout, or 0 for any other source."""
    path = Path(source)
    if not _is_local_path(source) or not path.exists():
        return 0
    return max(file_path.stat().st_mtime_ns for file_path in (path, *path.rglob("*.md")))
