"""Trains the main-text and page type models, or cross-validates them by site. Needs SciPy and trafilatura.

python -m tools.extraction.train DATA --applications PAGES             writes extraction/model.npz
python -m tools.extraction.train DATA --applications PAGES --folds 5   scores the sites that each fold held out
"""

import argparse
import json
import random
import zlib
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.extraction_pages import (
    HELD_OUT_SOURCES,
    LabelledPage,
    read_labelled_pages,
    read_typed_pages,
)
from benchmarks.inputs import DEFAULT_DATA
from tools.extraction.application_pages import APPLICATION_SOURCE, read_application_pages
from tools.extraction.cross_validation import run_trial, summarise_trials
from tools.extraction.examples import (
    TrainingExample,
    build_example,
    degrade_markup,
    get_page_types,
    run_reference_extractors,
)
from tools.extraction.fitting import build_vocabulary, fit_network
from tools.extraction.synthetic_pages import SyntheticPageGenerator
from tools.extraction.type_fitting import build_type_dataset, fit_type_classifier
from vernacorpus_core.text.extraction.network import MODEL_FILE, BlockClassifier
from vernacorpus_core.text.page_types import PageType
from vernacorpus_core.text.parsing import parse_html
from vernacorpus_core.text.urls import get_site

EPOCH_COUNT = 14
SYNTHETIC_PAGE_COUNT = 2400
# The pages of a generator or an application are alike, so an epoch has only this many of them.
SYNTHETIC_PAGES_PER_EPOCH = 400
PAGES_PER_APPLICATION_AND_EPOCH = 10
# Relative to a page of WCXB, whose type a person has reviewed.
_OTHER_TYPE_LABEL_WEIGHT = 0.35


class TrainingPage(NamedTuple):
    page: LabelledPage
    site: str
    # The unmodified page is first. Each epoch samples one variant.
    variants: list[TrainingExample]


def build_training_page(page: LabelledPage) -> TrainingPage:
    site = get_site(page.gold["url"])
    if page.gold["source"] in HELD_OUT_SOURCES:
        return TrainingPage(page=page, site=site, variants=[])
    reference_texts = [] if "page_types" in page.gold else run_reference_extractors(page)
    original = build_example(parse_html(page.body, page.content_type), page.gold, reference_texts)
    degraded_tree = degrade_markup(parse_html(page.body, page.content_type), random.Random(page.gold["url"]))
    degraded = build_example(degraded_tree, page.gold, reference_texts)
    variants = [original, original, degraded or original] if original else []
    return TrainingPage(page=page, site=site, variants=variants)


def build_synthetic_examples(pages: list[TrainingPage], seed: int) -> list[TrainingExample]:
    golds = [page.page.gold for page in pages if page.variants]
    articles = [gold["text"] for gold in golds if "text" in gold and get_page_types(gold) == (PageType.ARTICLE,)]
    generator = SyntheticPageGenerator(articles, random.Random(seed))
    synthetic_pages = (generator.generate_page() for _ in range(SYNTHETIC_PAGE_COUNT))
    return list(filter(None, (build_example(parse_html(html.encode()), gold, []) for html, gold in synthetic_pages)))


def train_block_classifier(
    pages: list[TrainingPage], synthetic_examples: list[TrainingExample], seed: int
) -> dict[str, np.ndarray]:
    examples_by_site = defaultdict(list)
    application_examples = defaultdict(list)
    variants_by_page = []
    for page in pages:
        examples_by_site[page.site] += page.variants[:1]
        if page.page.gold["source"] != APPLICATION_SOURCE:
            variants_by_page.append(page.variants)
        elif "text" in page.page.gold:
            application_examples[page.site] += page.variants
    examples_by_site |= {f"synthetic {index}": [example] for index, example in enumerate(synthetic_examples[:600])}
    variants_by_page += [*application_examples.values()] * PAGES_PER_APPLICATION_AND_EPOCH
    variants_by_page += [synthetic_examples] * SYNTHETIC_PAGES_PER_EPOCH
    return fit_network(variants_by_page, build_vocabulary(examples_by_site), EPOCH_COUNT, seed)


def list_type_examples(
    pages: list[TrainingPage], synthetic_examples: list[TrainingExample]
) -> tuple[list[TrainingExample], np.ndarray]:
    """Return the page type classifier's examples and their sample weights."""
    examples = list(synthetic_examples)
    weights = [_OTHER_TYPE_LABEL_WEIGHT] * len(examples)
    for page in pages:
        weight = 1 if "page_type" in page.page.gold else _OTHER_TYPE_LABEL_WEIGHT
        examples += [page.variants[0], page.variants[-1]]
        weights += [weight, weight / 3]
    return examples, np.array(weights)


def train_models(pages: list[TrainingPage], seed: int = 0) -> dict[str, np.ndarray]:
    """Return the arrays of a model file."""
    pages = [page for page in pages if page.variants]
    synthetic_examples = build_synthetic_examples(pages, seed)
    arrays = train_block_classifier(pages, synthetic_examples, seed)
    examples, sample_weights = list_type_examples(pages, synthetic_examples)
    return arrays | fit_type_classifier(build_type_dataset(examples, BlockClassifier(arrays)), sample_weights, seed)


def get_fold(page: TrainingPage, fold_count: int) -> int:
    return zlib.crc32(page.site.encode()) % fold_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--applications", type=Path, required=True, help="the directory of saved application pages")
    parser.add_argument("--folds", type=int)
    arguments = parser.parse_args()
    page_sets = (
        read_typed_pages(arguments.data),
        read_labelled_pages(arguments.data),
        read_application_pages(arguments.applications),
    )
    pages = [build_training_page(page) for page_set in page_sets for page in page_set]
    if not arguments.folds:
        np.savez_compressed(MODEL_FILE, **train_models(pages))
        return
    trials = []
    for fold in range(arguments.folds):
        classifier = BlockClassifier(train_models([page for page in pages if get_fold(page, arguments.folds) != fold]))
        test_pages = [page.page for page in pages if get_fold(page, arguments.folds) == fold]
        trials += [run_trial(page, fold, classifier) for page in test_pages]
    print(json.dumps(summarise_trials(trials), indent=1))


if __name__ == "__main__":
    main()
