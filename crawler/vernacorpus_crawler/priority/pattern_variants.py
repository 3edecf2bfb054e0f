"""Pairs each page whose URL has a query with the page at its base URL, which lacks one or all of the parameters."""

from typing import NamedTuple

_MAX_PAGES = 100_000
# A URL with more parameters has only its path as a base URL.
_MAX_PARAMETERS = 4


class UrlVariant(NamedTuple):
    url: str
    base_url: str
    # The names of the parameters that `base_url` lacks, joined by "&".
    parameter_names: str
    # The same parameters with their values.
    parameters: str


class VariantComparison(NamedTuple):
    variant: UrlVariant
    is_repeat: bool


def list_url_variants(url: str) -> list[UrlVariant]:
    """Return `url` as a variant of each of its base URLs."""
    path, _, query = url.partition("?")
    if not query or "#" in url:
        return []
    parameters = query.split("&")
    names = [parameter.partition("=")[0] for parameter in parameters]
    variants = [UrlVariant(url=url, base_url=path, parameter_names="&".join(sorted(names)), parameters=query)]
    if 1 < len(parameters) <= _MAX_PARAMETERS:
        for index, name in enumerate(names):
            base_query = "&".join(parameters[:index] + parameters[index + 1 :])
            base_url = f"{path}?{base_query}"
            variants.append(UrlVariant(url=url, base_url=base_url, parameter_names=name, parameters=parameters[index]))
    return variants


class VariantMatcher:
    """Remembers the prose of recent content pages, so that a variant and its base page may arrive in either order."""

    def __init__(self) -> None:
        # Both are keyed by the hash of a locale tag and a URL.
        self._text_hashes: dict[int, int] = {}
        self._unmatched_variants: dict[int, tuple[UrlVariant, int]] = {}

    def compare_page(self, url: str, tag: str, text_hash: int, *, is_copy: bool) -> list[VariantComparison]:
        """Return the pairs that the page at `url` completes. `is_copy` says that an earlier page had its prose."""
        if len(self._text_hashes) + len(self._unmatched_variants) > _MAX_PAGES:
            self._text_hashes.clear()
            self._unmatched_variants.clear()
        page_key = hash((tag, url))
        self._text_hashes[page_key] = text_hash
        comparisons = []
        if unmatched := self._unmatched_variants.pop(page_key, None):
            variant, variant_hash = unmatched
            comparisons.append(VariantComparison(variant=variant, is_repeat=variant_hash == text_hash))
        for variant in list_url_variants(url):
            base_key = hash((tag, variant.base_url))
            base_hash = self._text_hashes.get(base_key)
            if base_hash is None:
                self._unmatched_variants[base_key] = (variant, text_hash)
            # A permalink of a post on a thread's second page differs from the first page, but has nothing new either.
            elif base_hash == text_hash or not is_copy:
                comparisons.append(VariantComparison(variant=variant, is_repeat=base_hash == text_hash))
        return comparisons
