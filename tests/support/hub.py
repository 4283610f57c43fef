"""A model hub on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from huggingface_hub import constants

COMMIT = "c0ffee" * 6 + "abcd"
EARLIER_TAG, EARLIER_COMMIT = "v1", "decade" * 6 + "abcd"


def version_of(file):
    """Not from its content, which may be gigabytes."""
    return hashlib.sha1(f"{file} {file.stat().st_size} {file.stat().st_mtime_ns}".encode()).hexdigest()


class HubHandler(BaseHTTPRequestHandler):
    """The three routes of the Hugging Face hub that a download uses."""

    def do_GET(self):
        path = urlsplit(self.path).path
        self.server.requests.append(path)
        owner, name, *route = path.removeprefix("/api/models").strip("/").split("/") + [""] * 2
        folder, commit = self.server.repos.get(f"{owner}/{name}"), COMMIT
        refused = self.server.token and self.headers["Authorization"] != f"Bearer {self.server.token}"
        if folder is None or refused:
            return self.answer(404, b"{}", {"X-Error-Code": "RepoNotFound"})
        if route[1] not in ("", "main", COMMIT):
            folder, commit = self.server.earlier.get(f"{owner}/{name}"), EARLIER_COMMIT
            if folder is None or route[1] not in (EARLIER_TAG, EARLIER_COMMIT):
                return self.answer(404, b"{}", {"X-Error-Code": "RevisionNotFound"})
        if route[0] == "resolve":
            file = folder.joinpath(*route[2:])
            if file.name in self.server.withheld:
                return self.answer(403, b"{}")
            headers = {"X-Repo-Commit": commit, "ETag": version_of(file), "Content-Length": file.stat().st_size}
            self.answer(200, b"", headers)
            with file.open("rb") as content:
                return self.command == "GET" and self.connection.sendfile(content)
        listing = [
            {
                "type": "file",
                "path": file.relative_to(folder).as_posix(),
                "size": file.stat().st_size,
                "oid": version_of(file),
            }
            for file in folder.rglob("*.*")
        ]
        body = listing if route[0] == "tree" else {"id": f"{owner}/{name}", "sha": commit}
        return self.answer(200, json.dumps(body).encode())

    do_HEAD = do_GET

    def answer(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub on loopback with an empty cache. `hub.repos` maps ids to folders.

    `hub.earlier` does the same for their revision `EARLIER_TAG`. Setting `hub.token` makes them all private.
    """
    server = ThreadingHTTPServer(("127.0.0.1", 0), HubHandler)
    server.repos, server.requests, server.withheld = {}, [], set()
    server.earlier, server.token = {}, None
    server.url = f"http://127.0.0.1:{server.server_port}"
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
