"""Compares the crawl with stock Scrapy. Each side is a whole process on one core, and the server runs on another.

    python benchmarks/crawl.py [--warc FILE] [--only handbook pages] [--repeat 3] [--profile FILE]

handbook: Debian's handbook in 26 locales. pages: the German and English pages of the WARC file, linked into two sites.
vernacorpus writes WARC, keeps its frontier and reads opt-outs; the peer stores nothing.
"""

import argparse
import json
import random
import re
import shutil
import tempfile
from pathlib import Path

from aiohttp import web
from crawl_runs import CrawlRun, report_runs, run_crawl
from inputs import DEFAULT_DATA, generate_page_variants
from loopback_server import serve_requests
from timing import ROOT, compile_bytecode, time_python

HANDBOOK = Path("/usr/share/doc/debian-handbook/html")
PAGE_COUNT = 3000
SEQUENTIAL_LINK_COUNT = 10
RANDOM_LINK_COUNT = 10
_ABSOLUTE_URL_START = re.compile(rb"""(?:https?:)?//(?=[\w-]+\.\w)""")
_RELATIVE_HREF_START = re.compile(rb"""(href\s*=\s*["']?+)(?![/#]|http)""", re.IGNORECASE)
# These are removed, so that both crawlers fetch the same pages.
_CRAWLER_DIRECTIVES = re.compile(rb"<base\s[^>]*>|<meta[^>]*(?:robots|bot\b|tdm-res)[^>]*>", re.IGNORECASE)
_LANGUAGE = re.compile(rb"""<html[^>]*\slang=["']?(de|en)""")

type BodiesByPath = dict[str, bytes]


def load_handbook() -> BodiesByPath:
    return {f"/{path.relative_to(HANDBOOK)}": path.read_bytes() for path in HANDBOOK.rglob("*.html")}


def build_sites(warc: Path) -> BodiesByPath:
    """Each page keeps its own links, rewritten to point outside the crawl's scope, and gains links within it."""
    bodies_by_language: dict[str, list[bytes]] = {}
    for _, _, body in generate_page_variants(warc, 2 * PAGE_COUNT):
        if (language := _LANGUAGE.search(body)) and b"</body>" in body:
            body = _CRAWLER_DIRECTIVES.sub(b"", body)
            body = _ABSOLUTE_URL_START.sub(b"/", body)
            body = _RELATIVE_HREF_START.sub(rb"\1/", body)
            bodies_by_language.setdefault(language[1].decode(), []).append(body)
        if sum(map(len, bodies_by_language.values())) == PAGE_COUNT:
            break
    pages = {}
    rng = random.Random(0)
    for tag, bodies in sorted(bodies_by_language.items()):
        paths = [f"/site_{tag}/index.html", *(f"/site_{tag}/{index}.html" for index in range(1, len(bodies)))]
        for index, body in enumerate(bodies):
            links = paths[index * SEQUENTIAL_LINK_COUNT :][: SEQUENTIAL_LINK_COUNT + 1]
            links += rng.sample(paths, min(RANDOM_LINK_COUNT, len(paths)))
            anchors = "".join(f'<a href="{path}">more</a>' for path in links).encode()
            pages[paths[index]] = body.replace(b"</body>", anchors + b"</body>")
    return pages


def run_vernacorpus(origin: str, seeds: dict[str, str], profile: Path | None = None) -> CrawlRun:
    seeds_by_locale = {tag: [seed] for tag, seed in seeds.items()}
    with tempfile.TemporaryDirectory() as directory:
        # The peer has no browser.
        return run_crawl(
            Path(directory), origin, seeds_by_locale, profile=profile, browser=shutil.which("false"), crawl={"delay": 0}
        )


def run_scrapy(seeds: dict[str, str]) -> CrawlRun:
    timing = time_python(ROOT / "benchmarks/peers/scrapy_baseline.py", *seeds.values())
    return CrawlRun(page_count=json.loads(timing.output.splitlines()[-1])["pages"], timing=timing)


def compare_crawlers(name: str, pages: BodiesByPath, options: argparse.Namespace) -> None:
    print(f"{name}: {len(pages):,} pages of {sum(map(len, pages.values())) / len(pages) / 1000:.0f} kB")

    def handle_request(request: web.BaseRequest) -> web.Response:
        body = pages.get(request.path)
        return web.Response(body=body, status=200 if body else 404, content_type="text/html")

    index_paths = [path for path in sorted(pages) if path.endswith("/index.html")]
    our_runs = []
    peer_runs = []
    with serve_requests(handle_request) as origin:
        seeds = {path.split("/")[1].removeprefix("site_"): origin + path for path in index_paths}
        if options.profile:
            report_runs("profiled", [run_vernacorpus(origin, seeds, options.profile)])
            return
        for _ in range(options.repeat):
            our_runs.append(run_vernacorpus(origin, seeds))
            peer_runs.append(run_scrapy(seeds))
    our_rate, our_cpu_ms = report_runs("vernacorpus", our_runs)
    peer_rate, peer_cpu_ms = report_runs("Scrapy", peer_runs)
    print(f"Crawl of {name}: {our_rate / peer_rate:.1f}x stock Scrapy, {peer_cpu_ms / our_cpu_ms:.1f}x in CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--warc", type=Path, default=DEFAULT_DATA / "extraction/pages.warc.gz")
    parser.add_argument("--only", nargs="+", choices=["handbook", "pages"], default=["handbook", "pages"])
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--profile", type=Path, help="only profile our crawl, into this file")
    options = parser.parse_args()
    compile_bytecode()
    for name in options.only:
        if pages := load_handbook() if name == "handbook" else build_sites(options.warc):
            compare_crawlers(name, pages, options)
        elif name == "handbook":
            print("Skipped handbook: install Debian's package debian-handbook.")
        else:
            print(f"Skipped pages: no page of {options.warc} declares German or English.")


if __name__ == "__main__":
    main()
