"""Progress messages: one redrawn line on the command line's terminal, and otherwise a periodic log message."""

import logging
import sys
import time

from vernacorpus_core.console import CLEAR_LINE, escape_control_characters, is_console_logging_enabled

logger = logging.getLogger(__name__)

_REDRAW_INTERVAL_SECONDS = 0.1
_LOG_INTERVAL_SECONDS = 5.0


class Progress:
    def __init__(self) -> None:
        self._is_interactive = is_console_logging_enabled() and sys.stderr.isatty()
        self._interval_seconds = _REDRAW_INTERVAL_SECONDS if self._is_interactive else _LOG_INTERVAL_SECONDS
        self._shown_at = time.monotonic()

    def show(self, message: str) -> None:
        if time.monotonic() - self._shown_at < self._interval_seconds:
            return
        self._shown_at = time.monotonic()
        if self._is_interactive:
            print(CLEAR_LINE + escape_control_characters(message), end="", file=sys.stderr, flush=True)
        else:
            logger.info("%s", message)
