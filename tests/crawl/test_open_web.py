"""Malformed responses, older TLS servers, the limit on open files, and proxies that answer for themselves."""

import asyncio
import errno
import gzip
import resource
import socket
import ssl
import subprocess
import sys
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

import pytest
import trustme
from crawling import make_page, read_crawl_status, read_stored_urls, write_crawl_plan
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from scrapy import Request

from vernacorpus_crawler.downloader.address_guard import AddressGuard
from vernacorpus_crawler.downloader.http_client import HttpClient
from vernacorpus_crawler.downloader.identity import Identity
from vernacorpus_crawler.downloader.messages import BodyLimits, get_header
from vernacorpus_crawler.frontier.entry import RetryRequest

BODY = b"<p>Dzien dobry"
CONTENT_LENGTH = b"Content-Length: %d" % len(BODY)
CHUNKED_BODY = b"%x\r\n%s\r\n0\r\n\r\n" % (len(BODY), BODY)


def format_response(*header_lines, status=200, body=BODY):
    has_framing = any(line.lower().startswith((b"content-length", b"transfer-encoding")) for line in header_lines)
    framing_lines = [] if has_framing else [b"Content-Length: %d" % len(body)]
    return b"\r\n".join([b"HTTP/1.1 %d Status" % status, *header_lines, *framing_lines, b"", body])


@asynccontextmanager
async def serve_raw(handle_request, tls_context=None):
    """Yield the port of a keep-alive server that sends `handle_request(request_target)`, a list of TCP segments."""

    async def handle_connection(reader, writer):
        with suppress(asyncio.IncompleteReadError, OSError):
            while True:
                request_head = await reader.readuntil(b"\r\n\r\n")
                for segment in handle_request(request_head.split()[1].decode()):
                    writer.write(segment)
                    await asyncio.sleep(0.001)
        writer.close()

    async with await asyncio.start_server(handle_connection, "127.0.0.1", 0, ssl=tls_context) as server:
        try:
            yield server.sockets[0].getsockname()[1]
        finally:
            server.abort_clients()


def download_twice(segments, tls_context=None):
    """Return the second response, which reuses the connection if possible, or the reason for a retry."""

    async def download():
        guard = AddressGuard()
        client = HttpClient(guard)
        identity = Identity(locale="pl", user_agent="test", accept_language="pl")
        async with serve_raw(lambda _: segments, tls_context) as port:
            url = f"{'https' if tls_context else 'http'}://127.0.0.1:{port}/"
            guard.allow_endpoint(url)
            try:
                first_response = await client.send_request(Request(url), identity, BodyLimits())
                assert first_response.body == BODY
                return await client.send_request(Request(url), identity, BodyLimits())
            except RetryRequest as error:
                return error.reason
            finally:
                await client.close()

    return asyncio.run(download())


NOAI = b"X-Robots-Tag: noai"
ACCEPTED_RESPONSES = {
    "repeated length": format_response(NOAI, CONTENT_LENGTH, CONTENT_LENGTH),
    "length list": format_response(NOAI, CONTENT_LENGTH + b", %d" % len(BODY)),
    "length with chunked": format_response(
        NOAI, b"Content-Length: 3", b"Transfer-Encoding: Chunked", body=CHUNKED_BODY
    ),
    "repeated chunked": format_response(NOAI, *[b"Transfer-Encoding: chunked"] * 2, body=CHUNKED_BODY),
    "space in a name": format_response(b"X Powered By: PHP", b"X-Robots-Tag : noai"),
    "line without a colon": format_response(b"warning", b"X-Note: a\0b", b"X-Robots-Tag:", b" noai"),
    "repeated type": format_response(NOAI, *[b"Content-Type: text/html"] * 2),
    "200 headers": format_response(*(b"X-%d: 1" % index for index in range(200)), NOAI),
    "bytes after the body": format_response(NOAI) + b"<!-- served in 3 ms -->",
    "bytes after the last chunk": format_response(NOAI, b"Transfer-Encoding: chunked", body=CHUNKED_BODY) + b"\0x",
    "x-gzip": format_response(NOAI, b"Content-Encoding: X-Gzip", body=gzip.compress(BODY)),
    "bare line feeds": format_response(NOAI).replace(b"\r\n", b"\n"),
    "early hints": b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n" + format_response(NOAI, b"a b: c"),
}


@pytest.mark.parametrize("name", ACCEPTED_RESPONSES)
def test_response_that_chromium_accepts(name):
    response = download_twice([ACCEPTED_RESPONSES[name]])
    assert response.body == BODY
    assert get_header(response, "x-robots-tag") == "noai"


def test_head_split_into_single_bytes():
    assert download_twice([bytes([byte]) for byte in ACCEPTED_RESPONSES["space in a name"]]).body == BODY


@pytest.mark.parametrize("header_lines", [(CONTENT_LENGTH, b"Content-Length: 3"), (b"X-Long: " + b"a" * 600_000,)])
def test_response_that_chromium_rejects(header_lines):
    assert download_twice([format_response(*header_lines)]) == "broken_response"


