"""Fits the neural network that scores two texts as translations, and writes model.json.

python tools/fit_translations.py [DATA]

The examples are the index's candidate pairs in sets with known originals. The languages of the news benchmark and half
of LibreOffice's help pages are held out.
"""

import itertools
import json
import random
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow.parquet as pq
from scipy.optimize import minimize

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT / "benchmarks"))

from translation_sets import (  # noqa: E402
    DEBIAN_HANDBOOK_DIRECTORY,
    LIBREOFFICE_HELP_DIRECTORY,
    ParallelCorpus,
    is_training_page,
    load_manual,
    load_news,
    make_excerpts,
    make_random_texts,
    sample_input,
)
from translations import run_curation  # noqa: E402

from vernacorpus_curation.translations import index, linking  # noqa: E402
from vernacorpus_curation.translations.alignment import compute_pair_features  # noqa: E402

HIDDEN_UNIT_COUNT = 12
WEIGHT_DECAY = 1.5
NEWS_LOCALE_GROUPS = [
    {"deu": "de", "rus": "ru", "zho-CN": "zh-Hans", "tur": "tr", "hin": "hi", "swa": "sw"},
    {"hun": "hu", "arb": "ar", "tha": "th", "ces": "cs", "tam": "ta", "ind": "id"},
    {"lit": "lt", "ell": "el", "heb": "he", "amh": "am", "spa": "es", "kat": "ka"},
]


def make_shuffled_paragraph_texts(corpus: ParallelCorpus, seed: int, count: int = 250) -> ParallelCorpus:
    """Make negative examples from random paragraphs. Many pairs share a few, as news articles share quotations."""
    rng = random.Random(seed)

    def make_texts(pages: list[list[str]]) -> list[list[str]]:
        paragraphs = [paragraph for page in pages for paragraph in page]
        return [rng.sample(paragraphs, rng.randint(8, 24)) for _ in range(count)]

    return _make_unrelated_corpus(corpus, make_texts)


