"""Counts the real sites and pages that opt out, by signal. Sends no request.

python benchmarks/opt_outs.py [DATA_DIRECTORY]
"""

import sys
from collections import Counter
from pathlib import Path

from scrapy.http import Response
from warcio.archiveiterator import ArchiveIterator

from vernacorpus_core.text.opt_outs import read_page_rights
from vernacorpus_crawler.downloader.bot_walls import detect_refusal
from vernacorpus_crawler.downloader.messages import build_response, get_header_pairs, parse_response
from vernacorpus_crawler.frontier.entry import SkipRequest
from vernacorpus_crawler.robots.robotstxt import RobotsFile, RobotsRules
from vernacorpus_crawler.robots.signals import ROBOTS_SIGNAL_PARSERS, ContentKind

HOME_URL = "https://site.test/"


def classify_home_page(robots_path: Path) -> str:
    robots_file = RobotsFile(robots_path.read_bytes())
    if RobotsRules(robots_file, HOME_URL).is_disallowed(HOME_URL):
        return "robots"
    for parse_signal in ROBOTS_SIGNAL_PARSERS:
        for rule in parse_signal(robots_file):
            if rule.content_kind is not ContentKind.IMAGE and rule.is_disallowed(HOME_URL):
                return rule.signal
    return "allowed"


def classify_response(response: Response) -> str:
    if refusal := detect_refusal(response):
        return refusal.reason
    try:
        signal = read_page_rights(get_header_pairs(response), parse_response(response), response.url).text
    except SkipRequest as error:
        return error.reason
    return signal.name if signal else "allowed"


def main(data_directory: Path) -> None:
    for name in ("news-2026", "web-2019"):
        print(f"robots/{name}:", dict(Counter(map(classify_home_page, (data_directory / "robots" / name).iterdir()))))
    with (data_directory / "extraction/pages.warc.gz").open("rb") as warc_file:
        responses = (
            build_response(
                record.rec_headers["WARC-Target-URI"], 200, record.http_headers.headers, record.content_stream().read()
            )
            for record in ArchiveIterator(warc_file)
            if record.rec_type == "response"
        )
        print("extraction:", dict(Counter(map(classify_response, responses))))


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data"))