def remove_authority_key_identifier(certificate_pem, authority):
    certificate = x509.load_pem_x509_certificate(certificate_pem)
    builder = x509.CertificateBuilder(
        issuer_name=certificate.issuer,
        subject_name=certificate.subject,
        public_key=certificate.public_key(),
        serial_number=1,
        not_valid_before=datetime(2020, 1, 1),
        not_valid_after=(datetime.now(UTC) + timedelta(days=1)).replace(tzinfo=None),
    )
    for extension in certificate.extensions:
        if not isinstance(extension.value, x509.AuthorityKeyIdentifier):
            builder = builder.add_extension(extension.value, extension.critical)
    private_key = serialization.load_pem_private_key(authority.private_key_pem.bytes(), None)
    return builder.sign(private_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


@pytest.mark.parametrize("quirk", ["no_key_identifier", "rsa_key_exchange"])
@pytest.mark.parametrize("defect", [None, "other_host", "unknown_authority"])
def test_older_tls_server_is_accepted_and_verified(tmp_path, monkeypatch, quirk, defect):
    authority = trustme.CA()
    trusted_authority = trustme.CA() if defect == "unknown_authority" else authority
    trusted_authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    leaf = authority.issue_cert("other.test" if defect == "other_host" else "127.0.0.1", key_type=trustme.KeyType.RSA)
    certificate_pem = leaf.cert_chain_pems[0].bytes()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    if quirk == "no_key_identifier":
        certificate_pem = remove_authority_key_identifier(certificate_pem, authority)
    else:
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers("AES128-GCM-SHA256")
    (tmp_path / "server.pem").write_bytes(leaf.private_key_pem.bytes() + certificate_pem)
    context.load_cert_chain(tmp_path / "server.pem")
    result = download_twice([format_response()], context)
    assert result == "bad_certificate" if defect else result.body == BODY


def test_exhausted_file_descriptors_are_a_local_fault(monkeypatch):
    def fail_to_connect(*_):
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr(socket.socket, "connect", fail_to_connect)
    assert download_twice([format_response()]) == "out_of_resources"


async def run_crawl_process(plan, **options):
    command = [sys.executable, "-m", "vernacorpus", "crawl", plan, "--workspace", plan.parent / "work"]
    process = await asyncio.create_subprocess_exec(
        *command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options
    )
    _, log = await process.communicate()
    assert process.returncode == 0, log.decode()


def respond_as_site(target):
    """The status of the page is 203, which must be treated like 200."""
    is_page = target.endswith("/")
    return [format_response(status=203, body=make_page().encode()) if is_page else format_response(status=404)]


def test_crawl_stays_within_the_open_file_limit(tmp_path):
    async def crawl_sites():
        async with AsyncExitStack() as stack:
            ports = [await stack.enter_async_context(serve_raw(respond_as_site)) for _ in range(150)]
            plan = write_crawl_plan(tmp_path, *(f"http://127.0.0.1:{port}/" for port in ports))
            await run_crawl_process(plan, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)))

    asyncio.run(crawl_sites())
    assert len(read_stored_urls(tmp_path / "work")) == 150


def crawl_through_proxy(directory, handle_request, site_count):
    """Return the locale's status. The proxy forwards nothing: `handle_request` mocks the proxy and the sites."""

    async def crawl_sites():
        async with serve_raw(handle_request) as port:
            plan = write_crawl_plan(directory, *(f"http://site{index}.test/" for index in range(site_count)))
            plan.write_text(f"{plan.read_text()}proxy: http://127.0.0.1:{port}\nexit_check: 'off'\n")
            await run_crawl_process(plan)

    asyncio.run(crawl_sites())
    return read_crawl_status(directory / "work")


@pytest.mark.parametrize(
    ("status", "site_count", "probe_status"), [(402, 1, 402), (403, 6, 502), (452, 6, 452), (302, 1, 302)]
)
def test_proxy_without_credit_leaves_every_url_pending(tmp_path, status, site_count, probe_status):
    def handle_request(target):
        response_status = probe_status if ".invalid" in target else status
        return [format_response(b"Location: http://billing.test/", status=response_status, body=target.encode())]

    crawl_status = crawl_through_proxy(tmp_path, handle_request, site_count)
    assert not crawl_status["skipped"]
    assert crawl_status["pending"] == site_count


def test_identical_bot_walls_are_not_a_proxy_fault(tmp_path):
    crawl_status = crawl_through_proxy(tmp_path, lambda _: [format_response(b"cf-mitigated: challenge", status=403)], 6)
    assert crawl_status["skipped"] == {"bot_wall": 6}


def test_proxy_404_is_not_a_missing_robots_txt(tmp_path):
    def handle_request(target):
        if target == "http://site0.test/robots.txt":
            return [format_response(b"Proxy-Status: gateway; error=destination_not_found", status=404)]
        if target == "http://site1.test/robots.txt":
            return [format_response(b"Proxy-Status: gateway; received-status=404", status=404)]
        return respond_as_site(target)

    assert crawl_through_proxy(tmp_path, handle_request, 2)["pending"] == 1
    assert read_stored_urls(tmp_path / "work") == ["http://site1.test/"]


def test_redirect_that_only_adds_a_session_id(tmp_path):
    def handle_request(target):
        if target == "http://site0.test/":
            return [format_response(b"Location: /;jsessionid=1A2B", status=302)]
        return respond_as_site(target.partition(";")[0])

    crawl_through_proxy(tmp_path, handle_request, 1)
    assert read_stored_urls(tmp_path / "work") == ["http://site0.test/"]
