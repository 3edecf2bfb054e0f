"""The table of built-in filter rules. The plan's `filters` keys, the reject reasons and their order derive from it.

To add a rule, add a row here and compute its measurement in curation's `filters/measurements.py`, or in a tagger.
"""

from enum import Enum, auto
from typing import NamedTuple

TOP_NGRAM_SIZES = (2, 3, 4)
DUPLICATE_NGRAM_SIZES = (5, 6, 7, 8, 9, 10)
# The stage of the rules on the scores of a plan's taggers.
TAGGER_STAGE = "tagger"


class BoundType(Enum):
    # From 0 to 1.
    SHARE = auto()
    NUMBER = auto()
    # An integer, which may be written as 200k.
    AMOUNT = auto()


class Rule(NamedTuple):
    stage: str
    # `min_` or `max_`, followed by the name of the measurement.
    name: str
    # Shown to native readers in the report and the review page.
    description: str = ""
    bound_type: BoundType = BoundType.SHARE
    # Applies unless the language's profile has a bound. With neither, the rule is off.
    default_bound: float | None = None

    @property
    def measurement(self) -> str:
        return self.name.partition("_")[2]

    @property
    def sign(self) -> int:
        """1 for an upper bound, and -1 for a lower bound."""
        return 1 if self.name.startswith("max_") else -1

    def format_detail(self, value: float, bound: float) -> str:
        """Show `value` with enough digits to distinguish it from `bound`."""
        digits = next((digits for digits in range(3, 17) if round(value, digits) != round(bound, digits)), 3)
        relation = "at most" if self.sign > 0 else "at least"
        return f"{self.measurement} is {round(value, digits):.12g}; the bound is {relation} {bound:.12g}"


# In evaluation order.
RULES = (
    Rule(stage="language", name="min_whole_page_score", description="Too much of the page may be in another language."),
    Rule(
        stage="language",
        name="min_language_score",
        description="The text may not be in this language.",
        default_bound=0.5,
    ),
    Rule(
        stage="repetition",
        name="max_duplicate_paragraphs",
        description="Too many paragraphs are repeated.",
        default_bound=0.4,
    ),
    Rule(
        stage="repetition",
        name="max_duplicate_paragraph_characters",
        description="Too much of the text is in repeated paragraphs.",
        default_bound=0.35,
    ),
    Rule(stage="repetition", name="max_duplicate_lines", description="Too many lines are repeated.", default_bound=0.4),
    Rule(
        stage="repetition",
        name="max_duplicate_line_characters",
        description="Too much of the text is in repeated lines.",
        default_bound=0.35,
    ),
    *(
        Rule(
            stage="repetition",
            name=f"max_top_{size}gram",
            description=f"One phrase of {size} words is repeated too often.",
        )
        for size in TOP_NGRAM_SIZES
    ),
    *(
        Rule(
            stage="repetition",
            name=f"max_duplicate_{size}grams",
            description=f"Too many phrases of {size} words are repeated.",
        )
        for size in DUPLICATE_NGRAM_SIZES
    ),
    Rule(
        stage="repetition", name="min_distinct_words", description="The text uses the same few words again and again."
    ),
    Rule(stage="quality", name="min_words", description="The text is too short.", bound_type=BoundType.NUMBER),
    Rule(stage="quality", name="max_words", description="The text is too long.", bound_type=BoundType.AMOUNT),
    Rule(
        stage="quality",
        name="min_mean_word_length",
        description="The words are unusually short for this language.",
        bound_type=BoundType.NUMBER,
    ),
    Rule(
        stage="quality",
        name="max_mean_word_length",
        description="The words are unusually long for this language.",
        bound_type=BoundType.NUMBER,
    ),
    Rule(
        stage="quality",
        name="min_letter_words",
        description="Too much of the text is numbers or symbols.",
        default_bound=0.6,
    ),
    Rule(stage="quality", name="max_capitalised_words", description="Too many words have a capital letter."),
    Rule(stage="quality", name="max_hashes", description="The text has too many # signs."),
    Rule(stage="quality", name="max_ellipses", description="The text breaks off with three dots too often."),
    Rule(
        stage="quality",
        name="max_damaged_words",
        description="Too many words have garbled characters.",
        default_bound=0.05,
    ),
    Rule(
        stage="quality",
        name="min_stop_words",
        description="The text has too few of the small common words that sentences need.",
    ),
    Rule(
        stage="quality",
        name="max_long_run_characters",
        description="Most of the text is very long strings of digits, letters or symbols.",
        default_bound=0.5,
    ),
    Rule(
        stage="sentences",
        name="min_sentences",
        description="The text has too few sentences.",
        bound_type=BoundType.NUMBER,
        default_bound=2,
    ),
    Rule(stage="sentences", name="min_punctuated", description="Too little of the text is in finished sentences."),
    Rule(
        stage="lines",
        name="max_short_lines",
        description="Too much of the text is in very short lines.",
        default_bound=0.67,
    ),
    Rule(stage="lines", name="max_bullet_lines", description="Nearly all of the text is a list.", default_bound=0.95),
    Rule(
        stage="lines",
        name="max_ellipsis_lines",
        description="Too many lines break off with three dots.",
        default_bound=0.6,
    ),
    Rule(
        stage="lines", name="max_fragments", description="The text looks like a list of keywords, not like sentences."
    ),
    Rule(stage="spam", name="max_adult_terms", description="The text has many words that are typical of pornography."),
    Rule(
        stage="spam",
        name="max_gambling_terms",
        description="The text has many words that are typical of gambling advertisements.",
    ),
    Rule(
        stage="scorer",
        name="min_quality_score",
        description="The text resembles those that were marked as bad in an earlier review.",
    ),
    Rule(
        stage="fluency",
        name="min_fluency_score",
        description="The text does not read like ordinary writing: it may be garbled, a list, or mixed with English.",
        default_bound=0.4,
    ),
    Rule(
        stage="machine_generated",
        name="max_machine_generated_score",
        description="The text resembles text that a machine translated or wrote.",
        default_bound=0.5,
    ),
)
DEFAULT_BOUNDS = {rule.name: rule.default_bound for rule in RULES if rule.default_bound is not None}


def make_tagger_rules(tagger_name: str) -> list[Rule]:
    return [
        Rule(stage=TAGGER_STAGE, name=f"{prefix}_{tagger_name}", bound_type=BoundType.NUMBER)
        for prefix in ("min", "max")
    ]
