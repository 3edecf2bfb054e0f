"""Reads the Creative Commons or public-domain licence that a page declares for its own text."""

import json
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice

from turbohtml import Document, Element

from vernacorpus_core.text.extraction.metadata import PageMetadata, read_page_metadata
from vernacorpus_core.text.license_names import parse_cc_license, parse_license_url

_CC_HOST = "creativecommons.org"
_META_NAMES = ("license", "dcterms.license", "dc.rights.license", "dc.rights.uri", "dc.rights", "dcterms.rights")
_JSON_LD_PAGE_TYPE = re.compile(r"Article|Posting|WebPage|WebSite|Blog|Report|Recipe|CreativeWork")
# These limits bound the work on a page. A page's own notice is among its first or its last licence links.
_MAX_LINKS_AT_EACH_END = 10
_MAX_ANCESTORS = 30
_MAX_NOTICE_CHARACTERS = 500
# The `class` and `id` of a more distant ancestor describe the page's layout, and not the link.
_MAX_CREDIT_DISTANCE = 4

_BLOCK_TAGS = frozenset("p div li td dd footer aside section center address h1 h2 h3 h4 h5 h6 body".split())
_CREDIT_TAGS = ("figure", "figcaption", "blockquote", "pre", "code")
_CREDIT_LABEL = re.compile(r"caption|photo|foto|image(?!-\d)|img|picture|gallery|thumb|leaflet|\bcomments?\b")
_MARGIN_LABEL = re.compile(r"foot|sidebar|widget|colophon|site-?info|contentinfo|complementary|bottom")
_NOTICE_LABEL = re.compile(r"licen[sc]|copyright|rights")
_CONTENT_LABEL = re.compile(r"(?:entry|post|article)[-_]*(?:content|body|text)")
_MEDIA_LINK = "a:is([href*='flickr.com/photos'], [href*='flic.kr'], [href*='/wiki/File:'], [href*='commons.wikimedia'])"
# Word beginnings that name a part of a page other than its text, in the languages with most licensed pages.
_MEDIA_WORDS = (
    "photo foto image imagen imagem immagin picture bild abbildung grafik illustra ilustra zdjęci obraz afbeelding "
    "kuva kép görsel gambar ảnh фото изображ зображ φωτογραφ صور عکس תמונ icon font theme template design music "
    "musik video flickr wikimedia openstreetmap"
)
_UNSPACED_MEDIA_WORDS = "写真 画像 图片 圖片 照片 사진 이미지 ภาพ"
# Word beginnings that show that a notice covers the text too.
_TEXT_WORDS = (
    "text tekst testi content contenu contenid conteúd inhalt inhoud treś article artikel artícul "
    "beiträge материал текст"
)


def find_page_license(tree: Document, metadata: PageMetadata | None = None) -> str | None:
    """Return an identifier such as cc-by-sa-4.0, or None if the page has no licence or several that conflict."""
    metadata = metadata or read_page_metadata(tree)
    identifiers = set(filter(None, _iter_metadata_licenses(tree, metadata)))
    if not identifiers and (links := tree.select(f"a[href*='{_CC_HOST}/']")):
        identifiers = _find_notice_licenses(links)
    # A name without its version agrees with the same name with one.
    identifier = max(identifiers, key=len, default="")
    is_consistent = all(re.match(rf"{re.escape(other)}(?:$|-\d|(?<=\d)-)", identifier) for other in identifiers)
    return identifier if identifier and is_consistent else None


def _iter_metadata_licenses(tree: Document, metadata: PageMetadata) -> Iterator[str | None]:
    for link in tree.select(f"link[href*='{_CC_HOST}/']")[:_MAX_LINKS_AT_EACH_END]:
        if _has_license_relation(link):
            yield parse_license_url(link.attr("href") or "")
    for name in _META_NAMES:
        if name in metadata.meta_tags:
            yield parse_cc_license(metadata.meta_tags[name])
    if _CC_HOST in metadata.json_ld:
        for script in tree.select("script[type='application/ld+json']"):
            yield from _iter_json_ld_licenses(script.text)


