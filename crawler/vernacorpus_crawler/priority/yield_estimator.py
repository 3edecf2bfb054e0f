"""A fast estimate of what a page will add to the corpus, made without running extraction."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turbohtml import Document, Element, Text

from vernacorpus_core.plan.model import Plan
from vernacorpus_core.text.langid.probe import create_language_probe
from vernacorpus_core.text.license_names import is_license_allowed
from vernacorpus_core.text.licenses import find_page_license
from vernacorpus_core.text.tokens import count_tokens
from vernacorpus_crawler.batching import Batcher

# Lengths are in characters, unless the name says bytes.
_MIN_PARAGRAPH_LENGTH = 30
# If the paragraphs are shorter than this in total, the slower search through all text nodes runs too.
_SUFFICIENT_PROSE_LENGTH = 800
# With less prose than this, the page's link labels are added to the language sample.
_MIN_PROSE_SAMPLE_LENGTH = 300
_MAX_SAMPLED_LINKS = 50
_MIN_SAMPLE_LENGTH = 40
_SAMPLE_SLICE_LENGTH = 250
# Measured in UTF-8, which makes scripts comparable.
_MIN_DOCUMENT_BYTES = 200
# A page is a hit if at least this share of its text is in the target language.
_MIN_HIT_LANGUAGE_SHARE = 0.2
# The probe returns this share for text whose language it can neither confirm nor rule out.
_UNDECIDED_SHARE = 0.5
_UNDECIDED_TOLERANCE = 0.01
# Curation makes a document of a page that has at least this share in the target language.
_MIN_DOCUMENT_SHARE = 0.3
# The tokenizer runs on a prefix of each of the first pages, and then on one page in each interval.
_INITIAL_TOKENIZED_PAGES = 8
_TOKENIZATION_INTERVAL = 32
_TOKENIZED_PREFIX_LENGTH = 1250
_MAX_TEXT_HASHES = 400_000
_MAX_PROBE_BATCH_SIZE = 64

# A nested paragraph is part of its ancestor's text, and would be read once for each level.
_OUTERMOST_PARAGRAPHS = "p:not(p p)"
_NON_PROSE_TAGS = frozenset(("script", "style", "noscript", "a", "pre", "code", "option", "nav", "footer"))


class PageYieldEstimate(NamedTuple):
    # The share of the text that is in the target language; None if there is too little text to tell.
    language_share: float | None
    documents: int = 0
    tokens: int = 0
    # The hash of the page's prose, if that is long enough for a document.
    text_hash: int | None = None
    # An earlier page of the same host had the same prose.
    is_copy: bool = False

    @property
    def is_other_language(self) -> bool:
        return self.language_share is not None and self.language_share < _MIN_HIT_LANGUAGE_SHARE


class _LanguageSample(NamedTuple):
    text: str
    tag: str


class BatchedLanguageProbe:
    """Probes the samples of concurrent pages in one call, since most of a call's cost does not depend on its size."""

    def __init__(self, plan: Plan) -> None:
        self._probe = create_language_probe(plan)
        self._batcher = Batcher(self._estimate_samples, _MAX_PROBE_BATCH_SIZE)

    async def estimate_share(self, text: str, tag: str) -> float:
        return await self._batcher.submit_item(_LanguageSample(text=text, tag=tag))

    def estimate_shares(self, texts: Sequence[str], tag: str) -> list[float]:
        return self._probe.estimate_language_ratios(texts, [tag] * len(texts))

    def _estimate_samples(self, samples: list[_LanguageSample]) -> list[float]:
        texts, tags = zip(*samples, strict=True)
        return self._probe.estimate_language_ratios(texts, tags)


