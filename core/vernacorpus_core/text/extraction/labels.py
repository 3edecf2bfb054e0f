"""Splits labels (tags, classes and ids) into words, and maps the words to rows of the model's embedding table."""

import re
from collections.abc import Callable, Sequence
from itertools import chain, compress
from string import ascii_letters, digits
from typing import NamedTuple

import numpy as np

from vernacorpus_core.text.extraction.layout import Indexes
from vernacorpus_core.text.extraction.preparation import PreparedPage

# This token starts each label, and has word id 0. The HTML parser never leaves a NUL in an attribute.
START_TOKEN = "\0"
UNKNOWN_WORD_ID = 1
_WORD = re.compile(r"\0|h[1-6]\b|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# A table for `bytes.translate` that replaces every byte that cannot be part of a token with a space.
_TOKEN_BYTES = bytes(byte if chr(byte) in START_TOKEN + ascii_letters + digits else ord(" ") for byte in range(256))
# Stems that share the embedding of a canonical word.
SYNONYMS = {
    "cookie": "cookie consent gdpr rodo dsgvo didomi onetrust usercentrics lgpd",
    "share": "share sharing addthis addtoany sociable compart partag teilen udostepn condivi paylas",
    "related": "related relacionad recommend similar outbrain taboola yarpp polecan powiazan correlat verwandt",
    "comment": "comment komment koment comentar disqus yorum",
    "newsletter": "newsletter subscri mailchimp",
    "breadcrumb": "breadcrumb crumb brotkr",
    "advert": "advert adsense adsbygoogle reklam werbung publicid anzeige sponsor",
    "footer": "footer stopka rodape",
    "sidebar": "sidebar seitenleiste",
    "caption": "caption bildunter legende",
    "content": "contenido conteudo contenu inhalt tresc",
    "article": "artikel articulo artykul artigo articolo noticia",
}
BOILERPLATE_WORDS = frozenset(("cookie", "share", "related", "newsletter", "breadcrumb"))
_CANONICAL_WORD_BY_STEM = {stem: word for word, stems in SYNONYMS.items() for stem in stems.split()}
_STEM = re.compile("|".join(_CANONICAL_WORD_BY_STEM))
# Words that contain a stem but have another meaning.
_STEM_EXCEPTIONS = frozenset(("commentary", "shared", "subscriber", "subscribers"))
_MAX_CACHE_ENTRIES = 50_000
_MAX_CACHED_TOKEN_LENGTH = 64


def split_label_words(labels: list[str]) -> list[str]:
    return _WORD.findall(b" ".join(_tokenize_labels(labels)).decode())


def _tokenize_labels(labels: list[str]) -> list[bytes]:
    """Split `labels` into alphanumeric tokens such as b"mainMenu2". Tokens recur across pages, so they cache well."""
    return f" {START_TOKEN} ".join(["", *labels]).encode("ascii", "replace").translate(_TOKEN_BYTES).split()


def get_canonical_word(word: str) -> str:
    word = word.lower()
    match = None if len(word) < 4 or word in _STEM_EXCEPTIONS else _STEM.search(word)
    return _CANONICAL_WORD_BY_STEM[match[0]] if match else word


class EncodedLabels(NamedTuple):
    """The labels of a batch of pages. Most labels repeat, so each is encoded once."""

    unique_labels: list[str]
    # The index into `unique_labels` for each block, then for each group, and then for each page.
    label_indexes: Indexes
    # The concatenated word ids of the unique labels, with each label's start offset and word count.
    word_ids: Indexes
    word_starts: Indexes
    word_counts: Indexes


class _TokenCache(dict[bytes, bytes]):
    """A bounded cache with faster hits than `lru_cache`, which matters at hundreds of tokens per page."""

    def __init__(self, encode_token: Callable[[bytes], bytes]) -> None:
        self._encode_token = encode_token

    def __missing__(self, token: bytes) -> bytes:
        if len(self) >= _MAX_CACHE_ENTRIES:
            self.clear()
        packed_ids = self._encode_token(token)
        if len(token) <= _MAX_CACHED_TOKEN_LENGTH:
            self[token] = packed_ids
        return packed_ids


class Vocabulary:
    """Maps words to ids, which are their indexes in `words`. `words[0]` is START_TOKEN, and `words[1]` is unknown."""

    def __init__(self, words: list[str]) -> None:
        self.word_count = len(words)
        self._id_by_word = {word: word_id for word_id, word in enumerate(words)}
        self._is_boilerplate = np.array([word in BOILERPLATE_WORDS for word in words])
        self._token_cache = _TokenCache(self._encode_token)

    def encode_labels(self, labels: list[str]) -> Indexes:
        """Return the concatenated word ids of `labels`. Each label starts with id 0."""
        return np.frombuffer(b"".join(map(self._token_cache.__getitem__, _tokenize_labels(labels))), np.intp)

    def encode_pages(self, pages: Sequence[PreparedPage]) -> EncodedLabels:
        labels = [
            *chain.from_iterable(page.outline.labels for page in pages),
            *chain.from_iterable(page.outline.group_labels for page in pages),
            *(page.signals.label for page in pages),
        ]
        unique_labels = list(dict.fromkeys(labels))
        index_by_label = dict(zip(unique_labels, range(len(unique_labels)), strict=True))
        # The start token of an extra empty label marks the end of the last label.
        word_ids = self.encode_labels([*unique_labels, ""])
        offsets = (word_ids == 0).nonzero()[0]
        return EncodedLabels(
            unique_labels=unique_labels,
            label_indexes=np.fromiter(map(index_by_label.__getitem__, labels), np.intp, len(labels)),
            word_ids=word_ids[:-1],
            word_starts=offsets[:-1],
            word_counts=offsets[1:] - offsets[:-1],
        )

    def find_boilerplate_labels(self, labels: EncodedLabels) -> list[str]:
        """Return the labels that contain one of BOILERPLATE_WORDS."""
        has_word = np.logical_or.reduceat(self._is_boilerplate[labels.word_ids], labels.word_starts)
        return list(compress(labels.unique_labels, has_word.tolist()))

    def _encode_token(self, token: bytes) -> bytes:
        """Return the word ids of `token` as packed `np.intp` values, which are fast to concatenate."""
        if token.isdigit():
            return b""
        words = _WORD.findall(text := token.decode())
        if words == [text]:
            return np.intp(self._get_word_id(text)).tobytes()
        return b"".join([self._token_cache[word.encode()] for word in words])

    def _get_word_id(self, word: str) -> int:
        """An unknown compound such as "mainmenu" gets the id of its longest known suffix or prefix."""
        word = get_canonical_word(word)
        if word in self._id_by_word:
            return self._id_by_word[word]
        for length in range(min(len(word) - 2, 10), 3, -1):
            if word_id := self._id_by_word.get(word[-length:]) or self._id_by_word.get(word[:length]):
                return word_id
        return UNKNOWN_WORD_ID
