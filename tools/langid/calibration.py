"""Fits the network that gives the built-in identifier's confidence, on text that the models were not trained on."""

import base64
import random
from collections.abc import Iterator
from itertools import batched
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit
from training_data import Label

from vernacorpus_core.text.langid.labels import UNKNOWN, get_close_group
from vernacorpus_core.text.langid.ngram.confidence import MIN_FIT_LOG_SIZE, compute_evidence, sum_word_fits
from vernacorpus_core.text.langid.ngram.features import extract_features
from vernacorpus_core.text.langid.ngram.identifier import FAST_SEARCH, THOROUGH_SEARCH
from vernacorpus_core.text.langid.ngram.ranking import Ranker

_EXAMPLES_PER_LABEL = 110
# The shares of the examples whose language is hidden from the identifier, and that are turned into noise.
_HIDDEN_LANGUAGE_SHARE = 0.12
_NOISE_SHARE = 0.05
_HIDDEN_UNITS = 16
_WEIGHT_DECAY = 2e-5
_WRONG_ENCODINGS = ("cp1252", "cp1251", "koi8-r", "cp1253", "cp1256", "gbk", "shift_jis", "cp874")


class Example(NamedTuple):
    text: str
    language: str
    is_hidden: bool


def generate_examples(texts_by_label: dict[Label, list[str]], rng: random.Random) -> Iterator[Example]:
    """Yield phrases, sentences and paragraphs of each language, and noise that is made from them."""
    all_words = [word for texts in texts_by_label.values() for text in texts[:50] for word in text.split()[1:]]
    names = [word for word in all_words if word.istitle() and word.isascii()]
    for (language, _), texts in texts_by_label.items():
        for _ in range(_EXAMPLES_PER_LABEL if len(texts) >= 10 else 0):
            text = " ".join(rng.sample(texts, rng.choice([1, 1, 1, 1, 2, 4, 10])))
            if rng.random() < 0.2:
                text = " ".join(text.split()[: rng.randint(1, 8)])
            if rng.random() < _NOISE_SHARE:
                noise = _make_noise(text, names, rng)
                yield Example(text=noise, language=language if noise == text else UNKNOWN, is_hidden=False)
            else:
                yield Example(text=text, language=language, is_hidden=rng.random() < _HIDDEN_LANGUAGE_SHARE)


def _make_noise(text: str, names: list[str], rng: random.Random) -> str:
    match rng.randrange(4):
        case 0:
            return "".join(rng.sample(text, len(text)))
        case 1:
            return ", ".join(rng.choices(names, k=len(text) // 8 + 2))
        case 2 if sum(map(str.isascii, text)) < len(text) / 2:
            encoding, wrong_encoding = rng.sample(_WRONG_ENCODINGS, 2)
            data = text.encode(encoding, "ignore")
            return (data if len(data) > 0.9 * len(text) else text.encode()).decode(wrong_encoding, "replace")
        case _:
            return base64.b64encode(rng.randbytes(len(text))).decode()


def fit_network(ranker: Ranker, examples: list[Example]) -> NDArray[np.float64]:
    groups = np.array([get_close_group(language)[0] for language in ranker.models.columns["language"].tolist()])
    evidence_batches = []
    outcome_batches = []
    for batch_index, batch in enumerate(batched(examples, 100, strict=False)):
        search = FAST_SEARCH if batch_index % 2 else THOROUGH_SEARCH
        features = extract_features([search.sample(example.text) for example in batch])
        expected_groups = np.array([get_close_group(example.language)[0] for example in batch])
        is_hidden = np.array([example.is_hidden for example in batch])
        votes = ranker.count_votes(features)
        votes[is_hidden[:, None] & (expected_groups[:, None] == groups)] = -np.inf
        ranking = ranker.rank(features, ranker.select_candidates(features, votes, search.vote_ratio))
        models = ranking.models[ranking.winners]
        margins = ranker.measure_margins(ranking)
        fits = sum_word_fits(features, ranking.words)[ranking.winners]
        # No example is in the language of a very small model, so the network would learn that it is never right.
        is_usable = ranker.models.columns["log_size"][models] >= MIN_FIT_LOG_SIZE
        is_correct = groups[models] == expected_groups[ranking.texts[ranking.winners]]
        evidence_batches.append(compute_evidence(fits, ranker.models, models, margins)[is_usable])
        outcome_batches.append(is_correct[is_usable])
    return _minimise_log_loss(np.concatenate(evidence_batches), np.concatenate(outcome_batches))


def _minimise_log_loss(evidence: NDArray[np.float64], is_correct: NDArray[np.bool_]) -> NDArray[np.float64]:
    shape = (evidence.shape[1] + 1, _HIDDEN_UNITS)

    def compute_loss_and_gradient(parameters: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        network = parameters.reshape(shape)
        hidden = np.tanh(evidence @ network[:-1])
        log_odds = hidden @ network[-1]
        loss = np.logaddexp(0, np.where(is_correct, -log_odds, log_odds)).mean()
        errors = (expit(log_odds) - is_correct) / len(evidence)
        input_gradient = evidence.T @ (np.outer(errors, network[-1]) * (1 - hidden**2))
        gradient = np.vstack([input_gradient, errors @ hidden]).ravel()
        return loss + _WEIGHT_DECAY * parameters @ parameters, gradient + 2 * _WEIGHT_DECAY * parameters

    initial = np.random.default_rng(0).normal(0, 0.3, shape).ravel()
    result = minimize(compute_loss_and_gradient, initial, jac=True, method="L-BFGS-B", options={"maxiter": 400})
    print(f"Calibrated on {len(evidence):,} examples, {is_correct.mean():.1%} of them right; loss {result.fun:.3f}")
    return result.x.reshape(shape)
