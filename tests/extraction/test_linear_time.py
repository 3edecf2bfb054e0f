"""Property test: all code that reads crawled text takes time proportional to the length of its input.

Each input is a long run of one repeated unit inside a template. The test compares the thread's CPU time for two run
lengths, and never uses an absolute time, so the speed and the load of the machine do not affect the result.
"""

import gc
import random
import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import pytest

from vernacorpus import extract, identify, mask_pii
from vernacorpus_core.plan.locales import read_locale
from vernacorpus_core.text.content import Content
from vernacorpus_core.text.genres import classify_genre
from vernacorpus_core.text.hreflang import select_best_alternates
from vernacorpus_core.text.langid.model_selection import LanguageModelSpec
from vernacorpus_core.text.langid.paragraphs import label_pages
from vernacorpus_core.text.langid.prefilter import load_prefilter
from vernacorpus_core.text.links import (
    Alternate,
    extract_anchors,
    extract_frame_urls,
    extract_head_links,
    extract_links,
)
from vernacorpus_core.text.opt_outs import read_page_rights
from vernacorpus_core.text.parsing import parse_html
from vernacorpus_core.text.raw_text import read_raw_text
from vernacorpus_core.text.rsl import RslDocument
from vernacorpus_core.text.translation_markup import find_translation_markers
from vernacorpus_core.text.unicode import clean_text, is_damaged
from vernacorpus_core.text.urls import UrlPrefixSet, get_politeness_domain, get_site, normalise_url, resolve_url
from vernacorpus_core.text.words import split_words
from vernacorpus_crawler.browser.consent import is_consent_screen
from vernacorpus_crawler.browser.content_summary import summarize_content
from vernacorpus_crawler.browser.render_signals import is_shell
from vernacorpus_crawler.discovery.language_markers import get_marker_matcher
from vernacorpus_crawler.discovery.scope import get_seed_scope
from vernacorpus_crawler.discovery.sitemaps import read_sitemap
from vernacorpus_crawler.discovery.traps import detect_url_trap
from vernacorpus_crawler.frontier.entry import SkipRequest
from vernacorpus_crawler.robots.robotstxt import RobotsFile, RobotsRules
from vernacorpus_crawler.robots.signals import ROBOTS_SIGNAL_PARSERS, SITE_FILE_PARSERS
from vernacorpus_curation.filters.measurements import measure_document

SMALL_RUN_LENGTH = 4_000
SIZE_FACTOR = 8
# Linear code takes at most about 8 times as long for the larger input, and quadratic code up to 64 times as long.
MAX_TIME_RATIO = 3 * SIZE_FACTOR
MAX_ATTEMPTS = 5
RANDOM_UNIT_COUNT = 10

URL = "https://site.example/page"
LOCALE = read_locale("pl-PL")
POLISH_MODEL = LanguageModelSpec("builtin", (("pol", "Latn"),))
POLISH = "Rada miasta przyjęła wczoraj budżet na przyszły rok, po długiej i burzliwej dyskusji. "
ENGLISH = "The city council passed the budget for next year after a long and heated debate. "
# In a unit, {n} is replaced by a counter, so that repetitions differ.
PUNCTUATION_UNITS = [*" \t?/.,;:=&%*$-_@\"'<>(\\a1", "a ", "a.", "a,", "a{n} "]
TEXT_UNITS = [
    *PUNCTUATION_UNITS,
    *"\n…!“\u200b\x85\ufffdéก中가и",
    *("a\n", "12 ", "1.", "1-", "+48 ", "a@", "Ã©", "иa", "\u0301\u0316", "🇵🇱", POLISH, f"{POLISH}\n", f"{ENGLISH}\n"),
]
MARKUP_UNITS = [
    *("a<sup>1</sup>", "<math><mi>a</mi></math>", "<ol><li>a", "<tr><td rowspan=9999 colspan=99>a<td>b"),
    *("<p>a", "<div>a", "<b id={n}>a", "<br>a", "</p>", "<li><ul>a", "<h1>a", "<td>a", "<tr><td>a<td>b", "<table>a"),
    *("<a href={n}>a", "<a href={n}><object>a", "<img src={n}>", "<figure><img src={n}>a", "<iframe src={n}></iframe>"),
    *("<meta name=robots content=a{n}>", "<link rel=alternate hreflang=pl href={n}>", "<div class=postbody>a</div>"),
    *("<div hidden>", f"<div hidden>{POLISH}", "<button>a</button>", "<h2><a href={n}>a</a></h2>", "<input>"),
    *("<noscript>a", "<aside>a", "<p hidden>a", "<pre>a", "<!--a-->", "&amp;", "<span class=a>a", POLISH),
    f"{POLISH}<img src={{n}}>",
]
URL_UNITS = [*PUNCTUATION_UNITS, "../", "a/", "pl/", "a=1&", "%2F", ";jsessionid=", "/(S(", "é", "xn--a."]


