"""Reads a plan from YAML. Errors give the line, the cause and the remedy."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from vernacorpus_core.errors import UserError, suggest_choice
from vernacorpus_core.plan.locales import read_locale
from vernacorpus_core.plan.model import Plan
from vernacorpus_core.plan.sections.base import normalise_key

_MAPPING_REQUIRED = "this takes keys and values, such as `target: {tokens: 50M}`. Check the indentation."
_DATA_SUFFIXES = {".warc", ".wet", ".jsonl", ".parquet"}
_MESSAGES_BY_ERROR_TYPE = {
    "model_type": _MAPPING_REQUIRED,
    "dict_type": _MAPPING_REQUIRED,
    "too_short": "this is empty. Add an entry.",
}


def load_plan(path: str | os.PathLike[str]) -> Plan:
    file = Path(path)
    if _DATA_SUFFIXES.intersection(file.suffixes[-2:]) and file.suffix not in (".yaml", ".yml"):
        raise UserError(f"{file} is data, not a plan. Name the plan first: vernacorpus curate plan.yaml --input {file}")
    try:
        root = yaml.compose(file.read_bytes(), yaml.SafeLoader)
        data = _convert_node(root) if root else None
    except OSError as error:
        raise UserError(f"Cannot read the plan {file}: {error.strerror}. `vernacorpus init` writes one.") from None
    except yaml.MarkedYAMLError as error:
        raise UserError(f"{file}, {_describe_syntax_error(error)}") from None
    except yaml.reader.ReaderError as error:
        raise UserError(f"{file} is not UTF-8 text at byte {error.position}. Save it as UTF-8.") from None
    except RecursionError:
        raise UserError(f"{file} is nested too deeply. Remove the alias that contains itself.") from None
    if not isinstance(data, dict):
        raise UserError(f"{file}, line 1: a plan needs the keys `name` and `locales`. `vernacorpus init` writes one.")
    try:
        return Plan.model_validate(data, context={"directory": file.resolve().parent})
    except ValidationError as error:
        messages = []
        for details in error.errors():
            line_number = _find_line_number(root, _get_error_location(details))
            messages.append(f"{file}, line {line_number}: {describe_validation_error(details)}")
        raise UserError("\n".join(messages)) from None


def describe_validation_error(error: ErrorDetails) -> str:
    """Return the cause and the remedy of one validation error."""
    key_path = ".".join(str(part) for part in error["loc"] if isinstance(part, str) and part != "[key]")
    if error["type"] == "missing":
        return f"`{key_path}` is missing. Add it."
    if error["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", error["ctx"]["expected"])
        message = f"'{error['input']}' is not a choice here. {suggest_choice(str(error['input']), choices)}"
    else:
        message = _MESSAGES_BY_ERROR_TYPE.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    return f"{key_path}: {message}" if key_path else message


def _get_error_location(error: ErrorDetails) -> Sequence[str | int]:
    return (*error["loc"], error["ctx"]["key"]) if error["type"] == "key" else error["loc"]


def _describe_syntax_error(error: yaml.MarkedYAMLError) -> str:
    # PyYAML's own message quotes the line, which may hold a proxy password.
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    if "'\\t'" in (error.problem or ""):
        return f"line {line}: YAML does not allow a tab here. Use spaces."
    remedy = error.note or "Check the indentation, start any title with #, and quote values that hold : or {."
    return f"line {line}: {error.problem}. {remedy}"


def _convert_node(node: yaml.Node) -> Any:
    """Convert a YAML node to dicts, lists and strings. Scalars are not typed, so that `no` stays Norwegian."""
    if isinstance(node, yaml.SequenceNode):
        return [item for item in map(_convert_node, node.value) if item is not None]
    if not isinstance(node, yaml.MappingNode):
        return None if node.tag.endswith(":null") else node.value
    inherited: dict[str, Any] = {}
    mapping: dict[str, Any] = {}
    previous_key = ""
    previous_end_index = -2
    for key, value in node.value:
        name = str(key.value)
        converted = _convert_node(value)
        if key.tag.endswith(":merge"):
            for base in converted if isinstance(converted, list) else [converted]:
                inherited = (base if isinstance(base, dict) else {}) | inherited
        elif converted is None and name[:1].isdigit() and key.start_mark.index == previous_end_index + 1:
            # In {tokens: 50,000,000} YAML takes each group of digits for another key.
            mapping[previous_key] = f"{mapping[previous_key]},{name}"
            previous_end_index = key.end_mark.index
        elif name in mapping:
            raise yaml.MarkedYAMLError(
                problem=f"'{name}' is given twice", problem_mark=key.start_mark, note="Keep one."
            )
        else:
            mapping[name] = converted
            previous_key = name
            previous_end_index = value.end_mark.index
    return inherited | mapping


def _find_line_number(node: Any, location: Sequence[str | int]) -> int:
    line: int = node.start_mark.line
    for step in location:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode):
            exact_pairs = [pair for pair in node.value if pair[0].value == step]
            equivalent_pairs = [pair for pair in node.value if _is_same_key(str(pair[0].value), str(step))]
            if pairs := exact_pairs or equivalent_pairs:
                key, node = pairs[0]
                line = key.start_mark.line
    return line + 1


def _is_same_key(raw_key: str, name: str) -> bool:
    return normalise_key(raw_key) == name or str(read_locale(raw_key)) == name
