"""A module for each command: a function of the same name for Python, and `command` for the command line.

A module imports the packages that do the work inside its functions, so that `--help` is fast.
"""

import pkgutil

_HELP_ORDER = (
    "demo",
    "init",
    "run",
    "seeds",
    "check",
    "crawl",
    "curate",
    "coverage",
    "mix",
    "review",
    "calibrate",
    "explain",
    "audit",
    "purge",
)


def list_command_names() -> list[str]:
    return sorted((module.name for module in pkgutil.iter_modules(__path__)), key=_HELP_ORDER.index)
