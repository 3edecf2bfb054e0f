"""The `images` stage: drops unusable images with their captions, and applies the bounds on a document's images."""

from collections import Counter
from dataclasses import dataclass
from itertools import batched, chain
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.plan.model import Plan
from vernacorpus_core.plan.sections.filters import ImageBounds
from vernacorpus_core.text.tokens import count_tokens
from vernacorpus_core.text.words import split_words
from vernacorpus_core.workspace.needs import MISSING_RESOURCES_DIRECTORY
from vernacorpus_core.workspace.removal import PurgedContent, RemovalPolicy
from vernacorpus_curation.filters.settings import FilterSettings
from vernacorpus_curation.filters.stage import FILTER_INPUT_COLUMNS, refilter_document
from vernacorpus_curation.filters.verdicts import Verdict
from vernacorpus_curation.interleaved.decode import decode_images
from vernacorpus_curation.interleaved.lookup import ImageLocation, look_up_images
from vernacorpus_curation.interleaved.outcomes import DOCUMENT_REJECTED, KEPT, ImageOutcome
from vernacorpus_curation.interleaved.recurrence import find_recurring_images
from vernacorpus_curation.interleaved.rules import load_rules
from vernacorpus_curation.interleaved.selection import ABSENT, ImageDecision, ImageSelector
from vernacorpus_curation.readers.shards import InputSpan
from vernacorpus_curation.stages.runner import StageFile, StageOutput, StageRunner, read_file
from vernacorpus_curation.tables import merge_columns, to_table

# Each task scans the list of all decoded images once, so it handles several parts.
_PARTS_PER_TASK = 32
_COLUMNS = (
    *("url", "site", "source_urls", "blocks", "kinds", "kept", "captions", "images", "images_opted_out"),
    *FILTER_INPUT_COLUMNS,
)


@dataclass(frozen=True, slots=True)
class ImageSettings:
    # By interleaved locale.
    bounds: dict[str, ImageBounds]
    removal_policy: RemovalPolicy
    filter_settings: FilterSettings
    tokenizer: str

    @classmethod
    def from_plan(cls, plan: Plan, removal_policy: RemovalPolicy, filter_settings: FilterSettings) -> Self:
        defaults = ImageBounds(min_images=1, max_images=None, min_image_side=load_rules().min_side)
        bounds = {
            tag: defaults._replace(**plan.filters.image_bounds | plan.locales[tag].filters.image_bounds)
            for tag in plan.interleaved_locales
        }
        return cls(
            bounds=bounds, removal_policy=removal_policy, filter_settings=filter_settings, tokenizer=plan.tokenizer
        )


class KeptImage(NamedTuple):
    url: str
    alt_text: str
    caption: str
    # As in `ContentImage`.
    position: int
    offset: int | None
    width: int
    height: int
    format: str
    byte_count: int
    location: ImageLocation


class MissingImage(NamedTuple):
    """An image that the next crawl should fetch for `page`."""

    url: str
    locale: str
    purpose: str
    page: str | None
    # Smaller renditions, for the case that `url` cannot be fetched.
    fallback_urls: tuple[str, ...]


class ImageStageFiles(NamedTuple):
    """Each list has one item for each documents file."""

    verdicts: list[StageFile]
    # The file of kept images, followed by the files of the `decode` stage that hold their bytes.
    images: list[list[StageFile]]
    outcomes: list[StageFile]


@dataclass(slots=True)
class _DocumentResult:
    stage: str | None
    reason: str | None
    detail: str | None
    # Set if captions were dropped: the indexes of the remaining blocks, and their token count.
    trimmed: list[int] | None = None
    trimmed_tokens: int | None = None
    # Dedup prefers the copy with the most images.
    image_count: int = 0
    pictures: list[KeptImage] | None = None
    outcomes: list[ImageOutcome] | None = None

    def set_verdict(self, verdict: Verdict) -> None:
        self.stage = verdict.stage
        self.reason = verdict.reason
        self.detail = verdict.detail


