import json
import threading
import time
from concurrent.futures import CancelledError
from email.utils import formatdate

import pytest

from mvrag.common import Failed, MVRAGError
from mvrag.config import DownloadSettings
from mvrag.remote import download
from mvrag.remote.download import Downloader, Unavailable
from mvrag.remote.network import MAX_FAILURES_IN_A_ROW, NetworkTask
from mvrag.store import Job
from tests.support.servers import Server, status, trickle

BODY = json.dumps(list(range(100))).encode()


@pytest.fixture
def get(server, tmp_path):
    def get(path="/file", megabytes=1, downloader=None, **settings):
        downloader = downloader or Downloader(DownloadSettings(**{"max_wait": 0, "attempts": 2} | settings))
        return downloader.fetch(
            server.url + path, tmp_path / "file", megabytes, lambda file: json.loads(file.read_bytes())
        )

    server.files["/file"] = BODY
    return get


@pytest.mark.parametrize(
    "fault",
    [
        status(429),
        status(503),
        status(200, b"<html>Try again</html>"),
        status(200, BODY[:50], Content_Length=len(BODY)),
        status(200, BODY[:50], Content_Length=None),
        lambda request: None,
    ],
)
def test_a_passing_fault_is_retried_and_a_lasting_one_fails(server, get, fault):
    server.faults["/file"] = [fault]
    assert get() == list(range(100))
    server.faults["/file"] = [fault] * 5
    with pytest.raises(Failed, match="/file"):
        get()
    assert len(server.requests) == 4


@pytest.mark.parametrize("second", [status(206, BODY[50:]), status(200, BODY)], ids=["the rest", "all again"])
def test_a_broken_transfer_carries_on(server, get, second):
    server.faults["/file"] = [status(200, BODY[:50], Content_Length=len(BODY), ETag='"one"'), second]
    assert get() == list(range(100))
    assert [server.requests[1].headers[name] for name in ("Range", "If-Range")] == ["bytes=50-", '"one"']


def in_pieces(body, size, **headers):
    """Breaks off each answer after `size` bytes."""

    def answer(request):
        start = int(request.headers.get("Range", "bytes=0-")[6:-1])
        status(206 if start else 200, body[start : start + size], Content_Length=len(body) - start, **headers)(request)

    return answer


@pytest.mark.parametrize("version", [{"ETag": '"one"'}, {"ETag": 'W/"one"', "Last_Modified": formatdate(0)}])
def test_a_transfer_that_gets_further_uses_up_no_tries(server, get, version):
    server.files["/file"] = in_pieces(BODY, 40, **version)
    assert get(min_kilobytes_per_second=0.001) == list(range(100)) and len(server.requests) == 10
    assert server.requests[-1].headers["If-Range"] == list(version.values())[-1]
    server.requests.clear()
    server.files["/file"] = in_pieces(BODY, 1, **version)
    with pytest.raises(Failed):
        get(min_kilobytes_per_second=1000)
    assert len(server.requests) == 2


def test_the_next_run_carries_on_from_half_a_file(server, store):
    def compute(source, out):
        downloader = Downloader(DownloadSettings(max_wait=0, attempts=3))
        return {"numbers": downloader.fetch(source, out / "file", 1, lambda file: json.loads(file.read_bytes()))}

    def run():
        return store.map(NetworkTask("large", compute, resumes=True), [Job("file", "file", f"{server.url}/file")])[0]

    server.faults["/file"] = [in_pieces(BODY, 200, ETag='"one"')]
    server.files["/file"] = status(503)
    assert run().state == "failed"
    server.files["/file"] = in_pieces(BODY, 200, ETag='"one"')
    item = run()
    assert item.facts["numbers"] == list(range(100)) and not list(store.folder(item).glob("*.unfinished"))
    assert {request.headers["Range"] for request in server.requests[1:]} == {"bytes=200-"}


def test_half_of_another_file_is_not_carried_on(server, get):
    server.faults["/other"] = [in_pieces(BODY[::-1], 50, ETag='"one"')]
    with pytest.raises(Failed, match="404"):
        get("/other")
    assert get() == list(range(100)) and "Range" not in server.requests[-1].headers


def test_a_damaged_file_is_fetched_from_its_start(server, get):
    server.faults["/file"] = [status(200, b"<html>", ETag='"one"')]
    assert get() and "Range" not in server.requests[1].headers


def test_a_stopped_stage_does_not_wait_for_its_downloads(server, store):
    def compute(source, out):
        if source == "slow":
            try:
                Downloader(DownloadSettings(timeout=20, attempts=1)).fetch(f"{server.url}/slow", out / "file", 1, str)
            except CancelledError:
                cancelled.set()
                raise
        started.wait()
        raise KeyboardInterrupt

    started, cancelled = threading.Event(), threading.Event()
    server.files["/slow"] = lambda request: started.set() or trickle(b"HTTP/1.0 200 OK\r\n\r\n")(request)
    with pytest.raises(KeyboardInterrupt):
        store.map(NetworkTask("stopped", compute), [Job(name, name, name) for name in ("slow", "stop")])
    assert cancelled.wait(20)


