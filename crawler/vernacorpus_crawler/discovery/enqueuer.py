"""Turns URLs into frontier entries, assigns each a section, and adds them to the frontier."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from vernacorpus_core.plan.model import Plan
from vernacorpus_core.text.hreflang import parse_hreflang, select_best_alternates
from vernacorpus_core.text.links import Alternate
from vernacorpus_core.text.urls import get_politeness_domain, normalise_url
from vernacorpus_crawler.discovery.scope import (
    get_mirrored_scope,
    get_seed_scope,
    get_site_key,
    get_site_scope,
    is_in_scope,
)
from vernacorpus_crawler.frontier.entry import FrontierEntry, Purpose, RetryRequest, SkipRequest
from vernacorpus_crawler.frontier.section import SectionKind
from vernacorpus_crawler.frontier.store import Frontier
from vernacorpus_crawler.priority import Prioritizer
from vernacorpus_crawler.priority.pattern_stats import UrlPattern
from vernacorpus_crawler.seeds import FoundSeed

MAX_REDIRECTS = 10
_SECTION_KINDS_BY_PURPOSE = {
    "sitemap": SectionKind.SITEMAPS,
    "frame": SectionKind.RELATED_PAGES,
    "evidence": SectionKind.RELATED_PAGES,
    "image": SectionKind.MISSING_RESOURCES,
}
# URLs with a query are more often listings and variants than articles.
_QUERY_PRIORITY_PENALTY = 0.5
# A page that a sitemap or a feed lists precedes the links of the seed page, however deep the sitemap is.
_SITEMAP_PAGE_PRIORITY = -0.5


class NewLink(NamedTuple):
    entry: FrontierEntry
    pattern: UrlPattern


class Enqueuer:
    def __init__(self, plan: Plan, frontier: Frontier, prioritizer: Prioritizer) -> None:
        self._plan = plan
        self._frontier = frontier
        self._prioritizer = prioritizer
        # By locale tag and site. On a site with several seeds, a page belongs to the one with the narrowest scope.
        self._seeds_by_site: dict[tuple[str, str], list[FrontierEntry]] = {}

    def requeue_skipped_urls(self, urls: Iterable[str], tag: str) -> None:
        for url in urls:
            self._frontier.requeue_skipped(url, tag)

    def enqueue_seeds(self, tag: str, seeds: list[FoundSeed]) -> None:
        """Enqueue a locale's seeds, which are ordered from the most promising."""
        locale = self._plan.parsed_locales[tag]
        hub_urls = self._plan.locales[tag].hubs
        for rank, seed in enumerate(seeds):
            is_hub = seed.url in hub_urls
            is_search_result = seed.origin == "search"
            entry = FrontierEntry(
                url=seed.url,
                locale=tag,
                purpose="hub" if is_hub else "page",
                priority=1,
                scope=get_site_scope(seed.url, locale) if is_search_result else get_seed_scope(seed.url, locale),
                seed=seed.url,
                seed_origin=seed.origin,
                seed_genre=seed.genre,
            )
            site = self._prioritizer.get_site_stats(seed.url, tag)
            site_seeds = self._seeds_by_site.setdefault((tag, site.name), [])
            if not site_seeds:
                site.seed_priority = 1 - rank / len(seeds)
            if not is_hub and not is_search_result:
                site_seeds.append(entry)
            self._enqueue_entry(entry, promote=is_hub or seed.origin == "plan")

    def enqueue_pages(
        self,
        source: FrontierEntry,
        urls: Iterable[str],
        *,
        from_sitemap: bool = False,
        nofollow_urls: Collection[str] = (),
    ) -> list[NewLink]:
        """Enqueue the `urls` in the scope of `source` or of a seed above it, and return the new ones on its site.

        The URLs of a sitemap may also be in the scope of the site's other seeds.
        """
        new_links = []
        leased_domain = get_politeness_domain(source.url)
        locale = self._plan.parsed_locales[source.locale]
        site_seeds = self._seeds_by_site.get((source.locale, get_site_key(source.url)), ())
        # A wider seed may have been added after `source` was enqueued.
        wider_seeds = [
            seed._replace(url=source.url, depth=source.depth)
            for seed in site_seeds
            if len(seed.scope) < len(source.scope) and is_in_scope(source.url, seed.scope, locale)
        ]
        for raw_url in urls:
            url = normalise_url(raw_url)
            if self._frontier.has_seen(url, source.locale):
                continue
            parent = source if is_in_scope(url, source.scope, locale) else None
            if not parent and wider_seeds:
                parent = next((seed for seed in wider_seeds if is_in_scope(url, seed.scope, locale)), None)
            if len(site_seeds) > 1 and (parent or from_sitemap):
                for seed in site_seeds:
                    if (not parent or len(seed.scope) > len(parent.scope)) and is_in_scope(url, seed.scope, locale):
                        parent = seed._replace(url=source.url, depth=source.depth)
            if not parent:
                continue
            entry = _make_child_entry(parent, url)
            priority = _SITEMAP_PAGE_PRIORITY if from_sitemap else entry.priority
            if get_politeness_domain(url) == leased_domain:
                pattern = self._prioritizer.patterns.get_pattern(
                    url, entry.locale, is_nofollow=raw_url in nofollow_urls
                )
                priority += pattern.get_priority_adjustment()
                new_links.append(NewLink(entry=entry, pattern=pattern))
            self._enqueue_entry(entry if priority == entry.priority else entry._replace(priority=priority))
        return new_links

    def promote_next_page(self, entry: FrontierEntry) -> None:
        """Fetch a later page of a stored article next, even if the locale has met its target."""
        self._enqueue_entry(entry, SectionKind.RELATED_PAGES, promote=True)

    def enqueue_language_links(self, source: FrontierEntry, urls: Iterable[str]) -> None:
        """Enqueue links whose labels indicate the target language."""
        locale = self._plan.parsed_locales[source.locale]
        for url in map(normalise_url, urls):
            if url != source.url and is_in_scope(url, source.scope, locale):
                self._enqueue_entry(_make_child_entry(source, url), SectionKind.TARGET_LANGUAGE, promote=True)

    def enqueue_alternates(self, source: FrontierEntry, page_url: str, alternates: list[Alternate]) -> set[str]:
        """Enqueue the hreflang alternates that match the locale, in any scope. Return the URLs of the others."""
        locale = self._plan.parsed_locales[source.locale]
        matching_alternates = select_best_alternates(alternates, locale)
        for alternate in matching_alternates:
            url = normalise_url(alternate.url)
            if url != source.url:
                scope = get_mirrored_scope(page_url, source.scope, url, locale)
                entry = _make_child_entry(source, url)._replace(hreflang=alternate.hreflang, scope=scope)
                self._enqueue_entry(entry, SectionKind.TARGET_LANGUAGE, promote=True)
        # If no alternate matches, the x-default page may still be in the target language.
        other_urls = {
            alternate.url
            for alternate in alternates
            if matching_alternates or parse_hreflang(alternate.hreflang, alternate.url)
        }
        return other_urls - {alternate.url for alternate in matching_alternates}

    def enqueue_related_url(
        self, source: FrontierEntry, url: str, purpose: Purpose, hreflang: str | None = None
    ) -> None:
        """Enqueue a sitemap, a frame, an English version or a further page of a hub, without a scope check."""
        entry = _make_child_entry(source, url)._replace(purpose=purpose, hreflang=hreflang)
        if purpose == "sitemap" and source.purpose != "sitemap":
            # A sitemap's depth counts only the sitemap indexes above it.
            entry = entry._replace(depth=1)
        self._enqueue_entry(entry, promote=purpose in ("frame", "evidence"))

    def enqueue_missing_resources(self, entries: Iterable[FrontierEntry]) -> None:
        """Enqueue the images and frames that curation requested."""
        for entry in entries:
            self._enqueue_entry(entry, SectionKind.MISSING_RESOURCES, promote=True)

    def enqueue_hub_links(self, hub: FrontierEntry, urls: Iterable[str]) -> None:
        """Enqueue a hub's links to other sites as seeds."""
        locale = self._plan.parsed_locales[hub.locale]
        for url in map(normalise_url, urls):
            scope = get_site_scope(url, locale)
            entry = FrontierEntry(url=url, locale=hub.locale, scope=scope, parent=hub.url, seed=url, seed_origin="hub")
            self._enqueue_entry(entry)

    def enqueue_redirect(self, entry: FrontierEntry, location: str) -> None:
        """Enqueue the target of a redirect, without session ids and tracking parameters, as for a link."""
        if len(entry.redirects) >= MAX_REDIRECTS:
            raise SkipRequest("too_many_redirects")
        target_url = normalise_url(location)
        if target_url == entry.url and entry.attempts:
            # The retry had the session cookie, so this site serves the page only with the session id in its URL.
            target_url = location
        # A site may set a cookie and redirect back, directly or through another URL.
        if target_url == entry.url:
            raise RetryRequest("too_many_redirects", "url")
        if target_url in entry.redirects:
            self._frontier.requeue_redirect(target_url, entry.locale)
            return
        scope = self._get_redirect_scope(entry, target_url)
        if scope is not None:
            redirects = (*entry.redirects, entry.url)
            target = entry._replace(url=target_url, scope=scope, redirects=redirects, attempts=0)
            self._enqueue_entry(target, _get_redirect_section_kind(entry))

    def is_new_page(self, entry: FrontierEntry, location: str) -> bool:
        """Return whether a redirect from `entry` to `location` adds a URL to the frontier."""
        target_url = normalise_url(location)
        return not self._frontier.has_seen(target_url, entry.locale) and bool(
            self._get_redirect_scope(entry, target_url)
        )

    def _get_redirect_scope(self, entry: FrontierEntry, target_url: str) -> str | None:
        """Return the scope of the redirect's target, or None if the redirect is not followed."""
        if entry.purpose not in ("page", "hub"):
            return entry.scope
        locale = self._plan.parsed_locales[entry.locale]
        if _is_entry_point(entry) and entry.url == entry.seed and target_url == f"{entry.url}/":
            return target_url
        if is_in_scope(target_url, entry.scope, locale):
            return entry.scope
        return get_mirrored_scope(entry.url, entry.scope, target_url, locale) if _is_entry_point(entry) else None

    def _enqueue_entry(self, entry: FrontierEntry, kind: SectionKind | None = None, *, promote: bool = False) -> None:
        """With `promote`, a URL that is already pending takes this entry's section, purpose and scope."""
        if entry.url == entry.seed:
            kind = SectionKind.UNMARKED
        section = self._prioritizer.assign_section(entry, kind or _SECTION_KINDS_BY_PURPOSE.get(entry.purpose))
        entry = entry._replace(section=section)
        if promote:
            self._frontier.promote_entries([entry])
        else:
            self._frontier.add_entries([entry])


def _is_entry_point(entry: FrontierEntry) -> bool:
    """Return whether `entry` is a seed or an hreflang alternate, whose scope moves with it on a redirect."""
    return entry.depth == 0 or entry.hreflang is not None


def _get_redirect_section_kind(entry: FrontierEntry) -> SectionKind | None:
    """Return the section kind that a redirect's target inherits, or None to derive it from the target."""
    kind = entry.section.kind
    if kind == SectionKind.MISSING_RESOURCES:
        return kind
    if entry.purpose != "page":
        return None
    if kind == SectionKind.TARGET_LANGUAGE:
        return kind
    return SectionKind.UNMARKED if _is_entry_point(entry) else None


def _make_child_entry(parent: FrontierEntry, url: str) -> FrontierEntry:
    depth = parent.depth + 1
    return FrontierEntry(
        url=url,
        locale=parent.locale,
        priority=-depth - _QUERY_PRIORITY_PENALTY * ("?" in url),
        scope=parent.scope,
        depth=depth,
        parent=parent.url,
        seed=parent.seed,
        seed_origin=parent.seed_origin,
        seed_genre=parent.seed_genre,
    )
