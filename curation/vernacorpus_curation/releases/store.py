"""The record of a workspace's releases. Unlike the other results of curation, it cannot be computed again."""

import re
from typing import ClassVar, Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from vernacorpus_core.errors import UserError
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_core.workspace.stored_model import StoredModel
from vernacorpus_curation.dedup.arrays import Array, hash_strings
from vernacorpus_curation.dedup.urls import make_url_key
from vernacorpus_curation.stages.runner import is_intact
from vernacorpus_curation.summary import PublishedFile

RELEASES_FILE = "releases.json"
RELEASES_DIRECTORY = "releases"
_RELEASE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_RESTORE_REMEDY = (
    f"Restore it from a backup, or delete {RELEASES_FILE} and {RELEASES_DIRECTORY}/ to forget all releases."
)


class Release(BaseModel):
    name: str
    created_at: str
    # The checksum of the export.
    checksum: str
    # The id, split and URLs of each document that a trainer holds after following the releases up to this one.
    documents: list[PublishedFile]
    # The split and the deduplication signature of each of those documents that the previous release did not have.
    signatures: list[PublishedFile]
    validation_documents: int


class ReleaseHistory(StoredModel):
    damage_remedy: ClassVar[str] = _RESTORE_REMEDY

    # The oldest is first.
    releases: list[Release] = []

    @classmethod
    def load(cls, workspace: Workspace) -> Self:
        """Raise `UserError` if a file of a release is missing or damaged."""
        history = workspace.read(RELEASES_FILE, cls) or cls()
        sizes = workspace.list_file_sizes(RELEASES_DIRECTORY) if history.releases else {}
        for file in (file for release in history.releases for file in (*release.documents, *release.signatures)):
            if sizes.get(file.name) != file.size or not (workspace.is_remote or is_intact(workspace, file)):
                raise UserError(f"{workspace.path(file.name)} is missing or damaged. {_RESTORE_REMEDY}")
        return history

    @property
    def signature_files(self) -> list[PublishedFile]:
        return [file for release in self.releases for file in release.signatures]

    def get_release(self, name: str) -> Release:
        for release in self.releases:
            if release.name == name:
                return release
        known_names = ", ".join(release.name for release in self.releases) or "none"
        raise UserError(f"There is no release {name!r}. The releases are: {known_names}.")

    def validate_new_name(self, name: str) -> None:
        if not _RELEASE_NAME.fullmatch(name):
            raise UserError(f"{name!r} is not a release name. Use letters, digits, dots and dashes, such as 2027-01.")
        # The name becomes a directory, and some file systems ignore case.
        if any(release.name.lower() == name.lower() for release in self.releases):
            raise UserError(f"The release {name} exists, and a release never changes. Choose another name.")


def hash_ids(table: pa.Table) -> Array:
    return hash_strings(table["id"].to_pylist())


def list_page_keys(table: pa.Table) -> list[str]:
    """Return each row's normalized URL, which an edit of the page preserves, or its id if it has no URL."""
    rows = zip(table["url"].to_pylist(), table["id"].to_pylist(), strict=True)
    return [make_url_key(url) if url else document_id for url, document_id in rows]


def list_source_keys(table: pa.Table) -> list[tuple[int, str]]:
    """Return the row and the normalized form of each URL of the documents that have several, as paged ones do."""
    # Files that version 0.1 wrote have no such column.
    if "source_urls" not in table.column_names:
        return []
    rows = pc.indices_nonzero(pc.greater(pc.list_value_length(table["source_urls"]), 1))
    url_lists = zip(rows.to_pylist(), table["source_urls"].take(rows).to_pylist(), strict=True)
    return [(row, make_url_key(url)) for row, urls in url_lists for url in urls]