@pytest.mark.parametrize("code", [401, 403, 404])
def test_a_refusal_is_not_retried(server, get, code):
    server.files["/file"] = status(code)
    with pytest.raises(Failed, match=str(code)):
        get()
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "start",
    [b"HTTP/1.0 200 OK\r\nX-Slow: ", b"HTTP/1.0 200 OK\r\n\r\n", b"HTTP/1.0 200 OK\r\n\r\n" + bytes(500_000)],
    ids=["in the headers", "in the body", "after a fast start"],
)
def test_an_endless_trickle_is_given_up(server, get, start):
    server.files["/file"] = trickle(start)
    with pytest.raises(Failed, match="too slow"):
        get(timeout=0.3, attempts=1)


def test_a_steady_transfer_may_outlast_the_timeout(server, get):
    def steady(request):
        status(200, b"", Content_Length=None)(request)
        for _ in range(15):
            request.wfile.write(b" " * 20_000)
            time.sleep(0.1)
        request.wfile.write(b"7")

    server.files["/file"] = steady
    assert get(timeout=1, attempts=1) == 7


@pytest.mark.parametrize("length", [10**12, None])
def test_the_size_limit_holds_with_or_without_a_stated_length(server, get, length):
    server.files["/file"] = status(200, bytes(50_000), Content_Length=length)
    with pytest.raises(Unavailable, match="larger than the limit"):
        get(megabytes=0.01)


@pytest.mark.parametrize(
    "headers",
    [
        lambda: {"Retry_After": 40},
        lambda: {"Retry_After": formatdate(time.time() + 40, usegmt=True)},
        lambda: {"RateLimit": '"resolvers";r=0;t=40'},
    ],
)
def test_the_wait_that_a_server_asks_for_is_kept_up_to_a_limit(server, get, monkeypatch, headers):
    waits = []
    monkeypatch.setattr(download, "sleep", waits.append)
    server.faults["/file"] = [status(429, **headers())] * 2
    with pytest.raises(Failed, match="429"):
        get(max_wait=10)
    assert get(max_wait=60)
    assert waits == [pytest.approx(40, abs=10)]


@pytest.mark.parametrize(
    ("code", "headers", "expected"),
    [
        (429, {"RateLimit": '"resolvers";r=0;t=55'}, [56, 56, 56]),
        (429, {"RateLimit": '"resolvers";r=0;t=0'}, [2, 4, 8]),
        (429, {"RateLimit": '"resolvers";r=4990;t=280'}, [2, 4, 8]),
        (429, {"RateLimit": '"resolvers";r=10;t=280', "Retry_After": 5}, [5, 5, 8]),
        (503, {"RateLimit": '"resolvers";r=0;t=280'}, [2, 4, 8]),
        (503, {"Retry_After": 0}, [2, 4, 8]),
    ],
)
def test_the_hubs_reset_counts_only_when_its_limit_is_the_cause(server, get, monkeypatch, code, headers, expected):
    waits = []
    monkeypatch.setattr(download, "sleep", waits.append)
    server.faults["/file"] = [status(code, **headers)] * 3
    assert get(attempts=4, max_wait=310) and waits == expected


def test_a_server_that_is_down_is_not_asked_for_every_file(server, get):
    downloader = Downloader(DownloadSettings(attempts=1))
    server.files["/file"] = status(500)
    for _ in range(MAX_FAILURES_IN_A_ROW + 20):
        with pytest.raises(Failed, match="500"):
            get(downloader=downloader)
    assert len(server.requests) == MAX_FAILURES_IN_A_ROW


def test_the_token_goes_to_the_hub_alone(server, serve, get, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    storage = Server(serve)
    storage.files["/blob"] = BODY
    server.files["/hub/file"] = status(302, Location=f"{storage.url}/blob?signature=secret")
    assert get("/hub/file") == get("/file")
    sent = [request.headers["Authorization"] for request in server.requests + storage.requests]
    assert sent == ["Bearer hf_secret", None, None]

    storage.files["/blob"] = status(401, b"hf_secret is wrong")
    with pytest.raises(Failed, match="hf auth login") as error:
        get("/hub/file")
    assert "secret" not in str(error.value)


def test_a_mirror_in_the_settings_gets_no_token(server, get, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    server.files["/mirror/file"] = BODY
    get("/mirror/file", hub_url=f"{server.url}/mirror")
    assert "Authorization" not in server.requests[0].headers


@pytest.mark.parametrize(
    "address", ["file:///tmp", "127.0.0.1", "http://me:secret@127.0.0.1", "http://127.0.0.1/?key=1"]
)
def test_an_address_is_plain_http(configure, address):
    with pytest.raises(MVRAGError, match=r"download\.hub_url"):
        configure(download={"hub_url": address})
