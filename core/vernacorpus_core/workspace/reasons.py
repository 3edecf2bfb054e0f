"""The registry of reasons: why the crawl skipped or deferred a URL, and why curation rejected a document.

Reason names are stored in the frontier, `crawl/status.json` and `rejected/`, so they never change.
Descriptions are shown to native readers in the report and the review page, so they avoid jargon.
"""

import re
from enum import StrEnum, auto
from typing import NamedTuple

from vernacorpus_core.plan.rule_table import RULES

IMAGE_RECORD = "picture"


class ReasonCategory(StrEnum):
    OPT_OUT = auto()
    IMAGE_OPT_OUT = auto()
    EXCLUDED = auto()
    REFUSED = auto()
    UNREACHABLE = auto()
    HTTP_ERROR = auto()
    PROXY = auto()
    LOCAL_FAULT = auto()
    BUDGET = auto()
    UNFINISHED = auto()
    LIMIT = auto()
    NOT_CONTENT = auto()
    UNREADABLE = auto()
    NO_TEXT = auto()
    OTHER_LANGUAGE = auto()
    OTHER_VARIETY = auto()
    BLOCKLIST = auto()
    FILTER = auto()
    LICENSE = auto()
    CONTAMINATION = auto()
    IMAGES = auto()
    TRANSLATION = auto()
    DUPLICATE = auto()
    # The name is not in the registry. A newer release may have stored it.
    UNKNOWN = auto()


class Reason(NamedTuple):
    category: ReasonCategory
    description: str


