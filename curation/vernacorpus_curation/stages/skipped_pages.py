"""The `extract/skipped` stage: extracts the skipped pages that decisions about documents depend on.

Boilerplate, machine translation, pagination and frames are judged within a site. So a skipped page is needed if it is
on the site of a document, or if a document's markup names it as a version in another language.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.text.translation_markup import TranslationMarker
from vernacorpus_core.text.urls import get_site
from vernacorpus_core.workspace.removal import PurgedContent
from vernacorpus_curation.dedup.urls import make_url_key
from vernacorpus_curation.readers.record import Record
from vernacorpus_curation.readers.shards import InputSpan, read_span
from vernacorpus_curation.stages.extract import PREFILTER_REASON, extract_records, write_pages
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner, read_file


@dataclass(frozen=True, slots=True)
class ExtractedPart:
    file: StageFile
    shard: list[InputSpan]
    # Whether the prefilter was offered the shard's records.
    is_prefiltered: bool


def extract_needed_pages(
    runner: StageRunner, parts: list[ExtractedPart], documents: list[StageFile], purged: PurgedContent, all_images: bool
) -> list[StageFile]:
    """Return the files of `parts`, with each needed page in place of its skipped row."""
    files = {index: [part.file] for index, part in enumerate(parts)}
    indexes = [
        index for index, part in enumerate(parts) if part.is_prefiltered and _has_skipped_page(runner, part.file)
    ]
    if indexes:
        selection_task = ([parts[index].file for index in indexes], documents)
        (row_files,) = runner.run_stage("extract/select", _select_needed_rows, [selection_task])
        tasks = {
            index: (parts[index].file, rows, parts[index].shard, purged, all_images)
            for index, rows in zip(indexes, row_files, strict=True)
            if rows.rows
        }
        results = runner.run_stage("extract/skipped", _extract_rows, list(tasks.values()), isolate=True)
        files |= dict(zip(tasks, results, strict=True))
    return [file for part_files in files.values() for file in part_files]


def _has_skipped_page(runner: StageRunner, part: StageFile) -> bool:
    return PREFILTER_REASON in pc.unique(read_file(runner.workspace, part, ["reason"])["reason"]).to_pylist()


def _select_needed_rows(output: StageOutput, parts: list[StageFile], documents: list[StageFile]) -> None:
    """Write the `row` indexes of the needed pages of each part."""
    sites: set[str | None] = set()
    linked_urls: set[str] = set()
    for file in documents:
        table = output.read(file, ["is_target_language", "site", "alternates", "translation_markup"])
        table = table.filter(table["is_target_language"])
        sites.update(table["site"].drop_null().to_pylist())
        markers = map(TranslationMarker.from_json, pc.list_flatten(table["translation_markup"]).to_pylist())
        linked_urls.update(marker.original_url for marker in markers if marker.original_url)
        linked_urls.update(pc.struct_field(pc.list_flatten(table["alternates"]), "url").to_pylist())
    linked_sites = set(map(get_site, linked_urls))
    url_keys = set(map(make_url_key, linked_urls))
    for part in parts:
        rows = [
            index
            for index, page in enumerate(output.read(part, ["reason", "site", "url"]).to_pylist())
            if page["reason"] == PREFILTER_REASON
            and (page["site"] in sites or (page["site"] in linked_sites and make_url_key(page["url"]) in url_keys))
        ]
        output.write(pa.table({"row": pa.array(rows, pa.int64())}))


def _extract_rows(
    output: StageOutput,
    part: StageFile,
    row_file: StageFile,
    shard: list[InputSpan],
    purged: PurgedContent,
    all_images: bool,
) -> None:
    """Write the part's other rows and then the needed pages, in as many parts as their size requires."""
    pages = output.read(part)
    rows = output.read(row_file)["row"].combine_chunks()
    records = _read_records(output, shard, pages.select(["file_path", "position", "member_offset"]).take(rows))
    other_pages = pages.filter(pc.invert(pc.is_in(pa.arange(0, len(pages)), rows)))
    write_pages(output, extract_records(output, records, purged, all_images), first_rows=other_pages)


def _read_records(output: StageOutput, shard: list[InputSpan], locations: pa.Table) -> Iterator[Record]:
    for span in shard:
        span_locations = locations.filter(pc.equal(locations["file_path"], span.name))
        if positions := set(span_locations["position"].to_pylist()):
            member_offsets = sorted(pc.unique(span_locations["member_offset"].drop_null()).to_pylist())
            records = read_span(output.workspace, span, member_offsets)
            yield from (record for record in records if record.position in positions)
