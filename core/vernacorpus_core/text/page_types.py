"""The page types. This module has no heavy imports, because the plan uses it."""

from enum import StrEnum, auto


class PageType(StrEnum):
    """The function of a page on its site. The order of the members is that of the model's output columns."""

    ARTICLE = auto()
    FORUM = auto()
    PRODUCT = auto()
    DOCUMENTATION = auto()
    SERVICE = auto()
    # Archives, tags, categories and search results.
    LISTING = auto()
    # Logins, forms, profiles, soft 404s, parked domains, bot walls and paywall stubs.
    UTILITY = auto()


DEFAULT_PAGE_TYPES = (PageType.ARTICLE, PageType.FORUM, PageType.PRODUCT, PageType.DOCUMENTATION, PageType.SERVICE)
