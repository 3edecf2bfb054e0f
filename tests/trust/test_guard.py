"""The address guard, tested directly and against a second loopback server. Certificates and proxy credentials."""

import asyncio
import base64
import gzip
import socket
from ipaddress import ip_address
from urllib.parse import quote

import crawling
import psutil
import pytest
from local_sites import (
    make_page_response,
    make_paragraphs,
    needs_chromium,
    read_locale_status,
    read_stored_texts,
    run_behind_proxy,
    write_proxy_plan,
)
from proxies import ProxiedWeb
from support import read_corpus, read_rejects, run_cli, write_plan

import vernacorpus
from vernacorpus.demo_web.servers import WebResponse
from vernacorpus_core.plan.loader import load_plan
from vernacorpus_crawler.downloader.address_guard import AddressGuard, is_public_address
from vernacorpus_crawler.downloader.fetcher import Fetcher
from vernacorpus_crawler.frontier.entry import FrontierEntry, SkipRequest
from vernacorpus_crawler.job import CrawlJob

PRIVATE_ADDRESSES = """0.0.0.0 10.1.2.3 100.64.0.1
    127.0.0.2 169.254.1.1 172.16.0.1 192.168.0.1 224.0.0.1 255.255.255.255 :: ::1
    fd00::1 fe80::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::7f00:1 2002:c0a8:1::""".split()
PUBLIC_ADDRESSES = ["11.0.0.1", "172.32.0.1", "2a00::1", "::ffff:11.0.0.1", "64:ff9b::b00:1"]


def test_addresses():
    assert [
        address for address in PRIVATE_ADDRESSES + PUBLIC_ADDRESSES if is_public_address(ip_address(address))
    ] == PUBLIC_ADDRESSES


@pytest.fixture
def guard(tmp_path):
    seeds = ["http://127.0.0.1:8001/", "https://intranet.test/"]
    return AddressGuard.from_plan(
        load_plan(write_plan(tmp_path, {"pl": {"seeds": seeds}}, proxy="http://127.0.0.1:8002"))
    )


@pytest.mark.parametrize(
    "host",
    "127.0.0.1:8002 127.0.0.1 127.0.0.2:8001 localhost:8001 a.LOCALHOST. 2130706433 0x7f.1 0177.1 [::1]:8001".split(),
)
def test_only_the_named_host_and_port_are_open(guard, host):
    guard.check_url("http://127.0.0.1:8001/other")
    with pytest.raises(SkipRequest) as refusal:
        guard.check_url(f"http://{host}/")
    assert refusal.value.reason == "private_address"


@pytest.mark.parametrize("url", ["file:///tmp/a", "ftp://127.0.0.1:8001/", "data:text/html,a", "s3://bucket/a"])
def test_only_http_and_https(guard, url):
    with pytest.raises(SkipRequest):
        guard.check_url(url)


def test_resolved_addresses_are_filtered(guard):
    assert guard.filter_addresses("intranet.test", 443, ["10.0.0.1"]) == ["10.0.0.1"]
    assert guard.filter_addresses("mixed.test", 80, ["10.0.0.1", "11.0.0.1"]) == ["11.0.0.1"]
    with pytest.raises(SkipRequest):
        guard.filter_addresses("intranet.test", 80, ["10.0.0.1"])


@pytest.fixture
def servers():
    """Two servers, of which the plan names only the first."""
    sites = crawling.LoopbackSite({"/": crawling.make_page()}), crawling.LoopbackSite({"/": crawling.make_page()})
    yield sites
    for site in sites:
        site.stop()


def test_resolved_address_is_checked(tmp_path, monkeypatch, servers):
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, port, *rest: [(2, 1, 6, "", ("127.0.0.1", port))])
    allowed_url, other = (f"http://name.test:{site.server_port}/" for site in servers)

    async def fetch_both():
        fetcher = Fetcher(
            CrawlJob.from_arguments(str(crawling.write_crawl_plan(tmp_path, allowed_url)), str(tmp_path), (), None)
        )
        try:
            return await asyncio.gather(
                *(fetcher.fetch_entry(FrontierEntry(url, "pl-PL")) for url in (allowed_url, other)),
                return_exceptions=True,
            )
        finally:
            await fetcher.close()

    response, refusal = asyncio.run(fetch_both())
    assert (response.status, refusal.reason, servers[1].log) == (200, "private_address", [])


