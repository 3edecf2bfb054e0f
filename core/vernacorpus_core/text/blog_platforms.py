"""Identifies the individual blog that a URL on a blog platform belongs to."""

import re
import tomllib
from functools import lru_cache
from importlib.resources import files

_PLATFORMS = tomllib.loads(files(__package__).joinpath("blog_platforms.toml").read_text(encoding="utf-8"))
_SUBDOMAIN_PLATFORMS = frozenset(_PLATFORMS["subdomains"])
_MAX_PLATFORM_LABELS = max(domain.count(".") + 1 for domain in _SUBDOMAIN_PLATFORMS)
_PATH_PLATFORMS = {*_PLATFORMS["parameters"], *(prefix.partition("/")[0] for prefix in _PLATFORMS["path_prefixes"])}
# A whole path segment or parameter value, unless it names one of the platform's own files.
_BLOG_NAME = r"([\w@.%-]++)(?<!\.html)(?<!\.php)(?<!\.xml)(?<!\.txt)(?<!\.naver)(?<!\.nhn)(?:[/?&#]|$)"


def get_blog_id(host: str, path: str) -> str | None:
    """Return an id such as anna.tistory.com or blog.naver.com/anna. `path` includes the query."""
    blog_id, path_patterns = _match_platform(host)
    for prefix, pattern in path_patterns:
        if match := pattern.search(path):
            return prefix + match[1].lower()
    return blog_id


@lru_cache(maxsize=65536)
def _match_platform(host: str) -> tuple[str | None, tuple[tuple[str, re.Pattern[str]], ...]]:
    """Return the blog id that `host` contains, or else (id prefix, pattern) pairs that find the blog in a path."""
    host = host.removeprefix("www.").removeprefix("m.")
    labels = host.split(".")[-_MAX_PLATFORM_LABELS - 1 :]
    for start in range(len(labels) - 2):
        if ".".join(labels[start + 1 :]) in _SUBDOMAIN_PLATFORMS:
            return ".".join(labels[start:]), ()
    if host not in _PATH_PLATFORMS:
        return None, ()
    parameter = _PLATFORMS["parameters"].get(host)
    patterns = [(f"{host}/", rf"[?&]{parameter}={_BLOG_NAME}")] if parameter else []
    prefixes = (prefix for prefix in _PLATFORMS["path_prefixes"] if prefix.startswith(f"{host}/"))
    patterns += [(prefix, f"^{re.escape(prefix[len(host) :])}{_BLOG_NAME}") for prefix in prefixes]
    return None, tuple((prefix, re.compile(pattern)) for prefix, pattern in patterns)
