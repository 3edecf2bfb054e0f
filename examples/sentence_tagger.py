"""An example tagger. To use it, copy this file beside a plan that has these keys:

taggers:
  sentence_length: sentence_tagger:score_sentence_length
filters: {min_sentence_length: p10}
"""

import re
from collections.abc import Sequence

from vernacorpus import Document

# Code at module level runs once in each worker, so load any model here.
_SENTENCE_END = re.compile(r"[.!?。।\n]+")


def score_sentence_length(documents: Sequence[Document]) -> list[float]:
    """Return the mean number of characters in a sentence of each document."""
    scores = []
    for document in documents:
        sentences = [sentence for part in _SENTENCE_END.split(document.text) if (sentence := part.strip())]
        scores.append(sum(map(len, sentences)) / max(1, len(sentences)))
    return scores