def filter_images(
    runner: StageRunner,
    settings: ImageSettings,
    shards: list[list[InputSpan]],
    parts: list[tuple[StageFile, StageFile]],
) -> ImageStageFiles:
    """Run the `decode` and `images` stages. `parts` pairs each documents file with its verdicts."""
    purged = PurgedContent.load(runner.workspace, settings.removal_policy)
    # Purged records are gone from the workspace's own WARC files, so a purge does not change those shards' keys.
    decode_tasks = [(spans, PurgedContent() if spans[0].is_crawled else purged) for spans in shards]
    decoded_files = list(chain.from_iterable(runner.run_stage("decode", decode_images, decode_tasks, isolate=True)))
    decoded_by_digest = {file.digest: file for file in decoded_files}
    recurrence_task = (*map(list, zip(*parts, strict=True)), decoded_files)
    (recurring_file,) = runner.run_single_file_stage("images/recurring", find_recurring_images, [recurrence_task])
    tasks = [
        (batch, decoded_files, recurring_file, settings) for batch in batched(parts, _PARTS_PER_TASK, strict=False)
    ]
    written_files = chain.from_iterable(runner.run_stage("images", _filter_parts, tasks))
    result = ImageStageFiles(verdicts=[], images=[], outcomes=[])
    for verdicts, kept_images, digest_file, outcomes, _ in batched(written_files, 5, strict=True):
        digests = read_file(runner.workspace, digest_file)["file_digest"].to_pylist()
        result.verdicts.append(verdicts)
        result.images.append([kept_images, *(decoded_by_digest[digest] for digest in digests)])
        result.outcomes.append(outcomes)
    return result


def _filter_parts(
    output: StageOutput,
    parts: tuple[tuple[StageFile, StageFile], ...],
    decoded_files: list[StageFile],
    recurring_file: StageFile,
    settings: ImageSettings,
) -> None:
    """Write five files for each part: verdicts, kept images, digests of decoded files, outcomes and missing images."""
    images_by_part = look_up_images(output.workspace, parts, decoded_files, list(settings.bounds))
    recurring_table = output.read(recurring_file)
    for (documents_file, verdicts_file), images in zip(parts, images_by_part, strict=True):
        verdicts = output.read(verdicts_file)
        documents = merge_columns(output.read(documents_file, _COLUMNS), verdicts)
        recurring_rows = recurring_table.filter(pc.field("site").isin(pc.unique(documents["site"]))).to_pylist()
        selector = ImageSelector(
            images_by_url=images,
            recurring_images={(row["site"], row["key"]): row["overrides_caption"] for row in recurring_rows},
            removal_policy=settings.removal_policy,
        )
        document_filter = _DocumentFilter(settings, selector)
        results = to_table(list(map(document_filter.filter_document, documents.to_pylist())), _DocumentResult)
        digests = pc.struct_field(pc.list_flatten(results["pictures"]), ["location", "file_digest"])
        missing_images = list(dict.fromkeys(document_filter.missing_images))
        output.write(merge_columns(verdicts, results.drop_columns(["pictures", "outcomes"])))
        output.write(results.select(["pictures"]))
        output.write(pa.table({"file_digest": pc.unique(digests)}))
        output.write(results.select(["outcomes"]))
        output.write(to_table(missing_images, MissingImage), MISSING_RESOURCES_DIRECTORY)


