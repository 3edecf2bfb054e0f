"""The rules that drop an image. Their thresholds and word lists are in rules.yaml."""

import re
from functools import cache
from importlib.resources import files
from string import digits

import yaml
from pydantic import BaseModel

from vernacorpus_core.text.urls import get_site
from vernacorpus_curation.interleaved.lookup import ImageInfo


class _RecurrenceThreshold(BaseModel):
    pages: int
    share: float = 0

    def is_met(self, page_count: float, site_page_count: int) -> bool:
        return page_count >= max(self.pages, self.share * site_page_count)


class ImageRules(BaseModel):
    min_side: int
    max_aspect_ratio: float
    recurring: list[_RecurrenceThreshold]
    recurring_with_caption: list[_RecurrenceThreshold]
    ad_words: frozenset[str]
    ad_labels: frozenset[str]
    ad_sizes: frozenset[tuple[int, int]]


def is_advertisement(url: str, alt_text: str, page_url: str | None, caption: str = "") -> bool:
    """Decide from the markup alone, so that an advertisement is never fetched."""
    host, *segments = url.lower().partition("://")[2].partition("?")[0].split("/")
    words = []
    # The page's own host is no evidence. The top-level domain is left out because `ad` is Andorra's.
    if host != (page_url or "").partition("://")[2].partition("/")[0]:
        words += host.split(".")[:-1]
    # Several short directories are the digits of a hash, among which `ad` can occur, as in MediaWiki's /a/ad/.
    directories = segments[:-1]
    has_hash = sum(len(directory) <= 2 for directory in directories) > 1
    words += [directory for directory in directories if len(directory) > 2 or not has_hash]
    # In a long file name, or in that of a captioned photo, a word such as `banner` describes the image.
    name_words = re.split(r"[-_.]", segments[-1])[:-1] if segments else []
    if len(name_words) <= 3 and not caption:
        words += [word.rstrip(digits) for word in name_words if len(word) < 12]
    rules = load_rules()
    labels = (text.strip(" []").lower() for text in (alt_text, caption))
    return not (rules.ad_words.isdisjoint(words) and rules.ad_labels.isdisjoint(labels))


def is_vector_image(url: str) -> bool:
    return url.partition("?")[0].lower().endswith(".svg")


def check_dimensions(url: str, image: ImageInfo, page_url: str | None, min_side: int) -> str | None:
    """Return the reason for which the decoded size of `image` drops it, or None."""
    rules = load_rules()
    short_side, long_side = sorted((image.width, image.height))
    if short_side < min_side:
        return "too_small"
    if long_side / short_side >= rules.max_aspect_ratio:
        return "too_narrow"
    has_ad_size = (image.width, image.height) in rules.ad_sizes
    if has_ad_size and (image.format == "gif" or get_site(url) != get_site(page_url or url)):
        return "advertisement"
    return None


@cache
def load_rules() -> ImageRules:
    return ImageRules.model_validate(yaml.safe_load(files(__package__).joinpath("rules.yaml").read_bytes()))
