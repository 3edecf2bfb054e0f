"""Counts what the dataset card and the training-content summary state, from the exported rows."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto

import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.workspace.crawl_status import CRAWLED_FILE_PREFIX
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.decontamination.stage import get_set_names
from vernacorpus_curation.mix.images import count_images, list_member_names
from vernacorpus_curation.stages.runner import read_file
from vernacorpus_curation.stages.select import CONTAMINATED
from vernacorpus_curation.summary import Summary


class Source(StrEnum):
    # The workspace's own crawl.
    CRAWL = auto()
    # A file that was passed to `curate --input`.
    INPUT = auto()


@dataclass(slots=True)
class DateRange:
    """The first and last day of some ISO 8601 values, and the number of values."""

    first: str = ""
    last: str = ""
    count: int = 0

    def add_dates(self, dates: pa.ChunkedArray) -> None:
        if count := len(dates) - dates.null_count:
            bounds = pc.min_max(pc.utf8_slice_codeunits(dates, 0, len("YYYY-MM-DD"))).as_py()
            self.first = min(bounds["min"], self.first or bounds["min"])
            self.last = max(bounds["max"], self.last)
            self.count += count


@dataclass(slots=True)
class SourceFacts:
    documents: int = 0
    tokens: int = 0
    dates: DateRange = field(default_factory=DateRange)
    tokens_by_site: Counter[str] = field(default_factory=Counter)
    # These count documents.
    genres: Counter[str] = field(default_factory=Counter)
    locales: Counter[str] = field(default_factory=Counter)
    files: Counter[str] = field(default_factory=Counter)
    images: int = 0


@dataclass(slots=True)
class ExportFacts:
    """Each count covers both splits, and counts a repeated document once."""

    documents: int = 0
    sources: defaultdict[Source, SourceFacts] = field(default_factory=lambda: defaultdict(SourceFacts))
    # The number of documents with a value, by column.
    filled_columns: Counter[str] = field(default_factory=Counter)
    licenses: Counter[str] = field(default_factory=Counter)
    # The documents whose response headers and markup were checked for opt-outs.
    page_checks: int = 0
    # The documents for which a site file, such as robots.txt, was read before the page was fetched, by file name.
    site_file_checks: Counter[str] = field(default_factory=Counter)
    # When the site's files were last read, by a crawl or an audit.
    site_check_dates: DateRange = field(default_factory=DateRange)
    # The names that images have in a WebDataset sample.
    image_names: set[str] = field(default_factory=set)

    def add_rows(self, table: pa.Table) -> None:
        self.image_names |= list_member_names(table)
        self.documents += len(table)
        self.filled_columns.update({name: len(table) - table[name].null_count for name in table.column_names})
        checked_files = pc.struct_field(table["provenance"], "opt_out_checks")
        self.site_file_checks += _count_values(pc.list_flatten(checked_files))
        has_page_check = pc.greater(pc.list_value_length(checked_files), 0).fill_null(False)
        # A corpus of the first release lacks these three columns.
        if "license" in table.column_names:
            self.licenses += _count_values(table["license"])
        if "page_opt_outs_checked" in table.column_names:
            has_page_check = table["page_opt_outs_checked"]
        if "opt_outs_checked_at" in table.column_names:
            self.site_check_dates.add_dates(table["opt_outs_checked_at"])
        self.page_checks += pc.sum(has_page_check, min_count=0).as_py()
        is_crawled = pc.starts_with(table["file_path"], CRAWLED_FILE_PREFIX)
        for source, mask in ((Source.CRAWL, is_crawled), (Source.INPUT, pc.invert(is_crawled))):
            if len(rows := table if pc.all(mask).as_py() else table.filter(mask)):
                _add_source_rows(self.sources[source], rows)


def _add_source_rows(facts: SourceFacts, table: pa.Table) -> None:
    facts.documents += len(table)
    facts.tokens += pc.sum(table["tokens"]).as_py()
    facts.dates.add_dates(table["date"])
    facts.genres.update(_count_values(table["genre"]))
    facts.locales.update(_count_values(table["locale"]))
    facts.files.update(_count_values(table["file_path"]))
    for row in table.group_by("site", use_threads=False).aggregate([("tokens", "sum")]).drop_null().to_pylist():
        facts.tokens_by_site[row["site"]] += row["tokens_sum"]
    facts.images += int(count_images(table).sum())


def _count_values(column: pa.ChunkedArray) -> Counter[str]:
    return Counter({row["values"]: row["counts"] for row in pc.value_counts(column.drop_null()).to_pylist()})


def count_contaminated(workspace: Workspace, summary: Summary, set_paths: Sequence[str]) -> dict[str, int]:
    """Return the number of documents that each evaluation set rejected."""
    counts = dict.fromkeys(get_set_names(set_paths), 0)
    for file in summary.rejected if counts else ():
        table = read_file(workspace, file, ["reason", "detail"])
        details = table["detail"].filter(pc.equal(table["reason"], CONTAMINATED))
        for name in counts:
            counts[name] += pc.sum(pc.starts_with(details, f"{name}, "), min_count=0).as_py()
    return counts