class YieldEstimator:
    """Estimates the yield of pages for one locale."""

    def __init__(self, plan: Plan, tag: str, probe: BatchedLanguageProbe) -> None:
        self._probe = probe
        self._tag = tag
        self._licenses = plan.licenses
        self._tokenizer = plan.tokenizer
        # A language that the probe does not know never exceeds _UNDECIDED_SHARE, so shares are relative to this.
        self._max_language_share = _UNDECIDED_SHARE
        self._text_hashes: set[int] = set()
        self._page_count = 0
        self._sampled_token_count = 0
        self._sampled_character_count = 0

    async def estimate_yield(self, tree: Document, host: str) -> PageYieldEstimate:
        prose = _extract_prose(tree)
        link_labels = ""
        if len(prose) < _MIN_PROSE_SAMPLE_LENGTH:
            # A page of links yields nothing, but its labels indicate the language of the linked pages.
            link_labels = " ".join(anchor.text for anchor in tree.select("a")[:_MAX_SAMPLED_LINKS])
        license_name = find_page_license(tree) if self._licenses else None
        return await self.estimate_text_yield(prose, host, link_labels, license_name)

    async def estimate_text_yield(
        self, prose: str, host: str, link_labels: str = "", license_name: str | None = None
    ) -> PageYieldEstimate:
        sample = _sample_text(f"{prose} {link_labels}" if link_labels else prose)
        if len(sample) < _MIN_SAMPLE_LENGTH:
            return PageYieldEstimate(language_share=None)
        language_share = await self._probe.estimate_share(sample, self._tag)
        if len(prose) < _MIN_DOCUMENT_BYTES and len(prose.encode()) < _MIN_DOCUMENT_BYTES:
            return PageYieldEstimate(language_share=language_share)
        self._max_language_share = max(self._max_language_share, language_share)
        relative_share = language_share / self._max_language_share
        if not relative_share or (self._licenses and not is_license_allowed(license_name, self._licenses)):
            return PageYieldEstimate(language_share=language_share)
        text_hash = hash(prose)
        is_new_on_host = self._add_if_new(text_hash ^ hash(host))
        if not self._add_if_new(text_hash):
            # A copy of another host's page yields nothing, but is no sign of a trap: mirrors would drop each other.
            return PageYieldEstimate(language_share=language_share, text_hash=text_hash, is_copy=not is_new_on_host)
        # An undecided page counts only as long as the probe has never confirmed the language.
        is_counted = not _is_undecided(language_share) or _is_undecided(self._max_language_share)
        return PageYieldEstimate(
            language_share=language_share,
            documents=int(is_counted and relative_share >= _MIN_DOCUMENT_SHARE),
            tokens=round(len(prose) * relative_share * self._estimate_tokens_per_character(prose)),
            text_hash=text_hash,
        )

    def discard_yield(self, estimate: PageYieldEstimate, host: str) -> PageYieldEstimate:
        """Return `estimate` for a page that is not content. A later page with the same prose is then not a copy."""
        # A copy has no tokens, and its hash belongs to the original.
        if not estimate.tokens:
            return estimate
        if estimate.text_hash is not None:
            self._text_hashes -= {estimate.text_hash, estimate.text_hash ^ hash(host)}
        return PageYieldEstimate(language_share=estimate.language_share)

    def match_target_language(self, labels: Sequence[str]) -> list[bool]:
        """Return whether each of `labels` is in the target language."""
        shares = self._probe.estimate_shares(labels, self._tag) if labels else []
        return [share > _UNDECIDED_SHARE + _UNDECIDED_TOLERANCE for share in shares]

    def _add_if_new(self, text_hash: int) -> bool:
        """Remember `text_hash`. Return False if an earlier page had the same text."""
        if len(self._text_hashes) > _MAX_TEXT_HASHES:
            self._text_hashes.clear()
        is_new = text_hash not in self._text_hashes
        self._text_hashes.add(text_hash)
        return is_new

    def _estimate_tokens_per_character(self, prose: str) -> float:
        self._page_count += 1
        if self._page_count <= _INITIAL_TOKENIZED_PAGES or self._page_count % _TOKENIZATION_INTERVAL == 0:
            prefix = prose[:_TOKENIZED_PREFIX_LENGTH]
            self._sampled_token_count += count_tokens(prefix, self._tokenizer)
            self._sampled_character_count += len(prefix)
        return self._sampled_token_count / self._sampled_character_count


def _is_undecided(language_share: float) -> bool:
    return abs(language_share - _UNDECIDED_SHARE) <= _UNDECIDED_TOLERANCE


def _extract_prose(tree: Document) -> str:
    paragraphs = (paragraph.text for paragraph in tree.select(_OUTERMOST_PARAGRAPHS))
    prose = " ".join(text for text in paragraphs if len(text) >= _MIN_PARAGRAPH_LENGTH)
    if len(prose) >= _SUFFICIENT_PROSE_LENGTH:
        return prose
    return max(prose, " ".join(filter(None, _iterate_long_texts(tree))), key=len)


def _iterate_long_texts(tree: Document) -> Iterator[str]:
    """Yield the body's text nodes that may be prose. This loop takes half the time of the equivalent XPath query."""
    body = tree.select_one("body")
    for node in body.descendants if body else ():
        if type(node) is Text and len(text := node.data) >= _MIN_PARAGRAPH_LENGTH:
            parent = node.parent
            if isinstance(parent, Element) and parent.tag not in _NON_PROSE_TAGS:
                yield text.strip()


def _sample_text(text: str) -> str:
    """Take a slice from each third of `text`, since many pages are only partly translated."""
    third_length = len(text) // 3
    if third_length > _SAMPLE_SLICE_LENGTH:
        offsets = (third_length // 2, third_length + third_length // 3, len(text) - third_length)
        text = " ".join(text[offset : offset + _SAMPLE_SLICE_LENGTH] for offset in offsets)
    return " ".join(text.split())
