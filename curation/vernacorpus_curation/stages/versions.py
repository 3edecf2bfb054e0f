"""Compute the version of a stage's code, so that its cached output is reused only while that code is unchanged.

The version covers the stage's module, every module of this project that it imports directly or indirectly, the data
files of those modules, and the versions of the libraries that they import. Source files are scanned and not imported,
so an import inside a function counts too, and costs nothing.
"""

import hashlib
import os
import re
import sys
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import NamedTuple

import xxhash

_PROJECT_PACKAGES = ("vernacorpus_core", "vernacorpus_curation")
# These schedule, store, download and report, and never affect what a stage computes.
_INFRASTRUCTURE_MODULES = {
    "vernacorpus_core.console",
    "vernacorpus_core.progress",
    "vernacorpus_core.workspace.storage",
    "vernacorpus_curation.readers.remote",
    "vernacorpus_curation.stages.executors",
    "vernacorpus_curation.stages.runner",
    "filelock",
    "fsspec",
    "huggingface_hub",
    "platformdirs",
    "pydantic",
    "pydantic_core",
}
# Ruff allows one module per `import` statement. The leading newline makes the search several times faster than `^`.
_IMPORT_STATEMENT = re.compile(rb"\n *(?:from ([\w.]+) import (\([^)]*\)|.+)|import ([\w.]+))")
_METADATA_DIRECTORY = re.compile(r"([^-]+)-.+\.(?:dist|egg)-info")


class StageDependencies(NamedTuple):
    files: frozenset[Path]
    # Top-level import names, such as "yaml".
    libraries: frozenset[str]


@cache
def compute_code_version(module_name: str) -> str:
    dependencies = find_dependencies(module_name)
    # Each minor version of Python has its own Unicode database.
    components = [f"python {sys.version_info.major}.{sys.version_info.minor}"]
    components += sorted(map(_hash_file, dependencies.files))
    components += sorted(release for library in dependencies.libraries for release in _find_releases(library))
    return xxhash.xxh3_128_hexdigest("\n".join(components).encode())


def find_dependencies(module_name: str) -> StageDependencies:
    files: set[Path] = set()
    libraries: set[str] = set()
    visited_names = set(_INFRASTRUCTURE_MODULES)
    pending_names = [module_name]
    while pending_names:
        name = pending_names.pop()
        package = name.partition(".")[0]
        if name in visited_names or package in _INFRASTRUCTURE_MODULES or package in sys.stdlib_module_names:
            continue
        visited_names.add(name)
        if package not in _PROJECT_PACKAGES:
            libraries.add(package)
        elif path := _find_source_file(name):
            files.add(path)
            files.update(_list_data_files(path))
            pending_names += _list_imports(path, name)
    return StageDependencies(files=frozenset(files), libraries=frozenset(libraries))


@cache
def _find_source_file(module_name: str) -> Path | None:
    parent_name, _, name = module_name.rpartition(".")
    if not parent_name:
        spec = find_spec(module_name)
        return Path(spec.origin) if spec and spec.origin else None
    parent = _find_source_file(parent_name)
    if not parent or parent.name != "__init__.py":
        return None
    return next(filter(Path.is_file, (parent.with_name(f"{name}.py"), parent.parent / name / "__init__.py")), None)


@cache
def _read_source(path: Path) -> bytes:
    return path.read_bytes()


@cache
def _hash_file(path: Path) -> str:
    if path.suffix == ".py":
        return f"{path.name} {xxhash.xxh3_128_hexdigest(_read_source(path))}"
    # Models are large, and reading one whole would cost several times as much as hashing it.
    with path.open("rb") as file:
        return f"{path.name} {hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()}"


@cache
def _list_imports(path: Path, module_name: str) -> list[str]:
    names = []
    for source, members, target in _IMPORT_STATEMENT.findall(b"\n" + _read_source(path)):
        name = (source or target).decode()
        if name.startswith("."):
            package = module_name if path.name == "__init__.py" else module_name.rpartition(".")[0]
            name = resolve_name(name, package)
        names.append(name)
        if name.startswith(_PROJECT_PACKAGES):
            # `from package import member` may import a submodule.
            names += [f"{name}.{member}" for member in re.findall(r"\w+", members.decode())]
    return names


@cache
def _list_data_files(path: Path) -> list[Path]:
    """A module that locates files depends on the data of its package, and on the data in subpackages that it names."""
    source = _read_source(path)
    if b"__file__" not in source and b"importlib.resources" not in source:
        return []
    return [
        data_file
        for data_file, is_in_subpackage in _walk_data_files(path.parent)
        if not is_in_subpackage or data_file.name.encode() in source
    ]


def _walk_data_files(directory: Path) -> Iterator[tuple[Path, bool]]:
    """Yield each data file below `directory`, and whether it is in a subpackage."""
    for entry in os.scandir(directory):
        if entry.name.startswith((".", "__pycache__")) or entry.name.endswith((".py", "py.typed")):
            continue
        if entry.is_file():
            yield Path(entry), False
            continue
        is_package = Path(entry, "__init__.py").exists()
        for data_file, is_in_subpackage in _walk_data_files(Path(entry)):
            yield data_file, is_package or is_in_subpackage


@cache
def _find_releases(library: str) -> list[str]:
    """Return names such as "ftfy-6.3.1" for the distributions that provide the import name `library`.

    `importlib.metadata.packages_distributions` would parse the metadata of every installed package.
    """
    distributions = _list_distributions()
    if directory := distributions.get(library.lower()):
        return [directory.stem]
    similar_directories = [directory for name, directory in distributions.items() if library.lower() in name]
    for candidates in (similar_directories, distributions.values()):
        if releases := [directory.stem for directory in candidates if _provides_library(directory, library)]:
            return releases
    return []


def _provides_library(metadata_directory: Path, library: str) -> bool:
    record_file = metadata_directory / "RECORD"
    record = b"\n" + record_file.read_bytes() if record_file.exists() else b""
    return any(f"\n{library}{separator}".encode() in record for separator in "/.")


@cache
def _list_distributions() -> dict[str, Path]:
    """Return the metadata directory of each installed distribution. As for imports, the first on `sys.path` wins."""
    distributions: dict[str, Path] = {}
    for directory in filter(os.path.isdir, sys.path):
        for name in os.listdir(directory):
            if match := _METADATA_DIRECTORY.fullmatch(name):
                distributions.setdefault(match[1].lower(), Path(directory, name))
    return distributions
