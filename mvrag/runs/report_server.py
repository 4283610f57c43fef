"""Serves reports beside the UI, whose pages may not link to a file."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote

LOOPBACK = "127.0.0.1"
PORT_FILE, DEFAULT_PORT = "report-port", 3001
_OF_A_RUN = re.compile(r"/runs/([0-9a-f-]+)(/.*)")


def report_url(dagster_home: Path, run_id: str, name: str) -> str:
    """The report of the run's own work folder, since one UI can show the runs of several."""
    port = DEFAULT_PORT
    with suppress(OSError, ValueError):
        port = int((dagster_home / PORT_FILE).read_text())
    given = os.environ.get("MVRAG_REPORT_URL") if name == "latest" else None
    return given or f"http://{LOOPBACK}:{port}/runs/{run_id}/{quote(name)}/"


def report_server(port: int, workdir: Path, workdir_of: Callable[[str], Path | None]) -> ThreadingHTTPServer:
    """/latest/ is the report of `workdir`, and /runs/ID/latest/ that of the run's work folder."""

    class Handler(SimpleHTTPRequestHandler):
        def translate_path(self, path: str) -> str:
            run = _OF_A_RUN.fullmatch(path)
            self.workdir = workdir_of(run[1]) if run else workdir
            self.directory = str((self.workdir or workdir) / "reports")
            return super().translate_path(run[2] if run else path) if self.workdir else ""

        def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
            if code == HTTPStatus.NOT_FOUND and not self.workdir:
                message, explain = "Another UI's run", "Start `mvrag ui` for that run's work folder on this port"
            elif code == HTTPStatus.NOT_FOUND and not Path(self.directory, "latest").exists():
                remedy = "Launch full_pipeline, or materialize eval_report and what it needs, then reload this page"
                message, explain = "No report yet", f"{self.workdir} has none. {remedy}"
            super().send_error(code, message, explain)

        def log_message(self, *_: Any, **__: Any) -> None:
            pass

    Handler.error_message_format = "<!doctype html><title>%(message)s</title><h1>%(message)s</h1><p>%(explain)s.</p>"
    return ThreadingHTTPServer((LOOPBACK, port), Handler)
