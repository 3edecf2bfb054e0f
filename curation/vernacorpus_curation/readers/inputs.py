"""The files that a workspace curates: its crawled WARC files, and the inputs that it remembers."""

import glob
import logging
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from vernacorpus_core.errors import UserError
from vernacorpus_core.files import BUFFER_BYTES, CorruptFileError
from vernacorpus_core.workspace.storage import Workspace, get_filesystem
from vernacorpus_core.workspace.stored_model import StoredModel
from vernacorpus_curation.readers.formats import InputFormat, UnsupportedFormatError, detect_format
from vernacorpus_curation.readers.path_lists import is_path_list, read_path_list
from vernacorpus_curation.readers.remote import (
    RemoteClient,
    call_with_retries,
    find_changed_versions,
    format_version,
    is_http,
    is_remote,
)
from vernacorpus_curation.readers.shards import InputSpan, group_into_shards, split_file

logger = logging.getLogger(__name__)

_INPUTS_FILE = "inputs.json"
_SHARDS_FILE = "shards.json"
_DATA_EXTENSIONS = ("warc", "wacz", "wet", "jsonl", "ndjson", "json", "parquet", "pdf")
# Hugging Face datasets writes these beside its data files.
_METADATA_FILE_NAMES = ("dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json")
_TEXT_FIELD = re.compile(rb'"\s*text\s*"\s*:\s*["n]', re.IGNORECASE)
_MAX_LISTED_NAMES = 5


class _StoredInputs(StoredModel):
    damage_remedy: ClassVar[str] = "Delete it, and run `vernacorpus curate` with an --input for each of your inputs."

    paths: list[str] = []
    # The workspace's location when `paths` was written.
    root: str = ""


class _StoredShards(StoredModel):
    damage_remedy: ClassVar[str] = "Delete it, and run `vernacorpus curate`."

    # The names of the small input files that share each shard.
    groups: list[list[str]] = []


class _InputFile(NamedTuple):
    name: str
    # Both are unknown for a remote file that no directory listing has returned.
    size: int | None = None
    version: str = ""
    # False if a directory or a pattern matched it.
    is_explicit: bool = True