_DESCRIPTIONS_BY_CATEGORY = {
    ReasonCategory.OPT_OUT: {
        "robots": "The site's robots.txt file forbids crawlers to read this page.",
        "payment_required": "The site asks crawlers to pay for this page.",
        "ai-crawler": "The site's robots.txt file forbids AI training crawlers to read this page.",
        "content-signal": "The site's Content-Signal rule forbids AI training.",
        "content-usage": "The site's Content-Usage rule forbids AI training.",
        "tdm-reservation": "The site reserves its rights against text and data mining.",
        "ai.txt": "The site's ai.txt file forbids AI training.",
        "rsl": "The site's RSL licence does not allow AI training free of charge.",
        "noai": "The page asks not to be used for AI.",
        "noml": "The page asks not to be used for machine learning.",
        **dict.fromkeys(("noindex", "none"), "The page asks not to be indexed."),
        **dict.fromkeys(("noarchive", "nocache"), "The page asks that no copy of it be kept."),
    },
    ReasonCategory.IMAGE_OPT_OUT: {
        "noimageai": "The page asks that its pictures not be used for AI.",
        "noimageindex": "The page asks that its pictures not be indexed.",
        "images_opted_out": "The site does not allow the use of the page's pictures.",
        "opted_out": "The site does not allow the use of this picture.",
    },
    ReasonCategory.EXCLUDED: {"excluded": "The address is on the plan's list of exclusions."},
    ReasonCategory.REFUSED: {
        "bot_wall": "The site showed a check for robots in place of the page.",
        "consent_screen": "The site showed a consent screen in place of the page.",
        "crawl_delay": "The site asks for too long a pause between requests.",
        "http_401": "The page needs a login.",
        "http_403": "The site refused access to the page.",
        "http_451": "The page is blocked for legal reasons.",
    },
    ReasonCategory.UNREACHABLE: {
        "unreachable": "The site did not accept a connection.",
        "no_such_host": "The site's name could not be found.",
        "dns_failure": "The server that looks up the site's name did not answer.",
        "bad_certificate": "The site's security certificate is not valid.",
        "timeout": "The site did not answer in time.",
        "too_slow": "The page took too long to download.",
        "broken_response": "The site's answer was damaged or incomplete.",
        "retry_after": "The site asked the crawler to come back later.",
        "http_408": "The site gave up waiting for the request.",
        "http_429": "The site asked for fewer requests.",
        "render_timeout": "The page took too long to load in the browser.",
        "browser_crash": "The browser crashed on this page.",
    },
    ReasonCategory.HTTP_ERROR: {
        "http_status": "The site answered with an error or a redirect in place of the page.",
        "http_404": "The page does not exist.",
        "http_410": "The page has been deleted.",
    },
    ReasonCategory.PROXY: {
        "proxy": "The proxy failed its check.",
        "proxy_auth": "The proxy refused the user name or password.",
        "proxy_refused": "The proxy refused to pass the request on.",
        "proxy_unreachable": "The proxy did not answer.",
        "proxy_error": "The proxy answered in place of the site, for example because its credit ran out.",
        "wrong_exit": "The proxy is in another country than the plan asks for.",
    },
    ReasonCategory.LOCAL_FAULT: {
        "offline": "The crawler's machine had no network connection.",
        "disk_full": "The crawler's disk was full.",
        "no_browser": "The page needs a browser, and none is installed.",
        "local_fault": "The crawler's machine ran out of a resource.",
        "out_of_resources": "The crawler's machine ran out of memory or open files.",
        "middleware_error": "An extension that was added to the crawler failed on this request.",
        "error": "The crawler failed on this page.",
    },
    ReasonCategory.BUDGET: {
        "max_pages": "The crawl reached its limit on pages.",
        "max_bytes": "The crawl reached its limit on traffic.",
        "max_time": "The crawl reached its time limit.",
    },
    ReasonCategory.UNFINISHED: {
        "target": "The crawl stopped because it expected to have enough text.",
        "round": "The crawl paused so that its pages could be counted.",
        "interrupted": "The crawl was interrupted, or is still running.",
        "queued": "The page is waiting for its turn.",
    },
    ReasonCategory.LIMIT: {
        "too_large": "It is larger than the size limit.",
        "too_many_redirects": "The address redirects too many times.",
        "too_deep": "Too many sitemaps are nested in each other.",
        "render_limit": "The page loads too many files in the browser.",
        "bad_address": "The address is not a valid web address.",
        "private_address": "The address belongs to a private network.",
        "trap:long_address": "The address is too long to be a real page.",
        "trap:nesting": "The address has too many levels, or repeats them.",
        "trap:facets": "The address is one of endless combinations of search filters.",
        "trap:calendar": "The address is a calendar page far in the future.",
        "trap:action": "The address performs an action or opens a form, such as a logout, a vote or an edit.",
        "trap:pattern": "Many similar addresses of this site gave nothing new.",
        "trap:endless": "Many similar pages in a row had no new text.",
    },
    ReasonCategory.NOT_CONTENT: {
        "redirect": "The address leads to another address.",
        "page_type": "The page is a list of other pages, a form, a notice, or another type that the plan leaves out.",
        "hub": "The page was read only for its links.",
        "tracker": "The address belongs to an advertising or tracking service.",
        "revisit": "The record only refers to an earlier copy of the page.",
        "not_html": "The file is not a web page, a PDF or a text.",
        IMAGE_RECORD: "The file is a picture, not a page.",
        "frame_shell": "The page only holds a frame, whose text is counted separately.",
        "joined_page": "The page is part of a longer article or thread, which is counted as one document.",
        "old_version": "The page has been fetched again, and the newer version is used.",
        "unusable_version": "The site showed an error or a placeholder, so the earlier version of the page is used.",
        "gone": "The page has been deleted or moved, or now needs a login.",
        "login": "The page now needs a login.",
        "moved": "The page has moved to another address.",
        "purged": "The page was deleted because it was excluded or had opted out.",
        "input_removed": "The released document is no longer in any input.",
        "replaced": "Another version of the page has taken the released document's place.",
        "locale_removed": "The released document's locale is no longer in the plan.",
        "middleware_dropped": "An extension that was added to the crawler dropped the request.",
        "middleware_response": "An extension that was added to the crawler answered in place of the site.",
        "evidence_only": "The page was fetched only to find its translations.",
    },
    ReasonCategory.UNREADABLE: {
        "broken_record": "The record is damaged and could not be read.",
        "broken_sitemap": "The site's list of pages could not be read.",
        "worker_crash": "The program crashed or ran out of memory on this record.",
        "encrypted": "The PDF cannot be opened without a password.",
        "continuation": "The record holds only a later part of a page.",
        "truncated": "Only the first part of the page was saved.",
    },
    ReasonCategory.NO_TEXT: {
        "no_text": "The page has no main text.",
        "damaged_text": "The page's characters are garbled beyond repair.",
        "needs_ocr": "The PDF holds pictures of its pages, and no text.",
        "frame_absent": "The page's text is in a frame that was not fetched.",
    },
    ReasonCategory.OTHER_LANGUAGE: {
        "other_language": "The text is in another language.",
        "language_prefilter": "No text of the page is in a language of the plan, so it was not extracted.",
        "barren": "This part of the site has had no text in the language.",
    },
    ReasonCategory.OTHER_VARIETY: {
        "other_variety": "The text comes from another country or region.",
        "no_variety_evidence": "Nothing shows which country or region the text comes from.",
    },
    ReasonCategory.BLOCKLIST: {"blocked_host": "The site is on a blocklist."},
    ReasonCategory.FILTER: {
        "min_paragraph_score": "No paragraph is clearly in this language.",
        **{rule.name: rule.description for rule in RULES},
    },
    ReasonCategory.LICENSE: {
        "no_license": "The plan requires a licence, and none was found for this text.",
        "other_license": "The text has a licence that the plan does not list.",
    },
    ReasonCategory.CONTAMINATION: {"contaminated": "The text shares a passage with a set that models are tested on."},
    ReasonCategory.IMAGES: {
        "no_images": "The page has no picture that is fit to keep.",
        "images_absent": "The page's pictures have not been downloaded.",
        "min_images": "The page has fewer pictures than the plan asks for.",
        "max_images": "The page has more pictures than the plan allows.",
        "document_rejected": "The page that shows the picture is not kept.",
        "unused": "The picture is not in the main content of any page in an interleaved locale.",
        "recurring": "The picture is on many pages of the site, as an icon, a banner or a sticker is.",
        "duplicate": "The page has another copy of the picture, which is kept.",
        "blank": "The picture is transparent, or all of one colour.",
        "absent": "The picture has not been downloaded.",
        "advertisement": "The picture is an advertisement.",
        "too_small": "The picture is too small.",
        "too_narrow": "The picture is a narrow strip.",
        "broken": "The picture is missing or damaged.",
        "unsupported": "The picture is in a format that cannot be used.",
    },
    ReasonCategory.TRANSLATION: {
        "machine_translated": "The text was translated by a machine.",
        "many_languages": "The site offers so many languages that a machine probably translates it.",
        "machine_generated_site": "Most pages of this site resemble text that a machine translated or wrote.",
        "other_version": "The same document is kept in another language.",
    },
    ReasonCategory.DUPLICATE: {
        "url_duplicate": "Another copy of the page at this address is kept.",
        "exact_duplicate": "A document with the same text is kept.",
        "near_duplicate": "A document with almost the same text is kept.",
        "released_duplicate": "An earlier release has a document with the same or almost the same text.",
        "reference_duplicate": "A reference corpus has a document with the same or almost the same text.",
    },
}

