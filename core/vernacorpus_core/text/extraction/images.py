"""Reads the URLs and the size of an <img>. A rendition is one of the files that a page offers for the same image."""

import re
from itertools import islice
from operator import itemgetter

from turbohtml import Element

from vernacorpus_core.text.urls import resolve_url

_LAZY_SRCSET_ATTRIBUTES = ("data-srcset", "data-lazy-srcset", "data-original-set")
_LAZY_SRC_ATTRIBUTES = (
    "data-src data-lazy-src data-original data-lazy data-original-src data-actualsrc data-echo data-url "
    "data-hi-res-src data-full-src data-img-src data-cfsrc data-lazyload lazy-src zoomfile"
).split()
_RENDITION_ATTRIBUTES = frozenset(("srcset", *_LAZY_SRCSET_ATTRIBUTES, *_LAZY_SRC_ATTRIBUTES))
# A URL can contain commas. Only a comma at its end, or after its descriptor, ends a candidate.
_SRCSET_CANDIDATE = re.compile(r"([^\s,](?:\S*[^\s,])?)(?:,+(?:\s|$)|$|\s+(?:(\d{1,6}(?:\.\d{1,6})?)([wx]))?[^,]*)")
_PLACEHOLDER_URL = re.compile(
    r"/(?:lazy[-_]?(?:load)?[-_]?)?(?:blank|spacer|pixel|transparent|placeholder|loading|1x1|grey|lazy)"
    r"\.(?:gif|png|svg)",
    re.IGNORECASE,
)
_PIXEL_SIZE = re.compile(r"\s*([0-9]{1,6})(?:\.[0-9]*)?(?:px)?\s*")
_MEDIA_WIDTH = re.compile(r"(?:min|max)-width:\s*(\d{1,5})px")
_IMAGE_PATH = re.compile(r"[^?#]*\.(?:jpe?g|png|gif|webp|avif|bmp)(?:[?#]|$)", re.IGNORECASE)
# A wiki's page about a file, such as /wiki/File:Palace.jpg in any language, or index.php?title=File:Palace.jpg.
_FILE_PAGE = re.compile(r"(?::|%3A(?!%2F))[^/:%]*+(?:%(?!3A)[^/:%]*+)*+(?<=\.[a-z]{3}|jpeg|webp|tiff)$", re.IGNORECASE)
# Captures what the renditions of a file without an extension share: all before Blogger's size, as in =s1600, or a
# script's URL up to the number of an attachment.
_RENDITION_STEM = re.compile(r"[^?=]+=(?=[swh]\d[-\w]*$)|[^?]*\?\w+=\d+(?=&|$)")
_UNSUPPORTED_TYPES = ("image/svg+xml", "image/jxl", "image/heic", "image/jp2", "image/vnd.ms-photo")
# The width in CSS pixels that is assumed for an image that declares none.
_DEFAULT_WIDTH = 800
_MAX_SOURCE_COUNT = 16
# A longer link counts as a link to another page.
_MAX_HREF_LENGTH = 2000
_MAX_LARGE_RENDITION_COUNT = 2


def list_rendition_urls(image: Element, link_href: str, base_url: str, *, prefer_src: bool = False) -> list[str]:
    """Return the absolute URLs of the largest renditions of `image` in descending order, and last that of its `src`.

    A tracking pixel and a placeholder have none. With `prefer_src`, a usable `src` is the only result.
    """
    attributes = set(image.attrs)
    declared_width = get_declared_size(image, "width")
    if declared_width in (0, 1) and get_declared_size(image, "height") in (0, 1) and "data-src" not in attributes:
        return []
    source_href = image.attr("src") or ""
    if prefer_src and _is_real_href(source_href) and (url := resolve_url(source_href, base_url)):
        return [url]
    sources = _list_sources(image)
    has_linked_file = bool(link_href) and is_rendition_link(link_href, image)
    if not (sources or has_linked_file) and attributes.isdisjoint(_RENDITION_ATTRIBUTES):
        url = resolve_url(source_href, base_url) if _is_real_href(source_href) else None
        return [url] if url else []
    lazy_hrefs = [href for name in filter(attributes.__contains__, _LAZY_SRC_ATTRIBUTES) if (href := image.attr(name))]
    default_href = next(filter(_is_real_href, [*lazy_hrefs, source_href]), "")
    width = declared_width or _DEFAULT_WIDTH
    candidates = _list_candidates(image, attributes, width, is_lazy=bool(lazy_hrefs))
    for source in sources:
        candidates += _list_source_candidates(source, width)
    # `src` is a candidate of density 1, which can exceed every entry of a `srcset` of reduced copies.
    candidates.append((declared_width or 0, default_href))
    candidates.sort(key=itemgetter(0), reverse=True)
    hrefs = list(islice(filter(_is_real_href, map(itemgetter(1), candidates)), _MAX_LARGE_RENDITION_COUNT))
    if hrefs and has_linked_file:
        hrefs.insert(0, link_href)
    unique_hrefs = dict.fromkeys([*hrefs, default_href])
    return list(dict.fromkeys(url for href in unique_hrefs if href and (url := resolve_url(href, base_url))))


