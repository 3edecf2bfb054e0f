"""Runs a purge, which needs both the crawl's frontier and curation's stage files.

A purge first finds everything that it will delete, and then deletes in an order that lets a killed purge be rerun:
it records which frames and images belong to removed pages before it deletes the files that show this.
"""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.progress import Progress
from vernacorpus_core.text.urls import get_host
from vernacorpus_core.workspace.audit import AuditState
from vernacorpus_core.workspace.crawl_status import OPEN_WARC_DIRECTORY
from vernacorpus_core.workspace.removal import PURGE_FILE, PurgedContent, Removal, RemovalPolicy
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_crawler.frontier.purging import PurgeSession, open_for_purge
from vernacorpus_crawler.warc.purge import WarcMember, delete_warc_members, iter_warc_members
from vernacorpus_curation.purge import StageScanner
from vernacorpus_curation.stages.remove import list_excerpt_files


@dataclass(frozen=True, slots=True)
class PurgedRecordCount:
    host: str
    # "excluded", or the name of the opt-out signal.
    reason: str
    count: int


@dataclass(slots=True)
class PurgeResult:
    """What a purge deleted or, with `dry_run`, would delete."""

    dry_run: bool
    records: list[PurgedRecordCount] = field(default_factory=list)
    # The WARC files that lost records.
    warc_files: list[str] = field(default_factory=list)
    # Bytes of WARC files that are not a readable record. They are deleted because they may hold removed content.
    damaged_bytes: int = 0
    # Stage files, samples and reports.
    deleted_files: list[str] = field(default_factory=list)

    @property
    def record_count(self) -> int:
        return sum(records.count for records in self.records)


def purge_workspace(plan: Plan, workspace: Workspace, frontier: str | None, *, dry_run: bool) -> PurgeResult:
    if not workspace.fs.exists(workspace.path("workspace.json")):
        raise UserError(f"There is no workspace at {workspace.root}. Check --workspace.")
    with workspace.lock("curate"), open_for_purge(plan, workspace, frontier) as session:
        if not dry_run:
            _recover_open_files(workspace, session)
        # The frontier is ahead of crawl/status.json after a killed refresh, which a dry run does not repair.
        if withdrawn := session.list_withdrawn():
            withdrawn += AuditState.load(workspace).list_opt_outs()
        else:
            withdrawn = RemovalPolicy.load(plan, workspace).withdrawn
        policy = RemovalPolicy(exclude=plan.exclude, withdrawn=withdrawn)
        if not policy:
            return PurgeResult(dry_run=dry_run)
        previous = workspace.read(PURGE_FILE, PurgedContent) or PurgedContent()
        purged = previous.model_copy(update={"policy": policy}, deep=True)

        scanner = StageScanner(workspace)
        scanner.add_frame_parents(purged)
        scanner.add_image_parents(purged)
        candidates = _scan_warc_files(workspace, session, purged)
        scanner.discard_shared_images(purged)
        members_by_file = {
            name: members
            for name, candidate_members in candidates.items()
            if (
                members := [
                    member for member in candidate_members if member.is_damaged or _find_removal(member, purged)
                ]
            )
        }
        stale_files = scanner.find_stale_files(purged)
        result = _summarise_members(members_by_file, purged, dry_run)
        # A killed purge can leave a partial copy of a WARC file.
        result.deleted_files = [name for name in workspace.list_file_sizes("warc") if name.endswith(".part")]
        if members_by_file or stale_files.matching:
            # The matching files go last, because they are how a rerun knows that the others are stale.
            result.deleted_files += [*list_excerpt_files(workspace), *stale_files.derived, *stale_files.matching]
        if dry_run:
            return result

        stored_urls = {url for members in members_by_file.values() for member in members for url in member.source_urls}
        stored_urls |= stale_files.source_urls | previous.image_parents.keys()
        purged.image_parents = {url: parent for url, parent in purged.image_parents.items() if url in stored_urls}
        if purged.model_dump() != previous.model_dump():
            workspace.write(PURGE_FILE, purged)
        for name, members in members_by_file.items():
            session.mark_purged(
                (member.url, member.provenance.locale, removal.url)
                for member in members
                if member.url and member.provenance.locale and (removal := _find_removal(member, purged))
            )
            delete_warc_members(workspace, name, members)
        workspace.remove(result.deleted_files)
        # A killed `curate` leaves the directories to which DuckDB spilled rows.
        for directory in workspace.local.glob("spill-*"):
            shutil.rmtree(directory)
    return result


def _recover_open_files(workspace: Workspace, session: PurgeSession) -> None:
    """Move the WARC files of killed workers into warc/, where they are purged like the others."""
    workspace.create()
    session.recover_warc_files()
    if path := next((workspace.local / OPEN_WARC_DIRECTORY).glob("*"), None):
        raise UserError(f"No frontier lists the open WARC file {path}. Delete it, or move it to warc/NAME.warc.gz.")


def _iter_warc_files(workspace: Workspace) -> Iterator[tuple[str, Callable[[], bytes]]]:
    """Yield each file's name, and a function that reads it. Open files remain only in a dry run."""
    for name in sorted(workspace.list_file_sizes("warc")):
        if name.endswith(".warc.gz"):
            yield name, partial(workspace.fs.cat_file, workspace.path(name))
    for path in sorted((workspace.local / OPEN_WARC_DIRECTORY).glob("*")):
        yield str(path), path.read_bytes


def _scan_warc_files(workspace: Workspace, session: PurgeSession, purged: PurgedContent) -> dict[str, list[WarcMember]]:
    """Return the removed and the damaged members of each file. Add to `purged` the parents that the frontier knows."""
    members_by_file: dict[str, list[WarcMember]] = {}
    progress = Progress()
    for name, read_content in _iter_warc_files(workspace):
        progress.show(f"purge: reading {name}")
        for member in iter_warc_members(read_content(), name):
            _add_frontier_parent(member, session, purged)
            if member.is_damaged or _find_removal(member, purged):
                members_by_file.setdefault(name, []).append(member)
    return members_by_file


def _add_frontier_parent(member: WarcMember, session: PurgeSession, purged: PurgedContent) -> None:
    """If `member` is a frame or an image that was fetched for a removed page, add that page to `purged`."""
    provenance = member.provenance
    if provenance.purpose not in ("frame", "image") or not member.url or not provenance.locale:
        return
    is_image = provenance.purpose == "image"
    parent_urls = session.get_parent_urls(member.url, provenance.locale)
    if removal := purged.find_page_image_removal(parent_urls) if is_image else purged.find_removal(parent_urls):
        # Pages reference the first URL of a redirect chain.
        referenced_url = provenance.redirects[0] if provenance.redirects else member.url
        (purged.image_parents if is_image else purged.frame_parents)[referenced_url] = removal.url


def _find_removal(member: WarcMember, purged: PurgedContent) -> Removal | None:
    return purged.find_removal(member.source_urls, is_image=member.provenance.purpose == "image")


def _summarise_members(
    members_by_file: dict[str, list[WarcMember]], purged: PurgedContent, dry_run: bool
) -> PurgeResult:
    result = PurgeResult(dry_run=dry_run, warc_files=list(members_by_file))
    record_counts: Counter[tuple[str, str]] = Counter()
    for members in members_by_file.values():
        for member in members:
            if member.url and (removal := _find_removal(member, purged)):
                record_counts[get_host(member.url), removal.reason] += 1
            else:
                result.damaged_bytes += member.end - member.start
    result.records = [
        PurgedRecordCount(host=host, reason=reason, count=count)
        for (host, reason), count in sorted(record_counts.items())
    ]
    return result
