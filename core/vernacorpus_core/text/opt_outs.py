"""Opt-outs that a response carries in its headers and markup."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from turbohtml import Document

from vernacorpus_core.text.links import parse_link_header
from vernacorpus_core.text.preferences import PREFERENCE_PARSERS

PRODUCT_TOKEN = "vernacorpus"
# Product tokens of crawlers that collect training data. Search engines and on-demand agents are not listed.
TRAINING_CRAWLERS = (
    "gptbot ccbot claudebot anthropic-ai google-extended applebot-extended bytespider tiktokspider meta-externalagent "
    "facebookbot amazonbot ai2bot ai2bot-dolma cohere-training-data-crawler deepseekbot pangubot chatglm-spider omgili "
    "omgilibot webzio-extended timpibot icc-crawler cotoyogi sbintuitionsbot yandexadditional yandexadditionalbot "
    "kangaroo friendlycrawler"
).split()
IMAGE_CRAWLERS = ("img2dataset", "laiondownloader", "imagesiftbot")

_AI_DIRECTIVES = ("noai", "noml")
SEARCH_ENGINE_DIRECTIVES = ("noindex", "none", "noarchive", "nocache")
_TEXT_DIRECTIVES = (*_AI_DIRECTIVES, *SEARCH_ENGINE_DIRECTIVES)
_IMAGE_DIRECTIVES = ("noimageai", "noimageindex")
_DIRECTIVES_WITH_VALUE = ("unavailable_after", "max-snippet", "max-image-preview", "max-video-preview")
# Bing has no separate training crawler. These directives for its search crawler are its training opt-out.
_BING_CRAWLERS = ("bingbot", "msnbot")
_BING_TRAINING_DIRECTIVES = ("noarchive", "nocache")
_GENERAL_AGENTS = ("robots", "x-robots-tag", "*", PRODUCT_TOKEN)
_AGENTS = frozenset((*_GENERAL_AGENTS, *TRAINING_CRAWLERS, *IMAGE_CRAWLERS, *_BING_CRAWLERS))
_DECLARATION_NAMES = _AGENTS | {*PREFERENCE_PARSERS, "tdm-reservation"}
_RSL_MEDIA_TYPE = "application/rsl+xml"
_DIRECTIVE_TOKEN = re.compile(r"([\w*-]+)(\s*:)?")

HeaderPairs = Sequence[tuple[str, str]]


class OptOutSignal(NamedTuple):
    name: str
    # header, meta, script, or xmp for the metadata of a PDF.
    source: str


class PageRights(NamedTuple):
    """`text` and `images` hold the signal that disallows their use, if there is one."""

    text: OptOutSignal | None = None
    images: OptOutSignal | None = None
    follow_links: bool = True
    # Unresolved URLs of linked RSL documents. Only the crawler can download them.
    license_hrefs: tuple[str, ...] = ()

    def list_signal_names(self) -> list[str]:
        """Return the name of the signal for the text, and then that for the images if it is another."""
        return list(dict.fromkeys(signal.name for signal in (self.text, self.images) if signal))


class _Declaration(NamedTuple):
    """A header or an element that may hold an opt-out."""

    name: str
    value: str
    source: str


class _Directive(NamedTuple):
    agent: str
    name: str
    source: str


def read_page_rights(headers: HeaderPairs, tree: Document | None, url: str | None = None) -> PageRights:
    """Read the opt-outs in `headers` and in the parsed page `tree`. `url` selects the rule of an inline RSL license."""
    declarations = list(_iter_header_declarations(headers))
    if tree:
        declarations += _iter_markup_declarations(tree)
    if not declarations:
        return PageRights()
    directives = [directive for declaration in declarations for directive in _parse_directives(declaration)]
    # As in robots.txt, a directive for our product token overrides those for other crawlers.
    if any(directive.agent == PRODUCT_TOKEN for directive in directives):
        directives = [directive for directive in directives if directive.agent in _GENERAL_AGENTS]
    # Signals about AI come first, because a placeholder's directives for search engines are discounted.
    text_signal = (
        _find_directive([directive for directive in directives if directive.name in _AI_DIRECTIVES], _disallows_text)
        or _find_tdm_reservation(declarations)
        or _find_preference(declarations)
        or _find_inline_license(declarations, url)
        or _find_directive(directives, _disallows_text)
    )
    return PageRights(
        text=text_signal,
        images=_find_directive(directives, _disallows_images) or text_signal,
        follow_links=not _find_directive(directives, _disallows_links),
        license_hrefs=tuple(declaration.value for declaration in declarations if declaration.name == "rsl-link"),
    )


def read_pdf_rights(headers: HeaderPairs, url: str | None, *, is_tdm_reserved: bool) -> PageRights:
    """Read the opt-outs in the `headers` of a PDF, and add the reservation in its own metadata."""
    rights = read_page_rights(headers, None, url)
    if not is_tdm_reserved or rights.text:
        return rights
    signal = OptOutSignal(name="tdm-reservation", source="xmp")
    return rights._replace(text=signal, images=signal)


def _iter_header_declarations(headers: HeaderPairs) -> Iterator[_Declaration]:
    for raw_name, value in headers:
        name = raw_name.lower()
        if name in _DECLARATION_NAMES:
            yield _Declaration(name=name, value=value, source="header")
        elif name == "link" and _RSL_MEDIA_TYPE in value.lower():
            for href, parameters in parse_link_header(value):
                if parameters.get("type", "").lower() == _RSL_MEDIA_TYPE:
                    yield _Declaration(name="rsl-link", value=href, source="header")


def _iter_markup_declarations(tree: Document) -> Iterator[_Declaration]:
    # One selector per tag uses the tree's tag index. A selector list would traverse the whole tree.
    for meta in tree.select("meta:is([name], [http-equiv], [property*=robots i])"):
        raw_name = meta.attr("name") or meta.attr("http-equiv") or meta.attr("property") or ""
        if (name := raw_name.strip().lower()) in _DECLARATION_NAMES:
            yield _Declaration(name=name, value=meta.attr("content") or "", source="meta")
    for script in tree.select(f'script[type="{_RSL_MEDIA_TYPE}" i]'):
        yield _Declaration(name="rsl-inline", value=script.text, source="script")
    for link in tree.select(f'link[type="{_RSL_MEDIA_TYPE}" i]'):
        if href := link.attr("href"):
            yield _Declaration(name="rsl-link", value=href, source="link")


def _parse_directives(declaration: _Declaration) -> Iterator[_Directive]:
    """Parse a robots value. In `googlebot: noindex, nofollow`, the agent applies to the rest of the value."""
    if declaration.name not in _AGENTS:
        return
    agent = declaration.name
    expects_value = False
    for token, colon in _DIRECTIVE_TOKEN.findall(declaration.value.lower()):
        if colon and token in _DIRECTIVES_WITH_VALUE:
            expects_value = True
        elif expects_value:
            expects_value = False
        elif not colon:
            yield _Directive(agent=agent, name=token, source=declaration.source)
        # The hour in a timestamp is followed by a colon too.
        elif not token[0].isdigit():
            agent = token


def _find_directive(directives: list[_Directive], predicate: Callable[[_Directive], bool]) -> OptOutSignal | None:
    directive = next(filter(predicate, directives), None)
    return OptOutSignal(name=directive.name, source=directive.source) if directive else None


def _disallows_text(directive: _Directive) -> bool:
    if directive.agent in _BING_CRAWLERS:
        return directive.name in _BING_TRAINING_DIRECTIVES
    return directive.name in _TEXT_DIRECTIVES and directive.agent in _AGENTS and directive.agent not in IMAGE_CRAWLERS


def _disallows_images(directive: _Directive) -> bool:
    if directive.agent in _BING_CRAWLERS:
        return directive.name in _BING_TRAINING_DIRECTIVES
    return directive.name in _IMAGE_DIRECTIVES + _TEXT_DIRECTIVES and directive.agent in _AGENTS


def _disallows_links(directive: _Directive) -> bool:
    return directive.name in ("nofollow", "none") and directive.agent in _GENERAL_AGENTS


def _find_tdm_reservation(declarations: list[_Declaration]) -> OptOutSignal | None:
    """Apply TDMRep's precedence: a meta element overrides the header."""
    for source in ("meta", "header"):
        values = {
            declaration.value.strip()
            for declaration in declarations
            if declaration.name == "tdm-reservation" and declaration.source == source
        }
        if "1" in values:
            return OptOutSignal(name="tdm-reservation", source=source)
        if "0" in values:
            break
    return None


def _find_preference(declarations: list[_Declaration]) -> OptOutSignal | None:
    for declaration in declarations:
        if declaration.name in PREFERENCE_PARSERS and PREFERENCE_PARSERS[declaration.name](declaration.value):
            return OptOutSignal(name=declaration.name, source=declaration.source)
    return None


def _find_inline_license(declarations: list[_Declaration], url: str | None) -> OptOutSignal | None:
    for declaration in declarations:
        if declaration.name == "rsl-inline":
            # Deferred import: lxml is slow to load, and few pages have an inline license.
            from vernacorpus_core.text.rsl import RslDocument

            document = RslDocument(declaration.value.encode(errors="replace"))
            # Without a URL to match, every rule is assumed to apply to this page.
            if document.is_disallowed(url) if url else document.disallows_any_url:
                return OptOutSignal(name="rsl", source=declaration.source)
    return None
