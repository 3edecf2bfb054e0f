"""Matches URLs against the plan's `exclude` entries: hosts, URL prefixes and wildcard patterns."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from vernacorpus_core.text.urls import UrlPrefixSet, get_canonical_host_and_path, get_route

_SCHEME = re.compile(r"^(?:https?|\*)://", re.IGNORECASE)
# *.gazeta.example is a host. With one label, the entry may also be a file extension, as *.pdf is.
_WILDCARD_HOST = re.compile(r"\*\.[^*/?.]+\.[^*/?]+/?")
_SEPARATORS = "/?&#="


def is_exclude_pattern(entry: str) -> bool:
    """Return whether `entry` has a wildcard or a route, or lacks a host."""
    location = _SCHEME.sub("", entry)
    if _WILDCARD_HOST.fullmatch(location):
        return False
    return "*" in entry or location.startswith(("/", "?")) or bool(get_route(entry))


class ExcludeList:
    """A pattern matches from the start of a URL's host, and covers everything below the URL that it matches."""

    def __init__(self, entries: Iterable[str]) -> None:
        prefixes = []
        expressions = []
        for entry in entries:
            if is_exclude_pattern(entry):
                expressions.append(_translate_pattern(entry))
            else:
                prefixes.append(entry)
        self._prefixes = UrlPrefixSet(prefixes)
        self._expression = re.compile("|".join(expressions), re.DOTALL) if expressions else None

    def __contains__(self, url: str) -> bool:
        if url in self._prefixes:
            return True
        if self._expression is None:
            return False
        host, path = get_canonical_host_and_path(url)
        return bool(self._expression.match(host + path + unquote(get_route(url))))


def _translate_pattern(pattern: str) -> str:
    """Return a regular expression for a URL's canonical host and path. It matches in linear time."""
    location = _SCHEME.sub("", pattern)
    if location.startswith(("/", "?")):
        location = f"*{location}"
    host, slash, path = location.partition("/")
    if "*" not in host or _WILDCARD_HOST.fullmatch(host):
        # The wildcard of a host stays within the host, and includes the domain itself.
        host_expression = r"(?:[^/]*\.)?" if host.startswith("*") else ""
        host_expression += re.escape(get_canonical_host_and_path(f"http://{host.removeprefix('*.')}/")[0])
        location = slash + path or "/"
    else:
        host_expression = ""
    # Like a prefix, /tag/ also covers /tag.
    location = unquote(location)
    if stem := location.removesuffix("*").removesuffix("/") if location.endswith(("/", "/*")) else "":
        location = stem
    first_part, *other_parts = map(re.escape, location.split("*"))
    boundary = "" if location.endswith(tuple(_SEPARATORS + "*")) else f"(?![^{_SEPARATORS}])"
    # An atomic group takes the first occurrence of its part, so that a failed match does not backtrack.
    middle_expression = "".join(f"(?>.*?{part})" for part in other_parts[:-1])
    last_expression = f".*?{other_parts[-1]}" if other_parts else ""
    return host_expression + first_part + middle_expression + last_expression + boundary
