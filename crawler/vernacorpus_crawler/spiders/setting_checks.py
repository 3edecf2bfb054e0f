"""Refuses the Scrapy settings that the `locale` spider would otherwise ignore."""

from fnmatch import fnmatchcase

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.model import Plan
from vernacorpus_crawler import settings as project_settings

# Each key is a list of setting name patterns, and each value says what controls that behavior instead.
_REMEDY_BY_PATTERNS = {
    ("DOWNLOAD_DELAY*", "RANDOMIZE_DOWNLOAD_DELAY", "DOWNLOAD_SLOTS", "AUTOTHROTTLE_*", "CONCURRENT_REQUESTS*"): (
        "The plan's `crawl.delay` sets the request rate."
    ),
    ("USER_AGENT", "ROBOTSTXT_USER_AGENT"): "The User-Agent is built from the plan's `contact`.",
    ("ROBOTSTXT_OBEY", "ROBOTSTXT_PARSER"): (
        "robots.txt is always obeyed. No plan key turns it off, and the plan's `exclude` leaves out more."
    ),
    ("HTTPPROXY_*", "DOWNLOAD_BIND_ADDRESS"): "The plan's `proxy` sets the route of requests.",
    ("DEPTH_LIMIT", "DEPTH_PRIORITY"): "The plan's `crawl.max_pages` and each locale's `target` limit the crawl.",
    ("JOBDIR", "SCHEDULER*", "DUPEFILTER_*"): "The frontier in the plan's `workspace` schedules and resumes the crawl.",
    ("HTTPCACHE_*",): "The WARC files in the plan's `workspace` store the responses.",
    ("VERNACORPUS_LOCALE",): "The plan's `locales` set the headers. Select one with `-a locale=TAG`.",
    ("SPIDER_MIDDLEWARES",): "The spider has no callbacks. Use DOWNLOADER_MIDDLEWARES or ITEM_PIPELINES.",
    ("HTTPAUTH_*",): "The crawl does not log in.",
    ("RETRY_*", "REDIRECT_*", "METAREFRESH_*", "URLLENGTH_LIMIT"): (
        "The frontier handles retries, redirects and URL limits, and no plan key changes them."
    ),
    (
        "DOWNLOADER",
        "DOWNLOADER_CLIENT*",
        "DOWNLOAD_HANDLERS*",
        "DOWNLOAD_MAXSIZE",
        "DOWNLOAD_FAIL_ON_DATALOSS",
        "DOWNLOAD_TLS_*",
        "DOWNLOAD_VERIFY_CERTIFICATES",
        "COMPRESSION_*",
        "COOKIES_*",
        "DNS*",
        "REFERER_ENABLED",
    ): "The crawl's HTTP client enforces the address guard and its own limits, and no plan key changes them.",
}
# Boolean settings, with the value that describes what the crawl does.
_ACCEPTED_FLAGS = {
    **dict.fromkeys(("ROBOTSTXT_OBEY", "DOWNLOAD_VERIFY_CERTIFICATES", "COOKIES_ENABLED", "COMPRESSION_ENABLED"), True),
    **dict.fromkeys(("RETRY_ENABLED", "REDIRECT_ENABLED"), True),
    **dict.fromkeys(
        ("AUTOTHROTTLE_ENABLED", "HTTPCACHE_ENABLED", "RANDOMIZE_DOWNLOAD_DELAY", "REFERER_ENABLED"), False
    ),
}
_PLAN_KEY_BY_HEADER = {"user-agent": "contact", "accept-language": "accept_language"}


def check_settings(settings: BaseSettings, plan: Plan) -> None:
    """Raise a `UserError` that names each conflicting setting. Values are omitted, since they may be secret."""
    messages = [
        f"The Scrapy setting {name} cannot be used with this crawl. {remedy}"
        for name in sorted(settings)
        if (settings.getpriority(name) or 0) > SETTINGS_PRIORITIES["default"]
        for patterns, remedy in _REMEDY_BY_PATTERNS.items()
        if any(fnmatchcase(name, pattern) for pattern in patterns) and not _matches_crawl_behavior(name, settings, plan)
    ]
    messages += [
        f"The Scrapy setting DEFAULT_REQUEST_HEADERS cannot set {header}. The plan's `{plan_key}` sets it."
        for header in settings.getdict("DEFAULT_REQUEST_HEADERS")
        if (plan_key := _PLAN_KEY_BY_HEADER.get(header.lower()))
    ]
    if messages:
        raise UserError("\n".join(messages))


def _matches_crawl_behavior(name: str, settings: BaseSettings, plan: Plan) -> bool:
    try:
        if name in _ACCEPTED_FLAGS:
            return settings.getbool(name) == _ACCEPTED_FLAGS[name]
        if name == "DOWNLOAD_DELAY":
            return settings.getfloat(name) == plan.crawl.delay
    except ValueError:
        return False
    if isinstance(settings[name], BaseSettings):
        return settings.getdict(name) == getattr(project_settings, name, {})
    return bool(settings[name] == getattr(project_settings, name, None))
