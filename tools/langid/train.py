"""Trains the built-in language identifier, and writes it into the package. It takes about six minutes.

    apt-get download mediawiki libreoffice-l10n-nr libreoffice-l10n-ve
    for package in *.deb; do dpkg -x $package MESSAGES; done
    python tools/langid/train.py MESSAGES [DATA]

MESSAGES/phrases/LANGUAGE.txt adds a language that no other source has. The shipped model has these files, each with
the column of its language from Tatoeba-Challenge's data/test/eng-LANGUAGE/test.txt or from GATITOS's en_LANGUAGE.tsv:

    hmn  Tatoeba
    kha  Tatoeba, up to "Stars are beautiful."
    tah  Tatoeba, and GATITOS up to "Aymara" and from "the" to "today"
    aar  GATITOS up to "Aymara"

The confidence network is kept unless --refit-network is given. Its scores for the smallest models vary much from one
fit to another, so run benchmarks/language_documents.py after a refit.

It fits nothing on the UDHR, on NTREX, or on the test fold of FLORES and of the web sentences.
"""

import argparse
import math
import random
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import batched
from pathlib import Path

import numpy as np
from calibration import fit_network, generate_examples
from numpy.typing import NDArray
from training_data import (
    CALIBRATION_FOLD,
    FOLD_COUNT,
    REQUIRED_PATTERNS,
    TEST_FOLD,
    Label,
    add_unmarked_spellings,
    read_messages,
    read_phrases,
    read_speaker_counts,
    read_texts,
    read_word_frequencies,
    split_passages,
)

from vernacorpus_core.text.langid.ngram.confidence import MIN_FIT_LOG_SIZE, sum_word_fits
from vernacorpus_core.text.langid.ngram.features import extract_features
from vernacorpus_core.text.langid.ngram.identifier import load_model, save_model
from vernacorpus_core.text.langid.ngram.model_set import ModelSet, TrainingLanguage
from vernacorpus_core.text.langid.ngram.ranking import Ranker
from vernacorpus_core.text.langid.ngram.table import INDEX_BITS, INDEX_WIDTH, VOTE_BITS, get_index_keys
from vernacorpus_core.text.langid.ngram.vocabulary import WordSource, build_vocabulary, count_words
from vernacorpus_core.text.langid.scripts import get_script_family

type Sources = dict[Label, list[WordSource]]

# Features of a language that has running text, and of one that has only a word list. They keep the files under 40 MB.
_MAX_FEATURES = 36_000
_MAX_FEATURES_OF_WORD_LIST = 6100
# Sentences with checked labels count this many times more than web text of their size.
_SENTENCE_WEIGHT = 3
# In nats a word: how far a passage's labelled language may trail the best one before the passage is dropped.
_LABEL_TOLERANCE = 0.15
_CLEANING_SAMPLE_LENGTH = 200
# A key that is rare in every language gives few votes.
_VOTE_SMOOTHING = 3e-4
_FIT_FOLD_COUNT = 4


