"""Recognises the notices that sites serve in place of content: soft 404s, parked domains, bot walls and paywalls.

A notice has the structure of a very short article, so the page type classifier cannot tell the two apart.
"""

import re
import tomllib
from functools import cache
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vernacorpus_core.text.extraction.outline import Outline
from vernacorpus_core.text.extraction.preparation import PreparedPage

# The limits on the size of the main text. The weaker the evidence, the lower the limit.
_MAX_TEASER_SIZE = 1000
_MAX_NOTICE_SIZE = 700
_MAX_PAYWALLED_SIZE = 500
_MAX_LOGIN_SIZE = 300
_MAX_FORM_SIZE = 250
_MIN_TEASER_LENGTH = 60
# The offer follows the teaser within this many blocks.
_MAX_OFFER_DISTANCE = 4
# This bounds the time of the phrase search.
_MAX_SEARCHED_LENGTH = 5000
_NOT_FOUND_TITLE = re.compile(r"(?:^|error |http |[|(:–—-] ?)404(?: ?[|):–—-]| not| error|$)", re.IGNORECASE)
_PAYWALL_LABEL = re.compile(
    r"pay-?wall|regwall|piano-offer|(?:subscri\w{0,8}|premium)[-_](?:wall|only|gate|offer)", re.I
)
_ELLIPSES = ("…", "...", "…]", "...]", "…)", "...)")
_PRICE = re.compile(r"\d ?(?:[$€£¥₹₽₩₺₴円元]|zł|kč|kr\b|ft\b|eur\b|usd\b|chf\b)|[$€£¥₹₩₺] ?\d", re.IGNORECASE)


def is_notice(page: PreparedPage, is_main_text: NDArray[np.bool_], main_size: float) -> bool:
    """`is_main_text` has one value per block, and `main_size` is the total size of the blocks that it selects."""
    if page.is_bot_wall:
        return True
    if main_size > _MAX_TEASER_SIZE:
        return False
    if page.signals.has_login_title:
        return True
    main_indexes = list(compress(range(len(is_main_text)), is_main_text.tolist()))
    if _is_truncated_before_offer(page.outline, main_indexes):
        return True
    if main_size <= _MAX_PAYWALLED_SIZE and _has_paywall(page, main_indexes):
        return True
    if main_size <= _MAX_LOGIN_SIZE and page.signals.has_login_form:
        return True
    if main_size > _MAX_NOTICE_SIZE:
        return False
    outline = page.outline
    # The offer or the message can be scored as boilerplate, so the blocks next to the main text are read too.
    start = max(main_indexes[0] - 1, 0) if main_indexes else 0
    end = main_indexes[-1] + 2 if main_indexes else _MAX_OFFER_DISTANCE
    headings = [*page.titles, *outline.texts[start : start + 2]]
    text = "\n".join([*page.titles, *outline.texts[start:end]])[:_MAX_SEARCHED_LENGTH].lower().replace("’", "'")
    if any(phrase in text for phrase in _load_phrases()) or any(map(_NOT_FOUND_TITLE.search, headings)):
        return True
    return main_size <= _MAX_FORM_SIZE and page.signals.has_challenge


def _has_paywall(page: PreparedPage, main_indexes: list[int]) -> bool:
    """Return whether the metadata declares a paywall, or an element after the first paragraph is labelled as one."""
    outline = page.outline
    paragraph_indexes = (index for index in main_indexes if len(outline.texts[index]) >= _MIN_TEASER_LENGTH)
    # A site can put a class such as "paywall" around every article, whether it is free or not.
    offer_start = next(paragraph_indexes, 0) + 1
    group_labels = compress(outline.group_labels, (start >= offer_start for start in outline.group_starts))
    labels = " ".join({*outline.labels[offer_start:], *group_labels})
    return page.signals.is_paywalled or bool(_PAYWALL_LABEL.search(labels))


def _is_truncated_before_offer(outline: Outline, main_indexes: list[int]) -> bool:
    truncated_indexes = [
        index
        for index in main_indexes
        if len(outline.texts[index]) >= _MIN_TEASER_LENGTH and outline.texts[index].endswith(_ELLIPSES)
    ]
    # A listing has several teasers.
    if len(truncated_indexes) != 1 or main_indexes[-1] > truncated_indexes[0] + _MAX_OFFER_DISTANCE:
        return False
    offer_start = truncated_indexes[0] + 1
    offer_blocks = range(offer_start, min(offer_start + _MAX_OFFER_DISTANCE, len(outline.texts)))
    # An offer has a price, or is a call to action with one or two links. A menu has more.
    link_count = sum(outline.inline_counts[3 * index + 1] for index in offer_blocks)
    has_message = any(index not in outline.collapsed_elements for index in offer_blocks)
    return (has_message and 1 <= link_count <= 2) or any(_PRICE.search(outline.texts[index]) for index in offer_blocks)


@cache
def _load_phrases() -> list[str]:
    phrases_by_kind = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return [phrase for phrases in phrases_by_kind.values() for phrase in phrases.splitlines()]
