"""The robots.txt parser, on Google's test cases, real files and malformed input."""

import base64
import json
import random
from pathlib import Path

import pytest

from vernacorpus_core.text.rsl import RslDocument
from vernacorpus_crawler.robots.robotstxt import MAX_ROBOTS_BYTES, RobotsFile, RobotsRules
from vernacorpus_crawler.robots.signals import ROBOTS_SIGNAL_PARSERS, SITE_FILE_PARSERS

ROBOTS_DATA_DIRECTORY = Path(__file__).parents[3] / "shared/data/robots"
needs_data = pytest.mark.skipif(not ROBOTS_DATA_DIRECTORY.exists(), reason="The public robots.txt files are missing")
ORIGIN = "http://site.test"
# These cases expect no match, since Google's matcher leaves the URL's encoding to its caller. RFC 9309, section 2.2.2,
# normalizes both sides first, and its table lists exactly these pairs as matches.
CASES_CONTRADICTING_RFC = {
    ("/foo/bar/ツ", "http://foo.bar/foo/bar/ツ"),
    ("/foo/bar/%E3%83%84", "http://foo.bar/foo/bar/ツ"),
    ("/foo/bar/%62%61%7A", "http://foo.bar/foo/bar/baz"),
}


def parse_robots(body, agent="vernacorpus"):
    return RobotsRules(RobotsFile(body if isinstance(body, bytes) else body.encode()), f"{ORIGIN}/robots.txt", agent)


@needs_data
def test_googles_cases():
    cases = map(json.loads, (ROBOTS_DATA_DIRECTORY / "google-cases.jsonl").read_bytes().splitlines())
    standard_cases = [case for case in cases if not case["google_specific"]]
    failed_cases = [
        (case["robotstxt"].split()[-1], case["url"])
        for case in standard_cases
        if parse_robots(base64.b64decode(case["robotstxt_b64"]), case["useragent"].lower()).is_disallowed(case["url"])
        == case["allowed"]
    ]
    assert len(standard_cases) == 124 and sorted(failed_cases) == sorted(CASES_CONTRADICTING_RFC)


@needs_data
def test_real_files():
    robots_files = {path: RobotsFile(path.read_bytes()) for path in ROBOTS_DATA_DIRECTORY.glob("*/*")}
    assert len(robots_files) == 395
    for path, robots_file in robots_files.items():
        robots = RobotsRules(robots_file, ORIGIN)
        lines = path.read_bytes().lower().splitlines()
        rules = [rule for parse_signal in ROBOTS_SIGNAL_PARSERS for rule in parse_signal(robots_file)]
        assert {robots.is_disallowed(f"{ORIGIN}/a"), *(rule.is_disallowed(f"{ORIGIN}/a") for rule in rules)} <= {
            True,
            False,
        }
        assert robots.sitemap_urls or not any(line.startswith(b"sitemap: http") for line in lines), path
        assert robots_file.has_group("gptbot") or b"user-agent: gptbot" not in lines, path


@pytest.mark.parametrize(
    ("body", "path", "forbidden"),
    [
        ("User-agent: *\nDisallow: /\nAllow: /index.html", "/", True),
        ("User-agent: *\nDisallow: /a\nAllow: /a", "/a", False),
        ("User-agent: *\nDisallow: /A", "/a", False),
        ("User-agent: *\nDisallow: /*.php$", "/a.php?b", False),
        ("User-agent: *\nDisallow: /%B0%A1", "/%b0%a1", True),
        ("User-agent: *\nDisallow: /%B0%A1", "/%B3%AA", False),
        ("User-agent: *\nDisallow: /żółć", "/%C5%BC%C3%B3%C5%82%C4%87", True),
        ("User-agent: Mozilla\nAllow: /\nUser-agent: *\nDisallow: /", "/", True),
        ("User-agent: vernacorpus-news\nDisallow: /", "/", False),
        ("User-agent: VernaCorpus/0.1\nDisallow: /a\nUser-agent: *\nDisallow: /", "/b", False),
        ("User-agent: *\nDisallow: /a\n\nUser-agent: b\nAllow: /\n\nUser-agent: *\nDisallow: /c", "/c", True),
        ("Disallow: /", "/", False),
        ("User-agent: *\nContent-Usage: train-ai=y\n\nUser-agent: other\nDisallow: /", "/", False),
        ("User-agent: *\nContent-Signal: search=yes\n\nUser-agent: other\nDisallow: /", "/", False),
        ("User-agent: vernacorpus\nContent-Usage: search=y\nDisallow: /\nUser-agent: *\nAllow: /", "/", True),
    ],
)
def test_rules(body, path, forbidden):
    assert parse_robots(body).is_disallowed(ORIGIN + path) == forbidden


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "  \n\n", " # why\n"])
def test_encodings_and_line_endings(encoding, newline):
    lines = ["USER-AGENT : *", "\tdisallow:/a", "Crawl-delay: 2,5", "Sitemap: /map.xml"]
    robots = parse_robots(newline.join(lines).encode(encoding))
    assert robots.is_disallowed(f"{ORIGIN}/a") and not robots.is_disallowed(f"{ORIGIN}/b")
    assert (robots.crawl_delay, robots.sitemap_urls) == (2.5, [f"{ORIGIN}/map.xml"])


def test_truncated_rule_is_dropped():
    start = "User-agent: *\nDisallow: /\n#"
    end = "\nAllow: /"
    body = start + "x" * (MAX_ROBOTS_BYTES - len(start + end)) + end + "public"
    assert parse_robots(body).is_disallowed(f"{ORIGIN}/secret")


def test_random_input_raises_no_error():
    rng = random.Random(0)
    pieces = b"""User-agent: Disallow: Allow: Crawl-delay: Content-Signal: Content-Usage: License: Sitemap: * GPTBot
        vernacorpus / $ % %ff \xff \x00 \xed\xa0\x80 ai-train=no train-ai=n
        http://[ // ? # 1e9 [ { " <rsl> <content""".split()
    for _ in range(500):
        body = b"".join(rng.choices([*pieces, *[b"\n"] * 10, b" "], k=40))
        robots_file = RobotsFile(body)
        url = ORIGIN + rng.choice(["/", "//[", "/%", "/%ff?$*", "/?"])
        rules = [rule for parse_signal in ROBOTS_SIGNAL_PARSERS for rule in parse_signal(robots_file)]
        rules += [rule for parse_signal in SITE_FILE_PARSERS.values() for rule in parse_signal(body)]
        assert {rule.is_disallowed(url) for rule in (RobotsRules(robots_file, ORIGIN), RslDocument(body), *rules)} <= {
            True,
            False,
        }
