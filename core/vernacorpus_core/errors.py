"""The exception for errors that a user can correct."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Invalid input or configuration. The message gives the cause and the remedy."""


@contextmanager
def require_extra(extra: str, feature: str) -> Iterator[None]:
    """Convert a failed import of an optional dependency to a `UserError` that names the `extra` to install."""
    try:
        yield
    except ImportError as error:
        raise UserError(
            f"{feature} needs the package {error.name}, which is in the `{extra}` extra. "
            f"Run pip install '.[{extra}]' in the vernacorpus repository."
        ) from None


def suggest_choice(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that names the choice closest to `word`, or all `choices` if none is close."""
    sorted_choices = sorted(choices)
    close_matches = difflib.get_close_matches(word.lower(), sorted_choices, n=1)
    return f"Did you mean '{close_matches[0]}'?" if close_matches else f"Use one of: {', '.join(sorted_choices)}."
