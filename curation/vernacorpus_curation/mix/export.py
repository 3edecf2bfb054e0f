"""Builds the export: the sampled, shuffled and sharded corpus, with its manifest, dataset card and weights."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.progress import Progress
from vernacorpus_core.workspace.crawl_status import CRAWLED_FILE_PREFIX
from vernacorpus_core.workspace.needs import CorpusSize
from vernacorpus_core.workspace.removal import RemovalPolicy
from vernacorpus_core.workspace.storage import Workspace, translate_remote_errors
from vernacorpus_curation.mix.card import render_documentation
from vernacorpus_curation.mix.facts import ExportFacts
from vernacorpus_curation.mix.formats import FORMATS, ExportFormat
from vernacorpus_curation.mix.images import count_images
from vernacorpus_curation.mix.manifest import (
    MANIFEST_FORMAT_VERSION,
    MixCounts,
    MixManifest,
    get_library_versions,
    get_public_settings,
    sum_counts,
)
from vernacorpus_curation.mix.quotas import Stratum, compute_quotas
from vernacorpus_curation.mix.releasing import list_removed_documents, read_release_ids, write_release
from vernacorpus_curation.mix.sampling import (
    CorpusScanner,
    CorpusStatistics,
    HashArray,
    KeySet,
    SamplingRule,
    rehash_keys,
)
from vernacorpus_curation.mix.script_versions import compute_copy_limits
from vernacorpus_curation.mix.shuffle import Shuffler
from vernacorpus_curation.mix.splits import assign_splits
from vernacorpus_curation.mix.storage import (
    MANIFEST_FILE,
    REMOVED_FILE,
    WEIGHTS_FILE,
    ExportTransaction,
    begin_export,
    delete_export,
)
from vernacorpus_curation.readers.source_metadata import select_source_columns
from vernacorpus_curation.releases.store import RELEASES_FILE, ReleaseHistory, hash_ids
from vernacorpus_curation.stages.runner import StageFile
from vernacorpus_curation.summary import SettingsDigests, Summary, require_intact_files
from vernacorpus_curation.tables import merge_columns

_POOL_SPLIT = "pool"


class _ExportOptions(NamedTuple):
    alpha: float
    budget: int | None
    format_name: str
    release: str | None
    since: str | None


class _ExportedRows(NamedTuple):
    """What `_distribute_rows` added to the splits."""

    # The arguments for `sum_counts`.
    counts: dict[Stratum, Counter[str]]
    facts: ExportFacts
    # Results of `hash_ids`, collected only for a release.
    id_chunks: list[HashArray]


def export_mix(
    plan: Plan,
    workspace: Workspace,
    alpha: float | None = None,
    budget: int | None = None,
    format_name: str = "parquet",
    release: str | None = None,
    since: str | None = None,
) -> MixManifest:
    """Replace mix/ with a new export. `alpha` and `budget` override the plan's `mix.alpha` and `mix.tokens`.

    The export is recorded under the name `release`, and omits the documents of the release `since`.
    """
    summary = Summary.load(workspace)
    options = _ExportOptions(
        alpha=plan.mix.alpha if alpha is None else float(alpha),
        budget=budget or plan.mix.tokens,
        format_name=format_name,
        release=release,
        since=since,
    )
    with workspace.lock("mix"), translate_remote_errors(workspace.root):
        try:
            with begin_export(workspace) as transaction:
                return _write_export(transaction, plan, summary, options)
        except OSError as error:
            raise UserError(
                f"Cannot export to {workspace.path('mix')}: {error}. The last complete export, if any, was kept."
            ) from error


def remove_mix(workspace: Workspace) -> None:
    with workspace.lock("mix"), begin_export(workspace):
        delete_export(workspace)


def _write_export(transaction: ExportTransaction, plan: Plan, summary: Summary, options: _ExportOptions) -> MixManifest:
    workspace = transaction.workspace
    history = ReleaseHistory.load(workspace)
    if options.release is not None:
        history.validate_new_name(options.release)
    base_release = None if options.since is None else history.get_release(options.since)
    scanner = _create_scanner(plan, workspace, summary)
    scanner = replace(
        scanner,
        validation_ids=assign_splits(scanner, history, plan.mix),
        skipped_ids=read_release_ids(workspace, base_release) if base_release else KeySet(),
    )
    statistics = CorpusStatistics(scanner)
    sizes = statistics.sizes
    # An export of changes can be empty, and still list removals.
    if not base_release:
        _require_training_documents(workspace, statistics)
    quotas = compute_quotas(plan, sizes, options.alpha, options.budget, statistics.max_tokens) if sizes else {}
    schema = _read_schema(scanner)
    training_bytes = sum(
        statistics.training_bytes[stratum] * quota / sizes[stratum].tokens for stratum, quota in quotas.items()
    )
    shufflers = {
        split: Shuffler(transaction.spill_directory / split, schema, expected_bytes)
        for split, expected_bytes in (("train", training_bytes), ("validation", statistics.validation_bytes))
    }
    # weights.json can refer to corpus/ only if a trainer may read all of its rows.
    needs_pool = bool(statistics.validation_bytes or scanner.has_new_removals or base_release)
    exported = _distribute_rows(
        scanner,
        statistics.compute_sampling_rules(quotas),
        shufflers,
        source_columns=plan.mix.source_columns,
        pool_transaction=transaction if needs_pool else None,
        collect_ids=bool(options.release),
    )
    for stratum, quota in quotas.items():
        exported.counts[stratum]["capped"] = quota >= statistics.max_tokens[stratum]
    if sizes and not sum_counts(exported.counts.values())["documents_after"]:
        raise UserError(
            f"A budget of {options.budget:,} tokens is less than one document. Raise --tokens or mix.tokens."
        )
    # `datasets` can select a language's rows from Parquet files only.
    needs_language_files = options.format_name != "parquet" and len({stratum.label for stratum in exported.counts}) > 1
    _write_shards(transaction, shufflers, FORMATS[options.format_name], needs_language_files)

    manifest = _build_manifest(transaction, plan, summary, options, exported.counts)
    metadata = {WEIGHTS_FILE: _render_weights(manifest, quotas, sizes)}
    if base_release:
        removed = list_removed_documents(scanner, summary, base_release)
        manifest["removed_documents"] = len(removed)
        metadata[REMOVED_FILE] = bytes(FORMATS["parquet"].encode(removed))
    metadata |= render_documentation(plan, workspace, summary, manifest, exported.facts, schema)
    metadata[MANIFEST_FILE] = orjson.dumps(manifest, option=orjson.OPT_INDENT_2)
    if options.release:
        exported_ids = KeySet(*exported.id_chunks)
        history.releases.append(write_release(scanner, history, options.release, manifest["checksum"], exported_ids))
    transaction.commit(metadata)
    # A release is recorded after its export, so that an interrupted command can run again with the same name.
    if options.release:
        workspace.write(RELEASES_FILE, history)
    return manifest


def _require_training_documents(workspace: Workspace, statistics: CorpusStatistics) -> None:
    if not statistics.sizes and statistics.validation_bytes:
        raise UserError("Every document is held out for validation. Lower mix.validation, or collect more text.")
    if not statistics.sizes:
        # The previous export can contain documents that have been removed since.
        delete_export(workspace)
        raise UserError("The corpus is empty, so there is nothing to mix. Run `vernacorpus coverage` for the cause.")


def _write_shards(
    transaction: ExportTransaction, shufflers: dict[str, Shuffler], export_format: ExportFormat, by_language: bool
) -> None:
    """With `by_language`, also write a copy of each shard's rows for each language."""
    progress = Progress()
    for split, shuffler in shufflers.items():
        for index, table in enumerate(shuffler.iter_shards()):
            progress.show(f"mix: writing {split}, {index:,} of {shuffler.shard_count:,} shards")
            transaction.add_shard(table, f"data/{split}/{index:05}", split, export_format)
            if by_language:
                labels = pc.binary_join_element_wise(table["language"], table["language_script"], "_")
                for label in sorted(pc.unique(labels).to_pylist()):
                    stem = f"languages/{label}/{split}/{index:05}"
                    transaction.add_shard(table.filter(pc.equal(labels, label)), stem, split, export_format)


