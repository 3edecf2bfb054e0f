"""Decides which links a seed's crawl follows. A scope is the URL of a directory, or of a host's root."""

from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from vernacorpus_core.plan.locales import Locale
from vernacorpus_core.text.urls import get_host, get_site, split_origin
from vernacorpus_crawler.discovery.language_markers import get_marker_matcher

_NON_PAGE_EXTENSIONS = frozenset(
    "7z aac apk avi avif bin bmp bz2 css csv deb dmg doc docx eot epub exe flac flv gif gz ico iso jar jpeg jpg js "
    "json m4a m4v mkv mov mp3 mp4 mpeg mpg msi odp ods odt ogg otf png ppt pptx rar rpm rtf svg tar tgz tif tiff "
    "ttf wav webm webp wmv woff woff2 xls xlsx xz zip".split()
)


class _ScopeKind(Enum):
    # The registrable domain and all of its subdomains.
    SITE = auto()
    # A host that names the target language, such as sw.wikipedia.org, and its subdomains.
    LANGUAGE_HOST = auto()
    DIRECTORY = auto()
    # One blog on a blog platform.
    BLOG = auto()


class _ParsedScope(NamedTuple):
    kind: _ScopeKind
    site: str
    # Without a leading "www.".
    host: str
    port_suffix: str
    path: str


def get_site_key(url: str) -> str:
    """Return the site with its port, since servers on different ports are crawled as different sites."""
    return get_site(url) + _get_port_suffix(split_origin(url)[0])


def is_pdf_url(url: str) -> bool:
    return url.partition("?")[0][-4:].lower() == ".pdf"


def get_directory_url(url: str) -> str:
    origin, path = split_origin(url)
    return origin + path.partition("?")[0].rpartition("/")[0] + "/"


def get_seed_scope(seed_url: str, locale: Locale) -> str:
    """Return the seed's directory. A last path segment that names the language, as in /swahili, is a directory."""
    directory_url = get_directory_url(seed_url)
    blog_url = _get_blog_url(seed_url)
    if blog_url and not directory_url.startswith(blog_url):
        return blog_url
    last_segment = seed_url.partition("?")[0][len(directory_url) :]
    if get_marker_matcher(locale).is_language_segment(last_segment):
        return f"{directory_url}{last_segment}/"
    return directory_url


def get_site_scope(url: str, locale: Locale) -> str:
    """Return the scope for a search result or a hub's link: its host's root, or its directory in the language."""
    if blog_url := _get_blog_url(url):
        return blog_url
    origin, path = split_origin(url)
    matcher = get_marker_matcher(locale)
    marker = matcher.find_target_marker(url, start=len(origin))
    if marker and url[marker.start - 1] == "/":
        return url[: marker.end] + "/"
    first_segment = path[1:].partition("?")[0].partition("/")[0]
    return f"{origin}/{first_segment}/" if matcher.is_language_segment(first_segment) else f"{origin}/"


def get_mirrored_scope(page_url: str, scope: str, version_url: str, locale: Locale) -> str:
    """Return the scope for another version of a page: as many levels above it as `scope` is above `page_url`."""
    if is_in_scope(version_url, scope, locale):
        return scope
    scope_path = split_origin(scope)[1]
    if scope_path == "/":
        return get_site_scope(version_url, locale)
    level_count = split_origin(get_directory_url(page_url))[1].count("/") - scope_path.count("/")
    origin, path = split_origin(get_seed_scope(version_url, locale))
    # The first directory is always kept.
    removed_count = min(level_count, path.count("/") - 2)
    if removed_count > 0:
        path = path.rsplit("/", removed_count + 1)[0] + "/"
    # The crawl of a directory never widens to the whole of its host.
    if path == "/" and origin == split_origin(page_url)[0]:
        return version_url
    return origin + path


def is_in_scope(url: str, scope: str, locale: Locale) -> bool:
    """Return whether `url` is within `scope` and may be a page, judging by its file extension."""
    if url[-6:].rpartition(".")[2].lower() in _NON_PAGE_EXTENSIONS:
        return False
    if url.startswith(scope):
        return True
    parsed_scope = _parse_scope(scope, locale)
    if parsed_scope.kind is _ScopeKind.BLOG:
        return get_site(url) == parsed_scope.site
    origin, path = split_origin(url)
    if _get_port_suffix(origin) != parsed_scope.port_suffix:
        return False
    if parsed_scope.kind is _ScopeKind.SITE:
        return get_site(url) == parsed_scope.site
    host = get_host(url)
    if parsed_scope.kind is _ScopeKind.LANGUAGE_HOST:
        return f".{host}".endswith(f".{parsed_scope.host}")
    is_in_directory = path.startswith(parsed_scope.path) or path.partition("?")[0] == parsed_scope.path[:-1]
    return is_in_directory and host.removeprefix("www.") == parsed_scope.host


@lru_cache(maxsize=4096)
def _parse_scope(scope: str, locale: Locale) -> _ParsedScope:
    origin, path = split_origin(scope)
    site = get_site(scope)
    host = get_host(scope).removeprefix("www.")
    if _get_blog_url(scope) == scope:
        kind = _ScopeKind.BLOG
    elif path != "/":
        kind = _ScopeKind.DIRECTORY
    elif _is_language_host(host, site, locale):
        kind = _ScopeKind.LANGUAGE_HOST
    else:
        kind = _ScopeKind.SITE
    return _ParsedScope(kind=kind, site=site, host=host, port_suffix=_get_port_suffix(origin), path=path)


def _is_language_host(host: str, site: str, locale: Locale) -> bool:
    """Return whether the part of `host` before `site` names the language, as in sw.m or zh-yue."""
    if not host.endswith(f".{site}"):
        return False
    words = host.removesuffix(f".{site}").replace("-", ".").split(".")
    return any(map(get_marker_matcher(locale).is_language_segment, words))


def _get_port_suffix(origin: str) -> str:
    """Return a suffix such as ":8080", or "" for the scheme's default port."""
    port = origin.rpartition(":")[2]
    return f":{port}" if port.isdigit() else ""


def _get_blog_url(url: str) -> str | None:
    """Return the directory of a blog on a blog platform, such as https://blog.naver.com/NAME/."""
    blog_name = get_site(url).partition("/")[2]
    return f"{split_origin(url)[0]}/{blog_name}/" if blog_name else None
