"""Each language's filter profile: its stop words, punctuation conventions and bounds.

tools/derive_profiles.py writes profiles.jsonl, with one profile on each line. A line with a `base` has only the fields
that differ from that script's profile.
"""

from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

import orjson

ANY_SCRIPT = "Zyyy"


@dataclass(frozen=True, slots=True)
class Profile:
    # A language and script such as pol_Latn, or a script alone.
    name: str
    # The length of a text in words and in characters, relative to its English translation.
    word_ratio: float = 1.0
    character_ratio: float = 1.0
    # Whether sentences end in a punctuation mark.
    punctuated: bool = True
    # The next four fields are space-separated lists. `full_stops` adds to Unicode's sentence terminals.
    full_stops: str = ""
    stop_words: str = ""
    # Suffixes that make a word count as a stop word, and suffixes that end a sentence.
    stop_endings: str = ""
    sentence_endings: str = ""
    # These override the default bounds of the rule table.
    bounds: dict[str, float] = field(default_factory=dict)
    # The bounds that `recipe: interleaved` overrides. None disables a rule.
    interleaved: dict[str, float | None] = field(default_factory=dict)


@cache
def get_profile(language: str, script: str) -> Profile:
    """Return the profile of `language`, falling back to that of `script` and then to the one for any script."""
    lines = read_profile_lines()
    line = lines.get(f"{language}_{script}") or lines.get(script) or lines[ANY_SCRIPT]
    fields = orjson.loads(line)
    if base_name := fields.pop("base", None):
        base_fields = orjson.loads(lines[base_name])
        fields = base_fields | fields | {"bounds": base_fields["bounds"] | fields["bounds"]}
    return Profile(**fields)


@cache
def read_profile_lines() -> dict[str, bytes]:
    """Return each profile's unparsed JSON by name, which is the first value on its line."""
    lines = files(__package__).joinpath("profiles.jsonl").read_bytes().splitlines()
    return {line.split(b'"', 4)[3].decode(): line for line in lines}