def _build_manifest(
    transaction: ExportTransaction,
    plan: Plan,
    summary: Summary,
    options: _ExportOptions,
    counts: dict[Stratum, Counter[str]],
) -> MixManifest:
    shards = transaction.list_shards()
    total = sum_counts(counts.values())
    sampled_locales = {stratum.locale for stratum, counter in counts.items() if counter["documents_after"]}
    return MixManifest(
        format_version=MANIFEST_FORMAT_VERSION,
        checksum=transaction.compute_checksum(),
        format=options.format_name,
        alpha=options.alpha,
        seed=plan.mix.seed,
        max_epochs=plan.mix.max_epochs,
        unit=summary.settings.unit,
        budget=options.budget,
        tokens=total["tokens_after"],
        documents=total["documents_after"],
        images=total["images_after"],
        images_per_document=total["images_per_document"],
        languages=_group_counts(counts, attrgetter("label")),
        locales=_group_counts(counts, attrgetter("locale")),
        empty_locales=[]
        if plan.has_all_locales and not options.budget
        else sorted(set(plan.locales) - sampled_locales),
        files=[shard for shard in shards if shard["path"].startswith("data/")],
        pool_files=[shard for shard in shards if shard["path"].startswith("pool/")],
        language_files=[shard for shard in shards if shard["path"].startswith("languages/")],
        release=options.release,
        since=options.since,
        removed_documents=0,
        plan=get_public_settings(plan),
        versions=get_library_versions(),
    )


