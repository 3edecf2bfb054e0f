"""Synchronizes a browser context's cookies with the locale's cookie jar, from which all requests take theirs."""

from contextlib import suppress
from http.cookies import CookieError, SimpleCookie
from typing import NamedTuple

from aiohttp.abc import AbstractCookieJar
from playwright.async_api import BrowserContext, Error
from yarl import URL

from vernacorpus_core.text.urls import get_host


class _CookieKey(NamedTuple):
    name: str
    # Starts with a dot if the cookie also applies to subdomains.
    domain: str
    path: str


class CookieSynchronizer:
    def __init__(self, jar: AbstractCookieJar, context: BrowserContext, page_url: str) -> None:
        self._jar = jar
        self._context = context
        self._host = get_host(page_url)
        # The browser's cookies as of the last synchronization.
        self._browser_values: dict[_CookieKey, str] = {}

    async def copy_to_browser(self) -> None:
        """Give the browser the cookies that the page's scripts may read."""
        host_only_cookies = self._jar.host_only_cookies
        for morsel in list(self._jar):
            domain = morsel["domain"]
            path = morsel["path"] or "/"
            if morsel["httponly"] or not f".{self._host}".endswith(f".{domain}"):
                continue
            is_host_only = (domain, path.rstrip("/"), morsel.key) in host_only_cookies
            key = _CookieKey(name=morsel.key, domain=domain if is_host_only else f".{domain}", path=path)
            value = morsel.coded_value
            if self._browser_values.get(key) == value:
                continue
            is_secure = bool(morsel["secure"])
            # Chromium rejects some cookies that the jar accepts.
            with suppress(Error):
                await self._context.add_cookies(
                    [{"name": key.name, "value": value, "domain": key.domain, "path": path, "secure": is_secure}]
                )
                self._browser_values[key] = value

    async def copy_to_jar(self) -> None:
        """Apply to the jar what the page's scripts have set or deleted."""
        cookies = {
            _CookieKey(name=cookie["name"], domain=cookie["domain"], path=cookie["path"]): cookie
            for cookie in await self._context.cookies()
        }
        previous_values = self._browser_values
        self._browser_values = {key: cookie["value"] for key, cookie in cookies.items()}
        for key in previous_values.keys() - cookies.keys():
            self._set_jar_cookie(key, "", {"max-age": "0"})
        for key, cookie in cookies.items():
            if previous_values.get(key) != cookie["value"]:
                self._set_jar_cookie(key, cookie["value"], {"secure": cookie["secure"]})

    def _set_jar_cookie(self, key: _CookieKey, value: str, attributes: dict[str, str | bool]) -> None:
        cookie = SimpleCookie()
        try:
            cookie[key.name] = ""
        except CookieError:
            return
        morsel = cookie[key.name]
        morsel.set(key.name, value, value)
        domain_attribute = key.domain if key.domain.startswith(".") else ""
        for name, attribute_value in {**attributes, "path": key.path, "domain": domain_attribute}.items():
            morsel[name] = attribute_value
        self._jar.update_cookies(cookie, URL(f"https://{key.domain.lstrip('.')}/"))
