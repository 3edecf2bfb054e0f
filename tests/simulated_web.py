"""Sites of generated Swahili and English text, served through a proxy on loopback."""

import json
import random
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from support import run_cli, write_plan

from vernacorpus.demo_web.servers import WebResponse, serve_country_proxy, serve_web

_WORDS = {
    "sw": """na ya wa kwa katika ni za la kuwa kwamba hiyo cha kama ili lakini pia baada kutoka hata sana serikali
    wananchi wakulima mvua shule walimu wanafunzi barabara soko bei mahindi maji mji kijiji kaunti waziri rais mkutano
    alisema wamesema amesema watoto wazazi hospitali madaktari afya chakula biashara vijana wanawake kazi mwaka mwezi
    wiki leo jana kesho asubuhi usiku habari mpango mradi fedha shilingi ujenzi daraja umeme elimu mazingira miti
    msitu wavuvi samaki bahari ziwa mashamba mbegu mbolea mavuno ukame mifugo wafugaji viongozi bunge sheria mahakama
    polisi usalama amani uchaguzi timu mchezo mpira mashabiki ushindi muziki wasanii tamasha lugha vitabu wanahitaji
    wameanza itasaidia kuongeza kupunguza kujenga kufungua kupata kusaidia kuhakikisha walikutana wanasema mpya kubwa
    ndogo nyingi wengi muhimu bora haraka pamoja karibu zaidi tena bado sasa hapa eneo maeneo nchi taifa jamii""",
    "en": """the of and to in that for with was were have has from by on are this which their will government people
    farmers rain school teachers students road market price water town village county minister president meeting said
    children parents hospital doctors health food business young women work year month week today yesterday morning
    night report plan project money building bridge power education trees forest fishermen lake fields seeds harvest
    drought leaders parliament law court police safety peace election team match supporters victory music artists
    books need started would help increase reduce build open receive ensure new large small many important better
    quickly together nearly more again still now here area country nation community after before because through""",
}
# The first words of each list are function words, which get a higher weight.
_FUNCTION_WORD_COUNT = 20


def generate_paragraphs(language, key, paragraph_count=5):
    """Return paragraphs that are determined by `key`, and differ for every other key."""
    rng = random.Random(f"{language} {key}")
    words = _WORDS[language].split()
    weights = [3] * _FUNCTION_WORD_COUNT + [1] * (len(words) - _FUNCTION_WORD_COUNT)

    def generate_sentence():
        return " ".join(rng.choices(words, weights, k=rng.randint(9, 16))).capitalize() + "."

    return [" ".join(generate_sentence() for _ in range(4)) for _ in range(paragraph_count)]


def make_article(language, key, links=(), head="", body=""):
    text = "".join(f"<p>{paragraph}</p>" for paragraph in generate_paragraphs(language, key))
    anchors = "".join(f'<a href="{link}">{index}</a> ' for index, link in enumerate(links))
    return f'<html><head><meta charset="utf-8">{head}</head><body><nav>{anchors}</nav><article>{text}</article>{body}'


def make_site(host, language, article_count, directory="/", links=(), head=""):
    """Return the HTML by URL of a front page, which has `links` and `head`, and of articles linked as a tree."""
    slugs = ("".join("abcdefghij"[int(digit)] for digit in str(index)) for index in range(article_count))
    paths = [f"{directory}{slug}.html" for slug in slugs]
    pages = {}
    for index, path in enumerate(paths):
        child_paths = paths[2 * index + 8 : 2 * index + 10]
        pages[f"http://{host}{path}"] = make_article(language, host + path, [directory, *child_paths])
    pages[f"http://{host}{directory}"] = make_article(language, host + directory, [directory, *paths[:8], *links], head)
    return pages


class SimulatedWeb:
    def __init__(self, directory):
        self.directory = Path(directory)
        self.workspace = self.directory / "workspace"
        # Maps a URL to its HTML or to its WebResponse.
        self.pages = {}
        self.requested_urls = []
        self.bytes_by_host = Counter()
        self.proxy = None

    def handle_request(self, request):
        url = f"http://{request.host}{request.path}"
        page = self.pages.get(url, WebResponse(status=404))
        response = WebResponse(page.encode()) if isinstance(page, str) else page
        self.requested_urls.append(url)
        # Count 100 bytes for the headers.
        self.bytes_by_host[request.host] += len(response.body) + 100
        return response

    def list_fetched_pages(self, prefix="http://"):
        return [url for url in self.requested_urls if url.startswith(prefix) and url in self.pages]

    def write_plan(self, crawl=(), plan_keys=(), **locale_keys):
        locales = {"sw-KE": {"target": {"documents": "1M"}, **locale_keys}}
        crawl_keys = {"delay": 0, "render": "never", **dict(crawl)}
        return write_plan(
            self.directory, locales, proxy=self.proxy, exit_check="off", crawl=crawl_keys, **dict(plan_keys)
        )

    def run_command(self, command_name, *options):
        result = run_cli(command_name, self.directory / "plan.yaml", "--workspace", self.workspace, *options)
        assert result.returncode == 0 and "Traceback" not in result.stderr, result.stdout + result.stderr
        return result

    def run_crawl(self, **settings):
        """Write a plan with `settings`, crawl it, and return the locale's status."""
        self.write_plan(**settings)
        self.run_command("crawl")
        return json.loads((self.workspace / "crawl/status.json").read_text())["locales"]["sw-KE"]


@contextmanager
def serve_simulated_web(directory):
    web = SimulatedWeb(directory)
    with serve_web(web.handle_request) as web_port, serve_country_proxy(web_port, "secret") as proxy_port:
        web.proxy = f"http://me-country-{{country}}:secret@127.0.0.1:{proxy_port}"
        yield web