class LinkReader:
    """Reads each link once, because a link with a long `href` can contain any number of images."""

    def __init__(self) -> None:
        self._hrefs: dict[Element | None, str] = {None: ""}

    def get_href(self, image: Element) -> str:
        """Return the target of the link around `image`, or an empty string."""
        link = image.closest("a")
        if link is not None and link not in self._hrefs:
            href = (link.attr("href") or "").strip()
            self._hrefs[link] = href if len(href) <= _MAX_HREF_LENGTH else "/"
        return self._hrefs[link]


def is_image_file(href: str) -> bool:
    return _IMAGE_PATH.match(href) is not None and not is_file_page(href)


def is_rendition_link(href: str, image: Element) -> bool:
    """Return whether `href`, the link around `image`, leads to an image file."""
    link_stem = _RENDITION_STEM.match(href)
    source_stem = link_stem and _RENDITION_STEM.match(image.attr("src") or "")
    return is_image_file(href) or bool(link_stem and source_stem and link_stem[0] == source_stem[0])


def is_file_page(href: str) -> bool:
    return _FILE_PAGE.search(href) is not None


def get_declared_size(image: Element, attribute: str) -> int | None:
    """Return the width or height `attribute` of `image` in pixels."""
    value = image.attr(attribute)
    match = _PIXEL_SIZE.fullmatch(value) if value else None
    return int(match[1]) if match else None


def _is_real_href(href: str) -> bool:
    return bool(href.strip()) and not href.startswith("data:") and not _PLACEHOLDER_URL.search(href)


def _list_candidates(image: Element, attributes: set[str], width: int, *, is_lazy: bool) -> list[tuple[float, str]]:
    """Return the width and the unresolved URL of each entry in the `srcset` attributes of `image`."""
    srcsets = [image.attr(name) or "" for name in _LAZY_SRCSET_ATTRIBUTES if name in attributes]
    srcset = image.attr("srcset") or ""
    # On a lazy-loaded image, a `srcset` with one candidate is a placeholder, like `src`.
    if srcset and not srcsets and (", " in srcset or not is_lazy):
        srcsets.append(srcset)
    return [candidate for value in srcsets for candidate in _parse_srcset(value, width)]


def _list_source_candidates(source: Element, width: int) -> list[tuple[float, str]]:
    if source.attr("type") in _UNSUPPORTED_TYPES:
        return []
    media_width = _MEDIA_WIDTH.search(source.attr("media") or "")
    source_width = get_declared_size(source, "width") or (int(media_width[1]) if media_width else width)
    return _parse_srcset(source.attr("data-srcset") or source.attr("srcset") or "", source_width)


def _list_sources(image: Element) -> list[Element]:
    """Pruning unwraps <picture>, which leaves its <source> elements directly before the image."""
    sources: list[Element] = []
    node = image.previous_sibling
    while node is not None and len(sources) < _MAX_SOURCE_COUNT:
        if type(node) is Element:
            if node.tag != "source":
                break
            sources.append(node)
        node = node.previous_sibling
    return sources[::-1]


def _parse_srcset(srcset: str, width: int) -> list[tuple[float, str]]:
    """`width` is the width of a candidate whose density is 1."""
    return [
        (float(number or 1) * (1 if unit == "w" else width), href)
        for href, number, unit in _SRCSET_CANDIDATE.findall(srcset)
    ]
