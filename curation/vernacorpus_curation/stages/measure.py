"""The `measure` stage: a page becomes one document per target language, which is split into words once.

An output row has the columns of `ExtractedPage`, `LanguagePortion`, `DocumentFields`, `Measurements` and `Signature`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import batched
from typing import Any, Self

import pyarrow as pa
import xxhash

from vernacorpus_core.plan.model import Plan
from vernacorpus_core.text.content import BlockKind
from vernacorpus_core.text.langid.labels import get_close_group
from vernacorpus_core.text.misdecoding import is_misdecoded
from vernacorpus_core.text.tokens import count_tokens, get_token_unit_name
from vernacorpus_core.text.words import split_texts
from vernacorpus_core.workspace.provenance import Provenance
from vernacorpus_curation.dedup.minhash import Signature, compute_signature, load_empty_minhash
from vernacorpus_curation.filters.measurements import Measurements, build_measurements_table, measure_document
from vernacorpus_curation.readers.record import RecordError
from vernacorpus_curation.stages.language_split import LanguagePortion, LanguageSettings, split_pages_by_language
from vernacorpus_curation.stages.record_guard import RecordGuard
from vernacorpus_curation.stages.runner import StageFile, StageOutput
from vernacorpus_curation.tables import merge_columns, to_table

_BATCH_DOCUMENTS = 32
_BATCH_PAGES = 128
_PAGE_COLUMNS = (
    "file_path",
    "position",
    "url",
    "stage",
    "reason",
    "detail",
    "blocks",
    "kinds",
    "captions",
    "provenance",
    "curated",
)
_UNIDENTIFIED = LanguagePortion(language="und", language_script="Zyyy", language_score=0.0, kept=[], block_scores=[])
_SELF_TEST_PAGE = dict.fromkeys(_PAGE_COLUMNS) | {
    "index": 0,
    "blocks": ["This paragraph shows that language identification and the measurements work on this machine."],
    "kinds": [BlockKind.PARAGRAPH],
    "provenance": Provenance()._asdict(),
}

# The `_PAGE_COLUMNS` of an extracted page, and its `index` in the part.
type _PageRow = dict[str, Any]


@dataclass(slots=True)
class DocumentFields:
    id: str
    # A bilingual page has two rows. Counting each page's first row counts input records.
    first_of_page: bool
    stage: str | None
    reason: str | None
    detail: str | None
    tokens: int = 0


@dataclass(slots=True)
class _PendingDocument:
    page_index: int
    portion: LanguagePortion
    fields: DocumentFields
    blocks: list[str]
    kinds: list[int]
    text: str
    signature: Signature = field(default_factory=Signature)
    measurements: Measurements | None = None


@dataclass(frozen=True, slots=True)
class MeasureSettings:
    languages: LanguageSettings
    # Other languages drop their images, and the captions with them.
    interleaved_languages: list[str]
    tokenizer: str
    # Only for the task key: it changes with the content of a tokenizer file.
    token_unit: str

    @classmethod
    def from_plan(cls, plan: Plan) -> Self:
        interleaved_languages = {
            code for tag in plan.interleaved_locales for code in plan.parsed_locales[tag].languages
        }
        return cls(
            languages=LanguageSettings.from_plan(plan),
            interleaved_languages=sorted(interleaved_languages),
            tokenizer=plan.tokenizer,
            token_unit=get_token_unit_name(plan.tokenizer),
        )

    def load_models(self) -> None:
        self.languages.model.load_identifier()
        count_tokens("", self.tokenizer)
        load_empty_minhash()


def measure_documents(output: StageOutput, part: StageFile, settings: MeasureSettings) -> None:
    pages = output.read(part)
    guard = RecordGuard[_PageRow, _PendingDocument](
        output=output,
        process_batch=partial(_measure_pages, settings=settings),
        get_name=_format_location,
        reject_item=partial(_reject_page, settings=settings),
        run_self_test=lambda: _add_measurements(_split_pages([_SELF_TEST_PAGE], settings), settings),
    )
    rows = pages.select(_PAGE_COLUMNS).append_column("index", pa.arange(0, len(pages))).to_pylist()
    documents = guard.process_items(rows)
    tables = (
        pages.take(pa.array([document.page_index for document in documents])),
        to_table([document.portion for document in documents], LanguagePortion),
        to_table([document.fields for document in documents], DocumentFields),
        to_table([document.signature for document in documents], Signature),
        build_measurements_table([document.measurements for document in documents]),
    )
    output.write(reduce(merge_columns, tables))


def _measure_pages(pages: Sequence[_PageRow], settings: MeasureSettings) -> list[_PendingDocument]:
    documents = _split_pages(pages, settings)
    for batch in batched(
        [document for document in documents if document.portion.is_target_language], _BATCH_DOCUMENTS, strict=False
    ):
        _add_measurements(batch, settings)
    return documents


def _add_measurements(documents: Sequence[_PendingDocument], settings: MeasureSettings) -> None:
    """Each step runs on all documents before the next one, which keeps its code in the CPU cache."""
    pairs = list(zip(documents, split_texts(document.text for document in documents), strict=True))
    for document, words in pairs:
        portion = document.portion
        document.measurements = measure_document(
            document.blocks, document.kinds, words, portion.language, portion.language_script
        )
    for document, words in pairs:
        document.signature = compute_signature(document.blocks, words)
        document.fields.tokens = count_tokens(document.text, settings.tokenizer, words)


def _split_pages(pages: Sequence[_PageRow], settings: MeasureSettings) -> list[_PendingDocument]:
    documents: list[_PendingDocument] = []
    for batch in batched(pages, _BATCH_PAGES, strict=False):
        page_portions = iter(split_pages_by_language([page for page in batch if not page["stage"]], settings.languages))
        for page in batch:
            documents += _make_documents(page, [_UNIDENTIFIED] if page["stage"] else next(page_portions), settings)
    return documents


def _make_documents(
    page: _PageRow, portions: list[LanguagePortion], settings: MeasureSettings
) -> Iterator[_PendingDocument]:
    for portion_index, portion in enumerate(portions):
        if page["captions"] and portion.language not in settings.interleaved_languages:
            portion = replace(portion, kept=sorted(set(portion.kept).difference(page["captions"])) or portion.kept)
        curated_id = _get_curated_id(page, portion)
        if curated_id:
            # The first curation has removed other languages, and could still tell code by its markup.
            portion = replace(portion, kept=list(range(len(page["blocks"]))))
        blocks = [page["blocks"][index] for index in portion.kept]
        text = "\n".join(blocks)
        fields = DocumentFields(
            id=curated_id or xxhash.xxh3_128_hexdigest(f"{page['url']}\n{portion.language}\n{text}".encode()),
            first_of_page=portion_index == 0,
            stage=page["stage"],
            reason=page["reason"],
            detail=page["detail"],
        )
        if not portion.is_target_language and not fields.stage:
            fields.stage = "language"
            fields.reason = "other_language"
            fields.detail = f"{portion.language}_{portion.language_script}"
        if not fields.stage and is_misdecoded(text, portion.language):
            fields.stage = "extract"
            fields.reason = "damaged_text"
            fields.detail = "its letters show that it was decoded with the wrong encoding"
        kinds = [page["kinds"][index] for index in portion.kept]
        yield _PendingDocument(
            page_index=page["index"], portion=portion, fields=fields, blocks=blocks, kinds=kinds, text=text
        )


def _get_curated_id(page: _PageRow, portion: LanguagePortion) -> str | None:
    """Return the id that `page` has in our corpus, if it is from there and `portion` is in the same language."""
    curated = page["curated"]
    return curated["id"] if curated and portion.language in get_close_group(curated["language"]) else None


def _format_location(page: _PageRow) -> str:
    return f"{page['file_path']}, {page['position']}"


def _reject_page(page: _PageRow, error: RecordError, settings: MeasureSettings) -> _PendingDocument:
    rejection = {"stage": "read", "reason": error.reason, "detail": f"{_format_location(page)}: {error.detail}"}
    return _split_pages([page | rejection], settings)[0]
