"""A locale's calibrated profile, as the workspace stores it."""

from typing import Any, ClassVar

from pydantic import Field

from vernacorpus_core.errors import UserError
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_core.workspace.stored_model import StoredModel
from vernacorpus_curation.filters.machine.model import StoredMachineModel
from vernacorpus_curation.filters.scorer import Scorer

# Increment it when an existing measurement or the feature hash changes, because stored weights cannot be migrated.
FORMAT_VERSION = 1


def _drop_language_score_terms(fields: dict[str, Any]) -> dict[str, Any]:
    """A scorer of format version 1 was fitted on the scores of another language identifier, whose scale differs."""
    if scorer := fields.get("scorer"):
        for name in ("language_score", "whole_page_score"):
            scorer["terms"].pop(name, None)
    return fields


class _CalibrationHeader(StoredModel):
    migrations: ClassVar = [_drop_language_score_terms]
    damage_remedy = "Restore it from a copy, or run `vernacorpus calibrate` on the labels again."

    format: int


class Calibration(_CalibrationHeader):
    format: int = FORMAT_VERSION
    # The number of labels.
    labels: int
    # Cross-validated accuracy of the shipped profile and of this one.
    accuracy_before: float
    accuracy_after: float
    # Only the bounds that differ from the shipped profile's.
    bounds: dict[str, float]
    scorer: Scorer | None = None
    # Omitted when absent, which preserves the digest of a calibration that was stored without this field.
    machine_model: StoredMachineModel | None = Field(None, exclude_if=lambda model: model is None)


def get_calibration_file(locale: str) -> str:
    return f"profiles/{locale}.json"


def read_calibration(workspace: Workspace, locale: str) -> Calibration | None:
    file_name = get_calibration_file(locale)
    header = workspace.read(file_name, _CalibrationHeader)
    if header is None:
        return None
    if header.format != FORMAT_VERSION:
        raise UserError(
            f"{workspace.path(file_name)} has format {header.format}, and this vernacorpus reads {FORMAT_VERSION}. "
            f"Run `vernacorpus calibrate --locale {locale}` on the labels again, or delete the file."
        )
    return workspace.read(file_name, Calibration)
