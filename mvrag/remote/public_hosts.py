"""A client for addresses that strangers wrote, which must not reach this machine or its network."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx2

from mvrag.remote.download import Unavailable

MAX_REDIRECTS = 5
_NAT64 = ip_network("64:ff9b::/96")
# Azure serves each machine's own settings at this address, which is public by its number.
_AZURE_HOST = ip_address("168.63.129.16")


def is_public(number: str) -> bool:
    address = ip_address(number)
    if isinstance(address, IPv6Address):
        if address.ipv4_mapped or address in _NAT64:
            return is_public(str(IPv4Address(address.packed[-4:])))
        if address.is_site_local:
            return False
    return address.is_global and not (address.is_multicast or address.is_reserved or address == _AZURE_HOST)


async def resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(place[0]) for *_, place in found]


@dataclass
class PublicTransport(httpx2.AsyncBaseTransport):
    """Sees each hop of a redirect. It connects to the number that it checked, so a name cannot change in between."""

    sender: httpx2.AsyncClient
    own_hosts: Collection[str] = ()
    resolver: Callable[[str], Awaitable[Sequence[str]]] = resolve

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        *spare, last = await self._checked_numbers(request.url)
        for number in spare:
            with suppress(httpx2.ConnectError):
                return await self._send(request, number)
        return await self._send(request, last)

    async def _checked_numbers(self, url: httpx2.URL) -> Sequence[str]:
        if url.scheme not in ("http", "https") or not url.raw_host or (url.port or 0) > 65535:
            raise Unavailable("Its address is not a valid http or https one.")
        host = url.raw_host.decode()
        if {url.host, url.netloc.decode()} & {own.lower() for own in self.own_hosts}:
            return [host]
        try:
            numbers = await self.resolver(host)
        except (OSError, UnicodeError) as error:
            raise httpx2.ConnectError(f"{host} is unknown") from error
        if not all(map(is_public, numbers)):
            raise Unavailable(f"{host} is a private or local host. If it is yours, add it to download.own_hosts.")
        return numbers

    async def _send(self, request: httpx2.Request, number: str) -> httpx2.Response:
        headers = [pair for pair in request.headers.multi_items() if pair[0] not in ("authorization", "cookie")]
        extensions = {**request.extensions, "sni_hostname": request.url.raw_host.decode()}
        url = request.url.copy_with(host=number, userinfo=b"")
        response = await self.sender.send(
            httpx2.Request("GET", url, headers=headers, extensions=extensions), stream=True
        )
        if response.has_redirect_location:
            # The client would read a redirect's body into memory, however long it is.
            await response.aclose()
            return httpx2.Response(response.status_code, headers={"Location": response.headers["Location"]})
        return httpx2.Response(response.status_code, headers=response.headers, stream=response.stream)


def redirecting_client(transport: PublicTransport) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(transport=transport, follow_redirects=True, max_redirects=MAX_REDIRECTS, timeout=None)


@cache
def public_client(own_hosts: tuple[str, ...]) -> httpx2.AsyncClient:
    # Connections are pooled by number, and one that was made for a name must not serve another.
    sender = httpx2.AsyncClient(limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0))
    return redirecting_client(PublicTransport(sender, own_hosts))