class InputSet:
    """The remembered input paths, with the additions and removals of this run."""

    def __init__(self, workspace: Workspace, contact: str | None, add: Sequence[str], forget: Sequence[str]) -> None:
        self._workspace = workspace
        self._client = RemoteClient(contact=contact)
        self.has_forgotten_paths = bool(forget)
        self._stored = workspace.read(_INPUTS_FILE, _StoredInputs) or _StoredInputs(root=workspace.root)
        self._remembered_paths = [
            _relocate_path(path, self._stored.root, workspace.root) for path in self._stored.paths
        ]
        for path in forget:
            if _make_absolute(path) not in self._remembered_paths:
                known_paths = ", ".join(self._remembered_paths) or "none"
                raise UserError(f"{path} is not an input. The inputs are: {known_paths}.")
        self._paths = sorted({*self._remembered_paths, *map(_make_absolute, add)} - set(map(_make_absolute, forget)))

    def list_shards(self) -> list[list[InputSpan]]:
        shards: list[list[InputSpan]] = []
        files = {file.name: file for path in self._paths for file in self._expand_path(path)}
        for name, size in sorted(self._workspace.list_file_sizes("warc").items()):
            if name.endswith(".warc.gz"):
                files.pop(self._workspace.path(name), None)
                # Only `purge` changes a crawled file, and it changes the size. A copied workspace thus redoes nothing.
                shards += [[span] for span in split_file(name, str(size), size, InputFormat.GZIP_WARC)]
        unlisted_urls = [name for name, file in files.items() if file.size is None]
        for url, version in find_changed_versions(self._workspace, self._client, unlisted_urls).items():
            if version is None:
                raise self._make_missing_error(url)
            files[url] = files[url]._replace(version=version)
        return shards + self._group_spans([span for name in sorted(files) for span in self._split_input(files[name])])

    def save_paths(self) -> None:
        if (stored := _StoredInputs(paths=self._paths, root=self._workspace.root)) != self._stored:
            self._workspace.write(_INPUTS_FILE, stored)

    def _group_spans(self, spans: list[InputSpan]) -> list[list[InputSpan]]:
        """Remember which files share a shard, so that a new file changes no existing shard."""
        stored = self._workspace.read(_SHARDS_FILE, _StoredShards) or _StoredShards()
        shards = group_into_shards(spans, stored.groups)
        groups = [[span.name for span in shard] for shard in shards if shard[0].is_small_file]
        if groups != stored.groups:
            self._workspace.write(_SHARDS_FILE, _StoredShards(groups=groups))
        return shards

    def _split_input(self, file: _InputFile) -> list[InputSpan]:
        if file.name.encode(errors="replace").decode() != file.name:
            raise UserError(f"The name {file.name!a} is not UTF-8. Rename the file or its directory.")
        if file.size is None or is_remote(file.name):
            return [InputSpan(name=file.name, version=file.version, end=file.size, client=self._client)]
        # A file without a format is rejected by name when it is read.
        input_format = None
        try:
            with open(file.name, "rb") as stream:
                input_format = detect_format(stream)
        except UnsupportedFormatError as error:
            if file.is_explicit:
                raise UserError(f"{file.name} {error}") from None
        except CorruptFileError:
            pass
        except OSError as error:
            raise UserError(f"Cannot read {file.name}: {error.strerror or error}.") from None
        return split_file(file.name, file.version, file.size, input_format)

    def _expand_path(self, path: str, is_list_entry: bool = False) -> Iterator[_InputFile]:
        """Yield the files that a path, directory, pattern or path list names."""
        if is_path_list(path):
            for entry in read_path_list(path, self._client, self._workspace.local):
                yield from self._expand_path(entry, is_list_entry=True)
        elif is_remote(path) and "*" not in path and (is_http(path) or (is_list_entry and _has_data_extension(path))):
            yield _InputFile(name=path)
        elif files := call_with_retries(path, lambda: self._list_files(path)):
            yield from files
        else:
            raise self._make_missing_error(path)

    def _list_files(self, path: str) -> list[_InputFile]:
        filesystem, inner_path = self._client.get_filesystem(path) if is_remote(path) else get_filesystem(path)
        if not is_http(path) and filesystem.isfile(inner_path):
            info = filesystem.info(inner_path)
            return [_InputFile(name=path, size=info["size"], version=format_version(info))]
        is_directory = not is_http(path) and filesystem.isdir(inner_path)
        entries: dict[str, dict[str, Any]] = (filesystem.find if is_directory else filesystem.glob)(
            inner_path, detail=True
        )
        files = []
        skipped_names = []
        for inner_name, info in sorted(entries.items()):
            name = filesystem.unstrip_protocol(inner_name) if is_remote(path) else inner_name
            if info["type"] == "directory" or name.startswith(self._workspace.path("")) or _is_hidden(name, path):
                continue
            if not _has_data_extension(name) or _is_metadata_file(name):
                skipped_names.append(name)
                continue
            if info.get("islink"):
                info = filesystem.info(name)
            version = "" if info["size"] is None else format_version(info)
            files.append(_InputFile(name=name, size=info["size"], version=version, is_explicit=False))
        if skipped_names:
            logger.warning(
                "Skipped %s of the files at %s, which hold metadata or have none of the extensions %s: %s%s",
                f"{len(skipped_names):,}",
                path,
                ", ".join(_DATA_EXTENSIONS),
                ", ".join(skipped_names[:_MAX_LISTED_NAMES]),
                " and others" if len(skipped_names) > _MAX_LISTED_NAMES else "",
            )
        return files

    def _make_missing_error(self, path: str) -> UserError:
        if path in self._remembered_paths:
            return UserError(
                f"The input {path} is gone. Restore it, or drop it with --forget {path}; "
                "if it has moved, also add --input with its new path."
            )
        return UserError(f"There is no WARC, WET, JSONL, Parquet or PDF file at {path}. Check the path.")


def _relocate_path(path: str, old_root: str, new_root: str) -> str:
    """Prefer the input that was moved or copied together with the workspace to the one at the stored path."""
    if old_root == new_root or any(map(is_remote, (path, old_root, new_root))):
        return path
    new_path = _make_absolute(os.path.join(new_root, os.path.relpath(path, old_root)))
    return new_path if os.path.exists(new_path) or any(glob.iglob(new_path, recursive=True)) else path


def _has_data_extension(name: str) -> bool:
    """The last extension may name a compression."""
    extensions = name.rpartition("/")[2].lower().split(".")[1:]
    return any(extension in _DATA_EXTENSIONS for extension in extensions[-2:])


def _is_metadata_file(name: str) -> bool:
    """Return whether `name` is a JSON file that describes a data set: a known name, or small and without a `text`."""
    if name.rpartition("/")[2] in _METADATA_FILE_NAMES:
        return True
    if is_remote(name) or not name.lower().endswith(".json") or os.path.getsize(name) > BUFFER_BYTES:
        return False
    content = Path(name).read_bytes()
    # Removing NUL bytes makes the pattern match UTF-16 too.
    return not _TEXT_FIELD.search(content.replace(b"\0", b""))


def _is_hidden(name: str, input_path: str) -> bool:
    """Tools keep copies of data files in hidden directories. One that `input_path` itself names is not hidden."""
    return any(part.startswith(".") for part in set(name.split("/")).difference(input_path.split("/")))


def _make_absolute(path: str) -> str:
    return path if is_remote(path) else Path(os.path.abspath(os.path.expanduser(path))).as_posix()
