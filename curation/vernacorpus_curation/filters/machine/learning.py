"""The `machine` stages, which learn a model for each language from the pages that markup marks as machine-translated.

Examples are chosen by hash, so neither the input order nor the partitioning affects a model, and new input replaces
few of its examples.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby, islice
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.text.urls import UrlPrefixSet
from vernacorpus_curation.dedup.features import extract_translation_features
from vernacorpus_curation.dedup.urls import make_url_key
from vernacorpus_curation.filters.machine.model import StoredMachineModel, hash_features, hash_site
from vernacorpus_curation.filters.taggers.stage import join_kept_blocks
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner, read_file

# With fewer sites, a model would learn their subjects and not the style of machine translation.
_MIN_SITE_COUNT = 8
_MIN_PAGE_COUNT = 30
_MAX_SITE_COUNT = 600
_MAX_SITE_PAGES = 10
# By whether the pages are marked.
_MAX_PAGE_COUNTS = {True: 500, False: 1000}
_MAX_BUFFERED_EXAMPLES = 1_000_000
_EXAMPLE_SCHEMA = pa.schema(
    {
        "language": pa.string(),
        "is_marked": pa.bool_(),
        "site_hash": pa.uint64(),
        "id": pa.string(),
        "part": pa.int64(),
        "row": pa.int64(),
    }
)


class LearnedModel(NamedTuple):
    # None if it failed on held-out sites.
    model: StoredMachineModel | None
    marked_count: int
    detected_count: int


class _Example(NamedTuple):
    """Examples sort by these fields. Ids are hashes, so the order within a site is random."""

    language: str
    is_marked: bool
    site_hash: int
    id: str
    # The index of the part. It is 0 in a task's arguments and files, so that new parts do not change them.
    part: int
    row: int


def learn_models(
    runner: StageRunner,
    languages: Collection[str],
    human_sites: tuple[str, ...],
    documents: list[StageFile],
    verdicts: list[StageFile],
) -> dict[str, LearnedModel]:
    """Return a result for each of `languages` that has enough marked and unmarked pages among those kept so far."""
    parts = list(zip(documents, verdicts, strict=True))
    marked_files = runner.run_single_file_stage(
        "machine/marked", _list_marked_pages, [(*part, human_sites) for part in parts]
    )
    marked_examples = _select_examples(runner, marked_files)
    trainable = sorted(language for language in languages if _has_enough_sites(marked_examples[language]))
    if not trainable:
        return {}
    tasks = [(*part, trainable) for part in parts]
    other_examples = _select_examples(
        runner, runner.run_single_file_stage("machine/unmarked", _list_unmarked_pages, tasks)
    )
    trainable = [language for language in trainable if _has_enough_sites(other_examples[language])]
    examples_by_part = defaultdict(list)
    for language in trainable:
        for example in marked_examples[language] + other_examples[language]:
            examples_by_part[example.part].append(example._replace(part=0))
    feature_tasks = [(documents[part], examples) for part, examples in sorted(examples_by_part.items())]
    feature_files = runner.run_single_file_stage("machine/features", _hash_examples, feature_tasks)
    training_tasks = [(feature_files, language) for language in trainable]
    model_files = runner.run_single_file_stage("machine/train", _train_language, training_tasks)
    models = {}
    for language, file in zip(trainable, model_files, strict=True):
        (fields,) = read_file(runner.workspace, file).to_pylist()
        models[language] = LearnedModel(**fields | {"model": fields["model"] and StoredMachineModel(**fields["model"])})
    return models


def _select_examples(runner: StageRunner, files: list[StageFile]) -> defaultdict[str, list[_Example]]:
    """Merge the parts' examples by language. Each site gives one page before any site gives a second."""
    candidates: list[_Example] = []
    for part, file in enumerate(files):
        if file.rows:
            rows = read_file(runner.workspace, file).to_pylist()
            candidates += [_Example(**row | {"part": part}) for row in rows]
            if len(candidates) > _MAX_BUFFERED_EXAMPLES:
                candidates = list(_limit_examples(candidates))
    examples_by_language = defaultdict(list)
    for (language, is_marked), group in groupby(_limit_examples(candidates), attrgetter("language", "is_marked")):
        examples = list(group)
        page_counts: Counter[int] = Counter()
        ranks = {}
        for example in examples:
            page_counts[example.site_hash] += 1
            ranks[example] = page_counts[example.site_hash]
        examples_by_language[language] = sorted(examples, key=ranks.__getitem__)[: _MAX_PAGE_COUNTS[is_marked]]
    return examples_by_language


