"""Undoes the line breaks inside a paragraph. The document's own words show where a hyphen or a space belongs."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

# Thai, Lao, Tibetan, Myanmar, Khmer, Chinese and Japanese, with their punctuation.
UNSPACED_CHARACTERS = "\u0e00-\u109f\u1780-\u17ff\u2e80-\u312f\u3190-\u9fff\uf900-\ufaff\uff00-\uff9f"
_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED_CHARACTERS}]")
# Korean has spaces, but its lines also break inside words.
_HANGUL_SYLLABLE = re.compile("[\uac00-\ud7a3]")
_HYPHENS = "-\u2010\xad"
_WORD = re.compile(r"[^\W\d_]+")
_COMPOUND = re.compile(r"(?<![^\W\d_])(?=([^\W\d_]++[-\u2010][^\W\d_]+))")
# The word after a suspended hyphen, as in "Ein- und Ausgabe".
_CONJUNCTION = re.compile(r"[^\W\d_][-\u2010] ([^\W\d_]+) ")
_URL_END = re.compile(r"(?:://|www\.)\S*[/_=?&#-]$|https?:/?/?$")
_CONTEXT_LENGTH = 100
_MIN_COMPOUND_PART_LENGTH = 4


class LineJoiner:
    def __init__(self, lines: Sequence[str]) -> None:
        """`lines` are all the lines of the document, in reading order."""
        text = "\n".join(lines).lower()
        self._word_counts = Counter(_WORD.findall(text))
        self._compound_counts = Counter(compound.replace("\u2010", "-") for compound in _COMPOUND.findall(text))
        self._conjunctions = set(_CONJUNCTION.findall(text))
        broken_words = [
            (_get_last_word(line.rstrip()[:-1]), _get_first_word(next_line))
            for line, next_line in pairwise(lines)
            if line.rstrip().endswith(tuple(_HYPHENS))
        ]
        broken_words = [(head, tail) for head, tail in broken_words if head and tail]
        self._word_counts.subtract(part for parts in broken_words for part in parts)
        joined_count = sum(self._word_counts[head + tail] > 0 for head, tail in broken_words)
        compound_count = sum(f"{head}-{tail}" in self._compound_counts for head, tail in broken_words)
        # Most word processors and browsers break a line only at a hyphen that the author typed.
        self._has_hyphenation = joined_count >= compound_count
        # In a file that draws the space at the end of a line, a line without one ends inside a word.
        self._has_trailing_spaces = 5 * sum(line.endswith(" ") for line in lines) > len(lines)

    def join_lines(self, lines: Sequence[str]) -> str:
        return "".join([*(self._end_line(line, next_line) for line, next_line in pairwise(lines)), lines[-1]])

    def _end_line(self, line: str, next_line: str) -> str:
        """Return `line` with the ending that it has in the middle of a paragraph."""
        text = line.rstrip()
        ending = text[-_CONTEXT_LENGTH:]
        if _URL_END.search(ending.rpartition(" ")[2]) or ending.endswith("\xad"):
            return text
        if len(ending) > 1 and ending[-1] in _HYPHENS and not ending[-2].isspace():
            return text[:-1] + self._resolve_hyphen(ending, next_line)
        if line != text:
            return f"{text} "
        if _HANGUL_SYLLABLE.match(ending[-1]) and _HANGUL_SYLLABLE.match(next_line):
            return text if self._is_inside_word(_get_last_word(ending), _get_first_word(next_line)) else f"{text} "
        return text if _UNSPACED_CHARACTER.match(ending[-1]) and _UNSPACED_CHARACTER.match(next_line) else f"{text} "

    def _resolve_hyphen(self, ending: str, next_line: str) -> str:
        """Return what replaces the hyphen that `ending` ends in."""
        hyphen = ending[-1]
        head = _get_last_word(ending[:-1])
        tail = _get_first_word(next_line)
        if not head or not tail:
            return hyphen
        joined_count = self._word_counts[head + tail]
        compound_count = self._compound_counts[f"{head}-{tail}"]
        if joined_count > 0 or compound_count:
            return hyphen if compound_count >= joined_count else ""
        if tail in self._conjunctions:
            return f"{hyphen} "
        has_case_change = next_line[0].isupper() != ending[-2].isupper()
        are_words = all(len(part) >= _MIN_COMPOUND_PART_LENGTH and self._word_counts[part] > 0 for part in (head, tail))
        return hyphen if has_case_change or are_words or not self._has_hyphenation else ""

    def _is_inside_word(self, head: str, tail: str) -> bool:
        # Each of the two parts has been counted once for this break.
        are_words = self._word_counts[head] > 1 and self._word_counts[tail] > 1
        is_suffix = len(tail) == 1 and self._word_counts[tail] <= self._word_counts[head]
        return self._has_trailing_spaces or self._word_counts[head + tail] > 0 or (is_suffix and not are_words)


def _get_last_word(text: str) -> str:
    return _get_first_word(text[: -_CONTEXT_LENGTH - 1 : -1])[::-1]


def _get_first_word(text: str) -> str:
    match = _WORD.match(text)
    return match[0].lower() if match else ""
