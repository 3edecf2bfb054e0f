"""Access to the files of one workspace. Names of files inside it are relative and use / as the separator."""

import os
import socket
import uuid
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import fsspec

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.workspace.lease import LEASE_TIMEOUT_SECONDS, LeaseHeldError, hold_lease
from vernacorpus_core.workspace.stored_model import StoredModel

FORMAT_VERSION = 2
_MARKER_FILE = "workspace.json"
_OUTPUT_DIRECTORIES = ("corpus", "rejected", "mix", "stages")


def get_filesystem(location: str) -> tuple[Any, str]:
    """Return the fsspec file system of a path or URL, and the path within that file system."""
    try:
        filesystem, path = fsspec.core.url_to_fs(location)
    except (ImportError, ValueError) as error:
        is_s3 = location.startswith("s3")
        remedy = "Install the s3 extra: run pip install '.[s3]' in the repository." if is_s3 else "Check the URL."
        raise UserError(f"Cannot open {location}: {error}. {remedy}") from None
    return filesystem, path


@contextmanager
def translate_remote_errors(location: str) -> Iterator[None]:
    """Convert errors from accessing the remote `location`, such as invalid credentials, to `UserError`."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # Each store's client has its own exception types.
        if "://" not in location:
            raise
        is_s3 = location.startswith("s3")
        settings = "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL" if is_s3 else "the URL"
        raise UserError(f"Cannot reach {location}: {str(error).rstrip('.')}. Check {settings}.") from None


class _WorkspaceMarker(StoredModel):
    damage_remedy = f'Replace its content with {{"format": {FORMAT_VERSION}}}.'

    format: int


@dataclass(frozen=True)
class Workspace:
    """`root` is a directory or an fsspec URL. `local` is the directory for the frontier, locks and open WARC files."""

    root: str
    local: Path

    @classmethod
    def from_plan(cls, plan: Plan, location: str | os.PathLike[str] | None = None) -> Self:
        default_directory = Path("runs", plan.name)
        if "://" in str(location):
            root = str(location).rstrip("/")
            local_directory = default_directory / f"crawl-{zlib.crc32(root.encode()):08x}"
            workspace = cls(root=root, local=local_directory.resolve())
        else:
            directory = Path(location or default_directory).expanduser().resolve()
            workspace = cls(root=directory.as_posix(), local=directory / "crawl")
        with translate_remote_errors(workspace.root):
            marker = workspace.read(_MARKER_FILE, _WorkspaceMarker)
        if marker and marker.format > FORMAT_VERSION:
            raise UserError(f"{workspace.root} was written by a later vernacorpus. Upgrade to open it.")
        return workspace

    def create(self) -> None:
        """Write the format marker, which also keeps earlier releases from opening files that this one migrates."""
        marker = self.read(_MARKER_FILE, _WorkspaceMarker)
        if marker and marker.format == FORMAT_VERSION:
            return
        # Stages delete files that they no longer list, so the output directories must not hold a user's files.
        for directory in () if marker else _OUTPUT_DIRECTORIES:
            if self.list_file_sizes(directory):
                raise UserError(
                    f"{self.root} has a {directory}/ directory that is not ours. Choose another --workspace."
                )
        try:
            self.write(_MARKER_FILE, _WorkspaceMarker(format=FORMAT_VERSION))
        except OSError as error:
            cause = error.strerror or error
            raise UserError(f"Cannot write to {self.root}: {cause}. Choose another --workspace.") from None

    @property
    def is_remote(self) -> bool:
        return "://" in self.root

    @property
    def fs(self) -> Any:
        return get_filesystem(self.root)[0]

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Hold the lock of the command `name` against all processes and machines, or raise `UserError`."""
        import filelock

        message = f"Another `{name}` is running in {self.root}. Wait for it to end."
        self.local.mkdir(parents=True, exist_ok=True)
        with ExitStack() as locks:
            try:
                locks.enter_context(filelock.FileLock(self.local / f"{name}.lock", blocking=False))
                if self.is_remote:
                    # The file lock proves that a lease with this id is left from a killed process, so it is reused.
                    holder_id = uuid.uuid5(uuid.NAMESPACE_URL, f"{socket.gethostname()} {uuid.getnode()} {self.local}")
                    locks.enter_context(hold_lease(self.fs, self.path(f"locks/{name}"), holder_id.hex))
            except filelock.Timeout:
                raise UserError(message) from None
            except LeaseHeldError:
                raise UserError(f"{message} If it was killed, its lock expires in {LEASE_TIMEOUT_SECONDS} s.") from None
            yield

    def list_file_sizes(self, directory: str) -> dict[str, int]:
        """Return the size in bytes of each file below `directory`, by name."""
        self.fs.invalidate_cache()
        prefix_length = len(self.fs._strip_protocol(self.root)) + 1
        entries = self.fs.find(self.path(directory), detail=True)
        return {path[prefix_length:]: entry["size"] for path, entry in entries.items()}

    def open(self, name: str, mode: str = "rb") -> Any:
        if self.is_remote:
            return self.fs.open(self.path(name), mode)
        path = Path(self.path(name))
        if "w" in mode:
            path.parent.mkdir(parents=True, exist_ok=True)
        return path.open(mode)

    def put(self, name: str, data: bytes) -> None:
        """Replace a file atomically: readers see the old content or the new, also after a failure."""
        if self.is_remote:
            self.fs.pipe_file(self.path(name), data)
            return
        temporary_name = f"{name}.{os.getpid()}.part"
        try:
            with self.open(temporary_name, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            os.replace(self.path(temporary_name), self.path(name))
        except BaseException:
            Path(self.path(temporary_name)).unlink(missing_ok=True)
            raise

    def write(self, name: str, model: StoredModel) -> None:
        self.put(name, model.serialize_stored())

    def read[Model: StoredModel](self, name: str, model: type[Model]) -> Model | None:
        """Return the parsed and migrated content of a JSON file, or None if the file does not exist."""
        try:
            data = self.fs.cat_file(self.path(name))
        except FileNotFoundError, NotADirectoryError:
            return None
        return model.parse_stored(data, self.path(name))

    def remove(self, names: list[str]) -> None:
        """Delete files, and the local directories that this leaves empty."""
        for name in names:
            self.fs.rm_file(self.path(name))
            for parent in () if self.is_remote else Path(name).parents[:-1]:
                directory = self.path(parent.as_posix())
                if os.listdir(directory):
                    break
                os.rmdir(directory)
