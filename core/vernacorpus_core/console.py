"""Log output on stderr, and escaping for text that is shown in a terminal."""

import logging
import re
import sys

_PACKAGES = ("vernacorpus", "vernacorpus_core", "vernacorpus_crawler", "vernacorpus_curation")
# C0 and C1 controls other than tab and newline, bidirectional overrides, and surrogates, which cannot be encoded.
_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
CLEAR_LINE = "\r\x1b[K"


def escape_control_characters(text: str) -> str:
    """Replace each character that a terminal would interpret with its Python escape sequence."""
    return _CONTROL_CHARACTERS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


class _ConsoleHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        message = escape_control_characters(self.format(record))
        # A progress line may occupy the current terminal line.
        prefix = CLEAR_LINE if sys.stderr.isatty() else ""
        print(prefix + message, file=sys.stderr, flush=True)


_HANDLER = _ConsoleHandler()


def enable_console_logging() -> None:
    """Write this project's log messages of level INFO and above to stderr. Only entry points call this."""
    for package in _PACKAGES:
        logger = logging.getLogger(package)
        logger.setLevel(logging.INFO)
        logger.addHandler(_HANDLER)
        logger.propagate = False


def is_console_logging_enabled() -> bool:
    return _HANDLER in logging.getLogger(__package__).handlers
