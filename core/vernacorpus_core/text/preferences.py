"""Parsers for Content-Signal and Content-Usage, whose syntax is the same in a header and in robots.txt.

A parser returns True if the value disallows AI training, False if it allows it, and None if it states neither.
"""

import re
from collections.abc import Callable

# Labels of the IETF aipref drafts, from the most to the least specific. The most specific label present applies.
_USAGE_LABEL_GROUPS = (("train-ai", "train-genai", "genai"), ("ai",), ("tdm", "all", "bots"))


def parse_content_signal(value: str) -> bool | None:
    training_values = re.findall(r"(?<![\w-])ai-train\s*=\s*(yes|no)\b", value.lower())
    return "no" in training_values if training_values else None


def parse_content_usage(value: str) -> bool | None:
    """Parse a Structured Fields dictionary: keys are case-sensitive, and the last duplicate key wins."""
    members = (member.partition(";")[0].strip().partition("=") for member in value.split(","))
    value_by_label = {label: member_value for label, _, member_value in members}
    for labels in _USAGE_LABEL_GROUPS:
        if training_values := {value_by_label.get(label) for label in labels} & {"y", "n"}:
            return "n" in training_values
    return None


PREFERENCE_PARSERS: dict[str, Callable[[str], bool | None]] = {
    "content-signal": parse_content_signal,
    "content-usage": parse_content_usage,
}
