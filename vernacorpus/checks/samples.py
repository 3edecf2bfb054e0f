"""Describes sampled pages, and detects a sample in which sites declare one language and send another."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import babel
from turbohtml import Document

from vernacorpus_core.console import escape_control_characters
from vernacorpus_core.plan.locales import Locale, read_locale
from vernacorpus_core.text.langid.probe import LanguageProbe
from vernacorpus_core.text.links import extract_alternates, get_declared_language
from vernacorpus_core.text.main_text import extract_content
from vernacorpus_core.text.opt_outs import HeaderPairs
from vernacorpus_crawler.discovery.scope import get_site_key
from vernacorpus_curation.pii import mask_pii

# A locale is stopped if at least this many sites declare its language, and this share of them send another.
_MIN_DECLARING_SITES = 5
_MIN_MISMATCH_SHARE = 0.9
_MIN_CLASSIFIED_TEXT_LENGTH = 60
_EXCERPT_LINE_COUNT = 3
_MAX_EXCERPT_LINE_LENGTH = 160


class SampledPage(NamedTuple):
    url: str
    # An ISO 639-3 code, or None if there is too little text to tell.
    language: str | None
    is_target_language: bool
    # Whether the page's markup, its headers or the link to it declare the target language.
    declared: bool
    rendered: bool
    # The first blocks of the main text, masked and truncated.
    lines: list[str]


def make_sampled_page(
    locale: Locale, url: str, tree: Document, headers: HeaderPairs, *, hreflang: str | None, rendered: bool
) -> SampledPage:
    declared_tags = [get_declared_language(tree), hreflang]
    declared_tags += [tag for name, value in headers if name.lower() == "content-language" for tag in value.split(",")]
    declared_tags += [
        alternate.hreflang for alternate in extract_alternates(tree, url, headers) if alternate.url == url
    ]
    content = extract_content(tree, url)
    probe = LanguageProbe([locale])
    language = (
        probe.predict_language(content.text).language if len(content.text) >= _MIN_CLASSIFIED_TEXT_LENGTH else "und"
    )
    is_classified = language != "und"
    return SampledPage(
        url=url,
        language=language if is_classified else None,
        is_target_language=is_classified and probe.could_match_locale(content.text, locale),
        declared=any(is_same_language(tag, locale) for tag in declared_tags),
        rendered=rendered,
        lines=[_make_excerpt(block, locale) for block in content.blocks[:_EXCERPT_LINE_COUNT]],
    )


def is_same_language(tag: str | None, locale: Locale) -> bool:
    tag_locale = read_locale(tag)
    return tag_locale is not None and not set(tag_locale.languages).isdisjoint(locale.languages)


def find_language_mismatch(locale: Locale, pages: Sequence[SampledPage]) -> str | None:
    """Return an error message if `pages` show that sites do not treat the crawler as a local reader."""
    classified_pages = [page for page in pages if page.language]
    matching_pages = [page for page in classified_pages if page.is_target_language]
    declaring_sites = {get_site_key(page.url) for page in classified_pages if page.declared}
    mismatched_sites = declaring_sites - {get_site_key(page.url) for page in matching_pages}
    declaring_count = len(declaring_sites)
    if declaring_count < _MIN_DECLARING_SITES or len(mismatched_sites) < _MIN_MISMATCH_SHARE * declaring_count:
        return None
    # Sites that declare no language may still be sending the target language.
    if 2 * len(matching_pages) > len(classified_pages):
        return None
    language_counts = Counter(page.language for page in classified_pages if get_site_key(page.url) in mismatched_sites)
    [(received_language, _)] = language_counts.most_common(1)
    return (
        f"{declaring_count} sites declare {_get_language_name(locale.language)}, and {len(mismatched_sites)} of them "
        f"came back in {_get_language_name(received_language)}. Check this locale's proxy, `country` and "
        "`accept_language`, or try `render: always`. `vernacorpus crawl` does not run this check."
    )


def format_sample_summary(locale: Locale, pages: Sequence[SampledPage]) -> str:
    site_count = len({get_site_key(page.url) for page in pages})
    matching_count = sum(page.is_target_language for page in pages)
    sites_text = "1 site" if site_count == 1 else f"{site_count} sites"
    return f"{matching_count} of {len(pages)} pages in {_get_language_name(locale.language)}, from {sites_text}"


def format_page_listing(pages: Sequence[SampledPage]) -> list[str]:
    """Return the lines of a listing that is safe to print in a terminal."""
    lines = []
    for page in pages:
        lines.append(f"{page.language or '?':3}  {page.url}{' (rendered)' if page.rendered else ''}")
        lines += [f"     | {line}" for line in page.lines]
    return [escape_control_characters(line) for line in lines]


def _get_language_name(language: str | None) -> str:
    code = (read_locale(language) or Locale("und")).language
    return str(babel.Locale("en").languages.get(code, code))


def _make_excerpt(block: str, locale: Locale) -> str:
    # More than one line is masked, so that the truncation cannot hide part of an address from the masker.
    masked_text = mask_pii(block[: 4 * _MAX_EXCERPT_LINE_LENGTH], str(locale))
    line = " ".join(masked_text.split())
    return line if len(line) <= _MAX_EXCERPT_LINE_LENGTH else f"{line[:_MAX_EXCERPT_LINE_LENGTH]}…"
