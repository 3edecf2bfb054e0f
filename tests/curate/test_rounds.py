import pytest
from support import write_plan

from vernacorpus.arguments import load_plan_and_workspace
from vernacorpus.rounds import RoundRunner
from vernacorpus_core.workspace.crawl_status import LocaleStatus
from vernacorpus_curation.coverage.model import LocaleCoverage

SEARCH_SETTINGS = {"searxng": "http://127.0.0.1:9"}


@pytest.mark.parametrize(
    ("plan_keys", "stopped", "waiting", "expected"),
    [
        ({}, "round", {"round": 50}, True),
        ({}, "unreachable", {"unreachable:timeout": 1, "queued": 50}, True),
        ({}, "unreachable", {"unreachable:timeout": 1, "barren": 50}, False),
        (SEARCH_SETTINGS, "unreachable", {"unreachable:timeout": 1, "barren": 50}, True),
        (SEARCH_SETTINGS, "max_pages", {"max_pages": 50}, False),
    ],
)
def test_one_unreachable_site_does_not_end_a_run_below_its_target(tmp_path, plan_keys, stopped, waiting, expected):
    plan_path = write_plan(tmp_path, ["pl"], **plan_keys)
    plan, workspace = load_plan_and_workspace(plan_path, tmp_path)
    runner = RoundRunner(
        plan_path=str(plan_path), plan=plan, workspace=workspace, workers=None, frontier=None, scheduler=None
    )
    result = LocaleCoverage(met=False, crawl=LocaleStatus(stopped=stopped, waiting=waiting))
    assert runner._can_fetch_more("pl", result) is expected