@pytest.mark.parametrize("render", ["never", pytest.param("always", marks=needs_chromium)])
def test_nothing_leads_to_a_second_server(tmp_path, servers, render):
    site, other = servers
    second_url = other.url
    port = other.server_port
    head = f"""<link rel=alternate hreflang=pl href={second_url}/pl/>
        <link rel=alternate type=application/rss+xml href={second_url}/feed>
        <meta http-equiv=refresh content="30; url={second_url}/next"><link rel=preconnect href={second_url}>
        <script src={second_url}/a.js></script>
        <script>fetch("{second_url}/data"); fetch("/moved"); new WebSocket("ws://127.0.0.1:{port}/")</script>"""
    links = [second_url, f"http://localhost:{port}/", f"http://0x7f.1:{port}/", "/moved", "/next.html"]
    site.pages |= {
        "/": crawling.make_page(links, head)
        + f"<img src={second_url}/a.png width=600 height=400><iframe src={second_url}/frame></iframe>",
        "/next.html": crawling.make_page(),
        "/robots.txt": f"Sitemap: {second_url}/sitemap.xml\nSitemap: /index.xml",
        "/index.xml": f"<sitemapindex><sitemap><loc>{second_url}/inner.xml</loc></sitemap></sitemapindex>",
        **dict.fromkeys(("/moved", "/ai.txt"), lambda: (302, {"Location": f"{second_url}/"}, "")),
    }
    crawling.run_crawl(crawling.write_crawl_plan(tmp_path, site, f"{site.url}/moved", render=render), tmp_path / "work")
    assert not other.log and crawling.read_crawl_status(tmp_path / "work")["skipped"]["private_address"] >= 2
    assert crawling.read_stored_urls(tmp_path / "work") == [f"{site.url}/", f"{site.url}/next.html"]


def test_an_image_on_a_second_server_is_not_fetched(tmp_path, servers):
    site, other = servers
    site.pages["/"] = crawling.make_page().replace("</p>", f"</p><img src={other.url}/a.jpg width=600 height=400>", 1)
    locale = {"target": {"documents": 5}, "seeds": [site.url], "recipe": "interleaved"}
    plan = write_plan(tmp_path, {"pl-PL": locale}, crawl={"delay": 0, "render": "never"})
    assert run_cli("run", plan, "--workspace", tmp_path).returncode == 0
    assert not other.log and crawling.read_crawl_status(tmp_path)["skipped"]["private_address"] == 1


@pytest.mark.parametrize("proxy", ["direct", "http://gate.test:1", "socks5://gate.test:1"])
def test_failed_dns_lookup_is_attributed_to_its_host(tmp_path, monkeypatch, proxy):
    def fail_dns_lookup(*_, **__):
        raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")

    monkeypatch.setattr(socket, "getaddrinfo", fail_dns_lookup)
    plan = write_plan(
        tmp_path, {"pl-PL": {"seeds": ["http://a.test/"]}}, proxy=proxy, crawl={"render": "never"}, exit_check="off"
    )
    expected_reason = "dns_failure" if proxy == "direct" else "offline"
    assert f"1 {expected_reason}" in vernacorpus.check(plan, workspace=tmp_path)["pl-PL"].problems[0]


def test_a_crawl_listens_on_no_port(tmp_path, servers):
    def handle_request():
        states.extend(connection.status for connection in psutil.Process(process.pid).net_connections())
        return 200, {}, crawling.make_page()

    site = servers[0]
    states = []
    site.pages["/"] = handle_request
    process = crawling.start_crawl(crawling.write_crawl_plan(tmp_path, site), tmp_path / "work")
    crawling.wait_for_crawl(process)
    assert psutil.CONN_ESTABLISHED in states and psutil.CONN_LISTEN not in states


SECRET = "tajne/haslo@7"


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_behind_a_proxy(tmp_path, scheme):
    """Private addresses are not requested, certificates are verified, and the credentials do not leak."""

    def handle_request(request):
        proxy_url = f"http://127.0.0.1:{web.proxy_ports['http']}/"
        if request.path == "/moved":
            return WebResponse(status=302, headers={"Location": proxy_url})
        return (
            make_page_response(f"{make_paragraphs('pl-PL')}<pre>{request.headers}</pre>")
            if request.path == "/"
            else WebResponse(status=404)
        )

    seeds = ["http://a.test/", "https://a.test/", "http://a.test/moved", "https://forged.test/"]
    with ProxiedWeb(handle_request, tmp_path, ["a.test"], SECRET) as web:
        plan = write_proxy_plan(web, tmp_path, {"pl-PL": seeds}, scheme, {"render": "never"}, exit_check="off")
        plan.write_text(plan.read_text().replace("${PROXY_PASSWORD}", quote(SECRET, safe="")))
        results = [run_behind_proxy(web, "run", plan)]
        assert {url for _, url in read_stored_texts(tmp_path)} == set(seeds[:2])
        assert "bad_certificate" in str(read_locale_status(tmp_path, "pl-PL"))
        web.password = "changed"
        results.append(run_behind_proxy(web, "check", plan))
    assert [result.returncode for result in results] == [0, 2] and "proxy_auth" in results[1].stdout
    assert set(web.targets) == {"a.test", "forged.test", "proxy-check.invalid"}
    assert {request.host for request in web.request_log} == {"a.test"}
    workspace_directory = tmp_path / "work"
    files = [path for path in workspace_directory.rglob("*") if path.is_file()]
    stored_bytes = b"".join(
        gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in files
    )
    stored_bytes += str(
        [
            read_corpus(workspace_directory),
            read_rejects(workspace_directory),
            results,
            [str(request.headers) for request in web.request_log],
        ]
    ).encode()
    for secret_form in (b"tajne", b"me-country", base64.b64encode(f"me-country-pl:{SECRET}".encode())):
        assert secret_form not in stored_bytes
