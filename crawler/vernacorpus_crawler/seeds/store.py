"""Seeds, and the file in which the workspace caches them."""

from typing import ClassVar, NamedTuple

from pydantic import BaseModel, Field

from vernacorpus_core.workspace.stored_model import StoredModel


class FoundSeed(NamedTuple):
    url: str
    # plan, hub, search, a publisher's name, or list:<file name>. A country's list appends its code, as in crux:KE.
    origin: str
    genre: str | None = None
    # The result of crawling it: stored, pending, or the reason why it was skipped, such as opt_out:ai.txt.
    state: str | None = None


class SeedSourceResult(BaseModel, validate_by_name=True):
    """The seeds that one list or one search query gave one locale."""

    seeds: list[FoundSeed] = []
    # All addresses in the source, including those of other locales.
    address_count: int = Field(default=0, validation_alias="read", serialization_alias="read")
    notes: list[str] = []
    # The source is read again when this changes.
    cache_key: str = Field(default="", validation_alias="stamp", serialization_alias="stamp")


class SeedCache(StoredModel):
    """The content of seeds/<locale>.json."""

    damage_remedy: ClassVar[str] = "Delete it, repeat any `vernacorpus seeds --import`, and run the command again."

    lists: dict[str, SeedSourceResult] = Field(default_factory=dict)
    imports: dict[str, SeedSourceResult] = Field(default_factory=dict)
    searches: dict[str, SeedSourceResult] = Field(default_factory=dict)
