"""Reads the text of an HTML page without building its tree, at a third of the cost of parsing."""

import json
import re
from contextlib import suppress

import turbohtml

from vernacorpus_core.text.parsing import parse_html

# The patterns below start after a "<". They use `[^<]*+` and `[^>]*+`, the fastest loops that `re` has.
_RAW_TEXT = rb"(?:\s[^>]*+)?+(?<!/)>[^<]*+(?:<(?!/(?i:%b))[^<]*+)*+"
_SCRIPT = b"script" + _RAW_TEXT % b"script"
_JSON_LD_START = rb"script\s[^>]{0,500}(?i:/ld\+json)[^>]*+(?<!/)>"
_SKIPPED_MARKUP = b"|".join(
    (
        # The most frequent tags come first.
        rb"[/a-np-rt-z][^>]*+>?",
        rb"(?=script)(?!%b)%b" % (_JSON_LD_START, _SCRIPT),
        b"style" + _RAW_TEXT % b"style",
        rb"!--(?!-?>)[^>]*+(?:(?<!--)(?<!--!)>[^>]*+)*+>?",
        # Options are never extracted, and often list the names of languages and countries.
        rb"option[ >][^<]*+",
        rb"(?!%b)[a-zA-Z!?][^>]*+>?" % _JSON_LD_START,
    )
)
# Word processors put a span around each letter that their font lacks, so these tags between letters do not end a run.
_INLINE_TAG = rb"</?(?:span|font|wbr|[biu]|em|strong)(?:[\s/][^<>]*+)?+>"
_TEXT = rb"<?[^<]*+(?:(?<=[a-zA-Z\x80-\xff;])(?:%b)++(?=[a-zA-Z\x80-\xff&])[^<]*+)*+" % _INLINE_TAG
# Any amount of markup, and then a JSON-LD script or the text up to the next tag. Nothing is matched more than twice,
# so the time is linear.
_TEXT_RUN = re.compile(rb"(?:<(?:%b)\s*+)*+(<%b|%b)" % (_SKIPPED_MARKUP, _SCRIPT, _TEXT))
_INLINE_TAG_PATTERN = re.compile(_INLINE_TAG)
_SCRIPT_RUN = re.compile(rb"<script[^\0]*+")
_ARTICLE_BODY = re.compile(rb'"articleBody"\s*+:\s*+("[^"\\]*+(?:\\.[^"\\]*+)*+")', re.DOTALL)


def read_raw_text(body: bytes, content_type: str | None) -> str:
    """Return all text that extraction can use: a line for each run between tags, and JSON-LD's `articleBody`.

    Only a page that is not in UTF-8 is parsed, for its encoding, which can raise `PageTooLargeError`.
    """
    # UTF-16 has NUL bytes, and ISO-2022-JP has escapes. Both can also be valid UTF-8.
    if b"\0" not in body and b"\x1b" not in body:
        with suppress(UnicodeDecodeError):
            return _read_utf8_text(body, errors="strict")
    return _read_utf8_text(parse_html(body, content_type).serialize().encode(errors="replace"), errors="replace")


def _read_utf8_text(markup: bytes, errors: str) -> str:
    def read_articles(script: re.Match[bytes]) -> bytes:
        return b"\n".join(_read_article(literal, errors) for literal in _ARTICLE_BODY.findall(script[0]))

    # `markup` has no NUL, so that byte can end each run.
    runs = _SCRIPT_RUN.sub(read_articles, b"\0".join(_TEXT_RUN.findall(markup)))
    return turbohtml.unescape(_INLINE_TAG_PATTERN.sub(b"", runs).replace(b"\0", b"\n").decode(errors=errors))


def _read_article(json_string: bytes, errors: str) -> bytes:
    try:
        markup = json.loads(json_string.decode(errors=errors), strict=False)
    except json.JSONDecodeError:
        return b""
    return b"\n".join(_TEXT_RUN.findall(markup.encode(errors="replace")))
