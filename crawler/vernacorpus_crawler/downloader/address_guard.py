"""Blocks requests to private networks, except to the hosts and ports that the plan names."""

import asyncio
import socket
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple, Self

from ada_url import URL

from vernacorpus_core.plan.model import Plan
from vernacorpus_core.text.urls import split_origin
from vernacorpus_crawler.frontier.entry import SkipRequest

_NAT64_NETWORK = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST_NETWORK = ip_network("2000::/3")
_LOOPBACK_SUFFIXES = (".localhost", ".localhost.localdomain", ".ip6-localhost", ".ip6-loopback")
_DEFAULT_PORTS = {"http:": 80, "https:": 443}


class _Endpoint(NamedTuple):
    host: str
    port: int


def is_public_address(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast
    # NAT64, IPv4-mapped and 6to4 addresses are routed to the IPv4 address that they embed.
    if address in _NAT64_NETWORK:
        return is_public_address(IPv4Address(int(address) & 0xFFFFFFFF))
    if embedded_address := address.ipv4_mapped or address.sixtofour:
        return is_public_address(embedded_address)
    return address in _GLOBAL_UNICAST_NETWORK and address.is_global


class AddressGuard:
    def __init__(self) -> None:
        self._allowed_endpoints: set[_Endpoint | None] = set()

    @classmethod
    def from_plan(cls, plan: Plan) -> Self:
        urls = [plan.exit_check, plan.searxng]
        for locale_plan in plan.locales.values():
            urls += [*(seed.url for seed in locale_plan.seeds), *locale_plan.hubs]
        guard = cls()
        for url in filter(None, urls):
            guard.allow_endpoint(url)
        return guard

    def allow_endpoint(self, url: str) -> None:
        """Allow the host and port of `url`, even if they are private."""
        self._allowed_endpoints.add(_parse_endpoint(split_origin(url)[0]))

    def check_url(self, url: str) -> None:
        """Check `url` without a DNS lookup. A direct connection must also use `resolve_host`."""
        endpoint = _parse_endpoint(split_origin(url)[0])
        if endpoint is None:
            raise SkipRequest("bad_address", "only http and https are fetched")
        if endpoint not in self._allowed_endpoints and _is_private_host(endpoint.host):
            raise _make_private_address_error(endpoint)

    async def resolve_host(self, host: str, port: int) -> list[str]:
        """Return the allowed IP addresses. Connect to these, since a second lookup may return different ones."""
        address_infos = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        return self.filter_addresses(host, port, [str(socket_address[0]) for *_, socket_address in address_infos])

    def filter_addresses(self, host: str, port: int, addresses: list[str]) -> list[str]:
        endpoint = _Endpoint(host=host.rstrip("."), port=port)
        if endpoint in self._allowed_endpoints:
            return addresses
        if public_addresses := [address for address in addresses if is_public_address(ip_address(address))]:
            return public_addresses
        raise _make_private_address_error(endpoint)


def _make_private_address_error(endpoint: _Endpoint) -> SkipRequest:
    return SkipRequest("private_address", f"the plan does not name {endpoint.host}, port {endpoint.port}")


@lru_cache(maxsize=4096)
def _parse_endpoint(origin: str) -> _Endpoint | None:
    """The URL parser normalizes every notation of an IP address, such as 0x7f.1."""
    try:
        url = URL(origin)
    except ValueError:
        return None
    if url.protocol not in _DEFAULT_PORTS:
        return None
    return _Endpoint(host=url.hostname.strip("[]").rstrip("."), port=int(url.port or _DEFAULT_PORTS[url.protocol]))


@lru_cache(maxsize=4096)
def _is_private_host(host: str) -> bool:
    try:
        return not is_public_address(ip_address(host))
    except ValueError:
        return f".{host}".endswith(_LOOPBACK_SUFFIXES)
