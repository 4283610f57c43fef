import pytest

from mvrag.common.seeds import bytes_digest
from mvrag.sources.photos.fetching import PhotoFetcher, impatient
from tests.support.layouts import picture
from tests.support.servers import status, trickle


@pytest.fixture
def fetcher(store, online):
    return PhotoFetcher(store, impatient(online({"timeout": 2}).download))


def hits(server, names):
    return [{"id": name, "caption": name, "url": f"{server.url}/{name}"} for name in names]


def test_dead_links_give_way_and_only_settled_answers_are_kept(server, fetcher):
    server.files |= {
        "/page": b"<html>This domain is for sale</html>",
        "/pixel": picture(0, size=1, kind="GIF"),
        "/huge": status(200, Content_Length=21_000_000),
        "/slow": trickle(b"HTTP/1.1 200 OK\r\n\r\n"),
        "/busy": status(429, Retry_After=600),
        "/moved": status(301, Location="/good.php"),
        "/good.php": picture(1, kind="PNG"),
    }
    photos = hits(server, ["gone", "page", "pixel", "huge", "slow", "busy", "moved"])
    [photo] = fetcher.arrived([{"id": "typo", "url": "http://[x"}, *photos])
    assert (photo["id"], photo["key"], photo["file"][-4:]) == ("moved", bytes_digest(picture(1, kind="PNG")), ".png")
    assert (fetcher.store.workspace.root / photo["file"]).read_bytes() == picture(1, kind="PNG")
    reasons = ["malformed", "404", "error page", "smaller than", "larger than", "too slow", "429"]
    assert all(reason in row.reason for reason, row in zip(reasons, fetcher.problems, strict=True))

    server.requests.clear()
    server.files["/slow"] = picture(2)
    assert [one["id"] for one in fetcher.arrived(photos)] == ["slow", "moved"]
    assert sorted(server.asked()) == ["/busy", "/huge", "/page", "/slow"]


def test_only_the_photos_that_are_taken_are_downloaded(server, fetcher):
    server.files |= {f"/{number}": picture(number) for number in range(40)}
    local = {"id": "local", "file": "photo.jpg"}
    arrived = fetcher.arrived([local, *hits(server, map(str, range(40)))])
    assert [next(arrived)["id"] for _ in range(3)] == ["local", "0", "1"]
    assert len(server.requests) == 5
