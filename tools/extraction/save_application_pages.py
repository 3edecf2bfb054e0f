"""Saves a broad sample of a web application's pages, as training data for the page types and the main text.

    python tools/extraction/save_application_pages.py http://127.0.0.1:8080 truth.json OUTPUT_DIRECTORY [PATH ...]

truth.json lists the known articles, each with its `path`. All of them are saved, with each PATH, and a few pages of
every other URL pattern that links lead to. Forms and `noindex` pages are included, so run it only on your own
installation. It writes N.html, index.jsonl and a copy of truth.json, and requests nothing outside the given origin.
"""

import argparse
import http.client
import json
import shutil
from collections import Counter, deque
from contextlib import closing
from pathlib import Path

from vernacorpus_core.text.links import extract_links
from vernacorpus_core.text.parsing import is_html, parse_html
from vernacorpus_core.text.url_patterns import get_url_pattern
from vernacorpus_core.text.urls import resolve_url

_MAX_PAGES = 130
_MAX_PAGES_PER_PATTERN = 4


def save_pages(origin: str, article_urls: list[str], other_urls: list[str], output_directory: Path) -> None:
    pending_urls = deque(dict.fromkeys([f"{origin}/", *article_urls, *other_urls]))
    seen_urls = set(pending_urls)
    counts_by_pattern: Counter[str] = Counter()
    rows: list[dict[str, object]] = []
    while pending_urls and len(rows) < _MAX_PAGES:
        url = pending_urls.popleft()
        if url not in article_urls:
            counts_by_pattern[pattern := get_url_pattern(url)] += 1
            if counts_by_pattern[pattern] > _MAX_PAGES_PER_PATTERN:
                continue
        with closing(http.client.HTTPConnection(origin.removeprefix("http://"))) as connection:
            connection.request("GET", url.removeprefix(origin))
            response = connection.getresponse()
            body = response.read()
        content_type = response.getheader("Content-Type")
        links = []
        if location := response.getheader("Location"):
            links = [resolve_url(location, url) or ""]
        elif is_html(content_type):
            file_name = f"{len(rows) + 1}.html"
            (output_directory / file_name).write_bytes(body)
            rows.append({"file": file_name, "url": url, "status": response.status, "is_truth": url in article_urls})
            links = extract_links(parse_html(body, content_type), url)
        new_urls = [link for link in dict.fromkeys(links) if link.startswith(f"{origin}/") and link not in seen_urls]
        seen_urls.update(new_urls)
        pending_urls.extend(new_urls)
    (output_directory / "index.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("origin")
    parser.add_argument("truth", type=Path)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("paths", nargs="*", help="pages that no link leads to, such as /?s=e or /wp-login.php")
    options = parser.parse_args()
    origin = options.origin.removesuffix("/")
    options.output_directory.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(options.truth, options.output_directory / "truth.json")
    article_urls = [origin + article["path"] for article in json.loads(options.truth.read_text())]
    save_pages(origin, article_urls, [origin + path for path in options.paths], options.output_directory)


if __name__ == "__main__":
    main()
