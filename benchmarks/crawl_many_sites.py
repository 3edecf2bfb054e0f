"""Compares one worker's rate on many sites at the default delay with its rate at no delay. Each is a whole process.

    python benchmarks/crawl_many_sites.py [DATA] [--sites 2000] [--pages 4] [--open-files 1024]

Each site has a home page that links to its other pages. The crawl also requests each site's robots.txt, opt-out files
and sitemap, which do not count as pages. The worker runs on one core, and the server on another.
"""

import argparse
import resource
import sys
import tempfile
from pathlib import Path

from aiohttp import web
from crawl_runs import report_runs, run_crawl
from inputs import DEFAULT_DATA, NEWS_FILE, generate_news_texts, render_page
from loopback_server import serve_requests
from timing import compile_bytecode

type BodiesByUrl = dict[str, bytes]


def build_sites(data_directory: Path, site_count: int, pages_per_site: int) -> BodiesByUrl:
    texts = generate_news_texts(data_directory, ["pol"], site_count * pages_per_site)
    paths = ["/", *(f"/article-{index}.html" for index in range(1, pages_per_site))]
    anchors = "".join(f'<a href="{path}">dalej</a>' for path in paths).encode()
    return {
        f"http://site{site_index}.test{path}": render_page(next(texts)).replace(b"</body>", anchors + b"</body>")
        for site_index in range(site_count)
        for path in paths
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?", default=DEFAULT_DATA)
    parser.add_argument("--sites", type=int, default=2000)
    parser.add_argument("--pages", type=int, default=4, help="the number of pages on each site")
    parser.add_argument("--open-files", type=int, default=1024, help="the worker's hard limit on open files")
    options = parser.parse_args()
    if not (options.data / NEWS_FILE).exists():
        print(f"Skipped many sites: {options.data / NEWS_FILE} is missing.")
        return
    compile_bytecode()
    pages = build_sites(options.data, options.sites, options.pages)
    seeds = {"pl": [url for url in pages if url.endswith("/")]}

    def handle_request(request: web.BaseRequest) -> web.Response:
        body = pages.get(f"http://{request.host}{request.path}")
        return web.Response(body=body, status=200 if body else 404, content_type="text/html", charset="utf-8")

    print(f"{options.sites:,} sites of {options.pages} pages, with at most {options.open_files:,} open files")
    with serve_requests(handle_request) as origin, tempfile.TemporaryDirectory() as directory:
        resource.setrlimit(resource.RLIMIT_NOFILE, (options.open_files, options.open_files))
        delayed_run = run_crawl(Path(directory), origin, seeds)
        undelayed_run = run_crawl(Path(directory), origin, seeds, crawl={"delay": 0})
    delayed_rate, _ = report_runs("default delay", [delayed_run])
    undelayed_rate, _ = report_runs("no delay", [undelayed_run])
    if not delayed_run.page_count == undelayed_run.page_count == len(pages):
        sys.exit(f"Both crawls should have stored {len(pages):,} pages.")
    print(f"Crawl of many sites: {delayed_rate / undelayed_rate:.0%} of the rate with no delay")


if __name__ == "__main__":
    main()
