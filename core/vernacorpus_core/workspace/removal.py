"""The one rule that decides whether stored content is excluded by the plan or withdrawn by its site."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple, Self

import xxhash
from pydantic import BaseModel

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.text.exclude_list import ExcludeList
from vernacorpus_core.workspace.audit import AuditState
from vernacorpus_core.workspace.crawl_status import (
    FRONTIER_MARKER_FILE,
    STATUS_FILE,
    CrawlStatus,
    OptOut,
    iterate_url_prefixes,
)
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_core.workspace.stored_model import StoredModel

PURGE_FILE = "purged.json"


class Removal(NamedTuple):
    """Why content must not be used."""

    # "excluded", or the name of the opt-out signal.
    reason: str
    detail: str
    # The source URL that the exclusion or the opt-out covers.
    url: str


class RemovalPolicy(BaseModel):
    """The plan's `exclude` entries, and the opt-outs that a refresh or an audit found, for any locale."""

    exclude: tuple[str, ...] = ()
    withdrawn: list[OptOut] = []

    @classmethod
    def load(cls, plan: Plan, workspace: Workspace) -> Self:
        """Raise `UserError` if the workspace has a frontier whose withdrawals cannot be read."""
        status = workspace.read(STATUS_FILE, CrawlStatus)
        if status is None and workspace.fs.exists(workspace.path(FRONTIER_MARKER_FILE)):
            raise UserError(
                f"{workspace.path(STATUS_FILE)} is missing, so the withdrawn pages are unknown. "
                "Run `vernacorpus curate` or `vernacorpus crawl` where the frontier is reachable to rebuild it."
            )
        return cls(
            exclude=plan.exclude,
            withdrawn=[*(status.withdrawn if status else []), *AuditState.load(workspace).list_opt_outs()],
        )

    def __bool__(self) -> bool:
        return bool(self.exclude or self.withdrawn)

    @property
    def digest(self) -> str:
        return xxhash.xxh3_64_hexdigest(self.model_dump_json().encode())

    def find_removal(self, source_urls: Iterable[str | None], *, is_image: bool = False) -> Removal | None:
        """Return why the content that came through `source_urls` is removed, or None if it may be used.

        `source_urls` are the URLs of its page, frame and image, and of each redirect to them. With `is_image`, an
        opt-out that covers only a page's images also counts.
        """
        for url in filter(None, source_urls):
            if url in self._excluded_urls:
                return Removal(reason="excluded", detail="the plan's exclude list", url=url)
            if opt_out := self._find_opt_out(url, is_image):
                return Removal(reason=opt_out.signal, detail=f"{opt_out.source}, {opt_out.time}", url=url)
        return None

    @cached_property
    def _excluded_urls(self) -> ExcludeList:
        return ExcludeList(self.exclude)

    @cached_property
    def _opt_outs_by_url(self) -> dict[str, list[OptOut]]:
        opt_outs: dict[str, list[OptOut]] = {}
        for opt_out in self.withdrawn:
            opt_outs.setdefault(opt_out.url, []).append(opt_out)
        return opt_outs

    def _find_opt_out(self, url: str, is_image: bool) -> OptOut | None:
        for prefix in (url, *iterate_url_prefixes(url)) if self.withdrawn else ():
            for opt_out in self._opt_outs_by_url.get(prefix, ()):
                if (opt_out.is_prefix or prefix == url) and (is_image or not opt_out.pictures_only):
                    return opt_out
        return None


class PurgedContent(StoredModel):
    """What the last `purge` removed. It cannot rewrite `--input` files, so curation skips these records in them."""

    damage_remedy = "Delete it, and run `vernacorpus purge` again."

    policy: RemovalPolicy = RemovalPolicy()
    # For each frame that was purged with the page that embeds it, the removed URL of that page. Likewise for images.
    frame_parents: dict[str, str] = {}
    image_parents: dict[str, str] = {}
    # For each image of a removed page that was not purged, the source URLs of a remaining page that shows it.
    shared_images: dict[str, list[str]] = {}

    @classmethod
    def load(cls, workspace: Workspace, policy: RemovalPolicy) -> Self:
        """Leave out the exclusions and opt-outs that `policy` no longer has, so that their records are read again."""
        purged = workspace.read(PURGE_FILE, cls) or cls()
        current_scopes = {(opt_out.url, opt_out.is_prefix, opt_out.pictures_only) for opt_out in policy.withdrawn}
        purged.policy = RemovalPolicy(
            exclude=tuple(entry for entry in purged.policy.exclude if entry in policy.exclude),
            withdrawn=[
                opt_out
                for opt_out in purged.policy.withdrawn
                if (opt_out.url, opt_out.is_prefix, opt_out.pictures_only) in current_scopes
            ],
        )
        return purged

    def find_removal(self, source_urls: list[str], *, is_image: bool = False) -> Removal | None:
        parents = self.image_parents if is_image else self.frame_parents
        return self.policy.find_removal([*source_urls, *map(parents.get, source_urls)], is_image=is_image)

    def find_page_image_removal(self, page_urls: list[str]) -> Removal | None:
        """Return why the images of the page with the source URLs `page_urls` are removed."""
        return self.find_removal(page_urls) or self.policy.find_removal(page_urls, is_image=True)
