"""Detects email addresses and public IP addresses."""

import ipaddress
import re
from collections.abc import Iterator

from vernacorpus_curation.pii.labels import TextRange, has_label, is_amount

_LATIN = "A-Za-zÀ-ÖØ-öø-ɏ\u0300-\u036fḀ-ỿ"
# Greek to Sinhala: scripts that separate words with spaces.
_SPACED = "\u0370-\u0dff"
_UNSPACED = "一-鿿가-힣"
_AT_SIGN = re.compile(r"@|%40| ?[\[(](?:at|AT)[\])] ?")
_DOT = r"(?:\.| ?[\[(]dot[\])] ?)"
# Matched against the reversed text before the @. In scripts without spaces, only a length limit ends the local part.
_REVERSED_LOCAL_PART = re.compile(
    rf"[{_LATIN}\d_][{_LATIN}\d._%+'-]{{0,63}}(?<![.'+%-])|[{_SPACED}][{_SPACED}\d._-]{{0,63}}|[{_UNSPACED}]{{1,3}}"
)
_REVERSED_SPACED_LOCAL_PART = re.compile(rf"[\d._-]{{0,16}}[{_SPACED}][{_SPACED}\d._-]{{0,63}}")
_DOMAIN = re.compile(
    rf"(?:[{_LATIN}\d-]{{1,63}}{_DOT}){{1,8}}(?:xn--[a-z\d-]+|[a-z]{{2,24}}|[A-Z]{{2,24}}(?![a-z]))"
    rf"|[{_LATIN}\d-]{{1,63}}\.[A-Z][a-z]{{1,23}}"
    rf"|(?P<spaced>(?:[{_SPACED}\d-]{{1,63}}\.){{1,4}}(?:[{_SPACED}]{{2,12}}|[a-z]{{2,24}}))"
    rf"|[{_UNSPACED}]{{1,20}}\.(?:中国|中國|台灣|香港|公司|网络|한국|[a-z]{{2,24}})"
)
# File names such as logo@2x.png, and package versions such as lodash@4.17.21.
_NOT_A_DOMAIN = re.compile(r"\d+\.\d+[.-]|[\d.]+x[.-]|.*\.(?:png|jpe?g|gif|webp|svg|js|css|json|service|tgz)$", re.I)
# A matrix product in Python, as in x@self.weight or a@b.transpose().
_MATRIX_PRODUCT = re.compile(r"\w@(?:self\.[a-z]{5,24}\b(?!\.)|\w\.[a-z]{5,24}\()")

# What Cloudflare's obfuscation leaves of an address for a client that runs no scripts.
_OBFUSCATED_EMAIL = re.compile(r"\[email protected\]")
# A remote path of scp or Git, as in git@host.example:me/repo.git. After an address, a colon has no path behind it.
_REMOTE_PATH = re.compile(r":(?:[~/]|[A-Za-z][\w.-]{0,99}(?:/[\w.~]|\.git\b))")
# A login to a host: a URL's user name, or the argument of a command.
_LOGIN_PREFIX = re.compile(
    r"(?:\b(?:ssh|sftp|git|svn|rsync)://|\b(?:ssh|sftp|ssh-copy-id|mosh)(?: -[A-Za-z]+(?: [\w./~-]+)??){0,4} )$"
)
_SERVICE_ACCOUNTS = ("git", "gitlab", "gitea", "hg", "svn", "root", "user", "deploy")
_MAX_COMMAND_LENGTH = 80

_IPV4 = re.compile(r"(?<![\dA-Za-z])(?<!\d\.)(?:\d{1,3}\.){3}\d{1,3}(?!\.?\d|[A-Za-z])")
_IPV6 = re.compile(r"(?<![\dA-Za-z])[23][\da-fA-F]{3}(?::[\da-fA-F]{0,4}){2,7}(?<!:)(?![\dA-Za-z])")


def find_emails(text: str, region: str | None) -> Iterator[TextRange]:
    yield from (match.span() for match in _OBFUSCATED_EMAIL.finditer(text))
    for at_sign in _AT_SIGN.finditer(text):
        domain = _DOMAIN.match(text, at_sign.end())
        if not domain or _NOT_A_DOMAIN.match(domain[0]):
            continue
        reversed_text = text[max(0, at_sign.start() - 64) : at_sign.start()][::-1]
        spaced_local_part = domain["spaced"] and _REVERSED_SPACED_LOCAL_PART.match(reversed_text)
        if local_part := spaced_local_part or _REVERSED_LOCAL_PART.match(reversed_text):
            start = at_sign.start() - local_part.end()
            if not (_MATRIX_PRODUCT.match(text, start) or _is_host_login(text, start, at_sign.start(), domain.end())):
                yield start, domain.end()


def _is_host_login(text: str, start: int, at_index: int, end: int) -> bool:
    """Whether `text[start:end]` names an account on a host. A user name with a dot is more likely a person's."""
    user_name = text[start:at_index]
    if text[at_index] != "@" or "." in user_name:
        return False
    if remote_path := _REMOTE_PATH.match(text, end):
        # A list of leaked credentials has a password after the colon.
        return user_name in _SERVICE_ACCOUNTS or remote_path[0][1] in "~/" or remote_path[0].endswith(".git")
    return _LOGIN_PREFIX.search(text, max(0, start - _MAX_COMMAND_LENGTH), start) is not None


def find_ip_addresses(text: str, region: str | None) -> Iterator[TextRange]:
    if text.count(".") >= 3:
        for match in _IPV4.finditer(text):
            if _is_public(match[0]) and not _is_other_dotted_number(match):
                yield match.span()
    if text.count(":") >= 2:
        yield from (match.span() for match in _IPV6.finditer(text) if _is_public(match[0]))


def _is_public(text: str) -> bool:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    return address.is_global and not address.is_multicast


def _is_other_dotted_number(match: re.Match[str]) -> bool:
    """Whether a valid IPv4 address is more likely a version, an amount or a section number."""
    text = match.string
    if has_label("version", text, match.start()) or is_amount(text, *match.span()):
        return True
    if has_label("ip", text, match.start()):
        return False
    octets = [int(octet) for octet in match[0].split(".")]
    is_section_number = max(octets[:3]) <= 30 and min(octets) < 8
    has_thousands_separators = octets[0] < 10 and min(octets[1:]) >= 100
    return is_section_number or has_thousands_separators
