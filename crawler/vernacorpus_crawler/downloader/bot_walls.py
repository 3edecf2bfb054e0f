"""Detects refusals: 402 responses and bot walls. A refused URL is not retried by any locale, proxy or browser."""

import re
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypedDict

import xxhash
from scrapy.http import Response

from vernacorpus_core.text.urls import get_host, get_politeness_domain, split_origin
from vernacorpus_crawler.downloader.messages import get_header
from vernacorpus_crawler.frontier.entry import SkipRequest

# Returns the mutable state of a politeness domain, which the frontier persists between runs.
SiteStateGetter = Callable[[str], dict[str, Any]]

_CHALLENGE_HEADERS = {b"cf-mitigated", b"x-amzn-waf-action", b"x-vercel-mitigated"}
_ANUBIS_PATH = "/.within.website/"
# These strings identify a challenge in any language when they are inside a tag or a script. The vendors' passive
# scripts and form captchas are not listed, since ordinary pages have them too.
_CHALLENGE_MARKERS = {
    "Cloudflare": (b"window._cf_chl_opt", b'id="cf-browser-verification"'),
    "DataDome": (b'src="https://ct.captcha-delivery.com/', b'src="https://geo.captcha-delivery.com/'),
    "Imperva": (b'id="main-iframe" src="/_Incapsula_Resource',),
    "HUMAN": (b'id="px-captcha"',),
    "Anubis": (b'id="anubis_challenge"', b'id="anubis_version"', b'src="/.within.website/x/cmd/anubis/'),
    "AWS WAF": (b"window.gokuProps",),
    "Sucuri": (b"sucuri_cloudproxy_js=",),
    "SiteGround": (b";/.well-known/sgcaptcha/",),
}
_CHALLENGE_TITLE = re.compile(
    rb"<title>\s*(?:just a moment\.\.\.|checking your browser|verif\w+ (?:that )?you are (?:a )?human|are you a robot\?"
    rb"|making sure you(?:'|&#39;)re not a bot|pardon our interruption|bot verification|ddos-guard"
    rb"|attention required!(?: \| cloudflare)?)[.!\s]*<",
    re.IGNORECASE,
)
# Each alternative also matches when it is unterminated, which keeps the scan linear.
_MARKUP = re.compile(rb"<(script|style)\b.*?(?:</\1>|\Z)|<[^>]*>?", re.DOTALL | re.IGNORECASE)
# Limits on a challenge with a status below 400. They keep articles about bot walls, and spare most pages the scan.
_MAX_CHALLENGE_BYTES = 32_000
_MAX_CHALLENGE_TAGS = 200
_MAX_ANUBIS_BYTES = 256_000
_MAX_TEXT_BYTES_WITHOUT_MARKER = 600

_MAX_CONSECUTIVE_REFUSALS = 10
_MAX_URLS_PER_HOST = 1000
_HOST_BLOCK_SECONDS = 30 * 86400


class _RefusalRecord(TypedDict):
    """The refusals of one host. The frontier stores these keys."""

    reason: str
    time: float
    streak: int
    # Hashes of the refused paths.
    urls: list[str]


def create_transient_site_state() -> SiteStateGetter:
    """Return site state that is not persisted, for use without a frontier."""
    return defaultdict[str, dict[str, Any]](dict).__getitem__


def detect_refusal(response: Response) -> SkipRequest | None:
    if response.status == 402:
        return SkipRequest("payment_required", get_header(response, "crawler-price") or "")
    for name in response.headers:
        if name.lower() in _CHALLENGE_HEADERS:
            return SkipRequest("bot_wall", name.decode())
    if 300 <= response.status < 400 and f"{_ANUBIS_PATH}?" in (get_header(response, "location") or ""):
        return SkipRequest("bot_wall", "Anubis")
    vendor = _detect_challenge(response.body, is_error=response.status >= 400)
    return SkipRequest("bot_wall", vendor) if vendor else None


def _detect_challenge(body: bytes, *, is_error: bool) -> str | None:
    """Return the vendor or a description of the challenge that `body` holds."""
    is_small = len(body) <= _MAX_CHALLENGE_BYTES and body.count(b"<") <= _MAX_CHALLENGE_TAGS
    # An operator can add any amount of text to the Anubis page.
    if not (is_error or is_small or (len(body) <= _MAX_ANUBIS_BYTES and b'id="anubis_' in body)):
        return None
    for vendor, markers in _CHALLENGE_MARKERS.items():
        for marker in markers:
            if marker in body and any(marker in match[0] for match in _MARKUP.finditer(body)):
                return vendor
    if not _CHALLENGE_TITLE.search(body):
        return None
    text_size = sum(map(len, _MARKUP.sub(b"", body).split()))
    return "a challenge page" if is_error or text_size <= _MAX_TEXT_BYTES_WITHOUT_MARKER else None


class RefusalTracker:
    """Records refused URLs, and blocks a host after consecutive refusals."""

    def __init__(self, get_site_state: SiteStateGetter | None = None) -> None:
        self._get_site_state = get_site_state or create_transient_site_state()

    def check_url(self, url: str) -> None:
        """Raise `SkipRequest` if `url` was refused before, or if its host is blocked."""
        if record := self._get_record(url):
            is_recent = time.time() - record["time"] < _HOST_BLOCK_SECONDS
            if (is_recent and record["streak"] >= _MAX_CONSECUTIVE_REFUSALS) or _hash_path(url) in record["urls"]:
                raise SkipRequest(record["reason"], "refused before, and not asked again")

    def record_response(self, response: Response, *, applies_to_host: bool = False) -> None:
        """If `response` is a refusal, record it and raise it as `SkipRequest`."""
        url = response.url
        record = self._get_record(url)
        refusal = detect_refusal(response)
        if refusal is None:
            if record and record["streak"] < _MAX_CONSECUTIVE_REFUSALS:
                record["streak"] = 0
            return
        streak = record["streak"] if record else 0
        path_hashes = record["urls"][-_MAX_URLS_PER_HOST:] if record else []
        site_state = self._get_site_state(get_politeness_domain(url))
        site_state.setdefault("refusals", {})[get_host(url)] = _RefusalRecord(
            reason=refusal.reason,
            time=time.time(),
            streak=_MAX_CONSECUTIVE_REFUSALS if applies_to_host else streak + 1,
            urls=path_hashes if applies_to_host else [*path_hashes, _hash_path(url)],
        )
        raise refusal

    def _get_record(self, url: str) -> _RefusalRecord | None:
        records: dict[str, _RefusalRecord] | None = self._get_site_state(get_politeness_domain(url)).get("refusals")
        return records.get(get_host(url)) if records else None


def _hash_path(url: str) -> str:
    return xxhash.xxh32_hexdigest(split_origin(url)[1].encode())