class Target(NamedTuple):
    process: Callable[[str], object]
    # In a template, each {run} is replaced by the run.
    templates: list[str]
    units: list[str]


def process_html(html):
    tree = parse_html(html.encode())
    summary = summarize_content(tree)
    return (
        extract_links(tree, URL),
        list(extract_anchors(tree, URL)),
        extract_head_links(tree, URL),
        extract_frame_urls(tree, URL),
        read_page_rights([], tree, URL),
        classify_genre(URL, tree, None),
        find_translation_markers(tree, URL),
        is_consent_screen(tree, summary),
        is_shell(tree, summary),
        extract(html.encode(), url=URL),
        load_prefilter(POLISH_MODEL).find_candidates([read_raw_text(html.encode(), None)]),
    )


def process_header(line):
    name, _, value = line.partition(": ")
    tree = parse_html(b"<p>a", value)
    return extract_head_links(tree, URL, [(name, value)]), read_page_rights([(name, value)], tree, URL)


def process_url(url):
    url = resolve_url(url, URL) or url
    return (
        normalise_url(url),
        get_site(url),
        get_politeness_domain(url),
        url in UrlPrefixSet(["other.example", URL]),
        classify_genre(url, None, None),
        detect_url_trap(url),
        get_marker_matcher(LOCALE).find_marker(url),
        get_seed_scope(url, LOCALE),
        select_best_alternates([Alternate(hreflang=url[8:], url=url)], LOCALE),
    )


def identify_languages(text):
    content = Content.from_text(text)
    model = POLISH_MODEL.load_identifier()
    return identify(text), label_pages([(content.blocks, content.kinds)], model, 50)


def measure_text(text):
    blocks = text.split("\n")
    return measure_document(blocks, [0] * len(blocks), split_words(text), "pol", "Latn")


def parse_robots(body):
    robots_file = RobotsFile(body.encode())
    rules = [RobotsRules(robots_file, "https://site.example/robots.txt")]
    rules += [rule for parse_rules in ROBOTS_SIGNAL_PARSERS for rule in parse_rules(robots_file)]
    return [rule.is_disallowed(URL) for rule in rules]


def parse_opt_out_file(body):
    rules = [rule for parse_rules in SITE_FILE_PARSERS.values() for rule in parse_rules(body.encode())]
    return [rule.is_disallowed(URL) for rule in [*rules, RslDocument(body.encode())]]


def parse_sitemap(body):
    with suppress(SkipRequest):
        read_sitemap(body.encode(), "https://site.example/sitemap.xml")


