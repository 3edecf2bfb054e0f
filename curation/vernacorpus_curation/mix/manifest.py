"""The content of mix/manifest.json, which is also the result of `vernacorpus.mix`."""

from collections import Counter
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any, TypedDict

from pydantic import JsonValue

from vernacorpus_core.plan.model import Plan

MANIFEST_FORMAT_VERSION = 1
_LIBRARIES = ("vernacorpus", "pyarrow", "duckdb", "turbohtml", "icu4py", "phonenumbers")
# A manifest is shared with others, so it omits the plan's URLs, credentials and exclusions.
_PUBLIC_PLAN_KEYS: dict[str, Any] = {
    **dict.fromkeys(("name", "langid", "filters", "dedup", "mix", "licenses", "decontaminate"), True),
    "pii": {"types", "tokens"},
    "locales": {"__all__": {"target", "genres", "recipe", "filters"}},
}


class MixCounts(TypedDict):
    """Counts for one language or locale. "Before" is the corpus without the validation split; "after" is training."""

    tokens_before: int
    tokens_after: int
    tokens_left_out: int
    documents_before: int
    documents_after: int
    validation_tokens: int
    validation_documents: int
    images_before: int
    images_after: int
    validation_images: int
    # The mean of the training split.
    images_per_document: float
    # Whether `max_epochs` limited its share.
    capped: bool
    epochs: float


class MixShard(TypedDict):
    # Relative to mix/.
    path: str
    split: str
    documents: int
    tokens: int
    images: int
    bytes: int
    sha256: str


class MixManifest(TypedDict):
    format_version: int
    # A hash of all data files, and the prefix of their names.
    checksum: str
    # parquet, jsonl or webdataset.
    format: str
    alpha: float
    seed: int
    max_epochs: int
    unit: str
    # The requested token count, if any.
    budget: int | None
    # The size of the training split.
    tokens: int
    documents: int
    images: int
    images_per_document: float
    languages: dict[str, MixCounts]
    locales: dict[str, MixCounts]
    # The plan's locales that have no document in the training split.
    empty_locales: list[str]
    files: list[MixShard]
    # The files under pool/, if weights.json refers to them.
    pool_files: list[MixShard]
    # The files under languages/, which only a JSONL or WebDataset export with several languages has.
    language_files: list[MixShard]
    # The name under which this export was recorded, and the release whose documents it omits.
    release: str | None
    since: str | None
    # The number of rows in removed.parquet.
    removed_documents: int
    plan: dict[str, JsonValue]
    versions: dict[str, str]


def sum_counts(counters: Iterable[Counter[str]]) -> MixCounts:
    total = sum(counters, Counter[str]())
    return MixCounts(
        tokens_before=total["tokens_before"],
        tokens_after=total["tokens_after"],
        tokens_left_out=total["tokens_left_out"],
        documents_before=total["documents_before"],
        documents_after=total["documents_after"],
        validation_tokens=total["validation_tokens"],
        validation_documents=total["validation_documents"],
        images_before=total["images_before"],
        images_after=total["images_after"],
        validation_images=total["validation_images"],
        images_per_document=round(total["images_after"] / (total["documents_after"] or 1), 2),
        capped=bool(total["capped"]),
        epochs=round(total["tokens_after"] / total["tokens_before"], 4) if total["tokens_before"] else 0.0,
    )


def get_public_settings(plan: Plan) -> dict[str, JsonValue]:
    return plan.dump_portable_settings(_PUBLIC_PLAN_KEYS)


def get_library_versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}
