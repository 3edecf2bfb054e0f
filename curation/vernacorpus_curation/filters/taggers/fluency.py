"""`fluency_score`: how close a text is to ordinary web text of its language, in several signals of junk."""

import json
from collections.abc import Collection, Sequence
from functools import cache
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vernacorpus_core.text.langid.ngram.confidence import compute_sigmoid
from vernacorpus_curation.filters.taggers.base import BuiltinTagger, Document
from vernacorpus_curation.filters.taggers.fluency_signals import Signal, TextSignals, measure_signals

# tools/fit_fluency.py writes it.
REFERENCES_PATH = Path(__file__).with_name("fluency_references.json")
# Larger batches would not fit the CPU cache.
_BATCH_DOCUMENTS = 32
_LOGIT_SCALE = 0.45


class _SignalTerm(NamedTuple):
    weight: float = 1.0
    # Dialect, verse and technical text are extreme in one or two signals, so the limit makes several necessary.
    max_z_score: float = 3.0
    # A short text's value is noisy, so this many typical words or characters are added to every text.
    prior_count: int = 10


_TERMS = dict.fromkeys(Signal, _SignalTerm()) | {
    Signal.COST: _SignalTerm(weight=0.7, max_z_score=np.inf, prior_count=60),
    # Technical text has both of these.
    Signal.FOREIGN_WORDS: _SignalTerm(weight=0.5),
    Signal.INNER_CAPITALS: _SignalTerm(weight=0.5),
}
_WEIGHTS, _MAX_Z_SCORES, _PRIOR_COUNTS = np.array(list(_TERMS.values())).T
_MIN_Z_SCORE = -3.0
# Garbled text is extreme only in its cost, so the deviation is at least this multiple of that z-score.
_MIN_COST_WEIGHT = 1.5


class FluencyReference(NamedTuple):
    # For each `Signal`, in ordinary text of one language.
    medians: Sequence[float]
    standard_deviations: Sequence[float]
    # The deviation at which the score is 0.5.
    max_deviation: float


_NO_REFERENCE = FluencyReference(
    medians=[0.0] * len(Signal), standard_deviations=[1.0] * len(Signal), max_deviation=np.nan
)


class FluencyTagger(BuiltinTagger, frozen=True):
    name: str = "fluency_score"

    def list_languages(self) -> Collection[str]:
        return {label.partition("_")[0] for label in _load_references()}

    def score_documents(self, documents: Sequence[Document]) -> list[float]:
        scores = []
        for batch in batched(documents, _BATCH_DOCUMENTS, strict=False):
            texts = [document.text for document in batch]
            signals = measure_signals(texts, [document.language for document in batch])
            references = [_load_references().get(label, _NO_REFERENCE) for label in signals.labels]
            medians, standard_deviations, max_deviations = zip(*references, strict=True)
            deviations = compute_deviations(signals, medians, standard_deviations)
            scores += compute_sigmoid(_LOGIT_SCALE * (np.array(max_deviations) - deviations)).tolist()
        return scores


def compute_deviations(signals: TextSignals, medians: ArrayLike, standard_deviations: ArrayLike) -> NDArray[np.float64]:
    """Combine the z-scores of each text. Return NaN for a text that has no words or no model."""
    differences = (signals.sums - signals.counts * np.asarray(medians)) / (signals.counts + _PRIOR_COUNTS)
    z_scores = (differences / np.asarray(standard_deviations)).clip(_MIN_Z_SCORE, _MAX_Z_SCORES)
    deviations = np.maximum((z_scores * _WEIGHTS).sum(axis=1), _MIN_COST_WEIGHT * z_scores[:, Signal.COST])
    return np.asarray(np.where(signals.counts.all(axis=1), deviations, np.nan))


@cache
def _load_references() -> dict[str, FluencyReference]:
    return {label: FluencyReference(**fields) for label, fields in json.loads(REFERENCES_PATH.read_bytes()).items()}
