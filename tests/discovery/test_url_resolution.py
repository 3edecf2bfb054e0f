"""`resolve_url` skips the URL parser for plain references, and must give the parser's result."""

import random

from ada_url import join_url

from vernacorpus_core.text.urls import resolve_url

ROOTS = ["http://a.example/", "https://A.Example:443/", "http://0x7f.1:81/", "http://a:99999/", "ftp://a.example/"]
PARTS = [
    "a",
    "B_1",
    "~x",
    "-",
    "c.html",
    "d%20e",
    "/",
    "/",
    "/",
    ".",
    "..",
    "%2e",
    "#",
    "#f",
    "?q",
    ":",
    "\\",
    " ",
    "é",
]


def resolve_with_parser(href, base_url):
    try:
        url = join_url(base_url, href)
    except ValueError:
        return None
    return url.partition("#")[0] if url.startswith(("http://", "https://")) else None


def test_resolution_agrees_with_the_parser():
    rng = random.Random(0)
    for _ in range(20_000):
        base_url = rng.choice([*ROOTS, "", "/"]) + "".join(rng.choices(PARTS, k=rng.randrange(4)))
        href = rng.choice([*ROOTS, "", "", "", "/", "//"]) + "".join(rng.choices(PARTS, k=rng.randrange(5)))
        assert resolve_url(href, base_url) == resolve_with_parser(href, base_url), (href, base_url)
