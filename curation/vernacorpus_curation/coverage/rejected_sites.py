"""Lists the sites of which nothing was kept because they count as machine-made."""

from collections import Counter, defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from vernacorpus_core.workspace.reasons import MACHINE_MADE_REASONS
from vernacorpus_core.workspace.removal import RemovalPolicy
from vernacorpus_curation.coverage.model import RejectedSite
from vernacorpus_curation.stages.tally import sum_tally

_MAX_LISTED_SITES = 50
_MIN_DOCUMENTS = 2


def list_rejected_sites(tally: pa.Table, tag: str, policy: RemovalPolicy) -> dict[str, RejectedSite]:
    """Return the locale's largest such sites first. Sites that are excluded or withdrawn are left out."""
    rows = tally.filter((pc.field("locale") == tag) & pc.field("site").is_valid())
    kept_sites = rows["site"].filter(pc.is_null(rows["stage"])).combine_chunks()
    rejected_rows = rows.filter(pc.field("reason").isin(MACHINE_MADE_REASONS) & ~pc.field("site").isin(kept_sites))
    counts_by_site: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in sum_tally(rejected_rows, "site", "reason").sort_by("reason").to_pylist():
        counts_by_site[row["site"]][row["reason"]] = row["documents"]
    sites: dict[str, RejectedSite] = {}
    for site, counts in sorted(counts_by_site.items(), key=lambda item: (-item[1].total(), item[0])):
        if len(sites) == _MAX_LISTED_SITES or counts.total() < _MIN_DOCUMENTS:
            break
        if not policy.find_removal([f"http://{site}/", f"https://{site}/"]):
            sites[site] = RejectedSite(
                documents=counts.total(),
                reason=counts.most_common(1)[0][0],
                plan_key=f"translations: {{human_sites: [{site}]}}",
            )
    return sites
