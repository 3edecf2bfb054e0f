"""Marks the pages that have no text in the plan's languages, so that the `extract` stage skips them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

from vernacorpus_core.plan.model import Plan
from vernacorpus_core.text.langid.model_selection import LanguageModelSpec, choose_model
from vernacorpus_core.text.langid.prefilter import load_prefilter
from vernacorpus_core.text.parsing import PageTooLargeError, is_html
from vernacorpus_core.text.pdf import is_pdf
from vernacorpus_core.text.raw_text import read_raw_text
from vernacorpus_curation.filters.rules import LocaleBounds
from vernacorpus_curation.readers.record import Record, batch_records
from vernacorpus_curation.readers.shards import InputSpan
from vernacorpus_curation.stages.versions import compute_code_version

# Skipping pages of a smaller shard would save a second or two.
_MIN_SHARD_BYTES = 4 << 20
# A shorter text can go unnoticed among a page's menus.
_MIN_DETECTED_WORDS = 14
# The pages of a window are tested only if enough of a sample can be skipped. A plan that keeps most pages thus tests
# one in 16.
_WINDOW_RECORDS = 128
_WINDOW_BYTES = 48_000_000
_SAMPLE_SIZE = 8
_MIN_SKIPPED_SHARE = 3 / 8


@dataclass(frozen=True, slots=True)
class RecordPrefilter:
    model: LanguageModelSpec
    # Only for the task key. The `extract` stage does not import this module, so its own version does not cover it.
    code_version: str

    @classmethod
    def from_plan(cls, plan: Plan, bounds: LocaleBounds) -> Self | None:
        """Return None if the plan could keep a text that the prefilter would miss."""
        min_word_counts = [rules.get("min_words", 0) for by_label in bounds.values() for rules in by_label.values()]
        if not plan.language_prefilter or plan.has_all_locales or min(min_word_counts) < _MIN_DETECTED_WORDS:
            return None
        return cls(model=choose_model(plan)[0], code_version=compute_code_version(__name__))

    def applies_to(self, shard: Sequence[InputSpan]) -> bool:
        """The crawl has already chosen its pages by language, and its reports need the language of each."""
        size = sum(_MIN_SHARD_BYTES if span.end is None else span.end - span.start for span in shard)
        return size >= _MIN_SHARD_BYTES and not shard[0].is_crawled and any(span.may_hold_warc for span in shard)

    def load_models(self) -> None:
        load_prefilter(self.model)

    def __call__(self, records: Iterable[Record]) -> Iterator[Record]:
        """Yield each of `records`. A page that cannot be in a target language has `is_skipped` and no body."""
        for window in batch_records(records, max_count=_WINDOW_RECORDS, max_bytes=_WINDOW_BYTES):
            indexes = [index for index, record in enumerate(window) if _is_html_page(record)]
            sample = indexes[:: -(-len(indexes) // _SAMPLE_SIZE) or 1]
            skipped_indexes = self._find_skipped(window, sample)
            if len(skipped_indexes) >= _MIN_SKIPPED_SHARE * len(sample):
                skipped_indexes += self._find_skipped(window, sorted(set(indexes).difference(sample)))
                for index in skipped_indexes:
                    window[index] = replace(window[index], body=None, is_skipped=True)
            yield from window

    def _find_skipped(self, records: list[Record], indexes: list[int]) -> list[int]:
        texts = {}
        for index in indexes:
            # Extraction rejects such a page by name.
            with suppress(PageTooLargeError):
                texts[index] = read_raw_text(records[index].body or b"", records[index].content_type)
        is_candidate = load_prefilter(self.model).find_candidates(list(texts.values()))
        return list(compress(texts, ~is_candidate))


def _is_html_page(record: Record) -> bool:
    if not record.url or not record.body:
        return False
    return is_html(record.content_type) and not is_pdf(record.body, record.content_type)
