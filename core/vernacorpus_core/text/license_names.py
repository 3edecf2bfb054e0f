"""Normalizes licence names and URLs to lowercase identifiers in the style of SPDX, such as cc-by-sa-4.0."""

import re
from collections.abc import Iterable
from functools import lru_cache

PUBLIC_DOMAIN = "public-domain"
CC_FAMILIES = ("cc0", "cc-by", "cc-by-sa", "cc-by-nd", "cc-by-nc", "cc-by-nc-sa", "cc-by-nc-nd")
_CC0 = "cc0-1.0"
_MAX_NAME_LENGTH = 300
_CC_URL = re.compile(
    r"(?<![\w.-])(?:www\.)?creativecommons\.org/(?:"
    r"licen[sc]es/(?P<terms>by(?:-(?:nc|nd|sa)){0,2})(?![\w-])(?:/(?P<version>\d\.\d)(?:/(?P<port>[a-z]{2}|igo)\b)?)?"
    r"|(?P<zero>publicdomain/zero)|publicdomain/mark|licenses/publicdomain)"
)
_CC_NAME = re.compile(
    r"cc-(?:(?P<zero>0|zero)|(?P<terms>by(?:-(?:nc|nd|sa)){0,2}))(?:-v?(?P<version>\d\.\d)(?:-(?P<port>[a-z]{2}|igo))?)?"
)
# Patterns in a hyphenated name, with their replacements, in the order in which they apply.
_ABBREVIATIONS = {
    r"-(?:international|unported|generic|universal|licen[sc]e|deed)\b": "",
    r"^creative-commons(?:-cc(?=-|0))?|^cc(?=0|by)": "cc-",
    "attribution": "by",
    "non-?commercial": "nc",
    "share-?alike": "sa",
    "no-?deriv(?:ative)?s?(?:-works)?": "nd",
    "--": "-",
}
_NAME_WITH_ABBREVIATION = re.compile(r"([^()]+)\(([^()]*)\)\s*(?:public domain dedication\s*)?")
_IDENTIFIER = re.compile(r"[a-z][a-z\d.+-]{1,39}")
_MISSING_VALUES = ("unknown", "none", "null", "nan", "na", "unspecified", "other")


def parse_license_url(text: str) -> str | None:
    """Return the identifier of the first Creative Commons licence URL in `text`."""
    match = _CC_URL.search(text[:_MAX_NAME_LENGTH].lower())
    return _format_identifier(match) if match else None


@lru_cache(maxsize=1024)
def parse_cc_license(text: str) -> str | None:
    """Return the identifier for a URL or a name, such as "CC BY-SA 4.0", of a CC licence or of the public domain."""
    if identifier := parse_license_url(text):
        return identifier
    name = text[:_MAX_NAME_LENGTH].lower()
    identifier = _parse_cc_name(name)
    if identifier or not (match := _NAME_WITH_ABBREVIATION.fullmatch(name)):
        return identifier
    # Any other text in the parentheses can be a restriction.
    long_name = _parse_cc_name(match[1]) or _parse_cc_name(f"cc {match[1]}")
    abbreviation = _parse_cc_name(match[2]) or _parse_cc_name(f"cc {match[2]}")
    if not long_name or not abbreviation:
        return None
    if {long_name, abbreviation} == {_CC0, PUBLIC_DOMAIN}:
        return _CC0
    general, specific = sorted((long_name, abbreviation), key=len)
    return specific if is_license_allowed(specific, [general]) else None


def _parse_cc_name(name: str) -> str | None:
    name = "-".join(re.findall(r"[^\W_]+(?:\.\d)?", name))
    for pattern, replacement in _ABBREVIATIONS.items():
        name = re.sub(pattern, replacement, name)
    if re.fullmatch(r"public-?domain(?:-mark)?(?:-1\.0)?|pd|(?:cc-)?pdm(?:-1\.0)?", name):
        return PUBLIC_DOMAIN
    match = _CC_NAME.fullmatch(name)
    return _format_identifier(match) if match else None


def parse_license_value(value: object) -> str | None:
    """Normalize a value of an input's licence column. An identifier such as MIT is kept, but free text is not."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not isinstance(value, str):
        return None
    name = value[:_MAX_NAME_LENGTH].strip().lower()
    return parse_cc_license(name) or (name if _IDENTIFIER.fullmatch(name) and name not in _MISSING_VALUES else None)


def is_license_allowed(identifier: str | None, allowed_names: Iterable[str]) -> bool:
    """A name matches each of its versions and ports: cc-by matches cc-by-3.0-de, but not cc-by-nc-4.0."""
    if identifier is None:
        return False
    for name in allowed_names:
        suffix = identifier.removeprefix(f"{name}-")
        if identifier == name or (suffix != identifier and (suffix[:1].isdigit() or name[-2:-1] == ".")):
            return True
    return False


def _format_identifier(match: re.Match[str]) -> str | None:
    if match["zero"]:
        return _CC0
    if not match["terms"]:
        return PUBLIC_DOMAIN
    # Version 1.0 has the order by-nd-nc.
    family = "-".join(["cc", *sorted(match["terms"].split("-"))])
    # Version 4.0 has no ports, so a code after it names a translation.
    port = None if match["version"] == "4.0" else match["port"]
    return "-".join(filter(None, (family, match["version"], port))) if family in CC_FAMILIES else None