TARGETS = {
    "markup": Target(
        process_html, [f"<p>{POLISH}{{run}}<p>{POLISH}", "<table><tr>{run}", "<div>" * 100 + "{run}"], MARKUP_UNITS
    ),
    "attributes": Target(
        process_html,
        [
            f"<p {{run}}>{POLISH}",
            f'<div class="{{run}}" id="{{run}}" style="display{{run}}none"><p>{POLISH}<p>{POLISH}',
            f'<p>{POLISH}<img srcset="{{run}}" width="1{{run}}" alt="{{run}}"><p>{POLISH}',
            '<base href="{run}"><a href="{run}x">a</a><link rel=alternate hreflang="{run}" href="/{run}x">',
            '<meta http-equiv=refresh content="0;{run}\'"><meta name=robots content="{run}x"><title>{run}</title>',
            '<script type=application/ld+json>{"@type":{run}, "datePublished":{run}</script>',
            '<script type=application/ld+json>{"text":{run}, "articleBody":"{run}"}</script>',
            "<?xml ?><script {run}<title{run}",
        ],
        [*PUNCTUATION_UNITS, "aB", "A", '"@type": "a",'],
    ),
    "headers": Target(
        process_header,
        ["Link: <a>;{run}", "Link: {run}", "Refresh: 0;{run}'", "X-Robots-Tag: a{run}x", "Content-Usage: a{run}x"],
        [*PUNCTUATION_UNITS, "<a>,", '<a>;a="', 'a="', "charset ", "noai,", "a:"],
    ),
    "urls": Target(
        process_url,
        ["https://{run}x.example/", "https://site.example/{run}x", "https://a.example/?sid={run}"],
        URL_UNITS,
    ),
    "cleaning": Target(lambda text: is_damaged(clean_text(text)), ["é{run}x", "Ã©{run}x"], TEXT_UNITS),
    "language": Target(identify_languages, [f"{POLISH}\n{ENGLISH}\n“{{run}}x"], TEXT_UNITS),
    "measurements": Target(measure_text, [f"{POLISH}{{run}}x"], TEXT_UNITS),
    "masking": Target(lambda text: mask_pii(text, "pl-PL"), ["tel. 1{run}x", "a{run}@a{run}"], TEXT_UNITS),
    "robots.txt": Target(
        parse_robots,
        [
            "User-agent: *\n{run}x",
            "User-agent: a{run}x\nDisallow: /",
            "User-agent: GPTBot\nDisallow: /{run}x",
            "User-agent: *\nContent-Usage: /{run}x",
        ],
        [*PUNCTUATION_UNITS, "*a", "\n", "Disallow: /{n}\n", "User-agent: a\n", "User-agent: *\nAllow: /{n}\n"],
    ),
    "opt-out files": Target(
        parse_opt_out_file,
        ["User-agent: *\nDisallow: {run}x", '[{"location": "/{run}", "tdm-reservation": 1}]', "[{run}", "<rsl>{run}"],
        [*PUNCTUATION_UNITS, "*a", "[", '{"location": "/{n}", "tdm-reservation": 1},', '<content url="/{n}"/>'],
    ),
    "sitemaps": Target(
        parse_sitemap,
        ["{run}", "<urlset>{run}</urlset>", "<urlset><url><loc>/{run}x</loc></url></urlset>"],
        [*PUNCTUATION_UNITS, "<url>", "<loc>", "<!--", "<![CDATA[", "<url><loc>/{n}</loc></url>", f"{URL}{{n}}\n"],
    ),
}


def build_input(template, unit, run_length):
    """Fill `template` with a run of `unit` that has about `run_length` characters."""
    run = "".join(unit.replace("{n}", str(index)) for index in range(1000, 1000 + run_length // len(unit)))
    return template.replace("{run}", run)


def measure_cpu_time(process, text):
    # A garbage collection takes time proportional to the whole heap, not to the input.
    gc.disable()
    try:
        start_time = time.thread_time()
        process(text)
        return time.thread_time() - start_time
    finally:
        gc.enable()


def measure_time_ratio(process, template, unit):
    """Return the best CPU time for a large input divided by the best for a small one. Retry while it is too high."""
    small_times = []
    large_times = []
    for attempt in range(MAX_ATTEMPTS):
        # Each attempt has another length, so that no cache in the code under test can answer it.
        run_length = SMALL_RUN_LENGTH + attempt * len(unit)
        small_times.append(measure_cpu_time(process, build_input(template, unit, run_length)))
        large_times.append(measure_cpu_time(process, build_input(template, unit, run_length * SIZE_FACTOR)))
        ratio = min(large_times) / min(small_times)
        if ratio <= MAX_TIME_RATIO:
            break
    return ratio


@pytest.mark.parametrize("name", TARGETS)
def test_time_is_linear_in_input_length(name):
    target = TARGETS[name]
    rng = random.Random(name)
    random_units = ["".join(rng.choices(target.units, k=rng.randint(2, 3))) for _ in range(RANDOM_UNIT_COUNT)]
    superlinear_inputs = []
    for template in target.templates:
        for unit in target.units + random_units:
            # Load modules and fill lookup tables before timing.
            target.process(build_input(template, unit, 3 * len(unit)))
            if (ratio := measure_time_ratio(target.process, template, unit)) > MAX_TIME_RATIO:
                superlinear_inputs.append((template, unit, round(ratio)))
    assert not superlinear_inputs


def test_quadratic_pattern_is_detected():
    pattern = re.compile("/+$")
    assert measure_time_ratio(lambda text: pattern.search(text[::8] + "x"), "{run}", "/") > MAX_TIME_RATIO