class Trainer:
    def __init__(self, data: Path, message_directory: Path) -> None:
        self._data = data
        self._speaker_counts = read_speaker_counts(data / "linguameta.tsv.gz")
        self.word_lists: Sources = defaultdict(list)
        for label, source in read_word_frequencies(data / "word-frequencies.tsv.xz"):
            self.word_lists[label].append(source)
        # Interface messages are unlike web text, so they serve only for languages that no other source has.
        known_languages = {language for labels in (self.word_lists, *self.read_sentences([])) for language, _ in labels}
        self.phrases: dict[Label, list[str]] = defaultdict(list)
        for label, texts in (*read_messages(message_directory).items(), *read_phrases(message_directory / "phrases")):
            if label[0] not in known_languages:
                self.phrases[label] += add_unmarked_spellings(label[0], texts)
        for label, texts in self.phrases.items():
            self.word_lists[label].append(count_words(texts))

    def read_sentences(self, folds: Collection[int]) -> list[dict[Label, list[str]]]:
        return [read_texts(self._data / f"{name}.tsv.gz", folds) for name in ("flores", "web-sentences", "varieties")]

    def train(
        self, folds: Collection[int], passages: dict[Label, list[str]], omitted: Collection[Label] = ()
    ) -> Ranker:
        """The languages in `omitted` are trained on their word lists alone."""
        text_sources: Sources = defaultdict(list)
        for sentences_by_label in self.read_sentences(folds):
            for label, sentences in sentences_by_label.items():
                if not sentences:
                    continue
                source = count_words(sentences)
                text_sources[label].append(source._replace(size=min(source.size * _SENTENCE_WEIGHT, 100_000)))
        for label, texts in passages.items():
            if texts:
                text_sources[label].append(count_words(texts))
        languages = []
        for label in sorted({*self.word_lists, *text_sources}):
            language, script = label
            sources = [] if label in omitted else text_sources[label]
            # English has the prior 1, and a language of 1,000 speakers -5. One without web text is rarer still.
            prior = math.log10(max(self._speaker_counts[language], 1000)) - 8 - (not sources)
            languages.append(
                TrainingLanguage(
                    language=language,
                    vocabulary=build_vocabulary([*self.word_lists.get(label, []), *sources], get_script_family(script)),
                    prior=prior,
                    max_features=_MAX_FEATURES if sources else _MAX_FEATURES_OF_WORD_LIST,
                )
            )
        models = ModelSet.train(languages)
        for record in models.records:
            texts = self.phrases.get((record["language"], record["script"]))
            if texts and record["log_size"] < MIN_FIT_LOG_SIZE:
                record["entropy"], record["coverage"] = cross_validate_fit(texts, record["script"])
        return Ranker(ModelSet(models.records, models.buckets), build_index(languages))


def cross_validate_fit(texts: list[str], script: str) -> tuple[float, float]:
    """Return the entropy and the vocabulary's coverage on held-out `texts`.

    A model from little text has nearly memorized it. Beside its entropy on that text, any new text would seem noise.
    """
    fits = []
    for fold in range(_FIT_FOLD_COUNT):
        start = len(texts) * fold // _FIT_FOLD_COUNT
        end = len(texts) * (fold + 1) // _FIT_FOLD_COUNT
        vocabulary = build_vocabulary([count_words(texts[:start] + texts[end:])], script)
        language = TrainingLanguage(
            language="", vocabulary=vocabulary, prior=0, max_features=_MAX_FEATURES_OF_WORD_LIST
        )
        features = extract_features([" ".join(texts[start:end])])
        first = np.zeros(1, np.intp)
        fits.append(sum_word_fits(features, ModelSet.train([language]).score_words(features, first, first))[0])
    _, word_weight, positions, log_probability, known_weight = np.sum(fits, axis=0)
    return -log_probability / positions, known_weight / word_weight


def build_index(languages: list[TrainingLanguage]) -> NDArray[np.uint16]:
    """For each key, list the models that use it most, each with votes that grow with its share of the key's uses."""
    key_arrays = []
    weight_arrays = []
    for language in languages:
        keys, inverse = np.unique(get_index_keys(language.vocabulary.words) >> (32 - INDEX_BITS), return_inverse=True)
        word_weights = np.sqrt(language.vocabulary.frequencies)
        key_weights = np.bincount(inverse.ravel(), word_weights.repeat(3) / word_weights.sum())
        key_arrays.append(keys)
        weight_arrays.append(
            key_weights * math.exp(language.prior / 2) * (3 if language.max_features == _MAX_FEATURES else 1)
        )
    models = np.arange(len(languages)).repeat([len(keys) for keys in key_arrays])
    keys = np.concatenate(key_arrays)
    weights = np.concatenate(weight_arrays)
    shares = weights / (np.bincount(keys, weights)[keys] + _VOTE_SMOOTHING)
    entries = models << VOTE_BITS | np.round(((1 << VOTE_BITS) - 1) * np.sqrt(shares)).astype(np.int64)
    order = np.lexsort((-weights, keys))
    keys = keys[order]
    ranks = np.arange(len(keys)) - keys.searchsorted(keys)
    is_listed = ranks < INDEX_WIDTH
    index = np.zeros((1 << INDEX_BITS, INDEX_WIDTH), np.uint16)
    index[keys[is_listed], ranks[is_listed]] = entries[order][is_listed]
    return index