def _iter_json_ld_licenses(source: str) -> Iterator[str | None]:
    """Only top-level nodes describe the page. An image's licence is in a nested node or has another type."""
    try:
        data = json.loads(source, strict=False)
    except ValueError, RecursionError:
        return
    nodes = data.get("@graph", [data]) if isinstance(data, dict) else data
    for node in nodes if isinstance(nodes, list) else [nodes]:
        if isinstance(node, dict) and _JSON_LD_PAGE_TYPE.search(str(node.get("@type"))):
            yield parse_license_url(str(node.get("license")))


def _has_license_relation(element: Element) -> bool:
    return bool(re.search("license|copyright", (element.attr("rel") or "").lower()))


def _find_notice_licenses(links: list[Element]) -> set[str]:
    """Return the licences of the links that are in a notice for the page. Links with rel=license take precedence."""
    if len(links) > 2 * _MAX_LINKS_AT_EACH_END:
        links = links[:_MAX_LINKS_AT_EACH_END] + links[-_MAX_LINKS_AT_EACH_END:]
    identifiers: set[str] = set()
    declared_identifiers: set[str] = set()
    for link in links:
        if (identifier := parse_license_url(link.attr("href") or "")) and _is_page_notice(link):
            (declared_identifiers if _has_license_relation(link) else identifiers).add(identifier)
    return declared_identifiers or identifiers


def _is_page_notice(link: Element) -> bool:
    ancestors = list(islice(_iter_ancestors(link), _MAX_ANCESTORS))
    labels = [_get_label(ancestor) for ancestor in ancestors]
    if any(ancestor.tag in _CREDIT_TAGS for ancestor in ancestors):
        return False
    if _CREDIT_LABEL.search(" ".join(labels[:_MAX_CREDIT_DISTANCE])):
        return False
    # In RDFa, `about` makes the licence apply to another resource.
    if any(element.attr("about") for element in (link, *ancestors[:1])):
        return False
    block = next((ancestor for ancestor in ancestors if ancestor.tag in _BLOCK_TAGS), link)
    notice = " ".join(block.text.split()).replace("\xad", "").lower()
    is_in_margin = _is_in_margin(labels)
    if len(notice) > _MAX_NOTICE_CHARACTERS and not is_in_margin:
        return False
    media_pattern, text_pattern = _compile_word_patterns()
    if (media_pattern.search(notice) or block.select_one(_MEDIA_LINK)) and not (
        is_in_margin and text_pattern.search(notice)
    ):
        return False
    if is_in_margin:
        return True
    if _follows_picture(block):
        return False
    has_badge = link.select_one("img") is not None
    return _has_license_relation(link) or has_badge or bool(_NOTICE_LABEL.search(" ".join(labels[:2])))


def _iter_ancestors(element: Element) -> Iterator[Element]:
    parent = element.parent
    while isinstance(parent, Element) and parent.tag != "body":
        yield parent
        parent = parent.parent


def _get_label(element: Element) -> str:
    return " ".join([element.tag, *((element.attr(name) or "")[:200] for name in ("id", "class", "role"))]).lower()


def _is_in_margin(labels: list[str]) -> bool:
    """Whether the nearest ancestor with a known role is a footer or a sidebar, and not the main content."""
    for label in labels:
        if label.startswith(("footer ", "aside ")):
            return True
        if label.startswith(("article ", "main ")) or _CONTENT_LABEL.search(label) or "elementor-widget" in label:
            return False
        # A class such as has-sidebar describes the layout around the content.
        if _MARGIN_LABEL.search(re.sub(r"\b(?:has|with|no)[-_]\S+|content[-_]sidebar|footnote", "", label)):
            return True
    return False


def _follows_picture(block: Element) -> bool:
    """Whether `block` contains a picture other than a licence badge, or comes directly after one."""
    if block.select_one("img:not(a[href*='creativecommons'] img)"):
        return True
    sibling = block.previous_sibling
    if sibling is not None and not isinstance(sibling, Element) and not sibling.text.strip():
        sibling = sibling.previous_sibling
    if not isinstance(sibling, Element) or sibling.text.strip() or sibling.select_one(f"a[href*='{_CC_HOST}']"):
        return False
    return sibling.tag == "img" or sibling.select_one("img") is not None


@cache
def _compile_word_patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    media_pattern = rf"\b(?:{'|'.join(_MEDIA_WORDS.split())})|{'|'.join(_UNSPACED_MEDIA_WORDS.split())}"
    return re.compile(media_pattern), re.compile(rf"\b(?:{'|'.join(_TEXT_WORDS.split())})")
