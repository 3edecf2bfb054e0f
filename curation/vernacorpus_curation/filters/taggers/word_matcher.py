"""Measures the share of a text's words that match the entries of a word list, in any letter case."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import regex
from numpy.typing import NDArray

from vernacorpus_core.text.words import Words, split_texts, split_words

# In these languages, the lower case of I is ı, and the upper case of i is İ.
DOTLESS_I_LANGUAGES = frozenset(("tur", "aze", "crh", "gag"))
# Greek capitals are written without accents. Case folding turns İ into i and a combining dot.
_CAPITAL_VARIANTS = str.maketrans("άέήίόύώ", "αεηιουω", "\u0307")
_CAPITAL_VARIANT = re.compile("[άέήίόύώ\u0307]")
# ICU keeps an elided article and a possessive ending in the word that they are attached to.
_CLITIC = re.compile(r"\b(?:[cdjlmnst]|qu|un|(?:a|da|de|ne|su)ll)['’](?=[^\W\d_])|(?<=[^\W\d_])['’]s\b")
# Splitting into words drops these characters, which would reduce the entry a$$ to the word a.
_SYMBOL = regex.compile(r"[\p{S}*@]")
# A symbol's entry must not continue a word, except in a script without spaces.
_LITERAL_PATTERN = r"(?<![\p{Cased}\d])\L<entries>(?![\p{Cased}\d])"


class WordMatcher:
    def __init__(self, entries: Sequence[str], *, has_dotless_i: bool) -> None:
        self._has_dotless_i = has_dotless_i
        # The capital I of an entry such as Idiot may be another language's.
        spellings = [*entries, *(entry.lower() for entry in entries if not entry.isupper())]
        folded_entries = set(map(self._fold_case, spellings))
        literal_entries = set(filter(_SYMBOL.search, folded_entries))
        self._literal_pattern = regex.compile(_LITERAL_PATTERN, entries=literal_entries) if literal_entries else None
        hashes = defaultdict(list)
        for words in filter(len, split_texts(folded_entries - literal_entries)):
            hashes[len(words)].append(words.hash_ngrams(len(words))[0])
        self._hashes_by_word_count = {count: np.sort(np.array(values, np.uint64)) for count, values in hashes.items()}

    def measure_shares(self, texts: Sequence[str]) -> list[float]:
        folded_texts = list(map(self._fold_case, texts))
        return list(map(self._measure_share, folded_texts, split_texts(folded_texts), strict=True))

    def _fold_case(self, text: str) -> str:
        text = (text.replace("I", "ı") if self._has_dotless_i else text).casefold()
        # `translate` is slow, and few texts need it.
        return text.translate(_CAPITAL_VARIANTS) if _CAPITAL_VARIANT.search(text) else text

    def _measure_share(self, text: str, words: Words) -> float:
        is_listed = self._match_words(words)
        if ("'" in text or "’" in text) and (bare_text := _CLITIC.sub("", text)) != text:
            bare_words = split_words(bare_text)
            if len(bare_words) == len(words):
                is_listed |= self._match_words(bare_words)
        for match in self._literal_pattern.finditer(text.replace("\n", " ")) if self._literal_pattern else ():
            is_listed[slice(*words.starts.searchsorted(match.span()))] = True
        return int(np.count_nonzero(is_listed)) / max(1, len(words))

    def _match_words(self, words: Words) -> NDArray[np.bool_]:
        is_listed = np.zeros(len(words), np.bool_)
        for word_count, entry_hashes in self._hashes_by_word_count.items():
            ngrams = words.hash_ngrams(word_count)
            is_match = entry_hashes.take(entry_hashes.searchsorted(ngrams), mode="clip") == ngrams
            for offset in range(word_count):
                is_listed[offset : offset + len(ngrams)] |= is_match
        return is_listed
