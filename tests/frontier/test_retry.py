"""Which failures count against a URL, against its origin, or as an outage of our own connection."""

import time

import pytest

from vernacorpus_crawler.downloader.retry import RetryPolicy
from vernacorpus_crawler.frontier.entry import FrontierEntry, RetryRequest


def make_entries(count):
    return [FrontierEntry(url=f"http://site{index}.test/", locale="pl") for index in range(count)]


def record_failures(policy, entry, error, count):
    results = []
    for _ in range(count):
        results.append(policy.record_failure(entry, error, time.monotonic()))
        entry = results[-1].entry
    return results


def test_an_outage_pauses_the_crawl_and_counts_no_attempts():
    policy = RetryPolicy()
    (entry,) = make_entries(1)
    policy.record_success(entry)
    results = record_failures(policy, entry, RetryRequest("offline"), 50)
    assert policy.is_offline
    assert {(result.state, result.entry.attempts) for result in results} == {("waiting", 0)}
    policy.record_success(entry)
    assert not policy.is_offline
    assert policy.get_deferral(entry) is None


@pytest.mark.parametrize(
    ("reason", "site_count", "is_outage"),
    [("proxy_unreachable", 1, True), ("timeout", 8, True), ("timeout", 2, False), ("dns_failure", 2, True)],
)
def test_failures_of_the_proxy_or_of_many_working_sites_are_an_outage(reason, site_count, is_outage):
    policy = RetryPolicy()
    entries = make_entries(site_count)
    for entry in entries:
        policy.record_success(entry)
    for entry in entries:
        policy.record_failure(entry, RetryRequest(reason), time.monotonic())
    assert policy.is_offline == is_outage


@pytest.mark.parametrize("reason", ["dns_failure", "offline"])
def test_hosts_that_have_never_responded_are_no_outage(reason):
    policy = RetryPolicy()
    working_entry, *broken_entries = make_entries(20)
    policy.record_success(working_entry)
    for entry in broken_entries:
        assert record_failures(policy, entry, RetryRequest(reason), 4)[-1].state == "parked"
    assert not policy.is_offline


def test_a_name_server_that_fails_while_other_sites_respond_is_no_outage():
    policy = RetryPolicy()
    working_entry, broken_entry = make_entries(2)
    policy.record_success(broken_entry)
    record_failures(policy, broken_entry, RetryRequest("dns_failure"), 1)
    policy.record_success(working_entry)
    assert record_failures(policy, broken_entry, RetryRequest("dns_failure"), 4)[-1].state == "parked"
    assert not policy.is_offline


@pytest.mark.parametrize("reason", ["out_of_resources", "proxy_error"])
def test_our_own_faults_never_skip_a_url(reason):
    (entry,) = make_entries(1)
    results = record_failures(RetryPolicy(), entry, RetryRequest(reason, "url"), 10)
    assert {(result.state, result.entry.attempts) for result in results} == {("waiting", 0), ("parked", 0)}
