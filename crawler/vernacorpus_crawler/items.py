"""The item that Scrapy's pipelines and feed exports receive for each stored page."""

from typing import TypedDict

from scrapy.http import Response, TextResponse

from vernacorpus_crawler.downloader.messages import is_pdf_response, is_rendered
from vernacorpus_crawler.frontier.entry import FrontierEntry


class PageItem(TypedDict):
    url: str
    locale: str
    status: int
    # page, frame or evidence.
    purpose: str
    depth: int
    seed: str | None
    rendered: bool
    # Empty for a PDF, whose bytes are in the response.
    html: str


def build_page_item(entry: FrontierEntry, response: Response) -> PageItem:
    text_response = response if isinstance(response, TextResponse) else response.replace(cls=TextResponse)
    return PageItem(
        url=response.url,
        locale=entry.locale,
        status=response.status,
        purpose=entry.purpose,
        depth=entry.depth,
        seed=entry.seed,
        rendered=is_rendered(response),
        html="" if is_pdf_response(response) else text_response.text,
    )
