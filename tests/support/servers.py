import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import constants


class Server:
    """Serves `files` by path. A path's `faults` are used up first, one for each request."""

    def __init__(self, serve):
        self.files, self.faults, self.requests = {}, {}, []
        server = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.route = unquote(urlsplit(self.path).path)
                server.requests.append(self)
                faults = server.faults.get(self.route)
                answer = faults.pop(0) if faults else server.files.get(self.route, status(404))
                with suppress(ConnectionError):
                    answer(self) if callable(answer) else status(200, answer)(self)

            def do_POST(self):
                self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                self.do_GET()

        self.url = serve(Handler)

    def asked(self, part=""):
        return [request.route for request in self.requests if part in request.route]


def status(code, body=b"", **headers):
    def answer(request):
        request.send_response(code)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            if value is not None:
                request.send_header(name.replace("_", "-"), str(value))
        request.end_headers()
        request.wfile.write(body)

    return answer


def trickle(start):
    def answer(request):
        request.wfile.write(start)
        while True:
            request.wfile.write(b"x")
            time.sleep(0.02)

    return answer


def as_json(code, value, **headers):
    return status(code, json.dumps(value).encode(), Content_Type="application/json", retry_after_ms=1, **headers)


def completion(content, finish="stop", refusal=None):
    message = {"role": "assistant", "content": content, "refusal": refusal}
    return as_json(200, {"id": "1", "choices": [{"index": 0, "finish_reason": finish, "message": message}]})


CHAT = "/v1/chat/completions"


@pytest.fixture
def server(serve, monkeypatch, tmp_path):
    """Also takes the hub's place, without the developer's token."""
    server = Server(serve)
    monkeypatch.setattr(constants, "ENDPOINT", f"{server.url}/hub")
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "no-token"))
    monkeypatch.delenv("HF_TOKEN", raising=False)
    return server


@pytest.fixture
def addresses(server):
    names = ("hub", "gobjaverse", "github", "smithsonian", "imagenet", "coco", "commons", "openverse")
    urls = {f"{name}_url": f"{server.url}/{name}" for name in names}
    return urls | {"max_wait": 0, "attempts": 2, "own_hosts": [urlsplit(server.url).netloc]}


@pytest.fixture
def online(configure, addresses):
    """A config in which every source is on `server`."""
    return lambda download={}, **overrides: configure(download=addresses | download, **overrides)


@pytest.fixture
def llm(server, monkeypatch):
    """An endpoint that keeps every class whose question does not hold a word in `llm.unwanted`."""
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    server.unwanted = []

    def judge(request):
        keep = not any(word in request.body["messages"][1]["content"] for word in server.unwanted)
        completion(json.dumps({"reason": "It is one thing." if keep else "Too broad.", "keep": keep}))(request)

    server.files[CHAT] = judge
    return server


@pytest.fixture
def serve():
    """Starts a loopback server for a request handler class, and gives its address."""
    servers = []

    def start(handler):
        quiet = type("Quiet", (handler,), {"log_message": lambda *_: None})
        server = ThreadingHTTPServer(("127.0.0.1", 0), quiet)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        servers.append(server)
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
