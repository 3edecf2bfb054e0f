"""A small web behind a real authenticating proxy. The proxy reaches that web and nothing else."""

import base64
import re
import select
import socket
import socketserver
import ssl
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple
from urllib.parse import urlsplit

import trustme

from vernacorpus.demo_web.servers import WebResponse

PASSWORD = "p@ss:w/rd#?%41 &{x}+"


class LoggedRequest(NamedTuple):
    """A request as the site saw it. `country` stands for a GeoIP look-up, and is None for a direct connection."""

    scheme: str
    host: str
    path: str
    headers: object
    country: str | None
    method: str
    body: bytes


class ProxiedWeb:
    """`respond(LoggedRequest) -> WebResponse` serves every .test host. exit.test returns the exit country.

    One port takes HTTP, CONNECT and SOCKS5, and another the same inside TLS. `env` makes a process trust the
    certificates and know the password. `exits` maps a requested exit country to the one that the proxy uses.
    """

    def __init__(self, respond, directory, hosts=(), password=PASSWORD):
        self._respond = respond
        self.password = password
        self.request_log = []
        self.logins = []
        self.targets = []
        self.exits = {}
        self._country_by_client_port = {}
        self._exit_stack = ExitStack()
        authority = trustme.CA()
        self._tls_context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1", "exit.test", *hosts).configure_cert(self._tls_context)
        authority.cert_pem.write_to_path(directory / "ca.pem")
        self.env = {"SSL_CERT_FILE": str(directory / "ca.pem"), "PROXY_PASSWORD": password}

    def __enter__(self):
        self.ports = {
            scheme: self._start_server(self._create_site_handler(scheme), scheme == "https")
            for scheme in ("http", "https")
        }
        plain_port, tls_port = (
            self._start_server(lambda client, *_: self._serve_proxy(client), tls) for tls in (False, True)
        )
        self.proxy_ports = {"http": plain_port, "socks5": plain_port, "https": tls_port}
        return self

    def __exit__(self, *_):
        self._exit_stack.close()

    def proxy(self, scheme="http"):
        return f"{scheme}://me-country-{{country}}:${{PROXY_PASSWORD}}@127.0.0.1:{self.proxy_ports[scheme]}"

    def _start_server(self, handle_client, tls):
        def serve_client(client, address, server):
            with suppress(OSError):
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                with self._tls_context.wrap_socket(client, server_side=True) if tls else client as stream:
                    handle_client(stream, address, server)

        return self._exit_stack.enter_context(_run_server(serve_client))

    def _create_site_handler(self, scheme):
        web = self

        class SiteHandler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                country = web._country_by_client_port.get(self.client_address[1])
                host = self.headers["Host"]
                request = LoggedRequest(
                    scheme=scheme,
                    host=host,
                    path=self.path,
                    headers=self.headers,
                    country=country,
                    method=self.command,
                    body=body,
                )
                web.request_log.append(request)
                response = (
                    WebResponse(f"ip=192.0.2.1\nloc={country}\n".encode())
                    if host == "exit.test"
                    else web._respond(request)
                )
                self.send_response_only(response.status)
                for name, value in {**response.headers, "Content-Length": len(response.body)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(response.body)

            do_POST = do_PUT = do_DELETE = do_GET

        return SiteHandler

    def _serve_proxy(self, client):
        first_byte = client.recv(1)
        if first_byte == b"\x05":
            return self._serve_socks(client)
        head = first_byte
        while not head.endswith(b"\r\n\r\n"):
            head += _read_exactly(client, 1)
        line, *headers = head.decode("latin-1").split("\r\n")[:-2]
        method, target, _ = line.split(" ")
        token = next(
            (header.split()[-1] for header in headers if header.lower().startswith("proxy-authorization:")), ""
        )
        country = self._authenticate_user(*base64.b64decode(token).decode(errors="replace").partition(":")[::2])
        address = urlsplit(f"//{target}" if method == "CONNECT" else target)
        if not country or not (site := self._connect_to_site(address.hostname, address.port or 80, country)):
            status = "502 Bad Gateway" if country else "407 Login\r\nProxy-Authenticate: Basic"
            return client.sendall(f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode())
        if method == "CONNECT":
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            return _relay_bytes(client, site)
        forwarded_headers = [
            header for header in headers if not header.lower().startswith(("proxy-authorization:", "connection:"))
        ]
        path = address._replace(scheme="", netloc="").geturl()
        site.sendall(
            "\r\n".join([f"{method} {path} HTTP/1.1", *forwarded_headers, "Connection: close", "", ""]).encode(
                "latin-1"
            )
        )
        length = next(
            (int(header.split(":")[1]) for header in forwarded_headers if header.lower().startswith("content-length:")),
            0,
        )
        site.sendall(_read_exactly(client, length))
        with site, site.makefile("rb") as reply:
            return client.sendall(reply.read().replace(b"\r\n", b"\r\nConnection: close\r\n", 1))

    def _serve_socks(self, client):
        def read_length_prefixed():
            return _read_exactly(client, _read_exactly(client, 1)[0])

        if 2 not in read_length_prefixed():
            return client.sendall(b"\x05\xff")
        client.sendall(b"\x05\x02")
        _read_exactly(client, 1)
        country = self._authenticate_user(read_length_prefixed().decode(), read_length_prefixed().decode())
        client.sendall(b"\x01\x00" if country else b"\x01\x01")
        # Only host names are accepted: an IP address would mean that the client had resolved it.
        is_host_name = _read_exactly(client, 4)[3] == 3
        site = is_host_name and self._connect_to_site(
            read_length_prefixed().decode(), int.from_bytes(_read_exactly(client, 2)), country
        )
        client.sendall(bytes([5, 0 if site else 4, 0, 1, 0, 0, 0, 0, 0, 0]))
        return site and _relay_bytes(client, site)

    def _authenticate_user(self, user, password):
        self.logins.append((user, password))
        if password != self.password and not password.startswith(f"{self.password}_"):
            return None
        country_match = re.search(r"(?:country|cc)-(\w\w)", f"{user} {password}")
        country = country_match[1].upper() if country_match else "US"
        return self.exits.get(country, country)

    def _connect_to_site(self, host, port, country):
        self.targets.append(host)
        if not host.endswith(".test") or port not in (80, 443):
            return None
        site = socket.socket()
        site.bind(("127.0.0.1", 0))
        self._country_by_client_port[site.getsockname()[1]] = country
        site.connect(("127.0.0.1", self.ports["https" if port == 443 else "http"]))
        return site


def serve_s3_throttle(s3_port):
    """Answer SlowDown more often than s3fs retries by itself, and then relay to `s3_port` on loopback."""
    body = b"<Error><Code>SlowDown</Code></Error>"
    replies = [b"HTTP/1.1 503 Slow Down\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)]
    # s3fs tries a call five times, and hides the failure of the first call, `isfile`.
    replies *= 10

    def serve_client(client, *_):
        with suppress(OSError):
            if replies:
                client.recv(65536)
                client.sendall(replies.pop())
            else:
                _relay_bytes(client, socket.create_connection(("127.0.0.1", s3_port)))

    return _run_server(serve_client)


@contextmanager
def _run_server(serve_client):
    class Server(socketserver.ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = 128

    with Server(("127.0.0.1", 0), serve_client) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def _read_exactly(stream, count):
    data = b""
    while len(data) < count:
        if not (chunk := stream.recv(count - len(data))):
            raise ConnectionError
        data += chunk
    return data


def _relay_bytes(client, site):
    with site:
        while True:
            for source in select.select([client, site], [], [])[0]:
                if not (data := source.recv(65536)):
                    return
                (site if source is client else client).sendall(data)
