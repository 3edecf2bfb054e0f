"""Checks URLs against their site files: robots.txt, tdmrep.json, ai.txt and RSL licenses.

The crawl and the add-on both use this module. A file is downloaded on first use and cached for a day.
"""

import re
from collections.abc import Awaitable, Callable, Hashable, Iterable
from functools import partial
from typing import NamedTuple

from scrapy.http import Response

from vernacorpus_core.text.opt_outs import OptOutSignal, PageRights
from vernacorpus_core.text.path_rules import PathRules
from vernacorpus_core.text.urls import get_politeness_domain, resolve_url, split_origin
from vernacorpus_crawler.downloader.bot_walls import RefusalTracker
from vernacorpus_crawler.downloader.messages import (
    SUCCESS_STATUSES,
    get_header,
    get_redirect_target,
    normalize_request_url,
    read_response_rights,
)
from vernacorpus_crawler.downloader.throttle import MAX_DELAY_SECONDS, parse_retry_after
from vernacorpus_crawler.frontier.entry import RetryRequest, SkipRequest
from vernacorpus_crawler.robots.cache import AsyncCache
from vernacorpus_crawler.robots.robotstxt import RobotsFile, RobotsRules
from vernacorpus_crawler.robots.signals import (
    ROBOTS_SIGNAL_PARSERS,
    SITE_FILE_PARSERS,
    ContentKind,
    OptOutRule,
    guess_content_kind,
)

CHECKED_SITE_FILES = ("robots.txt", *(path.rpartition("/")[2] for path in SITE_FILE_PARSERS))
_MAX_REDIRECTS = 5
_MAX_LICENSES = 5
_MAX_CACHED_ORIGINS = 10_000
_CACHE_TTL_SECONDS = 86400.0
_TRANSIENT_STATUSES = (429, 502, 503, 504)


class SiteFileSource(NamedTuple):
    """How site files are downloaded. Sources with an equal `cache_key` share the cached files."""

    cache_key: Hashable
    # Takes a URL and its site's Crawl-delay, and does not follow redirects.
    download_file: Callable[[str, float], Awaitable[Response]]


class _OriginRules(NamedTuple):
    robots: RobotsRules
    extra_agent_rules: PathRules
    opt_out_rules: list[OptOutRule]


