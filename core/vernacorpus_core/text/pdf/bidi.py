"""Puts the glyphs of a line that has right-to-left text into logical order: the inverse of Unicode's bidi algorithm."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

RIGHT_TO_LEFT_LETTER = re.compile("[\u05d0-\u05f2\u0620-\u064a\u066e-\u06d3\u06fa-\u08c9\ufb1d-\ufdfb\ufe70-\ufefc]")
_ARABIC_LETTER = re.compile("[\u0620-\u064a\ufe70-\ufefc]")
# A glyph's class is L or R for a letter, D for a digit, S for a separator of digits, T for a unit such as %, and
# otherwise a space.
_CLASSES = {"L": "L", "R": "R", "AL": "R", "EN": "D", "AN": "D", "CS": "S", "ES": "S", "ET": "T"}
_NUMBER = r"(?:(?<!T)T++)?D++(?:SD++)*+T*+"
# The patterns match a sequence of classes from left to right.
_LEFT_TO_RIGHT_RUN = re.compile(rf"(?:D++S?)?L(?:[^RLD]*+[LD])*+(?:(?<=D)T)?|{_NUMBER}")
_RIGHT_TO_LEFT_RUN = re.compile(r"R(?:[^LR]*+R)*+")
_BRACKET_PAIRS = {bracket: pair for pair in ("()", "[]", "{}", "«»") for bracket in pair}
_BRACKET = re.compile(r"[()\[\]{}«»]")


def sort_logically(glyph_texts: Sequence[str], *, is_right_to_left: bool) -> str:
    """`glyph_texts` are in order from left to right, and `is_right_to_left` is the direction of the paragraph."""
    texts = list(glyph_texts)
    classes = "".join(map(_classify_glyph, texts))
    if _ARABIC_LETTER.search("".join(texts)):
        # After Arabic letters, a hyphen separates two numbers, which are then displayed from right to left.
        classes = "".join(" " if text in ("-", "+") else name for text, name in zip(texts, classes, strict=True))
    if is_right_to_left:
        for run in _LEFT_TO_RIGHT_RUN.finditer(classes):
            texts[run.start() : run.end()] = reversed(texts[run.start() : run.end()])
        return "".join(reversed(texts))
    for run in _RIGHT_TO_LEFT_RUN.finditer(classes):
        run_texts = texts[run.start() : run.end()]
        texts[run.start() : run.end()] = [sort_logically(run_texts, is_right_to_left=True), *[""] * (len(run[0]) - 1)]
    return "".join(texts)


def orient_brackets(paragraph: str) -> str:
    """Make each bracket open or close by its context. Files differ in whether they store a mirrored glyph's mirror."""
    open_pairs: set[str] = set()

    def orient_bracket(match: re.Match[str]) -> str:
        pair = _BRACKET_PAIRS[match[0]]
        follows_space = not paragraph[max(0, match.start() - 1) : match.start()].strip()
        next_character = paragraph[match.end() : match.end() + 1]
        precedes_word = next_character.isalnum()
        is_opening = follows_space if follows_space == precedes_word else pair not in open_pairs
        if _BRACKET_PAIRS.get(next_character) == pair:
            is_opening = pair not in open_pairs
        (open_pairs.add if is_opening else open_pairs.discard)(pair)
        return pair[0] if is_opening else pair[1]

    return _BRACKET.sub(orient_bracket, paragraph)


@lru_cache(maxsize=4096)
def _classify_glyph(text: str) -> str:
    classes = {_CLASSES.get(unicodedata.bidirectional(character)) for character in text}
    return next((glyph_class for glyph_class in "RLDTS" if glyph_class in classes), " ")