def _limit_examples(examples: Iterable[_Example]) -> Iterator[_Example]:
    """Yield the first distinct pages of each language's first sites. Limiting a subset earlier changes nothing."""
    for _, language_examples in groupby(sorted(examples), attrgetter("language")):
        for _, site_examples in islice(groupby(language_examples, attrgetter("site_hash")), _MAX_SITE_COUNT):
            for _, copies in islice(groupby(site_examples, attrgetter("id")), _MAX_SITE_PAGES):
                yield next(copies)


def _has_enough_sites(examples: list[_Example]) -> bool:
    return len(examples) >= _MIN_PAGE_COUNT and len({example.site_hash for example in examples}) >= _MIN_SITE_COUNT


def _list_marked_pages(
    output: StageOutput, documents: StageFile, verdicts: StageFile, human_sites: tuple[str, ...]
) -> None:
    has_markup = pc.greater(pc.list_value_length(output.read(documents, ["translation_markup"])[0]), 0)
    pages = []
    if pc.any(has_markup).as_py():
        table = _read_kept_pages(output, documents, verdicts, ["alternates", "translation_markup"])
        human_urls = UrlPrefixSet(human_sites)
        pages = [
            page
            for page in table.filter(has_markup.take(table["row"])).to_pylist()
            if extract_translation_features(page, make_url_key(page["url"])).translation_tool
            and page["url"] not in human_urls
        ]
    _write_examples(output, pages, is_marked=True)


def _list_unmarked_pages(output: StageOutput, documents: StageFile, verdicts: StageFile, languages: list[str]) -> None:
    table = _read_kept_pages(output, documents, verdicts, ["translation_markup"])
    is_selected = pc.field("language").isin(languages) & (pc.list_value_length(pc.field("translation_markup")) == 0)
    _write_examples(output, table.filter(is_selected).to_pylist(), is_marked=False)


def _read_kept_pages(output: StageOutput, documents: StageFile, verdicts: StageFile, columns: list[str]) -> pa.Table:
    table = output.read(documents, ["id", "url", "site", *columns]).append_column("row", pa.arange(0, documents.rows))
    verdict_table = output.read(verdicts, ["stage", "language"])
    table = table.append_column("language", verdict_table["language"])
    return table.filter(pc.and_(pc.is_null(verdict_table["stage"]), pc.is_valid(table["site"])))


def _write_examples(output: StageOutput, pages: list[dict[str, Any]], is_marked: bool) -> None:
    examples = (
        _Example(
            language=page["language"],
            is_marked=is_marked,
            site_hash=hash_site(page["site"]),
            id=page["id"],
            part=0,
            row=page["row"],
        )
        for page in pages
    )
    output.write(pa.Table.from_pylist([example._asdict() for example in _limit_examples(examples)], _EXAMPLE_SCHEMA))


def _hash_examples(output: StageOutput, documents: StageFile, examples: list[_Example]) -> None:
    pages = output.read(documents, ["blocks", "kinds", "kept"]).take([example.row for example in examples])
    buckets = [hash_features(text) for text in join_kept_blocks(pages, is_prose_only=True).to_pylist()]
    table = pa.Table.from_pylist([example._asdict() for example in examples], _EXAMPLE_SCHEMA)
    output.write(table.append_column("buckets", pa.array(buckets)))


def _train_language(output: StageOutput, feature_files: list[StageFile], language: str) -> None:
    from vernacorpus_curation.filters.machine.training import FOLD_COUNT, train_model

    tables = [output.read(file).filter(pc.field("language") == language) for file in feature_files]
    table = pa.concat_tables(tables).sort_by([("id", "ascending"), ("is_marked", "ascending")])
    is_marked = table["is_marked"].to_numpy()
    folds = (table["site_hash"].to_numpy() % FOLD_COUNT).astype(np.int64)
    result = train_model([row.values.to_numpy() for row in table["buckets"]], is_marked, folds)
    fields = {
        "model": result.model and StoredMachineModel.from_model(result.model).model_dump(),
        "marked_count": int(is_marked.sum()),
        "detected_count": result.detected_count,
    }
    output.write(pa.Table.from_pylist([fields]))
