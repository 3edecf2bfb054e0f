"""A tagger that calls a Python function of the user's."""

import ast
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, Self

import xxhash
from pydantic import Field

from vernacorpus_core.errors import UserError
from vernacorpus_curation.filters.taggers.base import Document, InvalidScoresError, Tagger, hash_tagger_file
from vernacorpus_curation.filters.taggers.module_sources import ModuleSource, SourceImporter, collect_sources


class _LoadedFunction(NamedTuple):
    cache_key: str
    importer: SourceImporter
    function: Callable[[Sequence[Document]], Iterable[float | None]]


# By tagger name. A process imports each version of a tagger once, so that a module may load a model.
_loaded_functions: dict[str, _LoadedFunction] = {}


class FunctionTagger(Tagger, frozen=True):
    # As `module:function`.
    reference: str
    digest: str
    sources: dict[str, ModuleSource] = Field(exclude=True)

    @classmethod
    def from_reference(cls, name: str, reference: str, plan_directory: Path, plan_references: Collection[str]) -> Self:
        """`plan_references` names the functions of all taggers in the plan. No code of the tagger runs here."""
        module_name = reference.partition(":")[0]
        try:
            sources = collect_sources(module_name, plan_directory)
        except (SyntaxError, ValueError, OSError) as error:
            raise UserError(f"The tagger '{name}' cannot import {module_name}: {error}.") from None
        if module_name not in sources:
            raise UserError(
                f"The tagger '{name}' needs the module {module_name}. Install it, or put it in {plan_directory}."
            )
        hasher = xxhash.xxh3_128()
        for source_name, source in sorted(sources.items()):
            if source.path and not source.code and Path(source.path).is_file():
                content = hash_tagger_file(name, Path(source.path))
            else:
                # Another module may import any function, so only the tagger's own module is reduced.
                ignored_references = set(plan_references) - {reference} if source_name == module_name else set()
                content = _dump_relevant_code(source_name, source.code, ignored_references)
            hasher.update(f"{source_name}\n{content}\n".encode())
        return cls(name=name, reference=reference, digest=hasher.hexdigest(), sources=sources)

    def load(self) -> _LoadedFunction:
        module_name, _, function_name = self.reference.partition(":")
        cache_key = f"{self.reference} {self.sources[module_name].path} {self.digest}"
        loaded = _loaded_functions.get(self.name)
        if loaded and loaded.cache_key == cache_key:
            return loaded
        importer = SourceImporter(self.sources)
        try:
            with importer.activate():
                function = getattr(import_module(module_name), function_name)
        except (Exception, SystemExit) as error:
            raise UserError(f"The tagger '{self.name}' cannot load {self.reference}: {error!r}.") from error
        if not callable(function):
            raise UserError(f"The tagger '{self.name}' cannot call {self.reference}: it is not a function.")
        _loaded_functions[self.name] = _LoadedFunction(cache_key=cache_key, importer=importer, function=function)
        return _loaded_functions[self.name]

    def score_documents(self, documents: Sequence[Document]) -> list[float | None]:
        loaded = self.load()
        with loaded.importer.activate():
            scores: object = loaded.function(list(documents))
            # Iterating a mapping would take its keys for the scores, and a set has no order.
            if not isinstance(scores, Iterable) or isinstance(scores, Mapping | Set):
                raise InvalidScoresError(f"it returned {scores!r:.60}, which is not a list of scores")
            return list(scores)


def _dump_relevant_code(module_name: str, code: str, other_references: Collection[str]) -> str:
    """Return the syntax tree of `code` without the functions of other taggers, unless the module itself uses them."""
    tree = ast.parse(code)
    used_names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    tree.body = [
        node
        for node in tree.body
        if not isinstance(node, ast.FunctionDef)
        or node.name in used_names
        or f"{module_name}:{node.name}" not in other_references
    ]
    return ast.dump(tree)
