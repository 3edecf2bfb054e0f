"""Assigns `translation_group` and `translation_of`, and applies the plan's `translations.versions: one`."""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_curation.dedup.apply_rejections import DedupDecision, make_group_id, update_rows
from vernacorpus_curation.dedup.arrays import get_arrays
from vernacorpus_curation.dedup.features import ENGLISH
from vernacorpus_curation.dedup.partitions import DocumentBatch, PartitionedCorpus, Partitions, read_files
from vernacorpus_curation.dedup.urls import make_url_key
from vernacorpus_curation.stages.runner import StageFile, StageOutput, read_file
from vernacorpus_curation.tables import get_arrow_schema, merge_columns
from vernacorpus_curation.translations.machine import TRANSLATION_STAGE

# A row that `_gather_members` wrote.
type _Member = dict[str, Any]

_VERDICT_COLUMNS = ("stage", "reason", "detail")
_UPDATED_COLUMNS = ("translation_of", "translation_group", *_VERDICT_COLUMNS)
_UPDATE_SCHEMA = pa.schema([("doc", pa.int64()), *map(get_arrow_schema(DedupDecision).field, _UPDATED_COLUMNS)])


def assign_translation_groups(
    corpus: PartitionedCorpus, batches: list[DocumentBatch], groups: Partitions, links: list[StageFile], keep_one: bool
) -> list[StageFile]:
    """Return each part's updated decisions. Layers: documents, verdicts, features."""
    language_priority = _sort_languages_by_tokens(corpus, batches) if keep_one else []
    inputs = zip(batches, groups, corpus.partition_by_batch(links), strict=True)
    tasks = [(batch, group_files, link_files) for batch, group_files, link_files in inputs if group_files]
    members = corpus.partition_by_key(corpus.run_step(_gather_members, tasks), row_bytes=2000)
    updates = corpus.run_step(_resolve_groups, [(files, language_priority) for files in members])
    return corpus.run_step(_write_groups, list(zip(batches, corpus.partition_by_batch(updates), strict=True)))


def _sort_languages_by_tokens(corpus: PartitionedCorpus, batches: list[DocumentBatch]) -> list[str]:
    token_counts: Counter[str] = Counter()
    for file in corpus.run_step(_sum_tokens, [(batch,) for batch in batches]):
        for row in read_file(corpus.runner.workspace, file).to_pylist():
            token_counts[row["language"]] += row["tokens_sum"]
    return sorted(token_counts, key=lambda language: (token_counts[language], language))


def _sum_tokens(output: StageOutput, batch: DocumentBatch) -> None:
    table = batch.read_columns(output, documents=["tokens"], verdicts=["language", "stage"])
    table = table.filter(pc.is_null(table["stage"]))
    output.write(table.group_by("language", use_threads=False).aggregate([("tokens", "sum")]))


def _gather_members(output: StageOutput, batch: DocumentBatch, groups: list[StageFile], links: list[StageFile]) -> None:
    docs, keys = get_arrays(read_files(output, groups), "doc", "component")
    rows = docs - batch.first_doc
    table = batch.read_columns(
        output,
        documents=["id", "url", "date"],
        verdicts=["language", *_VERDICT_COLUMNS],
        features=["translation_tool", "source_language", "original_url", "english_url"],
    )
    links_by_row: dict[int, list[int]] = {}
    for link in batch.read_rows(output, links):
        links_by_row.setdefault(link["doc"], []).append(link["right"])
    linked_docs = pa.array([links_by_row.get(row, []) for row in rows.tolist()], pa.list_(pa.int64()))
    output.write(merge_columns(table.take(rows), pa.table({"key": keys, "linked_docs": linked_docs})))


def _resolve_groups(output: StageOutput, files: list[StageFile], language_priority: list[str]) -> None:
    table = read_files(output, files).sort_by([(name, "ascending") for name in ("key", "date", "url", "id")])
    updates = []
    for _, group in groupby(table.to_pylist(), itemgetter("key")):
        # Duplicates sort last, so the surviving copy is chosen as the original.
        members = sorted(group, key=lambda member: member["stage"] == "dedup")
        group_id = make_group_id(min(member["id"] for member in members))
        resolver = _OriginalResolver(members)
        for member in members:
            member.update(translation_group=group_id, translation_of=resolver.get_original_url(member))
        if language_priority:
            _reject_other_versions(members, language_priority)
        updates += members
    output.write(pa.Table.from_pylist(updates, _UPDATE_SCHEMA))


class _OriginalResolver:
    """Finds the original of each member of a group: the version that markup declares, or else the English one."""

    def __init__(self, members: list[_Member]) -> None:
        declared_url = _get_first_value(member["original_url"] for member in members)
        languages = []
        if declared_url:
            declared_key = make_url_key(declared_url)
            languages += [member["language"] for member in members if make_url_key(member["url"] or "") == declared_key]
        if machine_translations := [member for member in members if member["translation_tool"]]:
            languages += [member["source_language"] for member in (*machine_translations, *members)]
        self._source_language = _get_first_value(languages) or ENGLISH
        self._originals = [
            member for member in members if member["language"] == self._source_language and member["url"]
        ]
        translations = [member for member in members if member["language"] != self._source_language]
        self._default_url = declared_url or self._find_consensus_url(translations)

    def get_original_url(self, member: _Member) -> str | None:
        if member["language"] == self._source_language and not member["translation_tool"]:
            return None
        return _get_first_value([member["original_url"], self._find_linked_url(member), self._default_url])

    def _find_linked_url(self, member: _Member) -> str | None:
        urls = (original["url"] for original in self._originals if original["doc"] in member["linked_docs"])
        return _get_first_value(urls) or (member["english_url"] if self._source_language == ENGLISH else None)

    def _find_consensus_url(self, translations: list[_Member]) -> str | None:
        """Return the original for members without a direct link. In a large group, a single link is insufficient."""
        urls = [url for member in translations if (url := self._find_linked_url(member))]
        if not urls and len({original["url"] for original in self._originals}) == 1:
            return _get_first_value(original["url"] for original in self._originals)
        return urls[0] if len(set(urls)) == 1 and len(urls) >= min(2, len(translations) / 2) else None


def _get_first_value(values: Iterable[str | None]) -> str | None:
    return next(filter(None, values), None)


def _reject_other_versions(members: list[_Member], language_priority: list[str]) -> None:
    if survivors := [member for member in members if not member["stage"]]:
        preferred = min(survivors, key=lambda member: language_priority.index(member["language"]))
        for member in survivors:
            if member["language"] != preferred["language"]:
                member.update(
                    stage=TRANSLATION_STAGE, reason="other_version", detail=preferred["url"] or preferred["id"]
                )


def _write_groups(output: StageOutput, batch: DocumentBatch, files: list[StageFile]) -> None:
    updates = {row.pop("doc"): row for row in batch.read_rows(output, files)}
    batch.write_parts(output, update_rows(batch.read_columns(output, verdicts=None), updates))
