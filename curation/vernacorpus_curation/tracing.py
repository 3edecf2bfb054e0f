"""Looks up what curation decided about a URL."""

from collections.abc import Collection, Iterator
from typing import NotRequired, TypedDict

import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.plan.sections.pii import PiiSettings
from vernacorpus_core.progress import Progress
from vernacorpus_core.workspace.removal import RemovalPolicy
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.interleaved.outcomes import ImageTrace, find_image_traces
from vernacorpus_curation.pii import mask_text
from vernacorpus_curation.stages.remove import SOURCE_URL_COLUMNS
from vernacorpus_curation.stages.runner import read_file
from vernacorpus_curation.summary import SUMMARY_FILE, Summary


class ParagraphTrace(TypedDict):
    reason: str
    text: str


class DocumentTrace(TypedDict):
    """A row of corpus/ or rejected/, without its text."""

    id: str
    url: str | None
    source_urls: NotRequired[list[str]]
    file_path: str
    locale: str | None
    language: str
    language_script: str
    language_score: float
    tokens: int
    # A JSON object with the countries that each source of evidence supports.
    variety_signals: NotRequired[str | None]
    # Only for a rejected document.
    stage: NotRequired[str]
    reason: NotRequired[str]
    detail: NotRequired[str | None]
    # Only for a kept document.
    genre: NotRequired[str]
    variety_evidence: NotRequired[str | None]
    minhash_cluster_size: NotRequired[int]
    translation_of: NotRequired[str | None]
    provenance: NotRequired[dict[str, object]]
    removed_paragraphs: NotRequired[list[ParagraphTrace]]


def find_documents(workspace: Workspace, urls: Collection[str]) -> Iterator[DocumentTrace]:
    """Yield the kept and rejected documents that have one of `urls`, or whose text was fetched from one."""
    summary = workspace.read(SUMMARY_FILE, Summary)
    files = [*summary.corpus, *summary.rejected] if summary else []
    url_array = pa.array(urls, pa.string())
    progress = Progress()
    for index, file in enumerate(files):
        progress.show(f"explain: {index:,} of {len(files):,} files")
        table = read_file(workspace, file, SOURCE_URL_COLUMNS)
        is_match = pc.is_in(table["url"], url_array)
        if "source_urls" in table.column_names:
            fetched_urls = pc.binary_join(pc.list_slice(table["source_urls"], 0, 1), "")
            is_match = pc.or_(is_match, pc.is_in(fetched_urls, url_array))
        if pc.any(is_match).as_py():
            yield from read_file(workspace, file, list(DocumentTrace.__annotations__)).filter(is_match).to_pylist()


def find_images(workspace: Workspace, urls: Collection[str], policy: RemovalPolicy) -> list[ImageTrace]:
    """Return the uses of the image at one of `urls`, or the images of the page there. Removed pages are left out."""
    summary = workspace.read(SUMMARY_FILE, Summary)
    traces = find_image_traces(workspace, summary.image_trace_files if summary else [], urls)
    return [trace for trace in traces if not policy.find_removal(trace["page_source_urls"] or ())]


def add_removed_paragraphs(workspace: Workspace, documents: list[DocumentTrace], pii: PiiSettings) -> None:
    """Set `removed_paragraphs`, with personal data masked, in each kept document of `documents`."""
    kept_documents = {document["id"]: document for document in documents if "stage" not in document}
    if not kept_documents:
        return
    for document in kept_documents.values():
        document["removed_paragraphs"] = []
    for file in Summary.load(workspace).removed_paragraph_files:
        # `purge` deletes these files, and the next `curate` writes them again.
        if not workspace.fs.exists(workspace.path(file.name)):
            continue
        is_match = pc.is_in(read_file(workspace, file, ["id"])["id"], pa.array(list(kept_documents)))
        for row in read_file(workspace, file).filter(is_match).to_pylist() if pc.any(is_match).as_py() else ():
            paragraph = ParagraphTrace(reason=row["reason"], text=mask_text(row["text"], row["locale"], pii))
            kept_documents[row["id"]]["removed_paragraphs"].append(paragraph)
