"""Converts labelled pages to training examples, which have a target and a loss weight for each block."""

import random
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from turbohtml import Document, Element

from benchmarks.extraction_pages import LabelledPage, list_eight_grams, remove_whitespace, split_words
from vernacorpus_core.text.extraction.features import compute_features
from vernacorpus_core.text.extraction.outline import Outline
from vernacorpus_core.text.extraction.preparation import PreparedPage, prepare_page
from vernacorpus_core.text.page_types import PageType
from vernacorpus_core.text.parsing import parse_html

# The loss weight of a block that only other extractors labelled, relative to one with a gold label.
_WEAK_LABEL_WEIGHT = 0.35


class TrainingExample(NamedTuple):
    page: PreparedPage
    targets: np.ndarray
    weights: np.ndarray
    # Each block's size as a fraction of the gold text's, for the F1 loss. All are zero if that text is not known.
    relative_sizes: np.ndarray
    # The page has one of these types.
    page_types: tuple[PageType, ...]


def run_reference_extractors(page: LabelledPage) -> list[str]:
    """Return the output of two other extractors. It labels the blocks that the page's gold snippets do not cover."""
    if "text" in page.gold:
        return []
    import trafilatura

    trafilatura_text = trafilatura.extract(page.body, include_comments=False) or ""
    return [trafilatura_text, parse_html(page.body, page.content_type).main_text()]


def build_example(tree: Document, gold: dict[str, Any], reference_texts: list[str]) -> TrainingExample | None:
    page = prepare_page(tree, gold["url"])
    if not page.outline.texts:
        return None
    texts = [remove_whitespace(text) for text in page.outline.texts]
    features = compute_features([page])
    sizes = features.sizes
    relative_sizes = np.zeros(len(texts))
    if "text" in gold:
        targets = (
            _match_words(page.outline, gold["text"]) if "page_type" in gold else _match_blocks(texts, gold["text"])
        )
        main_size = max(sizes @ targets, 300)
        weights = np.minimum(np.sqrt(sizes / 100), 2) + np.minimum(6 * sizes / main_size, 6)
        if gold.get("is_text_partial"):
            # The gold text lacks the headings, tables and captions between its paragraphs.
            is_enclosed = (np.maximum.accumulate(targets) > 0) & (np.maximum.accumulate(targets[::-1])[::-1] > 0)
            weights[is_enclosed & (targets == 0)] = 0
        elif targets.any():
            relative_sizes = sizes / (sizes @ targets)
    elif "with" in gold:
        targets, weights = _label_from_snippets(texts, sizes, gold, reference_texts)
    else:
        # Only the page's type is known.
        targets = np.zeros(len(texts))
        weights = np.zeros(len(texts))
    if (headline_index := features.headline_indexes[0]) is not None:
        weights[headline_index] = 0
    # Limit the weight of very long pages.
    weights *= min(1, 25 / (weights @ targets + 1)) ** 0.5
    weights *= min(1, 150 / (weights.sum() + 1))
    # The elements would keep the whole tree in memory.
    outline = replace(page.outline, block_ranges={}, collapsed_elements={}, images=[])
    return TrainingExample(
        page=page._replace(outline=outline),
        targets=targets.astype(np.float32),
        weights=weights.astype(np.float32),
        relative_sizes=relative_sizes.astype(np.float32),
        page_types=get_page_types(gold),
    )


def get_page_types(gold: dict[str, Any]) -> tuple[PageType, ...]:
    """Return the types that are right for a page. WCXB's collections are listings, and the other sets hold articles."""
    if "page_types" in gold:
        return tuple(gold["page_types"])
    return (PageType(gold.get("page_type", "article").replace("collection", "listing")),)


def _match_words(outline: Outline, main_text: str) -> np.ndarray:
    """Return the fraction of each block's words that are in `main_text`, which may reorder and abridge the blocks."""
    main_words = split_words(main_text)
    main_trigrams = set(zip(main_words, main_words[1:], main_words[2:], strict=False))
    main_lines = {tuple(split_words(line)) for line in main_text.splitlines()}
    texts = list(outline.texts)
    for index, element in outline.collapsed_elements.items():
        texts[index] = " ".join(element.stripped_strings)
    block_words = [split_words(text) for text in texts]
    words = [word for words in block_words for word in words]
    is_trigram_start = [trigram in main_trigrams for trigram in zip(words, words[1:], words[2:], strict=False)]
    is_covered = np.convolve([*is_trigram_start, 0, 0], [1, 1, 1])[: len(words)] > 0
    offsets = np.cumsum([0, *map(len, block_words)])
    coverages = np.array([is_covered[start:end].mean() if end > start else 0 for start, end in pairwise(offsets)])
    is_line = np.array([bool(words) and tuple(words) in main_lines for words in block_words])
    # Each word of `main_text` is credited once, to the block that matches best, so that copies are not main text.
    remaining_counts = Counter(main_words)
    targets = np.zeros(len(texts))
    neighbour_coverages = np.convolve(coverages, [1, 1, 1])[1:-1]
    for index in np.argsort(-(coverages + is_line + 0.1 * (neighbour_coverages > 1.5)), kind="stable"):
        if coverages[index] < 0.3 and not is_line[index]:
            continue
        matched_counts = Counter(block_words[index]) & remaining_counts
        fraction = matched_counts.total() / len(block_words[index])
        if fraction > 0.3:
            remaining_counts.subtract(matched_counts)
            targets[index] = min(fraction / 0.9, 1)
    return targets


