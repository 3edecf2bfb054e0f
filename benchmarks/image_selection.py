"""Measures the precision and recall of image selection against each site's own markup, and against Fundus's labels.

    python benchmarks/image_selection.py [DATA] [--peer VENV] [--wordpress URL DIRECTORY] [--mediawiki URL DIRECTORY]

Sites. GIMP's manual and the Debian handbook are read from their Debian packages. WordPress and MediaWiki are disposable
installations on loopback, to whose articles image_sites.py adds uploaded images. Each site goes through `curate` with
the text filters off. An image counts as selected if it is kept, or dropped only for its size. The unit is a pair of a
page and a distinct image file.

Labels. The pages of DATA/extraction that have `images` go through `extract` alone, since their images are not stored.
A label lists the URLs of one image. VENV has trafilatura, whose `include_images` is scored in the same way.
"""

import argparse
import hashlib
import json
import mimetypes
import re
import subprocess
import tempfile
import urllib.request
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

import pyarrow.parquet as pq
from extraction_pages import read_labelled_pages
from image_sites import RECURRING_NAME, fill_site
from inputs import DEFAULT_DATA, write_plan, write_warc

import vernacorpus
from vernacorpus_core.text.parsing import parse_html

_HTML = "text/html; charset=utf-8"
_SELECTED_OUTCOMES = ("kept", "too_small", "too_narrow")
_UPLOAD_NAME = re.compile(rf"Photo\d+|{RECURRING_NAME}")
_TRAFILATURA_SCRIPT = """
import json, sys, trafilatura
for line in sys.stdin:
    document = trafilatura.bare_extraction(json.loads(line).encode("latin-1"), include_images=True)
    print(json.dumps([image.get("src", "") for image in document.body.iter("graphic")] if document else []))
"""


class Site(NamedTuple):
    name: str
    page_urls: list[str]
    read_url: Callable[[str], bytes]
    content_selector: str
    # Images that count for neither side: the icons of buttons that GIMP's manual shows inside its sentences.
    neutral_selector: str | None = None


def open_manual(name: str, directory: Path, content_selector: str, neutral_selector: str | None = None) -> Site:
    return Site(
        name=name,
        page_urls=[f"https://docs.example/{path.name}" for path in sorted(directory.glob("*.html"))],
        read_url=lambda url: (directory / unquote(urlsplit(url).path[1:])).read_bytes(),
        content_selector=content_selector,
        neutral_selector=neutral_selector,
    )


def open_installation(platform: str, origin: str, directory: str, content_selector: str) -> Site:
    def read_url(url: str) -> bytes:
        if urlsplit(url).netloc != urlsplit(origin).netloc:
            raise FileNotFoundError(url)
        with urllib.request.urlopen(url) as response:
            return response.read()

    page_urls = [urljoin(origin, path) for path in fill_site(platform, Path(directory))]
    selector = f":is({content_selector}) img:not([src*={RECURRING_NAME}])"
    return Site(name=platform, page_urls=page_urls, read_url=read_url, content_selector=selector)


def iter_sites(arguments: argparse.Namespace) -> Iterator[Site]:
    figures = ":is(.mediaobject, .equation, .informalequation) img"
    icons = ":is(.inlinemediaobject, .guiicon, .listitem > p) > img"
    yield open_manual("GIMP's manual", Path("/usr/share/gimp/2.0/help/ko"), figures, icons)
    yield open_manual("Debian handbook", Path("/usr/share/doc/debian-handbook/html/ko-KR"), figures)
    if arguments.wordpress:
        yield open_installation("wordpress", *arguments.wordpress, ".entry-content, .post-thumbnail")
    if arguments.mediawiki:
        yield open_installation("mediawiki", *arguments.mediawiki, ".mw-parser-output")