def make_uniform_length_texts(corpus: ParallelCorpus, seed: int, count: int = 60) -> ParallelCorpus:
    """Make negative examples from plain sentences of similar length, so that any two of them align well."""
    rng = random.Random(seed)

    def make_texts(pages: list[list[str]]) -> list[list[str]]:
        plain_sentences = sorted(
            {paragraph for page in pages for paragraph in page if not re.search(r'[\d"“„«?!]', paragraph)}, key=len
        )
        uniform_texts = []
        for _ in range(count):
            width = rng.randint(len(plain_sentences) // 4, len(plain_sentences) // 2)
            start = rng.randrange(len(plain_sentences) - width)
            sentences = rng.sample(plain_sentences[start : start + width], rng.randint(12, 40))
            uniform_texts.append([paragraph.capitalize() for paragraph in sentences])
        return uniform_texts

    return _make_unrelated_corpus(corpus, make_texts)


def _make_unrelated_corpus(
    corpus: ParallelCorpus, make_texts: Callable[[list[list[str]]], list[list[str]]]
) -> ParallelCorpus:
    """Apply `make_texts` to the pages of each language separately."""
    translations = {
        (f"{locale} {text_index}", locale): text
        for locale in corpus.locales
        for text_index, text in enumerate(
            make_texts([page for key, page in corpus.translations.items() if key[1] == locale])
        )
    }
    return ParallelCorpus(
        locales=corpus.locales,
        originals={},
        translations=translations,
        unrelated=make_texts(list(corpus.originals.values())),
    )


def load_training_sets(data_directory: Path) -> list[ParallelCorpus]:
    sets = [
        load_news(data_directory, locales, 4, per_paragraph)
        for locales in NEWS_LOCALE_GROUPS
        for per_paragraph in (1, 1, 3)
    ]
    # Short texts align by coincidence more often, and most pages have no translation.
    excerpt_settings = enumerate(itertools.product(sets, (True, False, False)))
    sets += [make_excerpts(corpus, seed, translated) for seed, (corpus, translated) in excerpt_settings]
    sets += [
        make_random_texts(data_directory, list(locales.values()), seed, 1000)
        for seed, locales in enumerate(NEWS_LOCALE_GROUPS)
    ]
    for seed, locales in enumerate(NEWS_LOCALE_GROUPS):
        articles = load_news(data_directory, locales)
        sets += [make_shuffled_paragraph_texts(articles, seed), make_uniform_length_texts(articles, seed)]
    sets.append(load_manual(DEBIAN_HANDBOOK_DIRECTORY, "en-US", ["ja-JP", "zh-CN", "ru-RU", "fr-FR", "fa-IR"], 300))
    help_pages = load_manual(LIBREOFFICE_HELP_DIRECTORY, "en-US", ["de", "pl", "ja", "km"], 300)
    training_pages = {key: page for key, page in help_pages.translations.items() if is_training_page(key[0])}
    return sets + [help_pages._replace(translations=training_pages)] * 4


def extract_examples(corpus: ParallelCorpus, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the features of each candidate pair, and whether it is a translation."""
    sample = sample_input(corpus, seed)
    with (
        tempfile.TemporaryDirectory() as directory,
        patch.object(linking, "compute_log_odds", return_value=0.0),
        patch.multiple(index, MIN_ENGLISH_VOTE=0.03, MIN_NON_ENGLISH_VOTE=0.1),
    ):
        stages = run_curation(corpus, sample, Path(directory)) / "stages"
        candidates = pq.read_table(list(map(str, stages.glob("dedup/attach_profiles/*.parquet"))))
    candidates = linking.sort_by_pair(candidates)
    profiles = linking.read_profiles(candidates)
    names = np.array([sample.names[url] for url in candidates["url"].to_pylist()])
    features = np.array([compute_pair_features(*pair) for pair in itertools.batched(profiles, 2, strict=True)])
    return features, names[::2] == names[1::2]


def fit_model(features: np.ndarray, labels: np.ndarray) -> list:
    mean = features.mean(axis=0)
    deviation = features.std(axis=0) + 1e-9
    inputs = (features - mean) / deviation
    feature_count = features.shape[1]

    def unpack_layers(parameters):
        hidden_weights, hidden_biases, output_weights, output_bias = np.split(
            parameters, np.cumsum([feature_count * HIDDEN_UNIT_COUNT, HIDDEN_UNIT_COUNT, HIDDEN_UNIT_COUNT])
        )
        return hidden_weights.reshape(feature_count, HIDDEN_UNIT_COUNT), hidden_biases, output_weights, output_bias[0]

    def compute_loss(parameters):
        hidden_weights, hidden_biases, output_weights, output_bias = unpack_layers(parameters)
        activations = np.tanh(inputs @ hidden_weights + hidden_biases)
        log_odds = activations @ output_weights + output_bias
        error = 1 / (1 + np.exp(-log_odds)) - labels
        hidden_error = np.outer(error, output_weights) * (1 - activations**2)
        gradients = [
            (inputs.T @ hidden_error + 8 * WEIGHT_DECAY * hidden_weights).ravel(),
            hidden_error.sum(0),
            activations.T @ error + WEIGHT_DECAY * output_weights / 4,
            [error.sum()],
        ]
        penalty = WEIGHT_DECAY * (4 * (hidden_weights**2).sum() + (output_weights**2).sum() / 8)
        cross_entropy = (np.logaddexp(0, log_odds) - labels * log_odds).sum()
        return cross_entropy + penalty, np.concatenate(gradients)

    start = np.random.default_rng(0).normal(0, 0.1, (feature_count + 2) * HIDDEN_UNIT_COUNT + 1)
    hidden_weights, hidden_biases, output_weights, output_bias = unpack_layers(
        minimize(compute_loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 400}).x
    )
    hidden_weights = hidden_weights / deviation[:, None]
    return [
        np.round(layer, 4).tolist()
        for layer in (hidden_weights, hidden_biases - mean @ hidden_weights, output_weights, output_bias)
    ]


def main() -> None:
    data_directory = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data")
    example_sets = [
        extract_examples(corpus, 1000 + set_index)
        for set_index, corpus in enumerate(load_training_sets(data_directory))
    ]
    features, labels = map(np.concatenate, zip(*example_sets, strict=True))
    print(f"{len(labels):,} pairs, {labels.sum():,} of them translations")
    model_path = ROOT / "curation/vernacorpus_curation/translations/model.json"
    model_path.write_text(json.dumps(fit_model(features, labels)) + "\n")


if __name__ == "__main__":
    main()
