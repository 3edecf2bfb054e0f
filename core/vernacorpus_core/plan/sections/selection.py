"""The `licenses` and `decontaminate` keys, which leave out documents for reasons other than their quality."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from vernacorpus_core.plan.sections.base import OneOrMore, PlanPath, Section
from vernacorpus_core.text.license_names import CC_FAMILIES, PUBLIC_DOMAIN, parse_cc_license, parse_license_value


def _parse_license_name(raw_value: str) -> str:
    identifier = parse_license_value(raw_value)
    if not identifier or (identifier.startswith(("cc", "by", "creative")) and not parse_cc_license(identifier)):
        names = ", ".join([*CC_FAMILIES, PUBLIC_DOMAIN])
        raise ValueError(f"'{raw_value}' is not a licence. Use one of {names}, or an identifier such as mit.")
    return identifier


def _require_local_path(raw_value: object) -> object:
    if "://" in str(raw_value):
        raise ValueError("give a local file, directory or pattern. Download a remote one first.")
    return raw_value


LocalPaths = Annotated[tuple[Annotated[PlanPath, BeforeValidator(_require_local_path)], ...], OneOrMore]


class PlanSelection(Section):
    """Keys at the top of the plan."""

    # If it is empty, every document stays.
    licenses: Annotated[tuple[Annotated[str, AfterValidator(_parse_license_name)], ...], OneOrMore] = ()
    decontaminate: LocalPaths = ()
