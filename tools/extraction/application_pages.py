"""Reads and labels saved pages of WordPress, MediaWiki and DokuWiki sites whose articles are known."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from benchmarks.extraction_pages import LabelledPage
from vernacorpus_core.text.page_types import PageType

APPLICATION_SOURCE = "application"
# A page that is not an article gets the types of the first pattern that its URL matches. The others are not used.
_TYPES_BY_URL_PATTERN = {
    r"login|redlink|\b(?:action|do)=(?:edit|register|resendpwd|info)": [PageType.UTILITY],
    r"/(?:Spe[cz]|.*=Spe[cz])\w+:|\b(?:action|do)=(?:history|media|revisions|recent|index|backlink|search)|\bidx=": [
        PageType.LISTING,
        PageType.UTILITY,
    ],
    r"/(?:tag|category|author|page)/|/\d{4}/(?:\d\d/){0,2}$|\?(?:tag|cat|author|m|s|paged)=|[/=]Kategori\w*:": [
        PageType.LISTING
    ],
}


def read_application_pages(directory: Path) -> Iterator[LabelledPage]:
    """Each subdirectory has one site's HTML files, their list in index.jsonl, and its articles in truth.json."""
    for index_file in sorted(directory.glob("*/index.jsonl")):
        site_directory = index_file.parent
        articles = json.loads((site_directory / "truth.json").read_text())
        article_by_path = {unquote(article["path"]): article for article in articles}
        for entry in map(json.loads, index_file.read_text().splitlines()):
            path = "/" + entry["url"].split("/", 3)[3]
            # All themes of an application get one host, and so are in the same cross-validation fold.
            gold = {
                "url": f"https://{site_directory.name.partition('-')[0]}.example{path}",
                "source": APPLICATION_SOURCE,
            }
            if article := article_by_path.get(unquote(path)):
                gold["text"] = "\n".join([article["title"], *article["sentences"]])
                gold["is_text_partial"] = True
                gold["page_types"] = [PageType.ARTICLE, PageType.DOCUMENTATION]
            else:
                matches = (types for pattern, types in _TYPES_BY_URL_PATTERN.items() if re.search(pattern, path))
                gold["page_types"] = next(matches, None)
            if entry["status"] == 200 and gold["page_types"]:
                body = (site_directory / entry["file"]).read_bytes()
                yield LabelledPage(gold=gold, body=body, content_type="text/html; charset=utf-8")
