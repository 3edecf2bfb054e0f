"""A site that waits for its request delay does not keep other sites from being crawled."""

from crawling import LoopbackSite, start_crawl, wait_until, write_crawl_plan

SITE_COUNT = 300


def test_every_site_gets_its_first_request_before_any_gets_its_second(tmp_path):
    proxy = LoopbackSite({})
    plan = write_crawl_plan(tmp_path, *(f"http://site{index}.test/" for index in range(SITE_COUNT)), delay=50)
    plan.write_text(f"{plan.read_text()}proxy: {proxy.url}\nexit_check: 'off'\n")
    with start_crawl(plan, tmp_path / "work") as process:
        try:
            wait_until(lambda: len(proxy.log) >= SITE_COUNT or process.poll() is not None)
        finally:
            process.kill()
            proxy.stop()
    expected_urls = {f"http://site{index}.test/robots.txt" for index in range(SITE_COUNT)}
    assert {request.path for request in proxy.log} == expected_urls
