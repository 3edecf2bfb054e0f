"""Finds sites by querying SearXNG in the locale's language."""

import json
import random
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from urllib.parse import urlencode

import regex

from vernacorpus_core.plan.locales import Locale
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.plan.sections.seeds import parse_http_url
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_crawler.seeds.services import ServiceError, call_with_retries, open_url

_MAX_RESULT_PAGES = 3
_MAX_RESPONSE_BYTES = 10_000_000
_REMEDIES_BY_STATUS = {
    403: "Add json to search.formats in SearXNG's settings.yml.",
    429: "Turn off server.limiter in SearXNG's settings.yml, or try later.",
}
_GENERATED_QUERY_COUNT = 10
_WORDS_PER_QUERY = 3
_MAX_SAMPLED_FILES = 10
_MAX_SAMPLED_DOCUMENTS = 300
_SAMPLED_PREFIX_LENGTH = 2000
# Search engines ignore the most frequent words, so this percentage of the vocabulary is left out.
_STOP_WORD_PERCENT = 5
_WORD = regex.compile(r"[\p{L}\p{M}]{2,}")


def search_urls(plan: Plan, searxng_url: str, locale: Locale, query: str) -> list[str]:
    """Return the URLs of the results for `query`. Stop at a result page that has no new URL."""
    endpoint = searxng_url.partition("?")[0].rstrip("/").removesuffix("/search") + "/search"
    # SearXNG accepts neither a script nor a numeric region such as 419.
    language = str(Locale(locale.language, region=locale.region if (locale.region or "").isalpha() else None))
    urls: dict[str, None] = {}
    for page_number in range(1, _MAX_RESULT_PAGES + 1):
        previous_count = len(urls)
        parameters = {"q": query, "format": "json", "language": language, "pageno": page_number, "safesearch": 1}
        request_url = f"{endpoint}?{urlencode(parameters)}"
        urls |= dict.fromkeys(_fetch_result_urls(request_url, plan.contact, is_first_page=page_number == 1))
        time.sleep(plan.crawl.delay)
        if len(urls) == previous_count:
            break
    return list(urls)


def generate_queries(workspace: Workspace, tag: str) -> list[str]:
    """Return random combinations of words that occur in several kept documents. The corpus determines the result."""
    file_sizes = {
        name: size for name, size in workspace.list_file_sizes(f"corpus/{tag}").items() if name.endswith(".parquet")
    }
    if not file_sizes:
        return []
    import pyarrow.parquet as pq
    from icu4py.breakers import WordBreaker

    rng = random.Random(sum(file_sizes.values()))
    texts: list[str] = []
    for file_name in rng.sample(sorted(file_sizes), min(len(file_sizes), _MAX_SAMPLED_FILES)):
        with workspace.open(file_name) as file:
            if batch := next(pq.ParquetFile(file).iter_batches(_MAX_SAMPLED_DOCUMENTS, columns=["text"]), None):
                texts += batch["text"].to_pylist()
    # Words with capitals are left out, since most are names or masking tokens.
    document_frequencies = Counter(
        word
        for text in rng.sample(texts, min(len(texts), _MAX_SAMPLED_DOCUMENTS))
        for word in dict.fromkeys(WordBreaker(text[:_SAMPLED_PREFIX_LENGTH], "und"))
        if word == word.lower() and _WORD.fullmatch(word)
    )
    vocabulary = [word for word, document_count in document_frequencies.most_common() if document_count > 1]
    query_words = vocabulary[len(vocabulary) * _STOP_WORD_PERCENT // 100 :]
    if len(query_words) < _WORDS_PER_QUERY:
        return []
    queries = (" ".join(rng.sample(query_words, _WORDS_PER_QUERY)) for _ in range(_GENERATED_QUERY_COUNT))
    return list(dict.fromkeys(queries))


def _fetch_result_urls(request_url: str, contact: str | None, *, is_first_page: bool) -> list[str]:
    try:
        payload = json.loads(call_with_retries(partial(_fetch_body, request_url, contact)))
        raw_urls = [str(result.get("url") or "") for result in payload["results"]]
    except ServiceError as error:
        remedy = _REMEDIES_BY_STATUS.get(error.status or 0, "Check `searxng` in the plan.")
        raise ServiceError(f"{error} {remedy}") from None
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        endpoint = request_url.partition("?")[0]
        raise ServiceError(f"{endpoint} does not answer as SearXNG does. Check `searxng` in the plan.") from None
    if is_first_page and not raw_urls and payload.get("unresponsive_engines"):
        raise ServiceError("SearXNG's engines did not answer. See its /stats page, and try later.")
    urls = []
    for raw_url in raw_urls:
        with suppress(ValueError):
            urls.append(parse_http_url(raw_url))
    return urls


def _fetch_body(url: str, contact: str | None) -> bytes:
    with open_url(url, contact) as response:
        return response.read(_MAX_RESPONSE_BYTES)