def score_site(site: Site, directory: Path) -> None:
    pages = {url: site.read_url(url) for url in site.page_urls}
    image_urls = {
        image.url
        for url, body in pages.items()
        for image in vernacorpus.extract(body, url=url, content_type=_HTML).images
    }
    responses = [(url, _HTML, body) for url, body in pages.items()]
    responses += [(url, mimetypes.guess_type(url)[0] or "image/png", site.read_url(url)) for url in sorted(image_urls)]
    plan = write_plan(
        directory / "plan.yaml",
        {tag: {"recipe": "interleaved"} for tag in ("ko", "en", "de", "pl")},
        filters="off",
        page_types=["article", "forum", "product", "documentation", "service", "listing", "utility"],
        dedup={"enabled": False},
    )
    summary = vernacorpus.curate(plan, workspace=directory / "w", input=write_warc(directory / "in.warc.gz", responses))

    def identify_image(url: str) -> str:
        """The renditions of an upload share its name. A manual can have one file under several names."""
        match = _UPLOAD_NAME.search(url)
        return match[0] if match else hashlib.sha256(site.read_url(url)).hexdigest()

    def select_pairs(selector: str) -> set[tuple[str, str]]:
        return {
            (url, identify_image(urljoin(url, image.attr("src"))))
            for url, body in pages.items()
            for image in parse_html(body, _HTML).select(selector)
        }

    outcomes = {}
    for file in summary.image_trace_files:
        for row in pq.read_table(directory / "w" / file.name).to_pylist():
            pair = (row["page_url"], identify_image(row["urls"][0]))
            if outcomes.get(pair) not in _SELECTED_OUTCOMES:
                outcomes[pair] = row["outcome"]
    expected = select_pairs(site.content_selector)
    selected = {pair for pair, outcome in outcomes.items() if outcome in _SELECTED_OUTCOMES}
    if site.neutral_selector:
        selected -= select_pairs(site.neutral_selector) - expected
    print_scores(site.name, len(selected & expected), len(selected), len(selected & expected), len(expected))
    if misses := Counter(outcomes.get(pair, "not extracted") for pair in expected - selected):
        print("    missed:", ", ".join(f"{count} {outcome}" for outcome, count in misses.most_common()))


def score_labels(data_directory: Path, peer_environment: Path | None) -> None:
    pages = [page for page in read_labelled_pages(data_directory) if "images" in page.gold]
    labels = [page.gold["images"] for page in pages]
    contents = (vernacorpus.extract(page.body, url=page.gold["url"], content_type=page.content_type) for page in pages)
    score_urls("Fundus, vernacorpus", labels, ([image.url for image in content.images] for content in contents))
    if peer_environment:
        lines = "".join(f"{json.dumps(page.body.decode('latin-1'))}\n" for page in pages)
        command_line = [peer_environment / "bin/python", "-P", "-c", _TRAFILATURA_SCRIPT]
        results = map(json.loads, subprocess.check_output(command_line, input=lines, text=True).splitlines())
        url_lists = (
            [urljoin(page.gold["url"], href) for href in hrefs] for page, hrefs in zip(pages, results, strict=True)
        )
        score_urls("Fundus, trafilatura", labels, url_lists)


def score_urls(name: str, labels: list[list[list[str]]], url_lists: Iterable[list[str]]) -> None:
    correct_count = selected_count = found_count = 0
    for page_labels, urls in zip(labels, map(set, url_lists), strict=True):
        correct_count += len(urls & {url for label in page_labels for url in label})
        selected_count += len(urls)
        found_count += sum(not urls.isdisjoint(label) for label in page_labels)
    print_scores(name, correct_count, selected_count, found_count, sum(map(len, labels)))


def print_scores(name: str, correct_count: int, selected_count: int, found_count: int, expected_count: int) -> None:
    print(
        f"{name:22} precision {correct_count / selected_count:6.1%} of {selected_count:5,}"
        f"   recall {found_count / expected_count:6.1%} of {expected_count:5,}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--peer", type=Path)
    for platform in ("wordpress", "mediawiki"):
        parser.add_argument(f"--{platform}", nargs=2, metavar=("URL", "DIRECTORY"))
    arguments = parser.parse_args()
    for site in iter_sites(arguments):
        with tempfile.TemporaryDirectory() as directory:
            score_site(site, Path(directory))
    score_labels(arguments.data, arguments.peer)


if __name__ == "__main__":
    main()
