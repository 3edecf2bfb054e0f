"""The frontier's part of `purge`, and what happens when the files in crawl/ are lost."""

import shutil
import uuid

import pytest
from crawling import (
    list_page_urls,
    make_page,
    make_pages,
    read_crawl_status,
    read_stored_urls,
    run_crawl,
    start_crawl,
    wait_for_crawl,
    wait_until,
    write_crawl_plan,
)

from vernacorpus_core.errors import UserError
from vernacorpus_core.plan.loader import load_plan
from vernacorpus_core.workspace.storage import Workspace
from vernacorpus_crawler.frontier.purging import open_for_purge
from vernacorpus_crawler.recovery import sync_crawl_state


def load_workspace(plan_path, workspace_path):
    plan = load_plan(plan_path)
    return plan, Workspace.from_plan(plan, workspace_path)


def test_a_crawl_and_a_purge_exclude_each_other(serve_site, frontier_address, tmp_path, workspace_path):
    site = serve_site(make_pages(1000))
    plan_path = write_crawl_plan(tmp_path, site, name=uuid.uuid4().hex, delay=0.1)
    plan, workspace = load_workspace(plan_path, workspace_path)
    options = ["--frontier", frontier_address] if frontier_address else []
    process = start_crawl(plan_path, workspace_path, *options)
    try:
        wait_until(lambda: site.log and read_crawl_status(workspace_path) and list(workspace_path.glob("crawl/open/*")))
        with pytest.raises(UserError, match="is running"), open_for_purge(plan, workspace, frontier_address):
            pass
    finally:
        process.kill()
        process.communicate()
    with open_for_purge(plan, workspace, frontier_address) as session:
        assert "`purge` is running" in wait_for_crawl(start_crawl(plan_path, workspace_path, *options), 2)
        session.recover_warc_files()
    assert not list(workspace_path.glob("crawl/open/*"))


def test_purged_pages_are_fetched_again_only_when_their_removal_is_lifted(serve_site, tmp_path, workspace_path):
    site = serve_site(make_pages(3))
    excluded_url = f"{site.url}/b.html"
    withdrawn_url = f"{site.url}/c.html"
    plan_path = write_crawl_plan(tmp_path, site, max_pages=3)
    run_crawl(plan_path, workspace_path)
    site.pages["/robots.txt"] = "User-agent: GPTBot\nDisallow: /c.html"
    plan_path.write_text(f"{plan_path.read_text()}exclude: ['{excluded_url}']\n")
    with open_for_purge(*load_workspace(plan_path, workspace_path)) as session:
        session.mark_purged([(excluded_url, "pl-PL", excluded_url)] * 2)
        session.mark_purged([(excluded_url, "pl-PL", excluded_url)])
    run_crawl(plan_path, workspace_path, "--refresh")
    with open_for_purge(*load_workspace(plan_path, workspace_path)) as session:
        session.mark_purged([(withdrawn_url, "pl-PL", withdrawn_url)])
    assert site.count_requests_by_path()["/b.html"] == 1

    run_crawl(write_crawl_plan(tmp_path, site, max_pages=3), workspace_path)
    status = read_crawl_status(workspace_path)
    assert (status["found"], status["stored"], status["skipped"]) == (3, 2, {"purged": 1})
    assert [opt_out["url"] for opt_out in read_crawl_status(workspace_path, None)["withdrawn"]] == [withdrawn_url]

    del site.pages["/robots.txt"]
    run_crawl(plan_path, workspace_path, "--refresh")
    status = read_crawl_status(workspace_path)
    assert (status["found"], status["stored"], status["skipped"]) == (3, 3, {})
    # This test deletes no records, so each page that was fetched again has two.
    assert read_stored_urls(workspace_path) == sorted([*list_page_urls(site), excluded_url, withdrawn_url])


def test_withdrawals_survive_the_loss_of_any_file_but_the_frontier(serve_site, tmp_path, workspace_path):
    site = serve_site({"/": make_page()})
    plan_path = write_crawl_plan(tmp_path, site)
    run_crawl(plan_path, workspace_path)
    site.headers["X-Robots-Tag"] = "noai"
    run_crawl(plan_path, workspace_path, "--refresh")
    expected = read_crawl_status(workspace_path, None)["withdrawn"]
    assert len(expected) == 1
    plan, workspace = load_workspace(plan_path, workspace_path)
    status_path = workspace_path / "crawl/status.json"
    marker_path = workspace_path / "crawl/frontier.json"

    for paths in ([status_path], [status_path, marker_path]):
        for damage_file in (lambda path: path.unlink(), lambda path: path.write_text("{")):
            for path in paths:
                damage_file(path)
            sync_crawl_state(plan, workspace)
            assert read_crawl_status(workspace_path, None)["withdrawn"] == expected

    for path in workspace_path.glob("crawl/frontier.*"):
        path.unlink()
    assert "Cannot find the frontier" in wait_for_crawl(start_crawl(plan_path, workspace_path), 2)
    assert read_crawl_status(workspace_path, None)["withdrawn"] == expected

    shutil.rmtree(workspace_path / "crawl")
    with pytest.raises(UserError, match="opted out are unknown"):
        sync_crawl_state(plan, workspace)
