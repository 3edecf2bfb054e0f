"""The results of `vernacorpus audit`: when each origin's opt-out files were read, and what they disallowed."""

from collections.abc import Iterable
from functools import cached_property
from typing import ClassVar, Self

import xxhash
from pydantic import BaseModel

from vernacorpus_core.text.urls import resolve_url, split_origin
from vernacorpus_core.workspace.crawl_status import OptOut
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_core.workspace.stored_model import StoredModel

AUDIT_FILE = "audit.json"


class OriginAudit(BaseModel):
    # The time of the last complete check, or None if there has been none.
    checked_at: str | None = None
    # The hashes of the URLs that it covered, separated by spaces. Rules differ by path, so it covers no others.
    url_hashes: str = ""
    opt_outs: list[OptOut] = []
    # The number of the audit that made that check.
    audit_number: int = 0

    def covers_url(self, url: str) -> bool:
        return _hash_url(url) in self._url_hash_set

    @cached_property
    def _url_hash_set(self) -> set[str]:
        return set(self.url_hashes.split())


class AuditState(StoredModel):
    damage_remedy: ClassVar[str] = (
        "Restore it from a backup, since it keeps the pages of sites that opted out from returning. Without a backup, "
        "first add to `exclude` the sites that rejected/ lists with the stage `opt_out`, and then start a new audit."
    )

    audit_number: int = 0
    # False after an interruption. The next audit then skips the origins that this one has checked.
    is_finished: bool = True
    origins: dict[str, OriginAudit] = {}

    @classmethod
    def load(cls, workspace: Workspace) -> Self:
        return workspace.read(AUDIT_FILE, cls) or cls()

    def list_opt_outs(self) -> list[OptOut]:
        return [opt_out for _, audit in sorted(self.origins.items()) for opt_out in audit.opt_outs]

    def get_check_time(self, urls: Iterable[str]) -> str | None:
        """Return the earliest time at which one of `urls` was checked, or None unless all of them were."""
        times = []
        for url in urls:
            audit = self.origins.get(get_origin(url) or "")
            if not audit or not audit.checked_at or not audit.covers_url(url):
                return None
            times.append(audit.checked_at)
        return min(times, default=None)


def get_origin(url: str) -> str | None:
    """Return the normalized origin of an input's `url`, or None if it is not an http(s) URL."""
    normalized_url = resolve_url(url, url)
    return split_origin(normalized_url)[0] if normalized_url else None


def hash_urls(urls: Iterable[str]) -> str:
    return " ".join(sorted(map(_hash_url, urls)))


def _hash_url(url: str) -> str:
    return xxhash.xxh3_64_hexdigest(url.encode())
