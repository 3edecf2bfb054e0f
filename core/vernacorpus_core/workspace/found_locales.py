"""The locales that `curate` found for a plan with `locales: all`, which the later commands use."""

from vernacorpus_core.plan.model import Plan
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_core.workspace.stored_model import StoredModel

FOUND_LOCALES_FILE = "locales.json"


class FoundLocales(StoredModel):
    damage_remedy = "Delete it, and run `vernacorpus curate` again."

    tags: list[str] = []


def apply_found_locales(plan: Plan, workspace: Workspace) -> Plan:
    """Return `plan`, with the locales of the last `curate` if it has `locales: all`."""
    if not plan.has_all_locales:
        return plan
    found_locales = workspace.read(FOUND_LOCALES_FILE, FoundLocales) or FoundLocales()
    return plan.replace_locales(found_locales.tags)
