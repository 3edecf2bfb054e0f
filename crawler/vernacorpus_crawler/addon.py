"""The Scrapy add-on. The package exports it, so this module imports nothing heavy at load time."""

from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from scrapy.crawler import Crawler
    from scrapy.settings import BaseSettings

_MIDDLEWARE = "vernacorpus_crawler.robots.middleware.OptOutMiddleware"
# Above every usual priority, so that the middleware sees each request last and each response first.
_MIDDLEWARE_PRIORITY = 1_000_000


def uses_plan(crawler: Crawler) -> bool:
    return bool(getattr(crawler.spidercls, "uses_plan", False))


class OptOutAddon:
    """Applies robots.txt and AI opt-outs to any spider, and sends the Accept-Language of `VERNACORPUS_LOCALE`."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def update_settings(self, settings: BaseSettings) -> None:
        # The `locale` spider makes the same checks in its `Fetcher`.
        if uses_plan(self._crawler):
            return
        settings["DOWNLOADER_MIDDLEWARES"].set(_MIDDLEWARE, _MIDDLEWARE_PRIORITY, priority="cmdline")
        if tag := settings.get("VERNACORPUS_LOCALE"):
            from vernacorpus_core.plan.locales import parse_locale
            from vernacorpus_crawler.downloader.identity import build_accept_language

            accept_language = build_accept_language(parse_locale(tag))
            settings["DEFAULT_REQUEST_HEADERS"].set("Accept-Language", accept_language, priority="cmdline")
