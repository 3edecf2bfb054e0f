"""Records what finally happened to each image, for the summary and for `explain`."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.workspace.reasons import IMAGE_RECORD
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.stages.runner import StageFile, StageOutput, read_file
from vernacorpus_curation.tables import get_arrow_schema, merge_columns, to_table

KEPT = "kept"
DOCUMENT_REJECTED = "document_rejected"
# The outcome of an input's image that no document of an interleaved locale has in its main content.
UNUSED = "unused"


class ImageOutcome(NamedTuple):
    """The result of the `images` stage for one image of a document."""

    # The rendition that the outcome is about comes first.
    urls: list[str]
    outcome: str
    detail: str | None = None


class ImageTrace(TypedDict):
    """One use of an image. The fields of the page are None if the outcome is `unused`."""

    urls: list[str]
    outcome: str
    detail: str | None
    locale: str | None
    page_url: str | None
    page_source_urls: list[str] | None
    # Why the page is rejected, if it is.
    page_stage: str | None
    page_reason: str | None


@dataclass(slots=True)
class _OutcomeCount:
    locale: str
    outcome: str
    images: int


def record_outcomes(output: StageOutput, documents: StageFile, decisions: StageFile, outcomes: StageFile) -> None:
    """Write the `ImageTrace` rows of one part, and then their number by locale and outcome."""
    table = merge_columns(output.read(documents, ["url", "source_urls"]), output.read(outcomes))
    table = merge_columns(table, output.read(decisions, ["locale", "stage", "reason"]))
    traces: list[ImageTrace] = []
    for row in table.to_pylist():
        if row["reason"] == IMAGE_RECORD:
            trace = ImageTrace(
                urls=row["source_urls"],
                outcome=UNUSED,
                detail=None,
                locale=None,
                page_url=None,
                page_source_urls=None,
                page_stage=None,
                page_reason=None,
            )
            traces.append(trace)
        for image in row["outcomes"] or ():
            trace = ImageTrace(
                urls=image["urls"],
                outcome=DOCUMENT_REJECTED if row["stage"] and image["outcome"] == KEPT else image["outcome"],
                detail=image["detail"],
                locale=row["locale"],
                page_url=row["url"],
                page_source_urls=row["source_urls"],
                page_stage=row["stage"],
                page_reason=row["reason"],
            )
            traces.append(trace)
    output.write(pa.Table.from_pylist(traces, get_arrow_schema(ImageTrace)))
    counts = Counter((trace["locale"], trace["outcome"]) for trace in traces if trace["locale"])
    rows = [_OutcomeCount(locale=key[0], outcome=key[1], images=count) for key, count in sorted(counts.items())]
    output.write(to_table(rows, _OutcomeCount))


def find_image_traces(workspace: Workspace, files: Collection[StageFile], urls: Collection[str]) -> list[ImageTrace]:
    """Return each use of the image that has a rendition at one of `urls`, or each image of the page there."""
    traces = list(_iter_matching_traces(workspace, files, pa.array(urls, pa.string())))
    return [trace for trace in traces if trace["outcome"] != UNUSED] or traces[:1]


def _iter_matching_traces(workspace: Workspace, files: Collection[StageFile], urls: pa.Array) -> Iterator[ImageTrace]:
    for file in files:
        # `purge` deletes these files, and the next `curate` writes them again.
        if workspace.fs.exists(workspace.path(file.name)):
            table = read_file(workspace, file)
            is_match = pc.is_in(pc.list_flatten(table["urls"]), urls)
            yield from table.take(pc.unique(pc.list_parent_indices(table["urls"]).filter(is_match))).to_pylist()
            yield from table.filter(pc.is_in(table["page_url"], urls)).to_pylist()
