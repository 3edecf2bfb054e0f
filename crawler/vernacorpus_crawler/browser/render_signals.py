"""Signals in an unrendered response that a browser would show different content."""

import re
from collections.abc import Iterator

from turbohtml import Document, Element

from vernacorpus_core.text.parsing import get_base_url
from vernacorpus_core.text.urls import get_politeness_domain, resolve_url
from vernacorpus_crawler.browser.content_summary import ContentSummary
from vernacorpus_crawler.browser.trackers import is_tracker

# A page is thin below both of these.
_THIN_TEXT_LENGTH = 250
_THIN_LINK_COUNT = 5
# Shorter text, such as "Loading…", is a placeholder.
_PLACEHOLDER_LENGTH = 40
# The elements that client-side applications render into.
_MOUNT_POINTS = (
    "main, article, [role=main], app-root, [ng-view], [data-reactroot], "
    "#root, #app, #__next, #__nuxt, #___gatsby, #svelte, #content, #main, #article"
)
_CONTAINERS_WITH_ID = ":is(div, section, ul)[id]:not(:is(nav, header, footer, aside) *)"
_JAVASCRIPT_TYPES = ("", "module", "text/javascript", "application/javascript")
_LOCALE_API_NAMES = (b"navigator.language", b"resolvedOptions", b"getTimezoneOffset")
_PAGE_MUTATION = re.compile(
    r"location(?:\.href|\.pathname|\.search)?\s*+=[^=]|location\.(?:replace|assign|reload)\b|document\.write|fetch\("
    r"|XMLHttpRequest|\.(?:innerHTML|innerText|textContent|hidden|display)\s*+\+?=[^=]|insertAdjacent|replaceChildren"
    r"|createTextNode|\.append\(|\.remove\(\)|\.(?:html|text|load|show)\(|\$\.(?:get|ajax)"
)
_LIBRARY_PATH = re.compile(
    r"jquery|bootstrap|polyfill|modernizr|vendor|analytics|wp-includes|/plugins/|cdn-cgi|/lib/", re.IGNORECASE
)


def is_thin(summary: ContentSummary) -> bool:
    return summary.text_length < _THIN_TEXT_LENGTH and summary.link_count < _THIN_LINK_COUNT


def is_shell(tree: Document, summary: ContentSummary) -> bool:
    """Return whether the page is an application shell: it is blank, or the element for its main content is empty."""
    if summary.text_length >= _THIN_TEXT_LENGTH:
        return False
    if summary.text_length < _PLACEHOLDER_LENGTH and not summary.link_count:
        return True
    if not _has_empty_element(tree, _MOUNT_POINTS, content_selector="a, video, iframe"):
        return False
    # Some templates leave a header or a menu unclosed around the article, which hides it from `summary`.
    main_content = tree.main_content()
    if not main_content or main_content.tag == "body" or main_content.closest("footer"):
        return True
    return len(main_content.text) < _THIN_TEXT_LENGTH + summary.consent_box_length


def has_non_tracker_script(tree: Document, page_url: str) -> bool:
    script_urls = (resolve_url(script.attr("src") or "", page_url) for script in _iterate_scripts(tree))
    return any(not is_tracker(script_url or page_url, page_url) for script_url in script_urls)


def may_gain_content(tree: Document) -> bool:
    """Return whether an inline script modifies the page, or the page has an empty container for a script to fill."""
    if any(map(_PAGE_MUTATION.search, list_inline_scripts(tree))):
        return True
    return _has_empty_element(tree, _CONTAINERS_WITH_ID, content_selector="a, img, h1")


def mentions_locale_api(source: bytes) -> bool:
    """Return whether a page or a script names an API that gives the browser's language or timezone."""
    return any(name in source for name in _LOCALE_API_NAMES)


def is_localizing_script(source: str) -> bool:
    """Return whether a script reads the locale and modifies the page. Analytics scripts only read it."""
    return mentions_locale_api(source.encode(errors="replace")) and bool(_PAGE_MUTATION.search(source))


def list_inline_scripts(tree: Document) -> list[str]:
    return [script.text for script in _iterate_scripts(tree)]


def list_first_party_script_urls(tree: Document, page_url: str) -> list[str]:
    """Return the URLs of the scripts on the page's own domain, except well-known libraries."""
    base_url = get_base_url(tree, page_url)
    page_domain = get_politeness_domain(page_url)
    hrefs = (script.attr("src") for script in _iterate_scripts(tree))
    script_urls = (resolve_url(href, base_url) for href in hrefs if href and not _LIBRARY_PATH.search(href))
    return [url for url in script_urls if url and get_politeness_domain(url) == page_domain]


def _has_empty_element(tree: Document, selector: str, *, content_selector: str) -> bool:
    """Return whether an element that matches `selector` has only placeholder text and no `content_selector` match."""
    # If an element is empty, so are those nested in it. Reading only the innermost ones keeps the time linear.
    descendant_selector = f"{content_selector}, {selector}"
    return any(
        not element.select_one(descendant_selector) and len(element.text.strip()) < _PLACEHOLDER_LENGTH
        for element in tree.select(selector)
    )


def _iterate_scripts(tree: Document) -> Iterator[Element]:
    for script in tree.iter_elements("script"):
        if (script.attr("type") or "").strip().lower() in _JAVASCRIPT_TYPES:
            yield script
