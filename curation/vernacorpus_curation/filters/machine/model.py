"""The linear model of character n-grams behind `machine_generated_score`."""

import base64
import math
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
import xxhash
from numpy.typing import NDArray
from pydantic import BaseModel, Field, PlainSerializer, field_validator

from vernacorpus_core.text.excerpts import sample_excerpts
from vernacorpus_core.text.urls import get_site
from vernacorpus_curation.filters.scorer import BUCKET_COUNT, get_distinct_buckets, hash_character_ngrams

_EXCERPT_COUNT = 4
_EXCERPT_LENGTH = 500
_MIN_NGRAM_SIZE = 3


class MachineModel(NamedTuple):
    # A row for each fold, and a column for each bucket. A row is not trained on the sites of its fold.
    weights: NDArray[np.int8]
    scale: float
    intercept: float

    @classmethod
    def from_weights(cls, weights: NDArray[np.float64], intercept: float) -> Self:
        scale = float(np.abs(weights).max()) / 127
        return cls(weights=np.rint(weights / scale).astype(np.int8), scale=scale, intercept=intercept)

    def compute_logit(self, buckets: NDArray[np.int32], url: str | None) -> float:
        fold = hash_site(get_site(url)) % len(self.weights) if url and len(self.weights) > 1 else 0
        return int(self.weights[fold].take(buckets).sum()) * self.scale / math.sqrt(len(buckets)) + self.intercept


class StoredMachineModel(BaseModel, frozen=True):
    # The bytes of `MachineModel.weights`, in base64.
    weights: Annotated[str, Field(repr=False)]
    scale: float
    intercept: float

    @field_validator("weights")
    @classmethod
    def _validate_size(cls, weights: str) -> str:
        byte_count = len(base64.b64decode(weights))
        if not byte_count or byte_count % BUCKET_COUNT:
            raise ValueError(f"weights has {byte_count} bytes, which is not a multiple of {BUCKET_COUNT}")
        return weights

    @classmethod
    def from_model(cls, model: MachineModel) -> Self:
        weights = base64.b64encode(model.weights.tobytes()).decode()
        return cls(weights=weights, scale=model.scale, intercept=model.intercept)

    @cached_property
    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(self.model_dump_json().encode())

    def decode_model(self) -> MachineModel:
        weights = np.frombuffer(base64.b64decode(self.weights), np.int8).reshape(-1, BUCKET_COUNT)
        return MachineModel(weights=weights, scale=self.scale, intercept=self.intercept)


# A stage key contains a model's digest instead of its weights.
DigestedMachineModel = Annotated[StoredMachineModel, PlainSerializer(lambda model: model.digest)]


def hash_features(text: str) -> NDArray[np.int32]:
    """Return the distinct buckets of a sample's character 3- to 5-grams. There is at least one."""
    sample = sample_excerpts(text, _EXCERPT_COUNT, _EXCERPT_LENGTH).replace("\n", " ").ljust(_MIN_NGRAM_SIZE)
    return get_distinct_buckets(hash_character_ngrams(sample)[_MIN_NGRAM_SIZE - 1 :])


def hash_site(site: str) -> int:
    return xxhash.xxh3_64_intdigest(site.encode())
