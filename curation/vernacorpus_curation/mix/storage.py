"""Replaces the files of mix/ so that a failure leaves the previous export complete.

Object stores cannot rename a directory, so the commit relies on file names. A new export is written to a staging
directory. Its data files then move into mix/ under names that start with the export's checksum, and so do not overwrite
the previous ones. Next the metadata files, which name that checksum, are replaced. The previous data is deleted last.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.mix.formats import ExportFormat
from vernacorpus_curation.mix.images import count_images
from vernacorpus_curation.mix.manifest import MixShard

MANIFEST_FILE = "mix/manifest.json"
CARD_FILE = "mix/README.md"
WEIGHTS_FILE = "mix/weights.json"
TRAINING_CONTENT_FILE = "mix/TRAINING_CONTENT.md"
DOMAINS_FILE = "mix/top_domains.csv"
REMOVED_FILE = "mix/removed.parquet"
_METADATA_FILES = (REMOVED_FILE, DOMAINS_FILE, TRAINING_CONTENT_FILE, WEIGHTS_FILE, CARD_FILE, MANIFEST_FILE)
_DATA_DIRECTORIES = ("mix/data", "mix/pool", "mix/languages")
_STAGING_DIRECTORY = "mix.partial"


def has_mix(workspace: Workspace) -> bool:
    return bool(workspace.fs.exists(workspace.path(MANIFEST_FILE)))


class ExportTransaction:
    """The files of one export before they replace the previous one. `begin_export` creates it."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.spill_directory = workspace.local / "mix-spill"
        # Each `path` lacks the checksum, which is only known once all shards are written.
        self._shards: list[MixShard] = []

    def add_shard(self, table: pa.Table, stem: str, split: str, export_format: ExportFormat) -> None:
        """Stage `table`. `stem` is its path relative to mix/, without the checksum and the extension."""
        data = export_format.encode(table)
        with self.workspace.open(f"{_STAGING_DIRECTORY}/{len(self._shards)}", "wb") as file:
            file.write(data)
            if not self.workspace.is_remote:
                file.flush()
                os.fsync(file.fileno())
        shard = MixShard(
            path=f"{stem}.{export_format.extension}",
            split=split,
            documents=len(table),
            tokens=pc.sum(table["tokens"]).as_py(),
            images=int(count_images(table).sum()),
            bytes=len(data),
            sha256=hashlib.sha256(data).hexdigest(),
        )
        self._shards.append(shard)

    def compute_checksum(self) -> str:
        listing = "".join(f"{shard['sha256']} {shard['path']}\n" for shard in self._shards)
        return hashlib.sha256(listing.encode()).hexdigest()[:16]

    def list_shards(self) -> list[MixShard]:
        """Return the staged shards with their final paths."""
        checksum = self.compute_checksum()
        shards = [shard.copy() for shard in self._shards]
        for shard in shards:
            directory, _, name = shard["path"].rpartition("/")
            shard["path"] = f"{directory}/{checksum}-{name}"
        return shards

    def commit(self, metadata: dict[str, bytes]) -> None:
        """Replace the previous export. `metadata` maps the name of each metadata file to its content."""
        workspace = self.workspace
        # Everything is staged first, so that the moves need no free space on a local disk.
        moves = {
            f"{_STAGING_DIRECTORY}/{index}": f"mix/{shard['path']}" for index, shard in enumerate(self.list_shards())
        }
        for name in sorted(metadata, key=_METADATA_FILES.index):
            staged_name = f"{_STAGING_DIRECTORY}/{Path(name).name}"
            workspace.put(staged_name, metadata[name])
            moves[staged_name] = name
        previous_data = _list_data_files(workspace)
        previous_metadata = {
            name: workspace.fs.cat_file(workspace.path(name)) for name in _list_metadata_files(workspace)
        }
        try:
            for source, target in moves.items():
                _move_file(workspace, source, target)
        except BaseException:
            self._roll_back(previous_data, previous_metadata)
            raise
        workspace.remove(sorted(previous_data.union(previous_metadata).difference(moves.values())))

    def delete_temporary_files(self) -> None:
        shutil.rmtree(self.spill_directory, ignore_errors=True)
        self.workspace.remove(list(self.workspace.list_file_sizes(_STAGING_DIRECTORY)))
        if not self.workspace.is_remote:
            shutil.rmtree(self.workspace.path(_STAGING_DIRECTORY), ignore_errors=True)

    def _roll_back(self, previous_data: set[str], previous_metadata: dict[str, bytes]) -> None:
        """Restore the metadata before deleting the new data, so that no metadata file names a missing file."""
        workspace = self.workspace
        for name in _list_metadata_files(workspace):
            if name not in previous_metadata:
                workspace.remove([name])
            elif workspace.fs.cat_file(workspace.path(name)) != previous_metadata[name]:
                workspace.put(name, previous_metadata[name])
        workspace.remove(sorted(_list_data_files(workspace) - previous_data))


@contextmanager
def begin_export(workspace: Workspace) -> Iterator[ExportTransaction]:
    """The caller must hold the `mix` lock, because this deletes the temporary files of any earlier process."""
    transaction = ExportTransaction(workspace)
    transaction.delete_temporary_files()
    try:
        yield transaction
    except BaseException:
        # A failed cleanup must not hide the original error. The next export repeats it.
        with suppress(Exception):
            transaction.delete_temporary_files()
        raise
    transaction.delete_temporary_files()


def delete_export(workspace: Workspace) -> None:
    """Delete the manifest first, so that mix/ never has a manifest without its data. The user's own files stay."""
    workspace.remove([*reversed(_list_metadata_files(workspace)), *_list_data_files(workspace)])


def _list_metadata_files(workspace: Workspace) -> list[str]:
    existing_files = workspace.list_file_sizes("mix")
    return [name for name in _METADATA_FILES if name in existing_files]


def _list_data_files(workspace: Workspace) -> set[str]:
    return {name for directory in _DATA_DIRECTORIES for name in workspace.list_file_sizes(directory)}


def _move_file(workspace: Workspace, source: str, target: str) -> None:
    if workspace.is_remote:
        # A server-side copy. The source is deleted with the staging directory.
        workspace.fs.cp_file(workspace.path(source), workspace.path(target))
    else:
        Path(workspace.path(target)).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(workspace.path(source), workspace.path(target))
