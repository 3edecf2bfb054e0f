"""Proxy URL templates. A template may hold a password, so no error message quotes any part of it."""

import os
import re
import unicodedata
from dataclasses import dataclass
from urllib.parse import quote, unquote

DIRECT = "direct"
_EXAMPLE = "http://user-country-{country}:${PROXY_PASSWORD}@gate.example:7000"
_DEFAULT_PORTS = {"http": 80, "https": 443, "socks5": 1080}
_PLACEHOLDER_NAMES = ("country", "COUNTRY", "city", "city_name", "session")
_PLACEHOLDER = re.compile(r"\{(" + "|".join(_PLACEHOLDER_NAMES) + r")\}")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
# The city placeholder with the provider's option name, as in -city-{city}.
_CITY_OPTION = re.compile(r"(?:[-_.;,+][A-Za-z]+)?[-_.=]?\{city(?:_name)?\}")
_ADDRESS = re.compile(r"(?P<host>[\w.{}-]+|\[[\da-fA-F:.]+\])(?::(?P<port>\d{1,5}))?/?")
# Latin letters that Unicode does not decompose.
_ASCII_REPLACEMENTS = str.maketrans({"ł": "l", "đ": "d", "ø": "o", "ı": "i", "ð": "d", "þ": "th", "æ": "ae", "œ": "oe"})


@dataclass(frozen=True, slots=True, repr=False)
class Proxy:
    """A template whose environment variables are expanded and whose placeholders are not yet filled."""

    scheme: str
    user: str
    password: str
    address: str

    @classmethod
    def from_template(cls, template: str) -> Proxy:
        """Parse `template` and expand its environment variables. Raises ValueError."""
        if "@" not in template or "://" not in template:
            # The variables hold more than credentials, for example the whole URL.
            template = _expand_variables(template).strip()
        scheme, credentials, address = _split_template(template)
        user, colon, password = credentials.partition(":")
        user = _parse_credential(user)
        password = _parse_credential(password)
        if not colon and _VARIABLE.search(credentials):
            user, _, password = user.partition(":")
        if scheme == "socks5" and not all(part.isascii() and len(part) < 256 for part in (user, password)):
            raise ValueError(
                "a SOCKS5 user name or password is at most 255 ASCII characters. Change it, or use http://."
            )
        return cls(
            scheme=scheme, user=user, password=password, address=_parse_address(_expand_variables(address), scheme)
        )

    def has_placeholder(self, name: str) -> bool:
        return any(f"{{{name}}}" in part.lower() for part in (self.user, self.password, self.address))

    def format_url(self, country: str | None, city: str | None, session: str) -> str:
        words = split_city_name(city) if city else []
        values = {"country": (country or "").lower(), "COUNTRY": country or "", "session": session}
        values |= {"city": "".join(words), "city_name": "_".join(words)}

        def fill_placeholders(part: str) -> str:
            return _PLACEHOLDER.sub(lambda match: values[match[1]], part if city else _CITY_OPTION.sub("", part))

        user = quote(fill_placeholders(self.user), safe="", errors="surrogateescape")
        password = quote(fill_placeholders(self.password), safe="", errors="surrogateescape")
        credentials = f"{user}:{password}@" if user or password else ""
        return f"{self.scheme}://{credentials}{fill_placeholders(self.address)}"


def validate_template(template: str) -> str:
    """Validate the syntax without reading environment variables, which only a crawl needs."""
    if template.lower() in (DIRECT, "none", "off", "false", "no"):
        return DIRECT
    literal = _VARIABLE.sub("", template)
    if re.search(r"(^|[:/])\$[A-Z_][A-Z\d_]*($|[:@])|\$\{", literal):
        raise ValueError("write an environment variable as ${NAME}, and a $ in a password as %24.")
    if re.search(r"\{\w*\}", _PLACEHOLDER.sub("", literal)):
        placeholders = ", ".join(f"{{{name}}}" for name in _PLACEHOLDER_NAMES)
        raise ValueError(
            f"it has an unknown placeholder. Use {placeholders} or ${{NAME}}; write a {{ in a password as %7B."
        )
    if not template.startswith("${"):
        scheme, _, address = _split_template(template)
        if not _VARIABLE.search(address):
            _parse_address(address, scheme)
    return template


def split_city_name(city: str) -> list[str]:
    """Return the words of `city` as proxy providers spell them: Łódź is lodz, and São Paulo is sao paulo."""
    letters = unicodedata.normalize("NFKD", city.casefold()).translate(_ASCII_REPLACEMENTS)
    return re.findall(r"[^\W_]+", "".join(letter for letter in letters if not unicodedata.combining(letter)))


def _split_template(template: str) -> tuple[str, str, str]:
    """Return the scheme, credentials and address. The split is at the last @, so a password needs no escaping."""
    scheme, separator, rest = template.partition("://")
    # Names are always resolved by the proxy.
    scheme = "socks5" if scheme.lower() == "socks5h" else scheme.lower()
    if not separator or scheme not in _DEFAULT_PORTS:
        raise ValueError(f"a proxy is a URL that starts with http://, https:// or socks5://, such as {_EXAMPLE}.")
    credentials, _, address = rest.rpartition("@")
    return scheme, credentials, address


def _parse_address(raw_value: str, scheme: str) -> str:
    match = _ADDRESS.fullmatch(raw_value.strip())
    if not match or not 0 < int(match["port"] or 1) < 65536:
        raise ValueError(f"a proxy's URL ends in its host and port, such as {_EXAMPLE}.")
    return f"{match['host']}:{match['port'] or _DEFAULT_PORTS[scheme]}"


def _parse_credential(raw_value: str) -> str:
    """Percent-decode the literal parts of a credential, and insert environment variables unchanged."""
    pieces = _VARIABLE.split(raw_value)
    return "".join(_read_variable(piece) if index % 2 else _percent_decode(piece) for index, piece in enumerate(pieces))


def _percent_decode(raw_value: str) -> str:
    # A % that starts no escape shows that the value was not percent-encoded.
    return raw_value if re.search(r"%(?![\da-fA-F]{2})", raw_value) else unquote(raw_value, errors="surrogateescape")


def _expand_variables(text: str) -> str:
    return _VARIABLE.sub(lambda match: _read_variable(match[1]), text)


def _read_variable(name: str) -> str:
    if not (value := os.environ.get(name, "").strip("\r\n")):
        raise ValueError(f"it needs the environment variable {name}. Set it: export {name}=...")
    return value
