"""The matrices of a ridge regression on hashed n-grams. Importing SciPy is slow, so import this module lazily."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from vernacorpus_curation.filters.scorer import BUCKET_COUNT

# A dense product is faster for the buckets that more than this share of the texts have.
_MIN_DENSE_SHARE = 0.03


def build_feature_matrix(buckets: Sequence[NDArray[np.int32]]) -> sparse.csr_matrix:
    """Return a row of unit length for each text's distinct buckets."""
    counts = np.array([len(text_buckets) for text_buckets in buckets])
    values = (counts**-0.5).astype(np.float32).repeat(counts)
    return sparse.csr_matrix((values, np.concatenate(buckets), [0, *counts.cumsum()]), (len(buckets), BUCKET_COUNT))


def compute_gram_matrix(features: sparse.csr_matrix) -> NDArray[np.float64]:
    is_dense = features.getnnz(axis=0) > _MIN_DENSE_SHARE * features.shape[0]
    dense_part = features[:, is_dense].toarray()
    sparse_part = features[:, ~is_dense]
    return np.asarray(dense_part @ dense_part.T + (sparse_part @ sparse_part.T).toarray(), np.float64)
