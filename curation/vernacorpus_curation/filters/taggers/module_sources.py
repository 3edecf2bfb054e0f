"""Finds the source of a tagger's modules without running them, and imports modules from such source."""

import ast
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source, find_spec, resolve_name
from pathlib import Path
from types import ModuleType

# `sys.modules` is shared by the threads of a Dask worker.
_IMPORT_LOCK = threading.RLock()


@dataclass(frozen=True, slots=True)
class ModuleSource:
    # None for a namespace package.
    path: str | None
    # Empty for a namespace package or a compiled module.
    code: str
    # The directories of a package's submodules. None for a plain module.
    package_directories: tuple[str, ...] | None
    # Whether the module is beside the plan, rather than installed.
    is_local: bool


def collect_sources(module_name: str, plan_directory: Path) -> dict[str, ModuleSource]:
    """Return `module_name` and the modules that it imports, transitively, from its package or from `plan_directory`."""
    root_package = module_name.partition(".")[0]
    sources: dict[str, ModuleSource] = {}
    visited_names: set[str] = set()

    def visit_module(name: str) -> None:
        if name in visited_names:
            return
        visited_names.add(name)
        parent_name = name.rpartition(".")[0]
        if parent_name:
            visit_module(parent_name)
            parent = sources.get(parent_name)
            spec = _find_in_directories(name, parent.package_directories or ()) if parent else None
            is_local = bool(parent and parent.is_local)
        else:
            spec = _find_local_module(name, plan_directory)
            is_local = spec is not None
            if not is_local and name == root_package:
                spec = find_spec(name)
        if spec:
            sources[name] = _read_source(spec, is_local)
            for imported_name in _list_imports(name, sources[name]):
                visit_module(imported_name)

    visit_module(module_name)
    return sources


def _find_in_directories(name: str, directories: Sequence[str]) -> ModuleSpec | None:
    PathFinder.invalidate_caches()
    # The spec of a dotted namespace package would look up its parent in `sys.modules`.
    return PathFinder.find_spec(name.rpartition(".")[2], list(directories)) if directories else None


def _find_local_module(name: str, plan_directory: Path) -> ModuleSpec | None:
    if name in sys.stdlib_module_names:
        return None
    spec = _find_in_directories(name, [str(plan_directory)])
    # As in Python, a directory without `__init__.py` does not shadow an installed package.
    if spec and not spec.origin and (installed_spec := find_spec(name)) and installed_spec.origin:
        return None
    return spec


def _read_source(spec: ModuleSpec, is_local: bool) -> ModuleSource:
    has_source = spec.origin is not None and spec.origin.endswith(".py")
    directories = spec.submodule_search_locations
    return ModuleSource(
        path=spec.origin,
        code=decode_source(Path(spec.origin or "").read_bytes()) if has_source else "",
        package_directories=None if directories is None else tuple(directories),
        is_local=is_local and (has_source or spec.origin is None),
    )


def _list_imports(name: str, source: ModuleSource) -> Iterator[str]:
    package = name.rpartition(".")[0] if source.package_directories is None else name
    for node in ast.walk(ast.parse(source.code, source.path or name)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            try:
                module_name = resolve_name("." * node.level + (node.module or ""), package)
            except ImportError:
                continue
            yield module_name
            yield from (f"{module_name}.{alias.name}" for alias in node.names)


class SourceImporter(MetaPathFinder, Loader):
    """Serves modules from their collected source, so that a worker needs no file and never runs a stale version."""

    def __init__(self, sources: Mapping[str, ModuleSource]) -> None:
        self._sources = {name: source for name, source in sources.items() if source.is_local}
        self._modules: dict[str, ModuleType] = {}

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Make the modules importable, and afterwards restore any others that have the same names."""
        with _IMPORT_LOCK:
            shadowed_modules = self._pop_modules()
            sys.modules.update(self._modules)
            sys.meta_path.insert(0, self)
            try:
                yield
            finally:
                sys.meta_path.remove(self)
                self._modules = self._pop_modules()
                sys.modules.update(shadowed_modules)

    def _pop_modules(self) -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in self._sources if name in sys.modules}

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not (source := self._sources.get(name)):
            return None
        spec = ModuleSpec(name, self, origin=source.path)
        spec.has_location = source.path is not None
        if source.package_directories is not None:
            spec.submodule_search_locations = list(source.package_directories)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        source = self._sources[module.__name__]
        exec(compile(source.code, source.path or module.__name__, "exec"), vars(module))
