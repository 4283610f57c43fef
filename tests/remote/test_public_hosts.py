"""No test here opens a connection or asks a name server: the sender and the resolver are both stand-ins."""

import socket

import httpx2
import pytest
from hypothesis import given, settings
from hypothesis.strategies import ip_addresses, one_of

from mvrag.common import Failed
from mvrag.config import DownloadSettings
from mvrag.remote.download import Downloader, Unavailable
from mvrag.remote.public_hosts import PublicTransport, is_public, redirecting_client

PUBLIC, OTHER = "93.184.216.34", "2606:2800:220:1::1"
PRIVATE = ("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12")
PRIVATE += ("192.168.0.0/16", "224.0.0.0/4", "240.0.0.0/4")


class Internet:
    def __init__(self, folder):
        self.names = {"photos.test": [PUBLIC], "intranet.test": ["10.0.0.7"], "mixed.test": [PUBLIC, "::1"]}
        self.names |= {"localhost": ["127.0.0.1"], "2130706433": ["127.0.0.1"]}
        self.sent, self.answers, self.target = [], [], folder / "photo"

    async def resolve(self, host):
        if host.endswith(".test") and host not in self.names:
            raise socket.gaierror
        return self.names.get(host, [host])

    def answer(self, request):
        self.sent.append(request)
        if isinstance(answer := self.answers.pop(0) if self.answers else b"photo", Exception):
            raise answer
        if isinstance(answer, str):
            return httpx2.Response(302, headers={"Location": answer, "Set-Cookie": "a=b"})
        return httpx2.Response(200, content=answer)

    def fetch(self, url, own_hosts=()):
        sender = httpx2.AsyncClient(transport=httpx2.MockTransport(self.answer))
        client = redirecting_client(PublicTransport(sender, own_hosts, self.resolve))
        downloader = Downloader(DownloadSettings(attempts=1), client=lambda: client)
        return downloader.fetch(url, self.target, 1, lambda path: path.read_bytes())


@pytest.fixture
def internet(tmp_path):
    return Internet(tmp_path)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(one_of(ip_addresses(network=network) for network in PRIVATE))
def test_a_private_number_is_so_in_every_notation(address):
    high, low = divmod(int(address), 2**16)
    for spelling in (address, f"::ffff:{address}", f"::{address}", f"64:ff9b::{address}", f"2002:{high:x}:{low:x}::"):
        assert not is_public(str(spelling))


def test_other_local_numbers():
    assert not any(map(is_public, ["::", "::1", "fe80::1%eth0", "fd00::1", "fec0::1", "ff02::1", "168.63.129.16"]))
    assert all(map(is_public, [PUBLIC, OTHER, f"::ffff:{PUBLIC}", f"64:ff9b::{PUBLIC}"]))


@pytest.mark.parametrize(
    "host", ["localhost:8000", "10.1.2.3", "[::1]", "2130706433", "intranet.test", "mixed.test", "photos.test@10.1.2.3"]
)
def test_a_private_host_is_refused_directly_and_behind_a_redirect(internet, host):
    with pytest.raises(Unavailable, match="private or local host"):
        internet.fetch(f"http://{host}/a.jpg")
    assert internet.sent == []
    internet.answers = ["/moved.jpg", f"http://{host}/a.jpg"]
    with pytest.raises(Unavailable, match=r"download\.own_hosts"):
        internet.fetch("https://photos.test/a.jpg")
    assert [str(request.url) for request in internet.sent] == [f"https://{PUBLIC}/{n}.jpg" for n in ("a", "moved")]


@pytest.mark.parametrize("url", ["file:///photo.jpg", "ftp://photos.test/a.jpg", "http://photos.test:99999/", "a.jpg"])
def test_only_the_web_is_fetched(internet, url):
    with pytest.raises((Unavailable, Failed)):
        internet.fetch(url)
    assert internet.sent == []


def test_the_checked_number_is_the_one_asked_and_it_gets_no_credentials(internet):
    internet.answers = ["/b.jpg"]
    assert internet.fetch("https://me:secret@photos.test/a.jpg") == b"photo"
    for request in internet.sent:
        assert (request.url.host, request.extensions["sni_hostname"]) == (PUBLIC, "photos.test")
        assert request.headers["Host"] == "photos.test"
        assert not {"authorization", "cookie"} & set(request.headers) and not request.url.userinfo


def test_the_next_number_is_tried_and_unknown_names_and_loops_end(internet):
    internet.names["photos.test"], internet.answers = [OTHER, PUBLIC], [httpx2.ConnectError("no route")]
    assert internet.fetch("http://photos.test/a.jpg") == b"photo"
    assert [request.url.host for request in internet.sent] == [OTHER, PUBLIC]
    with pytest.raises(Failed, match="did not arrive"):
        internet.fetch("http://gone.test/a.jpg")
    internet.answers = ["/again"] * 50
    with pytest.raises(Failed, match="TooManyRedirects"):
        internet.fetch("http://photos.test/a.jpg")


def test_an_own_host_is_allowed_but_opens_no_other(internet):
    assert internet.fetch("http://intranet.test:81/a.jpg", ["Intranet.test:81"]) == b"photo"
    internet.answers = ["http://intranet.test:82/a.jpg"]
    with pytest.raises(Unavailable):
        internet.fetch("http://intranet.test:81/a.jpg", ["intranet.test:81"])
    assert len(internet.sent) == 2
