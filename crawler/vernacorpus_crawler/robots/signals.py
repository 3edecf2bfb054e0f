"""Site-wide opt-out signals. Each is a function from a file to its rules, registered at the end of this module."""

import json
import mimetypes
import re
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from vernacorpus_core.text.opt_outs import IMAGE_CRAWLERS, PRODUCT_TOKEN, TRAINING_CRAWLERS
from vernacorpus_core.text.path_rules import PathRule, PathRules
from vernacorpus_core.text.preferences import PREFERENCE_PARSERS
from vernacorpus_core.text.urls import split_origin
from vernacorpus_crawler.robots.robotstxt import WILDCARD_AGENT, RobotsFile

_LEADING_PATH = re.compile(r"/\S*")


class ContentKind(Enum):
    TEXT = auto()
    IMAGE = auto()


class OptOutRule(NamedTuple):
    signal: str
    is_disallowed: Callable[[str], bool]
    # None if the rule applies to both kinds.
    content_kind: ContentKind | None = None
    # Shown by `explain` after the file's URL.
    detail: str = ""


def parse_training_crawler_groups(robots_file: RobotsFile) -> Iterator[OptOutRule]:
    if robots_file.has_group(PRODUCT_TOKEN):
        return
    seen_rule_sets: set[tuple[PathRule, ...]] = {(), robots_file.get_rules(WILDCARD_AGENT)}
    for agent in (*TRAINING_CRAWLERS, *IMAGE_CRAWLERS):
        if (rules := robots_file.get_rules(agent)) not in seen_rule_sets:
            seen_rule_sets.add(rules)
            yield OptOutRule(
                signal="ai-crawler",
                is_disallowed=PathRules(rules).is_disallowed,
                content_kind=ContentKind.IMAGE if agent in IMAGE_CRAWLERS else None,
                detail=agent,
            )


def parse_usage_preferences(robots_file: RobotsFile) -> Iterator[OptOutRule]:
    """Parse Content-Signal and Content-Usage. If our group states no training preference, that of `*` applies."""
    other_agents = () if robots_file.has_group(PRODUCT_TOKEN) else TRAINING_CRAWLERS
    for field_name in PREFERENCE_PARSERS:
        rule_sets = {_get_preference_rules(robots_file, agent, field_name) for agent in other_agents}
        rule_sets.add(
            _get_preference_rules(robots_file, PRODUCT_TOKEN, field_name)
            or _get_preference_rules(robots_file, WILDCARD_AGENT, field_name)
        )
        for rules in rule_sets:
            if not all(rule.is_allowed for rule in rules):
                # The longest pattern applies. Between patterns of equal length, the stricter one does.
                sorted_rules = sorted(rules, key=lambda rule: (-len(rule.pattern), rule.is_allowed))
                yield OptOutRule(signal=field_name, is_disallowed=_build_first_match_predicate(sorted_rules))


def parse_tdmrep(body: bytes) -> Iterator[OptOutRule]:
    try:
        document = json.loads(body)
    except ValueError, RecursionError:
        return
    rules = []
    for entry in document if isinstance(document, list) else [document]:
        if isinstance(entry, dict) and isinstance(entry.get("location"), str) and "tdm-reservation" in entry:
            location = entry["location"].encode(errors="replace").decode()
            pattern = split_origin(location)[1] if "://" in location else location
            rules.append(PathRule(is_allowed=str(entry["tdm-reservation"]) not in ("1", "True"), pattern=pattern))
    if not all(rule.is_allowed for rule in rules):
        yield OptOutRule(signal="tdm-reservation", is_disallowed=_build_first_match_predicate(rules))


def parse_ai_txt(body: bytes) -> Iterator[OptOutRule]:
    """Patterns in ai.txt mostly match file extensions, so a URL without one is tested with its content's extension."""
    if body.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return
    robots_file = RobotsFile(body)
    rules = robots_file.get_rules(robots_file.select_agent(PRODUCT_TOKEN))
    if not rules:
        return
    is_disallowed = PathRules(rules).is_disallowed
    has_anchored_rule = any(not rule.is_allowed and rule.pattern.endswith("$") for rule in rules)

    def is_page_disallowed(url: str) -> bool:
        html_url = url if ".htm" in split_origin(url)[1] else f"{url}.html"
        return is_disallowed(html_url) or (has_anchored_rule and is_disallowed(url))

    def is_image_disallowed(url: str) -> bool:
        extensions = [""] if guess_content_kind(url) is ContentKind.IMAGE else [".jpg", ".png", ".webp"]
        return any(is_disallowed(url + extension) for extension in extensions)

    yield OptOutRule(signal="ai.txt", is_disallowed=is_page_disallowed, content_kind=ContentKind.TEXT)
    yield OptOutRule(signal="ai.txt", is_disallowed=is_image_disallowed, content_kind=ContentKind.IMAGE)


def guess_content_kind(url: str) -> ContentKind:
    """Guess the kind of content from the file extension in `url`."""
    media_type = mimetypes.guess_type(url.partition("?")[0])[0] or ""
    return ContentKind.IMAGE if media_type.startswith("image/") else ContentKind.TEXT


def _get_preference_rules(robots_file: RobotsFile, agent: str, field_name: str) -> tuple[PathRule, ...]:
    rules = []
    for value in robots_file.get_values(agent, field_name):
        pattern = match[0] if (match := _LEADING_PATH.match(value)) else ""
        disallows_training = PREFERENCE_PARSERS[field_name](value.removeprefix(pattern))
        if disallows_training is not None:
            rules.append(PathRule(is_allowed=not disallows_training, pattern=pattern or "/"))
    return tuple(rules)


def _build_first_match_predicate(rules: Iterable[PathRule]) -> Callable[[str], bool]:
    """Return a function that tests whether the first rule that matches a URL disallows it."""
    matchers = [(PathRules.from_pattern(rule.pattern).is_disallowed, rule) for rule in dict.fromkeys(rules)]
    return lambda url: next((not rule.is_allowed for matches_url, rule in matchers if matches_url(url)), False)


ROBOTS_SIGNAL_PARSERS = (parse_training_crawler_groups, parse_usage_preferences)
SITE_FILE_PARSERS: dict[str, Callable[[bytes], Iterator[OptOutRule]]] = {
    "/.well-known/tdmrep.json": parse_tdmrep,
    "/ai.txt": parse_ai_txt,
}
