"""A tagger that gives the probability of one label of a fastText classifier."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from vernacorpus_core.errors import UserError, suggest_choice
from vernacorpus_core.text.langid.fasttext_model import read_model_labels
from vernacorpus_curation.filters.taggers.base import Document, Tagger, hash_tagger_file


class FastTextTagger(Tagger, frozen=True):
    digest: str
    label: str
    path: Path = Field(exclude=True)

    @classmethod
    def from_path(cls, name: str, path: Path, label: str) -> Self:
        digest = hash_tagger_file(name, path)
        try:
            # This validates the file's layout. fastText itself may crash or hang on a truncated file.
            read_model_labels(path)
        except UserError:
            raise UserError(f"The tagger '{name}' cannot use {path}: it is no complete fastText classifier.") from None
        return cls(name=name, digest=digest, label=label, path=path)

    def load(self) -> Any:
        model = _load_model(self.name, self.path, self.digest)
        labels, _ = model.getLabels("replace")
        if self.label not in labels:
            remedy = suggest_choice(self.label, labels)
            raise UserError(f"The tagger '{self.name}': {self.path} has no label '{self.label}'. {remedy}")
        return model

    def score_documents(self, documents: Sequence[Document]) -> list[float]:
        model = self.load()
        scores = []
        for document in documents:
            # fastText reads one line, and its end is a feature.
            predictions = model.predict(document.text.replace("\n", " ") + "\n", -1, 0.0, "replace")
            probability = next((probability for probability, label in predictions if label == self.label), 0.0)
            # fastText adds 1e-5 to each probability.
            scores.append(min(1.0, probability))
        return scores


@lru_cache(maxsize=1)
def _load_model(tagger_name: str, path: Path, expected_digest: str) -> Any:
    import fasttext

    if hash_tagger_file(tagger_name, path) != expected_digest:
        raise UserError(f"The tagger '{tagger_name}' has another {path} on a worker. Use one file everywhere.")
    return fasttext.load_model(str(path)).f
