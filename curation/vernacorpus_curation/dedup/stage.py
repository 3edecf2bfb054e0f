"""The corpus-wide steps, in order. Steps that need no verdict run first, so a changed threshold does not rerun them."""

import pyarrow as pa

from vernacorpus_core.plan.model import Plan
from vernacorpus_core.text.page_types import PageType
from vernacorpus_curation.dedup.apply_rejections import reject_final_duplicates, write_decisions
from vernacorpus_curation.dedup.arrays import sort_unique
from vernacorpus_curation.dedup.boilerplate import find_boilerplate
from vernacorpus_curation.dedup.components import find_components
from vernacorpus_curation.dedup.duplicates import find_duplicates
from vernacorpus_curation.dedup.features import compute_features
from vernacorpus_curation.dedup.partitions import DocumentBatch, PartitionedCorpus, Partitions
from vernacorpus_curation.dedup.refilter import refilter_part
from vernacorpus_curation.dedup.translated_boilerplate import find_translated_boilerplate
from vernacorpus_curation.filters.settings import FilterSettings
from vernacorpus_curation.releases.matching import References, find_reference_copies, find_released_documents
from vernacorpus_curation.stages.quoting_listings import find_quoting_listings
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner, read_file
from vernacorpus_curation.translations.groups import assign_translation_groups
from vernacorpus_curation.translations.keys import LANGUAGE_COLUMNS, compute_index_keys, compute_language_ids
from vernacorpus_curation.translations.linking import link_translations
from vernacorpus_curation.translations.machine import find_machine_translations


def deduplicate_corpus(
    runner: StageRunner,
    plan: Plan,
    filter_settings: FilterSettings,
    documents: list[StageFile],
    verdicts: list[StageFile],
    masks: list[StageFile],
    references: References,
) -> list[StageFile]:
    """Return a file for each part, in which each row has its verdict's columns and a `DedupDecision`."""
    corpus = PartitionedCorpus(runner, documents)
    part_tasks = [(part,) for part in documents]
    features = corpus.run_step(compute_features, part_tasks)
    is_multilingual = _has_multiple_languages(corpus, documents)
    edges: list[StageFile] = []
    links: list[StageFile] = []
    if is_multilingual and plan.translations.link:
        index_keys = corpus.run_step(compute_index_keys, part_tasks)
        batches = corpus.make_batches(documents=documents, features=features, index_keys=index_keys)
        edges, links = link_translations(corpus, batches)
    groups = corpus.partition_by_batch(find_components(corpus, edges))
    batches = corpus.make_batches(documents=documents, features=features)
    machine_translations = find_machine_translations(corpus, batches, plan.translations)

    # The first pass precedes boilerplate detection, which would otherwise count a reposted article as boilerplate.
    batches = corpus.make_batches(documents=documents, verdicts=verdicts, features=features, signatures=documents)
    no_files: Partitions = [[] for _ in batches]
    rejections = machine_translations if plan.translations.machine == "reject" else no_files
    if PageType.LISTING not in plan.page_types:
        rejections = _concat_partitions(find_quoting_listings(corpus, batches), rejections)
    released = find_released_documents(corpus, documents, references.released) if references.released else no_files
    cluster_sizes = no_files
    if plan.dedup.enabled:
        duplicates, cluster_sizes = find_duplicates(corpus, batches, rejections, released, plan.dedup)
        rejections = _concat_partitions(rejections, duplicates)
    boilerplate_marks = no_files
    if plan.dedup.enabled and plan.dedup.boilerplate:
        boilerplate_marks = find_boilerplate(
            corpus, batches, rejections, plan.dedup, include_other_languages=is_multilingual
        )
    if is_multilingual and any(boilerplate_marks):
        boilerplate_marks = _concat_partitions(
            boilerplate_marks, find_translated_boilerplate(corpus, batches, rejections, boilerplate_marks, groups)
        )
    batch_tasks = zip(batches, machine_translations, rejections, cluster_sizes, boilerplate_marks, strict=True)
    decisions = corpus.run_step(write_decisions, [(*task, plan.translations.link) for task in batch_tasks])

    # Boilerplate removal and masking can make texts equal, so a second pass compares them as they are exported.
    part_files = zip(documents, decisions, masks, strict=True)
    results = corpus.run_tasks(refilter_part, [(*files, filter_settings, plan.tokenizer) for files in part_files])
    decisions = [part_decisions for part_decisions, *_ in results]
    signatures = [part_signatures for _, part_signatures, *_ in results]
    if plan.dedup.enabled and any(cache_files for _, _, *cache_files in results):
        batches = corpus.make_batches(documents=documents, verdicts=decisions, features=features, signatures=signatures)
        duplicates, cluster_sizes = find_duplicates(corpus, batches, no_files, released, plan.dedup)
        if any(duplicates):
            decisions = corpus.run_step(
                reject_final_duplicates, list(zip(batches, duplicates, cluster_sizes, strict=True))
            )

    # A released document stays even if a reference corpus has it too.
    for reason, files in (("released_duplicate", references.released), ("reference_duplicate", references.external)):
        if files:
            batches = corpus.make_batches(documents=documents, verdicts=decisions, signatures=signatures)
            copies = find_reference_copies(corpus, batches, files, released, plan.dedup, reason)
            decisions = corpus.run_step(reject_final_duplicates, list(zip(batches, copies, no_files, strict=True)))

    if not links:
        return decisions
    batches = corpus.make_batches(documents=documents, verdicts=decisions, features=features)
    return assign_translation_groups(corpus, batches, groups, links, keep_one=plan.translations.versions == "one")


def _concat_partitions(left: Partitions, right: Partitions) -> Partitions:
    return [left_files + right_files for left_files, right_files in zip(left, right, strict=True)]


def _has_multiple_languages(corpus: PartitionedCorpus, documents: list[StageFile]) -> bool:
    language_ids: set[int] = set()
    for file in corpus.run_step(_list_languages, [(batch,) for batch in corpus.make_batches(documents=documents)]):
        language_ids.update(read_file(corpus.runner.workspace, file)["language_id"].to_pylist())
        if len(language_ids) > 1:
            return True
    return False


def _list_languages(output: StageOutput, batch: DocumentBatch) -> None:
    table = batch.read_columns(output, documents=LANGUAGE_COLUMNS)
    is_identified = table["language"].to_numpy() != "und"
    output.write(pa.table({"language_id": sort_unique(compute_language_ids(table)[is_identified])}))
