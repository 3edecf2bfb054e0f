"""Compares rendering with a plain Playwright script. Each side is a whole process, with its browser, on all cores.

    python benchmarks/crawl_rendering.py [DATA] [--pages 100]

Each page is an empty shell, whose shared script fetches the article as JSON. It also has a stylesheet and an image.
Both sides use the same browser and the same number of tabs. A page counts only if its HTML has the article's end.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from aiohttp import web
from crawl_runs import CrawlRun, report_runs, run_crawl
from inputs import DEFAULT_DATA, NEWS_FILE, generate_news_texts, read_html_responses, render_page
from loopback_server import serve_requests
from timing import CORES, ROOT, compile_bytecode, time_python

from vernacorpus_crawler.browser.chromium import find_installed_browsers
from vernacorpus_crawler.downloader.page_loader import MAX_TABS

SITE = "http://app.test"
END_MARKER = "Koniec artykułu."
SHELL = (
    '<link rel="stylesheet" href="/app.css"><img src="/logo.svg"><div id="app"></div><script src="/app.js"></script>'
)
SCRIPT = "fetch(`/api${location.pathname}`).then((response) => response.json()).then((html) => app.innerHTML = html)"
LINKS_PER_PAGE = 10

# The Content-Type and the body.
type Resource = tuple[str, str]


def build_site(data_directory: Path, page_paths: list[str]) -> dict[str, Resource]:
    resources = {
        "/app.js": ("text/javascript", SCRIPT),
        "/app.css": ("text/css", "p { margin: 1em }"),
        "/logo.svg": ("image/svg+xml", '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40"/>'),
    }
    for index, text in enumerate(generate_news_texts(data_directory, ["pol"], len(page_paths))):
        linked_paths = page_paths[index * LINKS_PER_PAGE + 1 :][:LINKS_PER_PAGE]
        anchors = "".join(f'<a href="{path}">dalej</a>' for path in linked_paths)
        article = render_page(f"{text}\n{END_MARKER}").decode() + anchors
        resources[page_paths[index]] = ("text/html", SHELL)
        resources[f"/api{page_paths[index]}"] = ("application/json", json.dumps(article))
    return resources


def run_vernacorpus(origin: str, browser: str) -> CrawlRun:
    with tempfile.TemporaryDirectory() as directory:
        seeds = {"pl": [f"{SITE}/"]}
        run = run_crawl(Path(directory), origin, seeds, cores=CORES, browser=browser, crawl={"delay": 0})
        responses = (response for warc in Path(directory).glob("*/warc/*") for response in read_html_responses(warc))
        return run._replace(page_count=sum(END_MARKER.encode() in body for _, _, body in responses))


def run_playwright(origin: str, browser: str, page_paths: list[str]) -> CrawlRun:
    script = ROOT / "benchmarks/peers/playwright_baseline.py"
    urls = [SITE + path for path in page_paths]
    timing = time_python(script, browser, origin, MAX_TABS, END_MARKER, *urls, cores=CORES)
    return CrawlRun(page_count=json.loads(timing.output.splitlines()[-1])["pages"], timing=timing)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?", default=DEFAULT_DATA)
    parser.add_argument("--pages", type=int, default=100)
    options = parser.parse_args()
    browser = next(iter(find_installed_browsers()), None)
    if not browser or not (options.data / NEWS_FILE).exists():
        print(f"Skipped rendering: it needs Chromium and {options.data / NEWS_FILE}.")
        return
    compile_bytecode()
    page_paths = ["/", *(f"/article-{index}" for index in range(1, options.pages))]
    resources = build_site(options.data, page_paths)

    def handle_request(request: web.BaseRequest) -> web.Response:
        if request.path not in resources:
            return web.Response(status=404)
        content_type, body = resources[request.path]
        return web.Response(text=body, content_type=content_type)

    print(f"{options.pages} rendered pages, in {MAX_TABS} tabs of {browser}")
    with serve_requests(handle_request) as origin:
        our_run = run_vernacorpus(origin, browser)
        peer_run = run_playwright(origin, browser, page_paths)
    if not our_run.page_count == peer_run.page_count == options.pages:
        sys.exit(
            f"Of {options.pages} pages, {our_run.page_count} are complete, and {peer_run.page_count} for the peer."
        )
    our_rate, _ = report_runs("vernacorpus", [our_run])
    peer_rate, _ = report_runs("Playwright", [peer_run])
    print(f"Rendering: {our_rate / peer_rate:.1f}x a plain Playwright script")


if __name__ == "__main__":
    main()