class _DocumentFilter:
    """Filters the documents of one part, and lists the images that they lack."""

    def __init__(self, settings: ImageSettings, selector: ImageSelector) -> None:
        self._settings = settings
        self._selector = selector
        self.missing_images: list[MissingImage] = []

    def filter_document(self, document: dict[str, Any]) -> _DocumentResult:
        result = _DocumentResult(stage=document["stage"], reason=document["reason"], detail=document["detail"])
        bounds = self._settings.bounds.get(document["locale"])
        if not bounds or result.stage == "opt_out":
            return result
        decisions = self._selector.decide_images(document, bounds.min_image_side)
        verdict = _check_bounds(decisions, bounds)
        self._request_absent_images(document, decisions, verdict)
        result.outcomes = list(map(_make_outcome, decisions))
        # For a document that fails a text filter, only the images that the markup rules out are known.
        if verdict.stage and not (result.stage and any(item.outcome == DOCUMENT_REJECTED for item in decisions)):
            result.set_verdict(verdict)
        if result.stage:
            return result
        kept_decisions = [decision for decision in decisions if decision.outcome == KEPT]
        result.pictures = list(map(_make_kept_image, kept_decisions))
        result.image_count = len(kept_decisions)
        # A caption stays if a kept image shares it.
        dropped_captions = set(document["captions"]).union(*(item.reference["captions"] for item in decisions))
        dropped_captions.difference_update(*(decision.reference["captions"] for decision in kept_decisions))
        if not dropped_captions.isdisjoint(document["kept"]):
            self._drop_captions(result, document, dropped_captions)
        return result

    def _request_absent_images(
        self, document: dict[str, Any], decisions: list[ImageDecision], verdict: Verdict
    ) -> None:
        for decision in decisions:
            if decision.outcome != ABSENT:
                continue
            if verdict.reason in ("min_images", "max_images"):
                # No download can bring the document within its bounds.
                decision.outcome = DOCUMENT_REJECTED
                continue
            url, *fallback_urls = decision.absent_urls
            missing_image = MissingImage(
                url=url,
                locale=document["locale"],
                purpose="image",
                page=document["url"],
                fallback_urls=tuple(fallback_urls),
            )
            self.missing_images.append(missing_image)

    def _drop_captions(self, result: _DocumentResult, document: dict[str, Any], captions: set[int]) -> None:
        """Remove the blocks at the indexes `captions`, and apply the text filters to what remains."""
        block_indexes = [index for index in document["kept"] if index not in captions]
        blocks = [document["blocks"][index] for index in block_indexes]
        kinds = [document["kinds"][index] for index in block_indexes]
        text = "\n".join(blocks)
        words = split_words(text)
        result.set_verdict(refilter_document(document, blocks, kinds, words, self._settings.filter_settings))
        if not result.stage:
            result.trimmed = block_indexes
            result.trimmed_tokens = count_tokens(text, self._settings.tokenizer, words)


def _check_bounds(decisions: list[ImageDecision], bounds: ImageBounds) -> Verdict:
    counts = Counter(decision.outcome for decision in decisions)
    detail = ", ".join(f"{count} {outcome}" for outcome, count in counts.items()) or "the page shows none"
    if bounds.max_images is not None and counts[KEPT] > bounds.max_images:
        return Verdict(stage="images", reason="max_images", detail=f"{detail}; the bound is {bounds.max_images}")
    if counts[KEPT] >= bounds.min_images:
        return Verdict()
    if counts[KEPT] + counts[ABSENT] >= bounds.min_images:
        url = next(decision.absent_urls[0] for decision in decisions if decision.outcome == ABSENT)
        return Verdict(stage="images", reason="images_absent", detail=f"{detail}; the first absent one is {url}")
    if counts[KEPT] or counts[ABSENT]:
        return Verdict(stage="images", reason="min_images", detail=f"{detail}; the bound is {bounds.min_images}")
    return Verdict(stage="images", reason="images_opted_out" if counts["opted_out"] else "no_images", detail=detail)


def _make_outcome(decision: ImageDecision) -> ImageOutcome:
    detail = f"{decision.info.width}×{decision.info.height} pixels" if decision.info else None
    # The file's source URLs include the target of a redirect.
    urls = list(dict.fromkeys([*decision.urls, *(decision.info.source_urls if decision.info else ())]))
    return ImageOutcome(urls=urls, outcome=decision.outcome, detail=detail)


def _make_kept_image(decision: ImageDecision) -> KeptImage:
    image = decision.info
    assert image
    return KeptImage(
        url=decision.urls[0],
        alt_text=decision.reference["alt"],
        caption=decision.caption,
        position=decision.reference["position"],
        offset=decision.reference["offset"],
        width=image.width,
        height=image.height,
        format=image.format,
        byte_count=image.byte_count,
        location=image.location,
    )
