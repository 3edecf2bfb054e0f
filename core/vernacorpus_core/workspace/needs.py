"""The results of curation that the next crawl reads to set its priorities."""

from pydantic import BaseModel

from vernacorpus_core.workspace.stored_model import StoredModel

NEEDS_FILE = "needs.json"
# Parquet files of (url, locale, purpose, page): the images and frames that usable pages still lack.
MISSING_RESOURCES_DIRECTORY = "stages/wanted"


class CorpusSize(BaseModel):
    documents: int = 0
    tokens: int = 0


class LocaleYield(BaseModel):
    """The size of a locale's corpus. The crawl compares it with the plan's target, which may have changed since."""

    # The number of pages that the crawl had stored when the corpus was built.
    stored: int = 0
    kept: CorpusSize = CorpusSize()
    genres: dict[str, CorpusSize] = {}
    sites: dict[str, CorpusSize] = {}


class CorpusYields(StoredModel):
    locales: dict[str, LocaleYield] = {}
