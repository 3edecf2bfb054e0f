"""Check that a refresh gives the corpus of a fresh crawl, after posts are added, edited, deleted and made private.

Usage: refresh_wordpress.py URL WORDPRESS_DIRECTORY LOCALE

It needs `php` and a disposable WordPress on loopback with at least 30 posts in LOCALE's language. It changes the posts.
"""

import http.client
import json
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow.parquet as pq

import vernacorpus

# Two posts each are deleted, made private and edited. One gets a password, one a new slug, and one a second page.
_EDIT_POSTS = """<?php require 'wp-load.php'; kses_remove_filters();
$posts = get_posts(['numberposts' => 30, 'orderby' => 'ID', 'order' => 'ASC']);
$update = fn($index, $fields) => wp_update_post(wp_slash(['ID' => $posts[$index]->ID] + $fields));
$blocks = fn($index) => explode("\\n", $posts[$index]->post_content);
foreach ([2, 9] as $index) wp_delete_post($posts[$index]->ID, true);
foreach ([3, 12] as $index) $update($index, ['post_status' => 'private']);
foreach ([4, 18] as $index) $update($index, ['post_content' => implode("\\n", array_slice($blocks($index), 0, -1))]);
$update(6, ['post_password' => 'secret']);
$update(7, ['post_name' => 'renamed']);
$update(8, ['post_content' => $posts[8]->post_content . '<!--nextpage-->' . $posts[3]->post_content]);
wp_insert_post(wp_slash(['post_title' => $posts[2]->post_title, 'post_name' => 'added', 'post_status' => 'publish',
    'post_author' => 1, 'post_content' => implode("\\n", array_reverse($blocks(2)))]));
"""


def start_proxy(site_url: str) -> str:
    """Start a proxy that forwards only to `site_url`, so that no request can leave it. Return the proxy's URL."""
    authority = urlsplit(site_url).netloc

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if urlsplit(self.path).netloc != authority:
                self.send_error(404)
                return
            connection = http.client.HTTPConnection(authority)
            connection.request("GET", self.path.removeprefix(f"http://{authority}"))
            response = connection.getresponse()
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(response.read())

        def log_message(self, format: str, *arguments: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def build_corpus(plan: Path, workspace: Path, *, refresh: bool = False) -> dict[str, str]:
    """Return the text of each document by URL."""
    vernacorpus.crawl(plan, workspace=workspace, refresh=refresh)
    summary = vernacorpus.curate(plan, workspace=workspace)
    print(f"{workspace.name}: {summary.kept} documents, rejects {summary.rejects}, refresh {summary.refresh}")
    tables = (pq.read_table(path, columns=["url", "text"]) for path in workspace.glob("corpus/*/*.parquet"))
    return {row["url"]: row["text"] for table in tables for row in table.to_pylist()}


def main(site_url: str, wordpress_directory: str, locale: str) -> int:
    directory = Path(tempfile.mkdtemp(prefix="refresh-wordpress-"))
    settings = {
        "name": "wordpress",
        "contact": "https://example.org/benchmark",
        "proxy": start_proxy(site_url),
        "exit_check": "off",
        "crawl": {"delay": 0, "render": "never"},
        "locales": {locale: {"target": {"documents": 1000}, "seeds": [site_url]}},
    }
    plan = directory / "plan.yaml"
    plan.write_text(json.dumps(settings))
    build_corpus(plan, directory / "refreshed")
    subprocess.run(["php"], input=_EDIT_POSTS, text=True, cwd=wordpress_directory, check=True)
    refreshed = build_corpus(plan, directory / "refreshed", refresh=True)
    fresh = build_corpus(plan, directory / "fresh")
    different_urls = sorted(url for url in refreshed | fresh if refreshed.get(url) != fresh.get(url))
    print(f"{len(different_urls)} URLs differ. The workspaces are in {directory}.", *different_urls, sep="\n")
    return bool(different_urls)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    sys.exit(main(*sys.argv[1:]))
