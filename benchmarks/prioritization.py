"""Measures how many requests a prioritized crawl wastes on other languages.

Usage: python benchmarks/prioritization.py [handbook|country] [--seed N]
"""

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from simulated_web import make_site, serve_simulated_web
from support import write_plan

from vernacorpus.demo_web.servers import WebResponse
from vernacorpus_core.text.langid import identify
from vernacorpus_core.text.main_text import extract

HANDBOOK_DIRECTORY = Path("/usr/share/doc/debian-handbook/html")
# For each locale tag, the handbook's directory and the ISO 639-3 code.
TRANSLATIONS = {"ja": ("ja-JP", "jpn"), "ru": ("ru-RU", "rus"), "es": ("es-ES", "spa")}


def measure_handbook(web, rng):
    """Serve the 26 translations under random names, and count the fetches needed for 80% of a language's text."""
    random_names = {path.name: f"{rng.getrandbits(32):08x}" for path in sorted(HANDBOOK_DIRECTORY.iterdir())}
    for directory_name, random_name in random_names.items():
        for path in (HANDBOOK_DIRECTORY / directory_name).glob("*.html"):
            web.pages[f"http://handbook.test/{random_name}/{path.name}"] = WebResponse(path.read_bytes())
    list_items = "".join(f'<li><a href="/{name}/index.html">{name}</a>' for name in sorted(random_names.values()))
    web.pages["http://handbook.test/"] = f"<html><body><ul>{list_items}</ul>"
    locales = {tag: {"target": {"tokens": "10M"}, "seeds": ["http://handbook.test/"]} for tag in TRANSLATIONS}
    proxy = web.proxy.replace("{country}", "fr")
    write_plan(web.directory, locales, proxy=proxy, exit_check="off", crawl={"delay": 0, "render": "never"})
    web.run_command("crawl")
    fetched_urls = [url for url in web.requested_urls if url.endswith((".html", "/"))]
    for tag, (directory_name, language) in TRANSLATIONS.items():
        text_lengths = {}
        for url, response in web.pages.items():
            if f"/{random_names[directory_name]}/" in url:
                blocks = extract(response.body, url=url).blocks
                text_lengths[url] = sum(len(block) for block in blocks if identify(block).language == language)
        total_length = sum(text_lengths.values())
        fetched_length = 0
        required_fetch_count = None
        for fetch_count, url in enumerate(fetched_urls, 1):
            fetched_length += text_lengths.pop(url, 0)
            if required_fetch_count is None and fetched_length >= 0.8 * total_length:
                required_fetch_count = fetch_count
        final_share = fetched_length / total_length
        print(f"{tag}: 80% of its text after {required_fetch_count} page fetches; {final_share:.0%} in the end")
    print(f"The crawl ended after {len(fetched_urls)} page fetches")


def measure_country(web, rng):
    """Serve 200 sites, 190 of them English, and crawl them for Swahili from a host list in random order."""
    languages_by_host = {f"tovuti{index}.co.ke": "sw" if index < 10 else "en" for index in range(200)}
    for host, language in languages_by_host.items():
        web.pages |= make_site(host, language, rng.randint(40, 120))
    shuffled_hosts = rng.sample(list(languages_by_host), len(languages_by_host))
    csv_rows = "".join(f"http://{host},1000\n" for host in shuffled_hosts)
    (web.directory / "hosts.csv").write_text(f"origin,rank\n{csv_rows}")
    web.write_plan(target={"documents": 400}, plan_keys={"seed_lists": ["hosts.csv"]})
    web.run_command("run")
    document_count = json.loads(web.run_command("coverage", "--json").stdout)["locales"]["sw-KE"]["documents"]
    english_bytes = sum(size for host, size in web.bytes_by_host.items() if languages_by_host.get(host) == "en")
    english_share = english_bytes / web.bytes_by_host.total()
    print(f"{document_count} documents for a target of 400; {english_share:.0%} of the bytes went to English sites")


if __name__ == "__main__":
    scenarios = {"handbook": measure_handbook, "country": measure_country}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", nargs="?", choices=list(scenarios))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for scenario_name, measure_scenario in scenarios.items():
        if options.scenario in (None, scenario_name):
            with tempfile.TemporaryDirectory() as directory, serve_simulated_web(directory) as simulated_web:
                measure_scenario(simulated_web, random.Random(options.seed))
