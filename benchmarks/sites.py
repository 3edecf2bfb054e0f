"""Crawls and curates a web application on loopback, and compares the corpus with the site's known articles.

    python benchmarks/sites.py http://127.0.0.1:8080/ de truth.json [--content REGEX] [--delay 0] [--target 30]

truth.json lists the articles, each with its `sentences`. An article is whole if one document has all of them. Documents
that are not mainly one article are "other pages", unless --content matches their URL, as for a wiki's talk pages.
Requests are counted at a proxy, which refuses every other host. They include robots.txt, sitemaps and scripts.
With --target, `run` is given that number of documents. Otherwise the site is crawled to its end.
"""

import argparse
import http.client
import json
import re
import subprocess
import sys
import tempfile
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import pyarrow.parquet as pq

_HOP_HEADERS = ("connection", "content-length", "transfer-encoding")
# A document is an article's if it has this share of the article's sentences, and no other article's share is larger.
_MIN_ARTICLE_SHARE = 0.5


class SiteResult(NamedTuple):
    article_count: int
    whole_count: int
    document_count: int
    other_token_share: float
    other_urls: list[str]
    requested_urls: list[str]


@contextmanager
def serve_counting_proxy(host: str, requested_urls: list[str]) -> Iterator[str]:
    """Yield the URL of a proxy that forwards requests only to `host`, and appends their URLs to `requested_urls`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if urlsplit(self.path).netloc != host:
                self.send_error(404)
                return
            requested_urls.append(self.path)
            with closing(http.client.HTTPConnection(host)) as connection:
                connection.request("GET", self.path.removeprefix(f"http://{host}"), headers=dict(self.headers))
                response = connection.getresponse()
                body = response.read()
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                if name.lower() not in _HOP_HEADERS:
                    self.send_header(name, value)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def normalize_text(text: str) -> str:
    """Keep only letters, since applications change quotation marks and add footnote numbers."""
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKC", text)))


def measure_site(
    seed: str,
    locale: str,
    articles: list[list[str]],
    directory: Path,
    *,
    content_pattern: str | None = None,
    delay: float = 0,
    target: int | None = None,
) -> SiteResult:
    """`articles` has the sentences of each article. The plan and the workspace are written to `directory`."""
    requested_urls: list[str] = []
    plan_path = directory / "plan.yaml"
    workspace = directory / "workspace"
    with serve_counting_proxy(urlsplit(seed).netloc, requested_urls) as proxy:
        plan = {
            "name": "sites",
            "contact": "https://example.org/bench",
            "proxy": proxy,
            "exit_check": "off",
            "crawl": {"delay": delay},
            "locales": {locale: {"target": {"documents": target or "1M"}, "seeds": [seed]}},
        }
        plan_path.write_text(json.dumps(plan))
        for command in ["run"] if target else ["crawl", "curate"]:
            arguments = [command, plan_path, "--workspace", workspace, "--workers", "1"]
            process = subprocess.run([sys.executable, "-m", "vernacorpus", *arguments], capture_output=True, text=True)
            if process.returncode > 1 or "Traceback" in process.stderr:
                raise RuntimeError(process.stdout + process.stderr)
    paths = sorted(workspace.glob("corpus/**/*.parquet"))
    documents = [
        row for path in paths for row in pq.read_table(path, columns=["url", "title", "text", "tokens"]).to_pylist()
    ]

    normalized_articles = [list(map(normalize_text, sentences)) for sentences in articles]
    best_shares: dict[int, float] = {}
    other_documents = []
    # If several documents have an article, the one with most of it is the article's, and the rest are other pages.
    matches = []
    for document in documents:
        text = normalize_text(f"{document['title'] or ''}{document['text']}")
        shares = [sum(sentence in text for sentence in sentences) / len(sentences) for sentences in normalized_articles]
        is_single_article = sum(share >= _MIN_ARTICLE_SHARE for share in shares) == 1
        matches.append((max(shares) * is_single_article, shares.index(max(shares)), document))
    for share, article_index, document in sorted(matches, key=lambda match: -match[0]):
        if share and article_index not in best_shares:
            best_shares[article_index] = share
        elif not content_pattern or not re.search(content_pattern, unquote(document["url"])):
            other_documents.append(document)
    total_tokens = sum(document["tokens"] for document in documents)
    return SiteResult(
        article_count=len(articles),
        whole_count=sum(share == 1 for share in best_shares.values()),
        document_count=len(documents),
        other_token_share=sum(document["tokens"] for document in other_documents) / max(1, total_tokens),
        other_urls=[document["url"] for document in other_documents],
        requested_urls=requested_urls,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("seed")
    parser.add_argument("locale")
    parser.add_argument("truth", type=Path)
    parser.add_argument("--content", help="a regular expression for the URLs of other pages that count as content")
    parser.add_argument("--delay", type=float, default=0)
    parser.add_argument("--target", type=int)
    parser.add_argument("--directory", type=Path, help="keep the plan, the workspace and the request log here")
    options = parser.parse_args()
    articles = [article["sentences"] for article in json.loads(options.truth.read_text())]
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = options.directory or Path(temporary_directory)
        directory.mkdir(parents=True, exist_ok=True)
        result = measure_site(
            options.seed,
            options.locale,
            articles,
            directory,
            content_pattern=options.content,
            delay=options.delay,
            target=options.target,
        )
        (directory / "requests.txt").write_text("\n".join(result.requested_urls))
    print(
        f"{options.seed}: {result.whole_count} of {result.article_count} articles whole,"
        f" {result.document_count} documents, {result.other_token_share:.1%} of the tokens from other pages,"
        f" {len(result.requested_urls) / result.article_count:.1f} requests an article"
    )
    for url in result.other_urls:
        print(f"  other page: {url}")


if __name__ == "__main__":
    main()