def _match_blocks(texts: list[str], main_text: str) -> np.ndarray:
    """Return whether each of the block `texts` is part of `main_text`."""
    full_text = remove_whitespace(main_text)
    main_ngrams = set(list_eight_grams(full_text))
    lines = {remove_whitespace(line) for line in main_text.splitlines()}
    is_match = np.zeros(len(texts), bool)
    short_indexes = []
    for index, text in enumerate(texts):
        if len(text) >= 30:
            ngrams = list_eight_grams(text)
            is_match[index] = sum(ngram in main_ngrams for ngram in ngrams) > 0.7 * len(ngrams)
        elif text in full_text:
            short_indexes.append(index)
    # A menu item's words can also occur in the article, so a short block must be adjacent to a matching block.
    for indexes, step in ((short_indexes, -1), (short_indexes[::-1], 1)):
        for index in indexes:
            if 0 <= (neighbour := index + step) < len(texts) and is_match[neighbour]:
                context = texts[neighbour][-10:] + texts[index] if step < 0 else texts[index] + texts[neighbour][:10]
                is_match[index] |= context in full_text or texts[index] in lines
    return is_match


def _label_from_snippets(
    texts: list[str], sizes: np.ndarray, gold: dict[str, Any], reference_texts: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return targets and weights, from a vote of the two reference extractors and the span of the gold snippets."""
    first_matches, second_matches = (_match_blocks(texts, reference_text) for reference_text in reference_texts)
    positive_snippets = _locate_snippets(texts, gold["with"])
    negative_snippets = _locate_snippets(texts, gold["without"])
    positive_indexes = [indexes[0] for indexes in positive_snippets if len(indexes) == 1]
    is_in_span = np.zeros(len(texts), bool)
    if positive_indexes:
        is_in_span[min(positive_indexes) : max(positive_indexes) + 1] = True
    votes = first_matches.astype(int) + second_matches + is_in_span
    targets = votes >= 2
    confidence = np.choose(votes, [1.0, 0.15, 0.6, 1.0])
    # Where the vote keeps a negative snippet, it is unreliable nearby, and for the rest of the page if past the span.
    for index in (index for indexes in negative_snippets for index in indexes if targets[index]):
        confidence[max(index - 3, 0) : index + 4] *= 0.3
        if positive_indexes and index > max(positive_indexes):
            confidence[index:][targets[index:]] = 0
    if any(not (first_matches[index] or second_matches[index]) for index in positive_indexes):
        confidence[~targets] *= 0.3
    weights = _WEAK_LABEL_WEIGHT * confidence * np.minimum(np.sqrt(sizes / 100), 2)
    for indexes in negative_snippets:
        targets[indexes] = False
        weights[indexes] = 2 / max(len(indexes), 1)
    for indexes in positive_snippets:
        best_indexes = [index for index in indexes if votes[index] == votes[indexes].max()]
        targets[best_indexes] = True
        weights[best_indexes] = 2 / max(len(best_indexes), 1)
    return targets, weights


def _locate_snippets(texts: list[str], snippets: list[str]) -> list[list[int]]:
    """Return, for each snippet, the indexes of the blocks in which it occurs."""
    full_text = "".join(texts)
    block_ends = np.cumsum([len(text) for text in texts])
    locations = []
    for snippet in filter(None, map(remove_whitespace, snippets)):
        indexes = set()
        start = full_text.find(snippet)
        while start >= 0:
            first_index, last_index = block_ends.searchsorted([start, start + len(snippet) - 1], "right")
            indexes.update(range(first_index, last_index + 1))
            start = full_text.find(snippet, start + len(snippet))
        locations.append(sorted(indexes))
    return locations


def degrade_markup(tree: Document, rng: random.Random) -> Document:
    """Replace semantic markup in `tree` at random with the generic markup of older sites, for data augmentation."""
    for element in tree.select("article, main, section, aside, header, footer, nav, figure, figcaption"):
        element.tag = "div"
    for element in tree.select("[role], [itemprop]"):
        element.attrs.pop("role", None)
        element.attrs.pop("itemprop", None)
    if rng.random() < 0.6:
        tree.remove("meta, script")
    if rng.random() < 0.4:
        for element in tree.select("h1, h2, h3, h4"):
            element.wrap_children(Element("b"))
            element.tag = "div"
    if rng.random() < 0.3:
        for element in tree.select("ul, li"):
            element.tag = "div"
    if rng.random() < 0.4:
        for element in tree.select("p:not([class])"):
            element.insert_before(Element("br"))
            element.insert_after(Element("br"))
            element.unwrap()
    if rng.random() < 0.3:
        for element in tree.select("div"):
            element.tag = rng.choice(("td", "table", "div"))
    if rng.random() < 0.5:
        for element in tree.select("[class], [id]"):
            # These classes must remain, so that pruning still removes hidden text.
            if not element.matches(".sr-only, .screen-reader-text, .visually-hidden, .hidden"):
                element.attrs.pop("class", None)
                element.attrs.pop("id", None)
    return tree
