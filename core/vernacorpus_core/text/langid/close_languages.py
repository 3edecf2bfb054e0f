"""Distinguishes closely related languages by marker words and by the model's prediction."""

import math
from collections.abc import Sequence

from vernacorpus_core.text.langid.labels import LanguageIdentifier
from vernacorpus_core.text.langid.markers import load_marker_words

# The log-odds of one marker word, and the limit for all of them. The limit is higher than that of the context.
_MARKER_LOG_ODDS = 1.6
_MAX_MARKER_LOG_ODDS = 12.0
# The maximum log-odds by which a page's site and markup together can favour one language over another.
MAX_CONTEXT_LOG_ODDS = 8.0
_SAMPLE_LENGTH = 6000
# Croatian is not written in Cyrillic, and Bosnian rarely is.
_SCRIPT_LOG_ODDS = {("hrv", "Cyrl"): -2 * _MAX_MARKER_LOG_ODDS, ("bos", "Cyrl"): -_MAX_MARKER_LOG_ODDS}


def score_close_languages(
    text: str, group: tuple[str, ...], script: str, identifier: LanguageIdentifier
) -> list[float]:
    """Return the log-odds of each language in `group`, relative to the most likely one."""
    text = text[:_SAMPLE_LENGTH]
    penalties = dict.fromkeys(group, 0.0)
    for languages, count in load_marker_words("close", "-".join(group)).count_markers(text).items():
        for language in penalties.keys() - set(languages):
            penalties[language] += count * _MARKER_LOG_ODDS
    min_penalty = min(penalties.values())
    log_odds = [
        model_log_odds
        - min(penalties[language] - min_penalty, _MAX_MARKER_LOG_ODDS)
        + _SCRIPT_LOG_ODDS.get((language, script), 0.0)
        for language, model_log_odds in zip(group, identifier.compute_group_log_odds(text, group), strict=True)
    ]
    return [round(value - max(log_odds), 3) for value in log_odds]


def compute_softmax(log_odds: Sequence[float]) -> list[float]:
    """Convert `log_odds` to probabilities that sum to 1."""
    weights = [math.exp(value - max(log_odds)) for value in log_odds]
    return [weight / sum(weights) for weight in weights]