# The reasons that `translations.human_sites` turns off.
MACHINE_MADE_REASONS = ("machine_translated", "many_languages", "max_machine_generated_score", "machine_generated_site")

REASONS = {
    name: Reason(category=category, description=description)
    for category, descriptions in _DESCRIPTIONS_BY_CATEGORY.items()
    for name, description in descriptions.items()
}

# Names that carry a value, such as an HTTP status. The first match wins, and its group fills the description.
_REASON_PATTERNS = (
    (r"opt_out:(.*)", ReasonCategory.OPT_OUT, "The site has opted out with the signal {}."),
    (r"opt_out_pictures:(.*)", ReasonCategory.IMAGE_OPT_OUT, "The site has opted its pictures out with the signal {}."),
    (r"robots_(.+)", ReasonCategory.UNREACHABLE, "The site's robots.txt file could not be read ({})."),
    (r"http_(5\d\d)", ReasonCategory.UNREACHABLE, "The site answered with server error {}."),
    (r"http_(\d+)", ReasonCategory.HTTP_ERROR, "The site answered with status {} in place of the page."),
    (r"trap:(.*)", ReasonCategory.LIMIT, "The address is one of an endless series ({})."),
    (r"type:(.*)", ReasonCategory.NOT_CONTENT, "The file is not a web page; its type is {}."),
    (r"min_(\w+)", ReasonCategory.FILTER, "The text's score for {} is lower than the plan allows."),
    (r"max_(\w+)", ReasonCategory.FILTER, "The text's score for {} is higher than the plan allows."),
    (r"unreachable:(.*)", ReasonCategory.UNREACHABLE, "The site did not accept a connection ({})."),
)


def get_reason(name: str) -> Reason:
    """Return the category and description of the stored reason `name`, which has no `stage/` prefix."""
    if reason := REASONS.get(name):
        return reason
    for pattern, category, template in _REASON_PATTERNS:
        if match := re.fullmatch(pattern, name, re.DOTALL):
            signal = REASONS.get(match[1]) if category is ReasonCategory.OPT_OUT else None
            return Reason(category=category, description=signal.description if signal else template.format(match[1]))
    return Reason(category=ReasonCategory.UNKNOWN, description=f"It was left out for the reason {name}.")


def is_opt_out(name: str | None) -> bool:
    """Whether the reason `name` is the site owner's refusal to have text or images used."""
    return name is not None and get_reason(name).category in (ReasonCategory.OPT_OUT, ReasonCategory.IMAGE_OPT_OUT)
