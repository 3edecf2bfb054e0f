"""Loopback sites that log their requests, and crawl processes that a test can observe and kill."""

import json
import subprocess
import sys
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from support import get_article_text, read_stored_responses, write_plan

_CONTENT_TYPES = {"txt": "text/plain", "xml": "application/xml", "json": "application/json"}


def make_page(links=(), head="", text=None):
    anchors = "".join(f'<a href="{link}">dalej</a> ' for link in links)
    paragraphs = "".join(f"<p>{line}</p>" for line in (text or get_article_text("pl-PL")).split("\n"))
    return f'<html lang="pl"><head><meta charset="utf-8">{head}</head><body><article>{paragraphs}</article>{anchors}'


def make_slug(number):
    """Spell `number` with letters, so that the trap detector does not take the path for a date or a page number."""
    return "".join("abcdefghij"[int(digit)] for digit in str(number))


def make_unique_text(slug):
    """Start every paragraph with `slug`, so that the crawl does not drop the page's pattern as one of copies."""
    return "\n".join(f"{slug} {line}" for line in get_article_text("pl-PL").split("\n"))


def make_pages(count):
    """Return `count` pages by path: a home page, and the articles that it links to."""
    articles = {
        f"/{make_slug(number)}.html": make_page(text=make_unique_text(make_slug(number))) for number in range(1, count)
    }
    return {"/": make_page(articles), **articles}


def make_redirect(location):
    return lambda: (302, {"Location": location}, "")


class LoggedRequest(NamedTuple):
    time: float
    path: str
    accept_language: str | None


class LoopbackSite(ThreadingHTTPServer):
    """`pages` maps each path to a body, or to a function that returns (status, headers, body)."""

    request_queue_size = 128

    def __init__(self, pages, host="127.0.0.1", port=0):
        super().__init__((host, port), _RequestHandler)
        self.pages = pages
        # Added to every response.
        self.headers = {}
        self.response_delay = 0
        self.log = []
        self.url = f"http://{host}:{self.server_port}"
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()

    def handle_error(self, request, client_address):
        """Ignore the broken connections that a killed crawler leaves."""

    def count_requests_by_path(self):
        return Counter(request.path for request in self.log)

    def get_min_request_interval(self):
        return min(later - earlier for earlier, later in pairwise(sorted(request.time for request in self.log)))

    def stop(self):
        self.shutdown()
        self.server_close()


class _RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        request = LoggedRequest(time=time.monotonic(), path=self.path, accept_language=self.headers["Accept-Language"])
        site.log.append(request)
        time.sleep(site.response_delay)
        page = site.pages.get(self.path)
        status, headers, body = page() if callable(page) else (200 if page else 404, {}, page or "")
        content_type = _CONTENT_TYPES.get(self.path.rpartition(".")[2], "text/html")
        body_bytes = body if isinstance(body, bytes) else body.encode()
        self.send_response(status)
        for name, value in {"Content-Type": content_type, **site.headers, **headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", len(body_bytes))
        self.end_headers()
        self.wfile.write(body_bytes)

    def log_message(self, *arguments):
        pass


def write_crawl_plan(directory, *seeds, locales=("pl-PL",), name="test", **crawl_settings):
    """Each of `seeds` is a URL or a `LoopbackSite`."""
    locale_plan = {"target": {"documents": "1M"}, "seeds": [getattr(seed, "url", seed) for seed in seeds]}
    crawl_settings = {"delay": 0, "render": "never", **crawl_settings}
    return write_plan(directory, dict.fromkeys(locales, locale_plan), name=name, crawl=crawl_settings)


def start_crawl(plan, workspace, *options, **popen_options):
    command = [sys.executable, "-m", "vernacorpus", "crawl", plan, "--workspace", workspace, *options]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **popen_options)


def wait_for_crawl(process, expected_exit_code=0):
    """Return the output of a crawl process once it has ended."""
    try:
        output = process.communicate(timeout=180)[0]
    finally:
        process.kill()
    assert process.returncode == expected_exit_code and "Traceback" not in output, output
    return output


def run_crawl(plan, workspace, *options):
    return wait_for_crawl(start_crawl(plan, workspace, *options))


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def read_crawl_status(workspace, locale="pl-PL"):
    """Return the status of `locale`, or the whole status file if `locale` is None."""
    status = json.loads(Path(workspace, "crawl/status.json").read_text())
    return status["locales"][locale] if locale else status


def read_stored_urls(workspace):
    return sorted(url for url, _, _ in read_stored_responses(workspace))


def list_page_urls(*sites):
    return sorted(site.url + path for site in sites for path in site.pages if path == "/" or path.endswith(".html"))