def _create_scanner(plan: Plan, workspace: Workspace, summary: Summary) -> CorpusScanner:
    """Raise `UserError` unless the corpus was curated with the plan's current settings."""
    removal_policy = RemovalPolicy.load(plan, workspace)
    settings = SettingsDigests.from_plan(plan, workspace, removal_policy)
    settings.require_same_unit(summary)
    has_new_removals = settings.removals != summary.settings.removals
    # The scanner can drop a removed document, but removing an image from a document requires curation.
    if settings.pii != summary.settings.pii or (plan.interleaved_locales and has_new_removals):
        raise UserError("The plan's pii or exclude changed after the last curate. Run `vernacorpus curate`.")
    if changed_locales := settings.list_changed_locales(summary):
        tags = ", ".join(changed_locales)
        raise UserError(f"The rules changed for {tags} after the last curate. Run `vernacorpus curate`.")
    files = [file for file in summary.corpus if _get_locale(file) in plan.locales]
    require_intact_files(workspace, files)
    return CorpusScanner(
        workspace=workspace,
        files=files,
        seed=plan.mix.seed,
        max_epochs=plan.mix.max_epochs,
        copy_limits=compute_copy_limits(workspace, files, plan.mix.max_epochs),
        locales=plan.locales,
        removal_policy=removal_policy,
        has_new_removals=has_new_removals,
    )


def _get_locale(corpus_file: StageFile) -> str:
    return corpus_file.name.split("/")[1]


def _read_schema(scanner: CorpusScanner) -> pa.Schema:
    """Return the schema with the most columns, which is that of an interleaved locale if there is one."""
    schemas = []
    for file in {_get_locale(file): file for file in scanner.files}.values():
        with scanner.workspace.open(file.name) as source:
            schemas.append(pq.read_schema(source))
    return max(schemas, key=len, default=pa.schema([]))


