"""A tagger that gives the share of a document's words that are on a list."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Self

from pydantic import Field

from vernacorpus_core.errors import UserError
from vernacorpus_core.files import read_text
from vernacorpus_core.text.unicode import clean_text
from vernacorpus_core.text.words import split_texts
from vernacorpus_curation.filters.taggers.base import Document, Tagger, hash_tagger_file
from vernacorpus_curation.filters.taggers.word_matcher import DOTLESS_I_LANGUAGES, WordMatcher

_MAX_ENTRY_WORDS = 16
_COMMENT = re.compile(r"(?:^|\s)#.*")
# A line with one of these between two values is a table row or a list, and as a phrase it would match nothing.
_CELL_SEPARATOR = re.compile(r"[,;|\t]")


class WordListTagger(Tagger, frozen=True):
    digest: str
    # Sent with each task, as workers may not have the file.
    entries: list[str] = Field(exclude=True)

    @classmethod
    def from_path(cls, name: str, path: Path) -> Self:
        digest = hash_tagger_file(name, path)
        try:
            lines = read_text(path).splitlines()
        except OSError as error:
            raise UserError(f"The tagger '{name}' cannot read {path}: {error}. Save it as plain text.") from None
        entries = []
        for line_number, line in enumerate(lines, 1):
            entry = _COMMENT.sub("", line).strip()
            if sum(any(map(str.isalnum, cell)) for cell in _CELL_SEPARATOR.split(entry)) > 1:
                raise UserError(
                    f"The tagger '{name}' has several values on line {line_number} of {path}: {entry[:60]!r}. "
                    "Write one word or phrase on a line, without commas, semicolons or tabs."
                )
            if entry:
                entries.append(clean_text(entry))
        if not entries:
            raise UserError(f"The tagger '{name}' has no words: {path} is empty. Write one word or phrase on a line.")
        for entry, words in zip(entries, split_texts(entries), strict=True):
            if len(words) > _MAX_ENTRY_WORDS:
                raise UserError(
                    f"The tagger '{name}' has an entry of over {_MAX_ENTRY_WORDS} words: '{entry[:60]}'. "
                    "Write one word or phrase on a line."
                )
        return cls(name=name, digest=digest, entries=entries)

    @cached_property
    def _matchers(self) -> dict[bool, WordMatcher]:
        """By whether a document's language has a dotless i."""
        return {
            has_dotless_i: WordMatcher(self.entries, has_dotless_i=has_dotless_i) for has_dotless_i in (False, True)
        }

    def score_documents(self, documents: Sequence[Document]) -> list[float]:
        scores = []
        for has_dotless_i, group in groupby(documents, lambda document: document.language in DOTLESS_I_LANGUAGES):
            scores += self._matchers[has_dotless_i].measure_shares([document.text for document in group])
        return scores
