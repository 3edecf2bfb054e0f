"""The stages of curation, in order."""

from collections.abc import Sequence
from typing import NamedTuple

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.text.langid.model_selection import choose_model
from vernacorpus_core.tuning import tune_process
from vernacorpus_core.workspace.crawl_status import STATUS_FILE, CrawlStatus
from vernacorpus_core.workspace.needs import NEEDS_FILE, CorpusSize
from vernacorpus_core.workspace.removal import PURGE_FILE, PurgedContent, RemovalPolicy
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.decontamination.stage import find_contamination, index_evaluation_sets
from vernacorpus_curation.dedup.stage import deduplicate_corpus
from vernacorpus_curation.filters.settings import FilterSettings
from vernacorpus_curation.filters.stage import filter_by_taggers, filter_documents
from vernacorpus_curation.filters.taggers.registry import open_plan_taggers
from vernacorpus_curation.interleaved.frames import join_frames
from vernacorpus_curation.interleaved.outcomes import record_outcomes
from vernacorpus_curation.pagination.stage import join_pages
from vernacorpus_curation.pii.stage import mask_part
from vernacorpus_curation.readers.inputs import InputSet
from vernacorpus_curation.readers.record import BROKEN_RECORD
from vernacorpus_curation.readers.shards import InputSpan
from vernacorpus_curation.releases.matching import load_references
from vernacorpus_curation.stages.audit_times import add_audit_times
from vernacorpus_curation.stages.executors import open_executor
from vernacorpus_curation.stages.extract import extract_pages
from vernacorpus_curation.stages.find_locales import find_locales
from vernacorpus_curation.stages.later_opt_outs import add_later_opt_outs
from vernacorpus_curation.stages.measure import MeasureSettings, measure_documents
from vernacorpus_curation.stages.page_types import filter_by_page_type
from vernacorpus_curation.stages.page_versions import select_page_versions
from vernacorpus_curation.stages.place.stage import assign_locales
from vernacorpus_curation.stages.prefilter import RecordPrefilter
from vernacorpus_curation.stages.publish import RESERVED_COLUMNS, publish_part
from vernacorpus_curation.stages.remove import delete_stale_excerpts, reject_removed_documents
from vernacorpus_curation.stages.runner import StageFile, StageRunner, read_file
from vernacorpus_curation.stages.select import select_documents
from vernacorpus_curation.stages.skipped_pages import ExtractedPart, extract_needed_pages
from vernacorpus_curation.stages.tally import build_summary, compute_needs
from vernacorpus_curation.summary import SUMMARY_FILE, RefreshSummary, SettingsDigests, Summary


class CurationResult(NamedTuple):
    summary: Summary
    # The number of tasks of each stage that were not cached.
    executed_task_counts: dict[str, int]


