"""Reads everything that extraction needs from one page's tree, so that pages can then be scored in batches."""

import re
from typing import NamedTuple

from turbohtml import Document, Element

from vernacorpus_core.text.content import check_text_limits
from vernacorpus_core.text.extraction.embedded_text import outline_embedded_article
from vernacorpus_core.text.extraction.metadata import (
    PageMetadata,
    find_publication_date,
    get_description,
    get_titles,
    read_page_metadata,
)
from vernacorpus_core.text.extraction.outline import Outline, build_outline
from vernacorpus_core.text.extraction.pruning import prune_body
from vernacorpus_core.text.extraction.signals import PageSignals, read_signals
from vernacorpus_core.text.licenses import find_page_license
from vernacorpus_core.text.page_types import PageType
from vernacorpus_core.text.parsing import PageTooLargeError, get_base_url

# The classifier needs about 200 bytes for each word of a distinct label.
_MAX_TOTAL_LABEL_LENGTH = 3_000_000
# The types that a page can have if its body has all these classes.
_TYPES_BY_BODY_CLASSES: dict[tuple[str, ...], tuple[PageType, ...]] = {
    # WordPress's archives, search results, list of the latest posts, and page for unknown URLs.
    **{("archive", kind): (PageType.LISTING,) for kind in ("category", "tag", "date", "author", "post-type-archive")},
    ("search", "search-results"): (PageType.LISTING,),
    **{("blog", name): (PageType.LISTING,) for name in ("hfeed", "home")},
    ("error404",): (PageType.UTILITY,),
    # MediaWiki's talk pages and articles.
    ("mediawiki", "action-view", "ns-talk"): (PageType.FORUM,),
    ("mediawiki", "action-view", "ns-0"): (PageType.ARTICLE, PageType.DOCUMENTATION),
}
# Forum software names a member's list of posts in English in every locale, as Blogger does its labels and archives.
# A list of one or two posts looks just like a thread.
_LISTING_PATH = re.compile(
    r"/(?:users?|members?|profile|u)/[^/?#]{1,100}/"
    r"(?:posts|topics|threads|discussions|comments|replies|activity)/?(?:\?|$)"
    r"|/search/label/|/search\?updated-m(?:in|ax)=|/\d{4}_\d\d_\d\d_archive\.html"
)


class PreparedPage(NamedTuple):
    outline: Outline
    titles: list[str]
    description: str
    published: str | None
    license: str | None
    base_url: str
    signals: PageSignals
    # Whether the page is an Anubis challenge, to which a site's operator can add any amount of text.
    is_bot_wall: bool
    # The types that its markup or URL declares, if any. An archive of one whole post looks just like that post.
    declared_types: tuple[PageType, ...]


def prepare_page(tree: Document, url: str, metadata: PageMetadata | None = None) -> PreparedPage:
    """Prune and outline `tree`, or raise `PageTooLargeError` if its text or labels exceed a limit.

    This modifies `tree`, so read its links, opt-outs and genre first.
    """
    metadata = metadata or read_page_metadata(tree)
    titles = get_titles(tree, metadata)
    published = find_publication_date(tree, metadata, url)
    page_license = find_page_license(tree, metadata)
    base_url = get_base_url(tree, url)
    is_bot_wall = tree.select_one("script#anubis_challenge") is not None
    declared_types = _read_declared_types(tree, url)
    body = prune_body(tree) or Element("body")
    outline = build_outline(body)
    outline = outline_embedded_article(body, outline, metadata) or outline
    check_text_limits(outline.texts)
    label_length = sum(map(len, {*outline.labels, *outline.group_labels}))
    if label_length > _MAX_TOTAL_LABEL_LENGTH:
        raise PageTooLargeError(label_length, _MAX_TOTAL_LABEL_LENGTH, "characters of class names and ids")
    return PreparedPage(
        outline=outline,
        titles=titles,
        description=get_description(metadata),
        published=published,
        license=page_license,
        base_url=base_url,
        signals=read_signals(tree, body, outline, metadata, url),
        is_bot_wall=is_bot_wall,
        declared_types=declared_types,
    )


def _read_declared_types(tree: Document, url: str) -> tuple[PageType, ...]:
    if _LISTING_PATH.search(url):
        return (PageType.LISTING,)
    body = tree.select_one("body")
    class_names = set(((body and body.attr("class")) or "").split())
    return next((types for names, types in _TYPES_BY_BODY_CLASSES.items() if class_names.issuperset(names)), ())
