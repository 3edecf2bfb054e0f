"""A multilingual, locale-aware crawler and corpus builder. Each command is also a function of this package."""

from importlib import import_module
from typing import TYPE_CHECKING

from vernacorpus.commands import list_command_names

__version__ = "0.2.0"

# Attributes are imported on first use, so that importing the package is fast.
_MODULES_BY_ATTRIBUTE = {
    "apply_filters": "vernacorpus_curation.filters.single_text",
    "Document": "vernacorpus_curation.filters.taggers.base",
    "extract": "vernacorpus_core.text.main_text",
    "identify": "vernacorpus_core.text.langid",
    "mask_pii": "vernacorpus_curation.pii",
    "UserError": "vernacorpus_core.errors",
    **{name: f"vernacorpus.commands.{name}" for name in list_command_names()},
}

if TYPE_CHECKING:
    from vernacorpus.commands.audit import audit as audit
    from vernacorpus.commands.calibrate import calibrate as calibrate
    from vernacorpus.commands.check import check as check
    from vernacorpus.commands.coverage import coverage as coverage
    from vernacorpus.commands.crawl import crawl as crawl
    from vernacorpus.commands.curate import curate as curate
    from vernacorpus.commands.demo import demo as demo
    from vernacorpus.commands.explain import explain as explain
    from vernacorpus.commands.init import init as init
    from vernacorpus.commands.mix import mix as mix
    from vernacorpus.commands.purge import purge as purge
    from vernacorpus.commands.review import review as review
    from vernacorpus.commands.run import run as run
    from vernacorpus.commands.seeds import seeds as seeds
    from vernacorpus_core.errors import UserError as UserError
    from vernacorpus_core.text.langid import identify as identify
    from vernacorpus_core.text.main_text import extract as extract
    from vernacorpus_curation.filters.single_text import apply_filters as apply_filters
    from vernacorpus_curation.filters.taggers.base import Document as Document
    from vernacorpus_curation.pii import mask_pii as mask_pii
else:
    # Type checkers must not see these: they would accept any misspelt attribute.
    __all__ = sorted(_MODULES_BY_ATTRIBUTE)

    def __getattr__(name: str) -> object:
        if name not in _MODULES_BY_ATTRIBUTE:
            raise AttributeError(f"module 'vernacorpus' has no attribute '{name}'")
        globals()[name] = getattr(import_module(_MODULES_BY_ATTRIBUTE[name]), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
