"""`machine_generated_score`, from the shipped models and those that were learned or calibrated for a workspace."""

from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from vernacorpus_core.text.langid.ngram.confidence import compute_sigmoid
from vernacorpus_core.text.urls import UrlPrefixSet
from vernacorpus_curation.filters.machine.model import DigestedMachineModel, MachineModel, hash_features
from vernacorpus_curation.filters.taggers.base import BuiltinTagger, Document

# tools/fit_machine_generated.py writes it.
MODEL_PATH = Path(__file__).with_name("machine_generated.npz")


class MachineGeneratedTagger(BuiltinTagger, frozen=True):
    name: str = "machine_generated_score"
    # By language.
    learned_models: dict[str, DigestedMachineModel] = {}
    # By locale. Such a model applies together with the language's, and the higher score counts.
    calibrated_models: dict[str, DigestedMachineModel] = {}
    # Pages under these URL prefixes get no score.
    human_sites: tuple[str, ...] = ()

    def list_languages(self) -> Collection[str]:
        return _load_shipped_models().keys()

    def score_documents(self, documents: Sequence[Document]) -> list[float]:
        human_urls = UrlPrefixSet(self.human_sites)
        models_by_key = {key: self._list_models(*key) for key in {(item.language, item.locale) for item in documents}}
        logits = np.full(len(documents), np.nan)
        for index, document in enumerate(documents):
            models = models_by_key[document.language, document.locale]
            if models and not (document.url and document.url in human_urls):
                buckets = hash_features(document.text)
                logits[index] = max(model.compute_logit(buckets, document.url) for model in models)
        scores: list[float] = compute_sigmoid(logits).tolist()
        return scores

    def _list_models(self, language: str, locale: str) -> list[MachineModel]:
        stored_models = (self.learned_models.get(language), self.calibrated_models.get(locale))
        models = [stored_model.decode_model() for stored_model in stored_models if stored_model]
        if shipped_model := _load_shipped_models().get(language):
            models.append(shipped_model)
        return models


@cache
def _load_shipped_models() -> dict[str, MachineModel]:
    with np.load(MODEL_PATH) as arrays:
        rows = zip(arrays["languages"].tolist(), arrays["weights"], arrays["scales"], arrays["intercepts"], strict=True)
        return {
            language: MachineModel(weights=weights[np.newaxis], scale=float(scale), intercept=float(intercept))
            for language, weights, scale, intercept in rows
        }
