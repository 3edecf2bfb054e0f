"""The command line."""

import atexit
import gc
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

import vernacorpus
from vernacorpus.commands import list_command_names
from vernacorpus_core.console import enable_console_logging, escape_control_characters
from vernacorpus_core.errors import UserError

_HELP = "Builds a multilingual corpus from a coverage plan. Start with `vernacorpus demo`."
# Libraries read these when they are imported, and they cannot be undone, so only our own process sets them.
_LIBRARY_ENVIRONMENT = {
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "OPENBLAS_NUM_THREADS": "1",
    # Plugin discovery reads the metadata of every installed package.
    "PYDANTIC_DISABLE_PLUGINS": "__all__",
}


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"vernacorpus {vernacorpus.__version__}")
        raise typer.Exit


def _declare_global_options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Typer reads the options from this signature."""


def create_app() -> typer.Typer:
    app = typer.Typer(
        help=_HELP,
        callback=_declare_global_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in list_command_names():
        command = import_module(f"vernacorpus.commands.{name}").command
        app.command(name, short_help=command.__doc__)(command)
    return app


def main() -> None:
    enable_console_logging()
    for name, value in _LIBRARY_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    # Imports create few reference cycles, and none needs collecting at exit.
    gc.set_threshold(400_000, 20, 20)
    atexit.register(gc.freeze)
    try:
        create_app()(prog_name="vernacorpus")
    except (UserError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}."
        print(f"Error: {escape_control_characters(message)}", file=sys.stderr)
        sys.exit(2)
