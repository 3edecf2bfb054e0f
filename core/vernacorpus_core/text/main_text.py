"""Extracts the main content of HTML pages. This is the entry point to the `extraction` package."""

from collections.abc import Sequence
from typing import NamedTuple

from turbohtml import Document

from vernacorpus_core.text.content import Content
from vernacorpus_core.text.extraction.assembly import assemble_content
from vernacorpus_core.text.extraction.comment_threads import relabel_comment_threads
from vernacorpus_core.text.extraction.features import BatchFeatures, compute_features
from vernacorpus_core.text.extraction.labels import EncodedLabels
from vernacorpus_core.text.extraction.layout import Floats
from vernacorpus_core.text.extraction.metadata import PageMetadata, clean_line
from vernacorpus_core.text.extraction.network import BlockClassifier, load_default_classifier
from vernacorpus_core.text.extraction.page_classifier import (
    MIN_NON_CONTENT_PROBABILITY,
    PageInput,
    build_page_input,
    choose_page_types,
    compute_type_probabilities,
)
from vernacorpus_core.text.extraction.preparation import PreparedPage, prepare_page
from vernacorpus_core.text.extraction.selection import MIN_SCORE_BY_TYPE, select_blocks
from vernacorpus_core.text.opt_outs import read_page_rights
from vernacorpus_core.text.page_types import PageType
from vernacorpus_core.text.parsing import decode_text, is_plain_text, parse_html
from vernacorpus_core.text.pdf import extract_pdf, is_pdf

# The type of a page that has no text at all.
_EMPTY_PAGE_TYPE = PageType.UTILITY


class ScoredBatch(NamedTuple):
    """The models' output for pages that have at least one block. Cross-validation applies several thresholds to it."""

    pages: Sequence[PreparedPage]
    features: BatchFeatures
    labels: EncodedLabels
    block_scores: Floats
    type_probabilities: Floats
    page_input: PageInput

    def choose_types(self, min_non_content_probability: float = MIN_NON_CONTENT_PROBABILITY) -> list[PageType]:
        return choose_page_types(
            self.pages,
            self.features,
            scores=self.block_scores,
            probabilities=self.type_probabilities,
            page_input=self.page_input,
            min_non_content_probability=min_non_content_probability,
        )


def extract(body: bytes, *, url: str, content_type: str | None = None) -> Content:
    """Return the main text, title, date, images, type and opt-outs of `body`: an HTML page, a PDF or a text file.

    Image URLs are resolved against `url`, and the charset in `content_type` is used for decoding.
    Raises `UserError` if the page exceeds a size limit, or is a PDF without readable text.
    """
    if is_pdf(body, content_type):
        return extract_pdf(body)
    if is_plain_text(content_type):
        return Content.from_text(decode_text(body, content_type))
    tree = parse_html(body, content_type)
    # Extraction removes the elements that declare opt-outs.
    rights = read_page_rights((), tree, url)
    content = extract_content(tree, url)
    content.opt_outs = rights.list_signal_names()
    return content


def extract_content(tree: Document, url: str) -> Content:
    """Extract the content of a parsed page. This modifies `tree`."""
    return extract_contents([prepare_page(tree, url)])[0]


def classify_page_type(tree: Document, url: str, metadata: PageMetadata | None = None) -> PageType:
    """Return the type of a parsed page. This modifies `tree`, and raises `PageTooLargeError` as extraction does."""
    page = prepare_page(tree, url, metadata)
    return score_batch([page], load_default_classifier()).choose_types()[0] if page.outline.texts else _EMPTY_PAGE_TYPE


def extract_contents(
    pages: Sequence[PreparedPage], classifier: BlockClassifier | None = None, *, all_images: bool = True
) -> list[Content]:
    """Extract the content of each page. Batches are faster, because NumPy's call overhead dominates for one page.

    Without `all_images`, the text is the same, but `images` is only a sample, as `select_images` describes.
    """
    text_pages = [page for page in pages if page.outline.texts]
    text_contents = iter(
        _extract_batch(text_pages, classifier or load_default_classifier(), all_images=all_images) if text_pages else ()
    )
    contents = [next(text_contents) if page.outline.texts else Content(page_type=_EMPTY_PAGE_TYPE) for page in pages]
    for page, content in zip(pages, contents, strict=True):
        content.published = page.published
        content.license = page.license
        if page.titles:
            content.title = page.titles[0]
    return contents


def score_batch(pages: Sequence[PreparedPage], classifier: BlockClassifier) -> ScoredBatch:
    features = compute_features(pages)
    labels = classifier.vocabulary.encode_pages(pages)
    scores = classifier.score_blocks(features, labels)
    if threads := relabel_comment_threads(pages, features, scores):
        # A relabelled page has a declared type, so this recurses only once.
        return score_batch([threads.get(index, page) for index, page in enumerate(pages)], classifier)
    page_input = build_page_input(pages, features, labels, scores, classifier.vocabulary.word_count)
    return ScoredBatch(
        pages=pages,
        features=features,
        labels=labels,
        block_scores=scores,
        type_probabilities=compute_type_probabilities(classifier.weights, page_input),
        page_input=page_input,
    )


def _extract_batch(pages: Sequence[PreparedPage], classifier: BlockClassifier, *, all_images: bool) -> list[Content]:
    batch = score_batch(pages, classifier)
    features = batch.features
    page_types = batch.choose_types()
    outlines = [page.outline for page in batch.pages]
    candidate_labels = classifier.vocabulary.find_boilerplate_labels(batch.labels)
    keep_masks = select_blocks(outlines, features, batch.block_scores, candidate_labels, page_types, MIN_SCORE_BY_TYPE)
    contents = []
    results = zip(pages, keep_masks, features.headline_indexes, page_types, strict=True)
    for page, keep_mask, headline_index, page_type in results:
        content = assemble_content(page.outline, keep_mask, page.base_url, all_images=all_images)
        content.page_type = page_type
        if headline_index is not None and not page.titles:
            content.title = clean_line(page.outline.raw_texts[headline_index])
        contents.append(content)
    return contents
