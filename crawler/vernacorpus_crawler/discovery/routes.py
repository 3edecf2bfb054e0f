"""Extracts the links of a single-page application that keeps its route in the fragment, as in /#/guide or /#!guide."""

from collections.abc import Iterable
from urllib.parse import unquote

from turbohtml import Document

from vernacorpus_core.text.urls import resolve_url_with_route


def resolve_route_links(hrefs: Iterable[str], tree: Document, base_url: str) -> list[str]:
    """Return the absolute URLs of the `hrefs` that have a route."""
    route_hrefs = [href for href in hrefs if "#/" in href or "#!" in href]
    if not route_hrefs:
        return []
    element_ids = {element.attr("id") for element in tree.select("[id]")}
    urls = (resolve_url_with_route(_strip_anchor(href, element_ids), base_url) for href in route_hrefs)
    return [url for url in urls if url]


def _strip_anchor(href: str, element_ids: set[str | None]) -> str:
    """The fragment is taken, so an application links to a heading as #/guide?id=setup or #/guide#setup."""
    document_href, _, route = href.partition("#")
    route = route.partition("#")[0]
    route_path, _, anchor = route.partition("?id=")
    is_anchor = anchor in element_ids or unquote(anchor) in element_ids
    return f"{document_href}#{route_path if is_anchor else route}"