def curate(
    plan: Plan,
    workspace: Workspace,
    inputs: Sequence[str] = (),
    forget: Sequence[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    previous: dict[str, CorpusSize] | None = None,
) -> CurationResult:
    """Build the corpus. Reports show the change since `previous`, by default the size of the last corpus."""
    workspace.create()
    model_bytes = choose_model(plan)[0].private_memory_bytes
    with (
        workspace.lock("curate"),
        tune_process(),
        open_executor(workspace, workers, scheduler, model_bytes) as executor,
    ):
        runner = StageRunner(workspace, executor)
        policy = RemovalPolicy.load(plan, workspace)
        input_set = InputSet(workspace, contact=plan.contact, add=inputs, forget=forget)
        summary = _run_stages(runner, plan, policy, input_set)
        _commit_summary(runner, summary, policy, previous)
        return CurationResult(summary=summary, executed_task_counts=runner.executed_task_counts)


def _run_stages(runner: StageRunner, plan: Plan, policy: RemovalPolicy, input_set: InputSet) -> Summary:
    workspace = runner.workspace
    if plan.has_all_locales:
        # The locales that an earlier run found must not change this run's cache keys.
        plan = plan.replace_locales([])
    settings = SettingsDigests.from_plan(plan, workspace, policy)
    measure_settings = MeasureSettings.from_plan(plan)
    filter_settings = FilterSettings.from_plan(plan, workspace)
    taggers = open_plan_taggers(plan, RESERVED_COLUMNS)
    shards = input_set.list_shards()
    evaluation_sets = index_evaluation_sets(runner, plan.decontaminate)
    references = load_references(runner, plan.dedup)

    purged = PurgedContent.load(workspace, policy)
    prefilter = RecordPrefilter.from_plan(plan, filter_settings.bounds)
    all_images = bool(plan.interleaved_locales)
    parts = _extract_shards(runner, shards, purged, measure_settings, prefilter, all_images)
    if not parts and not input_set.has_forgotten_paths:
        _require_known_empty(workspace)
    input_set.save_paths()
    if not parts:
        return build_summary(runner, settings, published_files=[], image_outcomes=[])
    pages = [part.file for part in parts]
    documents, refresh_summary = _measure_pages(runner, plan, pages, measure_settings)
    if (completed_pages := extract_needed_pages(runner, parts, documents, purged, all_images)) != pages:
        documents, refresh_summary = _measure_pages(runner, plan, completed_pages, measure_settings)
    if plan.has_all_locales:
        plan = find_locales(runner, plan, documents)
        settings = SettingsDigests.from_plan(plan, workspace, policy)
        filter_settings = FilterSettings.from_plan(plan, workspace)
        taggers = open_plan_taggers(plan, RESERVED_COLUMNS)
    placements = assign_locales(runner, plan, documents)
    placements = filter_by_page_type(runner, plan.page_types, documents, placements)
    verdicts, filter_settings = filter_documents(runner, filter_settings, documents, placements)
    verdicts = reject_removed_documents(runner, add_later_opt_outs(runner, policy, documents), documents, verdicts)
    contamination = find_contamination(runner, evaluation_sets, documents) if evaluation_sets else []
    verdicts = select_documents(runner, plan.licenses, documents, verdicts, contamination)
    verdicts, filter_settings = filter_by_taggers(runner, filter_settings, taggers, documents, verdicts)

    image_files: list[list[StageFile]] = [[] for _ in documents]
    image_outcomes: list[StageFile] = []
    if plan.interleaved_locales:
        from vernacorpus_curation.interleaved.image_filter import ImageSettings, filter_images

        image_settings = ImageSettings.from_plan(plan, policy, filter_settings)
        judged_parts = list(zip(documents, verdicts, strict=True))
        verdicts, image_files, image_outcomes = filter_images(runner, image_settings, shards, judged_parts)

    mask_tasks = [(*files, plan.pii, plan.tokenizer) for files in zip(documents, placements, strict=True)]
    masks = runner.run_single_file_stage("mask", mask_part, mask_tasks)
    decisions = deduplicate_corpus(runner, plan, filter_settings, documents, verdicts, masks, references)

    image_traces: list[list[StageFile]] = []
    if image_outcomes:
        trace_tasks = list(zip(documents, decisions, image_outcomes, strict=True))
        image_traces = runner.run_stage("images/outcomes", record_outcomes, trace_tasks)

    decisions = add_audit_times(runner, documents, decisions)
    publish_inputs = zip(documents, decisions, masks, image_files, strict=True)
    publish_settings = (plan.pii, plan.tokenizer, plan.text_format == "markdown", plan.seed_genres)
    publish_tasks = [(*files, *publish_settings) for files in publish_inputs]
    published_files = runner.run_stage("publish", publish_part, publish_tasks)
    summary = build_summary(runner, settings, published_files, image_traces)
    summary.refresh = refresh_summary
    summary.notes = filter_settings.notes
    return summary


def _extract_shards(
    runner: StageRunner,
    shards: list[list[InputSpan]],
    purged: PurgedContent,
    measure_settings: MeasureSettings,
    prefilter: RecordPrefilter | None,
    all_images: bool,
) -> list[ExtractedPart]:
    # `purge` rewrites crawled files, so only input files can still hold purged records.
    # It also needs every image of a crawled page, which an earlier recipe may have fetched.
    tasks = [(shard, PurgedContent(), True) if shard[0].is_crawled else (shard, purged, all_images) for shard in shards]
    prefilters = [prefilter if prefilter and prefilter.applies_to(shard) else None for shard in shards]

    def load_models() -> None:
        # Loading the next stage's models here makes an unavailable model fail before the slowest stage.
        measure_settings.load_models()
        if prefilter and any(prefilters):
            prefilter.load_models()

    task_files = runner.run_stage("extract", extract_pages, tasks, load_models, isolate=True, shortcuts=prefilters)
    parts = [
        ExtractedPart(file=file, shard=shard, is_prefiltered=bool(shard_prefilter))
        for shard, shard_prefilter, files in zip(shards, prefilters, task_files, strict=True)
        for file in files
    ]
    _require_readable_record(runner.workspace, [part.file for part in parts])
    return parts


def _measure_pages(
    runner: StageRunner, plan: Plan, pages: list[StageFile], settings: MeasureSettings
) -> tuple[list[StageFile], RefreshSummary | None]:
    """Run the stages from `refresh` to `measure`."""
    pages, refresh_summary = select_page_versions(runner, pages, runner.workspace.read(STATUS_FILE, CrawlStatus))
    if plan.interleaved_locales or runner.workspace.list_file_sizes("warc"):
        pages = join_frames(runner, pages)
    tasks = [(part, settings) for part in join_pages(runner, pages)]
    documents = runner.run_single_file_stage("measure", measure_documents, tasks, settings.load_models, isolate=True)
    return documents, refresh_summary


def _require_readable_record(workspace: Workspace, parts: list[StageFile]) -> None:
    """If every record is broken, the input has the wrong form, and that must not replace the corpus."""
    if parts and all(
        set(read_file(workspace, part, ["reason"])["reason"].to_pylist()) == {BROKEN_RECORD} for part in parts
    ):
        first_error = read_file(workspace, parts[0], ["detail"])["detail"][0].as_py().rstrip(".")
        raise UserError(
            f"No record of the input is readable. {first_error}. "
            "An input is a WARC, WACZ or WET file, or a Parquet or UTF-8 JSONL file whose rows have a `text`."
        )


def _require_known_empty(workspace: Workspace) -> None:
    """An empty corpus may replace the last one only for a known cause, and never because files have gone missing."""
    status = workspace.read(STATUS_FILE, CrawlStatus)
    has_empty_crawl = status and not any(locale.stored for locale in status.locales.values())
    if not has_empty_crawl and not workspace.fs.exists(workspace.path(PURGE_FILE)):
        raise UserError(f"There are no records to curate in {workspace.root}. Crawl first, or name files with --input.")


def _commit_summary(
    runner: StageRunner, summary: Summary, policy: RemovalPolicy, previous: dict[str, CorpusSize] | None
) -> None:
    """Make `summary` the workspace's current corpus, and then delete the files of the last one."""
    workspace = runner.workspace
    last_summary = workspace.read(SUMMARY_FILE, Summary)
    status = workspace.read(STATUS_FILE, CrawlStatus) or CrawlStatus()
    summary.crawled = {tag: locale.stored for tag, locale in status.locales.items()}
    summary.previous = last_summary.previous if last_summary else {}
    if policy and (not last_summary or last_summary.settings.removals != policy.digest):
        delete_stale_excerpts(workspace)
    if summary != last_summary or runner.executed_task_counts or not workspace.fs.exists(workspace.path(NEEDS_FILE)):
        if previous is None:
            previous = last_summary.locales if last_summary else {}
        summary.previous = previous
        workspace.write(NEEDS_FILE, compute_needs(summary.read_tally(workspace), status))
        workspace.write(SUMMARY_FILE, summary)
    runner.delete_unused_files()
