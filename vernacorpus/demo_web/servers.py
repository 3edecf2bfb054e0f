"""A web server and a proxy on loopback. The proxy reaches that server and nothing else."""

import base64
import http.client
import re
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple
from urllib.parse import urlsplit

# Simulates the GeoIP lookup that a real site makes on the proxy's address.
COUNTRY_HEADER = "X-Exit-Country"


class WebRequest(NamedTuple):
    host: str
    path: str
    headers: Any


class WebResponse(NamedTuple):
    body: bytes = b""
    status: int = 200
    headers: Mapping[str, str] = {"Content-Type": "text/html; charset=utf-8"}


def serve_web(handle_request: Callable[[WebRequest], WebResponse]) -> AbstractContextManager[int]:
    """Serve until the context exits. The context's value is the port."""
    return _serve_in_thread(
        lambda request: handle_request(
            WebRequest(host=request.headers["Host"], path=request.path, headers=request.headers)
        )
    )


def serve_country_proxy(web_port: int, password: str) -> AbstractContextManager[int]:
    """An authenticating HTTP proxy. A user name that ends in country-pl exits in Poland."""

    def forward_request(request: BaseHTTPRequestHandler) -> WebResponse:
        credentials = base64.b64decode(request.headers.get("Proxy-Authorization", "").removeprefix("Basic ")).decode()
        if not (user := re.fullmatch(rf".*country-(\w\w):{re.escape(password)}", credentials)):
            return WebResponse(status=407, headers={"Proxy-Authenticate": "Basic"})
        headers = {name: value for name, value in request.headers.items() if name != "Proxy-Authorization"}
        connection = http.client.HTTPConnection("127.0.0.1", web_port)
        try:
            path = urlsplit(request.path)._replace(scheme="", netloc="").geturl()
            connection.request("GET", path, headers=headers | {COUNTRY_HEADER: user[1].upper()})
            response = connection.getresponse()
            return WebResponse(body=response.read(), status=response.status, headers=dict(response.getheaders()))
        finally:
            connection.close()

    return _serve_in_thread(forward_request)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


@contextmanager
def _serve_in_thread(respond: Callable[[BaseHTTPRequestHandler], WebResponse]) -> Iterator[int]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            response = respond(self)
            self.send_response_only(response.status)
            for name, value in {**response.headers, "Content-Length": str(len(response.body))}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(response.body)

    with _Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
