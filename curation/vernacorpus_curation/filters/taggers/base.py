"""The interface of a tagger."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import xxhash
from pydantic import BaseModel, computed_field

from vernacorpus_core.errors import UserError
from vernacorpus_core.text.content import BlockKind
from vernacorpus_curation.stages.versions import compute_code_version

NON_PROSE_KINDS = (BlockKind.CODE, BlockKind.ROW)
_HASH_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class Document:
    """What a tagger receives. `text` is the main text, before boilerplate removal and masking."""

    text: str
    url: str | None
    # ISO 639-3, such as "pol".
    language: str
    # The plan's tag, such as "pl-PL".
    locale: str


class InvalidScoresError(Exception):
    """A tagger returned something other than one score for each document."""


class Tagger(BaseModel, frozen=True):
    """The serialized fields are part of the stage's task key, so they must determine the scores."""

    name: str

    @computed_field
    def code_version(self) -> str:
        """The stage does not import the tagger's module, so its own code version omits that module and its models."""
        return compute_code_version(type(self).__module__)

    def load(self) -> object:
        """Load and cache what `score_documents` needs, or raise `UserError`."""
        return None

    @abstractmethod
    def score_documents(self, documents: Sequence[Document]) -> Iterable[float | None]:
        """Return one score for each document. None or NaN means no score, and satisfies any bound."""


class BuiltinTagger(Tagger, frozen=True):
    """Its rule is in the rule table. It judges prose, so it receives a document's text without code and tables."""

    @abstractmethod
    def list_languages(self) -> Collection[str]:
        """Return the languages for which it has a shipped model."""


def hash_tagger_file(tagger_name: str, path: Path) -> str:
    hasher = xxhash.xxh3_128()
    try:
        with path.open("rb") as file:
            while chunk := file.read(_HASH_CHUNK_BYTES):
                hasher.update(chunk)
    except OSError as error:
        raise UserError(f"The tagger '{tagger_name}' cannot read {path}: {error.strerror}.") from None
    return hasher.hexdigest()