def iter_clean_passages(ranker: Ranker, label: Label, passages: list[str]) -> Iterator[str]:
    """Yield the passages that no other language fits clearly better. HPLT's labels are a classifier's."""
    if label[0] in REQUIRED_PATTERNS:
        yield from filter(REQUIRED_PATTERNS[label[0]].search, passages)
        return
    is_labelled_model = (ranker.models.columns["language"] == label[0]) & (
        ranker.models.columns["script"] == get_script_family(label[1])
    )
    for batch in batched(passages, 200, strict=False):
        features = extract_features([passage[:_CLEANING_SAMPLE_LENGTH] for passage in batch])
        is_candidate = ranker.select_candidates(features, ranker.count_votes(features), 0.6, is_labelled_model)
        ranking = ranker.rank(features, is_candidate)
        min_scores = -_LABEL_TOLERANCE * features.word_counts
        min_scores[ranking.texts[ranking.winners]] += ranking.scores[ranking.winners]
        is_clean = is_labelled_model[ranking.models] & (ranking.scores >= min_scores[ranking.texts])
        yield from (batch[index] for index in ranking.texts[is_clean])


def read_clean_passages(trainer: Trainer, path: Path, folds: Collection[int]) -> dict[Label, list[str]]:
    raw_passages = {label: split_passages(texts) for label, texts in read_texts(path, range(FOLD_COUNT)).items()}
    passages: dict[Label, list[str]] = {}
    # The first round knows no web text, so it drops too much. The second recovers most of that.
    for _ in range(2):
        ranker = trainer.train(folds, passages)
        passages = {label: list(iter_clean_passages(ranker, label, texts)) for label, texts in raw_passages.items()}
        print(f"Kept {sum(map(len, passages.values())):,} of {sum(map(len, raw_passages.values())):,} web passages")
    return passages


def calibrate_confidence(
    trainer: Trainer, passages: dict[Label, list[str]], folds: Collection[int]
) -> NDArray[np.float64]:
    """Fit the confidence network for models that are trained on `folds` and on most of the `passages`."""
    rng = random.Random(0)
    held_out = {label: texts[: len(texts) // 20] for label, texts in passages.items()}
    remaining = {label: texts[len(texts) // 20 :] for label, texts in passages.items()}
    # Most languages have only a word list, and no text to calibrate on. Some of the others stand in for them.
    stand_ins = sorted(held_out.keys() & trainer.word_lists.keys())
    ranker = trainer.train(folds, remaining, omitted=rng.sample(stand_ins, len(stand_ins) // 4))
    calibration_sets = [held_out, *trainer.read_sentences([CALIBRATION_FOLD])]
    examples = [example for texts in calibration_sets for example in generate_examples(texts, rng)]
    rng.shuffle(examples)
    return fit_network(ranker, examples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("messages", type=Path)
    parser.add_argument("data", nargs="?", type=Path, default=Path(__file__).resolve().parents[3] / "shared/data")
    parser.add_argument("--refit-network", action="store_true", help="also replace the confidence network")
    arguments = parser.parse_args()
    data = arguments.data / "langid"
    trainer = Trainer(data, arguments.messages)
    final_folds = set(range(FOLD_COUNT)) - {TEST_FOLD}
    initial_folds = final_folds - {CALIBRATION_FOLD}

    passages = read_clean_passages(trainer, data / "web-excerpts.tsv.xz", initial_folds)
    network = (
        calibrate_confidence(trainer, passages, initial_folds) if arguments.refit_network else load_model()[1].copy()
    )
    ranker = trainer.train(final_folds, passages)
    save_model(ranker, network)
    print(f"Saved {len(ranker.models.records):,} models of {len(set(ranker.models.columns['language'])):,} languages")


if __name__ == "__main__":
    main()
