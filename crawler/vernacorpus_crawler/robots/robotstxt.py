"""Parses robots.txt according to RFC 9309. This module selects the groups, and Protego matches their rules."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from vernacorpus_core.text.opt_outs import PRODUCT_TOKEN
from vernacorpus_core.text.path_rules import PathRule, PathRules
from vernacorpus_core.text.preferences import PREFERENCE_PARSERS
from vernacorpus_core.text.urls import resolve_url

MAX_ROBOTS_BYTES = 512 * 1024
WILDCARD_AGENT = "*"

_RECORD = re.compile(r"(user[ _-]?agent|[a-z-]+)(?:[ \t]*:|[ \t])[ \t]*(.*)", re.IGNORECASE | re.ASCII | re.DOTALL)
_FIELD_ALIASES = {
    **dict.fromkeys(("useragent", "user agent", "user_agent"), "user-agent"),
    **dict.fromkeys(("dissallow", "dissalow", "disalow", "diasllow", "disallaw"), "disallow"),
    **dict.fromkeys(("site-map", "sitemaps"), "sitemap"),
    "content-signals": "content-signal",
    "crawldelay": "crawl-delay",
    "licence": "license",
}
_AGENT_TOKEN = re.compile(r"\*(?!\S)|[\w-]+")
_DECIMAL_NUMBER = re.compile(r"\d*[.,]?\d+", re.ASCII)


@dataclass(slots=True)
class _Group:
    # For each agent, the index of the first extension record after its User-agent line.
    start_index_by_agent: dict[str, int] = field(default_factory=dict)
    rules: list[PathRule] = field(default_factory=list)
    # (field name, value) of the records that RFC 9309 does not define, such as Crawl-delay.
    extension_records: list[tuple[str, str]] = field(default_factory=list)


class RobotsFile:
    """The groups of a robots.txt file. Agent names are lowercase."""

    def __init__(self, body: bytes) -> None:
        group = _Group()
        self._ungrouped_records = group.extension_records
        self._groups_by_agent: dict[str, list[_Group]] = {}
        # These fields apply to the whole file, regardless of the group that contains them.
        self.global_values: dict[str, list[str]] = {"sitemap": [], "license": []}
        is_agent_list_closed = True
        for field_name, value in _parse_records(body):
            if field_name == "user-agent":
                if is_agent_list_closed:
                    group = _Group()
                    is_agent_list_closed = False
                self._add_agents(group, value)
            elif field_name in ("allow", "disallow"):
                group.rules.append(PathRule(is_allowed=field_name == "allow", pattern=value))
                is_agent_list_closed = True
            elif field_name in self.global_values:
                self.global_values[field_name].append(value)
            else:
                group.extension_records.append((field_name, value))
                # The aipref draft defines a usage preference as a rule, so the next User-agent line starts a group.
                is_agent_list_closed |= field_name in PREFERENCE_PARSERS

    def has_group(self, agent: str) -> bool:
        return agent in self._groups_by_agent

    def select_agent(self, agent: str) -> str:
        """Return `agent` if a group names it, and the wildcard otherwise."""
        return agent if self.has_group(agent) else WILDCARD_AGENT

    def get_rules(self, agent: str) -> tuple[PathRule, ...]:
        return tuple(rule for group in self._groups_by_agent.get(agent, ()) for rule in group.rules)

    def get_values(self, agent: str, field_name: str) -> list[str]:
        """Return the values of an extension field that follow the agent's line, or precede every group for `*`."""
        records = [
            record
            for group in self._groups_by_agent.get(agent, ())
            for record in group.extension_records[group.start_index_by_agent[agent] :]
        ]
        if agent == WILDCARD_AGENT:
            records += self._ungrouped_records
        return [value for name, value in records if name == field_name]

    def _add_agents(self, group: _Group, user_agent: str) -> None:
        for agent in parse_agent_tokens(user_agent):
            if agent not in group.start_index_by_agent:
                group.start_index_by_agent[agent] = len(group.extension_records)
                self._groups_by_agent.setdefault(agent, []).append(group)


class RobotsRules:
    """The rules of `robots_file` for one agent. `url` is the file's URL, against which its links are resolved."""

    def __init__(self, robots_file: RobotsFile, url: str, agent: str = PRODUCT_TOKEN) -> None:
        agent = robots_file.select_agent(agent)
        self.is_disallowed = PathRules(robots_file.get_rules(agent)).is_disallowed
        delay_matches = map(_DECIMAL_NUMBER.match, robots_file.get_values(agent, "crawl-delay"))
        self.crawl_delay = max((float(match[0].replace(",", ".")) for match in delay_matches if match), default=0.0)
        self.sitemap_urls = _resolve_links(robots_file.global_values["sitemap"], url)
        self.license_urls = _resolve_links(robots_file.global_values["license"], url)


def parse_agent_tokens(user_agent: str) -> list[str]:
    """Return the product tokens in a comma-separated list. `GPTBot/1.0` gives `gptbot`."""
    names = user_agent.lower().partition("(")[0].split(",")
    return [match[0] for name in names if (match := _AGENT_TOKEN.match(name.strip(" \t\"'")))]


def _parse_records(body: bytes) -> Iterator[tuple[str, str]]:
    if body.startswith((b"\xff\xfe", b"\xfe\xff")):
        body = body.decode("utf-16", "replace").encode()
    if len(body) >= MAX_ROBOTS_BYTES:
        # Drop the last line, since a truncated pattern matches other paths than the complete one.
        last_newline_index = max(body.rfind(newline, 0, MAX_ROBOTS_BYTES) for newline in (b"\n", b"\r"))
        body = body[: last_newline_index + 1]
    # The byte order mark may be incomplete.
    body = body.removeprefix(b"\xef").removeprefix(b"\xbb").removeprefix(b"\xbf")
    for line in body.splitlines():
        text = line.partition(b"#")[0].decode("utf-8", "surrogateescape")
        if match := _RECORD.fullmatch(text.replace("\xa0", " ").strip(" \t")):
            field_name = match[1].lower()
            yield _FIELD_ALIASES.get(field_name, field_name), match[2]


def _resolve_links(values: list[str], base_url: str) -> list[str]:
    urls = (
        resolve_url(value.encode(errors="replace").decode(), base_url)
        for value in values
        if value.startswith("/") or "://" in value or (" " not in value and ".xml" in value)
    )
    return list(dict.fromkeys(filter(None, urls)))
