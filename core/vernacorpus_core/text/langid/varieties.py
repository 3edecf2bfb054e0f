"""Classifies the regional variety of a text, and abstains if it is unsure.

A linear model of words and word pairs separates the two main branches of a language, such as European and American
Spanish. Marker words then select a region within the branch. A language without a model has only marker words.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import pairwise, repeat
from typing import Any, NamedTuple, Self

import orjson
import yaml

from vernacorpus_core.text.langid.markers import load_marker_words

_SAMPLE_LENGTH = 5000
# A word, a clitic with its hyphen, or a mark that ends a clause.
_TOKEN = re.compile(r"-?[^\W\d_]+|[.!?\n,]")
_SENTENCE_ENDS = frozenset(".!?\n")
_NAME_TOKEN = "N"
_MAX_FUNCTION_WORD_LENGTH = 4
_SUFFIX_LENGTH = 2
# Without a model, a region needs this many distinct marker words.
_MIN_MARKER_COUNT = 3
# A region needs this multiple of the marker count of all competing regions together.
_MIN_MARKER_RATIO = 3
# Each marker word adds this to the score of its branch.
_MARKER_WEIGHT = 3.0
# Within a branch, a region needs one marker word, and another for each of these numbers of words.
_WORDS_PER_MARKER = 600


class VarietyPrediction(NamedTuple):
    region: str | None = None
    # Regions that the text points away from. They can be known when `region` is not.
    unlikely_regions: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Branch:
    regions: list[str]
    # The region of a text without marker words. It is None if no region dominates the branch.
    default_region: str | None = None
    # The threshold for a text's score is `min_score + min_score_per_word * word_count`.
    min_score: float
    min_score_per_word: float

    def select_region(self, marker_counts: Counter[str], word_count: int) -> str | None:
        branch_counts = Counter({region: marker_counts[region] for region in self.regions})
        if self.default_region:
            del branch_counts[self.default_region]
            if branch_counts.total() <= 1:
                return self.default_region
        return _find_dominant_region(branch_counts, min_count=1 + word_count // _WORDS_PER_MARKER)


@dataclass(frozen=True, slots=True, kw_only=True)
class VarietyModel:
    # A positive score is evidence for the first branch.
    branches: list[Branch]
    # Subtracted for each word, because the weights of common features do not sum to zero.
    bias_per_word: float
    weights: Mapping[str, float]

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any], weights: Mapping[str, float]) -> Self:
        branches = [Branch(**branch) for branch in settings["branches"]]
        return cls(branches=branches, bias_per_word=settings["bias_per_word"], weights=weights)

    def compute_score(self, text: str, marker_counts: Counter[str], word_count: int) -> float:
        # Unlike `sum`, `fsum` does not depend on the order of the set.
        score = math.fsum(map(self.weights.get, extract_features(text), repeat(0.0)))
        first_count, second_count = (sum(map(marker_counts.__getitem__, branch.regions)) for branch in self.branches)
        return score + _MARKER_WEIGHT * (first_count - second_count) - self.bias_per_word * word_count

    def predict(self, text: str, marker_counts: Counter[str]) -> VarietyPrediction:
        word_count = len(text.split())
        score = self.compute_score(text, marker_counts, word_count)
        branch, other_branch = self.branches if score > 0 else reversed(self.branches)
        region = branch.select_region(marker_counts, word_count)
        if abs(score) >= branch.min_score + branch.min_score_per_word * word_count:
            return VarietyPrediction(region=region, unlikely_regions=tuple(other_branch.regions))
        # Below the threshold, only a region that marker words selected is returned.
        return VarietyPrediction(region=None if region == branch.default_region else region)


def classify_variety(text: str, language: str) -> VarietyPrediction:
    """Return the ISO 3166 code of the region in whose variety of `language` the start of `text` is written."""
    sample = text[:_SAMPLE_LENGTH]
    marker_counts = count_region_markers(sample, language)
    if model := load_variety_model(language):
        return model.predict(sample, marker_counts)
    if region := _find_dominant_region(marker_counts, min_count=_MIN_MARKER_COUNT):
        return VarietyPrediction(region=region)
    return VarietyPrediction()


def has_variety_data(language: str) -> bool:
    return files(__package__).joinpath(f"data/spelling/{language}.yaml").is_file()


def count_region_markers(text: str, language: str) -> Counter[str]:
    counts = load_marker_words("spelling", language).count_markers(text)
    return Counter({region: count for (region,), count in counts.items()})


def extract_features(text: str) -> set[str]:
    """Return the words, the word pairs, and the pairs of a short word and the next word's suffix.

    Names are replaced with one token, since they show the topic and not the variety.
    """
    tokens = [
        token if token.islower() else token.lower() if previous in _SENTENCE_ENDS else _mask_name(token)
        for previous, token in pairwise([".", *_TOKEN.findall(text)])
    ]
    features = {*tokens, *map(" ".join, pairwise(tokens))}
    features.update(
        f"{left} *{right[-_SUFFIX_LENGTH:]}"
        for left, right in pairwise(tokens)
        if len(left) <= _MAX_FUNCTION_WORD_LENGTH < len(right)
    )
    return features


@cache
def load_variety_model(language: str) -> VarietyModel | None:
    directory = files(__package__).joinpath("data/varieties")
    settings = yaml.safe_load(directory.joinpath("branches.yaml").read_bytes()).get(language)
    if not settings:
        return None
    weights = orjson.loads(directory.joinpath(f"{language}.json").read_bytes())
    return VarietyModel.from_settings(settings, weights)


def _mask_name(token: str) -> str:
    return _NAME_TOKEN if token[-1].isalpha() else token


def _find_dominant_region(marker_counts: Counter[str], min_count: int) -> str | None:
    for region, count in marker_counts.most_common(1):
        if count >= max(min_count, _MIN_MARKER_RATIO * (marker_counts.total() - count)):
            return region
    return None
