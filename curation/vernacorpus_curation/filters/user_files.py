"""The files that change a locale's filters: its calibration and its blocklists."""

from typing import NamedTuple

from vernacorpus_core.plan.model import Plan
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_curation.filters.blocklists import open_blocklists
from vernacorpus_curation.filters.calibration import Calibration, read_calibration


class FilterFiles(NamedTuple):
    """`curation.json` stores a digest of this tuple as JSON, so the order and types of its fields are fixed."""

    calibration: Calibration | None
    blocklist_digests: list[str] | None


def read_filter_files(plan: Plan, workspace: Workspace) -> dict[str, FilterFiles]:
    """Return each locale's files, without loading a profile or parsing a blocklist."""
    blocklists = open_blocklists(plan)
    return {
        locale: FilterFiles(
            calibration=read_calibration(workspace, locale),
            blocklist_digests=[blocklist.digest for blocklist in blocklists.get(locale, ())] or None,
        )
        for locale in plan.locales
    }
