"""Verifies that a page's scripts see the same identity that the locale's requests have."""

import json

from vernacorpus_core.plan.timezones import parse_timezone
from vernacorpus_core.text.parsing import parse_html
from vernacorpus_crawler.browser.chromium import Chromium
from vernacorpus_crawler.browser.resources import ScriptCache
from vernacorpus_crawler.downloader.fetcher import Fetcher
from vernacorpus_crawler.downloader.identity import Identity
from vernacorpus_crawler.downloader.messages import build_response
from vernacorpus_crawler.frontier.entry import FrontierEntry, RetryRequest, SkipRequest

# The test page is given to the browser directly, and makes no request.
_TEST_PAGE_URL = "https://identity.invalid/"
_TEST_PAGE_BODY = b"""<pre></pre><script>document.querySelector("pre").textContent = JSON.stringify({
  timezone: Intl.DateTimeFormat().resolvedOptions().timeZone, language: navigator.language,
  languages: navigator.languages, "User-Agent": navigator.userAgent})</script>"""


async def find_identity_mismatches(chromium: Chromium, fetcher: Fetcher, identity: Identity) -> list[str]:
    """Describe each value that scripts see and that differs from `identity`. May raise `BrowserUnavailableError`."""
    browser = await chromium.get_browser()
    from vernacorpus_crawler.browser.context_pool import ContextPool
    from vernacorpus_crawler.browser.tab import Tab

    response = build_response(_TEST_PAGE_URL, 200, [("Content-Type", "text/html; charset=utf-8")], _TEST_PAGE_BODY)
    tab = Tab(fetcher, ScriptCache(), identity, FrontierEntry(url=_TEST_PAGE_URL, locale=identity.locale), response)
    try:
        rendered_response = await tab.render_page(browser, ContextPool(max_idle_count=0))
        actual = json.loads(parse_html(rendered_response.body).select("pre")[0].text)
        # Chromium reports some deprecated names, such as Asia/Saigon.
        actual["timezone"] = parse_timezone(actual["timezone"])
    except SkipRequest, RetryRequest, ValueError, KeyError:
        return ["it cannot run a test page"]
    expected = {
        "timezone": identity.timezone and parse_timezone(identity.timezone),
        "language": identity.browser_locale,
        "languages": identity.languages,
        "User-Agent": identity.user_agent,
    }
    return [f"its {name} is {actual[name]}, not {value}" for name, value in expected.items() if actual[name] != value]
