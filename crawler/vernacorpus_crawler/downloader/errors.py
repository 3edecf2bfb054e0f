"""Maps network exceptions to reasons. Library messages are discarded, since they may contain the proxy's password."""

import errno
import socket
import ssl

import aiohttp
import aiohttp_socks
import yarl
from aiohttp.http import HttpProcessingError

from vernacorpus_crawler.frontier.entry import RetryRequest, SkipRequest

NETWORK_ERRORS = (
    aiohttp.ClientError,
    HttpProcessingError,
    aiohttp_socks.ProxyError,
    aiohttp_socks.ProxyTimeoutError,
    aiohttp_socks.ProxyConnectionError,
    EOFError,
    OSError,
    ValueError,
)
# The request was sent and no complete response arrived, so the fault may be specific to the URL.
INCOMPLETE_RESPONSE_REASONS = ("timeout", "broken_response")
_LOCAL_REASON_BY_ERRNO = {
    socket.EAI_AGAIN: "dns_failure",
    **dict.fromkeys((errno.ENETUNREACH, errno.ENETDOWN), "offline"),
    **dict.fromkeys((errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM), "out_of_resources"),
}


def classify_error(error: Exception, http_proxy: yarl.URL | None) -> SkipRequest | RetryRequest:
    if isinstance(error, aiohttp.InvalidURL | UnicodeError):
        return SkipRequest("bad_address")
    local_reason = _get_local_reason(error)
    proxy_reason = _get_proxy_reason(error, http_proxy)
    if local_reason == "dns_failure" and proxy_reason:
        # The lookup was for the proxy's host name, so the site's name server is not at fault.
        return RetryRequest("offline")
    return RetryRequest(local_reason or proxy_reason or _get_site_reason(error))


def _get_local_reason(error: BaseException | None) -> str | None:
    # The libraries wrap the system's error. The errno of an SSLError is an OpenSSL code.
    while error is not None and not isinstance(error, ssl.SSLError):
        if isinstance(error, OSError) and error.errno in _LOCAL_REASON_BY_ERRNO:
            return _LOCAL_REASON_BY_ERRNO[error.errno]
        error = error.__cause__
    return None


def _get_proxy_reason(error: Exception, http_proxy: yarl.URL | None) -> str | None:
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return "proxy_auth" if error.status in (401, 402, 407) else "proxy_refused"
    if isinstance(error, aiohttp_socks.ProxyError):
        return "proxy_auth" if "authentication" in str(error).lower() else "proxy_refused"
    if isinstance(error, aiohttp.ClientConnectorError) and http_proxy:
        return "proxy_unreachable" if (error.host, error.port) == (http_proxy.raw_host, http_proxy.port) else None
    return "proxy_unreachable" if isinstance(error, aiohttp_socks.ProxyConnectionError) else None


def _get_site_reason(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError) or isinstance(error.__cause__, ssl.SSLCertVerificationError):
        return "bad_certificate"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "no_such_host"
    if isinstance(
        error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError | aiohttp_socks.ProxyTimeoutError
    ):
        return "unreachable"
    return "timeout" if isinstance(error, TimeoutError) else "broken_response"
