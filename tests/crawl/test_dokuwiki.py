"""A crawl of Debian's DokuWiki, whose every page links to a dozen forms and listings."""

import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from crawling import wait_until
from simulated_web import generate_paragraphs
from support import find_free_port

from benchmarks.sites import measure_site

DOKUWIKI = Path("/usr/share/dokuwiki")
ARTICLE_COUNT = 30
DATA_DIRECTORIES = "attic cache index locks log media media_attic media_meta meta pages tmp".split()

pytestmark = pytest.mark.skipif(not (DOKUWIKI.exists() and shutil.which("php")), reason="needs dokuwiki and php-cli")


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def write_wiki(directory, articles):
    """Write a configuration and pages. Each article links to the next, and the start page to the first five."""
    for name in DATA_DIRECTORIES:
        (directory / name).mkdir()
    settings = {"savedir": directory, "useacl": 0, "updatecheck": 0, "indexdelay": 0}
    (directory / "local.php").write_text(
        "<?php " + "".join(f"$conf['{key}']='{value}';" for key, value in settings.items())
    )
    (directory / "prepend.php").write_text(f"<?php define('DOKU_CONF', '{directory}/');")
    for index, paragraphs in enumerate(articles):
        link = f"[[makala{(index + 1) % len(articles)}]]"
        (directory / f"pages/makala{index}.txt").write_text(
            "\n\n".join([f"====== Makala {index} ======", *paragraphs, link])
        )
    (directory / "pages/start.txt").write_text("".join(f"  * [[makala{index}]]\n" for index in range(5)))


def test_articles_are_whole_and_few_requests_are_wasted(tmp_path):
    articles = [generate_paragraphs("sw", index) for index in range(ARTICLE_COUNT)]
    wiki_directory = tmp_path / "wiki"
    wiki_directory.mkdir()
    write_wiki(wiki_directory, articles)
    port = find_free_port()
    php_options = ["-d", f"auto_prepend_file={wiki_directory}/prepend.php", "-d", "opcache.enable_cli=1"]
    command = ["php", *php_options, "-S", f"127.0.0.1:{port}", "-t", DOKUWIKI]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: is_listening(port))
            result = measure_site(f"http://127.0.0.1:{port}/", "sw", articles, tmp_path)
        finally:
            server.terminate()
    assert result.whole_count >= ARTICLE_COUNT - 1
    assert result.other_token_share <= 0.05
    assert len(result.requested_urls) <= 3 * ARTICLE_COUNT
    assert not [url for url in result.requested_urls if "do=edit" in url or "do=login" in url]
