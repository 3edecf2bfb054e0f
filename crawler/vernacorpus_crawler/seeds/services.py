"""HTTP requests to list publishers and to SearXNG. They are sent directly, not through a locale's paid proxy."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPException, HTTPResponse
from importlib.metadata import version
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.sections.seeds import parse_http_url
from vernacorpus_core.text.opt_outs import PRODUCT_TOKEN

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 30
_BACKOFF_SECONDS = (1, 2)
_MAX_RETRY_DELAY_SECONDS = 60
_TRANSIENT_STATUSES = frozenset((408, 429, 500, 502, 503, 504))


class ServiceError(UserError):
    """A publisher or a search service failed. The crawl continues if the locale has other seeds."""

    def __init__(
        self, message: str, *, status: int | None = None, is_transient: bool = False, retry_after: str = ""
    ) -> None:
        super().__init__(message)
        self.status = status
        self.is_transient = is_transient
        self.retry_after = retry_after


@contextmanager
def open_url(url: str, contact: str | None) -> Iterator[HTTPResponse]:
    """Yield the response as a stream. A failure, including one while the body is read, raises ServiceError."""
    user_agent = f"{PRODUCT_TOKEN}/{version('vernacorpus')}" + (f" (+{contact})" if contact else "")
    # The query may hold an access token.
    display_url = url.partition("?")[0]
    request = Request(parse_http_url(url), headers={"User-Agent": user_agent})
    try:
        with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
            yield response
            if response.isclosed() and response.length:
                raise ServiceError(f"{display_url} sent a truncated response.", is_transient=True)
    except HTTPError as error:
        error.close()
        raise ServiceError(
            f"{display_url} answered {error.code}.",
            status=error.code,
            is_transient=error.code in _TRANSIENT_STATUSES,
            retry_after=error.headers.get("Retry-After", "").strip(),
        ) from None
    except (OSError, HTTPException, EOFError) as error:
        cause = getattr(error, "reason", error)
        raise ServiceError(f"{display_url} could not be read: {cause}.", is_transient=True) from None


def call_with_retries[T](operation: Callable[[], T]) -> T:
    """Repeat `operation` after a transient ServiceError, waiting for the Retry-After seconds if there are any."""
    for backoff_seconds in _BACKOFF_SECONDS:
        try:
            return operation()
        except ServiceError as error:
            delay_seconds = float(error.retry_after) if error.retry_after.isdecimal() else backoff_seconds
            if not error.is_transient or delay_seconds > _MAX_RETRY_DELAY_SECONDS:
                raise
            logger.info("%s Retrying in %d s.", error, delay_seconds)
            time.sleep(delay_seconds)
    return operation()
