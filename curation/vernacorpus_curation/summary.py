"""The result of the last `curate`. It is written last, and every later command starts from it."""

from collections.abc import Sequence
from typing import ClassVar, Self

import pyarrow as pa
import xxhash
from pydantic import BaseModel
from pydantic_core import to_json

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.plan.sections.dedup import PlanDedup
from vernacorpus_core.plan.sections.language import PlanLanguage
from vernacorpus_core.plan.sections.selection import PlanSelection
from vernacorpus_core.text.tokens import get_token_unit_name
from vernacorpus_core.workspace.needs import CorpusSize
from vernacorpus_core.workspace.removal import RemovalPolicy
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_core.workspace.stored_model import StoredModel
from vernacorpus_curation.decontamination.files import list_evaluation_files
from vernacorpus_curation.filters.user_files import read_filter_files
from vernacorpus_curation.stages.runner import StageFile, is_intact, make_damaged_file_error, read_file

SUMMARY_FILE = "curation.json"


class PublishedFile(StageFile, frozen=True):
    """A stage file whose name is serialized too."""

    name: str


class SettingsDigests(BaseModel):
    """Digests of the plan's settings, which show later whether the corpus still follows the plan."""

    # The unit of token counts.
    unit: str
    pii: str
    removals: str
    # The language, filter and dedup settings, by locale.
    rules: dict[str, str]

    @classmethod
    def from_plan(cls, plan: Plan, workspace: Workspace, policy: RemovalPolicy) -> Self:
        filter_files = read_filter_files(plan, workspace)
        shared_keys = (
            *PlanLanguage.model_fields,
            *PlanDedup.model_fields,
            *PlanSelection.model_fields,
            "filters",
            "taggers",
            "text_format",
            "page_types",
        )
        shared_rules = plan.dump_portable_settings(dict.fromkeys(shared_keys, True))
        if file_sizes := _list_compared_file_sizes(plan):
            shared_rules["file_sizes"] = file_sizes
        locale_rules = plan.dump_portable_settings({"locales": {"__all__": {"filters", "recipe"}}})["locales"]
        return cls(
            unit=get_token_unit_name(plan.tokenizer),
            pii=_hash_json(plan.pii),
            removals=policy.digest,
            rules={
                tag: _hash_json([shared_rules, locale_rules.get(tag, {}), filter_files[tag]]) for tag in plan.locales
            },
        )

    def list_changed_locales(self, summary: Summary) -> list[str]:
        """Return the locales that are new, or whose rules differ from those that `summary` was built with."""
        return [tag for tag, digest in self.rules.items() if summary.settings.rules.get(tag) != digest]

    def require_same_unit(self, summary: Summary) -> None:
        if self.unit != summary.settings.unit:
            raise UserError(
                f"The plan counts tokens in {self.unit}, but the corpus was counted in {summary.settings.unit}. "
                "Run `vernacorpus curate`."
            )


class RefreshSummary(BaseModel):
    """The content pages that have been added, edited and deleted since the last refresh started."""

    new: int
    changed: int
    gone: int
    # By host, the missing pages that stay because they were most of their site.
    kept_missing: dict[str, int] = {}

    def format_lines(self) -> list[str]:
        return [
            f"Pages since the last refresh started: {self.new:,} new, {self.changed:,} changed, {self.gone:,} gone.",
            *(
                f"Most of {host} went missing in one refresh, so its {count:,} missing pages are kept. "
                "If the site has changed its addresses, update its seed. To remove the pages, add them to `exclude`."
                for host, count in self.kept_missing.items()
            ),
        ]


class Summary(StoredModel):
    """The files and counts of a curated corpus."""

    damage_remedy: ClassVar[str] = "Delete it, and run `vernacorpus curate`."

    settings: SettingsDigests
    corpus: list[PublishedFile] = []
    rejected: list[PublishedFile] = []
    # Files of `RemovedParagraph` rows, and the number of those rows by locale and reason.
    removed_paragraph_files: list[PublishedFile] = []
    removed_paragraphs: dict[str, dict[str, int]] = {}
    # Counts by `publish.TALLY_KEYS`. Kept documents have a null stage.
    tally: PublishedFile
    # The number of input records. A bilingual record gives two documents, so `kept` and `rejects` can sum to more.
    records: int = 0
    kept: int = 0
    # Kept documents whose site's opt-out files were never read, and those that have no URL to check.
    unchecked: int = 0
    without_url: int = 0
    # Rejected documents by "stage/reason".
    rejects: dict[str, int] = {}
    # The size of each locale's corpus, now and before the last run that changed anything.
    locales: dict[str, CorpusSize] = {}
    previous: dict[str, CorpusSize] = {}
    # Pages that the crawl had stored, by locale.
    crawled: dict[str, int] = {}
    # Documents by language and script, including languages that are not in the plan.
    languages: dict[str, int] = {}
    # Images by locale and outcome, such as "kept" or "absent".
    images: dict[str, dict[str, int]] = {}
    # For a plan with an interleaved locale: the `records` that are images, and the files of `ImageTrace` rows.
    image_records: int = 0
    image_trace_files: list[PublishedFile] = []
    # The file, position and error of the first few broken records.
    broken: list[str] = []
    notes: list[str] = []
    refresh: RefreshSummary | None = None

    @classmethod
    def load(cls, workspace: Workspace) -> Self:
        if summary := workspace.read(SUMMARY_FILE, cls):
            return summary
        raise UserError(f"Nothing has been curated in {workspace.root}. Run `vernacorpus run` or `curate` first.")

    def has_current_images(self, policy: RemovalPolicy) -> bool:
        """Only curation knows every URL that an image came through, so it alone can apply a new `policy` to images."""
        return self.settings.removals == policy.digest

    def read_tally(self, workspace: Workspace) -> pa.Table:
        return read_file(workspace, self.tally)


def require_intact_files(workspace: Workspace, files: Sequence[StageFile]) -> None:
    """Raise `UserError` if a file is missing or changed. Remote files are compared by size, to save a download."""
    directories = {file.name.rpartition("/")[0] for file in files}
    sizes = {name: size for directory in directories for name, size in workspace.list_file_sizes(directory).items()}
    for file in files:
        if sizes.get(file.name) != file.size or not (workspace.is_remote or is_intact(workspace, file)):
            raise make_damaged_file_error(workspace, file)


def _list_compared_file_sizes(plan: Plan) -> list[int]:
    """Sizes show that an evaluation set has changed, and unlike modification times they are equal in a copy."""
    return [file.stat().st_size for path in plan.decontaminate for file in list_evaluation_files(path)]


def _hash_json(value: object) -> str:
    return xxhash.xxh3_64_hexdigest(to_json(value))
