"""The demo's tagger. `vernacorpus demo` copies this file beside its plan."""

from collections.abc import Sequence

from vernacorpus import Document


def count_paragraphs(documents: Sequence[Document]) -> list[float]:
    return [len(document.text.splitlines()) for document in documents]
