"""Path patterns in robots.txt syntax, which TDMRep, RSL and ai.txt also use. Protego does the matching."""

import re
from collections.abc import Iterable
from typing import NamedTuple, Self
from urllib.parse import quote

from protego import Protego

from vernacorpus_core.text.urls import split_origin

_UNESCAPED_CHARACTERS = "".join(map(chr, range(0x21, 0x7F))).replace("#", "")
_PERCENT_ESCAPE = re.compile(r"%\w\w")
_NON_ASCII_ESCAPE_PREFIX = re.compile(r"%(?=[89A-F][0-9A-F])")


class PathRule(NamedTuple):
    is_allowed: bool
    pattern: str


class PathRules:
    """Allow and Disallow rules. The longest matching pattern applies, and Allow wins a tie."""

    def __init__(self, rules: Iterable[PathRule]) -> None:
        lines = [_format_rule(rule) for rule in rules if rule.pattern]
        has_disallow_rule = any(line.startswith("Disallow") for line in lines)
        self._parser = Protego.parse("\n".join(["User-agent: *", *lines])) if has_disallow_rule else None

    @classmethod
    def from_pattern(cls, pattern: str) -> Self:
        """Build rules that disallow exactly the paths that `pattern` matches."""
        return cls([PathRule(is_allowed=False, pattern=pattern)])

    def is_disallowed(self, url: str) -> bool:
        if self._parser is None:
            return False
        return not self._parser.can_fetch(f"http://host{_escape_path(split_origin(url)[1])}", "*")


def _format_rule(rule: PathRule) -> str:
    pattern = _escape_path(rule.pattern)
    if not rule.is_allowed:
        return f"Disallow: {pattern}"
    # Without the anchor, Protego also allows the parent directory, which RFC 9309 does not.
    return f"Allow: {pattern}$" if pattern.endswith("/index.html") else f"Allow: {pattern}"


def _escape_path(path: str) -> str:
    """Percent-encode `path`, encoding non-ASCII bytes twice.

    Protego decodes escapes as UTF-8, so paths in another encoding, such as EUC-KR, would otherwise all compare equal.
    """
    if not (path.isascii() and path.isprintable()) or " " in path:
        path = quote(path, safe=_UNESCAPED_CHARACTERS, errors="surrogateescape")
    if "%" not in path:
        return path
    path = _PERCENT_ESCAPE.sub(lambda match: match[0].upper(), path)
    return _NON_ASCII_ESCAPE_PREFIX.sub("%25", path)