class SitePolicy:
    def __init__(self, refusals: RefusalTracker, extra_agent: str = "") -> None:
        """A robots.txt group that names `extra_agent` is obeyed in addition to the group for our product token."""
        self._refusals = refusals
        self._extra_agent = extra_agent
        self._origin_cache = AsyncCache[_OriginRules](_MAX_CACHED_ORIGINS, _CACHE_TTL_SECONDS)
        self._file_cache = AsyncCache[list[OptOutRule]](
            _MAX_CACHED_ORIGINS * len(SITE_FILE_PARSERS), _CACHE_TTL_SECONDS
        )

    async def get_robots_rules(self, url: str, source: SiteFileSource) -> RobotsRules:
        return (await self._get_origin_rules(split_origin(url)[0], source)).robots

    async def check_url(self, url: str, source: SiteFileSource, content_kind: ContentKind) -> float:
        """Return the Crawl-delay for `url`.

        Raise `SkipRequest` if a site file disallows it, and `RetryRequest` if a site file is unavailable.
        """
        origin = split_origin(url)[0]
        robots_url = f"{origin}/robots.txt"
        robots, extra_agent_rules, opt_out_rules = await self._get_origin_rules(origin, source)
        if robots.is_disallowed(url) or extra_agent_rules.is_disallowed(url):
            raise SkipRequest("robots", robots_url)
        _enforce_rules(opt_out_rules, url, content_kind, robots_url)
        crawl_delay = robots.crawl_delay
        if crawl_delay > MAX_DELAY_SECONDS:
            raise SkipRequest(
                "crawl_delay", f"Crawl-delay is {crawl_delay:g} s, and the limit is {MAX_DELAY_SECONDS:g} s"
            )
        for path, parse_file in SITE_FILE_PARSERS.items():
            file_url = origin + path
            load_rules = partial(self._load_site_file, file_url, source, crawl_delay, parse_file)
            rules = await self._file_cache.get_or_load((file_url, source.cache_key), load_rules)
            _enforce_rules(rules, url, content_kind, file_url)
        if robots.license_urls:
            await self.check_licenses(url, source, robots.license_urls)
        return crawl_delay

    async def check_response(self, response: Response, source: SiteFileSource) -> PageRights:
        """Raise `SkipRequest` if the decompressed `response` opts out, or a site file disallows its kind of content."""
        # The headers of a redirect or an error page do not describe the requested content.
        if not 200 <= response.status < 300:
            return PageRights()
        is_image = (get_header(response, "content-type") or "").lower().startswith("image/")
        url = normalize_request_url(response.url)
        await self.check_url(url, source, ContentKind.IMAGE if is_image else guess_content_kind(url))
        rights = read_response_rights(response)
        if signal := rights.images if is_image else rights.text:
            raise make_opt_out_error(signal)
        await self.check_licenses(url, source, rights.license_hrefs)
        return rights

    async def check_licenses(self, url: str, source: SiteFileSource, hrefs: Iterable[str]) -> None:
        """Raise `SkipRequest` if one of the RSL documents at `hrefs` disallows training on `url`."""
        license_urls = dict.fromkeys(license_url for href in hrefs if (license_url := resolve_url(href, url)))
        if len(license_urls) > _MAX_LICENSES:
            raise SkipRequest("opt_out:rsl", f"more than {_MAX_LICENSES} licenses apply")
        for license_url in license_urls:
            crawl_delay = (await self.get_robots_rules(url, source)).crawl_delay
            load_rules = partial(
                self._load_license, license_url, source, crawl_delay if is_same_site(license_url, url) else 0
            )
            rules = await self._file_cache.get_or_load(("rsl", license_url, source.cache_key), load_rules)
            _enforce_rules(rules, url, ContentKind.TEXT, license_url)

    async def close(self) -> None:
        await self._origin_cache.close()
        await self._file_cache.close()

    async def _get_origin_rules(self, origin: str, source: SiteFileSource) -> _OriginRules:
        load_rules = partial(self._load_robots, origin, source)
        return await self._origin_cache.get_or_load((origin, source.cache_key), load_rules)

    async def _load_robots(self, origin: str, source: SiteFileSource) -> _OriginRules:
        response = await _download_following_redirects(f"{origin}/robots.txt", source, crawl_delay=0)
        if is_same_site(response.url, origin):
            self._refusals.record_response(response, applies_to_host=True)
        if response.status >= 500 or response.status in (407, 408, 429):
            raise RetryRequest(f"robots_http_{response.status}", until=parse_retry_after(response))
        robots_file = RobotsFile(response.body if response.status < 300 else b"")
        return _OriginRules(
            robots=RobotsRules(robots_file, response.url),
            extra_agent_rules=PathRules(robots_file.get_rules(self._extra_agent)),
            opt_out_rules=[rule for parse_signal in ROBOTS_SIGNAL_PARSERS for rule in parse_signal(robots_file)],
        )

    async def _load_site_file(
        self, url: str, source: SiteFileSource, crawl_delay: float, parse_file: Callable[[bytes], Iterable[OptOutRule]]
    ) -> list[OptOutRule]:
        return list(parse_file(await _download_optional_file(url, source, crawl_delay)))

    async def _load_license(self, url: str, source: SiteFileSource, crawl_delay: float) -> list[OptOutRule]:
        # Deferred import: lxml is slow to load, and few sites have a license.
        from vernacorpus_core.text.rsl import RslDocument

        body = await _download_optional_file(url, source, crawl_delay)
        document = RslDocument(body)
        if document.is_valid:
            return [OptOutRule(signal="rsl", is_disallowed=document.is_disallowed)]
        # A `License:` line may link to a human-readable page, such as a Creative Commons deed.
        if body and b"<rsl" not in body and not re.search(r"(?i)xml|rsl", split_origin(url)[1]):
            return []
        return [OptOutRule(signal="rsl", is_disallowed=lambda _: True, detail="cannot be read")]


def is_same_site(first_url: str, second_url: str) -> bool:
    return get_politeness_domain(first_url) == get_politeness_domain(second_url)


def make_opt_out_error(signal: OptOutSignal) -> SkipRequest:
    return SkipRequest(f"opt_out:{signal.name}", signal.source)


async def _download_optional_file(url: str, source: SiteFileSource, crawl_delay: float) -> bytes:
    """Return the file's body, or no bytes if the site has no such file."""
    try:
        response = await _download_following_redirects(url, source, crawl_delay)
    except SkipRequest:
        return b""
    if response.status in _TRANSIENT_STATUSES:
        raise RetryRequest(f"http_{response.status}", until=parse_retry_after(response))
    return response.body if response.status in SUCCESS_STATUSES else b""


async def _download_following_redirects(start_url: str, source: SiteFileSource, crawl_delay: float) -> Response:
    url = start_url
    for _ in range(_MAX_REDIRECTS + 1):
        try:
            response = await source.download_file(url, crawl_delay if is_same_site(url, start_url) else 0)
        except SkipRequest as error:
            if error.reason == "too_slow":
                raise RetryRequest("timeout") from None
            if url != start_url and start_url.endswith("/robots.txt"):
                # Defer the whole origin. With `SkipRequest`, each of its URLs would request robots.txt again.
                raise RetryRequest(f"robots_{error.reason}") from None
            raise
        if not (target_url := get_redirect_target(response)):
            break
        url = target_url
    return response


def _enforce_rules(rules: list[OptOutRule], url: str, content_kind: ContentKind, file_url: str) -> None:
    for rule in rules:
        if rule.content_kind in (None, content_kind) and rule.is_disallowed(url):
            raise SkipRequest(f"opt_out:{rule.signal}", f"{file_url} ({rule.detail})" if rule.detail else file_url)