def _distribute_rows(
    scanner: CorpusScanner,
    rules: dict[Stratum, SamplingRule],
    shufflers: dict[str, Shuffler],
    *,
    source_columns: Sequence[str],
    pool_transaction: ExportTransaction | None,
    collect_ids: bool,
) -> _ExportedRows:
    """Add each copy of each document to its split.

    With `pool_transaction`, also write the pool: every document outside the validation split once, by stratum.
    """
    exported = _ExportedRows(counts=defaultdict(Counter), facts=ExportFacts(), id_chunks=[])
    for file_index, (table, strata) in enumerate(scanner.scan_files("shuffling", all_columns=True)):
        table = _select_source_columns(_strip_input_directories(table), source_columns)
        is_exported = np.zeros(len(table), np.bool_)
        image_counts = count_images(table)
        for rows in strata:
            copy_counts = rules.get(rows.stratum, SamplingRule()).count_copies(rows)
            is_exported[rows.indexes] = rows.is_validation | (copy_counts > 0)
            for epoch in range(copy_counts.max()):
                is_sampled = copy_counts > epoch
                keys = rehash_keys(rows.keys[is_sampled], salt=epoch)
                shufflers["train"].add_rows(table.take(rows.indexes[is_sampled]), keys)
            if rows.is_validation.any():
                keys = rows.keys[rows.is_validation]
                shufflers["validation"].add_rows(table.take(rows.indexes[rows.is_validation]), keys)
            is_training = ~rows.is_validation
            if pool_transaction and is_training.any():
                stem = f"{_get_pool_directory(rows.stratum)}/{file_index:05}"
                pool_transaction.add_shard(table.take(rows.indexes[is_training]), stem, _POOL_SPLIT, FORMATS["parquet"])
            exported.counts[rows.stratum].update(
                tokens_before=int(rows.tokens[is_training].sum()),
                tokens_after=int(np.dot(copy_counts, rows.tokens)),
                tokens_left_out=int(rows.tokens[is_training & (copy_counts == 0)].sum()),
                documents_before=int(is_training.sum()),
                documents_after=int(copy_counts.sum()),
                validation_tokens=int(rows.tokens[rows.is_validation].sum()),
                validation_documents=int(rows.is_validation.sum()),
                images_before=int(image_counts[rows.indexes[is_training]].sum()),
                images_after=int(np.dot(copy_counts, image_counts[rows.indexes])),
                validation_images=int(image_counts[rows.indexes[rows.is_validation]].sum()),
            )
        exported_rows = table if is_exported.all() else table.filter(is_exported)
        exported.facts.add_rows(exported_rows)
        if collect_ids:
            exported.id_chunks.append(hash_ids(exported_rows))
    return exported


def _select_source_columns(table: pa.Table, names: Sequence[str]) -> pa.Table:
    """Reduce `source_metadata` to `names`, because an input's other columns may not be meant for sharing."""
    if "source_metadata" not in table.column_names:
        return table
    values: list[str | None] = [None] * len(table)
    if names:
        values = [select_source_columns(value, names) for value in table["source_metadata"].to_pylist()]
    return merge_columns(table, pa.table({"source_metadata": pa.array(values, pa.string())}))


def _strip_input_directories(table: pa.Table) -> pa.Table:
    """Reduce `file_path` of an input to its file name: a directory can name the user, and a URL can hold a secret."""
    paths = pc.replace_substring_regex(table["file_path"], r"^(.*?://[^?#]*)[?#].*", r"\1")
    file_names = pc.replace_substring_regex(paths, r".*/", "")
    is_workspace_file = pc.starts_with(paths, CRAWLED_FILE_PREFIX)
    return merge_columns(table, pa.table({"file_path": pc.if_else(is_workspace_file, paths, file_names)}))


def _group_counts(counts: dict[Stratum, Counter[str]], get_key: Callable[[Stratum], str]) -> dict[str, MixCounts]:
    return {
        key: sum_counts(counter for stratum, counter in counts.items() if get_key(stratum) == key)
        for key in sorted(set(map(get_key, counts)))
    }


def _get_pool_directory(stratum: Stratum) -> str:
    return f"pool/{stratum.locale}/{stratum.label}"


def _render_weights(manifest: MixManifest, quotas: dict[Stratum, int], sizes: dict[Stratum, CorpusSize]) -> bytes:
    """List each stratum's share of the tokens, and the probability of sampling a document from it that gives that."""
    epochs = {stratum: quota / sizes[stratum].tokens for stratum, quota in quotas.items()}
    document_counts = {stratum: epochs[stratum] * sizes[stratum].documents for stratum in quotas}
    rows = []
    for stratum, quota in sorted(quotas.items()):
        files = f"corpus/{stratum.locale}/*.parquet"
        if manifest["pool_files"]:
            files = f"mix/{_get_pool_directory(stratum)}/{manifest['checksum']}-*.parquet"
        rows.append(
            {
                "locale": stratum.locale,
                "language": stratum.language,
                "language_script": stratum.script,
                "files": files,
                "token_weight": quota / sum(quotas.values()),
                "document_weight": document_counts[stratum] / sum(document_counts.values()),
                "epochs": epochs[stratum],
            }
        )
    return orjson.dumps(rows, option=orjson.OPT_INDENT_2)
