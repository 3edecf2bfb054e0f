"""Serves generated sites on loopback, as an HTTP server and as the crawl's proxy, from another process and core."""

import multiprocessing
import os
import resource
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from aiohttp import web
from timing import CORES

type RequestHandler = Callable[[web.BaseRequest], web.Response]


@contextmanager
def serve_requests(handle_request: RequestHandler) -> Iterator[str]:
    """Yield the server's origin. It answers every request itself, whatever host the request names."""
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        process = multiprocessing.get_context("fork").Process(
            target=_run_server, args=(listener, handle_request), daemon=True
        )
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.kill()


def _run_server(listener: socket.socket, handle_request: RequestHandler) -> None:
    os.sched_setaffinity(0, CORES[:1])
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))

    async def respond(request: web.Request) -> web.Response:
        return handle_request(request)

    application = web.Application()
    application.router.add_get("/{path:.*}", respond)
    web.run_app(application, sock=listener, backlog=4096, print=None, access_log=None)
