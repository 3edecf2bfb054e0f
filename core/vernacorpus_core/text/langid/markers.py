"""Counts marker words: words that only some of a set of languages or varieties use."""

from collections import Counter
from functools import cache, lru_cache
from importlib.resources import files

import yaml

_PUNCTUATION = ".,;:!?()[]\"'«»„“”‘’…–—-¿¡*"
_MIN_PREFIX_LENGTH = 3

type _Varieties = tuple[str, ...]


class MarkerWords:
    """`table` maps variety names to their words. `word*` is a prefix, `*word` a suffix and `*word*` a substring."""

    def __init__(self, table: dict[str, str]) -> None:
        self._varieties_by_entry: dict[str, _Varieties] = {}
        self._substrings: list[tuple[str, _Varieties]] = []
        for names, entries in table.items():
            varieties = tuple(names.split())
            for entry in entries.split():
                if entry.startswith("*"):
                    self._substrings.append((entry.strip("*") + ("" if entry.endswith("*") else " "), varieties))
                else:
                    self._varieties_by_entry[entry] = varieties
        self._match_token_cached = lru_cache(maxsize=50_000)(self._match_token)

    def count_markers(self, text: str) -> Counter[_Varieties]:
        """Count the distinct marker words in `text`, by the varieties that use them."""
        if not self._varieties_by_entry:
            return Counter()
        matches = set(filter(None, map(self._match_token_cached, set(text.split()))))
        return Counter(varieties for _, varieties in matches)

    def _match_token(self, token: str) -> tuple[str, _Varieties] | None:
        """The longest entry wins, so that a word can be an exception to a prefix."""
        word = token.strip(_PUNCTUATION).lower()
        for entry in (word, *(word[:length] + "*" for length in range(len(word), _MIN_PREFIX_LENGTH - 1, -1))):
            if varieties := self._varieties_by_entry.get(entry):
                return entry, varieties
        return next(((word, varieties) for substring, varieties in self._substrings if substring in word + " "), None)


@cache
def load_marker_words(category: str, name: str) -> MarkerWords:
    """Load data/<category>/<name>.yaml. A missing file gives an empty table."""
    path = files(__package__).joinpath(f"data/{category}/{name}.yaml")
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    return MarkerWords(yaml.load(path.read_bytes(), loader) if path.is_file() else {})
