"""Resolves, normalises and compares URLs, following the WHATWG URL standard."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import TYPE_CHECKING
from urllib.parse import unquote

from ada_url import join_url

from vernacorpus_core.text.blog_platforms import get_blog_id

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

# The DNS limit. Only this many trailing characters of a longer host are searched for its parent domains.
_MAX_HOST_LENGTH = 253
_USERINFO = re.compile(r"(?<=://)[^/]*@")
# A reference whose path the URL parser would not change: it has no dot segment, no query and nothing to escape.
_PLAIN_REFERENCE = re.compile(
    r"(?P<root>https?://[\w.:-]{1,260}+/|/|)(?P<path>(?:[\w~-][\w.~%-]*+/?)*+)(?:#[\w.-]*+)?", re.ASCII
)
_MAX_CACHED_URL_LENGTH = 500
_SESSION_NAMES = r"phpsessid|jsessionid|aspsessionid\w*|cfid|cftoken|oscsid|zenid"
_TRACKING_NAMES = r"utm_\w+|fbclid|gclid|dclid|gbraid|wbraid|msclkid|yclid|igshid|mc_cid|mc_eid|_ga|_gl|srsltid"
# Names such as `sid` also identify stories and sections, so those match only if the value looks random.
_IGNORED_PARAMETER = re.compile(
    rf"(?:{_SESSION_NAMES}|{_TRACKING_NAMES})=.*"
    r"|(?:sid|sess|sessid|session|session_?id)=(?=.*[a-z])(?=.*\d)[\w-]{16,}"
    r"|s=[\da-f]{32}|",
    re.IGNORECASE,
)
_PATH_SESSION_ID = re.compile(rf";(?:{_SESSION_NAMES})=[^/;]*|/\((?:[A-Z]\([\w-]{{20,}}\))+\)(?=/)", re.IGNORECASE)


def resolve_url(href: str, base_url: str) -> str | None:
    """Return the absolute URL of `href` without its fragment and userinfo, or None if it is not an http(s) URL."""
    reference = _PLAIN_REFERENCE.fullmatch(href)
    if reference and reference["path"] and (base_directory := _get_plain_directory(base_url)):
        prefix = _resolve_prefix(reference["root"] or "./", base_directory)
        return prefix and prefix + reference["path"]
    return _parse_reference(href, base_url)


def _get_plain_directory(url: str) -> str | None:
    if len(url) > _MAX_CACHED_URL_LENGTH or not _PLAIN_REFERENCE.fullmatch(url):
        return None
    return url[: url.rfind("/") + 1]


@lru_cache(maxsize=4096)
def _resolve_prefix(prefix: str, base_directory: str) -> str | None:
    """A site's links share few prefixes, so most of them need no call of the parser."""
    return _parse_reference(prefix, base_directory)


def _parse_reference(href: str, base_url: str) -> str | None:
    try:
        url = join_url(base_url, href)
    except ValueError:
        return None
    if not url.startswith(("http://", "https://")):
        return None
    if "@" in url and "@" in split_origin(url)[0]:
        url = _USERINFO.sub("", url, count=1)
    return url.partition("#")[0]


def resolve_url_with_route(href: str, base_url: str) -> str | None:
    """Like `resolve_url`, but keep a fragment that is a route."""
    url = resolve_url(href, base_url)
    return url and url + get_route(join_url(base_url, href))


def get_route(url: str) -> str:
    """Return a fragment that selects a page of a single-page application, such as #/guide or #!guide, or else ""."""
    fragment = url.partition("#")[2]
    return f"#{fragment}" if fragment.startswith(("/", "!")) and fragment.strip("/!") else ""


def normalise_url(url: str) -> str:
    """Remove session ids and tracking parameters. Order, case and escapes are kept, as servers may depend on them."""
    if "#" in url:
        document_url, separator, fragment = url.partition("#")
        return normalise_url(document_url) + separator + fragment
    path, _, query = url.partition("?")
    if ";" in path or "/(" in path:
        path = _PATH_SESSION_ID.sub("", path)
    if query:
        query = "&".join(parameter for parameter in query.split("&") if not _IGNORED_PARAMETER.fullmatch(parameter))
    return f"{path}?{query}" if query else path


def split_origin(url: str) -> tuple[str, str]:
    """Split https://a.example/b?c into https://a.example and /b?c."""
    path_start = url.find("/", url.find("//") + 2)
    return (url, "/") if path_start < 0 else (url[:path_start], url[path_start:])


def get_host(url: str) -> str:
    return _parse_host(split_origin(url)[0])


def get_site(url: str) -> str:
    """Return the site that content rules apply to: the registrable domain, or one blog of a blog platform."""
    origin, path = split_origin(url)
    host = _parse_host(origin)
    return get_blog_id(host, path) or _get_registrable_domain(host, use_private_suffixes=True)


# A crawl asks this many times for each URL.
@lru_cache(maxsize=1024)
def get_politeness_domain(url: str) -> str:
    """Return the domain that shares one request rate. All blogs of a platform have the same one."""
    return _get_registrable_domain(get_host(url), use_private_suffixes=False)


class UrlPrefixSet:
    """A set of hosts and URL prefixes. A host includes its subdomains. The scheme is ignored."""

    def __init__(self, prefixes: Iterable[str]) -> None:
        self._paths_by_host: dict[str, list[str]] = {}
        for prefix in prefixes:
            host, path = get_canonical_host_and_path(prefix)
            self._paths_by_host.setdefault(host, []).append(path)

    def __contains__(self, url: str) -> bool:
        if not self._paths_by_host:
            return False
        host, path = get_canonical_host_and_path(url)
        if any(_has_path_prefix(path, prefix) for prefix in self._paths_by_host.get(host, ())):
            return True
        host = host[-_MAX_HOST_LENGTH - 1 :]
        while host := host.partition(".")[2]:
            if "/" in self._paths_by_host.get(host, ()):
                return True
        return False


def get_canonical_host_and_path(url: str) -> tuple[str, str]:
    """Return a host and a path that are equal for all spellings of `url`."""
    url = normalise_url(resolve_url(url, url) or url)
    host = get_host(url).removeprefix("*.").removeprefix("www.")
    return host, unquote(split_origin(url)[1], errors="surrogateescape")


def _has_path_prefix(path: str, prefix: str) -> bool:
    """`prefix` must end at a segment boundary of `path`, unless it ends in a wildcard inside a segment."""
    stem = prefix.rstrip("/*")
    if prefix.endswith("*") and not prefix.endswith("/*"):
        return path.startswith(stem)
    return path.startswith(stem) and path[len(stem) : len(stem) + 1] in ("", "/", "?", "&")


@lru_cache(maxsize=4096)
def _parse_host(origin: str) -> str:
    authority = origin.rpartition("//")[2].partition("?")[0].rpartition("@")[2].lower()
    if authority.startswith("["):
        return authority[: authority.find("]") + 1]
    return authority.partition(":")[0].rstrip(".")


@lru_cache(maxsize=65536)
def _get_registrable_domain(host: str, use_private_suffixes: bool) -> str:
    suffix_list = _load_suffix_list(use_private_suffixes, accept_punycode="xn--" in host)
    return suffix_list.privatesuffix(host[-_MAX_HOST_LENGTH:]) or host


@cache
def _load_suffix_list(use_private_suffixes: bool, accept_punycode: bool) -> PublicSuffixList:
    # Encoding the list in Punycode takes most of the load time, and few hosts need it.
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(
        accept_unknown=False, accept_encoded_idn=accept_punycode, only_icann=not use_private_suffixes
    )
