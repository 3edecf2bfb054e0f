import ast
from pathlib import Path

import pytest

import vernacorpus_crawler
import vernacorpus_curation
from vernacorpus_core.plan.rule_table import RULES
from vernacorpus_core.workspace.reasons import ReasonCategory, get_reason, is_opt_out

# The index of the reason among the positional arguments of each function that takes one.
REASON_ARGUMENT_INDEXES = {"SkipRequest": 0, "RetryRequest": 0, "set_rejection": 1}
REASON_VARIABLE_NAMES = {"reason", "drop_reason", "fault", "signal"}
# Scrapy also calls the cause of closing a spider a reason.
SCRAPY_CLOSE_REASONS = {"shutdown"}


def get_name(node):
    return getattr(node, "id", None) or getattr(node, "attr", None)


def iter_strings(node):
    """Yield each string that the expression `node` can evaluate to, with 500 in place of an f-string's fields."""
    match node:
        case ast.Constant(value=str(value)) if value:
            yield value
        case ast.JoinedStr(values=[ast.Constant(), *_]):
            yield "".join(part.value if isinstance(part, ast.Constant) else "500" for part in node.values)
        case ast.IfExp():
            yield from iter_strings(node.body)
            yield from iter_strings(node.orelse)
        case ast.BoolOp():
            for operand in node.values:
                yield from iter_strings(operand)


def iter_reason_literals(tree):
    """Yield the strings that are passed or assigned as a reason, or returned by a function named *_reason."""
    for node in ast.walk(tree):
        match node:
            case ast.keyword() if node.arg in REASON_VARIABLE_NAMES:
                yield from iter_strings(node.value)
            case ast.Assign() if get_name(node.targets[0]) in REASON_VARIABLE_NAMES:
                yield from iter_strings(node.value)
            case ast.Call() if (index := REASON_ARGUMENT_INDEXES.get(get_name(node.func))) is not None:
                for argument in node.args[index : index + 1]:
                    yield from iter_strings(argument)
            case ast.FunctionDef() if node.name.endswith(("_reason", "_cause", "_fault")):
                for statement in ast.walk(node):
                    if isinstance(statement, ast.Return):
                        yield from iter_strings(statement.value)


def test_every_reason_in_the_source_is_registered():
    paths = [
        path
        for package in (vernacorpus_crawler, vernacorpus_curation)
        for path in Path(*package.__path__).rglob("*.py")
    ]
    paths_by_reason = {name: path.name for path in paths for name in iter_reason_literals(ast.parse(path.read_bytes()))}
    assert {"robots", "bot_wall", "no_variety_evidence", "no_text"} <= paths_by_reason.keys()
    unregistered = {name for name in paths_by_reason if get_reason(name).category is ReasonCategory.UNKNOWN}
    assert {name: paths_by_reason[name] for name in unregistered - SCRAPY_CLOSE_REASONS} == {}


def test_every_filter_rule_is_registered():
    assert {get_reason(rule.name).category for rule in RULES} == {ReasonCategory.FILTER}


@pytest.mark.parametrize(
    "name", ["robots", "payment_required", "noai", "opt_out:noai", "opt_out:future", "opt_out_pictures:noimageai"]
)
def test_opt_outs(name):
    assert is_opt_out(name)


@pytest.mark.parametrize("name", [None, "", "robots_http_503", "excluded", "crawl_delay", "bot_wall", "http_403"])
def test_other_reasons_are_not_opt_outs(name):
    assert not is_opt_out(name)
